/* What the simulator does beyond a GPU: it takes the liberties that CUDA allows, and reports what CUDA leaves
 * undefined. */
#include "conformance/expect.h"

enum { SEEDS = 64 };

/* Two streams store to one cell. Gives the number of seeds under which the first to be issued ran last. */
static int seeds_that_reorder(bool with_wait)
{
    CUstream first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
    int *cell = new_ints(1), reordered = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        sim_seed(seed);
        expect_equal(store(first, cell, 1), CUDA_SUCCESS);
        accepted(EventRecord(event, first));
        if (with_wait)
            accepted(StreamWaitEvent(second, event, 0));
        expect_equal(store(second, cell, 2), CUDA_SUCCESS);
        accepted(StreamWaitEvent(second, event, 0));
        accepted(StreamSynchronize(second));
        reordered += *cell == 1;
    }
    accepted(EventDestroy(event));
    expect_all_held();
    return reordered;
}

START_TEST(unordered_work_runs_in_both_orders_and_ordered_work_in_one)
{
    if (needs_simulator())
        return;
    const int reordered = seeds_that_reorder(false);
    ck_assert_int_gt(reordered, SEEDS / 8);
    ck_assert_int_lt(reordered, SEEDS - SEEDS / 8);
    ck_assert_int_eq(seeds_that_reorder(true), 0);
}
END_TEST

START_TEST(work_stays_pending_and_fresh_memory_is_poisoned)
{
    if (needs_simulator())
        return;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    unsigned char *device = gpu_alloc(1);
    ck_assert_int_eq(*device, SIM_POISON);
    assert_cuda(MemsetD8Async((CUdeviceptr)device, 1, 1, stream));
    ck_assert_int_eq(*device, SIM_POISON);
    ck_assert_int_eq(sim_count().pending, 1);
    assert_cuda(StreamSynchronize(stream));
    ck_assert_int_eq(*device, 1);
}
END_TEST

START_TEST(freeing_memory_under_a_pending_copy_is_reported)
{
    if (needs_simulator())
        return;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    void *device = gpu_alloc(4);
    assert_cuda(MemcpyAsync((CUdeviceptr)device, (CUdeviceptr)new_ints(1), 4, stream));
    gpu_free(device);
    ck_assert_int_eq(gpu_driver()->StreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_contains(sim_misuse(), "freed");
    sim_reset();
}
END_TEST

START_TEST(a_kernel_faults_just_past_its_allocation)
{
    if (needs_simulator())
        return;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    ck_assert_int_eq(store(stream, (int *)gpu_alloc(7) + 1, 1), CUDA_SUCCESS);
    ck_assert_int_eq(gpu_driver()->StreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

static void count_call(void *data)
{
    ++**(int **)data;
}

START_TEST(other_libraries_can_enqueue_work_and_resolve_kernels)
{
    if (needs_simulator())
        return;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    int calls = 0, *at = &calls;
    ck_assert_int_eq(sim_enqueue(stream, count_call, (const void *)&at, sizeof at), CUDA_SUCCESS);
    ck_assert_int_eq(calls, 0);
    assert_cuda(StreamSynchronize(stream));
    ck_assert_int_eq(calls, 1);

    static sim_kernel named;
    named = kernel_store;
    named.entry = expect_all_held;
    const void *entry;
    memcpy((void *)&entry, (const void *)&named.entry, sizeof entry);
    CUkernel kernel;
    ck_assert_int_ne(sim_get_kernel(&kernel, entry), 0);
    sim_register(&named);
    ck_assert_int_eq(sim_get_kernel(&kernel, entry), 0);
    ck_assert_ptr_eq(kernel, sim_library_kernel(&named));
}
END_TEST

SUITE(unordered_work_runs_in_both_orders_and_ordered_work_in_one, work_stays_pending_and_fresh_memory_is_poisoned,
      freeing_memory_under_a_pending_copy_is_reported, a_kernel_faults_just_past_its_allocation,
      other_libraries_can_enqueue_work_and_resolve_kernels)
