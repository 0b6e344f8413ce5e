/* A context of several devices, amid an application that uses them too. */
#include <pthread.h>

#include "cuda/pairs.h"

enum { GPUS = 4, COUNT = 4096, BYTES = COUNT * sizeof(int), ROUNDS = 6 };

static spl_context *open_all(bool are_linked)
{
    static const int devices[GPUS] = {2, 0, 3, 1};
    (void)gpu_driver();
    sim_set_device_count(GPUS);
    sim_set_peer_link(SIM_ALL_DEVICES, SIM_ALL_DEVICES, are_linked);
    for (int device = 0; device < GPUS; device++)
        (void)gpu_primary_context(device);
    const spl_context_desc desc = {.flags = SPL_NO_CACHE, .devices = devices, .device_count = GPUS};
    spl_context *context = NULL;
    assert_ok(spl_context_create(&desc, sizeof desc, &context));
    return context;
}

typedef struct {
    spl_context *context;
    spl_fn scale;
    int device, wrong_rounds;
    int output[COUNT];
} user;

/* Every GPU adds 1 in turn. */
static spl_graph *tour(user *self, CUdeviceptr input)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = BYTES, .device = (void *)input); /* NOLINT(performance-*) */
    const spl_region y = spl_buffer(graph, .bytes = BYTES, .host = self->output, .flags = SPL_AUTO);
    spl_d2d(graph, y, x);
    for (int gpu = 0; gpu < GPUS; gpu++) {
        const spl_kernel_desc desc = {
            .fn = self->scale, .block = spl_dim1(64), .loop = spl_items(COUNT), .gpu = spl_on_gpu(gpu)};
        spl_kernel(graph, desc, spl_tile_items(), spl_int(1), spl_int(1), spl_in(spl_each(y, 4)),
                   spl_out(spl_each(y, 4)));
    }
    return graph;
}

/* The input is new memory of the thread's device, which its default stream has yet to fill. */
static bool goes_well(user *self, int round)
{
    const gpu_calls *cuda = gpu_driver();
    const spl_options options = {.depth = 2, .priority = self->device > 1, .tiles = 2};
    CUdeviceptr input = 0;
    CUcontext current = NULL;
    spl_run *run = NULL;
    bool is_well = !cuda->MemAlloc(&input, BYTES) && !cuda->MemsetD8Async(input, (unsigned char)round, BYTES, NULL);
    spl_graph *graph = tour(self, input);
    if (round % 2)
        is_well &= !spl_submit(self->context, graph, &run);
    else
        is_well &= !spl_prepare(self->context, graph, &options, sizeof options, &run) && !spl_launch(run, NULL, NULL) &&
                   !(round % 4 ? spl_measure(run) : spl_launch(run, SPL_NO_STREAM, NULL));
    is_well &= !spl_wait(run);
    for (int i = 0; i < COUNT; i++)
        is_well &= self->output[i] == round * 0x01010101 + GPUS;
    is_well &= !cuda->MemFree(input);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    if (round == self->device)
        spl_context_trim(self->context);
    return is_well && !cuda->CtxGetCurrent(&current) && current == gpu_primary_context(self->device);
}

static void *work(void *argument)
{
    user *self = argument;
    gpu_enter(self->device);
    for (int round = 0; round < ROUNDS; round++)
        self->wrong_rounds += !goes_well(self, round);
    gpu_leave();
    return NULL;
}

START_TEST(threads_with_different_devices_current_share_a_context)
{
    if (needs_simulator())
        return;
    static user users[GPUS];
    pthread_t threads[GPUS];
    for (int are_linked = 0; are_linked < 2; are_linked++) {
        spl_context *context = open_all(are_linked);
        for (int device = 0; device < GPUS; device++) {
            users[device] = (user){context, pair_kernel(&kernel_scale, -1).fn, .device = device};
            ck_assert_int_eq(pthread_create(&threads[device], NULL, work, &users[device]), 0);
        }
        for (int device = 0; device < GPUS; device++) {
            ck_assert_int_eq(pthread_join(threads[device], NULL), 0);
            ck_assert_int_eq(users[device].wrong_rounds, 0);
        }
        spl_context_destroy(context);
    }
}
END_TEST

START_TEST(a_capture_on_any_device_refuses_stream_0_and_is_not_spoilt)
{
    if (needs_simulator())
        return;
    static int data[COUNT];
    spl_context *context = open_all(true);
    for (int device = 0; device < GPUS; device++) {
        CUstream blocking = NULL;
        CUgraph captured = NULL;
        gpu_enter(device);
        assert_cuda(StreamCreate(&blocking, 0));
        assert_cuda(StreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
        spl_graph *graph = spl_graph_create();
        const spl_region x = spl_buffer(graph, .bytes = BYTES, .host = data, .flags = SPL_AUTO);
        for (int gpu = 0; gpu < GPUS; gpu++)
            pair_scale(graph, gpu, x, x, 1, 1);
        rig_count_up(data, COUNT, 0);
        spl_run *run = rig_prepare(context, graph, (spl_options){0});
        ck_assert_int_eq(spl_launch(run, NULL, NULL), SPL_INVALID);
        assert_contains(spl_error(), "forbids stream 0");
        assert_ok(spl_launch(run, SPL_NO_STREAM, NULL));
        assert_ok(spl_wait(run));
        rig_expect(data, COUNT, 0, 1, GPUS);
        spl_run_destroy(run);
        assert_cuda(StreamEndCapture(blocking, &captured));
        assert_cuda(GraphDestroy(captured));
        assert_cuda(StreamDestroy(blocking));
        gpu_leave();
    }
    spl_context_destroy(context);
}
END_TEST

SUITE(threads_with_different_devices_current_share_a_context,
      a_capture_on_any_device_refuses_stream_0_and_is_not_spoilt)
