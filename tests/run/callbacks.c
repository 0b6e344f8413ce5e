/* Callbacks under replay, rebinding, failure and on a second device. */
#include <pthread.h>
#include <stdlib.h>

#include "run/common.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(int) };

static int copy_by_call(const spl_frame *frame)
{
    return (int)gpu_driver()->MemcpyAsync((CUdeviceptr)frame->args[1], (CUdeviceptr)frame->args[0], BYTES,
                                          frame->stream);
}

static void check_rebinding(bool with_call)
{
    spl_context *context = gpu_context();
    int *host = gpu_alloc_pinned(2 * BYTES), *device = gpu_alloc(2 * BYTES), *pageable = malloc(BYTES);
    int live = 2, copied = 5, seen[COUNT];
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = BYTES, .host = host, .device = device);
    const spl_region scratch = spl_buffer(graph, .bytes = BYTES);
    spl_h2d(graph, x);
    add_scale(graph, scratch, x, spl_value_at(&live, sizeof live), spl_value(&copied, sizeof copied));
    if (with_call)
        spl_call(graph, SPL_CALLBACK(copy_by_call, .flags = SPL_CAPTURABLE), spl_in(scratch), spl_out(x));
    else
        spl_d2d(graph, x, scratch);
    spl_d2h(graph, x);
    spl_run *run = prepare_with(context, graph, (spl_options){.tiles = 4});
    for (int launch = 0; launch < 8; launch++) {
        count_from(host, COUNT, 0);
        launch_and_wait(run);
    }
    live = 3;
    copied = 99;
    count_from(host + COUNT, COUNT, 1);
    assert_ok(spl_rebind(run, x, host + COUNT, device + COUNT));
    launch_and_wait(run);
    assert_sequence(host + COUNT, COUNT, 3 + 5, 3);
    gpu_copy(seen, device + COUNT, BYTES);
    assert_sequence(seen, COUNT, 3 + 5, 3);
    assert_sequence(host, COUNT, 5, 2);
    gpu_copy(seen, device, BYTES);
    assert_sequence(seen, COUNT, 5, 2);

    count_from(pageable, COUNT, 2);
    const spl_status to_pageable = spl_rebind(run, x, pageable, device);
    ck_assert(to_pageable == SPL_OK || to_pageable == SPL_INVALID);
    launch_and_wait(run);
    assert_sequence(pageable, COUNT, to_pageable == SPL_OK ? 6 + 5 : 2, to_pageable == SPL_OK ? 3 : 1);
    spl_run_destroy(run);
    free(pageable);
    gpu_free(device);
    gpu_free_pinned(host);
    spl_context_destroy(context);
}

START_TEST(a_replayed_run_takes_new_addresses_and_live_values_but_not_copied_ones)
{
    check_rebinding(false);
    check_rebinding(true);
}
END_TEST

static int solve(const spl_frame *frame)
{
    const gpu_calls *cu = gpu_driver();
    CUdeviceptr workspace;
    int *to = frame->args[0], calls = ++*(int *)frame->user;
    return cu->MemAlloc(&workspace, 1024) ||
           gpu_launch(&kernel_store, 1, 1, frame->stream, (void *[]){(void *)&to, &calls, &(int){0}}) ||
           cu->StreamSynchronize(frame->stream) || cu->MemFree(workspace);
}

START_TEST(a_call_that_allocates_and_waits_is_called_at_every_launch)
{
    spl_context *context = gpu_context();
    int *result = gpu_alloc_pinned(4), calls = 0;
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 4, .host = result);
    spl_call(graph, SPL_CALLBACK(solve, .user = &calls), spl_out(x));
    for (int i = 0; i < 16; i++) /* enough to make a replay pay */
        add_scale(graph, x, x, spl_int(1), spl_int(1));
    spl_d2h(graph, x);
    spl_run *run = prepare_with(context, graph, (spl_options){0});
    for (int launch = 1; launch <= 10; launch++) {
        launch_and_wait(run);
        ck_assert_int_eq(calls, launch);
        ck_assert_int_eq(*result, launch + 16);
    }
    spl_run_destroy(run);
    gpu_free_pinned(result);
    spl_context_destroy(context);
}
END_TEST

typedef enum { HOST_TASK_FAILS, CALL_FAILS, DRIVER_FAILS } failure;

static int give_user_result(const spl_frame *frame)
{
    return *(const int *)frame->user;
}

static spl_graph *fragile_graph(int *host, failure kind, int *result)
{
    spl_graph *graph = doubling_graph(host + COUNT, COUNT);
    const spl_region x = spl_buffer(graph, .bytes = BYTES, .host = host);
    const spl_callback_desc fragile = SPL_CALLBACK(give_user_result, .name = "fragile", .user = result);
    spl_h2d(graph, x);
    const spl_task checks =
        kind == CALL_FAILS ? spl_call(graph, fragile, spl_inout(x)) : spl_host(graph, fragile, spl_inout(x));
    const spl_task fills = spl_fill(graph, x, 0);
    spl_name(graph, fills, "clear");
    spl_after(graph, fills, checks);
    add_scale(graph, x, x, spl_int(1), spl_int(7));
    spl_d2h(graph, x);
    return graph;
}

static void check_failure(failure kind)
{
    spl_context *context = gpu_context();
    int *host = gpu_alloc_pinned(2 * BYTES), result = kind != DRIVER_FAILS;
    CUstream stream;
    assert_cuda(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    count_from(host, 2 * COUNT, 0);
    spl_run *run = prepare_with(context, fragile_graph(host, kind, &result), (spl_options){0});
    sim_fail_call("cuMemsetD8Async", kind == DRIVER_FAILS, CUDA_ERROR_INVALID_VALUE);
    (void)spl_launch(run, stream, NULL);
    (void)spl_join(run, stream);
    assert_cuda(StreamSynchronize(stream));
    ck_assert_int_eq(spl_wait(run), kind == DRIVER_FAILS ? SPL_CUDA : SPL_TASK_FAILED);
    assert_contains(spl_error(), kind == DRIVER_FAILS ? "'clear'" : "'fragile'");
    ck_assert_int_eq(sim_count().pending, 0);
    assert_sequence(host, COUNT, 0, 1);

    result = 0;
    launch_and_wait(run);
    assert_sequence(host, COUNT, 7, 0);
    spl_run_destroy(run);
    assert_cuda(StreamDestroy(stream));
    gpu_free_pinned(host);
    spl_context_destroy(context);
}

START_TEST(a_failing_callback_is_named_and_stops_what_depends_on_it)
{
    check_failure(HOST_TASK_FAILS);
    check_failure(CALL_FAILS);
}
END_TEST

START_TEST(a_failing_driver_call_is_named_and_stops_what_depends_on_it)
{
    if (!needs_simulator())
        check_failure(DRIVER_FAILS);
}
END_TEST

static int require_device_1(const spl_frame *frame)
{
    CUdevice device = 0;
    (void)frame;
    return gpu_driver()->CtxGetDevice(&device) || device != 1;
}

static void assert_current(CUcontext expected)
{
    CUcontext current;
    assert_cuda(CtxGetCurrent(&current));
    ck_assert_ptr_eq(current, expected);
}

static void *run_on_device_1(void *callers_context)
{
    assert_cuda(CtxSetCurrent(callers_context));
    spl_context *context;
    assert_ok(spl_context_create(&(spl_context_desc){.device = 1}, sizeof(spl_context_desc), &context));
    assert_current(callers_context);
    int value = 0;
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 4, .host = &value);
    spl_kernel_desc store = ONE_THREAD(kernel_store, .name = "store");
    store.fn = spl_library_kernel(sim_library_kernel(&kernel_store));
    const spl_task on_host = spl_host(graph, SPL_CALLBACK(require_device_1, .name = "on the host"));
    spl_after(graph, spl_call(graph, SPL_CALLBACK(require_device_1, .name = "in a call")), on_host);
    spl_kernel(graph, store, spl_out(x), spl_int(9), spl_int(0));
    spl_d2h(graph, x);
    spl_run *run = prepare_with(context, graph, (spl_options){0});
    assert_current(callers_context);
    assert_ok(spl_launch(run, NULL, NULL));
    assert_current(callers_context);
    assert_ok(spl_wait(run));
    assert_current(callers_context);
    ck_assert_int_eq(value, 9);
    spl_run_destroy(run);
    spl_context_destroy(context);
    assert_current(callers_context);
    return NULL;
}

START_TEST(all_work_sees_its_own_device_and_the_caller_keeps_its_context)
{
    if (needs_simulator())
        return;
    CUcontext callers[2] = {NULL};
    assert_cuda(CtxGetCurrent(&callers[1]));
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        ck_assert_int_eq(pthread_create(&thread, NULL, run_on_device_1, callers[i]), 0);
        ck_assert_int_eq(pthread_join(thread, NULL), 0);
    }
}
END_TEST

SUITE(a_replayed_run_takes_new_addresses_and_live_values_but_not_copied_ones,
      a_call_that_allocates_and_waits_is_called_at_every_launch,
      a_failing_callback_is_named_and_stops_what_depends_on_it,
      a_failing_driver_call_is_named_and_stops_what_depends_on_it,
      all_work_sees_its_own_device_and_the_caller_keeps_its_context)
