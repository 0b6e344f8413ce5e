/** @file
 * Working with the application's CUDA Graphs. */
#ifndef STREAMPLAN_CUDA_GRAPHS_H
#define STREAMPLAN_CUDA_GRAPHS_H

#include <streamplan/run.h>

SPL_BEGIN_C

/** @defgroup spl_cuda_graphs CUDA Graphs
 * spl_launch() on a stream that is being captured, in any mode, *records* the run as one node of that graph, and the
 * stream's later work follows it. Nothing runs, the ticket is 0, and spl_wait() knows nothing of the graph's launches.
 * Within that capture, spl_join() makes another stream follow the recording, and spl_follow() another run's recording.
 *
 * - Recording first waits for the run's earlier launches, and for those that spl_follow() has named.
 * - The graph keeps the addresses and spl_value_at() values of that moment, and the work that each call enqueued then.
 *   That memory, and the kernels' modules, must last as long as it is launched.
 * - It may outlive the run and the context, so it takes over the run's planned memory. The run allocates anew if it is
 *   launched again, or recorded into another capture. Once the graph and its instances are destroyed, the next prepare,
 *   recording, spl_context_trim() or spl_context_destroy() frees that memory.
 * - Recordings of one run in one capture keep their order and share that memory, unless it is recorded into another
 *   capture in between. The graph's instances and clones share it too, and must therefore not overlap.
 * - The library does not order the graph with its own launches. Do not let it overlap calls that use the same handles
 *   or workspaces, even if you pick those by spl_frame::stream_index.
 *
 * Host tasks, sections, pageable memory, queues, calls without ::SPL_CAPTURABLE, kept data and a context with a budget
 * are refused with ::SPL_INVALID, and so is a buffer in the host memory of kept data. The message names the cause and
 * the cure, and the capture stays valid.
 * @{ */

/** Launches @p run, and again for as long as a pass leaves @p flag set. It blocks until the last pass has ended.
 *
 * The GPU loops by itself, in a conditional node, if the run could be captured and its flag is on the device or pinned.
 * Otherwise, with ::SPL_NO_REPLAY, or if CUDA refuses, the host launches each pass. The result is the same, and
 * spl_run_print() says which it was. The first call builds a CUDA Graph, as does one with another flag, memory or
 * spl_value_at() value; do not change such a value meanwhile. The call takes one ticket, or one for each pass.
 * @param run          As for spl_launch(). Planned memory keeps nothing from one pass to the next.
 * @param after        As for spl_launch(), but not being captured.
 * @param flag         An `int32_t` that a task writes, and that is set unless it is 0. It is read on the device if its
 *                     buffer has `.device` and a task writes that side, and otherwise on the host side.
 * @param most         The most passes; at least 1.
 * @param[out] passes  How many were made; after a failure, how many are known to have ended. May be NULL.
 * @return As spl_launch() and spl_wait(). Reaching @p most is no failure. */
spl_status spl_repeat(spl_run *run, spl_stream after, spl_region flag, int64_t most, int64_t *passes);

/** Describes a task that launches a CUDA Graph of the application's. */
typedef struct spl_cuda_graph_desc {
    /** A `cudaGraph_t` or `CUgraph`. A prepare or submit copies it, and after that it may be changed or destroyed. */
    struct CUgraph_st *graph SPL_DEFAULT;
    const char *name SPL_DEFAULT; /**< Its cost is learned under this, so give one. Default: "CUDA Graph". */
    spl_cost cost SPL_DEFAULT;    /**< Default: learned, or else estimated from the bytes of its regions. */
} spl_cuda_graph_desc;

/** An ::spl_cuda_graph_desc for a graph, and any further fields: `SPL_CUDA_GRAPH(step, .name = "step")`. */
#define SPL_CUDA_GRAPH(...) SPL_DESC(spl_cuda_graph_desc, .graph = __VA_ARGS__)

/** Declares a task that launches a CUDA Graph, whole. Reports and saved graphs show it as a call.
 * spl_cuda_graph() is the short spelling.
 *
 * The @p count arguments at @p args are the regions of device memory that it shares with other tasks. Its addresses are
 * fixed, so their buffers need `.device`, which spl_rebind() cannot change. For host memory, use spl_after().
 * @p desc_size is `sizeof *desc`.
 *
 * CUDA restricts a graph that allocates, or has conditional nodes. It can be in one run at a time, and have no other
 * instance. That run does not replay, and cannot be captured. */
spl_task spl_cuda_graph_add(spl_graph *graph, const spl_cuda_graph_desc *desc, size_t desc_size, const spl_arg *args,
                            size_t count);

/** spl_cuda_graph_add() with the descriptor by value. */
static inline spl_task spl_cuda_graph_of(spl_graph *graph, spl_cuda_graph_desc desc, const spl_arg *args, size_t count)
{
    return spl_cuda_graph_add(graph, &desc, sizeof desc, args, count);
}

SPL_END_C

#ifdef __cplusplus
template <class... Args> spl_task spl_cuda_graph(spl_graph *graph, const spl_cuda_graph_desc &desc, const Args &...args)
{
    const spl_arg list[] = {args..., spl_arg()};
    return spl_cuda_graph_add(graph, &desc, sizeof desc, list, sizeof...(args));
}
#else
/** Declares a CUDA Graph as a task: `spl_cuda_graph(g, SPL_CUDA_GRAPH(step), spl_in(x), spl_out(y))`. */
#define spl_cuda_graph(graph, ...) SPL_ADD_TASK(spl_cuda_graph_of, graph, __VA_ARGS__, {0})
#endif
/** @} */

#endif
