/* Direct access between a context's GPUs, without which copies between them go through the host. */
#ifndef SPLI_CUDA_DEVICE_PEERS_H
#define SPLI_CUDA_DEVICE_PEERS_H

#include "cuda/device/gpu.h"

/* Enables it if every pair can have it, and says whether all now do. It is never disabled, since it belongs to the
 * primary contexts, where the application and other contexts may count on it too. */
spl_status spli_link_peers(spli_gpu *gpus, bool *are_linked);

#endif
