#include "plan/emit/prefetch.h"

#include <string.h>

#include "plan/emit/extents.h"
#include "plan/emit/overhang.h"
#include "plan/emit/retime.h"

enum {
    MOST_STEPS = 8,
    MOST_MOVES = 64,     /* of those steps together, since they are compared in pairs */
    NOTABLE_GAIN = 1000, /* this fraction of the time */
};

typedef struct {
    uint32_t stream, count;
    uint32_t steps[MOST_STEPS];
    const spli_move *moves[MOST_MOVES];
    uint32_t move_count;
} choice;

static bool shares_room(const spl_plan *plan, const spli_step *step, const spli_step *upload)
{
    for (uint32_t own = 0; own < spli_place_count(upload); own++)
        for (uint32_t nth = 0; nth < spli_place_count(step); nth++)
            if (spli_extents_meet(spli_nth_extent(plan, step, nth), spli_nth_extent(plan, upload, own)))
                return true;
    return false;
}

/* Adds it to the choice's moves. */
static bool may_move(const spl_plan *plan, const spli_move *move, choice *c)
{
    if (!spli_uploads_kept_data(plan, move) || c->move_count == MOST_MOVES)
        return false;
    for (uint32_t m = 0; m < c->move_count; m++)
        if (spli_share_source(c->moves[m], move))
            return false;
    c->moves[c->move_count++] = move;
    return spli_is_only_read(plan->program, move->from.buffer);
}

static void consider(const spl_plan *plan, uint32_t index, choice *c)
{
    const spli_step *step = &plan->steps.at[index];
    const uint32_t moves_before = c->move_count;
    bool ok = true;
    for (uint32_t i = 0; ok && i < step->count; i++)
        ok = may_move(plan, &plan->moves.at[step->first + i], c);
    for (uint32_t earlier = 0; ok && earlier < index; earlier++)
        ok = !shares_room(plan, &plan->steps.at[earlier], step);
    if (ok)
        c->steps[c->count++] = index;
    else
        c->move_count = moves_before;
}

static choice choose_uploads(const spl_plan *plan)
{
    choice c = {.stream = SPLI_NONE};
    for (uint32_t s = 0, seen = 0; s < plan->steps.count && c.count < MOST_STEPS && seen < MOST_MOVES; s++) {
        const spli_step *step = &plan->steps.at[s];
        if (step->kind != SPLI_STEP_H2D && step->stream != c.stream)
            continue;
        if (step->kind != SPLI_STEP_H2D || step->wait_count || (c.stream != SPLI_NONE && step->stream != c.stream))
            break;
        c.stream = step->stream;
        seen++;
        consider(plan, s, &c);
    }
    return c;
}

static bool is_notable(int64_t ns, const spl_plan *plan)
{
    return ns > plan->makespan_ns / NOTABLE_GAIN;
}

static bool may_rotate(const spl_plan *plan)
{
    const int64_t busiest_ns = spli_max(spli_busy_ns(plan, SPLI_UPLOAD), spli_busy_ns(plan, SPLI_SMS));
    return is_notable(plan->makespan_ns - busiest_ns, plan) && choose_uploads(plan).count;
}

static int64_t spare_bytes_of(const spl_plan *plan, int64_t arena_budget)
{
    return (arena_budget - spli_arena_bytes(plan)) / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
}

static uint32_t upload_to_shorten(const spli_problem *problem, const spl_plan *plan, int64_t spare_bytes)
{
    const int64_t saved_ns = spli_whole_ns((double)spare_bytes / problem->machine->h2d.gb_per_s);
    const bool may_gain = is_notable(spli_min(saved_ns, plan->makespan_ns - spli_busy_ns(plan, SPLI_SMS)), plan);
    return may_gain ? spli_find_overhang(plan, spare_bytes) : SPLI_NONE;
}

bool spli_may_prefetch(const spli_problem *problem, int64_t arena_budget, const spl_plan *plan)
{
    if (problem->is_one_off || problem->options.depth > 1 || problem->options.order != SPL_ORDER_BEST ||
        plan->recipe.one_stream || plan->streams.count > SPLI_MAX_GPU_STREAMS)
        return false;
    for (size_t s = 0; s < plan->streams.count; s++)
        if (spli_stream_is_thread(&plan->streams.at[s]))
            return false;
    return may_rotate(plan) || upload_to_shorten(problem, plan, spare_bytes_of(plan, arena_budget)) != SPLI_NONE;
}

/* The arrays of a draft have room for all that is added. `numbers` gets, for each old step, its new number. A wait for
 * a step that moves becomes one for the step before it on its stream, or SPLI_NONE. */
static void copy_other_steps(const spl_plan *plan, const choice *c, uint32_t *numbers, spl_plan *draft)
{
    uint32_t latest_on_link = SPLI_NONE;
    for (uint32_t s = 0, next = 0; s < plan->steps.count; s++) {
        if (next < c->count && c->steps[next] == s) {
            numbers[s] = latest_on_link;
            next++;
            continue;
        }
        spli_step step = plan->steps.at[s];
        const uint32_t first_wait = (uint32_t)draft->waits.count;
        for (uint32_t w = step.first_wait; w < step.first_wait + step.wait_count; w++)
            if (numbers[plan->waits.at[w]] != SPLI_NONE)
                draft->waits.at[draft->waits.count++] = numbers[plan->waits.at[w]];
        step.first_wait = first_wait;
        step.wait_count = (uint16_t)(draft->waits.count - first_wait);
        numbers[s] = (uint32_t)draft->steps.count;
        latest_on_link = step.stream == c->stream ? numbers[s] : latest_on_link;
        draft->steps.at[draft->steps.count++] = step;
    }
}

/* It waits for the last step of each other stream that uses its room. */
static void append_upload(spli_step upload, spl_plan *draft)
{
    bool is_followed[SPLI_MAX_GPU_STREAMS] = {false};
    is_followed[upload.stream] = true;
    upload.first_wait = (uint32_t)draft->waits.count;
    for (uint32_t s = (uint32_t)draft->steps.count; s-- > 0;) {
        const spli_step *step = &draft->steps.at[s];
        if (is_followed[step->stream] || !shares_room(draft, step, &upload))
            continue;
        is_followed[step->stream] = true;
        draft->waits.at[draft->waits.count++] = s;
        upload.wait_count++;
    }
    draft->steps.at[draft->steps.count++] = upload;
    for (uint32_t i = 0; i < upload.count; i++)
        draft->kept.at[draft->kept.count++] = (spli_kept){.move = draft->moves.at[upload.first + i]};
}

static bool rotate(const spli_problem *problem, const spl_plan *plan, const choice *c, uint32_t *numbers,
                   spl_plan *draft)
{
    draft->steps.count = draft->waits.count = 0;
    draft->kept.count = plan->kept.count;
    copy_other_steps(plan, c, numbers, draft);
    for (uint32_t i = 0; i < c->count; i++)
        append_upload(plan->steps.at[c->steps[i]], draft);
    return spli_time_directly(problem, draft);
}

/* The draft borrows all but three of the plan's arrays. NULL in `best` means that no rotation gains. */
static bool find_best(const spli_problem *problem, const spl_plan *plan, uint32_t *numbers, spl_plan *draft,
                      spl_plan **best)
{
    const choice all = choose_uploads(plan);
    choice some = all;
    int64_t best_ns = plan->makespan_ns;
    for (some.count = 0; some.count <= all.count; some.count++) {
        if (!rotate(problem, plan, &some, numbers, draft))
            return false;
        const bool gains = some.count && draft->makespan_ns < best_ns - best_ns / NOTABLE_GAIN;
        if (gains || !some.count) /* else what the two ways of timing differ by could pass for a gain */
            best_ns = spli_min(best_ns, draft->makespan_ns);
        if (!gains)
            continue;
        spl_plan_destroy(*best);
        *best = spli_plan_copy(draft, plan->program);
        if (!*best)
            return false;
    }
    return true;
}

static void replace(spl_plan **plan, spl_plan *better)
{
    spl_plan_destroy(*plan);
    *plan = better;
    better->recipe.prefetches = true;
    better->lifetimes.count = 0; /* their times no longer hold, so reports take the arena to be full throughout */
}

/* The plan's list, with room for so many more. NULL if memory runs out. */
static spli_kept *copy_kept(const spl_plan *plan, size_t more)
{
    spli_kept *kept = spli_allocate_zeroed(plan->kept.count + more, sizeof *kept);
    if (kept && plan->kept.count)
        memcpy(kept, plan->kept.at, plan->kept.count * sizeof *kept);
    return kept;
}

/* NULL if memory runs out. */
static spl_plan *copy_with_room_for_an_entry(const spl_plan *plan)
{
    spl_plan longer = *plan;
    longer.kept.at = copy_kept(plan, 1);
    longer.kept.count++;
    spl_plan *copy = longer.kept.at ? spli_plan_copy(&longer, plan->program) : NULL;
    free(longer.kept.at);
    if (copy)
        copy->kept.count--;
    return copy;
}

static bool try_overhang(const spli_problem *problem, int64_t spare_bytes, spl_plan **plan)
{
    const uint32_t upload = upload_to_shorten(problem, *plan, spare_bytes);
    if (upload == SPLI_NONE)
        return true;
    spl_plan *draft = copy_with_room_for_an_entry(*plan);
    bool ok = draft && spli_time_directly(problem, draft);
    const int64_t before_ns = ok ? spli_min(draft->makespan_ns, (*plan)->makespan_ns) : 0;
    if (ok)
        spli_add_overhang(problem, upload, spare_bytes, draft);
    ok = ok && spli_time_directly(problem, draft);
    if (ok && is_notable(before_ns - draft->makespan_ns, *plan))
        replace(plan, draft);
    else
        spl_plan_destroy(draft);
    return ok;
}

static bool try_rotations(const spli_problem *problem, spl_plan **plan)
{
    const spl_plan *old = *plan;
    if (!may_rotate(old))
        return true;
    spl_plan draft = *old, *best = NULL;
    draft.steps.at = spli_allocate(old->steps.count, sizeof *draft.steps.at);
    draft.waits.at = spli_allocate(old->waits.count + MOST_STEPS * old->streams.count, sizeof *draft.waits.at);
    draft.kept.at = copy_kept(old, MOST_MOVES);
    uint32_t *numbers = spli_allocate(old->steps.count, sizeof *numbers);
    const bool ok =
        draft.steps.at && draft.waits.at && draft.kept.at && numbers && find_best(problem, old, numbers, &draft, &best);
    free(draft.steps.at);
    free(draft.waits.at);
    free(draft.kept.at);
    free(numbers);
    if (best)
        replace(plan, best);
    return ok;
}

bool spli_prefetch(const spli_problem *problem, int64_t arena_budget, spl_plan **plan)
{
    return !spli_may_prefetch(problem, arena_budget, *plan) ||
           (try_overhang(problem, spare_bytes_of(*plan, arena_budget), plan) && try_rotations(problem, plan));
}
