#include "plan/create.h"

#include <string.h>

#include "base/error.h"
#include "plan/emit/fields.h"
#include "plan/emit/serial.h"
#include "plan/spread/spread.h"
#include "plan/verify/verify.h"

/* Pinning is worth a remark if it saves more than this fraction. */
enum { NOTABLE_GAIN = 10 };

static void note_assumptions(const spli_request *request, const spli_problem *problem, spl_plan *plan)
{
    const spli_program *program = request->program;
    memset(plan->tasks_by_cost_source, 0, sizeof plan->tasks_by_cost_source);
    plan->buffers_assumed_pinned = 0;
    for (size_t t = 0; t < program->tasks.count; t++)
        if (program->tasks.at[t].work != SPLI_NONE && !program->tasks.at[t].empty)
            plan->tasks_by_cost_source[problem->costs[program->tasks.at[t].work].source]++;
    for (size_t b = 0; b < program->buffers.count; b++) {
        const uint8_t kind = request->host_kinds ? request->host_kinds[b] : program->buffers.at[b].host_kind;
        plan->buffers_assumed_pinned += kind == SPLI_HOST_UNKNOWN;
    }
}

/* The predicted time of a changed problem. One that cannot be planned gains nothing. */
static spl_status predict(const spli_problem *problem, int64_t *ns)
{
    spl_plan *plan;
    const spl_status status = spli_spread_and_plan(problem, NULL, &plan);
    *ns = plan ? plan->makespan_ns : INT64_MAX;
    spl_plan_destroy(plan);
    return status;
}

/* Tries with all pageable buffers pinned, and if that gains, with only the largest. */
static spl_status note_pinning(spli_problem problem, spl_plan *plan)
{
    const spli_program *program = problem.program;
    const uint8_t *declared = problem.host_kinds;
    uint8_t *kinds = spli_allocate(program->buffers.count, sizeof *kinds);
    if (!kinds)
        return SPL_NO_MEMORY;
    uint32_t largest = SPLI_NONE, pageable = 0;
    for (uint32_t b = 0; b < program->buffers.count; b++) {
        kinds[b] = declared[b];
        if (declared[b] != SPLI_HOST_PAGEABLE)
            continue;
        kinds[b] = SPLI_HOST_PINNED;
        if (!pageable || program->buffers.at[b].bytes > program->buffers.at[largest].bytes)
            largest = b;
        pageable++;
    }
    problem.host_kinds = kinds;
    const int64_t notable_ns = plan->makespan_ns - plan->makespan_ns / NOTABLE_GAIN;
    int64_t all_ns, one_ns;
    spl_status status = predict(&problem, &all_ns);
    one_ns = all_ns;
    if (all_ns < notable_ns && pageable > 1) {
        memcpy(kinds, declared, program->buffers.count);
        kinds[largest] = SPLI_HOST_PINNED;
        status = predict(&problem, &one_ns);
    }
    if (one_ns < notable_ns) {
        plan->pin_buffer = largest;
        plan->pinned_ns = one_ns;
    } else if (all_ns < notable_ns) {
        plan->pinned_ns = all_ns;
    }
    free(kinds);
    return status;
}

/* A report's advice takes further searches: with the memory pinned, and without the budget. */
static spl_status explain(spli_problem problem, spl_plan *plan)
{
    problem.explain = false;
    spl_status status = spli_staging_bytes(plan) ? note_pinning(problem, plan) : SPL_OK;
    if (status == SPL_OK && plan->unbounded_ns) {
        problem.budget_bytes = INT64_MAX / 4;
        status = predict(&problem, &plan->unbounded_ns);
        plan->unbounded_ns = spli_min(plan->unbounded_ns, plan->makespan_ns);
    }
    return status;
}

static bool wants_verifying(const spl_options *options)
{
    const char *setting = getenv("STREAMPLAN_VERIFY");
    return (options->flags & SPL_VERIFY) || (setting && !strcmp(setting, "1"));
}

static spl_status complete(const spli_request *request, const spli_problem *problem, spl_plan *plan)
{
    plan->machine = *request->machine;
    plan->machine.learned = NULL;
    plan->machine.gpus = problem->gpus;
    plan->budget_bytes = problem->budget_bytes;
    plan->pin_buffer = SPLI_NONE;
    /* A line differs from the serial plan only by the waits between streams, which no launch should pay to work out. */
    const bool is_in_line = plan->recipe.one_stream && !request->explain;
    const bool is_serial =
        request->options.order == SPL_ORDER_SERIAL && plan->steps.count <= request->program->tasks.count;
    if (!request->program->has_automatic) /* else it has the time with the inferred copies */
        plan->serial_ns = is_in_line || is_serial ? plan->makespan_ns : spli_serial_ns(problem);
    note_assumptions(request, problem, plan);
    spl_status status = spli_check_fields(plan);
    if (status == SPL_OK && request->explain)
        status = explain(*problem, plan);
    return status == SPL_OK && wants_verifying(&request->options) ? spli_verify(plan) : status;
}

spl_status spli_plan_complete(const spli_request *request, const spli_problem *problem, spl_plan **plan)
{
    const spl_status status = complete(request, problem, *plan);
    if (status != SPL_OK) {
        spl_plan_destroy(*plan);
        *plan = NULL;
    }
    return status;
}

spl_status spli_plan_create(const spli_request *request, spl_plan **plan)
{
    spli_problem problem;
    *plan = NULL;
    spl_status status = spli_problem_create(request, &problem);
    if (status == SPL_OK)
        status = spli_spread_and_plan(&problem, request->recipe, plan);
    if (status == SPL_OK)
        status = spli_plan_complete(request, &problem, plan);
    spli_problem_free(&problem);
    return status;
}
