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
    void *library = dlopen(gpu_driver_path(), RTLD_NOW | RTLD_LOCAL);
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

/* One file's kernels, loaded in either way. */
typedef struct {
    const char *source;
    CUmodule module;
    CUlibrary library;
} loaded_code;

/* tests/FOLDER/kernels.c becomes FOLDER.ptx, beside the simulated driver. */
static void load_ptx(loaded_code *code, bool as_library)
{
    const char *folder = strchr(code->source, '/') + 1;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s/%.*s.ptx", (int)(strrchr(sim_path(), '/') - sim_path()), sim_path(),
                   (int)strcspn(folder, "/"), folder);
    FILE *file = fopen(path, "r");
    char *ptx = NULL;
    size_t capacity = 0;
    if (!file || getdelim(&ptx, &capacity, '\0', file) < 0 ||
        (as_library ? calls.LibraryLoadData(&code->library, ptx, NULL, NULL, 0, NULL, NULL, 0)
                    : calls.ModuleLoadData(&code->module, ptx)))
        (void)fprintf(stderr, "cannot load %s; `make gpu-suites` builds it\n", path);
    free(ptx);
    if (file)
        (void)fclose(file);
}

static loaded_code code_of(const char *source, bool as_library)
{
    static loaded_code loaded[MOST_MODULES];
    static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&guard);
    size_t i = 0;
    while (i + 1 < MOST_MODULES && loaded[i].source && strcmp(loaded[i].source, source) != 0)
        i++;
    loaded[i].source = source;
    if (as_library ? !loaded[i].library : !loaded[i].module)
        load_ptx(&loaded[i], as_library);
    const loaded_code code = loaded[i];
    pthread_mutex_unlock(&guard);
    return code;
}

/* Unlike libcheck's assertions, this writes nothing when it holds, so it is quick and safe on any thread. */
static void require(CUresult result, const char *doing)
{
    if (result)
        ck_abort_msg("%s: CUDA error %d", doing, (int)result);
}

CUfunction gpu_function(const sim_kernel *kernel)
{
    return gpu_function_on(kernel, 0);
}

CUfunction gpu_function_on(const sim_kernel *kernel, int device)
{
    const gpu_calls *cu = gpu_driver();
    if (!gpu_is_real())
        return sim_function(kernel, device);
    CUfunction function = NULL;
    if (gpu_is_split()) {
        CUkernel anywhere = gpu_library_kernel(kernel);
        gpu_enter(device);
        require(cu->KernelGetFunction(&function, anywhere), kernel->name);
        gpu_leave();
        return function;
    }
    require(cu->ModuleGetFunction(&function, code_of(kernel->file, false).module, kernel->name), kernel->name);
    return function;
}

CUkernel gpu_library_kernel(const sim_kernel *kernel)
{
    const gpu_calls *cu = gpu_driver();
    if (!gpu_is_real())
        return sim_library_kernel(kernel);
    CUkernel found = NULL;
    require(cu->LibraryGetKernel(&found, code_of(kernel->file, true).library, kernel->name), kernel->name);
    return found;
}

CUcontext gpu_primary_context(int device)
{
    static CUcontext retained[SIM_MAX_DEVICES];
    if (!retained[device])
        require(gpu_driver()->DevicePrimaryCtxRetain(&retained[device], device), "cuDevicePrimaryCtxRetain");
    return retained[device];
}

void gpu_enter(int device)
{
    require(gpu_driver()->CtxPushCurrent(gpu_primary_context(device)), "cuCtxPushCurrent");
}

void gpu_leave(void)
{
    CUcontext left = NULL;
    require(gpu_driver()->CtxPopCurrent(&left), "cuCtxPopCurrent");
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
