/* Made-up launches on the default machine, whose kernels hold their stream 1.8 us beyond their cost. */
#include "learn/learn.h"

#include "learn/observe.h"
#include "machine/estimate.h"
#include "machine/learned.h"
#include "support/suite.h"
#include "support/works.h"

enum { MOST_STEPS = 256, STREAMS = 32, FIRST_THREAD = STREAMS, THREADS = 8, GPUS = 4 };
#define US INT64_C(1000)
#define GAP INT64_C(1800)
#define COPY_LATENCY INT64_C(2500)
#define SM INT64_C(2048)
#define MB INT64_C(1000000)

static struct {
    spl_graph *graph;
    spl_machine *machine;
    spli_device models[GPUS];
    spli_devices devices;
    spl_plan plan;
    spli_step steps[MOST_STEPS];
    spli_move moves[MOST_STEPS];
    spli_stream streams[STREAMS + THREADS];
    spli_span spans[MOST_STEPS];
    int64_t issue_ns[MOST_STEPS];
    spli_cost costs[MOST_STEPS];
    uint8_t host_kind;
    bool first_launch;
} launch;

static void begin(void)
{
    memset(&launch, 0, sizeof launch);
    launch.graph = spli_graph_create_plain();
    launch.host_kind = SPLI_HOST_PINNED;
    launch.devices = (spli_devices){.count = 1, .at = {launch.models}};
    assert_ok(spli_machine_copy(spli_builtin_machine(NULL), &launch.machine));
    launch.plan = (spl_plan){.machine = *launch.machine,
                             .steps.at = launch.steps,
                             .moves.at = launch.moves,
                             .streams = {launch.streams, STREAMS + THREADS, 0}};
    spli_list_memories(1, &launch.plan.memories);
    for (size_t i = 0; i < STREAMS + THREADS; i++)
        launch.streams[i].kind = i < STREAMS ? SPLI_STREAM_COMPUTE : SPLI_STREAM_HOST;
}

/* Stream s is then on GPU s % GPUS. */
static void begin_on_several(void)
{
    begin();
    spli_list_memories(GPUS, &launch.plan.memories);
    launch.devices.count = GPUS;
    for (int g = 0; g < GPUS; g++) {
        launch.devices.at[g] = &launch.models[g];
        launch.devices.firsts[g] = (uint8_t)g;
    }
    for (size_t i = 0; i < STREAMS; i++)
        launch.streams[i].gpu = i % GPUS;
}

static void end(void)
{
    spl_graph_destroy(launch.graph);
    spl_machine_destroy(launch.machine);
}

static size_t add_step(spli_step step, int64_t start_ns, int64_t ns)
{
    const size_t index = launch.plan.steps.count++;
    launch.steps[index] = step;
    launch.spans[index].start_ns = start_ns;
    launch.spans[index].end_ns = start_ns + ns;
    return index;
}

/* A new task, as one step that works for `ns`. */
static size_t ran(spli_task_kind kind, const char *name, spli_work work, uint32_t stream, int64_t start_ns, int64_t ns)
{
    const uint32_t task = add_work(launch.graph, kind, name, 8, work);
    return add_step((spli_step){.kind = (uint8_t)kind, .task = task, .stream = stream}, start_ns,
                    ns + (kind == SPLI_HOST ? 0 : GAP));
}

static void copied(spli_step_kind kind, uint32_t stream, int64_t bytes, int64_t start_ns, int64_t ns)
{
    const uint32_t move = (uint32_t)launch.plan.moves.count++;
    launch.moves[move] = (spli_move){.from.memory = kind == SPLI_STEP_D2H ? SPLI_IN_ARENA : SPLI_IN_HOST,
                                     .to.memory = kind == SPLI_STEP_D2H ? SPLI_IN_HOST : SPLI_IN_ARENA,
                                     .bytes = bytes,
                                     .rows = 1,
                                     .planes = 1};
    add_step((spli_step){.kind = (uint8_t)kind, .first = move, .count = 1, .stream = stream}, start_ns,
             ns + (kind == SPLI_STEP_STAGE ? 0 : COPY_LATENCY));
}

static spli_cost estimate(uint32_t task)
{
    return spli_estimate(launch.machine, spli_graph_contents(launch.graph), task, 0);
}

static void learn(void)
{
    launch.plan.program = spli_graph_contents(launch.graph);
    for (uint32_t t = 0; t < launch.plan.program->tasks.count; t++)
        launch.costs[t] = estimate(t);
    const spli_measurement measurement = {
        launch.spans, launch.issue_ns, &launch.host_kind, launch.first_launch, {0, (uint32_t)launch.plan.steps.count},
        false};
    assert_ok(spli_learn(launch.machine, &launch.devices, &launch.plan, &measurement, launch.costs));
}

#define assert_near(value, expected) ck_assert_double_eq_tol((double)(value), (double)(expected), (expected)*0.02)

static const spli_work wide = {.items = -1, .cost_us = -1, .blocks = 1056, .block = {256}};

START_TEST(a_measured_cost_replaces_a_given_one_and_reaches_the_machine)
{
    begin();
    spli_work work = wide;
    work.cost_us = 5;
    ran(SPLI_KERNEL, "blur", work, 0, -40 * US, 900 * US);
    ran(SPLI_HOST, "sum", wide, FIRST_THREAD, 0, 300 * US);
    learn();
    ck_assert_int_eq(launch.costs[0].ns, 900 * US);
    ck_assert_int_eq(launch.costs[0].source, SPLI_COST_MEASURED);
    ck_assert_int_eq(estimate(0).ns, 900 * US);
    ck_assert_int_eq(estimate(1).ns, 300 * US);
    end();
}
END_TEST

START_TEST(tiles_add_up_and_stand_in_for_one_that_was_not_timed)
{
    begin();
    const uint32_t task = add_work(launch.graph, SPLI_KERNEL, "map", 8,
                                   (spli_work){.items = 400, .cost_us = -1, .blocks = -1, .block = {256}});
    for (int64_t i = 0; i < 4; i++)
        add_step((spli_step){.kind = SPLI_STEP_KERNEL, .task = task, .items = 100}, i * 200 * US,
                 i == 2 ? -1 : 100 * US + GAP);
    learn();
    ck_assert_int_eq(launch.costs[0].ns, 400 * US);
    end();
}
END_TEST

START_TEST(the_host_delays_only_a_step_that_finds_its_stream_idle)
{
    begin();
    launch.issue_ns[ran(SPLI_KERNEL, "idle", wide, 0, 0, 104 * US)] = 4 * US;
    launch.issue_ns[ran(SPLI_KERNEL, "queued", wide, 0, 104 * US + GAP, 20 * US)] = 4 * US;
    learn();
    ck_assert_int_eq(launch.costs[0].ns, 100 * US);
    ck_assert_int_eq(launch.costs[1].ns, 20 * US);
    end();
}
END_TEST

START_TEST(a_section_takes_the_longer_of_its_times_on_the_gpu_and_on_the_host)
{
    begin();
    const size_t first = ran(SPLI_SECTION, "busy GPU", wide, 0, 0, 900 * US);
    const size_t second = ran(SPLI_SECTION, "busy host", wide, 0, 900 * US + GAP, 20 * US);
    launch.steps[first].kind = launch.steps[second].kind = SPLI_STEP_CALL;
    launch.issue_ns[first] = 5 * US;
    launch.issue_ns[second] = 300 * US;
    learn();
    assert_near(launch.costs[0].ns, 900e3);
    ck_assert_int_eq(launch.costs[1].ns, 300 * US);
    end();
}
END_TEST

START_TEST(equal_tasks_share_their_median_but_an_odd_one_keeps_its_time)
{
    begin();
    const int64_t us[] = {98, 100, 500, 103, 99};
    for (int64_t i = 0; i < 5; i++)
        ran(SPLI_KERNEL, "blur", wide, 0, i * 1000 * US, us[i] * US);
    learn();
    ck_assert_int_eq(launch.costs[0].ns, 100 * US);
    ck_assert_int_eq(launch.costs[3].ns, 100 * US);
    ck_assert_int_eq(launch.costs[2].ns, 500 * US);
    ck_assert_int_eq(estimate(2).ns, 100 * US);
    end();
}
END_TEST

START_TEST(a_kernel_that_waited_for_room_gets_the_time_of_its_equals)
{
    begin();
    ran(SPLI_KERNEL, "small", work_of_blocks(8, 256), 1, 0, 20 * US);
    ran(SPLI_KERNEL, "large", wide, 0, 100 * US, 2000 * US);
    ran(SPLI_KERNEL, "small", work_of_blocks(8, 256), 1, 110 * US, 2010 * US);
    learn();
    ck_assert_int_eq(launch.costs[2].ns, 20 * US);
    end();
}
END_TEST

START_TEST(calls_side_by_side_each_had_half_the_gpu)
{
    begin();
    ran(SPLI_CALL, "left", wide, 0, 0, 2000 * US);
    ran(SPLI_CALL, "right", wide, 1, 0, 3000 * US);
    learn();
    assert_near(launch.costs[0].ns, 1000e3);
    assert_near(launch.costs[1].ns, 2000e3);
    end();
}
END_TEST

START_TEST(lazy_loading_is_left_out)
{
    begin();
    launch.first_launch = true;
    launch.issue_ns[ran(SPLI_CALL, "gemm", wide, 0, 0, 80200 * US)] = 80000 * US;
    launch.issue_ns[ran(SPLI_CALL, "gemm", wide, 0, 90000 * US, 200 * US)] = 0;
    launch.issue_ns[ran(SPLI_CALL, "once", wide, 0, 100000 * US, 50700 * US)] = 50000 * US;
    learn();
    ck_assert_int_eq(launch.costs[0].ns, 200 * US);
    ck_assert_int_eq(launch.costs[2].ns, 700 * US);
    ck_assert_int_eq(estimate(1).ns, 200 * US);
    ck_assert_int_eq(estimate(2).source, SPLI_COST_ASSUMED);
    end();
}
END_TEST

START_TEST(a_callback_that_waits_for_its_stream_keeps_its_time_once_warm)
{
    begin();
    launch.issue_ns[ran(SPLI_CALL, "solve", wide, 0, 0, 5000 * US)] = 5000 * US;
    learn();
    assert_near(launch.costs[0].ns, 5000e3);
    end();
}
END_TEST

/* Kernels of 8 blocks: 16 one by one, which take 96 us, and then two rounds of 32 at once. */
static void run_narrow(uint32_t threads, int64_t alone, int64_t crowded_ns)
{
    for (int64_t i = 0; i < alone; i++)
        ran(SPLI_KERNEL, "burn", work_of_blocks(8, threads), 0, i * 100 * US, 96 * US);
    for (uint32_t i = 0; crowded_ns && i < 2 * STREAMS; i++)
        ran(SPLI_KERNEL, "burn", work_of_blocks(8, threads), i % STREAMS, (2000 + i / STREAMS * 500) * US, crowded_ns);
    learn();
}

START_TEST(half_filled_sms_count_as_saturated_whether_the_kernels_met_or_not)
{
    const int64_t alone[] = {16, 0, 16};
    const int64_t crowded_ns[] = {0, 188 * US, 188 * US};
    for (size_t i = 0; i < 3; i++) {
        begin();
        run_narrow(1024, alone[i], crowded_ns[i]);
        ck_assert_int_eq(launch.costs[0].width, 8 * SM);
        assert_near(launch.costs[0].ns, 96e3);
        ck_assert_int_eq(estimate(0).width, 8 * SM);
        end();
    }
}
END_TEST

START_TEST(kernels_that_do_not_slow_each_other_stay_narrow)
{
    begin();
    run_narrow(1024, 16, 96 * US);
    ck_assert_int_eq(launch.costs[0].width, 4 * SM);
    ck_assert_int_eq(launch.costs[0].ns, 96 * US);
    learn();
    ck_assert_int_eq(launch.costs[0].width, 4 * SM);
    end();
}
END_TEST

START_TEST(small_blocks_that_slow_each_other_get_whole_sms)
{
    begin();
    run_narrow(128, 16, 188 * US);
    ck_assert_int_eq(launch.costs[0].width, 8 * SM);
    assert_near(launch.costs[20].ns, 96e3);
    end();
}
END_TEST

START_TEST(a_second_measurement_is_held_against_the_first)
{
    begin();
    run_narrow(128, 16, 0);
    ck_assert_int_eq(launch.costs[0].width, SM);
    launch.plan.steps.count = 0;
    run_narrow(128, 0, 188 * US);
    ck_assert_int_eq(launch.costs[20].width, 8 * SM);
    assert_near(launch.costs[20].ns, 96e3);
    end();
}
END_TEST

START_TEST(a_busy_link_is_learned_alone_and_duplex)
{
    begin();
    copied(SPLI_STEP_H2D, 0, 40 * MB, 0, 1000 * US);
    copied(SPLI_STEP_H2D, 0, 70 * MB, 2000 * US, 2200 * US); /* 200 us alone at 40 GB/s, then 2,000 at 31 */
    copied(SPLI_STEP_D2H, 1, 90 * MB, 2200 * US, 2000 * US);
    learn();
    assert_near(launch.machine->h2d.gb_per_s, 40.0);
    assert_near(launch.machine->h2d.duplex_gb_per_s, 31.0);
    assert_near(launch.machine->d2h.duplex_gb_per_s, 45.0);
    assert_near(launch.machine->d2h.gb_per_s, 45 * 55.5 / 50.5);
    end();
}
END_TEST

START_TEST(small_copies_managed_memory_and_stopped_clocks_leave_the_link_alone)
{
    begin();
    for (int64_t i = 0; i < 100; i++)
        copied(SPLI_STEP_H2D, 0, 100000, i * 20 * US, 10 * US);
    copied(SPLI_STEP_H2D, 0, 40 * MB, 5000 * US, -COPY_LATENCY);
    learn();
    launch.host_kind = SPLI_HOST_DIRECT;
    copied(SPLI_STEP_H2D, 0, 40 * MB, 6000 * US, 9000 * US);
    learn();
    ck_assert_double_eq(launch.machine->h2d.gb_per_s, 55.5);
    end();
}
END_TEST

START_TEST(staging_is_learned_for_one_thread_and_for_all)
{
    begin();
    copied(SPLI_STEP_STAGE, FIRST_THREAD, 6 * MB, 0, 1000 * US);
    for (uint32_t i = 0; i < THREADS; i++)
        copied(SPLI_STEP_STAGE, FIRST_THREAD + i, 3 * MB, 2000 * US, 1000 * US);
    learn();
    assert_near(launch.machine->thread_gb_per_s, 6.0);
    assert_near(launch.machine->staging_gb_per_s, 24.0);
    end();
}
END_TEST

START_TEST(calls_slow_each_other_only_on_one_device)
{
    begin_on_several();
    launch.devices.firsts[3] = 2;
    for (uint32_t g = 0; g < GPUS; g++)
        ran(SPLI_CALL, g < 2 ? "apart" : "together", wide, g, 0, 1000 * US);
    learn();
    assert_near(launch.costs[0].ns, 1000.0 * US);
    assert_near(launch.costs[2].ns, 500.0 * US);
    end();
}
END_TEST

START_TEST(a_download_on_another_gpu_is_no_duplex_and_the_slowest_link_counts)
{
    begin_on_several();
    copied(SPLI_STEP_H2D, 0, 40 * MB, 0, 1000 * US);
    copied(SPLI_STEP_D2H, 1, 45 * MB, 0, 1000 * US);
    copied(SPLI_STEP_H2D, 2, 50 * MB, 2000 * US, 1000 * US);
    learn();
    assert_near(launch.machine->h2d.gb_per_s, 40.0);
    assert_near(launch.machine->d2h.gb_per_s, 45.0);
    ck_assert_double_eq(launch.machine->host_gb_per_s, 0);
    end();
}
END_TEST

static void learn_uploads(uint32_t gpus, int64_t gb_per_s)
{
    launch.plan.steps.count = launch.plan.moves.count = 0;
    for (uint32_t g = 0; g < gpus; g++)
        copied(SPLI_STEP_H2D, g, gb_per_s * MB, 0, 1000 * US);
    learn();
}

START_TEST(uploads_side_by_side_show_the_hosts_bound_and_do_not_slow_the_link)
{
    begin_on_several();
    learn_uploads(GPUS, 55);
    ck_assert_double_eq(launch.machine->host_gb_per_s, 0);
    learn_uploads(GPUS, 30);
    assert_near(launch.machine->host_gb_per_s, 120.0);
    ck_assert_double_eq(launch.machine->h2d.gb_per_s, 55.5);
    learn_uploads(2, 55);
    assert_near(launch.machine->host_gb_per_s, 120.0);
    learn_uploads(GPUS, 60);
    assert_near(launch.machine->host_gb_per_s, 240.0);
    assert_near(launch.machine->h2d.gb_per_s, 60.0);
    end();
}
END_TEST

START_TEST(among_gpus_that_differ_a_fast_one_does_not_raise_the_link)
{
    begin_on_several();
    launch.models[3].pcie = (spli_pcie){4, 8};
    learn_uploads(1, 70);
    ck_assert_double_eq(launch.machine->h2d.gb_per_s, 55.5);
    learn_uploads(GPUS, 70);
    assert_near(launch.machine->h2d.gb_per_s, 70.0);
    end();
}
END_TEST

START_TEST(the_peer_link_is_learned_from_the_slowest_sender_of_copies_that_take_long_enough)
{
    begin_on_several();
    for (int64_t i = 0; i < 4; i++)
        copied(SPLI_STEP_PEER, 0, 3 * MB, i * 20 * US, 12 * US);
    learn();
    ck_assert_double_eq(launch.machine->peer.gb_per_s, 360);
    copied(SPLI_STEP_PEER, 1, 5 * MB, 0, 200 * US);
    copied(SPLI_STEP_PEER, 2, 5 * MB, 0, 100 * US);
    learn();
    assert_near(launch.machine->peer.gb_per_s, 25.0);
    ck_assert_double_eq(launch.machine->h2d.gb_per_s, 55.5);
    end();
}
END_TEST

START_TEST(samples_that_agree_give_the_host_its_first_bound)
{
    spl_machine machine = *spli_builtin_machine(NULL), seen = machine;
    spli_recent_rates recent = {0};
    seen.host_gb_per_s = 100;
    seen.peer.gb_per_s = 25;
    for (int sample = 1; sample <= SPLI_RECENT_SAMPLES; sample++)
        ck_assert_int_eq(spli_observe_rates(&machine, &recent, machine, seen),
                         sample < SPLI_RECENT_SAMPLES ? SPLI_RATES_DIFFER : SPLI_RATES_CHANGED);
    assert_near(machine.host_gb_per_s, 100.0);
    assert_near(machine.peer.gb_per_s, 25.0);
}
END_TEST

START_TEST(an_empty_launch_teaches_nothing)
{
    begin();
    learn();
    ck_assert_uint_eq(spli_learned_count(launch.machine->learned), 0);
    ck_assert_double_eq(launch.machine->staging_gb_per_s, 46);
    end();
}
END_TEST

SUITE(a_measured_cost_replaces_a_given_one_and_reaches_the_machine,
      tiles_add_up_and_stand_in_for_one_that_was_not_timed, the_host_delays_only_a_step_that_finds_its_stream_idle,
      equal_tasks_share_their_median_but_an_odd_one_keeps_its_time,
      a_kernel_that_waited_for_room_gets_the_time_of_its_equals, calls_side_by_side_each_had_half_the_gpu,
      lazy_loading_is_left_out, a_callback_that_waits_for_its_stream_keeps_its_time_once_warm,
      half_filled_sms_count_as_saturated_whether_the_kernels_met_or_not,
      kernels_that_do_not_slow_each_other_stay_narrow, small_blocks_that_slow_each_other_get_whole_sms,
      a_second_measurement_is_held_against_the_first, a_busy_link_is_learned_alone_and_duplex,
      small_copies_managed_memory_and_stopped_clocks_leave_the_link_alone,
      staging_is_learned_for_one_thread_and_for_all, an_empty_launch_teaches_nothing,
      a_section_takes_the_longer_of_its_times_on_the_gpu_and_on_the_host, calls_slow_each_other_only_on_one_device,
      a_download_on_another_gpu_is_no_duplex_and_the_slowest_link_counts,
      uploads_side_by_side_show_the_hosts_bound_and_do_not_slow_the_link,
      among_gpus_that_differ_a_fast_one_does_not_raise_the_link,
      the_peer_link_is_learned_from_the_slowest_sender_of_copies_that_take_long_enough,
      samples_that_agree_give_the_host_its_first_bound)
