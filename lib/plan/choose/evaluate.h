/* Evaluating a recipe: the passes, from the problem to a plan. They make no choice that the recipe does not hold.
 *
 *     pass         reads of the recipe        makes
 *     TILE         tiling, whole_buffers      nodes (tile/); live ranges and edges (depend/)
 *     ORDER        ordering                   a schedule, with no regard to memory (order/)
 *     LIST         placer                     the nodes in the placer's own order, if it has one (place/)
 *     PLACE        takes_over                 addresses, and edges for their reuse (place/)
 *     RESCHEDULE   greedy_in_budget           the schedule with those edges
 *     LOWER                                   the plan's places and moves (emit/)
 *     REWRITE      merged, greedy_staging     merged and staged copies, and the last schedule (emit/)
 *
 * That gives the predicted time. Only for a recipe that wins does spli_take_plan() go on to the steps and waits.
 *
 * An evaluator keeps what each pass made, and runs a pass again only if its choices or an earlier pass's have changed.
 * So recipes that differ only in their placer share one tiled program and one schedule.
 *
 * A new pass gets a name in spli_pass, a row in the table of evaluate.c, and fields in spli_recipe for its choices.
 * One that turns a program into another, as by adding tasks, goes around the search: see infer/infer.h. */
#ifndef SPLI_PLAN_CHOOSE_EVALUATE_H
#define SPLI_PLAN_CHOOSE_EVALUATE_H

#include "plan/place/placer.h"
#include "plan/tile/counts.h"

typedef enum {
    SPLI_TILE,
    SPLI_ORDER,
    SPLI_LIST,
    SPLI_PLACE,
    SPLI_RESCHEDULE,
    SPLI_LOWER,
    SPLI_REWRITE,
    SPLI_PASSES
} spli_pass;

/* What a recipe gives. Each field is set by the pass that it names. */
typedef struct {
    spli_recipe recipe;     /* as evaluated: without the flags and priorities that gained nothing */
    size_t nodes;           /* TILE, even if it fails */
    int64_t unshared_bytes; /* TILE: the fullest arena if no live range reused another's bytes */
    bool is_cut;            /* TILE: some task is cut into tiles */
    int64_t busiest_ns;     /* ORDER: the load of the busiest resource */
    bool waits_for_memory;  /* LIST: steps may be held up by the reuse of memory */
    uint64_t list_hash;     /* LIST, if so: equal where two placers list the nodes alike */
    bool fits;              /* PLACE. If it does not, no later pass runs */
    bool may_take_over;     /* PLACE: `takes_over` would change it */
    spli_shortage shortage; /* PLACE */
    int64_t arena_bytes;    /* PLACE: the longest */
    bool may_merge, stages; /* LOWER: it has small copies; it has copies of pageable memory */
    int64_t ns;             /* ORDER, RESCHEDULE and REWRITE: the predicted time so far */
} spli_outcome;

typedef struct spli_evaluator spli_evaluator;

/* NULL if memory runs out. It borrows both. */
spli_evaluator *spli_evaluator_create(const spli_problem *problem, const spli_loops *loops);
void spli_evaluator_destroy(spli_evaluator *evaluator); /* takes NULL */

/* Goes on with a problem that differs only in its budget, and keeps the work that does not depend on that. */
void spli_evaluator_rebudget(spli_evaluator *evaluator, const spli_problem *problem);

/* Runs the passes up to and including `last`. After a failure the evaluator can go on with another recipe. */
spl_status spli_evaluate(spli_evaluator *evaluator, const spli_recipe *recipe, spli_pass last, spli_outcome *outcome);

/* The same up to SPLI_ORDER, but it searches for the ordering (order/search.h) and gives it in the outcome's recipe. */
spl_status spli_choose_ordering(spli_evaluator *evaluator, const spli_recipe *recipe, spli_outcome *outcome);

/* What a placer would be given for the recipe that was evaluated last. It lasts until another is. */
spli_placer_input spli_placer_input_of(const spli_evaluator *evaluator);

/* The plan of the recipe that was evaluated last, which must have gone through all passes. NULL on failure.
 * Its way of issuing is yet to be chosen (emit/issuing.h). */
spl_status spli_take_plan(spli_evaluator *evaluator, spl_plan **plan);

/* The plan of one recipe, with no search. Refuses one that does not fit the budget. */
spl_status spli_plan_by_recipe(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan);

#endif
