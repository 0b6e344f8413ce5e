#include "cuda/memory/uses.h"

static void note_touch(const spl_plan *plan, const spli_step *step, bool writes, spli_side_use *side)
{
    side->stream = !side->used || side->stream == step->stream ? step->stream : SPLI_NONE;
    side->used = true;
    side->written |= writes;
    side->gpu_writes |= writes && !spli_stream_is_thread(&plan->streams.at[step->stream]);
    side->crosses_link |= step->kind == SPLI_STEP_H2D || step->kind == SPLI_STEP_D2H;
    side->ties_node |= step->kind != SPLI_STEP_KERNEL && step->method != SPLI_BY_GATHER;
}

spli_side_use *spli_find_side_uses(const spl_plan *plan)
{
    spli_side_use *sides = spli_allocate_zeroed(spli_side_count(plan->program), sizeof *sides);
    for (size_t s = 0; sides && s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        for (uint32_t n = 0; n < spli_side_touch_count(step); n++) {
            const spli_side_touch touch = spli_side_touch_of(plan, step, n);
            if (touch.side != SPLI_NONE)
                note_touch(plan, step, touch.writes, &sides[touch.side]);
        }
    }
    for (size_t k = 0; sides && k < plan->kept.count; k++)
        sides[spli_host_side(plan->kept.at[k].move.from.buffer)].used = true;
    for (size_t o = 0; sides && o < plan->owed.count; o++)
        sides[spli_host_side(plan->owed.at[o].to.buffer)].gpu_writes = true;
    return sides;
}

bool spli_step_is_rebound(const spl_plan *plan, const spli_step *step, const spli_bindings *a, const spli_bindings *b)
{
    for (uint32_t n = 0; n < spli_side_touch_count(step); n++) {
        const uint32_t side = spli_side_touch_of(plan, step, n).side;
        if (side != SPLI_NONE &&
            (a->addresses[side] != b->addresses[side] || a->allocations[side].id != b->allocations[side].id))
            return true;
    }
    return false;
}
