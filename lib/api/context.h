/* What the public calls on a context share. */
#ifndef SPLI_API_CONTEXT_H
#define SPLI_API_CONTEXT_H

#include "cuda/context.h"

/* Saves the context's machine in the cache, if it uses the cache. Needs `machine_lock`. */
void spli_context_save_machine(const spl_context *context);

#endif
