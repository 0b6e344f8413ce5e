/** @file
 * Graphs, and their files. */
#ifndef STREAMPLAN_GRAPH_H
#define STREAMPLAN_GRAPH_H

#include <streamplan/base.h>

SPL_BEGIN_C

/** @defgroup spl_graphs Graphs
 * A graph holds buffers and the tasks that use them. Declaring needs no GPU, never blocks, and touches none of
 * the buffers' memory.
 *
 * Declarations need no checks. The first one that fails leaves its error in the graph and in spl_error(). From
 * then on the graph ignores declarations and returns handles that are all zero, and planning, preparing or saving
 * it reports that first error.
 *
 * One thread at a time may change a graph. While none does, any number of threads may plan, prepare or save it.
 * Plans and runs keep what they need: the graph may grow, or be destroyed, while they live.
 * @{ */

/** What the application declared. */
typedef struct spl_graph spl_graph;

/** An empty graph, yours to free with spl_graph_destroy(). NULL if memory runs out; every call takes that NULL as
 * a graph that has failed with ::SPL_NO_MEMORY. */
spl_graph *spl_graph_create(void);

/** Frees @p graph, which may be NULL. It does not wait for runs, and they do not miss it. */
void spl_graph_destroy(spl_graph *graph);

/** The graph's first error, which spl_error() then describes again; or ::SPL_INVALID if two of its buffers share
 * memory that a task writes; else ::SPL_OK. A read of unwritten memory shows only in planning. */
spl_status spl_graph_status(const spl_graph *graph);

/** Reads a graph file from @p file, to its end. The graph has no code and no addresses, so it can be planned but
 * not run.
 * @param file        Stays open.
 * @param[out] graph  Yours, to free with spl_graph_destroy().
 * @return ::SPL_OK; ::SPL_INVALID, with the place and the cause; ::SPL_LIMIT; ::SPL_IO; ::SPL_NO_MEMORY. */
spl_status spl_graph_load(FILE *file, spl_graph **graph);

/** Writes @p graph to @p file as a graph file: shapes and costs, without data, code or addresses.
 * @return ::SPL_OK; the graph's own error; ::SPL_IO; ::SPL_NO_MEMORY. */
spl_status spl_graph_save(const spl_graph *graph, FILE *file);

/** As spl_graph_save(), to @p path. A regular file is replaced atomically, so a failure leaves the old one as it
 * was. Symbolic links are followed; devices and pipes are written in place. */
spl_status spl_graph_save_file(const spl_graph *graph, const char *path);
/** @} */

SPL_END_C

#endif
