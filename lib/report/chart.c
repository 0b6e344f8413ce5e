/* A row for each stream; where a kind has many streams they share a row, which is busy while any of them is. */
#include "report/chart.h"

#include <string.h>

#include "report/style.h"
#include "report/words.h"

enum { COLUMNS = 60, MOST_ROWS_OF_A_KIND = 4, KINDS = SPLI_STREAM_STAGING + 1 };

typedef struct {
    const spli_stream *stream; /* the first */
    uint32_t stream_count;
    double busy[2][COLUMNS]; /* predicted, measured */
} row;

typedef struct {
    row rows[SPLI_MAX_GPUS * KINDS * MOST_ROWS_OF_A_KIND];
    size_t count;
} chart;

static void assign_rows(const spli_view *view, chart *c, uint16_t *row_of)
{
    const spl_plan *plan = view->plan;
    size_t of_kind[SPLI_MAX_GPUS][KINDS] = {0};
    for (size_t s = 0; s < plan->streams.count; s++)
        of_kind[plan->streams.at[s].gpu][plan->streams.at[s].kind]++;
    for (size_t lane = 0; lane < plan->streams.count; lane++) {
        const spli_stream *stream = &plan->streams.at[view->lanes[lane]];
        const spli_stream *above = c->count ? c->rows[c->count - 1].stream : NULL;
        if (!above || above->kind != stream->kind || above->gpu != stream->gpu ||
            of_kind[stream->gpu][stream->kind] <= MOST_ROWS_OF_A_KIND)
            c->rows[c->count++].stream = stream;
        c->rows[c->count - 1].stream_count++;
        row_of[view->lanes[lane]] = (uint16_t)(c->count - 1);
    }
}

static spli_phrase row_name(const spl_plan *plan, const row *r)
{
    spli_phrase name = spli_say_stream(plan, r->stream);
    const char *number = strrchr(name.text, ' ');
    if (r->stream_count == 1)
        return name;
    if (r->stream->kind == SPLI_STREAM_STAGING && (int64_t)r->stream->index >= plan->machine.staging_threads)
        return spli_say("unstaging x%u", r->stream_count);
    return spli_say("%.*s x%u", number ? (int)(number - name.text) : (int)strlen(name.text), name.text,
                    r->stream_count);
}

static void put_row(spli_view *view, const row *r, const char *name, int name_width, const double *busy)
{
    char cells[COLUMNS + 1] = {0};
    for (size_t i = 0; i < COLUMNS; i++)
        cells[i] = " .=#"[(busy[i] > 0) + (busy[i] > 0.3) + (busy[i] > 0.7)];
    spli_put(&view->out, "  %-*s |%s%s%s|\n", name_width, name, spli_in_style(view, spli_stream_style(r->stream)),
             cells, spli_in_style(view, SPLI_PLAIN));
}

static void put_chart(spli_view *view, const chart *c, int64_t span_ns)
{
    static const char measured[] = "  measured";
    int width = view->measured ? (int)strlen(measured) : 0;
    for (size_t i = 0; i < c->count; i++)
        width = (int)spli_max(width, (int64_t)strlen(row_name(view->plan, &c->rows[i]).text));
    spli_put_heading(view, "Timeline", " (predicted; # busy, = half, . a little)");
    for (size_t i = 0; i < c->count; i++) {
        put_row(view, &c->rows[i], row_name(view->plan, &c->rows[i]).text, width, c->rows[i].busy[0]);
        if (view->measured)
            put_row(view, &c->rows[i], measured, width, c->rows[i].busy[1]);
    }
    spli_put(&view->out, "  %*s 0%*s\n", width, "", COLUMNS + 1, spli_say_time(span_ns).text);
}

spl_status spli_print_chart(spli_view *view)
{
    const spl_plan *plan = view->plan;
    const int64_t span_ns = spli_max(plan->makespan_ns, view->measured_ns);
    if (!span_ns || !plan->steps.count)
        return SPL_OK;
    chart *c = spli_allocate_zeroed(1, sizeof *c);
    uint16_t *row_of = spli_allocate(plan->streams.count, sizeof *row_of);
    const bool ok = c && row_of;
    if (ok) {
        assign_rows(view, c, row_of);
        const double scale = (double)COLUMNS / (double)span_ns;
        for (size_t s = 0; s < plan->steps.count; s++) {
            const spli_step *step = &plan->steps.at[s];
            row *r = &c->rows[row_of[step->stream]];
            spli_shade(r->busy[0], COLUMNS, scale, (spli_span){step->start_ns, step->end_ns});
            if (spli_step_was_measured(view, s))
                spli_shade(r->busy[1], COLUMNS, scale, view->measured[s]);
        }
        put_chart(view, c, span_ns);
    }
    free(c);
    free(row_of);
    return ok ? SPL_OK : SPL_NO_MEMORY;
}
