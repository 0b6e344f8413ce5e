/* A call is called once a launch, whatever becomes of its capture, and the run says why it does not replay. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cuda/rig.h"

enum { COUNT = 64, LINKS = 16, LAUNCHES = 20 };

typedef struct {
    int (*body)(const spl_frame *frame, void *user);
    void *user;
    int calls;
} counted_call;

static int count_and_call(const spl_frame *frame)
{
    counted_call *call = frame->user;
    call->calls++;
    return call->body(frame, call->user);
}

static int add_one(const spl_frame *frame, void *user)
{
    (void)user;
    size_t count = COUNT;
    int one = 1;
    void *x = frame->args[0];
    return (int)gpu_launch(&kernel_scale, 1, COUNT, frame->stream,
                           (void *[]){&count, &one, &one, (void *)&x, (void *)&x});
}

static int add_one_with_pool_memory(const spl_frame *frame, void *user)
{
    CUdeviceptr workspace = 0;
    return gpu_driver()->MemAllocAsync(&workspace, 256, frame->stream) || add_one(frame, user) ||
           gpu_driver()->MemFreeAsync(workspace, frame->stream);
}

static int add_one_and_wait(const spl_frame *frame, void *user)
{
    return add_one(frame, user) || gpu_driver()->StreamSynchronize(frame->stream);
}

static void expect_printed(const spl_run *run, const char *part)
{
    for (spl_format format = SPL_TEXT; format <= SPL_SUMMARY; format++) {
        rig_expect_report(run, format, part);
    }
}

/* Two calls that each add 1, amid brief kernels. */
static void launch_calls(counted_call *first, counted_call *second, uint64_t flags, size_t depth, const char *printed)
{
    int *data = rig_pinned(COUNT, 0);
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, data, COUNT);
    spl_h2d(graph, x);
    spl_call(graph, SPL_CALLBACK(count_and_call, .name = "first", .user = first, .flags = SPL_CAPTURABLE),
             spl_inout(x));
    for (int link = 0; link < LINKS; link++)
        rig_scale(graph, x, x, 1, spl_int(1));
    spl_call(graph, SPL_CALLBACK(count_and_call, .name = "second", .user = second, .flags = flags), spl_inout(x));
    spl_d2h(graph, x);
    setenv("STREAMPLAN_REPLAY", "always", 1);
    spl_run *run = rig_prepare(context, graph, (spl_options){.depth = depth});
    unsetenv("STREAMPLAN_REPLAY");
    for (int launch = 1; launch <= LAUNCHES; launch++) {
        rig_launch_and_wait(run);
        rig_expect(data, COUNT, 0, 1, launch * (LINKS + 2));
    }
    expect_printed(run, printed);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(data);
}

START_TEST(a_call_that_allocates_from_its_streams_pool_is_called_once_a_launch)
{
    for (size_t depth = 1; depth <= 3; depth++) {
        counted_call first = {.body = add_one}, second = {.body = add_one_with_pool_memory};
        launch_calls(&first, &second, SPL_CAPTURABLE, depth, "task 'second' allocates from its stream's pool");
        ck_assert_int_eq(first.calls, LAUNCHES);
        ck_assert_int_eq(second.calls, LAUNCHES);
    }
}
END_TEST

START_TEST(a_call_that_spoils_its_capture_is_captured_only_once)
{
    counted_call first = {.body = add_one}, second = {.body = add_one_and_wait};
    launch_calls(&first, &second, SPL_CAPTURABLE, 1, "task 'second' could not be captured");
    ck_assert_int_eq(first.calls, LAUNCHES);
    ck_assert_int_eq(second.calls, LAUNCHES + 1);
}
END_TEST

START_TEST(a_graph_that_cuda_refuses_costs_no_second_call)
{
    if (needs_simulator())
        return;
    counted_call first = {.body = add_one}, second = first;
    sim_fail_call("cuGraphInstantiateWithFlags", 1, CUDA_ERROR_OUT_OF_MEMORY);
    launch_calls(&first, &second, SPL_CAPTURABLE, 1, "replays as one CUDA Graph");
    ck_assert_int_eq(first.calls, 3);
    ck_assert_int_eq(second.calls, 3);
}
END_TEST

START_TEST(a_run_names_the_call_that_is_not_capturable)
{
    counted_call first = {.body = add_one}, second = first;
    launch_calls(&first, &second, 0, 1, "task 'second' is a call without SPL_CAPTURABLE");
}
END_TEST

START_TEST(a_run_says_that_a_launch_behind_host_tasks_does_not_replay)
{
    atomic_int release = 0;
    int *data = rig_pinned(COUNT, 0);
    spl_context *context = gpu_context();
    rig_stop_learning(context);
    spl_graph *graph = spl_graph_create();
    spl_host(graph, SPL_CALLBACK(rig_hold, .user = &release));
    spl_run *earlier = rig_prepare(context, graph, (spl_options){0});
    graph = spl_graph_create();
    const spl_region x = rig_ints(graph, data, COUNT);
    spl_h2d(graph, x);
    for (int link = 0; link < LINKS; link++)
        rig_scale(graph, x, x, 1, spl_int(1));
    spl_run *later = rig_prepare(context, graph, (spl_options){0});
    assert_ok(spl_launch(earlier, NULL, NULL));
    assert_ok(spl_follow(later, earlier));
    assert_ok(spl_launch(later, NULL, NULL));
    release = 1;
    assert_ok(spl_wait(later));
    expect_printed(later, "had to wait for");
    rig_launch_and_wait(later);
    expect_printed(later, "replays as one CUDA Graph");
    spl_run_destroy(later);
    spl_run_destroy(earlier);
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

typedef struct {
    int (*create)(void **), (*destroy)(void *), (*set_stream)(void *, CUstream);
    int (*set_workspace)(void *, void *, size_t);
    int (*sgemm)(void *, int, int, int, int, int, const float *, const float *, int, const float *, int, const float *,
                 float *, int);
    void *handle, *workspace;
    float *matrices;
} cublas;

enum { SIDE = 256, WORKSPACE_BYTES = 32 << 20 };

static int multiply_and_add_one(const spl_frame *frame, void *user)
{
    const cublas *blas = user;
    const float one = 1;
    return blas->set_stream(blas->handle, frame->stream) ||
           (blas->workspace && blas->set_workspace(blas->handle, blas->workspace, WORKSPACE_BYTES)) ||
           blas->sgemm(blas->handle, 0, 0, SIDE, SIDE, SIDE, &one, blas->matrices, SIDE, blas->matrices, SIDE, &one,
                       blas->matrices + SIDE * SIDE, SIDE) ||
           add_one(frame, NULL);
}

static void find(void *library, const char *name, void *function)
{
    const void *symbol = dlsym(library, name);
    ck_assert_msg(symbol, "cuBLAS lacks %s", name);
    memcpy(function, (const void *)&symbol, sizeof symbol);
}

START_TEST(cublas_is_called_once_a_launch_and_replays_given_a_workspace)
{
    if (needs_real_gpu())
        return;
    void *library = dlopen(CUDA_VERSION >= 13000 ? "libcublas.so.13" : "libcublas.so.12", RTLD_NOW);
    if (skips_without(library, "cuBLAS"))
        return;
    cublas blas = {.matrices = gpu_alloc(sizeof(float[2][SIDE][SIDE]))};
    find(library, "cublasCreate_v2", (void *)&blas.create);
    find(library, "cublasDestroy_v2", (void *)&blas.destroy);
    find(library, "cublasSetStream_v2", (void *)&blas.set_stream);
    find(library, "cublasSetWorkspace_v2", (void *)&blas.set_workspace);
    find(library, "cublasSgemm_v2", (void *)&blas.sgemm);
    ck_assert_int_eq(blas.create(&blas.handle), 0);
    counted_call first = {.body = add_one}, second = {.body = multiply_and_add_one, .user = &blas};
    launch_calls(&first, &second, SPL_CAPTURABLE, 1, "cublasSetWorkspace");
    ck_assert_int_eq(second.calls, LAUNCHES);
    blas.workspace = gpu_alloc(WORKSPACE_BYTES);
    launch_calls(&first, &second, SPL_CAPTURABLE, 1, "replays as one CUDA Graph");
    ck_assert_int_eq(second.calls, LAUNCHES + 2);
    ck_assert_int_eq(blas.destroy(blas.handle), 0);
    gpu_free(blas.workspace);
    gpu_free(blas.matrices);
}
END_TEST

SUITE(a_call_that_allocates_from_its_streams_pool_is_called_once_a_launch,
      a_call_that_spoils_its_capture_is_captured_only_once, a_graph_that_cuda_refuses_costs_no_second_call,
      a_run_names_the_call_that_is_not_capturable, a_run_says_that_a_launch_behind_host_tasks_does_not_replay,
      cublas_is_called_once_a_launch_and_replays_given_a_workspace)
