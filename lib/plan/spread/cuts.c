#include "plan/spread/cuts.h"

#include "base/error.h"
#include "base/sort.h"
#include "graph/sides.h"
#include "plan/infer/units.h"
#include "plan/spread/loops.h"
#include "plan/spread/pieces.h"

enum {
    MOST_ROUNDS = 3,
    MOST_PIECES = 1 << 12, /* that claims take of one transfer */
    LEAST_ISSUES = 2,      /* a piece must hold the link as long as it takes to issue so many */
};

typedef struct {
    const spli_cuts *old;
    const bool *is_awaited; /* for each declared task */
    spli_keyed *outflows;   /* the flows out of transfers, by the transfer and then by the later task */
    size_t outflow_count, next_outflow;
    SPLI_ARRAY(spli_keyed) sources;
    spli_boxes claims, pieces;
} cutter;

static bool list_outflows(cutter *c)
{
    const spli_program *program = &c->old->portioned->program;
    const spli_flows *flows = &c->old->flows;
    c->outflows = spli_allocate(flows->flows.count, sizeof *c->outflows);
    for (uint32_t i = 0; c->outflows && i < flows->flows.count; i++) {
        const spli_data_flow *flow = &flows->flows.at[i];
        if (flow->value != SPLI_NONE && flow->from != SPLI_NONE && program->tasks.at[flow->from].work == SPLI_NONE)
            c->outflows[c->outflow_count++] = (spli_keyed){flow->from, i};
    }
    return c->outflows && spli_sort(c->outflows, c->outflow_count);
}

/* A portion's claim ends where the next one's region starts. */
static spli_box claim_of(const spli_portioned *p, const spli_data_flow *flow)
{
    const spli_use *use = &p->program.uses.at[flow->use];
    const bool has_next = flow->to + 1 < p->portions.count && p->portions.at[flow->to + 1].first_item;
    const int64_t own = use->each && has_next ? spli_use_tile_low(use, p->portions.at[flow->to].items) : 0;
    return own ? spli_box_slice(use->box, (spli_axis)use->axis, 0, own) : spli_touched_box(&p->program, flow->to, use);
}

static bool claim_for_users(cutter *c, uint32_t t)
{
    const spli_portioned *p = c->old->portioned;
    while (c->next_outflow < c->outflow_count && c->outflows[c->next_outflow].key < t)
        c->next_outflow++;
    bool ok = true;
    for (size_t i = c->next_outflow; ok && i < c->outflow_count && c->outflows[i].key == t; i++) {
        const spli_data_flow *flow = &c->old->flows.flows.at[c->outflows[i].index];
        const spli_task *user = &p->program.tasks.at[flow->to];
        if (user->kind != SPLI_D2H && !spli_use_on_host(user, flow->use - user->first_use))
            ok = spli_push(&c->claims, claim_of(p, flow));
    }
    return ok;
}

/* The newest first, since they hide the others. */
static bool claim_for_writers(cutter *c, uint32_t t)
{
    const spli_flows *flows = &c->old->flows;
    bool ok = true;
    c->sources.count = 0;
    for (const spli_data_flow *flow = &flows->flows.at[flows->first[t]]; flow < &flows->flows.at[flows->first[t + 1]];
         flow++)
        if (ok && flow->reads && flow->from != SPLI_NONE && !flows->values.at[flow->value].on_host)
            ok = spli_push(&c->sources, (spli_keyed){t - flow->from, flow->value});
    ok = ok && spli_sort(c->sources.at, c->sources.count);
    for (size_t i = 0; ok && i < c->sources.count; i++)
        ok = spli_push(&c->claims, flows->values.at[c->sources.at[i].index].box);
    return ok;
}

/* Pieces of a copy within one memory could read what others have written. */
static bool may_cut(const spli_cuts *cuts, uint32_t t)
{
    const spli_program *program = &cuts->portioned->program;
    const spli_task *task = &program->tasks.at[t];
    if (task->work != SPLI_NONE || task->empty || cuts->forced.teams[t] != SPLI_NONE)
        return false;
    const spli_use *ends = &program->uses.at[task->first_use];
    const bool is_within = task->use_count == 2 && spli_spans_meet(&ends[0].box, &ends[1].box) &&
                           spli_final_side_of_use(program, task, 0) == spli_final_side_of_use(program, task, 1);
    return !is_within && cuts->forced.gpus[t] == SPLI_ANY_GPU;
}

/* Leaves no pieces if it stays as it is. */
static bool find_pieces(cutter *c, uint32_t t)
{
    const spli_problem *problem = &c->old->portioned->problem;
    const spli_task *task = &problem->program->tasks.at[t];
    c->claims.count = c->pieces.count = 0;
    if (!may_cut(c->old, t))
        return true;
    if ((task->kind == SPLI_D2H || task->kind == SPLI_D2D) && !claim_for_writers(c, t))
        return false;
    const bool follows_writers = task->kind == SPLI_D2H || c->claims.count > 1;
    c->claims.count = follows_writers ? c->claims.count : 0;
    if (!follows_writers && !claim_for_users(c, t))
        return false;
    if (c->claims.count < 2)
        return true;
    const spli_use *uses = &problem->program->uses.at[task->first_use];
    const spli_box ends[] = {uses[0].box, uses[task->use_count - 1].box};
    const double issue_bytes = (double)problem->issue_ns[SPLI_STEP_H2D] * problem->machine->h2d.gb_per_s;
    const int64_t least_bytes =
        spli_max(spli_box_volume(ends) / MOST_PIECES, spli_whole_ns(LEAST_ISSUES * issue_bytes));
    if (!spli_divide_transfer(ends, !follows_writers, &c->claims, least_bytes, &c->pieces))
        return false;
    c->pieces.count = c->pieces.count > 2 ? c->pieces.count : 0;
    for (size_t low = 0, high = c->pieces.count; follows_writers && low + 2 < high; low += 2, high -= 2)
        for (size_t end = 0; end < 2; end++) { /* so that what was written first goes first */
            const spli_box kept = c->pieces.at[low + end];
            c->pieces.at[low + end] = c->pieces.at[high - 2 + end];
            c->pieces.at[high - 2 + end] = kept;
        }
    return true;
}

static bool add_again(const spli_portioned *old, uint32_t t, spli_portioned *p)
{
    const spli_task *task = &old->program.tasks.at[t];
    const spli_portion portion = old->portions.at[t];
    if (task->work == SPLI_NONE) {
        const spli_use *uses = &old->program.uses.at[task->first_use];
        return spli_add_transfer_portion(p, portion.task, (spli_box[]){uses[0].box, uses[task->use_count - 1].box});
    }
    if (!spli_add_portion(p, portion, old->asked_tiles.at[task->work]))
        return false;
    spli_newest_task(&p->program)->gpu = task->gpu;
    spli_newest_task(&p->program)->movable = task->movable;
    return true;
}

/* For one declared task, whose old portions start at `*t`. That moves past them. */
static bool add_task(cutter *c, uint32_t *t, spli_portioned *p)
{
    const spli_portioned *old = c->old->portioned;
    const uint32_t first = *t, declared = old->portions.at[first].task;
    const size_t before = p->portions.count;
    bool ok = true;
    for (; ok && *t < old->portions.count && old->portions.at[*t].task == declared; ++*t) {
        if (*t > first && old->program.tasks.at[*t].empty)
            continue;
        ok = find_pieces(c, *t) && (c->pieces.count || add_again(old, *t, p));
        for (size_t i = 0; ok && i < c->pieces.count; i += 2)
            ok = spli_add_transfer_portion(p, declared, &c->pieces.at[i]);
    }
    return ok && (!c->is_awaited[declared] || p->portions.count == before + 1 || spli_add_end_of_portions(p));
}

/* Gives in `found` whether any would be cut. */
static bool find_any_pieces(cutter *c, bool *found)
{
    bool ok = list_outflows(c);
    for (uint32_t t = 0; ok && !c->pieces.count && t < c->old->portioned->portions.count; t++)
        ok = find_pieces(c, t);
    c->next_outflow = 0;
    *found = ok && c->pieces.count;
    return ok;
}

static bool start(const spli_problem *problem, spli_cuts *cuts)
{
    *cuts = (spli_cuts){.portioned = spli_allocate_zeroed(1, sizeof *cuts->portioned)};
    return cuts->portioned && spli_start_portions(problem, SPLI_TILES_GPUS, cuts->portioned);
}

static spl_status finish(spli_cuts *cuts)
{
    const spli_program *program = &cuts->portioned->program;
    if (program->tasks.count > SPLI_MAX_TASKS || program->uses.count > INT32_MAX)
        return spli_fail(SPL_LIMIT, "in portions, the graph is over the limit of %d tasks", SPLI_MAX_TASKS);
    if (!spli_finish_portions(cuts->portioned) || !spli_find_flows(&cuts->portioned->problem, &cuts->flows))
        return SPL_NO_MEMORY;
    return spli_find_forced(program, &cuts->forced);
}

static spl_status cut_transfers(const bool *is_awaited, spli_cuts *cuts, bool *has_cut)
{
    cutter c = {.old = cuts, .is_awaited = is_awaited};
    spli_cuts finer = {0};
    bool ok = find_any_pieces(&c, has_cut) && (!*has_cut || start(cuts->portioned->declared, &finer));
    for (uint32_t t = 0; ok && *has_cut && t < cuts->portioned->portions.count;)
        ok = add_task(&c, &t, finer.portioned);
    free(c.outflows);
    spli_clear(&c.sources);
    spli_clear(&c.claims);
    spli_clear(&c.pieces);
    if (!*has_cut)
        return ok ? SPL_OK : SPL_NO_MEMORY;
    spli_cuts_free(cuts);
    *cuts = finer;
    return ok ? finish(cuts) : SPL_NO_MEMORY;
}

spl_status spli_make_cuts(const spli_problem *problem, const spli_forced *forced, spli_cut_level level,
                          const uint8_t *gpus, uint32_t count, spli_cuts *cuts)
{
    const spli_program *program = problem->program;
    bool *is_awaited = spli_allocate_zeroed(program->tasks.count, sizeof *is_awaited);
    for (size_t a = 0; is_awaited && a < program->afters.count; a++)
        is_awaited[program->afters.at[a].earlier] = true;
    const bool ok =
        start(problem, cuts) && is_awaited && spli_share_loops(forced, is_awaited, level, gpus, count, cuts->portioned);
    spl_status status = ok ? finish(cuts) : SPL_NO_MEMORY;
    bool has_cut = level >= SPLI_CUT_TRANSFERS;
    for (int round = 0; status == SPL_OK && has_cut && round < MOST_ROUNDS; round++)
        status = cut_transfers(is_awaited, cuts, &has_cut);
    free(is_awaited);
    return status;
}

void spli_cuts_free(spli_cuts *cuts)
{
    if (cuts->portioned)
        spli_portioned_free(cuts->portioned);
    free(cuts->portioned);
    spli_forced_free(&cuts->forced);
    spli_flows_free(&cuts->flows);
    *cuts = (spli_cuts){0};
}
