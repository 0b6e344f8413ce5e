#include "cuda/device/pools.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"

enum { SMALLEST_TABLE_BYTES = 1 << 16, ARENA_SLACK_BYTES = 1 << 20, LEAST_GROWTH_BYTES = 1 << 16, MOST_COMPARED = 128 };

int64_t spli_footprint(int64_t bytes)
{
    const int64_t page_bytes = 2 << 20;
    if (bytes > page_bytes / 2)
        return spli_round_up(bytes, page_bytes);
    return bytes ? page_bytes / (page_bytes / bytes) : 0;
}

void spli_pools_init(spli_pools *pools, CUcontext visited, int64_t most_kept_bytes)
{
    *pools = (spli_pools){.visited = visited, .most_kept_bytes = most_kept_bytes};
    pthread_mutex_init(&pools->lock, NULL);
}

static spl_status add_event(spli_pools *pools)
{
    if (!spli_reserve(&pools->events, pools->event_count + 1 - pools->events.count))
        return SPL_NO_MEMORY;
    spl_status status = spli_visit(pools->visited);
    if (status != SPL_OK)
        return status;
    status = SPLI_CU(EventCreate, &pools->events.at[pools->events.count], CU_EVENT_DISABLE_TIMING);
    spli_depart(pools->visited);
    if (status == SPL_OK) {
        pools->events.count++;
        pools->event_count++;
    }
    return status;
}

spl_status spli_event_take(spli_pools *pools, CUevent *event)
{
    pthread_mutex_lock(&pools->lock);
    const spl_status status = pools->events.count ? SPL_OK : add_event(pools);
    *event = status == SPL_OK ? pools->events.at[--pools->events.count] : NULL;
    pthread_mutex_unlock(&pools->lock);
    return status;
}

void spli_event_give(spli_pools *pools, CUevent *event)
{
    if (!*event)
        return;
    pthread_mutex_lock(&pools->lock);
    pools->events.at[pools->events.count++] = *event;
    pthread_mutex_unlock(&pools->lock);
    *event = NULL;
}

spl_status spli_events_reserve(spli_pools *pools, size_t count)
{
    spl_status status = SPL_OK;
    pthread_mutex_lock(&pools->lock);
    while (status == SPL_OK && pools->events.count < count)
        status = add_event(pools);
    pthread_mutex_unlock(&pools->lock);
    return status;
}

spl_status spli_chain_streams(spli_pools *pools, CUstream earlier, CUstream later)
{
    CUevent event = NULL;
    spl_status status = spli_event_take(pools, &event);
    if (status == SPL_OK)
        status = SPLI_CU(EventRecord, event, earlier);
    if (status == SPL_OK)
        status = SPLI_CU(StreamWaitEvent, later, event, 0);
    spli_event_give(pools, &event);
    return status;
}

/* The sizes in a class differ by less than this: 1 MiB for those from 4 to 8 MiB. */
static int64_t class_width(int64_t bytes)
{
    const int highest_bit = 63 - __builtin_clzll((unsigned long long)bytes | SPLI_CLASSES_A_DOUBLING);
    return ((int64_t)1 << highest_bit) / SPLI_CLASSES_A_DOUBLING;
}

static spli_size_class *class_of(spli_blocks *blocks, int64_t bytes)
{
    const int64_t width = class_width(bytes);
    const int64_t doublings = __builtin_ctzll((unsigned long long)width);
    return &blocks->classes[doublings * SPLI_CLASSES_A_DOUBLING + bytes / width];
}

/* Where a kept block lies. */
typedef struct {
    spli_size_class *in; /* NULL: there is none */
    size_t index;
} position;

/* The smallest block of `least` to `most` bytes. Where a class has very many, it settles for the best of the newest. */
static position find_fit(spli_blocks *blocks, int64_t least, int64_t most)
{
    position best = {0};
    const spli_size_class *last = class_of(blocks, most);
    for (spli_size_class *each = class_of(blocks, least); each <= last && !best.in; each++) {
        for (size_t i = each->kept.count; i-- > 0 && !(best.in && each->kept.count - i > MOST_COMPARED);) {
            const int64_t bytes = each->kept.at[i].block.bytes;
            if (bytes >= least && bytes <= most) {
                best = (position){each, i};
                most = bytes - 1;
            }
        }
    }
    return best;
}

static position find_oldest(spli_blocks *blocks)
{
    spli_size_class *oldest = NULL;
    for (spli_size_class *each = blocks->classes; each < blocks->classes + SPLI_SIZE_CLASSES; each++)
        if (each->kept.count && (!oldest || each->kept.at[0].given < oldest->kept.at[0].given))
            oldest = each;
    return (position){oldest, 0};
}

static position find_roomy_fit(spli_blocks *blocks, int64_t bytes, int64_t most_bytes)
{
    const int64_t roomy_bytes = spli_add_saturated(spli_multiply_saturated(2, bytes), ARENA_SLACK_BYTES);
    return find_fit(blocks, bytes, spli_min(roomy_bytes, most_bytes));
}

/* Gives one that is all zero for no position. */
static spli_block remove_block(spli_blocks *blocks, position found)
{
    if (!found.in)
        return (spli_block){0};
    spli_kept_block *kept = &found.in->kept.at[found.index];
    const spli_block block = kept->block;
    memmove(kept, kept + 1, (--found.in->kept.count - found.index) * sizeof *kept);
    blocks->kept_bytes -= block.bytes;
    return block;
}

static void keep_block(spli_pools *pools, spli_blocks *blocks, spli_block block)
{
    spli_size_class *its_class = class_of(blocks, block.bytes);
    pthread_mutex_lock(&pools->lock);
    its_class->kept.at[its_class->kept.count++] = (spli_kept_block){block, ++blocks->given};
    blocks->kept_bytes += block.bytes;
    pthread_mutex_unlock(&pools->lock);
}

/* Makes sure that a new block can be given back, and counts it. */
static bool admit(spli_pools *pools, spli_blocks *blocks, int64_t bytes)
{
    spli_size_class *its_class = class_of(blocks, bytes);
    pthread_mutex_lock(&pools->lock);
    const bool room = spli_reserve(&its_class->kept, its_class->existing + 1 - its_class->kept.count);
    its_class->existing += room;
    pthread_mutex_unlock(&pools->lock);
    return room;
}

/* Outside the lock, since freeing may wait for the whole GPU. */
static void free_block(spli_pools *pools, spli_blocks *blocks, spli_block block)
{
    pthread_mutex_lock(&pools->lock);
    class_of(blocks, block.bytes)->existing--;
    pthread_mutex_unlock(&pools->lock);
    if (blocks == &pools->arenas)
        spli_device_block_free(pools, block);
    else
        (void)spli_cu.MemFreeHost(block.at);
}

/* Frees the oldest. */
static void keep_within(spli_pools *pools, spli_blocks *blocks, int64_t bytes)
{
    for (;;) {
        pthread_mutex_lock(&pools->lock);
        const spli_block block = remove_block(blocks, blocks->kept_bytes > bytes ? find_oldest(blocks) : (position){0});
        pthread_mutex_unlock(&pools->lock);
        if (!block.at)
            return;
        free_block(pools, blocks, block);
    }
}

bool spli_arena_is_kept(spli_pools *pools, int64_t bytes)
{
    pthread_mutex_lock(&pools->lock);
    const bool is_kept = find_roomy_fit(&pools->arenas, bytes, INT64_MAX).in != NULL;
    pthread_mutex_unlock(&pools->lock);
    return is_kept;
}

/* What to allocate for `bytes`, which no kept arena serves. A kept one that is only a little too small shows that sizes
 * grow or vary, so the new one reaches the next class: after 4.1 MiB, 4.2 gets 5, which serves the sizes up to there.
 * Without that sign it is exact, so that runs which live side by side waste nothing. */
static int64_t with_room_to_grow(spli_pools *pools, int64_t bytes, int64_t budget_bytes)
{
    if (!find_fit(&pools->arenas, bytes / 2, bytes).in)
        return bytes;
    const int64_t rounded = spli_round_up(bytes, spli_max(class_width(bytes), LEAST_GROWTH_BYTES));
    return spli_max(bytes, spli_min(rounded, spli_min(budget_bytes, pools->most_kept_bytes)));
}

static void count_device_bytes(spli_pools *pools, int64_t bytes)
{
    pthread_mutex_lock(&pools->lock);
    pools->device_bytes += bytes;
    pthread_mutex_unlock(&pools->lock);
}

int64_t spli_device_bytes(spli_pools *pools)
{
    pthread_mutex_lock(&pools->lock);
    const int64_t bytes = pools->device_bytes;
    pthread_mutex_unlock(&pools->lock);
    return bytes;
}

int64_t spli_device_bytes_in_use(spli_pools *pools)
{
    pthread_mutex_lock(&pools->lock);
    const int64_t bytes = pools->device_bytes - pools->arenas.kept_bytes;
    pthread_mutex_unlock(&pools->lock);
    return bytes;
}

spl_status spli_pools_borrow(spli_pools *pools, spli_block memory)
{
    pools->borrowed = memory;
    return spli_gaps_reset(&pools->gaps, memory.bytes) ? SPL_OK : SPL_NO_MEMORY;
}

/* As cuMemAlloc, or out of the borrowed memory. */
static CUresult get_memory(spli_pools *pools, int64_t bytes, CUdeviceptr *address)
{
    if (!pools->borrowed.at)
        return spli_cu.MemAlloc(address, (size_t)bytes);
    const int64_t room = spli_round_up(bytes, SPLI_BLOCK_ALIGNMENT);
    pthread_mutex_lock(&pools->lock);
    const int64_t at = spli_gaps_first_fit(&pools->gaps, room);
    const bool is_taken = at >= 0 && spli_gaps_take(&pools->gaps, at, room);
    pthread_mutex_unlock(&pools->lock);
    *address = (CUdeviceptr)pools->borrowed.at + (CUdeviceptr)at;
    return is_taken ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* It settles for `bytes` if the GPU has no room for `wished_bytes`. */
static spl_status allocate(spli_pools *pools, int64_t bytes, int64_t wished_bytes, spli_block *block)
{
    if (pools->budget_bytes)
        keep_within(pools, &pools->arenas, pools->budget_bytes - spli_device_bytes_in_use(pools) - wished_bytes);
    spl_status status = spli_visit(pools->visited);
    if (status != SPL_OK)
        return status;
    CUdeviceptr address = 0;
    CUresult result = get_memory(pools, wished_bytes, &address);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        spli_arenas_trim(pools);
        wished_bytes = bytes;
        result = get_memory(pools, bytes, &address);
    }
    spli_depart(pools->visited);
    status = spli_cuda_check(result, "cuMemAlloc");
    if (status == SPL_NO_MEMORY)
        spli_error_set(status, (int)result,
                       "the GPU has no room for the plan's %" PRId64 " bytes; lower .memory_bytes in spl_options",
                       bytes);
    if (status != SPL_OK)
        return status;
    count_device_bytes(pools, wished_bytes);
    *block = (spli_block){.at = spli_pointer(address), .bytes = wished_bytes};
    return SPL_OK;
}

spl_status spli_device_block_create(spli_pools *pools, int64_t bytes, spli_block *block)
{
    return allocate(pools, bytes, bytes, block);
}

void spli_device_block_free(spli_pools *pools, spli_block block)
{
    if (pools->borrowed.at) { /* if the host has no memory to note the gap, it stays unused */
        pthread_mutex_lock(&pools->lock);
        (void)spli_gaps_give(&pools->gaps, (char *)block.at - (char *)pools->borrowed.at,
                             spli_round_up(block.bytes, SPLI_BLOCK_ALIGNMENT));
        pthread_mutex_unlock(&pools->lock);
    } else {
        const bool visits = pools->visited && spli_cu.CtxPushCurrent(pools->visited) == CUDA_SUCCESS;
        (void)spli_cu.MemFree((CUdeviceptr)block.at); /* the address tells whose it is, if the visit has failed */
        spli_depart(visits ? pools->visited : NULL);
    }
    count_device_bytes(pools, -block.bytes);
}

spl_status spli_arena_take(spli_pools *pools, int64_t bytes, int64_t slack_bytes, int64_t budget_bytes,
                           spli_block *arena)
{
    pthread_mutex_lock(&pools->lock);
    const int64_t most_bytes = spli_add_saturated(bytes, slack_bytes);
    *arena = remove_block(&pools->arenas, find_roomy_fit(&pools->arenas, bytes, most_bytes));
    const int64_t wished_bytes = arena->at ? 0 : with_room_to_grow(pools, bytes, spli_min(budget_bytes, most_bytes));
    pthread_mutex_unlock(&pools->lock);
    if (arena->at)
        return SPL_OK;
    const spl_status status = allocate(pools, bytes, wished_bytes, arena);
    if (status != SPL_OK || admit(pools, &pools->arenas, arena->bytes))
        return status;
    spli_device_block_free(pools, *arena);
    *arena = (spli_block){0};
    return SPL_NO_MEMORY;
}

void spli_arena_give(spli_pools *pools, spli_block *arena)
{
    spli_arena_give_stamped(pools, arena, 0);
}

void spli_arena_give_stamped(spli_pools *pools, spli_block *arena, uint64_t stamp)
{
    arena->stamp = stamp;
    if (arena->bytes > pools->most_kept_bytes) {
        free_block(pools, &pools->arenas, *arena);
    } else if (arena->at) {
        keep_block(pools, &pools->arenas, *arena);
        keep_within(pools, &pools->arenas, pools->most_kept_bytes);
    }
    *arena = (spli_block){0};
}

static spl_status pin(spli_pools *pools, spli_blocks *blocks, int64_t bytes, spli_block *block)
{
    void *memory = NULL;
    const spl_status status =
        SPLI_CU(MemHostAlloc, &memory, (size_t)bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != SPL_OK)
        return status;
    if (!admit(pools, blocks, bytes)) {
        (void)spli_cu.MemFreeHost(memory);
        return SPL_NO_MEMORY;
    }
    *block = (spli_block){.at = memory, .bytes = bytes};
    return SPL_OK;
}

spl_status spli_table_take(spli_pools *pools, int64_t bytes, spli_block *table)
{
    int64_t rounded = SMALLEST_TABLE_BYTES;
    while (rounded < bytes)
        rounded *= 2;
    pthread_mutex_lock(&pools->lock);
    *table = remove_block(&pools->tables, find_fit(&pools->tables, rounded, INT64_MAX));
    pthread_mutex_unlock(&pools->lock);
    return table->at ? SPL_OK : pin(pools, &pools->tables, rounded, table);
}

/* Any that is large enough serves, since pinning is so slow. If none is, the free ones go, and so no more is ever
 * pinned than runs have held at once. */
spl_status spli_spill_area_take(spli_pools *pools, int64_t bytes, spli_block *area)
{
    pthread_mutex_lock(&pools->lock);
    *area = remove_block(&pools->spill_areas, find_fit(&pools->spill_areas, bytes, INT64_MAX));
    pthread_mutex_unlock(&pools->lock);
    if (area->at)
        return SPL_OK;
    keep_within(pools, &pools->spill_areas, 0);
    const spl_status status = pin(pools, &pools->spill_areas, bytes, area);
    if (status == SPL_NO_MEMORY)
        spli_error_set(status, spl_cuda_error(),
                       "the host cannot pin the %" PRId64 " bytes that the plan spills; raise .memory_bytes", bytes);
    return status;
}

void spli_spill_area_give(spli_pools *pools, spli_block *area)
{
    if (area->at)
        keep_block(pools, &pools->spill_areas, *area);
    *area = (spli_block){0};
}

void spli_pools_disown(spli_pools *pools, spli_block arena, spli_block spill_area)
{
    pthread_mutex_lock(&pools->lock);
    class_of(&pools->arenas, arena.bytes)->existing -= arena.at != NULL;
    class_of(&pools->spill_areas, spill_area.bytes)->existing -= spill_area.at != NULL;
    pools->device_bytes -= arena.bytes;
    pthread_mutex_unlock(&pools->lock);
}

void spli_table_give(spli_pools *pools, spli_block *table)
{
    if (table->at)
        keep_block(pools, &pools->tables, *table);
    *table = (spli_block){0};
}

spl_status spli_free_memory(spli_pools *pools, int64_t *free_bytes, int64_t *kept_bytes)
{
    size_t unused_bytes = 0;
    size_t all_bytes = 0;
    spl_status status = spli_visit(pools->visited);
    if (status == SPL_OK) {
        status = SPLI_CU(MemGetInfo, &unused_bytes, &all_bytes);
        spli_depart(pools->visited);
    }
    *free_bytes = pools->borrowed.at ? 2 * pools->borrowed.bytes + (INT64_C(1) << 32) : (int64_t)unused_bytes;
    pthread_mutex_lock(&pools->lock);
    *kept_bytes = pools->arenas.kept_bytes;
    pthread_mutex_unlock(&pools->lock);
    return status;
}

void spli_arenas_trim(spli_pools *pools)
{
    keep_within(pools, &pools->arenas, 0);
}

void spli_pools_trim(spli_pools *pools)
{
    keep_within(pools, &pools->arenas, 0);
    keep_within(pools, &pools->tables, 0);
    keep_within(pools, &pools->spill_areas, 0);
}

void spli_pools_free(spli_pools *pools)
{
    spli_pools_trim(pools);
    for (size_t i = 0; i < pools->events.count; i++)
        (void)spli_cu.EventDestroy(pools->events.at[i]);
    spli_clear(&pools->events);
    spli_clear(&pools->gaps.branches);
    for (size_t c = 0; c < SPLI_SIZE_CLASSES; c++) {
        spli_clear(&pools->arenas.classes[c].kept);
        spli_clear(&pools->tables.classes[c].kept);
        spli_clear(&pools->spill_areas.classes[c].kept);
    }
    pthread_mutex_destroy(&pools->lock);
}
