/* Random graphs through the public API, byte for byte against a serial interpreter.
 * STREAMPLAN_TEST_GRAPHS and STREAMPLAN_TEST_SEED set how many, and the first. A count of 1 prints what it does. */
#include <inttypes.h>
#include <stdlib.h>

#include "graph/graph.h"
#include "plan/create.h"
#include "support/random/scheduler.h"
#include "support/random/trial.h"

/* A context learns costs and keeps pools, so a trial depends on those before it in its context. */
enum { GRAPHS_A_CONTEXT = 32 };
enum { QUICK_GRAPHS = CASES(1500, 300) };

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static bool needs_scheduler(void)
{
    return skips_without(scheduler_is_used(), "the simulated driver, and threads that take turns");
}

typedef struct {
    world *world;
    FILE *log; /* gets all that the seeds from `first_logged` on do; or NULL */
    uint64_t first_logged;
    bool has_gpus; /* several, which each context picks anew */
} batch;

static void log_digests(FILE *log)
{
    const scheduler_trace threads = scheduler_trace_so_far();
    (void)fprintf(log, "digest of the driver %016" PRIx64 ", of the threads %016" PRIx64 " (%" PRId64 " switches)\n",
                  sim_digest(), threads.digest, threads.switches);
}

/* The seeds from `first` to before `end`. Nothing that came before has a say in what they do. */
static void run_in_one_context(const batch *b, uint64_t first, uint64_t end)
{
    spl_context *context;
    if (b->has_gpus)
        world_choose_gpus(b->world, first / GRAPHS_A_CONTEXT);
    scheduler_begin(first);
    assert_ok(trial_context(b->world, first / GRAPHS_A_CONTEXT, &context));
    for (uint64_t seed = first; seed < end; seed++) {
        FILE *log = seed >= b->first_logged ? b->log : NULL;
        sim_seed(seed);
        suite_note_seed(seed);
        const char *complaint = trial_run(b->world, context, seed, 0, log);
        if (!complaint)
            complaint = sim_misuse();
        if (!complaint && sim_count().remote_accesses)
            complaint = "a kernel or fill touched the memory of another device";
        if (complaint)
            ck_abort_msg("seed %" PRIu64 ": %s", seed, complaint);
        if (log && scheduler_is_used())
            log_digests(log);
    }
    spl_context_destroy(context);
    scheduler_end();
}

/* The earlier seeds of the first one's context run too, so that a seed does the same alone as in any range. */
static void run_graphs(const batch *b, uint64_t first, uint64_t count)
{
    const uint64_t end = first + count;
    for (uint64_t seed = first - first % GRAPHS_A_CONTEXT; seed < end; seed += GRAPHS_A_CONTEXT)
        run_in_one_context(b, seed, end - seed < GRAPHS_A_CONTEXT ? end : seed + GRAPHS_A_CONTEXT);
}

START_TEST(random_graphs_give_the_serial_bytes)
{
    const uint64_t first = setting("STREAMPLAN_TEST_SEED", 0), count = setting("STREAMPLAN_TEST_GRAPHS", QUICK_GRAPHS);
    const batch b = {world_create(), count == 1 ? stdout : NULL, first, false};
    run_graphs(&b, first, count);
    const reached_counts *reached = &b.world->reached;
    printf("%d launches were recorded, and %d looped on the GPU\n", reached->recorded, reached->looped_on_the_gpu);
    const bool may_loop = !getenv("STREAMPLAN_REPLAY") && !getenv("STREAMPLAN_TEST_NO_REPEAT");
    ck_assert((reached->recorded && (reached->looped_on_the_gpu || !may_loop)) || count < QUICK_GRAPHS);
    world_destroy(b.world);
}
END_TEST

START_TEST(random_graphs_of_automatic_buffers_give_the_serial_bytes)
{
    const uint64_t first = setting("STREAMPLAN_TEST_SEED", 0);
    const uint64_t count = setting("STREAMPLAN_TEST_GRAPHS", QUICK_GRAPHS / 10);
    const batch b = {world_create(), count == 1 ? stdout : NULL, first, false};
    b.world->has_automatic = true;
    run_graphs(&b, first, count);
    printf("%d of %" PRIu64 " plans evicted\n", b.world->reached.evicted, count);
    ck_assert(b.world->reached.evicted > 0 || count < 100);
    world_destroy(b.world);
}
END_TEST

static void run_on_several_gpus(bool has_automatic, uint64_t usual_count)
{
    const uint64_t first = setting("STREAMPLAN_TEST_SEED", 0), count = setting("STREAMPLAN_TEST_GRAPHS", usual_count);
    const batch b = {world_create(), count == 1 ? stdout : NULL, first, true};
    b.world->has_automatic = has_automatic;
    run_graphs(&b, first, count);
    const reached_counts *reached = &b.world->reached;
    printf("%d of %" PRIu64 " plans took several GPUs, %d of them with no tie; %d had peer copies\n", reached->spread,
           count, reached->spread_with_no_tie, reached->with_peer_copies);
    ck_assert(count < usual_count || reached->spread_with_no_tie);
    ck_assert(count < 100 || reached->with_peer_copies); /* some contexts have no link */
    world_destroy(b.world);
}

START_TEST(random_graphs_on_several_gpus_give_the_serial_bytes)
{
    run_on_several_gpus(false, CASES(160, 64));
}
END_TEST

START_TEST(random_graphs_of_automatic_buffers_on_several_gpus_give_the_serial_bytes)
{
    run_on_several_gpus(true, CASES(64, 32));
}
END_TEST

static void verify_by_recipes(bool has_automatic, const spli_recipe *recipes, size_t recipe_count)
{
    const uint64_t first = setting("STREAMPLAN_TEST_SEED", 0);
    const uint64_t count = setting("STREAMPLAN_TEST_GRAPHS", QUICK_GRAPHS / 5);
    spl_context *context = gpu_context();
    world *w = world_create();
    w->has_automatic = has_automatic;
    for (uint64_t seed = first; seed < first + count; seed++) {
        suite_note_seed(seed);
        world_start(w, seed, false);
        spl_graph *graph = world_declare(w);
        spli_request request = {.machine = spl_context_machine(context),
                                .options = {.flags = SPL_VERIFY, .tiles = 2 + seed % 23}};
        assert_ok(spli_graph_program(graph, &request.program));
        for (size_t r = 0; r < recipe_count; r++) {
            request.recipe = &recipes[r];
            spl_plan *plan;
            ck_assert_msg(spli_plan_create(&request, &plan) == SPL_OK, "seed %" PRIu64 ": %s", seed, spl_error());
            spl_plan_destroy(plan);
        }
        spli_program_release(request.program);
        spl_graph_destroy(graph);
    }
    world_destroy(w);
    spl_context_destroy(context);
}

/* The search keeps skew or private copies only where they win, but it may propose them for any graph. */
START_TEST(random_graphs_pass_the_verifier_with_halos_copied)
{
    static const spli_recipe recipes[] = {{.tiling.skewed = true}, {.tiling.private_copies = true}};
    verify_by_recipes(false, recipes, sizeof recipes / sizeof *recipes);
}
END_TEST

/* Likewise. */
START_TEST(random_graphs_pass_the_verifier_in_blocks_and_with_nothing_kept)
{
    static const spli_recipe recipes[] = {{.eviction = {.rule = SPLI_EVICT_FARTHEST, .block_percent = 40}},
                                          {.eviction.rule = SPLI_KEEP_NOTHING},
                                          {.eviction.rule = SPLI_KEEP_NOTHING, .tiling.skewed = true},
                                          {.tiling.private_copies = true}};
    verify_by_recipes(true, recipes, sizeof recipes / sizeof *recipes);
}
END_TEST

static char *log_of(uint64_t first, uint64_t count, bool has_gpus)
{
    char *text = NULL;
    size_t bytes = 0;
    const batch b = {world_create(), open_memstream(&text, &bytes), first, has_gpus};
    ck_assert_ptr_nonnull(b.log);
    run_graphs(&b, first, count);
    ck_assert_int_eq(fclose(b.log), 0);
    world_destroy(b.world);
    return text;
}

/* First as one range. Then in pieces, the last piece first, each at other addresses and after other work. */
static void assert_repeats(uint64_t seeds_a_piece, bool has_gpus)
{
    enum { FIRST = 4000000, PIECES = 3 };
    if (needs_scheduler())
        return;
    char *whole = log_of(FIRST, PIECES * seeds_a_piece, has_gpus);
    assert_contains(whole, "measure\n");
    ck_assert_int_gt(scheduler_trace_so_far().switches, 0);
    size_t left = strlen(whole);
    for (uint64_t piece = PIECES; piece-- > 0;) {
        char *again = log_of(FIRST + piece * seeds_a_piece, seeds_a_piece, has_gpus);
        const size_t length = strlen(again);
        ck_assert_uint_le(length, left);
        left -= length;
        size_t same = 0;
        while (same < length && again[same] == whole[left + same])
            same++;
        ck_assert_msg(same == length, "\"%.60s\" was \"%.60s\" the first time", again + same, whole + left + same);
        free(again);
    }
    ck_assert_uint_eq(left, 0);
    free(whole);
}

START_TEST(a_seed_repeats_its_plans_its_driver_calls_and_their_order)
{
    assert_repeats(CASES(40, 12), false);
}
END_TEST

START_TEST(a_seed_repeats_on_several_gpus)
{
    assert_repeats(CASES(4, 2), true);
}
END_TEST

/* Each has a fresh context. A change to the generator gives these seeds other graphs; find new ones by undoing the fix.
 */
START_TEST(seeds_that_once_failed_pass)
{
    static const uint64_t seeds[] = {
        4684,               /* two chunks met in a gap of the staging ring */
        7020, 13401, 41862, /* two staged copies were ordered on the host, and taken to be on the device too */
        39,                 /* a bundle's node kept the compiled-in cluster of its earlier kernel */
        198,                /* a tile ended inside a compiled-in cluster */
        24,   139,          /* a cluster of 16 blocks, compiled in or declared, was not allowed */
        312,                /* a replay used memory that had been allocated again at its address */
        33,   151,          /* the issuer, or the waiting thread, polled while another thread captured */
    };
    const batch b = {.world = world_create()};
    for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++)
        run_in_one_context(&b, seeds[i], seeds[i] + 1);
    /* The node that finds a function's GPU was refused for a compiled-in cluster of 16 blocks. */
    run_in_one_context(&(batch){.world = b.world, .has_gpus = true}, 1079, 1080);
    world_destroy(b.world);
}
END_TEST

START_TEST(one_graph_gives_the_same_bytes_under_many_options_and_orders)
{
    world *w = world_create();
    for (uint64_t graph = 5000000; graph < 5000000 + CASES(12, 4); graph++) {
        spl_context *context;
        scheduler_begin(graph);
        assert_ok(trial_context(w, graph, &context));
        for (uint64_t variation = 0; variation < 24; variation++) {
            sim_seed(variation);
            const char *complaint = trial_run(w, context, graph, variation, NULL);
            if (complaint)
                ck_abort_msg("graph %" PRIu64 ", variation %" PRIu64 ": %s", graph, variation, complaint);
        }
        spl_context_destroy(context);
        scheduler_end();
    }
    world_destroy(w);
}
END_TEST

static void assert_reached(const reached_counts *reached)
{
    ck_assert_int_gt(mix_launches.declared_clusters, 0);
    ck_assert_int_gt(mix_launches.compiled_in_clusters, 0);
    ck_assert_int_gt(mix_launches.later_tiles_of_compiled_in_clusters, 0);
    ck_assert_int_gt(mix_launches.clusters_of_16, 0);
    ck_assert_int_gt(mix_launches.large_shared_memory, 0);
    ck_assert_int_gt(reached->bundles_of_mixed_clusters, 0);
    ck_assert_int_gt(reached->waits_beside_a_capture, 0);
    ck_assert_int_gt(reached->changes_of_kind, 0);
    ck_assert_int_gt(reached->moved, 0);
    ck_assert_int_ge(reached->skewed, 8);
    ck_assert_int_gt(reached->rebound_in_place, 0);
    ck_assert_int_gt(reached->not_rebound, 0);
    for (int kind = 0; kind <= IN_DEVICE; kind++)
        ck_assert_msg(reached->in_place[kind] > 0, "no memory of kind %d was allocated again at its address", kind);
}

START_TEST(random_graphs_reach_every_way_of_issuing_and_leak_nothing)
{
    if (needs_scheduler())
        return;
    static const char *const calls[] = {"cuMemcpyAsync",      "cuMemcpy2DAsync",
                                        "cuMemcpy3DAsync",    "cuMemsetD8Async",
                                        "cuMemsetD2D8Async",  "cuLibraryLoadData",
                                        "cuGraphLaunch",      "cuGraphExecKernelNodeSetParams",
                                        "cuEventElapsedTime", "cuGraphExecMemcpyNodeSetParams",
                                        "cuGraphUpload",      "cuMemHostRegister"};
    (void)gpu_driver();
    const sim_objects before = sim_count().live;
    const batch b = {.world = world_create()};
    run_graphs(&b, 6000000, 500);
    assert_reached(&b.world->reached);
    world_destroy(b.world);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        ck_assert_msg(sim_calls_of(calls[i]) > 0, "no graph led to %s", calls[i]);
    const sim_counts after = sim_count();
    ck_assert_mem_eq(&after.live, &before, sizeof before);
    ck_assert_int_eq(after.pending, 0);
}
END_TEST

/* Some waits are for reuse, or order bytes that are later overwritten, so not each loss can show. The count repeats
 * exactly, and moves only when plans or the generator change. */
START_TEST(a_wait_that_the_driver_drops_shows_as_wrong_bytes)
{
    if (needs_scheduler())
        return;
    world *w = world_create();
    w->keeps_memory = true;
    int noticed = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        spl_context *context;
        scheduler_begin(seed);
        assert_ok(trial_context(w, seed, &context));
        sim_seed(seed);
        sim_ignore_wait(1 + (int64_t)seed % 8);
        noticed += trial_run(w, context, seed, 0, NULL) != NULL;
        spl_context_destroy(context);
        scheduler_end();
        sim_drop_pending();
        sim_reset();
    }
    world_destroy(w);
    printf("a dropped wait showed in %d of 200 graphs\n", noticed);
    ck_assert_int_ge(noticed, 32);
}
END_TEST

SUITE(random_graphs_give_the_serial_bytes, random_graphs_of_automatic_buffers_give_the_serial_bytes,
      random_graphs_on_several_gpus_give_the_serial_bytes,
      random_graphs_of_automatic_buffers_on_several_gpus_give_the_serial_bytes, a_seed_repeats_on_several_gpus,
      random_graphs_pass_the_verifier_with_halos_copied,
      random_graphs_pass_the_verifier_in_blocks_and_with_nothing_kept,
      a_seed_repeats_its_plans_its_driver_calls_and_their_order, seeds_that_once_failed_pass,
      one_graph_gives_the_same_bytes_under_many_options_and_orders,
      random_graphs_reach_every_way_of_issuing_and_leak_nothing, a_wait_that_the_driver_drops_shows_as_wrong_bytes)
