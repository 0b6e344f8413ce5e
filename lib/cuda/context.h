/* A context: its GPUs, the machine that it plans with, and what launches its runs. Each guards itself. */
#ifndef SPLI_CUDA_CONTEXT_H
#define SPLI_CUDA_CONTEXT_H

#include "cuda/kept/keeper.h"
#include "cuda/launch/launcher.h"
#include "learn/shared_machine.h"
#include "plan/cache.h"

struct spl_context {
    atomic_uint references; /* the application's, and one for each of its runs */
    spli_gpu *gpus;
    uint32_t gpu_count;
    bool has_peer_access; /* each GPU reaches the memory of all others */
    spli_shared_machine machine;
    spli_timing_events timing_events[SPLI_MAX_GPUS];
    spli_plan_cache plans;
    spli_launcher launcher;
    spli_keeper keeper;
};

/* Refuses NULL, a forked child and a callback of this context. */
spl_status spli_context_check(const spl_context *context);
/* Refuses those, and then enters its first GPU as spli_gpu_enter() does. Waiting and freeing must go on after a fault,
 * so they enter the scope themselves. */
spl_status spli_context_enter(spl_context *context, spli_scope *scope);

#endif
