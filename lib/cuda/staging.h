/* The pinned pool through which pageable memory moves. It is a few blocks, each lent to one launch at a time. */
#ifndef SPLI_CUDA_STAGING_H
#define SPLI_CUDA_STAGING_H

#include "cuda/context.h"

struct spli_staging {
    spli_staging *next;
    void *at;
    int64_t bytes;
    bool lent;
    spli_launch *last_user; /* whose copies may still be under way */
};

/* Makes sure of a block of `bytes`, and of one for each of the `users` where `limit_bytes` has room for it.
 * On success the users count until spli_staging_unreserve(). */
spl_status spli_staging_reserve(spl_context *context, int64_t bytes, int64_t users, int64_t limit_bytes);
void spli_staging_unreserve(spl_context *context, int64_t users);

/* With the context's `lock`. Borrowing gives NULL while every block of that size is in use. */
spli_staging *spli_staging_borrow(spl_context *context, int64_t bytes);
void spli_staging_return(spli_staging *block, spli_launch *user);

/* Frees the pool, unless a run needs it. */
void spli_staging_trim(spl_context *context);

#endif
