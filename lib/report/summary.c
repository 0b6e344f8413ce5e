/* The plan at a glance: its time and what limits it, its memory, the planner's choices and its assumptions. */
#include "report/summary.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "plan/spread/forced.h"
#include "report/chart.h"
#include "report/groups.h"
#include "report/kept.h"
#include "report/recipe.h"
#include "report/style.h"
#include "report/words.h"

enum { LINE_COLUMNS = 96, MOST_LOOP_NOTES = 8, MOST_MISSES = 5 };

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

static spli_phrase say_percent(double value)
{
    return spli_say(value < 9.95 ? "%.1f%%" : "%.0f%%", value);
}

/* "25% more than", or from twice as much on, "so it takes 2.5 times". */
static spli_phrase say_excess(int64_t excess, int64_t whole)
{
    if (excess < whole)
        return spli_say("%s more than", say_percent(percent(excess, whole)).text);
    const double factor = 1 + (double)excess / (double)whole;
    return spli_say(factor < 9.95 ? "so it takes %.1f times" : "so it takes %.0f times", factor);
}

static void put_figure(spli_view *view, const char *name, spli_phrase figure, spli_phrase remark)
{
    spli_put(&view->out, "  %-12s %s%s%s", name, spli_in_style(view, SPLI_BOLD), figure.text,
             spli_in_style(view, SPLI_PLAIN));
    if (*remark.text)
        spli_put(&view->out, "%*s %s", (int)spli_max(0, 9 - (int64_t)strlen(figure.text)), "", remark.text);
    spli_put(&view->out, "\n");
}

/* An item of a list, broken at spaces into lines. */
static __attribute__((format(printf, 2, 3))) void put_note(spli_view *view, const char *format, ...)
{
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    spli_put(&view->out, "  -");
    size_t column = 3;
    char *rest = note;
    while (rest) {
        const char *word = strsep(&rest, " ");
        if (rest && *word >= '0' && *word <= '9') { /* a number stays with its unit */
            rest[-1] = ' ';
            (void)strsep(&rest, " ");
        }
        const size_t width = 1 + spli_columns(word);
        const bool breaks = column > 3 && column + width > LINE_COLUMNS;
        spli_put(&view->out, "%s %s", breaks ? "\n   " : "", word);
        column = (breaks ? 3 : column) + width;
    }
    spli_put(&view->out, "\n");
}

static const char *of_direct_issuing(const spl_plan *plan)
{
    return plan->direct_ns == plan->makespan_ns ? "" : " for direct issuing";
}

/* The steps of a measured launch are issued one by one. */
static void put_measured(spli_view *view)
{
    const spl_plan *plan = view->plan;
    const int64_t miss = view->measured_ns - plan->direct_ns;
    spli_phrase remark = {""};
    if (plan->direct_ns)
        remark = spli_say("%s %s the prediction%s", say_percent(percent(llabs(miss), plan->direct_ns)).text,
                          miss < 0 ? "under" : "over", of_direct_issuing(plan));
    put_figure(view, "measured", spli_say_time(view->measured_ns), remark);
}

/* The steps are those of a launch that finds its kept data on the GPU, and leaves it there. */
static void put_kept_times(spli_view *view)
{
    const spli_copy_total load = spli_load_of(view->plan, view->host_kinds);
    const spli_copy_total fetch = spli_fetch_of(view->plan, view->host_kinds);
    if (load.bytes)
        put_figure(view, "first launch", spli_say_time(spli_cold_launch_ns(view->plan, view->host_kinds)),
                   spli_say("it also uploads the %s that later ones find on the GPU", spli_say_bytes(load.bytes).text));
    if (fetch.bytes)
        put_figure(
            view, "a fetch", spli_say_time(fetch.ns),
            spli_say("brings home the %s that launches write and leave there", spli_say_bytes(fetch.bytes).text));
}

static void put_times(spli_view *view)
{
    const spl_plan *plan = view->plan;
    const double gain = plan->makespan_ns ? (double)plan->serial_ns / (double)plan->makespan_ns : 1;
    put_figure(view, "predicted", spli_say_time(plan->makespan_ns),
               gain < 1.005 && gain > 0.995 ? spli_say("as fast as serial")
                                            : spli_say("%.2fx the speed of serial", gain));
    if (plan->recipe.issuing.replayed)
        put_figure(view, "at first", spli_say_time(plan->first_ns),
                   spli_say("%s; about %s before a replay pays", plan->recipe.issuing.bundled ? "bundled" : "direct",
                            plan->launches_to_earn == 1
                                ? "1 launch"
                                : spli_say("%lld launches", (long long)plan->launches_to_earn).text));
    put_kept_times(view);
    if (view->measured)
        put_measured(view);
    put_figure(view, "serial", spli_say_time(plan->serial_ns), spli_say("the tasks one after another"));
    const int64_t gap = plan->makespan_ns - plan->lower_bound_ns;
    put_figure(view, "lower bound", spli_say_time(plan->lower_bound_ns),
               gap > 0 ? spli_say("%s under the prediction", say_percent(percent(gap, plan->makespan_ns)).text)
                       : spli_say("the plan reaches it"));
}

static const char *name_of(const spli_resource *resource)
{
    static const char *const names[SPLI_RESOURCE_KINDS] = {
        [SPLI_UPLOAD] = "upload",  [SPLI_DOWNLOAD] = "download",       [SPLI_PEER_LINK] = "peer link",
        [SPLI_SMS] = "SMs",        [SPLI_HOST_THREADS] = "host tasks", [SPLI_STAGERS] = "staging",
        [SPLI_ISSUER] = "issuing", [SPLI_HOST_UPLINK] = "host uplink", [SPLI_HOST_DOWNLINK] = "host downlink"};
    return resource->kind == SPLI_UPLOAD && resource->opposite == SPLI_NO_RESOURCE ? "copies" : names[resource->kind];
}

/* Of several GPUs, the busiest engine of each kind stands for all. */
static void put_engines(spli_view *view)
{
    const spl_plan *plan = view->plan;
    const spli_resource *resources = plan->resources.at;
    const int count = (int)plan->resources.count;
    bool shown[SPLI_RESOURCE_KINDS] = {0};
    spli_phrase remark = {""};
    int busiest = -1;
    for (int rank = 0; rank < count; rank++) {
        int next = -1;
        for (int e = 0; e < count; e++)
            if (!shown[resources[e].kind] && plan->busy_ns[e] && (next < 0 || plan->busy_ns[e] > plan->busy_ns[next]))
                next = e;
        if (next < 0)
            break;
        shown[resources[next].kind] = true;
        const double share = percent(plan->busy_ns[next], plan->makespan_ns);
        if (!rank) {
            busiest = next;
            remark = spli_say("busy %.0f%% of the time", share);
        } else if (share >= 0.5) {
            remark = spli_say("%s%s %s %.0f%%", remark.text, rank == 1 ? ";" : ",", name_of(&resources[next]), share);
        }
    }
    if (busiest >= 0)
        put_figure(view, "busiest", spli_say("%s", name_of(&resources[busiest])), remark);
}

static uint32_t fullest_gpu(const spl_plan *plan)
{
    const spli_memory *memories = plan->memories.at;
    const int64_t most = (int64_t)spl_plan_device_bytes(plan);
    uint32_t gpu = 0;
    while (memories[spli_arena_row(gpu)].bytes + memories[spli_resident_row(gpu)].bytes < most)
        gpu++;
    return gpu;
}

static const char *why_one_gpu(const spl_plan *plan)
{
    return plan->options.order == SPL_ORDER_SERIAL ? "the serial order overlaps nothing"
                                                   : "no plan on more was found to gain 2%";
}

static void put_gpus(spli_view *view)
{
    const spl_plan *plan = view->plan;
    const int64_t used = spl_plan_gpus(plan), peer_bytes = spli_peer_bytes(plan);
    spli_phrase remark = spli_say("%s", used == 1 ? why_one_gpu(plan) : "");
    if (plan->one_gpu_ns && plan->makespan_ns)
        remark = spli_say("%.2fx the speed of one, which takes %s",
                          (double)plan->one_gpu_ns / (double)plan->makespan_ns, spli_say_time(plan->one_gpu_ns).text);
    put_figure(view, "GPUs", spli_say("%d of %d", (int)used, (int)plan->machine.gpus), remark);
    if (peer_bytes)
        put_figure(view, "peer copies", spli_say_bytes(peer_bytes), spli_say("from GPU to GPU"));
}

static void put_memory(spli_view *view)
{
    const spl_plan *plan = view->plan;
    /* Each launch has its own share of the budget, unless they share resident data. */
    const uint32_t gpu = fullest_gpu(plan);
    const int64_t arena_bytes = plan->memories.at[spli_arena_row(gpu)].bytes;
    const int64_t resident_bytes = plan->memories.at[spli_resident_row(gpu)].bytes;
    const int64_t launches = resident_bytes ? spli_max(1, (int64_t)plan->options.depth) : 1;
    spli_phrase remark =
        spli_say("%s, of %s %s", launches > 1 ? spli_say("for %lld launches", (long long)launches).text : "at its peak",
                 plan->options.memory_bytes ? "a budget of" : "the GPU's",
                 spli_say_bytes(spli_multiply_saturated(plan->budget_bytes, launches)).text);
    if (resident_bytes)
        remark = spli_say("%s; %s resident", remark.text, spli_say_bytes(resident_bytes).text);
    if (spli_staging_bytes(plan))
        remark = spli_say("%s; and %s pinned for staging", remark.text, spli_say_bytes(spli_staging_bytes(plan)).text);
    if (spl_plan_gpus(plan) > 1)
        remark = spli_say("on the fullest GPU %s", remark.text);
    put_figure(view, "memory", spli_say_bytes(arena_bytes * launches + resident_bytes), remark);
    if (spli_spill_bytes(plan))
        put_figure(view, "spill area", spli_say_bytes(spli_spill_bytes(plan)),
                   plan->options.spill_bytes ? spli_say("of pinned host memory, within a bound of %s",
                                                        spli_say_bytes((int64_t)plan->options.spill_bytes).text)
                                             : spli_say("of pinned host memory"));
    const int64_t loss = plan->unbounded_ns ? plan->makespan_ns - plan->unbounded_ns : 0;
    if (loss > 0)
        put_figure(view, "budget costs", spli_say_time(loss),
                   spli_say("%s the predicted %s with no budget", say_excess(loss, plan->unbounded_ns).text,
                            spli_say_time(plan->unbounded_ns).text));
    else if (plan->options.memory_bytes)
        put_figure(view, "budget costs", spli_say("no time"), spli_say("%s", ""));
}

/* Only where the planner chose what to move. */
static void put_traffic(spli_view *view)
{
    static const char *const names[] = {[SPLI_UP] = "uploads", [SPLI_DOWN] = "downloads"};
    const spl_plan *plan = view->plan;
    for (spli_direction way = 0; way < SPLI_DIRECTIONS && plan->program->has_automatic; way++) {
        const int64_t bytes = spli_moved_bytes(plan, way), least = plan->least_bytes[way];
        spli_phrase remark = spli_say("the least that will do");
        if (bytes > least)
            remark = least ? spli_say("at least %s in this budget", spli_say_bytes(least).text) : (spli_phrase){""};
        put_figure(view, names[way], spli_say_bytes(bytes), remark);
    }
}

static const char *tile_reason(const spli_loop_note *loop)
{
    const bool whole = loop->tiles <= 1;
    switch ((spli_tile_reason)loop->reason) {
    case SPLI_TILES_ASKED:
        return "as asked";
    case SPLI_TILES_FASTEST:
        return whole ? "since tiles would cost more than they overlap" : "the fastest of the counts tried";
    case SPLI_TILES_BUDGET:
        return "so that they can take turns in the memory";
    case SPLI_TILES_GRAIN:
        return "since its grain, and keeping tiles aligned to 16 bytes, allow no more";
    case SPLI_TILES_QUEUE:
        return "since a queue's tasks are never cut";
    case SPLI_TILES_NO_GAIN:
        return "since no region with `each` links it to a transfer that could overlap it";
    case SPLI_TILES_SERIAL:
        return "since the serial order overlaps nothing";
    case SPLI_TILES_CLIPPED:
        return "since it reuses the plan of a larger graph";
    case SPLI_TILES_GPUS:
        return "which several GPUs share";
    case SPLI_TILES_PORTIONS:
        return "so that a part of its data can stay on the GPU";
    case SPLI_TILES_GRID:
        break;
    }
    return "since fewer would need a larger grid than CUDA allows";
}

static void put_loops(spli_view *view)
{
    const spl_plan *plan = view->plan;
    size_t next = 0;
    for (int notes = 0; next < plan->loops.count && notes < MOST_LOOP_NOTES; notes++) {
        const spli_loop_note *loop = &plan->loops.at[next];
        size_t alike = 0;
        while (next + alike < plan->loops.count && loop[alike].tiles == loop->tiles &&
               loop[alike].reason == loop->reason && loop[alike].tapered == loop->tapered)
            alike++;
        next += alike;
        spli_phrase who = spli_say("Loop '%s' runs", spli_say_task(view, loop->task).text);
        if (alike == 2)
            who = spli_say("Loops '%s' and '%s' run", spli_say_task(view, loop->task).text,
                           spli_say_task(view, loop[1].task).text);
        else if (alike > 2)
            who = spli_say("Loop '%s' and the next %zu run", spli_say_task(view, loop->task).text, alike - 1);
        put_note(view, "%s %s%s, %s.", who.text, loop->tiles > 1 ? spli_say("in %u tiles", loop->tiles).text : "whole",
                 loop->tapered ? " (smaller at both ends)" : "", tile_reason(loop));
    }
    if (next < plan->loops.count)
        put_note(view, "The JSON format lists %s.", spli_say_count(plan->loops.count - next, "more loop").text);
    if (plan->uncut_ns && plan->uncut_ns != plan->direct_ns)
        put_note(view, "With no loop cut, the prediction%s is %s.", of_direct_issuing(plan),
                 spli_say_time(plan->uncut_ns).text);
}

/* A call that was written for one GPU stays there, which is easily overlooked. */
static void put_ties(spli_view *view)
{
    const spli_program *program = view->plan->program;
    spli_forced forced;
    size_t count = 0;
    bool has_plain_call = false;
    const bool is_known = spli_find_forced(program, &forced) == SPL_OK;
    for (uint32_t t = 0; is_known && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->work == SPLI_NONE || task->kind == SPLI_HOST || task->empty || forced.gpus[t] == SPLI_ANY_GPU)
            continue;
        count++;
        has_plain_call |= task->kind == SPLI_CALL && !task->movable && !task->gpu;
    }
    spli_forced_free(&forced);
    if (count)
        put_note(view, "%s cannot move to another GPU.%s", spli_say_count(count, "task").text,
                 has_plain_call ? " A call moves only with SPL_MOVABLE." : "");
}

static void put_choices(spli_view *view)
{
    const spl_plan *plan = view->plan;
    spli_put_heading(view, "Choices", "");
    if (plan->order_name)
        put_note(view, "Order: %s.", plan->order_name);
    put_note(view, "Recipe: %s.", spli_say_recipe(&plan->recipe).text);
    if (plan->machine.gpus > 1)
        put_ties(view);
    put_loops(view);
    if (!plan->pinned_ns)
        return;
    spli_put_heading(view, "Advice", "");
    put_note(view, "Pin %s (spl_host_alloc or cudaHostRegister): the prediction falls by %s, to %s.",
             plan->pin_buffer == SPLI_NONE ? "the pageable buffers"
                                           : spli_say("buffer '%s'", spli_say_buffer(view, plan->pin_buffer).text).text,
             say_percent(percent(plan->makespan_ns - plan->pinned_ns, plan->makespan_ns)).text,
             spli_say_time(plan->pinned_ns).text);
}

static spli_phrase say_peer_link(const spl_machine *machine)
{
    return machine->peer.gb_per_s > 0 ? spli_say("at %g GB/s", machine->peer.gb_per_s) : spli_say("through the host");
}

static spli_phrase say_host_links(const spl_machine *machine)
{
    if (machine->host_gb_per_s > 0)
        return spli_say("They share %g GB/s to and from the host.", machine->host_gb_per_s);
    return spli_say("Their links to the host do not slow each other; host_gb_per_s would bound them.");
}

static void put_assumptions(spli_view *view)
{
    static const char *const sources[SPLI_COST_SOURCES] = {
        "as given", "as measured", "scaled from a measurement at another size", "estimated from flops and bytes",
        "assumed from the bytes touched; give a cost, or call spl_measure()"};
    const spl_plan *plan = view->plan;
    spli_phrase source = spli_say("%s", plan->machine.source);
    spli_make_printable(source.text);
    spli_put_heading(view, "Assumptions", "");
    put_note(view, "Machine %s%s%s.", spli_say_name(plan->machine.name, 64).text, *source.text ? ": " : "",
             source.text);
    if (plan->machine.gpus > 1)
        put_note(view, "Its GPUs copy to each other %s. %s", say_peer_link(&plan->machine).text,
                 say_host_links(&plan->machine).text);
    for (int i = 0; i < SPLI_COST_SOURCES; i++)
        if (plan->tasks_by_cost_source[i])
            put_note(view, "Time of %s: %s.", spli_say_count(plan->tasks_by_cost_source[i], "task").text, sources[i]);
    if (plan->buffers_assumed_pinned)
        put_note(view, "Assumed pinned: %s. A run asks the driver; SPL_PINNED or SPL_PAGEABLE tells a dry run.",
                 spli_say_count(plan->buffers_assumed_pinned, "host buffer").text);
}

static int compare_misses(const void *left, const void *right)
{
    const spli_group *a = left;
    const spli_group *b = right;
    const int64_t a_miss = llabs(a->measured_ns - a->compared_ns);
    const int64_t b_miss = llabs(b->measured_ns - b->compared_ns);
    return a_miss != b_miss ? (a_miss < b_miss) - (a_miss > b_miss) : (a->first > b->first) - (a->first < b->first);
}

static spl_status put_misses(spli_view *view)
{
    spli_grouping grouping;
    const spl_status status = spli_group_steps(view, &grouping);
    const size_t count = status == SPL_OK ? grouping.groups.count : 0;
    if (count)
        qsort(grouping.groups.at, count, sizeof *grouping.groups.at, compare_misses);
    for (size_t i = 0; i < count && i < MOST_MISSES; i++) {
        const spli_group *group = &grouping.groups.at[i];
        const int64_t miss = group->measured_ns - group->compared_ns;
        if (!miss)
            break;
        if (!i)
            spli_put_heading(view, "Largest misses", "");
        put_note(view, "'%s' (%s) took %s, %s %s than the predicted %s.",
                 spli_say_step(view, &view->plan->steps.at[group->first]).text,
                 (group->count > 1 ? spli_say_count(group->count, "step") : spli_say("step %u", group->first)).text,
                 spli_say_time(group->measured_ns).text, spli_say_time(llabs(miss)).text, miss < 0 ? "less" : "more",
                 spli_say_time(group->compared_ns).text);
    }
    spli_grouping_free(&grouping);
    return status;
}

spl_status spli_print_summary(spli_view *view)
{
    const spl_plan *plan = view->plan;
    spli_put(&view->out, "%s%s%s\n\n", spli_in_style(view, SPLI_BOLD), spli_say_plan(plan).text,
             spli_in_style(view, SPLI_PLAIN));
    put_times(view);
    if (plan->machine.gpus > 1)
        put_gpus(view);
    put_engines(view);
    put_memory(view);
    put_traffic(view);
    spl_status status = spli_print_kept(view);
    if (status == SPL_OK)
        status = spli_print_chart(view);
    if (status == SPL_OK && view->measured)
        status = put_misses(view);
    if (plan->steps.count)
        put_choices(view);
    put_assumptions(view);
    return status;
}
