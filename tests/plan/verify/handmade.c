#include "plan/verify/handmade.h"

#include "graph/graph.h"

/* Quieter than ck_assert(), which writes to a pipe each time that it passes. */
static void require(bool condition)
{
    if (!condition)
        ck_abort_msg("%s", spl_error());
}

spl_plan handmade_plan(spl_graph *graph, int64_t arena_bytes)
{
    const spli_stream streams[] = {
        [UP] = {0, SPLI_STREAM_H2D, 0},         [DOWN] = {0, SPLI_STREAM_D2H, 0},
        [FIRST] = {0, SPLI_STREAM_COMPUTE, 0},  [SECOND] = {1, SPLI_STREAM_COMPUTE, 0},
        [STAGER] = {0, SPLI_STREAM_STAGING, 0}, [QUEUE] = {QUEUE_NUMBER, SPLI_STREAM_CALL_QUEUE, 0}};
    spl_plan plan = {.machine.staging_bytes = 4096};
    spli_list_memories(1, &plan.memories);
    plan.memories.at[SPLI_IN_ARENA].bytes = arena_bytes;
    plan.memories.at[SPLI_IN_STAGING].bytes = 4096;
    assert_ok(spli_graph_program(graph, &plan.program));
    spl_graph_destroy(graph);
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++)
        require(spli_push(&plan.streams, streams[i]));
    return plan;
}

void handmade_free(spl_plan *plan)
{
    spli_program_release(plan->program);
    spli_clear(&plan->steps);
    spli_clear(&plan->streams);
    spli_clear(&plan->places);
    spli_clear(&plan->moves);
    spli_clear(&plan->waits);
    spli_clear(&plan->kept);
    spli_clear(&plan->owed);
}

static uint32_t add_step(spl_plan *plan, spli_step step)
{
    step.first_wait = (uint32_t)plan->waits.count;
    require(spli_push(&plan->steps, step));
    return (uint32_t)plan->steps.count - 1;
}

uint32_t add_copy(spl_plan *plan, spli_step_kind kind, uint32_t stream, spli_move move)
{
    const uint32_t step = add_step(
        plan,
        (spli_step){.task = move.task, .first = (uint32_t)plan->moves.count, .stream = stream, .kind = (uint8_t)kind});
    add_move(plan, move);
    return step;
}

uint32_t add_tile(spl_plan *plan, uint32_t task, uint32_t stream, int64_t first, int64_t items,
                  const spli_place *places)
{
    const spli_step step = {.first_item = first,
                            .items = items,
                            .task = task,
                            .first = (uint32_t)plan->places.count,
                            .count = plan->program->tasks.at[task].use_count,
                            .stream = stream,
                            .kind = SPLI_STEP_CALL};
    for (uint32_t u = 0; u < step.count; u++)
        require(spli_push(&plan->places, places[u]));
    return add_step(plan, step);
}

void add_move(spl_plan *plan, spli_move move)
{
    require(spli_push(&plan->moves, move));
    plan->steps.at[plan->steps.count - 1].count++;
}

void add_wait(spl_plan *plan, uint32_t step)
{
    require(spli_push(&plan->waits, step));
    plan->steps.at[plan->steps.count - 1].wait_count++;
}

void keep(spl_plan *plan, spli_place from, spli_place to, int64_t bytes)
{
    require(spli_push(&plan->kept, (spli_kept){.move = inferred(0, from, to, bytes)}));
}

void owe(spl_plan *plan, spli_place from, spli_place to, int64_t bytes)
{
    require(spli_push(&plan->owed, inferred(0, from, to, bytes)));
}
