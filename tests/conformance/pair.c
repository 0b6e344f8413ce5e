#include "conformance/pair.h"

#include <dlfcn.h>

static int gpu_count(void)
{
    int count = 0;
    assert_cuda(DeviceGetCount(&count));
    return count;
}

bool needs_two_gpus(void)
{
    return skips_without(gpu_count() > 1, "two GPUs");
}

/* For the calls that the simulator lacks, since it has only primary contexts. */
static void find_real_call(const char *name, void *function)
{
    const void *symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    ck_assert_ptr_nonnull(symbol);
    memcpy(function, (const void *)&symbol, sizeof symbol);
}

void use(const member *current)
{
    assert_cuda(CtxSetCurrent(current->context));
}

static void equip(member *its)
{
    use(its);
    assert_cuda(StreamCreate(&its->stream, CU_STREAM_NON_BLOCKING));
    assert_cuda(EventCreate(&its->event, 0));
    assert_cuda(MemAlloc(&its->memory, MEMBER_BYTES));
    assert_cuda(MemsetD8Async(its->memory, 0, MEMBER_BYTES, its->stream));
    assert_cuda(StreamSynchronize(its->stream));
    assert_cuda(KernelGetFunction(&its->store, gpu_library_kernel(&kernel_store)));
    assert_cuda(FuncLoad(its->store));
}

void open_pair(member pair[2])
{
    pair[0].device = 0;
    pair[1].device = gpu_count() > 1;
    assert_cuda(CtxGetCurrent(&pair[0].context));
    if (pair[1].device) {
        assert_cuda(DevicePrimaryCtxRetain(&pair[1].context, 1));
    } else {
        PFN_cuCtxCreate_v3020 create;
        find_real_call("cuCtxCreate_v2", (void *)&create);
        ck_assert_int_eq(create(&pair[1].context, 0, 0), CUDA_SUCCESS);
        assert_cuda(CtxPopCurrent(NULL));
    }
    equip(&pair[1]);
    equip(&pair[0]);
}

void close_pair(const member pair[2])
{
    for (const member *its = pair + 2; its-- > pair;) {
        use(its);
        accepted(StreamSynchronize(its->stream));
        accepted(StreamDestroy(its->stream));
        accepted(EventDestroy(its->event));
        accepted(MemFree(its->memory));
    }
    if (pair[1].device) {
        accepted(DevicePrimaryCtxRelease(1));
    } else {
        PFN_cuCtxDestroy_v4000 destroy;
        find_real_call("cuCtxDestroy_v2", (void *)&destroy);
        expect_equal(destroy(pair[1].context), CUDA_SUCCESS);
    }
    expect_all_held();
}

void abandon_pair(const member pair[2])
{
    use(&pair[0]);
    for (const member *its = pair; its < pair + 2; its++)
        (void)gpu_driver()->EventDestroy(its->event); /* LeakSanitizer would find it */
    expect_all_held();
}

CUresult launch_store(CUfunction function, CUstream stream, CUdeviceptr to, int value)
{
    return gpu_driver()->LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&to, &value, &(int){0}}, NULL);
}

int read_int(const member *owner, CUdeviceptr at)
{
    int value = -1;
    accepted(CtxPushCurrent(owner->context));
    accepted(MemcpyDtoHAsync(&value, at, sizeof value, owner->stream));
    accepted(StreamSynchronize(owner->stream));
    accepted(CtxPopCurrent(NULL));
    return value;
}
