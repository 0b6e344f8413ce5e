/* Objects that end in awkward orders, and resources over many cycles. */
#include <dirent.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "run/common.h"

enum { COUNT = 1 << 18, OWN_STATUS = 42 };

static spl_run *submit_doubling(spl_context *context, int *host, size_t count)
{
    count_from(host, count, 0);
    spl_graph *graph = doubling_graph(host, count);
    spl_run *run = NULL;
    assert_ok(spl_submit(context, graph, &run));
    spl_graph_destroy(graph);
    return run;
}

START_TEST(a_run_needs_no_graph_and_its_destruction_waits)
{
    spl_context *context = gpu_context();
    int *const hosts[] = {gpu_alloc_pinned(COUNT * sizeof(int)), malloc(COUNT * sizeof(int))};
    for (int i = 0; i < 2; i++) {
        spl_run_destroy(submit_doubling(context, hosts[i], COUNT));
        ck_assert_int_eq(sim_count().pending, 0);
        assert_sequence(hosts[i], COUNT, 0, 2);
    }
    gpu_free_pinned(hosts[0]);
    free(hosts[1]);
    spl_context_destroy(context);
}
END_TEST

START_TEST(a_context_may_go_before_its_run_and_others_keep_the_gpu)
{
    spl_context *context = gpu_context();
    int *host = malloc(COUNT * sizeof(int)), *device = gpu_alloc(4), kept = 0;
    gpu_copy(device, &(int){5}, 4);
    spl_run *run = submit_doubling(context, host, COUNT);
    spl_context_destroy(context);
    spl_run_destroy(run);
    assert_sequence(host, COUNT, 0, 2);
    gpu_copy(&kept, device, 4);
    ck_assert_int_eq(kept, 5);
    gpu_free(device);
    free(host);
}
END_TEST

static struct {
    spl_context *context;
    spl_run *run;
    int host[COUNT];
} leftovers;

static void destroy_leftovers(void)
{
    spl_run_destroy(leftovers.run);
    spl_context_destroy(leftovers.context);
}

static void exit_in_flight(void)
{
    leftovers.context = gpu_context();
    leftovers.run = submit_doubling(leftovers.context, leftovers.host, COUNT);
    exit(OWN_STATUS);
}

START_TEST(an_exit_handler_older_than_cuda_may_destroy_run_and_context)
{
    if (ran_in_own_process(OWN_STATUS))
        return;
    ck_assert_int_eq(atexit(destroy_leftovers), 0);
    exit_in_flight();
}
END_TEST

START_TEST(a_program_may_exit_with_a_run_in_flight)
{
    if (!ran_in_own_process(OWN_STATUS))
        exit_in_flight();
}
END_TEST

typedef struct {
    sim_objects driver;
    size_t heap_bytes, free_device_bytes;
    int threads;
} resources;

static resources count_resources(void)
{
    resources found = {.driver = sim_count().live};
    DIR *tasks = opendir("/proc/self/task");
    ck_assert(tasks != NULL);
    while (readdir(tasks))
        found.threads++;
    closedir(tasks);
    assert_cuda(MemGetInfo(&found.free_device_bytes, &(size_t){0}));
    found.heap_bytes = mallinfo2().uordblks + mallinfo2().hblkhd;
    return found;
}

/* A leak of one small block a cycle would pass the heap's slack. */
static void assert_level(const resources *before)
{
    const resources now = count_resources();
    ck_assert_mem_eq(&now.driver, &before->driver, sizeof now.driver);
    ck_assert_int_le(now.threads, before->threads);
    ck_assert_uint_ge(now.free_device_bytes, before->free_device_bytes);
    ck_assert_uint_le(now.heap_bytes, before->heap_bytes + (128 << 10));
}

static void cycle(spl_context *context, int *pinned, int index)
{
    int pageable[16] = {0};
    spl_graph *graph = doubling_graph(index % 4 == 1 ? pageable : pinned, 16);
    const bool faulty = index % 4 == 3;
    if (faulty)
        spl_kernel(graph, (ONE_THREAD(kernel_store, .name = "lacks its arguments")));
    spl_run *run = NULL;
    if (spl_submit(context, graph, &run) != (faulty ? SPL_INVALID : SPL_OK) || (!faulty && spl_wait(run) != SPL_OK))
        ck_abort_msg("cycle %d: %s", index, spl_error());
    spl_run_destroy(run);
    spl_graph_destroy(graph);
}

static void launch_many(spl_run *run, int count)
{
    for (int i = 1; i <= count; i++)
        if (spl_launch(run, NULL, NULL) != SPL_OK || (i % 4 == 0 && spl_wait(run) != SPL_OK))
            ck_abort_msg("launch %d: %s", i, spl_error());
}

START_TEST(resources_stay_level_over_many_cycles_and_launches)
{
    int *pinned = memset(gpu_alloc_pinned(64), 0, 64);
    const sim_objects at_start = sim_count().live;
    spl_context *context = gpu_context();
    gpu_load_own_kernels(context);
    for (int i = 0; i < 100; i++)
        cycle(context, pinned, i);
    resources warm = count_resources();
    for (int i = 0; i < 10000; i++)
        cycle(context, pinned, i);
    assert_level(&warm);

    spl_run *run = submit_doubling(context, pinned, 16);
    launch_many(run, 1000);
    warm = count_resources();
    launch_many(run, 100000);
    assert_level(&warm);
    spl_run_destroy(run);
    spl_context_destroy(context);
    const sim_objects at_end = sim_count().live;
    ck_assert_mem_eq(&at_end, &at_start, sizeof at_end);
    gpu_free_pinned(pinned);
}
END_TEST

SUITE(a_run_needs_no_graph_and_its_destruction_waits, a_context_may_go_before_its_run_and_others_keep_the_gpu,
      an_exit_handler_older_than_cuda_may_destroy_run_and_context, a_program_may_exit_with_a_run_in_flight,
      resources_stay_level_over_many_cycles_and_launches)
