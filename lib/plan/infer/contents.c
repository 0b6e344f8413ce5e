/* Two things would cost too much to follow byte for byte: a region that does not suit its unit's grid, and a unit in
 * very many pieces. Then the unit's debts are paid, and whole regions are copied. That is slower, and never wrong. */
#include "plan/infer/contents.h"

#include "plan/infer/sharing.h"

enum { MOST_PIECES = 4096, EARLIER_LAUNCH = SPLI_MAX_TASKS };

typedef spli_holding piece;
typedef spli_unit_contents unit_contents;

/* To a unit, another GPU is like the host. */
typedef enum { GPU_READS, GPU_WRITES, HOST_READS, HOST_WRITES, HEIR_TAKES } access_kind;

/* A resident unit whose GPU has the newest values at all times. */
static bool is_always_current(const spli_contents *c, uint32_t unit)
{
    return c->fates[unit] == SPLI_RESIDES && !c->units->at[unit].shares_writes;
}

/* A resident unit that others use too. Unlike one that is alone, it may need copies within a launch. */
static bool resides_in_company(const spli_contents *c, uint32_t index)
{
    const spli_unit *unit = &c->units->at[index];
    return c->fates[index] == SPLI_RESIDES && (unit->host_reads || unit->host_writes || unit->is_shared);
}

/* A packed unit lies otherwise in a home of its own, so it goes there whole, though it may be several cuboids. Shared
 * scratch has homes that suit its copies. */
static bool goes_whole(const spli_contents *c, uint32_t index)
{
    const spli_unit *unit = &c->units->at[index];
    return (c->fates[index] == SPLI_RESIDES || (c->fates[index] == SPLI_SPILLS && !unit->is_shared)) &&
           spli_is_packed(unit);
}

static bool list_copy(const spli_contents *c, spli_inferred_copies *list, spli_inferred_copy copy)
{
    if (!goes_whole(c, copy.unit))
        return spli_push(list, copy);
    copy.box = c->units->at[copy.unit].box;
    if (!list->count)
        return spli_push(list, copy);
    const spli_inferred_copy last = list->at[list->count - 1];
    return (last.unit == copy.unit && last.task == copy.task && last.direction == copy.direction &&
            last.follows_task == copy.follows_task) ||
           spli_push(list, copy);
}

static spli_inferred_copy copy_for(const spli_contents *c, uint32_t unit, spli_direction direction, uint32_t task,
                                   spli_box box)
{
    return (spli_inferred_copy){.box = box,
                                .unit = unit,
                                .source = SPLI_NONE,
                                .task = task == EARLIER_LAUNCH ? c->task : task,
                                .direction = (uint8_t)direction,
                                .follows_task = direction == SPLI_DOWN ? task != EARLIER_LAUNCH : c->is_ending};
}

static bool add_copy(spli_contents *c, uint32_t unit, spli_direction direction, uint32_t task, spli_box box)
{
    int64_t *bytes = &c->of_units[unit].copied_bytes[direction];
    *bytes = spli_add_saturated(*bytes, spli_box_volume(&box));
    const spli_inferred_copy copy = copy_for(c, unit, direction, task, box);
    if (c->fates[unit] != SPLI_RESIDES || (resides_in_company(c, unit) && c->task != SPLI_NONE))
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

static bool bequeath(spli_contents *c, uint32_t unit, piece *debt)
{
    const spli_box box = spli_box_of_cuboid(c->units->at[unit].grid, &debt->cuboid);
    const spli_inferred_copy download = copy_for(c, c->heir, SPLI_DOWN, debt->owed_by, box);
    debt->owed_by = SPLI_NONE;
    return list_copy(c, &c->traffic->owed, download);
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
    return kind == GPU_WRITES || kind == HOST_WRITES || old->owed_by != SPLI_NONE;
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
            if (!spli_push(&own->pieces, (piece){rest.at[r], inside.owed_by, inside.turns, inside.on_gpu}))
                return false;
        if (kind == GPU_WRITES || kind == HOST_WRITES)
            inside = (piece){.owed_by = SPLI_NONE};
        if (!(kind == HEIR_TAKES ? bequeath : pay)(c, unit, &inside))
            return false;
        own->pieces.at[p] = inside;
    }
    if (changed)
        sweep(own);
    return true;
}

/* With no debts, a piece on the GPU equals the host's bytes. A copy of the whole box, either way, keeps that so. */
static bool access_whole(spli_contents *c, uint32_t unit, uint32_t task, spli_box box, access_kind kind)
{
    c->of_units[unit].is_inexact = true;
    c->wanted.count = 0;
    if (!pay_all(c, unit))
        return false;
    if (kind == HOST_WRITES)
        spli_contents_evict(c, unit);
    return kind != GPU_WRITES || add_copy(c, unit, SPLI_DOWN, task, box);
}

/* All of an access but the copies that bring what it reads. `wanted` gets the box's cuboids, if it suits the grid. */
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
            (kind == GPU_WRITES && !spli_push(&own->pieces, (piece){c->wanted.at[w], task, 0, true})))
            return false;
    return true;
}

static inline bool access_sharers(spli_contents *c, uint32_t unit, uint32_t task, spli_box box, access_kind kind)
{
    if (!c->units->at[unit].shares_writes)
        return true;
    spli_sharers sharers = spli_sharers_of(c->units, unit, box);
    for (uint32_t other; (other = spli_next_sharer(&sharers)) != SPLI_NONE;)
        if (c->of_units[other].pieces.count && (kind != HEIR_TAKES || c->fates[other] != SPLI_RESIDES) &&
            !access_unit(c, other, task, box, kind))
            return false;
    return true;
}

static bool upload(spli_contents *c, uint32_t unit, uint32_t task, spli_box box)
{
    return access_sharers(c, unit, task, box, HOST_READS) && add_copy(c, unit, SPLI_UP, task, box);
}

static bool find_missing(spli_contents *c, uint32_t unit)
{
    const unit_contents *own = &c->of_units[unit];
    if (!spli_resize(&c->missing, c->wanted.count))
        return false;
    for (size_t w = 0; w < c->wanted.count; w++)
        c->missing.at[w] = c->wanted.at[w];
    c->present.count = 0;
    for (size_t p = 0; p < own->pieces.count && c->missing.count; p++) {
        const spli_cuboid *present = &own->pieces.at[p].cuboid;
        if (spli_any_meets(&c->wanted, present) && !spli_strike_off(&c->missing, present, &c->present))
            return false;
    }
    return true;
}

static bool copy_from_peers(spli_contents *c, uint32_t unit, uint32_t task, spli_box box, bool *has_some)
{
    if (!spli_take_from_peers(&c->peers, &(spli_unit_read){unit, box, &c->wanted, &c->missing}))
        return false;
    for (size_t i = 0; i < c->peers.loans.count; i++) {
        spli_inferred_copy copy = copy_for(c, unit, SPLI_UP, task, c->peers.loans.at[i].box);
        copy.source = c->peers.loans.at[i].source;
        *has_some = true;
        if (!list_copy(c, &c->traffic->copies, copy))
            return false;
    }
    return true;
}

/* If all of the box must come from the host, it goes up as declared, in one copy. */
static bool read_on_gpu(spli_contents *c, uint32_t index, uint32_t task, spli_box box)
{
    const spli_unit *unit = &c->units->at[index];
    if (!access_unit(c, index, task, box, GPU_READS))
        return false;
    if (!c->wanted.count)
        return upload(c, index, task, box);
    if (!find_missing(c, index))
        return false;
    bool has_some = c->present.count > 0;
    const bool asks_peers = unit->is_shared && c->missing.count && c->peers.route != SPLI_THROUGH_HOST;
    if (asks_peers && !copy_from_peers(c, index, task, box, &has_some))
        return false;
    for (size_t m = 0; m < c->missing.count; m++)
        if (!spli_push(&c->of_units[index].pieces, (piece){c->missing.at[m], SPLI_NONE, 0, true}) ||
            (has_some && !upload(c, index, task, spli_box_of_cuboid(unit->grid, &c->missing.at[m]))))
            return false;
    return has_some || upload(c, index, task, box);
}

static bool write_on_gpu(spli_contents *c, uint32_t unit, uint32_t task, spli_box box)
{
    return access_sharers(c, unit, task, box, HOST_WRITES) && access_unit(c, unit, task, box, GPU_WRITES);
}

static bool write_through(spli_contents *c, uint32_t index, uint32_t task, spli_box box)
{
    const spli_unit *unit = &c->units->at[index];
    const int64_t low = spli_max(unit->low, box.offset), high = spli_min(unit->high, spli_box_end(&box));
    spli_inferred_copy copy = copy_for(c, index, SPLI_UP, task, spli_flat_box(low, high - low));
    copy.follows_task = true;
    return low >= high || spli_push(&c->traffic->copies, copy);
}

/* The host's regions play no part in making the units, so one may meet several. */
static bool access_on_host(spli_contents *c, uint32_t buffer, uint32_t task, spli_box box, access_kind kind)
{
    const spli_units *units = c->units;
    const int64_t end = spli_box_end(&box);
    for (uint32_t side = spli_side_on(units, buffer, 0); side < spli_side_on(units, buffer + 1, 0); side++)
        for (uint32_t unit = spli_first_unit_past(units, side, box.offset);
             unit < units->first_unit[side + 1] && units->at[unit].low < end; unit++) {
            if (c->of_units[unit].pieces.count && !access_unit(c, unit, task, box, kind))
                return false;
            if (kind == HOST_WRITES && is_always_current(c, unit) && !write_through(c, unit, task, box))
                return false;
        }
    return true;
}

static bool follow_use(spli_contents *c, uint32_t task, uint32_t index, bool writing)
{
    const spli_use *use = &c->program->uses.at[index];
    const uint32_t unit = c->units->unit_of[index];
    const spli_box box = spli_touched_box(c->program, task, use);
    if (!spli_box_volume(&box))
        return true;
    if (unit == SPLI_NONE)
        return access_on_host(c, use->buffer, task, box, writing ? HOST_WRITES : HOST_READS);
    if (writing)
        return write_on_gpu(c, unit, task, box);
    return (is_always_current(c, unit) && resides_in_company(c, unit)) || read_on_gpu(c, unit, task, box);
}

static bool follow_uses(spli_contents *c, uint32_t index, bool writing)
{
    const spli_task *task = &c->program->tasks.at[index];
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const spli_use *use = &c->program->uses.at[u];
        const uint32_t unit = c->units->unit_of[u];
        const bool is_followed = spli_lives_on_host(&c->program->buffers.at[use->buffer]) ||
                                 (unit != SPLI_NONE && c->fates[unit] == SPLI_SPILLS);
        if (is_followed && use->mode != (writing ? SPLI_IN : SPLI_OUT) && !follow_use(c, index, u, writing))
            return false;
    }
    return true;
}

/* With no link, a declared copy out of another GPU's external or fixed buffer goes through the spill area. */
static bool relay_if_needed(spli_contents *c, uint32_t index)
{
    const spli_task *task = &c->program->tasks.at[index];
    if (task->kind != SPLI_D2D || c->has_link || c->units->gpus == 1)
        return true;
    const spli_use *from = &c->program->uses.at[task->first_use];
    const spli_buffer *source = &c->program->buffers.at[from->buffer];
    spli_inferred_copy download = copy_for(c, SPLI_NONE, SPLI_DOWN, index, from->box);
    download.follows_task = false;
    const uint32_t unit = c->units->unit_of[task->first_use];
    const uint8_t gpu = unit == SPLI_NONE ? source->gpu : c->units->at[unit].gpu;
    return gpu == task->gpu || spli_push(&c->traffic->copies, download);
}

/* A task reads before it writes. */
bool spli_contents_follow(spli_contents *contents, uint32_t task)
{
    if (contents->program->tasks.at[task].empty)
        return true;
    contents->task = task;
    return relay_if_needed(contents, task) && follow_uses(contents, task, false) && follow_uses(contents, task, true);
}

/* For a resident unit that others read. They find it stale on the host where the launch writes it. */
static bool start_resident(spli_contents *c, uint32_t index)
{
    const spli_unit *unit = &c->units->at[index];
    unit_contents *own = &c->of_units[index];
    bool ok = spli_find_cuboids(unit->grid, unit->box, &c->wanted);
    c->present.count = 0;
    for (size_t i = 0; ok && i < unit->unwritten.count; i++)
        ok = spli_strike_off(&c->wanted, &unit->unwritten.at[i], &c->present) &&
             spli_push(&own->pieces, (piece){unit->unwritten.at[i], SPLI_NONE, 0, true});
    for (size_t w = 0; ok && w < c->wanted.count; w++)
        ok = spli_push(&own->pieces, (piece){c->wanted.at[w], EARLIER_LAUNCH, 0, unit->is_shared});
    return ok;
}

bool spli_contents_start(const spli_problem *problem, const spli_units *units, const uint8_t *fates,
                         spli_peer_route route, spli_traffic *traffic, spli_contents *contents)
{
    *contents = (spli_contents){.program = problem->program,
                                .units = units,
                                .fates = fates,
                                .traffic = traffic,
                                .has_link = spli_has_peer_link(problem),
                                .of_units = spli_allocate_zeroed(units->count, sizeof(unit_contents))};
    contents->peers = (spli_peers){
        .units = units, .fates = fates, .of_units = contents->of_units, .route = spli_possible_route(problem, route)};
    traffic->copies.count = traffic->owed.count = traffic->overwritten.count = 0;
    traffic->exact_bytes = (spli_exact_bytes){0};
    bool ok = contents->of_units != NULL;
    for (uint32_t unit = 0; ok && unit < units->count; unit++)
        if (fates[unit] == SPLI_RESIDES && (units->at[unit].host_reads || units->at[unit].is_shared))
            ok = start_resident(contents, unit);
    return ok;
}

/* The next launch must find the newest values in it, wherever they were written. */
static bool refresh_resident(spli_contents *c, uint32_t unit)
{
    const spli_box box = c->units->at[unit].box;
    c->heir = unit;
    return read_on_gpu(c, unit, c->task, box) && access_sharers(c, unit, c->task, box, HEIR_TAKES);
}

static bool finish_unit(spli_contents *c, uint32_t index)
{
    const spli_unit *unit = &c->units->at[index];
    const unit_contents *own = &c->of_units[index];
    if (!pay_all(c, index))
        return false;
    if (own->is_inexact || resides_in_company(c, index))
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
    contents->is_ending = true;
    for (uint32_t unit = 0; contents->units->any_is_shared && unit < contents->units->count; unit++)
        if (contents->fates[unit] == SPLI_RESIDES && contents->units->at[unit].shares_writes &&
            !refresh_resident(contents, unit))
            return false;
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
    spli_clear(&contents->present);
    spli_peers_free(&contents->peers);
}
