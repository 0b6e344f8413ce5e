#include "plan/infer/sharing.h"

#include "graph/overlap.h"

uint32_t spli_next_sharer(spli_sharers *sharers)
{
    const spli_units *units = sharers->units;
    const int64_t box_end = spli_box_end(&sharers->box);
    for (;;) {
        while (sharers->next < sharers->end && units->at[sharers->next].low < box_end) {
            const spli_box *held = &units->at[sharers->next++].box;
            if (spli_spans_meet(held, &sharers->box) && spli_boxes_overlap(held, &sharers->box))
                return sharers->next - 1;
        }
        sharers->next_gpu += sharers->next_gpu == sharers->own_gpu;
        if (sharers->next_gpu >= units->gpus)
            return SPLI_NONE;
        const uint32_t side = spli_side_on(units, sharers->buffer, sharers->next_gpu++);
        sharers->next = spli_first_unit_past(units, side, sharers->box.offset);
        sharers->end = units->first_unit[side + 1];
    }
}

static bool is_changed(const spli_unit *unit)
{
    return unit->is_written || unit->host_writes;
}

static int64_t extend_written(const spli_unit *unit, int64_t at, int64_t reach)
{
    return unit->written_low <= at ? spli_max(reach, unit->written_high) : reach;
}

/* As a portion's halos are written by its neighbours. */
static bool is_written_between_them(const spli_units *units, uint32_t index)
{
    const spli_unit *unit = &units->at[index];
    int64_t reach = unit->low;
    for (int64_t at = -1; at < reach && reach < unit->high;) {
        at = reach;
        reach = extend_written(unit, at, reach);
        spli_sharers sharers = spli_sharers_of(units, index, spli_flat_box(at, 1));
        for (uint32_t next; (next = spli_next_sharer(&sharers)) != SPLI_NONE;)
            reach = extend_written(&units->at[next], at, reach);
    }
    return reach >= unit->high;
}

/* A unit with no grid takes another's, so that it can take that one's rectangles exactly. A packed unit lies otherwise
 * where it resides, and so can only be copied whole. */
static void compare_with_sharers(spli_units *units, uint32_t index)
{
    spli_unit *unit = &units->at[index];
    spli_sharers sharers = spli_sharers_of(units, index, unit->box);
    bool are_twins = true;
    uint32_t first = index;
    for (uint32_t next; (next = spli_next_sharer(&sharers)) != SPLI_NONE;) {
        const spli_unit *other = &units->at[next];
        unit->is_shared = true;
        unit->shares_writes |= is_changed(unit) || is_changed(other);
        unit->is_all_written |= other->is_all_written && spli_box_covers(&other->box, &unit->box);
        unit->grid = unit->grid.pitch ? unit->grid : other->grid;
        are_twins &= !spli_compare_boxes(&unit->box, &other->box);
        first = (uint32_t)spli_min(first, next);
    }
    unit->first_twin = are_twins ? first : SPLI_NONE;
    if (unit->is_shared && spli_is_packed(unit))
        unit->may_reside &= are_twins && spli_suits_grid(unit->grid, unit->box);
    if (unit->may_reside && unit->shares_writes && !unit->is_all_written)
        unit->may_reside = unit->is_all_written = is_written_between_them(units, index);
}

static bool gains_more(const spli_unit *a, const spli_unit *b)
{
    if (a->is_written != b->is_written)
        return a->is_written;
    return a->use_count != b->use_count ? a->use_count > b->use_count : a->first_use < b->first_use;
}

static bool are_rivals(const spli_unit *a, const spli_unit *b)
{
    return b->may_reside && (spli_box_covers(&a->box, &b->box) || spli_box_covers(&b->box, &a->box));
}

static void give_way(spli_units *units, uint32_t index)
{
    spli_unit *unit = &units->at[index];
    spli_sharers sharers = spli_sharers_of(units, index, unit->box);
    for (uint32_t next; unit->may_reside && (next = spli_next_sharer(&sharers)) != SPLI_NONE;)
        unit->may_reside = !are_rivals(unit, &units->at[next]) || gains_more(unit, &units->at[next]);
}

/* Takes the units of one buffer. */
static void note_buffer(const spli_buffer *buffer, uint32_t first, uint32_t end, spli_units *units)
{
    bool any_is_shared = false;
    for (uint32_t u = first; u < end; u++) {
        compare_with_sharers(units, u);
        any_is_shared |= units->at[u].is_shared;
    }
    for (uint32_t u = first; u < end && any_is_shared; u++) {
        units->at[u].is_scratch = !spli_lives_on_host(buffer);
        if (units->at[u].shares_writes)
            give_way(units, u);
    }
    units->any_is_shared |= any_is_shared;
}

void spli_note_sharing(const spli_program *program, spli_units *units)
{
    for (uint32_t b = 0; b < program->buffers.count; b++) {
        const uint32_t first = spli_first_unit_of(units, b), end = spli_first_unit_of(units, b + 1);
        if (first < end && units->at[first].gpu != units->at[end - 1].gpu)
            note_buffer(&program->buffers.at[b], first, end, units);
    }
}
