#include "plan/spread/spread.h"

#include "base/error.h"
#include "base/sort.h"
#include "plan/infer/infer.h"
#include "plan/spread/assign.h"
#include "plan/spread/rivals.h"

enum {
    FREE_TASKS = 1 << 12, /* that all rivals together may plan, whatever they could gain; but not for one launch */
    QUICK_TASKS = 1 << 15,
    THOROUGH_TASKS = 1 << 18,
    FIRST_FAILURES = 4,         /* rivals of the first cuts that may fail to fit; of other cuts, one may */
    NS_A_TASK = 4000,           /* to plan it */
    MOST_FLOWS_TRIED = 1 << 22, /* by all rules on all GPUs, beyond the first rule */
    CLOSE_ESTIMATE = 4,         /* a rule is planned if its rough time is within this fraction of the least */
};

static const spli_spreading rules[] = {{.teams = SPLI_EACH_JOB, .thrift = 1},  {.teams = SPLI_EACH_CHAIN, .thrift = 1},
                                       {.teams = SPLI_EACH_TASK, .thrift = 4}, {.teams = SPLI_EACH_CHAIN, .thrift = 4},
                                       {.teams = SPLI_EACH_TASK, .thrift = 1}, {.teams = SPLI_EACH_TASK, .thrift = 16}};
enum { RULES = sizeof rules / sizeof *rules, LARGE_GRAPH_RULES = 3, THRIFT_FOR_MEMORY = 16 };
static const uint8_t slacks_percent[] = {25, 1, 75};
static const uint8_t cut_levels[] = {SPLI_CUT_LONG_LOOPS, SPLI_CUT_ALL_LOOPS, SPLI_CUT_TRANSFERS, SPLI_CUT_NOTHING};

static bool is_held_back(const spl_plan *plan)
{
    return !plan || plan->unbounded_ns;
}

/* The first rival is free, unless the plan is for one launch. */
static bool may_plan_more(const spli_rivals *rivals, int64_t gap_ns)
{
    const spli_problem *problem = rivals->problem;
    if (problem->options.effort == SPL_THOROUGH)
        return rivals->planned_tasks < THOROUGH_TASKS;
    const int64_t repaid = gap_ns / NS_A_TASK;
    if (problem->is_one_off && !problem->recurs && repaid < rivals->planned_tasks + spli_tasks_to_plan(problem))
        return false;
    return rivals->planned_tasks < spli_max(FREE_TASKS, spli_min(QUICK_TASKS, repaid));
}

/* Where all kernels and calls are tied, one rival shows what dividing the transfers gains. */
static bool is_exhausted(const spli_rivals *rivals)
{
    const bool has_work = rivals->problem->program->works.count > 0;
    return has_work && !rivals->has_free_work && rivals->fastest_ns && !is_held_back(rivals->best);
}

static bool goes_on(const spli_rivals *rivals)
{
    const spl_plan *best = rivals->best;
    if (!best)
        return true;
    const int64_t gap_ns = best->makespan_ns - best->lower_bound_ns;
    const bool may_gain = rivals->problem->options.order != SPL_ORDER_SERIAL || is_held_back(best);
    const bool may_keep = rivals->uploads_kept && is_held_back(best);
    return may_gain && !is_exhausted(rivals) && (may_keep || gap_ns > best->makespan_ns / SPLI_GPUS_GAIN) &&
           may_plan_more(rivals, gap_ns);
}

static void try_spreading(spli_rivals *rivals, const spli_outlook *outlook, spli_spreading spreading, uint8_t *gpus)
{
    double ns;
    if (spli_assign_gpus(outlook, spreading, rivals->choices, gpus, &ns))
        spli_try_rival(rivals, outlook->cuts, spreading, gpus);
}

static void try_sharing_memory(spli_rivals *rivals, const spli_outlook *outlook, spli_spreading base, uint8_t *gpus)
{
    base.thrift = THRIFT_FOR_MEMORY;
    for (size_t i = 0; i < sizeof slacks_percent && is_held_back(rivals->best) && goes_on(rivals); i++) {
        base.slack_percent = slacks_percent[i];
        try_spreading(rivals, outlook, base, gpus);
    }
    const bool may_keep_all = outlook->kept_bytes / rivals->problem->gpus < rivals->problem->budget_bytes;
    base.teams = SPLI_EACH_LAYER;
    base.slack_percent = slacks_percent[0];
    if (rivals->uploads_kept && may_keep_all && is_held_back(rivals->best) && goes_on(rivals))
        try_spreading(rivals, outlook, base, gpus);
}

/* `gpus` has room for the assignments of all rules. */
static void try_rules(spli_rivals *rivals, const spli_outlook *outlook, spli_spreading base, uint8_t *gpus)
{
    const size_t tasks = outlook->cuts->portioned->program.tasks.count;
    const bool is_large = rivals->problem->options.effort == SPL_QUICK && tasks > QUICK_TASKS / 2;
    const int64_t flows_tried = 1 + (int64_t)outlook->cuts->flows.flows.count * (1 + base.further_gpus);
    const size_t wanted = (size_t)spli_min(is_large ? LARGE_GRAPH_RULES : RULES, 1 + MOST_FLOWS_TRIED / flows_tried);
    spli_spreading spreadings[RULES];
    spli_keyed estimates[RULES];
    size_t count = 0;
    for (double ns; count < wanted; count++) {
        spreadings[count] = rules[count];
        spreadings[count].further_gpus = base.further_gpus;
        spreadings[count].cuts = base.cuts;
        if (!spli_assign_gpus(outlook, spreadings[count], rivals->choices, gpus + count * tasks, &ns))
            break;
        estimates[count] = (spli_keyed){spli_whole_ns(ns), (uint32_t)count};
    }
    (void)spli_sort(estimates, count); /* any order is right */
    for (size_t i = 0; i < count && goes_on(rivals); i++)
        if (!rivals->best || estimates[i].key <= estimates[0].key + estimates[0].key / CLOSE_ESTIMATE)
            spli_try_rival(rivals, outlook->cuts, spreadings[estimates[i].index], gpus + estimates[i].index * tasks);
}

/* With `is_settled`, only this very spreading. Gives how many tasks its cuts have; if `known_tasks`, nothing is tried.
 */
static size_t try_cuts(spli_rivals *rivals, spli_spreading spreading, bool is_settled, size_t known_tasks)
{
    spli_cuts cuts = {0};
    spli_outlook outlook = {0};
    const size_t tasks = spli_cuts_for(rivals, spreading, &cuts) == SPL_OK ? cuts.portioned->program.tasks.count : 0;
    uint8_t *gpus = tasks && tasks != known_tasks ? spli_allocate(tasks, RULES) : NULL;
    const bool ok = gpus && spli_find_outlook(&cuts, &outlook);
    rivals->failures_left = is_settled || known_tasks ? 1 : FIRST_FAILURES;
    if (ok && is_settled)
        try_spreading(rivals, &outlook, spreading, gpus);
    if (ok && !is_settled && (!rivals->best || outlook.peak_bytes > rivals->problem->budget_bytes / 2))
        try_sharing_memory(rivals, &outlook, spreading, gpus);
    if (ok && !is_settled && goes_on(rivals))
        try_rules(rivals, &outlook, spreading, gpus);
    free(gpus);
    spli_outlook_free(&outlook);
    spli_cuts_free(&cuts);
    return tasks;
}

/* Loops that are too brief for all GPUs have had no rival yet. */
static void try_fewer_gpus(spli_rivals *rivals)
{
    const spli_problem *problem = rivals->problem;
    const bool all_lost = rivals->fastest_ns && !rivals->best->recipe.spreading.further_gpus;
    const bool is_free = problem->options.effort == SPL_THOROUGH ||
                         (!problem->is_one_off && !all_lost && spli_tasks_to_plan(problem) <= QUICK_TASKS);
    const spli_spreading usual = {.cuts = SPLI_CUT_LONG_LOOPS, .teams = SPLI_EACH_JOB};
    for (uint32_t count = (problem->gpus + 1) / 2; count > 1 && rivals->best && !is_exhausted(rivals);
         count = (count + 1) / 2) {
        const int64_t best_ns = rivals->best->makespan_ns, least_ns = rivals->fastest_load_ns / count;
        if (least_ns > best_ns + best_ns / SPLI_GPUS_GAIN || (!is_free && !may_plan_more(rivals, best_ns - least_ns)) ||
            (!rivals->fastest_ns && !(problem->has_loops && goes_on(rivals))))
            return;
        spli_spreading fewer = rivals->fastest_ns ? rivals->fastest : usual;
        fewer.further_gpus = (uint8_t)(count - 1);
        (void)try_cuts(rivals, fewer, true, 0);
    }
}

/* For loops that lack memory. */
static void try_stages(spli_rivals *rivals)
{
    const spli_spreading stages = {.further_gpus = (uint8_t)(rivals->problem->gpus - 1), .teams = SPLI_EACH_STAGE};
    if (rivals->problem->has_loops && is_held_back(rivals->best) && goes_on(rivals))
        (void)try_cuts(rivals, stages, true, 0);
}

/* Rivals are compared by their quick plans, and then only the one that counts is planned thoroughly. */
static void plan_thoroughly(spli_rivals *rivals)
{
    if (rivals->problem->options.effort != SPL_THOROUGH || !rivals->fastest_ns)
        return;
    const spli_spreading best = rivals->best->recipe.spreading;
    rivals->effort = SPL_THOROUGH;
    rivals->tried.count = 0;
    if (rivals->fastest_ns <= rivals->best->makespan_ns + rivals->best->makespan_ns / CLOSE_ESTIMATE)
        (void)try_cuts(rivals, best.further_gpus ? best : rivals->fastest, true, 0);
}

static void try_rivals(spli_rivals *rivals)
{
    const spli_problem *problem = rivals->problem;
    const uint8_t further_gpus = (uint8_t)(problem->gpus - 1);
    rivals->effort = SPL_QUICK;
    if (spli_planned_bytes(problem->program) / problem->gpus > problem->budget_bytes)
        try_stages(rivals);
    size_t tasks = 0;
    for (size_t i = 0; i < sizeof cut_levels && goes_on(rivals); i++) {
        const bool is_uncut = tasks == problem->program->tasks.count;
        if (cut_levels[i] > SPLI_CUT_TRANSFERS ? problem->has_loops : !is_uncut)
            tasks =
                try_cuts(rivals, (spli_spreading){.further_gpus = further_gpus, .cuts = cut_levels[i]}, false, tasks);
    }
    try_stages(rivals);
    try_fewer_gpus(rivals);
    plan_thoroughly(rivals);
}

/* Whether a kernel or call needs more of one buffer than any GPU has. */
static bool is_hopeless(const spli_problem *problem)
{
    const spli_program *program = problem->program;
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++)
        for (uint32_t u = 0; u < task->use_count && !task->empty && spli_computes_on_gpu(spli_step_kind_of(task));
             u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            const spli_buffer *buffer = &program->buffers.at[use->buffer];
            const spli_box least = spli_use_tile(use, 0, 1);
            const int64_t bytes = buffer->fixed && spli_box_volume(&least) ? buffer->bytes : spli_box_volume(&least);
            if (!buffer->external && bytes > problem->budget_bytes)
                return true;
        }
    return false;
}

/* What is invalid on one GPU is so on all. */
static spl_status search(spli_rivals *rivals)
{
    const spl_status status = spli_plan_first_rival(rivals, (spli_spreading){0}, NULL);
    if (status == SPL_INVALID || (!rivals->best && is_hopeless(rivals->problem)))
        return status;
    spli_error first;
    spli_error_keep(&first);
    try_rivals(rivals);
    spli_error_restore(&first);
    if (!rivals->best)
        return status != SPL_NO_MEMORY
                   ? status
                   : spli_fail(status, "no way was found to spread the graph over %u GPUs; without spreading, %s",
                               rivals->problem->gpus, spl_error());
    const bool has_won = !rivals->best->recipe.spreading.further_gpus;
    rivals->best->one_gpu_ns = has_won || rivals->alone_gpus > 1 ? 0 : rivals->alone_ns;
    return SPL_OK;
}

spl_status spli_spread_and_plan(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan)
{
    if (problem->gpus == 1)
        return spli_infer_and_plan(problem, recipe, plan);
    spli_rivals rivals;
    spl_status status = spli_rivals_start(problem, &rivals);
    if (status == SPL_OK)
        status = recipe ? spli_plan_first_rival(&rivals, recipe->spreading, recipe) : search(&rivals);
    *plan = rivals.best;
    spli_rivals_free(&rivals);
    return status;
}
