#include "run/common.h"

spl_run *prepare_with(spl_context *context, spl_graph *graph, spl_options options)
{
    spl_run *run = NULL;
    assert_ok(spl_prepare(context, graph, &options, sizeof options, &run));
    spl_graph_destroy(graph);
    return run;
}

void launch_and_wait(spl_run *run)
{
    assert_ok(spl_launch(run, NULL, NULL));
    assert_ok(spl_wait(run));
}

void run_once(spl_context *context, spl_graph *graph, spl_options options)
{
    spl_run *run = prepare_with(context, graph, options);
    launch_and_wait(run);
    spl_run_destroy(run);
}

spl_task add_scale(spl_graph *graph, spl_region to, spl_region from, spl_arg times, spl_arg plus)
{
    const spl_kernel_desc desc = {.fn = gpu_fn(&kernel_scale), .block = spl_dim1(32), .loop = spl_items(to.bytes / 4)};
    return spl_kernel(graph, desc, spl_tile_items(), times, plus, spl_in(spl_each(from, 4)), spl_out(spl_each(to, 4)));
}

spl_graph *doubling_graph(int *host, size_t count)
{
    spl_graph *graph = spl_graph_create();
    const spl_region x = spl_buffer(graph, .name = "x", .bytes = count * sizeof *host, .host = host);
    spl_h2d(graph, x);
    add_scale(graph, x, x, spl_int(2), spl_int(0));
    spl_d2h(graph, x);
    return graph;
}

void count_from(int *ints, size_t count, int start)
{
    for (size_t i = 0; i < count; i++)
        ints[i] = start + (int)i;
}

void assert_sequence(const int *ints, size_t count, int start, int step)
{
    for (size_t i = 0; i < count; i++)
        if (ints[i] != start + (int)i * step)
            ck_abort_msg("item %zu is %d, not %d", i, ints[i], start + (int)i * step);
}
