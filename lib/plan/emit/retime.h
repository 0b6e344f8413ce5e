/* Timing a finished plan at the prices of CUDA Graphs. Its steps keep their streams, waits and order, so one pass does:
 * a step starts once it is issued, its stream is free, its waits have ended, and its GPU's SMs have room for it.
 *
 * Take three kernels of 1 us on one stream. A launch costs 3.4 us, the gap after a kernel 1.8, and a node 0.7:
 *
 *     direct     3.4 to 6.2    6.8 to 9.6    10.2 to 13.0    each waits to be issued
 *     replayed   4.5 to 6.2    6.2 to 7.9     7.9 to  9.6    the graph starts as one kernel would
 *
 * A copy over the link keeps its latency and pays for its node too, so a replay keeps the link a little less busy. */
#ifndef SPLI_PLAN_EMIT_RETIME_H
#define SPLI_PLAN_EMIT_RETIME_H

#include "base/span.h"
#include "plan/model/problem.h"

/* Of a plan with no threads or queues. */
enum { SPLI_MAX_GPU_STREAMS = SPLI_MAX_GPUS * (SPLI_DIRECTIONS + 1 + SPLI_MAX_COMPUTE_STREAMS) };

typedef struct {
    spli_span *times; /* of each step; the caller's to free */
    int64_t makespan_ns, lower_bound_ns;
    int64_t busy_ns[SPLI_MAX_RESOURCES];
} spli_retimed;

/* These take a plan with the times of direct issuing, and with no threads or queues. False if memory runs out.
 * Where no kernels make a bundle, `times` stays NULL. */
bool spli_time_bundled(const spli_problem *problem, const spl_plan *plan, spli_retimed *retimed);
bool spli_time_replayed(const spli_problem *problem, const spl_plan *plan, spli_retimed *retimed);

/* For a plan whose steps have been moved, with at most SPLI_MAX_GPU_STREAMS streams of any kind. Each step keeps its
 * duration, and gets new times. */
bool spli_time_directly(const spli_problem *problem, spl_plan *plan);

/* About how many nodes its CUDA Graph has. */
int64_t spli_graph_nodes(const spl_plan *plan);
/* To build, instantiate and upload a graph of so many. */
int64_t spli_graph_build_ns(const spl_machine *machine, int64_t nodes);

#endif
