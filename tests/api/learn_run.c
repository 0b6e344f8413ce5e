/* Learning through spl_measure(), on the simulated driver's clock, whose link moves 50 GB/s. */
#include "plan/plan.h"
#include "support/gpu.h"

static void do_nothing(const sim_launch *launch)
{
    (void)launch;
}

static int64_t as_long_as_asked(const sim_launch *launch)
{
    return *(const int *)launch->params[0] * INT64_C(1000);
}

static const sim_kernel busy = {
    .name = "busy", .run = do_nothing, .param_count = 2, .param_bytes = {4, 8}, .duration_ns = as_long_as_asked};

static void add_busy(spl_graph *graph, int blocks, int threads, int us, spl_arg data)
{
    const spl_kernel_desc desc = {.fn = gpu_fn(&busy), .grid = spl_dim1(blocks), .block = spl_dim1(threads)};
    spl_kernel(graph, desc, spl_int(us), data);
}

START_TEST(costs_that_hang_on_a_scalar_reorder_the_jobs_here_and_in_later_plans)
{
    if (needs_simulator())
        return;
    enum { LARGE = 45000000, SMALL = 5000000 }; /* 900 and 100 us */
    spl_context *context = gpu_context();
    char *host = spl_host_alloc(LARGE);
    ck_assert_ptr_nonnull(host);
    spl_graph *graph = spl_graph_create();
    for (int job = 0; job < 2; job++) {
        const spl_region x = spl_buffer(graph, .bytes = job ? SMALL : LARGE, .host = host);
        spl_h2d(graph, x);
        add_busy(graph, 4096, 256, job ? 900 : 100, spl_inout(spl_range(x, 0, 4)));
    }
    spl_run *run = NULL;
    assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    assert_ok(spl_measure(run));
    ck_assert_double_eq_tol(spl_plan_makespan_us(spl_run_plan(run)), 1100, 40);
    ck_assert_double_eq_tol(spl_context_machine(context)->h2d.gb_per_s, 50, 1.5);

    spl_plan *later = NULL;
    assert_ok(spl_plan_create(graph, spl_context_machine(context), NULL, 0, &later));
    ck_assert_double_eq_tol(spl_plan_makespan_us(later), 1100, 40);
    spl_plan_destroy(later);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    spl_host_free(host);
    spl_context_destroy(context);
}
END_TEST

START_TEST(narrow_chains_stay_side_by_side_and_are_predicted_at_the_limit_of_the_sms)
{
    if (needs_simulator())
        return;
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    for (int chain = 0; chain < 64; chain++) {
        const spl_region x = spl_buffer(graph, .bytes = 256);
        for (int link = 0; link < 16; link++)
            add_busy(graph, 8, 1024, 998, link ? spl_inout(x) : spl_out(x));
    }
    spl_run *run = NULL;
    assert_ok(spl_prepare(context, graph, &(spl_options){.streams = 1}, sizeof(spl_options), &run));
    assert_ok(spl_measure(run));
    spl_plan *plan = NULL;
    assert_ok(spl_plan_create(graph, spl_context_machine(context), NULL, 0, &plan));
    ck_assert_uint_ge(plan->streams.count, 16);
    ck_assert_double_eq_tol(spl_plan_makespan_us(plan), 1024 * 8 * 998 / 132.0, 6000);
    spl_plan_destroy(plan);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    spl_context_destroy(context);
}
END_TEST

SUITE(costs_that_hang_on_a_scalar_reorder_the_jobs_here_and_in_later_plans,
      narrow_chains_stay_side_by_side_and_are_predicted_at_the_limit_of_the_sms)
