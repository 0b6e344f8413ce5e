#include "cuda/lifetime.h"

#include "cuda/device/peers.h"
#include "cuda/memory/allocations.h"
#include "cuda/residency/home.h"

static spl_status borrow_arena(spli_gpu *gpu, spli_block arena)
{
    spli_scope scope;
    spl_status status = spli_gpu_enter(gpu, &scope);
    if (status != SPL_OK)
        return status;
    status = spli_check_arena(gpu, arena);
    spli_scope_leave(scope);
    return status == SPL_OK ? spli_pools_borrow(&gpu->pools, arena) : status;
}

static spl_status open_gpus(spl_context *context, const spl_context_desc *desc, size_t pooled_bytes)
{
    int64_t ordinals[SPLI_MAX_GPUS] = {(int64_t)desc->device};
    for (size_t g = 0; g < desc->device_count; g++)
        ordinals[g] = desc->devices[g];
    context->gpu_count = desc->device_count ? (uint32_t)desc->device_count : 1;
    return spli_gpus_open(ordinals, context->gpu_count, pooled_bytes, &context->gpus);
}

static spl_status init_machine(spl_context *context, const spl_context_desc *desc)
{
    spli_devices devices = {.count = context->gpu_count, .has_peer_access = context->has_peer_access};
    for (uint32_t g = 0; g < context->gpu_count; g++) {
        devices.at[g] = &context->gpus[g].device;
        devices.firsts[g] = (uint8_t)spli_lowest_gpu(context->gpus[g].twins);
    }
    return spli_shared_machine_init(&context->machine, desc, &devices);
}

spl_status spli_context_open(const spl_context_desc *desc, spl_context **context)
{
    spl_context *made = spli_allocate_zeroed(1, sizeof *made);
    if (!made)
        return SPL_NO_MEMORY;
    int64_t budget_bytes = desc->memory_bytes > SPLI_MAX_BYTES ? SPLI_MAX_BYTES : (int64_t)desc->memory_bytes;
    budget_bytes -= desc->arena ? budget_bytes % SPLI_BLOCK_ALIGNMENT : 0;
    spl_status status = open_gpus(made, desc, desc->kept_device_bytes ? desc->kept_device_bytes : (size_t)budget_bytes);
    if (status != SPL_OK)
        goto free_context;
    for (uint32_t g = 0; g < made->gpu_count; g++)
        made->gpus[g].pools.budget_bytes = budget_bytes;
    status = spli_link_peers(made->gpus, &made->has_peer_access);
    if (status == SPL_OK && desc->arena)
        status = borrow_arena(&made->gpus[0], (spli_block){.at = desc->arena, .bytes = budget_bytes});
    if (status != SPL_OK)
        goto close;
    status = init_machine(made, desc);
    if (status != SPL_OK)
        goto free_machine;
    spli_launcher_init(&made->launcher, made->machine.machine->staging_bytes);
    for (uint32_t g = 0; g < made->gpu_count; g++)
        spli_timing_events_init(&made->timing_events[g], &made->gpus[g]);
    spli_plan_cache_init(&made->plans);
    spli_keeper_init(&made->keeper, made, &made->gpus[0], &made->launcher.queue, budget_bytes);
    made->references = 1;
    *context = made;
    return SPL_OK;

free_machine:
    spli_shared_machine_free(&made->machine);
close:
    spli_gpus_close(made->gpus);
free_context:
    free(made);
    return status;
}

bool spli_context_try_retain(spl_context *context)
{
    unsigned references = context->references;
    while (references && !atomic_compare_exchange_weak(&context->references, &references, references + 1)) {
    }
    return references > 0;
}

void spli_context_release(spl_context *context)
{
    if (--context->references)
        return;
    spli_error before; /* an application may well clean up first and print an error second */
    spli_error_keep(&before);
    const spli_scope scope = spli_scope_enter(context->gpus[0].cuda);
    spli_dismiss_data(&context->keeper);
    spli_keeper_free(&context->keeper);
    spli_launcher_free(&context->launcher);
    for (uint32_t g = 0; g < context->gpu_count; g++)
        spli_timing_events_free(&context->timing_events[g]);
    spli_scope_leave(scope);
    spli_plan_cache_free(&context->plans);
    spli_shared_machine_free(&context->machine);
    spli_gpus_close(context->gpus);
    free(context);
    spli_error_restore(&before);
}

static void trim_pools(const spl_context *context)
{
    for (uint32_t g = 0; g < context->gpu_count; g++)
        spli_pools_trim(&context->gpus[g].pools);
}

static spl_status trim_device_memory(void *argument)
{
    spli_keeper *keeper = argument;
    const spl_status status = spli_evict_all(keeper);
    if (status == SPL_OK)
        trim_pools(keeper->context);
    return status;
}

/* A callback cannot take the keeper's lock, whose holder may be waiting for it. */
void spli_context_trim(spl_context *context)
{
    spli_keeper *keeper = &context->keeper;
    const spli_scope scope = spli_scope_enter(context->gpus[0].cuda);
    if (!spli_in_callback(&context->launcher.queue))
        (void)spli_call_locked(&keeper->lock, trim_device_memory, keeper);
    else if (!keeper->budget_bytes)
        trim_pools(context);
    spli_staging_trim(&context->launcher.staging);
    spli_scope_leave(scope);
    spli_plan_cache_clear(&context->plans);
}
