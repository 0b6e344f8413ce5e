#include "plan/infer/infer.h"

#include <string.h>

#include "base/error.h"
#include "base/sort.h"
#include "graph/hash.h"
#include "plan/choose/evaluate.h"
#include "plan/choose/search.h"
#include "plan/emit/issuing.h"
#include "plan/emit/prefetch.h"
#include "plan/emit/serial.h"
#include "plan/infer/expand.h"
#include "plan/infer/spill.h"

enum {
    QUICK_TASKS = 1 << 15, /* that all candidates together may plan */
    THOROUGH_TASKS = 1 << 20,
    NS_A_TASK = 4000,     /* to plan it */
    FEW_TASKS = 1 << 12,  /* so that a search which fails costs little */
    CLOSE_TO_BOUND = 200, /* within this fraction of it */
    USUALLY_SPARED = 2,
    USUAL_HALF_SLOTS = 4,
    SAFE_RESERVE_PERCENT = 25,
    NOTABLE_SAVING = 32,  /* blocks must save this fraction of the bytes */
    RESIDENTS_GAIN = 500, /* other residents must gain this fraction of the time, so that the choice is steady */
    SPILL_GAIN = 50,      /* spilling must gain this fraction, since its memory is slow to pin */
    MOST_CANDIDATES = 64,
    MANY_TASKS = 1 << 17, /* with their copies: too many to search for an order and a placer */
};

static const uint8_t reserves_percent[] = {0, 6, 12, 25, 50, 100};
static const uint8_t blocks_percent[] = {40, 25, 55, 12, 70};
static const uint8_t spared_tasks[] = {1, 4, 0, 8, 3, 16, 6, 32, 12};
static const uint8_t more_half_slots[] = {6, 8, 12, 16, 32, 64, 128};
static const uint8_t fewer_half_slots[] = {3, 2};

typedef struct {
    const spli_problem *problem;
    spli_units units;
    spli_inference all_kept; /* and all resident */
    spli_inference latest;
    uint64_t all_kept_hash;
    int64_t least_bytes[SPLI_DIRECTIONS];
    uint64_t tried[MOST_CANDIDATES]; /* hashes of their copies */
    size_t tried_count;
    int64_t planned_tasks;
    bool has_scratch, reads_are_checked;
    bool streams_kept_data;     /* whatever the budget */
    int64_t unbounded_ns;       /* 0 until it is known */
    int64_t wanted_spill_bytes; /* the least with which a candidate fitted, if that is over the bound; else 0 */
    spl_status status;          /* of the latest candidate */
    spl_plan *best;
    spli_eviction best_eviction; /* as it was proposed */
} search;

/* Two candidates with one hash are taken to be alike, which could only cost speed. */
static uint64_t hash_of(const search *s, const spli_inference *inference)
{
    const spli_inferred_copies *copies = &inference->traffic.copies;
    uint64_t sum = spli_hash_bytes(0, inference->order.at, inference->order.count * sizeof *inference->order.at);
    for (size_t u = 0; u < s->units.count; u++)
        sum += inference->fates.at[u] == SPLI_RESIDES ? spli_hash_bytes(0, &u, sizeof u) : 0;
    for (size_t c = 0; c < copies->count; c++) {
        const spli_inferred_copy *copy = &copies->at[c];
        const uint32_t numbers[] = {copy->unit, copy->task, copy->direction};
        sum += spli_hash_bytes(spli_hash_bytes(0, numbers, sizeof numbers), &copy->box, sizeof copy->box);
    }
    return sum;
}

/* No plan moves less than one that evicts nothing. Of kept data, at most the budget is there when a launch starts, and
 * at most that stays when it ends. */
static void count_least_bytes(search *s)
{
    const spli_program *program = s->problem->program;
    const spli_exact_bytes *exact = &s->all_kept.traffic.exact_bytes;
    for (int way = 0; way < SPLI_DIRECTIONS; way++)
        s->least_bytes[way] =
            spli_add_saturated(exact->others[way], spli_max(0, exact->kept[way] - spli_shared_budget(s->problem)));
    for (size_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->empty || !spli_crosses_link(spli_step_kind_of(task)))
            continue;
        int64_t *bytes = &s->least_bytes[spli_direction_of(spli_step_kind_of(task))];
        *bytes = spli_add_saturated(*bytes, spli_box_volume(&program->uses.at[task->first_use].box));
    }
}

/* The expanded program's bound counts reloads, which another plan might do without. */
static int64_t bound_without_reloads(const search *s, const spl_plan *plan)
{
    const spl_machine *machine = s->problem->machine;
    const int64_t up_ns = spli_whole_ns((double)s->least_bytes[SPLI_UP] / machine->h2d.gb_per_s);
    const int64_t down_ns = spli_whole_ns((double)s->least_bytes[SPLI_DOWN] / machine->d2h.gb_per_s);
    const int64_t work_ns = spli_max(spli_busy_ns(plan, SPLI_SMS), spli_busy_ns(plan, SPLI_HOST_THREADS));
    return spli_min(plan->lower_bound_ns, spli_max(work_ns, spli_max(up_ns, down_ns)));
}

static spl_status plan_as_it_is(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    return recipe ? spli_plan_by_recipe(problem, recipe, plan) : spli_best_plan(problem, plan);
}

static spl_status plan_with_copies(const spli_problem *problem, const spli_units *units,
                                   const spli_inference *inference, const spli_recipe *recipe, spl_plan **plan)
{
    spli_expansion expansion;
    *plan = NULL;
    spl_status status = spli_expand(problem, units, inference, &expansion);
    if (status == SPL_OK)
        status = plan_as_it_is(&expansion.problem, recipe, plan);
    if (status == SPL_OK) {
        (*plan)->serial_ns = spli_serial_ns(&expansion.problem);
        status = spli_restore_plan(&expansion, plan) ? SPL_OK : SPL_NO_MEMORY;
    }
    spli_expansion_free(&expansion);
    return status;
}

/* The way of issuing is chosen after the rotation. */
static spl_status plan_and_prefetch(const search *s, const spli_inference *inference, spli_recipe recipe,
                                    spl_plan **plan)
{
    const spli_issuing allowed = recipe.issuing;
    recipe.issuing = (spli_issuing){0};
    const spl_status status = plan_with_copies(s->problem, &s->units, inference, &recipe, plan);
    if (status != SPL_OK)
        return status;
    return spli_prefetch(s->problem, plan) && spli_choose_issuing(s->problem, allowed, *plan) ? SPL_OK : SPL_NO_MEMORY;
}

/* By one plain recipe. */
static spl_status predict_without_budget(const search *s, bool is_cut, int64_t *ns)
{
    spli_inference unbounded = s->all_kept;
    unbounded.residence.arena_bytes = INT64_MAX / 4;
    const spli_recipe recipe = {.tiling.scale = is_cut, .merged = true};
    spl_plan *plan;
    const spl_status status = plan_with_copies(s->problem, &s->units, &unbounded, &recipe, &plan);
    *ns = plan ? plan->makespan_ns : INT64_MAX;
    spl_plan_destroy(plan);
    return status;
}

/* A reload would hide that a task reads scratch which nothing wrote. So the passes first see the program with none. */
static spl_status check_reads(search *s)
{
    int64_t ns;
    const spl_status status = predict_without_budget(s, false, &ns);
    s->unbounded_ns = s->problem->has_loops ? 0 : ns;
    s->reads_are_checked = status == SPL_OK;
    return status;
}

static bool was_tried(search *s, uint64_t hash)
{
    for (size_t i = 0; i < s->tried_count; i++)
        if (s->tried[i] == hash)
            return true;
    if (s->tried_count < MOST_CANDIDATES)
        s->tried[s->tried_count++] = hash;
    return false;
}

static bool is_same_eviction(spli_eviction a, spli_eviction b)
{
    return !memcmp(&a, &b, sizeof a);
}

/* NULL if memory runs out. It lasts until the next, and may have no copies yet. */
static spli_inference *infer(search *s, spli_eviction eviction)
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

static spl_status fail_residents(const search *s, const spli_inference *inference)
{
    return spli_fail(SPL_NO_MEMORY, "the recipe keeps %lld bytes on the GPU, too many for the budget of %lld bytes",
                     (long long)inference->residence.resident_bytes, (long long)spli_shared_budget(s->problem));
}

/* Evictions are made for the order in which the tasks stand, and a search seldom finds a better one. So a very large
 * candidate is placed in that order, if it fits. */
static bool plan_plainly(const search *s, const spli_inference *inference, spl_plan **plan)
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
    return plan_with_copies(problem, &s->units, inference, &recipe, plan) == SPL_OK;
}

/* One that spills too much is planned only to learn what a refusal should ask for. */
static spl_status plan_candidate(search *s, const spli_inference *inference, const spli_recipe *recipe, spl_plan **plan)
{
    const int64_t spill_bytes = inference->spill_bytes;
    const bool spills_too_much = !spli_may_spill(s->problem, spill_bytes);
    *plan = NULL;
    if (inference->residence.arena_bytes < 0)
        return fail_residents(s, inference);
    if (spills_too_much && (s->best || (s->wanted_spill_bytes && s->wanted_spill_bytes <= spill_bytes)))
        return spli_fail_spill(s->problem, spill_bytes);
    spl_status status = spill_bytes && !s->reads_are_checked ? check_reads(s) : SPL_OK;
    s->planned_tasks += (int64_t)(s->problem->program->tasks.count + inference->traffic.copies.count);
    if (status == SPL_OK && recipe && recipe->prefetches)
        status = plan_and_prefetch(s, inference, *recipe, plan);
    else if (status == SPL_OK && (recipe || !plan_plainly(s, inference, plan)))
        status = plan_with_copies(s->problem, &s->units, inference, recipe, plan);
    if (status != SPL_OK)
        return status;
    s->reads_are_checked = true;
    if (spli_arena_bytes(*plan) > inference->residence.arena_bytes)
        return fail_residents(s, inference);
    if (!spills_too_much)
        return SPL_OK;
    s->wanted_spill_bytes = spill_bytes;
    return spli_fail_spill(s->problem, spill_bytes);
}

static bool beats(const spl_plan *plan, const spl_plan *best)
{
    int64_t margin_ns = 0;
    if (spli_resident_bytes(plan) != spli_resident_bytes(best))
        margin_ns = best->makespan_ns / RESIDENTS_GAIN;
    if (spli_spill_bytes(plan) && !spli_spill_bytes(best))
        margin_ns = best->makespan_ns / SPILL_GAIN;
    return plan->makespan_ns < best->makespan_ns - margin_ns;
}

typedef enum { REPEATS, FAILS, LOSES, WINS } verdict; /* a later one says more of a series of candidates */

/* A candidate that does not fit, or passes a limit, only fails: `status` then says why. So does a lack of host memory.
 * One that repeats another is left out, unless it is to give the refusal. */
static verdict try_candidate(search *s, spli_eviction eviction, const spli_recipe *recipe)
{
    spli_inference *inference = infer(s, eviction);
    if (!inference || !spli_infer_copies(s->problem->program, &s->units, inference)) {
        s->status = SPL_NO_MEMORY;
        return FAILS;
    }
    const uint64_t hash = hash_of(s, inference);
    if (was_tried(s, hash) && eviction.rule != SPLI_KEEP_NOTHING)
        return REPEATS;
    spl_plan *plan;
    s->status = plan_candidate(s, inference, recipe, &plan);
    if (!plan || s->status != SPL_OK || (s->best && !beats(plan, s->best))) {
        spl_plan_destroy(plan);
        return s->status == SPL_OK ? LOSES : FAILS;
    }
    spl_plan_destroy(s->best);
    s->best = plan;
    s->best_eviction = eviction;
    plan->least_bytes[SPLI_UP] = s->least_bytes[SPLI_UP];
    plan->least_bytes[SPLI_DOWN] = s->least_bytes[SPLI_DOWN];
    if (hash != s->all_kept_hash || eviction.rule == SPLI_KEEP_NOTHING)
        plan->recipe.eviction = eviction;
    if (hash != s->all_kept_hash || eviction.rule == SPLI_KEEP_NOTHING || s->streams_kept_data)
        plan->lower_bound_ns = bound_without_reloads(s, plan);
    return WINS;
}

static bool evicts(const spl_plan *plan)
{
    return plan->recipe.eviction.rule != SPLI_KEEP_ALL || plan->recipe.eviction.half_slots != SPLI_ALL_RESIDENT;
}

/* An invalid graph is so for every candidate. */
static bool goes_on(const search *s)
{
    if (!s->best)
        return s->status != SPL_INVALID;
    const bool is_held_back = evicts(s->best) || s->best->unbounded_ns;
    const int64_t gap_ns = s->best->makespan_ns - s->best->lower_bound_ns;
    const int64_t most_tasks =
        s->problem->options.effort == SPL_THOROUGH ? THOROUGH_TASKS : spli_min(QUICK_TASKS, gap_ns / NS_A_TASK);
    return is_held_back && s->planned_tasks < most_tasks && gap_ns > s->best->makespan_ns / CLOSE_TO_BOUND;
}

/* Too large to plan twice. */
static bool is_large(const spli_problem *problem)
{
    return problem->options.effort == SPL_QUICK && problem->program->tasks.count > QUICK_TASKS / 2;
}

/* Units of unequal sizes leave gaps. A large graph starts with a reserve that mostly does. */
static uint8_t least_reserve_percent(const search *s)
{
    for (size_t u = 1; is_large(s->problem) && u < s->units.count; u++)
        if (s->units.at[u].bytes != s->units.at[0].bytes)
            return SAFE_RESERVE_PERCENT;
    return 0;
}

static int64_t copied_bytes(const spli_inference *inference)
{
    int64_t bytes = 0;
    for (size_t c = 0; c < inference->traffic.copies.count; c++)
        bytes = spli_add_saturated(bytes, spli_box_volume(&inference->traffic.copies.at[c].box));
    return bytes;
}

static int64_t bytes_with(search *s, spli_eviction eviction)
{
    const spli_inference *inference = infer(s, eviction);
    return inference ? inference->tally.moved_bytes : INT64_MAX;
}

/* Each `index` is a block_percent, and each `key` the bytes that it moves. */
typedef struct {
    spli_keyed at[sizeof blocks_percent + 1];
    size_t count;
} blockings;

/* Inferring costs far less than planning, so the sizes of block are compared by their bytes first. Those that save
 * enough are listed, the best first, and the declared order is the last. */
static blockings choose_blockings(search *s, spli_eviction eviction)
{
    blockings found = {.count = 0};
    eviction.spared_tasks = 0;
    const int64_t declared_bytes = s->problem->options.order == SPL_ORDER_BEST ? bytes_with(s, eviction) : 0;
    const int64_t notable_bytes = declared_bytes - declared_bytes / NOTABLE_SAVING;
    const bool may_save = copied_bytes(&s->all_kept) < notable_bytes;
    for (size_t i = 0; may_save && i < (is_large(s->problem) ? 1 : sizeof blocks_percent); i++) {
        eviction.block_percent = blocks_percent[i];
        const int64_t bytes = bytes_with(s, eviction);
        if (bytes < notable_bytes)
            found.at[found.count++] = (spli_keyed){bytes, eviction.block_percent};
    }
    (void)spli_sort(found.at, found.count); /* any order is right */
    found.at[found.count++] = (spli_keyed){declared_bytes, 0};
    return found;
}

static spli_eviction usual_eviction(const search *s, uint8_t half_slots)
{
    return (spli_eviction){.rule = SPLI_EVICT_FARTHEST,
                           .spared_tasks = USUALLY_SPARED,
                           .reserve_percent = least_reserve_percent(s),
                           .half_slots = half_slots};
}

static bool overflows(search *s, spli_eviction eviction)
{
    const spli_inference *inference = infer(s, eviction);
    return !inference || inference->tally.overflows;
}

/* Larger and larger reserves, until one loses. */
static verdict try_reserves(search *s, spli_eviction eviction)
{
    const uint8_t least_percent = eviction.reserve_percent;
    verdict best = REPEATS, latest = REPEATS;
    for (size_t i = 0; i < sizeof reserves_percent && latest != LOSES && goes_on(s); i++) {
        eviction.reserve_percent = reserves_percent[i];
        latest = eviction.reserve_percent < least_percent ? REPEATS : try_candidate(s, eviction, NULL);
        best = latest > best ? latest : best;
    }
    return best;
}

/* Scratch spills at first only if the count says that it must. */
static verdict try_evicting(search *s, uint8_t half_slots)
{
    spli_eviction eviction = usual_eviction(s, half_slots);
    eviction.spills = s->has_scratch && overflows(s, eviction);
    eviction.block_percent = (uint8_t)choose_blockings(s, eviction).at[0].index;
    return try_reserves(s, eviction);
}

/* Tiles or another order may fit all data where the count of the units does not. */
static verdict try_residents(search *s, uint8_t half_slots)
{
    const spli_problem *problem = s->problem;
    const bool is_extreme = half_slots == SPLI_ALL_RESIDENT || half_slots == SPLI_NONE_RESIDENT;
    const bool may_keep_all = spli_planned_bytes(problem->program) <= problem->budget_bytes || problem->has_loops ||
                              (is_extreme && problem->program->tasks.count <= FEW_TASKS);
    const verdict kept = may_keep_all ? try_candidate(s, (spli_eviction){.half_slots = half_slots}, NULL) : REPEATS;
    const verdict evicted = goes_on(s) ? try_evicting(s, half_slots) : REPEATS;
    return kept > evicted ? kept : evicted;
}

/* A share of the kept data is not worth planning if it leaves the other units too little by the count. */
static verdict try_some_residents(search *s, uint8_t half_slots)
{
    spli_eviction eviction = usual_eviction(s, half_slots);
    eviction.spills = s->has_scratch;
    if (overflows(s, eviction))
        return FAILS;
    return s->latest.residence.resident_bytes ? try_residents(s, half_slots) : LOSES;
}

static int64_t fewest_bytes(search *s, spli_eviction eviction)
{
    return is_large(s->problem) ? bytes_with(s, eviction) : choose_blockings(s, eviction).at[0].key;
}

static bool has_guesses(const spli_problem *problem)
{
    for (size_t w = 0; w < problem->program->works.count; w++)
        if (spli_is_guess(problem->costs[w]))
            return true;
    return false;
}

/* A unit that is used often may gain more from a turn in the arena than another from staying. With under two slots,
 * the link waits for each task, which a wrong guess would make dear. */
static void try_shares_of_residents(search *s)
{
    spli_eviction some = usual_eviction(s, USUAL_HALF_SLOTS), none = usual_eviction(s, SPLI_NONE_RESIDENT);
    some.spills = none.spills = s->has_scratch;
    if (fewest_bytes(s, none) < fewest_bytes(s, some))
        (void)try_residents(s, SPLI_NONE_RESIDENT);
    verdict latest = goes_on(s) ? try_some_residents(s, USUAL_HALF_SLOTS) : LOSES;
    for (size_t i = 0; i < sizeof more_half_slots && latest != LOSES && goes_on(s); i++)
        latest = try_some_residents(s, more_half_slots[i]);
    const bool may_take_fewer = !s->best || !has_guesses(s->problem);
    for (size_t i = 0; i < sizeof fewer_half_slots && may_take_fewer && goes_on(s); i++)
        (void)try_some_residents(s, fewer_half_slots[i]);
    if (goes_on(s))
        (void)try_residents(s, SPLI_NONE_RESIDENT);
}

/* Changes one choice of the best candidate at a time. */
static void refine(search *s)
{
    spli_eviction next = s->best_eviction;
    if (next.rule != SPLI_EVICT_FARTHEST)
        next = usual_eviction(s, next.half_slots);
    for (size_t i = 0; i < sizeof spared_tasks && goes_on(s); i++) {
        next.spared_tasks = spared_tasks[i];
        (void)try_candidate(s, next, NULL);
    }
    next = s->best_eviction.rule == SPLI_EVICT_FARTHEST ? s->best_eviction : usual_eviction(s, next.half_slots);
    if (s->has_scratch && goes_on(s)) {
        spli_eviction other = next;
        other.spills = !next.spills;
        next = !overflows(s, other) && try_candidate(s, other, NULL) == WINS ? other : next;
    }
    next.block_percent = 0;
    const blockings blocks = goes_on(s) ? choose_blockings(s, next) : (blockings){.count = 0};
    for (size_t i = 0; i < blocks.count && goes_on(s); i++) {
        next.block_percent = (uint8_t)blocks.at[i].index;
        (void)try_candidate(s, next, NULL);
    }
}

/* Whatever has not been tried with nothing resident. The last gives the refusal. */
static void try_to_fit(search *s, uint8_t none_resident)
{
    (void)try_candidate(s, (spli_eviction){.half_slots = none_resident}, NULL);
    for (int spills = 0; spills < (s->has_scratch ? 2 : 1); spills++) {
        spli_eviction eviction = usual_eviction(s, none_resident);
        eviction.spills = spills;
        eviction.spared_tasks = spills ? 0 : USUALLY_SPARED; /* so it spills the least */
        if (!s->best && s->has_scratch)
            (void)try_reserves(s, eviction);
        eviction = (spli_eviction){.rule = SPLI_KEEP_NOTHING, .half_slots = none_resident, .spills = spills};
        if (!s->best && goes_on(s))
            (void)try_candidate(s, eviction, NULL);
    }
}

/* Whether the regions that some task needs whole are over the budget, so that no eviction can help. Of each unit, it
 * counts one region, since several may overlap. */
static bool is_hopeless(const search *s)
{
    enum { MOST_COUNTED = 16 };
    const spli_program *program = s->problem->program;
    for (size_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        const uint32_t *unit_of = s->units.unit_of + task->first_use;
        int64_t bytes = 0;
        for (uint32_t u = 0; u < task->use_count && u < MOST_COUNTED && task->work != SPLI_NONE; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            bool counts = unit_of[u] != SPLI_NONE && !use->each;
            for (uint32_t earlier = 0; earlier < u; earlier++)
                counts = counts && unit_of[earlier] != unit_of[u];
            bytes += counts ? spli_box_volume(&use->box) : 0;
        }
        if (bytes > s->problem->budget_bytes)
            return true;
    }
    return false;
}

static void try_prefetching(search *s)
{
    spli_recipe recipe = s->best->recipe;
    recipe.prefetches = true;
    recipe.issuing = SPLI_ANY_ISSUING;
    const int64_t uncut_ns = s->best->uncut_ns, unbounded_ns = s->best->unbounded_ns;
    s->tried_count = 0;
    if (try_candidate(s, s->best_eviction, &recipe) == WINS) {
        s->best->uncut_ns = uncut_ns;
        s->best->unbounded_ns = spli_min(unbounded_ns, s->best->makespan_ns);
    }
}

static void try_candidates(search *s)
{
    const spli_residence *all = &s->all_kept.residence;
    const uint8_t none_resident = all->resident_bytes ? SPLI_NONE_RESIDENT : SPLI_ALL_RESIDENT;
    const bool shares_residents = all->resident_bytes && s->problem->options.depth > 1;
    if (!shares_residents && is_hopeless(s)) {
        const spli_eviction nothing = {
            .rule = SPLI_KEEP_NOTHING, .half_slots = none_resident, .spills = s->has_scratch};
        (void)try_candidate(s, nothing, NULL);
        return;
    }
    if (all->arena_bytes >= (s->problem->has_loops ? 0 : all->slot_bytes))
        (void)try_residents(s, SPLI_ALL_RESIDENT);
    if (all->resident_bytes && goes_on(s))
        try_shares_of_residents(s);
    if (s->best && goes_on(s))
        refine(s);
    if (!s->best && goes_on(s))
        try_to_fit(s, none_resident);
    if (s->best && !is_large(s->problem) && spli_may_prefetch(s->problem, s->best))
        try_prefetching(s);
    if (!s->best && goes_on(s) && s->wanted_spill_bytes)
        s->status = spli_fail_spill(s->problem, s->wanted_spill_bytes);
}

/* For a report, spli_plan_complete() searches instead. */
static void note_time_without_budget(search *s)
{
    int64_t ns = s->unbounded_ns ? s->unbounded_ns : INT64_MAX;
    if (!s->unbounded_ns && !s->problem->explain)
        (void)predict_without_budget(s, s->problem->has_loops, &ns);
    s->best->unbounded_ns = spli_max(1, spli_min(ns, s->best->makespan_ns));
}

static bool has_scratch(const spli_program *program)
{
    for (size_t b = 0; b < program->buffers.count; b++)
        if (program->buffers.at[b].automatic && !spli_lives_on_host(&program->buffers.at[b]))
            return true;
    return false;
}

static bool streams_kept_data(const search *s)
{
    for (size_t u = 0; u < s->units.count; u++)
        if (s->problem->program->buffers.at[s->units.at[u].buffer].kept && !s->units.at[u].may_reside)
            return true;
    return false;
}

spl_status spli_infer_and_plan(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    if (!problem->program->has_automatic)
        return plan_as_it_is(problem, recipe, plan);
    search s = {.problem = problem, .has_scratch = has_scratch(problem->program), .status = SPL_NO_MEMORY};
    if (spli_find_units(problem->program, &s.units) &&
        spli_choose_evictions(problem, &s.units, (spli_eviction){0}, &s.all_kept) &&
        spli_infer_copies(problem->program, &s.units, &s.all_kept)) {
        s.all_kept_hash = hash_of(&s, &s.all_kept);
        s.streams_kept_data = streams_kept_data(&s);
        count_least_bytes(&s);
        if (recipe)
            (void)try_candidate(&s, recipe->eviction, recipe);
        else
            try_candidates(&s);
    }
    if (s.best && !recipe && evicts(s.best))
        note_time_without_budget(&s);
    spli_units_free(&s.units);
    spli_inference_free(&s.all_kept);
    spli_inference_free(&s.latest);
    *plan = s.best;
    return s.best ? SPL_OK : s.status;
}
