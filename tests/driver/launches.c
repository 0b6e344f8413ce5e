/* Modules, functions and launches. A module's code is never read: its functions are the registered kernels. */
#include "driver/state.h"

enum { PARAM_ALIGNMENT = 16, REGISTERS = 32, MOST_CLUSTER_BLOCKS = 8, NO_SUCH_DEVICE_FUNCTION = 98 };

struct CUfunc_st {
    int tag, device, most_dynamic_bytes;
    bool loaded;
    const sim_kernel *code;
};

struct CUkern_st {
    int tag;
    struct CUfunc_st functions[SIM_DEVICES];
    CUkernel next;
};

struct CUmod_st {
    int tag, device;
};

typedef struct {
    const sim_kernel *code;
    sim_launch launch;
    _Alignas(PARAM_ALIGNMENT) char rest[]; /* the parameters' addresses, then their values */
} kernel_call;

static CUkernel kernels;

static CUkernel enrol(const sim_kernel *code)
{
    for (CUkernel known = kernels; known; known = known->next)
        if (known->functions[0].code == code)
            return known;
    CUkernel added = allocate(sizeof *added);
    added->tag = TAG_KERNEL;
    added->next = kernels;
    for (int device = 0; device < SIM_DEVICES; device++)
        added->functions[device] =
            (struct CUfunc_st){TAG_FUNCTION, device, (48 << 10) - code->static_shared_bytes, false, code};
    return kernels = added;
}

CUkernel sim_library_kernel(const sim_kernel *kernel)
{
    lock();
    CUkernel handle = enrol(kernel);
    unlock();
    return handle;
}

void sim_register(const sim_kernel *kernel)
{
    (void)sim_library_kernel(kernel);
}

CUfunction sim_function(const sim_kernel *kernel, int device)
{
    return &sim_library_kernel(kernel)->functions[device];
}

int sim_get_kernel(CUkernel *kernel, const void *entry)
{
    lock();
    CUkernel known = kernels;
    while (known && (uintptr_t)known->functions[0].code->entry != (uintptr_t)entry)
        known = known->next;
    unlock();
    *kernel = known;
    return known && entry ? 0 : NO_SUCH_DEVICE_FUNCTION;
}

CUresult do_cuModuleLoadData(CUmodule *module, const void *image)
{
    if (!module || !image)
        return CUDA_ERROR_INVALID_VALUE;
    *module = allocate(sizeof **module);
    **module = (struct CUmod_st){TAG_MODULE, current_context()->device};
    sim.counts.live.modules++;
    return CUDA_SUCCESS;
}

CUresult do_cuModuleUnload(CUmodule module)
{
    if (!has_tag(module, TAG_MODULE))
        return CUDA_ERROR_INVALID_HANDLE;
    module->tag = 0;
    free(module);
    sim.counts.live.modules--;
    return CUDA_SUCCESS;
}

CUresult do_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    if (!has_tag(module, TAG_MODULE))
        return CUDA_ERROR_INVALID_HANDLE;
    CUkernel known = kernels;
    while (known && strcmp(known->functions[0].code->name, name) != 0)
        known = known->next;
    if (!known)
        return CUDA_ERROR_NOT_FOUND;
    *function = &known->functions[module->device];
    (*function)->loaded = true;
    return CUDA_SUCCESS;
}

CUresult do_cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    if (!has_tag(kernel, TAG_KERNEL))
        return CUDA_ERROR_INVALID_HANDLE;
    *function = &kernel->functions[current_context()->device];
    return CUDA_SUCCESS;
}

/* Launches and occupancy take a CUkernel too. NULL for neither. */
static CUfunction launchable(CUfunction function)
{
    if (has_tag(function, TAG_KERNEL))
        return &((CUkernel)(void *)function)->functions[current_context()->device];
    return has_tag(function, TAG_FUNCTION) && function->device == current_context()->device ? function : NULL;
}

static int most_threads(CUfunction function)
{
    return function->code->max_threads ? function->code->max_threads : 1024;
}

static size_t round_up(size_t bytes, size_t multiple)
{
    return (bytes + multiple - 1) / multiple * multiple;
}

CUresult do_cuFuncLoad(CUfunction function)
{
    if (!has_tag(function, TAG_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    function->loaded = true;
    return CUDA_SUCCESS;
}

CUresult do_cuFuncGetName(const char **name, CUfunction function)
{
    if (!has_tag(function, TAG_FUNCTION))
        return CUDA_ERROR_INVALID_VALUE;
    *name = function->code->name;
    return CUDA_SUCCESS;
}

CUresult do_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes)
{
    if (!has_tag(function, TAG_FUNCTION) || index >= function->code->param_count || !offset)
        return CUDA_ERROR_INVALID_VALUE;
    const size_t *sizes = function->code->param_bytes;
    *offset = 0;
    for (size_t i = 0; i < index; i++)
        *offset = round_up(*offset + sizes[i], (size_t)1 << __builtin_ctzl(sizes[i + 1] | 8));
    if (bytes)
        *bytes = sizes[index];
    return CUDA_SUCCESS;
}

CUresult do_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    if (!has_tag(function, TAG_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK           ? most_threads(function)
             : attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES             ? function->code->static_shared_bytes
             : attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? function->most_dynamic_bytes
             : attribute == CU_FUNC_ATTRIBUTE_NUM_REGS                      ? REGISTERS
                                                                            : 0;
    return attribute < CU_FUNC_ATTRIBUTE_MAX ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult do_cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    if (!has_tag(function, TAG_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    const int room =
        sim.attributes[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] - function->code->static_shared_bytes;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 || value > room)
        return CUDA_ERROR_INVALID_VALUE;
    function->most_dynamic_bytes = value;
    return CUDA_SUCCESS;
}

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

CUresult do_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                        size_t dynamic_bytes)
{
    function = launchable(function);
    if (!function || threads <= 0)
        return function ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
    *blocks = 0;
    if (threads > most_threads(function) || dynamic_bytes > (size_t)function->most_dynamic_bytes)
        return CUDA_SUCCESS;
    const int shared_bytes = (int)dynamic_bytes + function->code->static_shared_bytes + 1024;
    *blocks = smaller(
        sim.attributes[CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR],
        smaller(sim.attributes[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] / (int)round_up((size_t)threads, 32),
                sim.attributes[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] / shared_bytes));
    return CUDA_SUCCESS;
}

static void run_kernel(void *data)
{
    const kernel_call *call = data;
    call->code->run(&call->launch);
}

static bool kernel_ready(const void *data)
{
    const kernel_call *call = data;
    return call->code->ready(&call->launch);
}

static bool within(sim_dim size, CUdevice_attribute x_limit)
{
    const int *limit = &sim.attributes[x_limit];
    return size.x && size.y && size.z && size.x <= (unsigned)limit[0] && size.y <= (unsigned)limit[1] &&
           size.z <= (unsigned)limit[2];
}

static CUresult check_launch(CUfunction function, const sim_launch *launch, void **extra)
{
    if (extra)
        note_misuse("the simulator takes a kernel's parameters one by one, not as a block");
    if (extra || !within(launch->grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) ||
        !within(launch->block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) ||
        launch->block.x * launch->block.y * launch->block.z > (unsigned)most_threads(function) ||
        launch->shared_bytes > (unsigned)function->most_dynamic_bytes ||
        (function->code->param_count && !launch->params))
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult kernel_work(CUfunction function, const sim_launch *launch, void **extra, work **made)
{
    function = launchable(function);
    const CUresult result = function ? check_launch(function, launch, extra) : CUDA_ERROR_INVALID_HANDLE;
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
    call->code = code;
    call->launch = (sim_launch){launch->grid, launch->block, launch->shared_bytes, params, function->device};
    if (code->ready)
        job->ready = kernel_ready;
    if (code->duration_ns)
        job->duration_ns = code->duration_ns(&call->launch);
    *made = job;
    return CUDA_SUCCESS;
}

CUresult do_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **params,
                           void **extra)
{
    const sim_launch launch = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, params, 0};
    if (find_stream(&stream) || stream->device != current_context()->device)
        return CUDA_ERROR_INVALID_HANDLE;
    work *job;
    const CUresult result = kernel_work(function, &launch, extra, &job);
    return result ? result : stream_submit(stream, job);
}

static bool cluster_fits(const CUlaunchConfig *config, const CUlaunchAttributeValue *value)
{
    const sim_dim size = {value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
    return within(size, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) && size.x * size.y * size.z <= MOST_CLUSTER_BLOCKS &&
           config->gridDimX % size.x == 0 && config->gridDimY % size.y == 0 && config->gridDimZ % size.z == 0;
}

CUresult do_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params, void **extra)
{
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
            !cluster_fits(config, &config->attrs[i].value))
            return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    return do_cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                             config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, params,
                             extra);
}
