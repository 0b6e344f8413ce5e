/* Each probe issues one kind of work, several times over, and the medians become the machine's figures.
 * The host issues small steps more slowly than the GPU runs them. So they queue behind a long copy:
 * then the host's clock shows what issuing costs, and the events show what the GPU needs. */
#include "cuda/calibrate/probes.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "cuda/calibrate/memcpy_rate.h"
#include "cuda/device/drain.h"
#include "cuda/device/gather.h"

enum {
    ROUNDS = 9,
    LEAST_ROUNDS = 3,
    PROBE_NS = 120000000, /* after this long a probe makes do with fewer rounds */
    ROW_BYTES = 64
};

typedef enum { UP, DOWN } way;

#define CALL(r, name, ...) (*(r)->status = *(r)->status == SPL_OK ? SPLI_CU(name, __VA_ARGS__) : *(r)->status)

/* Depart only if it gives true. */
static bool visit(const spli_rig *r)
{
    return *r->status == SPL_OK && (*r->status = spli_visit(r->gpu->visited)) == SPL_OK;
}

static CUdeviceptr host_side(const spli_rig *r, way w)
{
    return (CUdeviceptr)(uintptr_t)r->pinned + w * r->bytes;
}

static CUdeviceptr device_side(const spli_rig *r, way w)
{
    return r->device + w * r->bytes;
}

static void copy(spli_rig *r, way w, size_t bytes)
{
    CALL(r, MemcpyAsync, w == UP ? device_side(r, w) : host_side(r, w), w == UP ? host_side(r, w) : device_side(r, w),
         bytes, r->streams[w]);
}

/* The table of pieces lies in the downloads' half. With none, this is an empty kernel. */
static void gather(spli_rig *r, CUstream stream, uint64_t pieces)
{
    CUdeviceptr table = host_side(r, DOWN);
    uint64_t origin = 0;
    void *parameters[] = {&table, &pieces, &origin, &origin};
    CALL(r, LaunchKernel, r->gather, pieces ? (unsigned)pieces : 1, 1, 1, SPLI_GATHER_THREADS, 1, 1, 0, stream,
         parameters, NULL);
}

/* ---- What is issued before the clock starts */

static void hold_stream(spli_rig *r, way w)
{
    copy(r, w, r->bytes);
    copy(r, w, r->bytes);
}

static void load_other_way(spli_rig *r, way w)
{
    hold_stream(r, w == UP ? DOWN : UP);
}

static void write_pieces(spli_rig *r, way w)
{
    for (size_t i = 0; i < SPLI_PROBE_MEMBERS; i++) {
        const size_t offset = 2 * i * SPLI_PROBE_SMALL_BYTES;
        const spli_gather_piece piece = {.from = host_side(r, w) + offset,
                                         .to = device_side(r, w) + offset,
                                         .bytes = SPLI_PROBE_SMALL_BYTES,
                                         .rows = 1};
        memcpy(r->pinned + r->bytes + i * sizeof piece, &piece, sizeof piece);
    }
    copy(r, w, r->bytes);
}

/* ---- What is timed */

static void long_copy(spli_rig *r, way w)
{
    copy(r, w, r->bytes);
}

static void small_copies(spli_rig *r, way w)
{
    for (int i = 0; i < SPLI_PROBE_CHAIN; i++)
        copy(r, w, SPLI_PROBE_SMALL_BYTES);
}

static void empty_kernels(spli_rig *r, way w)
{
    for (int i = 0; i < SPLI_PROBE_CHAIN; i++)
        gather(r, r->streams[w], 0);
}

static void alternating_kernels(spli_rig *r, way w)
{
    for (unsigned i = w; i < w + SPLI_PROBE_CHAIN; i++) {
        gather(r, r->streams[i % 2], 0);
        CALL(r, EventRecord, r->handoff, r->streams[i % 2]);
        CALL(r, StreamWaitEvent, r->streams[(i + 1) % 2], r->handoff, 0);
    }
}

static void batch(spli_rig *r, way w)
{
    if (!spli_cu.MemcpyBatchAsync)
        return;
    CUdeviceptr to[SPLI_PROBE_MEMBERS];
    CUdeviceptr from[SPLI_PROBE_MEMBERS];
    size_t bytes[SPLI_PROBE_MEMBERS];
    for (size_t i = 0; i < SPLI_PROBE_MEMBERS; i++) {
        to[i] = device_side(r, w) + 2 * i * SPLI_PROBE_SMALL_BYTES;
        from[i] = host_side(r, w) + 2 * i * SPLI_PROBE_SMALL_BYTES;
        bytes[i] = SPLI_PROBE_SMALL_BYTES;
    }
    spli_batch_attributes attributes = {.source_access_order = SPLI_BATCH_IN_STREAM_ORDER};
    size_t first = 0;
    size_t failed = 0;
    CALL(r, MemcpyBatchAsync, to, from, bytes, SPLI_PROBE_MEMBERS, &attributes, &first, 1, &failed, r->streams[w]);
}

static void gathering(spli_rig *r, way w)
{
    gather(r, r->streams[w], SPLI_PROBE_MEMBERS);
}

size_t spli_probe_rows(const spli_rig *r)
{
    return r->bytes / ROW_BYTES / 16;
}

static void short_rows(spli_rig *r, way w)
{
    const CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                                .srcHost = r->pinned,
                                .srcPitch = (size_t)2 * ROW_BYTES,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = r->device,
                                .dstPitch = ROW_BYTES,
                                .WidthInBytes = ROW_BYTES,
                                .Height = spli_probe_rows(r)};
    CALL(r, Memcpy2DAsync, &rows, r->streams[w]);
}

static void replay(spli_rig *r, way w)
{
    CALL(r, GraphLaunch, r->chain, r->streams[w]);
}

/* Into the uploads' half, which nothing there uses meanwhile. */
static void copy_to_peer(spli_rig *r, way w, size_t bytes)
{
    CALL(r, MemcpyPeerAsync, device_side(r->peer, UP), r->peer->gpu->cuda, device_side(r, DOWN), r->gpu->cuda, bytes,
         r->streams[w]);
}

static void long_peer_copy(spli_rig *r, way w)
{
    copy_to_peer(r, w, r->bytes);
}

static void small_peer_copies(spli_rig *r, way w)
{
    for (int i = 0; i < SPLI_PROBE_CHAIN; i++)
        copy_to_peer(r, w, SPLI_PROBE_SMALL_BYTES);
}

static void copy_from_start(spli_rig *r, way w, CUevent start)
{
    if (!visit(r))
        return;
    CALL(r, StreamWaitEvent, r->streams[w], start, 0);
    for (int i = 0; i < SPLI_PROBE_JOINT_COPIES; i++)
        long_copy(r, w);
    CALL(r, EventRecord, r->handoff, r->streams[w]);
    spli_depart(r->gpu->visited);
}

/* CUDA compares only the events of one GPU. So all start at the first one's event, and it waits for them all. */
static void joint_copies(spli_rig *r, way w)
{
    for (uint32_t g = 0; g < r->gpu->count; g++)
        copy_from_start(&r[g], w, r->start);
    for (uint32_t g = 1; g < r->gpu->count; g++)
        CALL(r, StreamWaitEvent, r->streams[w], r[g].handoff, 0);
}

/* ---- The probes */

static const struct {
    void (*before)(spli_rig *, way), (*timed)(spli_rig *, way);
    way way;
    bool needs_kernel;
} gpu_probes[SPLI_PROBE_ONE_THREAD] = {[SPLI_PROBE_UPLOAD] = {long_copy, long_copy, UP, false},
                                       [SPLI_PROBE_DOWNLOAD] = {long_copy, long_copy, DOWN, false},
                                       [SPLI_PROBE_DUPLEX_UPLOAD] = {load_other_way, long_copy, UP, false},
                                       [SPLI_PROBE_DUPLEX_DOWNLOAD] = {load_other_way, long_copy, DOWN, false},
                                       [SPLI_PROBE_SMALL_UPLOADS] = {hold_stream, small_copies, UP, false},
                                       [SPLI_PROBE_SMALL_DOWNLOADS] = {hold_stream, small_copies, DOWN, false},
                                       [SPLI_PROBE_KERNELS] = {hold_stream, empty_kernels, UP, true},
                                       [SPLI_PROBE_WAITS] = {hold_stream, alternating_kernels, UP, true},
                                       [SPLI_PROBE_BATCH] = {NULL, batch, UP, false},
                                       [SPLI_PROBE_GATHER] = {write_pieces, gathering, UP, true},
                                       [SPLI_PROBE_ROWS] = {long_copy, short_rows, UP, false},
                                       [SPLI_PROBE_REPLAY] = {NULL, replay, UP, true},
                                       [SPLI_PROBE_PEER_COPY] = {long_peer_copy, long_peer_copy, DOWN, false},
                                       [SPLI_PROBE_SMALL_PEER_COPIES] = {hold_stream, small_peer_copies, DOWN, false},
                                       [SPLI_PROBE_JOINT_UPLOADS] = {hold_stream, joint_copies, UP, false},
                                       [SPLI_PROBE_JOINT_DOWNLOADS] = {hold_stream, joint_copies, DOWN, false}};

static spli_timing time_on_gpu(spli_rig *r, spli_probe probe)
{
    const way w = gpu_probes[probe].way;
    if (gpu_probes[probe].before)
        gpu_probes[probe].before(r, w);
    CALL(r, EventRecord, r->start, r->streams[w]);
    const int64_t start_ns = spli_now_ns();
    gpu_probes[probe].timed(r, w);
    const int64_t issued_ns = spli_now_ns();
    CALL(r, EventRecord, r->end, r->streams[w]);
    CALL(r, StreamSynchronize, r->streams[w]);
    const int64_t idle_ns = spli_now_ns();
    CALL(r, StreamSynchronize, r->streams[w == UP ? DOWN : UP]);
    float ms = 0;
    CALL(r, EventElapsedTime, &ms, r->start, r->end);
    return (spli_timing){(double)(issued_ns - start_ns), isfinite(ms) ? ms * 1e6 : 0, (double)(idle_ns - start_ns)};
}

static spli_timing time_once(spli_rig *r, spli_probe probe)
{
    if (probe < SPLI_PROBE_ONE_THREAD)
        return time_on_gpu(r, probe);
    int64_t ns = 0;
    *r->status = spli_time_memcpy(r->pinned, 2 * r->bytes, r->pageable, SPLI_PROBE_PAGEABLE_COPIES * r->bytes,
                                  probe == SPLI_PROBE_ONE_THREAD ? 1 : r->staging_threads, &ns);
    return (spli_timing){.wall_ns = (double)ns};
}

static int by_value(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

spli_timing spli_time_probe(spli_rig *r, spli_probe probe)
{
    double issue_ns[ROUNDS] = {0};
    double gpu_ns[ROUNDS] = {0};
    double wall_ns[ROUNDS] = {0};
    if (probe < SPLI_PROBE_ONE_THREAD && gpu_probes[probe].needs_kernel && !r->gather)
        return (spli_timing){0};
    if (!visit(r))
        return (spli_timing){0};
    (void)time_once(r, probe); /* warms up */
    const int64_t deadline_ns = spli_now_ns() + PROBE_NS;
    size_t rounds = 0;
    while (*r->status == SPL_OK && rounds < ROUNDS && (rounds < LEAST_ROUNDS || spli_now_ns() < deadline_ns)) {
        const spli_timing once = time_once(r, probe);
        issue_ns[rounds] = once.issue_ns;
        gpu_ns[rounds] = once.gpu_ns;
        wall_ns[rounds++] = once.wall_ns;
    }
    spli_depart(r->gpu->visited);
    return (spli_timing){median(issue_ns, rounds), median(gpu_ns, rounds), median(wall_ns, rounds)};
}

/* ---- Setting up */

/* Node by node, since a capture would fail other threads' cudaDeviceSynchronize. */
static void build_chain(spli_rig *r)
{
    uint64_t zero = 0;
    void *parameters[] = {&zero, &zero, &zero, &zero};
    const CUDA_KERNEL_NODE_PARAMS empty = {.func = r->gather,
                                           .gridDimX = 1,
                                           .gridDimY = 1,
                                           .gridDimZ = 1,
                                           .blockDimX = SPLI_GATHER_THREADS,
                                           .blockDimY = 1,
                                           .blockDimZ = 1,
                                           .kernelParams = parameters};
    CUgraph graph = NULL;
    CUgraphNode nodes[SPLI_PROBE_NODES];
    CALL(r, GraphCreate, &graph, 0);
    for (size_t i = 0; i < SPLI_PROBE_NODES; i++)
        CALL(r, GraphAddKernelNode, &nodes[i], graph, i ? &nodes[i - 1] : NULL, i > 0, &empty);
    CALL(r, GraphInstantiateWithFlags, &r->chain, graph, 0);
    if (graph)
        (void)spli_cu.GraphDestroy(graph);
}

static void furnish(spli_rig *r)
{
    *r->status = spli_gpu_gather(r->gpu, &r->gather);
    void *pinned = NULL;
    CALL(r, MemHostAlloc, &pinned, 2 * r->bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    r->pinned = pinned;
    CALL(r, MemAlloc, &r->device, 2 * r->bytes);
    CALL(r, StreamCreateWithPriority, &r->streams[UP], CU_STREAM_NON_BLOCKING, 0);
    CALL(r, StreamCreateWithPriority, &r->streams[DOWN], CU_STREAM_NON_BLOCKING, 0);
    CALL(r, EventCreate, &r->start, CU_EVENT_DEFAULT);
    CALL(r, EventCreate, &r->end, CU_EVENT_DEFAULT);
    CALL(r, EventCreate, &r->handoff, CU_EVENT_DISABLE_TIMING);
    CALL(r, MemsetD8Async, device_side(r, DOWN), 1, r->bytes, r->streams[DOWN]);
    CALL(r, StreamSynchronize, r->streams[DOWN]);
    if (r->gather)
        build_chain(r);
}

void spli_rig_open(spli_rig *r)
{
    if (!r->gpu->index && !(r->pageable = spli_allocate(SPLI_PROBE_PAGEABLE_COPIES, r->bytes)))
        *r->status = SPL_NO_MEMORY;
    if (!visit(r))
        return;
    furnish(r);
    spli_depart(r->gpu->visited);
    if (*r->status != SPL_OK)
        return;
    if (r->pageable) /* pages that were never written would all be one page of zeros */
        memset(r->pageable, 1, SPLI_PROBE_PAGEABLE_COPIES * r->bytes);
    memset(r->pinned, 1, 2 * r->bytes);
}

void spli_rig_drain(const spli_rig *r)
{
    for (size_t i = 0; i < 2; i++)
        if (r->streams[i])
            spli_drain(r->gpu, NULL, r->streams[i]);
}

/* A release can only fail once the CUDA context is lost, which its next user finds out. */
void spli_rig_close(spli_rig *r)
{
    const bool visits = r->gpu->visited && spli_cu.CtxPushCurrent(r->gpu->visited) == CUDA_SUCCESS;
    for (size_t i = 0; i < 2; i++)
        if (r->streams[i])
            (void)spli_cu.StreamDestroy(r->streams[i]);
    CUevent events[] = {r->start, r->end, r->handoff};
    for (size_t i = 0; i < 3; i++)
        if (events[i])
            (void)spli_cu.EventDestroy(events[i]);
    if (r->chain)
        (void)spli_cu.GraphExecDestroy(r->chain);
    if (r->device)
        (void)spli_cu.MemFree(r->device);
    if (r->pinned)
        (void)spli_cu.MemFreeHost(r->pinned);
    spli_depart(visits ? r->gpu->visited : NULL);
    free(r->pageable);
}
