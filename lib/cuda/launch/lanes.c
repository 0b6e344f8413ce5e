#include "cuda/launch/lanes.h"

void spli_lanes_init(spli_lanes *lanes, spli_queue *queue)
{
    *lanes = (spli_lanes){.queue = queue};
    pthread_mutex_init(&lanes->lock, NULL);
}

void spli_lanes_free(spli_lanes *lanes)
{
    for (size_t i = 0; i < lanes->crews.count; i++)
        spli_crew_destroy(lanes->crews.at[i]);
    spli_clear(&lanes->crews);
    for (size_t i = 0; i < lanes->all.count; i++)
        free(lanes->all.at[i]);
    spli_clear(&lanes->all);
    pthread_mutex_destroy(&lanes->lock);
}

/* Lower numbers go first. A narrow kernel should not wait for the blocks of a wide one, nor should a gathering kernel,
 * which stands in for copies. */
static int priority_of(const spli_lane *lane)
{
    const bool narrow = lane->key.kind == SPLI_STREAM_COMPUTE && lane->key.index > 0;
    const int highest = lane->gpu->high_priority;
    if (lane->urgent)
        return highest;
    if (!narrow && !spli_stream_is_link(&lane->key))
        return 0;
    return highest < -1 ? highest + 1 : highest;
}

static spl_status add_crew(spli_lanes *lanes, size_t most_workers, spli_crew **crew)
{
    const spl_status status =
        spli_reserve(&lanes->crews, 1) ? spli_crew_create(lanes->queue, most_workers, crew) : SPL_NO_MEMORY;
    if (status == SPL_OK)
        lanes->crews.at[lanes->crews.count++] = *crew;
    return status;
}

static spl_status start_inbox(spli_lanes *lanes, spli_lane *lane)
{
    const bool stages = lane->key.kind == SPLI_STREAM_STAGING;
    const int issuer_and_caller = 2;
    const size_t most_workers = stages ? (size_t)spli_max(2, lanes->queue->cores - issuer_and_caller) : 1;
    spli_crew *crew = stages ? lanes->queue->staging_crew : NULL;
    const spl_status status = crew ? SPL_OK : add_crew(lanes, most_workers, &crew);
    if (stages)
        lanes->queue->staging_crew = crew;
    return status == SPL_OK ? spli_crew_add_inbox(crew, lane->urgent, &lane->inbox) : status;
}

static spl_status start_lane(spli_lanes *lanes, spli_lane *lane)
{
    if (!lane->gpu)
        return start_inbox(lanes, lane);
    if (lane->urgent)
        lane->gpu->has_urgent_lanes = true;
    lane->priority = priority_of(lane);
    return spli_gpu_create_stream(lane->gpu, lane->priority, &lane->stream);
}

/* Among those of its GPU. `earlier` counts the queues of its kind. */
static int64_t stream_index_of(const spli_lane *lane, int64_t earlier)
{
    if (lane->head != lane)
        return lane->head->stream_index % SPLI_STREAM_INDICES;
    if (lane->key.kind == SPLI_STREAM_CALL_QUEUE)
        return SPLI_FIRST_QUEUE_INDEX + earlier;
    return lane->key.kind == SPLI_STREAM_COMPUTE
               ? (lane->urgent ? SPLI_FIRST_URGENT_INDEX : 0) + (int64_t)lane->key.index
               : 0;
}

static spl_status add_lane(spli_lanes *lanes, spli_gpu *gpu, spli_stream key, bool urgent, spli_lane **lane)
{
    spli_lane *head = NULL;
    int64_t earlier = 0;
    for (size_t i = 0; spli_stream_is_queue(&key) && i < lanes->all.count; i++) {
        spli_lane *known = lanes->all.at[i];
        earlier += known->key.kind == key.kind && known->head == known;
        head = known->key.kind == key.kind && known->key.index == key.index ? known->head : head;
    }
    const bool calls = key.kind == SPLI_STREAM_CALL_QUEUE;
    const int most = calls ? SPLI_MAX_CALL_QUEUES : SPLI_MAX_HOST_QUEUES;
    if (!head && earlier >= most)
        return spli_fail(SPL_LIMIT, "a context has at most %d queues of %s tasks; use fewer .queue numbers", most,
                         calls ? "call" : "host");
    spli_lane *made = spli_reserve(&lanes->all, 1) ? spli_allocate_zeroed(1, sizeof *made) : NULL;
    if (!made)
        return SPL_NO_MEMORY;
    made->key = key;
    made->gpu = gpu;
    made->urgent = urgent;
    made->head = head ? head : made;
    made->stream_index = (gpu ? (int64_t)gpu->index * SPLI_STREAM_INDICES : 0) + stream_index_of(made, earlier);
    const spl_status status = start_lane(lanes, made);
    if (status == SPL_OK)
        *lane = lanes->all.at[lanes->all.count++] = made;
    else
        free(made);
    return status;
}

spl_status spli_lane_for(spli_lanes *lanes, spli_gpu *gpu, spli_stream key, bool urgent, spli_lane **lane)
{
    *lane = NULL;
    gpu = spli_stream_is_thread(&key) ? NULL : gpu;
    urgent &= !spli_stream_is_queue(&key);
    pthread_mutex_lock(&lanes->lock);
    for (size_t i = 0; !*lane && i < lanes->all.count; i++) {
        spli_lane *known = lanes->all.at[i];
        if (known->key.kind == key.kind && known->key.index == key.index && known->gpu == gpu &&
            known->urgent == urgent)
            *lane = known;
    }
    const spl_status status = *lane ? SPL_OK : add_lane(lanes, gpu, key, urgent, lane);
    pthread_mutex_unlock(&lanes->lock);
    return status;
}

uint64_t spli_quietest_host_thread(spli_lanes *lanes, uint64_t threads)
{
    int users[SPLI_MAX_HOST_THREADS] = {0};
    pthread_mutex_lock(&lanes->lock);
    for (size_t i = 0; i < lanes->all.count; i++) {
        const spli_lane *lane = lanes->all.at[i];
        if (lane->key.kind == SPLI_STREAM_HOST && lane->key.index < SPLI_MAX_HOST_THREADS)
            users[lane->key.index] += lane->users;
    }
    pthread_mutex_unlock(&lanes->lock);
    uint64_t quietest = 0;
    for (uint64_t t = 1; t < threads && t < SPLI_MAX_HOST_THREADS; t++)
        quietest = users[t] < users[quietest] ? t : quietest;
    return quietest;
}
