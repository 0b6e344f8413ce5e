/* spl_measure, and saving what was prepared. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda/pairs.h"
#include "cuda/run.h"

enum { COUNT = 1024 };

static spl_graph *increment(const int *data)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, data, COUNT);
    const spl_region y = spl_buffer(graph, .bytes = COUNT * sizeof(int));
    spl_h2d(graph, x);
    rig_scale(graph, x, y, 1, spl_int(1));
    spl_download(graph, x, y);
    return graph;
}

START_TEST(measuring_is_one_launch_and_times_every_step)
{
    static int data[COUNT];
    rig_count_up(data, COUNT, 0);
    spl_context *context = gpu_context();
    spl_run *run = rig_prepare(context, increment(data), (spl_options){0});
    ck_assert_uint_eq(spl_run_plan(run)->tasks_by_cost_source[SPLI_COST_MEASURED], 0);
    assert_ok(spl_measure(run));
    rig_expect(data, COUNT, 0, 1, 1);
    ck_assert_uint_eq(spl_run_plan(run)->tasks_by_cost_source[SPLI_COST_MEASURED], 1);
    for (size_t s = 0; s < run->measured_plan->steps.count; s++)
        ck_assert_int_ge(run->measured[s].end_ns, run->measured[s].start_ns);
    rig_expect_report(run, SPL_TEXT, "the run now follows this plan");
    rig_launch_and_wait(run);
    assert_ok(spl_measure(run));
    rig_expect(data, COUNT, 0, 1, 3);
    spl_run_destroy(run);
    spl_context_destroy(context);
}
END_TEST

/* Checks that the newest files in the folder plan as the run did, and removes all. Gives the command. */
static void plan_elsewhere(const char *folder, const spl_run *run, spl_options options, char command[256])
{
    char pattern[64];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s/*", folder);
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    ck_assert_uint_eq(found.gl_pathc, 4);
    FILE *file = fopen(found.gl_pathv[0], "re");
    ck_assert(file && fgets(command, 256, file));
    ck_assert_int_eq(fclose(file), 0);

    spl_graph *graph = NULL;
    spl_machine *machine = NULL;
    spl_plan *plan = NULL;
    file = fopen(found.gl_pathv[1], "re");
    ck_assert_ptr_nonnull(file);
    assert_ok(spl_graph_load(file, &graph));
    ck_assert_int_eq(fclose(file), 0);
    assert_ok(spl_machine_load(found.gl_pathv[2], &machine));
    unsetenv("STREAMPLAN_SAVE");
    assert_ok(spl_plan_create(graph, machine, &options, sizeof options, &plan));
    setenv("STREAMPLAN_SAVE", folder, 1);
    const spl_plan *there = spl_run_plan(run);
    ck_assert_uint_eq(plan->steps.count, there->steps.count);
    for (size_t s = 0; s < plan->steps.count; s++) {
        ck_assert_uint_eq(plan->steps.at[s].task, there->steps.at[s].task);
        ck_assert_uint_eq(plan->steps.at[s].stream, there->steps.at[s].stream);
        ck_assert_uint_eq(spli_step_gpu(plan, &plan->steps.at[s]), spli_step_gpu(there, &there->steps.at[s]));
        ck_assert_int_eq(plan->steps.at[s].end_ns, there->steps.at[s].end_ns);
    }
    spl_run *loaded = NULL;
    ck_assert_int_eq(spl_prepare(run->context, graph, NULL, 0, &loaded), SPL_INVALID);
    spl_plan_destroy(plan);
    spl_machine_destroy(machine);
    spl_graph_destroy(graph);
    for (size_t f = 0; f < found.gl_pathc; f++)
        ck_assert_int_eq(unlink(found.gl_pathv[f]), 0);
    globfree(&found);
}

START_TEST(a_saved_graph_and_machine_give_the_same_plan_elsewhere)
{
    static int data[COUNT];
    char folder[] = "/tmp/streamplan-save-XXXXXX";
    char command[256];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    spl_context *context = gpu_context();
    setenv("STREAMPLAN_SAVE", folder, 1);
    spl_options options = {.streams = 2, .order = SPL_ORDER_DECLARED, .effort = SPL_THOROUGH, .tiles = 4};
    options.memory_bytes = 1 << 20;
    options.depth = 2;
    spl_run *run = rig_prepare(context, increment(data), options);
    plan_elsewhere(folder, run, options, command);
    assert_contains(
        command, ".machine.json --order declared --effort thorough --memory 1048576 --depth 2 --streams 2 --tiles 4\n");
    assert_ok(spl_measure(run));
    plan_elsewhere(folder, run, options, command);
    spl_run_destroy(run);
    ck_assert_int_eq(rmdir(folder), 0);

    setenv("STREAMPLAN_SAVE", "/dev/null/folder", 1);
    spl_graph *graph = increment(data);
    ck_assert_int_eq(spl_prepare(context, graph, NULL, 0, &run), SPL_IO);
    unsetenv("STREAMPLAN_SAVE");
    assert_contains(spl_error(), "STREAMPLAN_SAVE");
    spl_graph_destroy(graph);
    spl_context_destroy(context);
}
END_TEST

static int64_t one_in_four_is_quick(const sim_launch *launch)
{
    static int calls;
    (void)launch;
    return calls++ % 4 ? 100000 : 10000;
}

START_TEST(saved_files_keep_the_occupancy_and_the_odd_times_that_only_the_run_knows)
{
    if (needs_simulator())
        return;
    static sim_kernel hungry;
    hungry = kernel_store;
    hungry.name = "hungry";
    hungry.entry = NULL;
    hungry.static_shared_bytes = 48 << 10;
    hungry.duration_ns = one_in_four_is_quick;
    char folder[] = "/tmp/streamplan-save-XXXXXX";
    char command[256];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    spl_context *context = gpu_context();
    spl_graph *graph = spl_graph_create();
    const spl_kernel_desc desc = {.fn = spl_function(sim_function(&hungry, 0)),
                                  .grid = spl_dim1(400),
                                  .block = spl_dim1(32),
                                  .cost = {.us = 100}};
    for (int k = 0; k < 4; k++)
        spl_kernel(graph, desc, spl_out(spl_buffer(graph, .bytes = 4)), spl_int(0), spl_int(0));
    setenv("STREAMPLAN_SAVE", folder, 1);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    plan_elsewhere(folder, run, (spl_options){0}, command);
    assert_ok(spl_measure(run));
    plan_elsewhere(folder, run, (spl_options){0}, command);
    unsetenv("STREAMPLAN_SAVE");
    ck_assert_int_eq(rmdir(folder), 0);
    spl_run_destroy(run);
    spl_context_destroy(context);
}
END_TEST

/* Some tasks are free to move, and the others are tied for a reason that only the driver knows. */
static void check_saving_ties(spl_context *context)
{
    enum { MANY = 1 << 18 };
    char folder[] = "/tmp/streamplan-save-XXXXXX";
    char command[256];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    int *data = rig_pinned(MANY, 0), *device = pair_alloc(context, 1, 2 * sizeof(int)), *pointer = device + 1;
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = MANY * sizeof(int), .host = data, .flags = SPL_AUTO);
    const spl_region own = spl_buffer(graph, .bytes = sizeof(int), .device = device);
    spl_kernel_desc slow = pair_kernel(&kernel_store, -1);
    slow.cost = (spl_cost){.us = 500, .sms = 1000};
    pair_scale(graph, -1, x, x, 1, 1);
    pair_scale(graph, -1, spl_range(x, 0, sizeof(int)), own, 1, 1);
    spl_kernel(graph, slow, spl_value((const void *)&pointer, sizeof pointer), spl_int(1), spl_int(0));
    for (int k = 0; k < 6; k++) {
        slow.fn = k < 4 ? slow.fn : spl_function(gpu_function_on(&kernel_store, pair_device(context, 1)));
        spl_kernel(graph, slow, spl_out(spl_buffer(graph, .bytes = 4)), spl_int(0), spl_int(0));
    }
    setenv("STREAMPLAN_SAVE", folder, 1);
    spl_run *run = rig_prepare(context, graph, (spl_options){.gpus = 3});
    ck_assert_int_eq(spl_plan_gpus(spl_run_plan(run)), 2);
    plan_elsewhere(folder, run, (spl_options){.gpus = 2}, command);
    assert_contains(command, " --gpus 2\n");
    assert_ok(spl_measure(run));
    plan_elsewhere(folder, run, (spl_options){.gpus = 2}, command);
    unsetenv("STREAMPLAN_SAVE");
    ck_assert_int_eq(rmdir(folder), 0);
    spl_run_destroy(run);
    gpu_free(device);
    gpu_free_pinned(data);
}

START_TEST(saved_files_give_the_same_plan_for_several_gpus)
{
    with_each_pair(check_saving_ties);
}
END_TEST

SUITE(saved_files_give_the_same_plan_for_several_gpus, measuring_is_one_launch_and_times_every_step,
      a_saved_graph_and_machine_give_the_same_plan_elsewhere,
      saved_files_keep_the_occupancy_and_the_odd_times_that_only_the_run_knows)
