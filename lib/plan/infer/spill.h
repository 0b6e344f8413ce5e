/* Spilling: scratch has no host side, so a unit of it that is evicted gets a home in the spill area.
 *
 * Pinning is slow, so the area should be small. A home is taken at the unit's first download, from the lowest gap that
 * holds it. It is given up after the last upload that needs it: the last of all, or the last before the whole unit is
 * downloaded anew. With units a, b and c of 1 MiB, two homes do:
 *
 *     copy       a down    b down    a up      c down    b up      c up
 *     home       0         1         0, free   0         1, free   0, free
 *
 * The area is one host buffer of the expanded program. So c's download follows a's upload as any write follows a
 * read.
 *
 * A shared unit (sharing.h) has no home of its own, since one GPU uploads what another has downloaded, and often just a
 * halo. Its copies form units as regions do, and each of those gets a home. With several GPUs the last few homes that
 * were given up also rest, so that one GPU's download seldom waits for another's upload. */
#ifndef SPLI_PLAN_INFER_SPILL_H
#define SPLI_PLAN_INFER_SPILL_H

#include "plan/infer/contents.h"

#define SPLI_USUAL_SPILL_BYTES ((int64_t)16 << 30)

/* What all launches of a run may spill together: options.spill_bytes, or the larger of the above and the budget. */
int64_t spli_spill_bound(const spli_problem *problem);
bool spli_may_spill(const spli_problem *problem, int64_t area_bytes);
/* For a graph that would fit if each launch could spill so much. */
spl_status spli_fail_spill(const spli_problem *problem, int64_t area_bytes);

/* Takes the copies in their order, and says where in the area those that spill lie. False if memory runs out. */
bool spli_find_homes(const spli_problem *problem, const spli_units *units, const uint8_t *fates,
                     spli_inferred_copies *copies, int64_t *area_bytes);

#endif
