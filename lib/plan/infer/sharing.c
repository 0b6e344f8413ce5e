#include "plan/infer/sharing.h"

#include "graph/overlap.h"

enum { MOST_UNWRITTEN = 1024 }; /* cuboids of one unit */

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
        unit->grid = unit->grid.pitch ? unit->grid : other->grid;
        are_twins &= !spli_compare_boxes(&unit->box, &other->box);
        first = (uint32_t)spli_min(first, next);
    }
    unit->first_twin = are_twins ? first : SPLI_NONE;
    if (unit->is_shared && spli_is_packed(unit))
        unit->may_reside &= are_twins && spli_suits_grid(unit->grid, unit->box);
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
    for (uint32_t u = first; u < end && any_is_shared; u++)
        units->at[u].is_scratch = !spli_lives_on_host(buffer);
    units->any_is_shared |= any_is_shared;
}

/* Working memory. */
typedef struct {
    spli_cuboids written, struck;
} lists;

static bool strike_written(spli_unit *unit, spli_box box, lists *own)
{
    if (!unit->may_reside || !unit->unwritten.count)
        return true;
    unit->may_reside = unit->unwritten.count <= MOST_UNWRITTEN && spli_suits_grid(unit->grid, box);
    if (!unit->may_reside)
        return true;
    bool ok = spli_find_cuboids(unit->grid, box, &own->written);
    own->struck.count = 0;
    for (size_t w = 0; ok && w < own->written.count; w++)
        ok = spli_strike_off(&unit->unwritten, &own->written.at[w], &own->struck);
    return ok;
}

static bool strike_writes_of(const spli_program *program, uint32_t index, spli_units *units, lists *own)
{
    const spli_task *task = &program->tasks.at[index];
    bool ok = true;
    for (uint32_t u = 0; ok && u < task->use_count; u++) {
        const spli_use *use = &program->uses.at[task->first_use + u];
        if (!spli_use_writes(task, use) || !program->buffers.at[use->buffer].kept)
            continue;
        spli_sharers all = {
            .units = units, .box = spli_touched_box(program, index, use), .buffer = use->buffer, .own_gpu = SPLI_NONE};
        for (uint32_t next; ok && spli_box_volume(&all.box) && (next = spli_next_sharer(&all)) != SPLI_NONE;)
            ok = strike_written(&units->at[next], all.box, own);
    }
    return ok;
}

static bool find_unwritten(const spli_program *program, spli_units *units)
{
    bool ok = true, is_open = false;
    for (spli_unit *unit = units->at; ok && unit < units->at + units->count; unit++)
        if (unit->is_shared && unit->may_reside && !unit->is_all_written) {
            ok = spli_find_cuboids(unit->grid, unit->box, &unit->unwritten);
            is_open |= unit->shares_writes;
        }
    lists own = {0};
    for (uint32_t t = 0; ok && is_open && t < program->tasks.count; t++)
        ok = strike_writes_of(program, t, units, &own);
    spli_clear(&own.written);
    spli_clear(&own.struck);
    return ok;
}

bool spli_note_sharing(const spli_program *program, spli_units *units)
{
    for (uint32_t b = 0; b < program->buffers.count; b++) {
        const uint32_t first = spli_first_unit_of(units, b), end = spli_first_unit_of(units, b + 1);
        if (first < end && units->at[first].gpu != units->at[end - 1].gpu)
            note_buffer(&program->buffers.at[b], first, end, units);
    }
    if (!find_unwritten(program, units))
        return false;
    for (uint32_t u = 0; u < units->count; u++)
        if (units->at[u].shares_writes)
            give_way(units, u);
    return true;
}
