/* Saving memory where no budget is given. The fastest plan may run far ahead of itself for nothing: uploads that
 * outrun their kernels would fill the GPU. So the search is made again in budgets of its own, each four times the
 * last, and the first plan that is within 2% of the best time is kept. Its arena is then at most four times the least
 * that is so fast, since the budget before it was too small.
 *
 * Take 400 sweeps over 256 MiB, whose fastest plan takes 107 GB. The first budget is 268 MB. In it they take 1% longer,
 * so that plan is kept. Else 1.07 GB would have come next, then 4.3 GB, and last a quarter of 107.
 * Where one task needs more than 67 MB whole, the series starts from that.
 *
 * With a budget given, they are made only where the issuing thread may hold the plan up, and only a faster plan wins.
 *
 * A first submit waits for all this. So these searches have a goal (rules.h): they place no tiling that is too slow
 * even with no regard to memory, and end with the first plan that is within 1%. */
#ifndef SPLI_PLAN_CHOOSE_SAVING_H
#define SPLI_PLAN_CHOOSE_SAVING_H

#include "plan/choose/rules.h"

enum { SPLI_SMALL_ARENA_BYTES = 256 << 20 }; /* not worth another search */

typedef struct {
    int64_t too_few_bytes; /* no smaller budget is fast enough, or worth looking for */
    spli_goal goal;
    int64_t most_nodes;  /* for one search */
    int64_t spare_nodes; /* for all that are to come */
    float memory_share;  /* the budget to try, as a recipe holds it */
} spli_saving;

/* `found` has the best plan. */
bool spli_may_save(const spli_problem *problem, const spli_findings *found);
spli_saving spli_start_saving(const spli_problem *problem, const spli_findings *found);
/* Sets `memory_share`. False if the arena is small enough, or the effort is spent. */
bool spli_next_saving(const spli_problem *problem, const spli_findings *found, spli_saving *saving);
/* Both plans have their way of issuing. */
bool spli_saving_wins(const spli_problem *problem, const spl_plan *in_less, const spl_plan *best);
/* After the search in that budget. */
void spli_note_saving(const spli_findings *found, spli_saving *saving);

#endif
