/* Where the application's memory lies, and of what kind it is. */
#ifndef SPLI_CUDA_BINDINGS_H
#define SPLI_CUDA_BINDINGS_H

#include "cuda/context.h"

/* The addresses that a launch uses. They never change, so launches under way do not see spl_rebind. */
typedef struct {
    atomic_uint references;
    void **host, **device; /* of each buffer */
    spli_block table;      /* the pieces of the plan's gathering kernels */
} spli_bindings;

/* What the places of a plan count from. */
typedef struct {
    const spli_bindings *bindings;
    void *arena, *staging;
} spli_memory;

static inline char *spli_address(const spli_memory *memory, const spli_place *place)
{
    switch (place->space) {
    case SPLI_IN_ARENA:
        return (char *)memory->arena + place->at;
    case SPLI_IN_STAGING:
        return (char *)memory->staging + place->at;
    case SPLI_IN_HOST:
        return (char *)memory->bindings->host[place->buffer] + place->at;
    default:
        return (char *)memory->bindings->device[place->buffer] + place->at;
    }
}

/* Asks the driver about a buffer's host side. Memory that is only partly pinned counts as pageable. */
spl_status spli_classify_host(const spl_context *context, const spli_program *program, uint32_t buffer,
                              const void *host, uint8_t *kind);
spl_status spli_check_device(const spl_context *context, const spli_program *program, uint32_t buffer,
                             const void *device);

/* Whether the run has every address that its plan needs. */
bool spli_has_addresses(const spl_run *run);
/* Sets run->bindings from the run's addresses. Fails if the plan needs one that was never given. */
spl_status spli_bind(spl_run *run);
spli_bindings *spli_bindings_retain(spli_bindings *bindings);
void spli_bindings_release(spl_context *context, spli_bindings **bindings);

#endif
