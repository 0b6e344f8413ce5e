/* Failures of the GPU itself: a kernel that faults, and device memory that runs out. */
#include "support/random/scheduler.h"
#include "support/random/trial.h"

enum { MOST_HOARDS = 64 };

static int do_nothing(const spl_frame *frame)
{
    (void)frame;
    return 0;
}

static spl_graph *store_then_use(spl_arg target, int *host)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 4, .host = host);
    const spl_kernel_desc store = {.fn = gpu_fn(&kernel_store), .grid = spl_dim1(1), .block = spl_dim1(1)};
    spl_fill(graph, x, 1);
    spl_kernel(graph, store, target, spl_int(1), spl_int(0), spl_depend(spl_inout(x)));
    spl_d2h(graph, x);
    spl_host(graph, SPL_CALLBACK(do_nothing, .name = "after"), spl_in(x));
    return graph;
}

START_TEST(a_faulting_kernel_fails_its_run_and_all_later_use_of_the_context)
{
    if (ran_in_own_process(0))
        return;
    spl_context *context = gpu_context();
    int host = 0;
    spl_graph *graph = store_then_use(spl_size(0), &host);
    spl_run *run, *later = NULL;
    assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    (void)spl_launch(run, NULL, NULL);
    ck_assert_int_eq(spl_wait(run), SPL_CUDA);
    ck_assert_int_eq(spl_cuda_error(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_contains(spl_error(), "CUDA_ERROR_ILLEGAL_ADDRESS");
    ck_assert_int_eq(host, 0);
    ck_assert_int_eq(spl_launch(run, NULL, NULL), SPL_CUDA);
    ck_assert_int_eq(spl_submit(context, graph, &later), SPL_CUDA);
    ck_assert_int_eq(spl_cuda_error(), CUDA_ERROR_ILLEGAL_ADDRESS);
    spl_graph_destroy(graph);
    spl_run_destroy(run);
    spl_context_destroy(context);
}
END_TEST

/* The first that the world lists, or -1. */
static int faulted_gpu(const world *w)
{
    for (int gpu = 0; gpu == 0 || gpu < w->gpus.count; gpu++) {
        gpu_enter(w->gpus.devices[gpu]);
        const CUresult result = gpu_driver()->StreamQuery(NULL);
        gpu_leave();
        if (result == CUDA_ERROR_LAUNCH_FAILED)
            return gpu;
    }
    return -1;
}

static void expect_all_at_rest(const world *w, spl_run *run)
{
    const spl_status status = spl_wait(run);
    ck_assert_int_eq(sim_count().pending, 0);
    char name[32];
    (void)snprintf(name, sizeof name, "noticed on GPU %d", faulted_gpu(w));
    if (status != SPL_OK && strstr(spl_error(), "noticed on"))
        assert_contains(spl_error(), name);
}

/* True if the nth kernel existed. */
static bool fault_nth_kernel(world *w, uint64_t seed, int64_t n)
{
    spl_context *context;
    spl_run *run;
    world_start(w, seed, false);
    sim_seed(seed);
    scheduler_begin(seed);
    assert_ok(trial_context(w, seed, &context));
    spl_graph *graph = world_declare(w);
    assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    spl_graph_destroy(graph);
    sim_fault_kernel(n, CUDA_ERROR_LAUNCH_FAILED);
    spl_status status = SPL_OK;
    for (int launch = 0; launch < 3 && status == SPL_OK; launch++)
        status = spl_launch(run, NULL, NULL);
    status = status == SPL_OK ? spl_wait(run) : status;
    if (w->gpus.count && status != SPL_OK)
        expect_all_at_rest(w, run);
    const bool faulted = faulted_gpu(w) >= 0;
    ck_assert_msg(faulted ? status == SPL_CUDA || status == SPL_TASK_FAILED : status == SPL_OK,
                  "seed %d, kernel %d: status %d: %s", (int)seed, (int)n, (int)status, spl_error());
    spl_run_destroy(run);
    spl_context_destroy(context);
    scheduler_end();
    ck_assert_pstr_eq(sim_misuse(), NULL);
    sim_reset();
    ck_assert_pstr_eq(world_compare_unwritten(w), NULL);
    return faulted;
}

START_TEST(any_kernel_may_fault)
{
    if (needs_simulator())
        return;
    world *w = world_create();
    int faults = 0;
    for (uint64_t seed = 8000000; seed < 8000030; seed++)
        for (int64_t n = 1; fault_nth_kernel(w, seed, n); n += 1 + n / 8)
            faults++;
    ck_assert_int_gt(faults, 100);
    world_destroy(w);
}
END_TEST

START_TEST(any_kernel_may_fault_on_one_of_several_gpus)
{
    if (needs_simulator())
        return;
    world *w = world_create();
    int faults = 0;
    for (uint64_t seed = 8100000; seed < 8100000 + CASES(24, 8); seed++) {
        bool has_faulted = true;
        for (int64_t n = 1; has_faulted; n += 1 + n / 2) {
            world_choose_gpus(w, seed);
            faults += has_faulted = fault_nth_kernel(w, seed, n);
        }
    }
    ck_assert_int_gt(faults, 20);
    world_destroy(w);
}
END_TEST

static spl_context *two_gpus(void)
{
    (void)gpu_driver();
    const int devices[] = {0, !gpu_is_real()};
    const spl_context_desc desc = {.flags = SPL_NO_CACHE, .devices = devices, .device_count = 2};
    spl_context *context = NULL;
    assert_ok(spl_context_create(&desc, sizeof desc, &context));
    return context;
}

static spl_task store_on(spl_graph *graph, int gpu, spl_arg target, spl_arg other)
{
    const spl_kernel_desc store = {.fn = spl_library_kernel(gpu_library_kernel(&kernel_store)),
                                   .grid = spl_dim1(1),
                                   .block = spl_dim1(1),
                                   .gpu = spl_on_gpu(gpu)};
    return spl_kernel(graph, store, target, spl_int(1), spl_int(2000), spl_depend(other));
}

static int note_call(const spl_frame *frame)
{
    *(bool *)frame->user = true;
    return 0;
}

static void fault_second_gpu(bool has_host_task)
{
    spl_context *context = two_gpus();
    int *host = gpu_alloc_pinned(sizeof *host);
    bool was_called = false;
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 4, .host = host), y = spl_buffer(graph, .bytes = 4);
    store_on(graph, 1, spl_size(0), spl_out(y));
    store_on(graph, 0, spl_out(x), spl_in(y));
    spl_d2h(graph, x);
    if (has_host_task)
        spl_host(graph, SPL_CALLBACK(note_call, .user = &was_called), spl_in(x));
    spl_run *run = NULL;
    assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    (void)spl_launch(run, SPL_NO_STREAM, NULL);
    ck_assert_int_eq(spl_wait(run), SPL_CUDA);
    ck_assert_int_eq(spl_cuda_error(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_contains(spl_error(), gpu_is_real() ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "noticed on GPU 1");
    ck_assert(!was_called);
    ck_assert_int_eq(sim_count().pending, 0);
    ck_assert_int_eq(spl_launch(run, SPL_NO_STREAM, NULL), SPL_CUDA);
    spl_graph_destroy(graph);
    spl_run_destroy(run);
    spl_context_destroy(context);
}

START_TEST(a_fault_on_the_second_gpu_fails_a_launch_that_ends_well_on_the_first)
{
    if (!ran_in_own_process(0))
        fault_second_gpu(false);
}
END_TEST

START_TEST(no_host_task_gets_what_follows_a_fault_on_another_gpu)
{
    if (!ran_in_own_process(0))
        fault_second_gpu(true);
}
END_TEST

/* As if its stream waited for the ruined GPU, which the simulator's never do. The scheduler's clock makes it quick. */
START_TEST(a_wait_gives_up_on_a_gpu_that_never_ends_after_anothers_fault)
{
    if (needs_simulator() || skips_without(scheduler_is_used(), "the scheduler"))
        return;
    int *flag = gpu_alloc_pinned(sizeof *flag);
    *flag = 0;
    scheduler_begin(1);
    spl_context *context = two_gpus();
    spl_graph *graph = spl_graph_create();
    const spl_kernel_desc gate = {.fn = gpu_fn(&kernel_gate), .grid = spl_dim1(1), .block = spl_dim1(1)};
    spl_kernel(graph, gate, spl_value((const void *)&flag, sizeof flag));
    store_on(graph, 1, spl_size(0), spl_out(spl_buffer(graph, .bytes = 4)));
    spl_run *run = NULL;
    assert_ok(spl_submit(context, graph, &run));
    ck_assert_int_eq(spl_wait(run), SPL_CUDA);
    assert_contains(spl_error(), "noticed on GPU 1");
    ck_assert_int_eq(sim_count().pending, 1);
    gpu_open_gate(flag);
    sim_run_pending();
    spl_graph_destroy(graph);
    spl_run_destroy(run);
    spl_context_destroy(context);
    scheduler_end();
    gpu_free_pinned(flag);
}
END_TEST

START_TEST(a_failed_call_or_allocation_names_its_gpu)
{
    if (needs_simulator())
        return;
    spl_context *context = two_gpus();
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 4), y = spl_buffer(graph, .bytes = 4);
    store_on(graph, 0, spl_out(x), spl_out(y));
    spl_name(graph, store_on(graph, 1, spl_out(x), spl_in(y)), "second");
    spl_run *run = NULL;
    sim_fail_only_on(1);
    sim_fail_call("cuMemAlloc", 1, CUDA_ERROR_UNKNOWN);
    ck_assert_int_eq(spl_prepare(context, graph, NULL, 0, &run), SPL_CUDA);
    assert_contains(spl_error(), "on GPU 1: cuMemAlloc");
    assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    sim_fail_call("cuLaunchKernel", 1, CUDA_ERROR_UNKNOWN);
    assert_ok(spl_launch(run, SPL_NO_STREAM, NULL));
    ck_assert_int_eq(spl_wait(run), SPL_CUDA);
    assert_contains(spl_error(), "noticed at task 'second' on GPU 1");
    ck_assert_int_eq(sim_count().pending, 0);
    spl_graph_destroy(graph);
    spl_run_destroy(run);
    spl_context_destroy(context);
}
END_TEST

START_TEST(device_memory_that_runs_out_fails_the_prepare_and_no_more)
{
    if (ran_in_own_process(0))
        return;
    sim_set_memory((size_t)512 << 20);
    spl_context *context = gpu_context();
    unsigned char last = 0;
    spl_graph *graph = spl_graph_create();
    const spl_region large = spl_buffer(graph, .bytes = 128 << 20);
    spl_fill(graph, large, 3);
    spl_download(graph, spl_buffer(graph, .bytes = 1, .host = &last), spl_range(large, large.bytes - 1, 1));

    CUdeviceptr hoards[MOST_HOARDS];
    int count = 0;
    for (size_t bytes = (size_t)1 << 38; bytes >= 32 << 20 && count < MOST_HOARDS;) {
        if (gpu_driver()->MemAlloc(&hoards[count], bytes) == CUDA_SUCCESS)
            count++;
        else
            bytes /= 2;
    }
    spl_run *run = NULL;
    ck_assert_int_eq(spl_submit(context, graph, &run), SPL_NO_MEMORY);
    assert_contains(spl_error(), "memory");
    const spl_options hopeful = {.memory_bytes = 256 << 20};
    ck_assert_int_eq(spl_prepare(context, graph, &hopeful, sizeof hopeful, &run), SPL_NO_MEMORY);
    while (count > 0)
        assert_cuda(MemFree(hoards[--count]));
    assert_ok(spl_submit(context, graph, &run));
    assert_ok(spl_wait(run));
    ck_assert_int_eq(last, 3);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    spl_context_destroy(context);
}
END_TEST

SUITE(a_faulting_kernel_fails_its_run_and_all_later_use_of_the_context, any_kernel_may_fault,
      any_kernel_may_fault_on_one_of_several_gpus, a_fault_on_the_second_gpu_fails_a_launch_that_ends_well_on_the_first,
      no_host_task_gets_what_follows_a_fault_on_another_gpu, a_failed_call_or_allocation_names_its_gpu,
      a_wait_gives_up_on_a_gpu_that_never_ends_after_anothers_fault,
      device_memory_that_runs_out_fails_the_prepare_and_no_more)
