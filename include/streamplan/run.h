/** @file
 * Running graphs on a GPU. */
#ifndef STREAMPLAN_RUN_H
#define STREAMPLAN_RUN_H

#include <streamplan/plan.h>
#include <streamplan/tasks.h>

SPL_BEGIN_C

/** @defgroup spl_contexts Contexts
 * A context uses its device's primary CUDA context, and so shares memory and streams with the CUDA runtime, PyTorch
 * and CuPy. Every call leaves the calling thread's current CUDA context as it found it.
 *
 * Many threads may use one context at once, each with its own runs. A child of `fork` cannot use its parent's
 * context. Call `cudaDeviceReset`, if at all, only after the context and its runs are destroyed. No call disturbs a
 * stream capture, on any thread. But a replay briefly captures each ::SPL_CAPTURABLE call, and CUDA fails another
 * thread's `cudaDeviceSynchronize` meanwhile: see ::SPL_NO_REPLAY.
 * @{ */

/** One GPU or several, with streams, threads, memory pools and a machine. */
typedef struct spl_context spl_context;

/** Flags for spl_context_desc::flags. */
enum spl_context_flags {
    SPL_NO_CACHE = 1 /**< Neither reads nor writes the user's cache of measured costs. */
};

/** Describes a context. */
typedef struct spl_context_desc {
    spl_count device SPL_DEFAULT; /**< The GPU, as CUDA numbers it. */
    /** The most threads for host tasks, up to 256; staging has as many for each direction, up to 32, as far as the
     * process has cores for them. Default: by the process's CPUs. */
    spl_count threads SPL_DEFAULT;
    /** The most pinned memory for staging pageable buffers; at least 64 KiB. Default: chosen. */
    spl_count staging_bytes SPL_DEFAULT;
    /** The most device memory that is kept from destroyed runs for later ones. Default: chosen. */
    spl_count kept_device_bytes SPL_DEFAULT;
    /** Costs to plan with, which are copied. Default: those saved for this GPU, or else a guess from its attributes. */
    const spl_machine *machine SPL_DEFAULT;
    uint64_t flags SPL_DEFAULT; /**< Of ::spl_context_flags. */
    /** The most device memory for the context's runs and [kept data](@ref spl_kept) together, and so the budget of a
     * plan that gives none. Runs that do not fit side by side take turns. Default: what is free. */
    spl_count memory_bytes SPL_DEFAULT;
    /** Idle device memory of yours, `memory_bytes` long and aligned to 256, from which all of that is taken. It is the
     * library's until the context and its runs are destroyed. Default: the library allocates. */
    void *arena SPL_DEFAULT;
    /** [Several GPUs](@ref spl_gpus), as CUDA numbers them, in place of `device`. The list is copied, and may name a
     * GPU twice. Each entry gets `memory_bytes` and `kept_device_bytes`. More than one excludes `arena`. */
    const int *devices SPL_DEFAULT;
    spl_count device_count SPL_DEFAULT; /**< How many there are, up to 8. */
} spl_context_desc;

/** Loads the CUDA driver, 12.4 or later, and opens a GPU. It blocks while CUDA starts.
 * @param desc          NULL for the defaults.
 * @param desc_size     `sizeof *desc`.
 * @param[out] context  Yours, to free with spl_context_destroy().
 * @return ::SPL_OK; ::SPL_NO_GPU, with the cause; ::SPL_INVALID; ::SPL_LIMIT; ::SPL_CUDA; ::SPL_NO_MEMORY. */
spl_status spl_context_create(const spl_context_desc *desc, size_t desc_size, spl_context **context);

/** Gives up @p context, which may be NULL. It may go before its runs: what they need is freed with the last one. */
void spl_context_destroy(spl_context *context);

/** Frees the memory and the plans that @p context keeps for later runs, and the device memory of its
 * [kept data](@ref spl_kept), which goes home first. It may wait for the GPU. In a callback it leaves kept data alone.
 * It also frees the memory of [captured runs](@ref spl_cuda_graphs) whose graphs are gone; with NULL, only that. */
void spl_context_trim(spl_context *context);

/** One more than the largest spl_frame::stream_index that a call can be given. It never changes. */
int64_t spl_context_streams(const spl_context *context);

/** The machine that @p context plans with, for saving or for a dry run. It is the context's: do not free it, and do
 * not use it while another thread calibrates or measures on this context. Its figures change as launches teach it. */
const spl_machine *spl_context_machine(const spl_context *context);

/** Measures the GPU's links and overheads into the context's machine, and into the cache. It blocks for about a
 * second, in which the GPU should be idle, and borrows 64 MiB of device memory and 192 MiB of host memory.
 * Each further GPU takes up to as long again, and 64 MiB of each.
 * @param context   Its later prepares and measurements use the new figures. A failure leaves the old ones.
 * @param progress  NULL, or called on this thread with the share that is done, from 0 to 1.
 * @param user      Handed to @p progress.
 * @return ::SPL_OK; ::SPL_CUDA; ::SPL_NO_MEMORY. A cache that cannot be written is no failure. */
spl_status spl_calibrate(spl_context *context, void (*progress)(double done, void *user), void *user);
/** @} */

/** @defgroup spl_gpus Several GPUs
 * A context with spl_context_desc::devices spreads a graph over them. A planned buffer is still one memory to the
 * application: the planner puts tasks, tiles and kept data where they finish soonest, and adds the copies between GPUs.
 * It uses one GPU alone where that is as fast.
 *
 * A kernel may go to any GPU, and so may a call that is ::SPL_MOVABLE. But a task stays where its descriptor's `gpu`
 * says, where its external buffers are, and where its spl_function() belongs. If those differ, it is refused.
 * Sections and imported CUDA Graphs are on the first GPU. All tasks that use an ::SPL_FIXED buffer share one GPU.
 *
 * For spl_launch() and spl_join(), a default stream such as 0 stands for that of every GPU. A plan that leaves the
 * first GPU cannot be captured, and spl_rebind() cannot move a buffer to another GPU. */

/** @defgroup spl_runs Runs
 * The launches of one run give the result of running them in order, at any depth, and so do the submits on one
 * context. Other runs are unordered unless spl_follow() or a stream chains them.
 *
 * From a launch until a wait for it returns, the host memory that it uses is the library's: do not write what it
 * reads, and do not touch what it writes. Between launches it may be freed and allocated again. One thread
 * at a time may use a run.
 *
 * The first failure stops a launch: nothing more is issued, what is under way ends, and the wait reports that
 * failure. The launch's outputs are then undefined. It also stops the launches behind it. The run can launch again,
 * unless a fault has ruined the CUDA context, and remembers only its latest failure.
 * @{ */

/** A plan that is bound to a context and can be launched many times. It does not need its graph. */
typedef struct spl_run spl_run;

/** For spl_launch(): the launch follows no stream. */
#define SPL_NO_STREAM ((spl_stream)(intptr_t)-1)

/** Plans a graph and readies it for launches: it allocates device memory, loads the kernels and checks their arguments.
 * It blocks meanwhile, and may wait for the GPU. Memory for staging is pinned in the background. No task runs.
 * @param context       Where the run will execute.
 * @param graph         Read only during the call.
 * @param options       NULL for the defaults.
 * @param options_size  `sizeof *options`.
 * @param[out] run      Yours, to free with spl_run_destroy().
 * @return As spl_plan_create(); ::SPL_INVALID also for a loaded graph, or for arguments that do not match a kernel's
 * parameters; ::SPL_CUDA. */
spl_status spl_prepare(spl_context *context, const spl_graph *graph, const spl_options *options, size_t options_size,
                       spl_run **run);

/** Starts one launch, and returns without waiting for it to end. It may block while it issues the steps, and does
 * while 256 earlier launches wait to be issued. The first launch after spl_rebind() may allocate. So may one that
 * first plans the run again with learned costs, which may also wait up to 50 ms for earlier launches. Freeing the
 * old plan's memory may wait for the GPU. With [kept data](@ref spl_kept) or spl_context_desc::memory_bytes, a launch
 * that lacks room, or needs written data on the host, waits for the launches that are in its way, of any run.
 * @param run          Needs an address for each side that its tasks use: see spl_rebind().
 * @param after        Every step, host tasks too, starts after the work that this stream now has. 0 is the legacy
 *                     default stream, and ::SPL_NO_STREAM is none. The stream must be of a GPU of the context. If it
 *                     is being captured, the run is [recorded](@ref spl_cuda_graphs) and not launched.
 * @param[out] ticket  The launch's number, counted from 1, for spl_wait_for(). May be NULL.
 * @return ::SPL_OK; ::SPL_INVALID; ::SPL_CUDA; ::SPL_TASK_FAILED; ::SPL_NO_MEMORY. A failure means that
 * nothing was launched: a failure of the launch itself shows at the wait. If no call has yet reported an earlier
 * launch's failure, this one does. */
spl_status spl_launch(spl_run *run, spl_stream after, int64_t *ticket);

/** spl_prepare() with the default options, and then spl_launch() after the legacy default stream and after the
 * context's earlier submits. @p run is yours, to wait for and to free with spl_run_destroy(); NULL on failure. */
spl_status spl_submit(spl_context *context, const spl_graph *graph, spl_run **run);

/** Makes the next launch of @p later start after the launches that @p earlier has had so far. Both runs belong to
 * one context. It fails with ::SPL_TASK_FAILED if one of those launches does, unless @p earlier was waited for
 * before this call.
 * @return ::SPL_OK; ::SPL_INVALID; ::SPL_CUDA; ::SPL_NO_MEMORY. */
spl_status spl_follow(spl_run *later, spl_run *earlier);

/** Makes the work that @p stream is given from now on start after the launches of @p run so far. It blocks until
 * their last step is issued, and so for any host tasks, but not until the GPU is done. A launch that fails still
 * releases the stream.
 * @return ::SPL_OK; ::SPL_INVALID; or, once that launch has ended, a failure that is known by then. */
spl_status spl_join(spl_run *run, spl_stream stream);

/** Blocks until every launch of @p run so far has ended.
 * @return ::SPL_OK, or the first failure, with the task at which it was noticed. */
spl_status spl_wait(spl_run *run);

/** Blocks until one launch, or one task of it, has ended.
 * @param run        The run that was launched.
 * @param ticket     From spl_launch(), or 0 for the newest launch.
 * @param only       The task to wait for, or NULL for the whole launch. A run's first such wait may last until the
 *                   launch ends; launches made after it mark the end of each task, and do not replay. For spl_h2d() or
 *                   spl_d2h() of an ::SPL_AUTO buffer it waits for the launch, since only that brings every byte home.
 * @param timeout_s  The most seconds to wait: 0 polls, and `INFINITY`, or a billion and more, sets no limit. Only a
 *                   wait with no limit abandons [sections](@ref spl_sections).
 * @return As spl_wait(); ::SPL_TIMEOUT; ::SPL_INVALID for an unknown ticket or task. */
spl_status spl_wait_for(spl_run *run, int64_t ticket, const spl_task *only, double timeout_s);

/** Lets the calling thread's waits be cut short, as for Ctrl-C. From now on, a call that waits for a launch asks
 * @p is_wanted about every 50 ms, and gives ::SPL_TIMEOUT if the answer is not 0. What has been launched goes on, and
 * the call can be made again: an interrupted spl_data_destroy() leaves the data as it was.
 *
 * spl_repeat() starts no further pass, unless it loops on the GPU. After it or spl_measure(), the run's next launch or
 * spl_rebind() first waits for what is left. Destroying a run or a context is never cut short, nor is a launch that
 * 256 earlier ones hold up, or a call that waits for another thread's call on kept data.
 * @param is_wanted  Called on this thread, and must not use the run that is being waited for. NULL for none.
 * @param user       Handed to it. */
void spl_set_interrupt(int (*is_wanted)(void *user), void *user);

/** Gives a buffer other memory from the next launch on. Launches under way keep the old memory.
 * @param run     If its plan cannot move the new kind of memory, as when pageable replaces pinned, the next launch
 *                waits for the earlier ones and plans again.
 * @param buffer  What spl_buffer() returned.
 * @param host    The new host side, or NULL to keep it.
 * @param device  The new device side, if that is the application's, or NULL to keep it.
 * @return ::SPL_OK; ::SPL_INVALID for kept data, or a side that the buffer lacks. That buffers share
 * no written memory is checked again, by the next launch at the latest. */
spl_status spl_rebind(spl_run *run, spl_region buffer, const void *host, void *device);

/** Waits for @p run, launches it once after the legacy default stream, times its steps and waits again. The context's
 * machine learns their costs, and the run is planned again with them. The data changes as by any one launch.
 * @return As spl_launch(), spl_wait() and spl_prepare(). */
spl_status spl_measure(spl_run *run);

/** The plan that @p run executes. It is the run's, and lasts until the run is destroyed, or planned again for
 * spl_measure(), for another kind of memory, or for an spl_value_at() that points to another GPU. If a launch takes
 * a new plan for learned costs, or for lack of room, this one lasts too. */
const spl_plan *spl_run_plan(const spl_run *run);

/** As spl_plan_print() for the run's plan; after spl_measure(), with measured times beside the predicted ones.
 * Text and summary then show the plan that was measured and the one that now runs; SVG and trace show the first;
 * JSON and DOT show the second, with measured times if it has the same steps. Text and summary end by saying whether
 * the run replays as a CUDA Graph, and if not, why. */
spl_status spl_run_print(const spl_run *run, spl_format format, FILE *file);

/** Waits for the launches of @p run, which may be NULL, and frees it. Nothing touches its buffers afterwards. */
void spl_run_destroy(spl_run *run);
/** @} */

SPL_END_C

#endif
