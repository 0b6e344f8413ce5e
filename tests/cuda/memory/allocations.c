/* The application's memory need live only from a launch to its wait, so an equal address proves nothing. */
#include <stdlib.h>

#include "cuda/context.h"
#include "cuda/rig.h"
#include "plan/plan.h"

enum { COUNT = 1024, BYTES = COUNT * sizeof(int), LINKS = 16, GRANULE = 2 << 20 };

typedef enum { DEVICE, MANAGED, PINNED, REGISTERED, MAPPED, KINDS } memory_kind;

static _Alignas(4096) int pages[COUNT];

static void map(CUdeviceptr at, CUmemAccess_flags access)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle handle;
    assert_cuda(MemCreate(&handle, GRANULE, &properties, 0));
    assert_cuda(MemMap(at, GRANULE, 0, handle, 0));
    assert_cuda(MemRelease(handle));
    if (access)
        assert_cuda(MemSetAccess(at, GRANULE, &(CUmemAccessDesc){properties.location, access}, 1));
}

/* Mapped memory lies across two mappings, of which only the second is ever replaced. */
static void *obtain(memory_kind kind, CUdeviceptr reserved)
{
    CUdeviceptr managed = 0;
    switch (kind) {
    case DEVICE:
        return gpu_alloc(BYTES);
    case MANAGED:
        assert_cuda(MemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
        return spli_pointer(managed);
    case PINNED:
        return gpu_alloc_pinned(BYTES);
    case REGISTERED:
        assert_cuda(MemHostRegister(pages, BYTES, 0));
        return pages;
    default:
        map(reserved + GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        return spli_pointer(reserved + GRANULE - BYTES / 2);
    }
}

static void give_back(memory_kind kind, void *memory)
{
    if (kind == PINNED)
        gpu_free_pinned(memory);
    else if (kind == REGISTERED)
        assert_cuda(MemHostUnregister(memory));
    else if (kind == MAPPED)
        assert_cuda(MemUnmap((CUdeviceptr)memory + BYTES / 2, GRANULE));
    else
        gpu_free(memory);
}

/* `other` is reached by copies and by kernels. */
static spl_run *prepare_chain(spl_context *context, int *data, void *memory, spl_region *other)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, data, COUNT);
    *other = spl_buffer(graph, .bytes = BYTES, .device = memory);
    spl_upload(graph, *other, x);
    for (int link = 0; link < LINKS; link++)
        rig_scale(graph, *other, *other, 1, spl_int(1));
    spl_download(graph, x, *other);
    return rig_grant_replay(rig_prepare(context, graph, (spl_options){0}));
}

static void launch_chain(spl_run *run, int *data)
{
    rig_count_up(data, COUNT, 0);
    rig_launch_and_wait(run);
    rig_expect(data, COUNT, 0, 1, LINKS);
}

START_TEST(a_replay_outlives_memory_that_is_freed_and_allocated_again)
{
    int *data = rig_pinned(COUNT, 0);
    CUdeviceptr reserved = 0;
    spl_context *context = gpu_context();
    assert_cuda(MemAddressReserve(&reserved, 2 * (size_t)GRANULE, 0, 0, 0));
    map(reserved, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    for (memory_kind kind = 0; kind < KINDS; kind++) {
        spl_region other;
        void *memory = obtain(kind, reserved);
        spl_run *run = prepare_chain(context, data, memory, &other);
        for (int launch = 0; launch < 8; launch++) {
            launch_chain(run, data);
            ck_assert(rig_has_replayed(run) == (launch > 0));
            const uintptr_t before = (uintptr_t)memory;
            give_back(kind, memory);
            memory = obtain(kind, reserved);
            if (launch % 2 || (uintptr_t)memory != before)
                assert_ok(spl_rebind(run, other, NULL, memory));
        }
        for (memory_kind next = 0; next < KINDS; next++) { /* a node cannot change its kind of memory */
            give_back(next ? next - 1 : kind, memory);
            assert_ok(spl_rebind(run, other, NULL, memory = obtain(next, reserved)));
            launch_chain(run, data);
        }
        give_back(KINDS - 1, memory);
        spl_run_destroy(run);
    }
    assert_cuda(MemUnmap(reserved, GRANULE));
    assert_cuda(MemAddressFree(reserved, 2 * (size_t)GRANULE));
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

/* A kernel's node holds only numbers, so a replay need not ask about such memory. */
START_TEST(memory_that_only_kernels_reach_may_be_replaced_unasked)
{
    int *data = rig_pinned(COUNT, 0);
    spl_context *context = gpu_context();
    for (memory_kind kind = 0; kind < MAPPED; kind++) {
        void *memory = obtain(kind, 0);
        spl_graph *graph = spl_graph_create();
        const spl_region x = rig_ints(graph, data, COUNT), other = spl_buffer(graph, .bytes = BYTES, .device = memory);
        spl_h2d(graph, x);
        for (int link = 0; link < LINKS; link++)
            rig_scale(graph, link % 2 ? other : x, link % 2 ? x : other, 1, spl_int(1));
        spl_d2h(graph, x);
        spl_run *run = rig_grant_replay(rig_prepare(context, graph, (spl_options){0}));
        for (int launch = 0; launch < 6; launch++) {
            const int64_t asked = sim_calls_of("cuPointerGetAttributes");
            launch_chain(run, data);
            ck_assert_int_le(sim_calls_of("cuPointerGetAttributes"), asked + 1);
            const uintptr_t before = (uintptr_t)memory;
            give_back(kind, memory);
            if ((uintptr_t)(memory = obtain(kind, 0)) != before)
                assert_ok(spl_rebind(run, other, NULL, memory));
        }
        ck_assert(rig_has_replayed(run));
        give_back(kind, memory);
        spl_run_destroy(run);
    }
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

/* Uploads every other 16 ints, which a kernel gathers, and downloads them as one. */
static spl_graph *scattered_uploads(const int *from, const int *to)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, from, COUNT), y = rig_ints(graph, to, COUNT / 2);
    for (int64_t at = 0; at < BYTES / 2; at += 64)
        spl_upload(graph, spl_range(y, at, 64), spl_range(x, 2 * at, 64));
    spl_d2h(graph, y);
    return graph;
}

static void expect_gathered(spl_run *run, int *result)
{
    memset(result, 0, BYTES / 2);
    rig_launch_and_wait(run);
    for (int i = 0; i < COUNT / 2; i += 16)
        rig_expect(result + i, 16, 2 * i, 1, 0);
}

START_TEST(merged_copies_notice_that_memory_is_no_longer_pinned)
{
    int *result = rig_pinned(COUNT / 2, 0);
    spl_context *context = gpu_context();
    rig_count_up(obtain(REGISTERED, 0), COUNT, 0);
    spl_run *run = rig_prepare(context, scattered_uploads(pages, result), (spl_options){0});
    ck_assert_uint_le(spl_run_plan(run)->steps.count, 2);
    expect_gathered(run, result);
    give_back(REGISTERED, pages);
    expect_gathered(run, result);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(result);
}
END_TEST

START_TEST(memory_that_is_registered_again_vouches_for_no_neighbour)
{
    static _Alignas(4096) int both[2 * COUNT];
    int *result = rig_pinned(COUNT, 0);
    spl_context *context = gpu_context();
    rig_count_up(both, 2 * (size_t)COUNT, 0);
    assert_cuda(MemHostRegister(both, sizeof both, 0));
    spl_graph *graph = spl_graph_create();
    const spl_region halves[] = {rig_ints(graph, both, COUNT), rig_ints(graph, both + COUNT, COUNT)};
    const spl_region y = rig_ints(graph, result, COUNT);
    for (int64_t at = 0; at < BYTES; at += 64)
        spl_upload(graph, spl_range(y, at, 64), spl_range(halves[2 * at / BYTES], 2 * at % BYTES, 64));
    spl_d2h(graph, y);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    expect_gathered(run, result);
    assert_cuda(MemHostUnregister(both));
    assert_cuda(MemHostRegister(both, BYTES, 0));
    assert_ok(spl_rebind(run, halves[0], both, NULL));
    expect_gathered(run, result);
    assert_cuda(MemHostUnregister(both));
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(result);
}
END_TEST

START_TEST(plain_copies_notice_that_memory_is_no_longer_pinned_or_only_partly)
{
    static _Alignas(4096) int data[2 * COUNT];
    spl_context *context = gpu_context();
    const int64_t blocking_copies = sim_count().pageable_copies;
    for (int partly = 0; partly < 2; partly++) {
        rig_count_up(data, 2 * (size_t)COUNT, 0);
        assert_cuda(MemHostRegister(data, sizeof data, 0));
        spl_graph *graph = spl_graph_create();
        const spl_region x = rig_ints(graph, data, 2 * (size_t)COUNT);
        spl_h2d(graph, x);
        rig_scale(graph, x, x, 1, spl_int(1));
        spl_d2h(graph, x);
        spl_run *run = rig_prepare(context, graph, (spl_options){0});
        rig_launch_and_wait(run);
        assert_cuda(MemHostUnregister(data));
        if (partly)
            assert_cuda(MemHostRegister(data, BYTES, 0));
        rig_launch_and_wait(run);
        rig_expect(data, 2 * (size_t)COUNT, 0, 1, 2);
        spl_run_destroy(run);
    }
    ck_assert_int_eq(sim_count().pageable_copies, blocking_copies);
    assert_cuda(MemHostUnregister(data));
    spl_context_destroy(context);
}
END_TEST

static void await_gather_job(spl_context *context)
{
    spli_background_await(&context->gpus[0].background, &context->gpus[0].gather_job);
}

/* How many kernels a launch of scattered_uploads() runs. */
static int64_t count_gathers(spl_run *run, int *result)
{
    const int64_t before = sim_count().kernels;
    expect_gathered(run, result);
    return sim_count().kernels - before;
}

START_TEST(small_copies_go_as_batches_until_the_gathering_kernel_has_loaded_aside)
{
    if (needs_simulator())
        return;
    int *data = rig_pinned(COUNT, 0), *result = rig_pinned(COUNT / 2, 0);
    spl_context *context = gpu_context();
    spl_run *run = rig_prepare(context, scattered_uploads(data, result), (spl_options){0});
    ck_assert_int_eq(count_gathers(run, result), 0);
    ck_assert_int_eq(sim_calls_of("cuMemcpyBatchAsync"), 1);
    await_gather_job(context);
    ck_assert_int_eq(sim_calls_of("cuLibraryLoadData"), 0); /* one launch does not earn it */
    rig_hold_background(true);
    for (int launch = 0; launch < 20; launch++)
        ck_assert_int_eq(count_gathers(run, result), 0);
    rig_hold_background(false);
    await_gather_job(context);
    ck_assert_int_eq(count_gathers(run, result), 1);
    ck_assert_int_eq(sim_calls_of("cuLibraryLoadData"), 1);
    ck_assert_int_eq(sim_calls_of("cuModuleLoadData"), 0); /* which would hold up every thread while it compiles */
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(result);
    gpu_free_pinned(data);
}
END_TEST

/* A passing lack of memory does not end gathering. Any other refusal does, and later plans do without. */
START_TEST(a_gathering_kernel_that_fails_to_load_costs_no_launch)
{
    if (needs_simulator())
        return;
    int *data = rig_pinned(COUNT, 0), *result = rig_pinned(COUNT / 2, 0);
    for (int passes = 0; passes < 2; passes++) {
        spl_context *context = gpu_context();
        sim_fail_call("cuLibraryLoadData", 1, passes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
        spl_run *run = rig_prepare(context, scattered_uploads(data, result), (spl_options){0});
        for (int launch = 0; launch < 40; launch++) {
            expect_gathered(run, result);
            await_gather_job(context);
        }
        ck_assert_int_eq(count_gathers(run, result), passes);
        spl_run_destroy(run);
        run = rig_prepare(context, scattered_uploads(data, result), (spl_options){0});
        ck_assert((spl_run_plan(run)->steps.at[0].method == SPLI_BY_GATHER) == passes);
        spl_run_destroy(run);
        spl_context_destroy(context);
    }
    gpu_free_pinned(result);
    gpu_free_pinned(data);
}
END_TEST

/* The test's own kernels are PTX too, so this one has none. */
START_TEST(small_copies_and_calibration_need_no_ptx_compiler)
{
    setenv("CUDA_DISABLE_PTX_JIT", "1", 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    const bool ran = ran_in_own_process(0);
    if (!ran) {
        int *data = rig_pinned(COUNT, 0), *result = rig_pinned(COUNT / 2, 0);
        spl_context *context = gpu_context();
        for (int calibrated = 0; calibrated < 2; calibrated++) {
            spl_run *run = rig_prepare(context, scattered_uploads(data, result), (spl_options){0});
            expect_gathered(run, result);
            spl_run_destroy(run);
            assert_ok(calibrated ? SPL_OK : spl_calibrate(context, NULL, NULL));
        }
        spl_context_destroy(context);
        gpu_free_pinned(result);
        gpu_free_pinned(data);
    }
    unsetenv("CUDA_CACHE_DISABLE");
    unsetenv("CUDA_DISABLE_PTX_JIT");
}
END_TEST

static spl_status prepare_on(void *device, size_t bytes, bool writes)
{
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .name = "x", .bytes = bytes, .device = device);
    const spl_region y = spl_buffer(graph, .bytes = 256);
    spl_fill(graph, y, 0);
    if (writes)
        spl_d2d(graph, spl_range(x, 0, 256), y);
    else
        spl_d2d(graph, y, spl_range(x, 0, 256));
    spl_run *run = NULL;
    const spl_status status = spl_prepare(context, graph, NULL, 0, &run);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    spl_context_destroy(context);
    return status;
}

static void expect_refusal(CUdeviceptr device, size_t bytes, bool writes, const char *part)
{
    ck_assert_int_eq(prepare_on(spli_pointer(device), bytes, writes), SPL_INVALID);
    assert_contains(spl_error(), "buffer 'x'");
    assert_contains(spl_error(), part);
}

START_TEST(virtual_memory_must_be_mapped_throughout_and_allow_the_access)
{
    const size_t granule = GRANULE;
    CUdeviceptr at = 0;
    assert_cuda(MemAddressReserve(&at, 8 * granule, 0, 0, 0));
    const CUmemAccess_flags access[] = {CU_MEM_ACCESS_FLAGS_PROT_READWRITE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
                                        CU_MEM_ACCESS_FLAGS_PROT_READ, CU_MEM_ACCESS_FLAGS_PROT_NONE};
    for (size_t i = 0; i < 4; i++)
        map(at + 2 * i * granule - (i ? granule : 0), access[i]); /* granules 0, 1, 3 and 5 */
    assert_ok(prepare_on(spli_pointer(at + 256), 2 * granule - 256, true));
    expect_refusal(at, 2 * granule + 1, false, "past the end");
    expect_refusal(at, 4 * granule, false, "past the end"); /* a hole */
    assert_ok(prepare_on(spli_pointer(at + 3 * granule), granule, false));
    expect_refusal(at + 3 * granule, granule, true, "read-only");
    expect_refusal(at + 5 * granule, granule, false, "reach");
    for (size_t i = 0; i < 4; i++)
        assert_cuda(MemUnmap(at + 2 * i * granule - (i ? granule : 0), granule));
    assert_cuda(MemAddressFree(at, 8 * granule));
}
END_TEST

static spl_graph *fill_part(CUdeviceptr at, int64_t bytes, spl_region *x)
{
    spl_graph *graph = spl_graph_create();
    *x = spl_buffer(graph, .bytes = 2 * (size_t)GRANULE, .device = spli_pointer(at));
    spl_fill(graph, spl_range(*x, 0, bytes), 1);
    return graph;
}

START_TEST(memory_that_is_partly_or_newly_read_only_is_refused_where_it_is_written)
{
    CUdeviceptr at = 0;
    spl_region x;
    spl_run *run = NULL;
    spl_context *context = gpu_context();
    assert_cuda(MemAddressReserve(&at, 2 * (size_t)GRANULE, 0, 0, 0));
    map(at, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    map(at + GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    run = rig_prepare(context, fill_part(at, GRANULE + 1, &x), (spl_options){0});
    const CUmemAccessDesc only_reading = {{.type = CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READ};
    assert_cuda(MemSetAccess(at + GRANULE, GRANULE, &only_reading, 1));
    assert_ok(spl_rebind(run, x, NULL, spli_pointer(at)));
    ck_assert_int_eq(spl_launch(run, NULL, NULL), SPL_INVALID);
    assert_contains(spl_error(), "read-only");
    spl_run_destroy(run);
    run = rig_prepare(context, fill_part(at, GRANULE, &x), (spl_options){0});
    rig_launch_and_wait(run);
    spl_run_destroy(run);
    spl_context_destroy(context);
    assert_cuda(MemUnmap(at, GRANULE));
    assert_cuda(MemUnmap(at + GRANULE, GRANULE));
    assert_cuda(MemAddressFree(at, 2 * (size_t)GRANULE));
}
END_TEST

START_TEST(a_buffer_that_runs_into_another_allocation_is_refused)
{
    char *a = gpu_alloc(BYTES), *b = gpu_alloc(BYTES);
    const CUdeviceptr low = (CUdeviceptr)(a < b ? a : b), high = (CUdeviceptr)(a < b ? b : a);
    expect_refusal(low, high - low + 1, false, "past the end");
    gpu_free(a);
    gpu_free(b);
}
END_TEST

START_TEST(registered_memory_that_the_gpu_sees_elsewhere_is_no_device_side)
{
    if (needs_simulator())
        return;
    assert_ok(prepare_on(obtain(REGISTERED, 0), BYTES, true));
    sim_set_attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 0);
    expect_refusal((CUdeviceptr)pages, BYTES, true, "cudaHostGetDevicePointer");
    give_back(REGISTERED, pages);
}
END_TEST

SUITE(a_replay_outlives_memory_that_is_freed_and_allocated_again,
      memory_that_only_kernels_reach_may_be_replaced_unasked, memory_that_is_registered_again_vouches_for_no_neighbour,
      plain_copies_notice_that_memory_is_no_longer_pinned_or_only_partly,
      small_copies_go_as_batches_until_the_gathering_kernel_has_loaded_aside,
      a_gathering_kernel_that_fails_to_load_costs_no_launch,
      memory_that_is_partly_or_newly_read_only_is_refused_where_it_is_written,
      merged_copies_notice_that_memory_is_no_longer_pinned, small_copies_and_calibration_need_no_ptx_compiler,
      virtual_memory_must_be_mapped_throughout_and_allow_the_access,
      a_buffer_that_runs_into_another_allocation_is_refused,
      registered_memory_that_the_gpu_sees_elsewhere_is_no_device_side)
