/* Plans for two GPUs, written out by hand. */
#include "plan/verify/handmade.h"

/* The streams after those of every handmade plan. A 1 marks the second GPU's. */
enum { PEER = QUEUE + 1, UP_1, DOWN_1, PEER_1, FIRST_1, QUEUE_1 };
enum { BYTES = 1024 };

static spli_place in_row(uint8_t row, spl_region region, int64_t at)
{
    return (spli_place){.memory = row, .buffer = region.buffer, .at = at};
}

static spli_place on_gpu(uint32_t gpu, spl_region region, int64_t at)
{
    return in_row(spli_arena_row(gpu), region, at);
}

static spl_plan two_gpus(spl_graph *g)
{
    const spli_stream streams[] = {{0, SPLI_STREAM_PEER, 0},    {0, SPLI_STREAM_H2D, 1},
                                   {0, SPLI_STREAM_D2H, 1},     {0, SPLI_STREAM_PEER, 1},
                                   {0, SPLI_STREAM_COMPUTE, 1}, {QUEUE_NUMBER, SPLI_STREAM_CALL_QUEUE, 1}};
    spl_plan plan = handmade_plan(g, 0);
    plan.machine.gpus = 2;
    plan.machine.peer.gb_per_s = 100;
    spli_list_memories(2, &plan.memories);
    for (uint32_t gpu = 0; gpu < 2; gpu++)
        plan.memories.at[spli_arena_row(gpu)].bytes = 2 * BYTES;
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++)
        ck_assert(spli_push(&plan.streams, streams[i]));
    return plan;
}

/* x goes up to the first GPU and is changed there. The second reads it, and makes y. */
static spl_graph *relay(spl_region *x, spl_region *y)
{
    spl_graph *g = spl_graph_create();
    *x = spl_buffer(g, .name = "x", .bytes = BYTES, .flags = SPL_PINNED);
    *y = spl_buffer(g, .name = "y", .bytes = BYTES, .flags = SPL_PINNED);
    spl_h2d(g, *x);
    spl_call(g, CALL(.name = "change"), spl_inout(*x));
    spl_call(g, CALL(.name = "use", .flags = SPL_MOVABLE), spl_in(*x), spl_out(*y));
    spl_d2h(g, *y);
    return g;
}

static void start_relay(spl_plan *plan, spl_region x)
{
    add_copy(plan, SPLI_STEP_H2D, UP, range_move(0, HOST(x, 0), on_gpu(0, x, 0), BYTES));
    add_tile(plan, 1, FIRST, 0, 0, PLACES(on_gpu(0, x, 0)));
    add_wait(plan, 0);
}

static void end_relay(spl_plan *plan, spl_region x, spl_region y)
{
    const uint32_t use = add_tile(plan, 2, FIRST_1, 0, 0, PLACES(on_gpu(1, x, 0), on_gpu(1, y, BYTES)));
    add_wait(plan, use - 1);
    add_copy(plan, SPLI_STEP_D2H, DOWN_1, range_move(3, on_gpu(1, y, BYTES), HOST(y, 0), BYTES));
    add_wait(plan, use);
}

static spl_plan relay_by_peer(void)
{
    spl_region x, y;
    spl_plan plan = two_gpus(relay(&x, &y));
    start_relay(&plan, x);
    add_copy(&plan, SPLI_STEP_PEER, PEER, inferred(2, on_gpu(0, x, 0), on_gpu(1, x, 0), BYTES));
    add_wait(&plan, 1);
    end_relay(&plan, x, y);
    return plan;
}

START_TEST(a_dropped_or_short_peer_copy_is_found)
{
    spl_plan p = relay_by_peer();
    assert_wrong_with(&p, p.moves.at[1].bytes, BYTES - 1, "step 3 of task 'use' does not read what");
    handmade_free(&p);

    spl_region x, y;
    p = two_gpus(relay(&x, &y));
    start_relay(&p, x);
    end_relay(&p, x, y);
    expect_wrong(&p, "step 2 of task 'use' does not read what");
    handmade_free(&p);
}
END_TEST

START_TEST(a_stale_replica_is_found)
{
    spl_region x, y;
    spl_plan p = two_gpus(relay(&x, &y));
    start_relay(&p, x);
    add_copy(&p, SPLI_STEP_H2D, UP_1, range_move(0, HOST(x, 0), on_gpu(1, x, 0), BYTES));
    add_wait(&p, 1);
    end_relay(&p, x, y);
    expect_wrong(&p, "step 3 of task 'use' does not read what");
    handmade_free(&p);
}
END_TEST

START_TEST(a_lost_wait_across_gpus_is_found)
{
    spl_plan p = relay_by_peer();
    assert_wrong_with(&p, p.steps.at[2].wait_count, 0, "races with step");
    assert_wrong_with(&p, p.steps.at[3].wait_count, 0, "for buffer 'x' at byte 0 of the arena on GPU 1");
    handmade_free(&p);
}
END_TEST

START_TEST(only_a_peer_copy_touches_another_gpu)
{
    spl_plan p = relay_by_peer();
    assert_wrong_with(&p, p.steps.at[0].stream, UP_1, "is on GPU 1, but touches the memory of GPU 0");
    assert_wrong_with(&p, p.steps.at[2].stream, PEER_1, "is a peer copy to its own GPU");
    assert_wrong_with(&p, p.moves.at[1].from.memory, spli_arena_row(1), "is on GPU 0, but touches the memory of GPU 1");
    assert_wrong_with(&p, p.steps.at[2].stream, FIRST, "is on a stream that cannot run it");
    assert_wrong_with(&p, p.steps.at[0].stream, PEER, "is on a stream that cannot run it");
    assert_wrong_with(&p, p.steps.at[3].stream, SECOND, "is on GPU 0, but touches the memory of GPU 1");
    assert_wrong_with(&p, p.places.at[1].memory, SPLI_IN_ARENA, "is on GPU 1, but touches the memory of GPU 0");
    assert_wrong_with(&p, p.steps.at[4].stream, DOWN, "is on GPU 0, but touches the memory of GPU 1");
    assert_wrong_with(&p, p.machine.peer.gb_per_s, 0, "copies between GPUs that have no link");
    handmade_free(&p);
}
END_TEST

START_TEST(a_plan_has_only_the_gpus_of_its_machine)
{
    spl_plan p = relay_by_peer();
    assert_wrong_with(&p, p.machine.gpus, 1, "has more GPUs than its machine");
    assert_wrong_with(&p, p.streams.at[FIRST_1].gpu, 2, "is on GPU 2, which the plan lacks");
    assert_wrong_with(&p, p.places.at[1].memory, 9, "works in a memory that the plan lacks");
    assert_wrong_with(&p, p.memories.count, 8, "its table of memories");
    assert_wrong_with(&p, p.memories.at[spli_arena_row(1)].gpu, 0, "its table of memories");
    handmade_free(&p);
}
END_TEST

START_TEST(a_task_stays_where_it_is_tied)
{
    spl_plan p = relay_by_peer();
    spli_task *tasks = p.program->tasks.at;
    assert_wrong_with(&p, tasks[1].gpu, 1, "step 1 of task 'change' is on GPU 0, but its task must stay on GPU 1");
    tasks[2].movable = false;
    expect_wrong(&p, "step 3 of task 'use' is on GPU 1, but its task must stay on GPU 0");
    tasks[2].gpu = 1;
    assert_ok(spli_verify(&p));
    p.program->buffers.at[0].fixed = true;
    expect_wrong(&p, "moves or splits the fixed buffer 'x'");
    handmade_free(&p);
}
END_TEST

START_TEST(each_gpu_keeps_the_budget)
{
    spl_plan p = relay_by_peer();
    p.options.memory_bytes = 2 * BYTES;
    assert_wrong_with(&p, p.memories.at[spli_arena_row(1)].bytes, right + 1, "exceed the memory budget on GPU 1");
    assert_wrong_with(&p, p.memories.at[spli_resident_row(1)].bytes, 1, "exceed the memory budget on GPU 1");
    assert_wrong_with(&p, p.memories.at[spli_arena_row(1)].bytes, right - 1, "reaches outside the arena");
    handmade_free(&p);
}
END_TEST

START_TEST(with_no_link_a_planned_buffer_passes_through_the_spill_area)
{
    spl_region x, y;
    spl_plan p = two_gpus(relay(&x, &y));
    p.machine.peer.gb_per_s = 0;
    p.memories.at[SPLI_IN_SPILL].bytes = BYTES;
    start_relay(&p, x);
    add_copy(&p, SPLI_STEP_D2H, DOWN, inferred(1, on_gpu(0, x, 0), SPILL(x, 0), BYTES));
    add_wait(&p, 1);
    add_copy(&p, SPLI_STEP_H2D, UP_1, inferred(2, SPILL(x, 0), on_gpu(1, x, 0), BYTES));
    add_wait(&p, 2);
    end_relay(&p, x, y);
    assert_wrong_with(&p, p.steps.at[3].wait_count, 0, "at byte 0 of the spill area");
    assert_wrong_with(&p, p.moves.at[1].to, HOST(x, 0), "has an inferred move that is not");
    assert_wrong_with(&p, p.moves.at[2].from, HOST(x, 0), "has an inferred move that is not");
    handmade_free(&p);
}
END_TEST

/* Each tile reads its half of x and a halo, so the bytes around the middle go up twice. */
START_TEST(an_upload_may_be_served_on_several_gpus)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .name = "x", .bytes = BYTES, .flags = SPL_PINNED);
    spl_h2d(g, x);
    spl_call(g, CALL(.name = "read", .loop = spl_items(4), .flags = SPL_MOVABLE),
             spl_in(spl_halo(spl_each(x, 256), 1, 1)));
    spl_plan p = two_gpus(g);
    add_copy(&p, SPLI_STEP_H2D, UP, range_move(0, HOST(x, 0), on_gpu(0, x, 0), 768));
    add_copy(&p, SPLI_STEP_H2D, UP_1, range_move(0, HOST(x, 256), on_gpu(1, x, 0), 768));
    add_tile(&p, 1, FIRST, 0, 2, PLACES(on_gpu(0, x, 0)));
    add_wait(&p, 0);
    add_tile(&p, 1, FIRST_1, 2, 2, PLACES(on_gpu(1, x, 0)));
    add_wait(&p, 1);
    assert_wrong_with(&p, p.moves.at[1], range_move(0, HOST(x, 512), on_gpu(1, x, 256), 512),
                      "step 3 of task 'read' does not read what");
    handmade_free(&p);
}
END_TEST

START_TEST(external_buffers_stay_on_their_gpus)
{
    spl_graph *g = spl_graph_create();
    const spl_region a = spl_buffer(g, .name = "a", .bytes = BYTES, .flags = SPL_EXTERNAL);
    const spl_region b = spl_buffer(g, .name = "b", .bytes = BYTES, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(1));
    spl_d2d(g, b, a);
    spl_plan p = two_gpus(g);
    p.memories.at[SPLI_IN_SPILL].bytes = BYTES;
    add_copy(&p, SPLI_STEP_D2H, DOWN, range_move(0, in_row(spli_external_row(0), a, 0), SPILL(a, 0), BYTES));
    add_copy(&p, SPLI_STEP_H2D, UP_1, range_move(0, SPILL(a, 0), in_row(spli_external_row(1), b, 0), BYTES));
    add_wait(&p, 0);
    assert_wrong_with(&p, p.program->buffers.at[1].gpu, 0, "looks on GPU 1 for buffer 'b', which lies on GPU 0");
    assert_wrong_with(&p, p.moves.at[0].inferred, true, "has an inferred move that is not");
    p.steps.count = 1;
    p.moves.at[0].to = p.moves.at[1].to;
    p.steps.at[0].kind = SPLI_STEP_D2D;
    expect_wrong(&p, "is on GPU 0, but touches the memory of GPU 1");
    p.steps.at[0].kind = SPLI_STEP_PEER;
    p.steps.at[0].stream = PEER;
    assert_ok(spli_verify(&p));
    handmade_free(&p);
}
END_TEST

START_TEST(a_queue_keeps_its_order_across_gpus)
{
    spl_graph *g = spl_graph_create();
    spl_call(g, CALL(.name = "first", .queue = QUEUE_NUMBER));
    spl_call(g, CALL(.name = "second", .queue = QUEUE_NUMBER, .gpu = spl_on_gpu(1)));
    spl_plan p = two_gpus(g);
    add_tile(&p, 0, QUEUE, 0, 0, NULL);
    add_tile(&p, 1, QUEUE_1, 0, 0, NULL);
    add_wait(&p, 0);
    assert_wrong_with(&p, p.steps.at[1].wait_count, 0, "may start before step 0 of task 'first'");
    handmade_free(&p);
}
END_TEST

/* Both GPUs read the weights. The state is resident on the first, and changed on the second. */
static spl_plan kept_on_both(spl_region *state)
{
    spl_graph *g = spl_graph_create();
    const spl_region w = spl_buffer(g, .name = "w", .bytes = BYTES, .flags = SPL_AUTO | SPL_PINNED);
    *state = spl_buffer(g, .name = "state", .bytes = BYTES, .flags = SPL_AUTO | SPL_PINNED);
    spl_call(g, CALL(.name = "look"), spl_in(w));
    spl_call(g, CALL(.name = "update", .gpu = spl_on_gpu(1)), spl_in(w), spl_inout(*state));
    spl_plan plan = two_gpus(g);
    const spli_place resting = in_row(spli_resident_row(0), *state, BYTES), working = on_gpu(1, *state, 0);
    for (uint32_t i = 0; i < 2; i++) {
        plan.program->buffers.at[i].kept = true;
        plan.memories.at[spli_resident_row(i)].bytes = 2 * BYTES;
    }
    keep(&plan, HOST(w, 0), in_row(spli_resident_row(0), w, 0), BYTES);
    keep(&plan, HOST(*state, 0), resting, BYTES);
    keep(&plan, HOST(w, 0), in_row(spli_resident_row(1), w, 0), BYTES);
    owe(&plan, resting, HOST(*state, 0), BYTES);
    add_tile(&plan, 0, FIRST, 0, 0, PLACES(in_row(spli_resident_row(0), w, 0)));
    add_copy(&plan, SPLI_STEP_PEER, PEER, inferred(1, resting, working, BYTES));
    add_tile(&plan, 1, FIRST_1, 0, 0, PLACES(in_row(spli_resident_row(1), w, 0), working));
    add_wait(&plan, 1);
    add_copy(&plan, SPLI_STEP_PEER, PEER_1, inferred(1, working, resting, BYTES));
    add_wait(&plan, 2);
    return plan;
}

START_TEST(kept_entries_on_each_gpu_end_with_the_newest_values)
{
    spl_region state;
    spl_plan p = kept_on_both(&state);
    assert_wrong_with(&p, p.steps.count, 3, "kept entry 1, of buffer 'state', does not end with the newest values");
    assert_wrong_with(&p, p.kept.count, 2, "reaches outside its buffer's resident entry");
    assert_wrong_with(&p, p.kept.at[2].move.to.memory, SPLI_IN_RESIDENT, "shares bytes of its buffer with another");
    keep(&p, HOST(state, 0), on_gpu(1, state, 0), BYTES);
    expect_wrong(&p, "kept entry 3, of buffer 'state', is prefetched, but ends stale on the host");
    handmade_free(&p);
}
END_TEST

SUITE(a_dropped_or_short_peer_copy_is_found, a_stale_replica_is_found, a_lost_wait_across_gpus_is_found,
      only_a_peer_copy_touches_another_gpu, a_plan_has_only_the_gpus_of_its_machine, a_task_stays_where_it_is_tied,
      each_gpu_keeps_the_budget, with_no_link_a_planned_buffer_passes_through_the_spill_area,
      an_upload_may_be_served_on_several_gpus, external_buffers_stay_on_their_gpus, a_queue_keeps_its_order_across_gpus,
      kept_entries_on_each_gpu_end_with_the_newest_values)
