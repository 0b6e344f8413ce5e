/* What the cases in this folder share. */
#ifndef TESTS_RUN_COMMON_H
#define TESTS_RUN_COMMON_H

#include "run/kernels.h"
#include "support/gpu.h"

#define ONE_THREAD(kernel, ...)                                                         \
    (spl_kernel_desc)                                                                   \
    {                                                                                   \
        .fn = gpu_fn(&(kernel)), .grid = spl_dim1(1), .block = spl_dim1(1), __VA_ARGS__ \
    }

/* Both destroy the graph. */
spl_run *prepare_with(spl_context *context, spl_graph *graph, spl_options options);
void run_once(spl_context *context, spl_graph *graph, spl_options options);

void launch_and_wait(spl_run *run);
/* A loop that sets to[i] = from[i] * times + plus, for ints. */
spl_task add_scale(spl_graph *graph, spl_region to, spl_region from, spl_arg times, spl_arg plus);
/* Uploads `count` ints, doubles them and downloads them. */
spl_graph *doubling_graph(int *host, size_t count);
void count_from(int *ints, size_t count, int start);
void assert_sequence(const int *ints, size_t count, int start, int step);

#endif
