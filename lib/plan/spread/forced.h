/* What the planner may not choose.
 *
 * A task stays where it is tied, and where its external buffers are. The tasks that use a fixed buffer form a team,
 * which shares one GPU, and teams with a common member are one. Only a device copy may read either kind from afar:
 *
 *     task 0    fixed f               \
 *     task 1    fixed f, fixed g       >  one team, which task 2 keeps on GPU 1
 *     task 2    fixed g, external e   /   where e lies on GPU 1
 *     task 3    planned x                 free */
#ifndef SPLI_PLAN_SPREAD_FORCED_H
#define SPLI_PLAN_SPREAD_FORCED_H

#include "graph/program.h"

enum { SPLI_ANY_GPU = UINT8_MAX };

typedef struct {
    uint8_t *gpus;       /* for each task, or SPLI_ANY_GPU. 0 for one that is empty or the host's */
    uint32_t *teams;     /* for each task, the first of its team; SPLI_NONE if it uses no fixed buffer */
    uint32_t least_gpus; /* 1 + the highest that a task or an external buffer is on */
} spli_forced;

/* Refuses a task that would have to be on two GPUs. Free it even on failure. */
spl_status spli_find_forced(const spli_program *program, spli_forced *forced);
void spli_forced_free(spli_forced *forced);

#endif
