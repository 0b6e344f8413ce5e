/* Putting one step on a CUDA stream, with no waits or events. Its GPU must be current. */
#ifndef SPLI_CUDA_STEPS_ENQUEUE_H
#define SPLI_CUDA_STEPS_ENQUEUE_H

#include "cuda/steps/state.h"

/* A kernel's launch, as a graph's node takes it too. `parameters` points into the struct or the executable's scratch.
 */
typedef struct {
    CUDA_KERNEL_NODE_PARAMS node;
    CUlaunchAttribute attributes[2]; /* that the task asks for */
    unsigned attribute_count;
    uint64_t own_values[4]; /* for a kernel of the library's */
    void *own_parameters[4];
} spli_kernel_call;

/* Whether the step is a kernel's, gathers, or is a brief copy. */
bool spli_goes_by_kernel(const spli_inputs *inputs, const spli_step *step);
/* For such a step. */
void spli_describe_kernel(const spli_inputs *inputs, uint32_t step, spli_kernel_call *call);

spl_status spli_enqueue_step(const spli_inputs *inputs, uint32_t step, spli_lane *lane);

#endif
