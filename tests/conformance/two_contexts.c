/* CUDA's rules between contexts. They need no second GPU: see open_pair(). */
#include <unistd.h>

#include "conformance/pair.h"

START_TEST(an_event_is_recorded_and_timed_in_its_own_context_and_awaited_in_any)
{
    member pair[2];
    open_pair(pair);
    float ms = 0;
    int *cell = new_ints(1);
    expect(EventRecord(pair[1].event, pair[0].stream), CUDA_ERROR_INVALID_HANDLE);
    expect_equal(launch_store(pair[0].store, pair[0].stream, (CUdeviceptr)cell, 1), CUDA_SUCCESS);
    accepted(EventRecord(pair[0].event, pair[0].stream));
    use(&pair[1]);
    accepted(StreamWaitEvent(pair[1].stream, pair[0].event, 0));
    accepted(EventRecord(pair[1].event, pair[1].stream));
    use(&pair[0]);
    accepted(EventSynchronize(pair[1].event));
    expect_equal(*cell, 1);
    accepted(EventQuery(pair[0].event));
    accepted(EventElapsedTime(&ms, pair[0].event, pair[0].event));
    refused(EventElapsedTime(&ms, pair[0].event, pair[1].event));
    gpu_free_pinned(cell);
    close_pair(pair);
}
END_TEST

START_TEST(a_function_is_launched_only_on_a_stream_of_its_context)
{
    member pair[2];
    open_pair(pair);
    expect_equal(launch_store(pair[1].store, pair[0].stream, pair[0].memory, 1), ANY_ERROR);
    expect_equal(launch_store(pair[0].store, pair[1].stream, pair[0].memory, 1), ANY_ERROR);
    expect_equal(read_int(&pair[0], pair[0].memory), 0);
    use(&pair[1]);
    expect_equal(launch_store(pair[1].store, pair[1].stream, pair[1].memory, 2), CUDA_SUCCESS);
    expect_equal(read_int(&pair[1], pair[1].memory), 2);
    close_pair(pair);
}
END_TEST

START_TEST(a_kernel_has_a_function_with_its_own_attributes_in_each_context)
{
    const CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    member pair[2];
    open_pair(pair);
    CUkernel kernel = gpu_library_kernel(&kernel_store);
    CUfunction functions[2] = {NULL, NULL};
    int before = 0, after = 0;
    for (int i = 0; i < 2; i++) {
        use(&pair[i]);
        accepted(KernelGetFunction(&functions[i], kernel));
        expect_equal(launch_store((CUfunction)(void *)kernel, pair[i].stream, pair[i].memory, 5 + i), CUDA_SUCCESS);
        expect_equal(read_int(&pair[i], pair[i].memory), 5 + i);
    }
    expect_equal(functions[0] != functions[1], true);
    accepted(FuncGetAttribute(&before, shared, functions[1]));
    use(&pair[0]);
    accepted(FuncSetAttribute(functions[0], shared, before + 1024));
    use(&pair[1]);
    accepted(FuncGetAttribute(&after, shared, functions[1]));
    expect_equal(after, before);
    close_pair(pair);
}
END_TEST

START_TEST(a_pointer_names_its_owner_in_any_context)
{
    member pair[2];
    open_pair(pair);
    for (const member *owner = pair; owner < pair + 2; owner++) {
        CUcontext context = NULL;
        int device = -1;
        accepted(PointerGetAttribute((void *)&context, CU_POINTER_ATTRIBUTE_CONTEXT, owner->memory + 4));
        accepted(PointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, owner->memory + 4));
        expect_equal(context == owner->context, true);
        expect_equal(device, owner->device);
    }
    close_pair(pair);
}
END_TEST

/* The first int of each of 4 rows of 16 bytes, into 4 ints side by side. */
static CUDA_MEMCPY3D_PEER column(const member *to, const member *from)
{
    return (CUDA_MEMCPY3D_PEER){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = from->memory,
                                .srcContext = from->context,
                                .srcPitch = 16,
                                .srcHeight = 2,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = to->memory,
                                .dstContext = to->context,
                                .dstPitch = 4,
                                .dstHeight = 2,
                                .WidthInBytes = 4,
                                .Height = 2,
                                .Depth = 2};
}

START_TEST(copies_join_two_contexts_without_peer_access)
{
    member pair[2];
    open_pair(pair);
    const CUdeviceptr from = pair[0].memory, to = pair[1].memory;
    const CUDA_MEMCPY3D_PEER box = column(&pair[1], &pair[0]);
    expect_equal(launch_store(pair[0].store, pair[0].stream, from + 48, 7), CUDA_SUCCESS);
    accepted(Memcpy3DPeerAsync(&box, pair[0].stream));
    accepted(MemcpyPeerAsync(to + 64, pair[1].context, from + 48, pair[0].context, 4, pair[0].stream));
    accepted(MemcpyAsync(to + 68, from + 48, 4, pair[0].stream));
    accepted(MemcpyPeerAsync(from, pair[0].context, from + 48, pair[0].context, 4, pair[0].stream));
    accepted(StreamSynchronize(pair[0].stream));
    expect_equal(read_int(&pair[1], to + 8), 0);
    expect_equal(read_int(&pair[1], to + 12), 7);
    expect_equal(read_int(&pair[1], to + 64), 7);
    expect_equal(read_int(&pair[1], to + 68), 7);
    expect_equal(read_int(&pair[0], from), 7);
    close_pair(pair);
}
END_TEST

START_TEST(a_context_is_no_peer_of_itself)
{
    int can = -1, count = 0;
    CUcontext current = NULL;
    accepted(CtxGetCurrent(&current));
    accepted(DeviceGetCount(&count));
    accepted(DeviceCanAccessPeer(&can, 0, 0));
    expect_equal(can, 0);
    expect(DeviceCanAccessPeer(&can, 0, count), CUDA_ERROR_INVALID_DEVICE);
    refused(CtxEnablePeerAccess(current, 0));
    expect_all_held();
}
END_TEST

static CUDA_KERNEL_NODE_PARAMS one_thread(CUfunction function, void **params)
{
    return (CUDA_KERNEL_NODE_PARAMS){.func = function,
                                     .gridDimX = 1,
                                     .gridDimY = 1,
                                     .gridDimZ = 1,
                                     .blockDimX = 1,
                                     .blockDimY = 1,
                                     .blockDimZ = 1,
                                     .kernelParams = params};
}

static CUDA_MEMCPY3D one_int(CUdeviceptr to, CUdeviceptr from)
{
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = to,
                           .WidthInBytes = 4,
                           .Height = 1,
                           .Depth = 1};
}

START_TEST(a_node_tells_the_context_of_its_function_and_occupancy_does_not)
{
    member pair[2];
    open_pair(pair);
    CUgraph graph = NULL;
    accepted(GraphCreate(&graph, 0));
    for (member *owner = pair; owner < pair + 2; owner++) {
        int blocks = 0;
        CUgraphNode node = NULL;
        CUDA_KERNEL_NODE_PARAMS found = {0};
        const CUDA_KERNEL_NODE_PARAMS given = one_thread(owner->store, (void *[]){&owner->memory, &blocks, &blocks});
        accepted(OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, owner->store, 32, 0));
        accepted(GraphAddKernelNode(&node, graph, NULL, 0, &given));
        accepted(GraphKernelNodeGetParams(node, &found));
        expect_equal(found.ctx == owner->context, true);
    }
    accepted(GraphDestroy(graph));
    close_pair(pair);
}
END_TEST

START_TEST(a_graph_spans_contexts_and_no_update_moves_a_node)
{
    member pair[2];
    open_pair(pair);
    CUgraph graph = NULL;
    CUgraphExec instance = NULL;
    CUgraphNode storing = NULL, copying = NULL;
    void *params[] = {&pair[1].memory, &(int){3}, &(int){0}};
    const CUDA_KERNEL_NODE_PARAMS there = one_thread(pair[1].store, params), here = one_thread(pair[0].store, params);
    const CUDA_MEMCPY3D across = one_int(pair[0].memory, pair[1].memory);
    const CUDA_MEMCPY3D further = one_int(pair[0].memory + 4, pair[1].memory);
    const CUDA_MEMCPY3D local = one_int(pair[0].memory, pair[0].memory + 8);
    accepted(GraphCreate(&graph, 0));
    use(&pair[1]);
    accepted(GraphAddKernelNode(&storing, graph, NULL, 0, &there));
    use(&pair[0]);
    accepted(GraphAddMemcpyNode(&copying, graph, &storing, 1, &across, pair[0].context));
    assert_cuda(GraphInstantiateWithFlags(&instance, graph, 0));
    accepted(GraphLaunch(instance, pair[0].stream));
    expect_equal(read_int(&pair[0], pair[0].memory), 3);
    accepted(GraphExecMemcpyNodeSetParams(instance, copying, &further, pair[0].context));
    accepted(GraphLaunch(instance, pair[0].stream));
    expect_equal(read_int(&pair[0], pair[0].memory + 4), 3);
    refused(GraphExecKernelNodeSetParams(instance, storing, &here));
    refused(GraphExecMemcpyNodeSetParams(instance, copying, &local, pair[0].context));
    accepted(GraphExecDestroy(instance));
    accepted(GraphDestroy(graph));
    close_pair(pair);
}
END_TEST

START_TEST(a_capture_takes_in_a_stream_of_another_context)
{
    member pair[2];
    open_pair(pair);
    CUgraph graph = NULL;
    CUgraphExec instance = NULL;
    accepted(StreamBeginCapture(pair[0].stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    accepted(EventRecord(pair[0].event, pair[0].stream));
    use(&pair[1]);
    accepted(StreamWaitEvent(pair[1].stream, pair[0].event, 0));
    accepted(MemsetD8Async(pair[1].memory, 1, 4, pair[1].stream));
    accepted(EventRecord(pair[1].event, pair[1].stream));
    use(&pair[0]);
    accepted(StreamWaitEvent(pair[0].stream, pair[1].event, 0));
    accepted(MemcpyAsync(pair[0].memory, pair[1].memory, 4, pair[0].stream));
    accepted(StreamEndCapture(pair[0].stream, &graph));
    assert_cuda(GraphInstantiateWithFlags(&instance, graph, 0));
    accepted(GraphLaunch(instance, pair[0].stream));
    expect_equal(read_int(&pair[0], pair[0].memory), 0x01010101);
    accepted(GraphExecDestroy(instance));
    accepted(GraphDestroy(graph));
    close_pair(pair);
}
END_TEST

START_TEST(the_body_of_a_while_node_stays_in_its_context)
{
    member pair[2];
    open_pair(pair);
    for (const member *owner = pair; owner < pair + 2; owner++) {
        CUgraph graph = NULL;
        CUgraphNode node = NULL;
        CUgraphExec instance = NULL;
        CUgraphNodeParams params;
        memset(&params, 0, sizeof params);
        params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
        CUDA_CONDITIONAL_NODE_PARAMS *loop = &params.conditional;
        *loop = (CUDA_CONDITIONAL_NODE_PARAMS){.type = CU_GRAPH_COND_TYPE_WHILE, .size = 1, .ctx = pair[0].context};
        const CUDA_KERNEL_NODE_PARAMS body =
            one_thread(owner->store, (void *[]){(void *)&owner->memory, &(int){1}, &(int){0}});
        accepted(GraphCreate(&graph, 0));
        accepted(GraphConditionalHandleCreate(&loop->handle, graph, loop->ctx, 0, CU_GRAPH_COND_ASSIGN_DEFAULT));
        assert_cuda(GraphAddNode(&node, graph, NULL, 0, &params));
        const bool built = !gpu_driver()->GraphAddKernelNode(&node, loop->phGraph_out[0], NULL, 0, &body) &&
                           !gpu_driver()->GraphInstantiateWithFlags(&instance, graph, 0);
        expect_equal(built, owner == pair);
        if (built)
            accepted(GraphExecDestroy(instance));
        accepted(GraphDestroy(graph));
    }
    close_pair(pair);
}
END_TEST

START_TEST(streams_events_and_graphs_serve_while_another_context_is_current)
{
    member pair[2];
    open_pair(pair);
    float ms = 0;
    CUcontext owner = NULL;
    CUgraph graph = NULL;
    CUgraphNode node = NULL;
    CUgraphExec instance = NULL;
    const CUDA_KERNEL_NODE_PARAMS body = one_thread(pair[1].store, (void *[]){&pair[1].memory, &(int){4}, &(int){0}});
    use(&pair[1]);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event(CU_EVENT_DEFAULT);
    accepted(GraphCreate(&graph, 0));
    accepted(GraphAddKernelNode(&node, graph, NULL, 0, &body));
    assert_cuda(GraphInstantiateWithFlags(&instance, graph, 0));
    accepted(GraphLaunch(instance, stream));
    use(&pair[0]);
    accepted(StreamGetCtx(stream, &owner));
    expect_equal(owner == pair[1].context, true);
    accepted(EventRecord(event, stream));
    accepted(StreamWaitEvent(pair[1].stream, event, 0));
    accepted(EventRecord(pair[1].event, pair[1].stream));
    accepted(StreamSynchronize(pair[1].stream));
    accepted(StreamQuery(stream));
    accepted(EventQuery(event));
    accepted(EventElapsedTime(&ms, event, pair[1].event));
    accepted(GraphExecDestroy(instance));
    accepted(GraphDestroy(graph));
    accepted(EventDestroy(event));
    accepted(StreamDestroy(stream));
    expect_equal(read_int(&pair[1], pair[1].memory), 4);
    close_pair(pair);
}
END_TEST

static CUresult unless_foreign(CUresult result)
{
    return result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_CONTEXT ? CUDA_SUCCESS : result;
}

START_TEST(asking_about_a_function_of_another_context_does_it_no_harm)
{
    member pair[2];
    open_pair(pair);
    const gpu_calls *cuda = gpu_driver();
    int threads = 0;
    size_t offset = 0, bytes = 0;
    CUfunction theirs = pair[1].store;
    expect_equal(unless_foreign(cuda->FuncLoad(theirs)), CUDA_SUCCESS);
    expect_equal(unless_foreign(cuda->FuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, theirs)),
                 CUDA_SUCCESS);
    expect_equal(unless_foreign(cuda->FuncGetParamInfo(theirs, 0, &offset, &bytes)), CUDA_SUCCESS);
    use(&pair[1]);
    expect_equal(launch_store(theirs, pair[1].stream, pair[1].memory, 2), CUDA_SUCCESS);
    expect_equal(read_int(&pair[1], pair[1].memory), 2);
    close_pair(pair);
}
END_TEST

START_TEST(host_memory_serves_kernels_in_each_context_that_has_it_at_its_own_address)
{
    static _Alignas(4096) int pages[2][1024];
    member pair[2];
    open_pair(pair);
    int *const cells[] = {new_ints(1), pages[0], pages[1]};
    accepted(MemHostRegister(pages[0], sizeof *pages, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
    accepted(MemHostRegister(pages[1], sizeof *pages, 0));
    use(&pair[1]);
    for (int c = 0; c < 3; c++) {
        CUdeviceptr there = 0;
        accepted(PointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_DEVICE_POINTER},
                                      (void *[]){&there}, (CUdeviceptr)cells[c]));
        expect_equal(there == (CUdeviceptr)cells[c] || cells[c] == pages[1], true);
        if (there != (CUdeviceptr)cells[c])
            continue;
        expect_equal(launch_store(pair[1].store, pair[1].stream, there, 1 + c), CUDA_SUCCESS);
        accepted(StreamSynchronize(pair[1].stream));
        expect_equal(*cells[c], 1 + c);
    }
    use(&pair[0]);
    accepted(MemHostUnregister(pages[0]));
    accepted(MemHostUnregister(pages[1]));
    gpu_free_pinned(cells[0]);
    close_pair(pair);
}
END_TEST

START_TEST(each_context_has_its_own_legacy_stream_which_covers_its_blocking_streams)
{
    member pair[2];
    open_pair(pair);
    int *flag = new_ints(2), *cell = flag + 1;
    CUfunction gate = NULL;
    use(&pair[1]);
    CUstream blocking = new_stream(0);
    assert_cuda(KernelGetFunction(&gate, gpu_library_kernel(&kernel_gate)));
    accepted(LaunchKernel(gate, 1, 1, 1, 1, 1, 1, 0, blocking, (void *[]){(void *)&flag}, NULL));
    expect_equal(launch_store(pair[1].store, blocking, (CUdeviceptr)cell, 1), CUDA_SUCCESS);
    expect(StreamQuery(NULL), CUDA_ERROR_NOT_READY);
    accepted(EventRecord(pair[1].event, NULL));
    use(&pair[0]);
    accepted(StreamQuery(NULL));
    accepted(StreamWaitEvent(pair[0].stream, pair[1].event, 0));
    expect_equal(launch_store(pair[0].store, pair[0].stream, (CUdeviceptr)cell, 2), CUDA_SUCCESS);
    expect(StreamQuery(pair[0].stream), CUDA_ERROR_NOT_READY);
    gpu_open_gate(flag);
    accepted(StreamSynchronize(pair[0].stream));
    accepted(StreamSynchronize(blocking));
    expect_equal(*cell, 2);
    accepted(StreamDestroy(blocking));
    gpu_free_pinned(flag);
    close_pair(pair);
}
END_TEST

/* The runtime counts on the first two findings. Without the last, freeing after a fault could wait for ever. */
START_TEST(an_idle_stream_shows_a_fault_no_later_than_work_that_waited_for_it_ends)
{
    enum { POLLS = 50000, NAP_US = 100, NOWHERE = 256 };
    if (ran_in_own_process(0))
        return;
    member pair[2];
    open_pair(pair);
    use(&pair[1]);
    CUstream idle = new_stream(CU_STREAM_NON_BLOCKING);
    expect_equal(gpu_driver()->LaunchKernel(pair[1].store, 1, 1, 1, 1, 1, 1, 0, pair[1].stream,
                                            (void *[]){&(CUdeviceptr){NOWHERE}, &(int){1}, &(int){50000}}, NULL),
                 CUDA_SUCCESS);
    accepted(EventRecord(pair[1].event, pair[1].stream));
    use(&pair[0]);
    accepted(StreamWaitEvent(pair[0].stream, pair[1].event, 0));
    accepted(EventRecord(pair[0].event, pair[0].stream));
    CUresult waiter = CUDA_ERROR_NOT_READY, shown = CUDA_SUCCESS;
    bool seemed_well = false;
    for (int poll = 0; poll < POLLS && (waiter == CUDA_ERROR_NOT_READY || !shown); poll++) {
        waiter = gpu_driver()->EventQuery(pair[0].event);
        shown = gpu_driver()->StreamQuery(idle);
        seemed_well |= !waiter && !shown;
        (void)usleep(NAP_US);
    }
    expect_equal(shown, CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_equal(seemed_well, false);
    expect_equal(waiter == CUDA_ERROR_NOT_READY, false);
    abandon_pair(pair);
}
END_TEST

SUITE(streams_events_and_graphs_serve_while_another_context_is_current,
      asking_about_a_function_of_another_context_does_it_no_harm,
      host_memory_serves_kernels_in_each_context_that_has_it_at_its_own_address,
      each_context_has_its_own_legacy_stream_which_covers_its_blocking_streams,
      an_idle_stream_shows_a_fault_no_later_than_work_that_waited_for_it_ends,
      an_event_is_recorded_and_timed_in_its_own_context_and_awaited_in_any,
      a_function_is_launched_only_on_a_stream_of_its_context,
      a_node_tells_the_context_of_its_function_and_occupancy_does_not,
      a_kernel_has_a_function_with_its_own_attributes_in_each_context, a_pointer_names_its_owner_in_any_context,
      copies_join_two_contexts_without_peer_access, a_context_is_no_peer_of_itself,
      a_graph_spans_contexts_and_no_update_moves_a_node, a_capture_takes_in_a_stream_of_another_context,
      the_body_of_a_while_node_stays_in_its_context)
