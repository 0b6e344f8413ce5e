/* The table of resources that nodes index. The passes ask a node's row what it can hold and which streams it has, and
 * never which GPU it is on, so a further GPU is three more rows, or four with its peer link. With one GPU, two copy
 * engines and 4 streams:
 *
 *     row  kind           capacity   streams
 *      0   idle                      none: joins
 *      1   upload         1          0          slowed by row 2
 *      2   download       1          1          slowed by row 1
 *      3   SMs            270,336    2 to 6     one for wide kernels, and the rest for narrow ones
 *      4   host threads   8          7 to 14
 *      5   stagers        4          15 to 22   4 for each direction
 *      6   issuer         1          none: every step on a GPU takes some of its time
 *
 * The streams of queues follow from 23 on. Where the host's links bound those of the GPUs, two last rows stand for
 * them. Like the issuer's, no node names those. */
#ifndef SPLI_PLAN_MODEL_RESOURCES_H
#define SPLI_PLAN_MODEL_RESOURCES_H

#include "plan/plan.h"

typedef struct {
    spli_resources resources;
    spli_memories memories;                               /* with no bytes */
    uint8_t resource_for[SPLI_MAX_GPUS][SPLI_STEP_KINDS]; /* the row that a step of a kind holds */
    uint8_t issuer;                                       /* its row */
    uint8_t host_links[SPLI_DIRECTIONS]; /* likewise; both SPLI_NO_RESOURCE where they hold nothing back */
    uint16_t first_queue_stream;
} spli_hardware;

/* Of `gpus` equal GPUs, each with so many thread slots and streams for kernels. */
void spli_describe_hardware(const spl_machine *machine, uint32_t gpus, uint32_t slots, uint32_t streams,
                            spli_hardware *hardware);

#endif
