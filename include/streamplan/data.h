/** @file
 * Data that stays on the GPU between launches. */
#ifndef STREAMPLAN_DATA_H
#define STREAMPLAN_DATA_H

#include <streamplan/base.h>

SPL_BEGIN_C

/** @defgroup spl_kept Kept data
 * Kept data is an ::SPL_AUTO buffer whose bytes may stay on the GPU from one launch to the next. Give its handle as
 * spl_buffer_desc::data, in any number of graphs. A launch uploads only what is missing, and what it writes may stay
 * there until it is fetched or its room is needed.
 *
 * @code
 * spl_data *weights = spl_data_create(host_weights, bytes);
 * spl_region w = spl_buffer(g, .name = "w", .data = weights);
 * @endcode
 *
 * From a launch until the data is fetched or destroyed, its host memory is the library's: do not write it, and do not
 * read it if a launch writes the data. The context refuses a launch that would do the latter through a plain buffer.
 * Launches that share data run in the order of their calls where one of them writes it, also between runs and threads.
 *
 * A handle joins the first context that prepares a graph with it, and is free again once that context and its runs
 * are destroyed. Handles, graphs, runs and the context may be destroyed in any order, and no written byte is lost.
 * Any thread may call these functions, but no callback of that context, and no child of `fork`.
 *
 * If a launch that writes the data fails, its value is lost: fetches and launches say so until spl_data_changed().
 * @{ */

/** Some host memory, and the copies that a GPU has of it. */
typedef struct spl_data spl_data;

/** A handle for the @p bytes bytes at @p host, from 0 to 2^48. It needs no GPU, and touches no memory.
 * @param host   Pinned, registered, managed or ordinary memory, which must live until the handle is destroyed. It may
 *               be read-only if no task writes it. Handles may share memory only if no task writes any of them.
 * @param bytes  Its size.
 * @return Yours, to free with spl_data_destroy(). NULL on failure, with the cause in spl_error(). */
spl_data *spl_data_create(const void *host, int64_t bytes);

/** Waits for the launches that use @p data, and brings what they wrote to its host memory. That is then yours until
 * the next launch. The GPU keeps its copy, so call spl_data_changed() if you write to it.
 * @return ::SPL_OK; ::SPL_INVALID; ::SPL_TASK_FAILED if the value is lost; ::SPL_CUDA; ::SPL_NO_MEMORY. */
spl_status spl_data_fetch(spl_data *data);

/** Says that the host memory of @p data has a new value, so that the GPU's copies are stale. Call it before the next
 * launch. It waits for the launches that use the data. It also makes data that was lost usable again.
 * @return ::SPL_OK; ::SPL_INVALID, also if a launch wrote bytes that have not been fetched. */
spl_status spl_data_changed(spl_data *data);

/** As spl_data_fetch(), and then frees @p data, which may be NULL, and its device memory. It does so even if the fetch
 * fails. Graphs and runs that name it can then no longer be prepared or launched.
 * @return As spl_data_fetch(). After ::SPL_INVALID nothing has been done. */
spl_status spl_data_destroy(spl_data *data);
/** @} */

SPL_END_C

#endif
