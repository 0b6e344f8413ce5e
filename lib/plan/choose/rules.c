#include "plan/choose/rules.h"

#include "plan/emit/serial.h"
#include "plan/emit/stage.h"

enum {
    NS_A_PLANNED_NODE = 1500, /* what one more tiling costs */
    NS_A_PLACED_NODE = 750,   /* ... and one more placement */
    QUICK_SHARE = 25,         /* `quick` spends up to this fraction of the serial time on further tile counts */
    PIPELINED_TILES = 8,      /* so many tiles in the budget surely let three stages overlap */
    NOTABLE_GAIN = 200,       /* a halving that gains less than this fraction is the last */
    LARGE_TILING = 4096,      /* nodes */
    MOST_NODES = 1 << 19,     /* no larger tiling is tried for speed, unless the plan in hand is half as large */
    THOROUGH_FACTOR = 8,      /* `thorough` spends so many times as much, for so many times less gain */
    SMALL_GAP = 100,          /* a large plan that is within this fraction of a bound is good enough */
    FEW_STEPS = 12,           /* in a larger plan, one tile more or less changes little, */
    FEW_STAGED_STEPS = 80,    /* ... and in a larger staged one, chunks keep the threads busy */
    MANY_CHUNKS = 1 << 13,
};

void spli_add_findings(const spli_problem *problem, const spli_outcome *ordered, spli_tiling_result *result,
                       spli_findings *found)
{
    /* Staging can multiply the nodes. */
    if (result->ns != INT64_MAX && found->best && spli_staging_bytes(found->best))
        result->nodes = (size_t)spli_max((int64_t)result->nodes, (int64_t)found->best->steps.count);
    found->least_ns = spli_min(found->least_ns, result->ns);
    found->last_nodes = result->nodes;
    found->all_nodes += (int64_t)result->nodes;
    if (ordered->ns == INT64_MAX)
        return;
    found->unbounded_ns = spli_min(found->unbounded_ns, ordered->ns);
    found->busiest_ns = spli_min(found->busiest_ns, ordered->busiest_ns);
    found->may_overflow |= ordered->nodes <= LARGE_TILING && ordered->unshared_bytes > problem->budget_bytes;
    found->overflowed |= result->overflowed && !result->failed;
}

/* Of two that take equally long, the first stands unless the other needs far less memory. */
bool spli_beats(const spli_outcome *outcome, const spli_findings *found)
{
    const spl_plan *best = found->best;
    if (!best)
        return !found->goal || outcome->ns <= found->goal->most_ns;
    if (outcome->ns == best->makespan_ns)
        return outcome->arena_bytes < spli_arena_bytes(best) / 2;
    return outcome->ns < best->makespan_ns;
}

/* Different scales often round to the same counts. This hashes all that spli_cut_tasks() takes from a tiling. */
static uint64_t hash_of(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling)
{
    const bool slices_each_tile = spli_slices_each_tile(problem, tiling);
    const bool cuts_shared_transfers = loops->shares_transfers && tiling->scale > 0;
    uint64_t hash = 16 * (uint64_t)tiling->whole_transfers + 8 * (uint64_t)tiling->private_copies +
                    4 * (uint64_t)cuts_shared_transfers + 2 * (uint64_t)tiling->skewed + slices_each_tile;
    for (uint32_t loop = 0; loop < loops->loops.count; loop++) {
        const spli_cut cut = spli_cut_of(problem, loops, tiling, loop);
        hash = (hash + 2 * (uint64_t)cut.tiles + cut.tapered) * 0x9E3779B97F4A7C15U;
    }
    return hash;
}

uint32_t spli_find_tiling(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                          const spli_tried_tilings *tried)
{
    const uint64_t hash = tried->count ? hash_of(problem, loops, tiling) : 0;
    for (uint32_t i = 0; i < tried->count; i++)
        if (tried->hashes[i] == hash)
            return i;
    return SPLI_NONE;
}

bool spli_is_new_tiling(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                        spli_tried_tilings *tried)
{
    if (spli_find_tiling(problem, loops, tiling, tried) != SPLI_NONE)
        return false;
    if (tried->count < SPLI_MOST_TILINGS)
        tried->hashes[tried->count++] = hash_of(problem, loops, tiling);
    return true;
}

bool spli_meets_goal(const spli_findings *found)
{
    return found->goal && found->best && found->best->makespan_ns <= found->goal->enough_ns;
}

static int64_t effort_factor(const spli_problem *problem)
{
    return problem->options.effort == SPL_THOROUGH ? THOROUGH_FACTOR : 1;
}

/* Take 4000 loops whose weights keep the link busy for 7.68 of the plan's 7.69 s. No cut gains over 0.1%, so none of
 * more than LARGE_TILING nodes is tried. Had they left 1 s to gain, a tiling could take up to 1 s to plan. */
bool spli_can_afford(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                     const spli_findings *found)
{
    const int64_t nodes = spli_size_of(problem, loops, tiling).steps;
    if (found->goal)
        return !spli_meets_goal(found) && (nodes <= LARGE_TILING || found->all_nodes + nodes <= found->most_nodes);
    const int64_t factor = effort_factor(problem);
    const int64_t best_ns = found->best->makespan_ns, gain_ns = best_ns - found->busiest_ns;
    if (nodes <= LARGE_TILING)
        return true;
    if (found->all_nodes + nodes > found->most_nodes || gain_ns < best_ns / (SMALL_GAP * factor))
        return false;
    const int64_t most_nodes = spli_max(MOST_NODES * factor, 5 * (int64_t)found->best->steps.count / 2);
    const int64_t paid_nodes = spli_min(gain_ns / NS_A_PLANNED_NODE * factor, 2 * most_nodes);
    return nodes <= most_nodes && found->all_nodes + nodes <= spli_max(SPLI_FREE_NODES * factor, paid_nodes);
}

double spli_affordable_scale(const spli_problem *problem, const spli_loops *loops, const spli_findings *found)
{
    for (int share = 1; share < SPLI_MOST_CHOSEN_TILES; share *= 2)
        if (spli_can_afford(problem, loops, &(spli_tiling){.scale = 1.0 / share}, found))
            return 1.0 / share;
    return 0;
}

int64_t spli_time_for_counts(const spli_problem *problem)
{
    return problem->options.effort == SPL_THOROUGH ? INT64_MAX : spli_serial_ns(problem) / QUICK_SHARE;
}

int64_t spli_planning_ns(const spli_tiling_result *result)
{
    return (int64_t)result->nodes * NS_A_PLANNED_NODE;
}

bool spli_memory_holds_back(const spli_tiling_result *result)
{
    return result->ns - result->ordered_ns >= result->ordered_ns / SMALL_GAP;
}

/* Past MOST_NODES, its placements together must be able to pay for themselves in one launch. */
bool spli_is_placed_well(const spli_problem *problem, const spli_tiling_result *result)
{
    if (result->nodes <= LARGE_TILING || result->ns == INT64_MAX)
        return false;
    const int64_t placed_nodes = result->placements * (int64_t)result->nodes / effort_factor(problem);
    const int64_t paid_nodes = (result->ns - result->ordered_ns) / NS_A_PLACED_NODE;
    return !spli_memory_holds_back(result) || placed_nodes > spli_max(MOST_NODES, paid_nodes);
}

bool spli_staging_dominates(const spli_problem *problem)
{
    const int64_t tasks = (int64_t)problem->program->tasks.count;
    return problem->has_pageable && spli_count_chunks(problem) > MANY_CHUNKS + 4 * tasks;
}

/* One in pieces goes on from the tiling that fits, of which one is taken to fit at a time. */
spli_halving spli_start_halving(const spli_tiling *first, const spli_findings *found)
{
    return (spli_halving){.tiles_at_once = first->pieces ? 2 : 1,
                          .last_need_bytes = INT64_MAX,
                          .best_ns = first->pieces ? found->best->makespan_ns : INT64_MAX};
}

spli_tiling spli_halved(spli_tiling tiling)
{
    tiling.tiles_in_budget *= 2;
    tiling.pieces *= 2;
    return tiling;
}

bool spli_may_halve(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                    const spli_findings *found)
{
    const bool is_finest = tiling->tiles_in_budget > problem->budget_bytes || tiling->pieces / 2 > loops->widest_bytes;
    return !is_finest && spli_can_afford(problem, loops, tiling, found);
}

bool spli_is_too_coarse(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                        const spli_findings *found)
{
    if (!found->fitting_tile_bytes)
        return false;
    const spli_tiling_size size = spli_size_of(problem, loops, tiling);
    return size.steps > LARGE_TILING && size.tile_bytes / 2 >= found->fitting_tile_bytes;
}

/* The need is about a fixed share plus one that halves each time. So all further halvings together save as much as
 * the last did: after needs of 100 and 80 MB, no tiling will need less than 60. Small tilings are cheap enough to try
 * in any case. */
static bool is_hopeless(const spli_problem *problem, const spli_halving *halving, const spli_tiling_result *result)
{
    const int64_t saved_bytes = halving->last_need_bytes - result->need_bytes;
    return result->nodes > LARGE_TILING && result->need_bytes - problem->budget_bytes > saved_bytes;
}

static bool has_settled(const spli_problem *problem, const spli_halving *halving, const spli_tiling_result *result)
{
    if (problem->options.order == SPL_ORDER_SERIAL || !result->overflowed)
        return true;
    const bool gained = result->ns <= halving->best_ns - halving->best_ns / NOTABLE_GAIN;
    return !gained && (halving->tiles_at_once / 2 >= PIPELINED_TILES || result->nodes > SPLI_FREE_NODES);
}

bool spli_halving_ends(const spli_problem *problem, spli_halving *halving, const spli_tiling_result *result)
{
    const bool fits = result->ns != INT64_MAX;
    const bool ends = fits ? has_settled(problem, halving, result) : is_hopeless(problem, halving, result);
    halving->last_need_bytes = result->need_bytes;
    halving->best_ns = spli_min(halving->best_ns, result->ns);
    return ends || result->failed;
}

bool spli_budget_costs_time(const spli_findings *found)
{
    return found->least_ns - found->unbounded_ns > found->unbounded_ns / SMALL_GAP;
}

/* Only later launches repay the tries. With staging the time does not fall smoothly, so two misses prove nothing. */
bool spli_more_tiles_may_win(const spli_problem *problem, const spli_findings *found, int misses)
{
    const bool stages = spli_staging_bytes(found->best) > 0;
    return !problem->is_one_off && !found->overflowed && misses <= (stages ? 2 : 0) &&
           found->best->steps.count <= (stages ? FEW_STAGED_STEPS : FEW_STEPS);
}

bool spli_fewer_tiles_may_win(const spli_findings *found)
{
    const int64_t uncut_ns = found->ordered_uncut_ns;
    return uncut_ns && found->least_ns - uncut_ns > uncut_ns / SMALL_GAP;
}

/* Halos tie each sweep of a time loop into a live range of its own, and tiles keep all sweeps under way at once.
 * The buffers as declared may do as well in far less room. */
bool spli_outgrows_its_buffers(const spli_problem *problem, const spli_loops *loops, const spli_findings *found)
{
    if (!loops->needs_skew)
        return false;
    const int64_t bytes = spli_planned_bytes(problem->program);
    if (spli_fullest_planned_bytes(problem) > problem->budget_bytes || spli_meets_goal(found))
        return false;
    return found->goal || found->overflowed || spli_arena_bytes(found->best) / 2 > bytes;
}

/* Only where the budget could matter, and a second search is cheap. */
bool spli_declared_search_may_win(const spli_problem *problem, const spli_findings *found)
{
    return problem->options.order == SPL_ORDER_BEST && found->may_overflow && found->last_nodes <= LARGE_TILING;
}

/* Under a budget the halving has chosen the count. */
bool spli_sweeps_counts(const spli_problem *problem, const spli_findings *found)
{
    const spl_options *options = &problem->options;
    return options->effort == SPL_THOROUGH && options->order != SPL_ORDER_SERIAL && problem->has_loops &&
           !options->tiles && !found->overflowed && found->best->steps.count <= LARGE_TILING;
}

bool spli_is_small_tiling(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling)
{
    return spli_size_of(problem, loops, tiling).steps <= LARGE_TILING;
}
