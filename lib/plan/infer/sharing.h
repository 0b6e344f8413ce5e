/* Sharing: units of different GPUs that hold the same bytes of a buffer. A loop in two portions, with a halo of 4:
 *
 *     GPU 0   x [0, 104)              y [0, 100)
 *     GPU 1          x [96, 200)                 y [100, 200)      the units of x are shared, and those of y are not
 *
 * Only a shared unit need ever look at another GPU. If its buffer has no host side, bytes that go from one GPU to
 * another may have to pass through the spill area, so even an explicit buffer then counts as scratch.
 *
 * Shared units of kept data may all reside if nothing writes them. Else each that does must get the others' results
 * before a launch ends. That is cheap for a halo. But where one holds all of another, only one resides: the one that is
 * written, or used more. The host's copy is stale just where the launch writes. Others may need those bytes through
 * the host, and no other host byte may be written, so a unit resides only if it is known exactly which they are. */
#ifndef SPLI_PLAN_INFER_SHARING_H
#define SPLI_PLAN_INFER_SHARING_H

#include "plan/infer/units.h"

/* Completes the units of a program for several GPUs. False if memory runs out. */
bool spli_note_sharing(const spli_program *program, spli_units *units);

/* Goes through the units of the other GPUs that hold bytes of a box. */
typedef struct {
    const spli_units *units;
    spli_box box;
    uint32_t buffer, own_gpu, next_gpu;
    uint32_t next, end; /* among the units of the GPU in hand */
} spli_sharers;

static inline spli_sharers spli_sharers_of(const spli_units *units, uint32_t unit, spli_box box)
{
    return (spli_sharers){.units = units, .box = box, .buffer = units->at[unit].buffer, .own_gpu = units->at[unit].gpu};
}

/* SPLI_NONE after the last. */
uint32_t spli_next_sharer(spli_sharers *sharers);

#endif
