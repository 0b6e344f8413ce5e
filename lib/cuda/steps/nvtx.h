/* NVTX ranges, by which Nsight Systems shows each step under its task's name. With no tool attached they cost a test
 * of one pointer; without NVTX's header at build time, nothing. */
#ifndef SPLI_CUDA_STEPS_NVTX_H
#define SPLI_CUDA_STEPS_NVTX_H

#include "plan/plan.h"

bool spli_nvtx_is_shown(void);
void spli_nvtx_open(const spl_plan *plan, const spli_step *step);
void spli_nvtx_close(void);

#endif
