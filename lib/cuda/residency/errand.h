/* An errand moves kept data between launches. It is a graph of plain copies, which the library plans and launches as a
 * run of its own, so that staging, small copies, streams and failures work for it as for any other. One
 * errand serves all GPUs, each over its own link. */
#ifndef SPLI_CUDA_RESIDENCY_ERRAND_H
#define SPLI_CUDA_RESIDENCY_ERRAND_H

#include "cuda/kept/keeper.h"
#include "cuda/launch/start.h"

/* All zero is one with nothing to do. */
typedef struct {
    uint32_t gpus; /* that it needs, from the first on; 0 while it has no copies */
    spl_graph *graph;
    void *block; /* of the last copy */
    spl_region of_block;
} spli_errand;

/* The copies of one block must follow each other. A failure shows when the errand starts. */
void spli_errand_add(spli_errand *errand, spli_direction direction, spli_datum *datum, uint32_t gpu, spli_block block,
                     const spli_part *part);

/* Needs an errand that has copies, and frees its graph. It gives a run to destroy. */
spl_status spli_errand_start(spl_context *context, spli_errand *errand, const spli_launch_request *request, bool urgent,
                             spl_run **run);
/* Waits for that run, and destroys it. */
spl_status spli_errand_finish(spl_run *run);

#endif
