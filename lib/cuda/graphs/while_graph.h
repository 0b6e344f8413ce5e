/* A plan as the body of a while node, so that the GPU repeats it with no word from the host:
 *
 *     passes left, up  ->  while { the plan's steps  ->  test the flag, count down }  ->  passes left, down
 *
 * The count travels through pinned memory, so one graph serves any. It is built again for another flag, and for any
 * change that a replay would be updated for (replay.h). An executable forgets it when its arenas go. */
#ifndef SPLI_CUDA_GRAPHS_WHILE_GRAPH_H
#define SPLI_CUDA_GRAPHS_WHILE_GRAPH_H

#include "cuda/graphs/build.h"

typedef struct spli_while_graph {
    spli_plan_graph graph;
    const int32_t *flag;
    uint64_t kernel_changes;
    spli_block on_host, on_device; /* each starts with the passes that are left, as an int64_t */
    spli_error refusal;            /* CUDA's, if the graph is not built. It stands until something changes */
} spli_while_graph;

/* Leaves executable->while_graph built for these inputs, or says why not. The plan must have passed
 * spli_check_steps_can_be_nodes(), and no launch may be under way. Needs the queue's `issue_lock`. */
spl_status spli_while_graph_prepare(const spli_inputs *inputs, const int32_t *flag, CUfunction test);
void spli_while_graph_forget(spli_executable *executable);

#endif
