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

spl_status spli_check_stream(const spli_gpu *gpu, CUstream stream)
{
    CUcontext owner = gpu->cuda;
    spl_status status = stream ? SPLI_CU(StreamGetCtx, stream, &owner) : spli_check_not_captured(stream);
    if (status == SPL_OK && owner != gpu->cuda)
        return spli_fail(SPL_INVALID, "the stream belongs to another GPU or CUDA context; pass one of GPU %d",
                         gpu->ordinal);
    return status;
}

spl_status spli_event_after(spli_gpu *gpu, CUstream stream, CUevent *event)
{
    spl_status status = spli_check_stream(gpu, stream);
    /* Asked of the legacy stream, this covers every blocking stream too. */
    if (status != SPL_OK || spli_cu.StreamQuery(stream) == CUDA_SUCCESS)
        return status;
    status = spli_event_take(&gpu->pools, event);
    return status == SPL_OK ? SPLI_CU(EventRecord, *event, stream) : status;
}
