/* Stream capture, and all that it forbids. */
#include "driver/state.h"

enum { MOST_ENDS = 256 };

struct capture {
    uint64_t id;
    CUgraph graph;
    CUstream origin;
    pthread_t thread;
    CUstreamCaptureMode mode;
    bool spoiled;
    capture *next;
};

static capture *captures;
static uint64_t capture_ids;
static _Thread_local CUstreamCaptureMode thread_mode;

static capture *find_capture(uint64_t id)
{
    capture *found = captures;
    while (found && found->id != id)
        found = found->next;
    return found;
}

static CUresult spoil(capture *spoiled, CUresult result)
{
    spoiled->spoiled = true;
    return result;
}

void node_list_merge(node_list *into, const node_list *from)
{
    into->at = resize(into->at, (into->count + from->count + 1) * sizeof *into->at);
    const size_t known = into->count;
    for (size_t i = 0; i < from->count; i++) {
        size_t same = 0;
        while (same < known && into->at[same] != from->at[i])
            same++;
        if (same == known)
            into->at[into->count++] = from->at[i];
    }
}

CUresult capture_refuse(CUstream stream)
{
    return stream->capture ? spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : CUDA_SUCCESS;
}

CUresult capture_refuse_event(CUevent event)
{
    if (!event->capture_id)
        return CUDA_SUCCESS;
    capture *its = find_capture(event->capture_id);
    return its ? spoil(its, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

CUresult capture_refuse_legacy(int device)
{
    for (CUstream stream = captures ? first_stream() : NULL; stream; stream = stream->next)
        if (stream->capture && stream->blocking && stream->device == device)
            return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return CUDA_SUCCESS;
}

CUresult capture_refuse_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    for (capture *each = captures; each && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED; each = each->next) {
        const bool banned = pthread_equal(each->thread, pthread_self())
                                ? each->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                : each->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == each->mode;
        if (banned)
            result = spoil(each, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

void capture_spoil_own(void)
{
    for (capture *each = captures; each; each = each->next)
        each->spoiled |= pthread_equal(each->thread, pthread_self()) != 0;
}

CUresult capture_add(CUstream stream, work *job)
{
    if (stream->capture->spoiled) {
        work_release(job);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    if (job->device == NO_DEVICE)
        job->device = stream->device;
    size_t index = graph_add(stream->capture->graph, job, &stream->frontier);
    stream->frontier.count = 0;
    node_list_merge(&stream->frontier, &(node_list){&index, 1});
    return CUDA_SUCCESS;
}

CUresult capture_record(CUevent event, CUstream stream)
{
    if (stream->capture->spoiled)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    event->capture_id = stream->capture->id;
    event->frontier.count = 0;
    node_list_merge(&event->frontier, &stream->frontier);
    return CUDA_SUCCESS;
}

CUresult capture_wait(CUstream stream, CUevent event)
{
    if (!event->capture_id)
        return event->record ? spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
    capture *its = find_capture(event->capture_id);
    if (!its)
        return CUDA_ERROR_INVALID_VALUE;
    if (its->spoiled)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (is_legacy(stream))
        return spoil(its, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != its)
        return spoil(its, spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    stream->capture = its;
    node_list_merge(&stream->frontier, &event->frontier);
    return CUDA_SUCCESS;
}

CUresult do_cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    const CUresult result = find_stream(&stream);
    if (result)
        return result;
    if (is_legacy(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    capture *begun = allocate(sizeof *begun);
    *begun = (capture){++capture_ids, graph_create(), stream, pthread_self(), mode, false, captures};
    stream->capture = captures = begun;
    return CUDA_SUCCESS;
}

CUresult do_cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    CUresult result = find_stream(&stream);
    *graph = NULL;
    if (result || !stream->capture)
        return result ? result : CUDA_ERROR_ILLEGAL_STATE;
    capture *ended = stream->capture;
    if (ended->origin != stream)
        return spoil(ended, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (ended->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(ended->thread, pthread_self()))
        result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    else if (ended->spoiled)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else if (!graph_ends_in(ended->graph, &stream->frontier))
        result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (result)
        (void)do_cuGraphDestroy(ended->graph);
    else
        *graph = ended->graph;

    for (CUstream member = first_stream(); member; member = member->next) {
        if (member->capture == ended) {
            member->capture = NULL;
            member->frontier.count = 0;
        }
    }
    capture **link = &captures;
    while (*link != ended)
        link = &(*link)->next;
    *link = ended->next;
    free(ended);
    return result;
}

CUresult do_cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    const CUresult result = find_stream(&stream);
    if (result)
        return result;
    for (CUstream other = is_legacy(stream) ? first_stream() : NULL; other; other = other->next)
        if (other->capture && other->blocking && other->device == stream->device)
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = !stream->capture           ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult do_cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **ends, const CUgraphEdgeData **edges, size_t *count)
{
    static _Thread_local CUgraphNode nodes[MOST_ENDS];
    static const CUgraphEdgeData plain[MOST_ENDS];
    CUresult result = find_stream(&stream);
    if (!result)
        result = do_cuStreamIsCapturing(stream, status);
    if (result || *status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return result;
    if (stream->frontier.count > MOST_ENDS)
        return CUDA_ERROR_NOT_SUPPORTED;
    for (size_t i = 0; i < stream->frontier.count; i++)
        nodes[i] = graph_node(stream->capture->graph, stream->frontier.at[i]);
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph;
    if (ends)
        *ends = nodes;
    if (edges)
        *edges = plain;
    if (count)
        *count = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult do_cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags)
{
    const CUresult result = find_stream(&stream);
    if (result || !stream->capture)
        return result ? result : CUDA_ERROR_ILLEGAL_STATE;
    if (stream->capture->spoiled)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    node_list given = {NULL, 0};
    const bool valid =
        flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES && graph_find_nodes(stream->capture->graph, nodes, count, &given);
    if (valid && flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->frontier.count = 0;
    if (valid)
        node_list_merge(&stream->frontier, &given);
    free(given.at);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult do_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    const CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
