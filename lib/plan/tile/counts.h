/* Counts: how many tiles a loop gets in one candidate, and where each starts.
 *
 * The costs give each group an ideal count (pipeline.h), which is only an estimate. So the search (choose/) proposes
 * several tilings, simulates each, and keeps the fastest. For one tiling, a loop's count is:
 *
 * 1. `options.tiles`, if that is given. Otherwise the larger of two: for speed, the ideal count times `scale`; and for
 *    memory, so many that `tiles_in_budget` tiles of the group fit in the budget, or that its tiles are as small as
 *    those of the widest group in so many `pieces`.
 * 2. But 1 in a queue, at least as many as CUDA's limit on a grid demands, and at most one for each unit (groups.h).
 *
 * Take a loop that reads 64 MB and writes 64 MB, with an ideal count of 28.7. Scales of 0.5, 1 and 2 give 14, 29 and 57
 * tiles. For 4 tiles to fit in a budget of 8 MB, it needs 128 * 4 / 8 = 64.
 *
 * Nothing overlaps the first tile's upload or the last one's download, so a tiling may taper. The tile at each end then
 * gives way to three, of an eighth, a quarter and a half of the others' size:
 *
 *     even, 4 tiles:   |      8|      8|      8|      8|
 *     tapered:         |1|2|  4|      8|      8|  4|2|1| */
#ifndef SPLI_PLAN_TILE_COUNTS_H
#define SPLI_PLAN_TILE_COUNTS_H

#include "plan/tile/groups.h"

/* The tiles of one loop. */
typedef struct {
    int64_t items;
    int64_t unit, units;   /* the items of a unit, and how many units there are. The last may be short */
    int64_t lag;           /* in units: so much earlier its tiles start */
    int64_t most_items;    /* in a tile, by CUDA's limit on a grid */
    const int64_t *starts; /* if it is skewed (skew.h): of each tile, and one more. Else NULL */
    uint32_t first_band;   /* if it is skewed: that of its first tile */
    uint32_t leader;       /* the first task of those whose tiles go together */
    uint32_t tiles;
    uint8_t reason; /* an spli_tile_reason */
    bool tapered;
} spli_cut;

/* Else tiles share the slices of a small transfer. */
static inline bool spli_slices_each_tile(const spli_problem *problem, const spli_tiling *tiling)
{
    return problem->options.tiles || tiling->own_slices || spli_cuts_for_memory(tiling);
}

spli_cut spli_cut_of(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling, uint32_t loop);
/* The first item of a tile; for `tiles`, all the items. */
int64_t spli_cut_at(const spli_cut *cut, uint32_t tile);

/* What a tiling comes to, estimated without cutting. */
typedef struct {
    int64_t steps;      /* before merging and staging */
    int64_t most_tiles; /* of a loop */
    int64_t tile_bytes; /* the most planned memory that one tile has to itself, halos aside */
} spli_tiling_size;

spli_tiling_size spli_size_of(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling);

#endif
