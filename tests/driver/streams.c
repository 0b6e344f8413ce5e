/* Streams and events. */
#include "driver/state.h"

enum { GREATEST_PRIORITY = -5 };

static struct CUstream_st legacy[SIM_MAX_DEVICES];
static _Thread_local CUstream per_thread[SIM_MAX_DEVICES];
static CUstream streams;
static uint64_t lanes;

static CUstream enlist(CUstream stream, int device, bool blocking)
{
    *stream = (struct CUstream_st){
        .tag = TAG_STREAM, .device = device, .blocking = blocking, .lane = ++lanes, .next = streams};
    return streams = stream;
}

__attribute__((constructor)) static void enlist_legacy_streams(void)
{
    for (int device = 0; device < SIM_MAX_DEVICES; device++)
        enlist(&legacy[device], device, true);
}

CUstream first_stream(void)
{
    return streams;
}

bool is_legacy(CUstream stream)
{
    return stream == &legacy[stream->device];
}

CUresult find_stream(CUstream *stream)
{
    const int device = current_context()->device;
    if (!*stream || *stream == CU_STREAM_LEGACY) {
        *stream = &legacy[device];
    } else if (*stream == CU_STREAM_PER_THREAD) {
        if (!per_thread[device])
            per_thread[device] = enlist(allocate(sizeof **stream), device, true);
        *stream = per_thread[device];
    } else if ((intptr_t)*stream == -1 || !has_tag(*stream, TAG_STREAM)) {
        note_misuse("a stream handle is not valid");
        return CUDA_ERROR_INVALID_HANDLE;
    }
    return CUDA_SUCCESS;
}

CUcontext context_of(CUstream stream, CUevent event)
{
    const bool is_handle = stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD && (intptr_t)stream != -1;
    if (is_handle && has_tag(stream, TAG_STREAM))
        return &sim.contexts[stream->device];
    return !stream && has_tag(event, TAG_EVENT) ? &sim.contexts[event->device] : current_context();
}

static void append(CUstream stream, work *job, operation *second, operation *third)
{
    operation *const after[] = {stream->last, second, third};
    stream->last = operation_add(job, stream->device, stream->lane, after, 3);
    operation_release(after[0]);
}

void stream_append(CUstream stream, work *job, operation *also_after)
{
    if (is_legacy(stream))
        for (CUstream other = streams; other; other = other->next)
            if (other != stream && other->blocking && other->device == stream->device && other->last)
                append(stream, NULL, other->last, NULL);
    append(stream, job, also_after, stream->blocking && !is_legacy(stream) ? legacy[stream->device].last : NULL);
}

static CUresult check_legacy(CUstream stream)
{
    return is_legacy(stream) ? capture_refuse_legacy(stream->device) : CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, work *job)
{
    CUresult result = find_stream(&stream);
    if (!result)
        result = check_legacy(stream);
    if (result || !job)
        work_release(job);
    else if (stream->capture)
        result = capture_add(stream, job);
    else
        stream_append(stream, job, NULL);
    return result;
}

CUresult sim_enqueue(CUstream stream, void (*run)(void *data), const void *data, size_t bytes)
{
    lock();
    CUresult result = current_context() ? context_of(stream, NULL)->fault : CUDA_ERROR_INVALID_CONTEXT;
    if (!result) {
        work *job = work_create(WORK_OTHER, run, bytes);
        if (bytes)
            memcpy(job->data, data, bytes);
        result = stream_submit(stream, job);
        run_eagerly();
    }
    unlock();
    return result;
}

CUresult do_cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult do_cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    if (!stream || flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    *stream = enlist(allocate(sizeof **stream), current_context()->device, flags == CU_STREAM_DEFAULT);
    (*stream)->priority = priority > 0 ? 0 : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
    sim.counts.live.streams++;
    current_context()->counts.streams++;
    return CUDA_SUCCESS;
}

CUresult do_cuStreamCreate(CUstream *stream, unsigned flags)
{
    return do_cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult do_cuStreamDestroy(CUstream stream)
{
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD || find_stream(&stream))
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture) {
        note_misuse("a stream was destroyed under capture");
        return capture_refuse(stream);
    }
    CUstream *link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    operation_release(stream->last);
    sim.contexts[stream->device].counts.streams--;
    stream->tag = 0;
    free(stream->frontier.at);
    free(stream);
    sim.counts.live.streams--;
    return CUDA_SUCCESS;
}

CUresult do_cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    const CUresult result = find_stream(&stream);
    if (!result)
        *context = &sim.contexts[stream->device];
    return result;
}

CUresult do_cuStreamGetPriority(CUstream stream, int *priority)
{
    const CUresult result = find_stream(&stream);
    if (!result)
        *priority = stream->priority;
    return result;
}

static CUresult prepare_host_wait(CUstream *stream)
{
    CUresult result = find_stream(stream);
    if (!result)
        result = capture_refuse(*stream);
    if (!result)
        result = check_legacy(*stream);
    if (!result && is_legacy(*stream))
        stream_append(*stream, NULL, NULL);
    return result;
}

/* A query, unlike this, leaves what kernels have printed in its buffer. */
static void synchronise(operation *target)
{
    operation_finish(target);
    sim.counts.buffered_prints = 0;
}

CUresult do_cuStreamSynchronize(CUstream stream)
{
    const CUresult result = prepare_host_wait(&stream);
    if (!result)
        synchronise(stream->last);
    return result;
}

CUresult do_cuStreamQuery(CUstream stream)
{
    const CUresult result = prepare_host_wait(&stream);
    return result || operation_poll(stream->last) ? result : CUDA_ERROR_NOT_READY;
}

static CUresult check_event(CUevent event)
{
    if (has_tag(event, TAG_EVENT))
        return CUDA_SUCCESS;
    if (event)
        note_misuse("an event handle is not valid");
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult do_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    CUresult result = flags ? CUDA_ERROR_INVALID_VALUE : find_stream(&stream);
    if (!result)
        result = check_event(event);
    if (!result)
        result = check_legacy(stream);
    if (result)
        return result;
    sim.counts.waits++;
    if (stream->capture || event->capture_id)
        return capture_wait(stream, event);
    if (sim.waits_until_ignored < 0 || (sim.waits_until_ignored > 0 && --sim.waits_until_ignored == 0))
        return CUDA_SUCCESS;
    stream_append(stream, NULL, event->record);
    return CUDA_SUCCESS;
}

CUresult do_cuEventCreate(CUevent *event, unsigned flags)
{
    if (!event || flags > (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_VALUE;
    *event = allocate(sizeof **event);
    (*event)->tag = TAG_EVENT;
    (*event)->device = current_context()->device;
    (*event)->timing = !(flags & CU_EVENT_DISABLE_TIMING);
    sim.counts.live.events++;
    current_context()->counts.events++;
    return CUDA_SUCCESS;
}

CUresult do_cuEventDestroy(CUevent event)
{
    if (check_event(event))
        return CUDA_ERROR_INVALID_HANDLE;
    operation_release(event->record);
    sim.contexts[event->device].counts.events--;
    event->tag = 0;
    free(event->frontier.at);
    free(event);
    sim.counts.live.events--;
    return CUDA_SUCCESS;
}

CUresult do_cuEventRecord(CUevent event, CUstream stream)
{
    if (check_event(event) || find_stream(&stream) || event->device != stream->device)
        return CUDA_ERROR_INVALID_HANDLE;
    const CUresult result = check_legacy(stream);
    if (result)
        return result;
    if (stream->capture)
        return capture_record(event, stream);
    stream_append(stream, NULL, NULL);
    operation_release(event->record);
    event->record = operation_keep(stream->last);
    event->capture_id = 0;
    return CUDA_SUCCESS;
}

static CUresult check_event_for_host(CUevent event)
{
    const CUresult result = check_event(event);
    return result ? result : capture_refuse_event(event);
}

CUresult do_cuEventSynchronize(CUevent event)
{
    const CUresult result = check_event_for_host(event);
    if (!result)
        synchronise(event->record);
    return result;
}

CUresult do_cuEventQuery(CUevent event)
{
    const CUresult result = check_event_for_host(event);
    return result || operation_poll(event->record) ? result : CUDA_ERROR_NOT_READY;
}

CUresult do_cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    if (check_event_for_host(start) || check_event_for_host(end) || !start->timing || !end->timing || !start->record ||
        !end->record || start->device != end->device)
        return CUDA_ERROR_INVALID_HANDLE;
    if (operation_pending(start->record) || operation_pending(end->record))
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)((double)(operation_end_ns(end->record) - operation_end_ns(start->record)) * 1e-6);
    return CUDA_SUCCESS;
}
