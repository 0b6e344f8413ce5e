/* Runs that are launched again, on the simulated driver's clock. */
#include "cuda/rig.h"
#include "cuda/run.h"

enum { JOBS = 6, JOB_BYTES = 2 << 20, KERNEL_US = 400 };

static double slowdown = 1;

static void count_up(const sim_launch *launch)
{
    ++**(int *const *)launch->params[1];
}

static int64_t as_long_as_asked(const sim_launch *launch)
{
    return (int64_t)(*(const int *)launch->params[0] * 1000.0 * slowdown);
}

static const sim_kernel busy = {
    .name = "busy", .run = count_up, .param_count = 2, .param_bytes = {4, 8}, .duration_ns = as_long_as_asked};

typedef struct {
    spl_context *context;
    int *host;
    spl_graph *graph;
    spl_region last;
    spl_run *run;
} jobs;

static int *counter_of(const jobs *j, int job)
{
    return j->host + (size_t)job * JOB_BYTES / sizeof(int);
}

/* The long kernels come last, and should come first. */
static jobs declare_jobs(uint64_t flags)
{
    jobs j = {.context = gpu_context(), .host = spl_host_alloc((size_t)JOBS * JOB_BYTES), .graph = spl_graph_create()};
    for (int job = 0; job < JOBS; job++) {
        *counter_of(&j, job) = 0;
        const bool is_long = job >= JOBS / 2;
        j.last = spl_buffer(j.graph, .bytes = is_long ? 4 : JOB_BYTES, .host = counter_of(&j, job), .flags = flags);
        const spl_region counter = spl_range(j.last, 0, 4);
        const spl_kernel_desc desc = {.fn = gpu_fn(&busy), .grid = spl_dim1(4096), .block = spl_dim1(1024)};
        spl_h2d(j.graph, j.last);
        spl_kernel(j.graph, desc, spl_int(is_long ? KERNEL_US : 20), spl_inout(counter));
        spl_d2h(j.graph, counter);
    }
    return j;
}

static void prepare(jobs *j, spl_options options)
{
    j->run = rig_prepare(j->context, j->graph, options);
}

static void launch(const jobs *j, int times)
{
    for (int i = 0; i < times; i++)
        rig_launch_and_wait(j->run);
}

static void finish(jobs *j)
{
    assert_ok(spl_wait(j->run));
    for (int job = 0; job < JOBS; job++)
        ck_assert_int_eq(*counter_of(j, job), j->run->history.last_ticket);
    spl_run_destroy(j->run);
    spl_host_free(j->host);
    spl_context_destroy(j->context);
    slowdown = 1;
}

static double predicted_us(const jobs *j)
{
    return spl_plan_makespan_us(j->run->executable->plan);
}

START_TEST(the_second_launch_has_as_good_a_plan_as_a_measured_run_and_the_first_plan_lasts)
{
    if (needs_simulator())
        return;
    jobs j = declare_jobs(0);
    prepare(&j, (spl_options){0});
    const spl_plan *first = spl_run_plan(j.run);
    const double guessed_us = spl_plan_makespan_us(first);
    launch(&j, 2);
    const double learned_us = predicted_us(&j);
    ck_assert_double_gt(learned_us, 2 * guessed_us);
    launch(&j, 20);
    ck_assert_int_eq(j.run->revision.tries, 1);
    ck_assert_uint_eq(j.run->shown_plans.count, 1);
    ck_assert_double_eq(spl_plan_makespan_us(first), guessed_us);
    assert_ok(spl_measure(j.run));
    ck_assert_double_eq_tol(predicted_us(&j), learned_us, 0.03 * learned_us);
    ck_assert_uint_eq(j.run->shown_plans.count, 0);
    finish(&j);
}
END_TEST

START_TEST(a_measured_run_keeps_its_plan_until_its_costs_drift)
{
    if (needs_simulator())
        return;
    jobs j = declare_jobs(0);
    prepare(&j, (spl_options){0});
    assert_ok(spl_measure(j.run));
    const double measured_us = predicted_us(&j);
    slowdown = 1.05;
    launch(&j, 100);
    ck_assert_int_eq(j.run->revision.tries, 0);
    slowdown = 2;
    launch(&j, 100);
    ck_assert_double_eq_tol(predicted_us(&j), 2 * measured_us, 0.1 * measured_us);
    finish(&j);
}
END_TEST

static int note_address(const spl_frame *frame)
{
    void **seen = frame->user;
    const bool has_moved = *seen && *seen != frame->args[0];
    *seen = frame->args[0];
    return has_moved;
}

START_TEST(a_run_whose_addresses_the_application_may_know_keeps_its_plan)
{
    if (needs_simulator())
        return;
    for (int has_call = 0; has_call < 2; has_call++) {
        void *seen = NULL;
        jobs j = declare_jobs(has_call ? 0 : SPL_FIXED);
        if (has_call)
            spl_call(j.graph, SPL_CALLBACK(note_address, .user = (void *)&seen), spl_in(j.last));
        prepare(&j, (spl_options){0});
        const spl_plan *first = spl_run_plan(j.run);
        launch(&j, 10);
        ck_assert_uint_gt(spli_learned_count(spl_context_machine(j.context)->learned), 0);
        ck_assert_ptr_eq(spl_run_plan(j.run), first);
        finish(&j);
    }
}
END_TEST

START_TEST(a_call_keeps_no_plan_whose_addresses_do_not_last)
{
    if (needs_simulator())
        return;
    for (int is_kept = 0; is_kept < 2; is_kept++) {
        atomic_int open = 1;
        int x = 0;
        spl_data *data = is_kept ? spl_data_create(&x, sizeof x) : NULL;
        jobs j = declare_jobs(0);
        const spl_region more = spl_buffer(j.graph, .bytes = sizeof x, .host = &x, .flags = SPL_AUTO, .data = data);
        spl_call(j.graph, SPL_CALLBACK(rig_hold, .user = &open), spl_in(is_kept ? j.last : more));
        prepare(&j, (spl_options){0});
        const spl_plan *first = spl_run_plan(j.run);
        launch(&j, 10);
        ck_assert_ptr_ne(spl_run_plan(j.run), first);
        finish(&j);
        assert_ok(spl_data_destroy(data));
    }
}
END_TEST

START_TEST(a_launch_that_waits_for_the_application_does_not_block_the_next_ones)
{
    if (needs_simulator())
        return;
    atomic_int gate = 1;
    jobs j = declare_jobs(0);
    spl_host(j.graph, SPL_CALLBACK(rig_hold, .user = &gate, .cost = {.us = 1}));
    prepare(&j, (spl_options){.effort = SPL_THOROUGH}); /* which is too dear to repeat so soon */
    launch(&j, 2);
    ck_assert(j.run->revision.is_wanted);
    gate = 0;
    assert_ok(spl_launch(j.run, SPL_NO_STREAM, NULL));
    j.run->revision.launches = 1000000;
    const spl_plan *first = spl_run_plan(j.run);
    for (int i = 0; i < 12; i++)
        assert_ok(spl_launch(j.run, SPL_NO_STREAM, NULL));
    ck_assert_int_eq(j.run->revision.tries, 1);
    ck_assert_ptr_eq(spl_run_plan(j.run), first);
    gate = 1;
    assert_ok(spl_wait(j.run));
    j.run->revision.launches = 1000000;
    launch(&j, 1);
    ck_assert_ptr_ne(spl_run_plan(j.run), first);
    finish(&j);
}
END_TEST

START_TEST(a_new_plan_that_cannot_be_had_leaves_the_old_one_and_no_error)
{
    if (needs_simulator())
        return;
    jobs j = declare_jobs(0);
    prepare(&j, (spl_options){0});
    launch(&j, 1);
    const double guessed_us = predicted_us(&j);
    sim_fail_call("cuMemGetInfo", 1, CUDA_ERROR_OUT_OF_MEMORY);
    launch(&j, 1);
    ck_assert_str_eq(sim_failed_call(), "cuMemGetInfo");
    ck_assert_double_eq(predicted_us(&j), guessed_us);
    launch(&j, 100);
    ck_assert_double_gt(predicted_us(&j), 2 * guessed_us);
    finish(&j);
}
END_TEST

/* Memory that the run let go of could be taken by another thread or process, and the launch would fail. */
START_TEST(a_run_on_a_full_gpu_takes_its_new_plan_in_the_memory_that_it_has)
{
    if (needs_simulator())
        return;
    sim_set_memory(32 << 20);
    jobs j = declare_jobs(0);
    prepare(&j, (spl_options){0});
    launch(&j, 1);
    const double guessed_us = predicted_us(&j);
    size_t free_bytes = 0;
    assert_cuda(MemGetInfo(&free_bytes, &(size_t){0}));
    void *rest = gpu_alloc(free_bytes);
    const int64_t calls = sim_calls_of("cuMemFree") + sim_calls_of("cuMemAlloc");
    launch(&j, 1);
    ck_assert_double_gt(predicted_us(&j), 2 * guessed_us);
    ck_assert_int_eq(sim_calls_of("cuMemFree") + sim_calls_of("cuMemAlloc"), calls);
    gpu_free(rest);
    finish(&j);
}
END_TEST

SUITE(the_second_launch_has_as_good_a_plan_as_a_measured_run_and_the_first_plan_lasts,
      a_measured_run_keeps_its_plan_until_its_costs_drift,
      a_run_whose_addresses_the_application_may_know_keeps_its_plan, a_call_keeps_no_plan_whose_addresses_do_not_last,
      a_launch_that_waits_for_the_application_does_not_block_the_next_ones,
      a_new_plan_that_cannot_be_had_leaves_the_old_one_and_no_error,
      a_run_on_a_full_gpu_takes_its_new_plan_in_the_memory_that_it_has)
