/* A step is on its stream's GPU, and only a peer copy touches the memory of another.
 *
 * The later checks need not know of GPUs. Each arena has addresses of its own, so a kernel on GPU 1 that misses its
 * peer copy reads undefined symbols, and one whose replica is stale reads old ones. A fixed buffer has one address, and
 * so one GPU. Clocks count streams, whichever GPU they are on. */
#include "plan/verify/gpus.h"

#include <inttypes.h>

static bool is_on_a_gpu(const spli_memory *memory)
{
    return memory->kind == SPLI_ARENA || memory->kind == SPLI_EXTERNAL_BUFFERS || memory->kind == SPLI_RESIDENT_DATA;
}

static spl_status check_place(const spli_verifier *verifier, uint32_t step, const spli_place *place, uint32_t gpu)
{
    const spli_memory *memory = &verifier->plan->memories.at[place->memory];
    if (is_on_a_gpu(memory) && memory->gpu != gpu)
        return spli_wrong_step(verifier, step, "is on GPU %" PRIu32 ", but touches the memory of GPU %d", gpu,
                               memory->gpu);
    if (memory->kind == SPLI_EXTERNAL_BUFFERS && verifier->program->buffers.at[place->buffer].gpu != gpu)
        return spli_wrong_step(verifier, step, "looks on GPU %" PRIu32 " for %s, which lies on GPU %d", gpu,
                               spli_buffer_label(verifier->program, place->buffer).text,
                               verifier->program->buffers.at[place->buffer].gpu);
    return SPL_OK;
}

static spl_status check_move(const spli_verifier *verifier, uint32_t index, uint32_t nth, uint32_t gpu)
{
    const spl_plan *plan = verifier->plan;
    const spli_step *step = &plan->steps.at[index];
    const spli_move *move = &plan->moves.at[step->first + nth];
    const uint32_t target = step->kind == SPLI_STEP_PEER ? plan->memories.at[move->to.memory].gpu : gpu;
    if (step->kind == SPLI_STEP_PEER && target == gpu)
        return spli_wrong_step(verifier, index, "is a peer copy to its own GPU");
    const spl_status status = check_place(verifier, index, &move->to, target);
    return status != SPL_OK || step->kind == SPLI_STEP_FILL ? status : check_place(verifier, index, &move->from, gpu);
}

static spl_status check_region(const spli_verifier *verifier, uint32_t index, uint32_t nth, uint32_t gpu)
{
    const spli_touch touch = spli_touch_of(verifier, &verifier->plan->steps.at[index], nth);
    return spli_area_volume(&touch.area) ? check_place(verifier, index, touch.place, gpu) : SPL_OK;
}

static spl_status check_step(const spli_verifier *verifier, uint32_t index)
{
    const spl_plan *plan = verifier->plan;
    const spli_step *step = &plan->steps.at[index];
    const spli_task *task = &verifier->program->tasks.at[step->task];
    const uint32_t gpu = plan->streams.at[step->stream].gpu;
    if (gpu >= verifier->gpus)
        return spli_wrong_step(verifier, index, "is on GPU %" PRIu32 ", which the plan lacks", gpu);
    if (step->kind == SPLI_STEP_PEER && plan->machine.peer.gb_per_s <= 0)
        return spli_wrong_step(verifier, index, "copies between GPUs that have no link");
    if (spli_computes(step) && !task->movable && gpu != task->gpu)
        return spli_wrong_step(verifier, index, "is on GPU %" PRIu32 ", but its task must stay on GPU %d", gpu,
                               task->gpu);
    spl_status status = SPL_OK;
    for (uint32_t i = 0; i < step->count && status == SPL_OK; i++)
        status = (spli_computes(step) ? check_region : check_move)(verifier, index, i, gpu);
    return status;
}

spl_status spli_verify_gpus(spli_verifier *verifier)
{
    const spl_plan *plan = verifier->plan;
    if (verifier->gpus > spli_max(1, plan->machine.gpus))
        return spli_fail(SPL_INVALID, "the plan is wrong: it has more GPUs than its machine");
    spl_status status = SPL_OK;
    for (uint32_t s = 0; s < plan->steps.count && status == SPL_OK; s++)
        status = check_step(verifier, s);
    return status;
}
