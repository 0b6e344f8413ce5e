/* The application's streams, which a launch follows or is followed by. They need the first GPU current. */
#ifndef SPLI_CUDA_DEVICE_APP_STREAMS_H
#define SPLI_CUDA_DEVICE_APP_STREAMS_H

#include "cuda/device/gpu.h"

/* With several GPUs a default stream, such as 0, stands for that of each. Any other may be of any of them. */

/* Sets one of `events` for each GPU that has such a stream: from its pool, and recorded after the stream's work. It
 * stays NULL if that has all ended, which spares a brief launch a tenth of its time. Refuses another context's stream,
 * and stream 0 while a capture forbids it. Any other must be known not to be captured. */
spl_status spli_events_after(spli_gpu *gpus, CUstream stream, CUevent *events);
/* Makes the stream wait for the event. It must be known not to be captured. */
spl_status spli_make_stream_wait(const spli_gpu *gpus, CUstream stream, CUevent event);
/* Refuses the legacy stream while a capture forbids it. */
spl_status spli_ask_if_captured(CUstream stream, bool *is_captured);
/* Refuses a stream that cannot be used, because of a capture. */
spl_status spli_check_not_captured(CUstream stream);
/* Refuses what spli_events_after() does, and a stream of any GPU but this one. */
spl_status spli_check_stream(const spli_gpu *gpu, CUstream stream);

#endif
