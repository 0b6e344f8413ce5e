/* Carrying out a plan's moves: by the driver's copies and fills, or by the CPU for staging. */
#ifndef SPLI_CUDA_STEPS_COPIES_H
#define SPLI_CUDA_STEPS_COPIES_H

#include "cuda/steps/state.h"
#include "plan/model/moves.h"

/* Each move by itself, or a span as one. */
spl_status spli_issue_moves(const spl_plan *plan, const spli_step *step, const spli_bases *bases, spli_lane *lane);
/* The moves of one row in batch calls. Needs spli_cu.MemcpyBatchAsync. */
spl_status spli_issue_batch(const spl_plan *plan, const spli_step *step, const spli_bases *bases, spli_lane *lane);
void spli_stage_moves(const spl_plan *plan, const spli_step *step, const spli_bases *bases);

/* Whether the step is a copy of one range, and if so that range. A span lies within one buffer at each end, so it is
 * within one allocation wherever spl_rebind puts those. */
bool spli_as_one_range(const spl_plan *plan, const spli_step *step, spli_move *range);
/* Of a move from spli_simplest_move(): whether it has rows that CUDA can take as one copy, and whether it can take all
 * planes too. */
bool spli_pitches_fit(const spli_gpu *gpu, const spli_move *move);
bool spli_planes_fit(const spli_move *move);
/* The move as one 3-D copy. Its planes must fit. */
CUDA_MEMCPY3D spli_describe_copy(const spli_move *move, const spli_bases *bases);

#endif
