/** @file
 * Working with the application's CUDA Graphs. */
#ifndef STREAMPLAN_CUDA_GRAPHS_H
#define STREAMPLAN_CUDA_GRAPHS_H

#include <streamplan/run.h>

SPL_BEGIN_C

/** @defgroup spl_cuda_graphs CUDA Graphs
 * spl_launch() on a stream that is being captured, in any mode, *records* the run as one node of that graph, and the
 * stream's later work follows it. Nothing runs, the ticket is 0, and spl_wait() knows nothing of the graph's launches.
 * spl_join() makes another stream of the same capture follow the recording.
 *
 * - Recording first waits for the run's earlier launches, and for those that spl_follow() has named.
 * - The graph keeps the addresses and spl_value_at() values of that moment, and the work that each call enqueued then.
 *   That memory, and the kernels' modules, must last as long as it is launched.
 * - It may outlive the run and the context, so it takes over the run's planned memory. The run allocates anew if it is
 *   launched again, or recorded into another capture. Once the graph and its instances are destroyed, the next prepare,
 *   recording, spl_context_trim() or spl_context_destroy() frees that memory.
 * - Recordings of one run in one capture keep their order, and share that memory. So do the graph's instances and
 *   clones, which must therefore not overlap.
 * - The library does not order the graph with its own launches. Do not let it overlap calls that use the same handles
 *   or workspaces, even if you pick those by spl_frame::stream_index.
 *
 * Host tasks, pageable memory, queues, calls without ::SPL_CAPTURABLE, kept data and a context with a budget are
 * refused with ::SPL_INVALID. The message names the cause and the cure, and the capture stays valid.
 * @{ */

/** @} */

SPL_END_C

#endif
