#include "plan/infer/expand.h"

#include "base/error.h"
#include "graph/reshape.h"
#include "plan/model/moves.h"

/* The task's `first_use` counts in `uses`. The arrays have room for all that is appended. */
static void append(spli_expansion *expansion, spli_task task, const spli_use *uses, uint32_t origin, bool is_inferred)
{
    spli_program *program = &expansion->program;
    const uint32_t first = task.first_use;
    task.first_use = (uint32_t)program->uses.count;
    for (uint32_t u = 0; u < task.use_count; u++)
        program->uses.at[program->uses.count++] = uses[first + u];
    program->tasks.at[program->tasks.count++] = task;
    expansion->task_origins.at[expansion->task_origins.count++] = origin;
    expansion->is_inferred.at[expansion->is_inferred.count++] = is_inferred;
}

/* Turns a use of a unit's device side into one of the buffer that holds it. */
static void use_device_buffer(const spli_expansion *expansion, uint32_t index, spli_use *use)
{
    const spli_unit *unit = &expansion->units->at[index];
    use->buffer = expansion->device_buffers.at[index];
    if (expansion->inference->fates.at[index] == SPLI_RESIDES)
        use->box = spli_box_in_home(unit, use->box, unit->low);
}

/* Until all other buffers are known, the spill area is SPLI_NONE. */
static void use_spill_area(const spli_inferred_copy *copy, spli_use *use)
{
    use->buffer = SPLI_NONE;
    use->box = copy->is_compact_in_spill ? spli_compact_box(0, &copy->box) : copy->box;
    use->box.offset = copy->spill_at;
}

static void append_copy(spli_expansion *expansion, const spli_inferred_copy *copy)
{
    const spli_unit *unit = &expansion->units->at[copy->unit];
    const bool up = copy->direction == SPLI_UP;
    spli_task task = {.name = SPLI_NONE,
                      .use_count = 2,
                      .work = SPLI_NONE,
                      .copy_us = -1,
                      .kind = up ? SPLI_H2D : SPLI_D2H,
                      .gpu = unit->gpu};
    spli_use ends[] = {{.box = copy->box, .buffer = unit->buffer, .mode = SPLI_IN},
                       {.box = copy->box, .buffer = unit->buffer, .mode = SPLI_OUT}};
    use_device_buffer(expansion, copy->unit, &ends[up]);
    if (copy->source != SPLI_NONE) {
        use_device_buffer(expansion, copy->source, &ends[0]);
        task.kind = SPLI_D2D;
        task.gpu = expansion->units->at[copy->source].gpu;
    } else if (spli_uses_spill_area(expansion->inference->fates.at, copy)) {
        use_spill_area(copy, &ends[!up]);
    }
    append(expansion, task, ends, copy->task, true);
}

/* An idle copy of an automatic buffer has regions, which no pass should see. */
static void append_declared(spli_expansion *expansion, const spli_program *declared, uint32_t index)
{
    spli_task task = declared->tasks.at[index];
    spli_use *uses = expansion->program.uses.at + expansion->program.uses.count;
    task.gpu = spli_gpu_of_task(expansion->units, &task);
    append(expansion, task, declared->uses.at, index, false);
    for (uint32_t u = 0; u < task.use_count; u++) {
        const uint32_t unit = expansion->units->unit_of[task.first_use + u];
        if (unit != SPLI_NONE)
            use_device_buffer(expansion, unit, &uses[u]);
        else if (task.empty && task.work == SPLI_NONE)
            uses[u].box = spli_flat_box(uses[u].box.offset, 0);
    }
    if (task.kind == SPLI_D2D && !task.empty)
        spli_newest_task(&expansion->program)->gpu = expansion->program.buffers.at[uses[0].buffer].gpu;
}

/* A declared copy as two halves, through the spill area. Both serve that task. */
static void append_relayed(spli_expansion *expansion, const spli_program *declared, const spli_inferred_copy *copy)
{
    spli_program *program = &expansion->program;
    for (int half = 0; half < 2; half++) {
        append_declared(expansion, declared, copy->task);
        spli_task *task = spli_newest_task(program);
        spli_use *ends = &program->uses.at[task->first_use];
        task->kind = half ? SPLI_H2D : SPLI_D2H;
        task->gpu = program->buffers.at[ends[half].buffer].gpu;
        task->copy_us = -1;
        ends[!half].buffer = SPLI_NONE;
        ends[!half].box = spli_compact_box(copy->spill_at, &ends[half].box);
    }
}

/* The tasks that a declared one has become. */
typedef struct {
    uint32_t first, last;
} renumbering;

static void interleave(const spli_program *declared, renumbering *numbers, spli_expansion *expansion)
{
    const spli_indices *order = &expansion->inference->order;
    const spli_inferred_copies *copies = &expansion->inference->traffic.copies;
    size_t next = 0;
    for (uint32_t p = 0; p < order->count; p++) {
        const uint32_t task = order->at[p];
        const spli_inferred_copy *relay = NULL;
        for (; next < copies->count && copies->at[next].task == task && !copies->at[next].follows_task; next++)
            if (copies->at[next].unit == SPLI_NONE)
                relay = &copies->at[next];
            else
                append_copy(expansion, &copies->at[next]);
        numbers[task].first = (uint32_t)expansion->program.tasks.count;
        if (relay)
            append_relayed(expansion, declared, relay);
        else
            append_declared(expansion, declared, task);
        numbers[task].last = (uint32_t)expansion->program.tasks.count - 1;
        for (; next < copies->count && copies->at[next].task == task; next++)
            append_copy(expansion, &copies->at[next]);
    }
    for (size_t a = 0; a < declared->afters.count; a++) {
        const spli_after *after = &declared->afters.at[a];
        expansion->program.afters.at[a] = (spli_after){numbers[after->earlier].last, numbers[after->later].first};
    }
}

static bool add_buffer(spli_expansion *expansion, spli_buffer buffer, uint8_t host_kind, uint32_t origin)
{
    return spli_push(&expansion->program.buffers, buffer) && spli_push(&expansion->host_kinds, host_kind) &&
           spli_push(&expansion->buffer_origins, origin) && spli_push(&expansion->shifts, 0);
}

static bool copy_buffers(const spli_program *declared, const uint8_t *host_kinds, spli_expansion *expansion)
{
    const spli_units *units = expansion->units;
    for (uint32_t b = 0; b < declared->buffers.count; b++) {
        spli_buffer buffer = declared->buffers.at[b];
        const uint32_t first = spli_first_unit_of(units, b);
        if (first < spli_first_unit_of(units, b + 1)) {
            buffer.gpu = units->at[first].gpu;
            buffer.automatic |= units->at[first].is_scratch;
        } else if (units->gpus == 1) {
            buffer.gpu = 0;
        }
        if (!add_buffer(expansion, buffer, host_kinds[b], b))
            return false;
    }
    return true;
}

/* For the unit's buffer on the unit's GPU. Gives SPLI_NONE if memory runs out. */
static uint32_t add_stand_in(spli_expansion *expansion, const spli_unit *unit)
{
    spli_buffer buffer = expansion->program.declared->buffers.at[unit->buffer];
    buffer.gpu = unit->gpu;
    buffer.automatic |= unit->is_scratch;
    const uint32_t index = (uint32_t)expansion->program.buffers.count;
    return add_buffer(expansion, buffer, SPLI_HOST_NONE, unit->buffer) ? index : SPLI_NONE;
}

/* The labels of a GPU's resident units follow each other in the order of the units. */
static bool add_device_buffers(spli_expansion *expansion)
{
    const spli_units *units = expansion->units;
    int64_t labels[SPLI_MAX_GPUS] = {0};
    uint32_t of_side = SPLI_NONE;
    for (uint32_t u = 0; u < units->count; u++) {
        const spli_unit *unit = &units->at[u];
        const uint32_t *bounds = &units->first_unit[spli_side_on(units, unit->buffer, unit->gpu)];
        if (u == bounds[0])
            of_side = u == spli_first_unit_of(units, unit->buffer) ? unit->buffer : add_stand_in(expansion, unit);
        const bool resides = expansion->inference->fates.at[u] == SPLI_RESIDES;
        const uint32_t buffer = resides && bounds[1] - bounds[0] > 1 ? add_stand_in(expansion, unit) : of_side;
        if (buffer == SPLI_NONE)
            return false;
        expansion->device_buffers.at[u] = buffer;
        if (!resides)
            continue;
        expansion->program.buffers.at[buffer].external = true;
        expansion->program.buffers.at[buffer].fixed = false;
        expansion->shifts.at[buffer] = labels[unit->gpu] + unit->low % SPLI_ALIGNMENT - unit->low;
        labels[unit->gpu] += spli_unit_room(unit);
    }
    return true;
}

static bool add_spill_area(spli_expansion *expansion)
{
    spli_program *program = &expansion->program;
    for (size_t u = 0; u < program->uses.count; u++)
        if (program->uses.at[u].buffer == SPLI_NONE)
            program->uses.at[u].buffer = (uint32_t)program->buffers.count;
    const spli_buffer area = {
        .bytes = expansion->inference->spill_bytes, .name = SPLI_NONE, .host_kind = SPLI_HOST_PINNED, .external = true};
    return add_buffer(expansion, area, SPLI_HOST_PINNED, 0);
}

/* `newest` has each buffer's latest stand-in. Those from `first_own` on are the declared task's in hand. */
static bool use_stand_in(spli_expansion *expansion, uint32_t *newest, size_t first_own, spli_use *use)
{
    const spli_buffer *own = &expansion->program.buffers.at[use->buffer];
    const uint32_t origin = expansion->buffer_origins.at[use->buffer];
    const bool has_home = spli_lives_on_host(&expansion->program.declared->buffers.at[origin]) ||
                          (own->automatic && expansion->inference->eviction.spills);
    if (!has_home || own->fixed || own->external)
        return true;
    if (newest[use->buffer] < first_own) {
        newest[use->buffer] = (uint32_t)expansion->program.buffers.count;
        const spli_buffer stand_in = {.bytes = own->bytes, .name = own->name, .automatic = true, .gpu = own->gpu};
        if (!add_buffer(expansion, stand_in, SPLI_HOST_NONE, origin))
            return false;
    }
    use->buffer = newest[use->buffer];
    return true;
}

/* A declared task and its copies stand together. */
static bool add_stand_ins(spli_expansion *expansion)
{
    spli_program *program = &expansion->program;
    const uint32_t *origins = expansion->task_origins.at;
    uint32_t *newest = spli_allocate_zeroed(program->buffers.count, sizeof *newest);
    bool ok = newest != NULL;
    for (size_t t = 0, first_own = 0; ok && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (!t || origins[t] != origins[t - 1])
            first_own = program->buffers.count;
        for (uint32_t u = 0; ok && u < task->use_count && !task->empty; u++)
            ok = spli_use_on_host(task, u) ||
                 use_stand_in(expansion, newest, first_own, &program->uses.at[task->first_use + u]);
    }
    free(newest);
    return ok;
}

spl_status spli_expand(const spli_problem *problem, const spli_units *units, const spli_inference *inference,
                       spli_expansion *expansion)
{
    const spli_program *declared = problem->program;
    const spli_inferred_copies *copies = &inference->traffic.copies;
    *expansion = (spli_expansion){.program = {.references = 1,
                                              .id = declared->id,
                                              .runnable = declared->runnable,
                                              .works = declared->works,
                                              .args = declared->args,
                                              .text = declared->text,
                                              .values = declared->values,
                                              .declared = declared},
                                  .problem = *problem,
                                  .units = units,
                                  .inference = inference};
    spli_program *program = &expansion->program;
    const size_t tasks = declared->tasks.count + copies->count, uses = declared->uses.count + 2 * copies->count;
    if (tasks > SPLI_MAX_TASKS || uses >= SPLI_NONE)
        return spli_fail(SPL_LIMIT, "with the copies of its automatic buffers, the graph is over the limit of %d tasks",
                         SPLI_MAX_TASKS);
    renumbering *numbers = spli_allocate(declared->tasks.count, sizeof *numbers);
    bool ok = numbers && spli_reserve(&program->tasks, tasks) && spli_reserve(&program->uses, uses + 1) &&
              spli_resize(&program->afters, declared->afters.count) && spli_reserve(&expansion->task_origins, tasks) &&
              spli_reserve(&expansion->is_inferred, tasks) && spli_resize(&expansion->device_buffers, units->count) &&
              copy_buffers(declared, problem->host_kinds, expansion) && add_device_buffers(expansion);
    if (ok)
        interleave(declared, numbers, expansion);
    ok = ok && (inference->eviction.rule != SPLI_KEEP_NOTHING || add_stand_ins(expansion)) &&
         (!inference->spill_bytes || add_spill_area(expansion));
    program->task_origins = expansion->task_origins.at;
    program->buffer_origins = expansion->buffer_origins.at;
    expansion->problem.program = program;
    expansion->problem.host_kinds = expansion->host_kinds.at;
    spli_set_budgets(&expansion->problem, inference->residence.arena_bytes);
    expansion->problem.spills = inference->spill_bytes > 0;
    free(numbers);
    if (ok && program->buffers.count > SPLI_MAX_BUFFERS)
        return spli_fail(SPL_LIMIT,
                         "the graph fits its budget only if nothing stays on the GPU, and its tasks use automatic "
                         "buffers more than the limit for that, %d times",
                         SPLI_MAX_BUFFERS);
    return ok ? SPL_OK : SPL_NO_MEMORY;
}

void spli_expansion_free(spli_expansion *expansion)
{
    spli_clear(&expansion->program.tasks);
    spli_clear(&expansion->program.uses);
    spli_clear(&expansion->program.afters);
    spli_clear(&expansion->program.buffers);
    spli_clear(&expansion->host_kinds);
    spli_clear(&expansion->buffer_origins);
    spli_clear(&expansion->task_origins);
    spli_clear(&expansion->is_inferred);
    spli_clear(&expansion->device_buffers);
    spli_clear(&expansion->shifts);
}

static void restore_place(const spli_expansion *expansion, spli_place *place)
{
    if (place->buffer == SPLI_NONE)
        return;
    const spli_buffer *buffer = &expansion->program.buffers.at[place->buffer];
    if (buffer->kept && place->memory == spli_external_row(buffer->gpu)) {
        place->memory = spli_resident_row(buffer->gpu);
        place->at += expansion->shifts.at[place->buffer];
    }
    place->buffer = expansion->buffer_origins.at[place->buffer];
}

static void restore_ends(const spli_expansion *expansion, spli_move *move)
{
    spli_place *ends[] = {&move->from, &move->to};
    for (int e = 0; e < 2 && expansion->problem.spills; e++)
        if (ends[e]->buffer == expansion->program.buffers.count - 1) {
            ends[e]->memory = SPLI_IN_SPILL;
            ends[e]->buffer = ends[!e]->buffer;
        }
    restore_place(expansion, &move->from);
    restore_place(expansion, &move->to);
}

/* Between the host and a resident unit. */
static spli_move resident_move(const spli_expansion *expansion, const spli_inferred_copy *copy)
{
    const spli_unit *unit = &expansion->units->at[copy->unit];
    const int64_t label = unit->low + expansion->shifts.at[expansion->device_buffers.at[copy->unit]];
    const bool up = copy->direction == SPLI_UP;
    const spli_box *at_host = &copy->box, there = spli_box_in_home(unit, copy->box, label);
    const spli_place host = {at_host->offset, at_host->pitch, at_host->plane_pitch, unit->buffer, SPLI_IN_HOST};
    const spli_place gpu = {there.offset, there.pitch, there.plane_pitch, unit->buffer, spli_resident_row(unit->gpu)};
    spli_move move = {.from = up ? host : gpu, .to = up ? gpu : host, .task = copy->task, .inferred = true};
    spli_shape_move(&move, up ? at_host : &there, up ? &there : at_host);
    return move;
}

static uint32_t task_of_use(const spli_program *program, uint32_t use)
{
    uint32_t low = 0, high = (uint32_t)program->tasks.count;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        if (program->tasks.at[middle].first_use <= use)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void list_residents(const spli_expansion *expansion, uint32_t gpu, spl_plan *plan)
{
    const spli_indices *overwritten = &expansion->inference->traffic.overwritten;
    for (uint32_t u = 0, next = 0; u < expansion->units->count; u++) {
        const spli_unit *unit = &expansion->units->at[u];
        const bool is_overwritten = next < overwritten->count && overwritten->at[next] == u;
        next += is_overwritten;
        if (expansion->inference->fates.at[u] != SPLI_RESIDES || unit->gpu != gpu)
            continue;
        const spli_inferred_copy upload = {
            .box = unit->box, .unit = u, .task = task_of_use(plan->program, unit->first_use), .direction = SPLI_UP};
        plan->kept.at[plan->kept.count++] = (spli_kept){resident_move(expansion, &upload), is_overwritten};
    }
}

/* The plan's own lists stay empty, since they may lie in one block with it. */
static spl_plan *copy_with_residents(const spli_expansion *expansion, const spl_plan *plan)
{
    const spli_traffic *traffic = &expansion->inference->traffic;
    spl_plan whole = *plan;
    whole.kept.at = spli_allocate(expansion->units->count, sizeof *whole.kept.at);
    whole.owed.at = spli_allocate(traffic->owed.count, sizeof *whole.owed.at);
    const bool ok = whole.kept.at && whole.owed.at;
    for (uint32_t gpu = 0; ok && gpu < expansion->units->gpus; gpu++)
        list_residents(expansion, gpu, &whole);
    for (size_t o = 0; ok && o < traffic->owed.count; o++)
        whole.owed.at[whole.owed.count++] = resident_move(expansion, &traffic->owed.at[o]);
    spl_plan *copy = ok ? spli_plan_copy(&whole, plan->program) : NULL;
    free(whole.kept.at);
    free(whole.owed.at);
    return copy;
}

static void restore_numbers(const spli_expansion *expansion, spl_plan *plan)
{
    const uint32_t *origins = expansion->task_origins.at;
    for (size_t s = 0; s < plan->steps.count; s++) {
        spli_step *step = &plan->steps.at[s];
        step->task = origins[step->task];
    }
    for (size_t m = 0; m < plan->moves.count; m++) {
        spli_move *move = &plan->moves.at[m];
        move->inferred = expansion->is_inferred.at[move->task];
        move->task = origins[move->task];
        restore_ends(expansion, move);
    }
    for (size_t p = 0; p < plan->places.count; p++)
        restore_place(expansion, &plan->places.at[p]);
    for (size_t l = 0; l < plan->loops.count; l++)
        plan->loops.at[l].task = origins[plan->loops.at[l].task];
    if (plan->no_replay.text && plan->no_replay.task != SPLI_NONE)
        plan->no_replay.task = origins[plan->no_replay.task];
    spli_program_release(plan->program);
    plan->program = spli_program_retain(expansion->program.declared);
}

bool spli_restore_plan(const spli_expansion *expansion, spl_plan **plan)
{
    const spli_inference *inference = expansion->inference;
    spl_plan *restored = *plan;
    restore_numbers(expansion, restored);
    restored->memories.at[SPLI_IN_SPILL].bytes = inference->spill_bytes;
    for (uint32_t gpu = 0; gpu < spli_plan_gpu_count(restored); gpu++)
        restored->memories.at[spli_resident_row(gpu)].bytes = inference->residence.resident_bytes[gpu];
    if (!inference->residence.most_bytes)
        return true;
    *plan = copy_with_residents(expansion, restored);
    spl_plan_destroy(restored);
    return *plan != NULL;
}
