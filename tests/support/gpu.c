#include "support/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "cuda/context.h"

enum { MOST_MODULES = 16 };

static gpu_calls calls;
static CUstream copy_stream;
static pthread_once_t started = PTHREAD_ONCE_INIT;

bool needs_simulator(void)
{
    return skips_without(!gpu_is_real(), "the simulated driver");
}

bool needs_real_gpu(void)
{
    return skips_without(gpu_is_real(), "a real GPU (make check-gpu)");
}

static void resolve(PFN_cuGetProcAddress_v12000 find, const char *name, int version, void *member)
{
    void *function = NULL;
    (void)find(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    memcpy(member, (const void *)&function, sizeof function);
}

static void start(void)
{
    void *library = dlopen(gpu_is_real() ? "libcuda.so.1" : sim_path(), RTLD_NOW | RTLD_LOCAL);
    const void *symbol = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!symbol)
        return;
    PFN_cuGetProcAddress_v12000 find;
    memcpy((void *)&find, (const void *)&symbol, sizeof find);
#define RESOLVE(name, version, ...) resolve(find, "cu" #name, version, (void *)&calls.name);
    SIM_CALLS(RESOLVE)
    CUcontext context;
    if (calls.Init(0) || calls.DevicePrimaryCtxRetain(&context, 0) || calls.CtxSetCurrent(context) ||
        calls.StreamCreate(&copy_stream, CU_STREAM_NON_BLOCKING))
        copy_stream = NULL;
}

const gpu_calls *gpu_driver(void)
{
    pthread_once(&started, start);
    if (!copy_stream)
        ck_abort_msg("the driver did not start: is there a GPU?");
    return &calls;
}

/* tests/FOLDER/kernels.c becomes FOLDER.ptx, beside the simulated driver. */
static CUmodule load_ptx_of(const char *source)
{
    const char *folder = strchr(source, '/') + 1;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s/%.*s.ptx", (int)(strrchr(sim_path(), '/') - sim_path()), sim_path(),
                   (int)strcspn(folder, "/"), folder);
    FILE *file = fopen(path, "r");
    char *ptx = NULL;
    size_t capacity = 0;
    CUmodule module = NULL;
    if (!file || getdelim(&ptx, &capacity, '\0', file) < 0 || calls.ModuleLoadData(&module, ptx))
        (void)fprintf(stderr, "cannot load %s; `make gpu-suites` builds it\n", path);
    free(ptx);
    if (file)
        (void)fclose(file);
    return module;
}

static CUmodule module_of(const char *source)
{
    static struct {
        const char *source;
        CUmodule module;
    } loaded[MOST_MODULES];
    static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&guard);
    size_t i = 0;
    while (i + 1 < MOST_MODULES && loaded[i].source && strcmp(loaded[i].source, source) != 0)
        i++;
    if (!loaded[i].source) {
        loaded[i].source = source;
        loaded[i].module = load_ptx_of(source);
    }
    pthread_mutex_unlock(&guard);
    return loaded[i].module;
}

/* Unlike libcheck's assertions, this writes nothing when it holds, so it is quick and safe on any thread. */
static void require(CUresult result, const char *doing)
{
    if (result)
        ck_abort_msg("%s: CUDA error %d", doing, (int)result);
}

CUfunction gpu_function(const sim_kernel *kernel)
{
    const gpu_calls *cu = gpu_driver();
    if (!gpu_is_real())
        return sim_function(kernel, 0);
    CUfunction function = NULL;
    require(cu->ModuleGetFunction(&function, module_of(kernel->file), kernel->name), kernel->name);
    return function;
}

void *gpu_alloc(size_t bytes)
{
    CUdeviceptr at = 0;
    require(gpu_driver()->MemAlloc(&at, bytes), "cuMemAlloc");
    return (void *)at; /* NOLINT(performance-no-int-to-ptr) */
}

void gpu_free(void *device)
{
    require(gpu_driver()->MemFree((CUdeviceptr)device), "cuMemFree");
}

void *gpu_alloc_pinned(size_t bytes)
{
    void *host = NULL;
    require(gpu_driver()->MemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_PORTABLE), "cuMemHostAlloc");
    return host;
}

void gpu_free_pinned(void *host)
{
    require(gpu_driver()->MemFreeHost(host), "cuMemFreeHost");
}

void gpu_copy(void *to, const void *from, size_t bytes)
{
    const gpu_calls *cu = gpu_driver();
    require(cu->MemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, copy_stream), "cuMemcpyAsync");
    require(cu->StreamSynchronize(copy_stream), "cuStreamSynchronize");
}

CUresult gpu_launch(const sim_kernel *kernel, unsigned blocks, unsigned threads, CUstream stream, void **params)
{
    return gpu_driver()->LaunchKernel(gpu_function(kernel), blocks, 1, 1, threads, 1, 1, 0, stream, params, NULL);
}

void gpu_open_gate(int *flag) /* NOLINT(readability-non-const-parameter): the built-in writes it */
{
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

void gpu_load_own_kernels(spl_context *context)
{
    spli_scope scope;
    CUfunction gather = NULL;
    assert_ok(spli_context_enter(context, &scope));
    assert_ok(spli_gpu_gather(&context->gpus[0], &gather));
    spli_scope_leave(scope);
}
