#include "report/groups.h"

#include "report/words.h"

/* A task's own steps, those that copy on its behalf, and the copies that were inferred for it.
 * Each GPU has its own groups. */
enum { OWN, ON_ITS_BEHALF, INFERRED_UP, INFERRED_DOWN, SENT, ROLES };

static size_t role_of(const spl_plan *plan, const spli_step *step)
{
    if (step->kind == SPLI_STEP_PEER)
        return SENT;
    if (spli_crosses_link(step->kind) && spli_task_served(plan, step, 0) == SPLI_NONE)
        return step->kind == SPLI_STEP_H2D ? INFERRED_UP : INFERRED_DOWN;
    return step->kind == spli_step_kind_of(&plan->program->tasks.at[step->task]) ? OWN : ON_ITS_BEHALF;
}

static void add_step(const spli_view *view, spli_group *group, uint32_t index)
{
    const spl_plan *plan = view->plan;
    const spli_step *step = &plan->steps.at[index];
    group->last = index;
    group->count++;
    if (step->wait_count)
        group->awaited = plan->waits.at[step->first_wait + step->wait_count - 1];
    group->bytes = spli_add_saturated(group->bytes, spli_step_bytes(plan, step));
    group->busy_ns = spli_add_saturated(group->busy_ns, step->end_ns - step->start_ns);
    group->end_ns = spli_max(group->end_ns, step->end_ns);
    group->many_streams |= step->stream != plan->steps.at[group->first].stream;
    if (spli_step_was_measured(view, index)) {
        group->compared_ns = spli_add_saturated(group->compared_ns, step->end_ns - step->start_ns);
        group->measured_ns += view->measured[index].end_ns - view->measured[index].start_ns;
    }
}

spl_status spli_group_steps(const spli_view *view, spli_grouping *grouping)
{
    const spl_plan *plan = view->plan;
    *grouping = (spli_grouping){.group_of = spli_allocate(plan->steps.count, sizeof *grouping->group_of)};
    const size_t gpus = spli_plan_gpu_count(plan);
    uint32_t *numbers = spli_allocate_zeroed(plan->program->tasks.count * gpus * ROLES, sizeof *numbers); /* from 1 */
    bool ok = numbers && grouping->group_of;
    for (uint32_t s = 0; ok && s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        uint32_t *number = &numbers[(step->task * gpus + spli_step_gpu(plan, step)) * ROLES + role_of(plan, step)];
        if (!*number) {
            ok = spli_push(&grouping->groups, (spli_group){.first = s, .awaited = SPLI_NONE});
            *number = (uint32_t)grouping->groups.count;
        }
        if (ok) {
            grouping->group_of[s] = *number - 1;
            add_step(view, &grouping->groups.at[*number - 1], s);
        }
    }
    free(numbers);
    return ok ? SPL_OK : SPL_NO_MEMORY;
}

void spli_grouping_free(spli_grouping *grouping)
{
    free(grouping->groups.at);
    free(grouping->group_of);
}
