/* Plans with kept data or a spill area, written out by hand. */
#include "plan/verify/handmade.h"

#define IN_ARENA(region, ...) ((spli_place){.memory = SPLI_IN_ARENA, .buffer = (region).buffer, .at = __VA_ARGS__})

static spl_region automatic(spl_graph *g, const char *name, size_t bytes)
{
    return spl_buffer(g, .name = name, .bytes = bytes, .flags = SPL_AUTO | SPL_PINNED);
}

static spli_buffer *buffers_of(const spl_plan *plan)
{
    return plan->program->buffers.at;
}

/* All buffers of the graph are kept. */
static spl_plan keeping_plan(spl_graph *g, int64_t arena_bytes, int64_t resident_bytes)
{
    spl_plan plan = handmade_plan(g, arena_bytes);
    plan.memories.at[SPLI_IN_RESIDENT].bytes = resident_bytes;
    for (size_t b = 0; b < plan.program->buffers.count; b++)
        buffers_of(&plan)[b].kept = true;
    return plan;
}

/* The state is resident, and half of it is updated. Weights a and b take turns in the arena, and a is prefetched. */
static spl_plan two_layers(void)
{
    spl_graph *g = spl_graph_create();
    const spl_region state = automatic(g, "state", 1024), a = automatic(g, "a", 1024), b = automatic(g, "b", 1024);
    spl_call(g, CALL(.name = "first"), spl_in(a), spl_inout(spl_range(state, 0, 512)));
    spl_call(g, CALL(.name = "second"), spl_in(b), spl_in(state));
    spl_plan plan = keeping_plan(g, 1024, 2048);
    keep(&plan, HOST(state, 0), RESIDENT(state, 0), 1024);
    keep(&plan, HOST(a, 0), IN_ARENA(a, 0), 1024);
    owe(&plan, RESIDENT(state, 0), HOST(state, 0), 512);
    add_tile(&plan, 0, FIRST, 0, 0, PLACES(IN_ARENA(a, 0), RESIDENT(state, 0)));
    add_copy(&plan, SPLI_STEP_H2D, UP, inferred(1, HOST(b, 0), IN_ARENA(b, 0), 1024));
    add_wait(&plan, 0);
    add_tile(&plan, 1, FIRST, 0, 0, PLACES(IN_ARENA(b, 0), RESIDENT(state, 0)));
    add_wait(&plan, 1);
    add_copy(&plan, SPLI_STEP_H2D, UP, inferred(0, HOST(a, 0), IN_ARENA(a, 0), 1024));
    add_wait(&plan, 2);
    return plan;
}

START_TEST(a_launch_starts_and_ends_with_what_is_kept)
{
    spl_plan p = two_layers();
    assert_wrong_with(&p, p.kept.count, 1, "step 0 of task 'first' does not read what");
    assert_wrong_with(&p, p.kept.at[0].is_overwritten, true, "step 0 of task 'first' does not read what");
    assert_wrong_with(&p, p.steps.count, 3, "kept entry 1, of buffer 'a', does not end with the newest values");
    assert_wrong_with(&p, p.steps.at[3].wait_count, 0, "races with step 2");
    handmade_free(&p);
}
END_TEST

START_TEST(the_host_is_owed_exactly_what_is_written)
{
    spl_plan p = two_layers();
    assert_wrong_with(&p, p.owed.count, 0, "the host side of buffer 'state' does not end as");
    assert_wrong_with(&p, p.owed.at[0].bytes, 511, "the host side of buffer 'state' does not end as");
    assert_wrong_with(&p, p.owed.at[0].bytes, 513, "owed download 0, of buffer 'state', writes bytes that no task");
    assert_wrong_with(&p, p.owed.at[0].from.at, 1, "does not bring the newest values");
    assert_wrong_with(&p, p.owed.at[0].from.at, 513, "is not out of one resident entry");
    assert_wrong_with(&p, p.owed.at[0].from.memory, SPLI_IN_ARENA, "is not out of one resident entry");
    assert_wrong_with(&p, p.owed.at[0].to.memory, SPLI_IN_STAGING, "owed download 0 does not join");
    handmade_free(&p);
}
END_TEST

START_TEST(a_malformed_list_is_found)
{
    spl_plan p = two_layers();
    assert_wrong_with(&p, p.kept.at[1].move.bytes, 0, "kept entry 1 is empty");
    assert_wrong_with(&p, p.kept.at[1].move.to.buffer, 2, "does not join one automatic buffer's host side");
    assert_wrong_with(&p, p.kept.at[1].move.from.at, 1, "reaches outside a host side");
    assert_wrong_with(&p, p.kept.at[1].move.to.at, 1, "reaches outside the arena");
    assert_wrong_with(&p, p.kept.at[1].move.to.memory, SPLI_IN_SPILL, "wrong side of the link");
    assert_wrong_with(&p, p.kept.at[1].move.to.memory, SPLI_IN_RESIDENT, "shares bytes of memory with another");
    assert_wrong_with(&p, p.kept.at[0].move.to.at, 8, "has another alignment than on the host");
    assert_wrong_with(&p, p.kept.at[0].move.to.at, 1280, "reaches outside the resident data");
    assert_wrong_with(&p, p.kept.at[1].move, inferred(0, p.owed.at[0].to, p.owed.at[0].from, 1),
                      "shares bytes of its buffer with another");
    const spli_kept resident = p.kept.at[0];
    p.kept.at[0] = p.kept.at[1];
    p.kept.at[1] = resident;
    expect_wrong(&p, "listed after a prefetched one");
    buffers_of(&p)[1].kept = false;
    expect_wrong(&p, "kept entry 0, of buffer 'a', is of a buffer that may not stay on the GPU");
    handmade_free(&p);
}
END_TEST

START_TEST(overlapping_launches_share_the_resident_data_and_the_budget)
{
    spl_plan p = two_layers();
    p.options = (spl_options){.memory_bytes = 3 * 1024 + 2048, .depth = 3};
    assert_wrong_with(&p, p.options.memory_bytes, right - 1, "arenas and resident data exceed the memory budget");
    handmade_free(&p);
}
END_TEST

/* A host task reads x, a call updates it, and a host task reads it again. */
static spl_plan watched(spl_region *x, uint8_t memory)
{
    spl_graph *g = spl_graph_create();
    *x = automatic(g, "x", 1024);
    spl_host(g, CALL(.name = "look"), spl_in(*x));
    spl_call(g, CALL(.name = "update"), spl_inout(*x));
    spl_plan plan = keeping_plan(g, 1024, 1024);
    const spli_place place = {.memory = memory, .buffer = x->buffer};
    keep(&plan, HOST(*x, 0), place, 1024);
    add_tile(&plan, 0, STAGER, 0, 0, PLACES(HOST(*x, 0)));
    plan.steps.at[0].kind = SPLI_STEP_HOST;
    add_tile(&plan, 1, FIRST, 0, 0, PLACES(place));
    add_wait(&plan, 0);
    add_copy(&plan, SPLI_STEP_D2H, DOWN, inferred(1, place, HOST(*x, 0), 1024));
    add_wait(&plan, 1);
    return plan;
}

START_TEST(the_host_has_prefetched_bytes_but_not_resident_ones_that_are_written)
{
    spl_region x;
    spl_plan p = watched(&x, SPLI_IN_RESIDENT);
    expect_wrong(&p, "step 0 of task 'look' does not read what");
    handmade_free(&p);
    p = watched(&x, SPLI_IN_ARENA);
    assert_wrong_with(&p, p.steps.count, 2, "is prefetched, but ends stale on the host");
    handmade_free(&p);
}
END_TEST

START_TEST(what_is_overwritten_need_not_be_there_at_first)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, "x", 1024);
    spl_call(g, CALL(.name = "make"), spl_out(spl_range(x, 0, 512)));
    spl_plan p = keeping_plan(g, 0, 1024);
    keep(&p, HOST(x, 0), RESIDENT(x, 0), 512);
    p.kept.at[0].is_overwritten = true;
    owe(&p, RESIDENT(x, 0), HOST(x, 0), 512);
    add_tile(&p, 0, FIRST, 0, 0, PLACES(RESIDENT(x, 0)));
    assert_wrong_with(&p, p.kept.at[0].move.bytes, 513, "does not end with the newest values");
    handmade_free(&p);
}
END_TEST

/* The halves of x are resident, in entries that follow each other. */
static spl_plan in_halves(spl_graph *g, spl_region x)
{
    spl_plan plan = keeping_plan(g, 1024, 1024);
    keep(&plan, HOST(x, 0), RESIDENT(x, 0), 512);
    keep(&plan, HOST(x, 512), RESIDENT(x, 512), 512);
    return plan;
}

static void join_halves(spl_plan *plan)
{
    plan->kept.at[0].move.bytes = 1024;
    plan->kept.count = 1;
}

START_TEST(no_region_reaches_from_one_resident_entry_into_the_next)
{
    static const char *const messages[] = {"reaches outside its buffer's resident entry",
                                           "cannot reach a dependency from its pointer", "moves or splits the fixed"};
    for (int way = 0; way < 3; way++) {
        spl_graph *g = spl_graph_create();
        const spl_region x = automatic(g, "x", 1024);
        const spl_region low = spl_range(x, 0, way ? 512 : 513), high = spl_range(x, 512, 512);
        spl_call(g, CALL(.name = "read"), spl_in(low), way == 1 ? spl_depend(spl_in(high)) : spl_in(high));
        spl_plan p = in_halves(g, x);
        buffers_of(&p)[0].fixed = way == 2;
        add_tile(&p, 0, FIRST, 0, 0, PLACES(RESIDENT(x, 0), RESIDENT(x, 512)));
        expect_wrong(&p, messages[way]);
        join_halves(&p);
        assert_ok(spli_verify(&p));
        handmade_free(&p);
    }
}
END_TEST

START_TEST(no_copy_reaches_from_one_resident_entry_into_the_next)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, "x", 1024);
    spl_host(g, CALL(.name = "make"), spl_out(x));
    spl_plan p = in_halves(g, x);
    add_tile(&p, 0, STAGER, 0, 0, PLACES(HOST(x, 0)));
    p.steps.at[0].kind = SPLI_STEP_HOST;
    add_copy(&p, SPLI_STEP_H2D, UP, inferred(0, HOST(x, 0), RESIDENT(x, 0), 512));
    add_move(&p, inferred(0, HOST(x, 512), RESIDENT(x, 512), 512));
    add_wait(&p, 0);
    assert_wrong_with(&p, p.steps.at[1].method, SPLI_BY_SPAN, "reaches outside its buffer's resident entry");
    assert_wrong_with(&p, p.moves.at[0].bytes, 513, "reaches outside its buffer's resident entry");
    join_halves(&p);
    p.steps.at[1].method = SPLI_BY_SPAN;
    assert_ok(spli_verify(&p));
    handmade_free(&p);
}
END_TEST

START_TEST(resident_data_that_is_only_read_is_never_written)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, "x", 1024);
    spl_call(g, CALL(.name = "read"), spl_in(spl_range(x, 0, 512)));
    spl_plan p = in_halves(g, x);
    add_tile(&p, 0, FIRST, 0, 0, PLACES(RESIDENT(x, 0)));
    assert_ok(spli_verify(&p));
    add_copy(&p, SPLI_STEP_H2D, UP, inferred(0, HOST(x, 512), RESIDENT(x, 512), 512));
    expect_wrong(&p, "writes resident bytes of buffer 'x', which the graph only reads");
    handmade_free(&p);
}
END_TEST

START_TEST(a_packed_block_is_kept_at_any_alignment)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, "x", 10000);
    const spl_region block = spl_rect(x, 8, 100, 10, 1000);
    spl_call(g, CALL(.name = "update"), spl_inout(block), spl_pitch(block));
    spl_plan p = keeping_plan(g, 0, 1280);
    keep(&p, HOST(x, 8, .pitch = 1000), RESIDENT(x, 0, .pitch = 128), 100);
    owe(&p, RESIDENT(x, 0, .pitch = 128), HOST(x, 8, .pitch = 1000), 100);
    p.kept.at[0].move.rows = p.owed.at[0].rows = 10;
    add_tile(&p, 0, FIRST, 0, 0, PLACES(RESIDENT(x, 0, .pitch = 128)));
    assert_wrong_with(&p, p.places.at[0].pitch, 127, "does not read what");
    assert_wrong_with(&p, p.owed.at[0].to.pitch, 999, "writes bytes that no task writes");
    assert_wrong_with(&p, p.owed.at[0].rows, 9, "does not end as the declared order leaves it");
    handmade_free(&p);
}
END_TEST

START_TEST(spilled_scratch_comes_back_from_where_it_went)
{
    spl_graph *g = spl_graph_create();
    const spl_region a = spl_buffer(g, .name = "a", .bytes = 1024, .flags = SPL_AUTO);
    const spl_region b = spl_buffer(g, .name = "b", .bytes = 1024, .flags = SPL_AUTO);
    spl_call(g, CALL(.name = "make a"), spl_out(a));
    spl_call(g, CALL(.name = "make b"), spl_out(b));
    spl_call(g, CALL(.name = "use a"), spl_in(a));
    spl_plan p = handmade_plan(g, 2048);
    p.memories.at[SPLI_IN_SPILL].bytes = 2048;
    p.options = (spl_options){.spill_bytes = 4096, .depth = 2};
    add_tile(&p, 0, FIRST, 0, 0, PLACES(IN_ARENA(a, 0)));
    add_copy(&p, SPLI_STEP_D2H, DOWN, inferred(0, IN_ARENA(a, 0), SPILL(a, 0), 1024));
    add_wait(&p, 0);
    add_copy(&p, SPLI_STEP_H2D, UP, inferred(2, SPILL(a, 0), IN_ARENA(a, 1024), 1024));
    add_wait(&p, 1);
    add_tile(&p, 1, FIRST, 0, 0, PLACES(IN_ARENA(b, 0)));
    add_wait(&p, 1);
    add_tile(&p, 2, FIRST, 0, 0, PLACES(IN_ARENA(a, 1024)));
    add_wait(&p, 2);
    assert_wrong_with(&p, p.moves.at[1].from.at, 1024, "step 4 of task 'use a' does not read what");
    assert_wrong_with(&p, p.steps.at[2].wait_count, 0, "at byte 0 of the spill area");
    assert_wrong_with(&p, p.moves.at[0].to.at, 1025, "reaches outside the spill area");
    assert_wrong_with(&p, p.places.at[0].memory, SPLI_IN_SPILL, "wrong side of the link");
    assert_wrong_with(&p, p.options.spill_bytes, 4095, "spills more than its bound");
    p.moves.at[0].inferred = false;
    buffers_of(&p)[0].automatic = false;
    expect_wrong(&p, "spills a buffer that is not automatic");
    handmade_free(&p);
}
END_TEST

/* The allowance grows in step with the plan, so work that grew with the square of the entries would end as a limit. */
START_TEST(many_resident_entries_are_followed)
{
    enum { BLOCKS = 30000, BYTES = 256 };
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, "x", (size_t)BLOCKS * BYTES);
    for (int64_t b = 0; b < BLOCKS; b++)
        spl_call(g, CALL(.cost.us = 1), spl_inout(spl_range(x, b * BYTES, BYTES)));
    spl_plan p = keeping_plan(g, 0, (int64_t)BLOCKS * BYTES);
    for (int64_t b = 0; b < BLOCKS; b++) {
        keep(&p, HOST(x, b * BYTES), RESIDENT(x, b * BYTES), BYTES);
        owe(&p, RESIDENT(x, b * BYTES), HOST(x, b * BYTES), BYTES);
        add_tile(&p, (uint32_t)b, FIRST, 0, 0, PLACES(RESIDENT(x, b * BYTES)));
    }
    assert_ok(spli_verify(&p));
    handmade_free(&p);
}
END_TEST

SUITE(a_launch_starts_and_ends_with_what_is_kept, the_host_is_owed_exactly_what_is_written, a_malformed_list_is_found,
      overlapping_launches_share_the_resident_data_and_the_budget,
      the_host_has_prefetched_bytes_but_not_resident_ones_that_are_written,
      what_is_overwritten_need_not_be_there_at_first, no_region_reaches_from_one_resident_entry_into_the_next,
      no_copy_reaches_from_one_resident_entry_into_the_next, resident_data_that_is_only_read_is_never_written,
      a_packed_block_is_kept_at_any_alignment, spilled_scratch_comes_back_from_where_it_went,
      many_resident_entries_are_followed)
