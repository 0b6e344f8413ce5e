#include "cuda/graphs/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cuda/graphs/build.h"
#include "cuda/graphs/nodes.h"
#include "cuda/steps/copies.h"
#include "cuda/steps/enqueue.h"
#include "plan/emit/retime.h"

enum { LONGEST_PAUSE = 1 << 20 };

enum { MOST_NODES_BUILT_AT_ONCE = 32 }; /* more would hold a launch up for longer than starting a thread does */

struct spli_replay {
    bool always;
    bool is_granted;          /* it need not be earned */
    bool builds_at_once;      /* since CUDA would not replace the stand-ins */
    int64_t node_count;       /* about */
    int64_t launches;         /* that could have replayed */
    int64_t launches_to_skip; /* before the next graph is built */
    int64_t pause;            /* the same after the next setback; doubles, so that building never costs much in all */
    spli_builder *builder;    /* while the graph is being built in the background */
    spli_plan_graph graph;
    spli_indices live_steps; /* those with an spl_value_at */
    uint64_t kernel_changes; /* when its building began */
    bool given_up;
    char setback[SPLI_MESSAGE_BYTES]; /* why there is no graph, if there was to be one */
};

spli_replay_wish spli_read_replay_wish(void)
{
    const char *setting = getenv("STREAMPLAN_REPLAY");
    if (setting && !strcmp(setting, "always"))
        return SPLI_REPLAY_ALWAYS;
    return setting && !strcmp(setting, "never") ? SPLI_REPLAY_NEVER : SPLI_REPLAY_IF_IT_PAYS;
}

static spli_obstacle obstacle(const char *text)
{
    return (spli_obstacle){text, SPLI_NONE};
}

static int64_t launches_to_earn(const spli_executable *executable)
{
    return executable->replay->is_granted ? 1 : executable->plan->launches_to_earn;
}

spl_status spli_replay_create(spli_executable *executable)
{
    if (!executable->plan->recipe.issuing.replayed)
        return SPL_OK;
    executable->replay = spli_allocate_zeroed(1, sizeof *executable->replay);
    if (!executable->replay)
        return SPL_NO_MEMORY;
    executable->replay->always = spli_read_replay_wish() == SPLI_REPLAY_ALWAYS;
    executable->replay->node_count = spli_graph_nodes(executable->plan);
    executable->memory.replays = true;
    return SPL_OK;
}

bool spli_replays_always(const spli_replay *replay)
{
    return replay->always;
}

static void describe_start(const spli_executable *executable, char *text, size_t capacity)
{
    const spli_replay *replay = executable->replay;
    const char *ending = "replays as one CUDA Graph";
    const int64_t launches = launches_to_earn(executable) - replay->launches;
    if (replay->always)
        (void)snprintf(text, capacity, "After its first launch, the run %s.", ending);
    else if (replay->graph.is_built)
        (void)snprintf(text, capacity, "The run %s.", ending);
    else if (launches > 0)
        (void)snprintf(text, capacity, "After %" PRId64 " more launch%s, the run %s, once that is built.", launches,
                       launches == 1 ? "" : "es", ending);
    else
        (void)snprintf(text, capacity, "The run %s, once that is built.", ending);
}

void spli_describe_replay(const spli_executable *executable, const char *of_launches, char *text, size_t capacity)
{
    const spli_replay *replay = executable->replay;
    spli_obstacle why = executable->plan->no_replay;
    if (replay && of_launches)
        why = obstacle(of_launches);
    else if (replay && !replay->graph.is_built && replay->setback[0])
        why = obstacle(replay->setback);
    const char *opening = "The run does not replay as a CUDA Graph";
    if (replay && !why.text)
        describe_start(executable, text, capacity);
    else if (why.task == SPLI_NONE)
        (void)snprintf(text, capacity, "%s: %s.", opening, why.text);
    else
        (void)snprintf(text, capacity, "%s: %s %s.", opening, spli_task_label(executable->plan->program, why.task).text,
                       why.text);
}

void spli_replay_grant(spli_replay *replay)
{
    if (replay)
        replay->is_granted = true;
}

void spli_replay_forget(spli_replay *replay)
{
    if (!replay)
        return;
    spli_builder_destroy(&replay->builder);
    spli_plan_graph_free(&replay->graph);
}

void spli_replay_destroy(spli_replay *replay)
{
    if (!replay)
        return;
    spli_clear(&replay->live_steps);
    free(replay);
}

static spl_status find_live_steps(const spli_executable *executable, spli_replay *replay)
{
    const spl_plan *plan = executable->plan;
    replay->live_steps.count = 0;
    for (uint32_t s = 0; executable->layout->live_bytes && s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        const spli_work *work = spli_step_has_moves(step) ? NULL : spli_work_of(plan->program, step->task);
        bool is_live = false;
        for (uint32_t a = 0; work && a < work->arg_count; a++)
            is_live |= plan->program->args.at[work->first_arg + a].kind == SPLI_ARG_VALUE_AT;
        if (is_live && !spli_push(&replay->live_steps, s))
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

static spl_status cannot_update(const spl_plan *plan, const spli_step *step)
{
    return spli_fail(SPL_INVALID, "%s got new values or memory, and only kernels and flat copies can be updated",
                     spli_task_label(plan->program, step->task).text);
}

static spl_status update_copy(const spli_inputs *inputs, const spli_replay *replay, CUgraphExec instance,
                              const spli_step *step)
{
    const spl_plan *plan = inputs->executable->plan;
    CUgraphNode node = replay->graph.nodes[plan->steps.count + step->first];
    spli_move range;
    if (!node || !spli_as_one_range(plan, step, &range))
        return cannot_update(plan, step);
    const CUDA_MEMCPY3D copy = spli_describe_copy(&range, &inputs->bases);
    return SPLI_CU(GraphExecMemcpyNodeSetParams, instance, node, &copy, inputs->executable->gpu->cuda);
}

static spl_status update_node(const spli_inputs *inputs, const spli_replay *replay, uint32_t index)
{
    const spl_plan *plan = inputs->executable->plan;
    const spli_step *step = &plan->steps.at[index];
    CUgraphExec instance = spli_plan_graph_instance(&replay->graph, index);
    if (spli_goes_by_kernel(inputs, step)) {
        spli_kernel_call call;
        spli_describe_kernel(inputs, index, &call);
        return SPLI_CU(GraphExecKernelNodeSetParams, instance, replay->graph.nodes[index], &call.node);
    }
    if (!spli_step_has_moves(step))
        return cannot_update(plan, step);
    if (step->method == SPLI_BY_SPAN)
        return update_copy(inputs, replay, instance, step);
    spl_status status = SPL_OK;
    for (uint32_t m = 0; status == SPL_OK && m < step->count; m++) {
        const spli_step member = {
            .kind = step->kind, .task = plan->moves.at[step->first + m].task, .first = step->first + m, .count = 1};
        if (spli_step_is_rebound(plan, &member, replay->graph.bindings, inputs->bases.bindings))
            status = update_copy(inputs, replay, instance, &member);
    }
    return status;
}

static bool has_new_values(const spli_inputs *inputs, const spli_replay *replay, const spli_work *work)
{
    const spli_executable *executable = inputs->executable;
    for (uint32_t a = work->first_arg; a < work->first_arg + work->arg_count; a++) {
        const spli_arg *arg = &executable->plan->program->args.at[a];
        if (arg->kind == SPLI_ARG_VALUE_AT &&
            memcmp(replay->graph.live + executable->layout->live_offsets[a],
                   inputs->live + executable->layout->live_offsets[a], arg->size) != 0)
            return true;
    }
    return false;
}

static spl_status check_can_update(const spli_inputs *inputs, const spli_replay *replay)
{
    const spli_program *program = inputs->executable->plan->program;
    if (replay->kernel_changes != inputs->executable->kernels->changes)
        return spli_fail(SPL_INVALID, "the attributes of a kernel have changed");
    for (uint32_t side = 0; replay->graph.bindings != inputs->bases.bindings && side < spli_side_count(program); side++)
        if (inputs->executable->memory.sides[side].used &&
            !spli_same_kind_of_memory(&replay->graph.bindings->allocations[side],
                                      &inputs->bases.bindings->allocations[side]))
            return spli_fail(SPL_INVALID, "%s got another kind of memory",
                             spli_buffer_label(program, spli_side_buffer(side)).text);
    return SPL_OK;
}

/* An update leaves the launches that are under way as they were. */
static spl_status update(const spli_inputs *inputs, const spli_replay *replay)
{
    const spl_plan *plan = inputs->executable->plan;
    spl_status status = check_can_update(inputs, replay);
    for (uint32_t s = 0; status == SPL_OK && replay->graph.bindings != inputs->bases.bindings && s < plan->steps.count;
         s++)
        if (plan->steps.at[s].method == SPLI_BY_GATHER ||
            spli_step_is_rebound(plan, &plan->steps.at[s], replay->graph.bindings, inputs->bases.bindings))
            status = update_node(inputs, replay, s);
    for (size_t i = 0; status == SPL_OK && i < replay->live_steps.count; i++)
        if (has_new_values(inputs, replay, spli_work_of(plan->program, plan->steps.at[replay->live_steps.at[i]].task)))
            status = update_node(inputs, replay, replay->live_steps.at[i]);
    return status;
}

/* Issuing directly is always right, so only a lost context is worth reporting. */
static spl_status step_back(spli_replay *replay, spl_status status)
{
    replay->given_up |= replay->graph.is_hopeless;
    replay->builds_at_once |= replay->graph.has_stand_ins && replay->graph.is_built;
    (void)snprintf(replay->setback, sizeof replay->setback, "%s%s", spl_error(),
                   replay->given_up ? "" : "; a later launch tries again");
    spli_replay_forget(replay);
    replay->launches_to_skip = replay->always ? 0 : replay->pause;
    replay->pause = spli_min(2 * replay->pause + 1, LONGEST_PAUSE);
    return spli_only_if_fatal(status);
}

/* What is captured in vain serves the direct launch, so it must be for that launch's arena. */
static bool may_build(const spli_inputs *inputs)
{
    const spli_executable *executable = inputs->executable;
    for (size_t t = 0;
         inputs->bases.starts[SPLI_IN_ARENA] != executable->slots[0].arenas[0].at && t < executable->stream_count; t++)
        if (executable->streams[t].has_calls)
            return false;
    return true;
}

static void note_inputs(const spli_inputs *inputs, spli_plan_graph *graph)
{
    if (graph->bindings != inputs->bases.bindings) {
        spli_bindings_release(&graph->bindings);
        graph->bindings = spli_bindings_retain(inputs->bases.bindings);
    }
    graph->has_stand_ins = false;
    if (inputs->executable->layout->live_bytes)
        memcpy(graph->live, inputs->live, inputs->executable->layout->live_bytes);
}

static spl_status take_built_graph(spli_replay *replay)
{
    const spl_status status = spli_builder_take(replay->builder, &replay->graph);
    spli_builder_destroy(&replay->builder);
    return status;
}

/* Direct launches get the gathering kernel loaded, and do without it until then. A graph cannot. */
static spl_status check_gather(const spli_executable *executable, spli_replay *replay, bool *is_ready)
{
    *is_ready = !executable->memory.piece_count;
    if (*is_ready)
        return SPL_OK;
    CUfunction kernel = executable->gpu->gather;
    const spl_status status = replay->always ? spli_gpu_gather(executable->gpu, &kernel) : SPL_OK;
    *is_ready = kernel != NULL;
    if (status != SPL_OK || !executable->gpu->lacks_gather)
        return status;
    replay->given_up = true;
    return spli_fail(SPL_INVALID, "CUDA would not load the kernel that gathers its small copies");
}

static spl_status start_building(const spli_inputs *inputs, spli_replay *replay)
{
    bool is_ready = false;
    spl_status status = check_gather(inputs->executable, replay, &is_ready);
    if (status != SPL_OK || !is_ready || (status = find_live_steps(inputs->executable, replay)) != SPL_OK)
        return status;
    replay->kernel_changes = inputs->executable->kernels->changes;
    replay->setback[0] = '\0';
    const bool at_once = replay->always || replay->builds_at_once || replay->node_count <= MOST_NODES_BUILT_AT_ONCE ||
                         !spli_can_build_aside(inputs);
    return at_once ? spli_plan_graph_build(inputs, &replay->graph) : spli_builder_start(inputs, &replay->builder);
}

spl_status spli_replay_prepare(const spli_inputs *inputs, const spli_plan_graph **graph)
{
    spli_executable *executable = inputs->executable;
    spli_replay *replay = executable->replay;
    *graph = NULL;
    if (!replay || replay->given_up)
        return SPL_OK;
    /* The run's earlier launches, under another plan or timed, count as one. */
    replay->launches = spli_max(replay->launches, inputs->ticket > 1) + 1;
    if (replay->launches <= launches_to_earn(executable) || (replay->builder && !spli_builder_is_done(replay->builder)))
        return SPL_OK;
    /* A replay starts on the stream where earlier launches end, and later ones wait for it, so one arena serves all. */
    spli_inputs replayed = {.executable = executable,
                            .bases = {.bindings = inputs->bases.bindings, .memories = inputs->bases.memories},
                            .live = inputs->live,
                            .ticket = inputs->ticket};
    spli_use_slot(&replayed, &executable->slots[0]);
    spl_status status = replay->builder ? take_built_graph(replay) : SPL_OK;
    if (status == SPL_OK)
        status = spli_kernels_refresh(executable->kernels);
    if (status == SPL_OK && replay->graph.is_built)
        status = update(&replayed, replay);
    if (status != SPL_OK && (status = step_back(replay, status)) != SPL_OK)
        return status;
    if (!replay->graph.is_built && (replay->given_up || replay->launches_to_skip-- > 0 || !may_build(inputs)))
        return SPL_OK;
    if (!replay->graph.is_built && (status = start_building(&replayed, replay)) != SPL_OK)
        return step_back(replay, status);
    if (replay->graph.is_built) {
        note_inputs(inputs, &replay->graph);
        *graph = &replay->graph;
    }
    return SPL_OK;
}
