#include "cuda/launch/marks.h"

#include <string.h>

enum { MOST_CHEAP_MARKS = 64 };

static bool add_ending(spli_executable *executable, uint32_t task, uint32_t step)
{
    const spli_step *steps = executable->plan->steps.at;
    for (uint32_t e = executable->marks.first_ending[task]; e != SPLI_NONE; e = executable->marks.endings.at[e].next)
        if (steps[executable->marks.endings.at[e].step].stream == steps[step].stream)
            return true;
    if (!spli_push(&executable->marks.endings, (spli_ending){step, executable->marks.first_ending[task]}))
        return false;
    executable->marks.first_ending[task] = (uint32_t)executable->marks.endings.count - 1;
    return true;
}

/* The step after which the launch has nothing left to wait for, if there is one. It has an event already. */
static uint32_t step_that_ends_launch(const spli_executable *executable)
{
    uint32_t last = SPLI_NONE;
    for (size_t t = 0; t < executable->stream_count; t++) {
        if (executable->has_threads || executable->streams[t].joins)
            return SPLI_NONE;
        if (executable->streams[t].lane == executable->final)
            last = executable->streams[t].last_step;
    }
    return last;
}

static void give_marks(spli_executable *executable, bool downloads_only, uint32_t most)
{
    const uint32_t last = step_that_ends_launch(executable);
    for (size_t e = executable->marks.endings.count; e-- > 0 && executable->marks.all < most;) {
        const uint32_t step = executable->marks.endings.at[e].step;
        const bool is_wanted = !downloads_only || executable->plan->steps.at[step].kind == SPLI_STEP_D2H;
        spli_step_state *state = &executable->steps[step];
        if (state->mark == SPLI_NONE && is_wanted && step != last && spli_step_stream(executable, step))
            state->mark = executable->marks.all++;
    }
}

spl_status spli_find_marks(spli_executable *executable)
{
    const spl_plan *plan = executable->plan;
    executable->marks.first_ending = spli_allocate(plan->program->tasks.count, sizeof(uint32_t));
    if (!executable->marks.first_ending)
        return SPL_NO_MEMORY;
    memset(executable->marks.first_ending, 0xff, plan->program->tasks.count * sizeof *executable->marks.first_ending);
    for (uint32_t s = (uint32_t)plan->steps.count; s-- > 0;) {
        const spli_step *step = &plan->steps.at[s];
        const bool has_moves = spli_step_has_moves(step);
        const uint32_t next = executable->steps[s].next;
        if (next != SPLI_NONE && spli_task_served(plan, &plan->steps.at[next], 0) == step->task &&
            (!has_moves || step->count == 1))
            continue; /* its task goes on along this stream */
        for (uint32_t m = 0; m < (has_moves ? step->count : 1); m++) {
            const uint32_t task = spli_task_served(plan, step, m);
            if (task != SPLI_NONE && !add_ending(executable, task, s))
                return SPL_NO_MEMORY;
        }
    }
    /* Events would slow a launch that is known to be brief, and its end is never far off. */
    if (!plan->recipe.one_stream || plan->tasks_by_cost_source[SPLI_COST_ASSUMED])
        give_marks(executable, executable->marks.endings.count > MOST_CHEAP_MARKS, MOST_CHEAP_MARKS);
    executable->marks.few = executable->marks.all;
    give_marks(executable, false, SPLI_NONE);
    if (plan->program->has_sections) /* a wait that fell back on the launch's end would abandon them */
        executable->marks.few = executable->marks.all;
    return SPL_OK;
}

void spli_marks_free(spli_marks *marks)
{
    spli_clear(&marks->endings);
    free(marks->first_ending);
}
