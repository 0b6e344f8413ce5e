#include "cuda/replay.h"

#include <string.h>

#include "cuda/hazards.h"
#include "cuda/issue.h"
#include "cuda/moves.h"
#include "cuda/run.h"

enum { FEWEST_STEPS = 8, LONGEST_PAUSE = 1 << 20 };
static const double least_issuing_share = 0.1; /* below it there is little to gain, and priorities to lose */
/* Replays queue behind each other, which undoes `depth`. That costs nothing where issuing takes all the time. */
static const double least_issuing_share_at_depth = 0.9;
static const double least_issuing_share_beside_copies = 0.7; /* a graph keeps the link a little less busy */

struct spli_replay {
    bool always;
    int64_t launches_to_skip; /* before the next capture */
    int64_t pause;            /* the same after the next setback; doubles, so that captures never cost much in all */
    CUgraph graph;            /* kept, since updates name its nodes */
    CUgraphExec executable;
    CUgraphNode *nodes;      /* for each step, then each move of a batch: its one node, if it can be updated */
    spli_indices live_steps; /* those with an spl_value_at */
    spli_bindings *bindings; /* what the executable holds */
    unsigned char *live;
};

static const spli_work *work_of(const spl_plan *plan, const spli_step *step)
{
    return spli_step_has_moves(step) ? NULL : &plan->program->works.at[plan->program->tasks.at[step->task].work];
}

static bool gains_by_replay(const spl_plan *plan)
{
    size_t batched = 0; /* these lose by becoming nodes */
    for (size_t s = 0; s < plan->steps.count; s++)
        batched += plan->steps.at[s].method == SPLI_BY_BATCH ? plan->steps.at[s].count : 0;
    const bool copies = plan->busy_ns[SPLI_UPLOAD] + plan->busy_ns[SPLI_DOWNLOAD] > plan->makespan_ns / 2;
    double least_share = copies ? least_issuing_share_beside_copies : least_issuing_share;
    if (plan->options.depth > 1)
        least_share = least_issuing_share_at_depth;
    return plan->steps.count >= FEWEST_STEPS && batched < plan->steps.count &&
           (double)plan->busy_ns[SPLI_ISSUER] >= least_share * (double)plan->makespan_ns;
}

static bool is_wished(const char *wish)
{
    const char *setting = getenv("STREAMPLAN_REPLAY");
    return setting && !strcmp(setting, wish);
}

bool spli_may_use_graphs(const spli_script *script)
{
    return !(script->plan->options.flags & SPL_NO_REPLAY) && !is_wished("never") && !script->has_threads &&
           !script->has_queues && script->plan->steps.count;
}

static bool can_be_captured(const spl_plan *plan)
{
    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.at[s].kind == SPLI_STEP_CALL && !work_of(plan, &plan->steps.at[s])->capturable)
            return false;
    return true;
}

spl_status spli_replay_create(const spli_script *script, spli_replay **replay)
{
    const bool always = is_wished("always");
    *replay = NULL;
    if (!spli_may_use_graphs(script) || !can_be_captured(script->plan) || (!always && !gains_by_replay(script->plan)))
        return SPL_OK;
    *replay = spli_allocate_zeroed(1, sizeof **replay);
    if (!*replay)
        return SPL_NO_MEMORY;
    (*replay)->always = always;
    return SPL_OK;
}

void spli_replay_forget(spl_context *context, spli_replay *replay)
{
    if (!replay)
        return;
    if (replay->executable) /* CUDA frees one that is under way once it ends */
        (void)spli_cu.GraphExecDestroy(replay->executable);
    if (replay->graph)
        (void)spli_cu.GraphDestroy(replay->graph);
    replay->executable = NULL;
    replay->graph = NULL;
    spli_bindings_release(context, &replay->bindings);
}

void spli_replay_destroy(spli_replay *replay)
{
    if (!replay)
        return;
    spli_clear(&replay->live_steps);
    free((void *)replay->nodes);
    free(replay->live);
    free(replay);
}

static spl_status allocate(const spli_launch *launch, spli_replay *replay)
{
    const spl_plan *plan = launch->script->plan;
    if (!replay->nodes &&
        !(replay->nodes = (CUgraphNode *)spli_allocate(plan->steps.count + plan->moves.count, sizeof(CUgraphNode))))
        return SPL_NO_MEMORY;
    if (!replay->live && !(replay->live = spli_allocate(launch->run->layout.live_bytes, 1)))
        return SPL_NO_MEMORY;
    replay->live_steps.count = 0;
    for (uint32_t s = 0; launch->run->layout.live_bytes && s < plan->steps.count; s++) {
        const spli_work *work = work_of(plan, &plan->steps.at[s]);
        bool is_live = false;
        for (uint32_t a = 0; work && a < work->arg_count; a++)
            is_live |= plan->program->args.at[work->first_arg + a].kind == SPLI_ARG_VALUE_AT;
        if (is_live && !spli_push(&replay->live_steps, s))
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

static bool is_kernel_node(const spl_plan *plan, const spli_step *step)
{
    return step->kind == SPLI_STEP_KERNEL ? !work_of(plan, step)->cluster[0] : step->method == SPLI_BY_GATHER;
}

spl_status spli_find_newest_node(CUstream stream, CUgraphNode *node)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode *newest = NULL;
    const CUgraphEdgeData *edges = NULL;
    size_t count = 0;
    const spl_status status = SPLI_CU(StreamGetCaptureInfo, stream, &capture, NULL, NULL, &newest, &edges, &count);
    if (status == SPL_OK && capture == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1)
        *node = newest[0];
    return status;
}

static spli_step member_of(const spli_step *batch, uint32_t nth)
{
    return (spli_step){.kind = batch->kind, .first = batch->first + nth, .count = 1};
}

spl_status spli_capture_batch(const spli_launch *launch, const spli_step *step, CUstream stream)
{
    const spl_plan *plan = launch->script->plan;
    spl_status status = SPL_OK;
    for (uint32_t m = 0; status == SPL_OK && m < step->count; m++) {
        const spli_step member = member_of(step, m);
        CUgraphNode *node = &launch->script->replay->nodes[plan->steps.count + member.first];
        spli_move range;
        *node = NULL;
        status = spli_issue_moves(launch->run->context, plan, &member, &launch->memory, stream);
        if (status == SPL_OK && spli_as_one_range(plan, &member, &range))
            status = spli_find_newest_node(stream, node);
    }
    return status;
}

static spl_status capture_step(spli_launch *launch, spli_replay *replay, uint32_t index)
{
    const spl_plan *plan = launch->script->plan;
    const spli_step *step = &plan->steps.at[index];
    const spl_status status = spli_issue_step(launch, index);
    replay->nodes[index] = NULL;
    spli_move range;
    if (status != SPL_OK || (!is_kernel_node(plan, step) && !spli_as_one_range(plan, step, &range)))
        return status;
    return spli_find_newest_node(launch->script->tracks[step->stream].lane->stream, &replay->nodes[index]);
}

static spl_status capture_steps(spli_launch *launch, spli_replay *replay)
{
    const spli_script *script = launch->script;
    spl_status status = SPL_OK;
    for (size_t t = 0; status == SPL_OK && t < script->plan->streams.count; t++)
        if (script->tracks[t].forks && script->tracks[t].lane != script->final)
            status = spli_chain(launch->run->context, launch->end_stream, script->tracks[t].lane->stream);
    for (uint32_t s = 0; status == SPL_OK && s < script->plan->steps.count; s++)
        status = capture_step(launch, replay, s);
    return status == SPL_OK ? spli_join_streams(launch) : status;
}

static spl_status build_graph(spli_launch *launch, spli_replay *replay)
{
    spl_status status = allocate(launch, replay);
    if (status == SPL_OK)
        status = SPLI_CU(StreamBeginCapture, launch->end_stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    if (status != SPL_OK)
        return status;
    launch->capturing = true;
    status = capture_steps(launch, replay);
    const CUresult ended = spli_cu.StreamEndCapture(launch->end_stream, &replay->graph);
    spli_release_events(launch);
    launch->capturing = false;
    if (status == SPL_OK)
        status = spli_cuda_check(ended, "cuStreamEndCapture");
    return status == SPL_OK ? SPLI_CU(GraphInstantiateWithFlags, &replay->executable, replay->graph, 0) : status;
}

static spl_status update_copy(const spli_launch *launch, const spli_replay *replay, const spli_step *step,
                              CUgraphNode node)
{
    spli_move range;
    if (!node || !spli_as_one_range(launch->script->plan, step, &range))
        return SPL_INVALID;
    const CUDA_MEMCPY3D copy = spli_describe_copy(&range, &launch->memory);
    return SPLI_CU(GraphExecMemcpyNodeSetParams, replay->executable, node, &copy, launch->run->context->cuda);
}

static spl_status update_node(const spli_launch *launch, const spli_replay *replay, uint32_t index)
{
    const spl_plan *plan = launch->script->plan;
    const spli_step *step = &plan->steps.at[index];
    if (replay->nodes[index] && is_kernel_node(plan, step)) {
        spli_kernel_call call;
        spli_describe_kernel(launch, index, &call);
        return SPLI_CU(GraphExecKernelNodeSetParams, replay->executable, replay->nodes[index], &call.node);
    }
    if (step->method != SPLI_BY_BATCH)
        return update_copy(launch, replay, step, replay->nodes[index]);
    spl_status status = SPL_OK;
    for (uint32_t m = 0; status == SPL_OK && m < step->count; m++) {
        const spli_step member = member_of(step, m);
        if (spli_step_is_rebound(plan, &member, replay->bindings, launch->bindings))
            status = update_copy(launch, replay, &member, replay->nodes[plan->steps.count + member.first]);
    }
    return status;
}

static bool has_new_values(const spli_launch *launch, const spli_replay *replay, const spli_work *work)
{
    const spl_run *run = launch->run;
    for (uint32_t a = work->first_arg; a < work->first_arg + work->arg_count; a++) {
        const spli_arg *arg = &run->program->args.at[a];
        if (arg->kind == SPLI_ARG_VALUE_AT && memcmp(replay->live + run->layout.live_offsets[a],
                                                     launch->live.at + run->layout.live_offsets[a], arg->size) != 0)
            return true;
    }
    return false;
}

/* An update leaves the launches that are under way as they were. */
static spl_status update(const spli_launch *launch, const spli_replay *replay)
{
    const spl_plan *plan = launch->script->plan;
    spl_status status = SPL_OK;
    for (uint32_t s = 0; status == SPL_OK && replay->bindings != launch->bindings && s < plan->steps.count; s++)
        if (plan->steps.at[s].method == SPLI_BY_GATHER ||
            spli_step_is_rebound(plan, &plan->steps.at[s], replay->bindings, launch->bindings))
            status = update_node(launch, replay, s);
    for (size_t i = 0; status == SPL_OK && i < replay->live_steps.count; i++)
        if (has_new_values(launch, replay, work_of(plan, &plan->steps.at[replay->live_steps.at[i]])))
            status = update_node(launch, replay, replay->live_steps.at[i]);
    return status;
}

/* Issuing directly is always right, so only a lost context is worth reporting. */
static spl_status step_back(spl_context *context, spli_replay *replay, spl_status status)
{
    spli_replay_forget(context, replay);
    replay->launches_to_skip = replay->always ? 0 : replay->pause;
    replay->pause = spli_min(2 * replay->pause + 1, LONGEST_PAUSE);
    return status == SPL_CUDA && spli_cuda_is_fatal((CUresult)spl_cuda_error()) ? status : SPL_OK;
}

/* A captured call still uses its stream's handles and workspaces, so the graph takes a turn on that stream. */
static spl_status chain_call_streams(const spli_launch *launch, bool before_graph)
{
    const spli_script *script = launch->script;
    spl_status status = SPL_OK;
    for (size_t t = 0; status == SPL_OK && t < script->plan->streams.count; t++) {
        CUstream stream = script->tracks[t].lane->stream;
        if (script->tracks[t].calls && stream != launch->end_stream)
            status = spli_chain(launch->run->context, before_graph ? stream : launch->end_stream,
                                before_graph ? launch->end_stream : stream);
    }
    return status;
}

static spl_status launch_graph(spli_launch *launch, spli_replay *replay)
{
    if (replay->bindings != launch->bindings) {
        spli_bindings_release(launch->run->context, &replay->bindings);
        replay->bindings = spli_bindings_retain(launch->bindings);
    }
    if (launch->run->layout.live_bytes)
        memcpy(replay->live, launch->live.at, launch->run->layout.live_bytes);
    launch->begun = launch->replayed = true;
    spl_status status = spli_pass_gate(launch, launch->end_stream);
    if (status == SPL_OK)
        status = chain_call_streams(launch, true);
    if (status == SPL_OK)
        status = SPLI_CU(GraphLaunch, replay->executable, launch->end_stream);
    return status == SPL_OK ? chain_call_streams(launch, false) : status;
}

static spl_status replay_or_step_back(spli_launch *launch, spli_replay *replay)
{
    spl_context *context = launch->run->context;
    spl_status status = replay->executable ? update(launch, replay) : SPL_OK;
    if (status != SPL_OK && (status = step_back(context, replay, status)) != SPL_OK)
        return status;
    if (!replay->executable && replay->launches_to_skip-- > 0)
        return SPL_OK;
    if (!replay->executable && (status = build_graph(launch, replay)) != SPL_OK)
        return step_back(context, replay, status);
    return launch_graph(launch, replay);
}

/* A replay starts on the stream where earlier launches end, and later ones wait for it, so one arena serves all. */
spl_status spli_try_replay(spli_launch *launch)
{
    spli_replay *replay = launch->script->replay;
    if (!replay || launch->ticket == 1 || launch->timing || launch->run->watches_tasks)
        return SPL_OK;
    launch->memory.arena = launch->script->slots[0].arena.at;
    const spl_status status = replay_or_step_back(launch, replay);
    launch->memory.arena = launch->slot->arena.at;
    return status;
}
