/* The whole search:
 *
 *     unless the shortcut suits the graph (shortcut.h):
 *         search the tilings (tilings.h)
 *         for a small graph under a budget, again in the declared order
 *         choose the way of issuing
 *         for a large arena, all that again in less memory (saving.h)
 *         for `thorough`, sweep the tile counts, each with its own way of issuing */
#include "plan/choose/search.h"

#include <math.h>

#include "plan/choose/saving.h"
#include "plan/choose/shortcut.h"
#include "plan/choose/tilings.h"
#include "plan/emit/issuing.h"

static bool is_faster(const spl_plan *plan, const spli_findings *found)
{
    return plan && plan->makespan_ns < found->best->makespan_ns;
}

/* The plan of a search with other terms replaces the best if it wins. Else it is freed. */
static bool adopt(const spli_problem *problem, spl_plan *plan, bool wins, spli_findings *found)
{
    spl_plan_destroy(wins ? found->best : plan);
    if (wins) {
        found->best = plan;
        plan->options = problem->options;
    }
    return wins;
}

/* Under a budget, a search in the declared order may take other turns, and so reach other tilings. */
static spl_status search_as_declared(const spli_problem *problem, const spli_loops *loops, spli_findings *found)
{
    spli_problem as_declared = *problem;
    as_declared.options.order = SPL_ORDER_DECLARED;
    spli_findings other = {0};
    spli_evaluator *evaluator = spli_evaluator_create(&as_declared, loops);
    const spl_status status =
        evaluator ? spli_search_tilings(&as_declared, loops, evaluator, SPLI_FREE_NODES, &other) : SPL_NO_MEMORY;
    spli_evaluator_destroy(evaluator);
    if (adopt(problem, other.best, is_faster(other.best, found), found)) {
        found->overflowed = true;
        found->unbounded_ns = found->best->makespan_ns;
    }
    return spli_unless_planned(found, status);
}

/* The GPU's memory is the application's too. So with no budget given, small ones are tried until one is as fast. */
static spl_status search_in_less(const spli_problem *problem, const spli_loops *loops, spli_evaluator *evaluator,
                                 spli_issuing allowed, spli_findings *found)
{
    spl_status status = SPL_OK;
    spli_saving saving = spli_start_saving(problem, found);
    while (status == SPL_OK && spli_next_saving(problem, found, &saving)) {
        const spli_problem in_less = spli_with_memory_share(problem, saving.memory_share);
        spli_findings other;
        spli_evaluator_rebudget(evaluator, &in_less);
        status = spli_search_for_goal(&in_less, loops, evaluator, saving.most_nodes, &saving.goal, &other);
        spli_evaluator_rebudget(evaluator, problem);
        spli_note_saving(&other, &saving);
        if (other.best && !spli_choose_issuing(problem, allowed, other.best)) {
            spl_plan_destroy(other.best);
            break;
        }
        const bool suffices = other.best && spli_saving_wins(problem, other.best, found->best);
        if (adopt(problem, other.best, suffices, found)) {
            found->best->recipe.memory_share = saving.memory_share;
            break;
        }
    }
    return spli_unless_planned(found, status);
}

/* `found->best` is the caller's to free, even on failure. */
static spl_status search_all(const spli_problem *problem, spli_issuing allowed, spli_findings *found)
{
    spli_loops loops;
    spli_evaluator *evaluator = spli_find_loops(problem, &loops) ? spli_evaluator_create(problem, &loops) : NULL;
    spl_status status = evaluator ? spli_search_tilings(problem, &loops, evaluator, INT64_MAX, found) : SPL_NO_MEMORY;
    if (status == SPL_OK && !found->best)
        status = spli_fail_budget(problem, &found->refusal);
    else if (status == SPL_OK && spli_declared_search_may_win(problem, found))
        status = search_as_declared(problem, &loops, found);
    const bool may_save = status == SPL_OK && spli_may_save(problem, found);
    if (!may_save) {
        spli_evaluator_destroy(evaluator); /* before issuing adds to the peak of memory */
        evaluator = NULL;
    }
    if (status == SPL_OK && !spli_choose_issuing(problem, allowed, found->best))
        status = SPL_NO_MEMORY;
    if (status == SPL_OK && may_save)
        status = search_in_less(problem, &loops, evaluator, allowed, found);
    spli_evaluator_destroy(evaluator);
    spli_loops_free(&loops);
    return status;
}

/* The copies have the rate of staging, but only the winner's are cut into chunks. */
static spl_status search_staging_last(const spli_problem *problem, spli_findings *found)
{
    spli_problem unstaged = *problem;
    unstaged.has_pageable = false;
    const spl_status status = search_all(&unstaged, (spli_issuing){0}, found);
    if (status != SPL_OK)
        return status;
    spli_recipe recipe = found->best->recipe;
    recipe.greedy_staging = problem->options.order == SPL_ORDER_BEST;
    spl_plan_destroy(found->best);
    found->uncut_ns = 0;
    recipe.issuing = SPLI_ANY_ISSUING;
    return spli_plan_by_recipe(problem, &recipe, &found->best);
}

/* The tilings were compared at the prices of direct issuing, and at a few counts. A replay bears more tiles, and with
 * staging the time does not even fall and rise smoothly. So `thorough` goes through the counts in steps of a fifth. */
static spl_status sweep_counts(const spli_problem *problem, spli_findings *found)
{
    enum { STEPS_A_DOUBLING = 4, MOST_STEPS = 3 * STEPS_A_DOUBLING };
    const int64_t most_bytes = spli_max(SPLI_SMALL_ARENA_BYTES, spli_arena_bytes(found->best));
    spli_recipe recipe = {
        .whole_buffers = found->best->recipe.whole_buffers, .merged = true, .issuing = SPLI_ANY_ISSUING};
    if (problem->options.order == SPL_ORDER_BEST) {
        recipe.ordering = spli_tile_by_tile_ordering();
        recipe.greedy_staging = true;
    }
    spli_tried_tilings tried = {0};
    spli_loops loops;
    spl_status status = spli_find_loops(problem, &loops) ? SPL_OK : SPL_NO_MEMORY;
    for (int step = -MOST_STEPS; status == SPL_OK && step <= MOST_STEPS; step++) {
        recipe.tiling.scale = exp2((double)step / STEPS_A_DOUBLING);
        if (!spli_is_small_tiling(problem, &loops, &recipe.tiling) ||
            !spli_is_new_tiling(problem, &loops, &recipe.tiling, &tried))
            continue;
        spl_plan *plan;
        status = spli_plan_by_recipe(problem, &recipe, &plan);
        const bool is_frugal = plan && spli_arena_bytes(plan) <= most_bytes;
        (void)adopt(problem, plan, is_frugal && is_faster(plan, found), found);
    }
    spli_loops_free(&loops);
    return spli_unless_planned(found, status);
}

static spl_status search(const spli_problem *problem, spl_plan **plan)
{
    spli_findings found = {0};
    const bool stages_last = spli_staging_dominates(problem);
    spl_status status =
        stages_last ? search_staging_last(problem, &found) : search_all(problem, SPLI_ANY_ISSUING, &found);
    if (status == SPL_OK && !stages_last && spli_sweeps_counts(problem, &found))
        status = sweep_counts(problem, &found);
    if (status != SPL_OK) {
        spl_plan_destroy(found.best);
        return status;
    }
    found.best->uncut_ns = found.uncut_ns;
    found.best->unbounded_ns = found.overflowed ? spli_min(found.unbounded_ns, found.best->makespan_ns) : 0;
    *plan = found.best;
    return SPL_OK;
}

/* `thorough` does not count the time to plan, so there the shortcut only competes. */
spl_status spli_best_plan(const spli_problem *problem, spl_plan **plan)
{
    spl_plan *line;
    spl_status status = spli_plan_shortcut(problem, &line);
    *plan = NULL;
    if (status == SPL_OK && (!line || problem->options.effort == SPL_THOROUGH))
        status = search(problem, plan);
    const bool takes_line = status == SPL_OK && line && (!*plan || line->makespan_ns <= (*plan)->makespan_ns);
    spl_plan_destroy(takes_line ? *plan : line);
    if (takes_line)
        *plan = line;
    return status;
}
