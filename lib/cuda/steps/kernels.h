/* Loading a program's kernels into the context, and checking each task against its kernel.
 * Two tasks share a kernel if their spl_fn has the same kind, entry and resolver. No handle is kept beyond its run,
 * since a module may be unloaded after that, and another get its address. */
#ifndef SPLI_CUDA_STEPS_KERNELS_H
#define SPLI_CUDA_STEPS_KERNELS_H

#include "cuda/steps/attributes.h"
#include "cuda/steps/imports.h"
#include "plan/plan.h"

/* On one GPU. */
typedef struct {
    spl_fn fn;
    CUfunction function;                       /* NULL until a task wants it there */
    bool is_absent;                            /* it could not be loaded there */
    uint32_t first_parameter, parameter_count; /* in `parameter_bytes` */
    spli_attributes attributes;
    uint32_t admitted; /* the work that was checked last, or SPLI_NONE */
    int blocks_per_sm; /* its occupancy */
} spli_kernel;

typedef struct {
    spli_gpu *gpus;
    SPLI_ARRAY(spli_kernel) distinct; /* each kernel has one for each of the context's GPUs, in a row */
    spli_indices parameter_bytes;
    uint32_t *of_work;    /* for each of the program's works: its kernel on the first GPU, or SPLI_NONE */
    spli_gpu_set *able;   /* likewise: the GPUs that were tried and can run it. NULL if there is only one */
    int *blocks_per_sm;   /* likewise: its occupancy, or 0 */
    uint64_t changes;     /* to attributes, as spli_kernels_refresh() has seen them */
    spli_import *imports; /* which the run loads and frees */
} spli_kernels;

static inline const spli_kernel *spli_work_kernel(const spli_kernels *kernels, uint32_t work, uint32_t gpu)
{
    return &kernels->distinct.at[kernels->of_work[work] + gpu];
}

/* A task that may move is tried on the first `usable` GPUs, and needs only one that can run it. An spl_function() that
 * belongs to none of those that its task may use is looked for on the others, so that ties.h can name its GPU. */
spl_status spli_kernels_load(spli_gpu *gpus, uint32_t usable, const spli_program *program, spli_kernels *kernels);
/* Raises the grain of each loop to the clusters that its kernel requires, in a copy that then replaces `*program`. */
spl_status spli_keep_clusters_whole(const spli_kernels *kernels, const spli_program **program);
/* Reads again what graph nodes copy from their functions. Needs the queue's `issue_lock`. */
spl_status spli_kernels_refresh(spli_kernels *kernels);
void spli_kernels_free(spli_kernels *kernels);

/* The grid of a kernel's step. False if CUDA allows none so large. */
bool spli_step_grid(const spli_work *work, const spli_step *step, unsigned grid[3]);
/* What only the plan can show: that a tile's grid, first item and count are within reach. */
spl_status spli_check_tile(const spl_plan *plan, const spli_kernels *kernels, const spli_step *step);

#endif
