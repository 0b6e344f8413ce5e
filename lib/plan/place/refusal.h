/* The error for a graph that fits its budget in no order and with no cut. */
#ifndef SPLI_PLAN_PLACE_REFUSAL_H
#define SPLI_PLAN_PLACE_REFUSAL_H

#include "plan/place/placement.h"

/* Its needs and budgets are counted as by spli_fullest_bytes(). */
typedef struct {
    spli_shortage shortage; /* the least that any order and cut had */
    int64_t enough_bytes;   /* the least budget that was found to do, or 0 */
    bool may_do_with_less;  /* finer tiles would have taken too long to try */
    int64_t sampled_bytes;  /* the least that the first few of those needed, if it is below `enough_bytes` */
} spli_refusal;

/* Names the task, its GPU, its need, the budget, one that would do, and what keeps that task from needing less. */
spl_status spli_fail_budget(const spli_problem *problem, const spli_refusal *refusal);

#endif
