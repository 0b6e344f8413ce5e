/* A launch's steps as the nodes of a CUDA Graph. They are added one by one, since CUDA fails every thread's
 * cudaDeviceSynchronize while a stream is being captured. Only calls are captured. */
#ifndef SPLI_CUDA_GRAPHS_NODES_H
#define SPLI_CUDA_GRAPHS_NODES_H

#include "cuda/steps/state.h"

/* Where the next node goes. */
typedef struct {
    CUgraph graph;
    const CUgraphNode *after;
    size_t after_count;
    CUgraphNode last;          /* that was added; the next one follows it alone */
    int64_t stand_in_bytes;    /* if not 0, copies use so many at the staging base in place of host memory */
    const char *lasting_cause; /* after a failure that trying again would repeat: what its task does */
} spli_node_site;

/* A call needs the queue's `issue_lock`. `of_moves`, if the step has moves, gets for each the node that can be set anew
 * for it, or NULL; a step that is one range has only the first. */
spl_status spli_add_step_nodes(const spli_inputs *inputs, uint32_t step, spli_node_site *site, CUgraphNode *of_moves);

#endif
