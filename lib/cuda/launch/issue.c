#include "cuda/launch/issue.h"

#include "cuda/device/drain.h"
#include "cuda/graphs/bundles.h"
#include "cuda/graphs/replay.h"
#include "cuda/launch/staging_pool.h"
#include "cuda/steps/brief_copies.h"
#include "cuda/steps/calls.h"
#include "cuda/steps/enqueue.h"
#include "cuda/steps/nvtx.h"
#include "cuda/steps/quanta.h"

spl_status spli_check_predecessors(const spli_launch *launch)
{
    for (size_t b = 0; b < launch->before.count; b++)
        if (launch->before.at[b].cause && launch->before.at[b].launch->stopped)
            return spli_error_raise(launch->before.at[b].cause);
    return SPL_OK;
}

static spl_status wait_for_launch(const spli_launch *earlier, CUstream stream)
{
    if (earlier->complete || earlier->end_stream == stream)
        return SPL_OK;
    return SPLI_CU(StreamWaitEvent, stream, earlier->end, 0);
}

/* Makes `stream` wait for the application's stream and for the launch's predecessors. */
static spl_status pass_gate(const spli_launch *launch, CUstream stream)
{
    spl_status status = SPL_OK;
    for (uint32_t g = 0; status == SPL_OK && g < launch->gpu->count; g++)
        if (launch->starts[g])
            status = SPLI_CU(StreamWaitEvent, stream, launch->starts[g], 0);
    for (size_t b = 0; status == SPL_OK && b < launch->before.count; b++)
        status = wait_for_launch(launch->before.at[b].launch, stream);
    return status;
}

static spl_status chain(const spli_lane *earlier, const spli_lane *later)
{
    return spli_chain_streams(&earlier->gpu->pools, earlier->stream, later->stream);
}

static void look_for_copy_kernel(const spli_launch *launch)
{
    if (spli_adopt_copy_kernel(&launch->inputs))
        spli_replay_forget(launch->inputs.executable->replay);
}

/* Streams pass the gate at their first step, so that the first of all reaches the GPU as early as it can. */
spl_status spli_issue_begin(spli_launch *launch)
{
    launch->begun = true;
    if (launch->inputs.executable->has_threads) /* any other has looked before it tried to replay */
        look_for_copy_kernel(launch);
    for (uint32_t g = 0; launch->inputs.executable->gathering_gpus >> g; g++)
        if (spli_has_gpu(launch->inputs.executable->gathering_gpus, g))
            spli_gpu_want_gather(&launch->gpu[g], launch->inputs.executable->memory.piece_count);
    const spl_status status =
        launch->inputs.executable->bundles ? spli_kernels_refresh(launch->inputs.executable->kernels) : SPL_OK;
    if (status != SPL_OK)
        return status;
    return spli_launch_plan(launch)->steps.count ? SPL_OK : pass_gate(launch, launch->end_stream);
}

static bool is_marked(const spli_launch *launch, uint32_t step)
{
    return launch->inputs.executable->steps[step].mark < launch->marks.count;
}

static spli_gpu *gpu_of(const spli_launch *launch, uint32_t step)
{
    return spli_gpu_for_step(launch->inputs.executable, &spli_launch_plan(launch)->steps.at[step]);
}

static void release_event(const spli_launch *launch, uint32_t step)
{
    if (is_marked(launch, step))
        launch->slot->events[step] = NULL;
    else
        spli_event_give(&gpu_of(launch, step)->pools, &launch->slot->events[step]);
}

void spli_release_waits(const spli_launch *launch, const spli_step *step)
{
    for (uint32_t w = 0; w < step->wait_count; w++) {
        const uint32_t earlier = spli_launch_plan(launch)->waits.at[step->first_wait + w];
        if (launch->slot->events[earlier] && !--launch->slot->waiting[earlier])
            release_event(launch, earlier);
    }
}

/* Gives back the events of steps whose waiters will never be issued. */
static void release_events(const spli_launch *launch)
{
    for (uint32_t s = 0; s < spli_launch_plan(launch)->steps.count; s++)
        release_event(launch, s);
}

/* A step of a thread has no event: it has ended before its waiters are issued. */
spl_status spli_issue_waits(const spli_launch *launch, uint32_t step, CUstream stream)
{
    const spl_plan *plan = spli_launch_plan(launch);
    const spli_step *planned = &plan->steps.at[step];
    const spli_stream_state *its_stream = &launch->inputs.executable->streams[planned->stream];
    spl_status status = SPL_OK;
    if (step == its_stream->first_step && its_stream->forks)
        status = pass_gate(launch, stream);
    if (status == SPL_OK && launch->previous && launch->cursors.at[planned->stream].guard == step)
        status = wait_for_launch(launch->previous, stream);
    for (uint32_t w = 0; status == SPL_OK && w < planned->wait_count; w++) {
        CUevent event = launch->slot->events[plan->waits.at[planned->first_wait + w]];
        if (event)
            status = SPLI_CU(StreamWaitEvent, stream, event, 0);
    }
    spli_release_waits(launch, planned);
    return status;
}

spl_status spli_record_step(const spli_launch *launch, uint32_t step, CUstream stream)
{
    const spli_step_state *state = &launch->inputs.executable->steps[step];
    const bool marked = is_marked(launch, step);
    if (!marked && !state->waiters)
        return SPL_OK;
    spli_gpu *gpu = gpu_of(launch, step);
    if (marked)
        launch->marks.at[state->mark].gpu = gpu->index;
    CUevent *event = marked ? &launch->marks.at[state->mark].event : &launch->slot->events[step];
    const spl_status status = spli_event_take(&gpu->pools, event);
    launch->slot->events[step] = state->waiters ? *event : NULL;
    launch->slot->waiting[step] = state->waiters;
    return status == SPL_OK ? SPLI_CU(EventRecord, *event, stream) : status;
}

/* A plan orders its own calls. Those of earlier launches may be on the queue's stream of another GPU. */
static spl_status follow_queue(spli_lane *lane, bool is_first_step)
{
    const spli_lane *latest = lane->head->latest;
    const spl_status status = is_first_step && latest && latest != lane ? chain(latest, lane) : SPL_OK;
    if (status == SPL_OK)
        lane->head->latest = lane;
    return status;
}

/* With its GPU current. */
static spl_status put_on_lane(spli_launch *launch, uint32_t step)
{
    const spl_plan *plan = spli_launch_plan(launch);
    const spli_step *planned = &plan->steps.at[step];
    const spli_stream_state *its_stream = &launch->inputs.executable->streams[planned->stream];
    CUstream stream = its_stream->lane->stream;
    if (step == its_stream->first_step)
        spli_renew_quantum(its_stream->lane);
    spl_status status = spli_issue_waits(launch, step, stream);
    if (status == SPL_OK && its_stream->lane->key.kind == SPLI_STREAM_CALL_QUEUE)
        status = follow_queue(its_stream->lane, step == its_stream->first_step);
    if (status == SPL_OK && launch->timer)
        status = spli_timer_start(launch->timer, step, stream);
    uint32_t bundled = SPLI_NONE;
    if (status == SPL_OK && !spli_timer_is_near(launch->timer, step))
        status = spli_try_bundle(&launch->inputs, (uint32_t)launch->marks.count, step, &bundled);
    step = bundled == SPLI_NONE ? step : bundled;
    if (status == SPL_OK && bundled == SPLI_NONE) {
        spli_nvtx_open(plan, planned);
        status = spli_enqueue_step(&launch->inputs, step, its_stream->lane);
        spli_nvtx_close();
    }
    if (status == SPL_OK && launch->timer && bundled == SPLI_NONE)
        status = spli_timer_end(launch->timer, step, stream);
    if (status == SPL_OK)
        status = spli_record_step(launch, step, stream);
    if (status == SPL_OK) /* release: a waiter that sees it may query the step's mark */
        atomic_store_explicit(&launch->cursors.at[planned->stream].reached, step + 1, memory_order_release);
    return status;
}

/* A step's GPU is set, and not visited: that counts on CUDA's stack of contexts, which a callback may pop. */
spl_status spli_issue_step(spli_launch *launch, uint32_t step)
{
    const spl_plan *plan = spli_launch_plan(launch);
    const spli_step *planned = &plan->steps.at[step];
    if (launch->cursors.at[planned->stream].reached > step)
        return SPL_OK;
    const spli_gpu *gpu = launch->inputs.executable->streams[planned->stream].lane->gpu;
    spl_status status = gpu->visited ? SPLI_CU(CtxSetCurrent, gpu->cuda) : SPL_OK;
    if (status == SPL_OK)
        status = put_on_lane(launch, step);
    const CUresult restored = gpu->index ? spli_cu.CtxSetCurrent(launch->gpu->cuda) : CUDA_SUCCESS;
    if (status == SPL_OK)
        status = spli_cuda_check(restored, "cuCtxSetCurrent");
    if (status != SPL_OK && status != SPL_TASK_FAILED)
        spli_error_set(status, spl_cuda_error(), "noticed at %s%s: %s",
                       spli_task_label(plan->program, planned->task).text, spli_on_which_gpu(gpu).text, spl_error());
    return status;
}

/* Makes the final stream wait for the others. */
static spl_status join_streams(const spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    spl_status status = SPL_OK;
    for (size_t t = 0; status == SPL_OK && t < executable->plan->streams.count; t++)
        if (executable->streams[t].joins)
            status = chain(executable->streams[t].lane, executable->final);
    return status;
}

/* If every CUDA stream's work ends in a step on a thread, then the issuer has seen all of it end. */
static bool has_ended_on_threads(const spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    for (size_t t = 0; t < executable->stream_count; t++)
        if (executable->streams[t].joins)
            return false;
    return executable->has_threads && !launch->previous;
}

static spl_status issue_end(spli_launch *launch)
{
    if (has_ended_on_threads(launch)) {
        launch->complete = true;
        return SPL_OK;
    }
    const spl_status status = launch->replayed ? SPL_OK : join_streams(launch);
    return status == SPL_OK ? SPLI_CU(EventRecord, launch->end, launch->end_stream) : status;
}

/* A stopped launch may have left work on any of its streams, and may not have passed its gate. */
static spl_status end_early(const spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    spl_status status = SPL_OK;
    for (size_t t = 0; status == SPL_OK && launch->begun && t < executable->plan->streams.count; t++)
        if (executable->streams[t].lane->stream && executable->streams[t].lane != executable->final)
            status = chain(executable->streams[t].lane, executable->final);
    for (size_t b = 0; status == SPL_OK && b < launch->before.count; b++)
        status = wait_for_launch(launch->before.at[b].launch, launch->end_stream);
    return status == SPL_OK ? SPLI_CU(EventRecord, launch->end, launch->end_stream) : status;
}

static void drain_launch(const spli_launch *earlier)
{
    if (earlier && !earlier->complete)
        spli_drain(earlier->gpu, earlier->end, earlier->end_stream);
}

static void block_until_idle(const spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    for (size_t t = 0; launch->begun && t < executable->plan->streams.count; t++)
        if (executable->streams[t].lane->stream)
            spli_drain(executable->streams[t].lane->gpu, NULL, executable->streams[t].lane->stream);
    for (size_t b = 0; b < launch->before.count; b++)
        drain_launch(launch->before.at[b].launch);
    drain_launch(launch->previous);
}

/* Ends a launch that was stopped, behind all that it and those before it have issued. It blocks only if the driver
 * refuses that too: the streams may wait for something that the application has yet to do. */
static void abandon(spli_launch *launch)
{
    release_events(launch);
    if (end_early(launch) == SPL_OK)
        return;
    block_until_idle(launch);
    launch->complete = true;
}

void spli_launch_finish(spli_launch *launch)
{
    spli_history *history = launch->history;
    spli_queue *queue = history->queue;
    const spl_status status = launch->stopped ? SPL_OK : issue_end(launch);
    if (status != SPL_OK)
        spli_launch_fail(history, launch, status);
    if (launch->stopped)
        abandon(launch);
    spli_launch_drop_starts(launch);
    pthread_mutex_lock(&queue->lock);
    if (launch->staging)
        spli_staging_return(launch->staging, launch);
    for (size_t b = 0; b < launch->before.count; b++)
        spli_launch_release(queue, &launch->before.at[b].launch);
    spli_launch_release(queue, &launch->previous);
    history->unissued--;
    launch->issued = true;
    spli_undefer(queue, launch);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

/* A captured call still uses its stream's handles and workspaces, so the graph queues on that stream too. */
static spl_status chain_call_streams(const spli_launch *launch, bool before_graph)
{
    const spli_executable *executable = launch->inputs.executable;
    spl_status status = SPL_OK;
    for (size_t t = 0; status == SPL_OK && t < executable->stream_count; t++) {
        const spli_lane *lane = executable->streams[t].lane;
        if (executable->streams[t].has_calls && lane != executable->final)
            status = before_graph ? chain(lane, executable->final) : chain(executable->final, lane);
    }
    return status;
}

static spl_status issue_replay(spli_launch *launch, const spli_plan_graph *graph)
{
    launch->begun = launch->replayed = true;
    spl_status status = pass_gate(launch, launch->end_stream);
    if (status == SPL_OK)
        status = chain_call_streams(launch, true);
    if (status == SPL_OK)
        status = spli_plan_graph_launch(graph, launch->end_stream);
    return status == SPL_OK ? chain_call_streams(launch, false) : status;
}

/* A replay has no events between its steps, so it can neither time them nor mark their ends. */
static spl_status issue_steps(spli_launch *launch)
{
    const spli_plan_graph *graph = launch->graph;
    spl_status status = spli_check_predecessors(launch);
    look_for_copy_kernel(launch);
    if (status == SPL_OK && !graph && !launch->timer && !launch->history->marks_tasks)
        status = spli_replay_prepare(&launch->inputs, &graph);
    if (status != SPL_OK)
        return status;
    if (graph)
        return issue_replay(launch, graph);
    status = spli_issue_begin(launch);
    const spli_executable *executable = launch->inputs.executable;
    const bool gives_way = !executable->urgent && !executable->has_queues; /* a queue takes whole launches in turn */
    for (uint32_t s = 0; status == SPL_OK && s < executable->plan->steps.count; s++) {
        if (gives_way)
            spli_issue_give_way(launch->history->queue);
        status = spli_issue_step(launch, s);
    }
    return status;
}

void spli_issue_all(spli_launch *launch)
{
    const spl_status status = launch->stopped ? SPL_OK : issue_steps(launch);
    if (status != SPL_OK)
        spli_launch_fail(launch->history, launch, status);
    spli_discard_captures(launch->inputs.executable);
    spli_launch_finish(launch);
}
