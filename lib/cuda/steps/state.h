/* What steps are issued from. An executable is a plan with all that issuing needs worked out beforehand, and lasts for
 * many launches: launch/executable.c builds it. The inputs are what one launch adds. */
#ifndef SPLI_CUDA_STEPS_STATE_H
#define SPLI_CUDA_STEPS_STATE_H

#include "base/threads.h"
#include "cuda/memory/uses.h"
#include "cuda/steps/kernels.h"
#include "cuda/steps/layout.h"

/* What one of a plan's streams runs on: a CUDA stream, or an inbox of the workers. The runs of a context share them. */
typedef struct spli_lane {
    spli_stream key;
    bool urgent;
    spli_gpu *gpu; /* of its CUDA stream */
    CUstream stream;
    int priority;
    CUstream twin; /* these two are for sharing the link: see quanta.h */
    int64_t bytes_in_quantum;
    struct spli_inbox *inbox; /* NULL for a CUDA stream */
    int64_t stream_index;     /* for callbacks */
    atomic_int users;         /* executables */
    struct spli_lane *head;   /* of a queue, which has a lane on each GPU: the first that was made. Else itself */
    struct spli_lane *latest; /* of a head, with the queue's `issue_lock`: the one that had the queue's last call */
    uint64_t claimed_pass;    /* of a head, and the issuer's: an earlier launch still has steps for this queue */
} spli_lane;

/* For each of the plan's streams. */
typedef struct {
    spli_lane *lane;
    uint32_t first_step, last_step;
    uint32_t guard;       /* against a launch on the same memory: see launch/overlap.h */
    uint32_t after_guard; /* against any launch */
    bool forks;           /* a CUDA stream whose first step waits for no other */
    bool joins;           /* a CUDA stream whose last step no other waits for, unless the launch ends on it */
    bool has_calls;
} spli_stream_state;

/* For each step. */
typedef struct {
    uint32_t next;    /* on its stream */
    uint32_t waiters; /* steps of other streams */
    uint32_t mark;    /* the launch's event after it, or SPLI_NONE: see launch/marks.h */
    uint32_t first_piece, piece_count;
} spli_step_state;

/* One of the steps with which a task ends: it has one on each stream that it uses. */
typedef struct {
    uint32_t step, next;
} spli_ending;

typedef struct {
    uint32_t *first_ending; /* of each task */
    SPLI_ARRAY(spli_ending) endings;
    uint32_t few, all; /* the first few cost next to nothing, so every launch has them */
} spli_marks;

/* Of a plan that has sections: see launch/sections.h. */
typedef struct {
    uint32_t *steps;      /* of each task that is a section. NULL if there are none */
    bool *is_followed;    /* for each task: spl_after() orders another after it */
    uint32_t stream;      /* on which the plan has them */
    bool needs_no_issuer; /* no step runs on a thread or in a queue, so any thread may issue them at any time */
} spli_section_table;

/* What one of the `depth` overlapping launches has to itself. */
typedef struct {
    spli_block arenas[SPLI_MAX_GPUS], spill_area;
    uint64_t prefetched_at; /* when `last` left the prefetched entries in the arenas, by the keeper's clock; or 0 */
    CUevent *events;        /* for each step, while others have yet to wait for it */
    uint32_t *waiting;      /* how many those are */
    struct spli_launch *last;
} spli_slot;

typedef struct {
    spl_plan *plan;
    atomic_bool is_shown;      /* spl_run_plan() has given the plan to the application */
    spli_gpu *gpu;             /* the context's first, on which launches end. The others follow it */
    uint32_t gpu_count;        /* of the plan's table of memories */
    spli_kernels *kernels;     /* the run's */
    const spli_layout *layout; /* likewise */

    spli_stream_state *streams;
    size_t stream_count;
    spli_step_state *steps;
    spli_memory_use memory;
    spli_marks marks;
    spli_section_table sections;
    spli_lane *final; /* where a launch ends */
    bool has_threads; /* some steps are left to threads: the workers, or for sections the application's */
    bool has_queues, urgent;
    bool only_stages; /* it uses threads, and has no callbacks */
    bool is_light;    /* and stages only a few bytes */
    size_t staging_streams;
    spli_gpu_set busy_gpus, gathering_gpus; /* that have steps; and steps that gather */
    bool has_kernels;                       /* of the application's, perhaps inside calls */
    CUfunction copy_kernel;                 /* NULL, or as in brief_copies.h */
    unsigned char *scratch;                 /* for arguments; each stream has its own */

    size_t depth;
    spli_slot *slots;
    bool reserves_staging;
    struct spli_replay *replay;           /* NULL if it never replays */
    struct spli_bundles *bundles;         /* NULL if it has none */
    struct spli_while_graph *while_graph; /* NULL until spl_repeat() */
    CUgraph *captures;                    /* for each step, or NULL: see calls.h */
} spli_executable;

typedef struct {
    spli_executable *executable;
    spli_bases bases;
    unsigned char *live; /* the values of spl_value_at(), as they were at the launch */
    int64_t ticket;
    bool is_recorded;   /* into the application's graph, which may outlive the library's kernels */
    spli_caller caller; /* set only if the issuer has the launch, and it has callbacks */
} spli_inputs;

/* Sets the starts of the arenas and the spill area. */
static inline void spli_use_slot(spli_inputs *inputs, const spli_slot *slot)
{
    inputs->bases.starts[SPLI_IN_SPILL] = slot->spill_area.at;
    for (uint32_t g = 0; g < inputs->executable->gpu_count; g++)
        inputs->bases.starts[spli_arena_row(g)] = slot->arenas[g].at;
}

static inline int64_t spli_arena_bytes_on(const spl_plan *plan, uint32_t gpu)
{
    return plan->memories.at[spli_arena_row(gpu)].bytes;
}

/* The first, for a step that runs on a thread. */
static inline spli_gpu *spli_gpu_for_step(const spli_executable *executable, const spli_step *step)
{
    return &executable->gpu[spli_step_gpu(executable->plan, step)];
}

/* NULL for a step that runs on a thread. */
static inline CUstream spli_step_stream(const spli_executable *executable, uint32_t step)
{
    return executable->streams[executable->plan->steps.at[step].stream].lane->stream;
}

#endif
