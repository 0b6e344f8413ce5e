#include <stdlib.h>

#include "cuda/rig.h"

enum { COUNT = 1024, BYTES = COUNT * sizeof(int) };

typedef struct {
    int *host, *from, *to;
    CUstream stream;
    spl_context *context;
    spl_region x, y;
} scene;

static scene set_up(void)
{
    scene s = {
        .host = rig_pinned(COUNT, 0), .from = gpu_alloc(BYTES), .to = gpu_alloc(BYTES), .context = gpu_context()};
    assert_cuda(StreamCreate(&s.stream, CU_STREAM_NON_BLOCKING));
    rig_stop_learning(s.context);
    return s;
}

static void clear_away(const scene *s)
{
    spl_context_destroy(s->context);
    assert_cuda(StreamDestroy(s->stream));
    gpu_free(s->from);
    gpu_free(s->to);
    gpu_free_pinned(s->host);
}

static void scale_on(CUstream stream, const int *from, int *to, int times, int plus)
{
    void *parameters[] = {&(size_t){COUNT}, &times, &plus, (void *)&from, (void *)&to};
    ck_assert_int_eq(gpu_launch(&kernel_scale, COUNT / 64, 64, stream, parameters), CUDA_SUCCESS);
}

/* to = 3 * from + 1 */
static CUgraph two_kernels(const scene *s, bool allocates)
{
    CUgraph graph;
    CUdeviceptr scratch = 0;
    assert_cuda(StreamBeginCapture(s->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    if (allocates)
        assert_cuda(MemAllocAsync(&scratch, BYTES, s->stream));
    scale_on(s->stream, s->from, s->to, 3, 0);
    scale_on(s->stream, s->to, s->to, 1, 1);
    if (allocates)
        assert_cuda(MemFreeAsync(scratch, s->stream));
    assert_cuda(StreamEndCapture(s->stream, &graph));
    return graph;
}

/* host = 2 * (3 * (host + 5) + 1) */
static spl_graph *around(scene *s, CUgraph imported)
{
    spl_graph *graph = spl_graph_create();
    s->x = spl_buffer(graph, .name = "x", .bytes = BYTES, .device = s->from);
    s->y = spl_buffer(graph, .name = "y", .bytes = BYTES, .device = s->to);
    const spl_region data = rig_ints(graph, s->host, COUNT);
    spl_h2d(graph, data);
    rig_scale(graph, data, s->x, 1, spl_int(5));
    spl_cuda_graph(graph, SPL_CUDA_GRAPH(imported, .name = "step"), spl_in(s->x), spl_out(s->y));
    rig_scale(graph, s->y, data, 2, spl_int(0));
    spl_d2h(graph, data);
    return graph;
}

static spl_run *prepare_to_replay(scene *s, CUgraph imported)
{
    setenv("STREAMPLAN_REPLAY", "always", 1);
    spl_run *run = rig_prepare(s->context, around(s, imported), (spl_options){.tiles = 4});
    unsetenv("STREAMPLAN_REPLAY");
    return run;
}

static void launch_thrice(const scene *s, spl_run *run, bool replays)
{
    for (int first = 0; first < 3; first++) {
        rig_count_up(s->host, COUNT, first);
        rig_launch_and_wait(run);
        rig_expect(s->host, COUNT, first, 6, 32);
        ck_assert_int_eq(rig_has_replayed(run), replays && first > 0);
    }
}

START_TEST(a_cuda_graph_runs_between_tasks_directly_and_in_a_replay_after_it_is_destroyed)
{
    scene s = set_up();
    CUgraph imported = two_kernels(&s, false);
    spl_run *run = prepare_to_replay(&s, imported);
    assert_cuda(GraphDestroy(imported));
    launch_thrice(&s, run, true);
    ck_assert_int_eq(spl_rebind(run, s.y, NULL, s.from), SPL_INVALID);
    assert_contains(spl_error(), "task 'step' is a CUDA Graph, which keeps the device address of buffer 'y'");
    assert_ok(spl_rebind(run, s.y, NULL, s.to));
    spl_run_destroy(run);
    clear_away(&s);
}
END_TEST

START_TEST(a_cuda_graph_that_allocates_is_launched_by_itself_and_has_one_instance)
{
    scene s = set_up();
    CUgraph imported = two_kernels(&s, true), captured;
    spl_run *run = prepare_to_replay(&s, imported), *second = NULL;
    launch_thrice(&s, run, false);
    assert_cuda(StreamBeginCapture(s.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ck_assert_int_eq(spl_launch(run, s.stream, NULL), SPL_INVALID);
    assert_contains(spl_error(), "task 'step' is a CUDA Graph that allocates");
    assert_cuda(StreamEndCapture(s.stream, &captured));
    spl_graph *graph = around(&s, imported);
    ck_assert_int_eq(spl_prepare(s.context, graph, NULL, 0, &second), SPL_CUDA);
    assert_contains(spl_error(), "only one instance");
    spl_graph_destroy(graph);
    spl_run_destroy(run);
    assert_cuda(GraphDestroy(captured));
    assert_cuda(GraphDestroy(imported));
    clear_away(&s);
}
END_TEST

START_TEST(a_reused_plan_launches_the_new_cuda_graph)
{
    scene s = set_up();
    for (int plus = 0; plus < 3; plus++) {
        CUgraph imported;
        spl_run *run = NULL;
        assert_cuda(StreamBeginCapture(s.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        scale_on(s.stream, s.from, s.to, 1, plus);
        assert_cuda(StreamEndCapture(s.stream, &imported));
        rig_count_up(s.host, COUNT, 0);
        spl_graph *graph = around(&s, imported);
        assert_ok(spl_submit(s.context, graph, &run));
        assert_cuda(GraphDestroy(imported));
        assert_ok(spl_wait(run));
        rig_expect(s.host, COUNT, 0, 2, 2 * (5 + plus));
        spl_run_destroy(run);
        spl_graph_destroy(graph);
    }
    clear_away(&s);
}
END_TEST

static void expect_refusal(spl_graph *graph, spl_task task, const char *message)
{
    ck_assert_uint_eq(task.graph, 0);
    ck_assert_int_eq(spl_graph_status(graph), SPL_INVALID);
    assert_contains(spl_error(), message);
    spl_graph_destroy(graph);
}

START_TEST(a_cuda_graph_takes_only_regions_at_fixed_addresses)
{
    scene s = set_up();
    CUgraph imported = two_kernels(&s, false);
    spl_graph *g = spl_graph_create();
    expect_refusal(g, spl_cuda_graph(g, SPL_CUDA_GRAPH(NULL)), "task 'CUDA Graph' has a NULL CUDA Graph");
    g = spl_graph_create();
    expect_refusal(g, spl_cuda_graph(g, SPL_CUDA_GRAPH(imported), spl_int(1)), "takes no values");
    g = spl_graph_create();
    expect_refusal(g, spl_cuda_graph(g, SPL_CUDA_GRAPH(imported), spl_out(spl_buffer(g, .name = "p", .bytes = 4))),
                   "declare buffer 'p' with .device");
    g = spl_graph_create();
    const spl_region unbound = spl_buffer(g, .name = "e", .bytes = 4, .flags = SPL_EXTERNAL);
    expect_refusal(g, spl_cuda_graph(g, SPL_CUDA_GRAPH(imported), spl_out(unbound)), "declare buffer 'e' with .device");
    assert_cuda(GraphDestroy(imported));
    clear_away(&s);
}
END_TEST

SUITE(a_cuda_graph_runs_between_tasks_directly_and_in_a_replay_after_it_is_destroyed,
      a_cuda_graph_that_allocates_is_launched_by_itself_and_has_one_instance, a_reused_plan_launches_the_new_cuda_graph,
      a_cuda_graph_takes_only_regions_at_fixed_addresses)
