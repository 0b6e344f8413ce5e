/* Bounds: time that no order of a DAG's nodes can hide. The search stops when it reaches them, and reports print them.
 *
 * The bound is the largest of these:
 * - The critical path: the longest chain of nodes.
 * - For each resource, its head (the least that precedes any of its nodes), its load over its capacity, and its tail
 *   (the least that follows any of them).
 * - For each link, the time for both directions, which either take turns or slow each other.
 * - Where GPUs share the host's links, the time for all the bytes of each direction.
 *
 * Take two jobs, each an upload, a kernel that fills the GPU and a download, of 2, 5, 1 us and of 3, 4, 2 us. The
 * critical path is 9. The SMs cannot start before 2, are busy for 9, and leave at least 1 to follow: the bound is 12.
 */
#ifndef SPLI_PLAN_ORDER_BOUNDS_H
#define SPLI_PLAN_ORDER_BOUNDS_H

#include "plan/order/simulate.h"

typedef struct {
    int64_t least_ns;
    spli_chain longest_chain;
    int64_t busy_ns[SPLI_MAX_RESOURCES]; /* each resource's load over its capacity */
} spli_bounds;

/* `schedule` is any of this DAG's. Fills `tails_ns`: for each node, the longest chain of work that must follow it. */
spli_bounds spli_find_bounds(const spli_problem *problem, const spli_dag_index *dag, const spli_schedule *schedule,
                             int64_t *tails_ns);

#endif
