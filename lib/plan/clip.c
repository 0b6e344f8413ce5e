#include "plan/clip.h"

#include "plan/model/costs.h"

enum {
    VISITS_A_STEP = 4, /* walks through dropped steps may repeat each other; this keeps their sum linear */
    /* Rather less than evaluating a recipe takes with cold caches, which is what clipping saves: */
    RECIPE_PRICE_NS = 50000,
    STEP_PRICE_NS = 1000,
};

/* Steps are numbered as in the larger plan, but from 1, so that 0 is none. */
typedef struct {
    uint32_t kept_as;    /* its number in the clipped plan, likewise */
    uint32_t previous;   /* on its stream */
    uint32_t waiter;     /* a kept step that waits for it */
    uint32_t seen_by;    /* the last step whose walk came by */
    uint32_t next_visit; /* in that walk */
} step_state;

typedef struct {
    int64_t end_ns; /* in the clipped plan */
    uint32_t last;
    uint32_t needed;  /* the latest that the step in hand must follow */
    uint32_t kept_as; /* from 1 */
} stream_state;

typedef struct {
    const spl_plan *larger;
    const spli_problem *problem;
    spli_problem larger_problem;
    spl_plan *plan;
    int64_t *ends; /* of each buffer */
    stream_state *streams;
    step_state *steps;
    int64_t visits_left;
    int64_t larger_ns[SPLI_MAX_RESOURCES], kept_ns[SPLI_MAX_RESOURCES]; /* the sums of each one's steps */
} clipper;

/* Copied halos do not show which bytes they hold. The options ask for a tile count, or for a plan worth its price. */
bool spli_may_clip(const spl_plan *plan)
{
    const spl_options *options = &plan->options;
    const bool copies_halos = plan->recipe.tiling.skewed || plan->recipe.tiling.private_copies;
    return !copies_halos && !plan->recipe.one_stream && !plan->lifetimes.count && options->tiles <= 1 &&
           options->depth <= 1 && options->effort == SPL_QUICK && !plan->program->has_automatic &&
           plan->machine.gpus == 1;
}

/* ---- Whether the program is a prefix of the larger one */

static spli_box touched_box(const spli_program *program, uint32_t task, uint32_t use)
{
    const spli_work *work = spli_work_of(program, task);
    return spli_use_tile(&program->uses.at[program->tasks.at[task].first_use + use], 0, work ? work->items : 0);
}

static bool stops_at(const spli_box *box, const spli_box *larger, int64_t end)
{
    if (box->offset != larger->offset || box->pitch != larger->pitch || box->plane_pitch != larger->plane_pitch ||
        box->bytes > larger->bytes || box->rows > larger->rows || box->planes > larger->planes)
        return false;
    return spli_box_volume(box) == spli_box_volume(larger) ||
           (spli_box_volume(box) && spli_box_end(box) == end && spli_box_is_contiguous(box) &&
            spli_box_is_contiguous(larger));
}

static bool is_prefix(const spli_program *program, const spli_program *larger, int64_t *ends)
{
    bool is = true;
    for (size_t b = 0; b < program->buffers.count; b++)
        is = is && program->buffers.at[b].bytes <= larger->buffers.at[b].bytes;
    for (size_t w = 0; w < program->works.count; w++)
        is = is && program->works.at[w].items <= larger->works.at[w].items;
    for (int has_ends = 0; has_ends < 2; has_ends++)
        for (uint32_t t = 0; is && t < program->tasks.count; t++)
            for (uint32_t u = 0; is && u < program->tasks.at[t].use_count; u++) {
                const spli_box box = touched_box(program, t, u);
                int64_t *end = &ends[program->uses.at[program->tasks.at[t].first_use + u].buffer];
                if (has_ends) {
                    const spli_box larger_box = touched_box(larger, t, u);
                    is = stops_at(&box, &larger_box, *end);
                } else if (spli_box_volume(&box)) {
                    *end = spli_max(*end, spli_box_end(&box));
                }
            }
    return is;
}

/* ---- Shortening a step */

static const spli_use *first_use_of(const spli_program *program, uint32_t task)
{
    return &program->uses.at[program->tasks.at[task].first_use];
}

/* How far into its copy or fill a move starts; -1 if it does not show. Only a place in the application's memory counts
 * from its buffer's start. The link's half of a staged chunk has none, but its moves follow those of the thread's. */
static int64_t start_in_task(const spl_plan *plan, const spli_step *step, const spli_move *move)
{
    const spli_use *ends = first_use_of(plan->program, move->task);
    if (move->bytes == spli_box_volume(&ends->box))
        return 0;
    if (spli_crosses_link(step->kind) && (move->from.memory == SPLI_IN_STAGING || move->to.memory == SPLI_IN_STAGING))
        move -= step->count;
    if (step->kind != SPLI_STEP_FILL && !spli_is_owned(spli_memory_of(plan, &move->from)))
        return move->from.at - ends[0].box.offset;
    const spli_use *to = &ends[step->kind != SPLI_STEP_FILL];
    return spli_is_owned(spli_memory_of(plan, &move->to)) ? -1 : move->to.at - to->box.offset;
}

static int64_t scaled(int64_t value, int64_t part, int64_t whole)
{
    return part == whole || !whole ? value : (int64_t)((double)value * (double)part / (double)whole);
}

/* A move of which nothing is left gets 0 bytes. False for one that is merged with others, has rows, or lies nowhere
 * that shows. */
static bool shorten_moves(const clipper *c, const spli_step *step, int64_t *ns)
{
    for (uint32_t m = step->first; m < step->first + step->count; m++) {
        const spli_move *move = &c->larger->moves.at[m];
        const int64_t bytes = spli_box_volume(&first_use_of(c->plan->program, move->task)->box);
        if (bytes == spli_box_volume(&first_use_of(c->larger->program, move->task)->box))
            continue;
        const int64_t start = move->rows * move->planes == 1 ? start_in_task(c->larger, step, move) : -1;
        if (start >= 0 && start + move->bytes <= bytes)
            continue;
        if (start < 0 || step->count > 1)
            return false;
        c->plan->moves.at[m].bytes = spli_max(0, bytes - start);
        int64_t fixed_ns = step->kind == SPLI_STEP_STAGE ? 0 : c->problem->gap_ns;
        if (spli_crosses_link(step->kind))
            fixed_ns = c->problem->latency_ns[spli_direction_of(step->kind)];
        fixed_ns = spli_min(fixed_ns, *ns);
        *ns = fixed_ns + scaled(*ns - fixed_ns, c->plan->moves.at[m].bytes, move->bytes);
    }
    return true;
}

static int64_t price_ns(const spli_problem *problem, const spli_step *step)
{
    spli_node node = {.task = step->task, .kind = step->kind};
    spli_price_work(problem, &node, step->items ? step->items : INT64_MAX);
    return node.ns;
}

/* False if nothing is left of it. Its cost may have changed even if its items have not. */
static bool shorten_work(const clipper *c, spli_step *step, int64_t *ns)
{
    const int64_t larger_ns = price_ns(&c->larger_problem, step);
    if (step->items) {
        step->items = spli_min(step->items, spli_work_of(c->plan->program, step->task)->items - step->first_item);
        if (step->items <= 0)
            return false;
    }
    *ns = scaled(*ns, price_ns(c->problem, step), larger_ns);
    return true;
}

/* ---- Keeping the order */

static const spli_step *larger_step(const clipper *c, uint32_t number)
{
    return &c->larger->steps.at[number - 1];
}

/* Predecessor 0 is the step before it on its stream, if any. The others are those that it waits for. */
static uint32_t predecessor(const clipper *c, uint32_t number, uint32_t which)
{
    return which ? c->larger->waits.at[larger_step(c, number)->first_wait + which - 1] + 1 : c->steps[number].previous;
}

/* Walks back through dropped steps, and notes on each stream the latest kept one that it meets. */
static void find_needed(clipper *c, uint32_t number)
{
    for (uint32_t visit = number; visit; c->visits_left--) {
        const uint32_t from = visit;
        visit = c->steps[from].next_visit;
        for (uint32_t p = 0; p <= larger_step(c, from)->wait_count; p++) {
            const uint32_t earlier = predecessor(c, from, p);
            step_state *state = &c->steps[earlier];
            if (state->kept_as) {
                uint32_t *needed = &c->streams[larger_step(c, earlier)->stream].needed;
                *needed = earlier > *needed ? earlier : *needed;
            } else if (earlier && state->seen_by != number) {
                state->seen_by = number;
                state->next_visit = visit;
                visit = earlier;
            }
        }
    }
}

static bool add_wait(clipper *c, uint32_t number, uint32_t earlier)
{
    spli_indices *waits = &c->plan->waits;
    if (waits->count == waits->capacity)
        return false;
    waits->at[waits->count++] = c->steps[earlier].kept_as - 1;
    c->steps[earlier].waiter = number;
    return true;
}

/* A wait is needless if a step that is followed anyway has it too. */
static bool inherit_waits(clipper *c, uint32_t number)
{
    const uint32_t own = larger_step(c, number)->stream;
    for (size_t t = 0; t < c->larger->streams.count; t++)
        c->streams[t].needed = 0;
    find_needed(c, number);
    for (size_t t = 0; t < c->larger->streams.count; t++) {
        const uint32_t earlier = c->streams[t].needed;
        const uint32_t waiter = c->steps[earlier].waiter;
        const bool is_implied = waiter && waiter <= c->streams[larger_step(c, waiter)->stream].needed;
        if (earlier && t != own && !is_implied && !add_wait(c, number, earlier))
            return false;
    }
    return c->visits_left >= 0;
}

/* Gives the step its waits and its times, and appends it. */
static bool keep_step(clipper *c, uint32_t number, spli_step step, int64_t ns)
{
    spl_plan *plan = c->plan;
    int64_t was_ready_ns = 0;
    bool follows_dropped = false;
    for (uint32_t p = !c->steps[number].previous; p <= step.wait_count; p++) {
        const uint32_t earlier = predecessor(c, number, p);
        was_ready_ns = spli_max(was_ready_ns, larger_step(c, earlier)->end_ns);
        follows_dropped |= !c->steps[earlier].kept_as;
    }
    step.first_wait = (uint32_t)plan->waits.count;
    if (follows_dropped && !inherit_waits(c, number))
        return false;
    for (uint32_t p = 1; !follows_dropped && p <= step.wait_count; p++)
        if (!add_wait(c, number, predecessor(c, number, p)))
            return false;
    step.wait_count = (uint16_t)(plan->waits.count - step.first_wait);

    stream_state *stream = &c->streams[step.stream];
    int64_t ready_ns = stream->end_ns;
    for (size_t w = step.first_wait; w < plan->waits.count; w++)
        ready_ns = spli_max(ready_ns, plan->steps.at[plan->waits.at[w]].end_ns);
    step.start_ns = ready_ns + spli_max(0, step.start_ns - was_ready_ns);
    step.end_ns = stream->end_ns = step.start_ns + ns;
    stream->kept_as = 1;
    plan->makespan_ns = spli_max(plan->makespan_ns, step.end_ns);
    plan->steps.at[plan->steps.count++] = step;
    c->steps[number].kept_as = (uint32_t)plan->steps.count;
    return true;
}

static bool clip_steps(clipper *c)
{
    c->plan->steps.count = c->plan->waits.count = 0;
    c->plan->makespan_ns = 0;
    for (uint32_t number = 1; number <= c->larger->steps.count; number++) {
        spli_step step = *larger_step(c, number);
        const uint8_t resource = c->problem->hardware.resource_for[0][step.kind];
        int64_t ns = step.end_ns - step.start_ns;
        c->larger_ns[resource] += ns;
        c->steps[number].previous = c->streams[step.stream].last;
        c->streams[step.stream].last = number;
        const bool has_moves = spli_step_has_moves(&step);
        if (has_moves && !shorten_moves(c, &step, &ns))
            return false;
        if (has_moves ? !c->plan->moves.at[step.first].bytes : !shorten_work(c, &step, &ns))
            continue;
        c->kept_ns[resource] += ns;
        if (!keep_step(c, number, step, ns))
            return false;
    }
    return true;
}

static void drop_idle_streams(const clipper *c)
{
    spl_plan *plan = c->plan;
    plan->streams.count = 0;
    for (size_t t = 0; t < c->larger->streams.count; t++)
        if (c->streams[t].kept_as) {
            plan->streams.at[plan->streams.count++] = c->larger->streams.at[t];
            c->streams[t].kept_as = (uint32_t)plan->streams.count;
        }
    for (size_t s = 0; plan->streams.count < c->larger->streams.count && s < plan->steps.count; s++)
        plan->steps.at[s].stream = c->streams[plan->steps.at[s].stream].kept_as - 1;
}

/* ---- What is reported */

/* `tiles` has a zero for each task. */
static void note_loops(spl_plan *plan, uint32_t *tiles)
{
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        tiles[step->task] += step->items > 0;
    for (spli_loop_note *note = plan->loops.at; note < plan->loops.at + plan->loops.count; note++)
        if (note->tiles > 1)
            *note = (spli_loop_note){note->task, tiles[note->task], SPLI_TILES_CLIPPED, false};
}

/* Gives what a plan of its own is taken to need: the larger one's time, in proportion to the busiest engine's load. */
static int64_t note_times(const clipper *c)
{
    spl_plan *plan = c->plan;
    const spl_plan *larger = c->larger;
    const uint8_t issuer = c->problem->hardware.issuer;
    int64_t load_ns = 0, larger_load_ns = 0;
    for (uint32_t r = 0; r < plan->resources.count; r++) {
        if (r == issuer)
            continue;
        plan->busy_ns[r] = scaled(larger->busy_ns[r], c->kept_ns[r], c->larger_ns[r]);
        load_ns = spli_max(load_ns, plan->busy_ns[r]);
        larger_load_ns = spli_max(larger_load_ns, larger->busy_ns[r]);
    }
    plan->busy_ns[issuer] = scaled(larger->busy_ns[issuer], (int64_t)plan->steps.count, (int64_t)larger->steps.count);
    plan->lower_bound_ns = spli_min(load_ns, plan->makespan_ns);
    plan->first_ns = scaled(plan->makespan_ns, larger->first_ns, larger->makespan_ns);
    plan->direct_ns = scaled(plan->makespan_ns, larger->direct_ns, larger->makespan_ns);
    plan->longest_chain = (spli_chain){0};
    plan->uncut_ns = 0;
    return scaled(larger->makespan_ns, load_ns, larger_load_ns);
}

static bool clip(clipper *c, uint32_t *tiles)
{
    if (!clip_steps(c))
        return false;
    drop_idle_streams(c);
    note_loops(c->plan, tiles);
    const int64_t loss_ns = c->plan->makespan_ns - note_times(c);
    return loss_ns <= RECIPE_PRICE_NS + STEP_PRICE_NS * (int64_t)c->plan->steps.count;
}

spl_plan *spli_clip_plan(const spl_plan *larger, const spli_cost *larger_costs, const spli_problem *problem)
{
    const spli_program *program = problem->program;
    const size_t buffers = program->buffers.count, streams = larger->streams.count, steps = larger->steps.count + 1;
    clipper c = {.larger = larger,
                 .problem = problem,
                 .larger_problem = *problem,
                 .visits_left = VISITS_A_STEP * (int64_t)steps};
    c.larger_problem.program = larger->program;
    c.larger_problem.costs = larger_costs;
    c.ends = spli_allocate_zeroed(1, buffers * sizeof *c.ends + streams * sizeof *c.streams + steps * sizeof *c.steps +
                                         program->tasks.count * sizeof(uint32_t));
    if (!c.ends)
        return NULL;
    c.streams = (stream_state *)(c.ends + buffers);
    c.steps = (step_state *)(c.streams + streams);
    c.plan = is_prefix(program, larger->program, c.ends) ? spli_plan_copy(larger, program) : NULL;
    if (c.plan && !clip(&c, (uint32_t *)(c.steps + steps))) {
        spl_plan_destroy(c.plan);
        c.plan = NULL;
    }
    free(c.ends);
    return c.plan;
}
