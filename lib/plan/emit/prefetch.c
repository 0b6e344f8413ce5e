#include "plan/emit/prefetch.h"

#include <string.h>

#include "plan/emit/retime.h"

enum {
    MOST_STEPS = 8,
    MOST_MOVES = 64,     /* of those steps together, since they are compared in pairs */
    NOTABLE_GAIN = 1000, /* this fraction of the time */
};

typedef struct {
    int64_t low, high;
} extent;

typedef struct {
    uint32_t stream, count;
    uint32_t steps[MOST_STEPS];
    const spli_move *moves[MOST_MOVES];
    uint32_t move_count;
} choice;

static extent extent_at(const spli_place *place, int64_t bytes, int64_t rows, int64_t planes)
{
    return (extent){place->at, place->at + (planes - 1) * place->plane_pitch + (rows - 1) * place->pitch + bytes};
}

static extent extent_of(const spli_move *move, const spli_place *place)
{
    return extent_at(place, move->bytes, move->rows, move->planes);
}

static bool meet(extent a, extent b)
{
    return a.low < b.high && b.low < a.high;
}

static bool is_in_arena(const spli_place *place)
{
    return place->buffer != SPLI_NONE && place->memory == SPLI_IN_ARENA;
}

static bool touches(const spl_plan *plan, const spli_step *step, extent room)
{
    for (uint32_t i = 0; i < step->count && spli_step_has_moves(step); i++) {
        const spli_move *move = &plan->moves.at[step->first + i];
        if ((is_in_arena(&move->from) && meet(extent_of(move, &move->from), room)) ||
            (is_in_arena(&move->to) && meet(extent_of(move, &move->to), room)))
            return true;
    }
    const spli_task *task = &plan->program->tasks.at[step->task];
    for (uint32_t i = 0; i < step->count && !spli_step_has_moves(step); i++) {
        const spli_place *place = &plan->places.at[step->first + i];
        const spli_box box = spli_use_tile(&plan->program->uses.at[task->first_use + i], step->first_item, step->items);
        if (is_in_arena(place) && meet(extent_at(place, box.bytes, box.rows, box.planes), room))
            return true;
    }
    return false;
}

static bool shares_room(const spl_plan *plan, const spli_step *step, const spli_step *upload)
{
    for (const spli_move *move = &plan->moves.at[upload->first]; move < &plan->moves.at[upload->first + upload->count];
         move++)
        if (touches(plan, step, extent_of(move, &move->to)))
            return true;
    return false;
}

static bool is_written(const spli_program *program, uint32_t buffer)
{
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++)
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count && !task->empty; u++)
            if (program->uses.at[u].buffer == buffer && program->uses.at[u].mode != SPLI_IN)
                return true;
    return false;
}

/* Adds it to the choice's moves. */
static bool may_move(const spl_plan *plan, const spli_move *move, choice *c)
{
    if (!move->inferred || move->from.memory != SPLI_IN_HOST || move->to.memory != SPLI_IN_ARENA ||
        !plan->program->buffers.at[move->from.buffer].kept || c->move_count == MOST_MOVES)
        return false;
    for (uint32_t m = 0; m < c->move_count; m++) {
        const spli_move *other = c->moves[m];
        if (other->from.buffer == move->from.buffer &&
            meet(extent_of(other, &other->from), extent_of(move, &move->from)))
            return false;
    }
    c->moves[c->move_count++] = move;
    return !is_written(plan->program, move->from.buffer);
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

bool spli_may_prefetch(const spli_problem *problem, const spl_plan *plan)
{
    if (problem->is_one_off || problem->options.depth > 1 || problem->options.order != SPL_ORDER_BEST ||
        plan->recipe.one_stream || plan->streams.count > SPLI_MAX_GPU_STREAMS)
        return false;
    for (size_t s = 0; s < plan->streams.count; s++)
        if (spli_stream_is_thread(&plan->streams.at[s]))
            return false;
    const int64_t busiest_ns = spli_max(spli_busy_ns(plan, SPLI_UPLOAD), spli_busy_ns(plan, SPLI_SMS));
    return plan->makespan_ns - busiest_ns > plan->makespan_ns / NOTABLE_GAIN && choose_uploads(plan).count;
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

bool spli_prefetch(const spli_problem *problem, spl_plan **plan)
{
    const spl_plan *old = *plan;
    if (!spli_may_prefetch(problem, old))
        return true;
    spl_plan draft = *old, *best = NULL;
    draft.recipe.prefetches = true;
    draft.lifetimes.count = 0; /* their times no longer hold, so reports take the arena to be full throughout */
    draft.steps.at = spli_allocate(old->steps.count, sizeof *draft.steps.at);
    draft.waits.at = spli_allocate(old->waits.count + MOST_STEPS * old->streams.count, sizeof *draft.waits.at);
    draft.kept.at = spli_allocate(old->kept.count + MOST_MOVES, sizeof *draft.kept.at);
    uint32_t *numbers = spli_allocate(old->steps.count, sizeof *numbers);
    bool ok = draft.steps.at && draft.waits.at && draft.kept.at && numbers;
    if (ok && old->kept.count)
        memcpy(draft.kept.at, old->kept.at, old->kept.count * sizeof *old->kept.at);
    ok = ok && find_best(problem, old, numbers, &draft, &best);
    free(draft.steps.at);
    free(draft.waits.at);
    free(draft.kept.at);
    free(numbers);
    if (best) {
        spl_plan_destroy(*plan);
        *plan = best;
    }
    return ok;
}
