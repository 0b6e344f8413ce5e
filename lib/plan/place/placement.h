/* A placement: for each live range, an offset in the arena of its GPU. Where two share bytes, edges keep their steps
 * apart. */
#ifndef SPLI_PLAN_PLACE_PLACEMENT_H
#define SPLI_PLAN_PLACE_PLACEMENT_H

#include "plan/model/tiled.h"

/* Why an order did not fit. */
typedef struct {
    int64_t need_bytes; /* the most in use at once, with spli_budget_lack(); INT64_MAX if that was not counted */
    int64_t own_bytes;  /* of that, what the task itself touches */
    uint32_t task, gpu;
} spli_shortage;

typedef struct {
    bool fits;          /* every budget. If not, only `shortage` means anything */
    bool may_take_over; /* some kernel took over the bytes that another had left, or could have (budget.h) */
    spli_shortage shortage;
    int64_t *at; /* for each live range, a multiple of 256; its first byte lies spli_range_lead() further */
    int64_t bytes[SPLI_MAX_GPUS]; /* of each arena */
    spli_dag reuse;               /* extends the tiled program's DAG by the edges of SPLI_EDGE_ARENA, and their joins */
    /* If those edges may hold steps up, the list of nodes that they agree with, to be simulated. Else it is empty. */
    spli_indices list;
    const char *order_name; /* for reports; static text */
} spli_placement;

/* Makes room for the offsets, in one that is all zero but for its list. Free it even on failure. */
bool spli_placement_start(const spli_tiled *tiled, spli_placement *placement);
void spli_placement_undo(spli_placement *placement); /* keeps the list */
void spli_placement_free(spli_placement *placement);

/* Of the longest arena. */
int64_t spli_placed_bytes(const spli_problem *problem, const spli_placement *placement);

/* A live range keeps its offset modulo 256, and so the alignment of everything in it. */
static inline int64_t spli_range_lead(const spli_live_range *range)
{
    return range->low % SPLI_ALIGNMENT;
}

static inline int64_t spli_range_room(const spli_live_range *range)
{
    return (spli_range_lead(range) + range->bytes + SPLI_ALIGNMENT - 1) / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
}

static inline const spli_access *spli_range_access(const spli_tiled *tiled, const spli_live_range *range, uint32_t i)
{
    return &tiled->accesses.at[tiled->by_space.at[range->first + i]];
}

#endif
