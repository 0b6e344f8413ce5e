/* Turning a step's arguments into the array that a kernel or callback receives. */
#ifndef SPLI_CUDA_STEPS_ARGUMENTS_H
#define SPLI_CUDA_STEPS_ARGUMENTS_H

#include "cuda/steps/state.h"

/* Fills `scratch`, whose start then is the array. Gives its length. */
size_t spli_write_arguments(const spli_inputs *inputs, const spli_step *step, unsigned char *scratch);
/* The same in the scratch space of the step's stream. */
size_t spli_build_arguments(const spli_inputs *inputs, const spli_step *step, void ***array);
/* Calls the function of a call or host step. */
spl_status spli_call_back(const spli_inputs *inputs, const spli_step *step);

#endif
