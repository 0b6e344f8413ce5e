/* Loading, devices and contexts. Each test here and beside it must pass on the simulator and on a GPU alike. */
#include <dlfcn.h>
#include <pthread.h>

#include "conformance/expect.h"

START_TEST(a_missing_function_is_null_and_a_newer_version_an_error)
{
    int version;
    accepted(DriverGetVersion(&version));
    const void *symbol = dlsym(dlopen(gpu_is_real() ? "libcuda.so.1" : sim_path(), RTLD_NOW), "cuGetProcAddress_v2");
    PFN_cuGetProcAddress_v12000 find;
    memcpy((void *)&find, (const void *)&symbol, sizeof find);
    void *function = &version;
    expect_equal(find("cuNoSuchCall", &function, 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL), CUDA_SUCCESS);
    expect_equal(function == NULL, true);
    expect_equal(find("cuInit", &function, version + 1000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL),
                 CUDA_ERROR_INVALID_VALUE);
    const char *name = "";
    expect(GetErrorName((CUresult)12345, &name), CUDA_ERROR_INVALID_VALUE);
    expect_equal(name == NULL, true);
    expect_all_held();
}
END_TEST

START_TEST(a_device_past_the_last_is_refused)
{
    int count;
    CUdevice device;
    CUcontext context;
    accepted(DeviceGetCount(&count));
    expect(DeviceGet(&device, count), CUDA_ERROR_INVALID_DEVICE);
    expect(DeviceGet(&device, -1), CUDA_ERROR_INVALID_DEVICE);
    expect(DevicePrimaryCtxRetain(&context, count), CUDA_ERROR_INVALID_DEVICE);
    expect_all_held();
}
END_TEST

static void *use_contexts_on_a_new_thread(void *unused)
{
    CUcontext primary, current = NULL;
    CUdeviceptr memory;
    CUstream stream;
    CUevent event;
    accepted(DevicePrimaryCtxRetain(&primary, 0));
    accepted(CtxGetCurrent(&current));
    expect_equal(current == NULL, true);
    expect(MemAlloc(&memory, 4), CUDA_ERROR_INVALID_CONTEXT);
    expect(StreamCreate(&stream, 0), CUDA_ERROR_INVALID_CONTEXT);
    expect(EventCreate(&event, 0), CUDA_ERROR_INVALID_CONTEXT);
    expect(CtxPopCurrent(&current), CUDA_ERROR_INVALID_CONTEXT);
    accepted(CtxPushCurrent(primary));
    accepted(MemAlloc(&memory, 4));
    accepted(MemFree(memory));
    accepted(CtxPopCurrent(&current));
    expect_equal(current == primary, true);
    accepted(CtxGetCurrent(&current));
    expect_equal(current == NULL, true);
    accepted(DevicePrimaryCtxRelease(0));
    return unused;
}

START_TEST(a_context_is_current_only_on_the_thread_that_pushed_it)
{
    (void)gpu_driver();
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, use_contexts_on_a_new_thread, NULL), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    expect_all_held();
}
END_TEST

START_TEST(a_fault_ruins_the_context_for_all_later_work)
{
    if (ran_in_own_process(0))
        return;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    int *cell = new_ints(1);
    CUdeviceptr memory;
    CUfunction function = gpu_function(&kernel_store);
    expect_equal(store(stream, NULL, 1), CUDA_SUCCESS);
    expect(StreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect(StreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect(MemAlloc(&memory, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
    void *params[] = {(void *)&cell, &(int){1}, &(int){0}};
    expect(LaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, other, params, NULL), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_all_held();
}
END_TEST

SUITE(a_missing_function_is_null_and_a_newer_version_an_error, a_device_past_the_last_is_refused,
      a_context_is_current_only_on_the_thread_that_pushed_it, a_fault_ruins_the_context_for_all_later_work)
