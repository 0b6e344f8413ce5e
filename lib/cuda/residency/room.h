/* Finding device memory for a run, within the context's budget and within what the GPU has. Each entry of the
 * context's list is counted by itself.
 *
 * Whatever the run does not use itself can be reclaimed: replicas, and the arenas of other tenants. The least recently
 * used go first, once their launches have ended. So a plan may count on the whole budget whatever is there now, and two
 * models of 3 GB take turns in a budget of 4:
 *
 *     launch of   needs   takes from the other   uploads
 *     A           3       0                      3
 *     B           3       2                      3
 *     A           2       2                      2
 *
 * These need the keeper's lock, unless they say otherwise, and may step aside (kept/lock.h). */
#ifndef SPLI_CUDA_RESIDENCY_ROOM_H
#define SPLI_CUDA_RESIDENCY_ROOM_H

#include "cuda/run.h"

/* Of some device blocks. A budget counts their bytes, and the GPU their spli_footprint(). */
typedef struct {
    int64_t bytes, footprint;
} spli_room;

static inline spli_room spli_room_with_block(spli_room room, int64_t bytes)
{
    return (spli_room){room.bytes + bytes, room.footprint + spli_footprint(bytes)};
}

/* Of so many bytes that could be had, those that are left for what CUDA and its libraries take at a launch. */
int64_t spli_margin_of(int64_t bytes);
/* Their footprint. */
int64_t spli_reclaimable_bytes(const spl_context *context, uint32_t gpu);

/* Gives the executable its arenas, and makes room for the `replicas` of each of its GPUs too. It spares what was used
 * at `now`. `is_short` says that this is not enough on some GPU, and then it stops there unless it `insists`. */
spl_status spli_make_room(spl_run *run, spli_executable *executable, const spli_room *replicas, uint64_t now,
                          bool insists, bool *is_short);
/* What could be had beyond `wanted` without reclaiming any; negative if not even that can. */
spl_status spli_find_spare_bytes(const spl_run *run, uint32_t gpu, spli_room wanted, int64_t *spare_bytes);
/* Once the launches in them have ended. */
spl_status spli_take_arenas_from(spli_keeper *keeper, spli_executable *executable);
/* For when CUDA refuses memory all the same. It fails with the thread's error if there is nothing to reclaim. */
spl_status spli_reclaim_more(spl_run *run, uint32_t gpu, int64_t bytes, uint64_t now);

/* Gives the executable its arenas, without the lock for a run that is no tenant. If a tenant's must be reclaimed, that
 * is left to its launch. */
spl_status spli_take_arenas(spl_run *run, spli_executable *executable);

#endif
