/* Timing the steps of one launch: by events on the GPU, by the clock on threads. */
#ifndef SPLI_CUDA_LAUNCH_TIMER_H
#define SPLI_CUDA_LAUNCH_TIMER_H

#include <pthread.h>

#include "cuda/device/gpu.h"
#include "learn/sampling.h"

enum {
    SPLI_MOST_TIMED_STEPS = 1 << 17, /* on the GPU; later ones go untimed */
    SPLI_MOST_KEPT_TIMING_EVENTS = 512
};

/* Events that can be timed, kept between a GPU's timers. Any thread may use it. A context has one for each GPU. */
typedef struct {
    const spli_gpu *gpu;
    pthread_mutex_t lock;
    CUevent events[SPLI_MOST_KEPT_TIMING_EVENTS];
    size_t count;
} spli_timing_events;

void spli_timing_events_init(spli_timing_events *pool, const spli_gpu *gpu);
/* With the first GPU current, like all that follows. */
void spli_timing_events_free(spli_timing_events *pool);

typedef struct {
    spli_timing_events *pools;
    spli_window window;
    spli_span *spans;  /* for each step of `window.all` */
    int64_t *issue_ns; /* likewise: see spli_measurement */
    CUevent *events;   /* two for each step of `window.on_gpu`, unless it has not been timed on a CUDA stream */
    uint8_t *gpus;     /* of each of those steps; NULL if the plan has only the first */
    CUevent origins[SPLI_MAX_GPUS]; /* NULL for a sample. CUDA compares only the events of one GPU */
    int64_t origins_ns[SPLI_MAX_GPUS];
    bool is_spoiled; /* the driver refused something that only the sample needed */
} spli_timer;

/* Free a timer after a failure of these two as well. */
/* For every step, on the clock of spli_now_ns(). It waits for `idle`, a stream of the first GPU with no work. */
spl_status spli_timer_init(spli_timing_events *pools, CUstream idle, const spl_plan *plan, spli_timer *timer);
/* For a sample of an ordinary launch. It waits for nothing, and fails the launch only by a fault that ruins the GPU.
 * With several GPUs, the first timed steps of any two are taken to start as far apart as the plan has them. */
spl_status spli_timer_init_sample(spli_timing_events *pools, const spl_plan *plan, spli_window window,
                                  spli_timer *timer);

/* Whether the step must be issued by itself, since it or one that would go with it is timed. Takes NULL. */
bool spli_timer_is_near(const spli_timer *timer, uint32_t step);
/* Around a step. `stream` is NULL for one on a thread, which cannot fail. */
spl_status spli_timer_start(spli_timer *timer, uint32_t step, CUstream stream);
spl_status spli_timer_end(spli_timer *timer, uint32_t step, CUstream stream);
/* Once the launch is complete. */
spl_status spli_timer_read(spli_timer *timer);
void spli_timer_free(spli_timer *timer);

#endif
