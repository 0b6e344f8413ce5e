/* Using the end of the budget that is too small for another resident unit.
 *
 * A region must lie in one piece, so a unit cannot be resident in part. But it can lie so that its tail hangs over the
 * room that it shares with others. Nothing overwrites the tail, and a launch uploads only the rest. Take layers A to C
 * of 5 bytes that go through one slot, with 4 bytes to spare:
 *
 *     as planned     A A A A A              with an overhang     . . . . A A A A A
 *                    B B B B B                                   B B B B B
 *                    C C C C C                                   C C C C C              11 bytes go up, not 15
 *
 * The spare bytes are inserted where A's room ends, and all that lies above moves up. That changes no value, unless a
 * region lies on both sides. A keeps only bytes that it had before, so the plan's waits still hold.
 *
 * A must be a range that is uploaded once and in one piece, so from pinned memory, of a buffer that no task writes. */
#ifndef SPLI_PLAN_EMIT_OVERHANG_H
#define SPLI_PLAN_EMIT_OVERHANG_H

#include "plan/model/problem.h"

/* The upload to this GPU that has room for so many spare bytes to overhang; or SPLI_NONE. */
uint32_t spli_find_overhang(const spl_plan *plan, uint32_t gpu, int64_t spare_bytes);

/* Takes a plan that prefetches nothing on that GPU yet, and has room for one more kept entry. It then needs new times.
 */
void spli_add_overhang(const spli_problem *problem, uint32_t upload, int64_t spare_bytes, spl_plan *plan);

#endif
