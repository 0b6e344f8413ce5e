/* The application's streams, which a launch follows or is followed by. They need the GPU current. */
#ifndef SPLI_CUDA_DEVICE_APP_STREAMS_H
#define SPLI_CUDA_DEVICE_APP_STREAMS_H

#include "cuda/device/gpu.h"

/* Gives an event from the pool, recorded after the work that `stream` has; or NULL if that has all ended, which spares
 * a brief launch a tenth of its time. Refuses another context's stream, and stream 0 while a capture forbids it. Any
 * other must be known not to be captured. */
spl_status spli_event_after(spli_gpu *gpu, CUstream stream, CUevent *event);
/* Refuses the legacy stream while a capture forbids it. */
spl_status spli_ask_if_captured(CUstream stream, bool *is_captured);
/* Refuses a stream that cannot be used, because of a capture. */
spl_status spli_check_not_captured(CUstream stream);
/* Refuses what spli_event_after() does. */
spl_status spli_check_stream(const spli_gpu *gpu, CUstream stream);

#endif
