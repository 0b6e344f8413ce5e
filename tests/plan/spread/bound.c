#include "plan/spread/graphs.h"

/* The example of bound.h. */
START_TEST(overwriting_what_another_reads_is_no_part_of_a_chain)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 512), half = spl_range(x, 0, 256);
    spl_call(g, COSTING(400, .flags = SPL_MOVABLE), spl_out(x));
    spl_call(g, COSTING(300, .flags = SPL_MOVABLE), spl_in(x));
    spl_call(g, COSTING(500, .flags = SPL_MOVABLE), spl_out(half));
    spl_call(g, COSTING(100, .flags = SPL_MOVABLE), spl_in(half));
    spl_plan *plan = plan_on(g, four_gpus(HAS_PEER), (spl_options){0});
    ck_assert_int_eq(plan->one_gpu_ns, 1300 * US);
    ck_assert_int_eq(plan->lower_bound_ns, 700 * US);
    ck_assert_int_eq(plan->makespan_ns, 700 * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(tied_tasks_count_for_their_own_gpu)
{
    spl_graph *g = spl_graph_create();
    for (int call = 0; call < 5; call++)
        spl_call(g, COSTING(100, .gpu = spl_on_gpu(call < 3 ? 2 : 1)));
    spl_plan *plan = plan_on(g, four_gpus(0), (spl_options){0});
    ck_assert_int_eq(plan->lower_bound_ns, 300 * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_chain_holds_though_its_tasks_wait_for_memory)
{
    spl_graph *g = layers_graph(0, 8, 1024 * US, 100);
    spl_plan *plan = plan_on(g, four_gpus(HAS_PEER), (spl_options){.memory_bytes = 1900 * US});
    ck_assert_int_ge(plan->lower_bound_ns, 800 * US);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

SUITE(overwriting_what_another_reads_is_no_part_of_a_chain, tied_tasks_count_for_their_own_gpu,
      a_chain_holds_though_its_tasks_wait_for_memory)
