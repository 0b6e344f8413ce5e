/* The simulator's controls and counters for several devices, and where it is stricter than CUDA need be. */
#include "conformance/pair.h"

START_TEST(devices_can_differ)
{
    if (needs_simulator())
        return;
    static const sim_kernel newer = {.name = "newer", .oldest_major = 9};
    sim_set_device_count(SIM_MAX_DEVICES);
    sim_set_device(7, (sim_device){.name = "Small", .memory_bytes = 8 << 20, .sms = 40, .major = 7, .minor = 5});
    sim_set_peer_link(SIM_ALL_DEVICES, SIM_ALL_DEVICES, true);
    char name[16] = "";
    int count = 0, value = 0;
    CUcontext context = NULL;
    CUdeviceptr at = 0;
    CUfunction function = NULL;
    accepted(DeviceGetCount(&count));
    expect_equal(count, 8);
    accepted(DeviceGetName(name, sizeof name, 7));
    expect_equal(strcmp(name, "Small"), 0);
    for (int device = 6; device < 8; device++) {
        const bool is_small = device == 7;
        accepted(DeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
        expect_equal(value, is_small ? 40 : 132);
        accepted(DeviceCanAccessPeer(&value, 0, device));
        expect_equal(value, !is_small);
        accepted(DevicePrimaryCtxRetain(&context, device));
        accepted(CtxSetCurrent(context));
        expect(MemAlloc(&at, 10 << 20), is_small ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS);
        expect_equal(sim_count_on(device).device_bytes, is_small ? 0 : 10 << 20);
        expect(KernelGetFunction(&function, sim_library_kernel(&newer)),
               is_small ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_SUCCESS);
    }
    expect_all_held();
}
END_TEST

START_TEST(peers_run_out_and_end_with_their_context)
{
    if (needs_simulator())
        return;
    CUcontext contexts[3] = {NULL};
    sim_set_device_count(3);
    sim_set_peer_link(SIM_ALL_DEVICES, SIM_ALL_DEVICES, true);
    sim_set_most_peers(1);
    for (int device = 0; device < 3; device++)
        accepted(DevicePrimaryCtxRetain(&contexts[device], device));
    accepted(CtxEnablePeerAccess(contexts[1], 0));
    expect(CtxEnablePeerAccess(contexts[2], 0), CUDA_ERROR_TOO_MANY_PEERS);
    expect_equal(sim_peer_enabled(0, 1) && !sim_peer_enabled(1, 0), true);
    accepted(DevicePrimaryCtxRelease(1));
    expect(CtxEnablePeerAccess(contexts[1], 0), CUDA_ERROR_INVALID_CONTEXT);
    accepted(CtxEnablePeerAccess(contexts[2], 0));
    expect_all_held();
}
END_TEST

START_TEST(bytes_and_kernels_are_counted_by_device_and_by_route)
{
    if (needs_simulator())
        return;
    member pair[2];
    open_pair(pair);
    int *host = new_ints(MEMBER_INTS);
    sim_set_peer_link(0, 1, true);
    accepted(MemcpyPeerAsync(pair[1].memory, pair[1].context, pair[0].memory, pair[0].context, 8, pair[0].stream));
    accepted(StreamSynchronize(pair[0].stream));
    accepted(CtxEnablePeerAccess(pair[1].context, 0));
    accepted(MemcpyAsync(pair[0].memory, pair[1].memory, 16, pair[0].stream));
    accepted(MemcpyHtoDAsync(pair[1].memory, host, 32, pair[0].stream));
    accepted(MemcpyDtoHAsync(host, pair[0].memory, 64, pair[0].stream));
    accepted(MemsetD8Async(pair[1].memory, 0, 4, pair[0].stream));
    expect_equal(launch_store(pair[0].store, pair[0].stream, pair[1].memory, 1), CUDA_SUCCESS);
    accepted(StreamSynchronize(pair[0].stream));
    const sim_counts all = sim_count();
    const sim_device_counts first = sim_count_on(0), second = sim_count_on(1);
    expect_equal(all.relayed_bytes, 8);
    expect_equal(all.peer_bytes, 16);
    expect_equal(all.foreign_copies, 1);
    expect_equal(all.remote_accesses, 2);
    expect_equal(first.sent_bytes[1], 8);
    expect_equal(second.sent_bytes[0], 16);
    expect_equal(second.uploaded_bytes, 32);
    expect_equal(first.downloaded_bytes, 64);
    expect_equal(first.kernels, 1);
    expect_equal(second.kernels + second.copies + first.uploaded_bytes, 0);
    close_pair(pair);
    expect_equal(sim_count_on(1).device_bytes + sim_count_on(1).streams + sim_count_on(1).events, 0);
    expect_equal(sim_count_on(1).peak_device_bytes, MEMBER_BYTES);
    expect_all_held();
}
END_TEST

START_TEST(a_fill_faults_on_memory_out_of_reach)
{
    if (needs_simulator())
        return;
    member pair[2];
    open_pair(pair);
    accepted(MemsetD8Async(pair[1].memory, 1, 4, pair[0].stream));
    expect(StreamSynchronize(pair[0].stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_equal(read_int(&pair[1], pair[1].memory), 0);
    abandon_pair(pair);
}
END_TEST

START_TEST(memory_that_is_registered_for_one_context_is_pageable_for_another)
{
    if (needs_simulator())
        return;
    static int cells[2];
    member pair[2];
    open_pair(pair);
    accepted(MemHostRegister(&cells[0], sizeof(int), CU_MEMHOSTREGISTER_PORTABLE));
    accepted(MemHostRegister(&cells[1], sizeof(int), 0));
    use(&pair[1]);
    for (int i = 0; i < 2; i++) {
        accepted(MemcpyHtoDAsync(pair[1].memory, &cells[i], sizeof(int), pair[1].stream));
        expect_equal(launch_store(pair[1].store, pair[1].stream, (CUdeviceptr)&cells[i], 1), CUDA_SUCCESS);
        expect(StreamSynchronize(pair[1].stream), i ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS);
        expect_equal(sim_count().pageable_copies, i);
        expect_equal(sim_count().nonportable_uses, i);
    }
    abandon_pair(pair);
}
END_TEST

START_TEST(only_a_peer_copy_takes_pool_memory_out_of_reach_and_no_capture_takes_that)
{
    if (needs_simulator())
        return;
    member pair[2];
    open_pair(pair);
    CUdeviceptr pooled = 0;
    CUgraph graph = NULL;
    accepted(MemAllocAsync(&pooled, 256, pair[1].stream));
    refused(MemcpyAsync(pooled, pair[0].memory, 4, pair[0].stream));
    accepted(MemcpyPeerAsync(pooled, pair[1].context, pair[0].memory, pair[0].context, 4, pair[0].stream));
    accepted(StreamSynchronize(pair[0].stream));
    expect_equal(read_int(&pair[1], pooled), 0);
    accepted(StreamBeginCapture(pair[0].stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    expect(MemcpyPeerAsync(pooled, pair[1].context, pair[0].memory, pair[0].context, 4, pair[0].stream),
           CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    refused(StreamEndCapture(pair[0].stream, &graph));
    close_pair(pair);
}
END_TEST

START_TEST(a_wrong_context_in_a_peer_copy_is_reported)
{
    if (needs_simulator())
        return;
    member pair[2];
    open_pair(pair);
    refused(MemcpyPeerAsync(pair[1].memory, pair[0].context, pair[0].memory, pair[1].context, 4, pair[0].stream));
    ck_assert_ptr_nonnull(sim_misuse());
    assert_contains(sim_misuse(), "does not own");
    sim_reset();
    close_pair(pair);
}
END_TEST

START_TEST(portable_memory_that_outlasts_its_context_is_reported)
{
    if (needs_simulator())
        return;
    member pair[2];
    open_pair(pair);
    use(&pair[1]);
    int *cell = new_ints(1);
    use(&pair[0]);
    accepted(DevicePrimaryCtxRelease(1));
    expect_equal(launch_store(pair[0].store, pair[0].stream, (CUdeviceptr)cell, 1), CUDA_SUCCESS);
    accepted(StreamSynchronize(pair[0].stream));
    ck_assert_ptr_nonnull(sim_misuse());
    assert_contains(sim_misuse(), "last release");
    sim_reset();
    accepted(DevicePrimaryCtxRetain(&pair[1].context, 1));
    close_pair(pair);
}
END_TEST

START_TEST(failures_strike_the_chosen_device)
{
    if (needs_simulator())
        return;
    member pair[2];
    open_pair(pair);
    sim_fail_only_on(1);
    sim_fail_call(NULL, 1, CUDA_ERROR_UNKNOWN);
    accepted(EventRecord(pair[0].event, pair[0].stream));
    expect(EventRecord(pair[1].event, pair[1].stream), CUDA_ERROR_UNKNOWN);
    sim_fault_kernel(1, CUDA_ERROR_LAUNCH_FAILED);
    for (int i = 0; i < 2; i++) {
        use(&pair[i]);
        expect_equal(launch_store(pair[i].store, pair[i].stream, pair[i].memory, 1), CUDA_SUCCESS);
        expect(StreamSynchronize(pair[i].stream), i ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS);
    }
    accepted(StreamSynchronize(pair[0].stream));
    abandon_pair(pair);
}
END_TEST

SUITE(devices_can_differ, peers_run_out_and_end_with_their_context,
      bytes_and_kernels_are_counted_by_device_and_by_route, a_fill_faults_on_memory_out_of_reach,
      memory_that_is_registered_for_one_context_is_pageable_for_another,
      only_a_peer_copy_takes_pool_memory_out_of_reach_and_no_capture_takes_that,
      a_wrong_context_in_a_peer_copy_is_reported, portable_memory_that_outlasts_its_context_is_reported,
      failures_strike_the_chosen_device)
