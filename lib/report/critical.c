/* Walks back from the step that ends last. A step was held up by the last to end of those that it must follow; or,
 * if it starts well after that, by one on another stream that left its engine just then. O(steps log steps). */
#include "report/critical.h"

#include <math.h>

typedef struct {
    const spl_plan *plan;
    const uint32_t *previous;
    uint32_t *by_end; /* the steps, earliest end first */
    size_t ended;     /* the walk has passed all but so many of them */
    int64_t slack_ns; /* the longest gap that overheads explain */
} walk;

static int compare_ends(const void *left, const void *right, void *steps)
{
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    const int64_t a_ns = ((const spli_step *)steps)[a].end_ns;
    const int64_t b_ns = ((const spli_step *)steps)[b].end_ns;
    return a_ns != b_ns ? (a_ns > b_ns) - (a_ns < b_ns) : (a > b) - (a < b);
}

static uint32_t last_predecessor(const walk *w, uint32_t step)
{
    const spli_step *steps = w->plan->steps.at;
    uint32_t last = w->previous[step];
    for (uint32_t i = 0; i < steps[step].wait_count; i++) {
        const uint32_t other = w->plan->waits.at[steps[step].first_wait + i];
        if (last == SPLI_NONE || steps[other].end_ns > steps[last].end_ns)
            last = other;
    }
    return last;
}

/* Queues have streams of their own, but no engines. */
static int engine_of(const spl_plan *plan, uint32_t step)
{
    const int kind = plan->streams.at[plan->steps.at[step].stream].kind;
    if (kind == SPLI_STREAM_CALL_QUEUE || kind == SPLI_STREAM_SECTIONS)
        return SPLI_STREAM_COMPUTE;
    return kind == SPLI_STREAM_HOST_QUEUE ? SPLI_STREAM_HOST : kind;
}

static uint32_t find_cause(walk *w, uint32_t step)
{
    const spl_plan *plan = w->plan;
    const spli_step *steps = plan->steps.at;
    const uint32_t predecessor = last_predecessor(w, step);
    const int64_t lately_ns = steps[step].start_ns - w->slack_ns;
    if (lately_ns <= (predecessor == SPLI_NONE ? 0 : steps[predecessor].end_ns))
        return predecessor;
    while (w->ended && steps[w->by_end[w->ended - 1]].end_ns >= lately_ns) {
        const uint32_t other = w->by_end[--w->ended];
        if (steps[other].end_ns <= steps[step].start_ns && steps[other].start_ns < steps[step].start_ns &&
            engine_of(plan, other) == engine_of(plan, step))
            return other;
    }
    return predecessor;
}

spl_status spli_mark_critical_path(const spl_plan *plan, const uint32_t *previous, bool *critical, uint32_t *cause)
{
    const spli_overheads *overheads = &plan->machine.overheads;
    walk w = {.plan = plan,
              .previous = previous,
              .by_end = spli_allocate(plan->steps.count, sizeof *w.by_end),
              .ended = plan->steps.count,
              .slack_ns =
                  llround(1000 * (overheads->kernel_gap_us + fmax(overheads->wait_us, overheads->handover_us)))};
    if (!w.by_end)
        return SPL_NO_MEMORY;
    for (uint32_t s = 0; s < plan->steps.count; s++)
        w.by_end[s] = s;
    qsort_r(w.by_end, plan->steps.count, sizeof *w.by_end, compare_ends, plan->steps.at);
    for (uint32_t s = w.ended ? w.by_end[w.ended - 1] : SPLI_NONE; s != SPLI_NONE; s = cause[s]) {
        critical[s] = true;
        cause[s] = find_cause(&w, s);
    }
    free(w.by_end);
    return SPL_OK;
}
