#include "plan/spread/bound.h"

#include <math.h>

#include "plan/model/costs.h"
#include "plan/spread/flows.h"

static bool is_whole(const spli_program *program, uint32_t t)
{
    const spli_task *task = &program->tasks.at[t];
    return task->work != SPLI_NONE && !task->empty && spli_work_of(program, t)->items <= 0;
}

static bool every_part_needs(const spli_program *program, const spli_data_flow *flow)
{
    if (flow->value == SPLI_NONE)
        return true;
    return flow->from != SPLI_NONE && flow->reads && program->tasks.at[flow->to].work != SPLI_NONE &&
           !program->uses.at[flow->use].each;
}

/* `ends_ns` gets the soonest that any part of each task can end. */
static int64_t longest_chain(const spli_problem *problem, const spli_flows *flows, int64_t *ends_ns)
{
    const spli_program *program = problem->program;
    int64_t longest_ns = 0;
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        int64_t start_ns = 0;
        for (uint32_t i = flows->first[t]; i < flows->first[t + 1]; i++)
            if (every_part_needs(program, &flows->flows.at[i]))
                start_ns = spli_max(start_ns, ends_ns[flows->flows.at[i].from]);
        const int64_t ns = is_whole(program, t) ? problem->costs[program->tasks.at[t].work].ns : 0;
        ends_ns[t] = spli_min(start_ns + ns, SPLI_LONGEST_NS);
        longest_ns = spli_max(longest_ns, ends_ns[t]);
    }
    return longest_ns;
}

static int64_t most_forced_load(const spli_problem *problem, const spli_forced *forced)
{
    double load_ns[SPLI_MAX_GPUS] = {0}, most_ns = 0;
    for (uint32_t t = 0; t < problem->program->tasks.count; t++) {
        const spli_task *task = &problem->program->tasks.at[t];
        if (forced->gpus[t] == SPLI_ANY_GPU || task->empty || !spli_computes_on_gpu(spli_step_kind_of(task)))
            continue;
        const double share = (double)spli_whole_node(problem, t).width / problem->slots;
        most_ns = fmax(most_ns, load_ns[forced->gpus[t]] += (double)problem->costs[task->work].ns * share);
    }
    return spli_whole_ns(floor(most_ns));
}

bool spli_bound_of_tasks(const spli_problem *problem, const spli_forced *forced, int64_t *ns)
{
    spli_flows flows = {0};
    int64_t *ends_ns = spli_allocate(problem->program->tasks.count, sizeof *ends_ns);
    const bool ok = ends_ns && spli_find_flows(problem, &flows);
    const int64_t chain_ns = ok && !flows.is_by_spans ? longest_chain(problem, &flows, ends_ns) : 0;
    *ns = spli_max(chain_ns, most_forced_load(problem, forced));
    spli_flows_free(&flows);
    free(ends_ns);
    return ok;
}

/* Of the declared copies, or of the least that automatic buffers need. */
static int64_t least_for_links(const spli_problem *problem, const spl_plan *plan)
{
    const spli_program *program = plan->program;
    double bytes[SPLI_DIRECTIONS] = {0}, least_ns = 0;
    for (size_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        const uint8_t kind = spli_step_kind_of(task);
        if (!task->empty && spli_crosses_link(kind))
            bytes[spli_direction_of(kind)] += (double)spli_box_volume(&program->uses.at[task->first_use].box);
    }
    for (int way = 0; way < SPLI_DIRECTIONS; way++) {
        const double all_links = problem->gpus * spli_link_of(problem, (uint8_t)way)->gb_per_s;
        const double host = problem->machine->host_gb_per_s;
        least_ns = fmax(least_ns, fmax(bytes[way], (double)plan->least_bytes[way]) /
                                      (host > 0 ? fmin(host, all_links) : all_links));
    }
    return spli_whole_ns(least_ns);
}

int64_t spli_bound_on_any_gpus(const spli_problem *problem, const spl_plan *plan, int64_t of_tasks_ns)
{
    int64_t sms_ns = 0;
    for (uint32_t r = 0; r < plan->resources.count; r++)
        if (plan->resources.at[r].kind == SPLI_SMS)
            sms_ns = spli_add_saturated(sms_ns, plan->busy_ns[r]);
    const int64_t load_ns = spli_max(sms_ns / problem->gpus, spli_busy_ns(plan, SPLI_HOST_THREADS));
    const int64_t of_plan_ns = spli_min(plan->lower_bound_ns, spli_max(load_ns, least_for_links(problem, plan)));
    return spli_max(of_plan_ns, spli_min(of_tasks_ns, plan->makespan_ns));
}
