/* Random graphs through the public API, byte for byte against a serial interpreter.
 * STREAMPLAN_TEST_GRAPHS and STREAMPLAN_TEST_SEED set how many, and the first. A count of 1 prints what it does. */
#include <inttypes.h>
#include <stdlib.h>

#include "support/random/trial.h"

/* A context learns costs and keeps pools, so a trial depends on those before it in its context. */
enum { GRAPHS_A_CONTEXT = 32 };
#ifdef __SANITIZE_THREAD__
enum { QUICK_GRAPHS = 300 };
#else
enum { QUICK_GRAPHS = 1500 };
#endif

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void run_graphs(uint64_t first, uint64_t count)
{
    world *w = world_create();
    spl_context *context = NULL;
    for (uint64_t seed = first, context_seed = first; seed < first + count; seed++) {
        if (!context || seed % GRAPHS_A_CONTEXT == 0) {
            spl_context_destroy(context);
            assert_ok(trial_context(seed / GRAPHS_A_CONTEXT, &context));
            context_seed = seed;
        }
        sim_seed(seed);
        suite_note_seed(seed);
        const char *complaint = trial_run(w, context, seed, 0, setting("STREAMPLAN_TEST_GRAPHS", 0) == 1);
        if (!complaint)
            complaint = sim_misuse();
        if (complaint)
            ck_abort_msg("seed %" PRIu64 " (its context began at seed %" PRIu64 "): %s", seed, context_seed, complaint);
    }
    spl_context_destroy(context);
    world_destroy(w);
}

START_TEST(random_graphs_give_the_serial_bytes)
{
    run_graphs(setting("STREAMPLAN_TEST_SEED", 0), setting("STREAMPLAN_TEST_GRAPHS", QUICK_GRAPHS));
}
END_TEST

/* A change to the generator gives these seeds other graphs; find new ones by undoing the fix. */
START_TEST(seeds_that_once_failed_pass)
{
    run_graphs(4684, 1); /* two chunks met in a gap of the staging ring */
    run_graphs(7020, 1); /* in these, two staged copies were ordered on the host, and taken to be on the device too */
    run_graphs(13401, 1);
    run_graphs(41862, 1);
}
END_TEST

START_TEST(one_graph_gives_the_same_bytes_under_many_options_and_orders)
{
    world *w = world_create();
    for (uint64_t graph = 5000000; graph < 5000012; graph++) {
        spl_context *context;
        assert_ok(trial_context(graph, &context));
        for (uint64_t variation = 0; variation < 24; variation++) {
            sim_seed(variation);
            const char *complaint = trial_run(w, context, graph, variation, false);
            if (complaint)
                ck_abort_msg("graph %" PRIu64 ", variation %" PRIu64 ": %s", graph, variation, complaint);
        }
        spl_context_destroy(context);
    }
    world_destroy(w);
}
END_TEST

START_TEST(random_graphs_reach_every_way_of_issuing_and_leak_nothing)
{
    if (needs_simulator())
        return;
    static const char *const calls[] = {
        "cuMemcpyAsync",     "cuMemcpy2DAsync",  "cuMemcpy3DAsync", "cuMemsetD8Async",
        "cuMemsetD2D8Async", "cuModuleLoadData", "cuGraphLaunch",   "cuGraphExecKernelNodeSetParams",
        "cuEventElapsedTime"};
    (void)gpu_driver();
    const sim_objects before = sim_count().live;
    run_graphs(6000000, 500);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        ck_assert_msg(sim_calls_of(calls[i]) > 0, "no graph led to %s", calls[i]);
    const sim_counts after = sim_count();
    ck_assert_mem_eq(&after.live, &before, sizeof before);
    ck_assert_int_eq(after.pending, 0);
}
END_TEST

/* Some waits are for reuse, or order bytes that are later overwritten, so not each loss can show. */
START_TEST(a_wait_that_the_driver_drops_shows_as_wrong_bytes)
{
    if (needs_simulator())
        return;
    world *w = world_create();
    int noticed = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        spl_context *context;
        assert_ok(trial_context(seed, &context));
        sim_seed(seed);
        sim_ignore_wait(1 + (int64_t)seed % 8);
        noticed += trial_run(w, context, seed, 0, false) != NULL;
        spl_context_destroy(context);
        sim_drop_pending();
        sim_reset();
    }
    world_destroy(w);
    printf("a dropped wait showed in %d of 200 graphs\n", noticed);
    ck_assert_int_ge(noticed, 10);
}
END_TEST

SUITE(random_graphs_give_the_serial_bytes, seeds_that_once_failed_pass,
      one_graph_gives_the_same_bytes_under_many_options_and_orders,
      random_graphs_reach_every_way_of_issuing_and_leak_nothing, a_wait_that_the_driver_drops_shows_as_wrong_bytes)
