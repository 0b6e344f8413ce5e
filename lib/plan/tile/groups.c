#include "plan/tile/groups.h"

#include "base/sets.h"

enum { VECTOR_BYTES = 16 };

static int64_t common_multiple(int64_t a, int64_t b)
{
    return spli_multiply_saturated(a / spli_gcd(a, b), b);
}

/* The least multiple of `unit` whose items span a multiple of `alignment` bytes. */
static int64_t aligned_unit(int64_t unit, int64_t item_bytes, int64_t alignment)
{
    return common_multiple(unit, alignment / spli_gcd(alignment, item_bytes));
}

static bool add_loop(const spli_program *program, spli_loops *loops, uint32_t t, const spli_work *work)
{
    const spli_task *task = &program->tasks.at[t];
    spli_loop_facts loop = {.task = t, .items = work->items, .wide.unit = work->grain, .narrow.unit = work->grain};
    for (uint32_t u = 0; u < task->use_count; u++) {
        const uint32_t position = task->first_use + u;
        const spli_use *use = &program->uses.at[position];
        if (!use->each)
            continue;
        const int64_t stride = spli_box_stride(&use->box, (spli_axis)use->axis);
        const int64_t item_bytes = use->each % SPLI_ALIGNMENT * (stride % SPLI_ALIGNMENT); /* modulo the alignment */
        loop.narrow.unit = aligned_unit(loop.narrow.unit, item_bytes, VECTOR_BYTES);
        loop.wide.unit = aligned_unit(loop.wide.unit, item_bytes, SPLI_ALIGNMENT);
        loop.reach = spli_max(loop.reach, spli_min(use->halo[1], SPLI_MAX_BYTES));
        loops->needs_skew |= use->halo[0] || use->halo[1];
        const spli_tiled_use tiled = {.side = spli_side_of_use(program, task, u),
                                      .use = position,
                                      .loop = (uint32_t)loops->loops.count,
                                      .position = position};
        if (!spli_push(&loops->uses, tiled))
            return false;
    }
    return spli_push(&loops->loops, loop);
}

static void join_over_shared_bytes(const spli_program *program, spli_loops *loops, uint32_t *parents)
{
    for (size_t i = 1; i < loops->uses.count; i++) {
        const spli_tiled_use *earlier = &loops->uses.at[i - 1], *later = &loops->uses.at[i];
        const spli_use *one = &program->uses.at[earlier->use], *other = &program->uses.at[later->use];
        if (earlier->side != later->side || !spli_spans_meet(&one->box, &other->box))
            continue;
        spli_sets_join(parents, earlier->loop, later->loop);
        loops->needs_skew |= one->each != other->each || one->box.offset != other->box.offset;
    }
}

static void join_over_copies(const spli_problem *problem, const spli_loops *loops, uint32_t *parents)
{
    const spli_program *program = problem->program;
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (spli_kind_has_work(task->kind) || task->kind == SPLI_FILL)
            continue;
        const spli_task *first_leg = problem->gpus > 1 ? spli_first_leg(program, task) : task;
        const spli_tiled_use *producer = spli_tiled_use_before(program, &loops->uses, first_leg, 0);
        const spli_tiled_use *consumer = producer ? spli_tiled_use_after(program, &loops->uses, task, 1) : NULL;
        if (consumer && !spli_passes_only_an_edge(program, first_leg, task, consumer))
            spli_sets_join(parents, producer->loop, consumer->loop);
    }
}

static bool find_groups(const spli_problem *problem, spli_loops *loops)
{
    const spli_program *program = problem->program;
    uint32_t *parents = spli_allocate(loops->loops.count, sizeof *parents);
    if (!parents)
        return false;
    spli_sets_reset(parents, loops->loops.count);
    join_over_shared_bytes(program, loops, parents);
    join_over_copies(problem, loops, parents);
    bool ok = true;
    for (uint32_t i = 0; ok && i < loops->loops.count; i++) {
        const uint32_t leader = spli_set_of(parents, i);
        if (leader == i) {
            loops->loops.at[i].group = (uint32_t)loops->groups.count;
            ok = spli_push(&loops->groups, (spli_loop_group){.leader = i});
        } else {
            loops->loops.at[i].group = loops->loops.at[leader].group;
        }
        const spli_task *task = &program->tasks.at[loops->loops.at[i].task];
        if (ok && task->kind != SPLI_HOST)
            loops->groups.at[loops->loops.at[i].group].gpus |= (uint8_t)(1U << task->gpu);
    }
    free(parents);
    return ok;
}

/* Makes the units of two loops cover the same share of their items, where `fine` has `ratio` times as many. */
static void match_units(int64_t *coarse, int64_t *fine, int64_t ratio)
{
    *coarse = common_multiple(*coarse, *fine / spli_gcd(*fine, ratio));
    *fine = spli_multiply_saturated(*coarse, ratio);
}

/* Only where one loop's items are a multiple of the other's, and where units enough remain to be worth cutting. */
static void match_loops(spli_loop_facts *coarse, spli_loop_facts *fine)
{
    if (fine->items % coarse->items)
        return;
    const int64_t ratio = fine->items / coarse->items;
    const int64_t fewest_units = ratio == 1 ? 2 : SPLI_MOST_CHOSEN_TILES;
    int64_t coarse_unit = coarse->narrow.unit, fine_unit = fine->narrow.unit;
    match_units(&coarse_unit, &fine_unit, ratio);
    if (coarse_unit > coarse->items / fewest_units)
        return;
    coarse->narrow.unit = coarse_unit;
    fine->narrow.unit = fine_unit;
    match_units(&coarse->wide.unit, &fine->wide.unit, ratio);
}

/* In the first pass each leader gathers the units of its group, and in the second it hands them out. */
static void share_units(spli_loops *loops)
{
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < loops->loops.count; i++) {
            spli_loop_facts *loop = &loops->loops.at[i];
            spli_loop_facts *leader = &loops->loops.at[loops->groups.at[loop->group].leader];
            if (loop->items > leader->items)
                match_loops(leader, loop);
            else
                match_loops(loop, leader);
        }
}

static void lag_behind(spli_spacing *own, const spli_spacing *before, int64_t reach)
{
    own->lag = spli_add_saturated(before->lag, spli_divide_up(reach, own->unit));
}

/* A leader needs no lag: its uploads run ahead by its halo instead. */
static bool add_lags(spli_loops *loops)
{
    uint32_t *latest = spli_allocate(loops->groups.count, sizeof *latest);
    if (!latest)
        return false;
    for (uint32_t i = 0; i < loops->loops.count; i++) {
        spli_loop_facts *loop = &loops->loops.at[i];
        if (loops->groups.at[loop->group].leader != i) {
            const spli_loop_facts *before = &loops->loops.at[latest[loop->group]];
            lag_behind(&loop->wide, &before->wide, loop->reach);
            lag_behind(&loop->narrow, &before->narrow, loop->reach);
        }
        latest[loop->group] = i;
    }
    free(latest);
    return true;
}

static uint32_t group_of_use(const spli_loops *loops, size_t tiled_use)
{
    return loops->loops.at[loops->uses.at[tiled_use].loop].group;
}

static spli_pipeline *pipelines_of(const spli_problem *problem, spli_pipeline *pipelines, size_t group)
{
    return &pipelines[group * problem->gpus];
}

/* Each group bears its share of a transfer that serves several. */
static bool add_transfers(const spli_problem *problem, spli_loops *loops, spli_pipeline *pipelines)
{
    const spli_program *program = problem->program;
    spli_shares shares = {0};
    bool ok = true;
    for (uint32_t t = 0; ok && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (spli_kind_has_work(task->kind))
            continue;
        uint32_t end = 0;
        ok = spli_find_shares(program, &loops->uses, t, &end, &shares);
        const int64_t bytes = spli_box_volume(&program->uses.at[task->first_use].box);
        for (size_t i = 0; ok && i < shares.count; i++) {
            const int64_t share_end = i + 1 < shares.count ? shares.at[i + 1].key : bytes;
            const double share = (double)(share_end - shares.at[i].key) / (double)bytes;
            spli_pipeline_add(problem, pipelines_of(problem, pipelines, group_of_use(loops, shares.at[i].index)), t,
                              share);
            loops->groups.at[group_of_use(loops, shares.at[i].index)].transfers++;
        }
        loops->shares_transfers |= shares.count > 1;
    }
    spli_clear(&shares);
    return ok;
}

static bool find_ideal_counts(const spli_problem *problem, spli_loops *loops)
{
    spli_pipeline *pipelines = spli_allocate_zeroed(loops->groups.count * problem->gpus, sizeof *pipelines);
    const bool ok = pipelines && add_transfers(problem, loops, pipelines);
    unsigned busy_gpus = 0;
    for (size_t i = 0; ok && i < loops->loops.count; i++) {
        const spli_loop_facts *loop = &loops->loops.at[i];
        spli_pipeline_add(problem, pipelines_of(problem, pipelines, loop->group), loop->task, 1);
        busy_gpus |= loops->groups.at[loop->group].gpus;
    }
    for (size_t g = 0; ok && g < loops->groups.count; g++) {
        spli_loop_group *group = &loops->groups.at[g];
        /* The other GPUs are taken to run groups like it meanwhile. */
        const double at_once = group->gpus && group->gpus != busy_gpus
                                   ? (double)__builtin_popcount(busy_gpus) / __builtin_popcount(group->gpus)
                                   : 1;
        group->ideal = spli_ideal_count_of(problem, pipelines_of(problem, pipelines, g), at_once);
    }
    free(pipelines);
    return ok;
}

/* A group that uses a buffer several times in a row is taken to use the same bytes. */
static void count_tiled_bytes(const spli_program *program, spli_loops *loops)
{
    for (size_t i = 0; i < loops->uses.count; i++) {
        const uint32_t side = loops->uses.at[i].side;
        const uint32_t group = group_of_use(loops, i);
        const spli_buffer *buffer = &program->buffers.at[spli_side_buffer(side)];
        const bool is_planned = spli_is_device_side(side) && !buffer->external;
        const bool is_counted = i && loops->uses.at[i - 1].side == side && group_of_use(loops, i - 1) == group;
        if (!is_planned || is_counted)
            continue;
        const spli_box *box = &program->uses.at[loops->uses.at[i].use].box;
        int64_t *bytes = &loops->groups.at[group].tiled_bytes[buffer->gpu];
        *bytes = spli_add_saturated(*bytes, spli_box_end(box) - box->offset);
    }
}

static void find_widest(const spli_program *program, spli_loops *loops)
{
    for (size_t i = 0; i < loops->loops.count; i++) {
        const spli_task *task = &program->tasks.at[loops->loops.at[i].task];
        int64_t bytes = 0;
        for (uint32_t u = 0; task->kind != SPLI_HOST && u < task->use_count; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            if (use->each && !program->buffers.at[use->buffer].external)
                bytes = spli_add_saturated(bytes, spli_box_volume(&use->box));
        }
        spli_loop_group *group = &loops->groups.at[loops->loops.at[i].group];
        group->widest_bytes = spli_max(group->widest_bytes, spli_min(bytes, SPLI_MAX_BYTES));
        loops->widest_bytes = spli_max(loops->widest_bytes, group->widest_bytes);
    }
}

bool spli_find_loops(const spli_problem *problem, spli_loops *loops)
{
    const spli_program *program = problem->program;
    *loops = (spli_loops){0};
    for (uint32_t t = 0; problem->has_loops && t < program->tasks.count; t++) {
        const spli_work *work = spli_work_of(program, t);
        const bool is_loop = work && work->items > 0 && !program->tasks.at[t].empty;
        if (is_loop && !add_loop(program, loops, t, work))
            return false;
    }
    if (!loops->loops.count)
        return true;
    if (!spli_index_tiled_uses(program, &loops->uses) || !find_groups(problem, loops))
        return false;
    share_units(loops);
    count_tiled_bytes(program, loops);
    find_widest(program, loops);
    return add_lags(loops) && find_ideal_counts(problem, loops);
}

void spli_loops_free(spli_loops *loops)
{
    spli_clear(&loops->loops);
    spli_clear(&loops->groups);
    spli_clear(&loops->uses);
}
