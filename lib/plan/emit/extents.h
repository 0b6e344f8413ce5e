/* Where the steps of a finished plan touch its arenas, for the rewrites that carry kept data from launch to launch. */
#ifndef SPLI_PLAN_EMIT_EXTENTS_H
#define SPLI_PLAN_EMIT_EXTENTS_H

#include "plan/plan.h"

/* From a region's first byte to just past its last. */
typedef struct {
    int64_t low, high;
} spli_extent;

static inline bool spli_extents_meet(spli_extent a, spli_extent b)
{
    return a.low < b.high && b.low < a.high;
}

/* A step has a place for each region, or two for each move. */
static inline uint32_t spli_place_count(const spli_step *step)
{
    return spli_step_has_moves(step) ? 2 * step->count : step->count;
}

spli_place *spli_nth_place(const spl_plan *plan, const spli_step *step, uint32_t nth);
/* In the buffer, for a step without moves. */
spli_box spli_nth_box(const spl_plan *plan, const spli_step *step, uint32_t nth);
/* One that meets nothing, unless the place is in that memory. */
spli_extent spli_nth_extent(const spl_plan *plan, const spli_step *step, uint32_t nth, uint8_t memory);
spli_extent spli_extent_of_end(const spli_move *move, const spli_place *end);

/* Whether a move starts from some of the same bytes of a host buffer as an upload, going by their extents. One that is
 * plainly for another GPU does not count. */
bool spli_share_source(const spl_plan *plan, const spli_move *move, const spli_move *upload);
/* From the host straight into an arena. */
bool spli_uploads_kept_data(const spl_plan *plan, const spli_move *move);
/* Whether no task writes the buffer. */
bool spli_is_only_read(const spli_program *program, uint32_t buffer);

#endif
