#include "plan/place/refusal.h"

#include <stdio.h>

#include "base/error.h"
#include "plan/tile/slices.h"

/* Why every tile takes the room of the whole region, as its cure; or NULL. */
static const char *cure_for_region(const spli_program *program, const spli_use *use)
{
    if (program->buffers.at[use->buffer].fixed)
        return "leave its largest buffer free to move: a fixed one stays whole";
    if (!use->each)
        return "give its largest region spl_each(): every tile needs all of one without";
    if (!use->packed && spli_pattern_period(&(spli_pattern){.use = use}))
        return "pass it the pitches of its regions with spl_pitch(), so that its column tiles can be packed";
    return NULL;
}

static const char *cure_for_loop(const spli_problem *problem, uint32_t loop, int64_t budget_bytes)
{
    const spli_program *program = problem->program;
    const spli_task *task = &program->tasks.at[loop];
    if (spli_work_of(program, loop)->queue)
        return "take it out of its queue, whose tasks are never cut";
    const char *cure = NULL;
    int64_t largest = budget_bytes / 2;
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const spli_use *use = &program->uses.at[u];
        const int64_t bytes = spli_box_end(&use->box) - use->box.offset;
        if (bytes > largest && !program->buffers.at[use->buffer].external && cure_for_region(program, use)) {
            cure = cure_for_region(program, use);
            largest = bytes;
        }
    }
    if (cure)
        return cure;
    if (problem->options.tiles)
        return "ask for more tiles";
    return "let its tiles take turns: a wide halo, a coarse grain, spl_after() or another task that needs all of the "
           "data keeps them in memory together";
}

static const char *cure_for(const spli_problem *problem, const spli_shortage *shortage)
{
    const spli_work *work = spli_work_of(problem->program, shortage->task);
    const int64_t budget_bytes = spli_budget_on(problem, shortage->gpu);
    if (work && work->items > 0)
        return cure_for_loop(problem, shortage->task, budget_bytes);
    if (shortage->own_bytes < shortage->need_bytes && shortage->own_bytes <= budget_bytes)
        return "keep less on the device between tasks: download data, and upload it again when it is needed. "
               "The planner does that itself for buffers that have SPL_AUTO";
    return work ? "let the planner cut the work with .loop and spl_each()" : "declare it in smaller pieces";
}

/* Its need is the GPU's own. */
static spl_status name_shortage(const spli_problem *problem, const spli_shortage *shortage)
{
    const long long own = shortage->own_bytes, need = shortage->need_bytes,
                    budget = spli_budget_on(problem, shortage->gpu);
    char memory[32] = "device memory";
    if (problem->gpus > 1)
        (void)snprintf(memory, sizeof memory, "memory on GPU %u", shortage->gpu);
    const spli_label task = spli_task_label(problem->program, shortage->task);
    const char *cure = cure_for(problem, shortage);
    if (need <= budget)
        return spli_fail(SPL_NO_MEMORY,
                         "%s needs %lld bytes of %s, but with gaps and alignment to 256 bytes they do not "
                         "fit the budget of %lld bytes; raise the budget, or %s",
                         task.text, need, memory, budget, cure);
    if (own == need)
        return spli_fail(SPL_NO_MEMORY,
                         "%s needs %lld bytes of %s, over the budget of %lld bytes; raise the budget, or %s", task.text,
                         need, memory, budget, cure);
    return spli_fail(SPL_NO_MEMORY,
                     "%s needs %lld bytes of %s (%lld of its own, and %lld that other tasks keep), over the "
                     "budget of %lld bytes; raise the budget, or %s",
                     task.text, need, memory, own, need - own, budget, cure);
}

spl_status spli_fail_budget(const spli_problem *problem, const spli_refusal *refusal)
{
    spli_shortage shortage = refusal->shortage;
    const int64_t lack_bytes = spli_budget_lack(problem, shortage.gpu);
    shortage.need_bytes -= lack_bytes;
    shortage.own_bytes = spli_min(shortage.own_bytes, shortage.need_bytes);
    spl_status status = name_shortage(problem, &shortage);
    /* Launches that overlap divide the budget. */
    const int64_t depth = spli_max(1, (int64_t)problem->options.depth);
    const long long enough = spli_multiply_saturated(spli_max(0, refusal->enough_bytes - lack_bytes), depth);
    const long long sampled = spli_multiply_saturated(spli_max(0, refusal->sampled_bytes - lack_bytes), depth);
    if (refusal->may_do_with_less && sampled < enough)
        status = spli_fail(status, "%s. A budget of %lld bytes would do, and finer tiles may need as little as %lld",
                           spl_error(), enough, sampled);
    else if (refusal->may_do_with_less)
        status = spli_fail(status, "%s. A budget of %lld bytes would do, and finer tiles may need less", spl_error(),
                           enough);
    else if (enough)
        status = spli_fail(status, "%s. The least budget that would do is about %lld bytes", spl_error(), enough);
    return problem->budget_note ? spli_fail(status, "%s. %s", spl_error(), problem->budget_note) : status;
}
