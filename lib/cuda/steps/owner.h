/* Which CUDA context a function belongs to. No call says so, and only a launch refuses a function of another. But a
 * kernel node is given the context that it would run in, so a graph that is never launched tells. */
#ifndef SPLI_CUDA_STEPS_OWNER_H
#define SPLI_CUDA_STEPS_OWNER_H

#include "cuda/steps/attributes.h"

/* Gives NULL if CUDA takes no node of one thread a block for it, as when its block's size is compiled in. */
spl_status spli_find_owner(CUfunction function, const spli_attributes *attributes, uint32_t parameter_count,
                           CUcontext *owner);

#endif
