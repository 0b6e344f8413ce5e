#include "graph/common.h"

START_TEST(each_and_halo_are_for_loops_that_fit)
{
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_in(spl_each(x, 4))), "is no loop, but has each on buffer 'x'");
    assert_refused(spl_h2d(g, spl_each(x, 4)), "is no loop");
    assert_refused(spl_call(g, LOOP(8), spl_in(spl_halo(x, 1, 1))), "give spl_each() too");
    assert_refused(spl_call(g, LOOP(8), spl_inout(spl_halo(spl_each(x, 4), 1, 0))), "a halo can only be read");
    assert_refused(spl_call(g, LOOP(8), spl_out(x)), "spl_each(), spl_inout() or spl_accum()");
    assert_accepted(spl_call(g, LOOP(1024), spl_in(spl_each(x, 4)), spl_inout(y)));
    assert_refused(spl_call(g, LOOP(1025), spl_in(spl_each(x, 4))),
                   "run past its region of buffer 'x', which has 4096");
    assert_refused(spl_call(g, LOOP(2), spl_in(spl_each_row(x, 1))), "make it with spl_rect()");
    assert_refused(spl_call(g, LOOP(INT64_C(1) << 32), spl_in(spl_each(x, INT64_C(1) << 32))), "run past");
}
END_TEST

START_TEST(a_ragged_kernel_must_know_its_items)
{
    assert_refused(spl_kernel(g, KERNEL(.loop = spl_items(257))), "pass spl_tile_items()");
    assert_accepted(spl_kernel(g, KERNEL(.loop = spl_items(257)), spl_tile_items()));
    assert_accepted(spl_kernel(g, KERNEL(.loop = spl_items(257), .items_per_block = 1)));
}
END_TEST

/* Whether a loop of 8 items may use both regions. `padding` more of them send it through the sorted comparison. */
static void expect_pair(spl_arg (*const modes[2])(spl_region), spl_region (*const shapes[2])(spl_region),
                        const char *refusal)
{
    for (size_t padding = 0; padding <= 16; padding += 16)
        for (size_t first = 0; first < 2; first++) {
            NEW_GRAPH;
            spl_arg args[18];
            for (size_t i = 0; i < padding + 2; i++)
                args[i] = i < 2 ? modes[i ^ first](shapes[i ^ first](x)) : spl_in(y);
            spl_call_of(g, LOOP(8), args, padding + 2);
            expect_status(g, refusal ? SPL_INVALID : SPL_OK, refusal ? refusal : "", "a pair");
        }
}

#define assert_pair(mode_a, shape_a, mode_b, shape_b, refusal)                                                         \
    expect_pair((spl_arg(*const[])(spl_region)){mode_a, mode_b}, (spl_region(*const[])(spl_region)){shape_a, shape_b}, \
                refusal)

static spl_region whole(spl_region x)
{
    return x;
}

static spl_region lines(spl_region x)
{
    return spl_each(x, 64);
}

static spl_region half_lines(spl_region x)
{
    return spl_each(x, 32);
}

static spl_region next_lines(spl_region x)
{
    return spl_each(spl_range(x, 64, 512), 64);
}

static spl_region left_halves(spl_region x)
{
    return spl_each_row(spl_rect(x, 0, 32, 8, 64), 1);
}

static spl_region right_halves_and_neighbours(spl_region x)
{
    return spl_halo(spl_each_row(spl_rect(x, 32, 32, 8, 64), 1), 1, 1);
}

static spl_region columns(spl_region x)
{
    return spl_each(spl_rect(x, 0, 64, 8, 64), 8);
}

START_TEST(a_result_must_not_depend_on_the_cut)
{
    assert_pair(spl_in, lines, spl_out, lines, NULL);
    assert_pair(spl_in, lines, spl_out, left_halves, NULL);
    assert_pair(spl_in, columns, spl_out, columns, NULL);
    assert_pair(spl_in, lines, spl_in, next_lines, NULL);
    assert_pair(spl_in, right_halves_and_neighbours, spl_out, left_halves, NULL);
    assert_pair(spl_accum, whole, spl_accum, lines, NULL);
    assert_pair(spl_in, right_halves_and_neighbours, spl_out, lines, "that its own halo reads");
    assert_pair(spl_in, right_halves_and_neighbours, spl_inout, whole, "that its own halo reads");
    assert_pair(spl_in, next_lines, spl_out, lines, "that other items use");
    assert_pair(spl_out, half_lines, spl_out, lines, "that other items use");
    assert_pair(spl_in, columns, spl_out, lines, "that other items use");
    assert_pair(spl_in, lines, spl_accum, whole, "a region of its own");
}
END_TEST

SUITE(each_and_halo_are_for_loops_that_fit, a_ragged_kernel_must_know_its_items, a_result_must_not_depend_on_the_cut)
