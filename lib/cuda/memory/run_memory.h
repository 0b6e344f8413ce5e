/* The application's memory as a run's next launch will find it. */
#ifndef SPLI_CUDA_MEMORY_RUN_MEMORY_H
#define SPLI_CUDA_MEMORY_RUN_MEMORY_H

#include "cuda/memory/uses.h"

typedef struct {
    spli_gpu *gpu;
    void **addresses;             /* of each side */
    spli_allocation *allocations; /* likewise */
    uint8_t *host_kinds;          /* of each buffer, as the plan is to move it */
    spli_bindings *bindings;      /* of the last launch or of prepare; NULL once something has changed */
    spli_indices watched;         /* with those: the sides that spli_run_memory_check() asks about */
    uint64_t unaliased_at;        /* the keeper's `joins` when none of it was kept data's; else 0 */
    bool has_moved;               /* and the new addresses are yet to be checked for sharing */
    bool needs_new_plan;          /* the plan cannot move the new memory */
} spli_run_memory;

/* Inspects the memory that was declared. Free it after a failure too. */
spl_status spli_run_memory_init(spli_run_memory *memory, spli_gpu *gpu, const spli_program *program);
void spli_run_memory_free(spli_run_memory *memory);
/* In whole buffers, whatever the tasks move of them. */
int64_t spli_pageable_bytes(const spli_run_memory *memory, const spli_program *program);

/* Gives a buffer's sides these addresses, where they are not NULL. A refusal changes nothing. */
spl_status spli_run_memory_rebind(spli_run_memory *memory, const spli_memory_use *use, uint32_t buffer, void *host,
                                  void *device);
/* Whether it has every address that the plan needs. */
bool spli_run_memory_is_complete(const spli_run_memory *memory, const spli_memory_use *use);
/* Sets `bindings`, which must be NULL. Refuses a side that has no address, or is written and read-only. */
spl_status spli_run_memory_bind(spli_run_memory *memory, const spli_memory_use *use);
/* The application's memory need live only from a launch to its wait. A kernel takes whatever is at an address then.
 * But what crosses the link unstaged must still be pinned, and a replay's copies, fills and calls are tied to their
 * allocations. So this asks about those sides. If one has changed, it inspects all anew and leaves `bindings` NULL. */
spl_status spli_run_memory_check(spli_run_memory *memory, const spli_memory_use *use);

#endif
