/* Test kernels are written once, in a folder's kernels.c: as C for the simulator, and through nvcc for a GPU.
 *
 *     KERNEL(twice, (int *, x), (size_t, n))
 *     {
 *         if (THREAD < n && REACHES(x + THREAD, sizeof *x))
 *             x[THREAD] *= 2;
 *     }
 *
 * Tests declare `extern const sim_kernel twice;` and pass gpu_fn(&twice). The simulator runs the threads one after
 * another, so a kernel has no barriers or shared memory. It has from 1 to 16 parameters. */
#ifndef TESTS_SUPPORT_KERNEL_H
#define TESTS_SUPPORT_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#include "driver/each.h"

#define KERNEL_DECLARE(type, name) type name
#define KERNEL_PARAMETER(number, pair) KERNEL_DECLARE pair
#define THREAD ((size_t)blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS ((size_t)gridDim.x * blockDim.x)

#ifdef __CUDACC__

#define KERNEL(name, ...) extern "C" __global__ void name(EACH(KERNEL_PARAMETER, __VA_ARGS__))
#define KERNEL_WHEN(name, ready, ...) KERNEL(name, __VA_ARGS__)
#define DEVICE_FUNCTION static __device__ inline
#define DEVICE_GLOBAL __device__
#define REACHES(at, bytes) ((void)(at), (void)(bytes), true)
#define ATOMIC_ADD(at, value) atomicAdd(at, value)

DEVICE_FUNCTION void kernel_delay(uint32_t ns)
{
    for (const long long start = clock64(); clock64() - start < 2LL * ns;) {
    }
}

#else

#include "driver/sim.h"

typedef struct {
    sim_dim block, thread;
    const sim_launch *launch;
} kernel_position;

extern _Thread_local kernel_position kernel_at;
void kernel_run_grid(const sim_launch *launch, void (*thread)(void *const *params_end), size_t param_count);

#define blockIdx kernel_at.block
#define threadIdx kernel_at.thread
#define gridDim kernel_at.launch->grid
#define blockDim kernel_at.launch->block
#define DEVICE_FUNCTION static inline
#define DEVICE_GLOBAL static
#define REACHES(at, bytes) sim_reaches(at, bytes)
#define ATOMIC_ADD(at, value) (*(at) += (value))
#define kernel_delay(ns) ((void)(ns)) /* the simulator's seed does that */

#define KERNEL_TYPE(type, name) type
#define KERNEL_SIZE(number, pair) sizeof(KERNEL_TYPE pair)
#define KERNEL_ARGUMENT(number, pair) *(KERNEL_TYPE pair *)params_end[-1 - (number)]
#define KERNEL_COUNT(...) (sizeof(size_t[]){EACH(KERNEL_SIZE, __VA_ARGS__)} / sizeof(size_t))

#define KERNEL(id, ...) KERNEL_WHEN(id, NULL, __VA_ARGS__)
/* For a kernel that spins: the simulator holds it back until `is_ready`, a function for C alone, says so. */
#define KERNEL_WHEN(id, is_ready, ...)                                      \
    static void id##_body(EACH(KERNEL_PARAMETER, __VA_ARGS__));             \
    static void id##_thread(void *const *params_end)                        \
    {                                                                       \
        id##_body(EACH(KERNEL_ARGUMENT, __VA_ARGS__));                      \
    }                                                                       \
    static void id##_grid(const sim_launch *launch)                         \
    {                                                                       \
        kernel_run_grid(launch, id##_thread, KERNEL_COUNT(__VA_ARGS__));    \
    }                                                                       \
    const sim_kernel id = {.name = #id,                                     \
                           .run = id##_grid,                                \
                           .param_count = KERNEL_COUNT(__VA_ARGS__),        \
                           .param_bytes = {EACH(KERNEL_SIZE, __VA_ARGS__)}, \
                           .ready = (is_ready),                             \
                           .file = __FILE__};                               \
    static void id##_body(EACH(KERNEL_PARAMETER, __VA_ARGS__))

#endif
#endif
