/* Inferring the copies of automatic buffers: one walk through the tasks, which counts the room that the units
 * take, and evicts some before a task that would not fit.
 *
 * The unit that is needed farthest ahead goes first, which moves the fewest bytes (Belady's rule). But in a cycle that
 * is the unit which was just used, and an upload into its room must wait for the kernel before. So a recipe may spare
 * what the last few tasks used. Take weights A to E, used in turn again and again, with room for three:
 *
 *     task            A  B  C  D  E  A  B  C  D  E
 *     spare none      .  .  .  C  D  =  =  B  C  =     each upload waits for the kernel just before it
 *     spare 1 task    .  .  .  B  C  =  E  A  =  C     about as many uploads, and each runs beside a kernel
 *
 * A letter is the unit that is evicted, and = a task that needs no upload. A recipe may also leave a reserve unused,
 * since units of unequal sizes leave gaps in the arena.
 *
 * If a task's own units do not fit, those of which it needs only a part are streamed: the task gets just its regions,
 * and they do not stay. A loop then has an upload before it and a download after it, which are cut with its tiles.
 *
 * Resident units (resident.h) are outside the count. Scratch is evicted only if the recipe lets it spill (spill.h).
 *
 * The count is an estimate. Only the placer knows what fits, and infer.h tries other recipes where it does not. */
#ifndef SPLI_PLAN_INFER_EVICT_H
#define SPLI_PLAN_INFER_EVICT_H

#include "plan/infer/resident.h"

typedef struct {
    spli_indices order;        /* of the tasks: as declared, or in blocks (blocks.h) */
    SPLI_ARRAY(uint8_t) fates; /* of the units */
    spli_residence residence;
    spli_traffic traffic; /* its copies stand in the order of their tasks */
    int64_t spill_bytes;
    bool overflows; /* by the count, what may not be evicted is over the budget at some task */
    spli_eviction eviction;
} spli_inference;

/* Replaces what `inference` held, which may be all zero. False if memory runs out. */
bool spli_infer_copies(const spli_problem *problem, const spli_units *units, spli_eviction eviction,
                       spli_inference *inference);
void spli_inference_free(spli_inference *inference);

#endif
