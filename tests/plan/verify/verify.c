#include "plan/verify/handmade.h"

static spl_region pinned(spl_graph *g, const char *name, size_t bytes)
{
    return spl_buffer(g, .name = name, .bytes = bytes, .flags = SPL_PINNED);
}

/* Steps: x goes up, y is computed from it, y comes down. */
static spl_plan pipeline(uint64_t flags)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = pinned(g, "x", 1024);
    const spl_region y = spl_buffer(g, .name = "y", .bytes = 1024, .flags = SPL_PINNED | flags);
    spl_h2d(g, x);
    spl_call(g, CALL(.name = "map"), spl_in(x), spl_out(spl_range(y, 0, 512)));
    spl_d2h(g, spl_range(y, 0, 256));
    spl_plan plan = handmade_plan(g, 2048);
    add_copy(&plan, SPLI_STEP_H2D, UP, range_move(0, HOST(x, 0), ARENA(0), 1024));
    add_tile(&plan, 1, FIRST, 0, 0, PLACES(ARENA(0), ARENA(1024)));
    add_wait(&plan, 0);
    add_copy(&plan, SPLI_STEP_D2H, DOWN, range_move(2, ARENA(1024), HOST(y, 0), 256));
    add_wait(&plan, 1);
    return plan;
}

START_TEST(a_lost_wait_is_a_race)
{
    spl_plan p = pipeline(0);
    assert_wrong_with(&p, p.steps.at[1].wait_count, 0, "step 1 of task 'map' races with step 0 of task 0 (h2d)");
    assert_wrong_with(&p, p.waits.at[1], 0, "step 2 of task 2 (d2h) races with step 1");
    assert_wrong_with(&p, p.waits.at[0], 2, "not issued before it");
    handmade_free(&p);
}
END_TEST

START_TEST(wrong_addresses_and_sizes_are_found)
{
    spl_plan p = pipeline(0);
    assert_wrong_with(&p, p.moves.at[0].bytes, 1023, "does not read what the declared order gives it");
    assert_wrong_with(&p, p.moves.at[0].from.buffer, 1, "does not read what");
    assert_wrong_with(&p, p.moves.at[1].from.at, 1025, "the host side of buffer 'y' does not end as");
    assert_wrong_with(&p, p.moves.at[1].bytes, 255, "does not end as");
    assert_wrong_with(&p, p.moves.at[1].bytes, 257, "writes bytes that no task writes");
    assert_wrong_with(&p, p.places.at[1].at, 768, "regions that share other bytes than declared");
    assert_wrong_with(&p, p.places.at[1].at, 1032, "another pitch or alignment");
    assert_wrong_with(&p, p.memories.at[SPLI_IN_ARENA].bytes, 1535, "reaches outside the arena");
    handmade_free(&p);
}
END_TEST

START_TEST(malformed_steps_are_found)
{
    spl_plan p = pipeline(0);
    assert_wrong_with(&p, p.places.at[0].memory, SPLI_IN_RESIDENT + 1, "a memory that the plan lacks");
    assert_wrong_with(&p, p.places.at[0].memory, SPLI_IN_HOST, "wrong side of the link");
    assert_wrong_with(&p, p.places.at[0].memory, SPLI_IN_EXTERNAL, "outside an external buffer");
    assert_wrong_with(&p, p.steps.at[0].kind, SPLI_STEP_D2H, "wrong side of the link");
    assert_wrong_with(&p, p.steps.at[1].kind, SPLI_STEP_KERNEL, "another kind");
    assert_wrong_with(&p, p.steps.at[1].stream, STAGER, "a stream that cannot run it");
    assert_wrong_with(&p, p.steps.at[1].task, 9, "does not exist");
    assert_wrong_with(&p, p.steps.at[1].method, SPLI_BY_GATHER, "a method that its kind lacks");
    assert_wrong_with(&p, p.places.at[0].buffer, SPLI_NONE, "lies nowhere");
    assert_wrong_with(&p, p.options.memory_bytes, 2047, "exceed the memory budget");
    assert_wrong_with(&p, p.memories.at[SPLI_IN_STAGING].bytes, 4097, "than the pool holds");
    assert_wrong_with(&p, p.steps.at[1].count, 1, "one place for each region");
    assert_wrong_with(&p, p.steps.at[2].count, 2, "moves");
    assert_wrong_with(&p, p.moves.at[0].rows, 2, "rows or planes that overlap");
    assert_wrong_with(&p, p.steps.count, 1, "the steps of task 'map' do not add up");
    add_tile(&p, 1, DOWN, 0, 0, PLACES(ARENA(0), ARENA(1024)));
    expect_wrong(&p, "runs what another step runs too");
    handmade_free(&p);
}
END_TEST

START_TEST(a_fixed_buffer_lies_whole_in_the_arena)
{
    spl_plan p = pipeline(SPL_FIXED);
    assert_wrong_with(&p, p.memories.at[SPLI_IN_ARENA].bytes, 2047, "moves or splits the fixed buffer 'y'");
    handmade_free(&p);
}
END_TEST

START_TEST(a_staging_slot_is_refilled_only_after_its_copy)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 1024, .flags = SPL_PAGEABLE);
    spl_h2d(g, x);
    spl_call(g, CALL(.name = "read"), spl_in(x));
    spl_plan p = handmade_plan(g, 1024);
    for (uint32_t half = 0; half < 2; half++) {
        const int64_t at = half ? 512 : 0;
        const uint32_t stage = add_copy(&p, SPLI_STEP_STAGE, STAGER, range_move(0, HOST(x, at), STAGING(0), 512));
        if (half)
            add_wait(&p, 1);
        add_copy(&p, SPLI_STEP_H2D, UP, range_move(0, STAGING(0), ARENA(at), 512));
        add_wait(&p, stage);
    }
    add_tile(&p, 1, FIRST, 0, 0, PLACES(ARENA(0)));
    add_wait(&p, 3);
    assert_wrong_with(&p, p.steps.at[2].wait_count, 0, "of the staging pool");
    assert_wrong_with(&p, p.moves.at[2].from.at, 0, "does not read what");
    handmade_free(&p);
}
END_TEST

START_TEST(a_merged_copy_writes_no_gap_even_with_its_own_bytes)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = pinned(g, "x", 1024);
    spl_h2d(g, x);
    spl_d2h(g, spl_range(x, 0, 100));
    spl_d2h(g, spl_range(x, 200, 100));
    spl_plan p = handmade_plan(g, 1024);
    add_copy(&p, SPLI_STEP_H2D, UP, range_move(0, HOST(x, 0), ARENA(0), 1024));
    add_copy(&p, SPLI_STEP_D2H, DOWN, range_move(1, ARENA(0), HOST(x, 0), 100));
    add_move(&p, range_move(2, ARENA(200), HOST(x, 200), 100));
    add_wait(&p, 0);
    assert_wrong_with(&p, p.moves.at[1].bytes, 200, "writes bytes that no task writes, on the host side of buffer 'x'");
    assert_wrong_with(&p, p.moves.at[1].bytes, 201, "moves that depend on each other");
    assert_wrong_with(&p, p.steps.at[1].method, SPLI_BY_SPAN, "is issued as one span, but its moves are not one");
    handmade_free(&p);
}
END_TEST

START_TEST(after_holds_through_empty_tasks)
{
    spl_graph *g = spl_graph_create();
    const spl_task a = spl_call(g, CALL(.name = "a", .loop = spl_items(2)));
    const spl_task none = spl_call(g, CALL(.loop = spl_items(0)));
    spl_after(g, spl_call(g, CALL(.name = "b")), none);
    spl_after(g, none, a);
    spl_plan p = handmade_plan(g, 0);
    add_tile(&p, 0, SECOND, 0, 1, NULL);
    add_tile(&p, 0, FIRST, 1, 1, NULL);
    add_tile(&p, 2, FIRST, 0, 0, NULL);
    add_wait(&p, 0);
    assert_wrong_with(&p, p.steps.at[2].wait_count, 0, "may start before step 0 of task 'a'");
    handmade_free(&p);
}
END_TEST

START_TEST(a_queue_keeps_its_order_and_its_stream)
{
    spl_graph *g = spl_graph_create();
    spl_call(g, CALL(.name = "a", .queue = QUEUE_NUMBER));
    spl_call(g, CALL(.loop = spl_items(0), .queue = QUEUE_NUMBER));
    spl_call(g, CALL(.name = "b", .queue = QUEUE_NUMBER));
    spl_call(g, CALL(.name = "free"));
    spl_plan p = handmade_plan(g, 0);
    add_tile(&p, 0, QUEUE, 0, 0, NULL);
    add_tile(&p, 2, QUEUE, 0, 0, NULL);
    add_tile(&p, 3, FIRST, 0, 0, NULL);
    assert_wrong_with(&p, p.steps.at[0].stream, FIRST, "a stream that cannot run it");
    assert_wrong_with(&p, p.steps.at[2].stream, QUEUE, "a stream that cannot run it");
    assert_wrong_with(&p, p.streams.at[QUEUE].index, right + 1, "a stream that cannot run it");
    p.steps.at[0].task = 2;
    p.steps.at[1].task = 0;
    expect_wrong(&p, "may start before step 1 of task 'a'");
    handmade_free(&p);
}
END_TEST

START_TEST(tiles_share_what_they_accumulate_with_each_other_only)
{
    spl_graph *g = spl_graph_create();
    const spl_region sums = pinned(g, "sums", 256);
    spl_fill(g, sums, 0);
    spl_call(g, CALL(.loop = spl_items(12), .grain = 4), spl_accum(sums));
    spl_call(g, CALL(.loop = spl_items(1)), spl_accum(sums));
    spl_plan p = handmade_plan(g, 512);
    add_copy(&p, SPLI_STEP_FILL, UP, range_move(0, ARENA(0), ARENA(0), 256));
    add_tile(&p, 1, SECOND, 4, 8, PLACES(ARENA(0)));
    add_wait(&p, 0);
    add_tile(&p, 1, FIRST, 0, 4, PLACES(ARENA(0)));
    add_wait(&p, 0);
    add_tile(&p, 2, FIRST, 0, 1, PLACES(ARENA(0)));
    add_wait(&p, 1);
    assert_wrong_with(&p, p.steps.at[2].wait_count, 0, "races with step 0");
    assert_wrong_with(&p, p.steps.at[3].wait_count, 0, "races with step 1");
    assert_wrong_with(&p, p.places.at[1].at, 256, "does not read what");
    assert_wrong_with(&p, p.steps.at[1].items, 7, "do not add up");
    assert_wrong_with(&p, p.steps.at[1].items, 9, "some that its task lacks");
    assert_wrong_with(&p, p.steps.at[2].items, 3, "follows items that no step runs");
    p.steps.at[1].first_item = p.steps.at[1].items = p.steps.at[2].items = 6;
    expect_wrong(&p, "off the grain of 4");
    handmade_free(&p);
}
END_TEST

START_TEST(a_tile_may_read_a_private_copy_of_its_halo)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = pinned(g, "x", 1024);
    spl_h2d(g, x);
    spl_call(g, CALL(.loop = spl_items(4)), spl_in(spl_halo(spl_each(x, 256), 1, 0)));
    spl_plan p = handmade_plan(g, 2048);
    add_copy(&p, SPLI_STEP_H2D, FIRST, range_move(0, HOST(x, 0), ARENA(0), 512));
    add_move(&p, range_move(0, HOST(x, 512), ARENA(1280), 512));
    add_tile(&p, 1, FIRST, 0, 2, PLACES(ARENA(0)));
    add_copy(&p, SPLI_STEP_D2D, FIRST, range_move(1, ARENA(256), ARENA(1024), 256));
    add_tile(&p, 1, FIRST, 2, 2, PLACES(ARENA(1024)));
    assert_wrong_with(&p, p.moves.at[2].from.at, 0, "does not read what");
    assert_wrong_with(&p, p.places.at[1].at, 1280, "does not read what");
    handmade_free(&p);
}
END_TEST

START_TEST(overlapping_and_dependent_regions_keep_their_distance)
{
    for (int depends = 0; depends < 2; depends++) {
        spl_graph *g = spl_graph_create();
        const spl_region x = pinned(g, "x", 1024);
        spl_h2d(g, x);
        spl_call(g, CALL(.name = "k"), spl_in(spl_range(x, 0, 512)),
                 depends ? spl_depend(spl_in(spl_range(x, 768, 8))) : spl_in(spl_range(x, 256, 512)));
        spl_plan p = handmade_plan(g, 2048);
        add_copy(&p, SPLI_STEP_H2D, FIRST, range_move(0, HOST(x, 0), ARENA(0), 1024));
        add_move(&p, range_move(0, HOST(x, 0), ARENA(1024), 1024));
        add_tile(&p, 1, FIRST, 0, 0, PLACES(ARENA(0), ARENA(depends ? 768 : 256)));
        assert_wrong_with(&p, p.places.at[0].at, 1024,
                          depends ? "cannot reach a dependency" : "overlapping regions apart");
        handmade_free(&p);
    }
}
END_TEST

/* Each column block of a tall matrix goes up into one of two compact slots, is updated there, and comes down. */
static spl_plan column_blocks(int64_t blocks, int64_t rows, bool asks_for_pitch)
{
    const int64_t width = 256;
    const int64_t pitch = blocks * width;
    spl_graph *g = spl_graph_create();
    const spl_region matrix = pinned(g, "matrix", (size_t)(rows * pitch));
    for (int64_t b = 0; b < blocks; b++) {
        const spl_region block = spl_rect(matrix, b * 7919 % blocks * width, width, rows, pitch);
        spl_h2d(g, block);
        spl_call(g, CALL(.name = "update"), spl_inout(block), asks_for_pitch ? spl_pitch(block) : spl_size(0));
        spl_d2h(g, block);
    }
    spl_plan p = handmade_plan(g, 2 * rows * width);
    for (uint32_t b = 0; b < blocks; b++) {
        const spli_place home = HOST(matrix, b * INT64_C(7919) % blocks * width, .pitch = pitch);
        const spli_place slot = ARENA(b % 2 * rows * width, .pitch = width);
        add_copy(&p, SPLI_STEP_H2D, UP, (spli_move){home, slot, width, rows, 1, 3 * b, false});
        if (b >= 2)
            add_wait(&p, 3 * b - 4);
        add_tile(&p, 3 * b + 1, FIRST, 0, 0, &slot);
        add_wait(&p, 3 * b);
        add_copy(&p, SPLI_STEP_D2H, DOWN, (spli_move){slot, home, width, rows, 1, 3 * b + 2, false});
        add_wait(&p, 3 * b + 1);
    }
    return p;
}

START_TEST(packed_blocks_reuse_their_slots_in_order)
{
    spl_plan p = column_blocks(4, 100, true);
    assert_wrong_with(&p, p.waits.at[p.steps.at[6].first_wait], 1, "step 6 of task 6 (h2d) races with step 2");
    assert_wrong_with(&p, p.moves.at[0].from.pitch, 1023, "does not read what");
    assert_wrong_with(&p, p.moves.at[7].rows, 99, "does not end as");
    handmade_free(&p);
    p = column_blocks(4, 100, false);
    expect_wrong(&p, "another pitch or alignment");
    handmade_free(&p);
}
END_TEST

/* These two would spend the verifier's allowance of work if it went row by row, or piece by piece. */
START_TEST(column_blocks_of_a_tall_matrix_are_followed)
{
    spl_plan p = column_blocks(30000, 1000000, true);
    assert_ok(spli_verify(&p));
    handmade_free(&p);
}
END_TEST

START_TEST(growing_prefixes_are_followed)
{
    enum { TASKS = 100000 };
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = (size_t)8 * TASKS);
    for (int64_t t = 0; t < TASKS; t++)
        spl_call(g, CALL(.name = "next"), spl_in(spl_range(x, 0, 8 * t)), spl_out(spl_range(x, 8 * t, 8)));
    spl_plan p = handmade_plan(g, INT64_C(8) * TASKS);
    for (uint32_t t = 0; t < TASKS; t++) {
        add_tile(&p, t, t % 2 ? FIRST : SECOND, 0, 0, PLACES(ARENA(0), ARENA(INT64_C(8) * t)));
        if (t)
            add_wait(&p, t - 1);
    }
    assert_wrong_with(&p, p.steps.at[TASKS - 1].wait_count, 0, "races with step 99998");
    handmade_free(&p);
}
END_TEST

START_TEST(bytes_between_the_rows_of_another_pitch_are_kept)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 1024);
    const spl_region first = spl_rect(x, 0, 8, 10, 100);
    spl_call(g, CALL(.name = "a"), spl_out(first));
    spl_call(g, CALL(.name = "b"), spl_out(spl_rect(x, 0, 8, 10, 101)));
    spl_call(g, CALL(.name = "read"), spl_in(first));
    spl_plan p = handmade_plan(g, 2048);
    for (uint32_t t = 0; t < 3; t++)
        add_tile(&p, t, FIRST, 0, 0, PLACES(ARENA(0, .pitch = t == 1 ? 101 : 100)));
    assert_wrong_with(&p, p.places.at[0].at, 1024, "step 2 of task 'read' does not read what");
    handmade_free(&p);
}
END_TEST

START_TEST(what_cannot_be_followed_is_a_limit_and_no_hang)
{
    const int64_t rows = INT64_C(1) << 36;
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = (size_t)SPLI_MAX_BYTES);
    spl_call(g, CALL(.name = "a"), spl_out(spl_rect(x, 0, 8, rows, 1000)));
    spl_call(g, CALL(.name = "b"), spl_out(spl_rect(x, 0, 8, rows, 1001)));
    spl_plan p = handmade_plan(g, SPLI_MAX_BYTES);
    add_tile(&p, 0, FIRST, 0, 0, PLACES(ARENA(0, .pitch = 1000)));
    add_tile(&p, 1, FIRST, 0, 0, PLACES(ARENA(0, .pitch = 1001)));
    ck_assert_int_eq(spli_verify(&p), SPL_LIMIT);
    assert_contains(spl_error(), "too intricate");
    handmade_free(&p);
}
END_TEST

SUITE(bytes_between_the_rows_of_another_pitch_are_kept, a_lost_wait_is_a_race, wrong_addresses_and_sizes_are_found,
      malformed_steps_are_found, a_fixed_buffer_lies_whole_in_the_arena, a_staging_slot_is_refilled_only_after_its_copy,
      a_merged_copy_writes_no_gap_even_with_its_own_bytes, after_holds_through_empty_tasks,
      a_queue_keeps_its_order_and_its_stream, tiles_share_what_they_accumulate_with_each_other_only,
      a_tile_may_read_a_private_copy_of_its_halo, overlapping_and_dependent_regions_keep_their_distance,
      packed_blocks_reuse_their_slots_in_order, column_blocks_of_a_tall_matrix_are_followed,
      growing_prefixes_are_followed, what_cannot_be_followed_is_a_limit_and_no_hang)
