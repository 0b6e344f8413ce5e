#include "cuda/context.h"

spl_status spli_context_check(const spl_context *context)
{
    if (!context)
        return spli_fail(SPL_INVALID, "the context is NULL; make one with spl_context_create()");
    if (spli_in_callback(&context->launcher.queue))
        return spli_fail(SPL_INVALID, "a callback cannot prepare, launch or wait on its own context, whose threads "
                                      "and streams it holds; use another context");
    return spli_driver_load();
}

spl_status spli_context_enter(spl_context *context, spli_scope *scope)
{
    const spl_status status = spli_context_check(context);
    return status == SPL_OK ? spli_gpu_enter(&context->gpus[0], scope) : status;
}
