/** @file
 * Machines: what transfers, launches and kernels cost. */
#ifndef STREAMPLAN_MACHINE_H
#define STREAMPLAN_MACHINE_H

#include <streamplan/base.h>

SPL_BEGIN_C

/** @defgroup spl_machines Machines
 * A machine describes a GPU and its host to the planner. None of these calls needs a GPU. A machine that you loaded
 * never changes, so any number of threads may use it at once.
 * @{ */

/** Engines, link speeds, overheads, and the costs that were learned for tasks. */
typedef struct spl_machine spl_machine;

/** Loads a built-in machine or a machine file.
 * @param name_or_path  A built-in's name, or else a file's path. NULL gives the default built-in.
 * @param[out] machine  Yours, to free with spl_machine_destroy().
 * @return ::SPL_OK; ::SPL_INVALID, with the place and the cause; ::SPL_IO; ::SPL_LIMIT; ::SPL_NO_MEMORY. */
spl_status spl_machine_load(const char *name_or_path, spl_machine **machine);

/** The name of built-in machine number @p index, counted from 0, or NULL past the last. The text is static. */
const char *spl_machine_builtin(size_t index);

/** The machine's name. The text lives as long as the machine. */
const char *spl_machine_name(const spl_machine *machine);

/** Where the machine's figures come from, such as a measurement or a data sheet. The text lives as long as the
 * machine. */
const char *spl_machine_source(const spl_machine *machine);

/** What spl_machine_figure() can tell. Later releases may add figures. */
typedef enum spl_figure {
    SPL_FIGURE_SMS = 0,          /**< How many SMs the GPU has. */
    SPL_FIGURE_MEMORY_BYTES = 1, /**< Its memory. */
    SPL_FIGURE_GFLOPS = 2,       /**< Its peak rate in single precision. */
    SPL_FIGURE_H2D_GB_PER_S = 3, /**< The speed of an upload from pinned memory, alone on the link. */
    SPL_FIGURE_D2H_GB_PER_S = 4, /**< That of a download. */
    /** The peak rate of dense 16-bit matrix products: on tensor cores, with 32-bit accumulation and no sparsity. Where
     * the machine does not give it, it is derived from the rate in single precision. */
    SPL_FIGURE_HALF_GFLOPS = 5,
    SPL_FIGURE_DEVICE_GB_PER_S = 6, /**< The peak speed of the GPU's own memory. */
    SPL_FIGURE_GPUS = 7,            /**< How many such GPUs there are. */
    SPL_FIGURE_PEER_GB_PER_S = 8    /**< The speed of a copy from one to another; 0 if it goes through the host. */
} spl_figure;

/** One of the machine's figures, for code that shapes its graph to the machine. 0 for an unknown figure or NULL. */
double spl_machine_figure(const spl_machine *machine, spl_figure figure);

/** Writes @p machine, with its learned costs, to @p file as a machine file.
 * @return ::SPL_OK; ::SPL_IO; ::SPL_NO_MEMORY. */
spl_status spl_machine_save(const spl_machine *machine, FILE *file);

/** As spl_machine_save(), to @p path, which is replaced as by spl_graph_save_file(). */
spl_status spl_machine_save_file(const spl_machine *machine, const char *path);

/** Frees @p machine, which may be NULL. Plans and contexts that were made from it do not miss it. */
void spl_machine_destroy(spl_machine *machine);
/** @} */

SPL_END_C

#endif
