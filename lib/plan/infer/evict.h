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
 * In a long cycle that rule keeps one stretch of it. The link idles there, and the SMs wait in the rest. So a recipe
 * may name units that stay, spread evenly as resident ones are (resident.h). Then every stretch has its share of
 * uploads.
 *
 * If a task's own units do not fit, those of which it needs only a part are streamed: the task gets just its regions,
 * and they do not stay. A loop then has an upload before it and a download after it, which are cut with its tiles.
 *
 * Resident units (resident.h) are outside the count. Scratch is evicted only if the recipe lets it spill (spill.h).
 *
 * Each GPU has its own walk, through its own tasks and in its own room. What it has written and no longer needs still
 * counts as needed until the last read on another GPU, which can then take it over the peer link.
 *
 * The count is an estimate. Only the placer knows what fits, and infer.h tries other recipes where it does not. */
#ifndef SPLI_PLAN_INFER_EVICT_H
#define SPLI_PLAN_INFER_EVICT_H

#include "base/sort.h"
#include "plan/infer/resident.h"

/* What the count says, which takes whole units to move. */
typedef struct {
    int64_t moved_bytes;
    bool overflows; /* what may not be evicted is over the budget at some task */
} spli_tally;

/* Units, each with the place in the order of the first task that misses it; ascending. */
typedef SPLI_ARRAY(spli_keyed) spli_evictions;

typedef struct {
    spli_eviction eviction;
    spli_indices order;        /* of the tasks: as declared, or in blocks (blocks.h) */
    int64_t block_bytes;       /* the room of those; or -1 */
    SPLI_ARRAY(uint8_t) fates; /* of the units */
    spli_residence residence;
    spli_evictions evictions;
    spli_tally tally;

    bool has_copies;      /* and so the rest (copies.h) */
    spli_traffic traffic; /* its copies stand in the order of their tasks */
    int64_t spill_bytes;
} spli_inference;

/* Replaces what `inference` held for the same program, or all zero. False if memory runs out. */
bool spli_choose_evictions(const spli_problem *problem, const spli_units *units, spli_eviction eviction,
                           spli_inference *inference);
void spli_inference_free(spli_inference *inference);

#endif
