/* A driver that shows the real GPU as four devices, each a CUDA context of its own. So CUDA itself checks which
 * context a stream, event or function belongs to, which it cannot do for one GPU that is listed twice.
 * All claim peer access. Copies between them work without it, and kernels get none. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum { DEVICES = 4 };

#define REPLACED(X)                   \
    X(DeviceGetCount, 2000)           \
    X(DeviceGet, 2000)                \
    X(DeviceGetName, 2000)            \
    X(DeviceGetAttribute, 2000)       \
    X(DeviceCanAccessPeer, 4000)      \
    X(DevicePrimaryCtxRetain, 7000)   \
    X(DevicePrimaryCtxRelease, 11000) \
    X(CtxGetDevice, 2000)             \
    X(CtxEnablePeerAccess, 4000)      \
    X(PointerGetAttributes, 7000)
#define USED(X) REPLACED(X) X(CtxCreate, 3020) X(CtxGetCurrent, 4000) X(CtxPopCurrent, 4000)

static struct {
#define MEMBER(name, version) PFN_cu##name##_v##version name;
    USED(MEMBER)
} real;

static PFN_cuGetProcAddress_v12000 find_real;
static pthread_once_t loaded = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for creating a context */
static _Atomic CUcontext contexts[DEVICES];              /* but the first's. They last for good */

static CUdevice device_of(CUcontext context)
{
    for (CUdevice device = 1; context && device < DEVICES; device++)
        if (contexts[device] == context)
            return device;
    return 0;
}

static CUresult DeviceGetCount(int *count)
{
    const CUresult result = real.DeviceGetCount(count);
    *count = DEVICES;
    return result;
}

static CUresult DeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return ordinal >= 0 && ordinal < DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult DeviceGetName(char *name, int bytes, CUdevice device)
{
    (void)device;
    return real.DeviceGetName(name, bytes, 0);
}

static CUresult DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    return real.DeviceGetAttribute(value, attribute, 0);
}

static CUresult DeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    *can = device != peer;
    return CUDA_SUCCESS;
}

static CUresult CtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    (void)peer, (void)flags;
    return CUDA_SUCCESS;
}

static CUresult DevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (!device)
        return real.DevicePrimaryCtxRetain(context, 0);
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    if (!contexts[device] && (result = real.CtxCreate(context, 0, 0)) == CUDA_SUCCESS) {
        contexts[device] = *context;
        result = real.CtxPopCurrent(context);
    }
    *context = contexts[device];
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult DevicePrimaryCtxRelease(CUdevice device)
{
    return device ? CUDA_SUCCESS : real.DevicePrimaryCtxRelease(0);
}

static CUresult CtxGetDevice(CUdevice *device)
{
    CUcontext current = NULL;
    CUresult result = real.CtxGetDevice(device);
    if (result == CUDA_SUCCESS && (result = real.CtxGetCurrent(&current)) == CUDA_SUCCESS)
        *device = device_of(current);
    return result;
}

/* A pool's memory has no context, and so lies on the first device. */
static CUresult PointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr at)
{
    CUresult result = real.PointerGetAttributes(count, attributes, values, at);
    for (unsigned a = 0; result == CUDA_SUCCESS && a < count; a++) {
        if (attributes[a] != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            continue;
        CUcontext owner = NULL;
        CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_CONTEXT;
        result = real.PointerGetAttributes(1, &wanted, (void *[]){(void *)&owner}, at);
        if (owner)
            *(int *)values[a] = device_of(owner);
    }
    return result;
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    const void *symbol = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    memcpy((void *)&find_real, (const void *)&symbol, sizeof find_real);
#define RESOLVE(name, version) \
    (void)find_real("cu" #name, (void **)&real.name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    if (find_real) {
        USED(RESOLVE)
    }
}

__attribute__((visibility("default"))) CUresult cuGetProcAddress(const char *symbol, void **function, int version,
                                                                 cuuint64_t flags,
                                                                 CUdriverProcAddressQueryResult *status)
{
    pthread_once(&loaded, load);
    if (!find_real)
        return CUDA_ERROR_NOT_INITIALIZED;
    const CUresult result = find_real(symbol, function, version, flags, status);
#define REPLACE(name, version)       \
    if (!strcmp(symbol, "cu" #name)) \
        memcpy((void *)function, (const void *)&(PFN_cu##name##_v##version){name}, sizeof *function);
    REPLACED(REPLACE)
    return result;
}
