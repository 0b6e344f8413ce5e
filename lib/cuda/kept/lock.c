#include "cuda/kept/lock.h"

#include "cuda/launch/wait.h"

void spli_turn_lock_init(spli_turn_lock *lock, spli_queue *queue)
{
    *lock = (spli_turn_lock){.queue = queue, .turns_given = 1, .turn = 1};
    pthread_mutex_init(&lock->mutex, NULL);
    spli_condition_init(&lock->turn_has_ended);
}

void spli_turn_lock_free(spli_turn_lock *lock)
{
    pthread_cond_destroy(&lock->turn_has_ended);
    pthread_mutex_destroy(&lock->mutex);
}

/* A plain mutex would let a thread that launches in a loop take it again and again before a sleeper has woken. */
void spli_turn_begin(spli_turn_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
    const uint64_t own = lock->turns_given++;
    while (lock->turn != own)
        pthread_cond_wait(&lock->turn_has_ended, &lock->mutex);
    pthread_mutex_unlock(&lock->mutex);
}

void spli_turn_end(spli_turn_lock *lock)
{
    lock->first_turn = 0;
    pthread_mutex_lock(&lock->mutex);
    if (++lock->turn != lock->turns_given)
        pthread_cond_broadcast(&lock->turn_has_ended);
    pthread_mutex_unlock(&lock->mutex);
}

spl_status spli_in_turn(spli_turn_lock *lock, spl_status (*job)(void *), void *argument)
{
    for (uint64_t first_turn = 0;;) {
        spli_turn_begin(lock);
        lock->first_turn = first_turn = first_turn ? first_turn : lock->turn;
        const spl_status status = job(argument);
        spli_launch *obstacle = lock->obstacle;
        lock->obstacle = NULL;
        spli_turn_end(lock);
        if (!obstacle)
            return status;
        spli_launch_await(lock->queue, obstacle);
        pthread_mutex_lock(&lock->queue->lock);
        spli_launch_release(lock->queue, &obstacle);
        pthread_mutex_unlock(&lock->queue->lock);
    }
}

static bool is_under_way(const spli_launch *launch)
{
    return !launch->issued || (!launch->complete && spli_cu.EventQuery(launch->end) == CUDA_ERROR_NOT_READY);
}

spl_status spli_await_in_turn(spli_turn_lock *lock, spli_launch *launch)
{
    if (!launch || launch->turn >= lock->first_turn || !is_under_way(launch)) {
        spli_launch_await(lock->queue, launch);
        return SPL_OK;
    }
    pthread_mutex_lock(&lock->queue->lock);
    lock->obstacle = spli_launch_retain(launch);
    pthread_mutex_unlock(&lock->queue->lock);
    return SPL_TIMEOUT;
}
