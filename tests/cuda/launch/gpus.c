/* Launches on two GPUs. */
#include <math.h>
#include <stdlib.h>

#include "cuda/pairs.h"
#include "cuda/run.h"

enum { COUNT = 4096, BYTES = COUNT * sizeof(int), DELAY_US = 3000 };

static size_t steps_of_kind(const spl_run *run, spli_step_kind kind)
{
    const spl_plan *plan = run->executable->plan;
    size_t count = 0;
    for (size_t s = 0; s < plan->steps.count; s++)
        count += plan->steps.at[s].kind == kind;
    return count;
}

/* to = 6 * from + 5, by way of both GPUs. */
static spl_graph *relay(const int *from, int *to, spl_task *download)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, from, COUNT), z = rig_ints(graph, to, COUNT);
    const spl_region y = spl_buffer(graph, .bytes = BYTES);
    spl_h2d(graph, x);
    pair_scale(graph, 0, x, y, 2, 1);
    pair_scale(graph, 1, y, z, 3, 2);
    const spl_task last = spl_d2h(graph, z);
    if (download)
        *download = last;
    return graph;
}

static void check_relays(spl_context *context)
{
    static int pageable[2][COUNT];
    int *pinned[] = {rig_pinned(COUNT, 0), rig_pinned(COUNT, 0)};
    rig_count_up(pageable[0], COUNT, 0);
    for (size_t way = 0; way < 8; way++) {
        int *to = way % 2 ? pageable[1] : pinned[1];
        spl_task download;
        memset(to, 0, BYTES);
        sim_seed(way);
        spl_graph *graph = relay(way % 2 ? pageable[0] : pinned[0], to, &download);
        spl_run *run =
            rig_prepare(context, graph, (spl_options){.tiles = 3, .depth = 1 + way / 2 % 2, .priority = way / 4});
        ck_assert((steps_of_kind(run, SPLI_STEP_PEER) > 0) == (spl_context_machine(context)->peer.gb_per_s > 0));
        assert_ok(spl_launch(run, NULL, NULL));
        assert_ok(spl_wait_for(run, 0, &download, INFINITY));
        rig_expect(to, COUNT, 0, 6, 5);
        for (int launch = 0; launch < 3; launch++)
            assert_ok(spl_launch(run, NULL, NULL));
        assert_ok(spl_wait(run));
        rig_expect(to, COUNT, 0, 6, 5);
        spl_run_destroy(run);
    }
    gpu_free_pinned(pinned[0]);
    gpu_free_pinned(pinned[1]);
}

START_TEST(bytes_go_from_gpu_to_gpu_pinned_or_staged_at_any_depth_and_priority)
{
    const sim_counts before = sim_count();
    with_each_pair(check_relays);
    ck_assert_int_eq(sim_count().remote_accesses + sim_count().relayed_bytes + sim_count().foreign_copies,
                     before.remote_accesses + before.relayed_bytes + before.foreign_copies);
    ck_assert(gpu_is_real() || sim_count().peer_bytes > before.peer_bytes);
}
END_TEST

typedef struct {
    int64_t bytes, rows, planes, pitch[2], plane_pitch[2];
} shape;

static void copy_on(int device, void *to, const void *from)
{
    gpu_enter(device);
    assert_cuda(MemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, BYTES, NULL));
    assert_cuda(StreamSynchronize(NULL));
    gpu_leave();
}

static void copy_shape(spl_context *context, unsigned char *const memory[2], const shape *s)
{
    static unsigned char source[BYTES], expected[BYTES], found[BYTES];
    for (size_t i = 0; i < BYTES; i++)
        source[i] = (unsigned char)(1 + i % 251);
    memset(expected, 0, BYTES);
    copy_on(0, memory[0], source);
    copy_on(pair_device(context, 1), memory[1], expected);
    for (int64_t row = 0; row < s->rows * s->planes; row++)
        memcpy(expected + 5 + row / s->rows * s->plane_pitch[1] + row % s->rows * s->pitch[1],
               source + 5 + row / s->rows * s->plane_pitch[0] + row % s->rows * s->pitch[0], (size_t)s->bytes);
    spl_graph *graph = spl_graph_create();
    spl_region ends[2];
    for (int g = 0; g < 2; g++) {
        const spl_region all = spl_buffer(graph, .bytes = BYTES, .device = memory[g], .gpu = spl_on_gpu(g));
        ends[g] = spl_box(spl_rect(all, 5, s->bytes, s->rows, s->pitch[g]), s->planes, s->plane_pitch[g]);
    }
    spl_d2d(graph, ends[1], ends[0]);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    rig_launch_and_wait(run);
    spl_run_destroy(run);
    copy_on(pair_device(context, 1), found, memory[1]);
    ck_assert_mem_eq(found, expected, BYTES);
}

/* CUDA's own memory, then a pool's, which peer access does not cover, and then managed memory. */
static unsigned char *allocate(const spl_context *context, int gpu, int kind)
{
    CUdeviceptr at = 0;
    gpu_enter(pair_device(context, gpu));
    if (kind == 1 && !gpu_is_split())
        assert_cuda(MemAllocAsync(&at, BYTES, NULL));
    else if (kind == 2)
        assert_cuda(MemAllocManaged(&at, BYTES, CU_MEM_ATTACH_GLOBAL));
    else
        assert_cuda(MemAlloc(&at, BYTES));
    assert_cuda(StreamSynchronize(NULL));
    gpu_leave();
    return spli_pointer(at);
}

static void check_shapes(spl_context *context)
{
    static const shape shapes[] = {{1000, 1, 1, {1000, 1000}, {1000, 1000}},
                                   {30, 7, 1, {64, 33}, {448, 231}},
                                   {30, 7, 3, {64, 40}, {512, 400}},
                                   {30, 7, 3, {64, 40}, {501, 333}}};
    for (int way = 0; way < 4; way++) {
        if (way == 3) /* the rows go one by one */
            context->gpus[0].device.max_pitch = 50;
        unsigned char *const memory[] = {allocate(context, 0, way), allocate(context, 1, way)};
        for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++)
            copy_shape(context, memory, &shapes[s]);
        gpu_free(memory[0]);
        gpu_free(memory[1]);
    }
}

START_TEST(ranges_rectangles_and_boxes_are_copied_between_gpus_and_leave_the_gaps)
{
    with_each_pair(check_shapes);
}
END_TEST

static void check_gathering(spl_context *context)
{
    enum { COPIES = 512, INTS = 4 };
    int *from = rig_pinned(2 * (size_t)COPIES * INTS, 0), *to = rig_pinned((size_t)COPIES * INTS, 0);
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, from, 2 * (size_t)COPIES * INTS),
                     y = rig_ints(graph, to, (size_t)COPIES * INTS);
    const int64_t bytes = INTS * sizeof(int);
    for (int64_t c = 0; c < COPIES; c++)
        spl_upload(graph, spl_range(y, c * bytes, bytes), spl_range(x, 2 * c * bytes, bytes));
    spl_kernel_desc whole = pair_kernel(&kernel_scale, 1);
    whole.grid = spl_dim1(COPIES);
    whole.block = spl_dim1(INTS);
    spl_kernel(graph, whole, spl_size((size_t)COPIES * INTS), spl_int(1), spl_int(7), spl_in(y), spl_inout(y));
    spl_d2h(graph, y);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    ck_assert(spli_has_gpu(run->executable->gathering_gpus, 1));
    assert_ok(spl_measure(run));
    ck_assert_ptr_nonnull(context->gpus[1].gather);
    for (int c = 0; c < COPIES; c++)
        rig_expect(to + (ptrdiff_t)c * INTS, INTS, 2 * c * INTS, 1, 7);
    spl_run_destroy(run);
    gpu_free_pinned(from);
    gpu_free_pinned(to);
}

START_TEST(a_further_gpu_gathers_into_its_own_arena)
{
    with_each_pair(check_gathering);
}
END_TEST

static void check_bundles(spl_context *context)
{
    enum { LINKS = 300, INTS = 8 };
    int *data[] = {rig_pinned(INTS, 0), rig_pinned(INTS, 0)};
    spl_graph *graph = spl_graph_create();
    for (int gpu = 0; gpu < 2; gpu++) {
        const spl_region x = rig_ints(graph, data[gpu], INTS);
        spl_h2d(graph, x);
        for (int link = 0; link < LINKS; link++)
            pair_scale(graph, gpu, x, x, -1, link * (1 + gpu));
        spl_d2h(graph, x);
    }
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    const int64_t before = sim_count().graph_launches;
    ck_assert(spl_run_plan(run)->recipe.issuing.bundled);
    rig_launch_and_wait(run);
    ck_assert(gpu_is_real() || sim_count().graph_launches - before > LINKS / SPLI_BUNDLE_KERNELS);
    spl_run_destroy(run);
    for (int gpu = 0; gpu < 2; gpu++) {
        rig_expect(data[gpu], INTS, 0, 1, LINKS / 2 * (1 + gpu));
        gpu_free_pinned(data[gpu]);
    }
}

START_TEST(each_gpu_bundles_its_own_kernels)
{
    with_each_pair(check_bundles);
}
END_TEST

typedef struct {
    spl_frame frame;
    CUcontext current, of_stream;
} sighting;

static int look_around(const spl_frame *frame)
{
    sighting *seen = frame->user;
    seen->frame = *frame;
    if (frame->stream && gpu_driver()->StreamGetCtx(frame->stream, &seen->of_stream))
        return 1;
    return gpu_driver()->CtxGetCurrent(&seen->current) || gpu_driver()->CtxSetCurrent(NULL);
}

static void check_frames(spl_context *context)
{
    sighting seen[5] = {0};
    spl_graph *graph = spl_graph_create();
    for (size_t c = 0; c < 4; c++)
        spl_call(graph, SPL_CALLBACK(look_around, .user = &seen[c], .queue = c / 2, .gpu = spl_on_gpu(c % 2)));
    spl_host(graph, SPL_CALLBACK(look_around, .user = &seen[4]));
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    rig_launch_and_wait(run);
    spl_run_destroy(run);
    for (int c = 0; c < 5; c++) {
        ck_assert_int_eq(seen[c].frame.gpu, c % 2);
        ck_assert_int_eq(seen[c].frame.device, pair_device(context, c % 2));
        ck_assert_ptr_eq(seen[c].current, gpu_primary_context(pair_device(context, c % 2)));
        ck_assert(c == 4 || seen[c].of_stream == seen[c].current);
        ck_assert_int_lt(seen[c].frame.stream_index, spl_context_streams(context));
        for (int other = 0; other < c && c < 4; other++)
            ck_assert_int_ne(seen[c].frame.stream_index, seen[other].frame.stream_index);
    }
}

START_TEST(a_call_has_its_gpu_current_and_a_stream_index_of_its_own)
{
    with_each_pair(check_frames);
}
END_TEST

static CUresult store_late(CUstream stream, int device, int *to, int value, int delay_us)
{
    void *params[] = {(void *)&to, &value, &delay_us};
    return gpu_driver()->LaunchKernel(gpu_function_on(&kernel_store, device), 1, 1, 1, 1, 1, 1, 0, stream, params,
                                      NULL);
}

/* The first GPU's is slow. */
static int store_gpu(const spl_frame *frame)
{
    return (int)store_late(frame->stream, (int)frame->device, frame->user, (int)frame->gpu, frame->gpu ? 0 : DELAY_US);
}

static void check_queue(spl_context *context)
{
    int *last = rig_pinned(1, -1);
    spl_run *runs[2];
    for (int gpu = 0; gpu < 2; gpu++) {
        spl_graph *graph = spl_graph_create();
        spl_call(graph, SPL_CALLBACK(store_gpu, .user = last, .queue = 3, .gpu = spl_on_gpu(gpu)));
        runs[gpu] = rig_prepare(context, graph, (spl_options){0});
    }
    for (int first = 0; first < 2; first++) {
        assert_ok(spl_launch(runs[first], SPL_NO_STREAM, NULL));
        assert_ok(spl_launch(runs[1 - first], SPL_NO_STREAM, NULL));
        assert_ok(spl_wait(runs[1 - first]));
        assert_ok(spl_wait(runs[first]));
        ck_assert_int_eq(*last, 1 - first);
    }
    spl_run_destroy(runs[0]);
    spl_run_destroy(runs[1]);
    gpu_free_pinned(last);
}

START_TEST(a_queue_keeps_its_order_across_gpus_and_runs)
{
    with_each_pair(check_queue);
}
END_TEST

/* Work on the second GPU's stream writes the input, and copies the output. */
static void run_between(spl_context *context, CUstream stream, bool is_submit, int *from, int *to)
{
    const int device = pair_device(context, 1);
    int *copy = rig_pinned(1, 0);
    spl_run *run = NULL;
    spl_graph *graph = relay(from, to, NULL);
    *from = *to = 0;
    if (!is_submit)
        assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    gpu_enter(device);
    ck_assert_int_eq(store_late(stream, device, from, 10, DELAY_US), CUDA_SUCCESS);
    assert_ok(is_submit ? spl_submit(context, graph, &run) : spl_launch(run, stream, NULL));
    assert_ok(spl_join(run, stream));
    assert_cuda(MemcpyAsync((CUdeviceptr)copy, (CUdeviceptr)to, sizeof *to, stream));
    assert_cuda(StreamSynchronize(stream));
    gpu_leave();
    ck_assert_int_eq(*copy, 65);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    gpu_free_pinned(copy);
}

static void check_streams(spl_context *context)
{
    int *from = rig_pinned(COUNT, 0), *to = rig_pinned(COUNT, 0);
    CUstream stream = pair_stream(context, 1);
    run_between(context, stream, false, from, to);
    run_between(context, NULL, false, from, to);
    run_between(context, CU_STREAM_PER_THREAD, false, from, to);
    run_between(context, NULL, true, from, to);
    assert_cuda(StreamDestroy(stream));
    gpu_free_pinned(from);
    gpu_free_pinned(to);
}

START_TEST(a_launch_follows_and_joins_a_stream_of_any_gpu_and_the_default_streams_of_all)
{
    with_each_pair(check_streams);
}
END_TEST

static void check_following(spl_context *context)
{
    int *data[] = {rig_pinned(COUNT, 0), rig_pinned(COUNT, 0), rig_pinned(COUNT, 0)};
    spl_run *earlier = rig_prepare(context, relay(data[0], data[1], NULL), (spl_options){0});
    spl_run *later = rig_prepare(context, relay(data[1], data[2], NULL), (spl_options){.priority = 1});
    assert_ok(spl_launch(earlier, SPL_NO_STREAM, NULL));
    assert_ok(spl_follow(later, earlier));
    rig_launch_and_wait(later);
    rig_expect(data[2], COUNT, 0, 36, 35);
    spl_run_destroy(earlier);
    spl_run_destroy(later);
    for (int d = 0; d < 3; d++)
        gpu_free_pinned(data[d]);
}

START_TEST(a_run_follows_all_gpus_of_another)
{
    with_each_pair(check_following);
}
END_TEST

static void check_section(spl_context *context)
{
    int *to = rig_pinned(1, 0);
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = sizeof(int)), y = rig_ints(graph, to, 1);
    const spl_task section = spl_section(graph, SPL_SECTION(.name = "own"), spl_out(x));
    pair_scale(graph, 1, x, y, 2, 1);
    spl_d2h(graph, y);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    CUstream streams[] = {pair_stream(context, 0), pair_stream(context, 1)};
    const spl_frame *frame = NULL;
    assert_ok(spl_launch(run, SPL_NO_STREAM, NULL));
    ck_assert(!pair_device(context, 1) || spl_enter(run, section, streams[1], &frame) == SPL_INVALID);
    assert_ok(spl_enter(run, section, streams[0], &frame));
    ck_assert_int_eq(store_late(streams[0], 0, frame->args[0], 20, DELAY_US), CUDA_SUCCESS);
    assert_ok(spl_leave(run, section));
    assert_ok(spl_wait(run));
    ck_assert_int_eq(*to, 41);
    spl_run_destroy(run);
    assert_cuda(StreamDestroy(streams[0]));
    assert_cuda(StreamDestroy(streams[1]));
    gpu_free_pinned(to);
}

START_TEST(a_section_on_the_first_gpu_feeds_the_second)
{
    with_each_pair(check_section);
}
END_TEST

static void check_repeating(spl_context *context)
{
    int *flag = pair_alloc(context, 1, sizeof(int));
    gpu_copy(flag, &(int){5}, sizeof(int));
    spl_graph *graph = spl_graph_create();
    const spl_region left = spl_buffer(graph, .bytes = sizeof(int), .device = flag, .gpu = spl_on_gpu(1));
    pair_scale(graph, -1, left, left, 1, -1);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    int64_t passes = 0;
    assert_ok(spl_repeat(run, NULL, left, 100, &passes));
    ck_assert_int_eq(passes, 5);
    rig_expect_report(run, SPL_SUMMARY, "looped on the host");
    spl_run_destroy(run);
    gpu_free(flag);
}

START_TEST(the_host_repeats_a_plan_that_leaves_the_first_gpu)
{
    with_each_pair(check_repeating);
}
END_TEST

static void check_measuring(spl_context *context)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = sizeof(int));
    for (int gpu = 0; gpu < 2; gpu++)
        spl_kernel(graph, pair_kernel(&kernel_store, gpu), gpu ? spl_inout(x) : spl_out(x), spl_int(1), spl_int(200));
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    assert_ok(spl_measure(run));
    const spl_plan *plan = run->measured_plan ? run->measured_plan : spl_run_plan(run);
    ck_assert_int_eq(spl_plan_gpus(plan), 2);
    for (size_t s = 0; s < plan->steps.count; s++) {
        const int64_t ns = run->measured[s].end_ns - run->measured[s].start_ns;
        ck_assert_int_gt(run->measured[s].start_ns, 0);
        ck_assert_int_ge(ns, plan->steps.at[s].kind != SPLI_STEP_KERNEL ? 0 : gpu_is_real() ? 150000 : 1000);
    }
    spl_run_destroy(run);
}

START_TEST(measuring_times_the_steps_of_each_gpu)
{
    with_each_pair(check_measuring);
}
END_TEST

/* Every link of the simulated driver moves 50 GB/s, and the guess for the peer link is far higher. */
START_TEST(measuring_teaches_the_peer_link)
{
    if (needs_simulator())
        return;
    spl_context *context = pair_context(PAIR_PEERS);
    context->machine.machine->peer.gb_per_s = 360;
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = 8 << 20);
    for (int gpu = 0; gpu < 2; gpu++)
        spl_kernel(graph, pair_kernel(&kernel_store, gpu), gpu ? spl_inout(x) : spl_out(x), spl_int(1), spl_int(0));
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    assert_ok(spl_measure(run));
    ck_assert_double_eq_tol(spl_context_machine(context)->peer.gb_per_s, 50, 4);
    spl_run_destroy(run);
    spl_context_destroy(context);
}
END_TEST

static spl_status capture(spl_run *run, CUstream stream, CUgraph *captured)
{
    assert_cuda(StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    const spl_status status = spl_launch(run, stream, NULL);
    assert_cuda(StreamEndCapture(stream, captured));
    return status;
}

static void check_capturing(spl_context *context)
{
    int *from = rig_pinned(COUNT, 0), *to = rig_pinned(COUNT, 0);
    CUstream stream = pair_stream(context, 0);
    CUgraph captured = NULL;
    CUgraphExec instance = NULL;
    spl_run *run = rig_prepare(context, relay(from, to, NULL), (spl_options){0});
    ck_assert_int_eq(capture(run, stream, &captured), SPL_INVALID);
    assert_contains(spl_error(), "plan for one GPU");
    assert_cuda(GraphDestroy(captured));
    spl_run_destroy(run);

    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = BYTES, .host = to, .flags = SPL_AUTO);
    pair_scale(graph, -1, x, x, 2, 1);
    run = rig_prepare(context, graph, (spl_options){.gpus = 1});
    assert_ok(capture(run, stream, &captured));
    assert_cuda(GraphInstantiateWithFlags(&instance, captured, 0));
    assert_cuda(GraphLaunch(instance, stream));
    assert_cuda(StreamSynchronize(stream));
    rig_expect(to, COUNT, 0, 2, 1);
    assert_cuda(GraphExecDestroy(instance));
    assert_cuda(GraphDestroy(captured));
    assert_cuda(StreamDestroy(stream));
    spl_run_destroy(run);
    gpu_free_pinned(from);
    gpu_free_pinned(to);
}

START_TEST(a_capture_takes_only_a_plan_for_the_first_gpu)
{
    with_each_pair(check_capturing);
}
END_TEST

static int refuse(const spl_frame *frame)
{
    return *(const int *)frame->user;
}

static void check_failed_callback(spl_context *context)
{
    int *to = rig_pinned(1, -1), result = 4;
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, to, 1);
    spl_kernel(graph, pair_kernel(&kernel_store, 0), spl_out(x), spl_int(1), spl_int(DELAY_US));
    spl_call(graph, SPL_CALLBACK(refuse, .user = &result, .gpu = spl_on_gpu(1)), spl_inout(x));
    pair_scale(graph, 0, x, x, 2, 1);
    spl_d2h(graph, x);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    assert_ok(spl_launch(run, NULL, NULL));
    ck_assert_int_eq(spl_wait(run), SPL_TASK_FAILED);
    assert_contains(spl_error(), "task 'refuse' failed on GPU 1");
    ck_assert_int_eq(sim_count().pending, 0);
    ck_assert_int_eq(*to, -1);
    result = 0;
    rig_launch_and_wait(run);
    ck_assert_int_eq(*to, 3);
    spl_run_destroy(run);
    gpu_free_pinned(to);
}

START_TEST(a_callback_that_fails_on_one_gpu_stops_the_launch_on_both)
{
    with_each_pair(check_failed_callback);
}
END_TEST

SUITE(bytes_go_from_gpu_to_gpu_pinned_or_staged_at_any_depth_and_priority,
      ranges_rectangles_and_boxes_are_copied_between_gpus_and_leave_the_gaps, a_further_gpu_gathers_into_its_own_arena,
      each_gpu_bundles_its_own_kernels, a_call_has_its_gpu_current_and_a_stream_index_of_its_own,
      a_queue_keeps_its_order_across_gpus_and_runs,
      a_launch_follows_and_joins_a_stream_of_any_gpu_and_the_default_streams_of_all, a_run_follows_all_gpus_of_another,
      a_section_on_the_first_gpu_feeds_the_second, the_host_repeats_a_plan_that_leaves_the_first_gpu,
      measuring_times_the_steps_of_each_gpu, measuring_teaches_the_peer_link,
      a_capture_takes_only_a_plan_for_the_first_gpu, a_callback_that_fails_on_one_gpu_stops_the_launch_on_both)
