#include "graph/common.h"

START_TEST(a_part_counts_from_its_region)
{
    NEW_GRAPH;
    const spl_region part = spl_box(spl_rect(spl_range(x, 100, 1000), 20, 8, 3, 16), 2, 64);
    spl_fill(g, part, -1);
    assert_ok(spl_graph_status(g));
    const spli_program *program = spli_graph_contents(g);
    const spli_box expected = {120, 8, 3, 16, 2, 64};
    ck_assert(memcmp(&program->uses.at[0].box, &expected, sizeof expected) == 0);
    ck_assert_uint_eq(program->tasks.at[0].fill_byte, 255);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_fault_reaches_the_task_through_later_shaping)
{
    assert_refused(spl_h2d(g, spl_range(spl_range(x, 4090, 10), 0, 1)),
                   "bytes 4090 to 4100 of buffer 'x', which has 4096");
    assert_refused(spl_h2d(g, spl_range(spl_range(x, 0, 10), 5, 6)), "of a part of buffer 'x', which has 10");
    assert_refused(spl_call(g, LOOP(1), spl_in(spl_halo(spl_each(spl_range(x, -1, 4), 4), 1, 1))), "negative");
    assert_refused(spl_h2d(g, spl_box(spl_rect(x, 0, 8, 2, 8), 3, 2048)), "bytes 0 to 4112");
    assert_accepted(spl_h2d(g, spl_rect(x, 1016, 8, 4, 1024)));
    assert_refused(spl_h2d(g, spl_rect(x, 1017, 8, 4, 1024)), "out of bounds");
}
END_TEST

START_TEST(malformed_shapes_are_refused_with_the_cure)
{
    assert_refused(spl_h2d(g, spl_rect(x, 0, 16, 2, 15)), "rows that overlap; give a pitch");
    assert_refused(spl_h2d(g, spl_box(spl_rect(x, 0, 8, 2, 16), 2, 23)), "planes that overlap");
    assert_refused(spl_h2d(g, spl_box(spl_box(spl_rect(x, 0, 8, 2, 16), 2, 32), 2, 64)), "box of boxes");
    assert_refused(spl_h2d(g, spl_range(spl_each(x, 4), 0, 8)), "apply those last");
    assert_refused(spl_call(g, LOOP(1), spl_in(spl_each(x, 0))), "positive number");
    assert_refused(spl_call(g, LOOP(1), spl_in(spl_each_row(spl_each(x, 1), 1))), "twice");
    assert_refused(spl_region bad = x; bad.flags = 99; spl_h2d(g, bad), "damaged region");
}
END_TEST

START_TEST(huge_numbers_do_not_wrap)
{
    assert_refused(spl_h2d(g, spl_range(x, INT64_MAX, INT64_MAX)), "out of bounds");
    assert_refused(spl_h2d(g, spl_rect(x, 0, 1, (INT64_C(1) << 32) + 1, INT64_C(1) << 32)), "out of bounds");
    assert_refused(spl_h2d(g, spl_box(x, INT64_MAX, INT64_MAX)), "out of bounds");
    assert_fails(spl_h2d(g, spl_rect(x, 0, 1, 1, INT64_MAX)), SPL_LIMIT, "over the limit");
    assert_fails(spl_h2d(g, spl_box(spl_rect(x, 0, 1024, 2, 1024), 0, INT64_MAX)), SPL_LIMIT, "over the limit");
    assert_accepted(
        spl_call(g, LOOP(4), spl_in(spl_halo(spl_each(x, 8), INT64_MAX, INT64_MAX)), spl_out(spl_each(y, 8))));
}
END_TEST

START_TEST(copies_need_matching_ends_and_a_host_side)
{
    assert_accepted(spl_upload(g, spl_rect(x, 0, 8, 4, 64), spl_range(y, 0, 32)));
    assert_accepted(spl_download(g, spl_rect(x, 0, 8, 4, 64), spl_rect(y, 0, 8, 4, 16)));
    assert_refused(spl_upload(g, x, spl_range(y, 0, 32)), "32 bytes of buffer 'y' into 4096 bytes of buffer 'x'");
    assert_refused(spl_d2d(g, spl_rect(x, 0, 8, 4, 64), spl_rect(y, 0, 4, 8, 64)), "make one a flat range");
    assert_refused(spl_d2h(g, spl_buffer(g, .name = "z", .bytes = 8)), "needs the host side of buffer 'z'");
    assert_refused(spl_host(g, LOOP(1), spl_in(spl_buffer(g, .bytes = 8))), "task 'k' needs the host side of buffer 2");
    assert_refused(spl_fill(g, x, 256), "not a byte");
}
END_TEST

START_TEST(the_ends_of_a_d2d_may_interleave_but_not_overlap)
{
    assert_accepted(spl_d2d(g, spl_rect(x, 0, 8, 4, 64), spl_rect(x, 8, 8, 4, 64)));
    assert_refused(spl_d2d(g, spl_rect(x, 0, 8, 4, 64), spl_rect(x, 7, 8, 4, 64)),
                   "regions of buffer 'x' that overlap");
    assert_accepted(spl_upload(g, spl_range(x, 0, 8), spl_range(x, 4, 8)));
}
END_TEST

START_TEST(an_empty_array_may_have_no_address)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 0, .host = NULL);
    spl_h2d(g, x);
    spl_kernel(g, KERNEL(.loop = spl_items(0)), spl_inout(spl_each(x, 4)));
    spl_kernel(g, KERNEL(.grid = spl_dim2(4, 0)), spl_in(x));
    spl_d2h(g, spl_rect(x, 0, 0, 0, 0));
    assert_ok(spl_graph_status(g));
    for (size_t t = 0; t < 4; t++)
        ck_assert(spli_graph_contents(g)->tasks.at[t].empty);
    spl_graph_destroy(g);
}
END_TEST

SUITE(a_part_counts_from_its_region, a_fault_reaches_the_task_through_later_shaping,
      malformed_shapes_are_refused_with_the_cure, huge_numbers_do_not_wrap, copies_need_matching_ends_and_a_host_side,
      the_ends_of_a_d2d_may_interleave_but_not_overlap, an_empty_array_may_have_no_address)
