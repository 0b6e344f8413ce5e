/* Start-up, error names, the devices and their primary contexts. By default each is a Hopper card. */
#include "driver/state.h"

#include <stdio.h>

enum { STACK_DEPTH = 64, FIRST_STACK_BYTES = 1024, FIRST_HEAP_BYTES = 8 << 20 };

static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local size_t depth;

static const int default_attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 227 << 10,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 228 << 10,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
    [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2619000,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
    [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 50 << 20,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
    [CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT] = 3,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
    [CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH] = 1,
    [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = 1,
};

static void reset_device(CUcontext context, int device)
{
    context->tag = TAG_CONTEXT;
    context->device = device;
    (void)snprintf(context->name, sizeof context->name, "Simulated GPU");
    memcpy(context->attributes, default_attributes, sizeof context->attributes);
    context->attributes[CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = device;
    context->memory_bytes = (int64_t)16 << 30;
    context->fault = CUDA_SUCCESS;
    context->stack_bytes = FIRST_STACK_BYTES;
    context->heap_bytes = FIRST_HEAP_BYTES;
    context->kernel_bytes = 0;
    context->has_heap = false;
}

static void set_device_count(long count)
{
    if (count >= 1 && count <= SIM_MAX_DEVICES)
        sim.device_count = (int)count;
    else
        note_misuse("the simulator has from 1 to 8 devices");
}

void reset_devices(void)
{
    const char *count = getenv("STREAMPLAN_SIM_DEVICES");
    sim.driver_version = 13000;
    sim.device_count = SIM_DEVICES;
    sim.failing_device = SIM_ALL_DEVICES;
    sim.hidden_bytes = 0;
    if (count)
        set_device_count(strtol(count, NULL, 10));
    for (int device = 0; device < SIM_MAX_DEVICES; device++)
        reset_device(&sim.contexts[device], device);
    reset_peers();
}

void sim_set_device_count(int count)
{
    lock();
    set_device_count(count);
    unlock();
}

static void set_capability(int *attributes, int major, int minor)
{
    const int shared_bytes = (major >= 9 ? 227 : 99) << 10;
    attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = major;
    attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = minor;
    attributes[CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH] = major >= 9;
    attributes[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = shared_bytes;
    attributes[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = shared_bytes + 1024;
}

void sim_set_device(int device, sim_device like)
{
    lock();
    for (CUcontext each = sim.contexts; each < sim.contexts + SIM_MAX_DEVICES; each++) {
        if (!is_chosen(each->device, device))
            continue;
        if (like.name)
            (void)snprintf(each->name, sizeof each->name, "%s", like.name);
        if (like.memory_bytes)
            each->memory_bytes = (int64_t)like.memory_bytes;
        if (like.sms)
            each->attributes[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = like.sms;
        if (like.major)
            set_capability(each->attributes, like.major, like.minor);
    }
    unlock();
}

void sim_set_driver_version(int version)
{
    lock();
    sim.driver_version = version;
    unlock();
}

void sim_set_memory(size_t bytes)
{
    sim_set_device(SIM_ALL_DEVICES, (sim_device){.memory_bytes = bytes});
}

void sim_hide_memory(size_t bytes)
{
    lock();
    sim.hidden_bytes = (int64_t)bytes;
    unlock();
}

void sim_set_device_attribute(int device, CUdevice_attribute attribute, int value)
{
    lock();
    for (int each = 0; each < SIM_MAX_DEVICES; each++)
        if (is_chosen(each, device))
            sim.contexts[each].attributes[attribute] = value;
    unlock();
}

void sim_set_attribute(CUdevice_attribute attribute, int value)
{
    sim_set_device_attribute(SIM_ALL_DEVICES, attribute, value);
}

CUresult do_cuInit(unsigned flags)
{
    sim.initialised |= !flags;
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult do_cuDriverGetVersion(int *version)
{
    *version = sim.driver_version;
    return CUDA_SUCCESS;
}

CUresult do_cuGetErrorName(CUresult result, const char **name)
{
#define NAME(suffix)                               \
    {                                              \
        CUDA_ERROR_##suffix, "CUDA_ERROR_" #suffix \
    }
    static const struct {
        CUresult result;
        const char *name;
    } names[] = {{CUDA_SUCCESS, "CUDA_SUCCESS"},
                 NAME(INVALID_VALUE),
                 NAME(OUT_OF_MEMORY),
                 NAME(NOT_INITIALIZED),
                 NAME(DEINITIALIZED),
                 NAME(NO_DEVICE),
                 NAME(INVALID_DEVICE),
                 NAME(INVALID_CONTEXT),
                 NAME(INVALID_HANDLE),
                 NAME(JIT_COMPILATION_DISABLED),
                 NAME(NO_BINARY_FOR_GPU),
                 NAME(PEER_ACCESS_UNSUPPORTED),
                 NAME(PEER_ACCESS_ALREADY_ENABLED),
                 NAME(PEER_ACCESS_NOT_ENABLED),
                 NAME(TOO_MANY_PEERS),
                 NAME(ILLEGAL_STATE),
                 NAME(NOT_FOUND),
                 NAME(NOT_READY),
                 NAME(ILLEGAL_ADDRESS),
                 NAME(LAUNCH_OUT_OF_RESOURCES),
                 NAME(CONTEXT_IS_DESTROYED),
                 NAME(MISALIGNED_ADDRESS),
                 NAME(LAUNCH_FAILED),
                 NAME(NOT_SUPPORTED),
                 NAME(INVALID_CLUSTER_SIZE),
                 NAME(COOPERATIVE_LAUNCH_TOO_LARGE),
                 NAME(STREAM_CAPTURE_UNSUPPORTED),
                 NAME(STREAM_CAPTURE_INVALIDATED),
                 NAME(STREAM_CAPTURE_UNJOINED),
                 NAME(STREAM_CAPTURE_ISOLATION),
                 NAME(STREAM_CAPTURE_IMPLICIT),
                 NAME(CAPTURED_EVENT),
                 NAME(UNKNOWN)};
    *name = NULL;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i].result == result)
            *name = names[i].name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult do_cuGetErrorString(CUresult result, const char **text)
{
    const CUresult known = do_cuGetErrorName(result, text);
    if (*text)
        *text = "in the simulated driver";
    return known;
}

CUresult check_device(CUdevice device)
{
    return device >= 0 && device < sim.device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult do_cuDeviceGet(CUdevice *device, int ordinal)
{
    if (!check_device(ordinal))
        *device = ordinal;
    return check_device(ordinal);
}

CUresult do_cuDeviceGetCount(int *count)
{
    *count = sim.device_count;
    return CUDA_SUCCESS;
}

CUresult do_cuDeviceGetName(char *name, int bytes, CUdevice device)
{
    if (check_device(device))
        return check_device(device);
    if (bytes <= 0 || snprintf(name, (size_t)bytes, "%s", sim.contexts[device].name) < 0)
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult do_cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    if (!check_device(device))
        *value = device_attribute(device, attribute);
    return check_device(device);
}

CUresult do_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (check_device(device))
        return check_device(device);
    *context = &sim.contexts[device];
    (*context)->counts.retains++;
    sim.counts.live.retains++;
    return CUDA_SUCCESS;
}

/* The last release would free all that the context owns. Here it stays, so that a leak still shows. */
CUresult do_cuDevicePrimaryCtxRelease(CUdevice device)
{
    if (check_device(device))
        return check_device(device);
    if (!sim.contexts[device].counts.retains) {
        note_misuse("a primary context was released more often than retained");
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (--sim.contexts[device].counts.retains == 0)
        forget_peers_of(device);
    sim.counts.live.retains--;
    return CUDA_SUCCESS;
}

CUcontext current_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult do_cuCtxPushCurrent(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    if (depth == STACK_DEPTH)
        note_misuse("contexts are pushed and not popped");
    if (!has_tag(context, TAG_CONTEXT) || depth == STACK_DEPTH)
        return CUDA_ERROR_INVALID_CONTEXT;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult do_cuCtxPopCurrent(CUcontext *context)
{
    if (context)
        *context = current_context();
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    depth--;
    return CUDA_SUCCESS;
}

CUresult do_cuCtxGetCurrent(CUcontext *context)
{
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult do_cuCtxSetCurrent(CUcontext context)
{
    if (context && !has_tag(context, TAG_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    depth -= depth > 0;
    return context ? do_cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult do_cuCtxGetDevice(CUdevice *device)
{
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

int64_t room_on_device(int device)
{
    const struct CUctx_st *context = &sim.contexts[device];
    return context->memory_bytes - context->used_bytes - context->kernel_bytes;
}

static CUresult take_for_kernels(CUcontext context, int64_t bytes)
{
    if (bytes > 0 && bytes > room_on_device(context->device))
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->kernel_bytes += bytes;
    return CUDA_SUCCESS;
}

/* Every thread that the GPU can hold gets a stack. */
static CUresult resize_stacks(CUcontext context, size_t bytes)
{
    const int64_t threads = (int64_t)context->attributes[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] *
                            context->attributes[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR];
    const CUresult result = take_for_kernels(context, ((int64_t)bytes - (int64_t)context->stack_bytes) * threads);
    if (!result)
        context->stack_bytes = bytes;
    return result;
}

CUresult make_room_for(const sim_kernel *code, int device)
{
    CUcontext context = &sim.contexts[device];
    CUresult result = CUDA_SUCCESS;
    if ((size_t)code->local_bytes > context->stack_bytes)
        result = resize_stacks(context, (size_t)code->local_bytes);
    if (!result && code->allocates && !context->has_heap) {
        result = take_for_kernels(context, (int64_t)context->heap_bytes);
        context->has_heap = !result;
    }
    return result;
}

CUresult do_cuCtxGetLimit(size_t *value, CUlimit limit)
{
    if (limit != CU_LIMIT_STACK_SIZE && limit != CU_LIMIT_MALLOC_HEAP_SIZE)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    *value = limit == CU_LIMIT_STACK_SIZE ? current_context()->stack_bytes : current_context()->heap_bytes;
    return CUDA_SUCCESS;
}

/* Stacks are resized at once. The heap is taken by the first kernel that needs it. */
CUresult do_cuCtxSetLimit(CUlimit limit, size_t value)
{
    if (limit == CU_LIMIT_STACK_SIZE)
        return resize_stacks(current_context(), value);
    if (limit != CU_LIMIT_MALLOC_HEAP_SIZE)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    if (current_context()->has_heap)
        return CUDA_ERROR_INVALID_VALUE;
    current_context()->heap_bytes = value;
    return CUDA_SUCCESS;
}
