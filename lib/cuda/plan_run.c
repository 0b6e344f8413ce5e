#include "cuda/plan_run.h"

#include "cuda/graphs/replay.h"
#include "plan/create.h"
#include "report/save_plan.h"

static const double prohibitive_us = 1e6;

spl_status spli_plan_run(const spl_run *run, int64_t most_bytes, const char *budget_note, spl_plan **plan)
{
    const int64_t shared_bytes = run->context->keeper.budget_bytes;
    if (shared_bytes && shared_bytes <= most_bytes) {
        most_bytes = shared_bytes;
        budget_note = "The budget is the context's .memory_bytes";
    }
    bool lacks_gather = false;
    for (uint32_t g = 0; g < run->gpu_count; g++)
        lacks_gather |= run->gpu[g].lacks_gather;
    const uint64_t machine_version = 2 * run->context->machine.figures_version + lacks_gather;
    spl_machine machine = spli_shared_machine_figures(&run->context->machine);
    if (lacks_gather)
        machine.overheads.gather_copy_us = prohibitive_us;
    const uint64_t asked = run->options.memory_bytes ? run->options.memory_bytes : (uint64_t)machine.memory_bytes;
    const bool is_one_off = run->role != SPLI_PREPARED && !run->history.last_ticket;
    spli_request request = {.program = run->ties.tied ? run->ties.tied : run->program,
                            .machine = &machine,
                            .options = run->options,
                            .host_kinds = run->memory.host_kinds,
                            .costs = run->costs,
                            .replay_wish = spli_read_replay_wish(),
                            .is_one_off = is_one_off,
                            .recurs = is_one_off && run->tenant.recurs,
                            .budget_note = asked > (uint64_t)most_bytes ? budget_note : NULL};
    if (request.options.gpus > run->gpu_count && request.options.gpus <= SPLI_MAX_GPUS)
        request.options.gpus = run->gpu_count;
    machine.memory_bytes = spli_min(machine.memory_bytes, most_bytes);
    if (request.options.memory_bytes > (size_t)most_bytes)
        request.options.memory_bytes = (size_t)most_bytes;
    /* A run is planned again to find something better, and a saved plan must be what its saved command gives. */
    if (run->executable || spli_saves_plans())
        return spli_plan_create(&request, plan);
    return spli_plan_with_cache(&run->context->plans, &request, machine_version, plan);
}
