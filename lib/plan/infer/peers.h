/* Peer copies: the bytes that a task misses, and takes from other GPUs instead of the host.
 *
 * Usually those are the bytes that the host lacks. The host's links are each GPU's own, and an upload waits for no
 * other GPU. But where they are the bottleneck, a recipe may take from the peers whatever they have (spli_peer_route).
 *
 * Each GPU has one link out, so bytes that many need go through a tree. A piece counts its turns: the copies that must
 * end before it can be sent. The one with the fewest sends, and then both ends have one more. If GPU 0 writes x:
 *
 *     reader     source    turns on GPU 0, 1, 2, 3
 *     GPU 1      GPU 0     1 1 - -
 *     GPU 2      GPU 1     1 2 2 -       of equals, the GPU that has sent least
 *     GPU 3      GPU 0     2 2 2 2       all have it in the time of two copies, not three */
#ifndef SPLI_PLAN_INFER_PEERS_H
#define SPLI_PLAN_INFER_PEERS_H

#include "plan/infer/contents.h"

/* `contents` has the box's cuboids in `wanted`, and those that the unit lacks in `missing`. Moves what other GPUs
 * should give from there to the unit's pieces, and lists the copies in `loans`. False if memory runs out. */
bool spli_take_from_peers(spli_contents *contents, uint32_t unit, spli_box box);

#endif
