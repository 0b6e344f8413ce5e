#include "plan/choose/shortcut.h"

#include "plan/emit/issuing.h"
#include "plan/emit/line.h"
#include "plan/model/costs.h"

enum {
    MOST_USES = 64, /* regions are compared in pairs */
    MOST_ARENA_BYTES = 16 << 20,
    /* In launches with their events: */
    OVERLAP_PRICE = 2,
    LONG_LINE = 400,
};

typedef uint32_t task_set;
_Static_assert(SPLI_MOST_LINE_TASKS <= 32, "a task_set has a bit for each task");

typedef struct {
    int64_t low, high;
    uint32_t buffer, task;
} device_write;

/* What a walk through the tasks has found so far. */
typedef struct {
    const spli_problem *problem;
    spli_line line;
    task_set sources[SPLI_MOST_LINE_TASKS]; /* those whose results it reads, or theirs in turn */
    task_set works, guessed_works;
    device_write writes[MOST_USES];
    uint32_t write_count;
    int64_t staged_bytes, staging_ns;
} survey;

/* Gives whether one earlier task wrote all of a contiguous region. */
static bool find_sources(survey *s, uint32_t t, uint32_t buffer, int64_t low, int64_t high)
{
    for (const device_write *write = s->writes + s->write_count; write-- > s->writes;) {
        if (write->buffer != buffer || write->task == t || write->high <= low || high <= write->low)
            continue;
        s->sources[t] |= s->sources[write->task] | 1U << write->task;
        if (write->low <= low && high <= write->high)
            return true;
    }
    return false;
}

/* Planned regions with gaps may gain from packing, and a read of bytes that several tasks wrote takes the passes to
 * prove that it misses none. */
static bool add_device_use(survey *s, uint32_t t, const spli_use *use)
{
    const spli_buffer *buffer = &s->problem->program->buffers.at[use->buffer];
    const int64_t low = use->box.offset, high = spli_box_end(&use->box);
    const bool is_written = use->mode == SPLI_OUT || find_sources(s, t, use->buffer, low, high);
    if (use->mode != SPLI_IN)
        s->writes[s->write_count++] = (device_write){low, high, use->buffer, t};
    if (buffer->external)
        return true;
    spli_line_hold(&s->line, use->buffer, buffer->fixed ? 0 : low, buffer->fixed ? buffer->bytes : high);
    return is_written && spli_box_is_contiguous(&use->box);
}

static bool add_work(survey *s, uint32_t t, const spli_task *task)
{
    const spli_work *work = &s->problem->program->works.at[task->work];
    const bool is_guessed = s->problem->costs[task->work].source == SPLI_COST_ASSUMED;
    const task_set beside = s->works & ~s->sources[t];
    s->works |= 1U << t;
    s->guessed_works |= (task_set)is_guessed << t;
    const bool may_outgrow_grid = work->items > 0 && work->blocks > UINT16_MAX;
    return task->kind != SPLI_HOST && !may_outgrow_grid && !(is_guessed ? beside : beside & s->guessed_works);
}

static bool covers_its_region(const spli_use *use, int64_t items)
{
    const spli_box touched = spli_use_tile(use, 0, items);
    return spli_box_volume(&touched) == spli_box_volume(&use->box);
}

static bool add_task(survey *s, uint32_t t)
{
    const spli_program *program = s->problem->program;
    const spli_task *task = &program->tasks.at[t];
    const spli_use *uses = &program->uses.at[task->first_use];
    s->sources[t] = 0;
    if (task->empty || task->gpu || spli_is_peer_copy(s->problem, task))
        return false;
    for (uint32_t u = 0; u < task->use_count; u++) {
        const spli_use *use = &uses[u];
        const int64_t bytes = spli_box_volume(&use->box);
        if (!bytes || (!spli_use_on_host(task, u) && !add_device_use(s, t, use)))
            return false;
        if (use->each && !covers_its_region(use, spli_work_of(program, t)->items))
            return false;
    }
    spli_node *node = &s->line.nodes[t];
    *node = spli_whole_node(s->problem, t);
    if (spli_is_staged(s->problem, node)) {
        const int64_t bytes = spli_box_volume(&uses->box);
        s->staged_bytes += spli_line_slot_bytes(bytes);
        s->staging_ns += spli_line_staging_ns(s->problem, bytes);
    }
    return task->work == SPLI_NONE || add_work(s, t, task);
}

/* About how long the graph would take with all the streams that it wants. Copies in one direction take turns, but may
 * be merged. With `tiled`, they hide behind the loops and each other, and the tiles of a narrow call run at once. */
static int64_t overlapped_ns(const survey *s, bool tiled)
{
    int64_t ends_ns[SPLI_MOST_LINE_TASKS], link_ns[SPLI_DIRECTIONS] = {0}, longest_ns = s->staging_ns;
    for (uint32_t t = 0; t < s->problem->program->tasks.count; t++) {
        const spli_node *node = &s->line.nodes[t];
        int64_t start_ns = 0;
        for (task_set rest = s->sources[t]; rest; rest &= rest - 1)
            start_ns = spli_max(start_ns, ends_ns[__builtin_ctz(rest)]);
        const bool spreads = tiled && node->kind == SPLI_STEP_CALL && node->width < s->problem->slots &&
                             spli_work_of(s->problem->program, t)->items > 0;
        ends_ns[t] = start_ns + (spreads ? 0 : node->ns);
        if (spli_crosses_link(node->kind)) {
            const int64_t latency_ns = s->problem->latency_ns[node->direction];
            int64_t *free_ns = &link_ns[node->direction];
            *free_ns = spli_max(*free_ns, (tiled ? 0 : start_ns) + latency_ns) + node->ns - latency_ns;
            ends_ns[t] = tiled ? start_ns + latency_ns : *free_ns;
            longest_ns = spli_max(longest_ns, *free_ns);
        }
        longest_ns = spli_max(longest_ns, ends_ns[t]);
    }
    return longest_ns;
}

static bool has_nothing_to_gain(const survey *s)
{
    const spli_problem *problem = s->problem;
    int64_t line_ns = 0;
    for (uint32_t t = 0; t < problem->program->tasks.count; t++)
        line_ns += s->line.nodes[t].ns;
    const int64_t launch_ns = problem->issue_ns[SPLI_STEP_KERNEL] + problem->event_ns;
    if ((line_ns + s->staging_ns) / LONG_LINE >= launch_ns)
        return false;
    const int64_t whole_ns = overlapped_ns(s, false);
    const bool may_cut = problem->has_loops && !problem->options.tiles;
    const int64_t by_tiles_ns = may_cut ? spli_max(0, whole_ns - overlapped_ns(s, true)) / 2 : 0;
    return (line_ns - whole_ns + by_tiles_ns) / OVERLAP_PRICE <= launch_ns;
}

/* At a greater depth, launches overlap each other on the streams of the engines. */
static bool may_suit(const spli_problem *problem)
{
    const spli_program *program = problem->program;
    const spl_options *options = &problem->options;
    return program->tasks.count && program->tasks.count <= SPLI_MOST_LINE_TASKS &&
           program->buffers.count <= SPLI_MOST_LINE_BUFFERS && program->uses.count <= MOST_USES &&
           !problem->queues.count && options->order != SPL_ORDER_SERIAL && options->tiles <= 1 && options->depth <= 1;
}

/* spl_after() would have to hold the staging thread back. */
static bool can_stage(const survey *s)
{
    const int64_t most_bytes = s->problem->is_one_off ? SPLI_MOST_ONE_OFF_LIGHT_BYTES : SPLI_MOST_LIGHT_BYTES;
    return s->staged_bytes <= spli_min(most_bytes, s->problem->machine->staging_bytes) &&
           !(s->staged_bytes && s->problem->program->afters.count);
}

spl_status spli_plan_shortcut(const spli_problem *problem, spl_plan **plan)
{
    *plan = NULL;
    if (!may_suit(problem))
        return SPL_OK;
    survey s; /* its arrays fill as the walk goes */
    s.problem = problem;
    s.works = s.guessed_works = s.write_count = 0;
    s.staged_bytes = s.staging_ns = 0;
    spli_line_start(&s.line, problem);
    for (uint32_t t = 0; t < problem->program->tasks.count; t++)
        if (!add_task(&s, t))
            return SPL_OK;
    if (!can_stage(&s) || !has_nothing_to_gain(&s) ||
        spli_line_place(&s.line) > spli_min(MOST_ARENA_BYTES, spli_budget_on(problem, 0)))
        return SPL_OK;
    *plan = spli_line_plan(&s.line, s.sources);
    if (*plan && spli_choose_issuing(problem, SPLI_ANY_ISSUING, *plan))
        return SPL_OK;
    spl_plan_destroy(*plan);
    *plan = NULL;
    return SPL_NO_MEMORY;
}
