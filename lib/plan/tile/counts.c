#include "plan/tile/counts.h"

#include <math.h>

enum {
    TAPER_TILES = 3, /* at each end */
    FULL_WEIGHT = 1 << TAPER_TILES,
    REGIONS_A_STEP = 8,    /* so many regions of a tile cost as much to plan as a step */
    LEAST_GAPS_A_TILE = 5, /* a briefer one loses more to its ramps than the costs show */
};

typedef struct {
    int64_t tiles;
    spli_tile_reason reason;
} tile_count;

static double count_in_budgets(const spli_problem *problem, const spli_loop_group *group, int64_t tiles_at_once)
{
    double count = 0;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++) {
        const double own =
            (double)group->tiled_bytes[gpu] * (double)tiles_at_once / (double)spli_max(1, spli_budget_on(problem, gpu));
        count = own > count ? own : count;
    }
    return ceil(count);
}

static double count_for_memory(const spli_problem *problem, const spli_loops *loops, const spli_loop_group *group,
                               const spli_tiling *tiling)
{
    if (!tiling->pieces)
        return tiling->tiles_in_budget ? count_in_budgets(problem, group, tiling->tiles_in_budget) : 0;
    if (tiling->every_group && !group->widest_bytes)
        return (double)tiling->pieces;
    return ceil((double)group->widest_bytes / (double)spli_max(1, loops->widest_bytes) * (double)tiling->pieces);
}

static tile_count wanted_count(const spli_problem *problem, const spli_loops *loops, const spli_loop_group *group,
                               const spli_tiling *tiling)
{
    if (problem->options.tiles)
        return (tile_count){(int64_t)problem->options.tiles, SPLI_TILES_ASKED};
    const double for_speed = fmax(round(group->ideal.tiles * tiling->scale), 1);
    const double for_memory = count_for_memory(problem, loops, group, tiling);
    const int64_t tiles = (int64_t)fmin(fmax(for_speed, for_memory), SPLI_MAX_TILES);
    if (for_memory > for_speed)
        return (tile_count){tiles, SPLI_TILES_BUDGET};
    if (problem->options.order == SPL_ORDER_SERIAL)
        return (tile_count){tiles, SPLI_TILES_SERIAL};
    return (tile_count){tiles, group->ideal.tiles > 0 ? SPLI_TILES_FASTEST : SPLI_TILES_NO_GAIN};
}

/* CUDA bounds each axis of a grid, so a long loop needs some tiles whatever they cost. */
static int64_t most_items_a_tile(const spli_program *program, uint32_t task)
{
    const spli_work *work = spli_work_of(program, task);
    if (work->blocks < 0 || program->tasks.at[task].kind != SPLI_KERNEL)
        return INT64_MAX;
    return spli_multiply_saturated(work->axis ? UINT16_MAX : INT32_MAX, work->items_per_block);
}

static int64_t fewest_tiles(const spli_cut *cut)
{
    return cut->items <= cut->most_items ? 1 : spli_divide_up(cut->units, spli_max(1, cut->most_items / cut->unit));
}

/* Whether the smallest tiles of a tapered cut would last long enough to be worth their overhead. */
static bool taper_pays(const spli_problem *problem, const spli_loop_group *group, int64_t tiles)
{
    const double smallest_ns = group->ideal.longest_ns / (double)(tiles * FULL_WEIGHT);
    return smallest_ns >= (double)(LEAST_GAPS_A_TILE * problem->gap_ns);
}

spli_cut spli_cut_of(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling, uint32_t loop)
{
    const spli_loop_facts *facts = &loops->loops.at[loop];
    const spli_loop_group *group = &loops->groups.at[facts->group];
    tile_count count = wanted_count(problem, loops, group, tiling);
    if (problem->asked_tiles)
        count.tiles = problem->asked_tiles[problem->program->tasks.at[facts->task].work];
    if (spli_work_of(problem->program, facts->task)->queue)
        count = (tile_count){1, SPLI_TILES_QUEUE};

    /* With few wide units to a tile, the tiles would be too uneven. */
    const bool has_room = facts->items / facts->wide.unit >= FULL_WEIGHT * count.tiles;
    const spli_spacing *spacing = has_room ? &facts->wide : &facts->narrow;
    spli_cut cut = {.items = facts->items,
                    .unit = spacing->unit,
                    .units = spli_divide_up(facts->items, spacing->unit),
                    .most_items = most_items_a_tile(problem->program, facts->task),
                    .leader = loops->loops.at[group->leader].task};

    const int64_t fewest = fewest_tiles(&cut);
    if (fewest > count.tiles)
        count = (tile_count){spli_min(fewest, SPLI_MAX_TILES), SPLI_TILES_GRID};
    const bool lacks_units = cut.units < count.tiles || (cut.units == 1 && count.reason == SPLI_TILES_FASTEST);
    cut.reason = (uint8_t)(lacks_units ? SPLI_TILES_GRAIN : count.reason);

    const int64_t tapered_tiles = count.tiles + (int64_t)2 * (TAPER_TILES - 1);
    const bool can_taper =
        count.tiles > 2 * fewest && tapered_tiles <= spli_min(cut.units / FULL_WEIGHT, SPLI_MAX_TILES);
    cut.tapered = tiling->tapered && can_taper && taper_pays(problem, group, count.tiles);
    cut.tiles = (uint32_t)(cut.tapered ? tapered_tiles : spli_min(count.tiles, cut.units));

    /* Under a budget, a lag with no carries would tie the tiles' memory together. Skewed tiles get theirs later. */
    if (!spli_cuts_for_memory(tiling) && !tiling->skewed && cut.tiles > 1) {
        const int64_t first_tile_units = spli_cut_at(&cut, 1) / cut.unit;
        cut.lag = spacing->lag % first_tile_units; /* so that the first tile is never empty */
    }
    return cut;
}

spli_tiling_size spli_size_of(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling)
{
    spli_tiling_size size = {.steps = (int64_t)problem->program->tasks.count};
    for (uint32_t loop = 0; loop < loops->loops.count; loop++) {
        const spli_loop_facts *facts = &loops->loops.at[loop];
        const spli_loop_group *group = &loops->groups.at[facts->group];
        const spli_cut cut = spli_cut_of(problem, loops, tiling, loop);
        const int64_t for_regions = problem->program->tasks.at[facts->task].use_count / REGIONS_A_STEP;
        const int64_t a_tile = 1 + (tiling->skewed || tiling->private_copies) + for_regions +
                               (group->leader == loop ? group->transfers : 0);
        size.steps = spli_add_saturated(size.steps, (cut.tiles - 1) * a_tile);
        size.most_tiles = spli_max(size.most_tiles, cut.tiles);

        const int64_t most_items = spli_min(spli_divide_up(cut.units, cut.tiles) * cut.unit, cut.items);
        const double tile_bytes = (double)group->widest_bytes / (double)cut.items * (double)most_items;
        size.tile_bytes = spli_max(size.tile_bytes, (int64_t)ceil(tile_bytes));
    }
    return size;
}

/* The weights of a tapered cut are 1, 2, 4, 8, 8, ... 8, 4, 2, 1. */
static int64_t weight_from_one_end(int64_t tiles)
{
    return tiles <= TAPER_TILES ? (1 << tiles) - 1 : FULL_WEIGHT - 1 + (tiles - TAPER_TILES) * FULL_WEIGHT;
}

int64_t spli_cut_at(const spli_cut *cut, uint32_t tile)
{
    if (!tile || tile >= cut->tiles)
        return tile ? cut->items : 0;
    if (cut->starts)
        return cut->starts[tile];
    int64_t before = tile, all = cut->tiles; /* weights */
    if (cut->tapered) {
        all = weight_from_one_end(cut->tiles - TAPER_TILES) + weight_from_one_end(TAPER_TILES);
        before = tile <= cut->tiles / 2 ? weight_from_one_end(tile) : all - weight_from_one_end(cut->tiles - tile);
    }
    /* units * before / all, in a way that cannot overflow. */
    const int64_t units_before = cut->units / all * before + cut->units % all * before / all;
    return (units_before - cut->lag) * cut->unit;
}
