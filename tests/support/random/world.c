#include "support/random/world.h"

#include <stdlib.h>

enum {
    MOST_GAP = 300,
    MARK_BYTES = SCRIPT_TASKS * MIX_MARKS * 4,
    PAGE_BYTES = 1 << 16,
    SLAB_BYTES = 2 * SCRIPT_BUFFERS * SCRIPT_BUFFER_BYTES / 2 + PAGE_BYTES /* at most half of them are large */
};

static uint8_t *plain_memory(size_t bytes)
{
    uint8_t *memory = malloc(bytes);
    ck_assert_ptr_nonnull(memory);
    return memory;
}

world *world_create(void)
{
    world *w = calloc(1, sizeof *w);
    ck_assert_ptr_nonnull(w);
    spl_context_destroy(gpu_context()); /* the library loads the driver once, and no trial should differ by that */
    w->limits = attributes_find_limits();
    for (memory_kind kind = 0; kind < MEMORY_KINDS; kind++)
        if (kind <= IN_DEVICE || kind == IN_MARKS)
            slab_create(&w->slabs[kind], kind, kind == IN_MARKS ? MARK_BYTES + MOST_GAP : SLAB_BYTES);
    for (int buffer = 0; buffer < SCRIPT_BUFFERS; buffer++)
        w->planned[buffer] = plain_memory(SCRIPT_BUFFER_BYTES);
    w->scratch = plain_memory(SLAB_BYTES);
    return w;
}

void world_destroy(world *w)
{
    for (int kind = 0; kind < MEMORY_KINDS; kind++)
        if (w->slabs[kind].real)
            slab_destroy(&w->slabs[kind]);
    for (int buffer = 0; buffer < SCRIPT_BUFFERS; buffer++)
        free(w->planned[buffer]);
    free(w->scratch);
    free(w);
}

void world_choose_gpus(world *w, uint64_t seed)
{
    w->gpus = ties_choose_gpus(seed);
    for (memory_kind kind = IN_DEVICE + 1; kind < IN_MARKS && gpu_has_devices(); kind++) {
        if (!w->slabs[kind].real)
            slab_create(&w->slabs[kind], kind, SLAB_BYTES);
        attributes_reset_on((int)(kind - IN_DEVICE));
    }
}

void world_list_gpus(const world *w, spl_context_desc *desc)
{
    desc->devices = w->gpus.count ? w->gpus.devices : NULL;
    desc->device_count = (size_t)w->gpus.count;
}

static memory_kind kind_of(const world *w, int buffer, int side)
{
    return side == HOST_SIDE ? w->script.buffers[buffer].host : w->script.buffers[buffer].device;
}

uint8_t *world_side(const world *w, int buffer, int side, bool of_model)
{
    if (kind_of(w, buffer, side) == NOWHERE)
        return NULL;
    const slab *in = &w->slabs[kind_of(w, buffer, side)];
    return (of_model ? in->model : in->real) + w->sides[buffer][side].offsets[w->sides[buffer][side].home];
}

static void place_buffers(world *w, dice *d)
{
    for (int home = 0; home < 2; home++) {
        for (int i = 0; i < 2 * w->script.buffer_count; i++) {
            const int buffer = i / 2, side = i % 2;
            if (kind_of(w, buffer, side) == NOWHERE)
                continue;
            slab *in = &w->slabs[kind_of(w, buffer, side)];
            in->used += (size_t)(chance(d, 30) ? 0 : roll(d, 1, MOST_GAP));
            if (chance(d, 50))
                in->used = (in->used + 255) / 256 * 256;
            w->sides[buffer][side].offsets[home] = in->used;
            w->sides[buffer][side].home = 0;
            in->used += (size_t)w->script.buffers[buffer].bytes;
        }
    }
}

void world_start(world *w, uint64_t seed, bool has_marks)
{
    dice d = dice_from(~seed);
    (w->is_model ? script_make_model : script_make)(&w->script, seed);
    if (w->has_automatic && !w->is_model)
        script_make_automatic(&w->script, seed);
    attributes_choose(&w->script, seed, w->limits);
    if (w->gpus.count)
        ties_choose(&w->script, seed, &w->gpus);
    w->has_marks = has_marks;
    for (int kind = 0; kind < MEMORY_KINDS; kind++)
        w->slabs[kind].used = kind == IN_MARKS ? (size_t)w->script.task_count * MIX_MARKS * 4 : 0;
    place_buffers(w, &d);
    for (int kind = 0; kind < MEMORY_KINDS; kind++) {
        slab *filled = &w->slabs[kind];
        if (!filled->used)
            continue;
        filled->used = (filled->used + MOST_GAP) / 8 * 8;
        for (size_t at = 0; at < filled->used; at += 8) {
            const uint64_t bits = roll_bits(&d);
            memcpy(filled->model + at, &bits, sizeof bits);
        }
        slab_write(filled);
    }
}

mix world_work(const world *w, int task, bool of_model)
{
    const script_task *t = &w->script.tasks[task];
    void *marks = of_model ? w->slabs[IN_MARKS].model : w->slabs[IN_MARKS].real;
    mix work = t->work;
    work.items = (size_t)work.total_items;
    work.marks = w->has_marks ? marks : NULL;
    work.own_row = task;
    const int *cluster = t->attributes.cluster;
    work.attributes = mix_attributes((uint32_t)cluster[0], (uint32_t)cluster[1], (uint32_t)cluster[2],
                                     (uint32_t)t->attributes.shared_bytes);
    memcpy(work.witnesses, t->witnesses, sizeof work.witnesses);
    return work;
}

/* A value that was copied at declaration changes too, and must have no effect. */
void world_change_values(world *w, dice *d)
{
    for (int task = 0; task < w->script.task_count; task++) {
        w->values[task].salt = (uint32_t)roll_bits(d);
        if (w->script.tasks[task].live)
            w->script.tasks[task].work.salt = w->values[task].salt;
    }
}

spl_status world_rebind(world *w, spl_run *run, int buffer, dice *d)
{
    w->sides[buffer][HOST_SIDE].home ^= d && chance(d, 70);
    w->sides[buffer][DEVICE_SIDE].home ^= d && chance(d, 70);
    const void *host = world_side(w, buffer, HOST_SIDE, false);
    void *device = world_side(w, buffer, DEVICE_SIDE, false);
    return host || device ? spl_rebind(run, w->regions[buffer], host, device) : SPL_OK;
}

/* ---- The serial interpreter. */

/* An automatic buffer has one value, which the model keeps on the host. */
static int side_of(const world *w, const script_task *task, int operand)
{
    if (w->script.buffers[task->shapes[operand].buffer].automatic)
        return HOST_SIDE;
    return task->kind == DO_HOST || task->kind == (operand ? DO_H2D : DO_D2H) ? HOST_SIDE : DEVICE_SIDE;
}

static uint8_t *model_of(const world *w, const script_task *task, int operand)
{
    const int buffer = task->shapes[operand].buffer;
    uint8_t *own = world_side(w, buffer, side_of(w, task, operand), true);
    return own ? own : w->planned[buffer];
}

static void interpret_transfer(const world *w, const script_task *task)
{
    const shape *to = &task->shapes[0], *from = &task->shapes[1];
    if (task->kind == DO_FILL)
        memset(w->scratch, (int)task->work.salt, (size_t)shape_volume(to));
    for (int row = 0; row < shape_rows(from) && task->kind != DO_FILL; row++)
        memcpy(w->scratch + row * from->extent[0], model_of(w, task, 1) + shape_row(from, row),
               (size_t)from->extent[0]);
    for (int row = 0; row < shape_rows(to); row++)
        memcpy(model_of(w, task, 0) + shape_row(to, row), w->scratch + row * to->extent[0], (size_t)to->extent[0]);
}

void world_interpret(world *w)
{
    for (int index = 0; index < w->script.task_count; index++) {
        const script_task *task = &w->script.tasks[index];
        if (w->skips && w->skips[index])
            continue;
        if (task->kind < DO_KERNEL) {
            interpret_transfer(w, task);
            continue;
        }
        mix work = world_work(w, index, true);
        for (int i = 0; i < work.count; i++)
            work.operands[i].at = model_of(w, task, i) + task->shapes[i].offset;
        mix_tile(&work);
    }
}

/* ---- Comparing. */

static const char *complain(world *w, memory_kind kind, size_t at, uint8_t found)
{
    char place[80] = "a byte outside every bound buffer";
    if (kind == IN_MARKS)
        (void)snprintf(place, sizeof place, "the mark of task %zu", at / 4 / MIX_MARKS);
    for (int i = 0; i < 2 * w->script.buffer_count; i++) {
        const size_t start = w->sides[i / 2][i % 2].offsets[w->sides[i / 2][i % 2].home];
        if (kind_of(w, i / 2, i % 2) == kind && at >= start && at - start < (size_t)w->script.buffers[i / 2].bytes)
            (void)snprintf(place, sizeof place, "byte %zu on the %s side of buffer %d", at - start,
                           i % 2 == HOST_SIDE ? "host" : "device", i / 2);
    }
    (void)snprintf(w->complaint, sizeof w->complaint, "%s is 0x%02x, and serially 0x%02x", place, found,
                   w->slabs[kind].model[at]);
    return w->complaint;
}

const char *world_compare(world *w)
{
    for (memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const uint8_t *real = slab_read(&w->slabs[kind], w->scratch), *model = w->slabs[kind].model;
        if (!w->slabs[kind].used || memcmp(real, model, w->slabs[kind].used) == 0)
            continue;
        size_t at = w->slabs[kind].used - 1;
        while (real[at] == model[at])
            at--;
        return complain(w, kind, at, real[at]);
    }
    return NULL;
}

/* The model takes over whatever lies in the declared outputs. */
static void accept_output(const world *w, const script_task *task, int operand, memory_kind kind, const uint8_t *real)
{
    const shape *where = &task->shapes[operand];
    if (task->work.operands[operand].mode == MIX_IN && task->kind >= DO_KERNEL)
        return;
    for (int row = 0; row < shape_rows(where) && kind_of(w, where->buffer, side_of(w, task, operand)) == kind; row++) {
        uint8_t *model = model_of(w, task, operand) + shape_row(where, row);
        memcpy(model, real + (model - w->slabs[kind].model), (size_t)where->extent[0]);
    }
}

const char *world_compare_unwritten(world *w)
{
    memcpy(w->slabs[IN_MARKS].model, w->slabs[IN_MARKS].real, w->slabs[IN_MARKS].used);
    for (memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const uint8_t *real = slab_read(&w->slabs[kind], w->scratch);
        for (const script_task *task = w->script.tasks; task < w->script.tasks + w->script.task_count; task++)
            for (int i = 0; i < (task->kind < DO_KERNEL ? 1 : task->work.count); i++)
                accept_output(w, task, i, kind, real);
    }
    return world_compare(w);
}
