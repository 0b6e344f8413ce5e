/* Staging. A GPU cannot copy pageable memory while the host goes on, so each such copy is cut into chunks that pass
 * through a pool of pinned memory. A chunk is two steps: a host thread's copy between the application's memory and the
 * pool, and a copy over the link. Chunks overlap, and several threads together keep up with the link.
 *
 * Each direction uses its share of the pool as a ring. Take an upload in four chunks, through a ring that holds two,
 * with one thread that is as fast as the link:
 *
 *     thread   S1 S2 S3 S4          S3 has the bytes of chunk 1, so it waits for U1
 *     link        U1 U2 U3 U4       5 units of time, where one whole copy after the other takes 8
 *
 * With several GPUs, that share is divided into a ring for each, so that one GPU's copy holds up no other's.
 *
 * Chunks take their places in the ring in the order of the rewrite's list, so every edge that reuses the ring points
 * forward, and no cycle can arise.
 *
 * The chunks take over the copy's edges by kind. Those about host memory go to the thread's steps, and those about the
 * device's to the link's. So S1 and S2 can run while U1 still waits for room on the device. */
#ifndef SPLI_PLAN_EMIT_STAGE_H
#define SPLI_PLAN_EMIT_STAGE_H

#include "plan/emit/rewrite.h"

/* Of pageable memory, in each direction. The size of a chunk follows from them. */
typedef struct {
    int64_t of[SPLI_DIRECTIONS];
    uint8_t gpus[SPLI_DIRECTIONS]; /* a bit for each that copies any */
} spli_staged_bytes;

spli_staged_bytes spli_declared_staging(const spli_problem *problem);
/* The first of a move's chunks, and how many it has. */
spli_move spli_first_chunk(const spl_machine *machine, const spli_staged_bytes *staged, uint8_t direction,
                           const spli_move *move, int64_t *chunks);
/* About how many chunks the declared copies make, if each is large. */
int64_t spli_count_chunks(const spli_problem *problem);

/* Appends to the plan's moves, and sets the size of its staging pool. */
spl_status spli_stage_copies(const spli_problem *problem, spli_rewrite *rewrite, spl_plan *plan);

/* A staged rewrite's list, with the threads' copies for downloads moved to its end. Both directions share the threads,
 * and the whole pipeline waits for an upload's chunk, but only the ring for a download's. NULL if memory runs out. */
uint32_t *spli_list_unstaging_last(const spli_rewrite *rewrite);

#endif
