#include "cuda/device/pinned_space.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"

enum {
    LARGEST_PIECE_BYTES = 4 << 20, /* smaller ones are ready sooner, but cut more copies in two */
    FEWEST_PIECES = 8,
    LARGEST_ALLOCATION_BYTES = 1 << 30, /* twice what any one plan asks for */
};
static const int64_t largest_space_bytes = (int64_t)16 << 30;

typedef struct spli_pinned_piece {
    spli_background_job job;
    char *at;
    size_t bytes;
    atomic_bool is_pinned;
    bool is_awaited;
} piece;

static spl_status pin(void *argument)
{
    piece *its = argument;
    if (its->is_pinned)
        return SPL_OK;
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t byte = 0; byte < its->bytes; byte += page_bytes)
        its->at[byte] = 0;
    const spl_status status =
        SPLI_CU(MemHostRegister, its->at, its->bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    its->is_pinned = status == SPL_OK;
    return status;
}

static int64_t pieces_in(const spli_pinned_space *space, int64_t bytes)
{
    return space->piece_bytes ? spli_divide_up(bytes, space->piece_bytes) : 0;
}

static size_t mapping_bytes(const spli_pinned_space *space)
{
    return (size_t)(space->bytes + space->piece_bytes); /* with room for aligning */
}

static spl_status map_pieces(spli_pinned_space *space)
{
    space->piece_bytes = sysconf(_SC_PAGESIZE);
    while (space->piece_bytes < LARGEST_PIECE_BYTES && 2 * space->piece_bytes * FEWEST_PIECES <= space->bytes)
        space->piece_bytes *= 2;
    const int64_t count = pieces_in(space, space->bytes);
    if (!(space->pieces = spli_allocate_zeroed((size_t)count, sizeof *space->pieces)))
        return SPL_NO_MEMORY;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    /* cppcheck-suppress invalidFunctionArg ; an anonymous mapping has no file */
    void *mapping = mmap(NULL, mapping_bytes(space), PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapping == MAP_FAILED)
        return spli_fail(SPL_NO_MEMORY, "cannot map memory for staging (%s); lower the context's .staging_bytes",
                         strerror(errno));
    space->mapping = mapping;
    space->at = (char *)mapping + -(uintptr_t)mapping % (uintptr_t)space->piece_bytes;
    (void)madvise(mapping, mapping_bytes(space), MADV_HUGEPAGE);
    /* After a fork, a write could move a page away from under the GPU. */
    (void)madvise(mapping, mapping_bytes(space), MADV_DONTFORK);
    for (int64_t p = 0; p < count; p++) {
        piece *each = &space->pieces[p];
        each->job.run = pin;
        each->job.argument = each;
        each->at = space->at + p * space->piece_bytes;
        each->bytes = (size_t)spli_min(space->piece_bytes, space->bytes - p * space->piece_bytes);
    }
    return SPL_OK;
}

static spl_status allocate_whole(spli_pinned_space *space)
{
    void *at = NULL;
    space->bytes = spli_min(space->bytes, LARGEST_ALLOCATION_BYTES);
    const spl_status status =
        SPLI_CU(MemHostAlloc, &at, (size_t)space->bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    space->at = at;
    return status;
}

/* Whether all of the GPUs can use registered memory at the host's address. */
static spl_status ask_if_registering_serves(const spli_gpu *gpus, int *serves)
{
    spl_status status = SPL_OK;
    *serves = 1;
    for (const spli_gpu *gpu = gpus; status == SPL_OK && *serves && gpu < gpus + gpus->count; gpu++) {
        status = SPLI_CU(DeviceGetAttribute, serves, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, gpu->handle);
        if (status == SPL_OK && *serves)
            status = SPLI_CU(DeviceGetAttribute, serves, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
                             gpu->handle);
    }
    return status;
}

spl_status spli_pinned_space_create(const spli_gpu *gpu, int64_t most_bytes, int cores, spli_pinned_space **space)
{
    int registers = 0;
    spl_status status = ask_if_registering_serves(gpu, &registers);
    if (status != SPL_OK)
        return status;
    spli_pinned_space *made = spli_allocate_zeroed(1, sizeof *made);
    if (!made)
        return SPL_NO_MEMORY;
    made->bytes = spli_min(most_bytes, largest_space_bytes);
    spli_background_init(&made->background, gpu->cuda, (int)spli_max(1, cores / 2));
    status = registers ? map_pieces(made) : allocate_whole(made);
    if (status == SPL_OK)
        *space = made;
    else
        spli_pinned_space_destroy(made);
    return status;
}

void spli_pinned_space_destroy(spli_pinned_space *space)
{
    if (!space)
        return;
    for (int64_t p = space->wanted_pieces; p-- > 0;) /* from the last, so that no more begin meanwhile */
        spli_background_cancel(&space->background, &space->pieces[p].job);
    spli_background_free(&space->background);
    for (int64_t p = 0; p < space->wanted_pieces; p++)
        if (space->pieces[p].is_pinned)
            (void)spli_cu.MemHostUnregister(space->pieces[p].at);
    if (space->mapping)
        (void)munmap(space->mapping, mapping_bytes(space));
    else if (space->at)
        (void)spli_cu.MemFreeHost(space->at);
    free(space->pieces);
    free(space);
}

spl_status spli_pinned_space_want(spli_pinned_space *space, int64_t bytes)
{
    for (; space->wanted_pieces < pieces_in(space, bytes); space->wanted_pieces++) {
        const spl_status status =
            spli_background_add(&space->background, &space->pieces[space->wanted_pieces].job, false);
        if (status != SPL_OK)
            return status;
    }
    return SPL_OK;
}

void spli_pinned_space_await(spli_pinned_space *space, int64_t bytes)
{
    for (int64_t p = 0; p < pieces_in(space, bytes); p++)
        spli_background_await(&space->background, &space->pieces[p].job);
}

bool spli_pinned_space_has(const spli_pinned_space *space, int64_t offset, int64_t bytes)
{
    for (int64_t p = pieces_in(space, offset + 1) - 1; space->pieces && p < pieces_in(space, offset + bytes); p++)
        if (!space->pieces[p].is_pinned)
            return false;
    return true;
}

static spl_status hurry_piece(spli_background *background, piece *its)
{
    const bool is_pending = its->job.is_pending; /* read first: once it is false, `is_pinned` is final */
    if (its->is_pinned || (is_pending && its->is_awaited))
        return SPL_OK;
    if (its->is_awaited) {
        its->is_awaited = false;
        return spli_error_raise(&its->job.outcome);
    }
    const spl_status status = spli_background_add(background, &its->job, true);
    its->is_awaited = status == SPL_OK;
    return status;
}

spl_status spli_pinned_space_hurry(spli_pinned_space *space, int64_t offset, int64_t bytes)
{
    spl_status status = SPL_OK;
    for (int64_t p = offset / space->piece_bytes; status == SPL_OK && p < pieces_in(space, offset + bytes); p++)
        status = hurry_piece(&space->background, &space->pieces[p]);
    return status;
}
