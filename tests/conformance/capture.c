/* Stream capture, and updates of executable graphs. */
#include "conformance/expect.h"

typedef struct {
    CUstream origin, side;
    CUevent event;
    int *cells;
} scene;

static scene set_up(void)
{
    return (scene){new_stream(CU_STREAM_NON_BLOCKING), new_stream(CU_STREAM_NON_BLOCKING),
                   new_event(CU_EVENT_DISABLE_TIMING), new_ints(64)};
}

static void clear_away(const scene *s)
{
    accepted(EventDestroy(s->event));
    accepted(StreamDestroy(s->origin));
    accepted(StreamDestroy(s->side));
    gpu_free_pinned(s->cells);
    expect_all_held();
}

static void begin(const scene *s)
{
    accepted(StreamBeginCapture(s->origin, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    expect_equal(store(s->origin, s->cells, 1), CUDA_SUCCESS);
}

static void expect_spoiled(const scene *s)
{
    CUgraph graph;
    expect_equal(store(s->origin, s->cells, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    expect(StreamEndCapture(s->origin, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    expect_equal(graph == NULL, true);
}

START_TEST(a_capture_begins_once_and_not_on_the_legacy_stream)
{
    const scene s = set_up();
    CUgraph graph;
    expect(StreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect(StreamEndCapture(s.origin, &graph), CUDA_ERROR_ILLEGAL_STATE);
    begin(&s);
    expect(StreamBeginCapture(s.origin, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), CUDA_ERROR_ILLEGAL_STATE);
    accepted(StreamEndCapture(s.origin, &graph));
    accepted(GraphDestroy(graph));
    accepted(StreamSynchronize(s.origin));
    expect_equal(s.cells[0], 0);
    clear_away(&s);
}
END_TEST

START_TEST(waiting_on_the_host_or_allocating_spoils_a_capture)
{
    const scene s = set_up();
    CUdeviceptr memory;
    begin(&s);
    expect(StreamSynchronize(s.origin), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_spoiled(&s);
    begin(&s);
    expect(MemAlloc(&memory, 4), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_spoiled(&s);
    begin(&s);
    accepted(EventRecord(s.event, s.origin));
    refused(EventQuery(s.event));
    expect_spoiled(&s);
    accepted(EventRecord(s.event, s.origin));
    accepted(EventSynchronize(s.event));
    clear_away(&s);
}
END_TEST

START_TEST(a_capture_joins_its_branches_and_waits_for_nothing_outside)
{
    const scene s = set_up();
    CUgraph graph;
    expect_equal(store(s.side, s.cells, 1), CUDA_SUCCESS);
    accepted(EventRecord(s.event, s.side));
    begin(&s);
    expect(StreamWaitEvent(s.origin, s.event, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    expect_spoiled(&s);
    accepted(StreamSynchronize(s.side));

    begin(&s);
    accepted(EventRecord(s.event, s.origin));
    accepted(StreamWaitEvent(s.side, s.event, 0));
    expect_equal(store(s.side, s.cells, 2), CUDA_SUCCESS);
    expect(StreamEndCapture(s.origin, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    CUstreamCaptureStatus status;
    accepted(StreamIsCapturing(s.side, &status));
    expect_equal(status, CU_STREAM_CAPTURE_STATUS_NONE);
    clear_away(&s);
}
END_TEST

static CUgraphNode newest_node(CUstream stream)
{
    CUstreamCaptureStatus status;
    const CUgraphNode *ends = NULL;
    size_t count = 0;
    accepted(StreamGetCaptureInfo(stream, &status, NULL, NULL, &ends, NULL, &count));
    expect_equal(count, 1);
    return count ? ends[0] : NULL;
}

START_TEST(a_node_keeps_its_arguments_and_an_update_affects_later_launches)
{
    const scene s = set_up();
    CUcontext context;
    CUgraph graph;
    CUgraphExec executable;
    int *device = gpu_alloc(256);
    accepted(CtxGetCurrent(&context));
    accepted(StreamBeginCapture(s.origin, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    expect_equal(store(s.origin, device, 1), CUDA_SUCCESS);
    CUgraphNode kernel = newest_node(s.origin);
    accepted(MemcpyAsync((CUdeviceptr)&s.cells[1], (CUdeviceptr)device, 4, s.origin));
    CUgraphNode copy = newest_node(s.origin);
    accepted(StreamEndCapture(s.origin, &graph));
    accepted(GraphInstantiateWithFlags(&executable, graph, 0));
    accepted(GraphLaunch(executable, s.origin));

    const CUDA_KERNEL_NODE_PARAMS stores_2 = {gpu_function(&kernel_store),
                                              1,
                                              1,
                                              1,
                                              1,
                                              1,
                                              1,
                                              .kernelParams = (void *[]){(void *)&device, &(int){2}, &(int){0}}};
    CUDA_MEMCPY3D moved = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = (CUdeviceptr)device,
                           .srcPitch = 4,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = (CUdeviceptr)&s.cells[2],
                           .dstPitch = 4,
                           .WidthInBytes = 4,
                           .Height = 1,
                           .Depth = 1};
    refused(GraphExecKernelNodeSetParams(executable, copy, &stores_2));
    accepted(GraphExecKernelNodeSetParams(executable, kernel, &stores_2));
    accepted(GraphExecMemcpyNodeSetParams(executable, copy, &moved, context));
    accepted(GraphLaunch(executable, s.side));
    moved.WidthInBytes = 0;
    refused(GraphExecMemcpyNodeSetParams(executable, copy, &moved, context));
    accepted(GraphExecDestroy(executable));
    accepted(GraphDestroy(graph));
    accepted(StreamSynchronize(s.side));
    expect_equal(s.cells[1], 1);
    expect_equal(s.cells[2], 2);
    gpu_free(device);
    clear_away(&s);
}
END_TEST

SUITE(a_capture_begins_once_and_not_on_the_legacy_stream, waiting_on_the_host_or_allocating_spoils_a_capture,
      a_capture_joins_its_branches_and_waits_for_nothing_outside,
      a_node_keeps_its_arguments_and_an_update_affects_later_launches)
