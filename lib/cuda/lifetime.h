/* Opening, trimming and closing a context. */
#ifndef SPLI_CUDA_LIFETIME_H
#define SPLI_CUDA_LIFETIME_H

#include "cuda/context.h"

spl_status spli_context_open(const spl_context_desc *desc, spl_context **context);
/* False if it is being closed. */
bool spli_context_try_retain(spl_context *context);
void spli_context_release(spl_context *context);
/* Frees the memory that is kept for later runs, and that of kept data, which goes home first. */
void spli_context_trim(spl_context *context);

#endif
