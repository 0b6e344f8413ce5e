#include "plan/spread/spread.h"

#include "plan/infer/infer.h"
#include "plan/spread/forced.h"

/* An upload or a fill goes with the next task that uses its buffer, and a download with the last. */
static void tie_tasks(const spli_forced *forced, uint8_t *latest, spli_program *tied)
{
    for (size_t t = tied->tasks.count; t-- > 0;) {
        spli_task *task = &tied->tasks.at[t];
        const spli_use *uses = &tied->uses.at[task->first_use];
        task->gpu = forced->gpus[t];
        if (task->gpu == SPLI_ANY_GPU)
            task->gpu = task->work == SPLI_NONE ? latest[uses[task->use_count - 1].buffer] : 0;
        for (uint32_t u = 0; u < task->use_count && task->kind != SPLI_HOST && task->kind != SPLI_D2H; u++)
            latest[uses[u].buffer] = task->gpu;
    }
    for (size_t t = 0; t < tied->tasks.count; t++) {
        spli_task *task = &tied->tasks.at[t];
        const spli_use *uses = &tied->uses.at[task->first_use];
        if (task->kind == SPLI_D2H && forced->gpus[t] == SPLI_ANY_GPU)
            task->gpu = latest[uses->buffer];
        for (uint32_t u = 0; u < task->use_count && task->kind != SPLI_HOST; u++)
            latest[uses[u].buffer] = task->gpu;
    }
}

static spl_status plan_tied(const spli_problem *problem, const spli_forced *forced, const spli_recipe *recipe,
                            spl_plan **plan)
{
    spli_program *program = spli_program_clone(problem->program);
    uint8_t *latest = spli_allocate_zeroed(problem->program->buffers.count, sizeof *latest);
    spli_problem tied = spli_with_gpus(problem, forced->least_gpus);
    tied.program = program;
    if (program && latest)
        tie_tasks(forced, latest, program);
    const spl_status status = program && latest ? spli_infer_and_plan(&tied, recipe, plan) : SPL_NO_MEMORY;
    if (status == SPL_OK) {
        spli_program_release((*plan)->program);
        (*plan)->program = spli_program_retain(problem->program);
    }
    spli_program_release(program);
    free(latest);
    return status;
}

spl_status spli_spread_and_plan(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    if (problem->gpus == 1)
        return spli_infer_and_plan(problem, recipe, plan);
    spli_forced forced;
    *plan = NULL;
    spl_status status = spli_find_forced(problem->program, &forced);
    if (status == SPL_OK)
        status = plan_tied(problem, &forced, recipe, plan);
    spli_forced_free(&forced);
    return status;
}
