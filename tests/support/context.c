/* The part of gpu.h that uses the library. It links only into the suites that call it. */
#include "support/gpu.h"

spl_fn gpu_fn(const sim_kernel *kernel)
{
    spl_fn fn = spl_function(gpu_function(kernel));
    fn.name = kernel->name;
    return fn;
}

spl_context *gpu_context(void)
{
    (void)gpu_driver();
    const spl_context_desc desc = {.flags = SPL_NO_CACHE};
    spl_context *context = NULL;
    assert_ok(spl_context_create(&desc, sizeof desc, &context));
    return context;
}
