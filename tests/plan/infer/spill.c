#include "plan/common.h"
#include "report/words.h"

#define SIZE (1024 * US)

static spl_region automatic(spl_graph *g, int64_t bytes)
{
    return spl_buffer(g, .bytes = (size_t)bytes, .flags = SPL_AUTO);
}

/* Results are made in turn, and used in reverse. */
static void add_round(spl_graph *g, int count, int64_t bytes, uint64_t flags)
{
    spl_region results[64];
    for (int r = 0; r < count; r++) {
        results[r] = spl_buffer(g, .bytes = (size_t)bytes, .flags = flags);
        if (r)
            spl_call(g, COSTING(1024, .queue = 1), spl_in(results[r - 1]), spl_out(results[r]));
        else
            spl_call(g, COSTING(1024, .queue = 1), spl_out(results[r]));
    }
    for (int r = count; r-- > 0;)
        spl_call(g, COSTING(1024, .queue = 1), spl_in(results[r]));
}

static void assert_refused(const spl_graph *g, spl_options options, spl_status status, const char *cause)
{
    spl_plan *plan;
    ck_assert_int_eq(spl_plan_create(g, NULL, &options, sizeof options, &plan), status);
    assert_contains(spl_error(), cause);
}

START_TEST(half_of_the_results_spill_behind_the_kernels_and_their_room_is_used_again)
{
    spl_graph *g = spl_graph_create();
    for (int round = 0; round < 3; round++)
        add_round(g, 32, SIZE, SPL_AUTO);
    spl_plan *plan = plan_on(g, ideal_machine(), (spl_options){.memory_bytes = 16 * SIZE});
    ck_assert_int_le(spli_spill_bytes(plan), 17 * SIZE);
    ck_assert_int_le(plan->makespan_ns, 3 * 66 * SIZE);
    ck_assert(follows_from_its_recipe(g, plan));
    spl_plan_destroy(plan);

    plan = plan_on(g, ideal_machine(), (spl_options){.memory_bytes = 32 * SIZE});
    ck_assert_int_eq(spli_spill_bytes(plan), 0);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(a_refusal_names_the_bound_and_the_bytes_that_would_do)
{
    spl_graph *g = spl_graph_create();
    add_round(g, 8, SIZE, SPL_AUTO);
    spl_options options = {.memory_bytes = 8 * SIZE, .depth = 2, .spill_bytes = 8 * SIZE - 1};
    assert_refused(g, options, SPL_NO_MEMORY, "must spill 8192000 bytes");
    assert_contains(spl_error(), "over the bound of 8191999 bytes; raise spill_bytes");
    options.spill_bytes++;
    spl_plan_destroy(plan_on(g, ideal_machine(), options));
    spl_graph_destroy(g);
}
END_TEST

START_TEST(explicit_buffers_never_spill)
{
    spl_graph *g = spl_graph_create();
    add_round(g, 8, SIZE, 0);
    assert_refused(g, (spl_options){.memory_bytes = 4 * SIZE}, SPL_NO_MEMORY, "SPL_AUTO");
    spl_graph_destroy(g);
}
END_TEST

/* Too many tasks for the search to try without evicting. */
START_TEST(a_reload_does_not_hide_a_read_of_unwritten_scratch)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, SIZE);
    spl_fill(g, spl_range(x, 0, 1000), 0);
    for (int round = 0; round < 40; round++)
        add_round(g, 64, SIZE, SPL_AUTO);
    spl_call(g, COSTING(1), spl_in(x));
    assert_refused(g, (spl_options){.memory_bytes = 2 * SIZE}, SPL_INVALID, "that no task wrote");
    spl_graph_destroy(g);
}
END_TEST

START_TEST(small_spills_are_never_gathered)
{
    spl_graph *g = spl_graph_create();
    spl_region parts[512];
    for (int p = 0; p < 512; p++)
        parts[p] = automatic(g, 200);
    const spl_region large = automatic(g, 512 * 256);
    for (int p = 0; p < 512; p++)
        spl_call(g, COSTING(0, .queue = 1), spl_out(parts[p]));
    spl_call(g, COSTING(100, .queue = 1), spl_out(large));
    for (int p = 0; p < 512; p++)
        spl_call(g, COSTING(0, .queue = 1), spl_in(parts[p]));
    spl_plan *plan = plan_on(g, *spli_builtin_machine(NULL), (spl_options){.memory_bytes = 512 * 256});
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_UP), 512 * 200);
    for (size_t s = 0; s < plan->steps.count; s++)
        ck_assert_int_ne(plan->steps.at[s].method, SPLI_BY_GATHER);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

START_TEST(loops_spill_an_array_that_is_larger_than_the_budget)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = automatic(g, 64 * SIZE), sum = automatic(g, 256);
    const spl_loop loop = spl_items(64 * SIZE / 1024);
    spl_fill(g, sum, 0);
    spl_call(g, COSTING(9000, .loop = loop), spl_out(spl_each(x, 1024)), spl_accum(sum));
    spl_call(g, COSTING(9000, .loop = loop), spl_in(spl_each(x, 1024)), spl_in(sum));
    spl_plan *plan = plan_on(g, ideal_machine(), (spl_options){.memory_bytes = 8 * SIZE});
    ck_assert_int_ge(spli_spill_bytes(plan), (64 - 8) * SIZE);
    ck_assert_int_lt(spli_spill_bytes(plan), (64 - 6) * SIZE);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
}
END_TEST

SUITE(half_of_the_results_spill_behind_the_kernels_and_their_room_is_used_again,
      a_refusal_names_the_bound_and_the_bytes_that_would_do, explicit_buffers_never_spill,
      a_reload_does_not_hide_a_read_of_unwritten_scratch, small_spills_are_never_gathered,
      loops_spill_an_array_that_is_larger_than_the_budget)
