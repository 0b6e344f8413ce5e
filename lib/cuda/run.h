/* A run: a program, the memory that it is bound to, the plan that it follows, and its launches. */
#ifndef SPLI_CUDA_RUN_H
#define SPLI_CUDA_RUN_H

#include "cuda/context.h"
#include "cuda/kept/tenant.h"
#include "cuda/launch/sampler.h"
#include "cuda/memory/run_memory.h"
#include "cuda/steps/frames.h"
#include "cuda/steps/ties.h"

/* See revise.h. */
typedef struct {
    bool is_wanted;
    int64_t tries;
    int64_t launches, busy_launches; /* since the last try: all, and those that found earlier ones under way */
    spli_cost *estimates;            /* the context's, for the run's costs where spl_measure() set those; else NULL */
} spli_revision;

/* That of the run's latest recording: see capture.h. It is the graph's. */
typedef struct {
    spli_block arena, spill_area;
} spli_recorded_memory;

typedef enum { SPLI_PREPARED, SPLI_SUBMITTED, SPLI_ERRAND /* see residency/errand.h */ } spli_run_role;

struct spl_run {
    spl_context *context;
    spli_gpu *gpu;      /* the context's first */
    uint32_t gpu_count; /* that its options leave it */
    const spli_program *program;
    spl_options options;
    spli_run_role role;
    spli_kernels kernels;
    spli_layout layout;
    spli_frames frames;
    spli_history history;
    spli_tenant tenant;

    pthread_mutex_t call_lock; /* held by the calls that launch or change the run, for all that follows */
    spli_scope scope;          /* of the call that holds it */
    spli_run_memory memory;
    spli_ties ties;
    spli_sampler sampler;
    spli_revision revision;
    spli_recorded_memory recorded;
    spli_timer timer;      /* of spl_measure(), whose launch may outlast the call */
    bool is_cut_short;     /* spl_measure() or spl_repeat() was interrupted, and may have left a launch under way */
    char *how_it_repeated; /* a sentence; NULL before spl_repeat() */
    spli_cost *costs;      /* of each work */
    spli_executable *executable;        /* replaced only while no launch is under way */
    spl_plan *measured_plan;            /* NULL while the executable's plan is the one that was measured */
    spli_span *measured;                /* of each of its steps; NULL before spl_measure() */
    SPLI_ARRAY(spl_plan *) shown_plans; /* that spl_run_plan() gave, and learning has replaced since */
    spl_run *_Atomic errands;           /* newest first, while the launches that follow them may be under way */
    spl_run *older_errand;              /* these two are for an errand */
    int64_t served_ticket;
};

/* Inspects the graph's memory, loads its kernels and estimates their costs. The run has no plan yet. The context must
 * be current, and outlive it. */
spl_status spli_run_create(spl_context *context, const spl_graph *graph, const spl_options *options, spli_run_role role,
                           spl_run **run);
/* Waits for its launches, and frees it. It keeps the thread's error. */
void spli_run_destroy(spl_run *run);
/* Destroys the errands whose launches are complete. */
void spli_run_end_errands(spl_run *run);

/* Takes the plan out of an executable that has been replaced, if a timeline or the application refers to it. For the
 * latter `shown_plans` must have room. */
void spli_run_inherit_plan(spl_run *run, spli_executable *replaced);
/* Call it once the application has had the run planned again, which ends the life of its pointers. */
void spli_run_free_shown_plans(spl_run *run);

/* For building a graph of its steps outside a launch, with its bindings and values as they are now. Free `live`. */
spl_status spli_run_inputs(const spl_run *run, spli_block arena, spli_block spill_area, spli_inputs *inputs);

/* Refuses NULL, and what spli_context_check() does. */
spl_status spli_run_check(const spl_run *run);
/* Bracket a call that launches or changes a run: they make its GPU current, and hold its `call_lock`.
 * Leave only after a success. Leaving passes `status` on. */
spl_status spli_run_enter(spl_run *run);
spl_status spli_run_leave(spl_run *run, spl_status status);

#endif
