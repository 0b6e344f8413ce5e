#include "plan/infer/units.h"

#include <string.h>

#include "base/sort.h"
#include "graph/overlap.h"
#include "graph/reshape.h"

enum { COMPARISONS_A_REGION = 256 }; /* to tell whether blocks overlap */

/* A use of planned memory. */
typedef struct {
    spli_box box;
    int64_t reach; /* its unit goes at least so far */
    uint32_t side, use;
    bool may_pack, is_tied;
} region;

typedef SPLI_ARRAY(region) regions;

static int by_side_and_box(const void *left, const void *right)
{
    const region *a = left;
    const region *b = right;
    if (a->side != b->side)
        return a->side < b->side ? -1 : 1;
    return spli_compare_boxes(&a->box, &b->box);
}

/* Takes the regions of one task. Those of a buffer in which any is tied all reach to the end of the last. */
static void tie_regions(region *own, size_t count)
{
    qsort(own, count, sizeof *own, by_side_and_box);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool is_tied = false;
        int64_t reach = 0;
        for (; end < count && own[end].side == own[first].side; end++) {
            is_tied |= own[end].is_tied;
            reach = spli_max(reach, own[end].reach);
        }
        for (size_t r = first; is_tied && end - first > 1 && r < end; r++) {
            own[r].reach = reach;
            own[r].may_pack = false;
        }
    }
}

static void note_homes(const spli_program *program, bool counts_copied_from, uint8_t *homes)
{
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++) {
        const uint32_t first = task->kind == SPLI_D2D && !counts_copied_from ? 1 : 0;
        for (uint32_t u = first; u < task->use_count && !task->empty; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            if (!spli_use_on_host(task, u) && spli_box_volume(&use->box))
                homes[use->buffer] = task->gpu;
        }
    }
}

/* A fixed buffer lies where its users are. A device copy may read it from another GPU, so that counts only for a buffer
 * with no other user: the second walk overrules the first. */
static void find_fixed_homes(const spli_program *program, uint8_t *homes)
{
    note_homes(program, true, homes);
    note_homes(program, false, homes);
}

static bool list_regions(const spli_program *program, const uint8_t *homes, const spli_units *units, regions *all)
{
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        const size_t first = all->count;
        bool any_is_tied = false;
        for (uint32_t u = 0; u < task->use_count && !task->empty; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            const spli_box box = spli_touched_box(program, t, use);
            const bool is_at_home = homes && program->buffers.at[use->buffer].fixed;
            const uint8_t gpu = is_at_home ? homes[use->buffer] : spli_gpu_of_task(units, task);
            const region next = {.box = box,
                                 .reach = spli_box_end(&box),
                                 .side = spli_side_on(units, use->buffer, gpu),
                                 .use = task->first_use + u,
                                 .may_pack = use->packed || task->work == SPLI_NONE,
                                 .is_tied = use->depend};
            any_is_tied |= use->depend;
            const bool is_planned = !spli_use_on_host(task, u) && !program->buffers.at[use->buffer].external;
            if (is_planned && spli_box_volume(&next.box) && !spli_push(all, next))
                return false;
        }
        if (any_is_tied && all->count - first > 1)
            tie_regions(all->at + first, all->count - first);
    }
    return true;
}

/* Past the regions that equal the first. */
static const region *next_distinct(const region *first, const region *end)
{
    const region *next = first + 1;
    while (next < end && !memcmp(&next->box, &first->box, sizeof first->box))
        next++;
    return next;
}

/* Leaves `apart` alone unless the regions may be packed, and any two are equal or share no byte. */
static bool are_packed_blocks(const region *first, const region *end, bool *apart)
{
    for (const region *r = first; r < end; r++)
        if (!r->may_pack)
            return true;
    SPLI_ARRAY(spli_box) blocks = {0};
    for (const region *r = first; r < end; r = next_distinct(r, end))
        if (!spli_push(&blocks, r->box)) {
            spli_clear(&blocks);
            return false;
        }
    int64_t allowance = COMPARISONS_A_REGION * (end - first);
    *apart = true;
    for (size_t a = 0; *apart && a < blocks.count; a++)
        for (size_t b = a + 1; *apart && b < blocks.count && spli_spans_meet(&blocks.at[a], &blocks.at[b]); b++)
            *apart = allowance-- > 0 && !spli_boxes_overlap(&blocks.at[a], &blocks.at[b]);
    spli_clear(&blocks);
    return true;
}

static void add_unit(const spli_program *program, const region *first, const region *end, bool packed,
                     spli_units *units)
{
    const spli_buffer *buffer = &program->buffers.at[first->side / units->gpus];
    spli_unit unit = {.low = buffer->fixed ? 0 : first->box.offset,
                      .high = buffer->fixed ? buffer->bytes : 0,
                      .buffer = first->side / units->gpus,
                      .gpu = (uint8_t)(first->side % units->gpus),
                      .is_scratch = buffer->automatic && !spli_lives_on_host(buffer),
                      .first_use = first->use,
                      .use_count = (uint32_t)(end - first),
                      .may_reside = buffer->kept};
    int64_t most_runs = 1, written_to = unit.low;
    for (const region *r = first; r < end; r++) {
        units->unit_of[r->use] = (uint32_t)units->count;
        unit.first_use = (uint32_t)spli_min(unit.first_use, r->use);
        unit.high = spli_max(unit.high, spli_box_end(&r->box));
        const bool writes = program->uses.at[r->use].mode != SPLI_IN;
        unit.is_written |= writes;
        if (writes && spli_box_is_contiguous(&r->box) && r->box.offset <= written_to)
            written_to = spli_max(written_to, spli_box_end(&r->box));
        if (!spli_box_is_contiguous(&r->box) && spli_box_runs(&r->box) > most_runs) {
            most_runs = spli_box_runs(&r->box);
            unit.grid = spli_grid_for(r->box);
        }
    }
    const bool is_first = !units->first_unit[first->side + 1];
    unit.reach = is_first ? unit.high : spli_max(units->at[units->count - 1].reach, unit.high);
    unit.bytes = packed ? spli_box_volume(&first->box) : unit.high - unit.low;
    unit.box = spli_is_packed(&unit) ? first->box : spli_flat_box(unit.low, unit.bytes);
    unit.is_all_written = packed ? unit.is_written : written_to == unit.high;
    units->first_unit[first->side + 1]++;
    units->at[units->count++] = unit;
}

/* The regions of one stretch. */
static bool add_units(const spli_program *program, const region *first, const region *end, spli_units *units)
{
    bool apart = false;
    if (!program->buffers.at[first->side / units->gpus].fixed && !are_packed_blocks(first, end, &apart))
        return false;
    for (const region *next = end; first < end; first = next) {
        next = apart ? next_distinct(first, end) : end;
        add_unit(program, first, next, apart, units);
    }
    return true;
}

static bool sort_by_side(regions *all)
{
    spli_keyed *keys = spli_allocate(all->count, sizeof *keys);
    region *sorted = spli_allocate(all->count, sizeof *sorted);
    for (uint32_t r = 0; keys && r < all->count; r++)
        keys[r] = (spli_keyed){all->at[r].side, r};
    const bool ok = keys && sorted && spli_sort(keys, all->count);
    for (size_t r = 0; ok && r < all->count; r++)
        sorted[r] = all->at[keys[r].index];
    free(keys);
    free(all->at);
    *all = (regions){.at = sorted, .count = all->count, .capacity = all->count};
    return ok;
}

/* Most buffers are only used whole, and so need no more than the first, quick sort. */
static bool sort_regions(regions *all)
{
    if (!sort_by_side(all))
        return false;
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        bool is_sorted = true;
        for (end++; end < all->count && all->at[end].side == all->at[first].side; end++)
            is_sorted &= by_side_and_box(&all->at[end - 1], &all->at[end]) <= 0;
        if (!is_sorted)
            qsort(all->at + first, end - first, sizeof *all->at, by_side_and_box);
    }
    return true;
}

static bool group_regions(const spli_program *program, regions *all, spli_units *units)
{
    units->at = spli_allocate(all->count, sizeof *units->at);
    if (!units->at || !sort_regions(all))
        return false;
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        const uint32_t side = all->at[first].side;
        int64_t reach = program->buffers.at[side / units->gpus].fixed ? INT64_MAX : all->at[first].reach;
        for (; end < all->count && all->at[end].side == side && all->at[end].box.offset < reach; end++)
            reach = spli_max(reach, all->at[end].reach);
        if (!add_units(program, all->at + first, all->at + end, units))
            return false;
    }
    for (size_t side = 0; side < program->buffers.count * units->gpus; side++)
        units->first_unit[side + 1] += units->first_unit[side];
    return true;
}

static void note_host_use(const spli_use *use, uint32_t side, spli_box box, spli_units *units)
{
    const uint32_t end = units->first_unit[side + 1];
    for (uint32_t u = spli_first_unit_past(units, side, box.offset); u < end && units->at[u].low < spli_box_end(&box);
         u++) {
        spli_unit *unit = &units->at[u];
        unit->host_reads |= use->mode != SPLI_OUT;
        unit->host_writes |= use->mode != SPLI_IN;
        const bool is_flat = !unit->grid.pitch && !spli_is_packed(unit) && spli_box_is_contiguous(&box);
        unit->may_reside &= is_flat && (unit->is_all_written || !unit->host_reads);
    }
}

static void note_host_uses(const spli_program *program, spli_units *units)
{
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        for (uint32_t u = 0; u < task->use_count && !task->empty; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            if (!spli_use_on_host(task, u) || !program->buffers.at[use->buffer].kept)
                continue;
            const spli_box box = spli_touched_box(program, t, use);
            for (uint32_t gpu = 0; gpu < units->gpus && spli_box_volume(&box); gpu++)
                note_host_use(use, spli_side_on(units, use->buffer, gpu), box, units);
        }
    }
}

bool spli_find_units(const spli_program *program, uint32_t gpus, spli_units *units)
{
    *units = (spli_units){.gpus = gpus,
                          .first_unit = spli_allocate_zeroed(program->buffers.count * gpus + 1, sizeof(uint32_t)),
                          .unit_of = spli_allocate(program->uses.count, sizeof(uint32_t))};
    if (!units->first_unit || !units->unit_of)
        return false;
    memset(units->unit_of, 0xff, program->uses.count * sizeof *units->unit_of);
    regions all = {0};
    uint8_t *homes = gpus > 1 ? spli_allocate_zeroed(program->buffers.count, sizeof *homes) : NULL;
    if (homes)
        find_fixed_homes(program, homes);
    const bool ok =
        (homes || gpus == 1) && list_regions(program, homes, units, &all) && group_regions(program, &all, units);
    free(homes);
    spli_clear(&all);
    if (ok)
        note_host_uses(program, units);
    return ok;
}

void spli_units_free(spli_units *units)
{
    for (size_t u = 0; units->any_is_shared && u < units->count; u++)
        spli_clear(&units->at[u].unwritten);
    free(units->at);
    free(units->first_unit);
    free(units->unit_of);
}

spli_box spli_box_in_home(const spli_unit *unit, spli_box box, int64_t at)
{
    if (spli_is_packed(unit))
        return spli_compact_box(at, &unit->box);
    box.offset += at - unit->low;
    return box;
}

uint32_t spli_first_unit_past(const spli_units *units, uint32_t side, int64_t offset)
{
    uint32_t low = units->first_unit[side], high = units->first_unit[side + 1];
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (units->at[middle].reach <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
