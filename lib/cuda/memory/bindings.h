/* The addresses that a launch uses. */
#ifndef SPLI_CUDA_MEMORY_BINDINGS_H
#define SPLI_CUDA_MEMORY_BINDINGS_H

#include "cuda/memory/allocations.h"
#include "plan/plan.h"

/* Where one of a plan's resident entries lies. */
typedef struct {
    int64_t label; /* of its `to` */
    CUdeviceptr address;
} spli_resident;

/* Labels rise with the GPU, and then with `at`. */
static inline int64_t spli_resident_label(const spli_place *place)
{
    return ((int64_t)place->memory << 58) + place->at;
}

/* The one that a place at `label` lies in. */
static inline const spli_resident *spli_resident_at(const spli_resident *resident, uint32_t count, int64_t label)
{
    while (count > 1) {
        const uint32_t half = count / 2;
        resident += resident[half].label <= label ? half : 0;
        count -= half;
    }
    return resident;
}

/* The application's memory and kept data at one moment. It never changes, so launches under way do not see
 * spl_rebind(). */
typedef struct {
    atomic_uint references;
    void **addresses;             /* of each side */
    spli_allocation *allocations; /* likewise */
    spli_resident *resident;
    uint32_t resident_count;
    spli_block table;  /* the pieces of the plan's gathering kernels */
    spli_pools *pools; /* where that goes back */
} spli_bindings;

/* Copies the three arrays, and has no table yet. NULL if memory runs out. */
spli_bindings *spli_bindings_create(spli_pools *pools, uint32_t sides, void *const *addresses,
                                    const spli_allocation *allocations, const spli_resident *resident,
                                    uint32_t resident_count);
spli_bindings *spli_bindings_retain(spli_bindings *bindings);
/* Takes a pointer to NULL, and leaves one. */
void spli_bindings_release(spli_bindings **bindings);

/* What the places of a plan count from. */
typedef struct {
    spli_bindings *bindings;
    const spli_memories *memories;   /* the plan's */
    void *starts[SPLI_MAX_MEMORIES]; /* of those that the library owns */
    int64_t staging_piece_bytes;     /* as in device/pinned_space.h */
} spli_bases;

/* The end of a copy's move that lies in the staging pool, where its rows and planes have no gaps; or NULL. */
static inline const spli_place *spli_staged_end(const spli_move *move)
{
    if (move->from.memory == SPLI_IN_STAGING)
        return &move->from;
    return move->to.memory == SPLI_IN_STAGING ? &move->to : NULL;
}

/* The side that a place lies in, or SPLI_NONE if it is in the library's memory, or nowhere. */
static inline uint32_t spli_place_side(const spli_memories *memories, const spli_place *place)
{
    const spli_memory *memory = &memories->at[place->memory];
    if (place->buffer == SPLI_NONE || spli_is_owned(memory))
        return SPLI_NONE;
    return memory->kind == SPLI_HOST_BUFFERS ? spli_host_side(place->buffer) : spli_device_side(place->buffer);
}

static inline char *spli_address(const spli_bases *bases, const spli_place *place)
{
    const spli_memory *memory = &bases->memories->at[place->memory];
    if (memory->kind == SPLI_RESIDENT_DATA) {
        const int64_t label = spli_resident_label(place);
        const spli_resident *in = spli_resident_at(bases->bindings->resident, bases->bindings->resident_count, label);
        return spli_pointer(in->address + (CUdeviceptr)(label - in->label));
    }
    if (spli_is_owned(memory))
        return (char *)bases->starts[place->memory] + place->at;
    return (char *)bases->bindings->addresses[spli_place_side(bases->memories, place)] + place->at;
}

#endif
