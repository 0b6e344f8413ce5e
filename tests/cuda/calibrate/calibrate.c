#include <math.h>

#include "cuda/calibrate/calibrate.h"
#include "cuda/context.h"
#include "cuda/pairs.h"

static spl_status calibrate_quickly(spl_context *context, spl_machine *machine)
{
    *machine = *spl_context_machine(context);
    spli_scope scope;
    assert_ok(spli_context_enter(context, &scope));
    const spl_status status = spli_calibrate(&context->gpus[0], SPLI_LEAST_CALIBRATION_BYTES, machine, NULL, NULL);
    spli_scope_leave(scope);
    return status;
}

static void assert_sane(const spl_machine *m)
{
    const spli_overheads *o = &m->overheads;
    const double figures[] = {m->h2d.duplex_gb_per_s, m->h2d.latency_us, m->d2h.duplex_gb_per_s, m->d2h.latency_us,
                              m->thread_gb_per_s,     o->launch_us,      o->copy_issue_us,       o->event_us,
                              o->kernel_gap_us,       o->wait_us,        o->handover_us,         o->batch_copy_us,
                              o->gather_copy_us,      o->row_us,         o->graph_node_us};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        ck_assert_msg(isfinite(figures[i]) && figures[i] > 0, "figure %zu is %g", i, figures[i]);
    ck_assert_double_le(m->h2d.duplex_gb_per_s, m->h2d.gb_per_s);
    ck_assert_double_le(m->d2h.duplex_gb_per_s, m->d2h.gb_per_s);
    ck_assert_double_le(m->thread_gb_per_s, m->staging_gb_per_s);
}

typedef struct {
    double first, last;
    int calls;
} reports;

static void note_progress(double done, void *user)
{
    reports *seen = user;
    if (!seen->calls++)
        seen->first = done;
    ck_assert_double_ge(done, seen->last);
    seen->last = done;
}

START_TEST(calibration_reports_progress_and_a_later_context_finds_its_figures)
{
    (void)gpu_driver();
    spl_context *context = NULL;
    assert_ok(spl_context_create(NULL, 0, &context));
    reports seen = {0};
    assert_ok(spl_calibrate(context, note_progress, &seen));
    ck_assert(seen.first == 0 && seen.last == 1 && seen.calls > 10);
    const spl_machine measured = *spl_context_machine(context);
    spl_context_destroy(context);
    assert_sane(&measured);
    assert_contains(measured.source, "measured");
    if (!gpu_is_real()) { /* where a copy takes 2 us plus its bytes at 50 GB/s, and a kernel 2 us */
        ck_assert_double_eq_tol(measured.h2d.gb_per_s, 50, 0.5);
        ck_assert_double_eq_tol(measured.d2h.gb_per_s, 50, 0.5);
        ck_assert_double_eq_tol(measured.h2d.latency_us, 2, 0.05);
        ck_assert_double_eq_tol(measured.overheads.kernel_gap_us, 2, 0.05);
    }

    assert_ok(spl_context_create(NULL, 0, &context));
    ck_assert_double_eq(spl_context_machine(context)->h2d.gb_per_s, measured.h2d.gb_per_s);
    ck_assert_double_eq(spl_context_machine(context)->overheads.launch_us, measured.overheads.launch_us);
    spl_context_destroy(context);
    context = gpu_context();
    assert_contains(spl_context_machine(context)->source, "not calibrated");
    spl_context_destroy(context);
}
END_TEST

static float elapsed_ms;

static CUresult give_elapsed_ms(float *ms, CUevent start, CUevent end)
{
    (void)start, (void)end;
    *ms = elapsed_ms;
    return CUDA_SUCCESS;
}

START_TEST(figures_stay_sane_whatever_the_events_say)
{
    spl_context *context = gpu_context();
    const spli_driver real = spli_cu;
    spli_cu.EventElapsedTime = give_elapsed_ms;
    spli_cu.MemcpyBatchAsync = NULL;
    const float times_ms[] = {0, -1, NAN, INFINITY, 1e-30F, 1e30F};
    spl_machine machines[6];
    spl_status status = SPL_OK;
    for (size_t i = 0; i < 6 && status == SPL_OK; i++) {
        elapsed_ms = times_ms[i];
        status = calibrate_quickly(context, &machines[i]);
    }
    spli_cu = real;
    assert_ok(status);
    for (size_t i = 0; i < 6; i++)
        assert_sane(&machines[i]);
    ck_assert_double_eq(machines[0].h2d.gb_per_s, spl_context_machine(context)->h2d.gb_per_s);
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_failing_call_is_reported_and_leaves_nothing_behind)
{
    if (needs_simulator())
        return;
    static const struct {
        const char *name;
        int64_t nth;
    } calls[] = {{"cuMemHostAlloc", 1},     {"cuMemAlloc", 1},           {"cuStreamCreateWithPriority", 2},
                 {"cuEventCreate", 3},      {"cuMemsetD8Async", 1},      {"cuGraphCreate", 1},
                 {"cuLaunchKernel", 9},     {"cuGraphAddKernelNode", 7}, {"cuGraphInstantiateWithFlags", 1},
                 {"cuMemcpyAsync", 2},      {"cuEventRecord", 2},        {"cuStreamSynchronize", 2},
                 {"cuEventElapsedTime", 1}, {"cuLaunchKernel", 300},     {"cuStreamWaitEvent", 4},
                 {"cuMemcpyBatchAsync", 1}, {"cuMemcpy2DAsync", 1},      {"cuGraphLaunch", 2}};
    spl_context *context = gpu_context();
    spl_machine machine;
    assert_ok(calibrate_quickly(context, &machine));
    const sim_objects before = sim_count().live;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        sim_fail_call(calls[i].name, calls[i].nth, CUDA_ERROR_INVALID_VALUE);
        ck_assert_int_eq(calibrate_quickly(context, &machine), SPL_CUDA);
        assert_contains(spl_error(), calls[i].name);
        const sim_counts after = sim_count();
        ck_assert_mem_eq(&after.live, &before, sizeof before);
        ck_assert_int_eq(after.pending, 0);
    }
    sim_fail_call("cuEventElapsedTime", 12, CUDA_ERROR_INVALID_VALUE);
    ck_assert_int_eq(spl_calibrate(context, NULL, NULL), SPL_CUDA);
    ck_assert_double_eq(spl_context_machine(context)->h2d.gb_per_s, machine.h2d.gb_per_s);
    ck_assert_int_eq(spl_calibrate(NULL, NULL, NULL), SPL_INVALID);
    spl_context_destroy(context);
}
END_TEST

/* On the simulated driver each stream has a link of its own. Short copies find 48 of its 50 GB/s. */
static void check_pair(spl_context *context)
{
    const bool has_link = spl_context_machine(context)->peer.gb_per_s > 0;
    spl_machine m;
    assert_ok(calibrate_quickly(context, &m));
    assert_sane(&m);
    ck_assert_int_eq(m.peer.gb_per_s > 0, has_link);
    if (gpu_is_real()) {
        ck_assert_msg(m.host_gb_per_s > 0 && m.host_gb_per_s < 1.5 * m.h2d.gb_per_s,
                      "the host gives %g GB/s, and a link %g", m.host_gb_per_s, m.h2d.gb_per_s);
        return;
    }
    ck_assert_double_eq(m.host_gb_per_s, 0);
    if (has_link && pair_device(context, 1)) {
        ck_assert_double_eq_tol(m.peer.gb_per_s, 48, 0.5);
        ck_assert_double_eq_tol(m.peer.latency_us, 2, 0.05);
    }
}

START_TEST(calibrating_two_gpus_measures_the_peer_link_that_they_have_and_the_hosts_bound)
{
    with_each_pair(check_pair);
}
END_TEST

static spli_driver plain_driver;
static CUevent link_is_free;

static CUresult copy_on_one_link(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    assert_cuda(StreamWaitEvent(stream, link_is_free, 0));
    const CUresult result = plain_driver.MemcpyAsync(to, from, bytes, stream);
    assert_cuda(EventRecord(link_is_free, stream));
    return result;
}

static CUresult copy_twice_on_device_1(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    CUdevice device = 0;
    assert_cuda(CtxGetDevice(&device));
    if (device)
        assert_cuda(MemcpyAsync(to, from, bytes, stream));
    return plain_driver.MemcpyAsync(to, from, bytes, stream);
}

static spl_machine calibrate_with(pair_kind kind, __typeof__(spli_cu.MemcpyAsync) copy)
{
    spl_context *context = pair_context(kind);
    spl_machine machine;
    plain_driver = spli_cu;
    spli_cu.MemcpyAsync = copy;
    const spl_status status = calibrate_quickly(context, &machine);
    spli_cu = plain_driver;
    assert_ok(status);
    spl_context_destroy(context);
    return machine;
}

START_TEST(a_shared_link_is_found_and_the_slower_gpu_counts)
{
    if (needs_simulator())
        return;
    assert_cuda(EventCreate(&link_is_free, CU_EVENT_DISABLE_TIMING));
    ck_assert_double_eq_tol(calibrate_with(PAIR_TWICE, copy_on_one_link).host_gb_per_s, 48, 0.5);
    assert_cuda(EventDestroy(link_is_free));
    const spl_machine uneven = calibrate_with(PAIR_APART, copy_twice_on_device_1);
    ck_assert_double_eq_tol(uneven.h2d.gb_per_s, 24, 0.5);
    ck_assert_double_eq(uneven.host_gb_per_s, 0);
}
END_TEST

START_TEST(a_failure_on_the_second_gpu_leaves_nothing_behind)
{
    if (needs_simulator())
        return;
    static const char *const calls[] = {"cuMemAlloc", "cuEventCreate", "cuMemcpyAsync", "cuMemcpyPeerAsync"};
    spl_context *context = pair_context(PAIR_PEERS);
    spl_machine machine;
    assert_ok(calibrate_quickly(context, &machine));
    const sim_objects before = sim_count().live;
    sim_fail_only_on(1);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        sim_fail_call(calls[i], 1, CUDA_ERROR_INVALID_VALUE);
        ck_assert_int_eq(calibrate_quickly(context, &machine), SPL_CUDA);
        assert_contains(spl_error(), calls[i]);
        const sim_counts after = sim_count();
        ck_assert_mem_eq(&after.live, &before, sizeof before);
        ck_assert_int_eq(after.pending, 0);
    }
    spl_context_destroy(context);
}
END_TEST

SUITE(calibrating_two_gpus_measures_the_peer_link_that_they_have_and_the_hosts_bound,
      a_shared_link_is_found_and_the_slower_gpu_counts, a_failure_on_the_second_gpu_leaves_nothing_behind,
      calibration_reports_progress_and_a_later_context_finds_its_figures, figures_stay_sane_whatever_the_events_say,
      a_failing_call_is_reported_and_leaves_nothing_behind)
