/* The record of a launch, and the history of a run's launches.
 *
 *     published ---> issued ---> complete
 *
 * A launch is published when it gets its ticket. It is issued once its last step is on a stream, by the caller or by
 * the issuer, and its steps on threads have ended. It is complete once a wait has seen its `end` event. A run's
 * launches are issued in order, and one that is complete has only complete ones before it. Later launches and the
 * staging pool refer to a record, so it may outlive its run. */
#ifndef SPLI_CUDA_LAUNCH_RECORD_H
#define SPLI_CUDA_LAUNCH_RECORD_H

#include "cuda/launch/queue.h"
#include "cuda/launch/timer.h"
#include "cuda/steps/state.h"

/* A launch's progress on one of the plan's streams. */
typedef struct {
    uint32_t next, guard;
    atomic_uint reached; /* every step of the stream below this has been issued, or on a thread has ended */
} spli_cursor;

/* An event after one of its steps: see marks.h. */
typedef struct {
    CUevent event;
    uint32_t gpu;
} spli_mark;

/* A launch that must be complete before another starts. */
typedef struct {
    spli_launch *launch;
    const spli_error *cause; /* NULL, or what the other fails with if this one does */
} spli_predecessor;

typedef struct {
    uint32_t step;
    CUstream stream;
} spli_open_section;

/* The application's way through a launch's sections: see sections.h. It needs the issuer's baton. */
typedef struct {
    spli_queue *queue;
    SPLI_ARRAY(spli_open_section) open; /* in the order entered */
    uint32_t current;                   /* the step that was entered last, while it is open; else SPLI_NONE */
    uint32_t skip_below;                /* the step up to which sections are skipped */
    CUevent tail;                       /* behind all work of the sections so far, but for what open ones may add */
    bool has_tail;                      /* that has been recorded */
    bool lags;                          /* and again since `current` was entered, whose stream must follow it anew */
    atomic_bool is_over;                /* the application has no more to do */
    _Atomic(pid_t) thread;              /* that last launched or entered, and so is expected to go on */
    const spli_launch *thread_awaits;   /* with the queue's `lock`: see deadlock.h */
} spli_passage;

/* A run's node in a graph that the application was capturing: see cuda/capture.h. */
typedef struct {
    cuuint64_t capture_id;
    CUgraphNode node; /* NULL for none */
} spli_recording;

/* Guarded by the queue's `lock`, but for what only the run's own calls touch. */
typedef struct {
    spli_queue *queue;
    struct spli_issuer *issuer;
    spli_launch *oldest, *newest; /* those that are not known to have ended */
    int64_t last_ticket, unissued;
    spli_error failure;
    int64_t first_failed, last_failed; /* tickets; last_failed is INT64_MAX until the run is launched again */
    bool failure_reported;
    bool was_deferred;                 /* the last launch went to the issuer */
    const spli_gpu *flushes_prints;    /* the first, while kernels may have printed what no wait has brought out */
    SPLI_ARRAY(spli_launch *) follows; /* what the next launch follows, by spl_follow() */
    atomic_bool marks_tasks;           /* the application waits for single tasks */

    spli_recording recording;                       /* the latest */
    SPLI_ARRAY(spli_recording) followed_recordings; /* as `follows`, if the next launch is a recording too */
} spli_history;

struct spli_launch {
    unsigned references; /* with the queue's `lock`, like the lists */
    spli_launch *next;   /* in its history, or among the spare ones */
    spli_launch *_Atomic next_deferred;
    spli_gpu *gpu;      /* the first, on which it ends */
    spli_inputs inputs; /* it holds the bindings. The executable is valid until the launch is complete */
    atomic_bool issued, complete;
    atomic_bool stopped; /* it failed, or an earlier one did: no further step starts */
    uint64_t epoch;      /* of the keeper's lock, if it was published with that: see kept/lock.h */
    bool replayed;
    bool is_brief;              /* by known costs, on the only GPU, and it follows nothing */
    bool only_stages, is_light; /* as its executable */
    CUevent end;
    CUstream end_stream;
    SPLI_ARRAY(spli_mark) marks;
    SPLI_ARRAY(spli_cursor) cursors;
    spli_passage *passage; /* NULL if it has no sections */

    /* The rest means something only until it is issued. */
    spli_history *history;
    spli_slot *slot;
    struct spli_staging *staging;
    CUevent starts[SPLI_MAX_GPUS]; /* each NULL, or after the application's stream on that GPU */
    SPLI_ARRAY(spli_predecessor) before;
    spli_launch *previous; /* the run's, where the two may overlap */
    SPLI_ARRAY(unsigned char) live;
    spli_timer *timer;
    const struct spli_plan_graph *graph; /* as in its request */
    atomic_uint on_threads;              /* steps that workers have yet to finish */
    bool begun, gate_passed;
    atomic_bool lacks_staging; /* it has asked for its range in vain */
    bool is_stuck;             /* with the queue's `lock`: see deadlock.h */
};

static inline const spl_plan *spli_launch_plan(const spli_launch *launch)
{
    return launch->inputs.executable->plan;
}

/* Whether all that the step waits for has been issued, or on a thread has ended. */
static inline bool spli_waits_are_reached(const spli_launch *launch, const spli_step *step)
{
    const spl_plan *plan = spli_launch_plan(launch);
    for (uint32_t w = 0; w < step->wait_count; w++) {
        const uint32_t earlier = plan->waits.at[step->first_wait + w];
        if (launch->cursors.at[plan->steps.at[earlier].stream].reached <= earlier)
            return false;
    }
    return true;
}

/* Keeps the thread's error as the run's, if it is the first, and stops this launch and the later ones. */
void spli_launch_fail(spli_history *history, spli_launch *launch, spl_status status);
/* Gives back its `starts`. */
void spli_launch_drop_starts(spli_launch *launch);
/* Whether all that it follows has been issued. */
bool spli_launch_may_begin(const spli_launch *launch);

/* Makes the next launch of `later` follow the launches that `earlier` has had. */
spl_status spli_history_follow(spli_history *later, const spli_history *earlier);
void spli_history_forget_follows(spli_history *history); /* with the queue's `lock` */
bool spli_history_has_unissued(const spli_history *history);
/* Every launch must be complete. */
void spli_history_free(spli_history *history);

/* It needs a reference, and no lock. After a fault, a launch is neither this nor known to have ended. */
bool spli_launch_is_under_way(const spli_launch *launch);

/* These need the queue's `lock`. Releasing takes a pointer to NULL, and leaves one. */
spli_launch *spli_launch_retain(spli_launch *launch);
void spli_launch_release(spli_queue *queue, spli_launch **launch);
bool spli_launch_has_ended(const spli_launch *launch); /* it asks the GPU, so that no wait is needed */
bool spli_ticket_has_ended(const spli_history *history, int64_t ticket);
void spli_retire_launches(spli_history *history, int64_t last_complete);
void spli_launches_free(spli_queue *queue);
/* Puts a launch on the issuer's list, without waking it, and takes it back. Taking back one that it never had does no
 * harm. */
void spli_defer(spli_queue *queue, spli_launch *launch);
void spli_undefer(spli_queue *queue, const spli_launch *launch);

#endif
