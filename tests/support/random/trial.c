#include "support/random/trial.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/graphs/replay.h"
#include "cuda/run.h"
#include "support/random/capturer.h"

enum { FEWEST_REPLAYED_TASKS = 5 };

typedef struct {
    world *world;
    spl_context *context;
    spl_run *run;
    CUstream stream;
    dice d;
    dice around; /* for what the application does around the run */
    dice ways;   /* for whether a launch is recorded or repeated */
    bool reallocates, captures;
    int *flag; /* NULL, or on the device; each launch sets it */
    spl_region flag_region;
    capturer capturer;
    bool replayed; /* the latest launch, as far as the simulator shows */
    FILE *log;     /* or NULL */
} trial;

__attribute__((format(printf, 2, 3))) static void show(const trial *t, const char *format, ...)
{
    if (!t->log)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(t->log, format, arguments);
    va_end(arguments);
    (void)fflush(t->log);
}

static const char *failed(const trial *t, const char *doing)
{
    (void)snprintf(t->world->complaint, sizeof t->world->complaint, "%s: %s", doing, spl_error());
    return t->world->complaint;
}

spl_status trial_context(const world *w, uint64_t seed, spl_context **context)
{
    attributes_reset();
    dice d = dice_from(seed);
    int builtins = 1;
    while (spl_machine_builtin((size_t)builtins))
        builtins++;
    spl_machine *machine = NULL;
    spl_status status = spl_machine_load(spl_machine_builtin((size_t)roll(&d, 0, builtins - 1)), &machine);
    spl_context_desc desc = {.machine = chance(&d, 70) ? machine : NULL, .flags = SPL_NO_CACHE};
    world_list_gpus(w, &desc);
    desc.threads = (size_t)roll_among(&d, 0, 1, 2, 4);
    desc.staging_bytes = (size_t)roll_among(&d, 64 << 10, 64 << 10, 256 << 10, 4 << 20);
    desc.kept_device_bytes = (size_t)roll_among(&d, 0, 0, 0, 64 << 10);
    if (status == SPL_OK && chance(&d, 50)) { /* so that graphs with copies replay too */
        machine->overheads.copy_issue_us *= 10;
        machine->overheads.graph_node_us /= 10;
    }
    *context = NULL;
    if (status == SPL_OK)
        status = spl_context_create(&desc, sizeof desc, context);
    spl_machine_destroy(machine);
    return status;
}

static spl_options choose_options(dice *d)
{
    spl_options options = {.flags = SPL_VERIFY | (chance(d, 10) ? SPL_NO_REPLAY : 0)};
    options.streams = (size_t)roll_among(d, 0, 0, 0, 1, 2, 3, 8);
    options.order = (size_t)roll_among(d, SPL_ORDER_BEST, SPL_ORDER_BEST, SPL_ORDER_BEST, SPL_ORDER_BEST,
                                       SPL_ORDER_DECLARED, SPL_ORDER_DECLARED, SPL_ORDER_SERIAL);
    options.effort = chance(d, 3) ? SPL_THOROUGH : SPL_QUICK;
    options.tiles = (size_t)(chance(d, 30) ? 0 : roll(d, 1, roll_among(d, 3, 6, 40)));
    options.depth = (size_t)roll_among(d, 0, 0, 1, 2, 3);
    return options;
}

static void count_spreading(world *w, const spl_plan *plan)
{
    bool is_tied = false, has_peer_copy = false;
    for (int t = 0; t < w->script.task_count; t++)
        is_tied |= w->script.tasks[t].tie > MOVABLE;
    for (int b = 0; b < w->script.buffer_count; b++)
        is_tied |= w->script.buffers[b].device != NOWHERE;
    for (size_t s = 0; s < plan->steps.count; s++)
        has_peer_copy |= plan->steps.at[s].kind == SPLI_STEP_PEER;
    w->reached.spread += spl_plan_gpus(plan) > 1;
    w->reached.spread_with_no_tie += spl_plan_gpus(plan) > 1 && !is_tied;
    w->reached.with_peer_copies += has_peer_copy;
}

/* A budget starts too tight and grows until a plan fits; faster for several GPUs, whose refusals take longer. Room for
 * every buffer twice over must do. */
static const char *prepare(trial *t, const spl_graph *graph, spl_options options)
{
    size_t ample = 0;
    for (int i = 0; i < t->world->script.buffer_count; i++)
        ample += 2 * ((size_t)t->world->script.buffers[i].bytes + 1024) * (options.depth ? options.depth : 1);
    options.memory_bytes = chance(&t->d, t->world->script.is_time_loop || t->world->has_automatic ? 90 : 40)
                               ? ample * (size_t)roll(&t->d, 2, 30) / 100
                               : 0;
    if (t->world->has_automatic)
        options.memory_bytes /= 2;
    spl_run *run = NULL;
    spl_status status;
    while ((status = spl_prepare(t->context, graph, &options, sizeof options, &run)) == SPL_NO_MEMORY &&
           options.memory_bytes && options.memory_bytes < ample)
        options.memory_bytes += options.memory_bytes / (t->world->gpus.count ? 1 : 3) + 64;
    t->run = run;
    show(t, "memory %zu, streams %zu, order %zu, effort %zu, tiles %zu, depth %zu, flags %d\n", options.memory_bytes,
         options.streams, options.order, options.effort, options.tiles, options.depth, (int)options.flags);
    if (status != SPL_OK)
        return failed(t, "spl_prepare");
    t->world->reached.skewed += spl_run_plan(t->run)->recipe.tiling.skewed;
    t->world->reached.evicted += spl_run_plan(t->run)->recipe.eviction.rule != SPLI_KEEP_ALL;
    count_spreading(t->world, spl_run_plan(t->run));
    if (t->log)
        (void)spl_run_print(t->run, SPL_JSON, t->log);
    if (options.memory_bytes && spl_plan_device_bytes(spl_run_plan(t->run)) > options.memory_bytes)
        return "the plan is over its budget";
    return NULL;
}

static const char *wait_somehow(trial *t, int64_t ticket)
{
    const int way = roll(&t->d, 0, 5);
    spl_status status = SPL_TIMEOUT;
    show(t, "wait, in way %d\n", way);
    t->world->reached.waits_beside_a_capture += t->capturer.is_capturing;
    if (way == 0) {
        status = spl_join(t->run, t->stream);
        relaxed_mode_begin();
        const CUresult result = gpu_driver()->StreamSynchronize(t->stream);
        relaxed_mode_end();
        if (result)
            return "the joined stream failed";
    }
    while (way == 1 && status == SPL_TIMEOUT)
        status = spl_wait_for(t->run, ticket, NULL, 0.001);
    if (way > 1)
        status = spl_wait(t->run);
    return status == SPL_OK ? world_compare(t->world) : failed(t, "waiting");
}

/* True if the run must be told, or by chance. */
static bool reallocate_slab(trial *t, slab *s)
{
    dice *d = &t->around;
    const uint8_t *before = s->real;
    const bool changes_kind = slab_can_register(s) && chance(d, 20);
    slab_reallocate(s, chance(d, 20), s->registered != changes_kind);
    const bool moved = s->real != before;
    const bool rebinds = chance(d, 50) || moved || changes_kind;
    show(t, "allocate memory of kind %d again: moved %d, registered %d, rebound %d\n", (int)s->kind, moved,
         s->registered, rebinds);
    reached_counts *reached = &t->world->reached;
    reached->changes_of_kind += changes_kind;
    if (t->replayed) {
        reached->moved += moved;
        reached->rebound_in_place += rebinds && !moved;
        reached->not_rebound += !rebinds;
    }
    reached->in_place[s->kind] += !moved && (t->replayed || s->kind == IN_PAGEABLE);
    return rebinds;
}

/* Memory need only live from a launch to its wait. */
static const char *reallocate(trial *t)
{
    world *w = t->world;
    const char *complaint = wait_somehow(t, 0);
    if (complaint)
        return complaint;
    bool rebinds[NOWHERE + 1] = {false};
    for (slab *s = w->slabs; s < w->slabs + IN_MARKS; s++)
        if (s->used && chance(&t->around, 70))
            rebinds[s->kind] = reallocate_slab(t, s);
    for (int i = 0; i < w->script.buffer_count; i++) {
        const script_buffer *buffer = &w->script.buffers[i];
        const void *host = rebinds[buffer->host] ? world_side(w, i, HOST_SIDE, false) : NULL;
        void *device = rebinds[buffer->device] ? world_side(w, i, DEVICE_SIDE, false) : NULL;
        if ((host || device) && spl_rebind(t->run, w->regions[i], host, device) != SPL_OK)
            return failed(t, "spl_rebind");
    }
    return NULL;
}

static void restore_kinds(world *w)
{
    for (slab *s = w->slabs; s < w->slabs + MEMORY_KINDS; s++)
        if (s->registered != (s->kind == IN_REGISTERED))
            slab_reallocate(s, false, !s->registered);
}

static bool mixes_clusters(const script *s)
{
    bool has_compiled_in = false, has_plain = false;
    for (const script_task *task = s->tasks; task < s->tasks + s->task_count; task++) {
        has_compiled_in |= task->attributes.kernel && !task->attributes.declares_cluster;
        has_plain |= task->kind == DO_KERNEL && !task->attributes.kernel && !task->attributes.declares_cluster;
    }
    return has_compiled_in && has_plain;
}

/* A replay is one graph. A first launch never replays, so its graphs are bundles. */
static void count_graphs(trial *t, bool is_first, int64_t graphs)
{
    t->replayed = !is_first && graphs == 1;
    t->world->reached.bundles_of_mixed_clusters += is_first && graphs > 1 && mixes_clusters(&t->world->script);
}

static CUresult launch_and_destroy(CUgraph graph, CUstream stream)
{
    const gpu_calls *driver = gpu_driver();
    CUgraphExec instance = NULL;
    CUresult result = driver->GraphInstantiateWithFlags(&instance, graph, 0);
    (void)driver->GraphDestroy(graph);
    if (result)
        return result;
    if (!(result = driver->GraphLaunch(instance, stream)))
        result = driver->StreamSynchronize(stream);
    (void)driver->GraphExecDestroy(instance);
    return result;
}

/* Makes the launch as a graph of the application's. A run that cannot be captured is launched plainly. */
static const char *record(trial *t)
{
    CUgraph graph = NULL;
    show(t, "record\n");
    if (gpu_driver()->StreamBeginCapture(t->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        return "no capture";
    const spl_status status = spl_launch(t->run, t->stream, NULL);
    if (gpu_driver()->StreamEndCapture(t->stream, &graph))
        return "the recording spoilt its capture";
    relaxed_mode_begin();
    const CUresult result = launch_and_destroy(graph, t->stream);
    relaxed_mode_end();
    if (result)
        return "the recorded graph failed";
    t->world->reached.recorded += status == SPL_OK;
    if (status == SPL_OK)
        return world_compare(t->world);
    if (status != SPL_INVALID || spl_launch(t->run, t->stream, NULL) != SPL_OK)
        return failed(t, "recording");
    return NULL;
}

static const char *repeat_twice(trial *t)
{
    int64_t passes = 0;
    show(t, "repeat\n");
    world_interpret(t->world);
    if (spl_repeat(t->run, t->stream, t->flag_region, 2, &passes) != SPL_OK)
        return failed(t, "spl_repeat");
    t->world->reached.looped_on_the_gpu += strstr(t->run->how_it_repeated, "on the GPU") != NULL;
    return passes == 2 ? world_compare(t->world) : "spl_repeat miscounted";
}

static const char *launch(trial *t, bool is_first)
{
    dice *d = &t->d;
    const char *complaint = !is_first && t->reallocates && chance(&t->around, 50) ? reallocate(t) : NULL;
    if (complaint)
        return complaint;
    t->replayed = false;
    if (chance(d, 50))
        world_change_values(t->world, d);
    const int rebound = chance(d, is_first ? 5 : 30) ? t->world->script.buffer_count : 0;
    for (int buffer = 0; buffer < rebound; buffer++) {
        if (chance(d, 50))
            continue;
        show(t, "rebind buffer %d\n", buffer);
        if (world_rebind(t->world, t->run, buffer, d) != SPL_OK)
            return failed(t, "spl_rebind");
    }
    world_interpret(t->world);
    if (chance(d, 5)) {
        show(t, "measure\n");
        if (spl_measure(t->run) != SPL_OK)
            return failed(t, "spl_measure");
        if (t->log)
            (void)spl_run_print(t->run, SPL_JSON, t->log);
        return NULL;
    }
    if (t->flag && chance(&t->ways, 60))
        return chance(&t->ways, 50) || getenv("STREAMPLAN_TEST_NO_REPEAT") ? record(t) : repeat_twice(t);
    int64_t ticket = 0;
    const spl_stream afters[] = {NULL, t->stream, SPL_NO_STREAM}; /* NOLINT(performance-no-int-to-ptr) */
    show(t, "launch\n");
    const int64_t graphs_before = sim_count().graph_launches;
    if (spl_launch(t->run, afters[roll(d, 0, 2)], &ticket) != SPL_OK)
        return failed(t, "spl_launch");
    count_graphs(t, is_first, sim_count().graph_launches - graphs_before);
    return chance(d, 30) ? wait_somehow(t, ticket) : NULL;
}

/* A guess, so that most graphs that replay also have their memory allocated again. */
static bool may_replay(const script *s, const spl_options *options)
{
    bool may = !(options->flags & SPL_NO_REPLAY) && s->task_count >= FEWEST_REPLAYED_TASKS;
    for (const script_buffer *buffer = s->buffers; buffer < s->buffers + s->buffer_count; buffer++)
        may &= buffer->host != IN_PAGEABLE;
    for (const script_task *task = s->tasks; task < s->tasks + s->task_count; task++)
        may &= task->kind != DO_HOST && !task->queue && (task->kind != DO_CALL || task->capturable);
    return may;
}

static const char *stop_capturing(trial *t, const char *complaint)
{
    if (chance(&t->around, 30))
        spl_context_trim(t->context);
    const CUresult result = capturer_stop(&t->capturer);
    if (complaint || !result)
        return complaint;
    (void)snprintf(t->world->complaint, sizeof t->world->complaint,
                   "another thread's capture failed with CUDA error %d", (int)result);
    return t->world->complaint;
}

const char *trial_run(world *w, spl_context *context, uint64_t graph_seed, uint64_t variation, FILE *log)
{
    trial t = {.world = w, .context = context, .d = dice_from(graph_seed ^ ~variation << 32), .log = log};
    const spl_options options = choose_options(&t.d);
    t.around = dice_from(~t.d.state);
    /* Launches that overlap know nothing of the marks, which no task declares. */
    world_start(w, graph_seed, options.depth <= 1);
    t.reallocates = chance(&t.around, may_replay(&w->script, &options) ? 70 : 15) && !w->keeps_memory;
    t.captures = chance(&t.around, 15);
    if (gpu_driver()->StreamCreate(&t.stream, CU_STREAM_NON_BLOCKING))
        return "no stream";
    t.ways = dice_from(t.around.state);
    if (chance(&t.ways, may_replay(&w->script, &options) ? 30 : 5) && !w->keeps_memory) {
        relaxed_mode_begin();
        t.flag = gpu_alloc(sizeof *t.flag);
        relaxed_mode_end();
    }
    if (t.captures) {
        show(&t, "another thread captures from here on\n");
        capturer_start(&t.capturer, roll_bits(&t.around));
    }
    spl_graph *graph = world_declare(w);
    if (t.flag) {
        t.flag_region = spl_buffer(graph, .name = "flag", .bytes = sizeof *t.flag, .device = t.flag);
        spl_fill(graph, t.flag_region, 1);
    }
    if (log)
        (void)spl_graph_save(graph, log);
    const char *complaint = prepare(&t, graph, options);
    spl_graph_destroy(graph);
    if (!complaint && (graph_seed + variation) % 8) /* few trials are long enough to earn a replay */
        spli_replay_grant(t.run->executable->replay);
    const int launches = roll_among(&t.d, 1, 1, 2, 3, 4, 6) + (t.reallocates ? 3 : 0);
    for (int i = 0; i < launches && !complaint; i++)
        complaint = launch(&t, i == 0);
    if (!complaint && chance(&t.d, 80) && spl_wait(t.run) != SPL_OK)
        complaint = failed(&t, "spl_wait");
    spl_run_destroy(t.run);
    (void)gpu_driver()->StreamDestroy(t.stream);
    if (t.flag) {
        relaxed_mode_begin();
        gpu_free(t.flag);
        relaxed_mode_end();
    }
    if (!complaint)
        complaint = world_compare(w);
    if (t.captures)
        complaint = stop_capturing(&t, complaint);
    restore_kinds(w);
    return complaint;
}
