#include <stdlib.h>
#include <string.h>

#include "cuda/rig.h"

START_TEST(a_missing_driver_is_no_gpu_and_host_memory_is_plain)
{
    if (needs_simulator())
        return;
    setenv("STREAMPLAN_DRIVER", "/nonexistent/libcuda.so.1", 1);
    spl_context *context = NULL;
    ck_assert_int_eq(spl_context_create(NULL, 0, &context), SPL_NO_GPU);
    assert_contains(spl_error(), "/nonexistent/libcuda.so.1");
    int *plain = spl_host_alloc(100 * sizeof *plain);
    rig_count_up(plain, 100, 0);
    spl_host_free(plain);
    ck_assert_int_eq(sim_count().calls, 0);
}
END_TEST

START_TEST(an_old_driver_is_refused_with_both_versions)
{
    if (needs_simulator())
        return;
    sim_set_driver_version(12020);
    spl_context *context = NULL;
    ck_assert_int_eq(spl_context_create(NULL, 0, &context), SPL_NO_GPU);
    assert_contains(spl_error(), "CUDA 12.2");
    assert_contains(spl_error(), "12.4");
}
END_TEST

START_TEST(a_driver_without_a_device_is_no_gpu_and_may_be_tried_again)
{
    if (needs_simulator())
        return;
    sim_fail_call("cuInit", 1, CUDA_ERROR_NO_DEVICE);
    spl_context *context = NULL;
    ck_assert_int_eq(spl_context_create(NULL, 0, &context), SPL_NO_GPU);
    ck_assert_int_eq(spl_cuda_error(), CUDA_ERROR_NO_DEVICE);
    assert_ok(spl_context_create(NULL, 0, &context));
    spl_context_destroy(context);
}
END_TEST

START_TEST(pinned_memory_outlives_every_context)
{
    if (needs_simulator())
        return;
    spl_context *context = NULL;
    assert_ok(spl_context_create(NULL, 0, &context));
    void *pinned = spl_host_alloc(4096);
    spl_context_destroy(context);
    ck_assert_int_eq(sim_count().live.pinned_bytes, 4096);
    spl_host_free(pinned);
    ck_assert_int_eq(sim_count().live.pinned_bytes, 0);
    ck_assert_int_eq(sim_count().live.retains, 0);
}
END_TEST

START_TEST(a_host_copy_writes_just_its_bytes_at_any_alignment)
{
    enum { ROOM = 400 };
    unsigned char from[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        from[i] = (unsigned char)(i % 251 + 1);
    for (size_t offset = 0; offset < 64; offset++) {
        for (size_t bytes = 0; bytes < 300; bytes += 21) {
            unsigned char to[ROOM] = {0}, expected[ROOM] = {0};
            spl_host_copy(to + offset, from + 3, bytes);
            memcpy(expected + offset, from + 3, bytes);
            ck_assert_mem_eq(to, expected, ROOM);
        }
    }
    spl_host_copy(NULL, NULL, 0);
}
END_TEST

START_TEST(a_device_that_is_not_there_is_named)
{
    spl_context *context = NULL;
    const spl_context_desc desc = {.device = 4000};
    ck_assert_int_eq(spl_context_create(&desc, sizeof desc, &context), SPL_NO_GPU);
    assert_contains(spl_error(), "no GPU 4000");
    ck_assert_ptr_null(context);
}
END_TEST

SUITE(a_missing_driver_is_no_gpu_and_host_memory_is_plain, an_old_driver_is_refused_with_both_versions,
      a_driver_without_a_device_is_no_gpu_and_may_be_tried_again, pinned_memory_outlives_every_context,
      a_host_copy_writes_just_its_bytes_at_any_alignment, a_device_that_is_not_there_is_named)
