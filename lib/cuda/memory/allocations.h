/* What the driver knows of the application's memory. */
#ifndef SPLI_CUDA_MEMORY_ALLOCATIONS_H
#define SPLI_CUDA_MEMORY_ALLOCATIONS_H

#include "cuda/device/gpu.h"
#include "graph/sides.h"

/* The memory behind one side of a buffer, when it was asked about. For ordinary host memory, no id or type. */
typedef struct {
    uint64_t id;    /* differs once any of it is freed, registered or mapped anew, even at the same address */
    uint64_t block; /* of pages, likewise. Small allocations share one, which lasts while any of them does */
    int device;
    uint8_t type;      /* a CUmemorytype */
    uint8_t host_kind; /* of a host side: an spli_host_kind. Memory that is only partly pinned is pageable */
    spli_gpu_set gpus; /* of a device side: those that it may count as lying on */
    bool managed;
    bool read_only; /* to the GPU, in any part */
} spli_allocation;

/* Asks about the memory at `address`, which may be NULL, and refuses what cannot be that side. `gpu` is the first. A
 * host side is as well pinned as it is for the GPU that can do least with it. */
spl_status spli_inspect_side(const spli_gpu *gpu, const spli_program *program, uint32_t side, const void *address,
                             spli_allocation *allocation);

/* Of several: those that work on this memory must stay on. For a listed device's memory they are its entries, and for
 * other memory those that reach it. SPLI_ANY_GPU where that is all of them, or none, as for a number that is no
 * address. */
spl_status spli_find_gpus_of(const spli_gpu *gpus, CUdeviceptr address, spli_gpu_set *found);

/* Refuses what cannot be spl_context_desc::arena. */
spl_status spli_check_arena(const spli_gpu *gpu, spli_block arena);

/* Whether any of these bytes, all of which are mapped, is read-only to the GPU. */
spl_status spli_is_read_only(const void *address, int64_t bytes, bool *read_only);

static inline bool spli_same_kind_of_memory(const spli_allocation *a, const spli_allocation *b)
{
    return a->type == b->type && a->managed == b->managed && a->device == b->device && a->host_kind == b->host_kind;
}

#endif
