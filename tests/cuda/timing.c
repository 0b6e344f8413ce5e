/* spl_measure, and saving what was prepared. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda/rig.h"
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
    char *text = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&text, &length);
    assert_ok(spl_run_print(run, SPL_TEXT, file));
    ck_assert_int_eq(fclose(file), 0);
    ck_assert_ptr_nonnull(strstr(text, "the run now follows this plan"));
    free(text);
    rig_launch_and_wait(run);
    assert_ok(spl_measure(run));
    rig_expect(data, COUNT, 0, 1, 3);
    spl_run_destroy(run);
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_saved_graph_and_machine_give_the_same_plan_elsewhere)
{
    static int data[COUNT];
    char folder[] = "/tmp/streamplan-save-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    spl_context *context = gpu_context();
    setenv("STREAMPLAN_SAVE", folder, 1);
    spl_run *run = rig_prepare(context, increment(data), (spl_options){0});
    char pattern[64];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s/*.json", folder);
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    ck_assert_uint_eq(found.gl_pathc, 3);

    spl_graph *graph = NULL;
    spl_machine *machine = NULL;
    spl_plan *plan = NULL;
    FILE *file = fopen(found.gl_pathv[0], "re");
    ck_assert_ptr_nonnull(file);
    assert_ok(spl_graph_load(file, &graph));
    ck_assert_int_eq(fclose(file), 0);
    assert_ok(spl_machine_load(found.gl_pathv[1], &machine));
    assert_ok(spl_plan_create(graph, machine, NULL, 0, &plan));
    ck_assert_uint_eq(plan->steps.count, spl_run_plan(run)->steps.count);
    ck_assert_int_eq(plan->makespan_ns, spl_run_plan(run)->makespan_ns);
    spl_run_destroy(run);
    ck_assert_int_eq(spl_prepare(context, graph, NULL, 0, &run), SPL_INVALID);
    spl_plan_destroy(plan);
    spl_machine_destroy(machine);
    spl_graph_destroy(graph);

    setenv("STREAMPLAN_SAVE", found.gl_pathv[0], 1);
    graph = increment(data);
    ck_assert_int_eq(spl_prepare(context, graph, NULL, 0, &run), SPL_IO);
    unsetenv("STREAMPLAN_SAVE");
    assert_contains(spl_error(), "STREAMPLAN_SAVE");
    spl_graph_destroy(graph);
    for (size_t f = 0; f < found.gl_pathc; f++)
        ck_assert_int_eq(unlink(found.gl_pathv[f]), 0);
    ck_assert_int_eq(rmdir(folder), 0);
    globfree(&found);
    spl_context_destroy(context);
}
END_TEST

SUITE(measuring_is_one_launch_and_times_every_step, a_saved_graph_and_machine_give_the_same_plan_elsewhere)
