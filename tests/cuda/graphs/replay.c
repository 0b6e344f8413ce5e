#include <stdlib.h>
#include <unistd.h>

#include "cuda/launch/record.h"
#include "cuda/rig.h"
#include "cuda/run.h"
#include "support/texts.h"

enum { COUNT = 64, CHAINS = 4, LINKS = 16 };

/* Each chain adds 1 at every link but the first, which adds *plus. */
static spl_graph *chains(int *const *data, const int *plus, spl_region *first)
{
    spl_graph *graph = spl_graph_create();
    for (int c = CHAINS; c-- > 0;) {
        const spl_region x = *first = rig_ints(graph, data[c], COUNT);
        const spl_region y = spl_buffer(graph, .bytes = COUNT * sizeof(int));
        spl_h2d(graph, x);
        for (int link = 0; link < LINKS; link++)
            rig_scale(graph, link % 2 ? y : x, link % 2 ? x : y, 1, link || c ? spl_int(1) : spl_value_at(plus, 4));
        spl_d2h(graph, x);
    }
    return graph;
}

static void launch_and_check(spl_run *run, int *data, int plus, bool replayed)
{
    rig_count_up(data, COUNT, 0);
    rig_launch_and_wait(run);
    rig_expect(data, COUNT, 0, 1, LINKS - 1 + plus);
    ck_assert_int_eq(rig_has_replayed(run), replayed);
    /* A capture would make other threads' cudaDeviceSynchronize fail. */
    if (!getenv("STREAMPLAN_TEST_GPU"))
        ck_assert_int_eq(sim_calls_of("cuStreamBeginCapture"), 0);
}

static void with_chains(const char *wish, uint64_t flags, void (*test)(spl_run *, int **, int *, spl_region))
{
    int *data[CHAINS + 1];
    for (int c = 0; c <= CHAINS; c++)
        data[c] = rig_pinned(COUNT, 0);
    int plus = 1;
    spl_region first;
    spl_context *context = gpu_context();
    rig_stop_learning(context);
    setenv("STREAMPLAN_REPLAY", wish, 1);
    spl_run *run = rig_prepare(context, chains(data, &plus, &first), (spl_options){.flags = flags});
    unsetenv("STREAMPLAN_REPLAY");
    launch_and_check(run, data[0], plus, false);
    test(run, data, &plus, first);
    spl_run_destroy(run);
    spl_context_destroy(context);
    for (int c = 0; c <= CHAINS; c++)
        gpu_free_pinned(data[c]);
}

static void change_and_replay(spl_run *run, int **data, int *plus, spl_region first)
{
    for (*plus = 1; *plus < 4; ++*plus)
        launch_and_check(run, data[0], *plus, true);
    assert_ok(spl_rebind(run, first, data[CHAINS], NULL));
    launch_and_check(run, data[CHAINS], *plus, true);
    rig_expect(data[0], COUNT, 0, 1, LINKS - 1 + 3);
}

START_TEST(a_replay_sees_new_values_and_new_memory)
{
    with_chains("always", 0, change_and_replay);
}
END_TEST

static void launch_until_replayed(spl_run *run, int *data, int *plus)
{
    do {
        (void)usleep(200);
        rig_count_up(data, COUNT, 0);
        ++*plus;
        rig_launch_and_wait(run);
        rig_expect(data, COUNT, 0, 1, LINKS - 1 + *plus);
    } while (!rig_has_replayed(run));
}

static void count_updates(spl_run *run, int **data, int *plus, spl_region first)
{
    launch_until_replayed(run, data[0], plus);
    change_and_replay(run, data, plus, first);
    ck_assert_int_eq(sim_calls_of("cuGraphInstantiateWithFlags"), 1);
    const int64_t updates = sim_calls_of("cuGraphExecKernelNodeSetParams");
    launch_and_check(run, data[CHAINS], *plus, true);
    launch_and_check(run, data[CHAINS], ++*plus, true);
    ck_assert_int_eq(sim_calls_of("cuGraphExecKernelNodeSetParams"), updates + 1);
}

START_TEST(short_kernels_replay_by_default_and_only_changed_nodes_are_updated)
{
    if (needs_simulator())
        return;
    with_chains("", 0, count_updates);
}
END_TEST

/* Leaves the background about to build. */
static void earn_replay(spl_run *run, int **data, int *plus)
{
    rig_hold_background(true);
    for (int launch = 0; launch < 40; launch++)
        launch_and_check(run, data[0], ++*plus, false);
    rig_await_held_background();
    ck_assert_int_eq(sim_calls_of("cuGraphInstantiateWithFlags"), 0);
}

static void change_while_building(spl_run *run, int **data, int *plus, spl_region first)
{
    earn_replay(run, data, plus);
    rig_expect_report(run, SPL_SUMMARY, "The run replays as one CUDA Graph, once that is built.");
    gpu_free_pinned(data[0]);
    rig_hold_background(false);
    while (!sim_calls_of("cuGraphUpload"))
        (void)usleep(200);
    assert_ok(spl_rebind(run, first, data[0] = rig_pinned(COUNT, 0), NULL));
    launch_until_replayed(run, data[0], plus);
    ck_assert_int_eq(sim_calls_of("cuGraphInstantiateWithFlags"), 1);
    ck_assert_int_eq(sim_calls_of("cuGraphExecMemcpyNodeSetParams"), 2 * (int64_t)CHAINS); /* each had a stand-in */
    rig_expect_report(run, SPL_SUMMARY, "The run replays as one CUDA Graph.");
}

START_TEST(a_large_graph_is_built_aside_while_values_change_and_memory_is_freed)
{
    if (!needs_simulator())
        with_chains("", 0, change_while_building);
}
END_TEST

static void refuse_stand_ins(spl_run *run, int **data, int *plus, spl_region first)
{
    (void)first;
    sim_fail_call("cuGraphExecMemcpyNodeSetParams", 1, CUDA_ERROR_INVALID_VALUE);
    launch_until_replayed(run, data[0], plus);
    ck_assert_int_eq(sim_calls_of("cuGraphInstantiateWithFlags"), 2);
    ck_assert_int_eq(sim_calls_of("cuGraphUpload"), 1);
}

START_TEST(a_graph_whose_stand_ins_cannot_be_replaced_is_built_again_at_once)
{
    if (!needs_simulator())
        with_chains("", 0, refuse_stand_ins);
}
END_TEST

static void leave_it_building(spl_run *run, int **data, int *plus, spl_region first)
{
    (void)first;
    earn_replay(run, data, plus);
    rig_hold_background(false);
}

START_TEST(a_run_may_be_destroyed_while_its_graph_is_being_built)
{
    if (needs_simulator())
        return;
    with_chains("", 0, leave_it_building);
    const sim_objects live = sim_count().live;
    ck_assert_int_eq(live.graphs + live.executables + live.allocations, 0);
}
END_TEST

START_TEST(a_failure_while_building_aside_only_delays_the_replay)
{
    static const char *const calls[] = {"cuMemHostAlloc", "cuGraphAddKernelNode", "cuGraphAddMemcpyNode",
                                        "cuGraphUpload", "cuGraphInstantiateWithFlags"};
    if (needs_simulator())
        return;
    int *data[CHAINS];
    for (int c = 0; c < CHAINS; c++)
        data[c] = rig_pinned(COUNT, 0);
    for (size_t c = 0; c < sizeof calls / sizeof *calls; c++) {
        int plus = 0;
        spl_region first;
        spl_context *context = gpu_context();
        spl_run *run = rig_prepare(context, chains(data, &plus, &first), (spl_options){0});
        sim_fail_call(calls[c], 1, CUDA_ERROR_OUT_OF_MEMORY);
        launch_until_replayed(run, data[0], &plus);
        ck_assert_pstr_eq(sim_failed_call(), calls[c]);
        spl_run_destroy(run);
        spl_context_destroy(context);
        ck_assert_int_eq(sim_count().live.graphs + sim_count().live.executables, 0);
    }
    for (int c = 0; c < CHAINS; c++)
        gpu_free_pinned(data[c]);
}
END_TEST

START_TEST(a_small_graph_earns_its_replay_in_a_few_launches)
{
    int *data = rig_pinned(COUNT, 0);
    spl_context *context = gpu_context();
    rig_stop_learning(context);
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .bytes = COUNT * sizeof(int), .device = data);
    for (int link = 0; link < 8; link++)
        rig_scale(graph, x, x, 1, spl_int(1));
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    int launches = 0;
    do {
        ck_assert_int_lt(launches, 10);
        rig_launch_and_wait(run);
        if (++launches == 1)
            rig_expect_report(run, SPL_SUMMARY, " more launches, the run replays as one CUDA Graph");
    } while (!rig_has_replayed(run));
    ck_assert_int_gt(launches, 2);
    rig_expect(data, COUNT, 0, 1, 8 * launches);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

static void survive_refusals(spl_run *run, int **data, int *plus, spl_region first)
{
    (void)first;
    sim_fail_call("cuGraphInstantiateWithFlags", 1, CUDA_ERROR_OUT_OF_MEMORY);
    launch_and_check(run, data[0], *plus, false);
    launch_and_check(run, data[0], *plus, true);
    sim_fail_call("cuGraphExecKernelNodeSetParams", 1, CUDA_ERROR_INVALID_VALUE);
    launch_and_check(run, data[0], ++*plus, true);
}

START_TEST(a_refused_graph_or_update_costs_no_launch)
{
    if (needs_simulator())
        return;
    with_chains("always", 0, survive_refusals);
}
END_TEST

/* The run stops replaying once a task of it is awaited, while replays are still under way. */
static void replay_at_depth(spl_context *context, int *data, size_t depth)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, data, COUNT);
    const spl_region total = spl_buffer(graph, .bytes = COUNT * sizeof(int), .device = data + COUNT);
    const spl_task upload = spl_h2d(graph, x);
    for (int link = 0; link < LINKS; link++)
        rig_scale(graph, x, x, 1, spl_int(1));
    rig_scale(graph, total, total, 1, spl_int(1));
    spl_d2h(graph, x);
    rig_stop_learning(context);
    setenv("STREAMPLAN_REPLAY", "always", 1);
    spl_run *run = rig_prepare(context, graph, (spl_options){.depth = depth});
    unsetenv("STREAMPLAN_REPLAY");
    rig_count_up(data, 2 * (size_t)COUNT, 0);
    for (int n = 1; n <= 8; n++) {
        assert_ok(spl_launch(run, SPL_NO_STREAM, NULL));
        ck_assert_int_eq(run->history.newest->replayed, n > 1 && n <= 4);
        if (n == 4)
            (void)spl_wait_for(run, 1, &upload, 0);
    }
    assert_ok(spl_wait(run));
    rig_expect(data, COUNT, 0, 1, 8 * LINKS);
    rig_expect(data + COUNT, COUNT, COUNT, 1, 8);
    spl_run_destroy(run);
}

START_TEST(replays_and_direct_launches_keep_their_order_at_any_depth)
{
    int *data = rig_pinned(2 * (size_t)COUNT, 0);
    spl_context *context = gpu_context();
    for (uint64_t seed = 0; seed < 24; seed++) {
        sim_seed(seed / 3);
        replay_at_depth(context, data, 2 + seed % 3);
    }
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

static void issue_directly(spl_run *run, int **data, int *plus, spl_region first)
{
    (void)first;
    launch_and_check(run, data[0], ++*plus, false);
}

START_TEST(replay_can_be_forbidden)
{
    with_chains("never", 0, issue_directly);
    with_chains("always", SPL_NO_REPLAY, issue_directly);
}
END_TEST

SUITE(a_replay_sees_new_values_and_new_memory, short_kernels_replay_by_default_and_only_changed_nodes_are_updated,
      a_large_graph_is_built_aside_while_values_change_and_memory_is_freed,
      a_graph_whose_stand_ins_cannot_be_replaced_is_built_again_at_once,
      a_run_may_be_destroyed_while_its_graph_is_being_built, a_failure_while_building_aside_only_delays_the_replay,
      a_small_graph_earns_its_replay_in_a_few_launches, a_refused_graph_or_update_costs_no_launch,
      replay_can_be_forbidden, replays_and_direct_launches_keep_their_order_at_any_depth)
