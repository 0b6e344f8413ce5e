/* Events, arenas and gather tables, which a context keeps because making them is slow and freeing may synchronise.
 * All need the context current. Giving back cannot fail, and takes what is all zero. */
#ifndef SPLI_CUDA_POOLS_H
#define SPLI_CUDA_POOLS_H

#include "cuda/context.h"

/* Events have no timing. Give one back once all waits for it are issued and nobody will query it. */
spl_status spli_event_take(spl_context *context, CUevent *event);
void spli_event_give(spl_context *context, CUevent *event);
spl_status spli_events_reserve(spl_context *context, size_t count);

/* Give these back only when the GPU has finished with them. */
spl_status spli_arena_take(spl_context *context, int64_t bytes, spli_block *arena);
void spli_arena_give(spl_context *context, spli_block *arena);
spl_status spli_table_take(spl_context *context, int64_t bytes, spli_block *table);
void spli_table_give(spl_context *context, spli_block *table);

/* What plans may use: the free device memory less a margin, and the arenas that are kept. */
spl_status spli_available_bytes(spl_context *context, int64_t *bytes);
void spli_pools_trim(spl_context *context);
void spli_pools_free(spl_context *context);

#endif
