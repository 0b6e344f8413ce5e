/* What one GPU reaches of another's memory. These need two GPUs, and most a link from the first to the second. */
#include "conformance/pair.h"

enum { GRANULE = 2 << 20 };

static const CUmemAccessDesc for_first = {{.type = CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

static bool needs_link(void)
{
    int can = 0;
    if (needs_two_gpus())
        return true;
    if (!gpu_is_real())
        sim_set_peer_link(0, 1, true);
    assert_cuda(DeviceCanAccessPeer(&can, 0, 1));
    return skips_without(can, "two GPUs with peer access");
}

/* From the current context. */
static bool is_in_reach(CUdeviceptr at)
{
    CUdeviceptr seen = 0;
    return !gpu_driver()->PointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, at) && seen == at;
}

static void expect_store_across(const member pair[2], CUdeviceptr at)
{
    expect_equal(is_in_reach(at), true);
    expect_equal(launch_store(pair[0].store, pair[0].stream, at, 9), CUDA_SUCCESS);
    accepted(StreamSynchronize(pair[0].stream));
    expect_equal(read_int(&pair[1], at), 9);
}

START_TEST(peer_access_goes_one_way_and_is_enabled_once)
{
    if (needs_link())
        return;
    member pair[2];
    open_pair(pair);
    expect_equal(is_in_reach(pair[1].memory), false);
    expect(CtxEnablePeerAccess(pair[1].context, 1), CUDA_ERROR_INVALID_VALUE);
    accepted(CtxEnablePeerAccess(pair[1].context, 0));
    expect(CtxEnablePeerAccess(pair[1].context, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    expect_store_across(pair, pair[1].memory);
    accepted(MemcpyPeerAsync(pair[0].memory, pair[0].context, pair[1].memory, pair[1].context, 4, pair[0].stream));
    expect_equal(read_int(&pair[0], pair[0].memory), 9);
    use(&pair[1]);
    expect_equal(is_in_reach(pair[0].memory), false);
    expect(CtxDisablePeerAccess(pair[0].context), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    use(&pair[0]);
    accepted(CtxDisablePeerAccess(pair[1].context));
    expect_equal(is_in_reach(pair[1].memory), false);
    close_pair(pair);
}
END_TEST

START_TEST(peer_access_is_refused_where_there_is_no_link)
{
    int can = 1;
    if (needs_two_gpus())
        return;
    accepted(DeviceCanAccessPeer(&can, 0, 1));
    if (skips_without(!can, "two GPUs without peer access"))
        return;
    member pair[2];
    open_pair(pair);
    expect(CtxEnablePeerAccess(pair[1].context, 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    close_pair(pair);
}
END_TEST

START_TEST(a_pool_needs_an_access_call_of_its_own)
{
    if (needs_link())
        return;
    member pair[2];
    open_pair(pair);
    CUdeviceptr at = 0;
    CUmemoryPool pool = NULL;
    accepted(CtxEnablePeerAccess(pair[1].context, 0));
    accepted(MemAllocAsync(&at, 256, pair[1].stream));
    accepted(StreamSynchronize(pair[1].stream));
    expect_equal(is_in_reach(at), false);
    accepted(DeviceGetDefaultMemPool(&pool, 1));
    accepted(MemPoolSetAccess(pool, &for_first, 1));
    expect_store_across(pair, at);
    accepted(MemFreeAsync(at, pair[1].stream));
    accepted(CtxDisablePeerAccess(pair[1].context));
    close_pair(pair);
}
END_TEST

START_TEST(a_mapping_needs_an_access_call_of_its_own)
{
    if (needs_link())
        return;
    member pair[2];
    open_pair(pair);
    const CUmemAllocationProp second = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 1}};
    CUdeviceptr at = 0;
    CUmemGenericAllocationHandle handle = 0;
    int owner = -1;
    accepted(CtxEnablePeerAccess(pair[1].context, 0));
    accepted(MemAddressReserve(&at, GRANULE, 0, 0, 0));
    accepted(MemCreate(&handle, GRANULE, &second, 0));
    accepted(MemMap(at, GRANULE, 0, handle, 0));
    accepted(MemSetAccess(at, GRANULE, &(CUmemAccessDesc){second.location, for_first.flags}, 1));
    accepted(PointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, at));
    expect_equal(owner, 1);
    expect_equal(is_in_reach(at), false);
    accepted(MemSetAccess(at, GRANULE, &for_first, 1));
    expect_store_across(pair, at);
    accepted(MemUnmap(at, GRANULE));
    accepted(MemRelease(handle));
    accepted(MemAddressFree(at, GRANULE));
    accepted(CtxDisablePeerAccess(pair[1].context));
    close_pair(pair);
}
END_TEST

START_TEST(each_gpu_counts_its_own_memory)
{
    if (needs_two_gpus())
        return;
    member pair[2];
    open_pair(pair);
    const size_t bytes = 256 << 20;
    size_t before[2] = {0}, after[2] = {0}, total = 0;
    CUdeviceptr at = 0;
    for (int i = 0; i < 2; i++) {
        use(&pair[i]);
        accepted(MemGetInfo(&before[i], &total));
    }
    accepted(MemAlloc(&at, bytes));
    for (int i = 0; i < 2; i++) {
        use(&pair[i]);
        accepted(MemGetInfo(&after[i], &total));
    }
    expect_equal(after[0] + bytes / 2 > before[0], true);
    expect_equal(after[1] + bytes / 2 < before[1], true);
    accepted(MemFree(at));
    close_pair(pair);
}
END_TEST

START_TEST(a_kernel_faults_on_memory_out_of_reach_and_ruins_only_its_context)
{
    if (needs_two_gpus() || ran_in_own_process(0))
        return;
    member pair[2];
    open_pair(pair);
    use(&pair[1]);
    expect_equal(launch_store(pair[1].store, pair[1].stream, pair[0].memory, 1), CUDA_SUCCESS);
    use(&pair[0]);
    expect(StreamSynchronize(pair[1].stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_equal(read_int(&pair[0], pair[0].memory), 0);
    expect_equal(launch_store(pair[0].store, pair[0].stream, pair[0].memory, 2), CUDA_SUCCESS);
    expect_equal(read_int(&pair[0], pair[0].memory), 2);
    abandon_pair(pair);
}
END_TEST

SUITE(peer_access_goes_one_way_and_is_enabled_once, peer_access_is_refused_where_there_is_no_link,
      a_pool_needs_an_access_call_of_its_own, a_mapping_needs_an_access_call_of_its_own, each_gpu_counts_its_own_memory,
      a_kernel_faults_on_memory_out_of_reach_and_ruins_only_its_context)
