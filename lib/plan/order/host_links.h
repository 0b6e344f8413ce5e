/* Copies that share the host's links. Each moves at its GPU's rate, or at the duplex rate while that GPU also copies
 * the other way. Where the copies of one direction would together pass the host's rate, they share it fairly.
 *
 * Take links of 10 GB/s and a host of 10. Upload A has 8 us of data, and B, on another GPU, joins it after 2 with 3:
 *
 *     A    AAaaaaaaAAA     ends at 11, and not at 8        a, b: at half speed
 *     B      bbbbbb        ends at 8, and not at 5
 *
 * The simulator keeps only each copy's start and end. So when one joins, what the others have left is first worked out
 * from those, at the speeds that they had without it. */
#ifndef SPLI_PLAN_ORDER_HOST_LINKS_H
#define SPLI_PLAN_ORDER_HOST_LINKS_H

#include "base/span.h"
#include "plan/model/problem.h"

enum { SPLI_MAX_FLOWS = SPLI_MAX_GPUS * SPLI_DIRECTIONS };

/* A copy between the host and a GPU. */
typedef struct {
    spli_span data; /* when its bytes move */
    uint8_t gpu, direction;
} spli_flow;

/* Takes the copies that are under way, at most one for each GPU and direction. The last is new, and has the end that it
 * would have alone. Moves their ends, and none to an earlier time. */
void spli_share_host_links(const spli_problem *problem, spli_flow *flows, uint32_t count);

#endif
