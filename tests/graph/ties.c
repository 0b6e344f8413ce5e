#include "common.h"

#define CALL(...) SPL_DESC(spl_callback_desc, .name = "k", __VA_ARGS__)

static void expect_tie(const spl_graph *g, int gpu, bool movable)
{
    assert_ok(spl_graph_status(g));
    const spli_task *task = spli_newest_task(spli_graph_contents(g));
    ck_assert_int_eq(task->gpu, gpu);
    ck_assert_int_eq(task->movable, movable);
}

START_TEST(a_kernel_may_move_unless_tied_and_a_call_only_if_it_says_so)
{
    NEW_GRAPH;
    spl_kernel(g, ONE_BLOCK, spl_out(x));
    expect_tie(g, 0, true);
    spl_kernel(g, KERNEL(.grid = spl_dim1(1), .gpu = spl_on_gpu(0)), spl_out(x));
    expect_tie(g, 0, false);
    spl_call(g, CALL(.flags = 0), spl_out(x));
    expect_tie(g, 0, false);
    spl_call(g, CALL(.flags = SPL_MOVABLE), spl_out(x));
    expect_tie(g, 0, true);
    spl_call(g, CALL(.flags = SPL_MOVABLE, .gpu = spl_on_gpu(7)), spl_out(x));
    expect_tie(g, 7, false);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_faulty_gpu_is_refused_by_name)
{
    assert_refused(spl_call(g, CALL(.gpu = spl_on_gpu(8)), spl_out(x)), "task 'k' names a GPU outside 0 to 7");
    assert_refused(spl_call(g, CALL(.gpu = spl_on_gpu(-1)), spl_out(x)), "task 'k' names a GPU outside 0 to 7");
    assert_refused(spl_call(g, CALL(.gpu = {1, 0}), spl_out(x)), "write .gpu = spl_on_gpu(i)");
    assert_refused(spl_host(g, CALL(.gpu = spl_on_gpu(0)), spl_out(x)), "task 'k' runs on the host, and on no GPU");
    assert_refused(spl_host(g, CALL(.flags = SPL_MOVABLE), spl_out(x)), "task 'k' runs on the host, and on no GPU");
    assert_refused(spl_buffer(g, .name = "z", .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(256)),
                   "buffer 'z' names a GPU outside 0 to 7");
    assert_refused(spl_buffer(g, .name = "z", .gpu = spl_on_gpu(1)), "buffer 'z' names a GPU, but the planner places");
    assert_accepted(spl_buffer(g, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(1)));
}
END_TEST

SUITE(a_kernel_may_move_unless_tied_and_a_call_only_if_it_says_so, a_faulty_gpu_is_refused_by_name)
