#include "plan/spread/spread.h"

#include "base/error.h"
#include "base/sort.h"
#include "plan/infer/infer.h"
#include "plan/spread/assign.h"
#include "plan/spread/rivals.h"

enum {
    FREE_TASKS = 1 << 11, /* that all rivals together may plan, whatever they could gain; but not for one launch */
    QUICK_TASKS = 1 << 15,
    THOROUGH_TASKS = 1 << 20,
    NS_A_TASK = 4000,   /* to plan it */
    CLOSE_ESTIMATE = 4, /* a rule is planned if its rough time is within this fraction of the least */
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

static bool goes_on(const spli_rivals *rivals)
{
    const spl_plan *best = rivals->best;
    if (!best)
        return true;
    const int64_t gap_ns = best->makespan_ns - best->lower_bound_ns;
    const bool may_gain = rivals->problem->options.order != SPL_ORDER_SERIAL || is_held_back(best);
    return may_gain && gap_ns > best->makespan_ns / SPLI_GPUS_GAIN && may_plan_more(rivals, gap_ns);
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
}

/* `gpus` has room for the assignments of all rules. */
static void try_rules(spli_rivals *rivals, const spli_outlook *outlook, spli_spreading base, uint8_t *gpus)
{
    const size_t tasks = outlook->cuts->portioned->program.tasks.count;
    const bool is_large = rivals->problem->options.effort == SPL_QUICK && tasks > QUICK_TASKS / 2;
    const size_t wanted = !base.further_gpus ? 1 : is_large ? LARGE_GRAPH_RULES : RULES;
    spli_spreading spreadings[RULES];
    spli_keyed estimates[RULES];
    size_t count = 0;
    for (double ns; count < wanted; count++) {
        spreadings[count] = (spli_spreading){base.further_gpus, base.cuts, rules[count].teams, rules[count].thrift, 0};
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
    if (ok && is_settled)
        try_spreading(rivals, &outlook, spreading, gpus);
    if (ok && !is_settled && outlook.peak_bytes > rivals->problem->budget_bytes / 2)
        try_sharing_memory(rivals, &outlook, spreading, gpus);
    if (ok && !is_settled && goes_on(rivals))
        try_rules(rivals, &outlook, spreading, gpus);
    free(gpus);
    spli_outlook_free(&outlook);
    spli_cuts_free(&cuts);
    return tasks;
}

static void try_fewer_gpus(spli_rivals *rivals)
{
    for (uint32_t count = (rivals->problem->gpus + 1) / 2; count > 1 && rivals->fastest_ns; count = (count + 1) / 2) {
        const int64_t best_ns = rivals->best->makespan_ns, least_ns = rivals->fastest_load_ns / count;
        const bool is_large = spli_tasks_to_plan(rivals->problem) > QUICK_TASKS;
        if (least_ns > best_ns + best_ns / SPLI_GPUS_GAIN ||
            (rivals->problem->options.effort == SPL_QUICK && (is_large || rivals->problem->is_one_off) &&
             !may_plan_more(rivals, best_ns - least_ns)))
            return;
        spli_spreading fewer = rivals->fastest;
        fewer.further_gpus = (uint8_t)(count - 1);
        (void)try_cuts(rivals, fewer, true, 0);
    }
}

static void try_rivals(spli_rivals *rivals)
{
    const spli_problem *problem = rivals->problem;
    size_t tasks = 0;
    for (size_t i = 0; i < sizeof cut_levels && goes_on(rivals); i++) {
        const spli_spreading spreading = {.further_gpus = (uint8_t)(problem->gpus - 1), .cuts = cut_levels[i]};
        const bool is_uncut = tasks == problem->program->tasks.count;
        if (cut_levels[i] > SPLI_CUT_TRANSFERS ? problem->has_loops : !is_uncut)
            tasks = try_cuts(rivals, spreading, false, tasks);
    }
    try_fewer_gpus(rivals);
}

/* What is invalid on one GPU is so on all. */
static spl_status search(spli_rivals *rivals)
{
    const spl_status status = spli_plan_first_rival(rivals, (spli_spreading){0}, NULL);
    if (status == SPL_INVALID)
        return status;
    spli_error first;
    spli_error_keep(&first);
    try_rivals(rivals);
    spli_error_restore(&first);
    if (!rivals->best)
        return spli_fail(status, "%s; nor does it fit when spread over %u GPUs", spl_error(), rivals->problem->gpus);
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
