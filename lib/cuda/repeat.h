/* Launching a run again and again while a flag is set: as one launch of a while node (graphs/while_graph.h), or else
 * pass by pass from the host. Either way a pass starts only when the one before has ended. */
#ifndef SPLI_CUDA_REPEAT_H
#define SPLI_CUDA_REPEAT_H

#include "cuda/run.h"

/* As spl_repeat(), between spli_run_enter() and spli_run_leave(). `*passes` starts at 0. */
spl_status spli_run_repeat(spl_run *run, CUstream after, const spl_region *flag, int64_t most, int64_t *passes);

#endif
