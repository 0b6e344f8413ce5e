/* Packing kept data onto the GPUs by its size, where filling them in the declared order (assign.h) wastes too much.
 *
 * A layer is the tasks whose largest kept input is the same, with the kept bytes that they are the first to read. The
 * largest goes first, each to the emptiest GPU. With layers of 3, 3, 5 and 5, and two GPUs that hold 8 each:
 *
 *                  GPU 0      GPU 1
 *     in order     3 + 3      5 + 5      does not fit
 *     packed       5 + 3      5 + 3      fits, though what the layers pass on crosses more often */
#ifndef SPLI_PLAN_SPREAD_LAYERS_H
#define SPLI_PLAN_SPREAD_LAYERS_H

#include "plan/spread/cuts.h"

/* Gives the tasks of layers one of the first `count` of `choices`, unless `gpus` has one for them already. False if
 * memory runs out. */
bool spli_pack_layers(const spli_cuts *cuts, const uint8_t *choices, uint32_t count, uint8_t *gpus);

#endif
