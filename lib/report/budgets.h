/* Time against budget: one graph, planned under a series of budgets. */
#ifndef SPLI_REPORT_BUDGETS_H
#define SPLI_REPORT_BUDGETS_H

#include "plan/model/problem.h"

enum { SPLI_MOST_BUDGETS = 48 };

typedef struct {
    int64_t budget_bytes;            /* of three digits, unless it is the request's own */
    int64_t reach_bytes;             /* the largest budget that was tried and did no better */
    bool is_a_step;                  /* a later try gave this plan again, so the curve is flat from here */
    int64_t used_bytes, spill_bytes; /* of all launches that may overlap */
    int64_t makespan_ns, cold_ns, lower_bound_ns;
    int64_t moved_bytes[SPLI_DIRECTIONS];
} spli_budget_point;

typedef struct {
    const spl_machine *machine;
    int64_t gpus;
    size_t tasks, count;
    spli_budget_point at[SPLI_MOST_BUDGETS + 1]; /* by budget; at least one */
    size_t enough;                               /* the first that is within 1% of the fastest */
    bool starts_at_least; /* 1% less than the first budget does not fit; else that was not tried */
    bool is_capped;       /* the request's own budget may hold the last one back */
    bool has_kept;
} spli_budget_curve;

/* The request's own budget, if it has one, is the largest. It fails only as planning with the largest does. */
spl_status spli_trace_budgets(const spli_request *request, spli_budget_curve *curve);

/* Whether the budgets lie so far apart that they are spaced, and drawn, by their ratios. */
static inline bool spli_is_wide(const spli_budget_curve *curve)
{
    return curve->at[curve->count - 1].budget_bytes / 16 > curve->at[0].budget_bytes;
}

#endif
