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

unsigned standin_create(void *handle)
{
    return (*(void **)handle = calloc(1, sizeof(standin_handle))) ? 0U : NO_MEMORY;
}

unsigned standin_destroy(void *handle)
{
    free(handle);
    return 0;
}

unsigned standin_set_stream(void *handle, CUstream stream)
{
    ((standin_handle *)handle)->stream = stream;
    return 0;
}

static size_t span(const standin_call *call, standin_matrix m)
{
    return ((size_t)(m.columns - 1) * (size_t)m.ld + (size_t)m.rows) * (call->single ? sizeof(float) : sizeof(double));
}

static void run_checked(void *data)
{
    const standin_call *call = data;
    const standin_matrix all[] = {call->a, call->b, call->c, call->work};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (all[i].at && !sim_reaches(all[i].at, span(call, all[i])))
            return;
    if ((call->vector && !sim_reaches(call->vector, 1)) || (call->info && !sim_reaches(call->info, sizeof(int))))
        return;
    if (call->work.at)
        memset((void *)call->work.at, SIM_POISON, span(call, call->work));
    call->run(call);
}

unsigned standin_enqueue(void *handle, standin_call call)
{
    const standin_matrix all[] = {call.a, call.b, call.c, call.work};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (all[i].at && (all[i].rows < 1 || all[i].columns < 1 || all[i].ld < all[i].rows))
            return INVALID;
    return sim_enqueue(((standin_handle *)handle)->stream, run_checked, &call, sizeof call) ? FAILED : 0U;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cudaError_t cudaGetDevice(int *device)
{
    return (cudaError_t)gpu_driver()->CtxGetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    (void)device;
    *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 2; /* an H100, for the two that are asked */
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return (cudaError_t)gpu_driver()->MemGetInfo(free_bytes, total_bytes);
}

cudaError_t cudaMalloc(void **at, size_t bytes)
{
    return (cudaError_t)gpu_driver()->MemAlloc((CUdeviceptr *)at, bytes);
}

cudaError_t cudaFree(void *at)
{
    return (cudaError_t)gpu_driver()->MemFree((CUdeviceptr)at);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return (cudaError_t)gpu_driver()->StreamSynchronize(stream);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
