#include "cuda/pairs.h"

#include "cuda/run.h"

spl_context *pair_context(pair_kind kind)
{
    (void)gpu_driver();
    sim_set_peer_link(SIM_ALL_DEVICES, SIM_ALL_DEVICES, kind == PAIR_PEERS);
    for (int device = 0; kind == PAIR_APART && device < 2; device++) {
        gpu_enter(device);
        if (sim_peer_enabled(device, 1 - device))
            assert_cuda(CtxDisablePeerAccess(gpu_primary_context(1 - device)));
        gpu_leave();
    }
    spl_machine unlinked = *spli_builtin_machine(NULL);
    unlinked.peer.gb_per_s = 0;
    const int devices[] = {0, kind >= PAIR_PEERS};
    const spl_context_desc desc = {
        .machine = kind == PAIR_UNLINKED || (kind == PAIR_APART && gpu_is_split()) ? &unlinked : NULL,
        .flags = SPL_NO_CACHE,
        .devices = devices,
        .device_count = 2};
    spl_context *context = NULL;
    assert_ok(spl_context_create(&desc, sizeof desc, &context));
    return context;
}

void with_each_pair(void (*test)(spl_context *context))
{
    for (pair_kind kind = PAIR_TWICE; kind <= (gpu_has_devices() ? PAIR_APART : PAIR_UNLINKED); kind++) {
        spl_context *context = pair_context(kind);
        test(context);
        spl_context_destroy(context);
        CUcontext current = NULL;
        assert_cuda(CtxGetCurrent(&current));
        ck_assert_ptr_eq(current, gpu_primary_context(0));
    }
}

int pair_device(const spl_context *context, int gpu)
{
    return context->gpus[gpu].ordinal;
}

void *pair_alloc(const spl_context *context, int gpu, size_t bytes)
{
    gpu_enter(pair_device(context, gpu));
    void *memory = gpu_alloc(bytes);
    gpu_leave();
    return memory;
}

CUstream pair_stream(const spl_context *context, int gpu)
{
    CUstream stream = NULL;
    gpu_enter(pair_device(context, gpu));
    assert_cuda(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    gpu_leave();
    return stream;
}

spl_kernel_desc pair_kernel(const sim_kernel *kernel, int gpu)
{
    return (spl_kernel_desc){.fn = spl_library_kernel(gpu_library_kernel(kernel)),
                             .name = kernel->name,
                             .grid = spl_dim1(1),
                             .block = spl_dim1(1),
                             .gpu = gpu < 0 ? (spl_gpu){0} : spl_on_gpu(gpu)};
}

spl_task pair_scale(spl_graph *graph, int gpu, spl_region from, spl_region to, int times, int plus)
{
    const spl_kernel_desc one = pair_kernel(&kernel_scale, gpu);
    const spl_kernel_desc desc = {
        .fn = one.fn, .name = "scale", .block = spl_dim1(64), .loop = spl_items(from.bytes / 4), .gpu = one.gpu};
    return spl_kernel(graph, desc, spl_tile_items(), spl_int(times), spl_int(plus), spl_in(spl_each(from, 4)),
                      spl_out(spl_each(to, 4)));
}

unsigned pair_gpus_of(const spl_run *run, spl_task task)
{
    const spl_plan *plan = run->executable->plan;
    unsigned gpus = 0;
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        if (spli_task_served(plan, step, 0) == task.id)
            gpus |= 1U << spli_step_gpu(plan, step);
    return gpus;
}
