/* Making a plan ready for launches: see spli_executable in steps/state.h. All of these need the GPU current. */
#ifndef SPLI_CUDA_LAUNCH_EXECUTABLE_H
#define SPLI_CUDA_LAUNCH_EXECUTABLE_H

#include "cuda/launch/launcher.h"

/* Takes the plan over, also on failure, and borrows the kernels and the layout. It has no arenas yet. */
spl_status spli_executable_create(spli_launcher *launcher, spli_gpu *gpu, spl_plan *plan, spli_kernels *kernels,
                                  const spli_layout *layout, spli_executable **executable);
/* Takes the arenas and spill areas that it lacks. On each GPU the arenas together have at most `slack_bytes` more than
 * they need. */
spl_status spli_executable_take_arenas(spli_executable *executable, int64_t slack_bytes);
/* Only the arenas of one of its GPUs. */
spl_status spli_executable_take_arenas_on(spli_executable *executable, uint32_t gpu, int64_t slack_bytes);
/* These three need every launch to have ended. The spill areas go back to the pool with each. */
void spli_executable_pass_arenas(spli_executable *from, spli_executable *to);
void spli_executable_give_arenas(spli_executable *executable);
void spli_executable_destroy(spli_launcher *launcher, spli_executable *executable);

/* For a caller that has time: ends the set-up that launches would do without, or leave to the background. No launch
 * may be under way. */
spl_status spli_executable_warm_up(spli_launcher *launcher, spli_executable *executable);
/* The slot's `prefetched_at`, or 0 if that launch has failed. An arena goes back to the pool with this stamp. */
uint64_t spli_intact_since(const spli_slot *slot);

#endif
