/* Orders that other schedulers have been known to lose. */
#include "run/common.h"

enum { DRIVER_SEEDS = 16 };

START_TEST(quadrants_overlap_in_time_and_a_band_across_them_follows_all_four)
{
    enum { SIDE = 32, HALF = SIDE / 2, PITCH = SIDE * 4, BAND_START = (HALF - 2) * SIDE, BAND_INTS = 4 * SIDE };
    spl_context *context = gpu_context();
    int *matrix = gpu_alloc_pinned((SIDE * SIDE + 1) * sizeof(int)), *sum = matrix + SIDE * SIDE;
    spl_graph *graph = spl_graph_create();
    const spl_region m = spl_buffer(graph, .bytes = SIDE * PITCH, .host = matrix);
    const spl_region s = spl_buffer(graph, .bytes = 4, .host = sum);
    const spl_kernel_desc update = {
        .fn = gpu_fn(&update_rect), .grid = spl_dim1(HALF), .block = spl_dim1(HALF), .cost = {.us = 1000, .sms = 8}};
    spl_h2d(graph, m);
    for (int q = 0; q < 4; q++)
        spl_kernel(graph, update,
                   spl_inout(spl_rect(m, q / 2 * HALF * PITCH + q % 2 * HALF * 4, HALF * 4, HALF, PITCH)),
                   spl_size(PITCH), spl_int(q));
    spl_kernel(graph, (ONE_THREAD(sum_ints, .cost.us = 1)), spl_in(spl_range(m, BAND_START * 4, BAND_INTS * 4)),
               spl_size(BAND_INTS), spl_out(s));
    spl_d2h(graph, m);
    spl_d2h(graph, s);
    spl_run *run = prepare_with(context, graph, (spl_options){0});
    ck_assert_double_lt(spl_plan_makespan_us(spl_run_plan(run)), 2000);
    for (int seed = 0; seed < DRIVER_SEEDS; seed++) {
        sim_seed((uint64_t)seed);
        count_from(matrix, SIDE * SIDE, seed);
        launch_and_wait(run);
        int expected[SIDE * SIDE], band = 0;
        for (int i = 0; i < SIDE * SIDE; i++) {
            expected[i] = 2 * (seed + i) + i / SIDE / HALF * 2 + i % SIDE / HALF;
            band += i >= BAND_START && i < BAND_START + BAND_INTS ? expected[i] : 0;
        }
        ck_assert(memcmp(matrix, expected, sizeof expected) == 0);
        ck_assert_int_eq(*sum, band);
    }
    spl_run_destroy(run);
    gpu_free_pinned(matrix);
    spl_context_destroy(context);
}
END_TEST

static spl_graph *hidden_handover(const int *value, int *seen, bool as_loops)
{
    spl_graph *graph = spl_graph_create();
    spl_region own = spl_buffer(graph, .bytes = HIDDEN_ITEMS * 4);
    const spl_region result = spl_buffer(graph, .bytes = HIDDEN_ITEMS * 4, .host = seen);
    spl_kernel_desc desc = {.fn = gpu_fn(&set_hidden), .block = spl_dim1(4)};
    if (as_loops)
        desc.loop = spl_items(HIDDEN_ITEMS);
    else
        desc.grid = spl_dim1(HIDDEN_ITEMS / 4);
    const spl_arg first = as_loops ? spl_tile_first() : spl_size(0);
    const spl_task sets =
        spl_kernel(graph, desc, first, spl_value_at(value, sizeof *value), spl_out(as_loops ? spl_each(own, 4) : own));
    desc.fn = gpu_fn(&get_hidden);
    spl_after(graph, spl_kernel(graph, desc, first, spl_out(as_loops ? spl_each(result, 4) : result)), sets);
    spl_d2h(graph, result);
    return graph;
}

START_TEST(an_explicit_order_survives_every_option_and_replay)
{
    spl_context *context = gpu_context();
    int *seen = gpu_alloc_pinned(HIDDEN_ITEMS * sizeof(int)), value = 0;
    for (size_t i = 0; i < 2 * 3 * 3 * 3; i++) {
        const spl_options options = {.order = i / 2 % 3, .streams = i / 6 % 3 * 2, .tiles = i / 18 * 3};
        spl_run *run = prepare_with(context, hidden_handover(&value, seen, i % 2), options);
        for (int launch = 0; launch < 4; launch++) {
            sim_seed((uint64_t)++value);
            launch_and_wait(run);
            assert_sequence(seen, HIDDEN_ITEMS, value, 0);
        }
        spl_run_destroy(run);
    }
    gpu_free_pinned(seen);
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_buffer_takes_the_place_of_another_only_after_its_download)
{
    enum { COUNT = 16000000 };
    spl_context *context = gpu_context();
    int *host = gpu_alloc_pinned(2 * COUNT * sizeof(int));
    spl_graph *graph = spl_graph_create();
    for (int i = 0; i < 2; i++) {
        const spl_region x = spl_buffer(graph, .bytes = COUNT * sizeof(int), .host = host + i * COUNT);
        const spl_kernel_desc desc = {.fn = gpu_fn(&paint), .grid = spl_dim1(256), .block = spl_dim1(256)};
        spl_kernel(graph, desc, spl_out(x), spl_size(COUNT), spl_int(i * COUNT));
        spl_d2h(graph, x);
    }
    spl_run *run = prepare_with(context, graph, (spl_options){.memory_bytes = 100000000});
    ck_assert_uint_le(spl_plan_device_bytes(spl_run_plan(run)), 100000000);
    launch_and_wait(run);
    assert_sequence(host, 2 * COUNT, 0, 1);
    spl_run_destroy(run);
    gpu_free_pinned(host);
    spl_context_destroy(context);
}
END_TEST

static void follow_and_join(spl_context *context, CUstream stream, int value)
{
    int *device = gpu_alloc(8), *host = gpu_alloc_pinned(4);
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 8, .device = device);
    add_scale(graph, spl_range(x, 4, 4), spl_range(x, 0, 4), spl_int(3), spl_int(0));
    spl_run *run = NULL;
    if (stream)
        assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    ck_assert_int_eq(gpu_launch(&kernel_store, 1, 1, stream, (void *[]){(void *)&device, &value, &(int){5000}}), 0);
    assert_ok(stream ? spl_launch(run, stream, NULL) : spl_submit(context, graph, &run));
    assert_ok(spl_join(run, stream));
    assert_cuda(MemcpyAsync((CUdeviceptr)host, (CUdeviceptr)(device + 1), 4, stream));
    assert_cuda(StreamSynchronize(stream));
    ck_assert_int_eq(*host, 3 * value);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    gpu_free(device);
    gpu_free_pinned(host);
}

START_TEST(a_run_follows_and_joins_either_default_stream)
{
    spl_context *context = gpu_context();
    for (int seed = 0; seed < DRIVER_SEEDS; seed++) {
        sim_seed((uint64_t)seed / 2);
        follow_and_join(context, seed % 2 ? CU_STREAM_PER_THREAD : NULL, 100 + seed);
    }
    spl_context_destroy(context);
}
END_TEST

static spl_graph *growing_prefixes(int *host, int count)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = (size_t)count * 4, .host = host, .flags = SPL_PINNED);
    const spl_kernel_desc desc = ONE_THREAD(extend_prefix, .cost = {.us = 10, .sms = 1});
    for (int i = 0; i < count; i++)
        spl_kernel(graph, desc, spl_in(spl_range(x, 0, 4 * i)), spl_int(i), spl_out(spl_range(x, 4 * i, 4)));
    spl_d2h(graph, x);
    return graph;
}

/* An edge from each writer to each reader would be five billion for the longer one. */
START_TEST(tasks_that_read_all_earlier_results_form_a_chain)
{
    spl_context *context = gpu_context();
    for (int count = 10000; count <= 100000; count *= 10) {
        int *host = gpu_alloc_pinned((size_t)count * sizeof(int));
        spl_run *run = prepare_with(context, growing_prefixes(host, count), (spl_options){0});
        ck_assert_double_ge(spl_plan_lower_bound_us(spl_run_plan(run)), 10.0 * count);
        launch_and_wait(run);
        assert_sequence(host, (size_t)count, 1, 1);
        spl_run_destroy(run);
        gpu_free_pinned(host);
    }
    spl_context_destroy(context);
}
END_TEST

typedef struct {
    int *cells; /* on the device, one for each stream index */
    int64_t count;
} workspaces;

/* Like a library's product, it passes its result through the workspace of its stream. */
static int multiply_in_workspace(const spl_frame *frame)
{
    const workspaces *pool = frame->user;
    if (frame->stream_index < 0 || frame->stream_index >= pool->count)
        return 1;
    int *cell = pool->cells + frame->stream_index, product = *(int *)frame->args[0] * *(int *)frame->args[1];
    return gpu_launch(&kernel_store, 1, 1, frame->stream, (void *[]){(void *)&cell, &product, &(int){0}}) ||
           gpu_launch(&kernel_store, 1, 1, frame->stream, (void *[]){(void *)&cell, &product, &(int){200}}) ||
           gpu_driver()->MemcpyAsync((CUdeviceptr)frame->args[2], (CUdeviceptr)cell, 4, frame->stream);
}

static spl_run *two_products(spl_context *context, workspaces *pool, const int *factor, int *results)
{
    spl_graph *graph = spl_graph_create();
    for (int i = 0; i < 2; i++) {
        const spl_region result = spl_buffer(graph, .bytes = 4, .host = &results[i]);
        spl_call(graph, SPL_CALLBACK(multiply_in_workspace, .user = pool, .cost = {.us = 200, .sms = 1}),
                 spl_value_at(factor, sizeof *factor), spl_int(i + 1), spl_out(result));
        spl_d2h(graph, result);
    }
    return prepare_with(context, graph, (spl_options){0});
}

START_TEST(calls_that_may_overlap_never_share_a_stream_index)
{
    spl_context *context = gpu_context();
    workspaces pool = {.count = spl_context_streams(context)};
    pool.cells = gpu_alloc((size_t)pool.count * sizeof(int));
    int *results = gpu_alloc_pinned(4 * sizeof(int)), factors[2];
    spl_run *first = two_products(context, &pool, &factors[0], results);
    spl_run *second = two_products(context, &pool, &factors[1], results + 2);
    for (int seed = 0; seed < DRIVER_SEEDS; seed++) {
        sim_seed((uint64_t)seed);
        factors[0] = 10 + seed;
        factors[1] = 1000 + seed;
        assert_ok(spl_launch(first, NULL, NULL));
        launch_and_wait(second);
        assert_ok(spl_wait(first));
        assert_sequence(results, 2, factors[0], factors[0]);
        assert_sequence(results + 2, 2, factors[1], factors[1]);
    }
    spl_run_destroy(first);
    factors[1] = 7;
    launch_and_wait(second);
    assert_sequence(results + 2, 2, 7, 7);
    spl_run_destroy(second);
    gpu_free(pool.cells);
    gpu_free_pinned(results);
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_launch_loads_no_kernel_and_so_returns_behind_a_spinning_one)
{
    spl_context *context = gpu_context();
    int *cells = memset(gpu_alloc_pinned(8), 0, 8);
    CUstream stream;
    assert_cuda(StreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 4, .host = &cells[1]);
    spl_kernel(graph, (ONE_THREAD(never_run_before, .name = "new")), spl_out(x));
    spl_d2h(graph, x);
    spl_run *run = prepare_with(context, graph, (spl_options){0});
    ck_assert_int_eq(gpu_launch(&kernel_gate, 1, 1, stream, (void *[]){(void *)&cells}), CUDA_SUCCESS);
    const int64_t late_loads = sim_count().late_loads;
    assert_ok(spl_launch(run, stream, NULL));
    ck_assert_int_eq(sim_count().late_loads, late_loads);
    ck_assert_int_eq(spl_wait_for(run, 0, NULL, 0), SPL_TIMEOUT);
    gpu_open_gate(cells);
    assert_ok(spl_wait(run));
    ck_assert_int_eq(cells[1], 12);
    spl_run_destroy(run);
    assert_cuda(StreamDestroy(stream));
    gpu_free_pinned(cells);
    spl_context_destroy(context);
}
END_TEST

SUITE(quadrants_overlap_in_time_and_a_band_across_them_follows_all_four,
      an_explicit_order_survives_every_option_and_replay, a_buffer_takes_the_place_of_another_only_after_its_download,
      a_run_follows_and_joins_either_default_stream, tasks_that_read_all_earlier_results_form_a_chain,
      calls_that_may_overlap_never_share_a_stream_index, a_launch_loads_no_kernel_and_so_returns_behind_a_spinning_one)
