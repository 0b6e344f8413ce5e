/* A lower bound that holds for any way to spread the tasks. That of the passes (order/bounds.h) holds only while each
 * stays on its GPU. This one is the largest of:
 * - The kernels' load, shared evenly; the load that is forced onto one GPU; and the host tasks'.
 * - The bytes that any plan moves, over all links at once.
 * - The longest chain of whole tasks that each need the one before. To overwrite what another reads is no such need,
 *   since each GPU has its own bytes. A loop or transfer may go in parts, so it adds no time, and passes on only what
 *   every part needs. With times:
 *
 *     A (4) writes x,  B (3) reads x,  C (5) overwrites half of x,  D (1) reads that half
 *
 * One GPU takes 13. The chains are A, B and C, D, so the bound for two is 7. */
#ifndef SPLI_PLAN_SPREAD_BOUND_H
#define SPLI_PLAN_SPREAD_BOUND_H

#include "plan/model/problem.h"
#include "plan/spread/forced.h"

/* The part that needs no plan: the chain and the forced load. False if memory runs out. */
bool spli_bound_of_tasks(const spli_problem *problem, const spli_forced *forced, int64_t *ns);

/* The problem's GPUs may be more than the plan uses. The plan must have its declared program. */
int64_t spli_bound_on_any_gpus(const spli_problem *problem, const spl_plan *plan, int64_t of_tasks_ns);

#endif
