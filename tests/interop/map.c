/* The graph of the PyTorch extension, with the test in PyTorch's place. */
#include "pytorch/map.h"

#include <stdlib.h>

#include "support/gpu.h"

extern const sim_kernel kernel_difference;

enum { COUNT = 1000, BYTES = COUNT * sizeof(float) };

/* The inputs arrive through the stream and the result leaves through it, with no wait in between. */
static void apply_and_check(map *m, const map_array *arrays, CUstream stream, float *const pinned[MAP_ARRAYS], int base)
{
    for (int i = 0; i < COUNT; i++) {
        pinned[MAP_X][i] = (float)(base + 3 * i);
        pinned[MAP_Y][i] = (float)i;
    }
    for (int a = MAP_X; a <= MAP_Y; a++)
        if (arrays[a].on_gpu)
            assert_cuda(MemcpyHtoDAsync((CUdeviceptr)arrays[a].data, pinned[a], BYTES, stream));
        else
            memcpy(arrays[a].data, pinned[a], BYTES);
    assert_ok(map_apply(m, arrays, stream));
    if (arrays[MAP_OUT].on_gpu)
        assert_cuda(MemcpyDtoHAsync(pinned[MAP_OUT], (CUdeviceptr)arrays[MAP_OUT].data, BYTES, stream));
    else
        memcpy(pinned[MAP_OUT], arrays[MAP_OUT].data, BYTES);
    assert_cuda(StreamSynchronize(stream));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += (int)pinned[MAP_OUT][i] != base + 2 * i;
    ck_assert_int_eq(wrong, 0);
}

static void try_sides(spl_context *context, CUstream stream, float *const pinned[MAP_ARRAYS], unsigned on_gpu)
{
    map_array arrays[2][MAP_ARRAYS];
    for (unsigned i = 0; i < 2 * MAP_ARRAYS; i++) {
        const bool gpu = on_gpu >> (i % MAP_ARRAYS) & 1U;
        arrays[i / MAP_ARRAYS][i % MAP_ARRAYS] = (map_array){gpu ? gpu_alloc(BYTES) : malloc(BYTES), gpu};
    }
    map *m = map_create(context, sim_library_kernel(&kernel_difference), COUNT, arrays[0]);
    ck_assert_msg(m, "%s", spl_error());
    for (int call = 0; call < 3; call++)
        apply_and_check(m, arrays[call % 2], stream, pinned, 100 * (int)on_gpu + call);
    map_destroy(m);
    for (unsigned i = 0; i < 2 * MAP_ARRAYS; i++) {
        const map_array array = arrays[i / MAP_ARRAYS][i % MAP_ARRAYS];
        (array.on_gpu ? gpu_free : free)(array.data);
    }
}

START_TEST(a_map_keeps_the_callers_stream_order_wherever_its_arrays_lie)
{
    if (needs_simulator())
        return;
    spl_context *context = map_open(0);
    ck_assert_msg(context, "%s", spl_error());
    CUstream stream;
    assert_cuda(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    float *const pinned[MAP_ARRAYS] = {gpu_alloc_pinned(BYTES), gpu_alloc_pinned(BYTES), gpu_alloc_pinned(BYTES)};
    for (unsigned on_gpu = 0; on_gpu < 1U << MAP_ARRAYS; on_gpu++)
        try_sides(context, stream, pinned, on_gpu);
    for (int a = 0; a < MAP_ARRAYS; a++)
        gpu_free_pinned(pinned[a]);
    assert_cuda(StreamDestroy(stream));
    spl_context_destroy(context);
}
END_TEST

SUITE(a_map_keeps_the_callers_stream_order_wherever_its_arrays_lie)
