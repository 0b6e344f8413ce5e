#include <cuda_runtime_api.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "linalg/standins/standins.h"

enum { NO_MEMORY = 3, INVALID = 7, FAILED = 13 };

/* A real GPU needs the real libraries, which the program beside this one has. */
__attribute__((constructor)) static void switch_to_real_libraries(void)
{
    if (!gpu_is_real())
        return;
    char self[PATH_MAX] = "", other[PATH_MAX + sizeof "-gpu"] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0) {
        (void)snprintf(other, sizeof other, "%s-gpu", self);
        unsetenv("OPENBLAS_NUM_THREADS");
        execl(other, other, (char *)NULL);
    }
    perror(other);
    _exit(EXIT_FAILURE);
}

static _Atomic int64_t calls_to_failure;
static const char *_Atomic failed_call;

void standin_fail_call(int64_t nth)
{
    failed_call = NULL;
    calls_to_failure = nth;
}

const char *standin_failed_call(void)
{
    return failed_call;
}

bool standin_fails(const char *call)
{
    if (--calls_to_failure)
        return false;
    failed_call = call;
    return true;
}

static _Atomic unsigned long long resets;
static _Atomic int64_t handles_made;

int64_t standin_handles_made(void)
{
    return handles_made;
}

void standin_reset_device(void)
{
    resets++;
}

static int current_device(void)
{
    CUdevice device = -1;
    (void)gpu_driver()->CtxGetDevice(&device);
    return device;
}

static unsigned long long context_id(void)
{
    return resets * SIM_MAX_DEVICES + (unsigned)(1 + current_device());
}

static bool is_of_another_device(const void *at)
{
    unsigned type = 0;
    int device = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    return at && !gpu_driver()->PointerGetAttributes(2, asked, (void *[]){&type, &device}, (CUdeviceptr)at) &&
           type == CU_MEMORYTYPE_DEVICE && device != current_device();
}

/* Making a handle allocates, which a capture may ban. */
static CUresult allocate_and_free(void)
{
    CUdeviceptr memory = 0;
    const CUresult result = gpu_driver()->MemAlloc(&memory, 1);
    return result ? result : gpu_driver()->MemFree(memory);
}

unsigned standin_create(void *handle)
{
    standin_handle *made = allocate_and_free() ? NULL : calloc(1, sizeof *made);
    if (!made)
        return NO_MEMORY;
    handles_made++;
    made->context_id = context_id();
    *(void **)handle = made;
    return 0;
}

/* The real ones synchronise the device, which spoils a capture even if this thread's mode is relaxed. */
unsigned standin_destroy(void *handle)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    (void)gpu_driver()->ThreadExchangeStreamCaptureMode(&mode);
    (void)allocate_and_free();
    (void)gpu_driver()->ThreadExchangeStreamCaptureMode(&mode);
    free(handle);
    return 0;
}

unsigned standin_set_stream(void *handle, CUstream stream)
{
    CUcontext its = NULL, current = NULL;
    if (gpu_driver()->StreamGetCtx(stream, &its) || gpu_driver()->CtxGetCurrent(&current) || its != current)
        return FAILED;
    ((standin_handle *)handle)->stream = stream;
    return 0;
}

static size_t span(const standin_call *call, standin_matrix m)
{
    return ((size_t)(m.columns - 1) * (size_t)m.ld + (size_t)m.rows) * (size_t)spli_element_bytes(call->type);
}

double complex standin_get(const standin_call *call, standin_matrix m, int row, int column)
{
    return spli_load(call->type, m.at, (int64_t)column * m.ld + row);
}

void standin_set(const standin_call *call, standin_matrix m, int row, int column, double complex value)
{
    spli_store(call->type, (void *)m.at, (int64_t)column * m.ld + row, value);
}

double complex standin_times(const standin_call *call, double complex x, double complex y)
{
    return spli_is_complex(call->type) ? x * y : creal(x) * creal(y);
}

static void run_checked(void *data)
{
    const standin_call *call = data;
    const standin_matrix all[] = {call->a, call->b, call->c, call->work};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (all[i].at && !sim_reaches(all[i].at, span(call, all[i])))
            return;
    if ((call->vector && !sim_reaches(call->vector, call->vector_bytes)) ||
        (call->info && !sim_reaches(call->info, sizeof(int))))
        return;
    if (call->work.at)
        memset((void *)call->work.at, SIM_POISON, span(call, call->work));
    call->run(call);
}

unsigned standin_enqueue(void *handle, standin_call call)
{
    const standin_matrix all[] = {call.a, call.b, call.c, call.work};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        if (all[i].at && (all[i].rows < 1 || all[i].columns < 1 || all[i].ld < all[i].rows))
            return INVALID;
        if ((uintptr_t)all[i].at % (uintptr_t)spli_element_bytes(call.type)) /* a GPU would fault */
            return FAILED;
        if (is_of_another_device(all[i].at))
            return FAILED;
    }
    if (((standin_handle *)handle)->context_id != context_id() || is_of_another_device(call.vector) ||
        is_of_another_device(call.info))
        return FAILED;
    return sim_enqueue(((standin_handle *)handle)->stream, run_checked, &call, sizeof call) ? FAILED : 0U;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cudaError_t cudaGetDevice(int *device)
{
    return UNLESS_FAILING(gpu_driver()->CtxGetDevice(device));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    (void)device;
    *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 2; /* an H100, for the two that are asked */
    return UNLESS_FAILING(cudaSuccess);
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return UNLESS_FAILING(gpu_driver()->MemGetInfo(free_bytes, total_bytes));
}

cudaError_t cudaMalloc(void **at, size_t bytes)
{
    return UNLESS_FAILING(gpu_driver()->MemAlloc((CUdeviceptr *)at, bytes));
}

cudaError_t cudaFree(void *at)
{
    const CUresult result = gpu_driver()->MemFree((CUdeviceptr)at);
    return UNLESS_FAILING(result);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    const CUresult result = gpu_driver()->StreamSynchronize(stream);
    return UNLESS_FAILING(result);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
    *id = context_id();
    return UNLESS_FAILING(stream == cudaStreamLegacy ? cudaSuccess : cudaErrorNotSupported);
}

cudaError_t cudaMemsetAsync(void *at, int value, size_t bytes, cudaStream_t stream)
{
    return UNLESS_FAILING(gpu_driver()->MemsetD8Async((CUdeviceptr)at, (unsigned char)value, bytes, stream));
}

cudaError_t cudaMemset2DAsync(void *at, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream)
{
    return UNLESS_FAILING(
        gpu_driver()->MemsetD2D8Async((CUdeviceptr)at, pitch, (unsigned char)value, width, height, stream));
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .srcDevice = (CUdeviceptr)from,
                                .srcPitch = from_pitch,
                                .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .dstDevice = (CUdeviceptr)to,
                                .dstPitch = to_pitch,
                                .WidthInBytes = width,
                                .Height = height};
    if (kind != cudaMemcpyDefault)
        return cudaErrorNotSupported;
    return UNLESS_FAILING(gpu_driver()->Memcpy2DAsync(&copy, stream));
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    return (cudaError_t)gpu_driver()->ThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode);
}

const char *cudaGetErrorName(cudaError_t error)
{
    return error == cudaErrorInvalidValue ? "cudaErrorInvalidValue" : "another error of the runtime";
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
