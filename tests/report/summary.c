#include "plans.h"

START_TEST(the_summary_gives_the_times_and_what_limits_them)
{
    char *text = printed(SCALE_GRAPH, (spl_options){0}, SPL_SUMMARY);
    assert_contains(text, "Plan for ideal: 3 tasks in 3 steps on 3 streams");
    assert_contains(text, "predicted    4.08 ms");
    assert_contains(text, "serial       4.08 ms");
    assert_contains(text, "lower bound  4.08 ms");
    assert_contains(text, "busiest      upload    busy 98% of the time; SMs 2%");
    assert_contains(text, "h2d       |########################################################### |");
    assert_contains(text, "Time of 1 task: as given");
    assert_lacks(text, "Steps");
    assert_lacks(text, "\033");
    free(text);
}
END_TEST

START_TEST(a_loop_says_why_it_has_its_tiles)
{
    char *asked = printed(MAP_GRAPH("pinned"), (spl_options){.tiles = 8}, SPL_SUMMARY);
    char *chosen = printed(MAP_GRAPH("pinned"), (spl_options){0}, SPL_SUMMARY);
    assert_contains(asked, "Loop 'map' runs in 8 tiles, as asked.");
    assert_contains(chosen, "the fastest of the counts tried");
    assert_contains(chosen, "With no loop cut, the prediction is 12 ms.");
    free(asked);
    free(chosen);
}
END_TEST

START_TEST(the_budgets_price_and_the_gain_from_pinning_are_told)
{
    spl_plan *plan = plan_from(SCALE_GRAPH, (spl_options){.memory_bytes = 9000000});
    plan->unbounded_ns = 2042000;
    plan->pinned_ns = 1021000;
    plan->pin_buffer = 1;
    plan->buffers_assumed_pinned = 2;
    char *text = plan_text(plan, SPL_SUMMARY);
    assert_contains(text, "of a budget of 9 MB");
    assert_contains(text, "budget costs 2.04 ms   so it takes 2.0 times the predicted 2.04 ms with no budget");
    assert_contains(text, "Pin buffer 'y'");
    assert_contains(text, "falls by 75%");
    assert_contains(text, "Assumed pinned: 2 host buffers");
    free(text);
    spl_plan_destroy(plan);
}
END_TEST

START_TEST(a_measurement_names_the_largest_miss)
{
    char *text = printed_with_measurement(SPL_SUMMARY);
    assert_contains(text, "measured     4.58 ms   12% over the prediction");
    assert_contains(text,
                    "Largest misses\n  - 'scale' (step 1) took 580 us, 500 us more than the predicted 80 us.\n\n");
    free(text);
}
END_TEST

START_TEST(a_loop_that_outgrows_the_grid_says_so)
{
    spl_graph *g = spl_graph_create();
    spl_machine *machine = machine_from(IDEAL_MACHINE);
    spl_plan *plan;
    spl_kernel(g, ((spl_kernel_desc){.loop = spl_items(100000), .axis = 1}));
    assert_ok(spl_plan_create(g, machine, NULL, 0, &plan));
    char *text = plan_text(plan, SPL_SUMMARY);
    char *json = plan_text(plan, SPL_JSON);
    spl_plan_destroy(plan);
    spl_machine_destroy(machine);
    spl_graph_destroy(g);
    assert_contains(text, "in 2 tiles, since fewer would need a larger grid");
    assert_contains(json, "\"reason\": \"grid\"");
    free(text);
    free(json);
}
END_TEST

SUITE(a_loop_that_outgrows_the_grid_says_so, the_summary_gives_the_times_and_what_limits_them,
      a_loop_says_why_it_has_its_tiles, the_budgets_price_and_the_gain_from_pinning_are_told,
      a_measurement_names_the_largest_miss)
