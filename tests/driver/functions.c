/* Modules, functions and their attributes. A module's code is never read: its functions are the registered kernels. */
#include "driver/state.h"

enum { REGISTERS = 32, NO_SUCH_DEVICE_FUNCTION = 98, PORTABLE_CLUSTER_BLOCKS = 8, MOST_CLUSTER_BLOCKS = 16 };

struct CUkern_st {
    int tag;
    struct CUfunc_st functions[SIM_MAX_DEVICES];
    CUkernel next;
};

struct CUmod_st {
    int tag, device;
};

struct CUlib_st {
    int tag;
    struct CUmod_st modules[SIM_MAX_DEVICES];
};

static CUkernel kernels;

static void describe(CUfunction function, const sim_kernel *code, int device)
{
    *function = (struct CUfunc_st){.tag = TAG_FUNCTION, .device = device, .code = code};
    int *attributes = function->attributes;
    attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = code->max_threads ? code->max_threads : 1024;
    attributes[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = code->static_shared_bytes;
    attributes[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = code->local_bytes;
    attributes[CU_FUNC_ATTRIBUTE_NUM_REGS] = REGISTERS;
    attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = (48 << 10) - code->static_shared_bytes;
    attributes[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = -1;
    attributes[CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET] = code->cluster.x || code->needs_cluster;
    attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = (int)code->cluster.x;
    attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = (int)code->cluster.y;
    attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = (int)code->cluster.z;
}

static CUkernel enrol(const sim_kernel *code)
{
    for (CUkernel known = kernels; known; known = known->next)
        if (known->functions[0].code == code)
            return known;
    CUkernel added = allocate(sizeof *added);
    added->tag = TAG_KERNEL;
    added->next = kernels;
    for (int device = 0; device < SIM_MAX_DEVICES; device++)
        describe(&added->functions[device], code, device);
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

static CUresult compile(const void *handle, const void *ptx)
{
    if (!handle || !ptx)
        return CUDA_ERROR_INVALID_VALUE;
    const char *disabled = getenv("CUDA_DISABLE_PTX_JIT");
    return disabled && strcmp(disabled, "1") == 0 ? CUDA_ERROR_JIT_COMPILATION_DISABLED : CUDA_SUCCESS;
}

CUresult do_cuModuleLoadData(CUmodule *module, const void *image)
{
    const CUresult result = compile(module, image);
    if (result != CUDA_SUCCESS)
        return result;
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

CUresult do_cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit_options, void **jit_values,
                              unsigned jit_count, CUlibraryOption *options, void **values, unsigned count)
{
    if ((jit_count && !(jit_options && jit_values)) || (count && !(options && values)))
        return CUDA_ERROR_INVALID_VALUE;
    const CUresult result = compile(library, code);
    if (result != CUDA_SUCCESS)
        return result;
    *library = allocate(sizeof **library);
    (*library)->tag = TAG_LIBRARY;
    for (int device = 0; device < SIM_MAX_DEVICES; device++)
        (*library)->modules[device] = (struct CUmod_st){TAG_MODULE, device};
    sim.counts.live.modules++;
    return CUDA_SUCCESS;
}

CUresult do_cuLibraryUnload(CUlibrary library)
{
    if (!has_tag(library, TAG_LIBRARY))
        return CUDA_ERROR_INVALID_HANDLE;
    *library = (struct CUlib_st){0};
    free(library);
    sim.counts.live.modules--;
    return CUDA_SUCCESS;
}

CUresult do_cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    if (!has_tag(library, TAG_LIBRARY))
        return CUDA_ERROR_INVALID_HANDLE;
    *module = &library->modules[current_context()->device];
    return CUDA_SUCCESS;
}

static CUkernel kernel_named(const char *name)
{
    CUkernel known = kernels;
    while (known && strcmp(known->functions[0].code->name, name) != 0)
        known = known->next;
    return known;
}

CUresult do_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    if (!has_tag(library, TAG_LIBRARY))
        return CUDA_ERROR_INVALID_HANDLE;
    *kernel = kernel_named(name);
    return *kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult do_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    if (!has_tag(module, TAG_MODULE))
        return CUDA_ERROR_INVALID_HANDLE;
    CUkernel known = kernel_named(name);
    if (!known)
        return CUDA_ERROR_NOT_FOUND;
    if (!has_code(&known->functions[module->device]))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *function = &known->functions[module->device];
    (*function)->loaded = true;
    return CUDA_SUCCESS;
}

CUresult do_cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    if (!has_tag(kernel, TAG_KERNEL))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!has_code(&kernel->functions[current_context()->device]))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *function = &kernel->functions[current_context()->device];
    return CUDA_SUCCESS;
}

bool has_code(CUfunction function)
{
    return device_attribute(function->device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >=
           function->code->oldest_major;
}

CUfunction launchable(CUfunction function, int device)
{
    if (has_tag(function, TAG_KERNEL))
        return &((CUkernel)(void *)function)->functions[device];
    return has_tag(function, TAG_FUNCTION) && function->device == device ? function : NULL;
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
    if (attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = function->attributes[attribute];
    return CUDA_SUCCESS;
}

static bool may_set(CUfunction function, CUfunction_attribute attribute, int value)
{
    const int shared_room = device_attribute(function->device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                            function->code->static_shared_bytes;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return value >= 0 && value <= shared_room;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        return value >= 0 && !function->code->cluster.x;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
        return true;
    default:
        return false;
    }
}

CUresult do_cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    if (!has_tag(function, TAG_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!may_set(function, attribute, value))
        return CUDA_ERROR_INVALID_VALUE;
    function->attributes[attribute] = value;
    function->overridden[attribute] = true;
    return CUDA_SUCCESS;
}

/* This is what cudaFuncSetAttribute calls. It has no effect once cuFuncSetAttribute has set the attribute. */
CUresult do_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device)
{
    if (!has_tag(kernel, TAG_KERNEL) || device < 0 || device >= sim.device_count)
        return CUDA_ERROR_INVALID_HANDLE;
    CUfunction function = &kernel->functions[device];
    if (!may_set(function, attribute, value))
        return CUDA_ERROR_INVALID_VALUE;
    if (!function->overridden[attribute])
        function->attributes[attribute] = value;
    return CUDA_SUCCESS;
}

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

bool block_fits(CUfunction function, unsigned threads, size_t dynamic_bytes)
{
    return threads <= (unsigned)function->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] &&
           dynamic_bytes <= (size_t)function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES];
}

int blocks_per_sm(CUfunction function, int threads, size_t dynamic_bytes)
{
    if (!block_fits(function, (unsigned)threads, dynamic_bytes))
        return 0;
    const int *limits = sim.contexts[function->device].attributes;
    const int shared_bytes = (int)dynamic_bytes + function->code->static_shared_bytes + 1024;
    return smaller(
        limits[CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR],
        smaller(limits[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] / (int)round_up((size_t)threads, 32),
                limits[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] / shared_bytes));
}

/* A function may be another context's. */
static CUfunction for_occupancy(CUfunction function)
{
    return has_tag(function, TAG_FUNCTION) ? function : launchable(function, current_context()->device);
}

CUresult do_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                        size_t dynamic_bytes)
{
    function = for_occupancy(function);
    if (!function || threads <= 0)
        return function ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
    *blocks = blocks_per_sm(function, threads, dynamic_bytes);
    return CUDA_SUCCESS;
}

sim_dim asked_cluster(const CUlaunchConfig *config)
{
    for (const CUlaunchAttribute *each = config->attrs; each < config->attrs + config->numAttrs; each++)
        if (each->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            return (sim_dim){each->value.clusterDim.x, each->value.clusterDim.y, each->value.clusterDim.z};
    return (sim_dim){0};
}

CUresult settle_cluster(CUfunction function, sim_dim grid, sim_dim *cluster)
{
    const int *fixed = &function->attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
    const sim_dim required = {(unsigned)fixed[0], (unsigned)fixed[1], (unsigned)fixed[2]};
    if (required.x && cluster->x && memcmp(&required, cluster, sizeof required) != 0)
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    if (required.x)
        *cluster = required;
    if (!cluster->x)
        return CUDA_SUCCESS;
    const unsigned blocks = cluster->x * cluster->y * cluster->z;
    const unsigned most = function->attributes[CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED]
                              ? MOST_CLUSTER_BLOCKS
                              : PORTABLE_CLUSTER_BLOCKS;
    const bool fits = device_attribute(function->device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) && blocks &&
                      blocks <= most && grid.x % cluster->x == 0 && grid.y % cluster->y == 0 &&
                      grid.z % cluster->z == 0;
    return fits ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

/* A cluster lies within one of eight groups of SMs. */
CUresult do_cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config)
{
    const int groups = 8;
    const int threads = (int)(config->blockDimX * config->blockDimY * config->blockDimZ);
    sim_dim cluster = asked_cluster(config);
    int blocks = 0;
    CUresult result =
        do_cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, config->sharedMemBytes);
    if (!result)
        result = settle_cluster(for_occupancy(function),
                                (sim_dim){config->gridDimX, config->gridDimY, config->gridDimZ}, &cluster);
    const int size = (int)(cluster.x * cluster.y * cluster.z);
    const int group_sms =
        device_attribute(current_context()->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) / groups;
    *clusters = result || !size || size > group_sms ? 0 : groups * (group_sms * blocks / size);
    return result;
}
