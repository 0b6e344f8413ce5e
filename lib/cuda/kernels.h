/* Loading a program's kernels into the context, and checking each task against its kernel. */
#ifndef SPLI_CUDA_KERNELS_H
#define SPLI_CUDA_KERNELS_H

#include "cuda/context.h"

typedef struct {
    spl_fn fn;
    CUfunction function;
    uint32_t first_parameter, parameter_count; /* in `parameter_bytes` */
    int most_threads, static_shared_bytes, allowed_shared_bytes;
    uint32_t occupancy_threads, occupancy_shared_bytes; /* for which blocks_per_sm was last asked */
    int blocks_per_sm;
} spli_kernel;

typedef struct {
    SPLI_ARRAY(spli_kernel) distinct;
    spli_indices parameter_bytes;
    uint32_t *of_work;  /* for each of the program's works: its kernel, or SPLI_NONE */
    int *blocks_per_sm; /* likewise: its occupancy, or 0 */
} spli_kernels;

spl_status spli_kernels_load(spl_context *context, const spli_program *program, spli_kernels *kernels);
void spli_kernels_free(spli_kernels *kernels);

/* The grid of a kernel's step. False if CUDA allows none so large. */
bool spli_step_grid(const spli_work *work, const spli_step *step, unsigned grid[3]);
/* What only the plan can show: that a tile's grid, first item and count are within reach. */
spl_status spli_check_tile(const spli_program *program, const spli_kernels *kernels, const spli_step *step);

#endif
