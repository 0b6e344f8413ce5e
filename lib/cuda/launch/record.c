#include "cuda/launch/record.h"

#include "cuda/device/faults.h"

spli_launch *spli_launch_retain(spli_launch *launch)
{
    if (launch)
        launch->references++;
    return launch;
}

void spli_launch_drop_starts(spli_launch *launch)
{
    for (uint32_t g = 0; g < launch->gpu->count; g++)
        if (launch->starts[g])
            spli_event_give(&launch->gpu[g].pools, &launch->starts[g]);
}

void spli_launch_release(spli_queue *queue, spli_launch **launch)
{
    spli_launch *released = *launch;
    *launch = NULL;
    if (!released || --released->references)
        return;
    for (size_t m = 0; m < released->marks.count; m++)
        spli_event_give(&released->gpu[released->marks.at[m].gpu].pools, &released->marks.at[m].event);
    spli_launch_drop_starts(released);
    spli_event_give(&released->gpu->pools, &released->end);
    if (released->passage) {
        spli_event_give(&released->gpu->pools, &released->passage->tail);
        spli_clear(&released->passage->open);
        free(released->passage);
    }
    spli_bindings_release(&released->inputs.bases.bindings);
    released->next = queue->spare_launches;
    queue->spare_launches = released;
}

bool spli_launch_has_ended(const spli_launch *launch)
{
    return launch->issued && (launch->complete || spli_query_event(launch->gpu, launch->end) == CUDA_SUCCESS);
}

bool spli_launch_is_under_way(const spli_launch *launch)
{
    return !launch->issued || (!launch->complete && spli_query_event(launch->gpu, launch->end) == CUDA_ERROR_NOT_READY);
}

bool spli_ticket_has_ended(const spli_history *history, int64_t ticket)
{
    const spli_launch *launch = history->oldest;
    while (launch && launch->inputs.ticket < ticket)
        launch = launch->next;
    return !launch || launch->inputs.ticket > ticket || spli_launch_has_ended(launch);
}

void spli_retire_launches(spli_history *history, int64_t last_complete)
{
    while (history->oldest && history->oldest->inputs.ticket <= last_complete) {
        spli_launch *launch = history->oldest;
        launch->complete = true;
        history->oldest = launch->next;
        spli_launch_release(history->queue, &launch);
    }
    if (!history->oldest)
        history->newest = NULL;
}

void spli_launches_free(spli_queue *queue)
{
    spli_launch_release(queue, &queue->last_submit);
    while (queue->spare_launches) {
        spli_launch *launch = queue->spare_launches;
        queue->spare_launches = launch->next;
        spli_clear(&launch->marks);
        spli_clear(&launch->cursors);
        spli_clear(&launch->before);
        spli_clear(&launch->live);
        free(launch);
    }
}

void spli_launch_fail(spli_history *history, spli_launch *launch, spl_status status)
{
    (void)spli_gpu_note(launch->gpu, status);
    pthread_mutex_lock(&history->queue->lock);
    if (!launch->stopped && history->last_failed != INT64_MAX) {
        spli_error_keep(&history->failure);
        history->first_failed = launch->inputs.ticket;
        history->last_failed = INT64_MAX;
        history->failure_reported = false;
    }
    /* A fault shows late, so it may be that of any launch that is not known to have ended. */
    const spli_launch *first = launch->gpu->is_lost && history->oldest ? history->oldest : launch;
    history->first_failed = spli_min(history->first_failed, spli_min(first->inputs.ticket, launch->inputs.ticket));
    launch->stopped = true;
    for (spli_launch *later = history->oldest; later; later = later->next)
        if (later->inputs.ticket > launch->inputs.ticket)
            later->stopped = true;
    spli_bell_ring(&history->queue->bell);
    pthread_mutex_unlock(&history->queue->lock);
}

bool spli_launch_may_begin(const spli_launch *launch)
{
    for (size_t b = 0; b < launch->before.count; b++)
        if (!launch->before.at[b].launch->issued)
            return false;
    return true;
}

/* A run's newest launch stands for all of its launches. */
spl_status spli_history_follow(spli_history *later, const spli_history *earlier)
{
    if (!spli_reserve(&later->follows, 1))
        return SPL_NO_MEMORY;
    pthread_mutex_lock(&later->queue->lock);
    const bool has_room = !earlier->recording.node || spli_push(&later->followed_recordings, earlier->recording);
    if (has_room && earlier->newest)
        later->follows.at[later->follows.count++] = spli_launch_retain(earlier->newest);
    pthread_mutex_unlock(&later->queue->lock);
    return has_room ? SPL_OK : SPL_NO_MEMORY;
}

void spli_history_forget_follows(spli_history *history)
{
    for (size_t f = 0; f < history->follows.count; f++)
        spli_launch_release(history->queue, &history->follows.at[f]);
    history->follows.count = history->followed_recordings.count = 0;
}

bool spli_history_has_unissued(const spli_history *history)
{
    pthread_mutex_lock(&history->queue->lock);
    const bool has_some = history->unissued > 0;
    pthread_mutex_unlock(&history->queue->lock);
    return has_some;
}

void spli_history_free(spli_history *history)
{
    pthread_mutex_lock(&history->queue->lock);
    spli_history_forget_follows(history);
    pthread_mutex_unlock(&history->queue->lock);
    spli_clear(&history->follows);
    spli_clear(&history->followed_recordings);
}

void spli_defer(spli_queue *queue, spli_launch *launch)
{
    *(queue->last_deferred ? &queue->last_deferred->next_deferred : &queue->first_deferred) = launch;
    queue->last_deferred = launch;
}

void spli_undefer(spli_queue *queue, const spli_launch *launch)
{
    spli_launch *before = NULL;
    spli_launch *found = queue->first_deferred;
    for (; found && found != launch; found = found->next_deferred)
        before = found;
    if (found) {
        *(before ? &before->next_deferred : &queue->first_deferred) = found->next_deferred;
        if (queue->last_deferred == found)
            queue->last_deferred = before;
    }
    if (queue->first_deferred)
        spli_bell_ring(&queue->bell);
}
