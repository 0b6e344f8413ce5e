#include "cuda/launch/staging_pool.h"

#include <inttypes.h>

#include "cuda/device/faults.h"
#include "plan/model/moves.h"

enum { RANGE_ALIGNMENT = 256 };

void spli_staging_init(spli_staging_pool *pool, spli_queue *queue, int64_t most_bytes)
{
    *pool = (spli_staging_pool){.queue = queue, .most_bytes = most_bytes};
    pthread_mutex_init(&pool->lock, NULL);
}

void spli_staging_free(spli_staging_pool *pool)
{
    spli_staging_trim(pool);
    pthread_mutex_destroy(&pool->lock);
}

spl_status spli_staging_reserve(spli_staging_pool *pool, const spli_gpu *gpu, int64_t bytes, int64_t depth)
{
    pthread_mutex_lock(&pool->lock);
    spl_status status =
        pool->space ? SPL_OK : spli_pinned_space_create(gpu, pool->most_bytes, pool->queue->cores, &pool->space);
    if (status == SPL_OK && bytes > pool->space->bytes)
        status = spli_fail(SPL_LIMIT,
                           "the plan stages through %" PRId64 " bytes, more than the pool can have; "
                           "lower the context's .threads",
                           bytes);
    if (status == SPL_OK)
        status = spli_pinned_space_want(pool->space, spli_min(depth, pool->space->bytes / bytes) * bytes);
    pool->users += status == SPL_OK;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

void spli_staging_unreserve(spli_staging_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->users--;
    pthread_mutex_unlock(&pool->lock);
}

/* After a fault the next borrower meets that fault itself, so it matters no more what the range holds. */
static bool is_idle(const spli_staging *range)
{
    const spli_launch *user = range->last_user;
    if (!user)
        return false;
    const CUresult result = user->complete ? CUDA_SUCCESS : spli_query_event(user->gpu, user->end);
    return result == CUDA_SUCCESS || spli_cuda_is_fatal(result) ||
           (result != CUDA_ERROR_NOT_READY && user->gpu->is_lost);
}

static void take_back(spli_staging_pool *pool, spli_staging **link)
{
    spli_staging *range = *link;
    spli_launch_release(pool->queue, &range->last_user);
    *link = range->next;
    range->next = pool->spare;
    pool->spare = range;
}

/* First fit, taking back the idle ranges on the way. There must be a spare record. */
static spli_staging *lend(spli_staging_pool *pool, int64_t bytes, bool urgent)
{
    int64_t offset = 0;
    spli_staging **link = &pool->ranges;
    while (*link && (*link)->offset < offset + bytes) {
        if (is_idle(*link)) {
            take_back(pool, link);
        } else {
            offset = spli_round_up((*link)->offset + (*link)->bytes, RANGE_ALIGNMENT);
            link = &(*link)->next;
        }
    }
    if (offset && offset + bytes > (urgent ? pool->space->bytes : spli_ordinary_staging_bytes(pool->space->bytes)))
        return NULL;
    spli_staging *range = pool->spare;
    pool->spare = range->next;
    *range = (spli_staging){*link, offset, bytes, spli_pinned_space_has(pool->space, offset, bytes), NULL};
    return *link = range;
}

spl_status spli_staging_borrow(spli_staging_pool *pool, spli_launch *launch)
{
    if (!pool->spare && !(pool->spare = spli_allocate_zeroed(1, sizeof *pool->spare)))
        return SPL_NO_MEMORY;
    pthread_mutex_lock(&pool->queue->lock);
    const spli_staging *range = launch->staging =
        lend(pool, spli_staging_bytes(spli_launch_plan(launch)), launch->inputs.executable->urgent);
    pthread_mutex_unlock(&pool->queue->lock);
    if (!range)
        return SPL_OK;
    launch->inputs.bases.starts[SPLI_IN_STAGING] = pool->space->at + range->offset;
    launch->inputs.bases.staging_piece_bytes = pool->space->piece_bytes;
    if (range->is_pinned)
        return SPL_OK;
    pthread_mutex_lock(&pool->lock);
    const spl_status status = spli_pinned_space_want(pool->space, range->offset + range->bytes);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

spl_status spli_staging_is_ready(spli_staging_pool *pool, const spli_launch *launch, const spli_step *step,
                                 bool *is_ready)
{
    *is_ready = true;
    if (!launch->staging || launch->staging->is_pinned || !spli_step_has_moves(step) || step->kind == SPLI_STEP_FILL)
        return SPL_OK;
    for (uint32_t m = 0; m < step->count; m++) {
        const spli_move *move = &spli_launch_plan(launch)->moves.at[step->first + m];
        const spli_place *staged = spli_staged_end(move);
        if (!staged)
            continue;
        const int64_t offset = launch->staging->offset + staged->at;
        if (!spli_pinned_space_has(pool->space, offset, spli_move_volume(move))) {
            *is_ready = false;
            return spli_pinned_space_hurry(pool->space, offset, spli_move_volume(move));
        }
    }
    return SPL_OK;
}

void spli_staging_return(spli_staging *range, spli_launch *user)
{
    range->last_user = spli_launch_retain(user);
}

/* Without users every launch is complete. */
static void free_space(spli_staging_pool *pool)
{
    pthread_mutex_lock(&pool->queue->lock);
    while (pool->ranges)
        take_back(pool, &pool->ranges);
    pthread_mutex_unlock(&pool->queue->lock);
    while (pool->spare) {
        spli_staging *range = pool->spare;
        pool->spare = range->next;
        free(range);
    }
    spli_pinned_space_destroy(pool->space);
    pool->space = NULL;
}

void spli_staging_trim(spli_staging_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->users)
        free_space(pool);
    pthread_mutex_unlock(&pool->lock);
}
