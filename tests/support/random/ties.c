#include "support/random/ties.h"

#include "support/gpu.h"

static void disable_peers_of(int device)
{
    gpu_enter(device);
    for (int peer = 0; peer < SCRIPT_GPUS; peer++)
        if (sim_peer_enabled(device, peer))
            assert_cuda(CtxDisablePeerAccess(gpu_primary_context(peer)));
    gpu_leave();
}

gpu_list ties_choose_gpus(uint64_t seed)
{
    dice d = dice_from(seed ^ 0x6905ULL << 48);
    gpu_list gpus = {.count = roll(&d, 2, SCRIPT_GPUS)};
    if (!gpu_has_devices())
        return gpus;
    sim_set_device_count(SCRIPT_GPUS);
    const bool may_repeat = chance(&d, 25);
    const int turn = roll(&d, 0, SCRIPT_GPUS - 2);
    for (int gpu = 1; gpu < gpus.count; gpu++)
        gpus.devices[gpu] = may_repeat ? roll(&d, 0, 1) : 1 + (gpu + turn) % (SCRIPT_GPUS - 1);
    const int linked_percent = roll_among(&d, 0, 0, 70, 100, 100, 100);
    for (int device = 0; device < SCRIPT_GPUS; device++) {
        disable_peers_of(device);
        for (int peer = 0; peer < SCRIPT_GPUS; peer++)
            sim_set_peer_link(device, peer, chance(&d, linked_percent));
    }
    return gpus;
}

static bool runs_on_a_gpu(const script_task *task)
{
    return task->kind == DO_KERNEL || task->kind == DO_CALL;
}

static bool holds_its_users(const script_buffer *buffer)
{
    return buffer->device != NOWHERE || buffer->fixed;
}

/* The first buffer of the task that holds it to a GPU, or NULL. */
static const script_buffer *anchor_of(const script *s, const script_task *task)
{
    for (int i = 0; i < task->work.count; i++)
        if (holds_its_users(&s->buffers[task->shapes[i].buffer]))
            return &s->buffers[task->shapes[i].buffer];
    return NULL;
}

/* How many of its first shapes must be on the task's GPU. A copy may read any buffer from afar. */
static int shapes_on_its_gpu(const script_task *task)
{
    if (task->kind == DO_D2D)
        return 1;
    return runs_on_a_gpu(task) ? task->work.count : 0;
}

static void gather_anchors_of(script *s, const script_task *task)
{
    const int count = shapes_on_its_gpu(task);
    for (const shape *one = task->shapes; one < task->shapes + count; one++)
        for (const shape *other = task->shapes; other < task->shapes + count; other++) {
            script_buffer *a = &s->buffers[one->buffer];
            const script_buffer *b = &s->buffers[other->buffer];
            if (holds_its_users(a) && holds_its_users(b) && a->gpu < b->gpu)
                a->gpu = b->gpu;
        }
}

/* Buffers that hold one task end on the highest GPU that any of them has. */
static void gather_anchors(script *s)
{
    for (int round = 0; round < s->buffer_count; round++)
        for (const script_task *task = s->tasks; task < s->tasks + s->task_count; task++)
            gather_anchors_of(s, task);
}

static bool is_listed_once(const gpu_list *gpus, int gpu)
{
    int times = 0;
    for (int other = 0; other < gpus->count; other++)
        times += gpus->devices[other] == gpus->devices[gpu];
    return times == 1;
}

static void tie_task(dice *d, const script *s, script_task *task, const gpu_list *gpus, int tied_percent)
{
    const script_buffer *anchor = anchor_of(s, task);
    task->gpu = anchor ? anchor->gpu : roll(d, 0, gpus->count - 1);
    task->device = gpus->devices[task->gpu];
    if (chance(d, tied_percent))
        task->tie = task->kind == DO_KERNEL && chance(d, 30) ? TIED_BY_FUNCTION : TIED_BY_NAME;
    else if (task->kind == DO_KERNEL || (anchor && task->gpu) || chance(d, 80))
        task->tie = MOVABLE;
    else
        task->gpu = task->device = 0;
}

void ties_choose(script *s, uint64_t seed, const gpu_list *gpus)
{
    dice d = dice_from(seed ^ 0x71e5ULL << 48);
    const int tied_percent = s->is_chain ? roll_among(&d, 0, 2, 10) : roll_among(&d, 0, 0, 20, 50, 100);
    const bool are_long = chance(&d, 50); /* so that spreading pays, though the buffers are small */
    for (script_buffer *buffer = s->buffers; buffer < s->buffers + s->buffer_count; buffer++)
        buffer->gpu = roll(&d, 0, gpus->count - 1);
    gather_anchors(s);
    for (script_buffer *buffer = s->buffers; buffer < s->buffers + s->buffer_count; buffer++) {
        if (buffer->device == NOWHERE)
            continue;
        buffer->device = (memory_kind)(IN_DEVICE + gpus->devices[buffer->gpu]);
        buffer->names_gpu = chance(&d, 30) || !is_listed_once(gpus, buffer->gpu);
    }
    for (script_task *task = s->tasks; task < s->tasks + s->task_count; task++) {
        if (!runs_on_a_gpu(task))
            continue;
        tie_task(&d, s, task, gpus, tied_percent);
        if (are_long && !s->is_chain) {
            task->cost_us = roll_among(&d, 500, 3000, 20000);
            task->cost_sms = 0;
        }
    }
}

void ties_move_kernels(script *s, uint64_t seed, const gpu_list *gpus)
{
    dice d = dice_from(seed);
    const int tied_percent = roll_among(&d, 0, 10, 50, 100);
    for (script_task *task = s->tasks; task < s->tasks + s->task_count; task++)
        if (task->kind == DO_KERNEL)
            tie_task(&d, s, task, gpus, tied_percent);
}
