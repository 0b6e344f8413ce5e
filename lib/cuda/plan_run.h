/* Asking the planner, or the context's cache, for a run's plan. */
#ifndef SPLI_CUDA_PLAN_RUN_H
#define SPLI_CUDA_PLAN_RUN_H

#include "cuda/run.h"

/* Within `most_bytes`, the run's budget and the context's. `budget_note` explains a refusal, if `most_bytes` is what
 * set the budget. */
spl_status spli_plan_run(const spl_run *run, int64_t most_bytes, const char *budget_note, spl_plan **plan);

#endif
