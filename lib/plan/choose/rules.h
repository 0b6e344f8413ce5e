/* What the search (tilings.h) has found so far, and the rules by which it goes on or stops.
 * Effort is counted in nodes, never by the clock, so equal inputs give equal plans. */
#ifndef SPLI_PLAN_CHOOSE_RULES_H
#define SPLI_PLAN_CHOOSE_RULES_H

#include "plan/choose/evaluate.h"
#include "plan/place/refusal.h"

/* Over all the recipes of one tiling. */
typedef struct {
    int64_t ns;         /* the best, or INT64_MAX if none fitted; `ordered_ns` if that is too slow for the goal */
    int64_t ordered_ns; /* with no regard to memory */
    bool overflowed;    /* its best order did not fit without waiting for memory */
    bool failed;        /* it passed a limit, the host's memory ran out, or it is too slow for the goal */
    int64_t need_bytes; /* the lowest peak of its lists */
    size_t nodes;       /* what it took to plan */
    int64_t placements; /* that fitted, and were timed */
} spli_tiling_result;

enum { SPLI_MOST_TILINGS = 128 };
typedef struct {
    uint32_t count;
    uint64_t hashes[SPLI_MOST_TILINGS];
} spli_tried_tilings;

/* What the searches in less memory are for (saving.h). Its times are those of direct issuing. */
typedef struct {
    int64_t enough_ns;       /* a plan that is so fast ends the search */
    int64_t most_ns;         /* a slower one is of no use */
    int64_t most_ordered_ns; /* nor is a tiling that is slower with no regard to memory */
    bool tries_uncut, merges;
    spli_tiling tiling;          /* of the fastest plan */
    spli_tried_tilings too_slow; /* in the budgets before, and so in this one */
    int64_t too_slow_ns[SPLI_MOST_TILINGS];
} spli_goal;

/* Over all the tilings of one search. */
typedef struct {
    spl_plan *best;             /* NULL while nothing has fitted the budget */
    spli_refusal refusal;       /* if nothing does */
    spli_goal *goal;            /* NULL if the fastest plan is sought. Else `best` stays NULL until a plan is of use */
    int64_t least_ns;           /* of all tilings */
    int64_t uncut_ns;           /* the best with every loop whole, or 0 */
    int64_t ordered_uncut_ns;   /* the same with no regard to memory, or 0 */
    int64_t unbounded_ns;       /* the best before any was made to fit */
    int64_t busiest_ns;         /* the least load of the busiest resource, which no cut hides */
    int64_t fitting_tile_bytes; /* of the coarsest tiling that fits (fit.h); 0 if the loops fit whole */
    bool overflowed;            /* some tiling did */
    bool may_overflow;          /* some small tiling might, in another order */
    size_t last_nodes;          /* of the latest tiling */
    int64_t all_nodes, most_nodes; /* of all tilings, and the search's limit on that */
} spli_findings;

static inline spli_findings spli_no_findings(int64_t most_nodes)
{
    return (spli_findings){
        .least_ns = INT64_MAX, .unbounded_ns = INT64_MAX, .busiest_ns = INT64_MAX, .most_nodes = most_nodes};
}

/* `ordered` is the tiling's outcome up to SPLI_ORDER. */
void spli_add_findings(const spli_problem *problem, const spli_outcome *ordered, spli_tiling_result *result,
                       spli_findings *found);

/* A plan in hand is never lost to a candidate that passes a limit, or that the host has no memory for. */
static inline spl_status spli_unless_planned(const spli_findings *found, spl_status status)
{
    return (found->best || found->goal) && (status == SPL_LIMIT || status == SPL_NO_MEMORY) ? SPL_OK : status;
}

/* Whether its plan is to become the best. */
bool spli_beats(const spli_outcome *outcome, const spli_findings *found);

/* Its index, or SPLI_NONE if it cuts the tasks unlike all that were tried. */
uint32_t spli_find_tiling(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                          const spli_tried_tilings *tried);
/* Whether it cuts the tasks unlike all that were tried. It then counts as tried. */
bool spli_is_new_tiling(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                        spli_tried_tilings *tried);

/* ---- Effort. These need a plan in hand, or a goal. */

enum { SPLI_FREE_NODES = 1 << 17 }; /* so many are planned even if they cannot pay for themselves in one launch */

bool spli_meets_goal(const spli_findings *found);
/* Whether what the tiling may gain is worth what it costs to plan. */
bool spli_can_afford(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                     const spli_findings *found);
/* The largest of 1, 1/2, 1/4, ... times the ideal tile counts that can be afforded, or 0. */
double spli_affordable_scale(const spli_problem *problem, const spli_loops *loops, const spli_findings *found);
/* How long the search may spend on tile counts after the first. */
int64_t spli_time_for_counts(const spli_problem *problem);
int64_t spli_planning_ns(const spli_tiling_result *result);
/* The tiling's best placement so far costs it more than a little time. */
bool spli_memory_holds_back(const spli_tiling_result *result);
/* The tiling is so large that what another placement may gain is not worth trying it. */
bool spli_is_placed_well(const spli_problem *problem, const spli_tiling_result *result);
/* Staging would make so many steps that only one recipe can go through it. */
bool spli_staging_dominates(const spli_problem *problem);

/* ---- Halving the tiles under a budget */

typedef struct {
    int64_t tiles_at_once;   /* twice as many as the latest tiling has room for */
    int64_t last_need_bytes; /* of the one before it */
    int64_t best_ns;         /* of all before it */
} spli_halving;

spli_halving spli_start_halving(const spli_tiling *first, const spli_findings *found);
spli_tiling spli_halved(spli_tiling tiling);
bool spli_may_halve(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                    const spli_findings *found);
/* It is large, and its tiles are no smaller than some that were found not to fit. */
bool spli_is_too_coarse(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                        const spli_findings *found);
/* Notes a tiling's result, and gives whether no smaller one is worth trying. */
bool spli_halving_ends(const spli_problem *problem, spli_halving *halving, const spli_tiling_result *result);

/* ---- Further tries */

/* The best plan is notably slower than some tiling was before it had to fit. */
bool spli_budget_costs_time(const spli_findings *found);
/* `misses` is how many larger counts in a row have gained nothing. */
bool spli_more_tiles_may_win(const spli_problem *problem, const spli_findings *found, int misses);
/* The loops would be faster whole, if they fitted. */
bool spli_fewer_tiles_may_win(const spli_findings *found);
/* Whether whole buffers are worth trying though something fits. */
bool spli_outgrows_its_buffers(const spli_problem *problem, const spli_loops *loops, const spli_findings *found);
bool spli_declared_search_may_win(const spli_problem *problem, const spli_findings *found);
bool spli_sweeps_counts(const spli_problem *problem, const spli_findings *found);
bool spli_is_small_tiling(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling);

#endif
