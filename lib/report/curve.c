#include "report/curve.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "report/canvas.h"
#include "report/words.h"

static spli_phrase say_title(const spli_budget_curve *curve)
{
    return spli_say("Time against budget for %s: %s", spli_say_machine(curve->machine, curve->gpus).text,
                    spli_say_count(curve->tasks, "task").text);
}

static spli_phrase say_least(const spli_budget_curve *curve)
{
    if (!curve->at[0].used_bytes)
        return spli_say("The graph needs no planned memory.");
    return spli_say(curve->starts_at_least ? "The least budget that fits is about %s."
                                           : "Budgets under %s may fit, but take long to plan and were not tried.",
                    spli_say_bytes(curve->at[0].budget_bytes).text);
}

static spli_phrase say_enough(const spli_budget_curve *curve)
{
    return spli_say("More than %s gains under 1%%%s.", spli_say_bytes(curve->at[curve->enough].budget_bytes).text,
                    curve->is_capped ? ", within the budget that was given" : "");
}

static bool spills(const spli_budget_curve *curve)
{
    for (size_t i = 0; i < curve->count; i++)
        if (curve->at[i].spill_bytes)
            return true;
    return false;
}

static void put_cell(spli_output *out, bool is_shown, const char *text)
{
    if (is_shown)
        spli_put(out, " %12s", text);
}

static void put_table(spli_output *out, const spli_budget_curve *curve)
{
    const bool has_spills = spills(curve);
    spli_put(out, "%s\n\n  %8s %8s %10s", say_title(curve).text, "budget", "uses", "predicted");
    put_cell(out, curve->has_kept, "first launch");
    spli_put(out, " %12s %9s %10s", "lower bound", "uploads", "downloads");
    put_cell(out, has_spills, "spill area");
    for (const spli_budget_point *point = curve->at; point < curve->at + curve->count; point++) {
        spli_put(out, "\n  %8s %8s %10s", spli_say_bytes(point->budget_bytes).text,
                 spli_say_bytes(point->used_bytes).text, spli_say_time(point->makespan_ns).text);
        put_cell(out, curve->has_kept, spli_say_time(point->cold_ns).text);
        spli_put(out, " %12s %9s %10s", spli_say_time(point->lower_bound_ns).text,
                 spli_say_bytes(point->moved_bytes[SPLI_UP]).text, spli_say_bytes(point->moved_bytes[SPLI_DOWN]).text);
        put_cell(out, has_spills, spli_say_bytes(point->spill_bytes).text);
    }
    spli_put(out, "\n\n%s\n", say_least(curve).text);
    if (curve->at[0].used_bytes)
        spli_put(out, "%s\n", say_enough(curve).text);
}

static void put_json(spli_output *out, const spli_budget_curve *curve)
{
    spli_put(out, "{\"streamplan\": %d, \"machine\": ", SPLI_FILE_VERSION);
    spli_put_json_string(out, "", curve->machine->name);
    if (curve->gpus > 1)
        spli_put(out, ", \"gpus\": %" PRId64, curve->gpus);
    spli_put(out, ", \"starts_at_least\": %s, \"enough_bytes\": %" PRId64 ",\n \"budgets\": [",
             curve->starts_at_least ? "true" : "false", curve->at[curve->enough].budget_bytes);
    for (const spli_budget_point *point = curve->at; point < curve->at + curve->count; point++) {
        spli_put(out, "%s\n  {\"memory_bytes\": %" PRId64 ", \"used_bytes\": %" PRId64 ", \"spill_bytes\": %" PRId64,
                 point > curve->at ? "," : "", point->budget_bytes, point->used_bytes, point->spill_bytes);
        spli_put_json_time(out, "makespan", point->makespan_ns);
        spli_put_json_time(out, "cold_launch", point->cold_ns);
        spli_put_json_time(out, "lower_bound", point->lower_bound_ns);
        spli_put(out, ", \"moved_bytes\": {\"h2d\": %" PRId64 ", \"d2h\": %" PRId64 "}}", point->moved_bytes[SPLI_UP],
                 point->moved_bytes[SPLI_DOWN]);
    }
    spli_put(out, "]}\n");
}

/* The picture has two panels over one axis of budgets: times above, and bytes below. */
enum { LEFT = 84, SPAN = 820, WIDTH = LEFT + SPAN + 56, HEIGHT = 560 };
enum { WIDE_TIMES = 20 }; /* the ratio from which they are drawn by their logarithm */

typedef struct {
    int top, bottom;
    const char *name;
    spli_phrase (*say)(int64_t);
} panel;

static const panel times = {112, 352, "time of a launch", spli_say_time};
static const panel traffic = {396, 506, "moved in a launch", spli_say_bytes};

typedef struct {
    const panel *panel;
    const char *name, *colour;
    size_t field; /* the offset of its int64_t in a point */
} series;

static int64_t value_of(const series *line, const spli_budget_point *point)
{
    return *(const int64_t *)(const void *)((const char *)point + line->field);
}

static double x_of(const spli_budget_curve *curve, int64_t bytes)
{
    const double low = (double)curve->at[0].budget_bytes, high = (double)curve->at[curve->count - 1].budget_bytes;
    const double share = spli_is_wide(curve) ? log((double)bytes / low) / log(high / low) : (double)bytes / high;
    return (double)LEFT + (double)SPAN * share;
}

static void draw_budget_tick(spli_output *out, const spli_budget_curve *curve, int64_t bytes)
{
    const double x = x_of(curve, bytes);
    spli_put(out, "<path class=\"grid\" d=\"M%.1f %dV%dM%.1f %dV%d\"/>\n", x, times.top, times.bottom, x, traffic.top,
             traffic.bottom + 4);
    spli_draw_text(out, x, traffic.bottom + 18, "soft mid", bytes ? spli_say_bytes(bytes).text : "0");
}

/* The next of 1, 2, 5, 10, 20 and so on; or over a very wide span, of 1, 10, 100. */
static int64_t next_mark(int64_t mark, int64_t low, int64_t high)
{
    int64_t decade = 1;
    while (decade <= mark / 10)
        decade *= 10;
    if (high / low >= 10000 || mark == 5 * decade)
        return spli_multiply_saturated(decade, 10);
    return mark == decade ? 2 * decade : 5 * decade;
}

static void draw_budget_axis(spli_output *out, const spli_budget_curve *curve)
{
    const int64_t low = curve->at[0].budget_bytes, high = curve->at[curve->count - 1].budget_bytes;
    const bool is_wide = spli_is_wide(curve);
    for (int64_t bytes = 0; !is_wide && bytes <= high; bytes += spli_tick_interval(high))
        draw_budget_tick(out, curve, bytes);
    for (int64_t bytes = 1; is_wide && bytes <= high; bytes = next_mark(bytes, low, high))
        if (bytes >= low)
            draw_budget_tick(out, curve, bytes);
    spli_draw_text(out, (double)LEFT + (double)SPAN / 2, traffic.bottom + 38, "mid",
                   is_wide ? "budget (logarithmic)" : "budget");
}

/* What a panel spans. It is logarithmic unless it starts at 0. */
typedef struct {
    int64_t least, most;
} scale;

static double y_of(const panel *p, int64_t value, scale range)
{
    const double least = (double)range.least, most = (double)range.most;
    const double share = range.least ? log((double)value / least) / log(most / least) : (double)value / most;
    return p->bottom - (p->bottom - p->top) * share;
}

static void draw_series(spli_output *out, const spli_budget_curve *curve, const series *line, scale range, int width)
{
    spli_put(out, "<path fill=\"none\" stroke=\"%s\" stroke-width=\"%d\" d=\"", line->colour, width);
    const spli_budget_point *last = &curve->at[curve->count - 1];
    for (const spli_budget_point *point = curve->at; point <= last; point++)
        spli_put(out, "%c%.1f %.1fH%.1f", point > curve->at ? 'L' : 'M', x_of(curve, point->budget_bytes),
                 y_of(line->panel, value_of(line, point), range),
                 x_of(curve, spli_min(point->reach_bytes, last->budget_bytes)));
    spli_put(out, "\"/>\n");
    for (const spli_budget_point *point = curve->at; point < curve->at + curve->count; point++)
        spli_put(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\"><title>in %s: %s %s</title></circle>\n",
                 x_of(curve, point->budget_bytes), y_of(line->panel, value_of(line, point), range), line->colour,
                 spli_say_bytes(point->budget_bytes).text, line->name, line->panel->say(value_of(line, point)).text);
}

static void draw_level(spli_output *out, const panel *p, int64_t value, scale range)
{
    const double y = y_of(p, value, range);
    spli_put(out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>\n", LEFT - 4, y, LEFT + SPAN);
    spli_draw_text(out, LEFT - 8, (int)y + 4, "soft end", value ? p->say(value).text : "0");
}

/* Takes the extremes of the values. A very slow point at the least budget must not flatten all other times. */
static scale draw_levels(spli_output *out, const panel *p, scale range)
{
    if (p == &times && range.least && range.most / WIDE_TIMES > range.least) {
        for (int64_t value = 1; value <= range.most; value = next_mark(value, range.least, range.most))
            if (value >= range.least)
                draw_level(out, p, value, range);
        return range;
    }
    const int64_t interval = spli_tick_interval(p == &times ? range.most : 2 * range.most);
    range = (scale){0, spli_round_up(range.most, interval)};
    for (int64_t value = 0; value <= range.most; value += interval)
        draw_level(out, p, value, range);
    return range;
}

/* The first series is drawn last, on top of the others. Downloads are wider, to show where they equal the uploads. */
static void draw_panel(spli_output *out, const spli_budget_curve *curve, const series *lines, size_t count)
{
    const panel *p = lines->panel;
    scale range = {INT64_MAX, 1};
    for (const series *line = lines; line < lines + count; line++)
        for (size_t i = 0; i < curve->count; i++) {
            const int64_t value = spli_min(value_of(line, &curve->at[i]), INT64_MAX / 4);
            range = (scale){spli_min(range.least, value), spli_max(range.most, value)};
        }
    range = draw_levels(out, p, range);
    spli_draw_text(out, 16, p->top - 14, "name", spli_say("%s%s", p->name, range.least ? " (logarithmic)" : "").text);
    for (size_t i = count; i-- > 0;)
        draw_series(out, curve, &lines[i], range, i == 1 && p == &traffic ? 5 : 2);
}

static void draw(spli_output *out, const spli_budget_curve *curve)
{
    const series lines[] = {
        {&traffic, "uploads", spli_step_colour(SPLI_STEP_H2D), offsetof(spli_budget_point, moved_bytes[SPLI_UP])},
        {&traffic, "downloads", spli_step_colour(SPLI_STEP_D2H), offsetof(spli_budget_point, moved_bytes[SPLI_DOWN])},
        {&times, "predicted", "#2f9e44", offsetof(spli_budget_point, makespan_ns)},
        {&times, "lower bound", "#8b9bb0", offsetof(spli_budget_point, lower_bound_ns)},
        {&times, "first launch", "#a67ce8", offsetof(spli_budget_point, cold_ns)}};
    const size_t time_lines = curve->has_kept ? 3 : 2;
    spli_begin_page(out, WIDTH, HEIGHT, say_title(curve).text);
    spli_draw_text(out, 16, 28, "title", say_title(curve).text);
    spli_draw_text(
        out, 16, 49, "times",
        spli_say("%s %s", say_least(curve).text, curve->at[0].used_bytes ? say_enough(curve).text : "").text);
    double x = 16;
    for (size_t i = 0; i < time_lines + 2; i++) {
        const series *line = &lines[(i + 2) % (time_lines + 2)];
        x = spli_draw_key(out, x, line->colour, 3, line->name);
    }
    (void)spli_draw_key(out, x, SPLI_CRITICAL_COLOUR, 1, "enough");
    draw_budget_axis(out, curve);
    draw_panel(out, curve, &lines[2], time_lines);
    draw_panel(out, curve, lines, 2);
    spli_put(out, "<path stroke=\"" SPLI_CRITICAL_COLOUR "\" d=\"M%.1f %dV%d\"/>\n</svg>\n",
             x_of(curve, curve->at[curve->enough].budget_bytes), times.top, traffic.bottom);
}

spl_status spli_check_curve_format(spl_format format)
{
    if (format == SPL_TEXT || format == SPL_SUMMARY || format == SPL_JSON || format == SPL_SVG)
        return SPL_OK;
    return spli_fail(SPL_INVALID, "time against budget has no format %d; use SPL_TEXT, SPL_JSON or SPL_SVG",
                     (int)format);
}

spl_status spli_print_curve(const spli_budget_curve *curve, spl_format format, FILE *file)
{
    spli_output out;
    const spl_status status = spli_output_open(&out, file);
    if (status != SPL_OK)
        return status;
    if (format == SPL_JSON)
        put_json(&out, curve);
    else if (format == SPL_SVG)
        draw(&out, curve);
    else
        put_table(&out, curve);
    return spli_output_close(&out);
}
