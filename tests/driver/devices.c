/* Start-up, error names, the devices and their primary contexts. The attributes are those of a Hopper card. */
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

void reset_devices(void)
{
    sim.driver_version = 13000;
    sim.memory_bytes = (int64_t)16 << 30;
    sim.hidden_bytes = 0;
    memcpy(sim.attributes, default_attributes, sizeof sim.attributes);
    for (int device = 0; device < SIM_DEVICES; device++) {
        sim.contexts[device].tag = TAG_CONTEXT;
        sim.contexts[device].device = device;
        sim.contexts[device].fault = CUDA_SUCCESS;
        sim.contexts[device].stack_bytes = FIRST_STACK_BYTES;
        sim.contexts[device].heap_bytes = FIRST_HEAP_BYTES;
        sim.contexts[device].kernel_bytes = 0;
        sim.contexts[device].has_heap = false;
    }
}

void sim_set_driver_version(int version)
{
    lock();
    sim.driver_version = version;
    unlock();
}

void sim_set_memory(size_t bytes)
{
    lock();
    sim.memory_bytes = (int64_t)bytes;
    unlock();
}

void sim_hide_memory(size_t bytes)
{
    lock();
    sim.hidden_bytes = (int64_t)bytes;
    unlock();
}

void sim_set_attribute(CUdevice_attribute attribute, int value)
{
    lock();
    sim.attributes[attribute] = value;
    unlock();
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

static CUresult check_device(CUdevice device)
{
    return device >= 0 && device < SIM_DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult do_cuDeviceGet(CUdevice *device, int ordinal)
{
    if (!check_device(ordinal))
        *device = ordinal;
    return check_device(ordinal);
}

CUresult do_cuDeviceGetCount(int *count)
{
    *count = SIM_DEVICES;
    return CUDA_SUCCESS;
}

CUresult do_cuDeviceGetName(char *name, int bytes, CUdevice device)
{
    if (bytes <= 0 || snprintf(name, (size_t)bytes, "Simulated GPU") < 0)
        return CUDA_ERROR_INVALID_VALUE;
    return check_device(device);
}

CUresult do_cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = sim.attributes[attribute];
    return check_device(device);
}

CUresult do_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (check_device(device))
        return check_device(device);
    *context = &sim.contexts[device];
    (*context)->retains++;
    sim.counts.live.retains++;
    return CUDA_SUCCESS;
}

/* The last release would free all that the context owns. Here it stays, so that a leak still shows. */
CUresult do_cuDevicePrimaryCtxRelease(CUdevice device)
{
    if (check_device(device))
        return check_device(device);
    if (!sim.contexts[device].retains) {
        note_misuse("a primary context was released more often than retained");
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    sim.contexts[device].retains--;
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

int64_t room_on_device(void)
{
    return sim.memory_bytes - current_context()->used_bytes - current_context()->kernel_bytes;
}

static CUresult take_for_kernels(int64_t bytes)
{
    if (bytes > 0 && bytes > room_on_device())
        return CUDA_ERROR_OUT_OF_MEMORY;
    current_context()->kernel_bytes += bytes;
    return CUDA_SUCCESS;
}

/* Every thread that the GPU can hold gets a stack. */
static CUresult resize_stacks(size_t bytes)
{
    const int64_t threads = (int64_t)sim.attributes[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] *
                            sim.attributes[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR];
    const CUresult result = take_for_kernels(((int64_t)bytes - (int64_t)current_context()->stack_bytes) * threads);
    if (!result)
        current_context()->stack_bytes = bytes;
    return result;
}

CUresult make_room_for(const sim_kernel *code)
{
    CUcontext context = current_context();
    CUresult result = CUDA_SUCCESS;
    if ((size_t)code->local_bytes > context->stack_bytes)
        result = resize_stacks((size_t)code->local_bytes);
    if (!result && code->allocates && !context->has_heap) {
        result = take_for_kernels((int64_t)context->heap_bytes);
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
        return resize_stacks(value);
    if (limit != CU_LIMIT_MALLOC_HEAP_SIZE)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    if (current_context()->has_heap)
        return CUDA_ERROR_INVALID_VALUE;
    current_context()->heap_bytes = value;
    return CUDA_SUCCESS;
}
