/* Groups: which loops are cut alike, and where their tiles may start. None of it depends on the number of tiles, so it
 * is found once for all candidates.
 *
 * If one loop's tiles end elsewhere than those of the loop that feeds it, each must wait for two. So loops that tile
 * the same bytes form a group, as do the loops at the two ends of a copy, and a group has one number of tiles.
 *
 * Take an image of 1024 rows of 1024 floats. Three blurs run over its rows, each with a halo of one row. Then a loop
 * over its pixels maps their tones.
 *
 * - Units. Tiles start at multiples of a unit, which keeps the loop's grain and its pointers' alignment. By itself, the
 *   last loop has a unit of 64 pixels, or 256 bytes. In the group that becomes 1024, so that its tiles end with rows.
 * - Lags. A blur's tile reads one row past its end, and so would wait for the next tile of the blur before: each loop
 *   would fall one tile behind. Instead, each starts its tiles a row earlier than the one before. With 4 tiles:
 *
 *       first blur    0   256   512   768   1024
 *       second blur   0   255   511   767   1024
 *       third blur    0   254   510   766   1024 */
#ifndef SPLI_PLAN_TILE_GROUPS_H
#define SPLI_PLAN_TILE_GROUPS_H

#include "plan/tile/partners.h"
#include "plan/tile/pipeline.h"

/* Where a loop's tiles may start. */
typedef struct {
    int64_t unit; /* in items */
    int64_t lag;  /* in units */
} spli_spacing;

typedef struct {
    uint32_t task, group;
    int64_t items;
    int64_t reach;       /* how many items ahead its halos read */
    spli_spacing wide;   /* aligns its tiles as an allocation would */
    spli_spacing narrow; /* for when there are too few items for that: aligns them for vector loads */
} spli_loop_facts;

typedef struct {
    uint32_t leader;                    /* its first loop */
    uint8_t gpus;                       /* a bit for each that runs one of its loops */
    int64_t tiled_bytes[SPLI_MAX_GPUS]; /* the planned memory that its tiles divide among them */
    int64_t widest_bytes;               /* the most of that which one of its loops has */
    int64_t transfers;                  /* copies and fills that are sliced to match it */
    spli_ideal_count ideal;
} spli_loop_group;

typedef struct {
    SPLI_ARRAY(spli_loop_facts) loops; /* in declared order */
    SPLI_ARRAY(spli_loop_group) groups;
    spli_tiled_uses uses;
    int64_t widest_bytes;  /* of any group */
    bool shares_transfers; /* some transfer serves several regions, so it can be cut while no loop is */
    bool needs_skew;       /* to fit a budget: some tiles may reach into their neighbours' */
} spli_loops;

/* Free them even on failure. */
bool spli_find_loops(const spli_problem *problem, spli_loops *loops);
void spli_loops_free(spli_loops *loops);

#endif
