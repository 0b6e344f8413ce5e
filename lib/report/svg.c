/* The timeline as a picture. Steps too narrow to tell apart are drawn as shades of how busy each column of pixels is,
 * so the file's size follows the picture's and not the plan's. */
#include "report/svg.h"

#include <math.h>

#include "report/canvas.h"
#include "report/kept.h"
#include "report/words.h"

enum { LEFT = 112, COLUMNS = 820, WIDTH = LEFT + COLUMNS + 28, TOP = 96, MEMORY_HEIGHT = 56, MEMORY_GAP = 14 };
enum { NARROWEST_BAR = 3, SHADES = 8, MOST_TALL_LANES = 16, MOST_LINKS = 24 };
enum { MARK_HEIGHT = 3, MEASURED_HEIGHT = 7 };

typedef struct {
    spli_view *view;
    int64_t span_ns;
    double scale; /* pixels a nanosecond */
    int bar_height, lane_height, memory_top, bottom;
} picture;

static void begin_rect(const picture *p, double x, int y, double width, int height)
{
    spli_put(&p->view->out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"", x, y, width, height);
}

static double x_of(const picture *p, int64_t ns)
{
    return (double)LEFT + (double)ns * p->scale;
}

static int lane_top(const picture *p, uint32_t stream)
{
    return TOP + (int)spli_min((int64_t)p->view->lane_of[stream] * p->lane_height, INT32_MAX / 2);
}

static void put_heading(const picture *p)
{
    const spl_plan *plan = p->view->plan;
    const char *const calls = plan->program->has_sections ? "section or call" : "call";
    const char *const kinds[] = {"upload", "download", "copy", "fill", "kernel", calls, "host", "staging", "peer copy"};
    spli_phrase times = spli_say("predicted %s, serial %s, lower bound %s", spli_say_time(plan->makespan_ns).text,
                                 spli_say_time(plan->serial_ns).text, spli_say_time(plan->lower_bound_ns).text);
    if (plan->one_gpu_ns)
        times = spli_say("%s, one GPU %s", times.text, spli_say_time(plan->one_gpu_ns).text);
    if (plan->kept.count)
        times = spli_say("%s, first launch %s", times.text,
                         spli_say_time(spli_cold_launch_ns(plan, p->view->host_kinds)).text);
    if (p->view->measured)
        times = spli_say("measured %s (thin bars), %s", spli_say_time(p->view->measured_ns).text, times.text);
    spli_draw_text(&p->view->out, 16, 28, "title", spli_say_plan(plan).text);
    spli_draw_text(&p->view->out, 16, 49, "times", times.text);
    bool present[SPLI_STEP_KINDS] = {0};
    for (size_t s = 0; s < plan->steps.count; s++)
        present[plan->steps.at[s].kind] = true;
    double x = 16;
    for (int kind = 0; kind < SPLI_STEP_KINDS; kind++)
        if (present[kind])
            x = spli_draw_key(&p->view->out, x, spli_step_colour((spli_step_kind)kind), 12, kinds[kind]);
    (void)spli_draw_key(&p->view->out, x, SPLI_CRITICAL_COLOUR, MARK_HEIGHT, "critical path");
}

static void put_axis(const picture *p)
{
    const int64_t interval = spli_tick_interval(p->span_ns);
    for (int64_t tick = 0; tick <= p->span_ns / interval; tick++) {
        const double x = x_of(p, tick * interval);
        spli_put(&p->view->out, "<path class=\"grid\" d=\"M%.1f %dV%d\"/>\n", x, TOP - 4, p->bottom + 4);
        spli_draw_text(&p->view->out, x, p->bottom + 18, "soft mid", tick ? spli_say_time(tick * interval).text : "0");
    }
}

static void put_bar(const picture *p, uint32_t index, spli_span span, int y, int height)
{
    spli_view *view = p->view;
    const spli_step *step = &view->plan->steps.at[index];
    const spli_phrase name = spli_say_step(view, step);
    const spli_phrase extent = spli_say_extent(view, step);
    const double x = x_of(p, span.start_ns);
    const double width = x_of(p, span.end_ns) - x - 1;
    begin_rect(p, x + 0.5, y, width, height);
    spli_put(&view->out, " rx=\"1.5\" fill=\"%s\"><title>step %u: ", spli_step_colour(step->kind), index);
    spli_put_xml_text(&view->out, name.text);
    spli_put(&view->out, "%s%s; %s %s from %s</title></rect>\n", *extent.text ? ", " : "", extent.text,
             height == MEASURED_HEIGHT ? "measured" : "predicted", spli_say_time(span.end_ns - span.start_ns).text,
             spli_say_time(span.start_ns).text);
    const size_t room = (size_t)fmin(fmax(width - 4, 0) / (double)SPLI_LETTER_WIDTH, 64);
    if (height > MEASURED_HEIGHT && (room >= 8 || room >= spli_columns(name.text)))
        spli_draw_text(&p->view->out, x + 4, y + height / 2 + 4, "on", spli_say_name(name.text, room).text);
}

static int shade_of(double busy)
{
    return busy > 0 ? (int)fmax(1, round(fmin(busy, 1) * (double)SHADES)) : 0;
}

static void put_shades(const picture *p, const double *busy, const char *colour, int y, int height)
{
    for (int first = 0, end = 1; first < COLUMNS; first = end++) {
        const int shade = shade_of(busy[first]);
        while (end < COLUMNS && shade_of(busy[end]) == shade)
            end++;
        if (!shade)
            continue;
        begin_rect(p, LEFT + first, y, end - first, height);
        spli_put(&p->view->out, " fill=\"%s\" opacity=\"%.2f\"/>\n", colour, 0.25 + 0.75 * shade / (double)SHADES);
    }
}

/* One stream's steps, from `last` backwards. */
static void put_row(const picture *p, uint32_t last, bool measured, int y, int height)
{
    const spli_view *view = p->view;
    double busy[SPLI_STEP_KINDS][COLUMNS] = {{0}};
    for (uint32_t s = last; s != SPLI_NONE; s = view->previous[s]) {
        const spli_step *step = &view->plan->steps.at[s];
        if (measured && !spli_step_was_measured(view, s))
            continue;
        const spli_span span = measured ? view->measured[s] : (spli_span){step->start_ns, step->end_ns};
        if ((double)(span.end_ns - span.start_ns) * p->scale >= (double)NARROWEST_BAR)
            put_bar(p, s, span, y, height);
        else
            spli_shade(busy[step->kind], COLUMNS, p->scale, span);
    }
    for (int kind = 0; kind < SPLI_STEP_KINDS; kind++)
        put_shades(p, busy[kind], spli_step_colour((spli_step_kind)kind), y, height);
}

static void put_lane(const picture *p, uint32_t stream, uint32_t last)
{
    const spli_view *view = p->view;
    const int y = lane_top(p, stream);
    spli_draw_text(
        &p->view->out, LEFT - 8, y + p->bar_height / 2 + 4, "end",
        spli_say_name(spli_say_stream(view->plan, &view->plan->streams.at[stream]).text, (LEFT - 6) / SPLI_LETTER_WIDTH)
            .text);
    put_row(p, last, false, y, p->bar_height);
    if (view->measured)
        put_row(p, last, true, y + p->bar_height + MARK_HEIGHT + 1, MEASURED_HEIGHT);
    double critical[COLUMNS] = {0};
    for (uint32_t s = last; s != SPLI_NONE; s = view->previous[s])
        if (view->critical[s])
            spli_shade(critical, COLUMNS, p->scale,
                       (spli_span){view->plan->steps.at[s].start_ns, view->plan->steps.at[s].end_ns});
    put_shades(p, critical, SPLI_CRITICAL_COLOUR, y + p->bar_height, MARK_HEIGHT);
}

/* Lines where the critical path changes lanes, unless there are so many that they would hide the steps. */
static void put_critical_links(const picture *p)
{
    const spli_view *view = p->view;
    const spli_step *steps = view->plan->steps.at;
    uint32_t links[MOST_LINKS];
    size_t count = 0;
    for (uint32_t s = 0; s < view->plan->steps.count; s++) {
        if (!view->critical[s] || view->cause[s] == SPLI_NONE || view->cause[s] == view->previous[s])
            continue;
        if (count == MOST_LINKS)
            return;
        links[count++] = s;
    }
    for (size_t i = 0; i < count; i++) {
        const spli_step *to = &steps[links[i]];
        const spli_step *from = &steps[view->cause[links[i]]];
        spli_put(&p->view->out, "<path d=\"M%.1f %dL%.1f %d\" stroke=\"" SPLI_CRITICAL_COLOUR "\"/>\n",
                 x_of(p, from->end_ns), lane_top(p, from->stream) + p->bar_height + 1, x_of(p, to->start_ns),
                 lane_top(p, to->stream) + p->bar_height + 1);
    }
}

static void put_resident(const picture *p, int64_t bytes, int64_t peak, int base)
{
    if (!bytes || !peak)
        return;
    const int height = (int)fmax(1, round((double)MEMORY_HEIGHT * (double)bytes / (double)peak));
    begin_rect(p, LEFT, base - height, COLUMNS, height);
    spli_put(&p->view->out, " fill=\"#c3cedc\"><title>%s resident</title></rect>\n", spli_say_bytes(bytes).text);
    if (height >= 12)
        spli_draw_text(&p->view->out, LEFT + 4, base - height / 2 + 4, "on",
                       spli_say("%s resident", spli_say_bytes(bytes).text).text);
}

/* Each column shows the most that is in use within it. */
static bool put_memory(const picture *p, uint32_t gpu)
{
    const spl_plan *plan = p->view->plan;
    const int top = p->memory_top + (int)gpu * (MEMORY_HEIGHT + MEMORY_GAP), base = top + MEMORY_HEIGHT;
    size_t count;
    spli_level *levels = spli_memory_levels(plan, gpu, &count);
    if (!levels)
        return false;
    int64_t most[COLUMNS] = {0};
    int64_t peak = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const double end = (double)levels[i + 1].ns * p->scale;
        for (size_t c = (size_t)((double)levels[i].ns * p->scale); c < COLUMNS && (double)c < end; c++)
            most[c] = spli_max(most[c], levels[i].bytes);
        peak = spli_max(peak, levels[i].bytes);
    }
    free(levels);
    spli_output *out = &p->view->out;
    spli_put(out, "<path class=\"memory\" d=\"M%d %d", LEFT, base);
    for (int c = 0; c < COLUMNS; c++)
        if (most[c] != (c ? most[c - 1] : 0))
            spli_put(out, "H%dV%.1f", LEFT + c, base - (double)MEMORY_HEIGHT * (double)most[c] / (double)peak);
    spli_put(out, "H%dV%dZ\"/>\n", LEFT + COLUMNS, base);
    put_resident(p, plan->memories.at[spli_resident_row(gpu)].bytes, peak, base);
    spli_draw_text(&p->view->out, LEFT - 8, top + 9, "soft end", spli_say_bytes(peak).text);
    spli_draw_text(&p->view->out, LEFT - 8, top + MEMORY_HEIGHT / 2 + 4, "end", spli_say_memory(plan, gpu).text);
    spli_draw_text(&p->view->out, LEFT - 8, base, "soft end", "0");
    return true;
}

static picture lay_out(spli_view *view)
{
    const spl_plan *plan = view->plan;
    picture p = {.view = view, .span_ns = spli_max(1, spli_max(plan->makespan_ns, view->measured_ns))};
    p.scale = (double)COLUMNS / (double)p.span_ns;
    p.bar_height = plan->streams.count <= MOST_TALL_LANES ? 22 : 12;
    p.lane_height = p.bar_height + MARK_HEIGHT + (view->measured ? MEASURED_HEIGHT + 1 : 0) + p.bar_height / 4;
    p.memory_top = TOP + (int)spli_min((int64_t)plan->streams.count * p.lane_height, INT32_MAX / 2) + 10;
    p.bottom = p.memory_top + (int)spli_plan_gpu_count(plan) * (MEMORY_HEIGHT + MEMORY_GAP) - MEMORY_GAP;
    return p;
}

static void put_page(const picture *p)
{
    spli_output *out = &p->view->out;
    spli_begin_page(out, WIDTH, p->bottom + 32, spli_say_plan(p->view->plan).text);
    for (uint32_t s = 0; s < p->view->plan->streams.count; s++) {
        begin_rect(p, LEFT, lane_top(p, s), COLUMNS, p->bar_height);
        spli_put(out, " class=\"lane\"/>\n");
    }
    put_heading(p);
    put_axis(p);
}

spl_status spli_print_svg(spli_view *view)
{
    const picture p = lay_out(view);
    put_page(&p);
    for (size_t lane = 0; lane < view->plan->streams.count && !view->out.error; lane++)
        put_lane(&p, view->lanes[lane], view->last[view->lanes[lane]]);
    put_critical_links(&p);
    for (uint32_t gpu = 0; gpu < spli_plan_gpu_count(view->plan); gpu++)
        if (!put_memory(&p, gpu))
            return SPL_NO_MEMORY;
    spli_put(&view->out, "</svg>\n");
    return SPL_OK;
}
