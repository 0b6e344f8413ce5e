#include "plan/spread/rivals.h"

#include "graph/hash.h"
#include "plan/infer/infer.h"
#include "plan/infer/resident.h"
#include "plan/spread/assign.h"
#include "plan/spread/bound.h"

enum {
    STEPS_A_LOOP = 8,   /* about, with its tiles */
    STEPS_A_TASK = 2,   /* with its copies */
    KEEPING_LOSS = 100, /* the fraction that a plan may lose if all its kept data stays */
};

/* A copy out of an external buffer would rather be on that GPU too. */
static void order_gpus(spli_rivals *rivals)
{
    const spli_problem *problem = rivals->problem;
    const spli_program *program = problem->program;
    double forced_ns[SPLI_MAX_GPUS] = {0};
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->kind == SPLI_HOST || task->empty)
            continue;
        const spli_buffer *source =
            task->kind == SPLI_D2D ? &program->buffers.at[program->uses.at[task->first_use].buffer] : NULL;
        if (rivals->forced.gpus[t] != SPLI_ANY_GPU)
            forced_ns[rivals->forced.gpus[t]] +=
                1 + (double)(task->work == SPLI_NONE ? 0 : problem->costs[task->work].ns);
        else if (source && source->external)
            forced_ns[source->gpu] += 1;
        rivals->has_free_work |= task->work != SPLI_NONE && rivals->forced.gpus[t] == SPLI_ANY_GPU;
    }
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++) {
        uint32_t at = gpu;
        for (; at && forced_ns[rivals->choices[at - 1]] < forced_ns[gpu]; at--)
            rivals->choices[at] = rivals->choices[at - 1];
        rivals->choices[at] = (uint8_t)gpu;
    }
}

spl_status spli_rivals_start(const spli_problem *problem, spli_rivals *rivals)
{
    *rivals = (spli_rivals){.problem = problem, .effort = problem->options.effort};
    const spl_status status = spli_find_forced(problem->program, &rivals->forced);
    if (status != SPL_OK)
        return status;
    order_gpus(rivals);
    const bool ok = spli_bound_of_tasks(problem, &rivals->forced, &rivals->least_ns) &&
                    spli_find_common_inputs(problem, &rivals->inputs);
    return ok ? SPL_OK : SPL_NO_MEMORY;
}

void spli_rivals_free(spli_rivals *rivals)
{
    spli_forced_free(&rivals->forced);
    spli_common_inputs_free(&rivals->inputs);
}

spl_status spli_cuts_for(const spli_rivals *rivals, spli_spreading spreading, spli_cuts *cuts)
{
    const bool is_alone = !spreading.further_gpus;
    return spli_make_cuts(is_alone ? rivals->problem : &rivals->inputs.problem, &rivals->forced,
                          (spli_cut_level)spreading.cuts, rivals->choices, 1U + spreading.further_gpus, cuts);
}

/* A plan's bounds are for its own assignment, and for the memory of its own GPUs. Each further GPU might save a budget
 * of kept data, and one of reloads (infer/least.h). */
static void note_spreading(const spli_rivals *rivals, spli_spreading spreading, spl_plan *plan)
{
    const spli_problem *problem = rivals->problem;
    const int64_t further = 2 * (int64_t)(problem->gpus - spli_plan_gpu_count(plan));
    const bool is_short = spli_planned_bytes(problem->program) > problem->budget_bytes;
    const int64_t saved_bytes = is_short ? spli_multiply_saturated(further, spli_shared_budget(problem)) : 0;
    for (int way = 0; way < SPLI_DIRECTIONS; way++)
        plan->least_bytes[way] = spli_max(0, plan->least_bytes[way] - saved_bytes);
    plan->lower_bound_ns = spli_bound_on_any_gpus(problem, plan, rivals->least_ns);
    plan->recipe.spreading = spreading;
}

static spl_status plan_tied(const spli_rivals *rivals, const spli_cuts *cuts, const uint8_t *gpus,
                            const spli_recipe *recipe, spl_plan **plan)
{
    spli_program *tied = &cuts->portioned->program;
    uint32_t count = rivals->forced.least_gpus;
    for (size_t t = 0; t < tied->tasks.count; t++) {
        tied->tasks.at[t].gpu = gpus[t];
        count = (uint32_t)spli_max(count, gpus[t] + 1);
    }
    spli_problem problem = spli_with_gpus(&cuts->portioned->problem, count);
    problem.is_tentative = rivals->best || rivals->has_failed;
    problem.options.effort = rivals->effort;
    const spl_status status = spli_infer_and_plan(&problem, recipe, plan);
    if (status != SPL_OK)
        return status;
    if (!spli_join_portions(cuts->portioned, plan))
        return SPL_NO_MEMORY;
    spli_restore_inputs(&rivals->inputs, *plan);
    (*plan)->options = rivals->problem->options;
    return SPL_OK;
}

static bool was_tried(spli_rivals *rivals, const uint8_t *gpus, size_t count)
{
    return spli_was_seen(&rivals->tried, spli_hash_bytes(count, gpus, count));
}

static spl_status assign_and_plan(spli_rivals *rivals, spli_spreading spreading, const spli_recipe *recipe,
                                  spl_plan **plan)
{
    spli_cuts cuts = {0};
    spli_outlook outlook = {0};
    spl_status status = spli_cuts_for(rivals, spreading, &cuts);
    const size_t count = status == SPL_OK ? cuts.portioned->program.tasks.count : 0;
    uint8_t *gpus = status == SPL_OK ? spli_allocate(count, sizeof *gpus) : NULL;
    double ns;
    if (gpus && spli_find_outlook(&cuts, &outlook) &&
        spli_assign_gpus(&outlook, spreading, rivals->choices, gpus, &ns)) {
        (void)was_tried(rivals, gpus, count);
        status = plan_tied(rivals, &cuts, gpus, recipe, plan);
    } else if (status == SPL_OK) {
        status = SPL_NO_MEMORY;
    }
    free(gpus);
    spli_outlook_free(&outlook);
    spli_cuts_free(&cuts);
    return status;
}

static bool uploads_kept(const spl_plan *plan)
{
    for (const spli_move *move = plan->moves.at; move < plan->moves.at + plan->moves.count; move++)
        if (move->inferred && move->from.memory == SPLI_IN_HOST && plan->program->buffers.at[move->from.buffer].kept)
            return true;
    return false;
}

static void make_best(spli_rivals *rivals, spl_plan *plan)
{
    spl_plan_destroy(rivals->best);
    rivals->best = plan;
    rivals->uploads_kept = uploads_kept(plan);
}

spl_status spli_plan_first_rival(spli_rivals *rivals, spli_spreading spreading, const spli_recipe *recipe)
{
    const spli_problem alone = spli_with_gpus(rivals->problem, 1);
    const bool is_as_declared = rivals->forced.least_gpus == 1 && !spreading.further_gpus && !spreading.cuts;
    spl_plan *plan = NULL;
    const spl_status status =
        is_as_declared ? spli_infer_and_plan(&alone, recipe, &plan) : assign_and_plan(rivals, spreading, recipe, &plan);
    if (status != SPL_OK)
        return status;
    make_best(rivals, plan);
    note_spreading(rivals, spreading, plan);
    rivals->alone_ns = plan->makespan_ns;
    rivals->alone_gpus = spl_plan_gpus(plan);
    return SPL_OK;
}

int64_t spli_tasks_to_plan(const spli_problem *problem)
{
    return (int64_t)problem->program->tasks.count * (problem->has_loops ? STEPS_A_LOOP : 1);
}

static bool uses_several(const spli_program *program, const uint8_t *gpus)
{
    unsigned used = 0;
    for (size_t t = 0; t < program->tasks.count; t++)
        if (!program->tasks.at[t].empty && program->tasks.at[t].kind != SPLI_HOST)
            used |= 1U << gpus[t];
    return used & (used - 1);
}

static int64_t load_of(const spl_plan *plan)
{
    int64_t by_kind[SPLI_RESOURCE_KINDS] = {0};
    for (uint32_t r = 0; r < plan->resources.count; r++)
        by_kind[plan->resources.at[r].kind] = spli_add_saturated(by_kind[plan->resources.at[r].kind], plan->busy_ns[r]);
    return spli_max(by_kind[SPLI_SMS], spli_max(by_kind[SPLI_UPLOAD], by_kind[SPLI_DOWNLOAD]));
}

static bool gains(int64_t ns, int64_t other_ns)
{
    return ns < other_ns - other_ns / SPLI_GPUS_GAIN;
}

static bool wins(const spli_rivals *rivals, const spl_plan *plan)
{
    const int64_t gpus = spl_plan_gpus(plan), best_gpus = spl_plan_gpus(rivals->best);
    const int64_t best_ns = rivals->best->makespan_ns;
    if (rivals->uploads_kept != uploads_kept(plan))
        return rivals->uploads_kept ? plan->makespan_ns <= best_ns + best_ns / KEEPING_LOSS
                                    : gains(plan->makespan_ns, best_ns);
    if (rivals->alone_ns && gpus > rivals->alone_gpus && !gains(plan->makespan_ns, rivals->alone_ns))
        return false;
    if (gpus < best_gpus)
        return !gains(spli_min(rivals->fastest_ns, best_ns), plan->makespan_ns);
    return gpus > best_gpus ? gains(plan->makespan_ns, best_ns) : plan->makespan_ns < best_ns;
}

void spli_try_rival(spli_rivals *rivals, const spli_cuts *cuts, spli_spreading spreading, const uint8_t *gpus)
{
    const spli_program *program = &cuts->portioned->program;
    if (!rivals->failures_left || !uses_several(program, gpus) || was_tried(rivals, gpus, program->tasks.count))
        return;
    spl_plan *plan = NULL;
    const spl_status status = plan_tied(rivals, cuts, gpus, NULL, &plan);
    const int64_t steps = status == SPL_OK ? (int64_t)plan->steps.count : 0;
    rivals->planned_tasks += spli_max(spli_tasks_to_plan(&cuts->portioned->problem), steps / STEPS_A_TASK);
    if (status != SPL_OK) {
        rivals->has_failed = true;
        rivals->failures_left--;
        return;
    }
    note_spreading(rivals, spreading, plan);
    if (!rivals->fastest_ns || plan->makespan_ns < rivals->fastest_ns) {
        rivals->fastest_ns = plan->makespan_ns;
        rivals->fastest_load_ns = load_of(plan);
        rivals->fastest = spreading;
    }
    if (rivals->alone_ns)
        plan->serial_ns = rivals->best->serial_ns;
    if (!rivals->best || wins(rivals, plan))
        make_best(rivals, plan);
    else
        spl_plan_destroy(plan);
}
