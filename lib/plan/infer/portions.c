#include "plan/infer/portions.h"

#include "plan/model/costs.h"
#include "plan/tile/counts.h"

enum {
    PORTIONS_IN_BUDGET = 64, /* of the largest region */
    LARGE_SHARE = 8,         /* a region is large from this fraction of the budget */
    MOST_BUDGETS = 16,       /* of a region that is larger still, too little could stay */
    FEWEST_PORTIONS = 4,
};

/* Of its largest region that could stay in part; 0 unless that is large. */
static int64_t large_bytes_of(const spli_problem *problem, uint32_t index)
{
    const spli_program *program = problem->program;
    const spli_task *task = &program->tasks.at[index];
    if (task->empty || !spli_computes_on_gpu(spli_step_kind_of(task)) || spli_work_of(program, index)->queue)
        return 0;
    int64_t bytes = 0;
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const spli_use *use = &program->uses.at[u];
        const spli_buffer *buffer = &program->buffers.at[use->buffer];
        if (!use->each || use->halo[0] || use->halo[1] || !buffer->automatic || buffer->fixed)
            continue;
        const spli_box box = spli_use_tile(use, 0, spli_work_of(program, index)->items);
        bytes = spli_max(bytes, spli_box_volume(&box));
    }
    return bytes >= problem->budget_bytes / LARGE_SHARE ? bytes : 0;
}

uint32_t spli_count_portions(const spli_problem *problem, int64_t most_tasks)
{
    int64_t most_bytes = 0, loops = 0;
    for (uint32_t t = 0; t < problem->program->tasks.count && problem->has_loops; t++) {
        const int64_t bytes = large_bytes_of(problem, t);
        most_bytes = spli_max(most_bytes, bytes);
        loops += bytes > 0;
    }
    const int64_t budget_bytes = spli_max(1, problem->budget_bytes);
    if (!loops || problem->options.tiles || most_bytes / MOST_BUDGETS > budget_bytes)
        return 0;
    const int64_t count = spli_min(spli_divide_up(most_bytes * PORTIONS_IN_BUDGET, budget_bytes), most_tasks / loops);
    return count < FEWEST_PORTIONS ? 0 : (uint32_t)count;
}

/* A portion has a work of its own, which is no loop and costs what such a tile would. */
static bool add_work(const spli_problem *problem, spli_portion portion, spli_portioned *p)
{
    const spli_task *task = &p->declared->tasks.at[portion.task];
    spli_node tile = {.task = portion.task, .kind = spli_step_kind_of(task)};
    spli_price_work(problem, &tile, portion.items);
    spli_cost cost = problem->costs[task->work];
    cost.ns = tile.ns - problem->gap_ns;
    cost.width = cost.width ? tile.width : 0;
    spli_work work = p->declared->works.at[task->work];
    work.items = -1;
    return spli_push(&p->program.works, work) && spli_push(&p->costs, cost);
}

static bool add_task(const spli_problem *problem, spli_portion portion, spli_portioned *p)
{
    spli_task task = p->declared->tasks.at[portion.task];
    const uint32_t first_use = task.first_use;
    task.first_use = (uint32_t)p->program.uses.count;
    task.work = portion.items ? (uint32_t)p->program.works.count : task.work;
    for (uint32_t u = first_use; u < first_use + task.use_count; u++) {
        spli_use use = p->declared->uses.at[u];
        if (portion.items) {
            use.box = spli_use_tile(&use, portion.first_item, portion.items);
            use.each = use.halo[0] = use.halo[1] = 0;
        }
        if (!spli_push(&p->program.uses, use))
            return false;
    }
    return spli_push(&p->program.tasks, task) && spli_push(&p->portions, portion) &&
           (!portion.items || add_work(problem, portion, p));
}

/* Portions start where so many tiles would, which keeps the grain, the alignment and CUDA's limits on a grid. */
static bool add_portions(const spli_problem *problem, const spli_loops *loops, uint32_t loop, spli_portioned *p)
{
    spli_problem asked = *problem;
    asked.options.tiles = p->count;
    const spli_cut cut = spli_cut_of(&asked, loops, &(spli_tiling){.pieces = p->count}, loop);
    bool ok = true;
    for (uint32_t tile = 0; ok && tile < cut.tiles; tile++) {
        const int64_t first = spli_cut_at(&cut, tile);
        ok = add_task(problem, (spli_portion){loops->loops.at[loop].task, first, spli_cut_at(&cut, tile + 1) - first},
                      p);
    }
    return ok;
}

/* `firsts` gets each declared task's first task, and one more. */
static bool add_tasks(const spli_problem *problem, const spli_loops *loops, uint32_t *firsts, spli_portioned *p)
{
    bool ok = true;
    for (uint32_t t = 0, loop = 0; ok && t < p->declared->tasks.count; t++) {
        const bool is_loop = loop < loops->loops.count && loops->loops.at[loop].task == t;
        const bool is_cut = is_loop && large_bytes_of(problem, t);
        ok = is_cut ? add_portions(problem, loops, loop, p) : add_task(problem, (spli_portion){.task = t}, p);
        p->problem.has_loops |= is_loop && !is_cut;
        loop += is_loop;
        firsts[t + 1] = (uint32_t)p->program.tasks.count;
    }
    return ok;
}

/* The portions of a loop that others must follow keep their order, so that its last one ends it. */
static bool add_afters(const uint32_t *firsts, spli_portioned *p)
{
    bool ok = true;
    for (size_t a = 0; ok && a < p->declared->afters.count; a++) {
        const spli_after after = p->declared->afters.at[a];
        const uint32_t last = firsts[after.earlier + 1] - 1;
        for (uint32_t t = firsts[after.earlier]; ok && t < last; t++)
            ok = spli_push(&p->program.afters, ((spli_after){t, t + 1}));
        for (uint32_t t = firsts[after.later]; ok && t < firsts[after.later + 1]; t++)
            ok = spli_push(&p->program.afters, ((spli_after){last, t}));
    }
    return ok;
}

bool spli_cut_portions(const spli_problem *problem, uint32_t count, spli_portioned *portioned)
{
    const spli_program *declared = problem->program;
    *portioned = (spli_portioned){.program = {.references = 1,
                                              .id = declared->id,
                                              .runnable = declared->runnable,
                                              .has_automatic = true,
                                              .buffers = declared->buffers,
                                              .args = declared->args,
                                              .text = declared->text,
                                              .values = declared->values},
                                  .problem = *problem,
                                  .declared = declared,
                                  .count = count};
    portioned->problem.has_loops = false;
    spli_loops loops;
    uint32_t *firsts = spli_allocate_zeroed(declared->tasks.count + 1, sizeof *firsts);
    bool ok = spli_find_loops(problem, &loops) && firsts;
    for (size_t w = 0; ok && w < declared->works.count; w++)
        ok = spli_push(&portioned->program.works, declared->works.at[w]) &&
             spli_push(&portioned->costs, problem->costs[w]);
    ok = ok && add_tasks(problem, &loops, firsts, portioned) && add_afters(firsts, portioned);
    portioned->problem.program = &portioned->program;
    portioned->problem.costs = portioned->costs.at;
    spli_loops_free(&loops);
    free(firsts);
    return ok;
}

void spli_portioned_free(spli_portioned *portioned)
{
    spli_clear(&portioned->program.tasks);
    spli_clear(&portioned->program.works);
    spli_clear(&portioned->program.uses);
    spli_clear(&portioned->program.afters);
    spli_clear(&portioned->portions);
    spli_clear(&portioned->costs);
}

static void restore_numbers(const spli_portion *portions, spl_plan *plan)
{
    for (spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++) {
        const spli_portion *portion = &portions[step->task];
        step->task = portion->task;
        if (portion->items && !spli_step_has_moves(step)) {
            step->first_item = portion->first_item;
            step->items = portion->items;
        }
    }
    for (size_t m = 0; m < plan->moves.count; m++)
        plan->moves.at[m].task = portions[plan->moves.at[m].task].task;
    for (size_t k = 0; k < plan->kept.count; k++)
        plan->kept.at[k].move.task = portions[plan->kept.at[k].move.task].task;
    for (size_t o = 0; o < plan->owed.count; o++)
        plan->owed.at[o].task = portions[plan->owed.at[o].task].task;
    if (plan->no_replay.text && plan->no_replay.task != SPLI_NONE)
        plan->no_replay.task = portions[plan->no_replay.task].task;
}

/* Gives how many there are: the plan's own, and one for each loop in portions. */
static size_t list_notes(const spli_portioned *portioned, const spl_plan *plan, spli_loop_note *notes)
{
    size_t count = 0, next = 0;
    for (uint32_t t = 0; t < portioned->portions.count; t++) {
        const spli_portion *portion = &portioned->portions.at[t];
        if (portion->first_item) {
            notes[count - 1].tiles++;
        } else if (portion->items) {
            notes[count++] = (spli_loop_note){.task = portion->task, .tiles = 1, .reason = SPLI_TILES_PORTIONS};
        } else if (next < plan->loops.count && plan->loops.at[next].task == t) {
            notes[count] = plan->loops.at[next++];
            notes[count++].task = portion->task;
        }
    }
    return count;
}

bool spli_join_portions(const spli_portioned *portioned, spl_plan **plan)
{
    restore_numbers(portioned->portions.at, *plan);
    spl_plan whole = **plan;
    whole.recipe.portions = portioned->count;
    whole.uncut_ns = 0;
    whole.loops.at = spli_allocate(portioned->declared->tasks.count, sizeof *whole.loops.at);
    whole.loops.count = whole.loops.at ? list_notes(portioned, *plan, whole.loops.at) : 0;
    spl_plan *joined = whole.loops.at ? spli_plan_copy(&whole, portioned->declared) : NULL;
    free(whole.loops.at);
    spl_plan_destroy(*plan);
    *plan = joined;
    return joined != NULL;
}
