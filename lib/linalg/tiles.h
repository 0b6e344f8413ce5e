/* How the routines on automatic buffers cut their matrices. The tiles of a matrix are equal or share no entry, so the
 * planner can pack each, and move it by itself. */
#ifndef SPLI_LINALG_TILES_H
#define SPLI_LINALG_TILES_H

#include "linalg/job.h"

/* The first count from `least` on that so many GPUs can share equally. */
int64_t spli_la_fair_count(int64_t least, int64_t gpus);
/* The length of the pieces of a `length` by `across` matrix, of which the budget is to hold `count`. */
int64_t spli_la_piece_length(const spli_la_job *job, int64_t length, int64_t across, int64_t count);
/* The side of the tiles of a square matrix, and the other side of the tiles beside those. The user's block wins. */
int64_t spli_la_tile_side(const spli_la_job *job, int64_t order);
int64_t spli_la_tile_length(const spli_la_job *job, int64_t length, int64_t side);
/* Refuses the job, and gives false, unless the budget holds a square tile and two beside it. */
bool spli_la_allows_tiles(spli_la_job *job, int64_t side, int64_t length);

#endif
