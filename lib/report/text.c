/* The summary, and under it a table of the steps. Of many steps that repeat one another, it shows the first. */
#include "report/text.h"

#include <string.h>

#include "report/groups.h"
#include "report/style.h"
#include "report/summary.h"
#include "report/words.h"

enum { LEAST_FOLDED = 4, MOST_NAMED_WAITS = 2, WIDEST_WORK = 48 };

typedef struct {
    spli_view *view;
    spli_grouping grouping;
    int number_width, stream_width, work_width;
} table;

static const spli_group *group_of(const table *t, uint32_t step)
{
    return &t->grouping.groups.at[t->grouping.group_of[step]];
}

static bool is_shown(const table *t, uint32_t step)
{
    return group_of(t, step)->count < LEAST_FOLDED || group_of(t, step)->first == step;
}

static spli_phrase say_work(const spli_view *view, const spli_step *step)
{
    const spli_phrase extent = spli_say_extent(view, step);
    return spli_say("%s%s%s", spli_say_step(view, step).text, *extent.text ? ", " : "", extent.text);
}

static void measure_columns(table *t)
{
    const spl_plan *plan = t->view->plan;
    t->number_width = (int)strlen(spli_say("%zu", plan->steps.count - 1).text);
    t->stream_width = (int)strlen("stream");
    t->work_width = (int)strlen("work");
    for (size_t s = 0; s < plan->streams.count; s++)
        t->stream_width =
            (int)spli_max(t->stream_width, (int64_t)strlen(spli_say_stream(plan, &plan->streams.at[s]).text));
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const int64_t width = is_shown(t, s) ? (int64_t)spli_columns(say_work(t->view, &plan->steps.at[s]).text) : 0;
        t->work_width = (int)spli_max(t->work_width, spli_min(width, WIDEST_WORK));
    }
}

static void put_waits(const table *t, const spli_step *step)
{
    const spl_plan *plan = t->view->plan;
    for (uint32_t w = 0; w < step->wait_count; w++) {
        const uint32_t other = plan->waits.at[step->first_wait + w];
        spli_put(&t->view->out, "%s%u", w ? ", " : "", other);
        if (step->wait_count <= MOST_NAMED_WAITS)
            spli_put(&t->view->out, " (%s)", spli_say_step(t->view, &plan->steps.at[other]).text);
    }
}

static void put_step(const table *t, uint32_t index)
{
    spli_view *view = t->view;
    const spli_step *step = &view->plan->steps.at[index];
    const spli_stream *stream = &view->plan->streams.at[step->stream];
    const spli_phrase work = say_work(view, step);
    spli_put(&view->out, "  %*u%c %10.1f %9.1f", t->number_width, index, view->critical[index] ? '*' : ' ',
             (double)step->start_ns / 1000, (double)(step->end_ns - step->start_ns) / 1000);
    if (spli_step_was_measured(view, index))
        spli_put(&view->out, " %9.1f", (double)(view->measured[index].end_ns - view->measured[index].start_ns) / 1000);
    else if (view->measured)
        spli_put(&view->out, " %9s", "-");
    spli_put(&view->out, "  %s%-*s%s  %s", spli_in_style(view, spli_stream_style(stream)), t->stream_width,
             spli_say_stream(view->plan, stream).text, spli_in_style(view, SPLI_PLAIN), work.text);
    if (step->wait_count)
        spli_put(&view->out, "%*s  ", (int)spli_max(0, t->work_width - (int64_t)spli_columns(work.text)), "");
    put_waits(t, step);
    spli_put(&view->out, "\n");
}

static void put_fold(const table *t, const spli_group *group)
{
    spli_view *view = t->view;
    spli_output *out = &view->out;
    spli_put(out, "  %*s  %s... and %u more like it%s, to step %u and %s; in all ", t->number_width, "",
             spli_in_style(view, SPLI_FAINT), group->count - 1, group->many_streams ? " on several streams" : "",
             group->last, spli_say_time(group->end_ns).text);
    if (group->bytes)
        spli_put(out, "%s in ", spli_say_bytes(group->bytes).text);
    spli_put(out, "%s", spli_say_time(group->busy_ns).text);
    if (group->measured_ns)
        spli_put(out, " (measured %s)", spli_say_time(group->measured_ns).text);
    if (group->awaited != SPLI_NONE && !view->plan->steps.at[group->first].wait_count)
        spli_put(out, "; some wait for %s", spli_say_step(view, &view->plan->steps.at[group->awaited]).text);
    spli_put(out, "%s\n", spli_in_style(view, SPLI_PLAIN));
}

static void put_table(const table *t)
{
    spli_view *view = t->view;
    spli_put_heading(view, "Steps", " (in the order of issue; * is on the critical path)");
    spli_put(&view->out, "  %*s  %10s %9s%s  %-*s  %-*s  waits for\n", t->number_width, "#", "start us", "takes us",
             view->measured ? "  measured" : "", t->stream_width, "stream", t->work_width, "work");
    for (uint32_t s = 0; s < view->plan->steps.count && !view->out.error; s++) {
        if (!is_shown(t, s))
            continue;
        put_step(t, s);
        if (group_of(t, s)->count >= LEAST_FOLDED)
            put_fold(t, group_of(t, s));
    }
}

spl_status spli_print_text(spli_view *view)
{
    table t = {.view = view};
    spl_status status = spli_group_steps(view, &t.grouping);
    if (status == SPL_OK)
        status = spli_print_summary(view);
    if (status == SPL_OK && view->plan->steps.count) {
        measure_columns(&t);
        put_table(&t);
    }
    spli_grouping_free(&t.grouping);
    return status;
}
