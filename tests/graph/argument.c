#include "graph/common.h"

static const int64_t pair[2] = {1, 2};

START_TEST(values_are_copied_and_aligned)
{
    NEW_GRAPH;
    char letter = 'a';
    spl_kernel(g, ONE_BLOCK, spl_value(&letter, 1), spl_double(0.5), spl_depend(spl_in(y)),
               spl_value(pair, sizeof pair), spl_field(spl_out(x), 8), spl_value_at(&letter, 1));
    letter = 'b';
    ck_assert_uint_eq(last_work(g)->arg_count, 5);
    const spli_program *program = spli_graph_contents(g);
    const spli_arg *args = program->args.at;
    ck_assert_int_eq(program->values.at[args[0].index], 'a');
    ck_assert_uint_eq(args[1].index, 8);
    ck_assert_mem_eq(&program->values.at[8], &(double){0.5}, sizeof(double));
    ck_assert_mem_eq(&program->values.at[16], pair, sizeof pair);
    ck_assert(args[3].kind == SPLI_ARG_REGION && args[3].index == 1 && args[3].field_offset == 8);
    ck_assert(args[4].kind == SPLI_ARG_VALUE_AT && args[4].at == &letter);
    ck_assert(program->uses.at[0].depend && !program->uses.at[1].depend);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(faulty_arguments_are_refused_by_position)
{
    static const char large[32768];
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_in(x), (spl_arg){0}), "task 'k' has a faulty argument 2");
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_value(NULL, 4)), "needs an address and a size");
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_depend(spl_int(1))), "spl_depend() takes");
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_tile_first()), "need a loop");
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_value(large, sizeof large)), "CUDA allows 32764");
    assert_fails(spl_call(g, LOOP(1), spl_value(large, SIZE_MAX)), SPL_LIMIT, "pass it in a buffer");
    assert_refused(spl_kernel_of(g, ONE_BLOCK, NULL, 2), "list is NULL");
}
END_TEST

START_TEST(a_field_lies_alone_within_its_struct)
{
    const spl_arg value = spl_value(pair, sizeof pair);
    assert_accepted(spl_kernel(g, ONE_BLOCK, value, spl_field(spl_in(x), 8), spl_field(spl_int(1), 4)));
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_field(spl_in(x), 0)), "must follow");
    assert_refused(spl_kernel(g, ONE_BLOCK, value, spl_in(y), spl_field(spl_in(x), 0)), "must follow");
    assert_refused(spl_kernel(g, ONE_BLOCK, value, spl_field(spl_in(x), 9)), "outside its struct of 16 bytes");
    assert_refused(spl_kernel(g, ONE_BLOCK, value, spl_field(spl_in(x), -1)), "outside its struct");
    assert_refused(spl_kernel(g, ONE_BLOCK, value, spl_field(spl_in(x), 4), spl_field(spl_in(y), 0)), "overlap");
    assert_refused(spl_kernel(g, ONE_BLOCK, value, spl_field(spl_depend(spl_in(x)), 0)), "keep one");
}
END_TEST

static bool first_use_is_packed(const spl_graph *g)
{
    assert_ok(spl_graph_status(g));
    const spli_program *program = spli_graph_contents(g);
    return program->uses.at[program->tasks.at[program->tasks.count - 1].first_use].packed;
}

START_TEST(only_a_task_that_asks_for_every_pitch_may_get_others)
{
    NEW_GRAPH;
    const spl_region rect = spl_rect(x, 0, 8, 4, 64);
    const spl_region box = spl_box(rect, 2, 1024);
    spl_call(g, LOOP(4), spl_pitch(rect), spl_in(spl_each_row(rect, 1)), spl_in(y));
    ck_assert(first_use_is_packed(g));
    spl_kernel(g, ONE_BLOCK, spl_in(box), spl_pitch(box));
    ck_assert(!first_use_is_packed(g));
    spl_kernel(g, ONE_BLOCK, spl_in(box), spl_plane_pitch(box), spl_pitch(box));
    ck_assert(first_use_is_packed(g));
    spl_kernel(g, ONE_BLOCK, spl_in(rect), spl_pitch(rect), spl_depend(spl_in(spl_range(x, 2048, 8))));
    ck_assert(!first_use_is_packed(g));
    spl_kernel(g, ONE_BLOCK, spl_in(rect), spl_out(rect), spl_pitch(rect));
    ck_assert(!first_use_is_packed(g));
    spl_kernel(g, ONE_BLOCK, spl_in(x), spl_pitch(rect));
    expect_status(g, SPL_INVALID, "a region of buffer 'x' that it does not use", "");
}
END_TEST

START_TEST(a_range_has_no_pitch)
{
    assert_refused(spl_kernel(g, ONE_BLOCK, spl_in(x), spl_pitch(x)), "make the region with spl_rect()");
}
END_TEST

START_TEST(a_task_has_at_most_65536_regions)
{
    NEW_GRAPH;
    const spl_region large = spl_buffer(g, .bytes = 8 * (SPLI_MAX_REGIONS + (size_t)1));
    spl_arg *args = calloc(SPLI_MAX_REGIONS + 1, sizeof *args);
    ck_assert_ptr_nonnull(args);
    for (int64_t i = 0; i <= SPLI_MAX_REGIONS; i++)
        args[i] = spl_out(spl_each(spl_range(large, 8 * i, 8), 4));
    spl_call_of(g, LOOP(2), args, SPLI_MAX_REGIONS);
    assert_ok(spl_graph_status(g));
    spl_call_of(g, LOOP(2), args, SPLI_MAX_REGIONS + 1);
    free(args);
    expect_status(g, SPL_LIMIT, "65536 regions", "");
}
END_TEST

SUITE(values_are_copied_and_aligned, faulty_arguments_are_refused_by_position, a_field_lies_alone_within_its_struct,
      only_a_task_that_asks_for_every_pitch_may_get_others, a_range_has_no_pitch, a_task_has_at_most_65536_regions)
