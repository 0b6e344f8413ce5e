#include "plan/emit/prefetch.h"

#include <string.h>

#include "plan/emit/extents.h"
#include "plan/emit/overhang.h"
#include "plan/emit/retime.h"
#include "plan/model/costs.h"

enum {
    MOST_UPLOADS = 64,
    MOST_MOVES = 64, /* of those together, since they are compared in pairs */
    MOST_TRIES = 8,
    NOTABLE_GAIN = 1000, /* this fraction of the time */
};

typedef struct {
    uint32_t on_link, on_thread; /* steps; the second is SPLI_NONE unless it is staged */
    uint32_t first_move, moves;  /* among the choice's */
    uint32_t round;              /* how many copies before it on its GPU may move */
} upload;

typedef struct {
    uint32_t count, move_count, rounds;
    upload uploads[MOST_UPLOADS];
    spli_move moves[MOST_MOVES]; /* each all the way from the application's memory */
} choice;

/* Whether the step touches the memory that a copy fills. */
static bool shares_room(const spl_plan *plan, const spli_step *step, const spli_step *copy)
{
    for (const spli_move *move = &plan->moves.at[copy->first]; move < &plan->moves.at[copy->first + copy->count];
         move++)
        for (uint32_t nth = 0; nth < spli_place_count(step); nth++)
            if (spli_extents_meet(spli_nth_extent(plan, step, nth, move->to.memory),
                                  spli_extent_of_end(move, &move->to)))
                return true;
    return false;
}

static bool waits_only_for(const spl_plan *plan, const spli_step *step, spli_step_kind kind)
{
    for (uint32_t w = step->first_wait; w < step->first_wait + step->wait_count; w++)
        if (plan->steps.at[plan->waits.at[w]].kind != kind)
            return false;
    return true;
}

/* The step that stages a chunk for the link; or SPLI_NONE. */
static uint32_t find_staging(const spl_plan *plan, uint32_t on_link)
{
    const spli_step *chunk = &plan->steps.at[on_link];
    const spli_place *source = &plan->moves.at[chunk->first].from;
    for (uint32_t s = on_link; source->memory == SPLI_IN_STAGING && s-- > 0;) {
        const spli_step *step = &plan->steps.at[s];
        const spli_place *filled = step->kind == SPLI_STEP_STAGE ? &plan->moves.at[step->first].to : NULL;
        if (filled && filled->memory == SPLI_IN_STAGING && filled->at == source->at)
            return step->count == chunk->count && waits_only_for(plan, step, SPLI_STEP_H2D) ? s : SPLI_NONE;
    }
    return SPLI_NONE;
}

/* A move whose halves differ in shape is left to start from the pool, and so stays where it is. */
static spli_move whole_move(const spl_plan *plan, upload u, uint32_t nth)
{
    spli_move move = plan->moves.at[plan->steps.at[u.on_link].first + nth];
    const spli_move *staged =
        u.on_thread == SPLI_NONE ? &move : &plan->moves.at[plan->steps.at[u.on_thread].first + nth];
    if (staged->bytes == move.bytes && staged->rows == move.rows && staged->planes == move.planes)
        move.from = staged->from;
    return move;
}

/* Adds it to the choice's moves. */
static bool may_move(const spl_plan *plan, spli_move move, choice *c)
{
    if (!spli_uploads_kept_data(plan, &move) || c->move_count == MOST_MOVES)
        return false;
    for (uint32_t m = 0; m < c->move_count; m++)
        if (spli_share_source(plan, &c->moves[m], &move))
            return false;
    const bool is_known = c->move_count && c->moves[c->move_count - 1].from.buffer == move.from.buffer;
    c->moves[c->move_count++] = move;
    return is_known || spli_is_only_read(plan->program, move.from.buffer);
}

/* The chunks of one copy move together. */
static uint32_t round_of(const spl_plan *plan, const choice *c, const upload *u)
{
    const spli_step *step = &plan->steps.at[u->on_link];
    for (uint32_t i = c->count; i--;) {
        const spli_step *before = &plan->steps.at[c->uploads[i].on_link];
        if (before->stream == step->stream)
            return c->uploads[i].round + (u->on_thread == SPLI_NONE || step->task != before->task);
    }
    return 0;
}

static void consider(const spl_plan *plan, uint32_t index, choice *c)
{
    const spli_step *step = &plan->steps.at[index];
    const uint32_t moves_before = c->move_count;
    upload u = {index, find_staging(plan, index), moves_before, step->count, 0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < step->count; i++)
        ok = may_move(plan, whole_move(plan, u, i), c);
    for (uint32_t earlier = 0; ok && earlier < index; earlier++)
        ok = !shares_room(plan, &plan->steps.at[earlier], step);
    if (!ok) {
        c->move_count = moves_before;
        return;
    }
    u.round = round_of(plan, c, &u);
    c->rounds = (uint32_t)spli_max(c->rounds, u.round + 1);
    c->uploads[c->count++] = u;
}

/* On each GPU, from those that its link starts with. */
static void choose_uploads(const spl_plan *plan, choice *c)
{
    uint32_t links[SPLI_MAX_GPUS];
    memset(links, 0xff, sizeof links);
    unsigned open = (1U << spli_plan_gpu_count(plan)) - 1;
    c->count = c->move_count = c->rounds = 0;
    for (uint32_t s = 0, seen = 0; open && s < plan->steps.count && seen < MOST_UPLOADS; s++) {
        const spli_step *step = &plan->steps.at[s];
        const uint32_t gpu = spli_step_gpu(plan, step);
        if (!(open >> gpu & 1) || (step->kind != SPLI_STEP_H2D && step->stream != links[gpu]))
            continue;
        if (step->kind != SPLI_STEP_H2D || !waits_only_for(plan, step, SPLI_STEP_STAGE)) {
            open &= ~(1U << gpu);
            continue;
        }
        links[gpu] = step->stream;
        seen++;
        consider(plan, s, c);
    }
}

static bool is_notable(int64_t ns, const spl_plan *plan)
{
    return ns > plan->makespan_ns / NOTABLE_GAIN;
}

static bool may_rotate(const spl_plan *plan)
{
    const int64_t busiest_ns = spli_max(spli_busy_ns(plan, SPLI_UPLOAD), spli_busy_ns(plan, SPLI_SMS));
    if (!is_notable(plan->makespan_ns - busiest_ns, plan))
        return false;
    choice c;
    choose_uploads(plan, &c);
    return c.count;
}

static int64_t spare_bytes_of(const spli_problem *problem, const spl_plan *plan, uint32_t gpu)
{
    const int64_t resident_bytes = plan->memories.at[spli_resident_row(gpu)].bytes;
    int64_t budget_bytes = spli_budget_on(problem, gpu);
    if (resident_bytes)
        budget_bytes = (budget_bytes - resident_bytes) / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
    return (budget_bytes - plan->memories.at[spli_arena_row(gpu)].bytes) / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
}

static uint32_t upload_to_shorten(const spli_problem *problem, const spl_plan *plan, uint32_t gpu)
{
    const int64_t spare_bytes = spare_bytes_of(problem, plan, gpu);
    const int64_t saved_ns = spli_whole_ns((double)spare_bytes / spli_link_of(problem, SPLI_UP)->gb_per_s);
    const bool may_gain = is_notable(spli_min(saved_ns, plan->makespan_ns - spli_busy_ns(plan, SPLI_SMS)), plan);
    return may_gain ? spli_find_overhang(plan, gpu, spare_bytes) : SPLI_NONE;
}

/* Gives whether any GPU has one. */
static bool find_uploads_to_shorten(const spli_problem *problem, const spl_plan *plan, uint32_t *uploads)
{
    bool has_any = false;
    for (uint32_t gpu = 0; gpu < spli_plan_gpu_count(plan); gpu++) {
        uploads[gpu] = upload_to_shorten(problem, plan, gpu);
        has_any |= uploads[gpu] != SPLI_NONE;
    }
    return has_any;
}

bool spli_may_prefetch(const spli_problem *problem, const spl_plan *plan)
{
    if ((problem->is_one_off && !problem->recurs) || problem->options.depth > 1 ||
        problem->options.order != SPL_ORDER_BEST || plan->recipe.one_stream ||
        plan->streams.count > SPLI_MAX_GPU_STREAMS)
        return false;
    uint32_t uploads[SPLI_MAX_GPUS];
    return may_rotate(plan) || find_uploads_to_shorten(problem, plan, uploads);
}

/* A plan that is being rotated. The draft borrows all but three of the plan's arrays.
 *
 * The plan leaves out waits that others imply, so a step that followed a moved one must follow what that did. Each
 * moved step therefore has a row, with for each stream one more than the latest step of the draft that it followed. */
typedef struct {
    const spl_plan *plan;
    spl_plan draft;
    choice chosen;
    uint32_t *numbers; /* of each step of the plan: in the draft, or of its row */
    bool *is_moved;
    uint32_t *rows; /* with one more at the end, for the step in hand */
} rotation;

static uint32_t *row_at(const rotation *r, uint32_t row)
{
    return &r->rows[row * r->plan->streams.count];
}

static void follow(const rotation *r, uint32_t step, uint32_t *row)
{
    if (step == SPLI_NONE)
        return;
    const uint32_t stream = r->plan->steps.at[step].stream;
    if (!r->is_moved[step])
        row[stream] = (uint32_t)spli_max(row[stream], r->numbers[step] + 1);
    for (size_t t = 0; r->is_moved[step] && t < r->plan->streams.count; t++)
        row[t] = (uint32_t)spli_max(row[t], row_at(r, r->numbers[step])[t]);
}

static bool add_step(spli_step step, const uint32_t *row, spl_plan *draft)
{
    step.first_wait = (uint32_t)draft->waits.count;
    for (uint32_t t = 0; t < draft->streams.count; t++)
        if (row[t] && t != step.stream && !spli_push(&draft->waits, row[t] - 1))
            return false;
    step.wait_count = (uint16_t)(draft->waits.count - step.first_wait);
    draft->steps.at[draft->steps.count++] = step;
    return true;
}

static bool copy_other_steps(rotation *r)
{
    const spl_plan *plan = r->plan;
    uint32_t latest[SPLI_MAX_GPU_STREAMS];
    memset(latest, 0xff, sizeof latest);
    for (uint32_t s = 0, moved = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        uint32_t *row = memset(row_at(r, moved), 0, plan->streams.count * sizeof *row);
        follow(r, latest[step->stream], row);
        for (uint32_t w = step->first_wait; w < step->first_wait + step->wait_count; w++)
            follow(r, plan->waits.at[w], row);
        latest[step->stream] = s;
        r->numbers[s] = r->is_moved[s] ? moved++ : (uint32_t)r->draft.steps.count;
        if (!r->is_moved[s] && !add_step(*step, row, &r->draft))
            return false;
    }
    return true;
}

/* It waits for the last step of each stream that uses its room, and for the step before it if that `is_its_source`.
 * A thread's copy into the pool is left out there: its chunk on the link comes later. */
static bool append_copy(const spli_step *copy, bool is_its_source, spl_plan *draft)
{
    uint32_t row[SPLI_MAX_GPU_STREAMS] = {0};
    if (is_its_source)
        row[draft->steps.at[draft->steps.count - 1].stream] = (uint32_t)draft->steps.count;
    for (uint32_t s = (uint32_t)draft->steps.count; s-- > 0;) {
        const spli_step *step = &draft->steps.at[s];
        const bool may_matter = step->stream != copy->stream && step->kind != SPLI_STEP_STAGE && !row[step->stream];
        if (may_matter && shares_room(draft, step, copy))
            row[step->stream] = s + 1;
    }
    return add_step(*copy, row, draft);
}

/* Moves the chosen uploads of so many rounds. */
static bool rotate(const spli_problem *problem, rotation *r, uint32_t rounds)
{
    const upload *uploads = r->chosen.uploads, *end = uploads + r->chosen.count;
    const spli_step *steps = r->plan->steps.at;
    spl_plan *draft = &r->draft;
    for (const upload *u = uploads; u < end; u++) {
        r->is_moved[u->on_link] = u->round < rounds;
        if (u->on_thread != SPLI_NONE)
            r->is_moved[u->on_thread] = u->round < rounds;
    }
    draft->steps.count = draft->waits.count = 0;
    draft->kept.count = r->plan->kept.count;
    bool ok = copy_other_steps(r);
    for (const upload *u = uploads; ok && u < end; u++) {
        if (u->round >= rounds)
            continue;
        const bool is_staged = u->on_thread != SPLI_NONE;
        ok = (!is_staged || append_copy(&steps[u->on_thread], false, draft)) &&
             append_copy(&steps[u->on_link], is_staged, draft);
        for (uint32_t m = u->first_move; m < u->first_move + u->moves; m++)
            draft->kept.at[draft->kept.count++] = (spli_kept){.move = r->chosen.moves[m]};
    }
    return ok && spli_time_directly(problem, draft);
}

/* NULL in `best` means that no rotation gains. */
static bool find_best(const spli_problem *problem, rotation *r, spl_plan **best)
{
    choose_uploads(r->plan, &r->chosen);
    int64_t best_ns = r->plan->makespan_ns;
    for (uint32_t rounds = 0; rounds <= r->chosen.rounds && rounds <= MOST_TRIES; rounds++) {
        if (!rotate(problem, r, rounds))
            return false;
        const bool gains = rounds && r->draft.makespan_ns < best_ns - best_ns / NOTABLE_GAIN;
        if (gains || !rounds) /* else what the two ways of timing differ by could pass for a gain */
            best_ns = spli_min(best_ns, r->draft.makespan_ns);
        if (!gains)
            continue;
        spl_plan_destroy(*best);
        *best = spli_plan_copy(&r->draft, r->plan->program);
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
static spl_plan *copy_with_room_for_overhangs(const spl_plan *plan)
{
    spl_plan longer = *plan;
    longer.kept.at = copy_kept(plan, spli_plan_gpu_count(plan));
    longer.kept.count += spli_plan_gpu_count(plan);
    spl_plan *copy = longer.kept.at ? spli_plan_copy(&longer, plan->program) : NULL;
    free(longer.kept.at);
    if (copy)
        copy->kept.count = plan->kept.count;
    return copy;
}

static bool try_overhangs(const spli_problem *problem, spl_plan **plan)
{
    uint32_t shortened[SPLI_MAX_GPUS];
    if (!find_uploads_to_shorten(problem, *plan, shortened))
        return true;
    spl_plan *draft = copy_with_room_for_overhangs(*plan);
    bool ok = draft && spli_time_directly(problem, draft);
    const int64_t before_ns = ok ? spli_min(draft->makespan_ns, (*plan)->makespan_ns) : 0;
    for (uint32_t gpu = 0; ok && gpu < spli_plan_gpu_count(*plan); gpu++)
        if (shortened[gpu] != SPLI_NONE)
            spli_add_overhang(problem, shortened[gpu], spare_bytes_of(problem, *plan, gpu), draft);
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
    rotation r = {.plan = old,
                  .draft = *old,
                  .numbers = spli_allocate(old->steps.count, sizeof *r.numbers),
                  .is_moved = spli_allocate_zeroed(old->steps.count, sizeof *r.is_moved),
                  .rows = spli_allocate((2 * MOST_UPLOADS + 1) * old->streams.count, sizeof *r.rows)};
    r.draft.steps.at = spli_allocate(old->steps.count, sizeof *r.draft.steps.at);
    r.draft.kept.at = copy_kept(old, MOST_MOVES);
    memset(&r.draft.waits, 0, sizeof r.draft.waits);
    spl_plan *best = NULL;
    const bool ok =
        r.draft.steps.at && r.draft.kept.at && r.numbers && r.is_moved && r.rows && find_best(problem, &r, &best);
    free(r.draft.steps.at);
    free(r.draft.waits.at);
    free(r.draft.kept.at);
    free(r.numbers);
    free(r.is_moved);
    free(r.rows);
    if (best)
        replace(plan, best);
    return ok;
}

bool spli_prefetch(const spli_problem *problem, spl_plan **plan)
{
    return !spli_may_prefetch(problem, *plan) || (try_overhangs(problem, plan) && try_rotations(problem, plan));
}
