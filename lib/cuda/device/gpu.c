#include "cuda/device/gpu.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"
#include "cuda/device/gather.h"
#include "cuda/device/while_test.h"
#include "graph/program.h"

enum {
    BACKGROUND_THREADS = 2, /* loading the kernel may wait for the GPU, and must not hold up a graph */
    MANY_PIECES = 20000,    /* as batches these take a good part of the time that compiling does */
    MANY_LAUNCHES = 32,     /* a program that makes so many brief ones will make more */
};

static atomic_int latest_device;

static spl_status read_device(spli_gpu *gpu)
{
    spli_device *device = &gpu->device;
    int domain = 0;
    int bus = 0;
    int slot = 0;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } wanted[] = {
        {&device->sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&device->threads_per_sm, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {&device->blocks_per_sm, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
        {&device->shared_bytes_per_sm, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
        {&device->shared_bytes_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {&device->copy_engines, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT},
        {&device->max_pitch, CU_DEVICE_ATTRIBUTE_MAX_PITCH},
        {&device->concurrent_managed, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS},
        {&device->pageable_access, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS},
        {&device->memory_clock_khz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
        {&device->memory_bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
        {&device->has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH},
        {&device->cooperates, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH},
        {&device->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&device->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&device->clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {&device->is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED},
        {&device->has_host_atomics, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED},
        {&domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID},
        {&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID},
        {&slot, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID},
    };
    spli_scope scope;
    spl_status status = SPLI_CU(DeviceGetName, device->name, (int)sizeof device->name - 1, gpu->handle);
    for (size_t i = 0; status == SPL_OK && i < sizeof wanted / sizeof *wanted; i++)
        status = SPLI_CU(DeviceGetAttribute, wanted[i].value, wanted[i].attribute, gpu->handle);
    if (status != SPL_OK || (status = spli_gpu_enter(gpu, &scope)) != SPL_OK)
        return status;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    int low_priority = 0;
    status = SPLI_CU(MemGetInfo, &free_bytes, &total_bytes);
    if (status == SPL_OK)
        status = SPLI_CU(CtxGetStreamPriorityRange, &low_priority, &gpu->high_priority);
    spli_scope_leave(scope);
    device->memory_bytes = (int64_t)total_bytes;
    device->pcie = spli_pcie_read("/sys/bus/pci/devices", domain, bus, slot);
    return status;
}

static spl_status find_device(int64_t ordinal, const char *field, CUdevice *handle)
{
    int count = 0;
    spl_status status = spli_driver_load();
    if (status != SPL_OK || (status = SPLI_CU(DeviceGetCount, &count)) != SPL_OK)
        return status;
    if (ordinal < 0 || ordinal >= count)
        return spli_fail(SPL_NO_GPU, "there is no GPU %" PRId64 ": CUDA sees %d; check %s and CUDA_VISIBLE_DEVICES",
                         ordinal, count, field);
    return SPLI_CU(DeviceGet, handle, (int)ordinal);
}

static spl_status load_gather_aside(void *gpu)
{
    CUfunction kernel = NULL;
    return spli_gpu_gather(gpu, &kernel);
}

/* The GPU has its place in the array, and is otherwise all zero. */
static spl_status open_gpu(spli_gpu *gpu, int64_t ordinal, size_t kept_bytes)
{
    gpu->ordinal = (int)ordinal;
    spl_status status = find_device(ordinal, gpu->count > 1 ? ".devices" : ".device", &gpu->handle);
    if (status != SPL_OK || (status = spli_primary_retain(gpu->handle, &gpu->cuda)) != SPL_OK)
        return status;
    if ((status = read_device(gpu)) != SPL_OK) {
        spli_primary_release(gpu->handle);
        return status;
    }
    const int64_t asked_bytes = kept_bytes > INT64_MAX ? INT64_MAX : (int64_t)kept_bytes;
    gpu->visited = gpu->count > 1 ? gpu->cuda : NULL;
    spli_pools_init(&gpu->pools, gpu->visited, asked_bytes ? asked_bytes : spli_gpu_memory_bytes(gpu) / 8);
    pthread_mutex_init(&gpu->lock, NULL);
    pthread_mutex_init(&gpu->gather_lock, NULL);
    spli_background_init(&gpu->background, gpu->cuda, BACKGROUND_THREADS);
    gpu->gather_job.run = load_gather_aside;
    gpu->gather_job.argument = gpu;
    return SPL_OK;
}

/* The driver's results are ignored: it may have faulted or shut down, and nobody is left to tell. */
static void close_gpu(spli_gpu *gpu)
{
    spli_background_cancel(&gpu->background, &gpu->gather_job);
    spli_background_free(&gpu->background);
    const spli_scope scope = spli_scope_enter(gpu->cuda);
    spli_pools_free(&gpu->pools);
    if (gpu->gather_library)
        (void)spli_cu.LibraryUnload(gpu->gather_library);
    if (gpu->while_library)
        (void)spli_cu.LibraryUnload(gpu->while_library);
    for (size_t s = 0; s < gpu->streams.count; s++)
        (void)spli_cu.StreamDestroy(gpu->streams.at[s]);
    spli_clear(&gpu->streams);
    spli_scope_leave(scope);
    spli_primary_release(gpu->handle);
    pthread_mutex_destroy(&gpu->gather_lock);
    pthread_mutex_destroy(&gpu->lock);
}

static void close_gpus(spli_gpu *gpus, uint32_t count)
{
    while (count)
        close_gpu(&gpus[--count]);
    free(gpus);
}

static spl_status make_idle_stream(spli_gpu *gpu)
{
    spli_scope scope;
    CUstream stream = NULL;
    spl_status status = spli_gpu_enter(gpu, &scope);
    if (status != SPL_OK)
        return status;
    status = spli_gpu_idle_stream(gpu, &stream);
    spli_scope_leave(scope);
    return status;
}

spl_status spli_gpus_open(const int64_t *ordinals, uint32_t count, size_t kept_bytes, spli_gpu **gpus)
{
    spli_gpu *made = spli_allocate_zeroed(count, sizeof *made);
    if (!made)
        return SPL_NO_MEMORY;
    for (uint32_t g = 0; g < count; g++) {
        made[g].index = g;
        made[g].count = count;
        for (uint32_t other = 0; other < count; other++)
            made[g].twins |= ordinals[other] == ordinals[g] ? spli_only_gpu(other) : 0;
        made[g].sharers = (uint32_t)__builtin_popcount(made[g].twins);
        spl_status status = open_gpu(&made[g], ordinals[g], kept_bytes);
        const uint32_t opened = g + (status == SPL_OK);
        if (status == SPL_OK && count > 1)
            status = make_idle_stream(&made[g]);
        if (status != SPL_OK) {
            close_gpus(made, opened);
            return status;
        }
    }
    latest_device = made->ordinal;
    *gpus = made;
    return SPL_OK;
}

void spli_gpus_close(spli_gpu *gpus)
{
    close_gpus(gpus, gpus->count);
}

/* What is free fills the entries up to one level, as water would. With 30 free, entries that hold 0, 10 and 50 get 20,
 * 10 and 0. So what one of them takes or frees within its part leaves the others' parts as they were. */
static int64_t level_of(const int64_t *held, uint32_t count, int64_t free_bytes)
{
    for (int64_t level = INT64_MAX;;) {
        int64_t sum = free_bytes;
        int64_t below = 0;
        for (uint32_t g = 0; g < count; g++) {
            sum += held[g] <= level ? held[g] : 0;
            below += held[g] <= level;
        }
        if (!below || sum / below >= level)
            return level;
        level = sum / below;
    }
}

spl_status spli_gpu_free_memory(spli_gpu *gpu, int64_t *free_bytes, int64_t *kept_bytes)
{
    const spl_status status = spli_free_memory(&gpu->pools, free_bytes, kept_bytes);
    if (status != SPL_OK || gpu->sharers == 1)
        return status;
    int64_t held[SPLI_MAX_GPUS] = {spli_device_bytes(&gpu->pools)};
    uint32_t count = 1;
    spli_gpu *gpus = spli_first_gpu(gpu);
    for (spli_gpu *other = gpus; other < gpus + gpu->count; other++)
        if (other != gpu && spli_has_gpu(gpu->twins, other->index))
            held[count++] = spli_device_bytes(&other->pools);
    *free_bytes = spli_max(0, level_of(held, count, *free_bytes) - held[0]);
    return SPL_OK;
}

spli_gpu_name spli_name_gpu(const spli_gpu *gpu)
{
    spli_gpu_name name;
    if (gpu->ordinal == (int)gpu->index)
        (void)snprintf(name.text, sizeof name.text, "GPU %d", gpu->ordinal);
    else
        (void)snprintf(name.text, sizeof name.text, "GPU %" PRIu32 " (device %d)", gpu->index, gpu->ordinal);
    return name;
}

spli_gpu_name spli_on_which_gpu(const spli_gpu *gpu)
{
    spli_gpu_name phrase = {""};
    if (gpu->count > 1)
        (void)snprintf(phrase.text, sizeof phrase.text, " on %.40s", spli_name_gpu(gpu).text);
    return phrase;
}

int spli_latest_device(void)
{
    return latest_device;
}

spl_status spli_gpu_enter(spli_gpu *gpu, spli_scope *scope)
{
    if (gpu->is_lost) {
        (void)spli_error_raise(&gpu->lost);
        return SPL_CUDA;
    }
    *scope = spli_scope_enter(gpu->cuda);
    if (scope->pushed != CUDA_SUCCESS)
        spli_scope_leave(*scope);
    return spli_cuda_check(scope->pushed, "cuCtxPushCurrent");
}

void spli_gpu_lose(spli_gpu *gpu)
{
    spli_gpu *gpus = spli_first_gpu(gpu);
    for (spli_gpu *each = gpus; each < gpus + gpu->count; each++) {
        pthread_mutex_lock(&each->lock);
        if (!each->is_lost) {
            spli_error_keep(&each->lost);
            each->is_lost = true; /* publishes `lost`, which never changes again */
        }
        pthread_mutex_unlock(&each->lock);
    }
}

spl_status spli_gpu_note(spli_gpu *gpu, spl_status status)
{
    if (spli_only_if_fatal(status) != SPL_OK)
        spli_gpu_lose(gpu);
    return status;
}

static spl_status load_kernel(CUmodule module, const char *name, _Atomic CUfunction *loaded)
{
    CUfunction kernel = NULL;
    spl_status status = SPLI_CU(ModuleGetFunction, &kernel, module, name);
    if (status == SPL_OK && (status = SPLI_CU(FuncLoad, kernel)) == SPL_OK)
        *loaded = kernel;
    return status;
}

/* As a library: while cuModuleLoadData compiles, the CUDA calls of all other threads wait. */
static spl_status load_module(const char *ptx, CUlibrary *library, CUmodule *module)
{
    const spl_status status = *library ? SPL_OK : SPLI_CU(LibraryLoadData, library, ptx, NULL, NULL, 0, NULL, NULL, 0);
    return status == SPL_OK ? SPLI_CU(LibraryGetModule, module, *library) : status;
}

static spl_status load_gather(spli_gpu *gpu)
{
    CUmodule module = NULL;
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    status = load_module(spli_gather_ptx, &gpu->gather_library, &module);
    if (status == SPL_OK)
        status = load_kernel(module, SPLI_COPY_NAME, &gpu->copy);
    if (status == SPL_OK)
        status = load_kernel(module, SPLI_GATHER_NAME, &gpu->gather);
    spli_depart(gpu->visited);
    gpu->lacks_gather = status == SPL_CUDA;
    return spli_only_if_fatal(status);
}

spl_status spli_gpu_gather(spli_gpu *gpu, CUfunction *kernel)
{
    pthread_mutex_lock(&gpu->gather_lock);
    const spl_status status = gpu->gather || gpu->lacks_gather ? SPL_OK : load_gather(gpu);
    *kernel = gpu->gather;
    pthread_mutex_unlock(&gpu->gather_lock);
    return status;
}

spl_status spli_gpu_while_test(spli_gpu *gpu, CUfunction *kernel)
{
    const char *ptx = gpu->device.major >= SPLI_EARLY_TEST_MAJOR ? spli_early_while_test_ptx : spli_while_test_ptx;
    CUmodule module = NULL;
    spl_status status = SPL_OK;
    pthread_mutex_lock(&gpu->gather_lock);
    if (!gpu->while_test && (status = load_module(ptx, &gpu->while_library, &module)) == SPL_OK)
        status = load_kernel(module, SPLI_WHILE_TEST_NAME, &gpu->while_test);
    *kernel = gpu->while_test;
    pthread_mutex_unlock(&gpu->gather_lock);
    return status;
}

/* Compiling cannot be interrupted, so closing the GPU or exiting would wait for it. A program that gathers only once
 * would get nothing for that. If no thread starts, the next launch asks again. */
void spli_gpu_want_gather(spli_gpu *gpu, size_t pieces)
{
    if (!gpu->gather && !gpu->lacks_gather && (atomic_exchange(&gpu->was_gather_wanted, true) || pieces >= MANY_PIECES))
        (void)spli_background_add(&gpu->background, &gpu->gather_job, false);
}

CUfunction spli_gpu_want_copy(spli_gpu *gpu)
{
    CUfunction kernel = gpu->copy;
    if (!kernel && !gpu->lacks_gather && ++gpu->launches_without_copy % MANY_LAUNCHES == 0)
        (void)spli_background_add(&gpu->background, &gpu->gather_job, false);
    return kernel;
}

/* With `lock`. */
static spl_status add_stream(spli_gpu *gpu, int priority, CUstream *stream)
{
    spl_status status = spli_reserve(&gpu->streams, 1) ? spli_visit(gpu->visited) : SPL_NO_MEMORY;
    if (status != SPL_OK)
        return status;
    if ((status = SPLI_CU(StreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, priority)) == SPL_OK)
        gpu->streams.at[gpu->streams.count++] = *stream;
    spli_depart(gpu->visited);
    return status;
}

spl_status spli_gpu_create_stream(spli_gpu *gpu, int priority, CUstream *stream)
{
    pthread_mutex_lock(&gpu->lock);
    const spl_status status = add_stream(gpu, priority, stream);
    pthread_mutex_unlock(&gpu->lock);
    return status;
}

spl_status spli_gpu_idle_stream(spli_gpu *gpu, CUstream *stream)
{
    pthread_mutex_lock(&gpu->lock);
    const spl_status status = gpu->idle_stream ? SPL_OK : add_stream(gpu, 0, &gpu->idle_stream);
    *stream = gpu->idle_stream;
    pthread_mutex_unlock(&gpu->lock);
    return status;
}
