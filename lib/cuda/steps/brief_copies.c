#include "cuda/steps/brief_copies.h"

#include "cuda/steps/copies.h"

enum { MOST_BYTES = 1 << 20 };

static bool suits_kernel(const spli_inputs *inputs, const spli_step *step, spli_move *range)
{
    const spl_plan *plan = inputs->executable->plan;
    if (!spli_crosses_link(step->kind) || step->count > 1 || !spli_as_one_range(plan, step, range) ||
        range->bytes > MOST_BYTES || spli_memory_of(plan, &range->to)->kind == SPLI_EXTERNAL_BUFFERS)
        return false;
    const spli_place *host = step->kind == SPLI_STEP_H2D ? &range->from : &range->to;
    const uint32_t side = spli_place_side(&plan->memories, host);
    return side == SPLI_NONE || inputs->bases.bindings->allocations[side].host_kind == SPLI_HOST_PINNED;
}

bool spli_adopt_copy_kernel(const spli_inputs *inputs)
{
    spli_executable *executable = inputs->executable;
    const spl_plan *plan = executable->plan;
    if (executable->copy_kernel || !plan->recipe.one_stream || !executable->has_kernels ||
        executable->busy_gpus != spli_only_gpu(0))
        return false;
    spli_move range;
    for (size_t s = 0; s < plan->steps.count; s++)
        if (suits_kernel(inputs, &plan->steps.at[s], &range))
            return (executable->copy_kernel = spli_gpu_want_copy(executable->gpu)) != NULL;
    return false;
}

bool spli_is_brief_copy(const spli_inputs *inputs, const spli_step *step, spli_move *range)
{
    return inputs->executable->copy_kernel && !inputs->is_recorded && suits_kernel(inputs, step, range);
}
