/* Measuring what the GPUs' links and calls cost. */
#ifndef SPLI_CUDA_CALIBRATE_CALIBRATE_H
#define SPLI_CUDA_CALIBRATE_CALIBRATE_H

#include "cuda/device/gpu.h"
#include "machine/machine.h"

/* The size of a timed copy. It outlasts the issuing of a few hundred calls, and hides its own latency. */
enum { SPLI_CALIBRATION_BYTES = 32 << 20, SPLI_LEAST_CALIBRATION_BYTES = 2 << 20 };

/* Replaces the links, memcpy rates and overheads of `machine`; one that the clocks do not show stays as it was.
 * With several GPUs also the host's bound, and the peer link if it has one.
 * A failure changes nothing. The first GPU must be current. It uses streams and memory of its own,
 * and holds no lock while it calls `progress`, which may be NULL. */
spl_status spli_calibrate(spli_gpu *gpus, size_t copy_bytes, spl_machine *machine,
                          void (*progress)(double done, void *user), void *user);

#endif
