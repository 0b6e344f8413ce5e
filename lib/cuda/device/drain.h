/* Waiting until the GPU has finished with something, after a failure. */
#ifndef SPLI_CUDA_DEVICE_DRAIN_H
#define SPLI_CUDA_DEVICE_DRAIN_H

#include "cuda/device/gpu.h"

/* Returns once `event` has happened, which was recorded on `stream`; with no event, once the stream is idle.
 * A wait that fails proves nothing, unless its error is a fault, which ends all work. So this keeps trying. If the
 * driver refuses for seconds on end, it marks the GPU lost, so that no memory goes to another launch.
 * A fault on one of several GPUs ends nothing on the others, so then it waits for all of the library's streams there.
 * Those may wait for the ruined one for ever, so it gives up on them after 30 seconds, once and for all.
 * It keeps the thread's error. */
void spli_drain(spli_gpu *gpu, CUevent event, CUstream stream);

#endif
