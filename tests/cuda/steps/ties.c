#include "cuda/pairs.h"
#include "cuda/run.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(int), FIRST = 1, SECOND = 2 };

static int read_int(const void *device)
{
    int value = 0;
    gpu_copy(&value, device, sizeof value);
    return value;
}

static void expect_refusal(spl_context *context, spl_graph *graph, const char *part)
{
    spl_run *run = NULL;
    ck_assert_int_eq(spl_prepare(context, graph, NULL, 0, &run), SPL_INVALID);
    assert_contains(spl_error(), part);
    spl_graph_destroy(graph);
}

static spl_task store(spl_graph *graph, spl_kernel_desc desc, spl_arg to, int value)
{
    return spl_kernel(graph, desc, to, spl_int(value), spl_int(0));
}

static void check_external_buffers(spl_context *context)
{
    int *memory[] = {pair_alloc(context, 1, sizeof(int)), pair_alloc(context, 1, sizeof(int))};
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = sizeof(int), .device = memory[0]);
    const spl_region y = spl_buffer(graph, .bytes = sizeof(int), .device = memory[1]);
    const spl_task free_one = store(graph, pair_kernel(&kernel_store, -1), spl_out(x), 5);
    const spl_task tied = pair_scale(graph, 1, x, y, 3, 1);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    ck_assert_uint_eq(pair_gpus_of(run, free_one), SECOND);
    ck_assert_uint_eq(pair_gpus_of(run, tied), SECOND);
    rig_launch_and_wait(run);
    ck_assert_int_eq(read_int(memory[1]), 16);
    spl_run_destroy(run);
    gpu_free(memory[0]);
    gpu_free(memory[1]);
}

START_TEST(an_external_buffer_takes_its_tasks_to_its_gpu_or_follows_them_within_a_device)
{
    with_each_pair(check_external_buffers);
}
END_TEST

START_TEST(what_lies_on_different_gpus_is_refused_with_both_named)
{
    if (needs_simulator())
        return;
    spl_context *context = pair_context(PAIR_PEERS);
    int *memory[] = {pair_alloc(context, 0, BYTES), pair_alloc(context, 1, BYTES)};
    spl_graph *graph = spl_graph_create();
    spl_fill(graph, spl_buffer(graph, .name = "x", .bytes = BYTES, .device = memory[1], .gpu = spl_on_gpu(0)), 1);
    expect_refusal(context, graph, "buffer 'x' is on GPU 1, but buffer 'x' is tied to GPU 0");

    graph = spl_graph_create();
    spl_region x = spl_buffer(graph, .name = "x", .bytes = BYTES, .device = memory[1]);
    rig_scale(graph, x, x, 1, spl_int(0));
    expect_refusal(context, graph, "task 'scale' has its kernel on GPU 0, but buffer 'x' is on GPU 1");

    graph = spl_graph_create();
    x = spl_buffer(graph, .name = "x", .bytes = BYTES, .device = memory[1]);
    pair_scale(graph, -1, x, spl_buffer(graph, .name = "y", .bytes = BYTES, .device = memory[0]), 1, 0);
    expect_refusal(context, graph, "task 'scale' cannot run: buffer 'x' is on GPU 1, but buffer 'y' is on GPU 0");

    graph = spl_graph_create();
    spl_kernel_desc desc = pair_kernel(&kernel_store, 1);
    desc.fn = gpu_fn(&kernel_store);
    store(graph, desc, spl_out(spl_buffer(graph, .bytes = BYTES)), 1);
    expect_refusal(context, graph, "is tied to GPU 1, but task 'kernel_store' has its kernel on GPU 0");

    graph = spl_graph_create();
    spl_kernel(graph, pair_kernel(&kernel_scale, -1), spl_size(1), spl_int(1), spl_int(0),
               spl_value(&memory[0], sizeof(int *)), spl_value(&memory[1], sizeof(int *)));
    expect_refusal(context, graph,
                   "a pointer to memory of GPU 0, but task 'kernel_scale' is passed a pointer to memory of GPU 1");

    graph = spl_graph_create();
    store(graph, pair_kernel(&kernel_store, 5), spl_out(spl_buffer(graph, .bytes = BYTES)), 1);
    expect_refusal(context, graph, "is on GPU 5, but there are only 2");

    graph = spl_graph_create();
    desc = pair_kernel(&kernel_store, -1);
    sim_set_device_count(3);
    desc.fn = spl_function(gpu_function_on(&kernel_store, 2));
    store(graph, desc, spl_out(spl_buffer(graph, .bytes = BYTES)), 1);
    expect_refusal(context, graph, "its function belongs to no GPU of the context");
    spl_context_destroy(context);
    gpu_free(memory[0]);
    gpu_free(memory[1]);
}
END_TEST

START_TEST(a_rebind_must_stay_on_the_buffers_gpu)
{
    if (needs_simulator())
        return;
    spl_context *context = pair_context(PAIR_PEERS);
    int *memory[] = {pair_alloc(context, 0, BYTES), pair_alloc(context, 1, BYTES)};
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .name = "x", .bytes = BYTES, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(1));
    store(graph, pair_kernel(&kernel_store, -1), spl_out(x), 7);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    assert_ok(spl_rebind(run, x, NULL, memory[1]));
    ck_assert_int_eq(spl_rebind(run, x, NULL, memory[0]), SPL_INVALID);
    assert_contains(spl_error(), "buffer 'x' is on GPU 0, but the run has that buffer on GPU 1");
    rig_launch_and_wait(run);
    ck_assert_int_eq(read_int(memory[1]), 7);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free(memory[0]);
    gpu_free(memory[1]);
}
END_TEST

/* Four long jobs, which the planner spreads if it may. Gives the GPUs that they are on. */
static unsigned run_jobs(spl_context *context, spl_kernel_desc desc)
{
    enum { JOBS = 4 };
    int *results = rig_pinned(JOBS, -JOBS);
    spl_task jobs[JOBS];
    spl_graph *graph = spl_graph_create();
    desc.cost = (spl_cost){.us = 5000, .sms = 1000};
    for (int j = 0; j < JOBS; j++) {
        const spl_region result = rig_ints(graph, &results[j], 1);
        jobs[j] = store(graph, desc, spl_out(result), j);
        spl_d2h(graph, result);
    }
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    unsigned gpus = 0;
    for (int j = 0; j < JOBS; j++)
        gpus |= pair_gpus_of(run, jobs[j]);
    rig_launch_and_wait(run);
    rig_expect(results, JOBS, 0, 1, 0);
    spl_run_destroy(run);
    gpu_free_pinned(results);
    return gpus;
}

static void check_functions(spl_context *context)
{
    spl_kernel_desc desc = pair_kernel(&kernel_store, -1);
    desc.shared_bytes = 60 << 10; /* each GPU must be asked for this */
    ck_assert_uint_eq(run_jobs(context, desc), FIRST | SECOND);
    desc.fn = spl_function(gpu_function_on(&kernel_store, pair_device(context, 1)));
    ck_assert_uint_eq(run_jobs(context, desc), pair_device(context, 1) ? SECOND : FIRST | SECOND);
}

START_TEST(a_function_stays_on_its_device_and_a_library_kernel_goes_anywhere)
{
    with_each_pair(check_functions);
}
END_TEST

START_TEST(a_function_with_its_block_size_compiled_in_stays_on_its_device_too)
{
    if (needs_simulator())
        return;
    static sim_kernel rigid;
    rigid = kernel_store;
    rigid.name = "rigid";
    rigid.required_threads = 64;
    spl_context *context = pair_context(PAIR_APART);
    const spl_kernel_desc desc = {
        .fn = spl_function(sim_function(&rigid, 1)), .grid = spl_dim1(1), .block = spl_dim1(64)};
    ck_assert_uint_eq(run_jobs(context, desc), SECOND);
    spl_context_destroy(context);
}
END_TEST

START_TEST(memory_is_found_though_the_driver_will_not_speak_of_it_on_another_device)
{
    if (needs_simulator())
        return;
    spl_context *context = pair_context(PAIR_APART);
    int *memory = pair_alloc(context, 1, sizeof(int));
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = sizeof(int), .device = memory);
    const spl_task task = store(graph, pair_kernel(&kernel_store, -1), spl_out(x), 5);
    spl_run *run = NULL;
    sim_fail_only_on(1);
    sim_fail_call("cuPointerGetAttributes", 1, CUDA_ERROR_NOT_FOUND);
    ck_assert_int_eq(spl_prepare(context, graph, NULL, 0, &run), SPL_CUDA);
    sim_fail_only_on(0);
    sim_fail_call("cuPointerGetAttributes", 1, CUDA_ERROR_NOT_FOUND);
    run = rig_prepare(context, graph, (spl_options){0});
    ck_assert_ptr_nonnull(sim_failed_call());
    ck_assert_uint_eq(pair_gpus_of(run, task), SECOND);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free(memory);
}
END_TEST

START_TEST(a_kernel_stays_off_a_gpu_that_cannot_run_it)
{
    if (needs_simulator())
        return;
    static sim_kernel recent;
    recent = kernel_store;
    recent.name = "recent";
    recent.oldest_major = 9;
    for (int old = 0; old < 2; old++) {
        sim_set_device(old, (sim_device){.major = 8});
        sim_set_device(1 - old, (sim_device){.major = 9});
        spl_context *context = pair_context(PAIR_APART);
        spl_kernel_desc clustered = pair_kernel(&kernel_store, -1);
        clustered.grid = clustered.cluster = spl_dim1(2);
        ck_assert_uint_eq(run_jobs(context, clustered), old ? FIRST : SECOND);
        ck_assert_uint_eq(run_jobs(context, pair_kernel(&recent, -1)), old ? FIRST : SECOND);
        spl_graph *graph = spl_graph_create();
        clustered.gpu = spl_on_gpu(old);
        store(graph, clustered, spl_out(spl_buffer(graph, .bytes = BYTES)), 1);
        expect_refusal(context, graph, old ? "no clusters; leave .cluster out (tried on GPU 1)" : "(tried on GPU 0)");
        spl_context_destroy(context);
    }
}
END_TEST

typedef struct {
    double factor;
    int *at;
} view;

static int note_gpu(const spl_frame *frame)
{
    *(int64_t *)frame->user = frame->gpu;
    return 0;
}

START_TEST(a_pointer_that_is_passed_by_value_ties_a_task_that_may_move)
{
    if (needs_simulator())
        return;
    spl_context *context = pair_context(PAIR_APART);
    int *memory[] = {pair_alloc(context, 0, BYTES), pair_alloc(context, 1, BYTES)};
    const view far = {2, memory[1] + 3}, near = {2, memory[0]};
    int64_t gpus[] = {-1, -1, -1};
    spl_graph *graph = spl_graph_create();
    const spl_region y = spl_buffer(graph, .bytes = BYTES, .device = memory[1]);
    store(graph, pair_kernel(&kernel_store, -1), spl_value(&far.at, sizeof far.at), 9);
    spl_call(graph, SPL_CALLBACK(note_gpu, .user = &gpus[0], .flags = SPL_MOVABLE), spl_value(&far, sizeof far));
    spl_call(graph, SPL_CALLBACK(note_gpu, .user = &gpus[1]), spl_value(&far, sizeof far));
    spl_call(graph, SPL_CALLBACK(note_gpu, .user = &gpus[2], .flags = SPL_MOVABLE), spl_value(&near, sizeof near),
             SPL_FIELD(view, at, spl_in(y)));
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    rig_launch_and_wait(run);
    ck_assert_int_eq(read_int(far.at), 9);
    ck_assert_mem_eq(gpus, ((int64_t[]){1, 0, 1}), sizeof gpus);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free(memory[0]);
    gpu_free(memory[1]);
}
END_TEST

START_TEST(a_task_follows_a_pointer_that_changes_between_launches)
{
    if (needs_simulator())
        return;
    spl_context *context = pair_context(PAIR_APART);
    int *memory[] = {pair_alloc(context, 0, BYTES), pair_alloc(context, 1, BYTES)};
    int *target = NULL;
    spl_graph *graph = spl_graph_create();
    const spl_task task = store(graph, pair_kernel(&kernel_store, -1), spl_value_at(&target, sizeof target), 9);
    spl_run *run = NULL, *submitted = NULL;
    assert_ok(spl_prepare(context, graph, NULL, 0, &run));
    for (int turn = 1; turn < 8; turn++) {
        const int gpu = turn / 2 % 2;
        const spli_program *before = run->ties.tied;
        target = memory[gpu] + turn;
        assert_ok(turn == 6 ? spl_measure(run) : spl_launch(run, NULL, NULL));
        assert_ok(spl_wait(run));
        ck_assert_int_eq(read_int(target), 9);
        ck_assert_uint_eq(pair_gpus_of(run, task), 1U << gpu);
        ck_assert(turn == 1 || (run->ties.tied == before) == turn % 2);
    }
    target = memory[1];
    assert_ok(spl_submit(context, graph, &submitted));
    assert_ok(spl_wait(submitted));
    ck_assert_int_eq(read_int(target), 9);
    spl_run_destroy(submitted);
    spl_run_destroy(run);
    spl_graph_destroy(graph);
    spl_context_destroy(context);
    gpu_free(memory[0]);
    gpu_free(memory[1]);
}
END_TEST

START_TEST(memory_that_is_pinned_for_one_gpu_alone_is_staged)
{
    if (needs_simulator())
        return;
    static _Alignas(4096) int host[1024];
    spl_context *context = pair_context(PAIR_APART);
    for (int owner = 0; owner < 2; owner++) {
        rig_count_up(host, 1024, 0);
        gpu_enter(owner);
        assert_cuda(MemHostRegister(host, sizeof host, CU_MEMHOSTREGISTER_DEVICEMAP));
        gpu_leave();
        const sim_counts before = sim_count();
        spl_graph *graph = spl_graph_create();
        const spl_region x = spl_buffer(graph, .bytes = sizeof host, .host = host, .flags = SPL_AUTO);
        pair_scale(graph, 1 - owner, x, x, 2, 1);
        spl_run *run = rig_prepare(context, graph, (spl_options){0});
        rig_launch_and_wait(run);
        rig_expect(host, 1024, 0, 2, 1);
        ck_assert_int_eq(run->memory.host_kinds[0], SPLI_HOST_PAGEABLE);
        ck_assert_int_eq(sim_count().pageable_copies, before.pageable_copies);
        ck_assert_int_eq(sim_count().nonportable_uses, before.nonportable_uses);
        spl_run_destroy(run);
        gpu_enter(owner);
        assert_cuda(MemHostUnregister(host));
        gpu_leave();
    }
    spl_context_destroy(context);
}
END_TEST

SUITE(a_function_with_its_block_size_compiled_in_stays_on_its_device_too,
      memory_is_found_though_the_driver_will_not_speak_of_it_on_another_device,
      an_external_buffer_takes_its_tasks_to_its_gpu_or_follows_them_within_a_device,
      what_lies_on_different_gpus_is_refused_with_both_named, a_rebind_must_stay_on_the_buffers_gpu,
      a_function_stays_on_its_device_and_a_library_kernel_goes_anywhere, a_kernel_stays_off_a_gpu_that_cannot_run_it,
      a_pointer_that_is_passed_by_value_ties_a_task_that_may_move,
      a_task_follows_a_pointer_that_changes_between_launches, memory_that_is_pinned_for_one_gpu_alone_is_staged)
