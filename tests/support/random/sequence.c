#include "support/random/sequence.h"

#include <stdarg.h>

#include "cuda/graphs/replay.h"
#include "cuda/run.h"

enum { GRAPHS = 4, SUBMITS = 3, RUNS = GRAPHS + SUBMITS, ALIGNMENT_SLACK = 4096 };

typedef struct {
    bool skips[SCRIPT_TASKS];
    unsigned writes; /* a bit for each buffer, if it writes the application's memory there */
    spl_options options;
    uint64_t ties; /* a seed, so that the variants want the same data on different GPUs */
} variant;

typedef struct {
    world *world;
    sequence_settings *settings;
    dice d;
    unsigned kept; /* a bit for each buffer */
    variant variants[GRAPHS];
    spl_context_desc desc;
    spl_context *context;
    spl_run *runs[RUNS];               /* one for each variant, and then the submits */
    spl_run *last;                     /* to be launched */
    bool must_chain;                   /* since some variant writes memory that is not kept */
    int64_t others_bytes[SCRIPT_GPUS]; /* on each device */
    bool injects, refuses;             /* a driver call is to fail; a task is */
    const char *complaint;
} sequence;

__attribute__((format(printf, 2, 3))) static void show(const sequence *s, const char *format, ...)
{
    if (!s->settings->log)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(s->settings->log, format, arguments);
    va_end(arguments);
    (void)fflush(s->settings->log);
}

static bool may_fail(const sequence *s)
{
    return s->injects || s->refuses || s->settings->outside_failure;
}

static bool has_excuse(const sequence *s)
{
    return s->refuses || (s->injects && sim_failed_call()) ||
           (s->settings->outside_failure && s->settings->outside_failure());
}

static void complain(sequence *s, const char *doing, const char *what)
{
    if (!s->complaint)
        (void)snprintf(s->world->complaint, sizeof s->world->complaint, "%s: %s", doing, what);
    s->complaint = s->world->complaint;
}

static bool succeeds(sequence *s, const char *doing, spl_status status)
{
    if (status != SPL_OK)
        show(s, "%s failed: %s\n", doing, spl_error());
    if (status != SPL_OK && !has_excuse(s))
        complain(s, doing, spl_error());
    return status == SPL_OK;
}

/* ---- The variants. */

static bool is_written(const script_task *task, int operand)
{
    return task->kind < DO_KERNEL ? operand == 0
                                  : operand < task->work.count && task->work.operands[operand].mode != MIX_IN;
}

static bool is_planned(const script *whole, const script_task *task, int operand)
{
    const script_buffer *buffer = &whole->buffers[task->shapes[operand].buffer];
    if (buffer->automatic)
        return buffer->host == NOWHERE;
    return task->kind != DO_HOST && task->kind != DO_D2H && buffer->device == NOWHERE;
}

/* What writes planned memory stays, since later tasks read that. */
static void choose_variant(sequence *s, variant *v, unsigned frozen)
{
    const script *whole = &s->world->script;
    const int percent = s->world->is_model ? roll_among(&s->d, 0, 0, 20) : roll_among(&s->d, 0, 20, 50, 80);
    for (int t = 0; t < whole->task_count; t++) {
        const script_task *task = &whole->tasks[t];
        unsigned writes = 0;
        bool must_stay = false;
        for (int i = 0; i < MIX_OPERANDS; i++) {
            if (is_written(task, i) && is_planned(whole, task, i))
                must_stay = true;
            else if (is_written(task, i))
                writes |= 1U << (unsigned)task->shapes[i].buffer;
        }
        v->skips[t] = !must_stay && ((writes & frozen) || chance(&s->d, percent));
        v->writes |= v->skips[t] ? 0 : writes;
    }
    s->must_chain |= (v->writes & ~s->kept) != 0;
    v->options.flags = SPL_VERIFY;
    v->options.tiles = (size_t)roll_among(&s->d, 0, 0, 1, 3);
    const bool may_prefetch = s->world->is_model && chance(&s->d, 70);
    v->options.depth = may_prefetch ? 0 : (size_t)roll_among(&s->d, 0, 0, 2, 3);
    v->options.priority = chance(&s->d, 10);
    v->ties = s->world->gpus.count ? roll_bits(&s->d) : 0;
}

static size_t choose_budget(sequence *s)
{
    size_t bytes = 0;
    for (int b = 0; b < s->world->script.buffer_count; b++)
        bytes += (size_t)s->world->script.buffers[b].bytes + 512;
    const int percent = s->world->is_model ? roll(&s->d, 30, 60) : roll(&s->d, 20, roll_among(&s->d, 70, 120, 250));
    return bytes * (size_t)percent / 100;
}

static int devices_of(const sequence *s)
{
    return s->world->gpus.count && !gpu_is_real() ? SCRIPT_GPUS : 1;
}

static void choose_all(sequence *s)
{
    script *whole = &s->world->script;
    for (int b = 0; b < whole->buffer_count; b++)
        if (whole->buffers[b].automatic && whole->buffers[b].host != NOWHERE && !whole->buffers[b].fixed &&
            chance(&s->d, 85))
            s->kept |= 1U << (unsigned)b;
    const unsigned frozen = chance(&s->d, 60) ? ~s->kept : 0;
    for (variant *v = s->variants; v < s->variants + GRAPHS; v++) {
        choose_variant(s, v,
                       frozen | (chance(&s->d, s->world->is_model ? 15 : 50) ? (unsigned)roll(&s->d, 0, 255) : 0));
        v->options.memory_bytes = chance(&s->d, s->world->is_model ? 80 : 40) ? choose_budget(s) : 0;
        if (s->world->is_model && v->options.depth) /* they share it, and a refusal tests little */
            v->options.memory_bytes *= v->options.depth;
    }
    s->desc = (spl_context_desc){.threads = 2, .staging_bytes = 64 << 10, .flags = SPL_NO_CACHE};
    world_list_gpus(s->world, &s->desc);
    for (int device = 0; device < devices_of(s); device++)
        s->others_bytes[device] = sim_count_on(device).device_bytes;
    const int bound = roll(&s->d, 0, 3);
    if (bound < 2)
        s->desc.memory_bytes = choose_budget(s);
    const size_t gpu_bytes = choose_budget(s) + ALIGNMENT_SLACK;
    if (bound == 2 && s->kept && !gpu_is_real()) /* runs without kept data would not give way to each other */
        sim_set_memory((size_t)s->others_bytes[0] + gpu_bytes);
    show(s, "kept 0x%x, chained %d, budget %zu, GPU %zu\n", s->kept, s->must_chain, s->desc.memory_bytes,
         bound == 2 ? gpu_bytes : 0);
}

/* ---- The data. */

static size_t bytes_of(const sequence *s, int buffer)
{
    return (size_t)s->world->script.buffers[buffer].bytes;
}

static void expect_model(sequence *s, const char *doing, int buffer)
{
    const uint8_t *real = world_side(s->world, buffer, HOST_SIDE, false);
    const uint8_t *model = world_side(s->world, buffer, HOST_SIDE, true);
    size_t at = 0;
    while (at < bytes_of(s, buffer) && real[at] == model[at])
        at++;
    char what[80];
    (void)snprintf(what, sizeof what, "byte %zu of buffer %d is not the serial one", at, buffer);
    if (at < bytes_of(s, buffer))
        complain(s, doing, what);
}

/* Only one call is made to fail, so a second try must succeed. */
static void fetch(sequence *s, int buffer)
{
    show(s, "fetch %d\n", buffer);
    spl_data *data = s->world->data[buffer];
    if (!succeeds(s, "spl_data_fetch", spl_data_fetch(data)) && spl_data_fetch(data) != SPL_OK)
        complain(s, "fetching again", spl_error());
    expect_model(s, "after a fetch", buffer);
}

static void change(sequence *s, int buffer)
{
    fetch(s, buffer);
    show(s, "change %d\n", buffer);
    uint8_t *real = world_side(s->world, buffer, HOST_SIDE, false);
    uint8_t *model = world_side(s->world, buffer, HOST_SIDE, true);
    const uint8_t added = (uint8_t)roll(&s->d, 1, 255);
    for (size_t at = 0; at < bytes_of(s, buffer); at++)
        real[at] = model[at] = (uint8_t)(model[at] + added);
    if (spl_data_changed(s->world->data[buffer]) != SPL_OK)
        complain(s, "spl_data_changed", spl_error());
}

static void create_data(sequence *s, int buffer)
{
    world *w = s->world;
    for (int tries = 0; tries < 2 && !w->data[buffer]; tries++)
        w->data[buffer] = spl_data_create(world_side(w, buffer, HOST_SIDE, false), (int64_t)bytes_of(s, buffer));
    if (!w->data[buffer])
        complain(s, "spl_data_create", spl_error());
}

static void destroy_data(sequence *s, int buffer)
{
    show(s, "destroy data %d\n", buffer);
    if (spl_data_destroy(s->world->data[buffer]) != SPL_OK)
        complain(s, "spl_data_destroy", spl_error());
    s->world->data[buffer] = NULL;
    expect_model(s, "after destroying data", buffer);
}

/* ---- The runs. */

static void destroy_run(sequence *s, int index)
{
    spl_run *run = s->runs[index];
    if (run && run->history.oldest && chance(&s->d, 50))
        (void)succeeds(s, "spl_wait", spl_wait(run));
    spl_run_destroy(run);
    s->last = s->last == run ? NULL : s->last;
    s->runs[index] = NULL;
}

static void wait_for_all(sequence *s)
{
    for (int r = 0; r < RUNS && !s->settings->outside_failure; r++)
        if (s->runs[r] && s->runs[r]->history.oldest)
            (void)succeeds(s, "spl_wait", spl_wait(s->runs[r]));
}

static int refuse(const spl_frame *frame)
{
    return *(const bool *)frame->user;
}

/* The last variant has a task that can be made to fail. */
static spl_graph *declare(sequence *s, int index)
{
    s->world->skips = s->variants[index].skips;
    if (s->world->gpus.count)
        ties_move_kernels(&s->world->script, s->variants[index].ties, &s->world->gpus);
    spl_graph *graph = world_declare(s->world);
    if (index == GRAPHS - 1)
        spl_call(graph, SPL_CALLBACK(refuse, .user = &s->refuses), spl_int(0));
    return graph;
}

/* Some budgets are too small for some variants. */
static bool gave_run(sequence *s, const char *doing, spl_status status)
{
    return !(status == SPL_NO_MEMORY && strstr(spl_error(), "budget")) && succeeds(s, doing, status);
}

static bool prepare(sequence *s, int index)
{
    if (s->runs[index])
        return true;
    spl_graph *graph = declare(s, index);
    const spl_status status =
        spl_prepare(s->context, graph, &s->variants[index].options, sizeof(spl_options), &s->runs[index]);
    spl_graph_destroy(graph);
    if (status == SPL_OK && s->settings->log)
        (void)spl_run_print(s->runs[index], SPL_JSON, s->settings->log);
    if (status == SPL_OK)
        spli_replay_grant(s->runs[index]->executable->replay);
    return gave_run(s, "spl_prepare", status);
}

/* Data that the failed launch does not write must be intact. The rest is put back as it was before. */
static void recover(sequence *s, const variant *v)
{
    world *w = s->world;
    for (int b = 0; b < w->script.buffer_count; b++) {
        if (!w->data[b])
            continue;
        if (spl_data_fetch(w->data[b]) != SPL_TASK_FAILED) {
            fetch(s, b);
            continue;
        }
        s->settings->reached.losses++;
        if (!(v->writes >> (unsigned)b & 1U) || !strstr(spl_error(), "lost"))
            complain(s, "data was lost for no cause", spl_error());
        memcpy(world_side(w, b, HOST_SIDE, false), world_side(w, b, HOST_SIDE, true), bytes_of(s, b));
        if (spl_data_changed(w->data[b]) != SPL_OK)
            complain(s, "spl_data_changed after a loss", spl_error());
    }
    if (!s->complaint)
        s->complaint = world_compare_unwritten(w);
}

static void count_launch(const sequence *s, const spl_run *run)
{
    const spl_plan *plan = run->executable->plan;
    sequence_counts *reached = &s->settings->reached;
    reached->launches++;
    reached->spread += spl_plan_gpus(plan) > 1;
    reached->with_resident += spli_resident_bytes(plan) > 0;
    reached->with_owed += plan->owed.count > 0;
    reached->with_prefetched +=
        plan->kept.count && spli_memory_of(plan, &plan->kept.at[plan->kept.count - 1].move.to)->kind == SPLI_ARENA;
    reached->with_spill += spli_spill_bytes(plan) > 0;
    reached->replays += !run->history.was_deferred && run->history.newest && run->history.newest->replayed;
}

/* Where a failure may come, each launch is waited for, so that it is known which one has failed. */
static void after_launch(sequence *s, spl_run *run, int index)
{
    count_launch(s, run);
    s->last = run;
    s->world->skips = s->variants[index].skips;
    if (!may_fail(s) || succeeds(s, "spl_wait", spl_wait(run)))
        world_interpret(s->world);
    else
        recover(s, &s->variants[index]);
}

static bool follows_last(sequence *s, spl_run *run)
{
    return !s->must_chain || !s->last || s->last == run || succeeds(s, "spl_follow", spl_follow(run, s->last));
}

static void launch(sequence *s, int index, int times)
{
    show(s, "launch %d, %d times\n", index, times);
    if (!prepare(s, index))
        return;
    spl_run *run = s->runs[index];
    for (int i = 0; i < times && !s->complaint; i++) {
        spl_stream after = chance(&s->d, 50) ? NULL : SPL_NO_STREAM; /* NOLINT(performance-no-int-to-ptr) */
        if (follows_last(s, run) && succeeds(s, "spl_launch", spl_launch(run, after, NULL)))
            after_launch(s, run, index);
    }
}

static void measure(sequence *s, int index)
{
    show(s, "measure %d\n", index);
    if (!may_fail(s) && prepare(s, index) && follows_last(s, s->runs[index]) &&
        succeeds(s, "spl_measure", spl_measure(s->runs[index])))
        after_launch(s, s->runs[index], index);
}

static void submit(sequence *s, int index)
{
    show(s, "submit %d\n", index);
    const int place = GRAPHS + roll(&s->d, 0, SUBMITS - 1);
    destroy_run(s, place);
    if (s->must_chain && s->last && s->last->role != SPLI_SUBMITTED)
        wait_for_all(s);
    spl_graph *graph = declare(s, index);
    const spl_status status = spl_submit(s->context, graph, &s->runs[place]);
    spl_graph_destroy(graph);
    if (gave_run(s, "spl_submit", status))
        after_launch(s, s->runs[place], index);
}

static void open_context(sequence *s)
{
    if (!succeeds(s, "spl_context_create", spl_context_create(&s->desc, sizeof s->desc, &s->context)) &&
        spl_context_create(&s->desc, sizeof s->desc, &s->context) != SPL_OK)
        complain(s, "spl_context_create", spl_error());
}

/* The context goes before, among or after its runs. */
static void close_context(sequence *s)
{
    const int turn = roll(&s->d, 0, RUNS);
    for (int r = 0; r <= RUNS; r++) {
        if (r == turn)
            spl_context_destroy(s->context);
        if (r < RUNS)
            destroy_run(s, r);
    }
    s->context = NULL;
    sim_pause_failure(true);
    if (!s->complaint)
        s->complaint = world_compare(s->world);
    sim_pause_failure(false);
}

/* ---- The steps. */

static void renew_data(sequence *s, int buffer)
{
    destroy_data(s, buffer);
    for (int r = 0; r < GRAPHS && !may_fail(s); r++)
        if (s->runs[r] && (spl_launch(s->runs[r], NULL, NULL) != SPL_INVALID || !strstr(spl_error(), "destroyed")))
            complain(s, "a launch with destroyed data", spl_error());
    for (int r = 0; r < GRAPHS; r++)
        destroy_run(s, r);
    create_data(s, buffer);
}

static void use_data(sequence *s, int what)
{
    const int buffer = roll(&s->d, 0, s->world->script.buffer_count - 1);
    if (s->world->data[buffer])
        (what < 10 ? fetch : what < 18 ? change : renew_data)(s, buffer);
}

static void plain_step(sequence *s)
{
    const int index = roll(&s->d, 0, GRAPHS - 1);
    const int what = roll(&s->d, 0, 99);
    if (what < 20) {
        use_data(s, what);
    } else if (what < 65) {
        launch(s, index, roll_among(&s->d, 1, 1, 2, 4));
    } else if (what < 88) {
        submit(s, index);
    } else if (what < 91) {
        measure(s, index);
    } else if (what < 94) {
        show(s, "trim\n");
        spl_context_trim(s->context);
    } else if (what < 99) {
        show(s, "destroy run %d\n", index);
        destroy_run(s, index);
    } else {
        show(s, "another context\n");
        close_context(s);
        open_context(s);
    }
}

static void failing_step(sequence *s)
{
    const bool by_driver = chance(&s->d, 70) && !gpu_is_real();
    const int nth = roll(&s->d, 1, roll_among(&s->d, 10, 40, 200));
    wait_for_all(s);
    show(s, "fail %s\n", by_driver ? "a driver call" : "a task");
    s->injects = by_driver;
    s->refuses = !by_driver;
    if (by_driver) {
        sim_fail_call(NULL, nth, CUDA_ERROR_INVALID_HANDLE);
        plain_step(s);
        sim_fail_call(NULL, 0, CUDA_SUCCESS);
    } else {
        launch(s, GRAPHS - 1, 1);
    }
    s->injects = s->refuses = false;
}

/* A device has it once for each time that it is listed. */
static bool keeps_its_budget(const sequence *s)
{
    const gpu_list *gpus = &s->world->gpus;
    int64_t budgets[SCRIPT_GPUS] = {(int64_t)s->desc.memory_bytes};
    for (int gpu = 1; gpu < gpus->count; gpu++)
        budgets[gpus->devices[gpu]] += (int64_t)s->desc.memory_bytes;
    bool keeps = true;
    for (int device = 0; device < devices_of(s); device++)
        keeps &= sim_count_on(device).device_bytes - s->others_bytes[device] <= budgets[device];
    for (int gpu = 0; s->context && gpu < gpus->count; gpu++)
        keeps &= spli_device_bytes(&s->context->gpus[gpu].pools) <= (int64_t)s->desc.memory_bytes;
    return keeps;
}

const char *sequence_run(world *w, uint64_t seed, sequence_settings *settings)
{
    sequence s = {.world = w, .settings = settings, .d = dice_from(seed ^ 0x5eedU)};
    choose_all(&s);
    open_context(&s);
    for (int b = 0; b < w->script.buffer_count; b++)
        if (s.kept >> (unsigned)b & 1U)
            create_data(&s, b);
    for (int step = 0; step < settings->steps && !s.complaint; step++) {
        (chance(&s.d, 8) && !settings->outside_failure ? failing_step : plain_step)(&s);
        if (s.desc.memory_bytes && !keeps_its_budget(&s))
            complain(&s, "after a step", "the context is over its budget");
    }
    for (int b = 0; b < w->script.buffer_count; b++)
        if (w->data[b] && chance(&s.d, 50))
            destroy_data(&s, b);
    close_context(&s);
    for (int b = 0; b < w->script.buffer_count; b++)
        if (w->data[b])
            destroy_data(&s, b);
    w->skips = NULL;
    return s.complaint;
}
