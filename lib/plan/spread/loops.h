/* Sharing loops among GPUs. A loop that is cut gets one portion for each GPU, and its nth portion is tied to the nth.
 * Loops over the same bytes are cut alike (tile/groups.h), so their data stays where it is, and only halos travel:
 *
 *                  GPU 0        GPU 1        GPU 2
 *     sweep 1    [0, 100)    [100, 200)   [200, 300)
 *                        \  /          \  /              one item each way
 *     sweep 2    [0, 100)    [100, 200)   [200, 300)
 *
 * A portion is still a loop (infer/portions.h), which the passes tile so that it overlaps its own copies.
 *
 * A loop stays whole if it is forced onto a GPU, uses a fixed buffer, stands in a queue, or has too few items for its
 * grain. So does one over a sliver of its group's bytes, such as a boundary, and a group that is too brief to gain. */
#ifndef SPLI_PLAN_SPREAD_LOOPS_H
#define SPLI_PLAN_SPREAD_LOOPS_H

#include "plan/infer/portions.h"
#include "plan/spread/forced.h"

/* Adds every declared task or its portions, and their ends where `is_awaited`. `gpus` lists so many to share among.
 * False if memory runs out. */
bool spli_share_loops(const spli_forced *forced, const bool *is_awaited, spli_cut_level level, const uint8_t *gpus,
                      uint32_t count, spli_portioned *portioned);

#endif
