/* The way of issuing. One thread issues a launch's steps, at a few microseconds each, so brief steps leave the GPU
 * waiting. A replay issues them all as one CUDA Graph, and bundles issue kernels several at a time (lib/cuda/graphs).
 *
 * The search prices direct issuing. The plan that wins is timed again at the prices of the other two ways
 * (emit/retime.h), and takes those that pay. Take 10,000 kernels of 1 us in 8 chains:
 *
 *                issuing a kernel   between two of a chain   a launch
 *     direct     3.4 us             1.8 us                   34 ms
 *     bundled    0.4 us             0.7 us                   5.5 ms, with the making of each stream's bundle
 *     replayed   0.2 us             0.7 us                   2.1 ms, once a graph is built in 80 ms
 *
 * Nobody knows how often a run will be launched. Building the graph once the launches without it have lost as much time
 * as that takes costs at most twice what the best choice would have. So here 24 launches are bundled first. */
#ifndef SPLI_PLAN_EMIT_ISSUING_H
#define SPLI_PLAN_EMIT_ISSUING_H

#include "plan/model/problem.h"

#define SPLI_ANY_ISSUING ((spli_issuing){.replayed = true, .bundled = true})

/* Takes a plan whose times are those of direct issuing. Puts into its recipe those of the `allowed` ways that pay, and
 * gives it the times, loads and lower bound of the last. False if memory runs out. */
bool spli_choose_issuing(const spli_problem *problem, spli_issuing allowed, spl_plan *plan);

/* The first task that keeps the plan out of a CUDA Graph, with the cure. Bundles hold no calls, and so capture none;
 * nor do further GPUs stand in their way. */
spli_obstacle spli_obstacle_in_steps(const spl_plan *plan, bool captures_calls);

#endif
