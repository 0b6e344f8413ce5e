/* Calls, and their work as CUDA Graphs. A callback is called once a launch: if the launch cannot replay after all, it
 * issues the graphs that it has captured by then. All of these need the queue's `issue_lock`. */
#ifndef SPLI_CUDA_STEPS_CALLS_H
#define SPLI_CUDA_STEPS_CALLS_H

#include "cuda/steps/state.h"

/* NULL for a call that has a callback. */
const spli_import *spli_step_import(const spli_executable *executable, uint32_t step);
/* Puts the call's work on `stream`: its import, what was captured of it in this launch, or else what its callback
 * issues. */
spl_status spli_issue_call(const spli_inputs *inputs, uint32_t step, CUstream stream);
/* Calls back under capture. `graph` lasts until spli_discard_captures(), which the launch must reach. */
spl_status spli_capture_call(const spli_inputs *inputs, uint32_t step, CUgraph *graph);
void spli_discard_captures(spli_executable *executable);

#endif
