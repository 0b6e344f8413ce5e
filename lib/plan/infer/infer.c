#include "plan/infer/infer.h"

#include "base/sort.h"
#include "plan/infer/candidates.h"
#include "plan/infer/portions.h"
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
    WORTH_SPREADING = 2, /* if that moves at most this fraction more */
    PORTIONS_GAIN = 50,  /* they must gain this fraction of the time */
    NOTABLE_SAVING = 32, /* blocks must save this fraction of the bytes */
};

static const uint8_t reserves_percent[] = {0, 6, 12, 25, 50, 100};
static const uint8_t blocks_percent[] = {40, 25, 55, 12, 70};
static const uint8_t spared_tasks[] = {1, 4, 0, 8, 3, 16, 6, 32, 12};
static const uint8_t more_half_slots[] = {6, 8, 12, 16, 32, 64, 128};
static const uint8_t fewer_half_slots[] = {3, 2};

static bool evicts(const spl_plan *plan)
{
    return plan->recipe.eviction.rule != SPLI_KEEP_ALL || plan->recipe.eviction.half_slots != SPLI_ALL_RESIDENT;
}

/* To improve on this plan. */
static int64_t tasks_worth_planning(const spli_problem *problem, const spl_plan *plan)
{
    const int64_t gap_ns = plan->makespan_ns - plan->lower_bound_ns;
    const bool is_held_back = evicts(plan) || plan->unbounded_ns;
    if (!is_held_back || gap_ns <= plan->makespan_ns / CLOSE_TO_BOUND)
        return 0;
    return problem->options.effort == SPL_THOROUGH ? THOROUGH_TASKS : spli_min(QUICK_TASKS, gap_ns / NS_A_TASK);
}

/* An invalid graph is so for every candidate. */
static bool goes_on(const spli_candidates *s)
{
    if (!s->best)
        return s->status != SPL_INVALID;
    return s->planned_tasks < tasks_worth_planning(s->problem, s->best);
}

/* Too large to plan twice. */
static bool is_large(const spli_problem *problem)
{
    return problem->options.effort == SPL_QUICK && problem->program->tasks.count > QUICK_TASKS / 2;
}

/* Units of unequal sizes leave gaps. A large graph starts with a reserve that mostly does. */
static uint8_t least_reserve_percent(const spli_candidates *s)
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
        if (inference->traffic.copies.at[c].source == SPLI_NONE)
            bytes = spli_add_saturated(bytes, spli_box_volume(&inference->traffic.copies.at[c].box));
    return bytes;
}

static int64_t bytes_with(spli_candidates *s, spli_eviction eviction)
{
    const spli_inference *inference = spli_inference_for(s, eviction);
    return inference ? inference->tally.moved_bytes : INT64_MAX;
}

/* Each `index` is a block_percent, and each `key` the bytes that it moves. */
typedef struct {
    spli_keyed at[sizeof blocks_percent + 1];
    size_t count;
} blockings;

/* Inferring costs far less than planning, so the sizes of block are compared by their bytes first. Those that save
 * enough are listed, the best first, and the declared order is the last. */
static blockings choose_blockings(spli_candidates *s, spli_eviction eviction)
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

static spli_eviction usual_eviction(const spli_candidates *s, uint8_t half_slots)
{
    return (spli_eviction){.rule = SPLI_EVICT_FARTHEST,
                           .spared_tasks = USUALLY_SPARED,
                           .reserve_percent = least_reserve_percent(s),
                           .half_slots = half_slots};
}

static bool overflows(spli_candidates *s, spli_eviction eviction)
{
    const spli_inference *inference = spli_inference_for(s, eviction);
    return !inference || inference->tally.overflows;
}

/* Larger and larger reserves, until one loses. */
static spli_verdict try_reserves(spli_candidates *s, spli_eviction eviction)
{
    const uint8_t least_percent = eviction.reserve_percent;
    spli_verdict best = SPLI_REPEATS, latest = SPLI_REPEATS;
    for (size_t i = 0; i < sizeof reserves_percent && latest != SPLI_LOSES && goes_on(s); i++) {
        eviction.reserve_percent = reserves_percent[i];
        latest = eviction.reserve_percent < least_percent ? SPLI_REPEATS : spli_try_candidate(s, eviction, NULL);
        best = latest > best ? latest : best;
    }
    return best;
}

/* The other units then take turns in the room that is left: the one that was used longest ago goes first. */
static spli_eviction spread(spli_eviction eviction)
{
    eviction.spreads = true;
    eviction.spared_tasks = UINT8_MAX;
    return eviction;
}

/* Spread units are meant for the declared order, and for a graph with no resident ones to do that job. They may move
 * this fraction more. */
static bool spreading_suits(spli_candidates *s, spli_eviction eviction, int64_t fraction)
{
    const spli_inference *inference = spli_inference_for(s, eviction);
    if (!inference || eviction.block_percent || inference->residence.most_bytes)
        return false;
    const int64_t bytes = inference->tally.moved_bytes;
    eviction = spread(eviction);
    return copied_bytes(&s->all_kept) < bytes - bytes / NOTABLE_SAVING && !overflows(s, eviction) &&
           bytes_with(s, eviction) - bytes / fraction <= bytes;
}

/* Scratch spills at first only if the count says that it must. */
static spli_verdict try_evicting(spli_candidates *s, uint8_t half_slots)
{
    spli_eviction eviction = usual_eviction(s, half_slots);
    eviction.spills = s->has_scratch && overflows(s, eviction);
    eviction.block_percent = (uint8_t)choose_blockings(s, eviction).at[0].index;
    if (is_large(s->problem) && spreading_suits(s, eviction, NOTABLE_SAVING))
        eviction = spread(eviction);
    return try_reserves(s, eviction);
}

/* Tiles or another order may fit all data where the count of the units does not. */
static spli_verdict try_residents(spli_candidates *s, uint8_t half_slots)
{
    const spli_problem *problem = s->problem;
    const bool is_extreme = half_slots == SPLI_ALL_RESIDENT || half_slots == SPLI_NONE_RESIDENT;
    const bool may_keep_all = spli_planned_bytes(problem->program) <= problem->budget_bytes || problem->has_loops ||
                              (is_extreme && problem->program->tasks.count <= FEW_TASKS);
    const spli_verdict kept =
        may_keep_all ? spli_try_candidate(s, (spli_eviction){.half_slots = half_slots}, NULL) : SPLI_REPEATS;
    const spli_verdict evicted = goes_on(s) ? try_evicting(s, half_slots) : SPLI_REPEATS;
    return kept > evicted ? kept : evicted;
}

/* A share of the kept data is not worth planning if it leaves the other units too little by the count. */
static spli_verdict try_some_residents(spli_candidates *s, uint8_t half_slots)
{
    spli_eviction eviction = usual_eviction(s, half_slots);
    eviction.spills = s->has_scratch;
    if (overflows(s, eviction))
        return SPLI_FAILS;
    return s->latest.residence.most_bytes ? try_residents(s, half_slots) : SPLI_LOSES;
}

static int64_t fewest_bytes(spli_candidates *s, spli_eviction eviction)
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
static void try_shares_of_residents(spli_candidates *s)
{
    spli_eviction some = usual_eviction(s, USUAL_HALF_SLOTS), none = usual_eviction(s, SPLI_NONE_RESIDENT);
    some.spills = none.spills = s->has_scratch;
    if (fewest_bytes(s, none) < fewest_bytes(s, some))
        (void)try_residents(s, SPLI_NONE_RESIDENT);
    spli_verdict latest = goes_on(s) ? try_some_residents(s, USUAL_HALF_SLOTS) : SPLI_LOSES;
    for (size_t i = 0; i < sizeof more_half_slots && latest != SPLI_LOSES && goes_on(s); i++)
        latest = try_some_residents(s, more_half_slots[i]);
    const bool may_take_fewer = !s->best || !has_guesses(s->problem);
    for (size_t i = 0; i < sizeof fewer_half_slots && may_take_fewer && goes_on(s); i++)
        (void)try_some_residents(s, fewer_half_slots[i]);
    if (goes_on(s))
        (void)try_residents(s, SPLI_NONE_RESIDENT);
}

/* Changes one choice of the best candidate at a time. */
static void refine(spli_candidates *s)
{
    spli_eviction next = s->best_eviction;
    if (next.rule != SPLI_EVICT_FARTHEST)
        next = usual_eviction(s, next.half_slots);
    spli_eviction tight = next;
    tight.reserve_percent = least_reserve_percent(s);
    if (spreading_suits(s, tight, WORTH_SPREADING))
        (void)try_reserves(s, spread(tight));
    for (size_t i = 0; i < sizeof spared_tasks && goes_on(s); i++) {
        next.spared_tasks = spared_tasks[i];
        (void)spli_try_candidate(s, next, NULL);
    }
    const bool is_usual = s->best_eviction.rule == SPLI_EVICT_FARTHEST && !s->best_eviction.spreads;
    next = is_usual ? s->best_eviction : usual_eviction(s, next.half_slots);
    if (s->has_scratch && goes_on(s)) {
        spli_eviction other = next;
        other.spills = !next.spills;
        next = !overflows(s, other) && spli_try_candidate(s, other, NULL) == SPLI_WINS ? other : next;
    }
    next.block_percent = 0;
    const blockings blocks = goes_on(s) ? choose_blockings(s, next) : (blockings){.count = 0};
    for (size_t i = 0; i < blocks.count && goes_on(s); i++) {
        next.block_percent = (uint8_t)blocks.at[i].index;
        (void)spli_try_candidate(s, next, NULL);
    }
}

/* Whatever has not been tried with nothing resident. The last gives the refusal. */
static void try_to_fit(spli_candidates *s, uint8_t none_resident)
{
    (void)spli_try_candidate(s, (spli_eviction){.half_slots = none_resident}, NULL);
    for (int spills = 0; spills < (s->has_scratch ? 2 : 1); spills++) {
        spli_eviction eviction = usual_eviction(s, none_resident);
        eviction.spills = spills;
        eviction.spared_tasks = spills ? 0 : USUALLY_SPARED; /* so it spills the least */
        if (!s->best && s->has_scratch)
            (void)try_reserves(s, eviction);
        eviction = (spli_eviction){.rule = SPLI_KEEP_NOTHING, .half_slots = none_resident, .spills = spills};
        if (!s->best && goes_on(s))
            (void)spli_try_candidate(s, eviction, NULL);
    }
}

/* With the bytes before it that keep its alignment. */
static int64_t least_bytes_for(const spli_program *program, const spli_use *use)
{
    const spli_buffer *buffer = &program->buffers.at[use->buffer];
    if (buffer->fixed)
        return buffer->bytes;
    return (use->packed ? 0 : use->box.offset % SPLI_ALIGNMENT) + spli_box_volume(&use->box);
}

/* Of the regions that it needs whole. It counts one of each unit, since several may overlap. All but the highest fill
 * their last aligned unit. */
static int64_t least_room_of(const spli_candidates *s, const spli_task *task)
{
    enum { MOST_COUNTED = 16 };
    const spli_program *program = s->problem->program;
    const uint32_t *unit_of = s->units.unit_of + task->first_use;
    int64_t room_bytes = 0, unfilled_bytes = 0;
    for (uint32_t u = 0; u < task->use_count && u < MOST_COUNTED && task->work != SPLI_NONE; u++) {
        const spli_use *use = &program->uses.at[task->first_use + u];
        bool counts = unit_of[u] != SPLI_NONE && !use->each;
        for (uint32_t earlier = 0; earlier < u; earlier++)
            counts = counts && unit_of[earlier] != unit_of[u];
        const int64_t bytes = counts ? least_bytes_for(program, use) : 0;
        room_bytes += spli_round_up(bytes, SPLI_ALIGNMENT);
        unfilled_bytes = spli_max(unfilled_bytes, spli_round_up(bytes, SPLI_ALIGNMENT) - bytes);
    }
    return room_bytes - unfilled_bytes;
}

/* Then no eviction can help. A narrow miss is slow to refuse, so only one candidate should meet it. */
static bool is_hopeless(const spli_candidates *s)
{
    const spli_program *program = s->problem->program;
    for (size_t t = 0; t < program->tasks.count; t++)
        if (least_room_of(s, &program->tasks.at[t]) > s->problem->budget_bytes)
            return true;
    return false;
}

static void search(spli_candidates *s, uint8_t none_resident)
{
    const spli_residence *all = &s->all_kept.residence;
    if (s->problem->has_loops ? all->fits : all->leaves_a_slot)
        (void)try_residents(s, SPLI_ALL_RESIDENT);
    if (all->most_bytes && goes_on(s))
        try_shares_of_residents(s);
    if (s->best && goes_on(s))
        refine(s);
    if (!s->best && goes_on(s))
        try_to_fit(s, none_resident);
}

/* The count that called for spilling is of one order, and the placer may find another that needs none. Candidates that
 * spill lead the search away from such plans, so those get a search of their own. */
static void try_without_spilling(spli_candidates *s, uint8_t none_resident)
{
    if (!tasks_worth_planning(s->problem, s->best))
        return;
    spl_plan *first = s->best;
    const spli_eviction eviction = s->best_eviction;
    s->best = NULL;
    s->has_scratch = s->is_last_resort = false;
    s->planned_tasks = 0;
    s->tried.count = 0;
    search(s, none_resident);
    const bool stays = !s->best || spli_candidate_beats(first, s->best);
    spl_plan_destroy(stays ? s->best : first);
    s->best = stays ? first : s->best;
    s->best_eviction = stays ? eviction : s->best_eviction;
}

static void try_candidates(spli_candidates *s)
{
    const spli_residence *all = &s->all_kept.residence;
    const uint8_t none_resident = all->most_bytes ? SPLI_NONE_RESIDENT : SPLI_ALL_RESIDENT;
    const bool shares_residents = all->most_bytes && s->problem->options.depth > 1;
    const bool has_choice = s->problem->program->has_automatic || s->units.any_is_shared;
    if (!has_choice) {
        s->is_last_resort = true;
        (void)spli_try_candidate(s, s->all_kept.eviction, NULL);
        return;
    }
    if (!shares_residents && is_hopeless(s)) {
        const spli_eviction nothing = {
            .rule = SPLI_KEEP_NOTHING, .half_slots = none_resident, .spills = s->has_scratch};
        s->is_last_resort = true;
        (void)spli_try_candidate(s, nothing, NULL);
        return;
    }
    search(s, none_resident);
    if (!s->best && goes_on(s) && !s->problem->is_tentative) {
        s->is_last_resort = true;
        s->tried.count = 0;
        try_to_fit(s, none_resident);
    }
    if (s->best && s->has_spilled && s->problem->program->tasks.count <= FEW_TASKS)
        try_without_spilling(s, none_resident);
    if (s->best) {
        spli_try_other_routes(s);
        spli_try_full_effort(s);
    }
    if (s->best && !is_large(s->problem))
        spli_try_prefetching(s);
    if (!s->best && goes_on(s) && s->wanted_spill_bytes)
        s->status = spli_fail_spill(s->problem, s->wanted_spill_bytes);
}

static spl_status plan_candidates(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    spli_candidates s;
    const bool ok = spli_candidates_start(problem, &s);
    if (ok && recipe)
        (void)spli_try_candidate(&s, recipe->eviction, recipe);
    else if (ok)
        try_candidates(&s);
    if (s.best && !recipe && evicts(s.best))
        spli_note_time_without_budget(&s);
    *plan = s.best;
    spli_candidates_free(&s);
    return *plan ? SPL_OK : s.status;
}

static spl_status plan_in_portions(const spli_problem *problem, uint32_t count, const spli_recipe *recipe,
                                   spl_plan **plan)
{
    spli_portioned portioned;
    *plan = NULL;
    spl_status status = spli_cut_portions(problem, count, &portioned) ? SPL_OK : SPL_NO_MEMORY;
    if (status == SPL_OK)
        status = plan_candidates(&portioned.problem, recipe, plan);
    if (status == SPL_OK && !spli_join_portions(&portioned, plan))
        status = SPL_NO_MEMORY;
    if (status == SPL_OK)
        (*plan)->recipe.portions = count;
    spli_portioned_free(&portioned);
    return status;
}

static bool moves_more_than_needed(const spl_plan *plan)
{
    const int64_t bytes = spli_moved_bytes(plan, SPLI_UP) + spli_moved_bytes(plan, SPLI_DOWN);
    return plan->least_bytes[SPLI_UP] + plan->least_bytes[SPLI_DOWN] < bytes - bytes / NOTABLE_SAVING;
}

static void try_portions(const spli_problem *problem, spl_plan **best)
{
    const int64_t most_tasks = spli_min(tasks_worth_planning(problem, *best), QUICK_TASKS / 4);
    const uint32_t count = most_tasks && !is_large(problem) ? spli_count_portions(problem, most_tasks) : 0;
    spl_plan *rival = NULL;
    if (count && moves_more_than_needed(*best))
        (void)plan_in_portions(problem, count, NULL, &rival);
    const bool wins = rival && rival->makespan_ns < (*best)->makespan_ns - (*best)->makespan_ns / PORTIONS_GAIN;
    spl_plan_destroy(wins ? *best : rival);
    *best = wins ? rival : *best;
}

spl_status spli_infer_and_plan(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    if (!problem->program->has_automatic && problem->gpus == 1)
        return spli_plan_as_it_is(problem, recipe, plan);
    if (recipe && recipe->portions)
        return plan_in_portions(problem, recipe->portions, recipe, plan);
    const spl_status status = plan_candidates(problem, recipe, plan);
    if (*plan && !recipe)
        try_portions(problem, plan);
    return status;
}
