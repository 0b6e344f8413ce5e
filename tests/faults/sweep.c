/* Fails each allocation, thread creation and driver call in turn, through the whole life of random graphs.
 * Either the library copes and the bytes are right, or it gives a clear error and can then run the graph again. */
#include <inttypes.h>
#include <stdlib.h>

#include "cuda/graphs/replay.h"
#include "cuda/run.h"
#include "faults/wrap.h"
#include "support/random/scheduler.h"
#include "support/random/sequence.h"

enum { GRAPHS = CASES(6, 2) };
enum { FIRST_SEED = 7000000, MOST_TASKS = 24, MOST_BYTES = 1 << 14, SEQUENCES = 2, SEQUENCE_STEPS = 8 };

typedef struct {
    world *world;
    resource failing;
    spl_context *context;
    spl_run *run;
    const char *stage, *complaint;
    spl_status status;
} attempt;

static bool succeeds(attempt *a, const char *stage, spl_status status)
{
    static const char *const causes[] = {"memory", "thread", "CUDA_ERROR_"};
    a->stage = stage;
    a->status = status;
    if (status == SPL_OK)
        return true;
    const bool right_status = status == SPL_NO_MEMORY || (a->failing == DRIVER_CALL && status == SPL_CUDA);
    /* A call task passes its own driver's failure on. */
    const bool of_callback = a->failing == DRIVER_CALL && status == SPL_TASK_FAILED;
    const char *cause = spl_cuda_error() == CUDA_ERROR_OUT_OF_MEMORY && strstr(spl_error(), "cannot pin")
                            ? "spills"
                            : causes[a->failing];
    if (!watch_failed())
        a->complaint = "it failed before anything was made to";
    else if (!of_callback && (!right_status || !strstr(spl_error(), cause)))
        a->complaint = "the error does not name its cause";
    return false;
}

static bool launches(attempt *a, int count)
{
    for (int i = 0; i < count; i++) {
        world_interpret(a->world);
        if (!succeeds(a, "spl_launch", spl_launch(a->run, NULL, NULL)))
            return false;
    }
    return succeeds(a, "spl_wait", spl_wait(a->run));
}

/* The comparison uses the driver too, and must not use up the failure. */
static bool has_right_bytes(attempt *a, const char *(*compare)(world *))
{
    sim_pause_failure(true);
    if (!a->complaint)
        a->complaint = sim_count().pending ? "work is still in flight" : compare(a->world);
    sim_pause_failure(false);
    return !a->complaint;
}

static bool rebinds(attempt *a, bool moves)
{
    dice d = dice_from(0);
    for (int buffer = 0; buffer < a->world->script.buffer_count; buffer++)
        if (!succeeds(a, "spl_rebind", world_rebind(a->world, a->run, buffer, moves ? &d : NULL)))
            return false;
    return true;
}

static bool measures(attempt *a)
{
    world_interpret(a->world);
    return succeeds(a, "spl_measure", spl_measure(a->run));
}

static int64_t spread_runs; /* that had steps on several GPUs */

static void use_run(attempt *a)
{
    spread_runs += spl_plan_gpus(a->run->executable->plan) > 1;
    spli_replay_grant(a->run->executable->replay);
    if (launches(a, 3) && has_right_bytes(a, world_compare) && rebinds(a, true) && launches(a, 1) && measures(a) &&
        launches(a, 1)) {
        (void)has_right_bytes(a, world_compare);
        return;
    }
    if (a->complaint)
        return;
    (void)spl_wait(a->run);
    if (!has_right_bytes(a, world_compare_unwritten))
        return;
    if (rebinds(a, false) && launches(a, 1))
        (void)has_right_bytes(a, world_compare);
    else
        a->complaint = "the run cannot launch again";
}

static void live_once(attempt *a, uint64_t seed)
{
    spl_context_desc desc = {.threads = 2, .staging_bytes = 64 << 10, .flags = SPL_NO_CACHE};
    world_list_gpus(a->world, &desc);
    if (!succeeds(a, "spl_context_create", spl_context_create(&desc, sizeof desc, &a->context)))
        return;
    spl_graph *graph = world_declare(a->world);
    const spl_options options = {.tiles = seed % 2 * 3, .depth = 1 + (seed % 3 == 0)};
    const bool prepared = succeeds(a, "spl_prepare", spl_prepare(a->context, graph, &options, sizeof options, &a->run));
    spl_graph_destroy(graph);
    if (prepared)
        use_run(a);
    else if (a->run)
        a->complaint = "a failed prepare gave a run";
    spl_run_destroy(a->run);
    spl_context_destroy(a->context);
}

static const char *check_afterwards(const sim_objects *before, CUcontext callers)
{
    const sim_counts after = sim_count();
    CUcontext current = NULL;
    (void)gpu_driver()->CtxGetCurrent(&current);
    if (memcmp(&after.live, before, sizeof *before) != 0)
        return "something of the driver's leaked";
    if (current != callers)
        return "the caller's context has changed";
    return after.pending ? "work was left in flight" : sim_misuse();
}

/* False once the graph's whole life has fewer than n uses of the resource. */
static bool fail_nth(world *w, uint64_t seed, resource failing, int64_t n)
{
    attempt a = {.world = w, .failing = failing};
    CUcontext callers;
    assert_cuda(CtxGetCurrent(&callers));
    world_start(w, seed, false);
    sim_seed(seed);
    const sim_objects before = sim_count().live;
    suite_note_seed(seed % 1000 * 100000 + (uint64_t)n);
    watch_begin(failing, n);
    scheduler_begin(seed);
    live_once(&a, seed);
    scheduler_end();
    const char *leak = watch_end();
    const char *complaint = a.complaint ? a.complaint : leak ? leak : check_afterwards(&before, callers);
    if (complaint)
        ck_abort_msg("seed %" PRIu64 ", failure %" PRId64 " (%s), at %s, status %d (%s): %s", seed, n,
                     watch_failed() ? watch_failed() : "none", a.stage, (int)a.status, spl_error(), complaint);
    return watch_failed() != NULL;
}

static bool is_small(const script *s)
{
    int bytes = 0;
    for (int i = 0; i < s->buffer_count; i++)
        bytes += s->buffers[i].bytes;
    return s->task_count > MOST_TASKS / 4 && s->task_count <= MOST_TASKS && bytes <= MOST_BYTES;
}

/* Each graph takes every `stride`th failure. */
static void sweep_by(resource failing, bool has_gpus, int64_t stride)
{
    if (needs_simulator())
        return;
    const char *asked = getenv("STREAMPLAN_TEST_GRAPHS");
    world *w = world_create();
    int64_t failures = 0;
    uint64_t seed = FIRST_SEED;
    for (long left = asked ? strtol(asked, NULL, 10) : GRAPHS; left > 0; left--) {
        do
            script_make(&w->script, ++seed);
        while (!is_small(&w->script));
        if (has_gpus)
            world_choose_gpus(w, seed);
        for (int64_t n = 1 + left % stride; fail_nth(w, seed, failing, n); n += stride)
            failures++;
    }
    world_destroy(w);
    printf("%s: %" PRId64 " failures injected\n", suite_test_name(), failures);
    ck_assert_int_gt(failures, 0);
    ck_assert(!has_gpus || spread_runs > 0);
}

static void sweep(resource failing)
{
    sweep_by(failing, false, 1);
}

START_TEST(allocations_may_fail_on_several_gpus)
{
    sweep_by(ALLOCATION, true, getenv("STREAMPLAN_TEST_GRAPHS") ? 1 : 23);
}
END_TEST

START_TEST(driver_calls_may_fail_on_several_gpus)
{
    sweep_by(DRIVER_CALL, true, getenv("STREAMPLAN_TEST_GRAPHS") ? 1 : 7);
}
END_TEST

START_TEST(any_allocation_may_fail)
{
    sweep(ALLOCATION);
}
END_TEST

/* A tiled product, which is blocked and evicted; in the lesser budget, it is refused.
 * It asserts nothing, since that would allocate. */
static spl_status plan_product(size_t budget_bytes)
{
    enum { SIDE = 2, TILE = 1 << 20 };
    spl_graph *g = spl_graph_create();
    const spl_region all = spl_buffer(g, .bytes = (size_t)3 * SIDE * SIDE * TILE, .flags = SPL_AUTO | SPL_PINNED);
    for (int64_t t = 0; t < (int64_t)SIDE * SIDE * SIDE; t++) {
        const int64_t i = t / SIDE / SIDE, j = t / SIDE % SIDE, k = t % SIDE;
        spl_call(g, SPL_DESC(spl_callback_desc, .cost.us = 5), spl_in(spl_range(all, (i * SIDE + k) * TILE, TILE)),
                 spl_in(spl_range(all, ((SIDE + k) * SIDE + j) * TILE, TILE)),
                 spl_inout(spl_range(all, ((2 * SIDE + i) * SIDE + j) * TILE, TILE)));
    }
    spl_plan *plan = NULL;
    const spl_status status =
        spl_plan_create(g, NULL, &(spl_options){.memory_bytes = budget_bytes}, sizeof(spl_options), &plan);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
    return status;
}

START_TEST(any_allocation_may_fail_while_copies_are_inferred)
{
    for (size_t tiles = 2; tiles <= 4; tiles += 2) {
        bool failed = true;
        for (int64_t n = 1; failed; n += 1 + n / 200) { /* later candidates repeat the first ones' allocations */
            watch_begin(ALLOCATION, n);
            const spl_status status = plan_product(tiles << 20);
            const char *leak = watch_end();
            failed = watch_failed() != NULL;
            ck_assert_msg(!leak, "failure %" PRId64 ": %s", n, leak);
            ck_assert(status == SPL_NO_MEMORY ? failed || tiles == 2 : status == SPL_OK && tiles > 2);
        }
    }
}
END_TEST

/* False once the sequence has fewer than n uses of the resource. */
static bool fail_nth_in_sequence(world *w, uint64_t seed, resource failing, int64_t n, sequence_settings *settings)
{
    CUcontext callers;
    assert_cuda(CtxGetCurrent(&callers));
    attributes_reset();
    world_start(w, seed, false);
    sim_seed(seed);
    const sim_objects before = sim_count().live;
    suite_note_seed(seed % 1000 * 100000 + (uint64_t)n);
    watch_begin(failing, n);
    scheduler_begin(seed);
    const char *complaint = sequence_run(w, seed, settings);
    scheduler_end();
    const char *leak = watch_end();
    const char *failed = watch_failed();
    complaint = complaint ? complaint : leak ? leak : check_afterwards(&before, callers);
    if (complaint)
        ck_abort_msg("seed %" PRIu64 ", failure %" PRId64 " (%s): %s", seed, n, failed ? failed : "none", complaint);
    sim_reset();
    return failed != NULL;
}

/* Planning makes most of the allocations, and has its own tests, so this strides through them. */
static void sweep_sequences(resource failing, int64_t stride)
{
    if (needs_simulator())
        return;
    const char *asked = getenv("STREAMPLAN_TEST_SEQUENCES");
    sequence_settings settings = {.steps = SEQUENCE_STEPS, .outside_failure = watch_failed};
    world *w = world_create();
    w->has_automatic = true;
    uint64_t seed = FIRST_SEED;
    for (long left = asked ? strtol(asked, NULL, 10) : SEQUENCES; left > 0;) {
        script_make(&w->script, ++seed);
        const int owed_before = settings.reached.with_owed;
        if (!is_small(&w->script) || fail_nth_in_sequence(w, seed, failing, INT32_MAX, &settings) ||
            settings.reached.with_owed == owed_before)
            continue;
        for (int64_t n = 1 + left % stride; fail_nth_in_sequence(w, seed, failing, n, &settings); n += stride) {
        }
        left--;
    }
    world_destroy(w);
    ck_assert(failing != DRIVER_CALL || settings.reached.losses > 0);
}

START_TEST(allocations_may_fail_around_kept_data)
{
    sweep_sequences(ALLOCATION, 37);
}
END_TEST

START_TEST(driver_calls_may_fail_around_kept_data)
{
    sweep_sequences(DRIVER_CALL, 7);
}
END_TEST

START_TEST(any_thread_creation_may_fail)
{
    sweep(THREAD_CREATION);
}
END_TEST

START_TEST(any_driver_call_may_fail)
{
    sweep(DRIVER_CALL);
}
END_TEST

SUITE(any_allocation_may_fail, any_allocation_may_fail_while_copies_are_inferred, any_thread_creation_may_fail,
      any_driver_call_may_fail, allocations_may_fail_around_kept_data, driver_calls_may_fail_around_kept_data,
      allocations_may_fail_on_several_gpus, driver_calls_may_fail_on_several_gpus)
