/* Random graphs with sections, and random ways through them, against the bytes of running the tasks one by one.
 * Every task is `to = from * 3 + its number`, on whole cells. A section that only reads has its `to` in a log. */
#include <stdlib.h>

#include "cuda/rig.h"
#include "support/random/dice.h"

enum { SEEDS = 120, LAUNCHES = 5, CELLS = 7, TASKS = 14, INTS = 128, CELL_BYTES = INTS * sizeof(int), STREAMS = 2 };

typedef enum { READER, WRITER, KERNEL, HOST } task_kind;

typedef struct {
    task_kind kind;
    int from, to;
    int outer; /* the reader that it is declared inside, or -1 */
    spl_task handle;
} task;

typedef struct {
    dice dice;
    uint64_t seed;
    bool is_pageable;
    int *host, *log;
    void *arena;
    spl_context *context;
    spl_data *data; /* or NULL */
    spl_run *run;
    CUstream streams[STREAMS];
    task tasks[TASKS];
    int cells[CELLS][INTS], logged[TASKS][INTS]; /* as the serial order has them */

    bool is_logged[TASKS];
    int open[TASKS], open_count;
    const spl_frame *frames[TASKS];
} trial;

static struct {
    int nested, refused, skipped, abandoned, failed;
} seen;

static void scale(const int *from, int *to, int plus)
{
    for (int i = 0; i < INTS; i++)
        to[i] = (int)((unsigned)from[i] * 3U + (unsigned)plus);
}

static int scale_on_host(const spl_frame *frame)
{
    scale(frame->args[0], frame->args[1], *(const int *)frame->args[2]);
    return 0;
}

static void declare_task(trial *t, spl_graph *graph, spl_region all, int index, int writing_percent)
{
    task *own = &t->tasks[index];
    *own = (task){.kind = READER, .from = roll(&t->dice, 0, CELLS - 1), .outer = -1};
    own->to = (own->from + roll(&t->dice, 1, CELLS - 1)) % CELLS;
    if (index && chance(&t->dice, writing_percent))
        own->kind = (task_kind)roll_among(&t->dice, WRITER, WRITER, KERNEL, KERNEL, HOST);
    const spl_region from = spl_range(all, (int64_t)own->from * CELL_BYTES, CELL_BYTES);
    const spl_region to = spl_range(all, (int64_t)own->to * CELL_BYTES, CELL_BYTES);
    if (index && own[-1].kind == READER && chance(&t->dice, 30))
        own->outer = own[-1].outer < 0 ? index - 1 : own[-1].outer;
    const spl_task outer = own->outer < 0 ? (spl_task){0} : t->tasks[own->outer].handle;
    const spl_section_desc desc = {.name = "s", .cost.us = roll_among(&t->dice, 0, 1, 50), .inside = outer};
    if (own->kind == READER)
        own->handle = spl_section(graph, desc, spl_in(from));
    else if (own->kind == WRITER)
        own->handle = spl_section(graph, desc, spl_in(from), spl_out(to));
    else if (own->kind == KERNEL)
        rig_scale(graph, from, to, 3, spl_int(index));
    else
        spl_host(graph, SPL_CALLBACK(scale_on_host), spl_in(from), spl_out(to), spl_int(index));
}

static void set_up(trial *t)
{
    const size_t budget = (size_t)roll(&t->dice, 3, CELLS + 1) * CELL_BYTES;
    t->is_pageable = chance(&t->dice, 20);
    t->host = t->is_pageable ? malloc(sizeof t->cells) : gpu_alloc_pinned(sizeof t->cells);
    t->log = gpu_alloc(sizeof t->logged);
    t->arena = chance(&t->dice, 30) ? gpu_alloc(budget) : NULL;
    rig_count_up(t->host, (size_t)CELLS * INTS, 0);
    memcpy(t->cells, t->host, sizeof t->cells);
    for (int s = 0; s < STREAMS; s++)
        assert_cuda(StreamCreateWithPriority(&t->streams[s], CU_STREAM_NON_BLOCKING, 0));
    const spl_context_desc desc = {.flags = SPL_NO_CACHE, .memory_bytes = t->arena ? budget : 0, .arena = t->arena};
    assert_ok(spl_context_create(&desc, sizeof desc, &t->context));
    t->data = chance(&t->dice, 60) ? spl_data_create(t->host, sizeof t->cells) : NULL;
    spl_graph *graph = spl_graph_create();
    const spl_region all = t->data ? spl_buffer(graph, .data = t->data)
                                   : spl_buffer(graph, .bytes = sizeof t->cells, .host = t->host, .flags = SPL_AUTO);
    const int writing_percent = roll_among(&t->dice, 0, 20, 60);
    for (int index = 0; index < TASKS; index++)
        declare_task(t, graph, all, index, writing_percent);
    t->run = rig_prepare(t->context, graph, (spl_options){.memory_bytes = budget});
}

static void tear_down(trial *t)
{
    spl_run_destroy(t->run);
    (void)spl_data_destroy(t->data);
    spl_context_destroy(t->context);
    for (int s = 0; s < STREAMS; s++)
        assert_cuda(StreamDestroy(t->streams[s]));
    if (t->arena)
        gpu_free(t->arena);
    gpu_free(t->log);
    if (t->is_pageable)
        free(t->host);
    else
        gpu_free_pinned(t->host);
}

static void enqueue_work(trial *t, int index)
{
    const spl_frame *frame = t->frames[index];
    size_t count = INTS;
    int times = 3;
    void *from = frame->args[0];
    void *to = t->tasks[index].kind == READER ? t->log + (size_t)index * INTS : frame->args[1];
    void *parameters[] = {&count, &times, &index, (void *)&from, (void *)&to};
    ck_assert_int_eq(gpu_launch(&kernel_scale, 1, INTS, frame->stream, parameters), CUDA_SUCCESS);
    t->is_logged[index] = t->tasks[index].kind == READER;
}

/* A section works as late as it may, just before it is left. */
static void leave_any(trial *t)
{
    const int nth = roll(&t->dice, 0, t->open_count - 1);
    const int index = t->open[nth];
    t->open[nth] = t->open[--t->open_count];
    enqueue_work(t, index);
    assert_ok(spl_leave(t->run, t->tasks[index].handle));
}

/* Sections that share a cell which one writes would have to order their own work. */
static bool shares_written_cell(const trial *t, const task *own)
{
    for (int o = 0; o < t->open_count; o++) {
        const task *open = &t->tasks[t->open[o]];
        if ((open->kind == WRITER && (open->to == own->from || (own->kind == WRITER && open->to == own->to))) ||
            (own->kind == WRITER && own->to == open->from))
            return true;
    }
    return false;
}

static spl_status enter(trial *t, int index)
{
    const task *own = &t->tasks[index];
    while (t->open_count && (shares_written_cell(t, own) || chance(&t->dice, 40)))
        leave_any(t);
    CUstream stream = t->streams[roll(&t->dice, 0, STREAMS - 1)];
    spl_status status = SPL_OK;
    while ((status = spl_enter(t->run, own->handle, stream, &t->frames[index])) == SPL_INVALID) {
        ck_assert_msg(t->open_count && strstr(spl_error(), "still open"), "%s", spl_error());
        seen.refused++;
        leave_any(t);
    }
    if (status == SPL_OK) {
        seen.nested += t->open_count > 0;
        t->open[t->open_count++] = index;
    }
    return status;
}

/* Gives whether the launch must fail. */
static bool go_through(trial *t)
{
    const int skipping_percent = roll_among(&t->dice, 0, 0, 30);
    const int end = chance(&t->dice, 30) ? roll(&t->dice, 0, TASKS) : TASKS;
    bool fails = false;
    for (int index = 0; index < TASKS; index++) {
        const task *own = &t->tasks[index];
        if (own->kind != READER && own->kind != WRITER)
            continue;
        if (index >= end || chance(&t->dice, own->kind == READER ? skipping_percent : skipping_percent / 10)) {
            fails |= own->kind == WRITER;
            seen.skipped++;
        } else if (fails) {
            ck_assert_int_eq(enter(t, index), SPL_TASK_FAILED);
            return true;
        } else {
            assert_ok(enter(t, index));
        }
    }
    while (t->open_count && end == TASKS)
        leave_any(t);
    for (int o = 0; o < t->open_count; o++) {
        enqueue_work(t, t->open[o]);
        fails |= t->tasks[t->open[o]].kind == WRITER;
        seen.abandoned++;
    }
    return fails;
}

static void run_serially(trial *t)
{
    for (int index = 0; index < TASKS; index++) {
        const task *own = &t->tasks[index];
        scale(t->cells[own->from], own->kind == READER ? t->logged[index] : t->cells[own->to], index);
    }
}

static void compare(trial *t, bool with_host)
{
    static int log[TASKS][INTS];
    for (int s = 0; s < STREAMS; s++)
        assert_cuda(StreamSynchronize(t->streams[s]));
    gpu_copy(log, t->log, sizeof log);
    for (int index = 0; index < TASKS; index++)
        ck_assert_msg(!t->is_logged[index] || !memcmp(log[index], t->logged[index], CELL_BYTES),
                      "seed %d: section %d saw other bytes", (int)t->seed, index);
    if (with_host && t->data)
        assert_ok(spl_data_fetch(t->data));
    ck_assert_msg(!with_host || !memcmp(t->host, t->cells, sizeof t->cells), "seed %d: wrong result", (int)t->seed);
}

static void recover(trial *t)
{
    ck_assert_int_eq(spl_wait(t->run), SPL_TASK_FAILED);
    assert_contains(spl_error(), "though it writes");
    if (t->data) {
        ck_assert_int_eq(spl_data_fetch(t->data), SPL_TASK_FAILED);
        assert_ok(spl_data_changed(t->data));
    }
    memcpy(t->host, t->cells, sizeof t->cells);
    seen.failed++;
}

static void launch_once(trial *t, bool is_last)
{
    memset(t->is_logged, 0, sizeof t->is_logged);
    t->open_count = 0;
    assert_ok(spl_launch(t->run, SPL_NO_STREAM, NULL));
    run_serially(t);
    if (go_through(t)) {
        recover(t);
        return;
    }
    const bool ends = is_last || chance(&t->dice, 40); /* else the next launch abandons what is left */
    if (is_last && chance(&t->dice, 50)) {
        spl_run_destroy(t->run);
        t->run = NULL;
    } else if (ends) {
        assert_ok(spl_wait(t->run));
    }
    if (ends || chance(&t->dice, 50))
        compare(t, ends);
}

START_TEST(random_ways_through_sections_give_the_serial_bytes)
{
    static trial t;
    const char *more = getenv("STREAMPLAN_TEST_SEQUENCES");
    const uint64_t seeds = more ? strtoull(more, NULL, 10) : SEEDS;
    (void)gpu_driver();
    for (uint64_t seed = 0; seed < seeds; seed++) {
        suite_note_seed(seed);
        if (!gpu_is_real())
            sim_seed(seed % 3 ? seed : 0);
        t = (trial){.dice = dice_from(seed), .seed = seed};
        set_up(&t);
        for (int launch = 1; launch <= LAUNCHES; launch++)
            launch_once(&t, launch == LAUNCHES);
        tear_down(&t);
    }
    ck_assert(seen.nested && seen.refused && seen.skipped && seen.abandoned && seen.failed);
}
END_TEST

SUITE(random_ways_through_sections_give_the_serial_bytes)
