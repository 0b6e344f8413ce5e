#include "plan/choose/evaluate.h"

#include <string.h>

#include "base/error.h"
#include "plan/choose/caution.h"
#include "plan/choose/shortcut.h"
#include "plan/depend/dependencies.h"
#include "plan/emit/issuing.h"
#include "plan/emit/lower.h"
#include "plan/emit/merge.h"
#include "plan/emit/notes.h"
#include "plan/emit/stage.h"
#include "plan/emit/streams.h"
#include "plan/model/costs.h"
#include "plan/place/placer.h"
#include "plan/place/refusal.h"
#include "plan/tile/bands.h"
#include "plan/tile/cut.h"

/* A DAG with a schedule of it. Both are borrowed. */
typedef struct {
    const spli_dag_index *dag;
    const spli_schedule *schedule;
} scheduled;

struct spli_evaluator {
    const spli_problem *problem;
    const spli_loops *loops;
    spli_recipe asked;
    int passes_done; /* for `asked` */
    spli_outcome outcome;

    /* TILE. The search goes back and forth between two orderings, so both last as long as the tiled program. */
    spli_tiled tiled;
    spli_dag_index dag;
    spli_ordered declared, reordered;
    spli_bounds bounds;
    bool has_bounds;
    const spli_ordered *chosen; /* of those two, by spli_choose_ordering(); NULL until then */
    /* ORDER */
    const spli_ordered *ordered;
    /* LIST */
    spli_placement placement;
    /* PLACE, which fills that in */
    spli_dag_index placed_dag; /* empty if no memory is reused */
    spli_schedule strict;      /* empty unless steps may wait for memory */
    /* RESCHEDULE */
    spli_schedule greedy;
    scheduled placed;
    /* LOWER. It does not depend on the schedule, so it lasts as long as the placement. */
    spl_plan *plan;
    /* REWRITE */
    spli_rewrite rewrite; /* all zero if there is nothing to rewrite */
    spli_dag_index rewritten_dag;
    spli_schedule rewritten_schedule;
    scheduled final;
};

static spl_status unless_out_of_memory(bool ok)
{
    return ok ? SPL_OK : SPL_NO_MEMORY;
}

/* ---- TILE */

static bool same_tiles(const spli_recipe *a, const spli_recipe *b)
{
    return a->tiling.scale == b->tiling.scale && a->tiling.tiles_in_budget == b->tiling.tiles_in_budget &&
           a->tiling.pieces == b->tiling.pieces && a->tiling.every_group == b->tiling.every_group &&
           a->tiling.whole_transfers == b->tiling.whole_transfers && a->tiling.tapered == b->tiling.tapered &&
           a->tiling.skewed == b->tiling.skewed && a->tiling.private_copies == b->tiling.private_copies &&
           a->tiling.own_slices == b->tiling.own_slices && a->tiling.sampled_tiles == b->tiling.sampled_tiles &&
           a->whole_buffers == b->whole_buffers;
}

static spl_status arrange_in_bands(spli_evaluator *e)
{
    spl_status status = spli_arrange_in_bands(e->problem, &e->tiled);
    if (status == SPL_OK)
        status = spli_find_dependencies(e->problem, e->asked.whole_buffers, &e->tiled);
    if (status == SPL_OK)
        spli_drop_idle_carries(&e->tiled);
    return status;
}

static spl_status tile(spli_evaluator *e)
{
    spli_outcome *outcome = &e->outcome;
    *outcome = (spli_outcome){.recipe = {.tiling = e->asked.tiling, .whole_buffers = e->asked.whole_buffers}};
    spl_status status = spli_cut_tasks(e->problem, e->loops, &e->asked.tiling, &e->tiled);
    if (status == SPL_OK)
        status = spli_find_dependencies(e->problem, e->asked.whole_buffers, &e->tiled);
    if (status == SPL_OK && e->asked.tiling.skewed)
        status = arrange_in_bands(e);
    outcome->nodes = e->tiled.dag.nodes.count;
    outcome->is_cut = e->tiled.tiles.count > 0;
    if (status != SPL_OK)
        return status;
    int64_t bytes[SPLI_MAX_GPUS] = {0};
    for (size_t r = 0; r < e->tiled.ranges.count; r++) {
        const spli_live_range *range = &e->tiled.ranges.at[r];
        bytes[range->gpu] = spli_add_saturated(bytes[range->gpu], spli_range_room(range));
    }
    outcome->unshared_bytes = spli_fullest_bytes(e->problem, bytes);
    return unless_out_of_memory(spli_dag_index_build(&e->tiled.dag, NULL, SPLI_ALL_EDGES, &e->dag));
}

static void forget_tiles(spli_evaluator *e)
{
    spli_schedule_free(&e->declared.schedule);
    spli_schedule_free(&e->reordered.schedule);
    e->has_bounds = false;
    e->chosen = NULL;
    spli_dag_index_free(&e->dag);
    spli_tiled_free(&e->tiled);
}

/* ---- ORDER */

static bool is_same_ordering(const spli_ordering *a, const spli_ordering *b)
{
    return a->count == b->count && !memcmp(a->at, b->at, a->count * sizeof *a->at);
}

static bool same_order(const spli_recipe *a, const spli_recipe *b)
{
    return is_same_ordering(&a->ordering, &b->ordering);
}

static spl_status order(spli_evaluator *e)
{
    const spli_ordering *ordering = &e->asked.ordering;
    spli_ordered *ordered = ordering->count ? &e->reordered : &e->declared;
    if (!ordered->schedule.times || !is_same_ordering(&ordered->ordering, ordering)) {
        e->chosen = e->chosen == ordered ? NULL : e->chosen;
        spli_bounds *bounds = e->has_bounds && !ordering->count ? NULL : &e->bounds;
        if (!spli_follow_ordering(e->problem, &e->tiled, &e->dag, ordering, ordered, bounds)) {
            spli_schedule_free(&ordered->schedule);
            return SPL_NO_MEMORY;
        }
        e->has_bounds = true;
    }
    e->ordered = ordered;
    e->outcome.busiest_ns = 0;
    for (uint32_t r = 0; r < e->problem->hardware.resources.count; r++)
        e->outcome.busiest_ns = spli_max(e->outcome.busiest_ns, e->bounds.busy_ns[r]);
    e->outcome.recipe.ordering = ordered->ordering;
    return SPL_OK;
}

/* ---- LIST */

static bool same_placer(const spli_recipe *a, const spli_recipe *b)
{
    return a->placer == b->placer;
}

spli_placer_input spli_placer_input_of(const spli_evaluator *evaluator)
{
    return (spli_placer_input){evaluator->problem, &evaluator->tiled, &evaluator->dag, evaluator->ordered,
                               evaluator->asked.takes_over};
}

/* Some lists leave the joins out. */
static uint64_t hash_of_list(const spli_evaluator *e)
{
    const spli_indices *list = &e->placement.list;
    uint64_t hash = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] < e->tiled.declared_count)
            hash = (hash + list->at[i] + 1) * 0x9E3779B97F4A7C15U;
    return hash;
}

static spl_status list_nodes(spli_evaluator *e)
{
    const spli_placer_input input = spli_placer_input_of(e);
    const spli_placer *placer = spli_placer_at(e->asked.placer);
    if (placer->list && !placer->list(&input, &e->placement))
        return SPL_NO_MEMORY;
    e->outcome.recipe.placer = e->asked.placer;
    e->outcome.waits_for_memory = e->placement.list.count > 0;
    e->outcome.list_hash = hash_of_list(e);
    return SPL_OK;
}

static void forget_list(spli_evaluator *e)
{
    spli_placement_free(&e->placement);
}

/* ---- PLACE */

static bool same_taking_over(const spli_recipe *a, const spli_recipe *b)
{
    return a->takes_over == b->takes_over;
}

static const spli_dag_index *placed_dag(const spli_evaluator *e)
{
    return e->placed_dag.count ? &e->placed_dag : &e->dag;
}

static bool simulate_placed(const spli_evaluator *e, spli_discipline discipline, spli_schedule *schedule)
{
    const spli_indices *list = &e->placement.list;
    return spli_simulate(e->problem, placed_dag(e), list->at, (uint32_t)list->count, discipline, schedule);
}

static spl_status place(spli_evaluator *e)
{
    spli_placement *placement = &e->placement;
    const spli_placer_input input = spli_placer_input_of(e);
    const spli_placer *placer = spli_placer_at(e->asked.placer);
    if (!spli_placement_start(&e->tiled, placement) || !spli_place_cautiously(placer, &input, placement))
        return SPL_NO_MEMORY;
    if (!placement->fits && !placer->place(&input, placement))
        return SPL_NO_MEMORY;
    e->outcome.recipe.takes_over = e->asked.takes_over && placement->may_take_over;
    e->outcome.may_take_over = placement->may_take_over;
    e->outcome.fits = placement->fits;
    e->outcome.shortage = placement->shortage;
    e->outcome.arena_bytes = spli_placed_bytes(e->problem, placement);
    if (!placement->fits)
        return SPL_OK;
    const bool reuses = spli_count_edges(&placement->reuse, SPLI_ALL_EDGES) > 0;
    if (reuses && !spli_dag_index_build(&e->tiled.dag, &placement->reuse, SPLI_ALL_EDGES, &e->placed_dag))
        return SPL_NO_MEMORY;
    return unless_out_of_memory(!e->outcome.waits_for_memory || simulate_placed(e, SPLI_STRICT, &e->strict));
}

static void forget_plan(spli_evaluator *e)
{
    spl_plan_destroy(e->plan);
    e->plan = NULL;
}

static void forget_placement(spli_evaluator *e)
{
    forget_plan(e);
    spli_schedule_free(&e->strict);
    spli_dag_index_free(&e->placed_dag);
    spli_placement_undo(&e->placement);
}

/* ---- RESCHEDULE */

static bool same_discipline(const spli_recipe *a, const spli_recipe *b)
{
    return a->greedy_in_budget == b->greedy_in_budget;
}

static spl_status reschedule(spli_evaluator *e)
{
    const bool waits = e->outcome.waits_for_memory;
    e->placed = (scheduled){placed_dag(e), waits ? &e->strict : &e->ordered->schedule};
    if (waits && e->asked.greedy_in_budget) {
        if (!simulate_placed(e, SPLI_GREEDY, &e->greedy))
            return SPL_NO_MEMORY;
        if (spli_is_shorter(&e->greedy, &e->strict))
            e->placed.schedule = &e->greedy;
    }
    e->outcome.recipe.greedy_in_budget = e->placed.schedule == &e->greedy;
    return SPL_OK;
}

static void forget_greedy(spli_evaluator *e)
{
    spli_schedule_free(&e->greedy);
}

/* ---- LOWER */

static bool is_serial(const spli_evaluator *e)
{
    return e->problem->options.order == SPL_ORDER_SERIAL;
}

static spl_status lower(spli_evaluator *e)
{
    if (e->plan)
        return SPL_OK;
    e->plan = spli_allocate_zeroed(1, sizeof *e->plan);
    if (!e->plan || !spli_lower(e->problem, &e->tiled, &e->placement, e->plan)) {
        forget_plan(e);
        return SPL_NO_MEMORY;
    }
    bool has_small_copies = false, stages = false;
    for (uint32_t v = 0; v < e->tiled.declared_count; v++) {
        const spli_node *node = &e->tiled.dag.nodes.at[v];
        if (!spli_crosses_link(node->kind))
            continue;
        has_small_copies = has_small_copies || spli_is_overhead_bound(e->problem, &e->dag, v, e->plan->moves.at);
        stages = stages || spli_is_staged(e->problem, node);
    }
    e->outcome.may_merge = has_small_copies && !is_serial(e);
    e->outcome.stages = stages;
    return SPL_OK;
}

/* ---- REWRITE */

static bool same_rewrite(const spli_recipe *a, const spli_recipe *b)
{
    return a->merged == b->merged && a->greedy_staging == b->greedy_staging;
}

static bool simulate_rewritten(spli_evaluator *e)
{
    const uint32_t *list = e->rewrite.list.at, count = (uint32_t)e->rewrite.list.count;
    if (!spli_dag_index_build(&e->rewrite.dag, NULL, SPLI_ALL_EDGES, &e->rewritten_dag) ||
        !spli_simulate(e->problem, &e->rewritten_dag, list, count, SPLI_STRICT, &e->rewritten_schedule))
        return false;
    e->final = (scheduled){&e->rewritten_dag, &e->rewritten_schedule};
    if (!e->asked.greedy_staging || !e->outcome.stages)
        return true;
    /* Staging steps were not there when the order was chosen, so they may do better out of turn. */
    spli_schedule greedy = {0};
    uint32_t *by_urgency = spli_list_unstaging_last(&e->rewrite);
    const bool ok = by_urgency && spli_simulate(e->problem, &e->rewritten_dag, by_urgency, count, SPLI_GREEDY, &greedy);
    free(by_urgency);
    if (ok && spli_is_shorter(&greedy, &e->rewritten_schedule)) {
        spli_swap_schedules(&greedy, &e->rewritten_schedule);
        e->outcome.recipe.greedy_staging = true;
    }
    spli_schedule_free(&greedy);
    return ok;
}

static spl_status rewrite(spli_evaluator *e)
{
    spli_recipe *recipe = &e->outcome.recipe;
    const bool merges = e->asked.merged && e->outcome.may_merge;
    const bool must_rewrite = e->outcome.stages || is_serial(e);
    recipe->merged = recipe->greedy_staging = false;
    e->final = e->placed;
    if (!merges && !must_rewrite)
        return SPL_OK;
    if (!spli_rewrite_start(&e->tiled, &e->placement, e->placed.schedule, &e->rewrite))
        return SPL_NO_MEMORY;
    if (merges &&
        !spli_merge_copies(e->problem, e->placed.dag, e->placed.schedule, &e->rewrite, e->plan, &recipe->merged))
        return SPL_NO_MEMORY;
    if (!recipe->merged && !must_rewrite) {
        spli_rewrite_free(&e->rewrite);
        return SPL_OK;
    }
    const spl_status status = e->outcome.stages ? spli_stage_copies(e->problem, &e->rewrite, e->plan) : SPL_OK;
    if (status != SPL_OK)
        return status;
    if (is_serial(e) && !spli_serialize(&e->rewrite))
        return SPL_NO_MEMORY;
    return unless_out_of_memory(simulate_rewritten(e));
}

/* A rewrite only appends to the moves that lowering made. */
static void forget_rewrite(spli_evaluator *e)
{
    spli_schedule_free(&e->rewritten_schedule);
    spli_dag_index_free(&e->rewritten_dag);
    spli_rewrite_free(&e->rewrite);
    if (e->plan) {
        e->plan->moves.count = e->tiled.move_count;
        e->plan->memories.at[SPLI_IN_STAGING].bytes = 0;
    }
}

/* ---- Running the passes */

static const struct {
    bool (*has_same_choices)(const spli_recipe *a, const spli_recipe *b); /* NULL if it has none */
    spl_status (*run)(spli_evaluator *e);
    void (*forget)(spli_evaluator *e); /* what it made, even in part; NULL if it owns nothing */
} passes[SPLI_PASSES] = {
    [SPLI_TILE] = {same_tiles, tile, forget_tiles},
    [SPLI_ORDER] = {same_order, order, NULL},
    [SPLI_LIST] = {same_placer, list_nodes, forget_list},
    [SPLI_PLACE] = {same_taking_over, place, forget_placement},
    [SPLI_RESCHEDULE] = {same_discipline, reschedule, forget_greedy},
    [SPLI_LOWER] = {NULL, lower, NULL},
    [SPLI_REWRITE] = {same_rewrite, rewrite, forget_rewrite},
};

static bool has_run(const spli_evaluator *e, spli_pass pass)
{
    return e->passes_done > (int)pass;
}

/* Keeps the work of so many passes. */
static void keep_passes(spli_evaluator *e, int count)
{
    for (; e->passes_done > count; e->passes_done--)
        if (passes[e->passes_done - 1].forget)
            passes[e->passes_done - 1].forget(e);
}

static int count_shared_passes(const spli_evaluator *e, const spli_recipe *recipe)
{
    for (int pass = 0; pass < e->passes_done; pass++)
        if (passes[pass].has_same_choices && !passes[pass].has_same_choices(&e->asked, recipe))
            return pass;
    return e->passes_done;
}

static int64_t predicted_ns(const spli_evaluator *e)
{
    if (has_run(e, SPLI_REWRITE))
        return e->final.schedule->makespan_ns;
    if (has_run(e, SPLI_RESCHEDULE))
        return e->placed.schedule->makespan_ns;
    return has_run(e, SPLI_ORDER) ? e->ordered->schedule.makespan_ns : INT64_MAX;
}

spl_status spli_evaluate(spli_evaluator *evaluator, const spli_recipe *recipe, spli_pass last, spli_outcome *outcome)
{
    spli_evaluator *e = evaluator;
    keep_passes(e, (int)spli_min(count_shared_passes(e, recipe), (int)last + 1));
    e->asked = *recipe;
    spl_status status = SPL_OK;
    while (status == SPL_OK && !has_run(e, last)) {
        if (has_run(e, SPLI_PLACE) && !e->placement.fits)
            break;
        status = passes[e->passes_done++].run(e);
    }
    if (status != SPL_OK)
        keep_passes(e, e->passes_done - 1);
    e->outcome.ns = predicted_ns(e);
    *outcome = e->outcome;
    return status;
}

static bool search_order(spli_evaluator *e)
{
    spli_ordered found = {0};
    if (!spli_search_order(e->problem, &e->tiled, &e->dag, &found, &e->bounds)) {
        spli_schedule_free(&found.schedule);
        return false;
    }
    spli_ordered *kept = found.ordering.count ? &e->reordered : &e->declared;
    spli_schedule_free(&kept->schedule);
    *kept = found;
    e->has_bounds = true;
    e->chosen = kept;
    return true;
}

spl_status spli_choose_ordering(spli_evaluator *evaluator, const spli_recipe *recipe, spli_outcome *outcome)
{
    spli_evaluator *e = evaluator;
    const spl_status status = spli_evaluate(e, recipe, SPLI_TILE, outcome);
    if (status != SPL_OK)
        return status;
    if (!e->chosen && !search_order(e))
        return SPL_NO_MEMORY;
    spli_recipe chosen = *recipe;
    chosen.ordering = e->chosen->ordering;
    return spli_evaluate(e, &chosen, SPLI_ORDER, outcome);
}

/* ---- From the last schedule to a plan */

/* Merging and staging change the nodes, and so the bounds. Edges that the planner chose do not count. */
static bool find_final_bounds(const spli_evaluator *e, spli_bounds *bounds)
{
    *bounds = e->bounds;
    if (e->final.dag != &e->rewritten_dag)
        return true;
    spli_dag_index needed = {0};
    const bool has_chosen_edges = spli_count_edges(&e->rewrite.dag, SPLI_CHOSEN_EDGES) > 0;
    int64_t *tails_ns = spli_allocate(e->final.dag->count, sizeof *tails_ns);
    const bool ok =
        tails_ns && (!has_chosen_edges || spli_dag_index_build(&e->rewrite.dag, NULL, SPLI_NEEDED_EDGES, &needed));
    if (ok)
        *bounds = spli_find_bounds(e->problem, has_chosen_edges ? &needed : e->final.dag, e->final.schedule, tails_ns);
    free(tails_ns);
    spli_dag_index_free(&needed);
    return ok;
}

static bool complete_plan(const spli_evaluator *e, spl_plan *plan)
{
    const spli_problem *problem = e->problem;
    const spli_schedule *schedule = e->final.schedule;
    spli_bounds bounds;
    if (!find_final_bounds(e, &bounds) || !spli_assign_streams(problem, &e->tiled, e->final.dag, schedule, plan))
        return false;
    plan->program = spli_program_retain(problem->program);
    plan->options = problem->options;
    plan->recipe = e->outcome.recipe;
    plan->recipe.memory_share = e->asked.memory_share;
    plan->order_name = e->placement.order_name;
    plan->makespan_ns = schedule->makespan_ns;
    plan->lower_bound_ns = spli_min(bounds.least_ns, schedule->makespan_ns);
    plan->resources = problem->hardware.resources;
    memcpy(plan->busy_ns, bounds.busy_ns, sizeof plan->busy_ns);
    plan->busy_ns[problem->hardware.issuer] = schedule->issuing_ns;
    plan->longest_chain = bounds.longest_chain;
    if (problem->explain && !spli_note_lifetimes(&e->tiled, &e->rewrite, schedule, plan))
        return false;
    return spli_note_loops(problem, e->loops, plan);
}

spl_status spli_take_plan(spli_evaluator *evaluator, spl_plan **plan)
{
    spli_evaluator *e = evaluator;
    *plan = NULL;
    if (e->final.schedule->makespan_ns >= SPLI_LONGEST_NS)
        return spli_fail(
            SPL_LIMIT,
            "the plan would take over %lld years, which is the limit; check the costs and the machine's rates",
            (long long)(SPLI_LONGEST_NS / 1000000000 / 3600 / 24 / 365));
    /* Such a recipe has rivals with the same placement: unmerged, and greedy. They get a copy of what was lowered,
     * unless that is large: then few rivals are tried, and the copy would only add to the peak of memory. */
    enum { MOST_COPIED_NODES = 1 << 16 };
    const bool has_rivals =
        (e->outcome.recipe.merged || e->outcome.waits_for_memory) && e->outcome.nodes <= MOST_COPIED_NODES;
    spl_plan *lowered = has_rivals ? spli_copy_lowered(&e->tiled, e->plan) : NULL;
    const bool ok = (lowered || !has_rivals) && complete_plan(e, e->plan);
    if (ok)
        *plan = e->plan;
    else
        spl_plan_destroy(e->plan);
    e->plan = lowered;
    keep_passes(e, SPLI_LOWER);
    return unless_out_of_memory(ok);
}

spli_evaluator *spli_evaluator_create(const spli_problem *problem, const spli_loops *loops)
{
    spli_evaluator *evaluator = spli_allocate_zeroed(1, sizeof *evaluator);
    if (evaluator) {
        evaluator->problem = problem;
        evaluator->loops = loops;
    }
    return evaluator;
}

void spli_evaluator_rebudget(spli_evaluator *evaluator, const spli_problem *problem)
{
    keep_passes(evaluator, evaluator->asked.tiling.tiles_in_budget ? SPLI_TILE : SPLI_PLACE);
    evaluator->problem = problem;
}

void spli_evaluator_destroy(spli_evaluator *evaluator)
{
    if (evaluator)
        keep_passes(evaluator, 0);
    free(evaluator);
}

spl_status spli_plan_by_recipe(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    spli_loops loops;
    spli_outcome outcome = {0};
    const spli_problem in_share = spli_with_memory_share(problem, recipe->memory_share);
    problem = &in_share;
    *plan = NULL;
    const spl_status shortcut = recipe->one_stream ? spli_plan_shortcut(problem, plan) : SPL_OK;
    if (shortcut != SPL_OK || *plan)
        return shortcut;
    spli_evaluator *evaluator = spli_find_loops(problem, &loops) ? spli_evaluator_create(problem, &loops) : NULL;
    spl_status status = evaluator ? spli_evaluate(evaluator, recipe, SPLI_REWRITE, &outcome) : SPL_NO_MEMORY;
    if (status == SPL_OK && outcome.fits)
        status = spli_take_plan(evaluator, plan);
    else if (status == SPL_OK && outcome.waits_for_memory)
        status = spli_fail_budget(problem, &(spli_refusal){.shortage = outcome.shortage});
    else if (status == SPL_OK)
        status = spli_fail(SPL_NO_MEMORY, "the recipe needs more device memory than the budget of %lld bytes",
                           (long long)problem->budget_bytes);
    spli_evaluator_destroy(evaluator);
    spli_loops_free(&loops);
    if (status == SPL_OK && !spli_choose_issuing(problem, recipe->issuing, *plan)) {
        spl_plan_destroy(*plan);
        *plan = NULL;
        return SPL_NO_MEMORY;
    }
    return status;
}
