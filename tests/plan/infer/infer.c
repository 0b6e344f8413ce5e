#include "plan/common.h"
#include "plan/verify/verify.h"
#include "report/words.h"

#define SIZE (1024 * US)
#define UNNAMED(time_us) SPL_DESC(spl_callback_desc, .cost.us = (time_us))

static spl_region automatic(spl_graph *g, int64_t bytes)
{
    return spl_buffer(g, .bytes = (size_t)bytes, .flags = SPL_AUTO | SPL_PINNED);
}

static spl_plan *plan_in(const spl_graph *g, int64_t budget_bytes)
{
    return plan_on(g, ideal_machine(), (spl_options){.memory_bytes = (size_t)budget_bytes});
}

/* Destroys the graph. */
static void assert_moves(spl_graph *g, int64_t budget_bytes, int64_t up_bytes, int64_t down_bytes)
{
    spl_plan *plan = plan_in(g, budget_bytes);
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_UP), up_bytes);
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_DOWN), down_bytes);
    ck_assert_int_le(plan->least_bytes[SPLI_UP], up_bytes);
    ck_assert_int_le(plan->least_bytes[SPLI_DOWN], down_bytes);
    ck_assert(follows_from_its_recipe(g, plan));
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}

/* Destroys the graph. */
static void assert_refused(spl_graph *g, int64_t budget_bytes, spl_status status, const char *cause)
{
    spl_plan *plan;
    const spl_options options = {.memory_bytes = (size_t)budget_bytes};
    ck_assert_int_eq(spl_plan_create(g, NULL, &options, sizeof options, &plan), status);
    assert_contains(spl_error(), cause);
    spl_graph_destroy(g);
}

START_TEST(only_the_bytes_that_are_used_move_and_only_once)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, 10000);
    spl_call(g, COSTING(1), spl_in(spl_range(x, 0, 2000)));
    spl_call(g, COSTING(1), spl_out(spl_range(x, 1000, 2000)));
    spl_call(g, COSTING(1), spl_in(spl_range(x, 500, 3000)));
    spl_call(g, COSTING(1), spl_out(spl_range(x, 2000, 1000)));
    assert_moves(g, 0, 2000 + 500, 2000);
}
END_TEST

START_TEST(a_block_within_a_block_moves_without_the_gaps)
{
    spl_graph *g = spl_graph_create();
    const spl_region matrix = automatic(g, 1000 * 1000);
    spl_call(g, COSTING(1), spl_out(spl_rect(matrix, 10 * 1000 + 10, 80, 480, 1000)));
    spl_call(g, COSTING(1), spl_in(spl_rect(matrix, 0, 100, 500, 1000)));
    assert_moves(g, 0, 100 * 500 - 80 * 480, 80 * 480);
}
END_TEST

START_TEST(host_tasks_share_the_one_value)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, 4000);
    spl_call(g, COSTING(1), spl_out(x));
    spl_host(g, COSTING(1), spl_in(spl_range(x, 0, 1000)), spl_out(spl_range(x, 3000, 1000)));
    spl_call(g, COSTING(1), spl_in(x));
    assert_moves(g, 0, 1000, 3000);
}
END_TEST

START_TEST(declared_transfers_move_nothing_and_pass_order_on)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, 4000);
    const spl_task first = spl_call(g, COSTING(100), spl_out(spl_range(x, 0, 1000)));
    const spl_task up = spl_h2d(g, x), last = spl_host(g, COSTING(1));
    spl_after(g, up, first);
    spl_after(g, last, up);
    spl_d2h(g, x);
    spl_plan *plan = plan_in(g, 0);
    ck_assert_int_ge(first_step_of(plan, last)->start_ns, 100 * US);
    spl_plan_destroy(plan);
    assert_moves(g, 0, 0, 1000);
}
END_TEST

/* The weights are ranges of one buffer. */
static spl_graph *layers(int64_t count, int passes, uint64_t flags)
{
    spl_graph *g = spl_graph_create();
    const spl_region weights = spl_buffer(g, .bytes = (size_t)(count * SIZE), .flags = SPL_PINNED | flags);
    const spl_region x = automatic(g, SIZE);
    for (int64_t t = 0; t < count * passes; t++) {
        const spl_region layer = spl_range(weights, t % count * SIZE, SIZE);
        if (t < count)
            spl_h2d(g, layer);
        spl_call(g, UNNAMED(500), spl_in(layer), spl_inout(x));
    }
    return g;
}

/* Evicting the least recently used would upload all 16 layers in each pass. */
START_TEST(in_a_cycle_most_of_the_room_keeps_its_data_and_the_link_stays_busy)
{
    spl_graph *g = layers(16, 4, SPL_AUTO);
    spl_plan *plan = plan_in(g, 9 * SIZE);
    const int64_t uploads = spli_moved_bytes(plan, SPLI_UP) / SIZE;
    ck_assert_int_le(uploads, 17 + 3 * 11);
    ck_assert_int_le(plan->makespan_ns, (uploads + 4) * SIZE);
    ck_assert_int_eq(plan->least_bytes[SPLI_UP], (17 + 17 - 9) * SIZE);
    ck_assert_int_eq(plan->lower_bound_ns, 64 * 500 * US);
    ck_assert_int_lt(plan->unbounded_ns, plan->makespan_ns);
    ck_assert(follows_from_its_recipe(g, plan));
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* Half of the layers stay, and a pass computes as long as the others take to upload. If those came in a row, each pass
 * would take half as long again. */
START_TEST(in_a_long_cycle_what_stays_is_spread_evenly)
{
    const int64_t layers = 100, passes = 4;
    spl_graph *g = spl_graph_create();
    const spl_region weights = automatic(g, layers * SIZE), x = automatic(g, SIZE);
    for (int64_t t = 0; t < layers * passes; t++)
        spl_call(g, COSTING(512), spl_in(spl_range(weights, t % layers * SIZE, SIZE)), spl_inout(x));
    spl_plan *plan = plan_in(g, (layers / 2 + 3) * SIZE);
    ck_assert_int_le(plan->makespan_ns, (layers + (passes - 1) * layers / 2 + 4) * SIZE);
    ck_assert(follows_from_its_recipe(g, plan));
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(room_for_one_task_is_enough)
{
    assert_moves(layers(4, 2, SPL_AUTO), 2 * SIZE, 9 * SIZE, SIZE);
    assert_refused(layers(1, 1, SPL_AUTO), 2 * SIZE - 1, SPL_NO_MEMORY, "task 1 (call) needs 2048000 bytes");
}
END_TEST

START_TEST(explicit_and_fixed_buffers_stay_and_the_refusal_points_to_the_flag)
{
    assert_refused(layers(4, 2, 0), 3 * SIZE, SPL_NO_MEMORY, "SPL_AUTO");
    assert_refused(layers(4, 2, SPL_AUTO | SPL_FIXED), 3 * SIZE, SPL_NO_MEMORY, "over the budget");
}
END_TEST

/* As explicit columns they would share one live range, which spans both. */
START_TEST(columns_that_interleave_need_only_their_own_room)
{
    spl_graph *g = spl_graph_create();
    const spl_region matrix = automatic(g, 1024 * 150);
    spl_call(g, COSTING(1), spl_inout(spl_rect(matrix, 0, 512, 100, 1024)));
    spl_call(g, COSTING(1), spl_inout(spl_rect(matrix, 50 * 1024 + 512, 512, 100, 1024)));
    assert_moves(g, 1024 * 100, 1024 * 100, 1024 * 100);
}
END_TEST

/* So many edges that the planner takes each rectangle to cover its gaps, which ties it to all that it meets. */
START_TEST(thousands_of_rectangles_need_only_their_own_room)
{
    const int64_t pitch = 65536;
    spl_graph *g = spl_graph_create();
    const spl_region image = automatic(g, 8192 * pitch);
    for (int64_t t = 0; t < 2000; t++)
        spl_call(g, COSTING(1), spl_out(spl_rect(image, t * 4 * pitch + t * 32, 16, 6, pitch)));
    assert_moves(g, 6 * pitch, 0, 2000 * 16 * 6);
}
END_TEST

/* The second sweep asks for each block of the first in parts: its rim for the neighbours, and then the rest. */
START_TEST(a_stencil_s_blocks_come_home_whole)
{
    const int64_t side = 4, block = 256, pitch = (side + 2) * block;
    spl_graph *g = spl_graph_create();
    const spl_region grids[] = {automatic(g, pitch * pitch), automatic(g, pitch * pitch)};
    for (int64_t t = 0; t < 2 * side * side; t++) {
        const int64_t sweep = t / (side * side),
                      corner = (t / side % side + 1) * block * pitch + (t % side + 1) * block;
        spl_call(g, COSTING(1), spl_in(spl_rect(grids[sweep], corner - pitch - 1, block + 2, block + 2, pitch)),
                 spl_out(spl_rect(grids[!sweep], corner, block, block, pitch)));
    }
    spl_plan *plan = plan_in(g, 3 * block * pitch);
    int64_t downloads = 0;
    for (size_t m = 0; m < plan->moves.count; m++)
        downloads += plan->moves.at[m].to.memory == SPLI_IN_HOST;
    ck_assert_int_eq(downloads, 2 * side * side);
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_DOWN), 2 * side * side * block * block);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(packed_blocks_of_one_matrix_are_evicted_one_by_one)
{
    spl_graph *g = spl_graph_create();
    const spl_region matrix = automatic(g, 4 * SIZE), x = automatic(g, 256);
    for (int64_t t = 0; t < 8; t++) {
        const spl_region block = spl_rect(matrix, (t < 4 ? t : 7 - t) * 1024, 1024, 1000, 4096);
        spl_call(g, COSTING(1), spl_in(block), spl_pitch(block), spl_inout(x));
    }
    assert_moves(g, 3 * SIZE + 256, 5 * SIZE + 256, 256);

    g = spl_graph_create();
    const spl_region wide = automatic(g, 8 * SIZE), first = spl_rect(wide, 0, 1024, 1000, 8192);
    for (int64_t t = 1; t < 8; t++) {
        const spl_region block = spl_rect(wide, t * 1024, 1024, 1000, 8192);
        spl_call(g, COSTING(1), spl_in(block), spl_pitch(block), spl_inout(first), spl_pitch(first));
    }
    assert_moves(g, 3 * SIZE, 8 * SIZE, SIZE);
}
END_TEST

START_TEST(loops_stream_arrays_that_are_larger_than_the_budget)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, 64 * SIZE), y = automatic(g, 64 * SIZE), sum = automatic(g, 256);
    const spl_loop loop = spl_items(64 * SIZE / 1024);
    spl_call(g, COSTING(9000, .loop = loop), spl_in(spl_each(x, 1024)), spl_accum(sum));
    spl_call(g, COSTING(9000, .loop = loop), spl_in(spl_halo(spl_each(x, 1024), 1, 1)), spl_in(sum),
             spl_out(spl_each(y, 1024)));
    assert_moves(g, 8 * SIZE, 128 * SIZE + 256, 64 * SIZE + 256);
}
END_TEST

/* In the textbook order, on tiles that are ranges of three buffers. */
static spl_graph *product(int64_t side)
{
    spl_graph *g = spl_graph_create();
    const int64_t bytes = side * side * SIZE;
    const spl_region a = automatic(g, bytes), b = automatic(g, bytes), c = automatic(g, bytes);
    for (int64_t t = 0; t < side * side * side; t++) {
        const int64_t i = t / side / side, j = t / side % side, k = t % side;
        spl_call(g, COSTING(100), spl_in(spl_range(a, (i * side + k) * SIZE, SIZE)),
                 spl_in(spl_range(b, (k * side + j) * SIZE, SIZE)),
                 spl_inout(spl_range(c, (i * side + j) * SIZE, SIZE)));
    }
    return g;
}

/* Four blocks of 4 x 4 tiles each read 4 rows and 4 columns of 8 tiles, and each of the 64 results goes up once. */
START_TEST(a_product_gets_blocked_unless_the_order_is_to_stay)
{
    spl_graph *g = product(8);
    spl_plan *blocked = plan_in(g, 28 * SIZE);
    spl_plan *declared =
        plan_on(g, ideal_machine(), (spl_options){.memory_bytes = 28 * SIZE, .order = SPL_ORDER_DECLARED});
    ck_assert_int_le(spli_moved_bytes(blocked, SPLI_UP), (4 * 64 + 64) * SIZE);
    ck_assert(follows_from_its_recipe(g, blocked));
    ck_assert_int_eq(declared->recipe.eviction.block_percent, 0);
    ck_assert_int_gt(declared->makespan_ns, blocked->makespan_ns / 2 * 3);
    spl_plan_destroy(blocked);
    spl_plan_destroy(declared);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_buffer_in_very_many_pieces_is_still_right)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, 5000 * 16);
    for (int64_t t = 0; t < 5000; t++)
        spl_fill(g, spl_range(x, t * 16, 8), 1);
    spl_call(g, COSTING(1), spl_in(x));
    spl_plan *plan = plan_in(g, 0);
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_DOWN), 5000 * 8);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(misuse_is_refused_by_name)
{
    static char host[4000];
    spl_graph *g = spl_graph_create();
    spl_buffer(g, .name = "x", .bytes = 4000, .flags = SPL_AUTO | SPL_EXTERNAL);
    assert_refused(g, 0, SPL_INVALID, "buffer 'x' is both automatic and external");

    g = spl_graph_create();
    spl_region x = automatic(g, 4000);
    spl_upload(g, spl_range(x, 0, 2000), spl_range(x, 1000, 2000));
    assert_refused(g, 0, SPL_INVALID, "that overlap");

    g = spl_graph_create();
    spl_call(g, COSTING(1), spl_inout(automatic(g, 4000)));
    spl_call(g, UNNAMED(1), spl_in(spl_buffer(g, .name = "scratch", .bytes = 4000, .flags = SPL_AUTO)));
    assert_refused(g, 0, SPL_INVALID, "task 1 (call) reads device bytes of buffer 'scratch' that no task wrote");

    g = spl_graph_create();
    x = spl_buffer(g, .name = "x", .bytes = sizeof host, .host = host, .flags = SPL_AUTO);
    spl_buffer(g, .name = "y", .bytes = sizeof host, .host = host);
    spl_call(g, COSTING(1), spl_out(x));
    assert_refused(g, 0, SPL_INVALID, "the host side of buffer 'x' is written, and shares memory");
}
END_TEST

START_TEST(the_verifier_lets_no_declared_copy_pass_as_inferred)
{
    spl_graph *g = spl_graph_create();
    spl_h2d(g, pinned_buffer(g, 4000));
    spl_plan *plan = plan_in(g, 0);
    plan->moves.at[0].inferred = true;
    ck_assert_int_eq(spli_verify(plan), SPL_INVALID);
    assert_contains(spl_error(), "not within one automatic buffer");
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

SUITE(in_a_long_cycle_what_stays_is_spread_evenly, a_stencil_s_blocks_come_home_whole,
      thousands_of_rectangles_need_only_their_own_room, a_product_gets_blocked_unless_the_order_is_to_stay,
      only_the_bytes_that_are_used_move_and_only_once, a_block_within_a_block_moves_without_the_gaps,
      host_tasks_share_the_one_value, declared_transfers_move_nothing_and_pass_order_on,
      in_a_cycle_most_of_the_room_keeps_its_data_and_the_link_stays_busy, room_for_one_task_is_enough,
      explicit_and_fixed_buffers_stay_and_the_refusal_points_to_the_flag,
      columns_that_interleave_need_only_their_own_room, packed_blocks_of_one_matrix_are_evicted_one_by_one,
      loops_stream_arrays_that_are_larger_than_the_budget, a_buffer_in_very_many_pieces_is_still_right,
      misuse_is_refused_by_name, the_verifier_lets_no_declared_copy_pass_as_inferred)
