/* The driver calls that the simulator offers, and through which tests reach either driver.
 * X(name without "cu", the version that fixes its signature, its traits, the types of its parameters) */
#ifndef TESTS_DRIVER_CALLS_H
#define TESTS_DRIVER_CALLS_H

#include <cuda.h>
#include <cudaTypedefs.h>

enum {
    CALL_STARTED = 1,                             /* needs cuInit */
    CALL_CONTEXT = 2 | CALL_STARTED,              /* needs a current context, and reports its fault */
    CALL_UNSAFE = 4,                              /* a capture may ban it */
    CALL_ALWAYS_ACTS = 8,                         /* releases even when it fails */
    CALL_INFALLIBLE = 16,                         /* no test can make it fail */
    CALL_WAITS = 32 | CALL_CONTEXT | CALL_UNSAFE, /* waits for the GPU, or asks whether it is done */
    CALL_RELEASE = CALL_CONTEXT | CALL_ALWAYS_ACTS
};

/* clang-format off */
#define SIM_CALLS(X) \
    X(DriverGetVersion, 2020, 0, int *) \
    X(Init, 2000, 0, unsigned) \
    X(GetErrorName, 6000, CALL_INFALLIBLE, CUresult, const char **) \
    X(GetErrorString, 6000, CALL_INFALLIBLE, CUresult, const char **) \
    X(DeviceGet, 2000, CALL_STARTED, CUdevice *, int) \
    X(DeviceGetCount, 2000, CALL_STARTED, int *) \
    X(DeviceGetName, 2000, CALL_STARTED, char *, int, CUdevice) \
    X(DeviceGetAttribute, 2000, CALL_STARTED, int *, CUdevice_attribute, CUdevice) \
    X(DeviceCanAccessPeer, 4000, CALL_STARTED, int *, CUdevice, CUdevice) \
    X(DeviceGetDefaultMemPool, 11020, CALL_STARTED, CUmemoryPool *, CUdevice) \
    X(DevicePrimaryCtxRetain, 7000, CALL_STARTED, CUcontext *, CUdevice) \
    X(DevicePrimaryCtxRelease, 11000, CALL_STARTED | CALL_ALWAYS_ACTS, CUdevice) \
    X(CtxPushCurrent, 4000, CALL_STARTED, CUcontext) \
    X(CtxPopCurrent, 4000, CALL_STARTED | CALL_ALWAYS_ACTS, CUcontext *) \
    X(CtxGetCurrent, 4000, CALL_STARTED, CUcontext *) \
    X(CtxSetCurrent, 4000, CALL_STARTED, CUcontext) \
    X(CtxGetDevice, 2000, CALL_CONTEXT, CUdevice *) \
    X(CtxGetStreamPriorityRange, 5050, CALL_CONTEXT, int *, int *) \
    X(CtxGetLimit, 3010, CALL_CONTEXT, size_t *, CUlimit) \
    X(CtxSetLimit, 3010, CALL_CONTEXT, CUlimit, size_t) \
    X(CtxEnablePeerAccess, 4000, CALL_CONTEXT | CALL_UNSAFE, CUcontext, unsigned) \
    X(CtxDisablePeerAccess, 4000, CALL_CONTEXT | CALL_UNSAFE, CUcontext) \
    X(MemGetInfo, 3020, CALL_CONTEXT, size_t *, size_t *) \
    X(MemAlloc, 3020, CALL_CONTEXT | CALL_UNSAFE, CUdeviceptr *, size_t) \
    X(MemAllocManaged, 6000, CALL_CONTEXT | CALL_UNSAFE, CUdeviceptr *, size_t, unsigned) \
    X(MemFree, 3020, CALL_RELEASE | CALL_UNSAFE, CUdeviceptr) \
    X(MemHostAlloc, 2020, CALL_CONTEXT | CALL_UNSAFE, void **, size_t, unsigned) \
    X(MemFreeHost, 2000, CALL_RELEASE | CALL_UNSAFE, void *) \
    X(MemHostRegister, 6050, CALL_CONTEXT | CALL_UNSAFE, void *, size_t, unsigned) \
    X(MemHostUnregister, 4000, CALL_RELEASE | CALL_UNSAFE, void *) \
    X(MemHostGetDevicePointer, 3020, CALL_CONTEXT, CUdeviceptr *, void *, unsigned) \
    X(MemAllocAsync, 11020, CALL_CONTEXT, CUdeviceptr *, size_t, CUstream) \
    X(MemFreeAsync, 11020, CALL_CONTEXT, CUdeviceptr, CUstream) \
    X(MemPoolSetAccess, 11020, CALL_STARTED, CUmemoryPool, const CUmemAccessDesc *, size_t) \
    X(MemAddressReserve, 10020, CALL_STARTED, CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long) \
    X(MemAddressFree, 10020, CALL_STARTED, CUdeviceptr, size_t) \
    X(MemCreate, 10020, CALL_STARTED, CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, \
      unsigned long long) \
    X(MemRelease, 10020, CALL_STARTED, CUmemGenericAllocationHandle) \
    X(MemMap, 10020, CALL_CONTEXT, CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long) \
    X(MemUnmap, 10020, CALL_STARTED, CUdeviceptr, size_t) \
    X(MemSetAccess, 10020, CALL_STARTED, CUdeviceptr, size_t, const CUmemAccessDesc *, size_t) \
    X(PointerGetAttribute, 4000, CALL_STARTED, void *, CUpointer_attribute, CUdeviceptr) \
    X(PointerGetAttributes, 7000, CALL_STARTED, unsigned, CUpointer_attribute *, void **, CUdeviceptr) \
    X(StreamCreate, 2000, CALL_CONTEXT, CUstream *, unsigned) \
    X(StreamCreateWithPriority, 5050, CALL_CONTEXT, CUstream *, unsigned, int) \
    X(StreamDestroy, 4000, CALL_RELEASE, CUstream) \
    X(StreamGetCtx, 9020, CALL_CONTEXT, CUstream, CUcontext *) \
    X(StreamGetPriority, 5050, CALL_CONTEXT, CUstream, int *) \
    X(StreamWaitEvent, 3020, CALL_CONTEXT, CUstream, CUevent, unsigned) \
    X(StreamSynchronize, 2000, CALL_WAITS, CUstream) \
    X(StreamQuery, 2000, CALL_WAITS, CUstream) \
    X(StreamIsCapturing, 10000, CALL_CONTEXT, CUstream, CUstreamCaptureStatus *) \
    X(StreamBeginCapture, 10010, CALL_CONTEXT, CUstream, CUstreamCaptureMode) \
    X(StreamEndCapture, 10000, CALL_RELEASE, CUstream, CUgraph *) \
    X(StreamGetCaptureInfo, 12030, CALL_CONTEXT, CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *, \
      const CUgraphNode **, const CUgraphEdgeData **, size_t *) \
    X(StreamUpdateCaptureDependencies, 11030, CALL_CONTEXT, CUstream, CUgraphNode *, size_t, unsigned) \
    X(UserObjectCreate, 11030, CALL_STARTED, CUuserObject *, void *, CUhostFn, unsigned, unsigned) \
    X(UserObjectRelease, 11030, CALL_STARTED | CALL_ALWAYS_ACTS, CUuserObject, unsigned) \
    X(GraphRetainUserObject, 11030, CALL_STARTED, CUgraph, CUuserObject, unsigned, unsigned) \
    X(ThreadExchangeStreamCaptureMode, 10010, CALL_STARTED | CALL_INFALLIBLE, CUstreamCaptureMode *) \
    X(EventCreate, 2000, CALL_CONTEXT, CUevent *, unsigned) \
    X(EventDestroy, 4000, CALL_RELEASE, CUevent) \
    X(EventRecord, 2000, CALL_CONTEXT, CUevent, CUstream) \
    X(EventQuery, 2000, CALL_WAITS, CUevent) \
    X(EventSynchronize, 2000, CALL_WAITS, CUevent) \
    X(EventElapsedTime, 2000, CALL_CONTEXT, float *, CUevent, CUevent) \
    X(MemcpyAsync, 4000, CALL_CONTEXT, CUdeviceptr, CUdeviceptr, size_t, CUstream) \
    X(MemcpyHtoDAsync, 3020, CALL_CONTEXT, CUdeviceptr, const void *, size_t, CUstream) \
    X(MemcpyDtoHAsync, 3020, CALL_CONTEXT, void *, CUdeviceptr, size_t, CUstream) \
    X(MemcpyDtoDAsync, 3020, CALL_CONTEXT, CUdeviceptr, CUdeviceptr, size_t, CUstream) \
    X(Memcpy2DAsync, 3020, CALL_CONTEXT, const CUDA_MEMCPY2D *, CUstream) \
    X(Memcpy3DAsync, 3020, CALL_CONTEXT, const CUDA_MEMCPY3D *, CUstream) \
    X(MemcpyPeerAsync, 4000, CALL_CONTEXT, CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream) \
    X(Memcpy3DPeerAsync, 4000, CALL_CONTEXT, const CUDA_MEMCPY3D_PEER *, CUstream) \
    X(MemcpyBatchAsync, 12080, CALL_CONTEXT, CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, \
      size_t *, size_t, size_t *, CUstream) \
    X(MemsetD8Async, 3020, CALL_CONTEXT, CUdeviceptr, unsigned char, size_t, CUstream) \
    X(MemsetD2D8Async, 3020, CALL_CONTEXT, CUdeviceptr, size_t, unsigned char, size_t, size_t, CUstream) \
    X(ModuleLoadData, 2000, CALL_CONTEXT, CUmodule *, const void *) \
    X(ModuleUnload, 2000, CALL_RELEASE, CUmodule) \
    X(LibraryLoadData, 12000, CALL_STARTED, CUlibrary *, const void *, CUjit_option *, void **, unsigned, \
      CUlibraryOption *, void **, unsigned) \
    X(LibraryUnload, 12000, CALL_STARTED | CALL_ALWAYS_ACTS, CUlibrary) \
    X(LibraryGetKernel, 12000, CALL_STARTED, CUkernel *, CUlibrary, const char *) \
    X(LibraryGetModule, 12000, CALL_CONTEXT, CUmodule *, CUlibrary) \
    X(ModuleGetFunction, 2000, CALL_CONTEXT, CUfunction *, CUmodule, const char *) \
    X(KernelGetFunction, 12000, CALL_CONTEXT, CUfunction *, CUkernel) \
    X(KernelSetAttribute, 12000, CALL_STARTED, CUfunction_attribute, int, CUkernel, CUdevice) \
    X(FuncLoad, 12040, CALL_CONTEXT, CUfunction) \
    X(FuncGetName, 12030, CALL_CONTEXT, const char **, CUfunction) \
    X(FuncGetParamInfo, 12040, CALL_CONTEXT, CUfunction, size_t, size_t *, size_t *) \
    X(FuncGetAttribute, 2020, CALL_CONTEXT, int *, CUfunction_attribute, CUfunction) \
    X(FuncSetAttribute, 9000, CALL_CONTEXT, CUfunction, CUfunction_attribute, int) \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050, CALL_CONTEXT, int *, CUfunction, int, size_t) \
    X(OccupancyMaxActiveClusters, 11070, CALL_CONTEXT, int *, CUfunction, const CUlaunchConfig *) \
    X(LaunchKernel, 4000, CALL_CONTEXT, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, CUstream, void **, void **) \
    X(LaunchKernelEx, 11060, CALL_CONTEXT, const CUlaunchConfig *, CUfunction, void **, void **) \
    X(GraphCreate, 10000, CALL_CONTEXT, CUgraph *, unsigned) \
    X(GraphAddKernelNode, 12000, CALL_CONTEXT, CUgraphNode *, CUgraph, const CUgraphNode *, size_t, \
      const CUDA_KERNEL_NODE_PARAMS *) \
    X(GraphKernelNodeGetParams, 12000, CALL_CONTEXT, CUgraphNode, CUDA_KERNEL_NODE_PARAMS *) \
    X(GraphKernelNodeSetAttribute, 11000, CALL_CONTEXT, CUgraphNode, CUkernelNodeAttrID, \
      const CUkernelNodeAttrValue *) \
    X(GraphAddMemcpyNode, 10000, CALL_CONTEXT, CUgraphNode *, CUgraph, const CUgraphNode *, size_t, \
      const CUDA_MEMCPY3D *, CUcontext) \
    X(GraphAddMemsetNode, 10000, CALL_CONTEXT, CUgraphNode *, CUgraph, const CUgraphNode *, size_t, \
      const CUDA_MEMSET_NODE_PARAMS *, CUcontext) \
    X(GraphAddChildGraphNode, 10000, CALL_CONTEXT, CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraph) \
    X(GraphConditionalHandleCreate, 12030, CALL_CONTEXT, CUgraphConditionalHandle *, CUgraph, CUcontext, unsigned, \
      unsigned) \
    X(GraphAddDependencies, 12030, CALL_CONTEXT, CUgraph, const CUgraphNode *, const CUgraphNode *, \
      const CUgraphEdgeData *, size_t) \
    X(GraphNodeGetType, 10000, CALL_CONTEXT, CUgraphNode, CUgraphNodeType *) \
    X(GraphAddNode, 12020, CALL_CONTEXT, CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraphNodeParams *) \
    X(GraphClone, 10000, CALL_CONTEXT, CUgraph *, CUgraph) \
    X(GraphDestroy, 10000, CALL_RELEASE, CUgraph) \
    X(GraphInstantiateWithFlags, 11040, CALL_CONTEXT, CUgraphExec *, CUgraph, unsigned long long) \
    X(GraphUpload, 11010, CALL_CONTEXT, CUgraphExec, CUstream) \
    X(GraphLaunch, 10000, CALL_CONTEXT, CUgraphExec, CUstream) \
    X(GraphExecDestroy, 10000, CALL_RELEASE, CUgraphExec) \
    X(GraphExecKernelNodeSetParams, 12000, CALL_CONTEXT, CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *) \
    X(GraphExecMemcpyNodeSetParams, 10020, CALL_CONTEXT, CUgraphExec, CUgraphNode, const CUDA_MEMCPY3D *, CUcontext)
/* clang-format on */

#endif
