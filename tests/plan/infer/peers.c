/* Programs whose tasks all have their GPUs, planned with no say for lib/plan/spread. */
#include "graph/graph.h"
#include "plan/common.h"
#include "plan/create.h"
#include "plan/infer/infer.h"

#define SIZE (1024 * US)
#define ON(index, time_us) COSTING(time_us, .gpu = spl_on_gpu(index))

enum { MOST_HANDLES = 32, NO_LINK = 0, FAST_LINK = 8 };
static spl_data *handles[MOST_HANDLES];
static size_t handle_count;

static spl_region buffer_of(spl_graph *g, int64_t bytes, uint64_t flags)
{
    return spl_buffer(g, .bytes = (size_t)bytes, .flags = flags);
}

/* Planning touches no host byte, so the addresses need only be apart. */
static spl_region kept(spl_graph *g, int64_t bytes)
{
    ck_assert_uint_lt(handle_count, MOST_HANDLES);
    spl_data *data = spl_data_create((const void *)((uintptr_t)(handle_count + 1) << 36), bytes);
    handles[handle_count++] = data;
    return spl_buffer(g, .data = data, .flags = SPL_PINNED);
}

static void destroy(spl_graph *g, spl_plan *plan)
{
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
    while (handle_count)
        assert_ok(spl_data_destroy(handles[--handle_count]));
}

static spl_machine gpus_linked_at(int64_t gpus, double gb_per_s)
{
    spl_machine machine = ideal_machine();
    machine.gpus = gpus;
    machine.peer = (spli_peer_link){gb_per_s, 0};
    return machine;
}

static spl_status try_tied(const spl_graph *g, spl_machine machine, spl_options options, spl_plan **plan)
{
    spli_request request = {.machine = &machine, .options = options};
    request.options.flags |= SPL_VERIFY;
    spli_problem problem;
    assert_ok(spli_graph_program(g, &request.program));
    assert_ok(spli_problem_create(&request, &problem));
    spl_status status = spli_infer_and_plan(&problem, NULL, plan);
    if (status == SPL_OK)
        status = spli_plan_complete(&request, &problem, plan);
    spli_problem_free(&problem);
    spli_program_release(request.program);
    return status;
}

static spl_plan *plan_tied(const spl_graph *g, spl_machine machine, int64_t budget_bytes)
{
    spl_plan *plan;
    assert_ok(try_tied(g, machine, (spl_options){.memory_bytes = (size_t)budget_bytes}, &plan));
    ck_assert_int_le(plan->lower_bound_ns, plan->makespan_ns);
    ck_assert_int_le(plan->least_bytes[SPLI_UP], spli_moved_bytes(plan, SPLI_UP));
    ck_assert_int_le(plan->least_bytes[SPLI_DOWN], spli_moved_bytes(plan, SPLI_DOWN));
    return plan;
}

static void assert_moves(const spl_plan *plan, int64_t up_bytes, int64_t down_bytes, int64_t peer_bytes)
{
    int64_t sent_bytes = 0;
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        sent_bytes += step->kind == SPLI_STEP_PEER ? spli_step_bytes(plan, step) : 0;
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_UP), up_bytes);
    ck_assert_int_eq(spli_moved_bytes(plan, SPLI_DOWN), down_bytes);
    ck_assert_int_eq(sent_bytes, peer_bytes);
}

static const uint64_t kinds_of_buffer[] = {0, SPL_AUTO, SPL_AUTO | SPL_PINNED};

START_TEST(only_a_halo_crosses_and_with_no_link_it_alone_takes_room_on_the_host)
{
    for (size_t kind = 0; kind < 3; kind++) {
        spl_graph *g = spl_graph_create();
        const spl_region x = buffer_of(g, 2 * SIZE, kinds_of_buffer[kind]);
        spl_call(g, ON(0, 100), spl_out(spl_range(x, 0, SIZE)));
        spl_call(g, ON(1, 100), spl_out(spl_range(x, SIZE, SIZE)));
        spl_call(g, ON(0, 100), spl_in(spl_range(x, 0, SIZE + 4)));
        spl_call(g, ON(1, 100), spl_in(spl_range(x, SIZE - 4, SIZE + 4)));
        const bool has_host_side = kinds_of_buffer[kind] & SPL_PINNED;
        spl_plan *plan = plan_tied(g, gpus_linked_at(2, FAST_LINK), 0);
        assert_moves(plan, 0, has_host_side ? 2 * SIZE : 0, 8);
        ck_assert_int_eq(spli_spill_bytes(plan), 0);
        spl_plan_destroy(plan);

        plan = plan_tied(g, gpus_linked_at(2, NO_LINK), 0);
        assert_moves(plan, 8, has_host_side ? 2 * SIZE : 8, 0);
        ck_assert_int_le(spli_spill_bytes(plan), has_host_side ? 0 : 2 * SPLI_ALIGNMENT);
        ck_assert_int_lt(plan->makespan_ns, (has_host_side ? SIZE : 0) + 201 * US);
        destroy(g, plan);
    }
}
END_TEST

START_TEST(a_column_crosses_in_one_copy_to_a_gpu_that_reads_ranges)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = buffer_of(g, SIZE, 0);
    spl_call(g, ON(0, 100), spl_out(x));
    spl_call(g, ON(1, 100), spl_out(spl_rect(x, 16, 8, 1000, 1024)));
    spl_call(g, ON(0, 100), spl_in(x));
    spl_plan *plan = plan_tied(g, gpus_linked_at(2, FAST_LINK), 0);
    assert_moves(plan, 0, 0, 8000);
    ck_assert_uint_eq(steps_of_kind(plan, SPLI_STEP_PEER), 1);
    destroy(g, plan);
}
END_TEST

START_TEST(a_write_makes_the_copies_on_other_gpus_stale_and_only_the_last_writer_owes)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = buffer_of(g, SIZE, SPL_AUTO | SPL_PINNED);
    spl_call(g, ON(0, 100), spl_in(x));
    spl_call(g, ON(1, 100), spl_out(x));
    spl_call(g, ON(0, 100), spl_inout(x));
    spl_host(g, COSTING(100), spl_out(spl_range(x, 0, 1000)));
    spl_call(g, ON(1, 100), spl_in(x));
    spl_plan *plan = plan_tied(g, gpus_linked_at(2, FAST_LINK), 0);
    assert_moves(plan, SIZE + 1000, SIZE - 1000, 2 * SIZE - 1000);
    destroy(g, plan);
}
END_TEST

START_TEST(a_broadcast_to_seven_takes_the_time_of_three_copies)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = buffer_of(g, SIZE, 0);
    spl_call(g, ON(0, 1), spl_out(x));
    for (int gpu = 1; gpu < 8; gpu++)
        spl_call(g, ON(gpu, 1), spl_in(x));
    spl_plan *plan = plan_tied(g, gpus_linked_at(8, 1), 0);
    ck_assert_int_eq(plan->makespan_ns, 3 * SIZE + 2 * US);
    destroy(g, plan);
}
END_TEST

START_TEST(what_the_host_has_comes_from_a_peer_only_where_the_host_is_the_bottleneck)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = buffer_of(g, SIZE, SPL_AUTO | SPL_PINNED);
    for (int gpu = 0; gpu < 4; gpu++)
        spl_call(g, ON(gpu, 100), spl_in(x));
    spl_machine machine = gpus_linked_at(4, FAST_LINK);
    spl_plan *plan = plan_tied(g, machine, 0);
    assert_moves(plan, 4 * SIZE, 0, 0);
    ck_assert_int_eq(plan->least_bytes[SPLI_UP], SIZE);
    spl_plan_destroy(plan);

    machine.host_gb_per_s = 1;
    plan = plan_tied(g, machine, 0);
    assert_moves(plan, SIZE, 0, 3 * SIZE);
    destroy(g, plan);
}
END_TEST

START_TEST(a_link_that_is_slower_than_the_way_through_the_host_is_left_idle)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = buffer_of(g, SIZE, 0);
    spl_call(g, ON(0, 100), spl_out(x));
    spl_call(g, ON(1, 100), spl_in(x));
    spl_plan *plan = plan_tied(g, gpus_linked_at(2, 0.1), 0);
    assert_moves(plan, SIZE, SIZE, 0);
    destroy(g, plan);
}
END_TEST

START_TEST(both_halves_of_a_declared_copy_with_no_link_serve_it)
{
    spl_graph *g = spl_graph_create();
    const spl_region from = spl_buffer(g, .bytes = SIZE, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(1));
    const spl_region to = spl_buffer(g, .bytes = SIZE, .flags = SPL_EXTERNAL, .gpu = spl_on_gpu(0));
    const spl_task before = spl_host(g, COSTING(100));
    const spl_task copy = spl_d2d(g, spl_range(to, 0, 8000), spl_rect(from, 16, 8, 1000, 1024));
    spl_after(g, copy, before);
    spl_after(g, spl_host(g, COSTING(100)), copy);
    spl_plan *plan = plan_tied(g, gpus_linked_at(2, NO_LINK), 0);
    assert_moves(plan, 8000, 8000, 0);
    ck_assert_int_eq(spli_spill_bytes(plan), 8000);
    ck_assert_int_eq(plan->makespan_ns, 216 * US);
    for (size_t m = 0; m < plan->moves.count; m++)
        ck_assert(!plan->moves.at[m].inferred && plan->moves.at[m].task == 1);
    spl_plan_destroy(plan);

    plan = plan_tied(g, gpus_linked_at(2, FAST_LINK), 0);
    assert_moves(plan, 0, 0, 8000);
    destroy(g, plan);
}
END_TEST

START_TEST(a_read_of_what_no_gpu_wrote_is_refused_as_on_one)
{
    for (int i = 0; i < 4; i++) {
        spl_graph *g = spl_graph_create();
        const spl_region x = spl_buffer(g, .name = "x", .bytes = SIZE, .flags = kinds_of_buffer[i % 2]);
        spl_call(g, ON(0, 100), spl_out(spl_range(x, 0, 1000)));
        spl_call(g, COSTING(100, .name = "sum", .gpu = spl_on_gpu(1)), spl_in(spl_range(x, 500, 1000)));
        spl_plan *plan;
        ck_assert_int_eq(try_tied(g, gpus_linked_at(2, i < 2 ? NO_LINK : FAST_LINK), (spl_options){0}, &plan),
                         SPL_INVALID);
        assert_contains(spl_error(),
                        "task 'sum' reads device bytes of buffer 'x' that no task wrote (unwritten memory, "
                        "between offsets 500 and 1500)");
        destroy(g, NULL);
    }
}
END_TEST

START_TEST(layers_that_fit_only_all_gpus_together_stay_and_so_does_their_state)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = kept(g, SIZE / 8);
    for (int layer = 0; layer < 16; layer++)
        spl_call(g, ON(layer / 4, 100), spl_in(kept(g, SIZE)), spl_inout(x));
    spl_plan *plan = plan_tied(g, gpus_linked_at(4, FAST_LINK), 4 * SIZE + SIZE / 8);
    assert_moves(plan, 0, 0, 4 * SIZE / 8);
    ck_assert_uint_eq(plan->kept.count, 17);
    ck_assert_uint_eq(plan->owed.count, 1);
    spl_plan_destroy(plan);

    plan = plan_tied(g, gpus_linked_at(4, NO_LINK), 4 * SIZE + SIZE / 8);
    assert_moves(plan, 4 * SIZE / 8, 4 * SIZE / 8, 0);
    destroy(g, plan);
}
END_TEST

START_TEST(kept_data_that_is_only_read_stays_on_every_gpu_that_reads_it)
{
    spl_graph *g = spl_graph_create();
    const spl_region table = kept(g, SIZE);
    for (int gpu = 0; gpu < 3; gpu++)
        spl_call(g, ON(gpu, 100), spl_in(table));
    spl_plan *plan = plan_tied(g, gpus_linked_at(3, FAST_LINK), 0);
    assert_moves(plan, 0, 0, 0);
    ck_assert_uint_eq(plan->kept.count, 3);
    destroy(g, plan);
}
END_TEST

START_TEST(portions_that_write_each_others_halo_both_stay_with_their_newest_values)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = kept(g, 2 * SIZE), y = buffer_of(g, 2 * SIZE, SPL_AUTO);
    spl_call(g, ON(0, 100), spl_in(spl_range(x, 0, SIZE + 4)), spl_out(spl_range(y, 0, SIZE)));
    spl_call(g, ON(1, 100), spl_in(spl_range(x, SIZE - 4, SIZE + 4)), spl_out(spl_range(y, SIZE, SIZE)));
    for (int gpu = 0; gpu < 2; gpu++)
        spl_call(g, ON(gpu, 100), spl_in(spl_range(y, gpu * SIZE, SIZE)), spl_out(spl_range(x, gpu * SIZE, SIZE)));
    spl_plan *plan = plan_tied(g, gpus_linked_at(2, FAST_LINK), 0);
    assert_moves(plan, 0, 0, 8);
    ck_assert_uint_eq(plan->kept.count, 2);
    ck_assert_uint_eq(plan->owed.count, 2);
    destroy(g, plan);
}
END_TEST

START_TEST(portions_stay_though_the_border_of_their_grid_is_never_written)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = kept(g, 100 * 1024);
    for (int gpu = 0; gpu < 2; gpu++)
        spl_call(g, ON(gpu, 100), spl_in(spl_range(x, gpu * 49 * 1024, 51 * 1024)));
    for (int gpu = 0; gpu < 2; gpu++)
        spl_call(g, ON(gpu, 100), spl_out(spl_rect(x, (1 + gpu * 49) * 1024 + 12, 1000, 49, 1024)));
    spl_plan *plan = plan_tied(g, gpus_linked_at(2, FAST_LINK), 0);
    assert_moves(plan, 0, 0, 2000);
    spl_plan_destroy(plan);

    plan = plan_tied(g, gpus_linked_at(2, NO_LINK), 0);
    assert_moves(plan, 2000, 2000, 0);
    destroy(g, plan);
}
END_TEST

/* Its host side does not hold its value, so it can leave the GPU only for the spill area. */
START_TEST(a_shared_explicit_buffer_is_not_taken_for_an_automatic_one_when_nothing_is_kept)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = pinned_buffer(g, SIZE), y = pinned_buffer(g, SIZE), z = pinned_buffer(g, SIZE);
    spl_h2d(g, x);
    spl_call(g, ON(1, 100), spl_in(x));
    spl_call(g, COSTING(100, .queue = 1), spl_in(x), spl_out(y));
    spl_call(g, COSTING(100, .queue = 1), spl_out(z));
    spl_call(g, COSTING(100, .queue = 1), spl_in(y), spl_in(z));
    spl_call(g, COSTING(100, .queue = 1), spl_in(x));
    spl_plan *plan;
    const spl_options options = {.memory_bytes = 2 * SIZE, .spill_bytes = 1};
    ck_assert_int_eq(try_tied(g, gpus_linked_at(2, FAST_LINK), options, &plan), SPL_NO_MEMORY);
    assert_contains(spl_error(), "must spill 1024000 bytes");
    destroy(g, NULL);
}
END_TEST

/* GPU 0 has room for two results, and each is wanted on GPU 1 just after the next is made. */
START_TEST(a_result_waits_for_its_reader_on_another_gpu_and_then_gives_up_its_room)
{
    spl_graph *g = spl_graph_create();
    const spl_region table = buffer_of(g, SIZE, SPL_AUTO | SPL_PINNED);
    spl_region results[9];
    for (int r = 0; r < 9; r++) {
        results[r] = buffer_of(g, SIZE, SPL_AUTO);
        if (r < 8)
            spl_call(g, ON(0, 1000), spl_in(table), spl_out(results[r]));
        if (r)
            spl_call(g, ON(1, 1000), spl_in(results[r - 1]));
    }
    spl_plan *plan = plan_tied(g, gpus_linked_at(2, FAST_LINK), 3 * SIZE);
    assert_moves(plan, SIZE, 0, 8 * SIZE);
    destroy(g, plan);
}
END_TEST

START_TEST(shared_buffers_fit_wherever_each_task_does)
{
    for (size_t i = 0; i < 6; i++) {
        spl_graph *g = spl_graph_create();
        spl_region parts[6];
        for (int p = 0; p < 6; p++) {
            parts[p] = buffer_of(g, SIZE, kinds_of_buffer[i % 3]);
            spl_call(g, COSTING(100, .queue = 1), spl_out(parts[p]));
        }
        for (int p = 0; p < 12; p++)
            spl_call(g, COSTING(100, .queue = 1, .gpu = spl_on_gpu(1)), spl_inout(parts[p % 6]));
        destroy(g, plan_tied(g, gpus_linked_at(2, i < 3 ? NO_LINK : FAST_LINK), SIZE));
    }
}
END_TEST

SUITE(only_a_halo_crosses_and_with_no_link_it_alone_takes_room_on_the_host,
      a_column_crosses_in_one_copy_to_a_gpu_that_reads_ranges,
      a_write_makes_the_copies_on_other_gpus_stale_and_only_the_last_writer_owes,
      a_broadcast_to_seven_takes_the_time_of_three_copies,
      what_the_host_has_comes_from_a_peer_only_where_the_host_is_the_bottleneck,
      a_link_that_is_slower_than_the_way_through_the_host_is_left_idle,
      both_halves_of_a_declared_copy_with_no_link_serve_it, a_read_of_what_no_gpu_wrote_is_refused_as_on_one,
      layers_that_fit_only_all_gpus_together_stay_and_so_does_their_state,
      kept_data_that_is_only_read_stays_on_every_gpu_that_reads_it,
      portions_that_write_each_others_halo_both_stay_with_their_newest_values,
      portions_stay_though_the_border_of_their_grid_is_never_written,
      a_shared_explicit_buffer_is_not_taken_for_an_automatic_one_when_nothing_is_kept,
      a_result_waits_for_its_reader_on_another_gpu_and_then_gives_up_its_room,
      shared_buffers_fit_wherever_each_task_does)
