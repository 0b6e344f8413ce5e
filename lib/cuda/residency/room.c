#include "cuda/residency/room.h"

#include "cuda/launch/executable.h"
#include "cuda/residency/home.h"

enum { LARGEST_MARGIN_BYTES = 1 << 29 };

/* A replica, or else the arenas of a tenant. Those go on all of its GPUs at once, but `room` counts only one. */
typedef struct {
    uint64_t used_at, serial;
    spli_room room;
    spli_replica *replica;
    spli_executable *executable;
} victim;

typedef SPLI_ARRAY(victim) victims;

int64_t spli_margin_of(int64_t bytes)
{
    return spli_min(bytes / 16, LARGEST_MARGIN_BYTES);
}

static spli_room held_room(const spli_executable *executable, uint32_t gpu)
{
    spli_room room = {0};
    for (size_t d = 0; executable && d < executable->depth; d++)
        room = spli_room_with_block(room, executable->slots[d].arenas[gpu].bytes);
    return room;
}

static spli_room with_lacking_arenas(spli_room room, const spli_executable *executable, uint32_t gpu)
{
    const int64_t bytes = spli_arena_bytes_on(executable->plan, gpu);
    for (size_t d = 0; d < executable->depth; d++)
        room = spli_room_with_block(room, executable->slots[d].arenas[gpu].at ? 0 : bytes);
    return room;
}

static int64_t lacking_bytes(const spli_executable *executable, uint32_t gpu)
{
    return with_lacking_arenas((spli_room){0}, executable, gpu).bytes;
}

int64_t spli_reclaimable_bytes(const spl_context *context, uint32_t gpu)
{
    int64_t bytes = context->keeper.replica_footprints[gpu];
    for (const spli_tenant *tenant = context->keeper.tenants; tenant; tenant = tenant->next)
        bytes += held_room(*tenant->executable, gpu).footprint;
    return bytes;
}

static bool list_victims(const spl_run *run, uint32_t gpu, uint64_t now, victims *list)
{
    const spli_keeper *keeper = &run->context->keeper;
    for (const spli_tenant *other = keeper->tenants; other; other = other->next) {
        const spli_room room = held_room(other == &run->tenant ? NULL : *other->executable, gpu);
        if (room.bytes && !spli_push(list, (victim){other->used_at, 0, room, NULL, *other->executable}))
            return false;
    }
    for (size_t d = 0; d < keeper->data.count; d++) {
        for (size_t p = 0; p < keeper->data.at[d]->replicas.count; p++) {
            spli_replica *replica = keeper->data.at[d]->replicas.at[p];
            const victim found = {replica->is_stale ? 0 : replica->used_at, replica->serial,
                                  spli_room_with_block((spli_room){0}, replica->block.bytes), replica, NULL};
            if (replica->gpu == gpu && replica->used_at != now && !spli_push(list, found))
                return false;
        }
    }
    return true;
}

/* Of one launch, the arenas go before the replicas, since they cost no upload. */
static int by_age(const void *left, const void *right)
{
    const victim *a = left;
    const victim *b = right;
    if (a->used_at != b->used_at)
        return a->used_at < b->used_at ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

spl_status spli_take_arenas_from(spli_keeper *keeper, spli_executable *executable)
{
    spl_status status = SPL_OK;
    for (size_t d = 0; status == SPL_OK && d < executable->depth; d++)
        status = spli_await_or_step_aside(&keeper->lock, executable->slots[d].last);
    if (status == SPL_OK)
        spli_executable_give_arenas(executable);
    return status;
}

static bool falls_short(spli_room room, spli_room least)
{
    return room.bytes < least.bytes || room.footprint < least.footprint;
}

/* Reclaims at least so much by both counts, or all that there is. */
static spl_status reclaim(spl_run *run, uint32_t gpu, spli_room least, uint64_t now, spli_room *reclaimed)
{
    victims list = {0};
    spli_replicas replicas = {0};
    spl_status status =
        list_victims(run, gpu, now, &list) && spli_reserve(&replicas, list.count) ? SPL_OK : SPL_NO_MEMORY;
    if (list.count)
        qsort(list.at, list.count, sizeof *list.at, by_age);
    reclaimed->bytes = reclaimed->footprint = 0;
    for (size_t v = 0; status == SPL_OK && v < list.count && falls_short(*reclaimed, least); v++) {
        reclaimed->bytes += list.at[v].room.bytes;
        reclaimed->footprint += list.at[v].room.footprint;
        if (list.at[v].replica)
            replicas.at[replicas.count++] = list.at[v].replica;
        else
            status = spli_take_arenas_from(&run->context->keeper, list.at[v].executable);
    }
    if (status == SPL_OK)
        status = spli_evict(run->context, replicas.at, replicas.count);
    spli_clear(&replicas);
    spli_clear(&list);
    return status;
}

spl_status spli_reclaim_more(spl_run *run, uint32_t gpu, int64_t bytes, uint64_t now)
{
    spli_room reclaimed = {0};
    if (spl_cuda_error() != CUDA_ERROR_OUT_OF_MEMORY)
        return SPL_NO_MEMORY;
    const spl_status status = reclaim(run, gpu, (spli_room){.bytes = bytes}, now, &reclaimed);
    run->tenant.lacked_room = status == SPL_OK && !reclaimed.bytes;
    return run->tenant.lacked_room ? SPL_NO_MEMORY : status;
}

/* Negative by what the budget would have to spare. */
static int64_t excess_over_budget(const spl_run *run, uint32_t gpu, int64_t wanted_bytes)
{
    const int64_t budget_bytes = run->context->keeper.budget_bytes;
    return budget_bytes ? spli_device_bytes_in_use(&run->gpu[gpu].pools) + wanted_bytes - budget_bytes
                        : -SPLI_MAX_BYTES;
}

static bool must_allocate(const spli_executable *executable, uint32_t gpu)
{
    const int64_t bytes = spli_arena_bytes_on(executable->plan, gpu);
    const int64_t lacking = lacking_bytes(executable, gpu);
    return lacking > bytes || (lacking && !spli_arena_is_kept(&executable->gpu[gpu].pools, bytes));
}

/* Plans leave the whole margin. Half is asked for here, so that what CUDA has taken of it since evicts nothing.
 * `is_tight` says that the pooled arenas are in the way. */
static spl_status find_excess_over_gpu(const spl_run *run, uint32_t gpu, int64_t footprint, int64_t *excess,
                                       bool *is_tight)
{
    int64_t free_bytes = 0;
    int64_t pooled_bytes = 0;
    const spl_status status = spli_gpu_free_memory(&run->gpu[gpu], &free_bytes, &pooled_bytes);
    footprint += spli_margin_of(free_bytes + pooled_bytes + spli_reclaimable_bytes(run->context, gpu)) / 2;
    *excess = footprint - free_bytes - pooled_bytes;
    *is_tight = footprint > free_bytes;
    return status;
}

spl_status spli_find_spare_bytes(const spl_run *run, uint32_t gpu, spli_room wanted, int64_t *spare_bytes)
{
    int64_t excess = 0;
    bool is_tight = false;
    const spl_status status = find_excess_over_gpu(run, gpu, wanted.footprint, &excess, &is_tight);
    *spare_bytes = -spli_max(excess, excess_over_budget(run, gpu, wanted.bytes));
    return status;
}

static spl_status make_room_on(spl_run *run, spli_executable *executable, uint32_t gpu, spli_room replicas,
                               uint64_t now, bool insists, bool *is_short)
{
    const spli_room wanted = with_lacking_arenas(replicas, executable, gpu);
    if (!wanted.bytes)
        return SPL_OK;
    spli_room reclaimed = {0};
    int64_t excess = excess_over_budget(run, gpu, wanted.bytes);
    spl_status status = excess > 0 ? reclaim(run, gpu, (spli_room){.bytes = excess}, now, &reclaimed) : SPL_OK;
    int64_t spare_bytes = reclaimed.bytes - excess;
    bool is_tight = false;
    if (status == SPL_OK && (replicas.bytes || must_allocate(executable, gpu))) {
        reclaimed = (spli_room){0};
        status = find_excess_over_gpu(run, gpu, wanted.footprint, &excess, &is_tight);
        if (status == SPL_OK && excess > 0)
            status = reclaim(run, gpu, (spli_room){.footprint = excess}, now, &reclaimed);
        spare_bytes = spli_min(spare_bytes, reclaimed.footprint - excess);
    }
    *is_short |= spare_bytes < 0;
    if (status != SPL_OK || (*is_short && !insists))
        return status;
    while ((status = spli_executable_take_arenas_on(executable, gpu, spare_bytes)) == SPL_NO_MEMORY)
        if ((status = spli_reclaim_more(run, gpu, lacking_bytes(executable, gpu), now)) != SPL_OK)
            return status;
    if (status == SPL_OK && is_tight)
        spli_arenas_trim(&run->gpu[gpu].pools);
    return status;
}

spl_status spli_make_room(spl_run *run, spli_executable *executable, const spli_room *replicas, uint64_t now,
                          bool insists, bool *is_short)
{
    *is_short = false;
    for (uint32_t g = 0; g < executable->gpu_count; g++) {
        const spl_status status = make_room_on(run, executable, g, replicas[g], now, insists, is_short);
        if (status != SPL_OK || (*is_short && !insists))
            return status;
    }
    return spli_executable_take_arenas(executable, 0); /* only the spill areas are left */
}

static spl_status take_if_free_on(spl_run *run, spli_executable *executable, uint32_t gpu)
{
    const spli_room wanted = with_lacking_arenas((spli_room){0}, executable, gpu);
    int64_t excess = excess_over_budget(run, gpu, wanted.bytes);
    int64_t over_gpu = excess;
    bool is_tight = false;
    if (excess <= 0 && must_allocate(executable, gpu)) {
        const spl_status status = find_excess_over_gpu(run, gpu, wanted.footprint, &over_gpu, &is_tight);
        if (status != SPL_OK)
            return status;
    }
    excess = spli_max(excess, over_gpu);
    if (excess > 0 && spli_reclaimable_bytes(run->context, gpu))
        return SPL_OK;
    /* Resident data that is there already is counted twice here, which only leaves the arena less room to grow. */
    const int64_t resident_bytes = executable->plan->memories.at[spli_resident_row(gpu)].bytes;
    const spl_status status = spli_executable_take_arenas_on(executable, gpu, -excess - resident_bytes);
    const bool lacks_gap = status == SPL_NO_MEMORY && run->gpu->pools.borrowed.at;
    return lacks_gap ? SPL_OK : status;
}

static spl_status take_if_free(spl_run *run, spli_executable *executable)
{
    for (uint32_t g = 0; g < executable->gpu_count; g++) {
        const spl_status status = take_if_free_on(run, executable, g);
        if (status != SPL_OK || lacking_bytes(executable, g))
            return status;
    }
    return spli_executable_take_arenas(executable, 0);
}

static bool must_allocate_anywhere(const spli_executable *executable)
{
    for (uint32_t g = 0; g < executable->gpu_count; g++)
        if (must_allocate(executable, g))
            return true;
    return false;
}

typedef struct {
    spl_run *run;
    spli_executable *executable;
} claim;

static spl_status insist_on_room(void *argument)
{
    const claim *job = argument;
    static const spli_room no_replicas[SPLI_MAX_GPUS];
    bool is_short = false;
    return spli_make_room(job->run, job->executable, no_replicas, ++job->run->context->keeper.clock, true, &is_short);
}

spl_status spli_take_arenas(spl_run *run, spli_executable *executable)
{
    if (run->tenant.keeper)
        return take_if_free(run, executable);
    if (!run->context->keeper.users || !must_allocate_anywhere(executable))
        return spli_executable_take_arenas(executable, INT64_MAX);
    return spli_call_locked(&run->context->keeper.lock, insist_on_room, &(claim){run, executable});
}
