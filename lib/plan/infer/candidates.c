#include "plan/infer/candidates.h"

#include <string.h>

#include "base/error.h"
#include "graph/hash.h"
#include "plan/choose/evaluate.h"
#include "plan/choose/search.h"
#include "plan/emit/issuing.h"
#include "plan/emit/prefetch.h"
#include "plan/emit/serial.h"
#include "plan/infer/copies.h"
#include "plan/infer/expand.h"
#include "plan/infer/least.h"
#include "plan/infer/sharing.h"
#include "plan/infer/spill.h"

enum {
    RESIDENTS_GAIN = 500, /* other residents must gain this fraction of the time, so that the choice is steady */
    SPILL_GAIN = 50,      /* spilling must gain this fraction, since its memory is slow to pin */
    NOTABLE_RELIEF = 16,  /* another route is tried if this fraction of the time is at stake */
    FURTHER_TILINGS = 15,
    FEW_TASKS = 64,
    MANY_TASKS = 1 << 17, /* with their copies: too many to search for an order and a placer */
};

/* Two candidates with one hash are taken to be alike, which could only cost speed. */
static uint64_t hash_of(const spli_candidates *s, const spli_inference *inference)
{
    const spli_inferred_copies *copies = &inference->traffic.copies;
    uint64_t sum = spli_hash_bytes(0, inference->order.at, inference->order.count * sizeof *inference->order.at);
    for (size_t u = 0; u < s->units.count; u++)
        sum += inference->fates.at[u] == SPLI_RESIDES ? spli_hash_bytes(0, &u, sizeof u) : 0;
    for (size_t c = 0; c < copies->count; c++) {
        const spli_inferred_copy *copy = &copies->at[c];
        const uint32_t numbers[] = {copy->unit, copy->task, copy->direction + 2 * (copy->source + 1)};
        sum += spli_hash_bytes(spli_hash_bytes(0, numbers, sizeof numbers), &copy->box, sizeof copy->box);
    }
    return sum;
}

/* Of all GPUs together, one way. */
static double links_gb_per_s(const spli_problem *problem, const spli_link *link)
{
    const double sum = link->gb_per_s * problem->gpus, bound = problem->machine->host_gb_per_s;
    return problem->gpus > 1 && bound > 0 && bound < sum ? bound : sum;
}

/* The expanded program's bound counts reloads and copies between GPUs, which another plan might do without. */
static int64_t bound_without_reloads(const spli_candidates *s, const spl_plan *plan)
{
    const spl_machine *machine = s->problem->machine;
    const int64_t up_ns = spli_whole_ns((double)s->least_bytes[SPLI_UP] / links_gb_per_s(s->problem, &machine->h2d));
    const int64_t down_ns =
        spli_whole_ns((double)s->least_bytes[SPLI_DOWN] / links_gb_per_s(s->problem, &machine->d2h));
    const int64_t work_ns = spli_max(spli_busy_ns(plan, SPLI_SMS), spli_busy_ns(plan, SPLI_HOST_THREADS));
    return spli_min(plan->lower_bound_ns, spli_max(work_ns, spli_max(up_ns, down_ns)));
}

spl_status spli_plan_as_it_is(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    return recipe ? spli_plan_by_recipe(problem, recipe, plan) : spli_best_plan(problem, plan);
}

static spl_status plan_with_copies(const spli_candidates *s, const spli_inference *inference, const spli_recipe *recipe,
                                   spl_plan **plan)
{
    spli_expansion expansion;
    *plan = NULL;
    spl_status status = spli_expand(s->problem, &s->units, inference, &expansion);
    expansion.problem.is_tentative |= !s->is_last_resort;
    if (s->compares_quickly && !s->is_last_resort)
        expansion.problem.options.effort = SPL_QUICK;
    if (status == SPL_OK)
        status = spli_plan_as_it_is(&expansion.problem, recipe, plan);
    if (status == SPL_OK) {
        (*plan)->options.effort = s->problem->options.effort;
        (*plan)->serial_ns = spli_serial_ns(&expansion.problem);
        status = spli_restore_plan(&expansion, plan) ? SPL_OK : SPL_NO_MEMORY;
    }
    spli_expansion_free(&expansion);
    return status;
}

/* The way of issuing is chosen after the rotation. */
static spl_status plan_and_prefetch(const spli_candidates *s, const spli_inference *inference, spli_recipe recipe,
                                    spl_plan **plan)
{
    const spli_issuing allowed = recipe.issuing;
    recipe.issuing = (spli_issuing){0};
    const spl_status status = plan_with_copies(s, inference, &recipe, plan);
    if (status != SPL_OK)
        return status;
    const bool ok = spli_prefetch(s->problem, plan) && spli_choose_issuing(s->problem, allowed, *plan);
    return ok ? SPL_OK : SPL_NO_MEMORY;
}

/* By one plain recipe. */
static spl_status predict_without_budget(const spli_candidates *s, bool is_cut, int64_t *ns)
{
    spli_inference unbounded = s->all_kept;
    for (uint32_t gpu = 0; gpu < s->units.gpus; gpu++)
        unbounded.residence.arena_bytes[gpu] = INT64_MAX / 4;
    const spli_recipe recipe = {.tiling.scale = is_cut, .merged = true};
    spl_plan *plan;
    const spl_status status = plan_with_copies(s, &unbounded, &recipe, &plan);
    *ns = plan ? plan->makespan_ns : INT64_MAX;
    spl_plan_destroy(plan);
    return status;
}

/* A reload would hide that a task reads scratch which nothing wrote. So the passes first see the program with none. */
static spl_status check_reads(spli_candidates *s)
{
    int64_t ns;
    const spl_status status = predict_without_budget(s, false, &ns);
    s->unbounded_ns = s->problem->has_loops ? 0 : ns;
    s->reads_are_checked = status == SPL_OK;
    return status;
}

static bool is_same_eviction(spli_eviction a, spli_eviction b)
{
    return !memcmp(&a, &b, sizeof a);
}

spli_inference *spli_inference_for(spli_candidates *s, spli_eviction eviction)
{
    if (is_same_eviction(eviction, s->all_kept.eviction))
        return &s->all_kept;
    if (is_same_eviction(eviction, s->latest.eviction) ||
        spli_choose_evictions(s->problem, &s->units, eviction, &s->latest))
        return &s->latest;
    s->latest.eviction = s->all_kept.eviction;
    s->status = SPL_NO_MEMORY;
    return NULL;
}

static spl_status fail_residents(const spli_candidates *s, const spli_inference *inference)
{
    return spli_fail(SPL_NO_MEMORY, "the recipe keeps %lld bytes on the GPU, too many for the budget of %lld bytes",
                     (long long)inference->residence.most_bytes, (long long)spli_shared_budget(s->problem));
}

/* Evictions are made for the order in which the tasks stand, and a search seldom finds a better one. So a very large
 * candidate is placed in that order, if it fits. */
static bool plan_plainly(const spli_candidates *s, const spli_inference *inference, spl_plan **plan)
{
    const spli_problem *problem = s->problem;
    const bool is_very_large = problem->program->tasks.count + inference->traffic.copies.count > MANY_TASKS;
    if (!is_very_large || problem->options.effort != SPL_QUICK || problem->has_loops || !inference->evictions.count)
        return false;
    const bool may_pass = problem->options.order == SPL_ORDER_BEST;
    spli_recipe recipe = {
        .greedy_in_budget = may_pass, .merged = true, .greedy_staging = may_pass, .issuing = SPLI_ANY_ISSUING};
    while (spli_placer_at(recipe.placer) != &spli_budget_declared)
        recipe.placer++;
    return plan_with_copies(s, inference, &recipe, plan) == SPL_OK;
}

/* With loops, they are planned for several tilings. The first few count once, so that a small graph gets its search. */
static int64_t tasks_to_plan(const spli_candidates *s, const spli_inference *inference)
{
    const int64_t tasks = (int64_t)(s->problem->program->tasks.count + inference->traffic.copies.count);
    return tasks + (s->problem->has_loops ? FURTHER_TILINGS * spli_max(0, tasks - FEW_TASKS) : 0);
}

static bool keeps_to_arenas(const spl_plan *plan, const spli_residence *residence)
{
    for (uint32_t gpu = 0; gpu < spli_plan_gpu_count(plan); gpu++)
        if (plan->memories.at[spli_arena_row(gpu)].bytes > residence->arena_bytes[gpu])
            return false;
    return true;
}

/* One that spills too much is planned only to learn what a refusal should ask for. */
static spl_status plan_candidate(spli_candidates *s, const spli_inference *inference, const spli_recipe *recipe,
                                 spl_plan **plan)
{
    const int64_t spill_bytes = inference->spill_bytes;
    const bool spills_too_much = !spli_may_spill(s->problem, spill_bytes);
    *plan = NULL;
    if (!inference->residence.fits)
        return fail_residents(s, inference);
    if (spills_too_much && (s->best || (s->wanted_spill_bytes && s->wanted_spill_bytes <= spill_bytes)))
        return spli_fail_spill(s->problem, spill_bytes);
    spl_status status = spill_bytes && !s->reads_are_checked ? check_reads(s) : SPL_OK;
    s->has_spilled |= spill_bytes && inference->eviction.spills;
    s->planned_tasks += tasks_to_plan(s, inference);
    if (status == SPL_OK && recipe && recipe->prefetches)
        status = plan_and_prefetch(s, inference, *recipe, plan);
    else if (status == SPL_OK && (recipe || !plan_plainly(s, inference, plan)))
        status = plan_with_copies(s, inference, recipe, plan);
    if (status != SPL_OK)
        return status;
    s->reads_are_checked = true;
    if (!keeps_to_arenas(*plan, &inference->residence))
        return fail_residents(s, inference);
    if (!spills_too_much)
        return SPL_OK;
    s->wanted_spill_bytes = spill_bytes;
    return spli_fail_spill(s->problem, spill_bytes);
}

bool spli_candidate_beats(const spl_plan *plan, const spl_plan *best)
{
    int64_t margin_ns = 0;
    if (spli_resident_bytes(plan) != spli_resident_bytes(best))
        margin_ns = best->makespan_ns / RESIDENTS_GAIN;
    if (spli_spill_bytes(plan) && !spli_spill_bytes(best))
        margin_ns = best->makespan_ns / SPILL_GAIN;
    return plan->makespan_ns < best->makespan_ns - margin_ns;
}

spli_verdict spli_try_candidate(spli_candidates *s, spli_eviction eviction, const spli_recipe *recipe)
{
    spli_inference *inference = spli_inference_for(s, eviction);
    if (!inference || !spli_infer_copies(s->problem, &s->units, inference)) {
        s->status = SPL_NO_MEMORY;
        return SPLI_FAILS;
    }
    const uint64_t hash = hash_of(s, inference);
    if (spli_was_seen(&s->tried, hash) && eviction.rule != SPLI_KEEP_NOTHING)
        return SPLI_REPEATS;
    spl_plan *plan;
    s->status = plan_candidate(s, inference, recipe, &plan);
    if (!plan || s->status != SPL_OK || (s->best && !spli_candidate_beats(plan, s->best))) {
        spl_plan_destroy(plan);
        return s->status == SPL_OK ? SPLI_LOSES : SPLI_FAILS;
    }
    spl_plan_destroy(s->best);
    s->best = plan;
    s->best_eviction = eviction;
    plan->least_bytes[SPLI_UP] = s->least_bytes[SPLI_UP];
    plan->least_bytes[SPLI_DOWN] = s->least_bytes[SPLI_DOWN];
    if (hash != s->all_kept_hash || eviction.rule == SPLI_KEEP_NOTHING)
        plan->recipe.eviction = eviction;
    if (hash != s->all_kept_hash || eviction.rule == SPLI_KEEP_NOTHING || s->streams_kept_data ||
        s->units.any_is_shared)
        plan->lower_bound_ns = bound_without_reloads(s, plan);
    return SPLI_WINS;
}

/* Whether the uploads that the peers would save take a notable share of the launch. */
static bool peers_may_relieve(spli_candidates *s, spli_eviction eviction)
{
    const spli_problem *problem = s->problem;
    double gb_per_s = links_gb_per_s(problem, &problem->machine->h2d);
    if (spli_staging_bytes(s->best) && problem->machine->staging_gb_per_s < gb_per_s)
        gb_per_s = problem->machine->staging_gb_per_s;
    const double notable_bytes = (double)s->best->makespan_ns / NOTABLE_RELIEF * gb_per_s;
    int64_t saved_bytes = spli_moved_bytes(s->best, SPLI_UP) - s->least_bytes[SPLI_UP];
    spli_inference *inference = (double)saved_bytes > notable_bytes ? spli_inference_for(s, eviction) : NULL;
    if (!inference || !spli_infer_copies(problem, &s->units, inference))
        return false;
    saved_bytes = 0;
    for (size_t c = 0; c < inference->traffic.copies.count; c++) {
        const spli_inferred_copy *copy = &inference->traffic.copies.at[c];
        saved_bytes = spli_add_saturated(saved_bytes, copy->source == SPLI_NONE ? 0 : spli_box_volume(&copy->box));
    }
    return (double)saved_bytes > notable_bytes;
}

void spli_try_other_routes(spli_candidates *s)
{
    const spl_machine *machine = s->problem->machine;
    if (!s->units.any_is_shared || !spli_has_peer_link(s->problem))
        return;
    spli_eviction eviction = s->best_eviction;
    const bool link_may_hinder = machine->peer.gb_per_s < machine->h2d.gb_per_s &&
                                 spli_busy_ns(s->best, SPLI_PEER_LINK) > s->best->makespan_ns / NOTABLE_RELIEF;
    eviction.route = link_may_hinder ? SPLI_THROUGH_HOST : SPLI_PEERS_FIRST;
    if (link_may_hinder || peers_may_relieve(s, eviction))
        (void)spli_try_candidate(s, eviction, NULL);
}

void spli_try_full_effort(spli_candidates *s)
{
    if (!s->compares_quickly || s->is_last_resort)
        return;
    s->compares_quickly = false;
    s->tried.count = 0;
    (void)spli_try_candidate(s, s->best_eviction, NULL);
}

void spli_try_prefetching(spli_candidates *s)
{
    if (!spli_may_prefetch(s->problem, s->best))
        return;
    spli_recipe recipe = s->best->recipe;
    recipe.prefetches = true;
    recipe.issuing = SPLI_ANY_ISSUING;
    const int64_t uncut_ns = s->best->uncut_ns, unbounded_ns = s->best->unbounded_ns;
    s->tried.count = 0;
    if (spli_try_candidate(s, s->best_eviction, &recipe) == SPLI_WINS) {
        s->best->uncut_ns = uncut_ns;
        s->best->unbounded_ns = spli_min(unbounded_ns, s->best->makespan_ns);
    }
}

/* For a report, spli_plan_complete() searches instead. */
void spli_note_time_without_budget(spli_candidates *s)
{
    int64_t ns = s->unbounded_ns ? s->unbounded_ns : INT64_MAX;
    if (!s->unbounded_ns && !s->problem->explain)
        (void)predict_without_budget(s, s->problem->has_loops, &ns);
    s->best->unbounded_ns = spli_max(1, spli_min(ns, s->best->makespan_ns));
}

static bool has_scratch(const spli_program *program, const spli_units *units)
{
    for (size_t b = 0; b < program->buffers.count; b++)
        if (program->buffers.at[b].automatic && !spli_lives_on_host(&program->buffers.at[b]))
            return true;
    for (size_t u = 0; u < units->count && units->any_is_shared; u++)
        if (units->at[u].is_scratch)
            return true;
    return false;
}

static bool streams_kept_data(const spli_candidates *s)
{
    for (size_t u = 0; u < s->units.count; u++)
        if (s->problem->program->buffers.at[s->units.at[u].buffer].kept && !s->units.at[u].may_reside)
            return true;
    return false;
}

static bool keep_all(const spli_problem *problem, spli_candidates *s)
{
    *s = (spli_candidates){.problem = problem, .status = SPL_NO_MEMORY};
    if (!spli_find_units(problem->program, problem->gpus, &s->units))
        return false;
    if (problem->gpus > 1 && !spli_note_sharing(problem->program, &s->units))
        return false;
    return spli_choose_evictions(problem, &s->units, (spli_eviction){0}, &s->all_kept) &&
           spli_infer_copies(problem, &s->units, &s->all_kept);
}

/* Takes the program as one GPU would run it, with the memory of all. No plan moves less than that one must. And there a
 * read of what nothing wrote shows, which an upload from the spill area would hide. */
static bool look_as_one_gpu(spli_candidates *s)
{
    spli_problem problem = spli_with_gpus(s->problem, 1);
    problem.budget_bytes = spli_min(spli_multiply_saturated(problem.budget_bytes, s->units.gpus), INT64_MAX / 4);
    const bool checks_reads = s->units.any_is_shared && s->all_kept.spill_bytes;
    if (!checks_reads && !(s->units.any_is_shared && problem.program->has_automatic))
        return spli_count_least_bytes(&problem, &s->units, &s->all_kept.traffic.exact_bytes, s->least_bytes);
    spli_candidates one;
    bool ok = keep_all(&problem, &one) &&
              spli_count_least_bytes(&problem, &one.units, &one.all_kept.traffic.exact_bytes, s->least_bytes);
    if (ok && checks_reads) {
        const spl_status status = check_reads(&one);
        ok = s->reads_are_checked = status == SPL_OK;
        s->status = ok ? s->status : status;
    }
    spli_candidates_free(&one);
    return ok;
}

bool spli_candidates_start(const spli_problem *problem, spli_candidates *s)
{
    if (!keep_all(problem, s))
        return false;
    s->has_scratch = has_scratch(problem->program, &s->units);
    s->all_kept_hash = hash_of(s, &s->all_kept);
    s->streams_kept_data = streams_kept_data(s);
    s->compares_quickly = problem->gpus > 1 && problem->options.effort == SPL_THOROUGH;
    if (problem->gpus > 1)
        return look_as_one_gpu(s);
    return spli_count_least_bytes(problem, &s->units, &s->all_kept.traffic.exact_bytes, s->least_bytes);
}

void spli_candidates_free(spli_candidates *s)
{
    spli_units_free(&s->units);
    spli_inference_free(&s->all_kept);
    spli_inference_free(&s->latest);
}
