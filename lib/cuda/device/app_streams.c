#include "cuda/device/app_streams.h"

/* While a blocking stream is being captured, any use of the legacy stream spoils that capture. Asking does not. */
spl_status spli_ask_if_captured(CUstream stream, bool *is_captured)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = spli_cu.StreamIsCapturing(stream, &capture);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        return spli_fail(SPL_INVALID,
                         "CUDA forbids stream 0 while a blocking stream is being captured; create that one "
                         "with cudaStreamNonBlocking, or give spl_launch() and spl_join() another stream");
    *is_captured = result == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE;
    return spli_cuda_check(result, "cuStreamIsCapturing");
}

spl_status spli_check_not_captured(CUstream stream)
{
    bool is_captured = false;
    const spl_status status = spli_ask_if_captured(stream, &is_captured);
    if (is_captured)
        return spli_fail(SPL_INVALID, "the stream is being captured into a CUDA Graph, where only spl_launch() and "
                                      "spl_join() work; make this call outside the capture");
    return status;
}

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* Gives the first of `count` GPUs that has the stream. */
static spl_status find_owner(const spli_gpu *gpus, uint32_t count, CUstream stream, uint32_t *index)
{
    CUcontext owner = gpus->cuda;
    const spl_status status = stream ? SPLI_CU(StreamGetCtx, stream, &owner) : spli_check_not_captured(stream);
    for (*index = 0; *index < count; ++*index)
        if (status != SPL_OK || gpus[*index].cuda == owner)
            return status;
    if (count > 1)
        return spli_fail(SPL_INVALID,
                         "the stream belongs to another GPU or CUDA context; pass one of a GPU in .devices");
    return spli_fail(SPL_INVALID, "the stream belongs to another GPU or CUDA context; pass one of GPU %d",
                     gpus->ordinal);
}

spl_status spli_check_stream(const spli_gpu *gpu, CUstream stream)
{
    uint32_t index = 0;
    return find_owner(gpu, 1, stream, &index);
}

/* The caller has asked about a capture of the first GPU's default stream, but not of another's. */
static spl_status check_default_stream(const spli_gpu *gpu, CUstream stream)
{
    return gpu->index && is_default(stream) ? spli_check_not_captured(stream) : SPL_OK;
}

static spl_status record_unless_idle(spli_gpu *gpu, CUstream stream, CUevent *event)
{
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    status = check_default_stream(gpu, stream);
    /* Asked of the legacy stream, this covers every blocking stream too. */
    if (status == SPL_OK && spli_cu.StreamQuery(stream) != CUDA_SUCCESS &&
        (status = spli_event_take(&gpu->pools, event)) == SPL_OK)
        status = SPLI_CU(EventRecord, *event, stream);
    spli_depart(gpu->visited);
    return status;
}

spl_status spli_events_after(spli_gpu *gpus, CUstream stream, CUevent *events)
{
    uint32_t owner = 0;
    spl_status status = find_owner(gpus, gpus->count, stream, &owner);
    if (status == SPL_OK)
        status = record_unless_idle(&gpus[owner], stream, &events[owner]);
    for (uint32_t g = 1; status == SPL_OK && g < gpus->count && is_default(stream); g++)
        if (!spli_gpu_is_repeated(&gpus[g]))
            status = record_unless_idle(&gpus[g], stream, &events[g]);
    return status;
}

spl_status spli_make_stream_wait(const spli_gpu *gpus, CUstream stream, CUevent event)
{
    spl_status status = SPLI_CU(StreamWaitEvent, stream, event, 0);
    for (const spli_gpu *gpu = gpus + 1; status == SPL_OK && gpu < gpus + gpus->count && is_default(stream); gpu++) {
        if (spli_gpu_is_repeated(gpu) || (status = spli_visit(gpu->visited)) != SPL_OK)
            continue;
        if ((status = check_default_stream(gpu, stream)) == SPL_OK)
            status = SPLI_CU(StreamWaitEvent, stream, event, 0);
        spli_depart(gpu->visited);
    }
    return status;
}
