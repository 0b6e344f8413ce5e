/* Placing in as little memory as can be found, with no regard to time. It makes a fixed series of tries, which the
 * budget only cuts short. So a list that fits one budget fits every larger one.
 *
 * The first try is first fit in the order of the list. That leaves a gap where a small live range outlasts a larger
 * one below it. Take a of 2 MB, b of 1 MB and c of 3 MB, where b is live beside each of the others:
 *
 *     in the list's order    a at 0, b at 2, c at 3    6 MB: c does not fit the gap that a has left
 *     the largest first      c at 0, a at 0, b at 3    4 MB, which is the peak
 *
 * So the second try takes the largest first, and puts each at the lowest offset that is free for all of its life. Each
 * further try moves those that ended above the peak, or else the highest, forward in the queue. These tries compare the
 * live ranges that are live together in pairs, so the more pairs there are, the fewer tries are made. A budget
 * that is missed narrowly gets more of them, and so does every larger one. */
#ifndef SPLI_PLAN_PLACE_TIGHT_H
#define SPLI_PLAN_PLACE_TIGHT_H

#include "plan/place/events.h"

/* For the GPU of these events, sets the placement's `at` and `bytes` to the least of the tries, or to the first that is
 * within `enough_bytes`. */
bool spli_place_tightly(const spli_tiled *tiled, const spli_range_events *events, int64_t enough_bytes,
                        spli_placement *placement);

#endif
