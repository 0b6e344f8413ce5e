/* Writes scripts. It tracks which planned bytes are defined, and uploads or fills what a task is about to read. */
#include "support/random/script.h"

#include <stdlib.h>
#include <string.h>

enum { QUEUES = 4, MOST_MIXED_TASKS = 256, MOST_TASKS_A_MOVE = 64, SINGLE_ITEM_BYTES = 1024 };
enum { SEEDS_A_CHAIN = 40, FEWEST_LINKS = 450, SEEDS_A_TIME_LOOP = 10 };

/* Each script has its own taste, so that some have nothing that stops a replay or a cut. */
typedef struct {
    dice d;
    script *s;
    char *defined[SCRIPT_BUFFERS];
    int last_in_queue[QUEUES + 1];
    int last_written;
    int loop_percent, layout_percent, after_percent;
    bool crowded; /* few buffers and many copies, so that tasks meet on both sides */
    bool has_host_tasks, has_calls, has_costs;
} writer;

static void define(const writer *w, const shape *where, char value)
{
    for (int row = 0; row < shape_rows(where); row++)
        memset(w->defined[where->buffer] + shape_row(where, row), value, (size_t)where->extent[0]);
}

static bool is_defined(const writer *w, const shape *where)
{
    for (int row = 0; row < shape_rows(where) && w->s->buffers[where->buffer].device == NOWHERE; row++)
        if (memchr(w->defined[where->buffer] + shape_row(where, row), 0, (size_t)where->extent[0]))
            return false;
    return true;
}

static bool computes(const script_task *task)
{
    return task->kind >= DO_KERNEL && task->work.total_items > 0;
}

static void add(writer *w, script_task *task)
{
    script *s = w->s;
    task->after = s->task_count && chance(&w->d, w->after_percent) ? roll(&w->d, 0, s->task_count - 1) : -1;
    task->attributes = NO_ATTRIBUTES;
    task->witnesses[0] = task->after;
    while (task->witnesses[0] >= 0 && !computes(&s->tasks[task->witnesses[0]]))
        task->witnesses[0] = s->tasks[task->witnesses[0]].after;
    task->witnesses[1] = task->queue ? w->last_in_queue[task->queue] : -1;
    if (computes(task))
        w->last_in_queue[task->queue] = s->task_count;
    s->tasks[s->task_count++] = *task;
}

static void add_transfer(writer *w, task_kind kind, shape to, shape from)
{
    add(w, &(script_task){.kind = kind, .shapes = {to, from}, .work.salt = (uint32_t)roll(&w->d, 0, 255)});
    if (kind != DO_D2H)
        define(w, &to, 1);
}

static bool has_host(const writer *w, int buffer)
{
    return w->s->buffers[buffer].host != NOWHERE;
}

static int any_buffer(writer *w, bool needs_host)
{
    const int buffer = roll(&w->d, 0, w->s->buffer_count - 1);
    return needs_host && !has_host(w, buffer) ? 0 : buffer;
}

static void make_readable(writer *w, const shape *where)
{
    if (is_defined(w, where))
        return;
    const shape wider = chance(&w->d, 30) ? shape_whole(w->s, where->buffer) : *where;
    add_transfer(w, has_host(w, where->buffer) && chance(&w->d, 90) ? DO_H2D : DO_FILL, wider, wider);
}

static void add_copy(writer *w, task_kind kind)
{
    dice *d = &w->d;
    shape from = shape_any(d, w->s, any_buffer(w, kind != DO_D2D)), to = from;
    if (chance(d, 3))
        from.extent[0] = to.extent[0] = 0;
    else if (kind == DO_D2D || chance(d, 30)) {
        const bool flat = chance(d, 30);
        if (!shape_fit(d, w->s, any_buffer(w, kind != DO_D2D), from.extent, flat, &to) ||
            (kind == DO_D2D && shapes_meet(&from, &to)))
            return;
        if (chance(d, 50)) {
            const shape other = to;
            to = from;
            from = other;
        }
    }
    if (kind != DO_H2D)
        make_readable(w, &from);
    add_transfer(w, kind, to, from);
}

/* Pieces that touch or leave gaps, as a merge likes to find them. */
static void add_small_copies(writer *w)
{
    dice *d = &w->d;
    const task_kind kind = chance(d, 50) ? DO_H2D : DO_D2H;
    const int buffer = any_buffer(w, true), other = chance(d, 70) ? buffer : any_buffer(w, true);
    const int gap_percent = roll_among(d, 0, 30, 100), longest = roll_among(d, 4, 32, 200);
    const shape whole = shape_whole(w->s, buffer);
    if (kind == DO_D2H)
        make_readable(w, &whole);
    shape piece = whole;
    for (int left = roll(d, 3, MOST_TASKS_A_MOVE - 1); left > 0; left--) {
        piece.extent[0] = roll(d, 1, longest);
        const int end = piece.offset + piece.extent[0];
        if (end > whole.extent[0] || end > w->s->buffers[other].bytes)
            return;
        shape to = piece;
        to.buffer = other;
        add_transfer(w, kind, to, piece);
        piece.offset = end + (chance(d, gap_percent) ? roll(d, 1, 9) : 0);
    }
}

/* Gives each item its own part of the buffer, where there is room. */
static bool choose_each(writer *w, int buffer, int items, shape *where, mix_operand *operand)
{
    dice *d = &w->d;
    const script_buffer *b = &w->s->buffers[buffer];
    operand->axis = b->axis;
    operand->each = b->each;
    *where = b->layout;
    if (items == w->s->items && chance(d, w->layout_percent))
        return true;
    int extent[3] = {0, 1, 1};
    if (chance(d, 50)) {
        for (int axis = 0; axis < 3; axis++)
            extent[axis] = roll(d, 1, b->layout.extent[axis] < 64 ? b->layout.extent[axis] : 64);
    } else {
        operand->axis = roll(d, 0, 2);
        operand->each = roll(d, 1, 2);
        extent[0] = roll(d, 1, 6);
    }
    extent[operand->axis] = (items ? items : 1) * operand->each;
    return shape_fit(d, w->s, buffer, extent, false, where) && where->stride[operand->axis];
}

/* One item may do as it likes. Several must not write what another touches. */
static bool clashes(const script_task *task, int i)
{
    const mix_operand *operands = task->work.operands;
    for (int j = 0; j < i && (task->loop || task->work.total_items > 1); j++)
        if ((operands[i].mode != MIX_IN || operands[j].mode != MIX_IN) &&
            shapes_meet(&task->shapes[i], &task->shapes[j]))
            return true;
    return false;
}

static void take_shape(mix_operand *operand, const shape *where)
{
    memcpy(operand->extent, where->extent, sizeof operand->extent);
    operand->pitch = (size_t)where->stride[1];
    operand->plane_pitch = (size_t)where->stride[2];
}

static void choose_operand(writer *w, script_task *task, bool writes)
{
    dice *d = &w->d;
    const int i = task->work.count, items = task->work.total_items;
    const bool single = !task->loop && items == 1, on_host = task->kind == DO_HOST;
    shape *where = &task->shapes[i];
    mix_operand *operand = &task->work.operands[i];
    int buffer = any_buffer(w, on_host);
    if (!writes && chance(d, 50) && (!on_host || has_host(w, w->last_written)))
        buffer = w->last_written;
    *operand = (mix_operand){.mode = writes ? roll_among(d, MIX_OUT, MIX_OUT, MIX_INOUT) : MIX_IN, .via = -1};
    if (single || chance(d, writes ? 12 : 25) || !choose_each(w, buffer, items, where, operand)) {
        operand->each = operand->axis = 0;
        if (writes && !single)
            operand->mode = chance(d, 75) ? MIX_ACCUM : MIX_INOUT;
        const bool in_order = !single && operand->mode == MIX_INOUT;
        if (in_order && items > 100)
            return;
        *where = shape_small(d, w->s, buffer, in_order ? 16 : SINGLE_ITEM_BYTES + 64 * items);
        if (chance(d, 2))
            where->extent[0] = 0;
    } else if (!writes && chance(d, 40)) {
        operand->halo[0] = roll_among(d, 0, 1, 1, 2, 7);
        operand->halo[1] = roll_among(d, 0, 1, 1, 2, 7);
    }
    if (clashes(task, i))
        return;
    for (int j = 0; j < i && single && shape_volume(where); j++) {
        if (task->shapes[j].buffer == buffer && task->work.operands[j].via < 0 && shape_volume(&task->shapes[j]) &&
            chance(d, 40)) {
            operand->via = j;
            operand->distance = where->offset - task->shapes[j].offset;
        }
    }
    take_shape(operand, where);
    task->asks_pitch[i] = operand->via < 0 && where->stride[1] && shape_volume(where) && chance(d, 50);
    task->work.in_order |= !single && !operand->each && operand->mode == MIX_INOUT;
    task->work.count++;
}

static void choose_spelling(writer *w, script_task *task)
{
    dice *d = &w->d;
    mix *work = &task->work;
    task->threads = roll_among(d, 1, 2, 4, 8, 32);
    work->items_per_block = task->threads * roll_among(d, 1, 1, 1, 3);
    work->grid_axis = task->kind == DO_KERNEL ? roll_among(d, 0, 0, 1, 2) : 0;
    task->gives_grain = task->loop && chance(d, 30);
    work->grain = task->gives_grain ? roll_among(d, 1, 2, 5, 16) : 1;
    work->salt = (uint32_t)roll_bits(d);
    work->delay_ns = (uint32_t)roll_among(d, 0, 0, 0, 2000, 10000, 60000);
    task->live = chance(d, 15);
    task->by_fields = chance(d, 50);
    task->capturable = task->kind == DO_CALL && chance(d, 60);
    if (task->kind != DO_KERNEL && chance(d, 25))
        task->queue = roll(d, 1, QUEUES / 2) + (task->kind == DO_HOST ? QUEUES / 2 : 0);
    task->cost_us = w->has_costs ? roll_among(d, 0, 1, 10, 100, 3000) : 0;
    task->cost_sms = w->has_costs ? roll_among(d, 0, 0, 1, 60) : 0;
}

static void note_writes(writer *w, const script_task *task)
{
    for (int i = 0; i < task->work.count && task->kind != DO_HOST && computes(task); i++) {
        const mix_operand *operand = &task->work.operands[i];
        shape written = task->shapes[i];
        if (operand->mode != MIX_IN)
            w->last_written = written.buffer;
        if (operand->mode != MIX_OUT)
            continue;
        define(w, &written, 0);
        if (operand->each)
            written.extent[operand->axis] = task->work.total_items * operand->each;
        define(w, &written, 1);
    }
}

static void download(writer *w, const shape *where)
{
    shape to = *where;
    if (is_defined(w, where) &&
        (has_host(w, where->buffer) || shape_fit(&w->d, w->s, 0, where->extent, chance(&w->d, 50), &to)))
        add_transfer(w, DO_D2H, to, *where);
}

static void add_computation(writer *w)
{
    dice *d = &w->d;
    script_task task = {.kind = DO_KERNEL};
    if (w->has_calls && chance(d, 25))
        task.kind = DO_CALL;
    if (w->has_host_tasks && chance(d, 25))
        task.kind = DO_HOST;
    task.loop = chance(d, w->loop_percent);
    task.work.total_items = chance(d, w->layout_percent) ? w->s->items : roll(d, 1, w->s->items);
    if (!task.loop && chance(d, 60))
        task.work.total_items = 1;
    if ((task.loop || task.kind == DO_KERNEL) && chance(d, 3))
        task.work.total_items = 0;
    choose_spelling(w, &task);
    const int writers = roll_among(d, 0, 1, 1, 1, 1, 1, 1, 2), readers = roll(d, 0, 2);
    for (int i = 0; i < writers + readers; i++)
        choose_operand(w, &task, i < writers);
    for (int i = 0; i < task.work.count && task.kind != DO_HOST; i++)
        if (task.work.operands[i].mode != MIX_OUT)
            make_readable(w, &task.shapes[i]);
    add(w, &task);
    note_writes(w, &task);
    if (task.kind != DO_HOST && task.work.count && chance(d, 40))
        download(w, &task.shapes[0]);
}

/* Each link updates the first buffer, one block an item. The few that are loops interrupt a bundle. */
static void add_chain(writer *w)
{
    dice *d = &w->d;
    const script_buffer *buffer = &w->s->buffers[0];
    script_task link = {.kind = DO_KERNEL, .shapes = {buffer->layout}, .threads = 1, .cost_us = 1};
    link.work = (mix){.count = 1, .total_items = w->s->items, .grain = 1, .items_per_block = 1};
    link.work.grid_axis = roll_among(d, 0, 0, 0, 1, 2);
    mix_operand *operand = &link.work.operands[0];
    *operand = (mix_operand){.mode = MIX_INOUT, .axis = buffer->axis, .each = buffer->each, .via = -1};
    take_shape(operand, &buffer->layout);
    make_readable(w, &buffer->layout);
    for (int left = roll(d, FEWEST_LINKS, SCRIPT_TASKS - 2 * SCRIPT_BUFFERS); left > 0; left--) {
        link.work.salt = (uint32_t)roll_bits(d);
        link.by_fields = chance(d, 80);
        link.live = chance(d, 2);
        link.loop = roll(d, 1, 200) == 1;
        add(w, &link);
    }
}

/* All of a buffer's layout, or what lies within a rim. `margin` is how many items the loop leaves out. */
static void add_sweep_operand(writer *w, script_task *task, int buffer, int mode, int margin)
{
    dice *d = &w->d;
    const script_buffer *b = &w->s->buffers[buffer];
    const int i = task->work.count;
    shape *where = &task->shapes[i];
    mix_operand *operand = &task->work.operands[i];
    *where = b->layout;
    *operand = (mix_operand){.mode = mode, .axis = b->axis, .each = b->each, .via = -1};
    for (int axis = 0; margin && mode != MIX_IN && axis < 3; axis++) {
        const int rim = axis == b->axis ? margin / 2 * b->each : where->extent[axis] > 2;
        where->offset += rim * where->stride[axis];
        where->extent[axis] -= 2 * rim;
    }
    if (mode == MIX_IN && chance(d, 85)) {
        operand->halo[0] = roll_among(d, 0, 1, 1, 1, 2, 7);
        operand->halo[1] = roll_among(d, 0, 1, 1, 1, 2, 7);
    }
    if (clashes(task, i))
        return;
    take_shape(operand, where);
    task->asks_pitch[i] = where->stride[1] && (b->axis == 0 || buffer % 2);
    task->work.count++;
}

/* Reads what the last sweep wrote. Now and then it also has a region of any other kind. */
static void add_sweep(writer *w)
{
    dice *d = &w->d;
    script_task task = {.kind = w->has_calls && chance(d, 25) ? DO_CALL : DO_KERNEL, .loop = true};
    const int margin = chance(d, w->layout_percent) ? 0 : 2, count = w->s->buffer_count;
    const int from = w->last_written, to = (from + (chance(d, 80) ? 1 : roll(d, 1, count - 1))) % count;
    task.work.total_items = w->s->items - margin;
    choose_spelling(w, &task);
    task.queue = 0;
    add_sweep_operand(w, &task, to, chance(d, 75) ? MIX_OUT : MIX_INOUT, margin);
    add_sweep_operand(w, &task, from, MIX_IN, margin);
    if (chance(d, 30))
        add_sweep_operand(w, &task, any_buffer(w, false), MIX_IN, margin);
    else if (chance(d, 5))
        choose_operand(w, &task, chance(d, 50));
    for (int i = 0; i < task.work.count; i++)
        if (margin || task.work.operands[i].mode != MIX_OUT)
            make_readable(w, &w->s->buffers[task.shapes[i].buffer].layout);
    for (int i = 0; i < task.work.count; i++)
        if (task.work.operands[i].mode != MIX_OUT)
            make_readable(w, &task.shapes[i]);
    add(w, &task);
    note_writes(w, &task);
    w->last_written = to;
    if (chance(d, 8))
        download(w, &task.shapes[0]);
}

static void add_buffers(writer *w)
{
    dice *d = &w->d;
    script *s = w->s;
    const bool large = !s->is_chain && !s->is_time_loop && chance(d, 2);
    const int pageable_percent = s->is_chain ? 0 : roll_among(d, 0, 0, 30, 100);
    const int external_percent = s->is_time_loop ? 3 : roll_among(d, 0, 20, 50);
    if (s->is_chain) {
        s->items = roll(d, 2, 10);
        s->buffer_count = 1;
    } else if (s->is_time_loop) {
        s->items = roll(d, 60, 300);
        s->buffer_count = roll(d, 2, 4);
    } else {
        s->items = large ? roll(d, 200, 1000) : roll(d, 1, roll_among(d, 8, 40, 100));
        s->buffer_count = roll(d, 1, w->crowded ? 2 : large ? 4 : SCRIPT_BUFFERS);
    }
    for (int i = 0; i < s->buffer_count; i++) {
        script_buffer *buffer = &s->buffers[i];
        shape_lay_out(d, buffer, i, s->items, large ? 600 : 24);
        buffer->host = chance(d, 85) ? IN_PINNED : chance(d, 85) ? IN_REGISTERED : IN_MANAGED;
        if (chance(d, pageable_percent))
            buffer->host = IN_PAGEABLE;
        if (i > 0 && chance(d, 25))
            buffer->host = NOWHERE;
        buffer->device = chance(d, external_percent) ? IN_DEVICE : NOWHERE;
        buffer->fixed = buffer->device == NOWHERE && chance(d, s->is_time_loop ? 2 : 8);
        buffer->declares_kind = chance(d, 30);
        buffer->names_gpu = false;
        w->defined[i] = calloc(1, (size_t)buffer->bytes);
        if (!w->defined[i])
            abort();
    }
}

static void add_move(writer *w)
{
    const int kind = roll(&w->d, w->crowded ? 35 : 0, 99);
    if (kind < 55) {
        add_computation(w);
    } else if (kind < 90) {
        add_copy(w, kind < 68 ? DO_H2D : kind < 81 ? DO_D2H : DO_D2D);
    } else if (kind < 96) {
        const shape where = shape_any(&w->d, w->s, any_buffer(w, false));
        add_transfer(w, DO_FILL, where, where);
    } else {
        add_small_copies(w);
    }
}

static void add_moves(writer *w)
{
    for (int moves = roll(&w->d, 1, roll_among(&w->d, 3, 10, 30));
         moves > 0 && w->s->task_count + MOST_TASKS_A_MOVE + SCRIPT_BUFFERS <= MOST_MIXED_TASKS; moves--)
        add_move(w);
}

static void add_time_loop(writer *w)
{
    dice *d = &w->d;
    const int other_percent = roll_among(d, 0, 0, 10, 30);
    w->after_percent = roll_among(d, 0, 0, 0, 10);
    for (int sweeps = roll(d, 1, roll_among(d, 3, 6, 16));
         sweeps > 0 && w->s->task_count + 2 * MOST_TASKS_A_MOVE <= MOST_MIXED_TASKS; sweeps--) {
        add_sweep(w);
        if (chance(d, other_percent))
            add_move(w);
    }
    download(w, &w->s->buffers[w->last_written].layout);
}

void script_make(script *made, uint64_t seed)
{
    writer w = {.d = dice_from(seed), .s = made, .crowded = seed % 4 == 1};
    dice *d = &w.d;
    made->task_count = 0;
    made->is_chain = seed % SEEDS_A_CHAIN == SEEDS_A_CHAIN - 1;
    made->is_time_loop = seed % SEEDS_A_TIME_LOOP == 7;
    memset(w.last_in_queue, -1, sizeof w.last_in_queue);
    w.loop_percent = roll_among(d, 0, 30, 70, 100);
    w.layout_percent = roll_among(d, 50, 85, 100);
    w.after_percent = roll_among(d, 0, 0, 10, 40);
    w.has_host_tasks = chance(d, 40);
    w.has_calls = chance(d, 40);
    w.has_costs = chance(d, 60);
    add_buffers(&w);
    if (made->is_chain)
        add_chain(&w);
    else if (made->is_time_loop)
        add_time_loop(&w);
    else
        add_moves(&w);
    for (int i = 0; i < made->buffer_count; i++) {
        if (chance(d, 70))
            download(&w, &made->buffers[i].layout);
        free(w.defined[i]);
    }
}

/* One kernel, which writes the first of these buffers and reads the others. */
static void add_layer(writer *w, int mode, const int *buffers, int count)
{
    script_task task = {.kind = DO_KERNEL, .loop = chance(&w->d, w->loop_percent), .work.total_items = w->s->items};
    choose_spelling(w, &task);
    task.cost_us = roll_among(&w->d, 5, 10, 10, 20);
    for (int i = 0; i < count; i++)
        add_sweep_operand(w, &task, buffers[i], i ? MIX_IN : mode, 0);
    add(w, &task);
}

/* Buffer 0 is the state. The weights follow, and then scratch for the activations. */
void script_make_model(script *made, uint64_t seed)
{
    writer w = {.d = dice_from(seed), .s = made};
    dice *d = &w.d;
    made->task_count = 0;
    made->buffer_count = SCRIPT_BUFFERS;
    made->items = roll(d, 64, 128);
    made->is_chain = made->is_time_loop = false;
    w.loop_percent = roll_among(d, 0, 0, 0, 15);
    const int weights = roll_among(d, 1, 2, SCRIPT_BUFFERS - 1, SCRIPT_BUFFERS - 1), each = roll_among(d, 8, 12, 16);
    for (int b = 0; b < SCRIPT_BUFFERS; b++) {
        script_buffer *buffer = &made->buffers[b];
        *buffer = (script_buffer){.host = b > weights ? NOWHERE : IN_PINNED, .device = NOWHERE, .automatic = true};
        buffer->each = b ? each - roll_among(d, 0, 0, 0, 4) : 1;
        buffer->bytes = made->items * buffer->each;
        buffer->layout = shape_whole(made, b);
    }
    for (int b = 1; b <= weights; b++)
        add_layer(&w, MIX_INOUT, (int[]){0, b}, 2);
    for (int b = weights + 1; b < SCRIPT_BUFFERS; b++)
        add_layer(&w, MIX_OUT, (int[]){b, b - 1, 0}, 3);
    for (int b = SCRIPT_BUFFERS - 1; b > weights; b--)
        add_layer(&w, MIX_INOUT, (int[]){0, b}, 2);
}

/* A task must write all of an automatic buffer's output. Outside a loop, its items may not reach that far. */
static void update_partial_outputs(const script *s, script_task *task)
{
    for (int i = 0; i < task->work.count && !task->loop; i++) {
        mix_operand *operand = &task->work.operands[i];
        const script_buffer *buffer = &s->buffers[task->shapes[i].buffer];
        if (buffer->automatic && buffer->host != NOWHERE && operand->mode == MIX_OUT && operand->each &&
            task->work.total_items * operand->each < task->shapes[i].extent[operand->axis])
            operand->mode = MIX_INOUT;
    }
}

void script_make_automatic(script *s, uint64_t seed)
{
    dice d = dice_from(seed ^ UINT64_C(1) << 63);
    const bool may_evict_all = chance(&d, 60);
    for (script_buffer *buffer = s->buffers; buffer < s->buffers + s->buffer_count; buffer++) {
        if (may_evict_all) {
            buffer->host = buffer->host == NOWHERE ? IN_PINNED : buffer->host;
            buffer->device = NOWHERE;
            buffer->fixed = false;
        }
        buffer->automatic = buffer->device == NOWHERE && (may_evict_all || chance(&d, 70));
    }
    /* With one value, such a copy would overwrite its own source. */
    for (script_task *task = s->tasks; task < s->tasks + s->task_count; task++)
        if (task->kind < DO_D2D && shapes_meet(&task->shapes[0], &task->shapes[1]) &&
            memcmp(&task->shapes[0], &task->shapes[1], sizeof(shape)) != 0)
            task->shapes[1] = s->buffers[task->shapes[0].buffer].automatic ? task->shapes[0] : task->shapes[1];
    for (int t = 0; t < s->task_count; t++)
        update_partial_outputs(s, &s->tasks[t]);
}
