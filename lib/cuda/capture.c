#include "cuda/capture.h"

#include "cuda/device/graph_memory.h"
#include "cuda/graphs/replay.h"
#include "cuda/graphs/while_graph.h"
#include "cuda/launch_run.h"
#include "cuda/residency/aliases.h"
#include "cuda/residency/room.h"

typedef struct {
    cuuint64_t id;
    CUgraph graph;
    const CUgraphNode *ends; /* what the stream's next node follows; valid until the next call on that stream */
    size_t end_count;
} capture_state;

/* CUDA refuses to leave out the edges' data if there is any. Doing without it only makes an edge stricter. */
static spl_status read_capture(CUstream stream, capture_state *capture)
{
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphEdgeData *edges = NULL;
    const spl_status status = SPLI_CU(StreamGetCaptureInfo, stream, &state, &capture->id, &capture->graph,
                                      &capture->ends, &edges, &capture->end_count);
    if (status == SPL_OK && state != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return spli_fail(SPL_INVALID, "an earlier call has spoilt the stream's capture; end it, and begin another");
    return status;
}

static bool is_in(const spli_recording *recording, const capture_state *capture)
{
    return recording->node && recording->capture_id == capture->id;
}

static bool ends_in(const capture_state *capture, CUgraphNode node)
{
    for (size_t e = 0; e < capture->end_count; e++)
        if (capture->ends[e] == node)
            return true;
    return false;
}

/* A recording of another capture is beyond reach, and is passed over. */
static spl_status follow_recording(CUstream stream, spli_recording recording)
{
    capture_state capture = {0};
    const spl_status status = read_capture(stream, &capture);
    if (status != SPL_OK || !is_in(&recording, &capture) || ends_in(&capture, recording.node))
        return status;
    return SPLI_CU(StreamUpdateCaptureDependencies, stream, &recording.node, 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES);
}

static spl_status check_no_tenant(const spl_run *run)
{
    if (run->tenant.buffers.count)
        return spli_fail(SPL_INVALID,
                         "%s is kept data, which moves between launches; declare it with .device, or with .host and "
                         "SPL_AUTO",
                         spli_buffer_label(run->program, run->tenant.buffers.at[0].buffer).text);
    if (run->tenant.keeper)
        return spli_fail(SPL_INVALID, "its context has .memory_bytes, and a graph's memory cannot take turns; give "
                                      "the budget in spl_options, on a context that has none");
    return SPL_OK;
}

/* As for a launch, a failure counts once. */
static spl_status check_followed(spli_history *history)
{
    bool has_failed = false;
    pthread_mutex_lock(&history->queue->lock);
    for (size_t f = 0; f < history->follows.count; f++)
        has_failed |= history->follows.at[f]->stopped;
    if (has_failed)
        spli_history_forget_follows(history);
    pthread_mutex_unlock(&history->queue->lock);
    return has_failed
               ? spli_fail(SPL_TASK_FAILED, "a run that it follows failed; spl_wait() on that run gives the cause")
               : SPL_OK;
}

/* Gives the memory of the run's last recording in this capture, or else the run's own. */
static spl_status choose_memory(spl_run *run, const capture_state *capture, spli_recorded_memory *next, bool *is_own)
{
    spli_executable *executable = run->executable;
    *next = run->recorded;
    *is_own = !is_in(&run->history.recording, capture) || next->arena.bytes < spli_arena_bytes(executable->plan) ||
              next->spill_area.bytes < spli_spill_bytes(executable->plan);
    if (!*is_own)
        return SPL_OK;
    const spl_status status = spli_take_arenas(run, executable);
    *next = (spli_recorded_memory){executable->slots[0].arenas[0], executable->slots[0].spill_area};
    return status;
}

static spl_status add_steps(const spl_run *run, const spli_recorded_memory *memory, CUgraph graph)
{
    spli_inputs inputs;
    spl_status status = spli_run_inputs(run, memory->arena, memory->spill_area, &inputs);
    if (status != SPL_OK)
        return status;
    inputs.is_recorded = true;
    spli_issue_lock(run->history.queue, run->executable->urgent);
    status = spli_add_plan_nodes(&inputs, graph, NULL);
    spli_issue_unlock(run->history.queue);
    free(inputs.live);
    return status;
}

static spl_status give_up_memory(const spl_run *run, CUgraph graph)
{
    spli_slot *slot = &run->executable->slots[0];
    if (!slot->arenas[0].at && !slot->spill_area.at)
        return SPL_OK;
    spli_replay_forget(run->executable->replay);
    spli_while_graph_forget(run->executable);
    return spli_give_to_graph(run->gpu, graph, &slot->arenas[0], &slot->spill_area);
}

static spl_status append(const spl_run *run, CUstream stream, CUgraph steps, CUgraphNode *node)
{
    capture_state capture = {0};
    spl_status status = follow_recording(stream, run->history.recording);
    for (size_t f = 0; status == SPL_OK && f < run->history.followed_recordings.count; f++)
        status = follow_recording(stream, run->history.followed_recordings.at[f]);
    if (status == SPL_OK)
        status = read_capture(stream, &capture);
    if (status == SPL_OK)
        status = SPLI_CU(GraphAddChildGraphNode, node, capture.graph, capture.end_count ? capture.ends : NULL,
                         capture.end_count, steps);
    return status == SPL_OK
               ? SPLI_CU(StreamUpdateCaptureDependencies, stream, node, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES)
               : status;
}

static void note_recording(spli_history *history, spli_recording recording)
{
    pthread_mutex_lock(&history->queue->lock);
    history->recording = recording;
    spli_history_forget_follows(history);
    pthread_mutex_unlock(&history->queue->lock);
}

static spl_status record(spl_run *run, CUstream stream, const capture_state *capture)
{
    spli_recorded_memory next;
    CUgraphNode node = NULL;
    bool is_own = false;
    CUgraph steps = NULL;
    spl_status status = choose_memory(run, capture, &next, &is_own);
    if (status != SPL_OK || (status = SPLI_CU(GraphCreate, &steps, 0)) != SPL_OK)
        return status;
    status = add_steps(run, &next, steps);
    if (status == SPL_OK && is_own)
        status = give_up_memory(run, capture->graph);
    if (status == SPL_OK && (status = append(run, stream, steps, &node)) == SPL_OK) {
        run->recorded = next;
        note_recording(&run->history, (spli_recording){capture->id, node});
    }
    (void)spli_cu.GraphDestroy(steps);
    return status;
}

spl_status spli_run_record(spl_run *run, CUstream stream)
{
    capture_state capture = {0};
    spli_free_graph_memory();
    spl_status status = read_capture(stream, &capture);
    if (status == SPL_OK)
        status = spli_check_no_sections(run, "make it a call with SPL_CAPTURABLE");
    if (status == SPL_OK)
        status = check_no_tenant(run);
    if (status == SPL_OK) /* before any wait, which a host task could hold up for good */
        status = spli_check_steps_can_be_nodes(run->executable->plan);
    if (status == SPL_OK)
        status = spli_run_come_to_rest(run);
    if (status == SPL_OK)
        status = check_followed(&run->history);
    if (status == SPL_OK)
        status = spli_check_no_alias(run);
    if (status == SPL_OK) /* other memory may have brought another plan */
        status = spli_check_steps_can_be_nodes(run->executable->plan);
    if (status == SPL_OK)
        status = record(run, stream, &capture);
    if (status != SPL_OK)
        spli_error_set(status, spl_cuda_error(), "the run cannot be captured: %s", spl_error());
    return status;
}

spl_status spli_run_join_recording(const spl_run *run, CUstream stream)
{
    capture_state capture = {0};
    const spl_status status = read_capture(stream, &capture);
    if (status == SPL_OK && !is_in(&run->history.recording, &capture))
        return spli_fail(SPL_INVALID, "the stream is being captured, and cannot follow launches outside its capture; "
                                      "launch the run on it, or join before the capture begins");
    return status == SPL_OK ? follow_recording(stream, run->history.recording) : status;
}
