/* Declares a script through the public API, in each of the spellings that it has. */
#include "support/random/world.h"

enum { FIRST_OPERAND_ARG = 3, ARGS_AN_OPERAND = 3, MOST_ARGS = FIRST_OPERAND_ARG + 1 + 4 * MIX_OPERANDS };

typedef struct {
    spl_arg at[MOST_ARGS];
    size_t count;
} arg_list;

static spl_region region_of(const world *w, const shape *s)
{
    const spl_region whole = w->regions[s->buffer];
    if (!s->stride[1] && !s->stride[2])
        return s->extent[0] == w->script.buffers[s->buffer].bytes ? whole : spl_range(whole, s->offset, s->extent[0]);
    const spl_region rect = spl_rect(whole, s->offset, s->extent[0], s->extent[1], s->stride[1]);
    return s->stride[2] ? spl_box(rect, s->extent[2], s->stride[2]) : rect;
}

static spl_arg access_of(const world *w, const script_task *task, int i)
{
    static spl_region (*const each_by_axis[])(spl_region, int64_t) = {spl_each, spl_each_row, spl_each_plane};
    static spl_arg (*const by_mode[])(spl_region) = {spl_in, spl_out, spl_inout, spl_accum};
    const mix_operand *operand = &task->work.operands[i];
    spl_region region = region_of(w, &task->shapes[i]);
    if (task->loop && operand->each)
        region = each_by_axis[operand->axis](region, operand->each);
    if (task->loop && (operand->halo[0] || operand->halo[1]))
        region = spl_halo(region, operand->halo[0], operand->halo[1]);
    return by_mode[operand->mode](region);
}

/* What the library fills in goes into its field of the struct, or is a parameter. Else the struct has it already. */
static void pass(arg_list *list, const script_task *task, bool by_library, spl_arg arg, size_t field, spl_arg known)
{
    if (!task->by_fields)
        list->at[list->count++] = by_library ? arg : known;
    else if (by_library)
        list->at[list->count++] = spl_field(arg, (int64_t)field);
}

static arg_list args_of(world *w, int index)
{
    const script_task *task = &w->script.tasks[index];
    w->values[index] = world_work(w, index, false);
    /* A copied value is part of the key under which a cost is learned, and the order of the keys can sway a plan. So it
     * holds no address, which would differ from run to run. */
    const bool marks_by_field = w->has_marks && !task->live;
    if (marks_by_field)
        w->values[index].marks = NULL;
    arg_list list = {{(task->live ? spl_value_at : spl_value)(&w->values[index], sizeof(mix))}, 1};
    if (marks_by_field)
        list.at[list.count++] =
            spl_field(spl_value_at((const void *)&w->slabs[IN_MARKS].real, sizeof(void *)), offsetof(mix, marks));
    const bool takes_tile = task->loop && task->kind == DO_KERNEL;
    pass(&list, task, takes_tile, spl_tile_first(), offsetof(mix, first), spl_int(0));
    pass(&list, task, takes_tile, spl_tile_items(), offsetof(mix, items), spl_size(w->values[index].items));
    for (int i = 0; i < MIX_OPERANDS; i++) {
        const mix_operand *operand = &task->work.operands[i];
        const bool used = i < task->work.count, asks = used && task->asks_pitch[i];
        const spl_region region = used ? region_of(w, &task->shapes[i]) : w->regions[0];
        const spl_arg access = used ? access_of(w, task, i) : spl_size(0);
        const size_t field = offsetof(mix, operands) + (size_t)i * sizeof *operand;
        pass(&list, task, used && operand->via < 0, access, field + offsetof(mix_operand, at), spl_size(0));
        pass(&list, task, asks, spl_pitch(region), field + offsetof(mix_operand, pitch), spl_size(operand->pitch));
        pass(&list, task, asks && operand->plane_pitch, spl_plane_pitch(region),
             field + offsetof(mix_operand, plane_pitch), spl_size(operand->plane_pitch));
    }
    for (int i = 0; i < task->work.count; i++)
        if (task->work.operands[i].via >= 0)
            list.at[list.count++] = spl_depend(access_of(w, task, i));
    return list;
}

static mix work_in(const spl_frame *frame)
{
    const script_task *task = frame->user;
    mix work;
    memcpy(&work, frame->args[0], sizeof work);
    for (int i = 0; i < work.count && !task->by_fields; i++) {
        void *const *args = frame->args + FIRST_OPERAND_ARG + ARGS_AN_OPERAND * i;
        work.operands[i].at = args[0];
        work.operands[i].pitch = *(const size_t *)args[1];
        work.operands[i].plane_pitch = *(const size_t *)args[2];
    }
    if (task->loop) {
        work.first = (size_t)frame->first;
        work.items = (size_t)frame->items;
    }
    return work;
}

static int mix_on_host(const spl_frame *frame)
{
    const mix work = work_in(frame);
    mix_tile(&work);
    return 0;
}

static int64_t blocks_of(const mix *work)
{
    return ((int64_t)work->items + work->items_per_block - 1) / work->items_per_block;
}

static int mix_by_call(const spl_frame *frame)
{
    const script_task *task = frame->user;
    mix work = work_in(frame);
    if (task->tie != MOVABLE && (frame->gpu != task->gpu || frame->device != task->device))
        return CUDA_ERROR_INVALID_DEVICE;
    return (int)gpu_driver()->LaunchKernel(gpu_function_on(&kernel_mix_fields, (int)frame->device),
                                           (unsigned)blocks_of(&work), 1, 1, (unsigned)task->threads, 1, 1, 0,
                                           frame->stream, (void *[]){&work}, NULL);
}

static spl_gpu gpu_of(bool is_named, int gpu)
{
    return is_named ? spl_on_gpu(gpu) : (spl_gpu){0};
}

static spl_fn fn_of(const script_task *task)
{
    const sim_kernel *plain = task->by_fields ? &kernel_mix_fields : &kernel_mix_params;
    const sim_kernel *kernel = task->attributes.kernel ? task->attributes.kernel : plain;
    spl_fn fn = task->tie == ON_FIRST_GPU || task->tie == TIED_BY_FUNCTION
                    ? spl_function(gpu_function_on(kernel, task->device))
                    : spl_library_kernel(gpu_library_kernel(kernel));
    fn.name = kernel->name;
    return fn;
}

static spl_dim along(int axis, int64_t size)
{
    return spl_dim3(axis == 0 ? size : 1, axis == 1 ? size : 1, axis == 2 ? size : 1);
}

static spl_task declare_computation(world *w, spl_graph *graph, int index)
{
    script_task *task = &w->script.tasks[index];
    const mix *work = &task->work;
    const arg_list args = args_of(w, index);
    const spl_loop loop = task->loop ? spl_items(work->total_items) : (spl_loop){0};
    const spl_cost cost = {.us = task->cost_us, .sms = task->kind == DO_HOST ? 0 : task->cost_sms};
    const size_t grain = task->gives_grain ? (size_t)work->grain : 0;
    if (task->kind != DO_KERNEL) {
        const spl_callback_desc desc = {.fn = task->kind == DO_HOST ? mix_on_host : mix_by_call,
                                        .user = task,
                                        .loop = loop,
                                        .grain = grain,
                                        .cost = cost,
                                        .queue = (size_t)task->queue,
                                        .flags = (task->capturable ? SPL_CAPTURABLE : 0) |
                                                 (task->tie == MOVABLE ? SPL_MOVABLE : 0),
                                        .gpu = gpu_of(task->tie == TIED_BY_NAME, task->gpu)};
        return (task->kind == DO_HOST ? spl_host_add : spl_call_add)(graph, &desc, sizeof desc, args.at, args.count);
    }
    const launch_attributes *attributes = &task->attributes;
    spl_kernel_desc desc = {.fn = fn_of(task),
                            .shared_bytes = (size_t)attributes->shared_bytes,
                            .block = along(work->grid_axis, task->threads),
                            .loop = loop,
                            .grain = grain,
                            .cost = cost,
                            .gpu = gpu_of(task->tie == TIED_BY_NAME, task->gpu)};
    if (task->loop) {
        desc.axis = (size_t)work->grid_axis;
        desc.items_per_block = work->items_per_block == task->threads ? 0 : (size_t)work->items_per_block;
    }
    /* The grid is one cluster across. Along its axis a loop's tiles set it, and otherwise it ends on a whole cluster.
     */
    const int *cluster = attributes->cluster;
    int64_t grid[3] = {cluster[0], cluster[1], cluster[2]};
    const int64_t size = cluster[work->grid_axis];
    grid[work->grid_axis] = task->loop ? 1 : (blocks_of(&w->values[index]) + size - 1) / size * size;
    if (!task->loop || grid[0] * grid[1] * grid[2] > 1)
        desc.grid = spl_dim3(grid[0], grid[1], grid[2]);
    if (attributes->declares_cluster)
        desc.cluster = spl_dim3(cluster[0], cluster[1], cluster[2]);
    return spl_kernel_add(graph, &desc, sizeof desc, args.at, args.count);
}

static spl_task declare_task(world *w, spl_graph *graph, int index)
{
    const script_task *task = &w->script.tasks[index];
    if (task->kind >= DO_KERNEL)
        return declare_computation(w, graph, index);
    const spl_region to = region_of(w, &task->shapes[0]), from = region_of(w, &task->shapes[1]);
    const bool in_place = memcmp(&task->shapes[0], &task->shapes[1], sizeof(shape)) == 0;
    switch (task->kind) {
    case DO_H2D:
        return in_place ? spl_h2d(graph, to) : spl_upload(graph, to, from);
    case DO_D2H:
        return in_place ? spl_d2h(graph, to) : spl_download(graph, to, from);
    case DO_D2D:
        return spl_d2d(graph, to, from);
    default:
        return spl_fill(graph, to, (int)task->work.salt);
    }
}

static uint64_t flags_of(const script_buffer *buffer)
{
    const uint64_t kind = buffer->host == IN_PINNED ? SPL_PINNED : buffer->host == IN_PAGEABLE ? SPL_PAGEABLE : 0;
    return (buffer->declares_kind ? kind : 0) | (buffer->fixed ? SPL_FIXED : 0) | (buffer->automatic ? SPL_AUTO : 0);
}

spl_graph *world_declare(world *w)
{
    spl_graph *graph = spl_graph_create();
    for (int i = 0; i < w->script.buffer_count; i++)
        w->regions[i] =
            spl_buffer(graph, .bytes = (size_t)w->script.buffers[i].bytes, .host = world_side(w, i, HOST_SIDE, false),
                       .device = world_side(w, i, DEVICE_SIDE, false), .flags = flags_of(&w->script.buffers[i]),
                       .data = w->data[i], .gpu = gpu_of(w->script.buffers[i].names_gpu, w->script.buffers[i].gpu));
    spl_task handles[SCRIPT_TASKS];
    for (int i = 0; i < w->script.task_count; i++) {
        if (w->skips && w->skips[i])
            continue;
        handles[i] = declare_task(w, graph, i);
        if (w->script.tasks[i].after >= 0 && !(w->skips && w->skips[w->script.tasks[i].after]))
            spl_after(graph, handles[i], handles[w->script.tasks[i].after]);
    }
    return graph;
}
