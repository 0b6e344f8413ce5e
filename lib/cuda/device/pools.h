/* Events, arenas, spill areas and gather tables, which a context keeps because making them is slow and freeing may
 * synchronise. All need the GPU current, or one of several. Giving back cannot fail, and takes what is all zero. One of
 * them can serve another run because it is the context's own, was given back only once the GPU had finished with it,
 * and is at least as large as asked. Only a stamp lets anything count on what it held. */
#ifndef SPLI_CUDA_DEVICE_POOLS_H
#define SPLI_CUDA_DEVICE_POOLS_H

#include <pthread.h>

#include "base/free_gaps.h"
#include "cuda/device/driver.h"

enum { SPLI_BLOCK_ALIGNMENT = 256 }; /* of device blocks, as cuMemAlloc gives them */

/* Device or pinned memory. */
typedef struct {
    void *at;
    int64_t bytes;
    uint64_t stamp; /* of an arena that was just taken: see spli_arena_give_stamped() */
} spli_block;

/* What a device block takes of the GPU's free memory. CUDA hands that out in pages of 2 MiB. A block of over 1 MiB gets
 * whole pages, and smaller ones share a page but never lie across two: so 700 KiB take 1 MiB, and 1.1 MiB take 2. */
int64_t spli_footprint(int64_t bytes);

typedef struct {
    spli_block block;
    uint64_t given; /* when it came back, as a count of all that did */
} spli_kept_block;

/* The blocks whose sizes have the same highest three bits, so that finding one takes no longer for there being many. */
typedef struct {
    SPLI_ARRAY(spli_kept_block) kept; /* oldest first, with room for all that exist */
    size_t existing;
} spli_size_class;

enum { SPLI_CLASSES_A_DOUBLING = 4, SPLI_SIZE_CLASSES = 64 * SPLI_CLASSES_A_DOUBLING };

typedef struct {
    spli_size_class classes[SPLI_SIZE_CLASSES];
    int64_t kept_bytes;
    uint64_t given;
} spli_blocks;

typedef struct {
    pthread_mutex_t lock;
    CUcontext visited;          /* as in spli_gpu */
    int64_t most_kept_bytes;    /* in free arenas */
    int64_t budget_bytes;       /* 0, or what all device blocks are to stay within: free arenas make way for new ones */
    int64_t device_bytes;       /* of all device blocks, free or not */
    SPLI_ARRAY(CUevent) events; /* the free ones, with room for all that exist */
    size_t event_count;
    spli_blocks arenas, tables, spill_areas;
    spli_block borrowed; /* the application's memory, if device blocks are cut from that */
    spli_gaps gaps;      /* in it */
} spli_pools;

void spli_pools_init(spli_pools *pools, CUcontext visited, int64_t most_kept_bytes);
/* From now on all device blocks come from this memory, first fit. There must be none yet. */
spl_status spli_pools_borrow(spli_pools *pools, spli_block memory);

/* Events have no timing. Give one back once all waits for it are issued and nobody will query it. */
spl_status spli_event_take(spli_pools *pools, CUevent *event);
void spli_event_give(spli_pools *pools, CUevent *event);
spl_status spli_events_reserve(spli_pools *pools, size_t count);
/* Makes `later`, of any GPU, wait for what is now on `earlier`, which is of this one. */
spl_status spli_chain_streams(spli_pools *pools, CUstream earlier, CUstream later);

/* Whether spli_arena_take() would now be served without allocating. It does not call CUDA. */
bool spli_arena_is_kept(spli_pools *pools, int64_t bytes);
/* Give these back only when the GPU has finished with them. An arena has at most `slack_bytes` more than was
 * asked for. A new one may get room to grow, within `budget_bytes` too. */
spl_status spli_arena_take(spli_pools *pools, int64_t bytes, int64_t slack_bytes, int64_t budget_bytes,
                           spli_block *arena);
void spli_arena_give(spli_pools *pools, spli_block *arena);
/* The next taker finds this stamp on it, and so can tell what it holds. Any other arena comes with 0. */
void spli_arena_give_stamped(spli_pools *pools, spli_block *arena, uint64_t stamp);
spl_status spli_table_take(spli_pools *pools, int64_t bytes, spli_block *table);
void spli_table_give(spli_pools *pools, spli_block *table);

spl_status spli_spill_area_take(spli_pools *pools, int64_t bytes, spli_block *area);
void spli_spill_area_give(spli_pools *pools, spli_block *area);

/* Forgets an arena and a spill area that were taken, either of which may be all zero. The caller frees them. */
void spli_pools_disown(spli_pools *pools, spli_block arena, spli_block spill_area);

/* Device memory of just this size, which is counted but never kept. */
spl_status spli_device_block_create(spli_pools *pools, int64_t bytes, spli_block *block);
void spli_device_block_free(spli_pools *pools, spli_block block);
/* Of all device blocks. */
int64_t spli_device_bytes(spli_pools *pools);
/* Of all device blocks but the free arenas. */
int64_t spli_device_bytes_in_use(spli_pools *pools);

/* What CUDA calls free, and what the arenas that are kept hold: but see spli_gpu_free_memory(). With borrowed memory
 * only the budget binds, so the former is ample. */
spl_status spli_free_memory(spli_pools *pools, int64_t *free_bytes, int64_t *kept_bytes);
void spli_arenas_trim(spli_pools *pools);
void spli_pools_trim(spli_pools *pools);
void spli_pools_free(spli_pools *pools);

#endif
