/* Small copies beside kernels on one stream, which go by the library's kernel once that is loaded. */
#include "cuda/rig.h"
#include "cuda/run.h"

enum { COUNT = 3000, BYTES = COUNT * sizeof(int) };

static spl_run *prepare_doubling(spl_context *context, int *data, int *device, spl_region *x)
{
    spl_graph *graph = spl_graph_create();
    *x = spl_buffer(graph, .bytes = BYTES, .host = data, .device = device);
    spl_h2d(graph, *x);
    rig_scale(graph, *x, *x, 2, spl_int(1));
    for (int more = 0; more < 4; more++) /* so that a replay pays */
        rig_scale(graph, *x, *x, 1, spl_int(0));
    spl_d2h(graph, *x);
    return rig_prepare(context, graph, (spl_options){0});
}

/* Gives how many copies the simulated engines made. */
static int64_t double_once(spl_run *run, int *data)
{
    const int64_t before = sim_count().copies;
    rig_count_up(data, COUNT, 0);
    rig_launch_and_wait(run);
    rig_expect(data, COUNT, 0, 2, 1);
    return sim_count().copies - before;
}

/* The bytes go up to `lead` past an aligned address, and come down `lag` past another. */
static void check_range(spl_context *context, unsigned char *host, int64_t lead, int64_t lag, int64_t bytes)
{
    for (int64_t i = 0; i < 2 * (int64_t)BYTES; i++)
        host[i] = (unsigned char)(i < (int64_t)BYTES ? 1 + (i + bytes) % 251 : 0);
    spl_graph *graph = spl_graph_create();
    const spl_region from = spl_buffer(graph, .bytes = (size_t)bytes, .host = host + lead);
    const spl_region to = spl_buffer(graph, .bytes = (size_t)bytes, .host = host + BYTES + lag);
    const spl_region other = spl_buffer(graph, .bytes = sizeof(int));
    spl_h2d(graph, from);
    spl_d2d(graph, to, from);
    spl_fill(graph, other, 0);
    rig_scale(graph, other, other, 2, spl_int(1));
    spl_d2h(graph, to);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    rig_launch_and_wait(run);
    ck_assert(run->executable->copy_kernel != NULL);
    spl_run_destroy(run);
    for (int64_t i = 0; i < (int64_t)BYTES; i++)
        if (host[BYTES + i] != (i >= lag && i < lag + bytes ? host[lead + i - lag] : 0))
            ck_abort_msg("byte %d is wrong, with %d bytes from %d to %d", (int)i, (int)bytes, (int)lead, (int)lag);
}

START_TEST(a_brief_copy_moves_just_its_bytes_at_any_alignment)
{
    static const int64_t sizes[] = {1, 8, 15, 16, 20, 4096, 4097, 9000}, offsets[] = {0, 1, 4, 16};
    spl_context *context = gpu_context();
    int *host = rig_pinned(2 * (size_t)COUNT, 0);
    gpu_load_own_kernels(context);
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++)
        for (size_t o = 0; o < sizeof offsets / sizeof *offsets; o++)
            check_range(context, (unsigned char *)host, offsets[o], offsets[(o + s) % 4], sizes[s]);
    spl_context_destroy(context);
    gpu_free_pinned(host);
}
END_TEST

START_TEST(a_replay_takes_the_copying_kernel_up_and_follows_new_memory)
{
    int *data = rig_pinned(COUNT, 0), *other = rig_pinned(COUNT, 0), *pageable = calloc(COUNT, sizeof(int));
    spl_context *context = gpu_context();
    spl_region x;
    rig_stop_learning(context);
    spl_run *run = rig_grant_replay(prepare_doubling(context, data, NULL, &x));
    int64_t copies = 0;
    for (int launch = 0; launch < 3; launch++)
        copies += double_once(run, data);
    ck_assert(rig_has_replayed(run) && !run->executable->copy_kernel);
    gpu_load_own_kernels(context);
    copies += double_once(run, data);
    assert_ok(spl_rebind(run, x, other, NULL));
    copies += double_once(run, other);
    ck_assert(rig_has_replayed(run) && run->executable->copy_kernel);
    assert_ok(spl_rebind(run, x, pageable, NULL));
    copies += double_once(run, pageable);
    ck_assert(gpu_is_real() || copies == 6);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(data);
    gpu_free_pinned(other);
    free(pageable);
}
END_TEST

START_TEST(many_brief_launches_load_the_kernel_which_never_writes_external_memory)
{
    int *data = rig_pinned(COUNT, 0), *device = gpu_alloc(BYTES);
    spl_context *context = gpu_context();
    spli_gpu *gpu = &context->gpus[0];
    rig_stop_learning(context);
    spl_region x;
    spl_run *run = prepare_doubling(context, data, device, &x);
    for (int launch = 0; launch < 40; launch++) {
        ck_assert(launch > 10 || (!gpu->gather_job.is_pending && !gpu->copy));
        (void)double_once(run, data);
    }
    spli_background_await(&gpu->background, &gpu->gather_job);
    ck_assert(gpu->copy != NULL);
    const int64_t copies = double_once(run, data);
    ck_assert(gpu_is_real() || copies == 1);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free(device);
    gpu_free_pinned(data);
}
END_TEST

SUITE(a_brief_copy_moves_just_its_bytes_at_any_alignment, a_replay_takes_the_copying_kernel_up_and_follows_new_memory,
      many_brief_launches_load_the_kernel_which_never_writes_external_memory)
