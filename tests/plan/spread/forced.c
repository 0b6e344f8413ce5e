#include "plan/spread/graphs.h"

static spl_region external_on(spl_graph *g, const char *name, int gpu)
{
    return spl_buffer(g, .name = name, .bytes = 4096, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(gpu));
}

static void assert_refused(spl_graph *g, const char *cause)
{
    const spl_options options = {.gpus = 4};
    spl_plan *plan;
    ck_assert_int_eq(spl_plan_create(g, NULL, &options, sizeof options, &plan), SPL_INVALID);
    assert_contains(spl_error(), cause);
    spl_graph_destroy(g);
}

START_TEST(a_task_away_from_its_external_buffer_is_refused_with_both_gpus)
{
    spl_graph *g = spl_graph_create();
    spl_call(g, COSTING(1, .name = "sum", .gpu = spl_on_gpu(1)), spl_in(external_on(g, "e", 2)));
    assert_refused(g, "task 'sum' runs on GPU 1, but uses the external buffer 'e', which is on GPU 2");

    g = spl_graph_create();
    spl_call(g, COSTING(1, .name = "sum"), spl_in(external_on(g, "e", 3)));
    assert_refused(g, "task 'sum' runs on GPU 0, but uses the external buffer 'e', which is on GPU 3");
}
END_TEST

START_TEST(a_task_with_external_buffers_on_two_gpus_is_refused_with_both)
{
    spl_graph *g = spl_graph_create();
    const spl_region a = external_on(g, "a", 1), b = external_on(g, "b", 2);
    spl_call(g, COSTING(1, .name = "sum", .flags = SPL_MOVABLE), spl_in(a), spl_out(b));
    assert_refused(g, "task 'sum' uses the external buffer 'a' on GPU 1 and the external buffer 'b' on GPU 2");
}
END_TEST

START_TEST(fixed_buffers_that_link_two_gpus_are_refused_with_the_task_that_holds_them)
{
    spl_graph *g = spl_graph_create();
    const spl_region e = spl_buffer(g, .name = "e", .bytes = 256, .flags = SPL_FIXED);
    const spl_region f = spl_buffer(g, .name = "f", .bytes = 256, .flags = SPL_FIXED);
    spl_call(g, COSTING(1, .name = "first", .gpu = spl_on_gpu(1)), spl_out(e));
    spl_call(g, COSTING(1, .name = "link", .flags = SPL_MOVABLE), spl_in(e), spl_out(f));
    spl_call(g, COSTING(1, .name = "last", .gpu = spl_on_gpu(2)), spl_in(f));
    assert_refused(g,
                   "task 'last' must run on GPU 2, but uses the fixed buffer 'f', which task 'first' keeps on GPU 1");
}
END_TEST

START_TEST(a_copy_may_lead_from_a_fixed_buffer_to_any_of_another_gpu)
{
    for (int way = 0; way <= HAS_PEER; way += HAS_PEER) {
        spl_graph *g = spl_graph_create();
        const spl_region from = spl_buffer(g, .bytes = 8000, .flags = SPL_FIXED);
        const spl_region to = spl_buffer(g, .bytes = 8000, .flags = SPL_FIXED);
        spl_call(g, COSTING(10, .gpu = spl_on_gpu(1)), spl_out(from));
        spl_d2d(g, to, from);
        spl_d2d(g, spl_buffer(g, .bytes = 8000, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(3)), from);
        spl_call(g, COSTING(10, .gpu = spl_on_gpu(2)), spl_in(to));
        spl_plan *plan = plan_on(g, four_gpus(way), (spl_options){0});
        ck_assert_uint_eq(steps_of_kind(plan, way ? SPLI_STEP_PEER : SPLI_STEP_H2D), 2);
        spl_plan_destroy(plan);
        spl_graph_destroy(g);
    }
}
END_TEST

/* The second kernel reaches both regions by one pointer, so their distance must hold on its GPU too. */
START_TEST(sections_stay_on_the_first_gpu_and_regions_of_one_pointer_move_together)
{
    spl_graph *g = graph_from(
        "{'streamplan': 1, 'buffers': [{'name': 'x', 'bytes': 9000}], 'tasks': ["
        " {'kind': 'kernel', 'gpu': 1, 'out': ['x']}, {'kind': 'section', 'inout': [{'buffer': 'x', 'bytes': 1000}]},"
        " {'kind': 'kernel', 'gpu': 2, 'inout': [{'buffer': 'x', 'bytes': 1000}],"
        "  'in': [{'buffer': 'x', 'offset': 8000, 'depend': true}]}, {'kind': 'section', 'in': ['x']}]}");
    for (int way = 0; way <= HAS_PEER; way += HAS_PEER) {
        spl_plan *plan = plan_on(g, four_gpus(way), (spl_options){0});
        for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++) {
            if (spli_step_has_moves(step))
                continue;
            const spli_place *places = &plan->places.at[step->first];
            ck_assert_uint_eq(spli_step_gpu(plan, step), step->task % 2 ? 0 : 1 + step->task / 2);
            ck_assert(step->task != 2 || llabs(places[0].at - places[1].at) == 8000);
        }
        spl_plan_destroy(plan);
    }
    spl_graph_destroy(g);
}
END_TEST

SUITE(sections_stay_on_the_first_gpu_and_regions_of_one_pointer_move_together,
      a_copy_may_lead_from_a_fixed_buffer_to_any_of_another_gpu,
      a_task_away_from_its_external_buffer_is_refused_with_both_gpus,
      a_task_with_external_buffers_on_two_gpus_is_refused_with_both,
      fixed_buffers_that_link_two_gpus_are_refused_with_the_task_that_holds_them)
