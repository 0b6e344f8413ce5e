/* The edges that keep live ranges apart where they share bytes. Each live range waits for those that last had any of
 * its bytes: its first steps follow their last ones. If a has the first MB of the arena and b the second, and c then
 * takes both, c follows a and b. A later d in the first MB follows c alone. */
#ifndef SPLI_PLAN_PLACE_REUSE_H
#define SPLI_PLAN_PLACE_REUSE_H

#include "plan/place/events.h"

/* For a placement whose live ranges all have their offsets. */
bool spli_add_reuse_edges(const spli_problem *problem, const spli_tiled *tiled, const spli_all_events *events,
                          spli_placement *placement);

#endif
