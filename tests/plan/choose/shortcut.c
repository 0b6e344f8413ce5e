/* Which graphs take the shortcut. The verifier checks each plan, and the random graphs of other suites reach it too. */
#include "graph/graph.h"
#include "plan/common.h"
#include "plan/create.h"

#define H200 (*spli_builtin_machine("h200"))

static spl_graph *request(size_t bytes, uint64_t memory, double us)
{
    spl_graph *g = spl_graph_create();
    const spl_region in = spl_buffer(g, .bytes = bytes, .flags = memory);
    const spl_region out = spl_buffer(g, .bytes = bytes, .flags = memory);
    spl_h2d(g, in);
    spl_call(g, COSTING(us, .loop = spl_items((int64_t)bytes / 4)), spl_in(spl_each(in, 4)), spl_out(spl_each(out, 4)));
    spl_d2h(g, out);
    return g;
}

/* Destroys the graph. */
static bool takes_shortcut(spl_graph *g, spl_options options)
{
    spl_plan *plan = plan_on(g, H200, options);
    const bool takes = plan->recipe.one_stream;
    if (takes && !spli_staging_bytes(plan)) {
        ck_assert_uint_eq(plan->streams.count, 1);
        ck_assert_uint_eq(plan->waits.count, 0);
    }
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
    return takes;
}

START_TEST(a_request_takes_one_stream_until_tiles_pay)
{
    ck_assert(takes_shortcut(request(64 << 10, SPL_PINNED, 1), (spl_options){0}));
    ck_assert(takes_shortcut(request(64 << 10, SPL_PINNED, 1000), (spl_options){0}));
    ck_assert(takes_shortcut(request(MIB / 2, SPL_PINNED, 1), (spl_options){0}));
    ck_assert(!takes_shortcut(request(MIB, SPL_PINNED, 1), (spl_options){0}));
    ck_assert(!takes_shortcut(request(MIB, SPL_PAGEABLE, 1), (spl_options){0}));
}
END_TEST

START_TEST(options_and_long_kernels_rule_it_out)
{
    ck_assert(!takes_shortcut(request(64 << 10, SPL_PINNED, 1), (spl_options){.depth = 2}));
    ck_assert(!takes_shortcut(request(64 << 10, SPL_PINNED, 1), (spl_options){.tiles = 2}));
    ck_assert(!takes_shortcut(request(64 << 10, SPL_PINNED, 1), (spl_options){.memory_bytes = 100000}));
    ck_assert(!takes_shortcut(request(64 << 10, SPL_PINNED, 2000), (spl_options){0}));
    ck_assert(takes_shortcut(request(64 << 10, SPL_PINNED, 1), (spl_options){.effort = SPL_THOROUGH}));
    ck_assert(!takes_shortcut(request(MIB, SPL_PINNED, 1), (spl_options){.effort = SPL_THOROUGH}));
}
END_TEST

START_TEST(staging_adds_a_thread_and_its_hand_overs)
{
    spl_graph *g = request(64 << 10, SPL_PAGEABLE, 1);
    spl_plan *plan = plan_on(g, H200, (spl_options){0});
    ck_assert_uint_eq(plan->steps.count, 5);
    ck_assert_uint_eq(plan->streams.count, 2);
    ck_assert_uint_eq(plan->waits.count, 2);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

/* Destroys the graph. */
static spl_plan *plan_submit(spl_graph *g)
{
    spli_request submit = {.machine = &H200, .options.flags = SPL_VERIFY, .is_one_off = true};
    spl_plan *plan;
    assert_ok(spli_graph_program(g, &submit.program));
    assert_ok(spli_plan_create(&submit, &plan));
    spli_program_release(submit.program);
    spl_graph_destroy(g);
    return plan;
}

/* 0 if it takes the search. */
static size_t steps_in_line_of_submit(spl_graph *g)
{
    spl_plan *plan = plan_submit(g);
    const size_t steps = plan->recipe.one_stream ? plan->steps.count : 0;
    spl_plan_destroy(plan);
    return steps;
}

START_TEST(a_brief_submit_beyond_the_line_has_few_tiles_and_no_waits_for_memory)
{
    spl_graph *g = request(8 * MIB, SPL_PINNED, 10);
    spl_plan *prepared = plan_on(g, H200, (spl_options){0}), *submitted = plan_submit(g);
    const size_t tiles = submitted->steps.count / 3;
    ck_assert(tiles > 1 && tiles < prepared->steps.count / 3);
    ck_assert_uint_eq(submitted->waits.count, 2 * tiles);
    spl_plan_destroy(submitted);
    spl_plan_destroy(prepared);
}
END_TEST

START_TEST(a_submit_stages_up_to_two_mib_in_line_and_in_halves)
{
    ck_assert_uint_eq(steps_in_line_of_submit(request(MIB / 8, SPL_PAGEABLE, 1)), 5);
    ck_assert_uint_eq(steps_in_line_of_submit(request(MIB - 4, SPL_PAGEABLE, 1)), 9);
    ck_assert_uint_eq(steps_in_line_of_submit(request(2 * MIB, SPL_PAGEABLE, 1)), 0);
}
END_TEST

static spl_graph *two_narrow_calls(bool chained, spl_cost cost)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 256);
    cost.sms = 1;
    for (int64_t half = 0; half < 2; half++) {
        const spl_region part = spl_range(x, chained ? 0 : 128 * half, 128);
        spl_call(g, SPL_CALLBACK(do_nothing, .cost = cost), chained && half ? spl_inout(part) : spl_out(part));
    }
    return g;
}

START_TEST(only_a_chain_or_brief_kernels_stand_in_line)
{
    ck_assert(takes_shortcut(two_narrow_calls(true, (spl_cost){.us = 100}), (spl_options){0}));
    ck_assert(takes_shortcut(two_narrow_calls(true, (spl_cost){0}), (spl_options){0}));
    ck_assert(takes_shortcut(two_narrow_calls(false, (spl_cost){.us = 1}), (spl_options){0}));
    ck_assert(!takes_shortcut(two_narrow_calls(false, (spl_cost){.us = 100}), (spl_options){0}));
    ck_assert(!takes_shortcut(two_narrow_calls(false, (spl_cost){0}), (spl_options){0}));
}
END_TEST

START_TEST(a_read_of_unwritten_bytes_is_still_refused)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = pinned_buffer(g, 256);
    spl_h2d(g, spl_range(x, 0, 255));
    spl_d2h(g, x);
    spl_plan *plan;
    ck_assert_int_eq(spl_plan_create(g, NULL, NULL, 0, &plan), SPL_INVALID);
    spl_graph_destroy(g);
}
END_TEST

SUITE(a_brief_submit_beyond_the_line_has_few_tiles_and_no_waits_for_memory,
      a_submit_stages_up_to_two_mib_in_line_and_in_halves, a_request_takes_one_stream_until_tiles_pay,
      options_and_long_kernels_rule_it_out, staging_adds_a_thread_and_its_hand_overs,
      only_a_chain_or_brief_kernels_stand_in_line, a_read_of_unwritten_bytes_is_still_refused)
