/* A context reuses plans and recipes, and never launches another graph's values, addresses or callbacks. */
#include <pthread.h>
#include <stdlib.h>

#include "cuda/context.h"
#include "cuda/rig.h"

enum { COUNT = 1 << 20 };

static spl_run *submit(spl_context *context, int *data, size_t count, int plus)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = rig_ints(graph, data, count);
    spl_h2d(graph, x);
    rig_scale(graph, x, x, 2, spl_int(plus));
    spl_d2h(graph, x);
    rig_count_up(data, count, 0);
    spl_run *run = NULL;
    assert_ok(spl_submit(context, graph, &run));
    spl_graph_destroy(graph);
    assert_ok(spl_wait(run));
    rig_expect(data, count, 0, 2, plus);
    return run;
}

/* A machine that the application gives learns nothing, so only the graphs differ. */
static spl_context *context_that_does_not_learn(void)
{
    spl_machine *machine = NULL;
    spl_context *context = NULL;
    (void)gpu_driver();
    assert_ok(spl_machine_load("h100", &machine));
    assert_ok(spl_context_create(&(spl_context_desc){.machine = machine}, sizeof(spl_context_desc), &context));
    spl_machine_destroy(machine);
    return context;
}

START_TEST(an_equal_graph_gets_a_copy_and_another_size_the_recipe)
{
    int *first = rig_pinned(2 * (size_t)COUNT, 0), *second = rig_pinned(COUNT, 0);
    spl_context *context = context_that_does_not_learn();
    spl_run_destroy(submit(context, first, COUNT, 1));
    const int64_t asked = sim_calls_of("cuMemGetInfo");
    spl_run_destroy(submit(context, second, COUNT, 2));
    rig_expect(first, COUNT, 0, 2, 1);
    ck_assert_int_eq(context->plans.copies, 1);
    for (size_t count = COUNT - 1000; count > COUNT / 10 * 8; count -= 50000)
        spl_run_destroy(submit(context, second, count, 3));
    ck_assert_int_eq(context->plans.searches, 1);
    ck_assert_int_eq(sim_calls_of("cuMemGetInfo"), asked);
    spl_run_destroy(submit(context, first, 2 * (size_t)COUNT, 4));
    ck_assert_int_eq(context->plans.searches, 2);
    spl_context_trim(context);
    ck_assert_uint_eq(context->plans.count, 0);
    spl_context_destroy(context);
    gpu_free_pinned(first);
    gpu_free_pinned(second);
}
END_TEST

START_TEST(a_small_request_needs_no_search_and_one_event)
{
    if (needs_simulator())
        return;
    int *data = rig_pinned(COUNT, 0);
    spl_context *context = gpu_context();
    for (int warming = 0; warming < 2; warming++)
        spl_run_destroy(submit(context, data, 16000, 1));
    static const struct {
        const char *name;
        int64_t calls;
    } wanted[] = {{"cuStreamWaitEvent", 0}, {"cuEventRecord", 1}, {"cuPointerGetAttributes", 1}, {"cuGraphCreate", 0}};
    int64_t untimed = 0;
    for (size_t count = 12000; count < 16000; count += 100) {
        int64_t before[4];
        for (int i = 0; i < 4; i++)
            before[i] = sim_calls_of(wanted[i].name);
        const int64_t timed = sim_calls_of("cuEventElapsedTime");
        spl_run_destroy(submit(context, data, count, 2));
        if (sim_calls_of("cuEventElapsedTime") > timed)
            continue;
        untimed++;
        for (int i = 0; i < 4; i++)
            ck_assert_int_eq(sim_calls_of(wanted[i].name) - before[i], wanted[i].calls);
    }
    ck_assert_int_ge(untimed, 30);
    ck_assert_int_eq(context->plans.searches, 0);
    spl_context_destroy(context);
    gpu_free_pinned(data);
}
END_TEST

static int add_one(const spl_frame *frame)
{
    *(int *)frame->user += 1;
    return 0;
}

static int add_ten(const spl_frame *frame)
{
    *(int *)frame->user += 10;
    return 0;
}

START_TEST(equal_graphs_call_their_own_callbacks)
{
    spl_context *context = context_that_does_not_learn();
    for (size_t depth = 1; depth <= 2; depth++) { /* by the shortcut, and by a copy */
        int counts[2] = {0};
        for (int i = 0; i < 2; i++) {
            spl_graph *graph = spl_graph_create();
            const spl_callback_desc desc = {.fn = i ? add_ten : add_one, .name = "add", .user = &counts[i]};
            spl_call(graph, desc, spl_out(spl_buffer(graph, .bytes = 256)));
            spl_run *run = rig_prepare(context, graph, (spl_options){.depth = depth});
            ck_assert_int_eq(spl_run_plan(run)->recipe.one_stream, depth == 1);
            rig_launch_and_wait(run);
            spl_run_destroy(run);
        }
        ck_assert_int_eq(counts[0], 1);
        ck_assert_int_eq(counts[1], 10);
    }
    ck_assert_int_eq(context->plans.copies, 1);
    spl_context_destroy(context);
}
END_TEST

START_TEST(the_cache_keeps_within_its_bounds)
{
    spl_context *context = context_that_does_not_learn();
    for (int graphs = 1; graphs <= 2 * SPLI_MOST_CACHED_PLANS + 8; graphs++) {
        spl_graph *graph = spl_graph_create();
        const spl_region x = spl_buffer(graph, .bytes = 256);
        for (int fill = 0; fill < graphs + (graphs > 2 * SPLI_MOST_CACHED_PLANS ? 30000 : 0); fill++)
            spl_fill(graph, x, 0);
        spl_run *run = NULL;
        assert_ok(spl_prepare(context, graph, NULL, 0, &run));
        spl_run_destroy(run);
        spl_graph_destroy(graph);
        ck_assert_int_le(context->plans.bytes, SPLI_MOST_CACHED_BYTES);
        if (graphs == 2 * SPLI_MOST_CACHED_PLANS)
            ck_assert_uint_eq(context->plans.count, SPLI_MOST_CACHED_PLANS);
    }
    ck_assert_uint_lt(context->plans.count, 8);
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_plan_is_not_reused_once_its_memory_is_gone)
{
    if (needs_simulator())
        return;
    const size_t count = 2 * (size_t)COUNT;
    int *data = rig_pinned(count, 0);
    sim_set_memory(32 << 20);
    spl_context *context = context_that_does_not_learn();
    spl_run *run = submit(context, data, count, 1);
    const size_t roomy_bytes = spl_plan_device_bytes(spl_run_plan(run));
    void *taken = gpu_alloc((32 << 20) - roomy_bytes * 2 + roomy_bytes / 4);
    spl_run *second = submit(context, data, count, 2);
    ck_assert_uint_lt(spl_plan_device_bytes(spl_run_plan(second)), roomy_bytes);
    spl_run_destroy(second);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free(taken);
    gpu_free_pinned(data);
}
END_TEST

SUITE(an_equal_graph_gets_a_copy_and_another_size_the_recipe, a_small_request_needs_no_search_and_one_event,
      equal_graphs_call_their_own_callbacks, the_cache_keeps_within_its_bounds,
      a_plan_is_not_reused_once_its_memory_is_gone)
