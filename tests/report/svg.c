#include "plans.h"

START_TEST(the_picture_has_lanes_bars_the_critical_path_and_memory)
{
    char *svg = printed(SCALE_GRAPH, (spl_options){0}, SPL_SVG);
    const char *const parts[] = {">h2d</text>",        ">compute 0</text>",   ">d2h</text>",
                                 ">upload x</text>",   "step 1: scale;",      ">critical path</text>",
                                 "class=\"memory\" d", "prefers-color-scheme"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        ck_assert_msg(strstr(svg, parts[i]), "it lacks %s", parts[i]);
    ck_assert_uint_eq(occurrences(svg, "stroke=\"#e5383b\""), 2);
    assert_lacks(svg, "measured");
    free(svg);
}
END_TEST

START_TEST(a_measured_step_gets_a_second_bar)
{
    char *svg = printed_with_measurement(SPL_SVG);
    ck_assert_ptr_nonnull(strstr(svg, "step 1: scale; predicted 80 us from 4 ms"));
    ck_assert_ptr_nonnull(strstr(svg, "step 1: scale; measured 580 us from 4 ms"));
    free(svg);
}
END_TEST

START_TEST(ten_thousand_steps_make_a_small_file)
{
    char *svg = printed(MAP_GRAPH("pinned"), (spl_options){.tiles = 4000}, SPL_SVG);
    ck_assert_uint_lt(strlen(svg), 100000);
    ck_assert_ptr_nonnull(strstr(svg, "fill=\"#74c97c\" opacity=\"1.00\""));
    free(svg);
}
END_TEST

SUITE(the_picture_has_lanes_bars_the_critical_path_and_memory, a_measured_step_gets_a_second_bar,
      ten_thousand_steps_make_a_small_file)
