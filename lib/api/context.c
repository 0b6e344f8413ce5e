/* The public calls on a context. */
#include "base/descriptor.h"
#include "base/streaming.h"
#include "cuda/calibrate/calibrate.h"
#include "cuda/device/graph_memory.h"
#include "cuda/device/host_memory.h"
#include "cuda/lifetime.h"

enum { LEAST_STAGING_BYTES = 1 << 16 };

static spl_status check_devices(const spl_context_desc *desc)
{
    if (!desc->devices != !desc->device_count)
        return spli_fail(SPL_INVALID, "the context's .devices and .device_count go together; give both, or neither");
    if (desc->device_count > SPLI_MAX_GPUS)
        return spli_fail(SPL_LIMIT, "a context has at most %d GPUs; lower .device_count", SPLI_MAX_GPUS);
    if (desc->devices && desc->device)
        return spli_fail(SPL_INVALID, "the context has both .device and .devices; put all of its GPUs in the list");
    if (desc->device_count > 1 && desc->arena)
        return spli_fail(SPL_INVALID, "the context's .arena is memory of one GPU, but it lists several; leave it out");
    return SPL_OK;
}

static spl_status check(const spl_context_desc *desc)
{
    if (desc->flags & ~(uint64_t)SPL_NO_CACHE)
        return spli_fail(SPL_INVALID, "the context's .flags has a bit that this version does not know");
    if (desc->threads > SPLI_MAX_HOST_THREADS)
        return spli_fail(SPL_LIMIT, "a context has at most %d threads; lower .threads", SPLI_MAX_HOST_THREADS);
    if (desc->staging_bytes && (desc->staging_bytes < LEAST_STAGING_BYTES || desc->staging_bytes > SPLI_MAX_BYTES))
        return spli_fail(SPL_INVALID, "the context's .staging_bytes must be from 64 KiB to 2^48, or 0 for the default");
    if (desc->arena && (desc->memory_bytes < SPLI_BLOCK_ALIGNMENT || desc->memory_bytes > SPLI_MAX_BYTES ||
                        (uintptr_t)desc->arena % SPLI_BLOCK_ALIGNMENT))
        return spli_fail(SPL_INVALID, "the context's .arena must be aligned to 256, and have its size, from 256 to "
                                      "2^48, in .memory_bytes");
    return check_devices(desc);
}

spl_status spl_context_create(const spl_context_desc *desc, size_t desc_size, spl_context **context)
{
    if (!context)
        return spli_fail(SPL_INVALID, "spl_context_create() needs a place for the context, and got NULL");
    *context = NULL;
    spl_context_desc ours;
    spl_status status = spli_read_descriptor(&ours, sizeof ours, desc, desc_size, "spl_context_desc");
    if (status == SPL_OK)
        status = check(&ours);
    return status == SPL_OK ? spli_context_open(&ours, context) : status;
}

void spl_context_destroy(spl_context *context)
{
    if (spli_driver_forked())
        return;
    spli_free_graph_memory();
    if (context)
        spli_context_release(context);
}

void spl_context_trim(spl_context *context)
{
    if (spli_driver_forked())
        return;
    spli_free_graph_memory();
    if (context)
        spli_context_trim(context);
}

int64_t spl_context_streams(const spl_context *context)
{
    return context ? (int64_t)context->gpu_count * SPLI_STREAM_INDICES : 0;
}

const spl_machine *spl_context_machine(const spl_context *context)
{
    return context ? context->machine.machine : NULL;
}

/* It measures on a copy of the machine, so that other threads go on planning meanwhile, and a failure changes nothing.
 */
spl_status spl_calibrate(spl_context *context, void (*progress)(double done, void *user), void *user)
{
    spli_scope scope;
    spl_status status = spli_context_enter(context, &scope);
    if (status != SPL_OK)
        return status;
    spli_gpu *gpu = &context->gpus[0];
    spl_machine measured = spli_shared_machine_figures(&context->machine);
    status = spli_gpu_note(gpu, spli_calibrate(gpu, SPLI_CALIBRATION_BYTES, &measured, progress, user));
    if (status == SPL_OK)
        spli_shared_machine_adopt(&context->machine, &measured);
    spli_scope_leave(scope);
    return status;
}

void *spl_host_alloc(size_t bytes)
{
    return spli_host_alloc(bytes);
}

void spl_host_free(void *memory)
{
    spli_host_free(memory);
}

void spl_host_copy(void *to, const void *from, size_t bytes)
{
    if (bytes)
        spli_stream_bytes(to, from, bytes);
    spli_fence_streamed_bytes();
}
