#include <math.h>

#include "graph/common.h"

START_TEST(launches_stay_within_the_limits_of_cuda)
{
    assert_accepted(spl_kernel(g, KERNEL(.grid = spl_dim3(INT32_MAX, 65535, 65535), .block = spl_dim3(4, 4, 64))));
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(INT64_C(1) << 32))), "4294967296 blocks along x");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim2(1, 65536))), "65536 blocks along y");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(-1))), "-1 blocks");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(1), .block = spl_dim2(32, 33))), "32 x 33 x 1 threads");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(1), .block = spl_dim3(1, 1, 65))), "64 along z");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(1), .shared_bytes = 1 << 20)), "shared_bytes");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(6), .cluster = spl_dim1(4))), "make that a multiple");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim2(8, 8), .cluster = spl_dim2(8, 8))), "1 to 16 blocks");
    assert_refused(spl_kernel(g, KERNEL(.loop = spl_items(256), .axis = 3)), "axis");
}
END_TEST

START_TEST(a_size_that_is_missing_or_bare_is_no_empty_task)
{
    assert_refused(spl_kernel(g, KERNEL(.block = spl_dim1(32))), "neither a grid nor a loop");
    assert_refused(spl_kernel(g, KERNEL(.grid = {1, 0, 0, 0})), "spl_dim1()");
    assert_refused(spl_kernel(g, KERNEL(.grid = {.x = 4})), "spl_dim1()");
    assert_refused(spl_kernel(g, KERNEL(.loop = {1000, 0})), "spl_items(n)");
    assert_refused(spl_call(g, LOOP(-1)), "negative number of items");
    assert_refused(spl_kernel(g, KERNEL(.fn = spl_function(NULL), .grid = spl_dim1(1))), "NULL or unknown function");
}
END_TEST

START_TEST(costs_and_flags_are_checked)
{
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(1), .cost.us = -1)), "negative cost");
    assert_refused(spl_kernel(g, KERNEL(.grid = spl_dim1(1), .cost.flops = NAN)), "not finite");
    assert_fails(spl_kernel(g, KERNEL(.grid = spl_dim1(1), .cost.us = 2e12)), SPL_LIMIT, "10^12 us");
    assert_refused(spl_call(g, SPL_CALLBACK(NULL, .flags = 2)), "does not know");
    assert_refused(spl_host(g, SPL_CALLBACK(NULL, .flags = SPL_CAPTURABLE)), "leave out SPL_CAPTURABLE");
}
END_TEST

START_TEST(a_loop_sets_its_axis_of_the_grid_and_the_grain)
{
    NEW_GRAPH;
    spl_kernel(g, KERNEL(.grid = spl_dim1(5), .block = spl_dim2(32, 8), .loop = spl_items(81), .axis = 1),
               spl_tile_items());
    const spli_work *work = last_work(g);
    ck_assert(work->grid[0] == 5 && work->blocks == 55 && work->items_per_block == 8 && work->grain == 8);
    spl_kernel(g, KERNEL(.loop = spl_items(1024), .grain = 96), spl_tile_items());
    ck_assert_int_eq(last_work(g)->grain, 96);
    spl_kernel(g, KERNEL(.loop = spl_items(1024), .grain = 96));
    ck_assert_int_eq(last_work(g)->grain, 768);
    spl_kernel(g, KERNEL(.loop = spl_items(1024), .cluster = spl_dim1(2)), spl_tile_items());
    ck_assert_int_eq(last_work(g)->grain, 512);
    spl_graph_destroy(g);
}
END_TEST

static spli_work work_of(const char *name, int64_t blocks, int value, double flops)
{
    NEW_GRAPH;
    spl_kernel(g, SPL_DESC(spl_kernel_desc, .name = name, .grid = spl_dim1(blocks), .cost.flops = flops),
               spl_int(value), spl_in(x));
    const spli_work work = *last_work(g);
    spl_graph_destroy(g);
    return work;
}

START_TEST(costs_are_keyed_by_code_and_then_by_shape_and_values)
{
    const spli_work base = work_of("blur 1", 4, 7, 0);
    ck_assert_uint_eq(work_of("blur 22", 4, 7, 0).identity, base.identity);
    ck_assert_uint_ne(work_of("sharpen 1", 4, 7, 0).family, base.family);
    const spli_work kin[] = {work_of("blur 1", 8, 7, 0), work_of("blur 1", 4, 8, 0), work_of("blur 1", 4, 7, 1e6)};
    for (size_t i = 0; i < sizeof kin / sizeof *kin; i++)
        ck_assert(kin[i].family == base.family && kin[i].identity != base.identity);
}
END_TEST

START_TEST(a_section_is_no_loop_and_lies_only_inside_a_section)
{
    const int value = 0;
    assert_accepted(
        spl_section(g, SPL_SECTION(.inside = spl_section(g, SPL_SECTION(.name = "a"), spl_out(x))), spl_in(y)));
    assert_refused(spl_section(g, SPL_SECTION(.inside = spl_h2d(g, x))),
                   "task 1 (section) is .inside a task that is no");
    assert_refused(spl_section(g, SPL_SECTION(.inside = {0, 1})), "no section of this graph");
    assert_refused(spl_section(g, SPL_SECTION(.name = "s"), spl_in(spl_each(x, 4))), "loop");
    assert_refused(spl_section(g, SPL_SECTION(.name = "s"), spl_value_at(&value, sizeof value)), "spl_value_at()");
}
END_TEST

SUITE(launches_stay_within_the_limits_of_cuda, a_size_that_is_missing_or_bare_is_no_empty_task,
      costs_and_flags_are_checked, a_loop_sets_its_axis_of_the_grid_and_the_grain,
      costs_are_keyed_by_code_and_then_by_shape_and_values, a_section_is_no_loop_and_lies_only_inside_a_section)
