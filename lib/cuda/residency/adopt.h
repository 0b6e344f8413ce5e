/* Matching a plan's resident entries with the replicas that its data has.
 *
 * An entry adopts a replica on its own GPU that equals it, or that contains it where both are flat. With a dirty
 * replica of bytes 0 to 999:
 *
 *     the launch                           the replica
 *     reads or writes 0 to 499, resident   is adopted, and nothing moves
 *     reads 500 to 1499, resident          goes home and stays; the entry gets a replica of its own
 *     reads 0 to 499 on another GPU        likewise, even if an entry on its own GPU adopts it
 *     writes 500 to 1499, on any GPU       goes home, and is then stale
 *     uses 1000 to 1999                    is left alone
 *
 * These need the keeper's lock. */
#ifndef SPLI_CUDA_RESIDENCY_ADOPT_H
#define SPLI_CUDA_RESIDENCY_ADOPT_H

#include "cuda/run.h"

/* Sets each resident entry's `replica`, or NULL, and marks those as used at `now`. Then it deals with the other
 * replicas of the run's data, so that the host has all that the launch or its errand will take from there. */
spl_status spli_adopt_replicas(spl_run *run, uint64_t now, bool only_equal);

/* Makes room for the dirty boxes that the launch adds to its replicas; and adds them. */
spl_status spli_reserve_dirty_boxes(const spli_needs *needs);
void spli_add_dirty_boxes(const spli_needs *needs);

#endif
