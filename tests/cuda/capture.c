#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda/rig.h"
#include "cuda/run.h"

enum { COUNT = 4096 };

static CUstream begin_capture(CUstreamCaptureMode mode)
{
    CUstream stream;
    assert_cuda(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    assert_cuda(StreamBeginCapture(stream, mode));
    return stream;
}

/* Destroys the stream and the graph. */
static CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec instance;
    assert_cuda(StreamEndCapture(stream, &graph));
    assert_cuda(GraphInstantiateWithFlags(&instance, graph, 0));
    assert_cuda(GraphDestroy(graph));
    assert_cuda(StreamDestroy(stream));
    return instance;
}

static void run_graph(CUgraphExec instance)
{
    assert_cuda(GraphLaunch(instance, NULL));
    assert_cuda(StreamSynchronize(NULL));
}

static CUresult add_on(CUstream stream, int *ints, int plus)
{
    return gpu_launch(&kernel_scale, COUNT / 64, 64, stream,
                      (void *[]){&(size_t){COUNT}, &(int){1}, &plus, (void *)&ints, (void *)&ints});
}

static int add_one(const spl_frame *frame)
{
    return (int)add_on(frame->stream, frame->args[0], 1);
}

/* data = 2 * data + plus */
static spl_graph *doubling(int *data, spl_arg plus, spl_region *x)
{
    spl_graph *graph = spl_graph_create();
    *x = rig_ints(graph, data, COUNT);
    spl_h2d(graph, *x);
    rig_scale(graph, *x, *x, 2, plus);
    spl_d2h(graph, *x);
    return graph;
}

static void record_between_kernels(CUstreamCaptureMode mode, int *data)
{
    int plus = 5;
    spl_region x;
    spl_context *context = gpu_context();
    spl_graph *graph = doubling(data, spl_value_at(&plus, sizeof plus), &x);
    spl_call(graph, SPL_CALLBACK(add_one, .flags = SPL_CAPTURABLE), spl_inout(x));
    spl_d2h(graph, x);
    spl_run *run = rig_prepare(context, graph, (spl_options){.tiles = 4});
    rig_count_up(data, COUNT, 0);
    int64_t ticket = -1;
    CUstream stream = begin_capture(mode);
    ck_assert_int_eq(add_on(stream, data, 1), CUDA_SUCCESS);
    assert_ok(spl_launch(run, stream, &ticket));
    assert_ok(spl_join(run, stream));
    ck_assert_int_eq(add_on(stream, data, 100), CUDA_SUCCESS);
    CUgraphExec instance = end_capture(stream);
    ck_assert_int_eq(ticket, 0);
    rig_expect(data, COUNT, 0, 1, 0);

    plus = 7;
    rig_launch_and_wait(run);
    rig_expect(data, COUNT, 0, 2, 8);
    spl_run_destroy(run);
    spl_context_destroy(context);
    for (int first = 0; first < 3; first++) {
        rig_count_up(data, COUNT, first);
        run_graph(instance);
        rig_expect(data, COUNT, first, 2, 2 + 5 + 1 + 100);
    }
    assert_cuda(GraphExecDestroy(instance));
    spl_context_trim(NULL);
}

START_TEST(a_run_is_recorded_in_any_mode_and_its_graph_outlives_the_context)
{
    int *data = rig_pinned(COUNT, 0);
    record_between_kernels(CU_STREAM_CAPTURE_MODE_GLOBAL, data);
    record_between_kernels(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, data);
    record_between_kernels(CU_STREAM_CAPTURE_MODE_RELAXED, data);
    gpu_free_pinned(data);
}
END_TEST

static bool is_allocated(const void *at)
{
    CUmemorytype type;
    return gpu_driver()->PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)at) == CUDA_SUCCESS;
}

START_TEST(the_graph_takes_the_arena_and_holds_it_until_its_last_launch_ends)
{
    int *data = rig_pinned(COUNT, 0), *gate = rig_pinned(1, 0);
    spl_region x;
    spl_context *context = gpu_context();
    spl_run *run = rig_prepare(context, doubling(data, spl_int(1), &x), (spl_options){0});
    const void *arena = run->executable->slots[0].arenas[0].at;
    assert_ok(spl_launch(run, SPL_NO_STREAM, NULL)); /* recording waits for it */
    CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    ck_assert_int_eq(gpu_launch(&kernel_gate, 1, 1, stream, (void *[]){(void *)&gate}), CUDA_SUCCESS);
    assert_ok(spl_launch(run, stream, NULL));
    CUgraphExec instance = end_capture(stream);
    rig_expect(data, COUNT, 0, 2, 1);
    ck_assert_ptr_eq(run->recorded.arena.at, arena);
    spl_run_destroy(run);
    spl_context_destroy(context);

    assert_cuda(GraphLaunch(instance, NULL));
    assert_cuda(GraphExecDestroy(instance));
    spl_context_trim(NULL);
    ck_assert(is_allocated(arena));
    gpu_open_gate(gate);
    assert_cuda(StreamSynchronize(NULL));
    rig_expect(data, COUNT, 0, 4, 3);
    for (int tries = 0; tries < 2000 && is_allocated(arena); tries++) { /* CUDA tells of it on a thread of its own */
        (void)usleep(1000);
        assert_cuda(StreamSynchronize(NULL));
        spl_context_trim(NULL);
    }
    ck_assert(!is_allocated(arena));
    gpu_free_pinned(gate);
    gpu_free_pinned(data);
}
END_TEST

START_TEST(recordings_of_one_run_keep_their_order_across_branches_and_share_memory)
{
    int *data = rig_pinned(COUNT, 0);
    int plus = 1;
    spl_region x;
    CUstream side;
    CUevent fork;
    spl_context *context = gpu_context();
    spl_run *run = rig_prepare(context, doubling(data, spl_value_at(&plus, sizeof plus), &x), (spl_options){0});
    assert_cuda(StreamCreate(&side, CU_STREAM_NON_BLOCKING));
    assert_cuda(EventCreate(&fork, CU_EVENT_DISABLE_TIMING));
    CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    ck_assert_int_eq(spl_join(run, stream), SPL_INVALID);
    assert_contains(spl_error(), "join before the capture begins");
    assert_cuda(EventRecord(fork, stream));
    assert_cuda(StreamWaitEvent(side, fork, 0));
    assert_ok(spl_launch(run, stream, NULL));
    const void *arena = run->recorded.arena.at;
    plus = 10;
    assert_ok(spl_launch(run, side, NULL));
    assert_ok(spl_join(run, stream));
    CUgraphExec instance = end_capture(stream);
    ck_assert_ptr_eq(run->recorded.arena.at, arena);
    ck_assert_ptr_null(run->executable->slots[0].arenas[0].at);
    run_graph(instance);
    rig_expect(data, COUNT, 0, 4, 12);

    stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_ok(spl_launch(run, stream, NULL));
    assert_cuda(GraphExecDestroy(end_capture(stream)));
    ck_assert_ptr_ne(run->recorded.arena.at, arena);
    assert_cuda(GraphExecDestroy(instance));
    assert_cuda(EventDestroy(fork));
    assert_cuda(StreamDestroy(side));
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

START_TEST(a_recording_follows_that_of_another_run_on_another_branch)
{
    int *data = rig_pinned(COUNT, 0);
    spl_region x;
    CUstream side;
    CUevent fork;
    spl_context *context = gpu_context();
    spl_run *first = rig_prepare(context, doubling(data, spl_int(1), &x), (spl_options){0});
    spl_run *second = rig_prepare(context, doubling(data, spl_int(10), &x), (spl_options){0});
    assert_cuda(StreamCreate(&side, CU_STREAM_NON_BLOCKING));
    assert_cuda(EventCreate(&fork, CU_EVENT_DISABLE_TIMING));
    for (int round = 0; round < 2; round++) {
        rig_count_up(data, COUNT, 0);
        CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
        assert_cuda(EventRecord(fork, stream));
        assert_cuda(StreamWaitEvent(side, fork, 0));
        assert_ok(spl_follow(first, second)); /* which has no recording, or one in a graph that is gone */
        assert_ok(spl_launch(first, stream, NULL));
        assert_ok(spl_follow(second, first));
        assert_ok(spl_launch(second, side, NULL));
        assert_ok(spl_join(second, stream));
        CUgraphExec instance = end_capture(stream);
        run_graph(instance);
        rig_expect(data, COUNT, 0, 4, 12);
        assert_cuda(GraphExecDestroy(instance));
    }
    assert_cuda(EventDestroy(fork));
    assert_cuda(StreamDestroy(side));
    spl_run_destroy(first);
    spl_run_destroy(second);
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

START_TEST(a_failed_run_that_is_followed_refuses_one_recording)
{
    int *data = rig_pinned(COUNT, 0);
    atomic_int verdict = 0;
    spl_region x;
    spl_context *context = gpu_context();
    spl_run *run = rig_prepare(context, doubling(data, spl_int(1), &x), (spl_options){0});
    spl_graph *graph = spl_graph_create();
    spl_host(graph, SPL_CALLBACK(rig_hold, .user = &verdict));
    spl_run *failing = rig_prepare(context, graph, (spl_options){0});
    assert_ok(spl_launch(failing, SPL_NO_STREAM, NULL));
    assert_ok(spl_follow(run, failing));
    verdict = 2;
    CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    ck_assert_int_eq(spl_launch(run, stream, NULL), SPL_TASK_FAILED);
    assert_contains(spl_error(), "a run that it follows failed");
    ck_assert_int_eq(spl_wait(failing), SPL_TASK_FAILED);
    assert_ok(spl_launch(run, stream, NULL));
    CUgraphExec instance = end_capture(stream);
    run_graph(instance);
    rig_expect(data, COUNT, 0, 2, 1);
    assert_cuda(GraphExecDestroy(instance));
    spl_run_destroy(failing);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

START_TEST(the_graph_takes_the_spill_area_too)
{
    enum { RESULTS = 6 };
    int *data = rig_pinned((size_t)RESULTS * COUNT, 0);
    spl_region results[RESULTS];
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    const spl_region first = spl_buffer(graph, .bytes = COUNT * sizeof(int), .host = data, .flags = SPL_AUTO);
    for (int r = 0; r < RESULTS; r++) {
        results[r] = spl_buffer(graph, .bytes = COUNT * sizeof(int), .flags = SPL_AUTO);
        rig_scale(graph, r ? results[r - 1] : first, results[r], 1, spl_int(COUNT));
    }
    for (int r = RESULTS - 1; r > 0; r--) {
        const int *to = data + (size_t)r * COUNT;
        const spl_region out = spl_buffer(graph, .bytes = COUNT * sizeof(int), .host = to, .flags = SPL_AUTO);
        rig_scale(graph, results[r - 1], out, 1, spl_int(0));
    }
    const spl_options tight = {.memory_bytes = sizeof(int) * 3 * COUNT, .tiles = 1, .order = SPL_ORDER_DECLARED};
    spl_run *run = rig_prepare(context, graph, tight);
    CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_ok(spl_launch(run, stream, NULL));
    CUgraphExec instance = end_capture(stream);
    ck_assert_ptr_nonnull(run->recorded.spill_area.at);
    spl_run_destroy(run);
    spl_context_destroy(context);
    memset(data + COUNT, 0, sizeof(int) * (RESULTS - 1) * COUNT);
    run_graph(instance);
    rig_expect(data, (size_t)RESULTS * COUNT, 0, 1, 0);
    assert_cuda(GraphExecDestroy(instance));
    spl_context_trim(NULL);
    gpu_free_pinned(data);
}
END_TEST

/* The graph has one kernel, and its plain launches have more. */
static void record_without_own_kernels(spl_graph *graph, int *result, size_t count, int times)
{
    spl_context *context = gpu_context();
    gpu_load_own_kernels(context);
    spl_run *run = rig_prepare(context, graph, (spl_options){.tiles = 1});
    rig_launch_and_wait(run);
    ck_assert(run->executable->memory.piece_count || run->executable->copy_kernel);
    CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_ok(spl_launch(run, stream, NULL));
    CUgraphExec instance = end_capture(stream);
    spl_run_destroy(run);
    spl_context_destroy(context);
    rig_count_up(result, count, 0);
    const int64_t kernels = sim_count().kernels;
    run_graph(instance);
    rig_expect(result, count, 0, times, 0);
    ck_assert(gpu_is_real() || sim_count().kernels == kernels + 1);
    assert_cuda(GraphExecDestroy(instance));
    spl_context_trim(NULL);
}

START_TEST(a_recording_has_none_of_the_kernels_that_go_with_the_context)
{
    enum { INTS = 16 };
    int *pieces = rig_pinned(COUNT, 0), *result = rig_pinned(COUNT, 0);
    spl_graph *graph = spl_graph_create();
    spl_region x = rig_ints(graph, result, COUNT);
    for (int64_t i = 0; i < COUNT; i += INTS)
        spl_upload(graph, spl_range(x, i * 4, (int64_t)INTS * 4), rig_ints(graph, pieces + i, INTS));
    rig_scale(graph, x, x, 3, spl_int(0));
    spl_d2h(graph, x);
    record_without_own_kernels(graph, result, COUNT, 3);
    record_without_own_kernels(doubling(result, spl_int(0), &x), result, COUNT, 2);
    gpu_free_pinned(result);
    gpu_free_pinned(pieces);
}
END_TEST

/* The capture goes on, and holds just the application's own kernel. */
static void expect_refusal(spl_context *context, spl_graph *graph, const char *cause, const char *cure)
{
    int *own = rig_pinned(COUNT, 0);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
    ck_assert_int_ne(spl_launch(run, stream, NULL), SPL_OK);
    assert_contains(spl_error(), cause);
    assert_contains(spl_error(), cure);
    ck_assert_int_eq(add_on(stream, own, 1), CUDA_SUCCESS);
    CUgraphExec instance = end_capture(stream);
    run_graph(instance);
    rig_expect(own, COUNT, 0, 1, 1);
    assert_cuda(GraphExecDestroy(instance));
    spl_run_destroy(run);
    gpu_free_pinned(own);
}

static int allocate_and_synchronise(const spl_frame *frame)
{
    CUdeviceptr memory = 0;
    if (gpu_driver()->MemAlloc(&memory, 4) == CUDA_SUCCESS)
        *(CUdeviceptr *)frame->user = memory;
    return (int)gpu_driver()->StreamSynchronize(frame->stream);
}

START_TEST(what_no_graph_can_repeat_is_refused_by_name_and_the_capture_stays_valid)
{
    int *data = rig_pinned(COUNT, 0), *pageable = calloc(COUNT, sizeof(int));
    CUdeviceptr allocated = 0;
    spl_region x;
    spl_context *context = gpu_context();
    spl_graph *graph = doubling(data, spl_int(1), &x);
    spl_host(graph, SPL_CALLBACK(add_one, .name = "log"), spl_in(x));
    expect_refusal(context, graph, "task 'log' is a host task", "a run of its own");
    expect_refusal(context, doubling(pageable, spl_int(1), &x), "moves pageable memory", "spl_host_alloc()");
    graph = doubling(data, spl_int(1), &x);
    spl_call(graph, SPL_CALLBACK(add_one), spl_inout(x));
    expect_refusal(context, graph, "task 'add_one' is a call without SPL_CAPTURABLE", "give it that flag");
    graph = doubling(data, spl_int(1), &x);
    spl_call(graph, SPL_CALLBACK(add_one, .queue = 1, .flags = SPL_CAPTURABLE), spl_inout(x));
    expect_refusal(context, graph, "task 'add_one' is in a queue", "spl_after()");
    graph = doubling(data, spl_int(1), &x);
    spl_section(graph, SPL_SECTION(.name = "layer"), spl_in(x));
    expect_refusal(context, graph, "task 'layer' is a section", "a call with SPL_CAPTURABLE");
    graph = doubling(data, spl_int(1), &x);
    spl_call(graph, SPL_CALLBACK(allocate_and_synchronise, .user = &allocated, .flags = SPL_CAPTURABLE), spl_inout(x));
    expect_refusal(context, graph, "task 'allocate_and_synchronise' could not be captured", "only enqueue work");
    assert_cuda(MemFree(allocated));

    spl_data *kept = spl_data_create(data, COUNT * sizeof(int));
    graph = spl_graph_create();
    x = spl_buffer(graph, .name = "w", .data = kept);
    rig_scale(graph, x, x, 2, spl_int(1));
    expect_refusal(context, graph, "buffer 'w' is kept data", ".device");
    graph = spl_graph_create();
    x = spl_buffer(graph, .name = "w", .data = kept);
    rig_scale(graph, x, x, 1, spl_int(0));
    spl_run *writer = rig_prepare(context, graph, (spl_options){0});
    rig_launch_and_wait(writer);
    expect_refusal(context, doubling(data, spl_int(1), &x), "shares memory with kept data", "memory of its own");
    spl_run_destroy(writer);
    assert_ok(spl_data_destroy(kept));
    spl_context_destroy(context);

    const spl_context_desc bounded = {.flags = SPL_NO_CACHE, .memory_bytes = 64 << 20};
    assert_ok(spl_context_create(&bounded, sizeof bounded, &context));
    expect_refusal(context, doubling(data, spl_int(1), &x), "its context has .memory_bytes", "spl_options");
    spl_context_destroy(context);
    rig_expect(data, COUNT, 0, 1, 0);
    free(pageable);
    gpu_free_pinned(data);
}
END_TEST

START_TEST(a_recording_that_cuda_fails_leaks_nothing)
{
    if (needs_simulator())
        return;
    int *data = rig_pinned(COUNT, 0);
    const sim_objects before = sim_count().live;
    bool has_failed = true;
    for (int64_t nth = 1; has_failed; nth++) {
        spl_region x;
        CUgraph graph = NULL;
        spl_context *context = gpu_context();
        spl_run *run = rig_prepare(context, doubling(data, spl_int(1), &x), (spl_options){0});
        CUstream stream = begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
        sim_fail_call(NULL, nth, CUDA_ERROR_OUT_OF_MEMORY);
        (void)spl_launch(run, stream, NULL);
        has_failed = sim_failed_call() != NULL;
        sim_fail_call(NULL, 0, CUDA_SUCCESS);
        if (gpu_driver()->StreamEndCapture(stream, &graph) == CUDA_SUCCESS)
            assert_cuda(GraphDestroy(graph));
        assert_cuda(StreamDestroy(stream));
        rig_count_up(data, COUNT, 0);
        rig_launch_and_wait(run);
        rig_expect(data, COUNT, 0, 2, 1);
        spl_run_destroy(run);
        spl_context_destroy(context);
        const sim_objects after = sim_count().live;
        ck_assert_mem_eq(&after, &before, sizeof after);
    }
    gpu_free_pinned(data);
}
END_TEST

SUITE(a_run_is_recorded_in_any_mode_and_its_graph_outlives_the_context,
      the_graph_takes_the_arena_and_holds_it_until_its_last_launch_ends, the_graph_takes_the_spill_area_too,
      recordings_of_one_run_keep_their_order_across_branches_and_share_memory,
      a_recording_follows_that_of_another_run_on_another_branch, a_failed_run_that_is_followed_refuses_one_recording,
      a_recording_has_none_of_the_kernels_that_go_with_the_context,
      what_no_graph_can_repeat_is_refused_by_name_and_the_capture_stays_valid,
      a_recording_that_cuda_fails_leaks_nothing)
