/* Contexts of two GPUs. A real GPU can be only the first two kinds, unless it is split. */
#ifndef TESTS_CUDA_PAIRS_H
#define TESTS_CUDA_PAIRS_H

#include "cuda/rig.h"

typedef enum {
    PAIR_TWICE,    /* device 0 twice */
    PAIR_UNLINKED, /* likewise, on a machine that has no peer link */
    PAIR_PEERS,    /* devices 0 and 1, with peer access */
    PAIR_APART     /* and without */
} pair_kind;

spl_context *pair_context(pair_kind kind);
/* Calls `test` with a new context of each kind that there is, and checks that the thread's own stays current. */
void with_each_pair(void (*test)(spl_context *context));

int pair_device(const spl_context *context, int gpu);
void *pair_alloc(const spl_context *context, int gpu, size_t bytes); /* free it with gpu_free() */
CUstream pair_stream(const spl_context *context, int gpu);           /* yours to destroy */
/* As rig_scale(), with a kernel that any GPU can run. A `gpu` of -1 ties it to none. */
spl_task pair_scale(spl_graph *graph, int gpu, spl_region from, spl_region to, int times, int plus);
spl_kernel_desc pair_kernel(const sim_kernel *kernel, int gpu); /* of one thread, likewise */
/* A bit for each GPU that has a step of the task. */
unsigned pair_gpus_of(const spl_run *run, spl_task task);

#endif
