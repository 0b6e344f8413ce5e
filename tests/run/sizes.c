/* Sizes at the extremes: nothing, more than 32 bits, and more than the budget. */
#include <stdlib.h>
#include <sys/mman.h>

#include "run/common.h"

static const int64_t four_gib = (int64_t)1 << 32;
enum { TAIL_BYTES = 4096 };

static int count_call(const spl_frame *frame)
{
    ++*(int *)frame->user;
    return 0;
}

START_TEST(empty_work_succeeds_and_runs_nothing)
{
    spl_context *context = gpu_context();
    const sim_counts before = sim_count();
    run_once(context, spl_graph_create(), (spl_options){0});
    run_once(context, doubling_graph(NULL, 0), (spl_options){.tiles = 4});

    int calls = 0, untouched = 5;
    spl_graph *graph = spl_graph_create();
    const spl_region none = spl_range(spl_buffer(graph, .bytes = 4, .host = &untouched), 4, 0);
    const spl_kernel_desc no_blocks = {.fn = gpu_fn(&kernel_store), .grid = spl_dim1(0), .block = spl_dim1(1)};
    spl_fill(graph, none, 1);
    spl_d2d(graph, none, none);
    spl_d2h(graph, none);
    spl_kernel(graph, no_blocks, spl_out(none), spl_int(1), spl_int(0));
    spl_call(graph, SPL_CALLBACK(count_call, .user = &calls, .loop = spl_items(0)));
    spl_host(graph, SPL_CALLBACK(count_call, .user = &calls, .loop = spl_items(0)));
    run_once(context, graph, (spl_options){0});
    ck_assert_int_eq(calls, 0);
    ck_assert_int_eq(untouched, 5);
    const sim_counts after = sim_count();
    ck_assert_int_eq(after.kernels + after.copies + after.fills, before.kernels + before.copies + before.fills);
    spl_context_destroy(context);
}
END_TEST

/* Fills `first` onwards with 1, and the last bytes with 2; copies that to a second buffer, and downloads it. */
static void move_far_bytes(int64_t first)
{
    const size_t bytes = (size_t)four_gib + TAIL_BYTES;
    unsigned char *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(host != MAP_FAILED);
    (void)madvise(host, bytes, MADV_HUGEPAGE);
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    const spl_region a = spl_buffer(graph, .bytes = bytes, .flags = SPL_FIXED);
    const spl_region b = spl_buffer(graph, .bytes = bytes, .host = host);
    const int64_t moved = (int64_t)bytes - first;
    spl_fill(graph, spl_range(a, first, moved), 1);
    spl_fill(graph, spl_range(a, four_gib + 100, TAIL_BYTES - 100), 2);
    spl_d2d(graph, spl_range(b, first, moved), spl_range(a, first, moved));
    spl_d2h(graph, spl_range(b, first, moved));
    spl_run *run = prepare_with(context, graph, (spl_options){0});
    ck_assert_uint_ge(spl_plan_device_bytes(spl_run_plan(run)), bytes + (size_t)moved);
    launch_and_wait(run);
    ck_assert_int_eq(host[100], first == 0);
    ck_assert(host[first] == 1 && host[four_gib - 1] == 1 && host[four_gib + 99] == 1);
    ck_assert(host[four_gib + 100] == 2 && host[bytes - 1] == 2);
    spl_run_destroy(run);
    spl_context_destroy(context);
    ck_assert_int_eq(munmap(host, bytes), 0);
}

START_TEST(a_range_can_lie_across_the_four_gib_mark)
{
    move_far_bytes(four_gib - TAIL_BYTES);
}
END_TEST

START_TEST(one_fill_or_copy_can_have_more_than_four_gib)
{
    if (!needs_real_gpu())
        move_far_bytes(0);
}
END_TEST

static spl_graph *counting_graph(const sim_kernel *kernel, int64_t items, unsigned long long *totals)
{
    spl_graph *graph = spl_graph_create();
    const spl_region t = spl_buffer(graph, .bytes = 2 * sizeof *totals, .host = totals);
    const spl_kernel_desc desc = {
        .fn = gpu_fn(kernel), .block = spl_dim1(1), .loop = spl_items(items), .items_per_block = 1 << 24};
    spl_fill(graph, t, 0);
    spl_kernel(graph, desc, spl_tile_first(), spl_tile_items(), spl_accum(t));
    spl_d2h(graph, t);
    return graph;
}

START_TEST(a_tile_that_does_not_fit_an_int_parameter_is_refused)
{
    const int64_t items = four_gib / 2 + 1;
    spl_context *context = gpu_context();
    unsigned long long totals[2] = {0};
    for (size_t tiles = 1; tiles <= 8; tiles += 7) {
        spl_graph *graph = counting_graph(&count_items, items, totals);
        spl_run *run = NULL;
        const spl_options options = {.tiles = tiles};
        ck_assert_int_eq(spl_prepare(context, graph, &options, sizeof options, &run), SPL_INVALID);
        assert_contains(spl_error(), "count_items");
        assert_contains(spl_error(), "size_t");
        spl_graph_destroy(graph);
        run_once(context, counting_graph(&count_many_items, items, totals), options);
        ck_assert(totals[0] == (unsigned long long)items && totals[1] == 0);
    }
    run_once(context, counting_graph(&count_items, items - 1, totals), (spl_options){.tiles = 2});
    ck_assert(totals[0] == (unsigned long long)items - 1 && totals[1] == 0);
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_task_that_cannot_fit_the_budget_is_refused_with_its_need)
{
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    const spl_region in = spl_buffer(graph, .bytes = 60 << 20), out = spl_buffer(graph, .bytes = 60 << 20);
    spl_fill(graph, in, 0);
    spl_kernel(graph, (ONE_THREAD(sum_ints, .name = "glutton")), spl_in(in), spl_size(1), spl_out(out));
    spl_run *run = NULL;
    const spl_options options = {.memory_bytes = 100 << 20};
    ck_assert_int_eq(spl_prepare(context, graph, &options, sizeof options, &run), SPL_NO_MEMORY);
    ck_assert_ptr_null(run);
    assert_contains(spl_error(), "glutton");
    assert_contains(spl_error(), "125829120");
    assert_contains(spl_error(), "104857600");
    spl_graph_destroy(graph);
    spl_context_destroy(context);
}
END_TEST

/* A driver refuses a copy that spans two registrations, however close they lie. */
START_TEST(buffers_in_adjacent_or_partial_registrations_move_rightly)
{
    enum { PART = 1 << 16, INTS = 3 * PART / 4, PIECE = 256 };
    spl_context *context = gpu_context();
    int *host = aligned_alloc(PART, 3 * PART);
    assert_cuda(MemHostRegister(host, PART, 0));
    assert_cuda(MemHostRegister(host + INTS / 3, PART, 0));
    count_from(host, INTS, 0);
    run_once(context, doubling_graph(host, INTS), (spl_options){0});
    assert_sequence(host, INTS, 0, 2);

    spl_graph *graph = spl_graph_create();
    const spl_region all = spl_buffer(graph, .bytes = 3 * PART);
    spl_region parts[3];
    for (int i = 0; i < 3; i++) {
        parts[i] = spl_buffer(graph, .bytes = PART, .host = host + i * INTS / 3);
        for (int at = 0; at < PART; at += PIECE)
            spl_upload(graph, spl_range(all, i * PART + at, PIECE), spl_range(parts[i], at, PIECE));
    }
    add_scale(graph, all, all, spl_int(3), spl_int(1));
    for (int i = 0; i < 3; i++)
        spl_download(graph, parts[i], spl_range(all, i * PART, PART));
    run_once(context, graph, (spl_options){0});
    assert_sequence(host, INTS, 1, 6);
    assert_cuda(MemHostUnregister(host));
    assert_cuda(MemHostUnregister(host + INTS / 3));
    free(host);
    spl_context_destroy(context);
}
END_TEST

SUITE(empty_work_succeeds_and_runs_nothing, a_range_can_lie_across_the_four_gib_mark,
      one_fill_or_copy_can_have_more_than_four_gib, a_tile_that_does_not_fit_an_int_parameter_is_refused,
      a_task_that_cannot_fit_the_budget_is_refused_with_its_need,
      buffers_in_adjacent_or_partial_registrations_move_rightly)
