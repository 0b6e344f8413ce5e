/* Nothing is lost, and after a failure nothing stale is used. */
#include "cuda/model.h"
#include "cuda/run.h"

START_TEST(handles_runs_and_the_context_may_go_in_any_order)
{
    static const char *const orders[] = {"drc", "dcr", "rdc", "rcd", "cdr", "crd"};
    for (size_t o = 0; o < sizeof orders / sizeof *orders; o++) {
        const sim_objects before = sim_count().live;
        model *m = model_create(o % 2);
        spl_context *context = model_context(TIGHT_BYTES);
        spl_run *run = model_submit(m, context, FORWARD);
        for (const char *next = orders[o]; *next; next++) {
            if (*next == 'd')
                model_destroy(m);
            else if (*next == 'r')
                spl_run_destroy(run);
            else
                spl_context_destroy(context);
        }
        ck_assert_int_eq(sim_count().live.device_bytes, before.device_bytes);
    }
}
END_TEST

START_TEST(trimming_or_closing_brings_written_data_home)
{
    model *m = model_create(true);
    spl_context *context = model_context(0);
    spl_run *run = model_submit(m, context, FORWARD);
    spl_context_trim(context);
    ck_assert(model_is_home(m));
    ck_assert_int_eq(device_bytes_of(context), 0);
    model_launch(m, run);
    spl_run_destroy(run);
    ck_assert(!model_is_home(m));
    spl_context_destroy(context);
    ck_assert(model_is_home(m));
    model_destroy(m);
}
END_TEST

START_TEST(measuring_and_rebinding_plan_again_and_lose_nothing)
{
    model *m = model_create(true), *pageable = model_create(false);
    spl_context *context = model_context(TIGHT_BYTES);
    spl_graph *graph = spl_graph_create();
    const spl_region weights = spl_buffer(graph, .bytes = WEIGHT_BYTES, .host = m->weights, .flags = SPL_AUTO);
    declare_pass(graph, weights, spl_buffer(graph, .data = m->state_data), FORWARD);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    model_launch(m, run);
    assert_ok(spl_rebind(run, weights, pageable->weights, NULL));
    model_launch(m, run);
    ck_assert_int_gt(spli_staging_bytes(spl_run_plan(run)), 0);
    assert_ok(spl_measure(run));
    model_count_pass(m);
    model_launch(m, run);
    spl_run_destroy(run);
    model_destroy(m);
    model_destroy(pageable);
    spl_context_destroy(context);
}
END_TEST

enum { PART_INTS = 1 << 12, PART_BYTES = PART_INTS * sizeof(int), PARTS = 8, PASSES = 12 };

static void increment_part(const sim_launch *launch)
{
    int *ints = *(int *const *)launch->params[0];
    for (int i = 0; i < PART_INTS; i++)
        ints[i]++;
}

static int64_t half_a_millisecond(const sim_launch *launch)
{
    (void)launch;
    return 500000;
}

static const sim_kernel slow_increment = {.name = "slow_increment",
                                          .run = increment_part,
                                          .param_count = 1,
                                          .param_bytes = {8},
                                          .duration_ns = half_a_millisecond};

/* The costs are guesses at first, so the run takes a new plan by itself. */
START_TEST(planning_again_for_learned_costs_loses_nothing)
{
    if (needs_simulator())
        return;
    int *ints = rig_pinned((size_t)PARTS * PART_INTS, 0);
    spl_data *data = spl_data_create(ints, (int64_t)PARTS * PART_BYTES);
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .data = data);
    const spl_kernel_desc desc = {.fn = gpu_fn(&slow_increment), .grid = spl_dim1(1), .block = spl_dim1(1)};
    for (int64_t at = 0; at < x.bytes; at += PART_BYTES)
        spl_kernel(graph, desc, spl_inout(spl_range(x, at, PART_BYTES)));
    spl_run *run = rig_prepare(context, graph, (spl_options){.memory_bytes = 5 * (size_t)PART_BYTES});
    const spl_plan *first = spl_run_plan(run);
    ck_assert_uint_gt(first->owed.count, 0);
    for (int pass = 0; pass < PASSES; pass++)
        rig_launch_and_wait(run);
    ck_assert_ptr_ne(spl_run_plan(run), first);
    assert_ok(spl_data_destroy(data));
    rig_expect(ints, (size_t)PARTS * PART_INTS, 0, 1, PASSES);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(ints);
}
END_TEST

static void assert_lost(spl_status status)
{
    ck_assert_int_eq(status, SPL_TASK_FAILED);
    assert_contains(spl_error(), "was lost in the failure of a launch");
}

static void start_over(model *m)
{
    memcpy(m->state, m->expected, LAYER_BYTES);
    assert_ok(spl_data_changed(m->state_data));
}

START_TEST(a_failed_writer_stops_other_runs_and_its_data_is_lost_until_it_is_changed)
{
    model *m = model_create(true);
    atomic_int gate = 0;
    spl_context *context = model_context(0);
    spl_graph *graph = model_graph(m, FORWARD);
    spl_host(graph, SPL_CALLBACK(rig_hold, .user = &gate));
    spl_run *failing = rig_prepare(context, graph, (spl_options){0});
    spl_run *other = rig_prepare(context, model_graph(m, FORWARD), (spl_options){0});
    assert_ok(spl_launch(failing, NULL, NULL));
    assert_ok(spl_launch(other, NULL, NULL));
    gate = 2;
    ck_assert_int_eq(spl_wait(other), SPL_TASK_FAILED);
    assert_contains(spl_error(), "an earlier one that writes its kept data failed");
    assert_lost(spl_launch(other, NULL, NULL));
    assert_contains(spl_error(), "buffer 'state'");
    assert_lost(spl_data_fetch(m->state_data));
    assert_ok(spl_data_fetch(m->weight_data));
    start_over(m);
    model_launch(m, other);
    model_fetch_and_check(m);
    ck_assert_int_eq(spl_wait(failing), SPL_TASK_FAILED);
    assert_ok(spl_launch(failing, NULL, NULL));
    spl_run_destroy(failing);
    spl_run_destroy(other);
    spl_context_destroy(context);
    assert_lost(spl_data_fetch(m->state_data));
    start_over(m);
    model_destroy(m);
}
END_TEST

/* Only a launch that has started may lose the state. */
static void launch_or_recover(model *m, spl_run *run)
{
    if (spl_launch(run, NULL, NULL) != SPL_OK)
        return;
    if (spl_wait(run) == SPL_OK) {
        model_count_pass(m);
        return;
    }
    assert_lost(spl_data_fetch(m->state_data));
    start_over(m);
}

/* False once the launches make fewer than `nth` calls. */
static bool fail_nth_call(int nth)
{
    spl_context *context = model_context(TIGHT_BYTES);
    model *models[2];
    spl_run *runs[2];
    rig_stop_learning(context);
    for (int i = 0; i < 2; i++) {
        models[i] = model_create(true);
        runs[i] = rig_prepare(context, model_graph(models[i], i ? THROUGH_SCRATCH : FORWARD), (spl_options){0});
    }
    sim_fail_call(NULL, nth, CUDA_ERROR_INVALID_HANDLE);
    for (int turn = 0; turn < 3; turn++)
        launch_or_recover(models[turn / 2], runs[turn / 2]);
    const bool has_failed = sim_failed_call();
    sim_fail_call(NULL, 0, CUDA_SUCCESS);
    for (int i = 2; i-- > 0;) {
        model_launch(models[i], runs[i]);
        model_destroy(models[i]);
        spl_run_destroy(runs[i]);
    }
    spl_context_destroy(context);
    return has_failed;
}

START_TEST(any_driver_call_may_fail_while_models_evict_prefetch_and_spill)
{
    if (needs_simulator())
        return;
    int nth = 1;
    while (fail_nth_call(nth))
        suite_note_seed(++nth);
    ck_assert_int_gt(nth, 100);
}
END_TEST

START_TEST(a_fetch_that_fails_can_be_tried_again_and_a_fault_loses_only_what_was_written)
{
    if (needs_simulator())
        return;
    model *m = model_create(true);
    spl_context *context = model_context(0);
    spl_run *run = model_submit(m, context, FORWARD);
    sim_fail_call("cuMemcpyAsync", 1, CUDA_ERROR_INVALID_VALUE);
    ck_assert_int_eq(spl_data_fetch(m->state_data), SPL_CUDA);
    model_fetch_and_check(m);
    sim_fault_kernel(3, CUDA_ERROR_ILLEGAL_ADDRESS);
    (void)spl_launch(run, NULL, NULL);
    assert_lost(spl_data_destroy(m->state_data));
    m->state_data = NULL;
    spl_run_destroy(run);
    spl_context_destroy(context);
    model_destroy(m);
}
END_TEST

SUITE(handles_runs_and_the_context_may_go_in_any_order, trimming_or_closing_brings_written_data_home,
      measuring_and_rebinding_plan_again_and_lose_nothing, planning_again_for_learned_costs_loses_nothing,
      a_failed_writer_stops_other_runs_and_its_data_is_lost_until_it_is_changed,
      any_driver_call_may_fail_while_models_evict_prefetch_and_spill,
      a_fetch_that_fails_can_be_tried_again_and_a_fault_loses_only_what_was_written)
