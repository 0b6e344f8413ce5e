/* What four ideal GPUs are predicted to gain. */
#include "plan/spread/graphs.h"

#define LAYER (1024 * US)

/* Destroys the graph. */
static spl_plan *spread_plan(spl_graph *g, spl_machine machine, spl_options options)
{
    spl_plan *plan = plan_on(g, machine, options);
    ck_assert(follows_from_its_recipe(g, plan));
    spl_graph_destroy(g);
    return plan;
}

/* Over a machine that has only one. Destroys the graph. */
static void assert_gains(spl_graph *g, int way, spl_options options, double factor)
{
    spl_plan *one = plan_on(g, ideal_machine(), options), *four = plan_on(g, four_gpus(way), options);
    const double gain = (double)one->makespan_ns / (double)four->makespan_ns;
    ck_assert_msg(gain >= factor, "way %d gains %.2f, not %.2f", way, gain, factor);
    ck_assert_int_eq(four->one_gpu_ns, one->makespan_ns);
    ck_assert_int_eq(four->serial_ns, one->serial_ns);
    spl_plan_destroy(one);
    spl_plan_destroy(four);
    spl_graph_destroy(g);
}

/* Each GPU has 8 jobs: their longest stage 8 times, and all else once. */
START_TEST(equal_jobs_take_the_best_time)
{
    const job_shape shapes[] = {{32, 100, 300, 100, 0, 0, false},
                                {32, 300, 100, 100, 0, 0, false},
                                {32, 100, 100, 300, 0, 0, true},
                                {32, 100, 300, 100, 300, 0, false}};
    for (int way = 0; way < WAYS; way++)
        for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++) {
            spl_plan *plan = spread_plan(jobs_graph(way, shapes[s]), four_gpus(way), (spl_options){0});
            ck_assert_int_le(plan->makespan_ns, (shapes[s].common_us + 8 * 300 + 200) * US * 105 / 100);
            spl_plan_destroy(plan);
        }
}
END_TEST

START_TEST(unequal_jobs_are_balanced)
{
    for (int way = 0; way < BY_CALLS; way++)
        assert_gains(jobs_graph(way, (job_shape){21, 20, 100, 20, 0, 70, false}), way, (spl_options){0}, 3.8);
}
END_TEST

START_TEST(a_long_loop_with_a_halo_gains_whatever_holds_it_up)
{
    for (int way = 0; way < WAYS; way++)
        assert_gains(sweeps_graph(way, 1000000, 1, way % 3 * 4000 + 100, ""), way, (spl_options){0}, 3.8);
}
END_TEST

START_TEST(sweeps_stay_on_their_gpus_and_exchange_only_halos)
{
    enum { ITEMS = 100000, SWEEPS = 7, HALOS = 6 * 4 * SWEEPS };
    for (int way = 0; way < BY_CALLS; way++) {
        spl_plan *plan = spread_plan(sweeps_graph(way, ITEMS, SWEEPS, 2000, ""), four_gpus(way), (spl_options){0});
        int64_t bytes = 0;
        for (size_t s = 0; s < plan->steps.count; s++)
            if (plan->steps.at[s].kind == SPLI_STEP_H2D || plan->steps.at[s].kind == SPLI_STEP_PEER)
                bytes += spli_step_bytes(plan, &plan->steps.at[s]);
        ck_assert_int_le(bytes, 4 * ITEMS + HALOS);
        ck_assert_int_le(plan->makespan_ns * 37, plan->one_gpu_ns * 10);
        spl_plan_destroy(plan);
    }
}
END_TEST

START_TEST(sweeps_over_more_than_all_memory_go_in_stages)
{
    for (int way = 0; way < IS_AUTOMATIC; way++)
        assert_gains(sweeps_graph(way, 65536, 8, 400, ", 'grain': 1024"), way, (spl_options){.memory_bytes = 65536}, 3);
}
END_TEST

/* A kernel lasts twice as long as a tile's copy. */
START_TEST(a_tiled_cholesky_gains_threefold)
{
    for (int way = 0; way < WAYS; way++)
        for (int form = way & BY_CALLS ? WHOLE_MATRIX : 0; form < MATRIX_FORMS; form++)
            assert_gains(cholesky_graph(way, (matrix_form)form, 8, 17), way, (spl_options){0}, 3);
}
END_TEST

START_TEST(a_tiled_product_gains)
{
    for (int way = 0; way < BY_CALLS; way++)
        assert_gains(product_graph(way, (matrix_form)(way % MATRIX_FORMS), 6, 17), way, (spl_options){0}, 3.6);
}
END_TEST

/* Of the 16 layers, 4.2 fit one GPU. With the long kernels, one GPU would hide its uploads. */
START_TEST(kept_layers_that_fit_only_together_need_no_upload)
{
    for (int way = 0; way < WAYS; way++)
        for (int work_us = 100; work_us <= 3000; work_us *= 30) {
            spl_plan *plan = spread_plan(layers_graph(way, 16, LAYER, work_us), four_gpus(way),
                                         (spl_options){.memory_bytes = 42 * LAYER / 10});
            ck_assert_int_eq(spli_moved_bytes(plan, SPLI_UP), (way & HAS_PEER ? 1 : 4) * 10 * US); /* the state */
            ck_assert_int_le(plan->makespan_ns, (16 * work_us + 80) * US);
            spl_plan_destroy(plan);
        }
}
END_TEST

/* A GPU holds a small layer and a large one, but not two large ones. Each is read twice. */
START_TEST(unequal_layers_that_only_just_fit_need_no_upload)
{
    enum { LAYERS = 8 };
    spl_graph *g = spl_graph_create();
    spl_data *data[LAYERS];
    spl_region layers[LAYERS];
    const spl_region state = spl_buffer(g, .bytes = 256);
    spl_fill(g, state, 0);
    for (int i = 0; i < LAYERS; i++) {
        const int64_t bytes = (i < LAYERS / 2 ? 3 : 5) * LAYER;
        data[i] = spl_data_create((const void *)(uintptr_t)((i + 1) * 8 * LAYER), bytes);
        layers[i] = spl_buffer(g, .bytes = (size_t)bytes, .data = data[i], .flags = SPL_AUTO | SPL_PINNED);
    }
    for (int i = 0; i < 2 * LAYERS; i++)
        spl_call(g, COSTING(100, .flags = SPL_MOVABLE), spl_in(layers[i % LAYERS]), spl_inout(state));
    spl_plan *plan = spread_plan(g, four_gpus(HAS_PEER), (spl_options){.memory_bytes = 81 * LAYER / 10});
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_UP), 0);
    spl_plan_destroy(plan);
    for (int i = 0; i < LAYERS; i++)
        spl_data_destroy(data[i]);
}
END_TEST

START_TEST(no_more_gpus_are_used_than_gain)
{
    spl_machine machine = four_gpus(HAS_PEER);
    const job_shape uploads = {32, 300, 100, 100, 0, 0, false};
    for (int rate = 1; rate <= 2; rate++) {
        machine.host_gb_per_s = rate;
        spl_plan *plan = spread_plan(jobs_graph(0, uploads), machine, (spl_options){0});
        ck_assert_int_eq(spl_plan_gpus(plan), rate);
        ck_assert_int_eq(plan->makespan_ns, (32 * 300 / rate + 200) * US);
        ck_assert_int_eq(plan->one_gpu_ns, rate > 1 ? 9800 * US : 0);
        spl_plan_destroy(plan);
    }
    spl_plan *plan = spread_plan(layers_graph(0, 16, LAYER, 100), machine, (spl_options){.memory_bytes = 9 * LAYER});
    ck_assert_int_eq(spl_plan_gpus(plan), 2);
    spl_plan_destroy(plan);
}
END_TEST

SUITE(equal_jobs_take_the_best_time, unequal_jobs_are_balanced, a_long_loop_with_a_halo_gains_whatever_holds_it_up,
      sweeps_stay_on_their_gpus_and_exchange_only_halos, sweeps_over_more_than_all_memory_go_in_stages,
      a_tiled_cholesky_gains_threefold, a_tiled_product_gains, kept_layers_that_fit_only_together_need_no_upload,
      unequal_layers_that_only_just_fit_need_no_upload, no_more_gpus_are_used_than_gain)
