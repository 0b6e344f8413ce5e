#include "plan/emit/lower.h"

#include <string.h>

#include "plan/depend/pack.h"

static spli_place place_of(const spli_program *program, const spli_tiled *tiled, const spli_placement *placement,
                           const spli_access *access)
{
    const spli_box *box = access->box;
    const uint32_t buffer = spli_side_buffer(access->side);
    const bool on_host = !spli_is_device_side(access->side);
    if (!box)
        return (spli_place){.buffer = SPLI_NONE, .memory = on_host ? SPLI_IN_HOST : SPLI_IN_ARENA};
    if (access->range == SPLI_NONE) {
        const uint8_t memory = on_host ? SPLI_IN_HOST : spli_external_row(program->buffers.at[buffer].gpu);
        return (spli_place){box->offset, box->pitch, box->plane_pitch, buffer, memory};
    }
    const spli_live_range *range = &tiled->ranges.at[access->range];
    const spli_place within = spli_place_in_range(tiled, range, box);
    const int64_t at = placement->at[access->range] + spli_range_lead(range) + within.at;
    return (spli_place){at, within.pitch, within.plane_pitch, buffer, spli_arena_row(range->gpu)};
}

/* A fill's one access is both `from` and `to`. */
static spli_move move_of(const spli_program *program, const spli_tiled *tiled, const spli_placement *placement,
                         const spli_access *from, const spli_access *to)
{
    spli_move move = {.from = place_of(program, tiled, placement, from),
                      .to = place_of(program, tiled, placement, to),
                      .task = tiled->dag.nodes.at[from->node].task};
    spli_shape_move(&move, from->box, from == to ? NULL : to->box);
    return move;
}

bool spli_lower(const spli_problem *problem, const spli_tiled *tiled, const spli_placement *placement, spl_plan *plan)
{
    const spli_program *program = problem->program;
    plan->memories = problem->hardware.memories;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++)
        plan->memories.at[spli_arena_row(gpu)].bytes = placement->bytes[gpu];
    if (!spli_resize(&plan->places, tiled->place_count) || !spli_resize(&plan->moves, tiled->move_count))
        return false;
    for (uint32_t v = 0; v < tiled->declared_count; v++) {
        const spli_node *node = &tiled->dag.nodes.at[v];
        for (uint32_t i = 0; i < node->count; i++) {
            const spli_access *access = &tiled->accesses.at[tiled->first_access.at[v]];
            if (!spli_has_moves(node->kind))
                plan->places.at[node->first + i] = place_of(program, tiled, placement, access + i);
            else if (node->kind == SPLI_STEP_FILL)
                plan->moves.at[node->first] = move_of(program, tiled, placement, access, access);
            else
                plan->moves.at[node->first + i] =
                    move_of(program, tiled, placement, access + 2 * (size_t)i, access + 2 * (size_t)i + 1);
        }
    }
    return true;
}

spl_plan *spli_copy_lowered(const spli_tiled *tiled, const spl_plan *plan)
{
    spl_plan *copy = spli_allocate_zeroed(1, sizeof *copy);
    if (!copy || !spli_resize(&copy->places, tiled->place_count) || !spli_resize(&copy->moves, tiled->move_count)) {
        spl_plan_destroy(copy);
        return NULL;
    }
    copy->memories = plan->memories;
    copy->memories.at[SPLI_IN_STAGING].bytes = 0;
    if (copy->places.count)
        memcpy(copy->places.at, plan->places.at, copy->places.count * sizeof *copy->places.at);
    if (copy->moves.count)
        memcpy(copy->moves.at, plan->moves.at, copy->moves.count * sizeof *copy->moves.at);
    return copy;
}
