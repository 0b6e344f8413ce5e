#include "plan/choose/tilings.h"

#include "plan/choose/fit.h"

typedef struct {
    const spli_problem *problem;
    const spli_loops *loops;
    spli_evaluator *evaluator;
    spli_tried_tilings tried;
    uint64_t lists[SPLI_PLACER_COUNT]; /* the hashes of those that the tiling in hand has been placed by */
    uint32_t list_count;
    spli_findings *found;
} search;

static spl_status try_tilings(search *s, const spli_fit *fit);
static spl_status find_first_plan(search *s, const spli_fit *fit);
static spl_status try_counts(search *s, double scale);
static spl_status try_more_tiles(search *s, double scale);
static spl_status try_to_overlap(search *s, double scale);
static spl_status try_halving(search *s, spli_tiling tiling, bool *any_fits);
static spl_status try_fewer_copies(search *s, spli_tiling skewed, spli_tiling plain);
static spl_status try_if_new(search *s, spli_tiling tiling, spli_tiling_result *result);
static spl_status try_tiling(search *s, spli_recipe recipe, bool last_resort, spli_tiling_result *result);
static spl_status try_placer(search *s, spli_recipe recipe, spli_placings *so_far, spli_tiling_result *result);
static spl_status try_disciplines(search *s, spli_recipe recipe, spli_outcome *outcome, spli_tiling_result *result);
static spl_status try_rewrites(search *s, spli_recipe recipe, spli_outcome *outcome, spli_tiling_result *result);
static spl_status try_recipe(search *s, const spli_recipe *recipe, spli_outcome *outcome, spli_tiling_result *result);

spl_status spli_search_tilings(const spli_problem *problem, const spli_loops *loops, spli_evaluator *evaluator,
                               int64_t most_nodes, spli_findings *found)
{
    *found = spli_no_findings(most_nodes);
    search s = {.problem = problem, .loops = loops, .evaluator = evaluator, .found = found};
    spli_fit fit;
    const spl_status status = spli_find_fit(problem, loops, evaluator, most_nodes, &fit);
    found->refusal = fit.refusal;
    return status == SPL_OK && fit.fits ? try_tilings(&s, &fit) : status;
}

spl_status spli_search_for_goal(const spli_problem *problem, const spli_loops *loops, spli_evaluator *evaluator,
                                int64_t most_nodes, spli_goal *goal, spli_findings *found)
{
    *found = spli_no_findings(most_nodes);
    found->goal = goal;
    search s = {.problem = problem, .loops = loops, .evaluator = evaluator, .found = found};
    spl_status status = SPL_OK;
    spli_tiling_result result;
    if (goal->tries_uncut) {
        status = try_tiling(&s, (spli_recipe){0}, false, &result);
        if (!loops->loops.count && result.need_bytes != INT64_MAX)
            found->refusal.shortage.need_bytes = result.need_bytes;
    }
    if (status == SPL_OK && loops->loops.count)
        status = try_to_overlap(&s, goal->tiling.scale);
    if (status == SPL_OK && spli_outgrows_its_buffers(problem, loops, found))
        status = try_tiling(&s, (spli_recipe){.tiling = goal->tiling, .whole_buffers = true}, false, &result);
    return status;
}

static spl_status try_tilings(search *s, const spli_fit *fit)
{
    spli_findings *found = s->found;
    const bool overlaps = s->problem->options.order != SPL_ORDER_SERIAL;
    const bool chooses_counts = !s->problem->options.tiles;
    spli_tiling_result result;
    spl_status status = find_first_plan(s, fit);
    if (status != SPL_OK || !found->best || !s->loops->loops.count)
        return status;

    const double scale = overlaps ? spli_affordable_scale(s->problem, s->loops, found) : 0;
    if (chooses_counts && scale > 0)
        status = try_counts(s, scale);
    if (status == SPL_OK && chooses_counts && scale > 0)
        status = try_more_tiles(s, scale);
    if (status == SPL_OK && found->overflowed)
        status = try_to_overlap(s, scale);
    if (status == SPL_OK && spli_outgrows_its_buffers(s->problem, s->loops, found)) {
        const spli_tiling ideal = {.scale = scale};
        const spli_recipe whole = {.tiling = found->overflowed ? ideal : found->best->recipe.tiling,
                                   .whole_buffers = true};
        status = try_tiling(s, whole, false, &result);
    }
    return status;
}

/* The loops whole, or as options.tiles asks. If those fit only in a lucky order, or not at all, the tiling that is
 * known to fit comes first, since the evaluator still holds it. */
static spl_status find_first_plan(search *s, const spli_fit *fit)
{
    spli_findings *found = s->found;
    const spli_recipe uncut = {0}, fitting = {.tiling = fit->tiling, .whole_buffers = fit->whole_buffers};
    spli_tiling_result result;
    spl_status status = SPL_OK;
    if (fit->is_cut_to_fit) {
        found->fitting_tile_bytes = spli_size_of(s->problem, s->loops, &fit->tiling).tile_bytes;
        (void)spli_is_new_tiling(s->problem, s->loops, &fit->tiling, &s->tried);
        status = try_tiling(s, fitting, true, &result);
        found->overflowed = true;
        if (status != SPL_OK || !found->best || !spli_can_afford(s->problem, s->loops, &uncut.tiling, found))
            return status;
    }
    (void)spli_is_new_tiling(s->problem, s->loops, &uncut.tiling, &s->tried);
    status = try_tiling(s, uncut, false, &result);
    found->ordered_uncut_ns = result.ordered_ns;
    if (s->loops->loops.count && !s->problem->options.tiles && result.ns != INT64_MAX)
        found->uncut_ns = result.ns;
    return status == SPL_OK && !found->best ? try_tiling(s, fitting, true, &result) : status;
}

/* Tile counts, as multiples of each group's ideal one, the most promising first. */
static spl_status try_counts(search *s, double scale)
{
    static const spli_tiling tilings[] = {
        {.scale = 1},   {.scale = 0.5, .tapered = true},
        {.scale = 0.7}, {.scale = 1, .tapered = true},
        {.scale = 1.4}, {.scale = 0.5},
        {.scale = 2},
    };
    spl_status status = SPL_OK;
    int64_t spare_ns = spli_time_for_counts(s->problem);
    for (size_t i = 0; status == SPL_OK && i < sizeof tilings / sizeof *tilings && spare_ns > 0; i++) {
        spli_tiling tiling = tilings[i];
        tiling.scale *= scale;
        spli_tiling_result result;
        status = try_if_new(s, tiling, &result);
        spare_ns -= spli_planning_ns(&result);
    }
    return status;
}

/* The ideal count is too low where it is a few, since it is rounded, and for small pageable arrays, since their tiles
 * also spread over the staging threads. So a small plan gets more for as long as that gains. */
static spl_status try_more_tiles(search *s, double scale)
{
    enum { MOST_STEPS = 6 }; /* of a factor of 1.4 */
    spl_status status = SPL_OK;
    for (int step = 0, misses = 0; status == SPL_OK && step < MOST_STEPS; step++) {
        if (!spli_more_tiles_may_win(s->problem, s->found, misses))
            break;
        const int64_t best_ns = s->found->least_ns;
        spli_tiling_result result;
        scale *= 1.4;
        status = try_if_new(s, (spli_tiling){.scale = scale, .own_slices = true}, &result);
        misses = result.ns < best_ns ? 0 : misses + (result.nodes > 0);
    }
    return status;
}

/* Tiles so small that 1, 2, 4, ... of them fit in the budget. Skew lets tiles with halos take turns in the memory, but
 * the copies of the halos need room themselves. Jobs that overlap each other need no more tiles than memory does. If
 * the tiling that was known to fit is still the best, it is halved. */
static spl_status try_to_overlap(search *s, double scale)
{
    spli_tiling tiling = {.scale = scale, .tiles_in_budget = 1, .skewed = s->loops->needs_skew};
    tiling.tapered = s->found->goal && s->found->goal->tiling.tapered && !tiling.skewed;
    bool any_fits = false;
    spl_status status = try_halving(s, tiling, &any_fits);
    if (status == SPL_OK && tiling.skewed) {
        spli_tiling plain = tiling;
        plain.skewed = false;
        status = any_fits ? try_fewer_copies(s, tiling, plain) : try_halving(s, plain, &any_fits);
    }
    if (status == SPL_OK && !tiling.skewed && spli_fewer_tiles_may_win(s->found))
        status = try_halving(s, (spli_tiling){.tiles_in_budget = 1}, &any_fits);
    tiling = s->found->best ? s->found->best->recipe.tiling : tiling;
    if (status == SPL_OK && tiling.pieces && s->problem->options.order != SPL_ORDER_SERIAL)
        status = try_halving(s, spli_halved(tiling), &any_fits);
    return status;
}

static spl_status try_halving(search *s, spli_tiling tiling, bool *any_fits)
{
    spli_halving halving = spli_start_halving(&tiling, s->found);
    for (; spli_may_halve(s->problem, s->loops, &tiling, s->found); tiling = spli_halved(tiling)) {
        halving.tiles_at_once *= 2;
        if (spli_is_too_coarse(s->problem, s->loops, &tiling, s->found) ||
            !spli_is_new_tiling(s->problem, s->loops, &tiling, &s->tried))
            continue;
        spli_tiling_result result;
        const spl_status status = try_tiling(s, (spli_recipe){.tiling = tiling}, false, &result);
        *any_fits |= result.ns != INT64_MAX;
        if (status != SPL_OK || spli_halving_ends(s->problem, &halving, &result))
            return status;
    }
    return SPL_OK;
}

/* The ideal count knows nothing of the copies of halos, nor of the bands that skew adds. So the count is halved for as
 * long as that gains. If the budget still costs time, tiles with no skew get a try, since they need no copies at all.
 */
static spl_status try_fewer_copies(search *s, spli_tiling skewed, spli_tiling plain)
{
    spl_status status = SPL_OK;
    spli_tiling_result result;
    for (bool gains = true; status == SPL_OK && gains;) {
        const int64_t best_ns = s->found->least_ns;
        skewed.scale /= 2;
        status = try_if_new(s, skewed, &result);
        gains = result.ns < best_ns;
    }
    return status == SPL_OK && spli_budget_costs_time(s->found) ? try_if_new(s, plain, &result) : status;
}

/* `result` has no time and no nodes if the tiling was tried before, or cannot be afforded. */
static spl_status try_if_new(search *s, spli_tiling tiling, spli_tiling_result *result)
{
    *result = (spli_tiling_result){.ns = INT64_MAX};
    if (!spli_can_afford(s->problem, s->loops, &tiling, s->found) ||
        !spli_is_new_tiling(s->problem, s->loops, &tiling, &s->tried))
        return SPL_OK;
    return try_tiling(s, (spli_recipe){.tiling = tiling}, false, result);
}

static bool has_placed_enough(const search *s, const spli_tiling_result *result)
{
    return spli_is_placed_well(s->problem, result) || spli_meets_goal(s->found);
}

/* Whether no placer before has listed this tiling's nodes alike. It then counts as tried. */
static spl_status find_if_new_list(search *s, const spli_recipe *recipe, bool *is_new)
{
    *is_new = true;
    if (!spli_placer_at(recipe->placer)->list)
        return SPL_OK;
    spli_outcome listed;
    const spl_status status = spli_evaluate(s->evaluator, recipe, SPLI_LIST, &listed);
    for (uint32_t i = 0; i < s->list_count; i++)
        *is_new &= s->lists[i] != listed.list_hash;
    if (*is_new)
        s->lists[s->list_count++] = listed.list_hash;
    return status;
}

/* With no regard to memory. A tiling that was too slow for the goal in another budget is not built again. */
static spl_status order_tiling(search *s, const spli_recipe *recipe, spli_outcome *ordered)
{
    spli_goal *goal = recipe->whole_buffers ? NULL : s->found->goal;
    const uint32_t known = goal ? spli_find_tiling(s->problem, s->loops, &recipe->tiling, &goal->too_slow) : SPLI_NONE;
    if (known != SPLI_NONE) {
        *ordered = (spli_outcome){.ns = goal->too_slow_ns[known]};
        return SPL_OK;
    }
    const spl_status status = s->problem->options.order == SPL_ORDER_BEST
                                  ? spli_choose_ordering(s->evaluator, recipe, ordered)
                                  : spli_evaluate(s->evaluator, recipe, SPLI_ORDER, ordered);
    if (status == SPL_OK && goal && ordered->ns > goal->most_ordered_ns && goal->too_slow.count < SPLI_MOST_TILINGS) {
        goal->too_slow_ns[goal->too_slow.count] = ordered->ns;
        (void)spli_is_new_tiling(s->problem, s->loops, &recipe->tiling, &goal->too_slow);
    }
    return status;
}

/* `recipe` has the choices of the first pass alone. */
static spl_status try_tiling(search *s, spli_recipe recipe, bool last_resort, spli_tiling_result *result)
{
    spli_outcome ordered;
    spl_status status = order_tiling(s, &recipe, &ordered);
    const bool is_too_slow = s->found->goal && ordered.ns > s->found->goal->most_ordered_ns;
    *result = (spli_tiling_result){.ns = is_too_slow ? ordered.ns : INT64_MAX,
                                   .ordered_ns = ordered.ns,
                                   .nodes = ordered.nodes,
                                   .need_bytes = INT64_MAX};
    spli_placings so_far = {.order = s->problem->options.order,
                            .nodes = ordered.nodes,
                            .last_resort = last_resort,
                            .has_loops = s->problem->has_loops,
                            .is_cut = ordered.is_cut,
                            .is_reordered = ordered.recipe.ordering.count > 0};
    s->list_count = 0;
    for (uint8_t placer = 0; status == SPL_OK && placer < SPLI_PLACER_COUNT && !is_too_slow; placer++) {
        if (!spli_placer_at(placer)->is_worth_trying(&so_far) || has_placed_enough(s, result))
            continue;
        recipe.placer = placer;
        recipe.ordering = spli_placer_at(placer)->from_best_order ? ordered.recipe.ordering : (spli_ordering){0};
        status = try_placer(s, recipe, &so_far, result);
    }
    result->overflowed = !so_far.best_fits;
    result->failed = status != SPL_OK || is_too_slow;
    spli_add_findings(s->problem, &ordered, result, s->found);
    return spli_unless_planned(s->found, status);
}

static spl_status try_placer(search *s, spli_recipe recipe, spli_placings *so_far, spli_tiling_result *result)
{
    bool is_new;
    spl_status status = find_if_new_list(s, &recipe, &is_new);
    if (status != SPL_OK || !is_new)
        return status;
    spli_outcome outcome;
    status = spli_evaluate(s->evaluator, &recipe, SPLI_PLACE, &outcome);
    if (status != SPL_OK)
        return status;
    result->need_bytes = spli_min(result->need_bytes, outcome.shortage.need_bytes);
    if (!outcome.waits_for_memory) {
        so_far->declared_fits = outcome.fits;
        if (spli_placer_at(recipe.placer)->from_best_order)
            so_far->best_fits = outcome.fits;
    }
    if (!outcome.fits)
        return SPL_OK;

    const bool may_take_over = outcome.may_take_over;
    status = try_disciplines(s, recipe, &outcome, result);
    so_far->any_fits = true;
    so_far->is_rewritten = outcome.may_merge || outcome.stages;
    if (status != SPL_OK || !may_take_over || !spli_memory_holds_back(result) || has_placed_enough(s, result))
        return status;
    recipe.takes_over = true;
    status = spli_evaluate(s->evaluator, &recipe, SPLI_PLACE, &outcome);
    return status == SPL_OK && outcome.fits ? try_disciplines(s, recipe, &outcome, result) : status;
}

/* Strictly in the order of the placer's list, and then with steps passing those that wait for memory. */
static spl_status try_disciplines(search *s, spli_recipe recipe, spli_outcome *outcome, spli_tiling_result *result)
{
    result->placements++;
    spl_status status = try_rewrites(s, recipe, outcome, result);
    const bool may_pass = outcome->waits_for_memory && s->problem->options.order == SPL_ORDER_BEST;
    if (status != SPL_OK || !may_pass || has_placed_enough(s, result))
        return status;
    recipe.greedy_in_budget = true;
    status = spli_evaluate(s->evaluator, &recipe, SPLI_RESCHEDULE, outcome);
    return status == SPL_OK && outcome->recipe.greedy_in_budget ? try_rewrites(s, recipe, outcome, result) : status;
}

/* Merged and unmerged both compete, so a merge that only delays is dropped. */
static spl_status try_rewrites(search *s, spli_recipe recipe, spli_outcome *outcome, spli_tiling_result *result)
{
    recipe.greedy_staging = s->problem->options.order == SPL_ORDER_BEST;
    recipe.merged = !s->found->goal || s->found->goal->merges;
    spl_status status = recipe.merged ? try_recipe(s, &recipe, outcome, result) : SPL_OK;
    if (status != SPL_OK || (recipe.merged && !outcome->recipe.merged))
        return status;
    recipe.merged = false;
    if (!s->problem->has_pageable) {
        /* Its time is known before it is lowered, which for a large plan would add half to the host's memory. */
        status = spli_evaluate(s->evaluator, &recipe, SPLI_RESCHEDULE, outcome);
        result->ns = spli_min(result->ns, outcome->ns);
        if (status != SPL_OK || !spli_beats(outcome, s->found))
            return status;
    }
    return try_recipe(s, &recipe, outcome, result);
}

static spl_status try_recipe(search *s, const spli_recipe *recipe, spli_outcome *outcome, spli_tiling_result *result)
{
    spl_status status = spli_evaluate(s->evaluator, recipe, SPLI_REWRITE, outcome);
    if (status != SPL_OK)
        return status;
    result->ns = spli_min(result->ns, outcome->ns);
    if (!spli_beats(outcome, s->found))
        return SPL_OK;
    spl_plan *plan;
    status = spli_take_plan(s->evaluator, &plan);
    if (status == SPL_OK) {
        spl_plan_destroy(s->found->best);
        s->found->best = plan;
    }
    return status;
}
