/* How a plan uses the application's memory, which is all that outlasts a launch. */
#ifndef SPLI_CUDA_MEMORY_USES_H
#define SPLI_CUDA_MEMORY_USES_H

#include "cuda/memory/bindings.h"

typedef struct {
    uint32_t stream; /* the only one that touches the side, or SPLI_NONE */
    bool used, written, gpu_writes;
    bool crosses_link;
    bool ties_node; /* a copy, fill or call reaches it, whose node in a CUDA Graph knows the allocation */
} spli_side_use;

typedef struct {
    const spl_plan *plan;
    spli_side_use *sides;
    const spli_resident *resident; /* where its resident entries now lie */
    uint32_t resident_count;
    size_t piece_count; /* of all its gathering kernels */
    bool replays;       /* it may become a CUDA Graph */
} spli_memory_use;

/* Gives an item for each side, to free; NULL if memory runs out. */
spli_side_use *spli_find_side_uses(const spl_plan *plan);

/* A step touches each of its places, and both ends of each of its moves. */
typedef struct {
    uint32_t side; /* SPLI_NONE in the library's memory */
    bool writes;
} spli_side_touch;

static inline uint32_t spli_side_touch_count(const spli_step *step)
{
    return spli_step_has_moves(step) ? 2 * step->count : step->count;
}

static inline spli_side_touch spli_side_touch_of(const spl_plan *plan, const spli_step *step, uint32_t nth)
{
    if (spli_step_has_moves(step)) {
        const spli_move *move = &plan->moves.at[step->first + nth / 2];
        const bool writes = nth % 2 || step->kind == SPLI_STEP_FILL;
        return (spli_side_touch){spli_place_side(&plan->memories, writes ? &move->to : &move->from), writes};
    }
    const spli_use *use = &plan->program->uses.at[plan->program->tasks.at[step->task].first_use + nth];
    return (spli_side_touch){spli_place_side(&plan->memories, &plan->places.at[step->first + nth]),
                             use->mode != SPLI_IN};
}

/* Whether the step touches a side whose address or allocation differs between the two. */
bool spli_step_is_rebound(const spl_plan *plan, const spli_step *step, const spli_bindings *a, const spli_bindings *b);

#endif
