/* Rivals: the assignments that compete for one problem, each planned in full.
 *
 * A further GPU is somebody's too, so it must earn its place. A plan on more GPUs than the best so far has to gain 2%,
 * and one on fewer may lose that much against the fastest. With times of 100 on one GPU, 50 on four and 50.5 on two,
 * the last wins.
 *
 * Kept data counts too. A plan in which all of it stays may lose 1% against one that uploads some in each launch: those
 * uploads hide behind the kernels only while the costs are right, and nobody else needs the link. */
#ifndef SPLI_PLAN_SPREAD_RIVALS_H
#define SPLI_PLAN_SPREAD_RIVALS_H

#include "base/seen.h"
#include "plan/spread/cuts.h"
#include "plan/spread/inputs.h"

enum { SPLI_GPUS_GAIN = 50 };

typedef struct {
    const spli_problem *problem;
    spli_forced forced;
    spli_common_inputs inputs;
    uint8_t choices[SPLI_MAX_GPUS]; /* the GPUs, those with most forced work first */
    bool has_free_work;             /* else rivals differ only in their transfers */
    int64_t least_ns;               /* what the tasks take on any GPUs (bound.h) */
    spl_plan *best;
    bool uploads_kept; /* the best does, in each launch */
    int64_t alone_ns;  /* of the first rival, which has one GPU take all free tasks; 0 if that does not fit */
    int64_t alone_gpus;
    int64_t fastest_ns;      /* of the others, or 0 */
    int64_t fastest_load_ns; /* that one's work on the busiest kind of engine, over all GPUs */
    spli_spreading fastest;
    int64_t planned_tasks; /* for the others */
    bool has_failed;       /* one of the others; the rest then skip the slow ways to fit */
    int failures_left;     /* finding that one does not fit is slow, so only so many more may */
    spl_count effort;      /* for their plans */
    spli_seen tried;
} spli_rivals;

/* Refuses what cannot be tied. Free them even on failure; that leaves `best` alone. */
spl_status spli_rivals_start(const spli_problem *problem, spli_rivals *rivals);
void spli_rivals_free(spli_rivals *rivals);

spl_status spli_cuts_for(const spli_rivals *rivals, spli_spreading spreading, spli_cuts *cuts);

/* Makes `best` the plan of one spreading, by the recipe if there is one. */
spl_status spli_plan_first_rival(spli_rivals *rivals, spli_spreading spreading, const spli_recipe *recipe);
/* `gpus` has one for each task of the cuts. A rival that repeats another, fails, or needs too many copies is only
 * dropped. */
void spli_try_rival(spli_rivals *rivals, const spli_cuts *cuts, spli_spreading spreading, const uint8_t *gpus);

/* What planning it counts for. */
int64_t spli_tasks_to_plan(const spli_problem *problem);

#endif
