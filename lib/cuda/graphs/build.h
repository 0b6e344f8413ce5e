/* Building the CUDA Graph of a whole plan, at once or in the background.
 *
 * The application may free its memory as soon as it has waited for a launch, and a node that copies is tied to the
 * allocation. So the background never sees that memory: there a copy over the link gets a few pinned bytes of the
 * library's as a stand-in, and the launch that first uses the graph sets the node anew, as it would after spl_rebind().
 * A kernel's node holds mere numbers, and may be built from old ones. */
#ifndef SPLI_CUDA_GRAPHS_BUILD_H
#define SPLI_CUDA_GRAPHS_BUILD_H

#include "cuda/steps/state.h"

typedef struct {
    CUgraph graph; /* kept, since updates name its nodes */
    CUgraphExec instance;
} spli_graph_part;

typedef struct spli_plan_graph {
    spli_indices part_ends; /* see parts.h */
    spli_graph_part *parts;
    bool is_built;
    CUgraphNode *nodes;      /* for each step its last; then for each move its one node, if that can be set anew */
    spli_bindings *bindings; /* what the instances hold */
    unsigned char *live;     /* likewise */
    bool has_stand_ins;
    bool is_hopeless; /* building failed, and would again */
} spli_plan_graph;

/* Building needs the queue's `issue_lock`, and a graph that is all zero. Free it after a failure too. */
spl_status spli_plan_graph_build(const spli_inputs *inputs, spli_plan_graph *graph);
void spli_plan_graph_free(spli_plan_graph *graph);
/* The one that has the step's nodes. */
CUgraphExec spli_plan_graph_instance(const spli_plan_graph *graph, uint32_t step);
spl_status spli_plan_graph_launch(const spli_plan_graph *graph, CUstream stream);

/* Refuses a plan that no CUDA Graph can hold, with the first task in the way and the cure. */
spl_status spli_check_steps_can_be_nodes(const spl_plan *plan);
/* Adds all of such a plan's steps to a graph of the caller's. `tails` is NULL, or gets the last node of each stream.
 * Needs the queue's `issue_lock`. */
spl_status spli_add_plan_nodes(const spli_inputs *inputs, CUgraph graph, CUgraphNode *tails);

typedef struct spli_builder spli_builder;

/* False if the plan has a call, which only a launch may capture, or reaches the application's memory by a node that
 * cannot be set anew. */
bool spli_can_build_aside(const spli_inputs *inputs);
/* Needs the queue's `issue_lock`. The plan, its kernels and the arena must last until the builder is destroyed. */
spl_status spli_builder_start(const spli_inputs *inputs, spli_builder **builder);
bool spli_builder_is_done(const spli_builder *builder);
/* Of one that is done: hands its graph over, and gives the outcome, as spli_plan_graph_build() does. */
spl_status spli_builder_take(spli_builder *builder, spli_plan_graph *graph);
/* Stops it as soon as CUDA allows. Takes a pointer to NULL, and leaves one. */
void spli_builder_destroy(spli_builder **builder);

#endif
