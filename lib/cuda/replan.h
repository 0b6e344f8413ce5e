/* Planning a run within the memory that the GPU has. */
#ifndef SPLI_CUDA_REPLAN_H
#define SPLI_CUDA_REPLAN_H

#include "cuda/run.h"

/* Plans the run with its present costs and kinds of memory. No launch may be under way. After a failure the run still
 * has the plan that it had. With `holds_arenas` it is never without its device memory either: the new plan takes that
 * over, or gets its own beside it. A tenant (kept/tenant.h) never holds on to any. */
spl_status spli_run_replan(spl_run *run, bool holds_arenas);

#endif
