/* The candidates for a program with automatic buffers or several GPUs. Each is a choice of what stays on the GPU
 * (spli_eviction). Here one gets its copies and its plan, and is compared with the best so far. infer.h proposes them.
 */
#ifndef SPLI_PLAN_INFER_CANDIDATES_H
#define SPLI_PLAN_INFER_CANDIDATES_H

#include "base/seen.h"
#include "plan/infer/evict.h"

typedef struct {
    const spli_problem *problem;
    spli_units units;
    spli_inference all_kept; /* and all resident */
    spli_inference latest;
    uint64_t all_kept_hash;
    int64_t least_bytes[SPLI_DIRECTIONS];
    spli_seen tried; /* hashes of their copies */
    int64_t planned_tasks;
    bool has_scratch, has_spilled, reads_are_checked;
    bool is_last_resort;        /* only then is a candidate fitted in the slow ways too, and its refusal exact */
    bool compares_quickly;      /* with several GPUs, `thorough` passes are only for the winner */
    bool streams_kept_data;     /* whatever the budget */
    int64_t unbounded_ns;       /* 0 until it is known */
    int64_t wanted_spill_bytes; /* the least with which a candidate fitted, if that is over the bound; else 0 */
    spl_status status;          /* of the latest candidate */
    spl_plan *best;
    spli_eviction best_eviction; /* as it was proposed */
} spli_candidates;

/* A later one says more of a series of candidates. */
typedef enum { SPLI_REPEATS, SPLI_FAILS, SPLI_LOSES, SPLI_WINS } spli_verdict;

/* For an ordinary program: by the recipe, or with none by a search. */
spl_status spli_plan_as_it_is(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan);

/* If it gives false, `status` says why. Free them even then; `best` is left to the caller. */
bool spli_candidates_start(const spli_problem *problem, spli_candidates *s);
void spli_candidates_free(spli_candidates *s);

/* NULL if memory runs out. It lasts until the next, and may have no copies yet. */
spli_inference *spli_inference_for(spli_candidates *s, spli_eviction eviction);
/* A candidate that does not fit, or passes a limit, only fails: `status` then says why. So does a lack of host memory.
 * One that repeats another is left out, unless it is to give the refusal. With no recipe, one is searched for. */
spli_verdict spli_try_candidate(spli_candidates *s, spli_eviction eviction, const spli_recipe *recipe);

/* Other residents, or a spill area, must gain more than a little. */
bool spli_candidate_beats(const spl_plan *plan, const spl_plan *best);

/* These need a best plan. */
void spli_try_other_routes(spli_candidates *s);
void spli_try_full_effort(spli_candidates *s);
void spli_try_prefetching(spli_candidates *s);
void spli_note_time_without_budget(spli_candidates *s);

#endif
