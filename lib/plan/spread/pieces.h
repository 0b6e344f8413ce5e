/* Pieces: a transfer, divided among the regions that claim its bytes, so that each can go over its own GPU's link.
 *
 * Each claim in turn takes what the earlier ones have left. Where claims are rectangles, a flat transfer is first
 * folded into their rows. Take one upload of a matrix, whose tasks use the three tiles of its lower triangle:
 *
 *     +---+---+
 *     | 1 | 4 |      pieces 1 to 3 are the tiles, in the order of their first use
 *     +---+---+
 *     | 2 | 3 |      piece 4 is what nobody claimed
 *     +---+---+
 *
 * The pieces always add up to the transfer. A claim of an odd shape only gets more or less than its own bytes. */
#ifndef SPLI_PLAN_SPREAD_PIECES_H
#define SPLI_PLAN_SPREAD_PIECES_H

#include "plan/infer/cuboids.h"

typedef SPLI_ARRAY(spli_box) spli_boxes;

/* `ends` are the transfer's two, and the claims lie in the buffer of `ends[end]`. None gets less than `least_bytes`.
 * Replaces what `pieces` held by the two ends of each. False if memory runs out. */
bool spli_divide_transfer(const spli_box *ends, uint32_t end, const spli_boxes *claims, int64_t least_bytes,
                          spli_boxes *pieces);

#endif
