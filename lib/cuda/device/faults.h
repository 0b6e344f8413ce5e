/* Noticing a fault on any of several GPUs. It ruins one CUDA context, and only calls on that one are sure to report it.
 * Work on another GPU that waits for the ruined one may go on, with bytes that were never written, or may never start.
 * So an event proves nothing by itself, and each look at one is followed by a look at every device:
 *
 *     GPU 0   up x           down y   end      the end has happened,
 *     GPU 1        kernel (faults)             but GPU 1's idle stream gives the fault
 *
 * With one GPU none of this calls CUDA. These take any GPU of the context. */
#ifndef SPLI_CUDA_DEVICE_FAULTS_H
#define SPLI_CUDA_DEVICE_FAULTS_H

#include "cuda/device/gpu.h"

/* Passes on the result of a query that has just been made, unless one of the GPUs gives an error. */
CUresult spli_unless_faulted(const spli_gpu *gpu, CUresult result);

static inline CUresult spli_query_event(const spli_gpu *gpu, CUevent event)
{
    const CUresult result = spli_cu.EventQuery(event);
    return gpu->count > 1 ? spli_unless_faulted(gpu, result) : result;
}

/* As spli_cuda_fail() with "noticed on GPU 1 <when>", for the first GPU that has a fault, if there are several. */
spl_status spli_fail_noticed(const spli_gpu *gpu, CUresult result, const char *when);

#endif
