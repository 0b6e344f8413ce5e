/* Whole searches for graphs that need far more memory as declared than they have to. All times are predicted. */
#include "graph/graph.h"
#include "plan/choose/saving.h"
#include "plan/choose/tilings.h"
#include "plan/common.h"
#include "plan/emit/issuing.h"

#define H200 (*spli_builtin_machine("h200"))
#define MB ((int64_t)1000000)

/* Destroys the graph. The time over the lower bound. */
static double excess_within(spl_graph *g, int64_t budget_bytes)
{
    spl_plan *plan = plan_on(g, H200, (spl_options){.memory_bytes = (size_t)budget_bytes});
    const double excess = (double)plan->makespan_ns / (double)plan->lower_bound_ns;
    ck_assert(follows_from_its_recipe(g, plan));
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
    return excess;
}

static spl_region through_a_kernel(spl_graph *g, spl_region from, int64_t us)
{
    const spl_region to = pinned_buffer(g, from.bytes);
    spl_call(g, COSTING(us, .name = "stage"), spl_in(from), spl_out(to));
    return to;
}

START_TEST(jobs_that_are_declared_stage_by_stage_take_turns)
{
    enum { JOBS = 64 };
    spl_graph *g = spl_graph_create();
    spl_region data[JOBS];
    for (int job = 0; job < JOBS; job++)
        spl_h2d(g, data[job] = pinned_buffer(g, 100 * MB));
    for (int i = 0; i < 3 * JOBS; i++)
        data[i % JOBS] = through_a_kernel(g, data[i % JOBS], 6000);
    for (int job = 0; job < JOBS; job++)
        spl_d2h(g, data[job]);
    ck_assert_double_lt(excess_within(g, 400 * MB), 1.02);
}
END_TEST

START_TEST(batches_that_add_to_one_gradient_take_turns)
{
    enum { BATCHES = 16, LAYERS = 8 };
    spl_graph *g = spl_graph_create();
    const spl_region gradient = pinned_buffer(g, 10 * MB);
    spl_region data[BATCHES][LAYERS + 1];
    spl_fill(g, gradient, 0);
    for (int b = 0; b < BATCHES; b++) {
        spl_h2d(g, data[b][0] = pinned_buffer(g, 100 * MB));
        for (int layer = 0; layer < LAYERS; layer++)
            data[b][layer + 1] = through_a_kernel(g, data[b][layer], 500);
    }
    for (int b = 0; b < BATCHES; b++)
        for (int layer = LAYERS; layer--;)
            spl_call(g, COSTING(1000, .name = "back"), spl_in(data[b][layer + 1]), spl_inout(data[b][layer]),
                     spl_inout(gradient));
    spl_d2h(g, gradient);
    ck_assert_double_lt(excess_within(g, 2000 * MB), 1.02);
}
END_TEST

START_TEST(a_long_chain_of_kernels_leaves_the_old_memory_to_the_next_upload)
{
    spl_graph *g = spl_graph_create();
    for (int job = 0; job < 64; job++) {
        spl_region data = pinned_buffer(g, 100 * MB);
        spl_h2d(g, data);
        for (int i = 0; i < 32; i++)
            data = through_a_kernel(g, data, 62);
        spl_d2h(g, data);
    }
    ck_assert_double_lt(excess_within(g, 601 * MB), 1.05);
}
END_TEST

START_TEST(thousands_of_loops_stay_whole_where_tiles_could_gain_nothing)
{
    enum { LOOPS = 4000, TOKENS = 8192 };
    spl_graph *g = spl_graph_create();
    spl_region x = pinned_buffer(g, 64 * MIB);
    spl_h2d(g, x);
    for (int loop = 0; loop < LOOPS; loop++) {
        const spl_region weights = pinned_buffer(g, 96 * MIB), y = pinned_buffer(g, 64 * MIB);
        spl_h2d(g, weights);
        spl_call(g, COSTING(1920, .loop = spl_items(TOKENS)), spl_in(spl_each(x, 8192)), spl_in(weights),
                 spl_out(spl_each(y, 8192)));
        x = y;
    }
    spl_d2h(g, x);
    spl_plan *plan = plan_on(g, H200, (spl_options){.memory_bytes = 1000 * MB});
    ck_assert_uint_eq(plan->steps.count, 2 * LOOPS + 2);
    ck_assert_int_lt(plan->makespan_ns, plan->lower_bound_ns * 102 / 100);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* Over 8192 rows, with a halo of one. Each `saved`-th sweep is downloaded into a slice of its own. */
static spl_graph *sweeps(int count, int64_t bytes, int64_t us, int saved)
{
    enum { ROWS = 8192 };
    spl_graph *g = spl_graph_create();
    const spl_region grids[] = {pinned_buffer(g, bytes), pinned_buffer(g, bytes)};
    const spl_region history = pinned_buffer(g, count / saved * bytes);
    spl_h2d(g, grids[0]);
    for (int i = 0; i < count; i++) {
        const spl_region from = spl_each(grids[i % 2], bytes / ROWS), to = grids[!(i % 2)];
        spl_call(g, COSTING(us, .loop = spl_items(ROWS)), spl_in(spl_halo(from, 1, 1)),
                 spl_out(spl_each(to, bytes / ROWS)));
        if (i % saved == saved - 1)
            spl_download(g, spl_range(history, i / saved * bytes, bytes), to);
    }
    return g;
}

START_TEST(a_time_loop_runs_out_of_core_at_nearly_full_speed)
{
    static const int counts[] = {40, 100, 500};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        spl_graph *g = sweeps(counts[i], 4096 * MIB, 2147, counts[i]);
        spl_plan *plan = plan_on(g, H200, (spl_options){.memory_bytes = 2000 * MB});
        ck_assert(plan->recipe.tiling.skewed);
        ck_assert_int_lt(plan->makespan_ns, plan->unbounded_ns * 5 / 4);
        spl_plan_destroy(plan);
        spl_graph_destroy(g);
    }
}
END_TEST

/* If a sweep's result shares its memory with those of later sweeps, they wait for its download: 1.7 times the time. */
START_TEST(out_of_core_the_sweeps_go_on_while_a_snapshot_is_downloaded)
{
    spl_graph *g = sweeps(50, 256 * MIB, 500, 10);
    const int64_t roomy_ns = makespan_on(g, H200, (spl_options){.memory_bytes = 140000 * MB});
    ck_assert_int_lt(makespan_on(g, H200, (spl_options){.memory_bytes = 250 * MB}), roomy_ns * 105 / 100);
    spl_graph_destroy(g);
}
END_TEST

/* Each loop by itself would have 29 tiles, and pay for them. */
START_TEST(jobs_that_overlap_each_other_get_only_the_tiles_that_memory_needs)
{
    enum { JOBS = 200 };
    spl_graph *g = spl_graph_create();
    for (int job = 0; job < JOBS; job++) {
        const spl_region x = pinned_buffer(g, 64 * MB), y = pinned_buffer(g, 64 * MB);
        spl_h2d(g, x);
        spl_call(g, COSTING(1000, .loop = spl_items(16 * MB)), spl_in(spl_each(x, 4)), spl_out(spl_each(y, 4)));
        spl_d2h(g, y);
    }
    spl_plan *plan = plan_on(g, H200, (spl_options){.memory_bytes = 100 * MB});
    ck_assert_uint_le(steps_of_kind(plan, SPLI_STEP_CALL), (size_t)8 * JOBS);
    ck_assert_int_lt(plan->makespan_ns, makespan_on(g, H200, (spl_options){0}) * 101 / 100);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* One loop that reads a hundred columns, and writes one. */
static spl_graph *table_scan(int64_t items, int64_t us)
{
    enum { COLUMNS = 100 };
    spl_graph *g = spl_graph_create();
    spl_arg args[COLUMNS + 1];
    spl_region column;
    for (int c = 0; c < COLUMNS; c++) {
        spl_h2d(g, column = pinned_buffer(g, 4 * items));
        args[c] = spl_in(spl_each(column, 4));
    }
    args[COLUMNS] = spl_out(spl_each(column = pinned_buffer(g, 4 * items), 4));
    const spl_callback_desc loop = COSTING(us, .loop = spl_items(items));
    spl_call_add(g, &loop, sizeof loop, args, COLUMNS + 1);
    spl_d2h(g, column);
    return g;
}

/* The slices have 250 kB. One by one they would take 7 us each, for 4.5 us of data. */
START_TEST(the_slices_of_many_columns_go_up_together)
{
    spl_graph *g = table_scan(2 * MB, 5000);
    spl_plan *plan = plan_on(g, H200, (spl_options){.tiles = 32, .memory_bytes = 100 * MB});
    ck_assert(plan->recipe.merged && follows_from_its_recipe(g, plan));
    ck_assert_int_lt(plan->makespan_ns, 17000 * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* With all the memory they want, the brief kernels are issued first, and the downloads end 9% later. */
START_TEST(a_roomy_budget_is_no_slower_than_none)
{
    spl_graph *g = spl_graph_create();
    const spl_region table = pinned_buffer(g, 100 * MB);
    spl_h2d(g, table);
    for (int i = 0; i < 2000; i++) {
        const spl_region result = pinned_buffer(g, MB);
        spl_call(g, SPL_CALLBACK(do_nothing, .cost = {.us = 10, .sms = 8}), spl_in(table), spl_out(result));
        spl_d2h(g, result);
    }
    ck_assert_double_lt(excess_within(g, 8000 * MB), 1.02);
}
END_TEST

/* With a hundred copies a tile, tiles are few, and only tapered ones come within 2%. The fastest plan takes 4.8 GB. */
START_TEST(a_plan_in_less_memory_tapers_if_the_fastest_does)
{
    spl_graph *g = table_scan(20 * MB, 50000);
    spl_plan *plan = plan_on(g, H200, (spl_options){0});
    ck_assert(plan->recipe.tiling.tapered);
    ck_assert_int_lt(spli_arena_bytes(plan), 1200 * MB);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_huge_tiling_is_placed_again_only_if_that_may_pay)
{
    const spli_problem quick = {0}, thorough = {.options.effort = SPL_THOROUGH};
    spli_tiling_result result = {.ns = 1100 * MB, .ordered_ns = 1000 * MB, .nodes = 1 << 20, .placements = 1};
    ck_assert(spli_is_placed_well(&quick, &result));
    ck_assert(!spli_is_placed_well(&thorough, &result));
    result.ns = 2000 * MB;
    ck_assert(!spli_is_placed_well(&quick, &result));
    result.placements = 2;
    ck_assert(spli_is_placed_well(&quick, &result));
}
END_TEST

START_TEST(with_no_budget_a_plan_leaves_the_memory_that_gains_nothing)
{
    spl_graph *g = sweeps(400, 256 * MIB, 500, 10);
    spl_plan *plan = plan_on(g, H200, (spl_options){0});
    ck_assert_int_le(spli_arena_bytes(plan), 4 * 1024 * MIB);
    ck_assert_int_le(plan->makespan_ns, makespan_on(g, H200, (spl_options){.memory_bytes = 140000 * MB}) * 102 / 100);
    ck_assert(plan->recipe.memory_share > 0 && follows_from_its_recipe(g, plan));
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* Such a search starts from the fastest plan's count, and ends there. */
START_TEST(a_search_in_less_memory_ends_with_the_first_tiling_that_is_as_fast)
{
    spl_graph *g = sweeps(10, 4096 * MIB, 2147, 10);
    spli_request request = {.machine = spli_builtin_machine("h200")};
    assert_ok(spli_graph_program(g, &request.program));
    spli_problem problem;
    spli_loops loops;
    assert_ok(spli_problem_create(&request, &problem));
    ck_assert(spli_find_loops(&problem, &loops));
    spli_evaluator *evaluator = spli_evaluator_create(&problem, &loops);
    spli_findings fastest, in_less;
    assert_ok(spli_search_tilings(&problem, &loops, evaluator, INT64_MAX, &fastest));
    ck_assert(spli_choose_issuing(&problem, SPLI_ANY_ISSUING, fastest.best));
    spli_saving saving = spli_start_saving(&problem, &fastest);
    const spli_problem tight = spli_with_memory_share(&problem, 0.025);
    spli_evaluator_rebudget(evaluator, &tight);
    assert_ok(spli_search_for_goal(&tight, &loops, evaluator, saving.most_nodes, &saving.goal, &in_less));
    ck_assert(spli_meets_goal(&in_less));
    ck_assert_int_eq(in_less.all_nodes, (int64_t)in_less.last_nodes);
    spl_plan_destroy(fastest.best);
    spl_plan_destroy(in_less.best);
    spli_evaluator_destroy(evaluator);
    spli_loops_free(&loops);
    spli_problem_free(&problem);
    spli_program_release(request.program);
    spl_graph_destroy(g);
}
END_TEST

/* 30 sweeps over 2 GiB, which copy their result back or else swap the grids. */
static int64_t arena_bytes_of_sweeps(int64_t rows_before, int64_t rows_after, bool copies_back)
{
    enum { ROWS = 16384, ROW = 128 << 10, SWEEPS = 30 };
    spl_graph *g = spl_graph_create();
    const spl_region grids[] = {pinned_buffer(g, (int64_t)ROWS * ROW), pinned_buffer(g, (int64_t)ROWS * ROW)};
    spl_h2d(g, grids[0]);
    for (int i = 0; i < SWEEPS; i++) {
        const int from = copies_back ? 0 : i % 2;
        spl_call(g, COSTING(1074, .loop = spl_items(ROWS), .flags = SPL_CAPTURABLE),
                 spl_in(spl_halo(spl_each(grids[from], ROW), rows_before, rows_after)),
                 spl_out(spl_each(grids[!from], ROW)));
        if (copies_back)
            spl_d2d(g, grids[0], grids[1]);
    }
    spl_d2h(g, grids[0]);
    spl_plan *plan = plan_on(g, H200, (spl_options){0});
    const int64_t bytes = spli_arena_bytes(plan);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
    return bytes;
}

/* The fastest plans take 65 GB, and the ideal count of skewed tiles is too slow with its copies. */
START_TEST(time_loops_save_memory_with_fewer_bands_or_with_a_replay)
{
    ck_assert_int_le(arena_bytes_of_sweeps(3, 0, false), 1024 * MIB);
    ck_assert_int_le(arena_bytes_of_sweeps(1, 1, true), 4096 * MIB);
}
END_TEST

static spl_graph *one_loop(int64_t bytes, int64_t us, uint64_t flags)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = (size_t)bytes, .flags = flags);
    spl_h2d(g, x);
    spl_call(g, COSTING(us, .loop = spl_items(bytes / 4), .flags = SPL_CAPTURABLE), spl_inout(spl_each(x, 4)));
    spl_d2h(g, x);
    return g;
}

START_TEST(a_large_pageable_array_is_staged_after_the_search)
{
    spl_graph *g = one_loop(16000 * MB, 16000, SPL_PAGEABLE);
    ck_assert_double_lt(excess_within(g, 2000 * MB), 1.02);
}
END_TEST

START_TEST(the_last_uploads_do_not_queue_for_threads_behind_the_downloads)
{
    spl_graph *g = one_loop(8 * MIB, 150, SPL_PAGEABLE);
    spl_plan *plan = plan_on(g, H200, (spl_options){.tiles = 12});
    ck_assert_int_lt(plan->makespan_ns, plan->lower_bound_ns * 115 / 100);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

static void assert_count_is_near_the_best(spl_graph *g, size_t effort)
{
    const int64_t ns = makespan_on(g, H200, (spl_options){.effort = effort});
    for (size_t tiles = 1; tiles <= 128; tiles += 1 + tiles / 4)
        ck_assert_int_le(ns, makespan_on(g, H200, (spl_options){.tiles = tiles}) * 102 / 100);
    spl_graph_destroy(g);
}

START_TEST(the_chosen_tile_count_is_within_two_percent_of_a_sweep)
{
    for (int64_t mib = 16; mib <= 1024; mib *= 4)
        for (int64_t us_a_mib = 2; us_a_mib <= 200; us_a_mib *= 10)
            assert_count_is_near_the_best(one_loop(mib * MIB, mib * us_a_mib, SPL_PINNED), SPL_QUICK);
    assert_count_is_near_the_best(one_loop(MIB, 19, SPL_PINNED), SPL_QUICK);
    assert_count_is_near_the_best(one_loop(MIB / 4, 5, SPL_PAGEABLE), SPL_QUICK);
    assert_count_is_near_the_best(one_loop(2 * MIB, 76, SPL_PINNED), SPL_THOROUGH);
    assert_count_is_near_the_best(one_loop(16 * MIB, 150, SPL_PAGEABLE), SPL_THOROUGH);
}
END_TEST

SUITE(the_slices_of_many_columns_go_up_together, a_roomy_budget_is_no_slower_than_none,
      out_of_core_the_sweeps_go_on_while_a_snapshot_is_downloaded,
      jobs_that_overlap_each_other_get_only_the_tiles_that_memory_needs,
      a_plan_in_less_memory_tapers_if_the_fastest_does, a_huge_tiling_is_placed_again_only_if_that_may_pay,
      a_search_in_less_memory_ends_with_the_first_tiling_that_is_as_fast,
      jobs_that_are_declared_stage_by_stage_take_turns, batches_that_add_to_one_gradient_take_turns,
      a_long_chain_of_kernels_leaves_the_old_memory_to_the_next_upload,
      thousands_of_loops_stay_whole_where_tiles_could_gain_nothing, a_time_loop_runs_out_of_core_at_nearly_full_speed,
      with_no_budget_a_plan_leaves_the_memory_that_gains_nothing, a_large_pageable_array_is_staged_after_the_search,
      time_loops_save_memory_with_fewer_bands_or_with_a_replay,
      the_last_uploads_do_not_queue_for_threads_behind_the_downloads,
      the_chosen_tile_count_is_within_two_percent_of_a_sweep)
