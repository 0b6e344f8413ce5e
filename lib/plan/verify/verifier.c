#include "plan/verify/verifier.h"

#include <inttypes.h>
#include <stdarg.h>

void spli_step_error(const spli_verifier *verifier, uint32_t step, const char *format, ...)
{
    char reason[SPLI_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    const uint32_t task = verifier->plan->steps.at[step].task;
    const spli_label label =
        task < verifier->program->tasks.count ? spli_task_label(verifier->program, task) : (spli_label){"no task"};
    spli_error_set(SPL_INVALID, 0, "the plan is wrong: step %" PRIu32 " of %s %s", step, label.text, reason);
}

spli_area spli_resident_span(const spli_verifier *verifier, size_t entry)
{
    const spli_move *move = &verifier->plan->kept.at[entry].move;
    const spli_area area = spli_placed_area(verifier, &move->to, spli_move_shape(move));
    return spli_range_area(area.offset, spli_area_span(&area, SPLI_AREA_AXES));
}

spli_area spli_allocation_of(const spli_verifier *verifier, const spli_place *place)
{
    const spli_memory *memory = &verifier->plan->memories.at[place->memory];
    if (memory->kind != SPLI_RESIDENT_DATA)
        return spli_range_area(verifier->memory_starts[place->memory], memory->bytes);
    const spli_kept *kept = verifier->plan->kept.at;
    size_t low = 0, high = verifier->resident_count; /* the entries below `low` start at or before the place */
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const spli_place *start = &kept[middle].move.to;
        if (start->memory < place->memory || (start->memory == place->memory && start->at <= place->at))
            low = middle + 1;
        else
            high = middle;
    }
    const bool is_own =
        low && kept[low - 1].move.to.buffer == place->buffer && kept[low - 1].move.to.memory == place->memory;
    return is_own ? spli_resident_span(verifier, low - 1) : spli_range_area(0, 0);
}

bool spli_claim(spli_verifier *verifier, spli_piece_set *claimed, spli_area area)
{
    spli_join_axes(&area, &area);
    spli_piece_search search = {.set = claimed, .area = area, .skipped_origin = SPLI_NONE};
    if (spli_pieces_next(&verifier->forest, &search))
        return false;
    spli_pieces_add(&verifier->forest, claimed, &(spli_piece){.area = area, .origin = SPLI_NONE});
    return true;
}
