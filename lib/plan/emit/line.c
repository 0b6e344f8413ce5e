#include "plan/emit/line.h"

#include <string.h>

#include "plan/model/costs.h"
#include "plan/model/moves.h"

enum { ON_GPU, ON_THREAD, LINE_STREAMS };
enum { LEAST_HALF_BYTES = 80 << 10 }; /* a smaller one is staged sooner than its copy is issued */

/* The plan's arrays have room for all that is added. */
typedef struct {
    const spli_line *line;
    spl_plan *plan;
    int64_t ends_ns[LINE_STREAMS];
} writer;

void spli_line_start(spli_line *line, const spli_problem *problem)
{
    line->problem = problem;
    for (size_t b = 0; b < problem->program->buffers.count; b++) {
        line->buffers[b].low = INT64_MAX;
        line->buffers[b].high = 0;
    }
}

/* Bytes keep their offset modulo 256, and so their alignment. */
int64_t spli_line_place(spli_line *line)
{
    line->arena_bytes = 0;
    for (size_t b = 0; b < line->problem->program->buffers.count; b++) {
        if (!line->buffers[b].high)
            continue;
        const int64_t skipped = line->buffers[b].low / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
        line->buffers[b].origin = spli_round_up(line->arena_bytes, SPLI_ALIGNMENT) - skipped;
        line->arena_bytes = line->buffers[b].origin + line->buffers[b].high;
    }
    return line->arena_bytes;
}

static spli_place place_of(const spli_line *line, const spli_task *task, uint32_t u)
{
    const spli_program *program = line->problem->program;
    const spli_use *use = &program->uses.at[task->first_use + u];
    spli_place place = {use->box.offset, use->box.pitch, use->box.plane_pitch, use->buffer, SPLI_IN_ARENA};
    if (spli_use_on_host(task, u))
        place.memory = SPLI_IN_HOST;
    else if (program->buffers.at[use->buffer].external)
        place.memory = SPLI_IN_EXTERNAL;
    else
        place.at += line->buffers[use->buffer].origin;
    return place;
}

/* Times it as the simulator would. With `waits` it follows the step before, which is on the other stream. */
static spli_step *add_step(writer *w, const spli_node *node, bool waits)
{
    const spli_problem *problem = w->line->problem;
    spl_plan *plan = w->plan;
    const uint32_t stream = spli_runs_on_thread(node->kind) ? ON_THREAD : ON_GPU;
    int64_t *issuing_ns = &plan->busy_ns[problem->hardware.issuer];
    *issuing_ns += problem->issue_ns[node->kind] + (waits && stream == ON_THREAD ? problem->event_ns : 0);
    int64_t start_ns = spli_max(w->ends_ns[stream], stream == ON_GPU ? *issuing_ns : 0);
    if (waits)
        start_ns = spli_max(start_ns, plan->steps.at[plan->steps.count - 1].end_ns + problem->handover_ns);
    w->ends_ns[stream] = start_ns + node->ns;
    plan->busy_ns[node->resource] +=
        spli_whole_ns((double)node->ns * node->width / spli_resource_of(problem, node)->capacity);

    spli_step *step = &plan->steps.at[plan->steps.count];
    *step = (spli_step){.start_ns = start_ns,
                        .end_ns = w->ends_ns[stream],
                        .task = node->task,
                        .first_wait = (uint32_t)plan->waits.count,
                        .stream = stream,
                        .wait_count = waits,
                        .kind = node->kind};
    if (waits)
        plan->waits.at[plan->waits.count++] = (uint32_t)plan->steps.count - 1;
    plan->steps.count++;
    return step;
}

static void add_move(writer *w, const spli_node *node, const spli_move *move, bool waits)
{
    spli_step *step = add_step(w, node, waits);
    step->first = (uint32_t)w->plan->moves.count;
    step->count = 1;
    w->plan->moves.at[w->plan->moves.count++] = *move;
}

static void add_chunk(writer *w, spli_node link, const spli_move *move)
{
    const spli_problem *problem = w->line->problem;
    const bool up = link.direction == SPLI_UP;
    spli_memory *pool = &w->plan->memories.at[SPLI_IN_STAGING];
    spli_move on_thread, on_link;
    spli_split_move(*move, up, pool->bytes, &on_thread, &on_link);
    pool->bytes += spli_line_slot_bytes(spli_move_volume(move));
    spli_node host = link;
    spli_price_staging(problem, &host, 0);
    host.ns = spli_line_staging_ns(problem, spli_move_volume(move));
    link.count = 1;
    spli_choose_method(problem, &link, &on_link, SPLI_LONGEST_NS);
    add_move(w, up ? &host : &link, up ? &on_thread : &on_link, false);
    add_move(w, up ? &link : &host, up ? &on_link : &on_thread, true);
}

/* The first half is a multiple of the alignment, so the two take no more of the pool than the whole would. */
static void add_staged_copy(writer *w, const spli_node *link, spli_move move)
{
    const int64_t half = spli_line_slot_bytes(move.bytes / 2);
    if (half >= LEAST_HALF_BYTES && spli_move_volume(&move) == move.bytes) {
        spli_move first = move;
        first.bytes = half;
        add_chunk(w, *link, &first);
        move.from.at += half;
        move.to.at += half;
        move.bytes -= half;
    }
    add_chunk(w, *link, &move);
}

static void add_copy(writer *w, const spli_node *node, const spli_task *task)
{
    const spli_use *ends = &w->line->problem->program->uses.at[task->first_use];
    const uint32_t to = task->use_count - 1;
    spli_move move = {.from = place_of(w->line, task, 0), .to = place_of(w->line, task, to), .task = node->task};
    spli_shape_move(&move, &ends[0].box, to ? &ends[to].box : NULL);
    if (spli_is_staged(w->line->problem, node))
        add_staged_copy(w, node, move);
    else
        add_move(w, node, &move, false);
}

static void add_work(writer *w, const spli_node *node, const spli_task *task)
{
    spl_plan *plan = w->plan;
    spli_step *step = add_step(w, node, false);
    step->items = spli_max(0, plan->program->works.at[task->work].items);
    step->first = (uint32_t)plan->places.count;
    step->count = task->use_count;
    for (uint32_t u = 0; u < task->use_count; u++)
        plan->places.at[plan->places.count++] = place_of(w->line, task, u);
    const uint8_t reason = plan->options.tiles ? SPLI_TILES_ASKED : SPLI_TILES_FASTEST;
    if (step->items)
        plan->loops.at[plan->loops.count++] = (spli_loop_note){.task = node->task, .tiles = 1, .reason = reason};
}

static spli_chain longest_chain(const spli_line *line, const uint32_t *sources)
{
    static const spli_chain none;
    spli_chain ending_in[SPLI_MOST_LINE_TASKS];
    const spli_chain *longest = &none;
    for (uint32_t t = 0; t < line->problem->program->tasks.count; t++) {
        const spli_chain *before = &none;
        for (uint32_t rest = sources[t]; rest; rest &= rest - 1)
            if (ending_in[__builtin_ctz(rest)].ns > before->ns)
                before = &ending_in[__builtin_ctz(rest)];
        spli_chain *chain = &ending_in[t];
        *chain = *before;
        chain->ns += line->nodes[t].ns;
        chain->on_sms += !spli_crosses_link(line->nodes[t].kind);
        if (chain->ns > longest->ns)
            longest = chain;
    }
    return *longest;
}

/* As in any plan, only what fills the GPU goes on the first compute stream, where it may wait for another run's. */
static bool is_narrow(const spli_line *line)
{
    for (uint32_t t = 0; t < line->problem->program->tasks.count; t++)
        if (!spli_crosses_link(line->nodes[t].kind) && line->nodes[t].width > line->problem->slots / 2)
            return false;
    return line->problem->streams > 1;
}

static spl_plan *empty_plan(const spli_problem *problem)
{
    const spli_program *program = problem->program;
    const size_t staged = problem->has_pageable ? program->tasks.count : 0; /* each may be two chunks of two steps */
    spl_plan *plan = spli_plan_with_room(&(spli_plan_room){.steps = program->tasks.count + 3 * staged,
                                                           .streams = LINE_STREAMS,
                                                           .places = program->uses.count,
                                                           .moves = program->tasks.count + 3 * staged,
                                                           .waits = 2 * staged,
                                                           .loops = program->works.count});
    if (!plan)
        return NULL;
    plan->program = spli_program_retain(program);
    plan->options = problem->options;
    plan->recipe.one_stream = true;
    plan->order_name = "declared";
    spli_list_memories(problem->gpus, &plan->memories);
    plan->resources.count = problem->hardware.resources.count;
    memcpy(plan->resources.at, problem->hardware.resources.at, plan->resources.count * sizeof *plan->resources.at);
    return plan;
}

spl_plan *spli_line_plan(const spli_line *line, const uint32_t *sources)
{
    const spli_problem *problem = line->problem;
    spl_plan *plan = empty_plan(problem);
    if (!plan)
        return NULL;
    writer w = {.line = line, .plan = plan};
    for (uint32_t t = 0; t < problem->program->tasks.count; t++) {
        const spli_task *task = &problem->program->tasks.at[t];
        if (task->work == SPLI_NONE)
            add_copy(&w, &line->nodes[t], task);
        else
            add_work(&w, &line->nodes[t], task);
    }
    plan->streams.at[ON_GPU] = (spli_stream){.index = is_narrow(line), .kind = SPLI_STREAM_COMPUTE};
    plan->streams.at[ON_THREAD] = (spli_stream){.kind = SPLI_STREAM_STAGING};
    plan->streams.count = spli_staging_bytes(plan) ? LINE_STREAMS : 1;
    plan->memories.at[SPLI_IN_ARENA].bytes = line->arena_bytes;
    plan->makespan_ns = spli_max(w.ends_ns[ON_GPU], w.ends_ns[ON_THREAD]);
    plan->longest_chain = longest_chain(line, sources);
    const int64_t least_ns = spli_max(plan->longest_chain.ns, plan->busy_ns[problem->hardware.issuer]);
    plan->lower_bound_ns = spli_min(least_ns, plan->makespan_ns);
    return plan;
}
