/* Cooperative kernels: whole, checked at prepare, and cooperative in every way of issuing. */
#include "cuda/rig.h"
#include "cuda/run.h"

extern const sim_kernel meet_at_barrier;
enum { BLOCK = 512 };

static int most_blocks(void)
{
    int sms = 0, blocks_per_sm = 0;
    assert_cuda(DeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    assert_cuda(OccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, gpu_function(&meet_at_barrier), BLOCK, 0));
    return sms * blocks_per_sm;
}

static spl_kernel_desc meeting(uint64_t flags)
{
    return (spl_kernel_desc){.fn = gpu_fn(&meet_at_barrier), .name = "meet", .block = spl_dim1(BLOCK), .flags = flags};
}

/* A job of its own, whose loop has an item for each block. */
static void add_meeting(spl_graph *graph, spl_kernel_desc desc, int *met, int blocks, spl_arg plus)
{
    const spl_region arrivals = spl_buffer(graph, .bytes = sizeof(int));
    const spl_region results = rig_ints(graph, met, (size_t)blocks);
    desc.loop = spl_items(blocks);
    desc.items_per_block = 1;
    spl_fill(graph, arrivals, 0);
    spl_kernel(graph, desc, spl_accum(arrivals), spl_out(spl_each(results, sizeof(int))), spl_int(desc.flags != 0),
               plus);
    spl_d2h(graph, results);
}

static void expect_all(const int *met, int blocks, int value)
{
    rig_expect(met, (size_t)blocks, 0, 0, value);
}

START_TEST(a_cooperative_loop_is_never_cut_even_after_its_plain_twin)
{
    const int blocks = most_blocks();
    int *met = rig_pinned((size_t)blocks, 0);
    spl_context *context = gpu_context();
    for (int cooperates = 0; cooperates < 2; cooperates++) {
        spl_graph *graph = spl_graph_create();
        add_meeting(graph, meeting(cooperates ? SPL_COOPERATIVE : 0), met, blocks, spl_int(7));
        spl_run *run = rig_prepare(context, graph, (spl_options){.tiles = 4});
        ck_assert_int_eq(spl_run_plan(run)->loops.at[0].tiles, cooperates ? 1 : 4);
        rig_launch_and_wait(run);
        expect_all(met, blocks, cooperates * blocks + 7);
        spl_run_destroy(run);
    }
    spl_context_destroy(context);
    gpu_free_pinned(met);
}
END_TEST

static void expect_refusal(spl_graph *graph, const char *words)
{
    spl_context *context = gpu_context();
    spl_run *run = NULL;
    ck_assert_int_eq(spl_prepare(context, graph, NULL, 0, &run), SPL_INVALID);
    assert_contains(spl_error(), words);
    spl_context_destroy(context);
    spl_graph_destroy(graph);
}

START_TEST(a_grid_that_the_gpu_cannot_hold_at_once_is_refused)
{
    const int blocks = most_blocks();
    int *met = rig_pinned(2 * (size_t)blocks + 1, 0);
    for (int first_cooperates = 0; first_cooperates < 2; first_cooperates++) {
        spl_graph *graph = spl_graph_create();
        add_meeting(graph, meeting(first_cooperates ? SPL_COOPERATIVE : 0), met, blocks, spl_int(0));
        add_meeting(graph, meeting(SPL_COOPERATIVE), met + blocks, blocks + 1, spl_int(0));
        expect_refusal(graph, "of them at once");
    }
    spl_graph *graph = spl_graph_create();
    add_meeting(graph, meeting(SPL_CAPTURABLE), met, 1, spl_int(0));
    expect_refusal(graph, "does not know for a kernel");
    gpu_free_pinned(met);
}
END_TEST

START_TEST(a_gpu_without_cooperative_launches_says_so)
{
    if (needs_simulator())
        return;
    int met = 0;
    spl_graph *graph = spl_graph_create();
    add_meeting(graph, meeting(SPL_COOPERATIVE), &met, 1, spl_int(0));
    sim_set_attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 0);
    expect_refusal(graph, "cannot launch cooperative kernels");
}
END_TEST

/* Grids of two thirds of the GPU would strand each other if they started in part. Every third job is a plain one. */
enum { JOBS = 6 };

static spl_run *prepare_neighbours(spl_context *context, int *met, int blocks, const int *plus, size_t priority)
{
    spl_graph *graph = spl_graph_create();
    for (int job = 0; job < JOBS; job++) {
        spl_kernel_desc desc = meeting(job % 3 ? SPL_COOPERATIVE : 0);
        desc.cost.sms = 1; /* so that the planner puts them side by side */
        add_meeting(graph, desc, met + (ptrdiff_t)job * blocks, blocks, spl_value_at(plus, sizeof *plus));
    }
    return rig_grant_replay(rig_prepare(context, graph, (spl_options){.priority = priority}));
}

START_TEST(cooperative_neighbours_all_meet_issued_directly_or_replayed)
{
    const int blocks = most_blocks() * 2 / 3;
    int plus = 0, *met[2];
    spl_run *runs[2];
    spl_context *context = gpu_context();
    rig_stop_learning(context);
    for (int r = 0; r < 2; r++)
        runs[r] = prepare_neighbours(context, met[r] = rig_pinned((size_t)JOBS * (size_t)blocks, 0), blocks, &plus,
                                     (size_t)r);
    for (; plus < (gpu_is_real() ? 200 : 4); plus++) {
        for (int r = 0; r < 2; r++)
            assert_ok(spl_launch(runs[r], SPL_NO_STREAM, NULL));
        for (int r = 0; r < 2; r++) {
            assert_ok(spl_wait(runs[r]));
            for (int job = 0; job < JOBS; job++)
                expect_all(met[r] + (ptrdiff_t)job * blocks, blocks, (job % 3 ? blocks : 0) + plus);
        }
    }
    ck_assert(rig_has_replayed(runs[0]));
    for (int r = 0; r < 2; r++) {
        spl_run_destroy(runs[r]);
        gpu_free_pinned(met[r]);
    }
    spl_context_destroy(context);
}
END_TEST

/* A bundle's nodes are set to one kernel after another, and would not be cooperative. */
START_TEST(a_cooperative_kernel_stays_out_of_bundles)
{
    enum { LINKS = 600 };
    int *met = rig_pinned(LINKS, 0);
    spl_graph *graph = spl_graph_create();
    const spl_region arrivals = spl_buffer(graph, .bytes = LINKS * sizeof(int));
    const spl_region results = rig_ints(graph, met, LINKS);
    spl_fill(graph, arrivals, 0);
    for (int link = 0; link < LINKS; link++) {
        spl_kernel_desc desc = meeting(link % 100 == 70 ? SPL_COOPERATIVE : 0);
        const int64_t at = link * (int64_t)sizeof(int);
        desc.grid = spl_dim1(1);
        spl_kernel(graph, desc, spl_inout(spl_range(arrivals, at, sizeof(int))),
                   spl_out(spl_range(results, at, sizeof(int))), spl_int(desc.flags != 0), spl_int(0),
                   spl_depend(spl_inout(arrivals)));
    }
    spl_d2h(graph, results);
    spl_context *context = gpu_context();
    rig_stop_learning(context);
    spl_run *run = rig_prepare(context, graph, (spl_options){0});
    rig_launch_and_wait(run);
    ck_assert(gpu_is_real() || sim_calls_of("cuGraphLaunch") > 0);
    for (int link = 0; link < LINKS; link++)
        ck_assert_int_eq(met[link], link % 100 == 70);
    spl_run_destroy(run);
    spl_context_destroy(context);
    gpu_free_pinned(met);
}
END_TEST

SUITE(a_cooperative_loop_is_never_cut_even_after_its_plain_twin, a_grid_that_the_gpu_cannot_hold_at_once_is_refused,
      a_gpu_without_cooperative_launches_says_so, cooperative_neighbours_all_meet_issued_directly_or_replayed,
      a_cooperative_kernel_stays_out_of_bundles)
