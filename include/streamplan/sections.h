/** @file
 * Sections: tasks whose work the application enqueues itself. */
#ifndef STREAMPLAN_SECTIONS_H
#define STREAMPLAN_SECTIONS_H

#include <streamplan/run.h>

SPL_BEGIN_C

/** @defgroup spl_sections Sections
 * A section is a task with regions and no callback. After spl_launch() the application enters it, puts its work on a
 * stream of its own, and leaves it. The library moves the data around that.
 *
 * @code
 * spl_task third = spl_section(g, SPL_SECTION(.name = "layer 3"), spl_in(w3));
 * // prepare and launch
 * const spl_frame *frame;
 * spl_enter(run, third, stream, &frame);
 * my_layer(frame->args[0], stream);
 * spl_leave(run, third);
 * @endcode
 *
 * Sections are entered in the order declared, and their work keeps that order on the GPU, whatever the streams.
 * Entering a later one *skips* those before it. That costs their copies if they only read, and fails the launch with
 * ::SPL_TASK_FAILED if one writes.
 *
 * A launch ends only once its sections are left or skipped. spl_abandon() *abandons* those that remain, which skips
 * them and leaves those that are open. An open section that writes then fails the launch too. These calls first do the
 * same: spl_wait(), spl_join(), spl_run_destroy(), the run's next spl_launch(), and spl_wait_for() with no limit,
 * unless its task needs none of those sections. A wait with a time-out, or a poll, never abandons: it gives
 * ::SPL_TIMEOUT. Any other call abandons sections only if it would otherwise wait for them for ever, as
 * spl_data_fetch() of their data would on the thread that last launched the run or entered a section, or on any thread
 * once that one has ended.
 *
 * A run with sections never replays, its launches do not overlap, and spl_measure(), spl_repeat() and a capture
 * refuse it. The time from entering to leaving is learned from its ordinary launches.
 * @{ */

/** Describes a section. */
typedef struct spl_section_desc {
    const char *name SPL_DEFAULT; /**< For messages and reports. Its cost is learned under this name, less digits. */
    spl_cost cost SPL_DEFAULT;    /**< Default: learned, or else estimated from the bytes of its regions. */
    /** An earlier section that is still open when this one is entered. The plan keeps its regions in place until this
     * one ends, and those of the sections that it is inside. Default: none. */
    spl_task inside SPL_DEFAULT;
} spl_section_desc;

/** An ::spl_section_desc: `SPL_SECTION(.name = "attention", .inside = block)`. */
#define SPL_SECTION(...) SPL_DESC(spl_section_desc, __VA_ARGS__)

/** Declares a section with the @p count arguments at @p args, which are copied. They are as for a call that is no
 * loop, but for spl_value_at(). @p desc_size is `sizeof *desc`. spl_section() is the short spelling. */
spl_task spl_section_add(spl_graph *graph, const spl_section_desc *desc, size_t desc_size, const spl_arg *args,
                         size_t count);

/** Opens a section of the run's newest launch, and makes @p stream wait for its data. It blocks only until the steps
 * that the section follows are issued. That is at once, unless they are host tasks or move pageable memory.
 *
 * Several sections may be open. One that needs the memory of an open one is refused: see spl_section_desc::inside.
 * @param run         It must have been launched.
 * @param section     From spl_section(), and later than any that this launch has entered.
 * @param stream      Of the context's first GPU, and not capturing. It must last until the section is left or
 *                    abandoned; for `cudaStreamPerThread`, this thread must do that. Work on other streams must join it
 *                    before then.
 * @param[out] frame  The addresses of the regions, which are yours until you leave. The frame is the run's, and lasts
 *                    until the section is next entered or asked for. It has no `stream_index`. May be NULL.
 * @return ::SPL_OK; ::SPL_INVALID, which changes nothing; or the launch's failure, which its wait reports too. */
spl_status spl_enter(spl_run *run, spl_task section, spl_stream stream, const spl_frame **frame);

/** Closes an open section. Its memory may be reused once its stream has done the work that it now has. This issues
 * the steps that waited for the section, so it may run calls.
 * @return ::SPL_OK; ::SPL_INVALID if the section is not open, or its stream is capturing; or the launch's failure. */
spl_status spl_leave(spl_run *run, spl_task section);

/** Ends the pass through the run's newest launch: leaves its open sections, and skips the rest. It waits for nothing,
 * but may run calls as spl_leave() does. If one of those sections writes, the launch fails, which shows at its wait.
 * With no such section, or no launch, it does nothing. So call it before waiting in slices with spl_wait_for().
 * @return ::SPL_OK; ::SPL_INVALID; ::SPL_CUDA. */
spl_status spl_abandon(spl_run *run);

/** Gives the frame that a section will have, from spl_prepare() on, with no stream and no ticket. The bytes are there
 * only while it is open. For kept data this takes the device memory now, and may wait as spl_launch() would.
 *
 * From then on, learning moves none of the run's addresses. They can still move by spl_rebind(), or if another run or
 * spl_context_trim() takes the memory. spl_enter() then refuses the section until this is called for it again.
 * @param run         It needs an address for each side that its tasks use.
 * @param section     From spl_section().
 * @param[out] frame  As for spl_enter().
 * @return As spl_launch(). */
spl_status spl_section_frame(spl_run *run, spl_task section, const spl_frame **frame);

/** spl_section_add() with the descriptor by value. */
static inline spl_task spl_section_of(spl_graph *graph, spl_section_desc desc, const spl_arg *args, size_t count)
{
    return spl_section_add(graph, &desc, sizeof desc, args, count);
}

SPL_END_C

#ifdef __cplusplus
/** @cond */
template <class... Args> spl_task spl_section(spl_graph *graph, const spl_section_desc &desc, const Args &...args)
{
    const spl_arg list[] = {args..., spl_arg()};
    return spl_section_add(graph, &desc, sizeof desc, list, sizeof...(args));
}
/** @endcond */
#else
/** Declares a section: `spl_section(g, SPL_SECTION(.name = "layer"), spl_in(w))`. */
#define spl_section(graph, ...) SPL_ADD_TASK(spl_section_of, graph, __VA_ARGS__, {0})
#endif
/** @} */

#endif
