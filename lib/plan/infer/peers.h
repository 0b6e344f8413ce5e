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

#include "plan/infer/holdings.h"

/* Bytes that come from another GPU's unit. */
typedef struct {
    spli_box box;
    uint32_t source;
} spli_loan;

/* Give the first four, and leave the rest zero. */
typedef struct {
    const spli_units *units;
    const uint8_t *fates;
    spli_unit_contents *of_units;
    spli_peer_route route;
    int64_t sent_bytes[SPLI_MAX_GPUS];
    SPLI_ARRAY(spli_loan) loans; /* of the latest read */
    SPLI_ARRAY(struct spli_offer) offers;
    spli_cuboids offered, struck;
} spli_peers;

/* A unit's read of a box, with the cuboids of that and of what the unit lacks. */
typedef struct {
    uint32_t unit;
    spli_box box;
    const spli_cuboids *wanted;
    spli_cuboids *missing;
} spli_unit_read;

static inline bool spli_has_peer_link(const spli_problem *problem)
{
    return problem->machine->peer.gb_per_s > 0;
}

/* The route that the machine allows. */
static inline spli_peer_route spli_possible_route(const spli_problem *problem, spli_peer_route wanted)
{
    return spli_has_peer_link(problem) ? wanted : SPLI_THROUGH_HOST;
}

/* Moves what other GPUs should give from `missing` to the unit's pieces, and lists it in `loans`. False if memory runs
 * out. */
bool spli_take_from_peers(spli_peers *peers, const spli_unit_read *read);
void spli_peers_free(spli_peers *peers);

#endif
