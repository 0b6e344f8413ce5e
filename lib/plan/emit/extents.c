#include "plan/emit/extents.h"

static spli_extent extent_at(const spli_place *place, int64_t bytes, int64_t rows, int64_t planes)
{
    return (spli_extent){place->at, place->at + (planes - 1) * place->plane_pitch + (rows - 1) * place->pitch + bytes};
}

spli_extent spli_extent_of_end(const spli_move *move, const spli_place *end)
{
    return extent_at(end, move->bytes, move->rows, move->planes);
}

spli_place *spli_nth_place(const spl_plan *plan, const spli_step *step, uint32_t nth)
{
    if (!spli_step_has_moves(step))
        return &plan->places.at[step->first + nth];
    spli_move *move = &plan->moves.at[step->first + nth / 2];
    return nth % 2 ? &move->to : &move->from;
}

spli_box spli_nth_box(const spl_plan *plan, const spli_step *step, uint32_t nth)
{
    const spli_use *use = &plan->program->uses.at[plan->program->tasks.at[step->task].first_use + nth];
    return spli_use_tile(use, step->first_item, step->items);
}

spli_extent spli_nth_extent(const spl_plan *plan, const spli_step *step, uint32_t nth, uint8_t memory)
{
    const spli_place *place = spli_nth_place(plan, step, nth);
    if (place->buffer == SPLI_NONE || place->memory != memory)
        return (spli_extent){0, 0};
    if (spli_step_has_moves(step))
        return spli_extent_of_end(&plan->moves.at[step->first + nth / 2], place);
    const spli_box box = spli_nth_box(plan, step, nth);
    return extent_at(place, box.bytes, box.rows, box.planes);
}

bool spli_share_source(const spl_plan *plan, const spli_move *move, const spli_move *upload)
{
    if (move->to.memory != upload->to.memory && spli_memory_of(plan, &move->to)->kind == SPLI_ARENA)
        return false;
    return move->from.buffer == upload->from.buffer && move->from.memory == SPLI_IN_HOST &&
           spli_extents_meet(spli_extent_of_end(move, &move->from), spli_extent_of_end(upload, &upload->from));
}

bool spli_uploads_kept_data(const spl_plan *plan, const spli_move *move)
{
    return move->inferred && move->from.memory == SPLI_IN_HOST && spli_memory_of(plan, &move->to)->kind == SPLI_ARENA &&
           plan->program->buffers.at[move->from.buffer].kept;
}

bool spli_is_only_read(const spli_program *program, uint32_t buffer)
{
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++)
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count && !task->empty; u++)
            if (program->uses.at[u].buffer == buffer && program->uses.at[u].mode != SPLI_IN)
                return false;
    return true;
}
