/* The least that any plan of a program with automatic buffers must move over the link, within its budget.
 *
 * No plan moves less than one that evicts nothing. Of kept data, at most the budget is there when a launch starts, and
 * at most that stays when it ends.
 *
 * To that come the reloads that no order avoids. Take one task. A value that its ancestors use and its descendants read
 * must last while it runs. What the budget cannot hold of such values must go up again, and scratch must first go down.
 * With results a to d of 1 GB, each made from the one before and then read in reverse, and a budget of 3 GB:
 *
 *     task     a  b  c  d  d' c' b' a'
 *                       ^                  a, b, c and d must last here, so 1 GB goes down and up again
 *
 * The task is the one at which the declared order holds the most. Ancestors follow only from values that are written
 * and read whole by tasks that are never cut, so the bound may be weak, but is never too high. */
#ifndef SPLI_PLAN_INFER_LEAST_H
#define SPLI_PLAN_INFER_LEAST_H

#include "plan/infer/contents.h"

/* For one GPU, or units that are not shared and the budget of all GPUs together.
 * `exact` is of the inference that evicts nothing. Sets a count for each direction. False if memory runs out. */
bool spli_count_least_bytes(const spli_problem *problem, const spli_units *units, const spli_exact_bytes *exact,
                            int64_t *least_bytes);

#endif
