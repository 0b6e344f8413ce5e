/* Kept data on several GPUs. A real one is listed several times. */
#include "cuda/model.h"
#include "cuda/run.h"

/* Layer l is on GPU first + l * count / LAYERS. With a count of 0 the planner chooses. */
static spl_graph *pass_over(const model *m, int first, int count)
{
    spl_graph *graph = spl_graph_create();
    const spl_region weights = spl_buffer(graph, .name = "weights", .data = m->weight_data);
    const spl_region state = spl_buffer(graph, .name = "state", .data = m->state_data);
    for (int l = 0; l < LAYERS; l++)
        model_add(graph, spl_range(weights, (int64_t)l * LAYER_BYTES, LAYER_BYTES), state,
                  count ? spl_on_gpu(first + l * count / LAYERS) : (spl_gpu){0});
    return graph;
}

static spl_run *prepare_pass(spl_context *context, const model *m, int first, int count)
{
    return rig_prepare(context, pass_over(m, first, count), (spl_options){0});
}

static void pass(model *m, spl_run *run)
{
    model_launch(m, run);
    assert_ok(spl_wait(run));
}

static int64_t device_bytes_on(spl_context *context, int gpu)
{
    return spli_device_bytes(&context->gpus[gpu].pools);
}

static void check_four_gpus_hold_all(bool are_tied)
{
    enum { BUDGET_BYTES = WEIGHT_BYTES / 4 + LAYER_BYTES };
    model *m = model_create(true);
    spl_context *context = model_context_of(4, true, BUDGET_BYTES);
    spl_run *run = prepare_pass(context, m, 0, are_tied ? 4 : 0);
    pass(m, run);
    const sim_counts first = sim_count();
    ck_assert_int_eq(spl_plan_gpus(spl_run_plan(run)), 4);
    model_spoil_weights(m);
    for (int launch = 0; launch < 3; launch++)
        pass(m, run);
    ck_assert_int_eq(sim_count().uploaded_bytes, first.uploaded_bytes);
    ck_assert(gpu_is_real() || sim_count().peer_bytes > first.peer_bytes);
    for (int g = 0; g < 4; g++)
        ck_assert_int_le(device_bytes_on(context, g), BUDGET_BYTES);
    model_fetch_and_check(m);
    model_repair_weights(m);
    spl_run_destroy(run);
    model_destroy(m);
    spl_context_destroy(context);
}

START_TEST(layers_that_fit_only_four_gpus_together_are_uploaded_once)
{
    check_four_gpus_hold_all(true);
    check_four_gpus_hold_all(false);
}
END_TEST

START_TEST(written_data_follows_its_graphs_and_what_they_only_read_stays_on_each_gpu)
{
    for (int kind = 0; kind < 4; kind++) {
        model *m = model_create(kind % 2);
        spl_context *context = model_context_of(3, kind / 2, 0);
        spl_run *runs[3];
        for (int g = 0; g < 3; g++)
            model_launch(m, runs[g] = prepare_pass(context, m, g, 1));
        for (int g = 0; g < 3; g++)
            assert_ok(spl_wait(runs[g]));
        model_spoil_weights(m);
        for (int turn = 0; turn < 6; turn++)
            model_launch(m, runs[turn * 2 % 3]);
        model_fetch_and_check(m);
        model_repair_weights(m);
        model_change_weights(m, 1);
        for (int g = 0; g < 3; g++)
            model_launch(m, runs[g]);
        spl_context_trim(context);
        ck_assert(model_is_home(m));
        for (int g = 0; g < 3; g++) {
            ck_assert_int_eq(device_bytes_on(context, g), 0);
            spl_run_destroy(runs[g]);
        }
        model_destroy(m);
        spl_context_destroy(context);
    }
}
END_TEST

/* The plan has the state resident on both, and expects to upload it to the second from the host. */
START_TEST(two_gpus_read_the_newest_value_of_what_is_dirty_on_one)
{
    model *m = model_create(true);
    spl_context *context = model_context_of(2, false, 0);
    float *sums = gpu_alloc_pinned(2 * (size_t)LAYER_BYTES);
    spl_graph *graph = spl_graph_create();
    const spl_region state = spl_buffer(graph, .data = m->state_data);
    for (int g = 0; g < 2; g++)
        model_add(graph, state,
                  spl_buffer(graph, .bytes = LAYER_BYTES, .host = &sums[(size_t)g * WIDTH], .flags = SPL_AUTO),
                  spl_on_gpu(g));
    spl_run *reader = rig_prepare(context, graph, (spl_options){0});
    ck_assert_uint_eq(reader->tenant.needs.resident_count, 2);
    for (int turn = 0; turn < 4; turn++) {
        spl_run *writer = prepare_pass(context, m, turn / 2, 1);
        model_launch(m, writer);
        memset(sums, 0, 2 * (size_t)LAYER_BYTES);
        rig_launch_and_wait(reader);
        for (int g = 0; g < 2; g++)
            ck_assert_mem_eq(&sums[(size_t)g * WIDTH], m->expected, LAYER_BYTES);
        spl_run_destroy(writer);
    }
    spl_run_destroy(reader);
    gpu_free_pinned(sums);
    model_destroy(m);
    spl_context_destroy(context);
}
END_TEST

static spl_region rows_of(spl_region grid, int first, int count)
{
    return spl_range(grid, (int64_t)first * LAYER_BYTES, (int64_t)count * LAYER_BYTES);
}

static void add_row(float (*grid)[WIDTH], int from, int to)
{
    for (int i = 0; i < WIDTH; i++)
        grid[to][i] += grid[from][i];
}

/* GPU 0 has rows 0 to 2 and writes row 1; GPU 1 has rows 1 to 3 and writes row 2. */
START_TEST(halos_that_two_gpus_keep_serve_other_graphs_on_either)
{
    static float grid[4][WIDTH], expected[4][WIDTH], sums[2][WIDTH];
    for (int i = 0; i < 4 * WIDTH; i++)
        grid[i / WIDTH][i % WIDTH] = expected[i / WIDTH][i % WIDTH] = (float)(i % 7);
    spl_context *context = model_context_of(2, true, 0);
    spl_data *data = spl_data_create(grid, sizeof grid);
    spl_graph *graph = spl_graph_create();
    spl_region x = spl_buffer(graph, .data = data);
    for (int g = 0; g < 2; g++) {
        const spl_region sum = spl_buffer(graph, .bytes = LAYER_BYTES, .host = sums[g], .flags = SPL_AUTO);
        model_add(graph, rows_of(x, g, 3), sum, spl_on_gpu(g));
        model_add(graph, rows_of(x, 2 - g, 1), rows_of(x, 1 + g, 1), spl_on_gpu(g));
    }
    spl_run *both = rig_prepare(context, graph, (spl_options){0});
    ck_assert_uint_eq(both->tenant.needs.resident_count, 2);
    for (int turn = 0; turn < 6; turn++) {
        assert_ok(spl_launch(both, SPL_NO_STREAM, NULL));
        add_row(expected, 2, 1);
        add_row(expected, 1, 2);
        if (turn % 3 == 0)
            continue;
        graph = spl_graph_create();
        x = spl_buffer(graph, .data = data);
        model_add(graph, rows_of(x, 1 + turn / 3, 1), rows_of(x, 2 - turn / 3, 1), spl_on_gpu(turn % 3 - 1));
        spl_run *one = rig_prepare(context, graph, (spl_options){0});
        rig_launch_and_wait(one);
        add_row(expected, 1 + turn / 3, 2 - turn / 3);
        spl_run_destroy(one);
    }
    spl_run_destroy(both);
    assert_ok(spl_data_destroy(data));
    ck_assert_mem_eq(grid, expected, sizeof grid);
    spl_context_destroy(context);
}
END_TEST

static spl_run *submit_pass(spl_context *context, model *m, int first, int count)
{
    spl_graph *graph = pass_over(m, first, count);
    spl_run *run = NULL;
    assert_ok(spl_submit(context, graph, &run));
    spl_graph_destroy(graph);
    model_count_pass(m);
    return run;
}

START_TEST(each_gpu_has_the_budget_and_evicts_only_its_own)
{
    spl_context *context = model_context_of(2, true, MODEL_BYTES);
    model *a = model_create(true), *b = model_create(false), *c = model_create(true);
    spl_run_destroy(submit_pass(context, a, 0, 1));
    spl_run_destroy(submit_pass(context, b, 1, 1));
    ck_assert(!model_is_home(a) && !model_is_home(b));
    spl_run_destroy(submit_pass(context, c, 1, 1));
    ck_assert(!model_is_home(a) && model_is_home(b) && !model_is_home(c));
    for (int g = 0; g < 2; g++)
        ck_assert_int_eq(device_bytes_on(context, g), MODEL_BYTES);
    spl_context_destroy(context);
    model_destroy(a);
    model_destroy(b);
    model_destroy(c);
}
END_TEST

static bool prefetches_on(const spl_run *run, uint32_t gpu)
{
    const spli_needs *needs = &run->tenant.needs;
    bool does = false;
    for (size_t e = needs->resident_count; e < needs->plan->kept.count; e++)
        does |= needs->entries[e].gpu == gpu;
    return does;
}

START_TEST(submits_find_what_the_one_before_prefetched_on_each_gpu)
{
    model *models[2] = {model_create(true), model_create(true)};
    spl_context *context = model_context_of(2, true, TIGHT_BYTES);
    for (int turn = 0; turn < 6; turn++) {
        if (turn == 4)
            model_change_weights(models[1], 1);
        spl_graph *graph = spl_graph_create();
        for (int g = 0; g < 2; g++) {
            const spl_region weights = spl_buffer(graph, .data = models[g]->weight_data);
            const spl_region state = spl_buffer(graph, .data = models[g]->state_data);
            for (int l = 0; l < LAYERS; l++)
                model_add(graph, spl_range(weights, (int64_t)l * LAYER_BYTES, LAYER_BYTES), state, spl_on_gpu(g));
            model_count_pass(models[g]);
        }
        spl_run *run = NULL;
        assert_ok(spl_submit(context, graph, &run));
        ck_assert(!turn || (prefetches_on(run, 0) && prefetches_on(run, 1)));
        ck_assert_int_eq(run->errands != NULL, turn < 2 || turn == 4);
        spl_run_destroy(run);
        spl_graph_destroy(graph);
    }
    spl_context_destroy(context);
    model_destroy(models[0]);
    model_destroy(models[1]);
}
END_TEST

START_TEST(a_fault_on_any_gpu_loses_what_was_written_and_nothing_else)
{
    if (needs_simulator())
        return;
    for (int device = 0; device < 4; device++) {
        model *m = model_create(false);
        spl_context *context = model_context_of(4, device % 2, 0);
        spl_run *run = prepare_pass(context, m, 0, 4);
        pass(m, run);
        sim_fail_only_on(device);
        sim_fault_kernel(1, CUDA_ERROR_ILLEGAL_ADDRESS);
        (void)spl_launch(run, NULL, NULL);
        ck_assert_int_eq(spl_data_fetch(m->state_data), SPL_TASK_FAILED);
        assert_contains(spl_error(), "lost");
        assert_ok(spl_data_fetch(m->weight_data));
        spl_run_destroy(run);
        spl_context_destroy(context);
        memcpy(m->state, m->expected, LAYER_BYTES);
        assert_ok(spl_data_changed(m->state_data));
        model_destroy(m);
        sim_reset();
    }
}
END_TEST

SUITE(layers_that_fit_only_four_gpus_together_are_uploaded_once,
      written_data_follows_its_graphs_and_what_they_only_read_stays_on_each_gpu,
      two_gpus_read_the_newest_value_of_what_is_dirty_on_one, halos_that_two_gpus_keep_serve_other_graphs_on_either,
      each_gpu_has_the_budget_and_evicts_only_its_own, submits_find_what_the_one_before_prefetched_on_each_gpu,
      a_fault_on_any_gpu_loses_what_was_written_and_nothing_else)
