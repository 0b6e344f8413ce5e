/** @file
 * streamplan schedules a CUDA application's transfers and kernels onto streams and events. Include this header
 * alone: it brings in the others. It is C11 and C++17, and needs CUDA's headers only where SPL_KERNEL() is used.
 *
 * @code
 * spl_graph *g = spl_graph_create();
 * spl_region x = spl_buffer(g, .name = "x", .bytes = n * sizeof(float), .host = host_x);
 * spl_h2d(g, x);
 * spl_kernel(g, SPL_KERNEL(scale, .loop = spl_items(n)),
 *            spl_tile_items(), spl_float(2), spl_inout(spl_each(x, sizeof(float))));
 * spl_d2h(g, x);
 *
 * spl_run *run = NULL;
 * if (spl_dry_run(g, stdout) || spl_submit(context, g, &run) || spl_wait(run))
 *     fprintf(stderr, "%s\n", spl_error());
 * spl_run_destroy(run);
 * spl_graph_destroy(g);
 * @endcode
 *
 * The result is always that of running the tasks one by one in the order declared. Two tasks keep their order if
 * they touch a common byte on the same side of a buffer and one of them writes it, if spl_after() says so, or if
 * they share a queue. The planner may overlap, reorder, cut and merge everything else.
 */
#ifndef STREAMPLAN_STREAMPLAN_H
#define STREAMPLAN_STREAMPLAN_H

#include <streamplan/arguments.h>
#include <streamplan/base.h>
#include <streamplan/buffers.h>
#include <streamplan/cuda_graphs.h>
#include <streamplan/data.h>
#include <streamplan/graph.h>
#include <streamplan/machine.h>
#include <streamplan/plan.h>
#include <streamplan/run.h>
#include <streamplan/sections.h>
#include <streamplan/tasks.h>

#endif
