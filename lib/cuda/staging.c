#include "cuda/staging.h"

#include "cuda/launch.h"

/* After a fault the GPU touches nothing more, and the next borrower meets that fault itself. */
static bool is_idle(spl_context *context, spli_staging *block)
{
    const spli_launch *user = block->last_user;
    if (block->lent)
        return false;
    const CUresult result = user && !user->complete ? spli_cu.EventQuery(user->end) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS && !spli_cuda_is_fatal(result))
        return false;
    spli_launch_release(context, &block->last_user);
    return true;
}

/* Frees idle blocks of fewer than `below_bytes`, until the pool holds at most `limit_bytes`. */
static void shrink(spl_context *context, int64_t below_bytes, int64_t limit_bytes, bool only_if_unused)
{
    spli_staging *unlinked = NULL;
    int64_t total_bytes = 0;
    pthread_mutex_lock(&context->lock);
    for (const spli_staging *block = context->staging; block; block = block->next)
        total_bytes += block->bytes;
    for (spli_staging **link = &context->staging; *link && !(only_if_unused && context->staging_users);) {
        spli_staging *block = *link;
        if (total_bytes > limit_bytes && block->bytes < below_bytes && is_idle(context, block)) {
            total_bytes -= block->bytes;
            *link = block->next;
            block->next = unlinked;
            unlinked = block;
        } else {
            link = &block->next;
        }
    }
    pthread_mutex_unlock(&context->lock);
    while (unlinked) {
        spli_staging *block = unlinked;
        unlinked = block->next;
        (void)spli_cu.MemFreeHost(block->at);
        free(block);
    }
}

static spl_status add_block(spl_context *context, int64_t bytes)
{
    spli_staging *block = spli_allocate_zeroed(1, sizeof *block);
    if (!block)
        return SPL_NO_MEMORY;
    const spl_status status = SPLI_CU(MemHostAlloc, &block->at, (size_t)bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != SPL_OK) {
        free(block);
        return status;
    }
    block->bytes = bytes;
    pthread_mutex_lock(&context->lock);
    block->next = context->staging;
    context->staging = block;
    pthread_mutex_unlock(&context->lock);
    return SPL_OK;
}

static bool wants_another(spl_context *context, int64_t bytes, int64_t limit_bytes)
{
    int64_t large_enough = 0;
    int64_t total_bytes = 0;
    pthread_mutex_lock(&context->lock);
    for (const spli_staging *block = context->staging; block; block = block->next) {
        large_enough += block->bytes >= bytes;
        total_bytes += block->bytes;
    }
    const bool wanted = !large_enough || (large_enough < context->staging_users && total_bytes + bytes <= limit_bytes);
    pthread_mutex_unlock(&context->lock);
    return wanted;
}

/* A new block serves every plan that a smaller one did, so smaller ones make way for it: first where no other run
 * could miss them should pinning fail, else afterwards. */
spl_status spli_staging_reserve(spl_context *context, int64_t bytes, int64_t users, int64_t limit_bytes)
{
    spl_status status = SPL_OK;
    pthread_mutex_lock(&context->staging_lock);
    shrink(context, bytes, limit_bytes - bytes, true);
    pthread_mutex_lock(&context->lock);
    context->staging_users += users;
    pthread_mutex_unlock(&context->lock);
    while (status == SPL_OK && wants_another(context, bytes, limit_bytes))
        status = add_block(context, bytes);
    if (status == SPL_OK)
        shrink(context, bytes, limit_bytes, false);
    else
        spli_staging_unreserve(context, users);
    pthread_mutex_unlock(&context->staging_lock);
    return status;
}

void spli_staging_unreserve(spl_context *context, int64_t users)
{
    pthread_mutex_lock(&context->lock);
    context->staging_users -= users;
    pthread_mutex_unlock(&context->lock);
}

spli_staging *spli_staging_borrow(spl_context *context, int64_t bytes)
{
    spli_staging *best = NULL;
    for (spli_staging *block = context->staging; block; block = block->next)
        if (block->bytes >= bytes && (!best || block->bytes < best->bytes) && is_idle(context, block))
            best = block;
    if (best)
        best->lent = true;
    return best;
}

void spli_staging_return(spli_staging *block, spli_launch *user)
{
    block->lent = false;
    block->last_user = spli_launch_retain(user);
}

void spli_staging_trim(spl_context *context)
{
    shrink(context, INT64_MAX, 0, true);
}
