/* Opening several GPUs: the list, peer access, the machine and the budgets. */
#include "cuda/pairs.h"
#include "cuda/run.h"

static spl_status open_list(const int *devices, size_t count, spl_context **context)
{
    (void)gpu_driver();
    const spl_context_desc desc = {.flags = SPL_NO_CACHE, .devices = devices, .device_count = count};
    return spl_context_create(&desc, sizeof desc, context);
}

static double figure(const spl_context *context, spl_figure which)
{
    return spl_machine_figure(spl_context_machine(context), which);
}

static void expect_refusal(spl_context_desc desc, spl_status status, const char *part)
{
    spl_context *context = NULL;
    ck_assert_int_eq(spl_context_create(&desc, sizeof desc, &context), status);
    assert_contains(spl_error(), part);
    ck_assert_ptr_null(context);
}

START_TEST(a_bad_list_of_gpus_is_refused_and_leaves_nothing_open)
{
    (void)gpu_driver();
    const sim_objects before = sim_count().live;
    const int nine[9] = {0};
    expect_refusal((spl_context_desc){.devices = (int[]){0, 77}, .device_count = 2}, SPL_NO_GPU, "no GPU 77");
    expect_refusal((spl_context_desc){.devices = (int[]){0, -1}, .device_count = 2}, SPL_NO_GPU, "no GPU -1");
    expect_refusal((spl_context_desc){.devices = nine, .device_count = 9}, SPL_LIMIT, "at most 8 GPUs");
    expect_refusal((spl_context_desc){.devices = nine}, SPL_INVALID, "go together");
    expect_refusal((spl_context_desc){.device_count = 2}, SPL_INVALID, "go together");
    expect_refusal((spl_context_desc){.device = 1, .devices = nine, .device_count = 2}, SPL_INVALID, "both");
    void *arena = gpu_alloc(4096);
    expect_refusal((spl_context_desc){.memory_bytes = 4096, .arena = arena, .devices = nine, .device_count = 2},
                   SPL_INVALID, ".arena");
    gpu_free(arena);
    const sim_objects after = sim_count().live;
    ck_assert_mem_eq(&after, &before, sizeof before);
}
END_TEST

START_TEST(a_gpu_that_is_listed_twice_has_a_peer_link_and_streams_for_each_entry)
{
    spl_context *one = gpu_context(), *twice = pair_context(PAIR_TWICE);
    ck_assert_double_eq(figure(one, SPL_FIGURE_GPUS), 1);
    ck_assert_double_eq(figure(twice, SPL_FIGURE_GPUS), 2);
    ck_assert_double_gt(figure(twice, SPL_FIGURE_PEER_GB_PER_S), 0);
    ck_assert_int_eq(spl_context_streams(twice), 2 * spl_context_streams(one));
    ck_assert_int_le(spl_context_machine(twice)->memory_bytes, one->gpus->device.memory_bytes / 2);
    spl_context_destroy(twice);
    spl_context_destroy(one);
}
END_TEST

START_TEST(peer_access_is_enabled_only_if_all_pairs_have_it_and_is_never_disabled)
{
    if (needs_simulator() || ran_in_own_process(0))
        return;
    const int devices[] = {0, 1, 2, 1};
    spl_context *context = NULL, *second = NULL;
    sim_set_device_count(3);
    for (int device = 0; device < 3; device++)
        (void)gpu_primary_context(device);
    sim_set_peer_link(SIM_ALL_DEVICES, SIM_ALL_DEVICES, true);
    sim_set_peer_link(2, 1, false);
    assert_ok(open_list(devices, 4, &context));
    ck_assert_double_eq(figure(context, SPL_FIGURE_PEER_GB_PER_S), 0);
    ck_assert_int_eq(sim_calls_of("cuCtxEnablePeerAccess"), 0);
    spl_context_destroy(context);

    sim_set_peer_link(2, 1, true);
    sim_set_most_peers(1);
    assert_ok(open_list(devices, 4, &context));
    ck_assert_double_eq(figure(context, SPL_FIGURE_PEER_GB_PER_S), 0);
    spl_context_destroy(context);

    sim_set_most_peers(2);
    assert_ok(open_list(devices, 4, &context));
    assert_ok(open_list(devices, 3, &second));
    ck_assert_double_gt(figure(context, SPL_FIGURE_PEER_GB_PER_S), 0);
    ck_assert_double_gt(figure(second, SPL_FIGURE_PEER_GB_PER_S), 0);
    spl_context_destroy(context);
    spl_context_destroy(second);
    for (int pair = 0; pair < 9; pair++)
        ck_assert(sim_peer_enabled(pair / 3, pair % 3) == (pair / 3 != pair % 3));
}
END_TEST

static spl_run *prepare_on_both(spl_context *context, size_t bytes, spl_options options, spl_status status)
{
    spl_graph *graph = spl_graph_create();
    for (int gpu = 0; gpu < 2; gpu++)
        spl_kernel(graph, pair_kernel(&kernel_store, gpu), spl_out(spl_buffer(graph, .bytes = bytes)), spl_int(1),
                   spl_int(0));
    spl_run *run = NULL;
    ck_assert_msg(spl_prepare(context, graph, &options, sizeof options, &run) == status, "%s", spl_error());
    spl_graph_destroy(graph);
    return run;
}

START_TEST(the_default_budget_is_that_of_the_gpu_with_least_room)
{
    if (needs_simulator())
        return;
    sim_set_device(1, (sim_device){.memory_bytes = 128 << 20});
    spl_context *context = pair_context(PAIR_APART);
    ck_assert_int_eq(spl_context_machine(context)->memory_bytes, 128 << 20);
    void *taken = pair_alloc(context, 1, 64 << 20);
    spl_run *run = prepare_on_both(context, 4, (spl_options){0}, SPL_OK);
    ck_assert_int_eq(spl_run_plan(run)->budget_bytes, 60 << 20);
    spl_run_destroy(run);
    gpu_free(taken);
    spl_context_destroy(context);
}
END_TEST

START_TEST(entries_of_one_device_divide_what_is_free)
{
    if (needs_simulator())
        return;
    sim_set_memory((size_t)256 << 20);
    spl_context *context = pair_context(PAIR_TWICE);
    void *taken = gpu_alloc(128 << 20);
    (void)prepare_on_both(context, 62 << 20, (spl_options){0}, SPL_NO_MEMORY);
    spl_run *run = prepare_on_both(context, 58 << 20, (spl_options){0}, SPL_OK);
    ck_assert_int_eq(spl_run_plan(run)->budget_bytes, 60 << 20);
    rig_launch_and_wait(run);
    spl_run_destroy(run);
    spl_context_trim(context);

    spli_block held;
    int64_t free_bytes[2], kept_bytes = 0;
    for (int64_t mib = 20; mib <= 100; mib += 80) { /* within its part, and beyond it */
        assert_ok(spli_device_block_create(&context->gpus[0].pools, mib << 20, &held));
        for (int gpu = 0; gpu < 2; gpu++)
            assert_ok(spli_gpu_free_memory(&context->gpus[gpu], &free_bytes[gpu], &kept_bytes));
        ck_assert_int_eq(free_bytes[0], (mib == 20 ? 44 : 0) << 20);
        ck_assert_int_eq(free_bytes[1], (mib == 20 ? 64 : 28) << 20);
        spli_device_block_free(&context->gpus[0].pools, held);
    }
    gpu_free(taken);
    spl_context_destroy(context);
}
END_TEST

static void check_options_and_trimming(spl_context *context)
{
    spl_run *run = prepare_on_both(context, 1 << 20, (spl_options){.gpus = 8}, SPL_OK);
    ck_assert_int_eq(spl_run_plan(run)->machine.gpus, 2);
    spl_run_destroy(run);
    (void)prepare_on_both(context, 4, (spl_options){.gpus = 1}, SPL_INVALID);
    assert_contains(spl_error(), "the options have .gpus = 1, but task 'kernel_store' is tied to GPU 1");
    ck_assert_int_ge(spli_device_bytes(&context->gpus[1].pools), 1 << 20);
    spl_context_trim(context);
    for (int gpu = 0; gpu < 2; gpu++)
        ck_assert_int_eq(spli_device_bytes(&context->gpus[gpu].pools), 0);
}

START_TEST(options_only_lower_the_count_of_gpus_and_trimming_reaches_all)
{
    with_each_pair(check_options_and_trimming);
}
END_TEST

SUITE(a_bad_list_of_gpus_is_refused_and_leaves_nothing_open,
      a_gpu_that_is_listed_twice_has_a_peer_link_and_streams_for_each_entry,
      peer_access_is_enabled_only_if_all_pairs_have_it_and_is_never_disabled,
      the_default_budget_is_that_of_the_gpu_with_least_room, entries_of_one_device_divide_what_is_free,
      options_only_lower_the_count_of_gpus_and_trimming_reaches_all)
