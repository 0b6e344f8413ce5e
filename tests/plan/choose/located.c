/* The passes on several GPUs. Every task is tied, so nothing is left to spreading. */
#include "graph/graph.h"
#include "plan/choose/search.h"
#include "plan/common.h"
#include "plan/order/search.h"
#include "plan/spread/bound.h"

enum { GPUS = 4, ITEMS = 1 << 20 };

static spl_machine node(void)
{
    spl_machine machine = ideal_machine();
    machine.gpus = GPUS;
    machine.peer.gb_per_s = 2;
    return machine;
}

static void add_tied_job(spl_graph *g, int64_t gpu, int64_t up_us, int64_t compute_us, int64_t down_us)
{
    const spl_region in = pinned_buffer(g, up_us * US), out = pinned_buffer(g, down_us * US);
    spl_h2d(g, in);
    spl_call(g, COSTING(compute_us, .name = "job", .gpu = spl_on_gpu(gpu)), spl_in(in), spl_out(out));
    spl_d2h(g, out);
}

static spl_graph *equal_jobs(int each)
{
    spl_graph *g = spl_graph_create();
    for (int job = 0; job < each * GPUS; job++)
        add_tied_job(g, job % GPUS, 256, 256, 256);
    return g;
}

static size_t streams_of_kind(const spl_plan *plan, spli_stream_kind kind)
{
    size_t count = 0;
    for (size_t s = 0; s < plan->streams.count; s++)
        count += plan->streams.at[s].kind == kind;
    return count;
}

START_TEST(each_gpu_has_its_own_engines_and_its_own_budget)
{
    spl_graph *g = equal_jobs(8);
    spl_plan *plan = plan_on(g, node(), (spl_options){.memory_bytes = US * 256 * 4});
    ck_assert_int_eq(plan->makespan_ns, US * 256 * 10);
    ck_assert_uint_eq(streams_of_kind(plan, SPLI_STREAM_H2D), GPUS);
    for (uint32_t gpu = 0; gpu < GPUS; gpu++)
        ck_assert_int_eq(plan->memories.at[spli_arena_row(gpu)].bytes, US * 256 * 4);
    ck_assert(follows_from_its_recipe(g, plan));
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(the_host_bounds_all_links_together)
{
    spl_graph *g = spl_graph_create();
    for (int gpu = 0; gpu < GPUS; gpu++)
        add_tied_job(g, gpu, 1000, 100, 0);
    spl_machine machine = node();
    machine.host_gb_per_s = GPUS;
    ck_assert_int_eq(makespan_on(g, machine, (spl_options){0}), 1100 * US);
    machine.host_gb_per_s = 2;
    spl_plan *plan = plan_on(g, machine, (spl_options){0});
    ck_assert_int_eq((plan->makespan_ns + 5) / 10, 210 * US);
    ck_assert_int_eq(spli_busy_ns(plan, SPLI_HOST_UPLINK), 2000 * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);

    g = spl_graph_create();
    add_job(g, 1000, 100, 0);
    machine.host_gb_per_s = 0.5;
    ck_assert_int_eq(makespan_on(g, machine, (spl_options){.gpus = 1}), 2100 * US);
    spl_graph_destroy(g);
}
END_TEST

static spl_graph *relay(void)
{
    char text[2048];
    int length = snprintf(text, sizeof text, "{'streamplan': 1, 'buffers': [");
    for (int b = 0; b <= GPUS; b++)
        length += snprintf(text + length, sizeof text - (size_t)length,
                           "%s{'name': 'x%d', 'bytes': %d, 'host': 'pinned'}", b ? ", " : "", b, ITEMS);
    length += snprintf(text + length, sizeof text - (size_t)length, "], 'tasks': [{'kind': 'h2d', 'region': 'x0'}");
    for (int gpu = 0; gpu < GPUS; gpu++)
        length += snprintf(text + length, sizeof text - (size_t)length,
                           ", {'kind': 'kernel', 'gpu': %d, 'cost_us': 2000, 'items': %d,"
                           " 'in': [{'buffer': 'x%d', 'each': 1, 'halo': [1, 1]}],"
                           " 'out': [{'buffer': 'x%d', 'each': 1}]}",
                           gpu, ITEMS, gpu, gpu + 1);
    (void)snprintf(text + length, sizeof text - (size_t)length, ", {'kind': 'd2h', 'region': 'x%d'}]}", GPUS);
    return graph_from(text);
}

/* Whole, the stages take 11.7 ms; the longest takes 2. */
START_TEST(a_pipeline_across_gpus_overlaps)
{
    spl_graph *g = relay();
    for (int variant = 0; variant < 3; variant++) {
        spl_machine machine = node();
        machine.copy_engines = variant == 1 ? 1 : 2;
        spl_plan *plan = plan_on(g, machine, (spl_options){.memory_bytes = variant == 2 ? ITEMS / 4 : 0, .tiles = 64});
        ck_assert_int_lt(plan->makespan_ns, 2400 * US);
        ck_assert_uint_ge(steps_of_kind(plan, SPLI_STEP_PEER), (size_t)64 * (GPUS - 1));
        ck_assert_uint_eq(streams_of_kind(plan, SPLI_STREAM_PEER), variant == 1 ? 0 : GPUS - 1);
        spl_plan_destroy(plan);
    }
    ck_assert_int_lt(makespan_on(g, node(), (spl_options){0}), 2200 * US);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_pipeline_through_the_host_is_one_group)
{
    spl_graph *g = relay();
    spl_machine machine = node();
    machine.peer.gb_per_s = 0;
    spl_plan *plan = plan_by_recipe(g, machine, (spl_options){0}, (spli_recipe){.tiling.scale = 1});
    ck_assert_uint_eq(steps_of_kind(plan, SPLI_STEP_PEER), 0);
    /* The other stages are 3 loops and 8 copies, or 120 squared times a tile's overhead. A loop alone would get 46. */
    for (size_t loop = 0; loop < GPUS; loop++)
        ck_assert_uint_eq(plan->loops.at[loop].tiles, 120);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_peer_copy_takes_the_links_rate_and_latency)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 100 * US);
    spl_call(g, COSTING(10, .gpu = spl_on_gpu(2)), spl_out(x));
    spl_call(g, COSTING(10, .gpu = spl_on_gpu(1)), spl_in(x));
    spl_machine machine = node();
    machine.peer.latency_us = 7;
    spl_plan *plan = plan_on(g, machine, (spl_options){0});
    ck_assert_uint_eq(plan->steps.count, 3);
    ck_assert_uint_eq(plan->steps.at[1].kind, SPLI_STEP_PEER);
    ck_assert_uint_eq(spli_step_gpu(plan, &plan->steps.at[1]), 2);
    ck_assert_int_eq(plan->makespan_ns, (10 + 7 + 50 + 10) * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_queue_has_a_stream_on_each_gpu_and_keeps_its_order)
{
    spl_graph *g = spl_graph_create();
    for (int call = 0; call < 6; call++)
        spl_call(g, COSTING(10, .queue = 5, .gpu = spl_on_gpu(call % 3)));
    spl_plan *plan = plan_on(g, node(), (spl_options){0});
    ck_assert_uint_eq(streams_of_kind(plan, SPLI_STREAM_CALL_QUEUE), 3);
    ck_assert_uint_eq(plan->waits.count, 5);
    ck_assert_int_eq(plan->makespan_ns, 60 * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* The jobs of flowshop.h's example, which take 11 in the best order, on each GPU in another scale. */
START_TEST(each_gpu_is_a_flow_shop_of_its_own)
{
    static const int64_t jobs[][3] = {{4, 1, 3}, {2, 4, 1}, {1, 3, 1}};
    spl_graph *g = spl_graph_create();
    for (int job = 0; job < 3; job++)
        for (int gpu = 0; gpu < GPUS; gpu++)
            add_tied_job(g, gpu, jobs[job][0] * (100 - gpu), jobs[job][1] * (100 - gpu), jobs[job][2] * (100 - gpu));
    spli_recipe recipe = {.ordering = {.count = 1}};
    while (strcmp(spli_priority_name(recipe.ordering.at[0].priority), "NEH insertion") != 0)
        recipe.ordering.at[0].priority++;
    spl_plan *plan = plan_by_recipe(g, node(), (spl_options){0}, recipe);
    ck_assert_int_eq(plan->makespan_ns, 1100 * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* With one ring for all, the GPUs would take turns. */
START_TEST(each_gpu_stages_through_a_ring_of_its_own)
{
    spl_graph *g = spl_graph_create();
    for (int gpu = 0; gpu < GPUS; gpu++) {
        const spl_region x = spl_buffer(g, .bytes = 16000 * US, .flags = SPL_PAGEABLE);
        spl_h2d(g, x);
        spl_call(g, COSTING(10, .gpu = spl_on_gpu(gpu)), spl_in(x));
    }
    spl_machine machine = node();
    machine.staging_bytes = 4 * MIB;
    spl_plan *plan = plan_on(g, machine, (spl_options){0});
    ck_assert_int_lt(plan->makespan_ns, 16500 * US);
    ck_assert_int_le(spli_staging_bytes(plan), machine.staging_bytes);
    spl_plan_destroy(plan);
    machine.staging_bytes = 1024;
    ck_assert_int_eq(spl_plan_create(g, &machine, NULL, 0, &plan), SPL_INVALID);
    assert_contains(spl_error(), "give it at least 2048");
    spl_graph_destroy(g);
}
END_TEST

static spl_plan *plan_brief_kernels(int gpus)
{
    char text[16384];
    int length = snprintf(text, sizeof text, "{'streamplan': 1, 'buffers': [], 'tasks': [");
    for (int k = 0; k < 256; k++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%s{'kind': 'kernel', 'cost_us': 1, 'gpu': %d}",
                           k ? ", " : "", k % gpus);
    (void)snprintf(text + length, sizeof text - (size_t)length, "]}");
    spl_graph *g = graph_from(text);
    spl_plan *plan = plan_on(g, *spli_builtin_machine("h200"), (spl_options){.gpus = 2});
    spl_graph_destroy(g);
    return plan;
}

START_TEST(further_gpus_allow_bundles_but_no_replay)
{
    spl_plan *one = plan_brief_kernels(1), *two = plan_brief_kernels(2);
    ck_assert(one->recipe.issuing.replayed);
    ck_assert(two->recipe.issuing.bundled && !two->recipe.issuing.replayed);
    assert_contains(two->no_replay.text, "beyond the first");
    ck_assert_int_lt(spli_busy_ns(two, SPLI_SMS), spli_busy_ns(one, SPLI_SMS) * 2 / 3);
    spl_plan_destroy(one);
    spl_plan_destroy(two);
}
END_TEST

/* Each GPU streams 8 layers through 4.5 layers of memory, and must do as well as one GPU alone with its own. */
static spl_plan *plan_layers(int gpus)
{
    char text[8192];
    int length = snprintf(text, sizeof text,
                          "{'streamplan': 1, 'buffers': [{'name': 'w', 'bytes': 32768000, 'host': 'pinned',"
                          " 'auto': true, 'keep': true}], 'tasks': [");
    for (int layer = 0; layer < 8 * gpus; layer++)
        length += snprintf(text + length, sizeof text - (size_t)length,
                           "%s{'kind': 'kernel', 'cost_us': 500, 'gpu': %d,"
                           " 'in': [{'buffer': 'w', 'offset': %d, 'bytes': 1024000}]}",
                           layer ? ", " : "", layer % gpus, layer * 1024000);
    (void)snprintf(text + length, sizeof text - (size_t)length, "]}");
    spl_graph *g = graph_from(text);
    spl_plan *plan = plan_on(g, node(), (spl_options){.memory_bytes = 4608000, .gpus = (size_t)gpus});
    spl_graph_destroy(g);
    return plan;
}

START_TEST(each_gpu_prefetches_and_overhangs)
{
    spl_plan *one = plan_layers(1), *all = plan_layers(GPUS);
    ck_assert(one->recipe.prefetches && all->recipe.prefetches);
    ck_assert_int_eq(all->makespan_ns, one->makespan_ns);
    ck_assert_int_eq(spli_moved_bytes(all, SPLI_UP), GPUS * spli_moved_bytes(one, SPLI_UP));
    ck_assert_int_eq(spli_moved_bytes(one, SPLI_UP) % 1024000, 512000);
    spl_plan_destroy(one);
    spl_plan_destroy(all);
}
END_TEST

/* Locates equal_jobs() by hand, and plans it with the second GPU's budget apart. */
static spl_status plan_in_budgets(int64_t usual_bytes, int64_t second_bytes, spl_plan **plan)
{
    spl_graph *g = equal_jobs(4);
    const spl_machine machine = node();
    spli_request request = {.machine = &machine};
    assert_ok(spli_graph_program(g, &request.program));
    spli_program *located = spli_program_clone(request.program);
    for (size_t t = 0; t < located->tasks.count; t++)
        located->tasks.at[t].gpu = t / 3 % GPUS;
    for (size_t b = 0; b < located->buffers.count; b++)
        located->buffers.at[b].gpu = b / 2 % GPUS;
    spli_program_release(request.program);
    request.program = located;
    spli_problem problem;
    assert_ok(spli_problem_create(&request, &problem));
    spli_set_budgets(&problem, (int64_t[]){usual_bytes, second_bytes, usual_bytes, usual_bytes});
    const spl_status status = spli_best_plan(&problem, plan);
    if (status == SPL_OK) {
        const spli_problem larger = spli_with_gpus(&problem, 2 * GPUS);
        ck_assert_int_eq(spli_bound_on_any_gpus(&problem, *plan, 0), US * 256 * 4);
        ck_assert_int_eq(spli_bound_on_any_gpus(&larger, *plan, 0), US * 256 * 2);
    }
    spli_problem_free(&problem);
    spli_program_release(located);
    spl_graph_destroy(g);
    return status;
}

START_TEST(budgets_may_differ_and_a_refusal_names_the_gpu)
{
    spl_plan *plan;
    assert_ok(plan_in_budgets(US * 256 * 8, US * 256 * 2, &plan));
    ck_assert_int_eq(plan->memories.at[spli_arena_row(1)].bytes, US * 256 * 2);
    ck_assert_int_gt(plan->memories.at[spli_arena_row(0)].bytes, US * 256 * 2);
    spl_plan_destroy(plan);
    ck_assert_int_eq(plan_in_budgets(US * 256 * 8, US * 256 * 2 - 1, &plan), SPL_NO_MEMORY);
    assert_contains(spl_error(), "needs 512000 bytes of memory on GPU 1, over the budget of 511999 bytes");
    assert_contains(spl_error(), "would do is about 512000 bytes");
}
END_TEST

SUITE(each_gpu_has_its_own_engines_and_its_own_budget, the_host_bounds_all_links_together,
      a_pipeline_across_gpus_overlaps, a_pipeline_through_the_host_is_one_group,
      a_peer_copy_takes_the_links_rate_and_latency, a_queue_has_a_stream_on_each_gpu_and_keeps_its_order,
      each_gpu_is_a_flow_shop_of_its_own, each_gpu_stages_through_a_ring_of_its_own,
      further_gpus_allow_bundles_but_no_replay, each_gpu_prefetches_and_overhangs,
      budgets_may_differ_and_a_refusal_names_the_gpu)
