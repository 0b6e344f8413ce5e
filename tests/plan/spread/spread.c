#include "graph/graph.h"
#include "plan/cache.h"
#include "plan/spread/graphs.h"
#include "plan/spread/pieces.h"

#define MOVING(time_us, ...) COSTING(time_us, .flags = SPL_MOVABLE, __VA_ARGS__)

/* A bit for each that runs the task itself. */
static unsigned gpus_of(const spl_plan *plan, uint32_t task)
{
    unsigned gpus = 0;
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        for (uint32_t i = 0; i < (spli_step_has_moves(step) ? step->count : 1); i++)
            gpus |= spli_task_served(plan, step, i) == task ? 1U << spli_step_gpu(plan, step) : 0;
    return gpus;
}

static void destroy(spl_graph *g, spl_plan *plan)
{
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}

START_TEST(transfers_go_with_their_tasks_and_forced_tasks_stay)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = pinned_buffer(g, 1024), f = spl_buffer(g, .bytes = 256, .flags = SPL_FIXED);
    const spl_region e = spl_buffer(g, .bytes = 256, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(3));
    const spl_task up = spl_h2d(g, x), tied = spl_call(g, COSTING(100, .gpu = spl_on_gpu(2)), spl_inout(x));
    const spl_task down = spl_d2h(g, x), plain = spl_call(g, COSTING(100, .name = "plain"));
    const spl_task fill = spl_fill(g, f, 0), mate = spl_call(g, MOVING(100, .name = "mate"), spl_in(f));
    const spl_task held = spl_call(g, MOVING(100, .name = "held"), spl_in(f), spl_out(e));
    const spl_task loose = spl_call(g, MOVING(200, .name = "loose"));
    spl_plan *plan = plan_on(g, four_gpus(0), (spl_options){0});
    ck_assert_uint_eq(gpus_of(plan, up.id) | gpus_of(plan, tied.id) | gpus_of(plan, down.id), 1 << 2);
    ck_assert_uint_eq(gpus_of(plan, plain.id), 1 << 0);
    ck_assert_uint_eq(gpus_of(plan, fill.id) | gpus_of(plan, mate.id) | gpus_of(plan, held.id), 1 << 3);
    ck_assert_uint_eq(gpus_of(plan, loose.id), 1 << 1);
    ck_assert_int_eq(plan->one_gpu_ns, 0);
    destroy(g, plan);
}
END_TEST

START_TEST(one_gpu_keeps_a_graph_that_would_gain_under_two_percent)
{
    for (int short_us = 10; short_us <= 30; short_us += 20) {
        spl_graph *g = spl_graph_create();
        spl_call(g, MOVING(1000, .name = "long"));
        spl_call(g, MOVING(short_us, .name = "short"));
        spl_plan *plan = plan_on(g, four_gpus(HAS_PEER), (spl_options){0});
        ck_assert_int_eq(spl_plan_gpus(plan), short_us < 20 ? 1 : 2);
        ck_assert_int_le(plan->lower_bound_ns, 1000 * US);
        destroy(g, plan);
    }
}
END_TEST

START_TEST(results_that_fit_only_together_fit_and_more_are_refused)
{
    enum { COUNT = 12, BYTES = 1 << 16 };
    spl_graph *g = spl_graph_create();
    spl_region results[COUNT];
    for (int r = 0; r < COUNT; r++) {
        results[r] = spl_buffer(g, .bytes = BYTES);
        spl_call(g, MOVING(50, .queue = 1), spl_out(results[r]));
    }
    for (int r = COUNT; r-- > 0;)
        spl_call(g, MOVING(50, .queue = 1), spl_in(results[r]));
    const spl_machine machine = four_gpus(HAS_PEER);
    spl_options options = {.memory_bytes = 3 * BYTES};
    for (options.order = 0; options.order <= SPL_ORDER_SERIAL; options.order++)
        ck_assert_int_eq(makespan_on(g, machine, options), 2 * COUNT * 50 * US);
    options = (spl_options){.memory_bytes = 2 * BYTES};
    spl_plan *plan;
    ck_assert_int_eq(spl_plan_create(g, &machine, &options, sizeof options, &plan), SPL_NO_MEMORY);
    assert_contains(spl_error(), "4 GPUs");
    spl_graph_destroy(g);
}
END_TEST

/* Each task of the second half changes a little of what each of the first wrote. */
START_TEST(a_transposition_is_spread_unless_its_copies_are_too_many)
{
    enum { CELL = 256 };
    for (int64_t side = 16; side <= 704; side *= 44) {
        spl_graph *g = spl_graph_create();
        const int64_t pitch = side * CELL;
        const spl_region matrix = spl_buffer(g, .bytes = (size_t)(side * pitch));
        for (int64_t i = 0; i < side; i++)
            spl_call(g, MOVING(1000, .name = "row"), spl_out(spl_range(matrix, i * pitch, pitch)));
        for (int64_t i = 0; i < side; i++)
            spl_call(g, MOVING(1000, .name = "column"), spl_inout(spl_rect(matrix, i * CELL, CELL, side, pitch)));
        spl_plan *plan = plan_on(g, four_gpus(HAS_PEER), (spl_options){0});
        ck_assert_int_eq(spl_plan_gpus(plan), side == 16 ? 4 : 1);
        destroy(g, plan);
    }
}
END_TEST

static spl_plan *plan_of_loop(const char *more, spl_options options)
{
    spl_graph *g = sweeps_graph(BY_CALLS, 64000, 1, 4000, more);
    spl_plan *plan = plan_on(g, four_gpus(0), options);
    spl_graph_destroy(g);
    return plan;
}

START_TEST(portions_respect_the_grain_queues_the_tile_count_and_the_serial_order)
{
    const struct {
        const char *more;
        spl_options options;
        int64_t gpus;
        size_t tiles;
    } cases[] = {{", 'grain': 32000", {0}, 2, 2},
                 {", 'queue': 1", {0}, 1, 1},
                 {", 'gpu': 2", {.tiles = 8}, 1, 8},
                 {"", {.tiles = 1}, 1, 1},
                 {"", {.tiles = 3}, 3, 3},
                 {"", {.tiles = 10}, 4, 10},
                 {"", {.order = SPL_ORDER_SERIAL}, 1, 1}};
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        spl_plan *plan = plan_of_loop(cases[c].more, cases[c].options);
        ck_assert_int_eq(__builtin_popcount(gpus_of(plan, 2)), cases[c].gpus);
        ck_assert_uint_eq(steps_of_kind(plan, SPLI_STEP_CALL), cases[c].tiles);
        ck_assert_uint_eq(plan->loops.count, 1);
        ck_assert_uint_eq(plan->loops.at[0].tiles, cases[c].tiles);
        spl_plan_destroy(plan);
    }
}
END_TEST

START_TEST(portions_run_at_once_though_a_task_must_follow_them_and_take_turns_to_accumulate)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = pinned_buffer(g, 4096 * US), sum = pinned_buffer(g, 8);
    const spl_task up = spl_h2d(g, x);
    const spl_task loop = spl_call(g, MOVING(4096, .loop = spl_items(4096)), spl_inout(spl_each(x, US)));
    const spl_task clear = spl_fill(g, sum, 0);
    spl_after(g, clear, loop);
    spl_after(g, clear, up);
    const spl_task total = spl_call(g, MOVING(40, .loop = spl_items(4096)), spl_in(spl_each(x, US)), spl_accum(sum));
    spl_d2h(g, sum);
    spl_plan *plan = plan_on(g, four_gpus(HAS_PEER), (spl_options){0});
    ck_assert_uint_eq(gpus_of(plan, up.id) & gpus_of(plan, loop.id) & gpus_of(plan, total.id), 15);
    ck_assert_int_le(plan->makespan_ns, 1200 * US);
    destroy(g, plan);
}
END_TEST

START_TEST(pieces_follow_their_claims_and_add_up_to_the_transfer)
{
    const spli_box ends[] = {spli_flat_box(7, 450), spli_flat_box(0, 450)};
    spli_box tiles[] = {{0, 50, 2, 100, 1, 0}, {200, 50, 2, 100, 1, 0}, {0, 50, 2, 100, 1, 0}, {250, 50, 2, 100, 1, 0}};
    spli_boxes pieces = {0};
    ck_assert(spli_divide_transfer(ends, 1, &(spli_boxes){tiles, 4, 4}, 1, &pieces));
    const spli_box expected[] = {tiles[0], tiles[1], tiles[3], {50, 50, 2, 100, 1, 0}, spli_flat_box(400, 50)};
    ck_assert_uint_eq(pieces.count, 10);
    for (size_t p = 0; p < 5; p++) {
        pieces.at[2 * p].offset -= 7;
        ck_assert_int_eq(spli_compare_boxes(&pieces.at[2 * p], &expected[p]), 0);
        ck_assert_int_eq(spli_compare_boxes(&pieces.at[2 * p + 1], &expected[p]), 0);
    }
    spli_clear(&pieces);
}
END_TEST

static spl_plan *plan_by_cache(spli_plan_cache *cache, int items)
{
    spl_graph *g = sweeps_graph(0, items, 1, items / 100, "");
    const spl_machine machine = four_gpus(HAS_PEER);
    spli_request request = {.machine = &machine, .options.flags = SPL_VERIFY};
    spli_problem priced;
    assert_ok(spli_graph_program(g, &request.program));
    assert_ok(spli_problem_create(&request, &priced));
    request.costs = priced.costs;
    request.host_kinds = priced.host_kinds;
    spl_plan *plan;
    assert_ok(spli_plan_with_cache(cache, &request, 0, &plan));
    spli_problem_free(&priced);
    spli_program_release(request.program);
    spl_graph_destroy(g);
    return plan;
}

START_TEST(the_cache_spreads_a_graph_of_another_size_by_its_recipe)
{
    spli_plan_cache cache;
    spli_plan_cache_init(&cache);
    const int sizes[] = {100000, 100000, 80000, 120000};
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        spl_plan *plan = plan_by_cache(&cache, sizes[s]);
        ck_assert_int_le(plan->makespan_ns, sizes[s] * 10 / 4 * 110 / 100);
        ck_assert_double_eq_tol((double)plan->one_gpu_ns, sizes[s] * 10.0, sizes[s] * 0.5);
        spl_plan_destroy(plan);
    }
    ck_assert_int_eq(cache.searches, 1);
    ck_assert_int_eq(cache.copies, 1);
    spli_plan_cache_free(&cache);
}
END_TEST

SUITE(transfers_go_with_their_tasks_and_forced_tasks_stay, one_gpu_keeps_a_graph_that_would_gain_under_two_percent,
      results_that_fit_only_together_fit_and_more_are_refused, a_transposition_is_spread_unless_its_copies_are_too_many,
      portions_respect_the_grain_queues_the_tile_count_and_the_serial_order,
      portions_run_at_once_though_a_task_must_follow_them_and_take_turns_to_accumulate,
      pieces_follow_their_claims_and_add_up_to_the_transfer, the_cache_spreads_a_graph_of_another_size_by_its_recipe)
