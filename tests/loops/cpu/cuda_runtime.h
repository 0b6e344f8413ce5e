// Stands in for CUDA's header, so that a C++ compiler builds a translation for the simulated driver.
// Threads run from the last to the first, which shows a dependence that was taken for none.
#pragma once

#include <streamplan/streamplan.h>

#include <atomic>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <utility>

#include "driver/sim.h"

#define __host__
#define __device__
#define __global__

inline thread_local sim_dim blockIdx, threadIdx, blockDim, gridDim;

inline sim_dim nth_of(size_t nth, sim_dim size)
{
    return {unsigned(nth % size.x), unsigned(nth / size.x % size.y), unsigned(nth / size.x / size.y)};
}

inline std::atomic<bool> kernel_ran;

// From one reading to the next pass SIM_GPU_MS if a kernel ran meanwhile, and otherwise SIM_CPU_MS.
inline void scripted_clock(clockid_t, timespec *now)
{
    static std::atomic<long> ns;
    const char *ms = getenv(kernel_ran.exchange(false) ? "SIM_GPU_MS" : "SIM_CPU_MS");
    const long reading = ns += long(1e6 * (ms ? atof(ms) : 1));
    *now = {reading / 1000000000, reading % 1000000000};
}
#define clock_gettime scripted_clock

inline void run_grid(const sim_launch *launch, void (*thread)(void *const *))
{
    kernel_ran = true;
    gridDim = launch->grid;
    blockDim = launch->block;
    for (size_t block = size_t(gridDim.x) * gridDim.y * gridDim.z; block-- > 0;) {
        blockIdx = nth_of(block, gridDim);
        for (size_t nth = blockDim.x * blockDim.y * blockDim.z; nth-- > 0;) {
            threadIdx = nth_of(nth, blockDim);
            thread(launch->params);
        }
    }
}

template <auto kernel, class... Parameters, size_t... nth>
spl_fn simulated(const char *name, std::index_sequence<nth...>)
{
    static constexpr auto thread = [](void *const *params) { kernel(*static_cast<Parameters *>(params[nth])...); };
    static const sim_kernel described = [name] {
        sim_kernel made = {};
        made.name = name;
        made.run = [](const sim_launch *launch) { run_grid(launch, thread); };
        for (const size_t bytes : {sizeof(Parameters)...})
            made.param_bytes[made.param_count++] = bytes;
        made.entry = reinterpret_cast<void (*)()>(kernel);
        return made;
    }();
    static const bool registered = (sim_register(&described), true);
    (void)registered;
    return {SPL_FN_RUNTIME, sizeof...(nth), name, described.entry, reinterpret_cast<void (*)()>(sim_get_kernel)};
}

template <auto kernel, class... Parameters> spl_fn simulated(const char *name, void (*)(Parameters...))
{
    return simulated<kernel, Parameters...>(name, std::index_sequence_for<Parameters...>());
}

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost };
struct cudaPointerAttributes {
    cudaMemoryType type;
};

inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *found, const void *)
{
    found->type = getenv("SIM_PINNED") ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

inline cudaError_t cudaGetDevice(int *device)
{
    *device = 0;
    return cudaSuccess;
}

template <class Function> Function *from_driver(const char *name, int version)
{
    void *found = nullptr;
    cuGetProcAddress(name, &found, version, 0, nullptr);
    return reinterpret_cast<Function *>(found);
}
#define DRIVER(name, version) from_driver<decltype(name)>(#name, version)

// As the runtime does, this leaves the primary context current.
inline bool enter_primary_context()
{
    CUcontext primary;
    return !DRIVER(cuDevicePrimaryCtxRetain, 7000)(&primary, 0) && !DRIVER(cuCtxSetCurrent, 4000)(primary);
}

enum { cudaHostRegisterPortable = CU_MEMHOSTREGISTER_PORTABLE };

inline cudaError_t cudaHostRegister(void *at, size_t bytes, unsigned flags)
{
    if (getenv("SIM_LOG_PINS"))
        fprintf(stderr, "pinning %zu bytes\n", bytes);
    const bool failed = !enter_primary_context() || DRIVER(cuMemHostRegister, 6050)(at, bytes, flags);
    return failed ? cudaErrorMemoryAllocation : cudaSuccess;
}

inline cudaError_t cudaHostUnregister(void *at)
{
    DRIVER(cuMemHostUnregister, 4000)(at);
    return cudaSuccess;
}

inline cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    CUdeviceptr address = 0;
    const bool failed = !enter_primary_context() || DRIVER(cuMemAlloc, 3020)(&address, bytes);
    *memory = reinterpret_cast<void *>(address);
    return failed ? cudaErrorMemoryAllocation : cudaSuccess;
}

inline cudaError_t cudaFree(void *memory)
{
    DRIVER(cuMemFree, 3020)(reinterpret_cast<CUdeviceptr>(memory));
    return cudaSuccess;
}

inline cudaError_t cudaGetLastError()
{
    return cudaSuccess;
}

using cudaStreamCaptureMode = CUstreamCaptureMode;
constexpr cudaStreamCaptureMode cudaStreamCaptureModeRelaxed = CU_STREAM_CAPTURE_MODE_RELAXED;

inline cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode)
{
    return DRIVER(cuThreadExchangeStreamCaptureMode, 10010)(mode) ? cudaErrorMemoryAllocation : cudaSuccess;
}

// In the global mode, as PyTorch does. The program fails if the capture is spoiled by the time that it ends.
inline void capture_until_exit()
{
    static CUstream stream;
    if (DRIVER(cuInit, 2000)(0) || !enter_primary_context() ||
        DRIVER(cuStreamCreate, 2000)(&stream, CU_STREAM_NON_BLOCKING) ||
        DRIVER(cuStreamBeginCapture, 10010)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL))
        abort();
    atexit([] {
        CUgraph graph;
        if (DRIVER(cuStreamEndCapture, 10000)(stream, &graph))
            abort();
    });
}

#undef SPL_FN
#define SPL_FN(f) simulated<f>(#f, f)

// The test's script sets the driver up through the environment.
inline const bool simulator_is_set_up = [] {
    sim_seed(getenv("SIM_SEED") ? strtoul(getenv("SIM_SEED"), nullptr, 10) : 0);
    if (getenv("SIM_FAULT"))
        sim_fault_kernel(atoi(getenv("SIM_FAULT")), CUDA_ERROR_ILLEGAL_ADDRESS);
    if (getenv("SIM_FAIL"))
        sim_fail_call(getenv("SIM_FAIL"), getenv("SIM_NTH") ? atoi(getenv("SIM_NTH")) : 1, CUDA_ERROR_OUT_OF_MEMORY);
    if (getenv("SIM_MIB"))
        sim_set_memory(size_t(atoi(getenv("SIM_MIB"))) << 20);
    if (getenv("SIM_CAPTURE"))
        capture_until_exit();
    return true;
}();
