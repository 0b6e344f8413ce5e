/** @file
 * Planning, and the dry run. */
#ifndef STREAMPLAN_PLAN_H
#define STREAMPLAN_PLAN_H

#include <streamplan/graph.h>
#include <streamplan/machine.h>

SPL_BEGIN_C

/** @defgroup spl_plans Plans
 * None of these calls needs a GPU or starts CUDA. A plan never changes, so any number of threads may read it at
 * once. Its times are predictions from the machine's costs.
 * @{ */

/** Every step of a graph, with its stream, its waits and its addresses. */
typedef struct spl_plan spl_plan;

/** Values of spl_options::order. */
enum spl_order {
    SPL_ORDER_BEST = 0,     /**< The fastest order that the planner finds. */
    SPL_ORDER_DECLARED = 1, /**< Each engine takes its tasks as declared, and engines overlap. */
    SPL_ORDER_SERIAL = 2    /**< Nothing overlaps. */
};

/** Values of spl_options::effort. */
enum spl_effort {
    SPL_QUICK = 0,   /**< A short search, whose length follows the predicted time of a launch. */
    SPL_THOROUGH = 1 /**< A longer search, for a graph that is launched often. */
};

/** Flags for spl_options::flags. */
enum spl_option_flags {
    /** Has an independent verifier prove the plan right. `STREAMPLAN_VERIFY=1` in the environment does so too. */
    SPL_VERIFY = 1,
    /** Issues every step by itself on its stream, and never through a CUDA Graph. */
    SPL_NO_REPLAY = 2
};

/** How to plan. No option changes the result of a run. */
typedef struct spl_options {
    /** The most device memory that the plan may use, the application's own aside. Default: the machine's, and
     * for a run no more than is free. By default the plan also leaves memory that would gain it under 2% of its time.
     */
    spl_count memory_bytes SPL_DEFAULT;
    spl_count streams SPL_DEFAULT; /**< The most streams for kernels. Default: chosen. */
    spl_count order SPL_DEFAULT;   /**< An ::spl_order. */
    spl_count effort SPL_DEFAULT;  /**< An ::spl_effort. */
    spl_count tiles SPL_DEFAULT;   /**< Into how many tiles to cut each loop, grain permitting. Default: chosen. */
    /** How many launches of a run may overlap, up to 256. Each has its own planned memory, and they share
     * `memory_bytes`. Default: 1. */
    spl_count depth SPL_DEFAULT;
    uint64_t flags SPL_DEFAULT; /**< Of ::spl_option_flags. */
    /** 1 makes a run urgent: it has streams of its own, which normal runs cannot hold up. Its kernels get free SMs
     * first, and its pageable memory is staged first. The plan is the same. Default: 0, normal. */
    spl_count priority SPL_DEFAULT;
    /** The most pinned host memory for ::SPL_AUTO scratch that does not fit the GPU. The launches of `depth` share it.
     * Default: chosen. */
    spl_count spill_bytes SPL_DEFAULT;
    /** How many [GPUs](@ref spl_gpus) to plan for, up to 8, each with `memory_bytes`. A dry run takes so many like its
     * machine's; a run uses at most the first so many of its context's. Default: the machine's, or the context's. */
    spl_count gpus SPL_DEFAULT;
} spl_options;

/** Plans a graph for a machine. Equal inputs give equal plans. It blocks the calling thread while it searches.
 * @param graph         Read only during the call.
 * @param machine       Likewise. NULL gives the default built-in.
 * @param options       NULL for the defaults.
 * @param options_size  `sizeof *options`.
 * @param[out] plan     Yours, to free with spl_plan_destroy().
 * @return ::SPL_OK; the graph's own error; ::SPL_INVALID for a faulty option or a read of unwritten memory;
 * ::SPL_NO_MEMORY, also for a task that does not fit the budget; ::SPL_LIMIT; ::SPL_IO if `STREAMPLAN_SAVE` asks for
 * files that cannot be written. */
spl_status spl_plan_create(const spl_graph *graph, const spl_machine *machine, const spl_options *options,
                           size_t options_size, spl_plan **plan);

/** Frees @p plan, which may be NULL. */
void spl_plan_destroy(spl_plan *plan);

/** How to print a plan. */
typedef enum spl_format {
    SPL_TEXT = 0,    /**< For people: the totals, a small timeline, and the steps. */
    SPL_SUMMARY = 1, /**< ::SPL_TEXT without the steps. */
    SPL_JSON = 2,    /**< For programs: every step, wait and address. */
    SPL_DOT = 3,     /**< The steps and their waits, for Graphviz. */
    SPL_SVG = 4,     /**< A timeline with a lane for each stream. */
    SPL_TRACE = 5    /**< Trace events, for Perfetto. */
} spl_format;

/** Writes @p plan to @p file in @p format, and flushes it. Text has colour only on a terminal, and never with
 * `NO_COLOR` set.
 * @return ::SPL_OK; ::SPL_IO if a write fails; ::SPL_INVALID; ::SPL_NO_MEMORY. */
spl_status spl_plan_print(const spl_plan *plan, spl_format format, FILE *file);

/** As spl_plan_print(), to @p path, which is replaced as by spl_graph_save_file(). */
spl_status spl_plan_print_file(const spl_plan *plan, spl_format format, const char *path);

/** The predicted time of one launch, in microseconds. For a plan that is replayed, that of a replay. */
double spl_plan_makespan_us(const spl_plan *plan);

/** A time, in microseconds, that no order of the plan's steps could beat at these costs. */
double spl_plan_lower_bound_us(const spl_plan *plan);

/** The predicted time, in microseconds, of the declared tasks, uncut and one after another. */
double spl_plan_serial_us(const spl_plan *plan);

/** The device memory that one launch needs for its planned buffers, kept data included. With several GPUs, on the
 * one that needs most. */
size_t spl_plan_device_bytes(const spl_plan *plan);

/** How many GPUs have a step of @p plan; at least 1. */
int64_t spl_plan_gpus(const spl_plan *plan);

/** Plans @p graph with the default machine and options, and prints it to @p file as ::SPL_TEXT.
 * @return As spl_plan_create() and spl_plan_print(). */
spl_status spl_dry_run(const spl_graph *graph, FILE *file);

/** Prints the predicted time of @p graph against its memory budget, from the least budget that fits to where more
 * gains nothing. It plans the graph up to 48 times, and fewer if it is large.
 * @param graph, machine, options, options_size  As for spl_plan_create(), except that `memory_bytes` is the largest
 *                      budget to try. By default there is no largest, whatever the machine's memory.
 * @param format        ::SPL_TEXT or ::SPL_SUMMARY for a table, ::SPL_JSON or ::SPL_SVG.
 * @param file          It is flushed.
 * @return As spl_plan_create() with the largest budget, and as spl_plan_print(). */
spl_status spl_budgets_print(const spl_graph *graph, const spl_machine *machine, const spl_options *options,
                             size_t options_size, spl_format format, FILE *file);

/** As spl_budgets_print(), to @p path, which is replaced as by spl_graph_save_file(). */
spl_status spl_budgets_print_file(const spl_graph *graph, const spl_machine *machine, const spl_options *options,
                                  size_t options_size, spl_format format, const char *path);
/** @} */

SPL_END_C

#endif
