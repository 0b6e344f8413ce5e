#include "plan/choose/caution.h"

#include "plan/model/costs.h"

enum { LATE_JOBS = 8, BUDGET_SHARE = 4 };

static bool delay_ends(const spli_placer_input *input, spli_schedule *schedule)
{
    const spli_dag_index *dag = input->dag;
    bool *is_unsure = spli_allocate_zeroed(dag->count, sizeof *is_unsure);
    if (!is_unsure)
        return false;
    const int64_t delay_ns = schedule->makespan_ns / input->ordered->guessed_jobs * LATE_JOBS;
    for (uint32_t i = 0; i < schedule->count; i++) {
        const uint32_t v = schedule->order[i];
        if (!is_unsure[v] && !spli_is_guessed(input->problem, &dag->nodes[v]))
            continue;
        schedule->times[v].end_ns += delay_ns;
        for (uint32_t e = dag->after.first[v]; e < dag->after.first[v + 1]; e++)
            is_unsure[dag->after.at[e]] = true;
    }
    free(is_unsure);
    return true;
}

bool spli_place_cautiously(const spli_placer *placer, const spli_placer_input *input, spli_placement *placement)
{
    if (placer != &spli_roomy || !input->ordered->guessed_jobs)
        return true;
    spli_ordered late = {.ordering = input->ordered->ordering};
    spli_placer_input cautious = *input;
    cautious.ordered = &late;
    const bool ok = spli_schedule_copy(&input->ordered->schedule, &late.schedule) &&
                    delay_ends(input, &late.schedule) && placer->place(&cautious, placement);
    spli_schedule_free(&late.schedule);
    bool is_small = true;
    for (uint32_t gpu = 0; gpu < input->problem->gpus; gpu++)
        is_small &= placement->bytes[gpu] <= spli_budget_on(input->problem, gpu) / BUDGET_SHARE;
    if (!ok || is_small)
        return ok;
    spli_placement_free(placement);
    return spli_placement_start(input->tiled, placement);
}
