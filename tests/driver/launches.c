/* Launching kernels. */
#include "driver/state.h"

enum { PARAM_ALIGNMENT = 16 };

typedef struct {
    CUfunction function;
    sim_launch launch;                     /* its cluster is all zero for none */
    _Alignas(PARAM_ALIGNMENT) char rest[]; /* the parameters' addresses, then their values */
} kernel_call;

static void run_kernel(void *data)
{
    const kernel_call *call = data;
    sim_launch launch = call->launch;
    if (!launch.cluster.x)
        launch.cluster = (sim_dim){1, 1, 1};
    /* The GPU starts whole clusters only. */
    launch.grid.x -= launch.grid.x % launch.cluster.x;
    launch.grid.y -= launch.grid.y % launch.cluster.y;
    launch.grid.z -= launch.grid.z % launch.cluster.z;
    if (launch.grid.x && launch.grid.y && launch.grid.z)
        call->function->code->run(&launch);
    sim.counts.buffered_prints += call->function->code->prints;
}

static bool kernel_ready(const void *data)
{
    const kernel_call *call = data;
    return call->function->code->ready(&call->launch);
}

static bool within(sim_dim size, int device, CUdevice_attribute x_limit)
{
    const int *limit = &sim.contexts[device].attributes[x_limit];
    return size.x && size.y && size.z && size.x <= (unsigned)limit[0] && size.y <= (unsigned)limit[1] &&
           size.z <= (unsigned)limit[2];
}

static CUresult check_launch(CUfunction function, const sim_launch *launch, void **extra)
{
    const unsigned threads = launch->block.x * launch->block.y * launch->block.z;
    const unsigned required = function->code->required_threads;
    if (!has_code(function))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (extra)
        note_misuse("the simulator takes a kernel's parameters one by one, not as a block");
    if (extra || !within(launch->grid, function->device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) ||
        !within(launch->block, function->device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) ||
        !block_fits(function, threads, launch->shared_bytes) || (required && threads != required) ||
        (function->code->param_count && !launch->params))
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static CUresult check_cooperative(CUfunction function, const sim_launch *launch)
{
    if (!device_attribute(function->device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH))
        return CUDA_ERROR_NOT_SUPPORTED;
    const int threads = (int)(launch->block.x * launch->block.y * launch->block.z);
    const int64_t most_blocks = (int64_t)blocks_per_sm(function, threads, launch->shared_bytes) *
                                device_attribute(function->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    return (int64_t)launch->grid.x * launch->grid.y * launch->grid.z > most_blocks
               ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
               : CUDA_SUCCESS;
}

CUresult kernel_work(CUfunction function, const sim_launch *launch, void **extra, work **made)
{
    function = launchable(function, launch->device);
    sim_dim cluster = launch->cluster;
    CUresult result = function ? check_launch(function, launch, extra) : CUDA_ERROR_INVALID_HANDLE;
    if (!result)
        result = settle_cluster(function, launch->grid, &cluster);
    if (result)
        return result;
    sim.counts.late_loads += !function->loaded;
    function->loaded = true;

    const sim_kernel *code = function->code;
    const size_t table_bytes = round_up(code->param_count * sizeof(void *), PARAM_ALIGNMENT);
    size_t bytes = table_bytes;
    for (size_t i = 0; i < code->param_count; i++)
        bytes += round_up(code->param_bytes[i], PARAM_ALIGNMENT);
    work *job = work_create(WORK_KERNEL, run_kernel, sizeof(kernel_call) + bytes);
    kernel_call *call = (kernel_call *)job->data;
    void **params = (void **)call->rest;
    char *value = call->rest + table_bytes;
    for (size_t i = 0; i < code->param_count; i++) {
        params[i] = memcpy(value, launch->params[i], code->param_bytes[i]);
        value += round_up(code->param_bytes[i], PARAM_ALIGNMENT);
    }
    job->device = function->device;
    call->function = function;
    call->launch = (sim_launch){launch->grid,     launch->block, launch->shared_bytes, params,
                                function->device, cluster,       launch->cooperative};
    if (code->ready)
        job->ready = kernel_ready;
    if (code->duration_ns)
        job->duration_ns = code->duration_ns(&call->launch);
    *made = job;
    return CUDA_SUCCESS;
}

CUresult kernel_set_attribute(work *kernel, CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    kernel_call *call = (kernel_call *)kernel->data;
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
        call->launch.cooperative = value->cooperative;
        return CUDA_SUCCESS;
    }
    if (id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        return CUDA_ERROR_INVALID_VALUE;
    sim_dim cluster = {value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
    const CUresult result = settle_cluster(call->function, call->launch.grid, &cluster);
    if (!result)
        call->launch.cluster = cluster;
    return result;
}

/* A node that is set anew keeps its attributes, unchecked; but a function's own cluster replaces the node's. */
void kernel_inherit_attributes(work *kernel, const work *replaced)
{
    kernel_call *call = (kernel_call *)kernel->data;
    const sim_launch *old = &((const kernel_call *)replaced->data)->launch;
    call->launch.cooperative = old->cooperative;
    if (!call->launch.cluster.x)
        call->launch.cluster = old->cluster;
}

CUresult kernel_make_ready(const work *kernel)
{
    const kernel_call *call = (const kernel_call *)kernel->data;
    if (call->function->code->needs_cluster && !call->launch.cluster.x)
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    const CUresult result = call->launch.cooperative ? check_cooperative(call->function, &call->launch) : CUDA_SUCCESS;
    return result ? result : make_room_for(call->function->code, kernel->device);
}

static CUresult launch_on(CUstream stream, CUfunction function, const sim_launch *launch, void **extra)
{
    if (find_stream(&stream) || stream->device != current_context()->device)
        return CUDA_ERROR_INVALID_HANDLE;
    work *job = NULL;
    CUresult result = kernel_work(function, launch, extra, &job);
    if (!result)
        result = kernel_make_ready(job);
    if (!result)
        return stream_submit(stream, job);
    work_release(job);
    return result;
}

CUresult do_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **params,
                           void **extra)
{
    const sim_launch launch = {{grid_x, grid_y, grid_z},
                               {block_x, block_y, block_z},
                               shared_bytes,
                               params,
                               current_context()->device,
                               {0},
                               false};
    return launch_on(stream, function, &launch, extra);
}

CUresult do_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params, void **extra)
{
    sim_launch launch = {.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                         .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                         .shared_bytes = config->sharedMemBytes,
                         .params = params,
                         .device = current_context()->device,
                         .cluster = asked_cluster(config)};
    for (unsigned a = 0; a < config->numAttrs; a++)
        if (config->attrs[a].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            launch.cooperative = config->attrs[a].value.cooperative;
    return launch_on(config->hStream, function, &launch, extra);
}
