/* Two things would cost too much to follow byte for byte: a region that does not suit its unit's grid, and a unit in
 * very many pieces. Then the unit's debts are paid, and whole regions are copied. That is slower, and never wrong. */
#include "plan/infer/contents.h"

enum { MOST_PIECES = 4096, EARLIER_LAUNCH = SPLI_MAX_TASKS };

typedef struct {
    spli_cuboid cuboid;
    uint32_t owed_by; /* the task that wrote it, or SPLI_NONE if the host has it too */
    bool on_gpu;
} piece;

typedef struct spli_unit_contents {
    SPLI_ARRAY(piece) pieces;
    int64_t copied_bytes[SPLI_DIRECTIONS];
    bool is_inexact;
} unit_contents;

typedef enum { GPU_READS, GPU_WRITES, HOST_READS, HOST_WRITES } access_kind;

static bool is_shared_with_host(const spli_contents *c, uint32_t unit)
{
    return c->fates[unit] == SPLI_RESIDES && (c->units->at[unit].host_reads || c->units->at[unit].host_writes);
}

/* A packed unit lies otherwise in a home of its own, so it goes there whole, though it may be several cuboids. */
static bool list_copy(const spli_contents *c, spli_inferred_copies *list, spli_inferred_copy copy)
{
    const spli_unit *unit = &c->units->at[copy.unit];
    if (c->fates[copy.unit] == SPLI_AS_DECLARED || !spli_is_packed(unit))
        return spli_push(list, copy);
    copy.box = unit->box;
    if (!list->count)
        return spli_push(list, copy);
    const spli_inferred_copy last = list->at[list->count - 1];
    return (last.unit == copy.unit && last.task == copy.task && last.direction == copy.direction) ||
           spli_push(list, copy);
}

static bool add_copy(spli_contents *c, uint32_t unit, spli_direction direction, uint32_t task, spli_box box)
{
    int64_t *bytes = &c->of_units[unit].copied_bytes[direction];
    *bytes = spli_add_saturated(*bytes, spli_box_volume(&box));
    const spli_inferred_copy copy = {.box = box,
                                     .unit = unit,
                                     .task = task == EARLIER_LAUNCH ? c->task : task,
                                     .direction = (uint8_t)direction,
                                     .follows_task = direction == SPLI_DOWN && task != EARLIER_LAUNCH};
    if (c->fates[unit] != SPLI_RESIDES || (is_shared_with_host(c, unit) && c->task != SPLI_NONE))
        return list_copy(c, &c->traffic->copies, copy);
    return direction == SPLI_UP || list_copy(c, &c->traffic->owed, copy);
}

static bool pay(spli_contents *c, uint32_t unit, piece *debt)
{
    const uint32_t writer = debt->owed_by;
    debt->owed_by = SPLI_NONE;
    return writer == SPLI_NONE ||
           add_copy(c, unit, SPLI_DOWN, writer, spli_box_of_cuboid(c->units->at[unit].grid, &debt->cuboid));
}

/* Drops the pieces that say nothing any more. */
static void sweep(unit_contents *own)
{
    size_t kept = 0;
    for (size_t p = 0; p < own->pieces.count; p++)
        if (own->pieces.at[p].on_gpu || own->pieces.at[p].owed_by != SPLI_NONE)
            own->pieces.at[kept++] = own->pieces.at[p];
    own->pieces.count = kept;
}

static bool pay_all(spli_contents *c, uint32_t unit)
{
    unit_contents *own = &c->of_units[unit];
    for (size_t p = 0; p < own->pieces.count; p++)
        if (!pay(c, unit, &own->pieces.at[p]))
            return false;
    sweep(own);
    return true;
}

void spli_contents_evict(spli_contents *contents, uint32_t unit)
{
    unit_contents *own = &contents->of_units[unit];
    for (size_t p = 0; p < own->pieces.count; p++)
        own->pieces.at[p].on_gpu = false;
    sweep(own);
}

static bool is_changed_by(const piece *old, access_kind kind)
{
    if (kind == GPU_READS)
        return !old->on_gpu;
    return kind != HOST_READS || old->owed_by != SPLI_NONE;
}

/* Within the cuboid, a read has the debts paid that it needs, and a write makes all pieces void. */
static bool prepare(spli_contents *c, uint32_t unit, const spli_cuboid *cuboid, access_kind kind)
{
    unit_contents *own = &c->of_units[unit];
    bool changed = false;
    for (size_t p = 0, count = own->pieces.count; p < count; p++) {
        if (!spli_cuboids_meet(&own->pieces.at[p].cuboid, cuboid) || !is_changed_by(&own->pieces.at[p], kind))
            continue;
        changed = true;
        piece inside = own->pieces.at[p];
        const spli_remainder rest = spli_take_out(&inside.cuboid, cuboid);
        for (int r = 0; r < rest.count; r++)
            if (!spli_push(&own->pieces, (piece){rest.at[r], inside.owed_by, inside.on_gpu}))
                return false;
        if (kind == GPU_WRITES || kind == HOST_WRITES)
            inside = (piece){.owed_by = SPLI_NONE};
        if (!pay(c, unit, &inside))
            return false;
        own->pieces.at[p] = inside;
    }
    if (changed)
        sweep(own);
    return true;
}

/* Takes a piece that is on the GPU out of what is missing there. */
static bool strike_off(spli_cuboids *missing, const spli_cuboid *present, bool *any_present)
{
    for (size_t m = missing->count; m-- > 0;) {
        if (!spli_cuboids_meet(&missing->at[m], present))
            continue;
        *any_present = true;
        const spli_remainder rest = spli_take_out(&missing->at[m], present);
        missing->at[m] = missing->at[--missing->count];
        for (int r = 0; r < rest.count; r++)
            if (!spli_push(missing, rest.at[r]))
                return false;
    }
    return true;
}

static bool meets_any(const spli_cuboids *cuboids, const spli_cuboid *other)
{
    for (size_t i = 0; i < cuboids->count; i++)
        if (spli_cuboids_meet(&cuboids->at[i], other))
            return true;
    return false;
}

/* `wanted` has the box's cuboids. If all of it is missing, it goes up as declared, in one copy. */
static bool upload_missing(spli_contents *c, uint32_t unit, uint32_t task, spli_box box)
{
    unit_contents *own = &c->of_units[unit];
    if (!spli_resize(&c->missing, c->wanted.count))
        return false;
    for (size_t w = 0; w < c->wanted.count; w++)
        c->missing.at[w] = c->wanted.at[w];
    bool any_present = false;
    for (size_t p = 0; p < own->pieces.count && c->missing.count; p++) {
        const spli_cuboid *present = &own->pieces.at[p].cuboid;
        if (meets_any(&c->wanted, present) && !strike_off(&c->missing, present, &any_present))
            return false;
    }
    for (size_t m = 0; m < c->missing.count; m++) {
        const spli_box part = spli_box_of_cuboid(c->units->at[unit].grid, &c->missing.at[m]);
        if (!spli_push(&own->pieces, (piece){c->missing.at[m], SPLI_NONE, true}) ||
            (any_present && !add_copy(c, unit, SPLI_UP, task, part)))
            return false;
    }
    return any_present || add_copy(c, unit, SPLI_UP, task, box);
}

/* With no debts, a piece on the GPU equals the host's bytes. A copy of the whole box, either way, keeps that so. */
static bool access_whole(spli_contents *c, uint32_t unit, uint32_t task, spli_box box, access_kind kind)
{
    c->of_units[unit].is_inexact = true;
    if (!pay_all(c, unit))
        return false;
    if (kind == HOST_WRITES)
        spli_contents_evict(c, unit);
    return kind == HOST_READS || kind == HOST_WRITES ||
           add_copy(c, unit, kind == GPU_READS ? SPLI_UP : SPLI_DOWN, task, box);
}

static bool access_unit(spli_contents *c, uint32_t unit, uint32_t task, spli_box box, access_kind kind)
{
    unit_contents *own = &c->of_units[unit];
    const spli_grid grid = c->units->at[unit].grid;
    if (own->pieces.count > MOST_PIECES) {
        own->is_inexact = true;
        if (!pay_all(c, unit))
            return false;
        spli_contents_evict(c, unit);
    }
    if (!spli_suits_grid(grid, box))
        return access_whole(c, unit, task, box, kind);
    if (!spli_find_cuboids(grid, box, &c->wanted))
        return false;
    for (size_t w = 0; w < c->wanted.count; w++)
        if (!prepare(c, unit, &c->wanted.at[w], kind) ||
            (kind == GPU_WRITES && !spli_push(&own->pieces, (piece){c->wanted.at[w], task, true})))
            return false;
    return kind != GPU_READS || upload_missing(c, unit, task, box);
}

static bool write_through(spli_contents *c, uint32_t index, uint32_t task, spli_box box)
{
    const spli_unit *unit = &c->units->at[index];
    const int64_t low = spli_max(unit->low, box.offset), high = spli_min(unit->high, spli_box_end(&box));
    const spli_inferred_copy upload = {
        .box = spli_flat_box(low, high - low), .unit = index, .task = task, .direction = SPLI_UP, .follows_task = true};
    return low >= high || spli_push(&c->traffic->copies, upload);
}

/* The host's regions play no part in making the units, so one may meet several. */
static bool access_on_host(spli_contents *c, uint32_t buffer, uint32_t task, spli_box box, access_kind kind)
{
    const spli_units *units = c->units;
    const int64_t end = spli_box_end(&box);
    for (uint32_t unit = spli_first_unit_past(units, buffer, box.offset);
         unit < units->first_unit[buffer + 1] && units->at[unit].low < end; unit++) {
        if (c->of_units[unit].pieces.count && !access_unit(c, unit, task, box, kind))
            return false;
        if (kind == HOST_WRITES && c->fates[unit] == SPLI_RESIDES && !write_through(c, unit, task, box))
            return false;
    }
    return true;
}

static bool follow_uses(spli_contents *c, uint32_t index, bool writing)
{
    const spli_task *task = &c->program->tasks.at[index];
    for (uint32_t u = 0; u < task->use_count; u++) {
        const spli_use *use = &c->program->uses.at[task->first_use + u];
        const uint32_t unit = c->units->unit_of[task->first_use + u];
        const bool is_followed = spli_lives_on_host(&c->program->buffers.at[use->buffer]) ||
                                 (unit != SPLI_NONE && c->fates[unit] == SPLI_SPILLS);
        if (!is_followed || use->mode == (writing ? SPLI_IN : SPLI_OUT))
            continue;
        const spli_box box = spli_touched_box(c->program, index, use);
        if (!spli_box_volume(&box) || (!writing && unit != SPLI_NONE && is_shared_with_host(c, unit)))
            continue;
        const bool ok = unit == SPLI_NONE
                            ? access_on_host(c, use->buffer, index, box, writing ? HOST_WRITES : HOST_READS)
                            : access_unit(c, unit, index, box, writing ? GPU_WRITES : GPU_READS);
        if (!ok)
            return false;
    }
    return true;
}

/* A task reads before it writes. */
bool spli_contents_follow(spli_contents *contents, uint32_t task)
{
    contents->task = task;
    return contents->program->tasks.at[task].empty ||
           (follow_uses(contents, task, false) && follow_uses(contents, task, true));
}

static bool start_stale(spli_contents *c, uint32_t index)
{
    const spli_unit *unit = &c->units->at[index];
    return spli_find_cuboids(unit->grid, unit->box, &c->wanted) &&
           spli_push(&c->of_units[index].pieces, (piece){c->wanted.at[0], EARLIER_LAUNCH, false});
}

bool spli_contents_start(const spli_program *program, const spli_units *units, const uint8_t *fates,
                         spli_traffic *traffic, spli_contents *contents)
{
    *contents = (spli_contents){.program = program,
                                .units = units,
                                .fates = fates,
                                .traffic = traffic,
                                .of_units = spli_allocate_zeroed(units->count, sizeof(unit_contents))};
    traffic->copies.count = traffic->owed.count = traffic->overwritten.count = 0;
    traffic->exact_bytes = (spli_exact_bytes){0};
    bool ok = contents->of_units != NULL;
    for (uint32_t unit = 0; ok && unit < units->count; unit++)
        ok = fates[unit] != SPLI_RESIDES || !units->at[unit].host_reads || start_stale(contents, unit);
    return ok;
}

static bool finish_unit(spli_contents *c, uint32_t index)
{
    const spli_unit *unit = &c->units->at[index];
    const unit_contents *own = &c->of_units[index];
    if (!pay_all(c, index))
        return false;
    if (own->is_inexact || is_shared_with_host(c, index))
        return true;
    spli_exact_bytes *exact = &c->traffic->exact_bytes;
    int64_t *sums = c->program->buffers.at[unit->buffer].kept ? exact->kept : exact->others;
    for (int way = 0; way < SPLI_DIRECTIONS; way++)
        sums[way] = spli_add_saturated(sums[way], own->copied_bytes[way]);
    const bool is_overwritten = !own->copied_bytes[SPLI_UP] && own->copied_bytes[SPLI_DOWN] == unit->bytes;
    return c->fates[index] != SPLI_RESIDES || !is_overwritten || spli_push(&c->traffic->overwritten, index);
}

bool spli_contents_finish(spli_contents *contents)
{
    contents->task = SPLI_NONE;
    for (uint32_t unit = 0; unit < contents->units->count; unit++)
        if (contents->fates[unit] != SPLI_SPILLS && !finish_unit(contents, unit))
            return false;
    return true;
}

void spli_contents_free(spli_contents *contents)
{
    for (size_t unit = 0; contents->of_units && unit < contents->units->count; unit++)
        spli_clear(&contents->of_units[unit].pieces);
    free(contents->of_units);
    spli_clear(&contents->wanted);
    spli_clear(&contents->missing);
}
