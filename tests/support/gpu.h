/* The GPU that tests run on: the simulated driver, or with STREAMPLAN_TEST_GPU=1 the real one.
 * These functions fail the test where they cannot do their job. Each starts the driver if need be. */
#ifndef TESTS_SUPPORT_GPU_H
#define TESTS_SUPPORT_GPU_H

#include <streamplan/streamplan.h>

#include "driver/calls.h"
#include "driver/sim.h"
#include "support/kernels.h"
#include "support/suite.h"

/* A test for one of the two begins with `if (needs_simulator()) return;`. See skips_without(). */
bool needs_simulator(void);
bool needs_real_gpu(void);

/* The driver's own calls, without version suffixes: gpu_driver()->MemAlloc(&at, 4). */
typedef struct {
#define GPU_MEMBER(name, version, ...) PFN_cu##name##_v##version name;
    SIM_CALLS(GPU_MEMBER)
#undef GPU_MEMBER
} gpu_calls;

/* The first call also makes device 0's primary context current on its thread, and retains it for good. */
const gpu_calls *gpu_driver(void);
#define assert_cuda(call) ck_assert_int_eq(gpu_driver()->call, CUDA_SUCCESS)

CUfunction gpu_function(const sim_kernel *kernel);                /* of device 0 */
CUfunction gpu_function_on(const sim_kernel *kernel, int device); /* a real GPU is device 0, unless it is split */
CUkernel gpu_library_kernel(const sim_kernel *kernel);
spl_fn gpu_fn(const sim_kernel *kernel);
spl_context *gpu_context(void);                  /* a new one for device 0, with SPL_NO_CACHE; yours to destroy */
void gpu_load_own_kernels(spl_context *context); /* the library's, which it would otherwise load when it sees fit */

/* These retain the device's primary context for good. gpu_enter() makes it current until gpu_leave(). */
CUcontext gpu_primary_context(int device);
void gpu_enter(int device);
void gpu_leave(void);

/* These need device 0's context to be current, and wait for nothing but their own copy. */
void *gpu_alloc(size_t bytes);
void gpu_free(void *device);
void *gpu_alloc_pinned(size_t bytes);
void gpu_free_pinned(void *host);
void gpu_copy(void *to, const void *from, size_t bytes); /* any direction */
/* Gives the driver's result, so that a `call` task can use it. */
CUresult gpu_launch(const sim_kernel *kernel, unsigned blocks, unsigned threads, CUstream stream, void **params);
void gpu_open_gate(int *flag);

#endif
