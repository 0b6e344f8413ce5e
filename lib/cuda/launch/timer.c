#include "cuda/launch/timer.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

enum { BUNDLE_REACH_STEPS = 512 }; /* a bundle takes the next steps of one stream, between which lie the others' */

void spli_timing_events_init(spli_timing_events *pool, const spli_gpu *gpu)
{
    pool->gpu = gpu;
    pthread_mutex_init(&pool->lock, NULL);
    pool->count = 0;
}

void spli_timing_events_free(spli_timing_events *pool)
{
    while (pool->count)
        (void)spli_cu.EventDestroy(pool->events[--pool->count]);
    pthread_mutex_destroy(&pool->lock);
}

static spl_status create_event(const spli_gpu *gpu, CUevent *event)
{
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    status = SPLI_CU(EventCreate, event, CU_EVENT_DEFAULT);
    spli_depart(gpu->visited);
    return status;
}

static spl_status take_pair(spli_timing_events *pool, CUevent pair[2])
{
    pthread_mutex_lock(&pool->lock);
    for (int e = 0; e < 2 && pool->count; e++)
        pair[e] = pool->events[--pool->count];
    pthread_mutex_unlock(&pool->lock);
    spl_status status = SPL_OK;
    for (int e = 0; e < 2 && status == SPL_OK; e++)
        if (!pair[e])
            status = create_event(pool->gpu, &pair[e]);
    return status;
}

static void give_pair(spli_timing_events *pool, const CUevent pair[2])
{
    int e = 0;
    pthread_mutex_lock(&pool->lock);
    for (; e < 2 && pair[e] && pool->count < SPLI_MOST_KEPT_TIMING_EVENTS; e++)
        pool->events[pool->count++] = pair[e];
    pthread_mutex_unlock(&pool->lock);
    for (; e < 2 && pair[e]; e++)
        (void)spli_cu.EventDestroy(pair[e]);
}

/* Of the nth step of `window.on_gpu`. */
static uint32_t gpu_of(const spli_timer *timer, size_t nth)
{
    return timer->gpus ? timer->gpus[nth] : 0;
}

static spl_status note_gpus(const spl_plan *plan, spli_timer *timer)
{
    const spli_step_range timed = timer->window.on_gpu;
    if (!(timer->gpus = spli_allocate(timed.count, sizeof *timer->gpus)))
        return SPL_NO_MEMORY;
    spli_gpu_set seen = 0;
    int64_t first_ns = 0;
    for (uint32_t s = 0; s < timed.count; s++) {
        const spli_step *step = &plan->steps.at[timed.first + s];
        const uint32_t gpu = timer->gpus[s] = (uint8_t)spli_step_gpu(plan, step);
        if (spli_runs_on_thread(step->kind) || spli_has_gpu(seen, gpu))
            continue;
        first_ns = seen ? first_ns : step->start_ns;
        timer->origins_ns[gpu] = step->start_ns - first_ns;
        seen |= spli_only_gpu(gpu);
    }
    return SPL_OK;
}

spl_status spli_timer_init_sample(spli_timing_events *pools, const spl_plan *plan, spli_window window,
                                  spli_timer *timer)
{
    *timer = (spli_timer){.pools = pools,
                          .window = window,
                          .spans = spli_allocate(window.all.count, sizeof(spli_span)),
                          .issue_ns = spli_allocate_zeroed(window.all.count, sizeof(int64_t)),
                          .events = (CUevent *)spli_allocate_zeroed(window.on_gpu.count, 2 * sizeof(CUevent))};
    if (!timer->spans || !timer->issue_ns || !timer->events)
        return SPL_NO_MEMORY;
    for (size_t s = 0; s < window.all.count; s++)
        timer->spans[s] = SPLI_NO_SPAN;
    return spli_plan_gpu_count(plan) > 1 ? note_gpus(plan, timer) : SPL_OK;
}

/* A GPU's clock and the host's meet at an event that the host has just seen complete. */
static spl_status set_origin(const spli_gpu *gpu, CUstream idle, spli_timer *timer)
{
    CUevent *origin = &timer->origins[gpu->index];
    spl_status status = create_event(gpu, origin);
    if (status == SPL_OK)
        status = SPLI_CU(EventRecord, *origin, idle);
    if (status == SPL_OK)
        status = SPLI_CU(EventSynchronize, *origin);
    timer->origins_ns[gpu->index] = spli_now_ns();
    return status;
}

spl_status spli_timer_init(spli_timing_events *pools, CUstream idle, const spl_plan *plan, spli_timer *timer)
{
    const uint32_t steps = (uint32_t)plan->steps.count;
    const spli_window window = {.all = {0, steps}, .on_gpu = {0, (uint32_t)spli_min(steps, SPLI_MOST_TIMED_STEPS)}};
    spl_status status = spli_timer_init_sample(pools, plan, window, timer);
    for (size_t s = 0; status == SPL_OK && s < window.on_gpu.count; s++)
        if (!spli_stream_is_thread(&plan->streams.at[plan->steps.at[s].stream]))
            status = take_pair(&pools[gpu_of(timer, s)], &timer->events[2 * s]);
    for (uint32_t g = 0; status == SPL_OK && g < spli_plan_gpu_count(plan); g++)
        status = set_origin(pools[g].gpu, g ? pools[g].gpu->idle_stream : idle, timer);
    return status;
}

bool spli_timer_is_near(const spli_timer *timer, uint32_t step)
{
    const spli_step_range *timed = timer ? &timer->window.on_gpu : NULL;
    return timed && step + BUNDLE_REACH_STEPS >= timed->first && step < timed->first + timed->count;
}

/* NULL if the step is not to be timed. */
static CUevent *events_of(const spli_timer *timer, uint32_t step)
{
    if (timer->is_spoiled || !spli_range_has(timer->window.on_gpu, step))
        return NULL;
    return &timer->events[2 * (size_t)(step - timer->window.on_gpu.first)];
}

static spl_status spoil_unless_ok(spli_timer *timer, spl_status status)
{
    if (status == SPL_OK || timer->origins[0])
        return status;
    timer->is_spoiled = true;
    return spli_only_if_fatal(status);
}

/* A sample takes its events only here, when the GPU has the steps before to work on. */
spl_status spli_timer_start(spli_timer *timer, uint32_t step, CUstream stream)
{
    const uint32_t index = step - timer->window.all.first;
    if (!stream && spli_range_has(timer->window.all, step))
        timer->spans[index].start_ns = spli_now_ns();
    CUevent *pair = stream ? events_of(timer, step) : NULL;
    if (!pair)
        return SPL_OK;
    spl_status status =
        pair[0] ? SPL_OK : take_pair(&timer->pools[gpu_of(timer, step - timer->window.on_gpu.first)], pair);
    if (status == SPL_OK)
        status = SPLI_CU(EventRecord, pair[0], stream);
    timer->issue_ns[index] = spli_now_ns();
    return spoil_unless_ok(timer, status);
}

spl_status spli_timer_end(spli_timer *timer, uint32_t step, CUstream stream)
{
    const uint32_t index = step - timer->window.all.first;
    if (!stream && spli_range_has(timer->window.all, step))
        timer->spans[index].end_ns = spli_now_ns();
    const CUevent *pair = stream ? events_of(timer, step) : NULL;
    if (!pair)
        return SPL_OK;
    timer->issue_ns[index] = spli_now_ns() - timer->issue_ns[index];
    return spoil_unless_ok(timer, SPLI_CU(EventRecord, pair[1], stream));
}

static spl_status elapsed_ns(CUevent from, CUevent to, int64_t *ns)
{
    float ms = 0;
    const spl_status status = SPLI_CU(EventElapsedTime, &ms, from, to);
    *ns = llround((double)ms * 1e6);
    return status;
}

/* A step's length comes from its own two events, since a float far from the origin is too coarse for it.
 * A sample counts from its first step, before which those of other streams may have started. */
spl_status spli_timer_read(spli_timer *timer)
{
    const spli_window *window = &timer->window;
    CUevent origins[SPLI_MAX_GPUS];
    memcpy((void *)origins, (const void *)timer->origins, sizeof origins);
    spl_status status = SPL_OK;
    for (size_t s = 0; status == SPL_OK && s < window->on_gpu.count; s++) {
        const CUevent *pair = &timer->events[2 * s];
        if (!pair[0])
            continue;
        int64_t start_ns = 0;
        int64_t length_ns = 0;
        const uint32_t gpu = spli_lowest_gpu(timer->pools[gpu_of(timer, s)].gpu->twins); /* they have one clock */
        if (origins[gpu])
            status = elapsed_ns(origins[gpu], pair[0], &start_ns);
        else
            origins[gpu] = pair[0];
        if (status == SPL_OK)
            status = elapsed_ns(pair[0], pair[1], &length_ns);
        start_ns = timer->origins_ns[gpu] + (timer->origins[gpu] ? spli_max(0, start_ns) : start_ns);
        timer->spans[window->on_gpu.first - window->all.first + s] =
            (spli_span){start_ns, start_ns + spli_max(0, length_ns)};
    }
    return status;
}

void spli_timer_free(spli_timer *timer)
{
    if (!timer->pools)
        return;
    for (size_t s = 0; timer->events && s < timer->window.on_gpu.count; s++)
        if (timer->events[2 * s])
            give_pair(&timer->pools[gpu_of(timer, s)], &timer->events[2 * s]);
    for (uint32_t g = 0; g < SPLI_MAX_GPUS && timer->origins[g]; g++)
        (void)spli_cu.EventDestroy(timer->origins[g]);
    free(timer->gpus);
    free((void *)timer->events);
    free(timer->issue_ns);
    free(timer->spans);
    *timer = (spli_timer){0};
}
