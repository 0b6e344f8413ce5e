#include "plans.h"

START_TEST(each_step_shows_its_stream_and_its_waits)
{
    char *text = printed(SCALE_GRAPH, (spl_options){0}, SPL_TEXT);
    assert_contains(text, "0*        0.0    4000.0  h2d        upload x, 4 MB\n");
    assert_contains(text, "1*     4000.0      80.0  compute 0  scale             0 (upload x)\n");
    assert_contains(text, "2*     4080.0       4.0  d2h        download y, 4 kB  1 (scale)\n");
    free(text);
}
END_TEST

START_TEST(tiles_and_staging_copies_fold_into_a_few_lines)
{
    char *text = printed(MAP_GRAPH("pageable"), (spl_options){.tiles = 250}, SPL_TEXT);
    assert_contains(text, "and 249 more like it");
    assert_contains(text, " stage x");
    assert_contains(text, "unstage x");
    assert_contains(text, "unstaging x");
    ck_assert_uint_le(occurrences(strstr(text, "Steps"), "\n"), 12);
    free(text);
}
END_TEST

START_TEST(a_step_shows_its_measured_time_if_it_has_one)
{
    char *text = printed_with_measurement(SPL_TEXT);
    assert_contains(text, "80.0     580.0  compute 0");
    assert_contains(text, "4.0         -  d2h");
    free(text);
}
END_TEST

START_TEST(the_critical_path_passes_through_a_step_that_held_the_engine)
{
    spl_plan *plan = plan_from("{'streamplan': 1, 'tasks': ["
                               "{'kind': 'call', 'name': 'first', 'cost_us': 50, 'queue': 1},"
                               "{'kind': 'call', 'name': 'second', 'cost_us': 50, 'queue': 2}]}",
                               (spl_options){0});
    ck_assert_uint_eq(plan->waits.count, 0);
    char *text = plan_text(plan, SPL_TEXT);
    assert_contains(text, "0*        0.0      50.0  call queue");
    assert_contains(text, "1*       50.0      50.0  call queue");
    free(text);
    spl_plan_destroy(plan);
}
END_TEST

SUITE(the_critical_path_passes_through_a_step_that_held_the_engine, each_step_shows_its_stream_and_its_waits,
      tiles_and_staging_copies_fold_into_a_few_lines, a_step_shows_its_measured_time_if_it_has_one)
