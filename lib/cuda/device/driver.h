/* The one table through which the library calls CUDA. It is loaded on first use, so a dry run needs no driver. */
#ifndef SPLI_CUDA_DEVICE_DRIVER_H
#define SPLI_CUDA_DEVICE_DRIVER_H

#include <stdbool.h>

#include <cuda.h>
#include <cudaTypedefs.h>

#include "base/error.h"

enum { SPLI_OLDEST_DRIVER = 12040, SPLI_BATCH_DRIVER = 12080 };

/* X(name without "cu", the version that fixes its signature) */
#define SPLI_DRIVER_FUNCTIONS(X)                       \
    X(DriverGetVersion, 2020)                          \
    X(Init, 2000)                                      \
    X(GetErrorName, 6000)                              \
    X(GetErrorString, 6000)                            \
    X(DeviceGet, 2000)                                 \
    X(DeviceGetCount, 2000)                            \
    X(DeviceGetName, 2000)                             \
    X(DeviceGetAttribute, 2000)                        \
    X(DeviceCanAccessPeer, 4000)                       \
    X(DevicePrimaryCtxRetain, 7000)                    \
    X(DevicePrimaryCtxRelease, 11000)                  \
    X(CtxPushCurrent, 4000)                            \
    X(CtxPopCurrent, 4000)                             \
    X(CtxGetCurrent, 4000)                             \
    X(CtxGetDevice, 2000)                              \
    X(CtxSetCurrent, 4000)                             \
    X(CtxGetStreamPriorityRange, 5050)                 \
    X(CtxEnablePeerAccess, 4000)                       \
    X(CtxGetLimit, 3010)                               \
    X(CtxSetLimit, 3010)                               \
    X(MemGetInfo, 3020)                                \
    X(MemAlloc, 3020)                                  \
    X(MemFree, 3020)                                   \
    X(MemHostAlloc, 2020)                              \
    X(MemFreeHost, 2000)                               \
    X(MemHostRegister, 6050)                           \
    X(MemHostUnregister, 4000)                         \
    X(PointerGetAttributes, 7000)                      \
    X(StreamCreateWithPriority, 5050)                  \
    X(StreamDestroy, 4000)                             \
    X(StreamWaitEvent, 3020)                           \
    X(StreamSynchronize, 2000)                         \
    X(StreamQuery, 2000)                               \
    X(StreamGetCtx, 9020)                              \
    X(StreamIsCapturing, 10000)                        \
    X(StreamBeginCapture, 10010)                       \
    X(StreamEndCapture, 10000)                         \
    X(StreamGetCaptureInfo, 12030)                     \
    X(StreamUpdateCaptureDependencies, 11030)          \
    X(UserObjectCreate, 11030)                         \
    X(UserObjectRelease, 11030)                        \
    X(GraphRetainUserObject, 11030)                    \
    X(ThreadExchangeStreamCaptureMode, 10010)          \
    X(EventCreate, 2000)                               \
    X(EventDestroy, 4000)                              \
    X(EventRecord, 2000)                               \
    X(EventQuery, 2000)                                \
    X(EventSynchronize, 2000)                          \
    X(EventElapsedTime, 2000)                          \
    X(MemcpyAsync, 4000)                               \
    X(Memcpy2DAsync, 3020)                             \
    X(Memcpy3DAsync, 3020)                             \
    X(MemcpyPeerAsync, 4000)                           \
    X(Memcpy3DPeerAsync, 4000)                         \
    X(MemsetD8Async, 3020)                             \
    X(MemsetD2D8Async, 3020)                           \
    X(LibraryLoadData, 12000)                          \
    X(LibraryUnload, 12000)                            \
    X(LibraryGetModule, 12000)                         \
    X(ModuleGetFunction, 2000)                         \
    X(KernelGetFunction, 12000)                        \
    X(FuncLoad, 12040)                                 \
    X(FuncGetName, 12030)                              \
    X(FuncGetParamInfo, 12040)                         \
    X(FuncGetAttribute, 2020)                          \
    X(FuncSetAttribute, 9000)                          \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
    X(OccupancyMaxActiveClusters, 11070)               \
    X(LaunchKernel, 4000)                              \
    X(LaunchKernelEx, 11060)                           \
    X(GraphCreate, 10000)                              \
    X(GraphAddKernelNode, 12000)                       \
    X(GraphKernelNodeGetParams, 12000)                 \
    X(GraphKernelNodeSetAttribute, 11000)              \
    X(GraphAddMemcpyNode, 10000)                       \
    X(GraphAddMemsetNode, 10000)                       \
    X(GraphAddChildGraphNode, 10000)                   \
    X(GraphConditionalHandleCreate, 12030)             \
    X(GraphAddDependencies, 12030)                     \
    X(GraphNodeGetType, 10000)                         \
    X(GraphAddNode, 12020)                             \
    X(GraphClone, 10000)                               \
    X(GraphDestroy, 10000)                             \
    X(GraphInstantiateWithFlags, 11040)                \
    X(GraphUpload, 11010)                              \
    X(GraphLaunch, 10000)                              \
    X(GraphExecDestroy, 10000)                         \
    X(GraphExecKernelNodeSetParams, 12000)             \
    X(GraphExecMemcpyNodeSetParams, 10020)

/* CUmemcpyAttributes and cuMemcpyBatchAsync as of 12.8, which older headers lack. */
typedef struct {
    int source_access_order;
    CUmemLocation source_hint, destination_hint;
    unsigned flags;
} spli_batch_attributes;
enum { SPLI_BATCH_IN_STREAM_ORDER = 1 };
typedef CUresult (*spli_batch_function)(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
                                        spli_batch_attributes *attributes, size_t *attribute_starts,
                                        size_t attribute_count, size_t *failed, CUstream stream);

typedef struct {
#define SPLI_DRIVER_MEMBER(name, version) PFN_cu##name##_v##version name;
    SPLI_DRIVER_FUNCTIONS(SPLI_DRIVER_MEMBER)
#undef SPLI_DRIVER_MEMBER
    spli_batch_function MemcpyBatchAsync; /* NULL in a driver before 12.8 */
} spli_driver;

/* Valid once spli_driver_load() has succeeded. */
extern spli_driver spli_cu;

/* Opens libcuda.so.1, or the file that STREAMPLAN_DRIVER names, and starts CUDA. SPL_NO_GPU gives the cause. */
spl_status spli_driver_load(void);
/* True in a child that was forked after the driver was loaded. It must not call CUDA. */
bool spli_driver_forked(void);

/* Sets the thread's error to "<doing>: <CUDA's name and text>". Gives SPL_NO_MEMORY or SPL_CUDA. */
spl_status spli_cuda_fail(CUresult result, const char *doing);
/* Whether this result means that the CUDA context can do no more work. */
bool spli_cuda_is_fatal(CUresult result);
/* Passes on a status that stems from such a result, and gives SPL_OK for any other: for a step that has a fallback. */
spl_status spli_only_if_fatal(spl_status status);

/* Sets the calling thread's capture mode, and gives the one before. While any thread captures a stream in global mode,
 * CUDA refuses waits, queries and allocations on each thread in the default mode, and spoils that capture. So the
 * library calls CUDA only in relaxed mode. */
CUstreamCaptureMode spli_swap_capture_mode(CUstreamCaptureMode mode);

/* The calling thread's state in CUDA, while the library borrows it. */
typedef struct {
    CUstreamCaptureMode callers_mode;
    CUresult pushed; /* whether the context became current */
} spli_scope;

/* Relaxes the capture mode, and makes `context` current. Leave the scope even if that failed. Scopes nest. */
spli_scope spli_scope_enter(CUcontext context);
void spli_scope_leave(spli_scope scope);
/* A device's primary context. The first retain creates it and the last release destroys it, so both are relaxed. */
spl_status spli_primary_retain(CUdevice device, CUcontext *context);
void spli_primary_release(CUdevice device);

static inline spl_status spli_cuda_check(CUresult result, const char *doing)
{
    if (result == CUDA_SUCCESS)
        return SPL_OK;
    return spli_cuda_fail(result, doing) == SPL_NO_MEMORY ? SPL_NO_MEMORY : SPL_CUDA;
}

/* Within a scope: makes `context` current for a moment. Depart only after a success. NULL stands for the one that is
 * current anyway, and costs no call. */
static inline spl_status spli_visit(CUcontext context)
{
    return context ? spli_cuda_check(spli_cu.CtxPushCurrent(context), "cuCtxPushCurrent") : SPL_OK;
}

static inline void spli_depart(CUcontext context)
{
    CUcontext popped = NULL;
    if (context)
        (void)spli_cu.CtxPopCurrent(&popped);
}

/* Addresses are unified: the driver's integers and the application's pointers are the same numbers. */
static inline void *spli_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* SPLI_CU(MemAlloc, &address, bytes) calls cuMemAlloc and gives an spl_status. */
#define SPLI_CU(name, ...) spli_cuda_check(spli_cu.name(__VA_ARGS__), "cu" #name)

#endif
