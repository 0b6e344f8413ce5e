#include "plan/infer/portions.h"

#include <math.h>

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

bool spli_start_portions(const spli_problem *problem, spli_tile_reason reason, spli_portioned *portioned)
{
    const spli_program *declared = problem->program;
    *portioned = (spli_portioned){.program = {.references = 1,
                                              .id = declared->id,
                                              .runnable = declared->runnable,
                                              .has_automatic = declared->has_automatic,
                                              .has_sections = declared->has_sections,
                                              .buffers = declared->buffers,
                                              .args = declared->args,
                                              .text = declared->text,
                                              .values = declared->values},
                                  .problem = *problem,
                                  .declared = problem,
                                  .reason = (uint8_t)reason};
    bool ok = true;
    for (size_t w = 0; ok && w < declared->works.count; w++)
        ok = spli_push(&portioned->program.works, declared->works.at[w]) &&
             spli_push(&portioned->costs, problem->costs[w]) &&
             spli_push(&portioned->asked_tiles, (uint32_t)problem->options.tiles);
    return ok;
}

/* As it was declared. Gives its uses, or NULL if memory runs out. */
static spli_use *add_task(spli_portioned *p, spli_portion portion)
{
    const spli_program *declared = p->declared->program;
    spli_task task = declared->tasks.at[portion.task];
    const uint32_t first_use = task.first_use;
    task.first_use = (uint32_t)p->program.uses.count;
    if (!spli_reserve(&p->program.uses, task.use_count + 1) || !spli_push(&p->program.tasks, task) ||
        !spli_push(&p->portions, portion))
        return NULL;
    for (uint32_t u = 0; u < task.use_count; u++)
        p->program.uses.at[p->program.uses.count++] = declared->uses.at[first_use + u];
    return &p->program.uses.at[task.first_use];
}

/* A portion has a work of its own, which costs what such a tile would. */
static bool add_work(spli_portioned *p, spli_portion portion, bool stays_loop, uint32_t tiles)
{
    const spli_problem *problem = p->declared;
    spli_task *task = spli_newest_task(&p->program);
    spli_work work = problem->program->works.at[task->work];
    spli_node tile = {.task = portion.task, .kind = spli_step_kind_of(task)};
    spli_price_work(problem, &tile, portion.items);
    spli_cost cost = problem->costs[task->work];
    const int64_t all_waves = (int64_t)ceil((double)cost.width * (double)portion.items / (double)work.items);
    cost.ns = tile.ns - problem->gap_ns;
    cost.width = cost.width ? spli_max(tile.width, stays_loop && task->kind == SPLI_KERNEL ? all_waves : 0) : 0;
    work.items = stays_loop ? portion.items : -1;
    task->work = (uint32_t)p->program.works.count;
    return spli_push(&p->program.works, work) && spli_push(&p->costs, cost) && spli_push(&p->asked_tiles, tiles);
}

static bool add_portion(spli_portioned *p, spli_portion portion, bool stays_loop, uint32_t tiles)
{
    spli_use *uses = add_task(p, portion);
    if (!uses || !portion.items)
        return uses != NULL;
    for (spli_use *use = uses; use < uses + spli_newest_task(&p->program)->use_count; use++) {
        const int64_t lead = spli_min(use->halo[0], portion.first_item);
        use->box = spli_use_tile(use, portion.first_item, portion.items);
        use->halo[0] -= lead;
        use->halo[1] = spli_add_saturated(use->halo[1], lead);
        if (!stays_loop)
            use->each = use->halo[0] = use->halo[1] = 0;
    }
    return add_work(p, portion, stays_loop, tiles);
}

bool spli_add_portion(spli_portioned *portioned, spli_portion portion, uint32_t tiles)
{
    return add_portion(portioned, portion, true, tiles);
}

bool spli_add_transfer_portion(spli_portioned *portioned, uint32_t task, const spli_box *ends)
{
    spli_use *uses = add_task(portioned, (spli_portion){.task = task});
    if (!uses)
        return false;
    spli_task *added = spli_newest_task(&portioned->program);
    if (added->copy_us > 0)
        added->copy_us *= (double)spli_box_volume(ends) / (double)spli_max(1, spli_box_volume(&uses->box));
    for (uint32_t u = 0; u < added->use_count; u++)
        uses[u].box = ends[u];
    return true;
}

bool spli_add_end_of_portions(spli_portioned *portioned)
{
    const uint32_t task = portioned->portions.at[portioned->portions.count - 1].task;
    spli_use *uses = add_task(portioned, (spli_portion){.task = task});
    if (!uses)
        return false;
    spli_task *added = spli_newest_task(&portioned->program);
    added->empty = true;
    for (uint32_t u = 0; u < added->use_count; u++)
        uses[u] = (spli_use){.box = spli_flat_box(0, 0), .buffer = uses[u].buffer, .mode = uses[u].mode};
    return true;
}

/* The last of a task's portions ends it: it follows the others, or they all keep their order. */
static bool add_afters(const uint32_t *firsts, bool *is_ended, spli_portioned *p)
{
    const spli_program *declared = p->declared->program;
    bool ok = true;
    for (size_t a = 0; ok && a < declared->afters.count; a++) {
        const spli_after after = declared->afters.at[a];
        const uint32_t last = firsts[after.earlier + 1] - 1;
        for (uint32_t t = firsts[after.earlier]; ok && t < last && !is_ended[after.earlier]; t++)
            ok = spli_push(&p->program.afters, ((spli_after){t, p->program.tasks.at[last].empty ? last : t + 1}));
        is_ended[after.earlier] = true;
        for (uint32_t t = firsts[after.later]; ok && t < firsts[after.later + 1]; t++)
            ok = spli_push(&p->program.afters, ((spli_after){last, t}));
    }
    return ok;
}

bool spli_finish_portions(spli_portioned *portioned)
{
    const spli_program *program = &portioned->program;
    const size_t declared_count = portioned->declared->program->tasks.count;
    uint32_t *firsts = spli_allocate_zeroed(declared_count + 1, sizeof *firsts); /* of each declared task */
    bool *is_ended = spli_allocate_zeroed(declared_count, sizeof *is_ended);
    portioned->problem.has_loops = false;
    for (uint32_t t = 0; firsts && t < program->tasks.count; t++) {
        const spli_work *work = spli_work_of(program, t);
        portioned->problem.has_loops |= work && work->items > 0 && !program->tasks.at[t].empty;
        firsts[portioned->portions.at[t].task + 1] = t + 1;
    }
    portioned->problem.program = program;
    portioned->problem.costs = portioned->costs.at;
    portioned->problem.asked_tiles = portioned->problem.options.tiles ? portioned->asked_tiles.at : NULL;
    const bool ok = firsts && is_ended && add_afters(firsts, is_ended, portioned);
    free(firsts);
    free(is_ended);
    return ok;
}

/* Portions start where so many tiles would, which keeps the grain, the alignment and CUDA's limits on a grid. */
static bool add_portions(const spli_loops *loops, uint32_t loop, uint32_t count, spli_portioned *p)
{
    spli_problem asked = *p->declared;
    asked.options.tiles = count;
    const spli_cut cut = spli_cut_of(&asked, loops, &(spli_tiling){.pieces = count}, loop);
    bool ok = true;
    for (uint32_t tile = 0; ok && tile < cut.tiles; tile++) {
        const int64_t first = spli_cut_at(&cut, tile);
        const spli_portion portion = {loops->loops.at[loop].task, first, spli_cut_at(&cut, tile + 1) - first};
        ok = add_portion(p, portion, false, 0);
    }
    return ok;
}

bool spli_cut_portions(const spli_problem *problem, uint32_t count, spli_portioned *portioned)
{
    spli_loops loops = {0};
    bool ok = spli_start_portions(problem, SPLI_TILES_PORTIONS, portioned) && spli_find_loops(problem, &loops);
    for (uint32_t t = 0, loop = 0; ok && t < problem->program->tasks.count; t++) {
        const bool is_loop = loop < loops.loops.count && loops.loops.at[loop].task == t;
        const bool is_cut = is_loop && large_bytes_of(problem, t);
        ok = is_cut ? add_portions(&loops, loop, count, portioned)
                    : spli_add_portion(portioned, (spli_portion){.task = t}, 0);
        loop += is_loop;
    }
    spli_loops_free(&loops);
    return ok && spli_finish_portions(portioned);
}

void spli_portioned_free(spli_portioned *portioned)
{
    spli_clear(&portioned->program.tasks);
    spli_clear(&portioned->program.works);
    spli_clear(&portioned->program.uses);
    spli_clear(&portioned->program.afters);
    spli_clear(&portioned->portions);
    spli_clear(&portioned->costs);
    spli_clear(&portioned->asked_tiles);
}

static void restore_numbers(const spli_portion *portions, spl_plan *plan)
{
    for (spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++) {
        const spli_portion *portion = &portions[step->task];
        step->task = portion->task;
        if (portion->items && !spli_step_has_moves(step)) {
            step->first_item += portion->first_item;
            step->items = step->items ? step->items : portion->items;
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

/* `notes` has one for each task, all zero. Gives how many are left: one for each declared loop. */
static size_t list_notes(const spli_portioned *portioned, const spl_plan *plan, spli_loop_note *notes)
{
    for (size_t l = 0; l < plan->loops.count; l++)
        notes[plan->loops.at[l].task] = plan->loops.at[l];
    size_t count = 0;
    for (uint32_t t = 0; t < portioned->portions.count; t++) {
        const spli_portion *portion = &portioned->portions.at[t];
        spli_loop_note note = notes[t];
        note.task = portion->task;
        if (portion->items) {
            note.tiles = note.tiles ? note.tiles : 1;
            note.reason = portioned->reason;
        }
        if (portion->first_item)
            notes[count - 1].tiles += note.tiles;
        else if (note.tiles)
            notes[count++] = note;
    }
    return count;
}

bool spli_join_portions(const spli_portioned *portioned, spl_plan **plan)
{
    restore_numbers(portioned->portions.at, *plan);
    spl_plan whole = **plan;
    whole.uncut_ns = 0;
    whole.loops.at = spli_allocate_zeroed(portioned->portions.count, sizeof *whole.loops.at);
    whole.loops.count = whole.loops.at ? list_notes(portioned, *plan, whole.loops.at) : 0;
    spl_plan *joined = whole.loops.at ? spli_plan_copy(&whole, portioned->declared->program) : NULL;
    free(whole.loops.at);
    spl_plan_destroy(*plan);
    *plan = joined;
    return joined != NULL;
}
