#include "plans.h"

START_TEST(waits_are_solid_edges_and_a_streams_order_dashed_ones)
{
    char *whole = printed(SCALE_GRAPH, (spl_options){0}, SPL_DOT);
    assert_contains(whole, "s1 [label=\"scale\\nstep 1 on compute 0\\n80 us from 4 ms\"");
    assert_contains(whole, "s0 -> s1 [style=solid, color=");
    ck_assert_uint_eq(occurrences(whole, "->"), 2);
    char *tiled = printed(MAP_GRAPH("pinned"), (spl_options){.tiles = 2, .streams = 1}, SPL_DOT);
    ck_assert_uint_eq(occurrences(tiled, "style=dashed"), 3);
    free(whole);
    free(tiled);
}
END_TEST

SUITE(waits_are_solid_edges_and_a_streams_order_dashed_ones)
