#include "plan/infer/evict.h"

#include <string.h>

#include "base/heap.h"
#include "plan/infer/blocks.h"
#include "plan/infer/sharing.h"

enum { HALF_SLOTS_BESIDE_STAYERS = 4 };

typedef struct {
    int64_t room_bytes;
    uint32_t last_use; /* SPLI_NONE while it takes no room */
    bool has_home, may_evict, lives_on_host;
    bool is_needed, is_written; /* a later task needs what it holds; that has changed since it came */
} unit_state;

typedef struct {
    const spli_program *program;
    const spli_units *units;
    const uint32_t *order;
    spli_eviction eviction;
    bool lends; /* other GPUs take bytes over the peer link */
    uint8_t *fates;
    unit_state *states;
    spli_tally *tally;
    spli_evictions *evictions;
    uint32_t *next_need; /* for each use of a unit: when what that holds is next needed, in `order`; or SPLI_NONE */
    bool *is_for_others; /* for each use: only another GPU needs it then, for the last time */

    /* Of the GPU in hand: */
    int64_t budget_bytes, room_bytes, held_bytes;
    uint32_t *own_tasks; /* so far */
    uint32_t own_count;
    uint32_t offered_tasks; /* so many of those have their uses in the heaps */
    uint32_t position;      /* in `order` */
    spli_keyed *victims;    /* a heap of uses, by next need. One counts only while it is its unit's last */
    spli_keyed *lent;       /* a heap of the uses that are for others, the soonest first */
    uint32_t victim_count, lent_count;
    uint32_t gpu; /* in hand */
} walk;

static inline bool overwrites(const walk *w, uint32_t task, uint32_t index)
{
    const spli_use *use = &w->program->uses.at[index];
    if (use->mode != SPLI_OUT)
        return false;
    const spli_box box = spli_touched_box(w->program, task, use);
    return spli_box_volume(&box) == w->units->at[w->units->unit_of[index]].bytes &&
           !w->program->buffers.at[use->buffer].fixed;
}

/* Going backwards, a task's writes come first. `last_reads` has, for each unit, the last read by another GPU. */
static void tell_sharers(const walk *w, uint32_t position, bool writing, uint32_t *needs, uint32_t *last_reads)
{
    const spli_task *task = &w->program->tasks.at[w->order[position]];
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const uint32_t unit = w->units->unit_of[u];
        const spli_use *use = &w->program->uses.at[u];
        if (unit == SPLI_NONE || !w->units->at[unit].shares_writes || use->mode == (writing ? SPLI_IN : SPLI_OUT))
            continue;
        const spli_box box = spli_touched_box(w->program, w->order[position], use);
        spli_sharers sharers = spli_sharers_of(w->units, unit, box);
        for (uint32_t other; (other = spli_next_sharer(&sharers)) != SPLI_NONE;)
            if (writing && spli_box_covers(&box, &w->units->at[other].box))
                needs[other] = last_reads[other] = SPLI_NONE;
            else if (!writing && w->lends && w->units->at[other].is_written && last_reads[other] == SPLI_NONE)
                last_reads[other] = position;
    }
}

static void note_needs_of_others(const walk *w, uint32_t position, uint32_t *needs, uint32_t *last_reads)
{
    const spli_task *task = &w->program->tasks.at[w->order[position]];
    const uint32_t *unit_of = w->units->unit_of, end = task->first_use + task->use_count;
    for (uint32_t u = task->first_use; u < end; u++) {
        w->is_for_others[u] =
            unit_of[u] != SPLI_NONE && w->next_need[u] == SPLI_NONE && last_reads[unit_of[u]] != SPLI_NONE;
        w->next_need[u] = w->is_for_others[u] ? last_reads[unit_of[u]] : w->next_need[u];
    }
    for (uint32_t u = task->first_use; u < end; u++)
        if (unit_of[u] != SPLI_NONE && overwrites(w, w->order[position], u))
            last_reads[unit_of[u]] = SPLI_NONE;
    tell_sharers(w, position, true, needs, last_reads);
    tell_sharers(w, position, false, needs, last_reads);
}

/* One backward sweep. Nothing needs what a unit holds before a task that only overwrites all of it. */
static bool find_next_needs(walk *w)
{
    const uint32_t *unit_of = w->units->unit_of;
    const size_t count = w->units->count * (w->units->any_is_shared ? 2 : 1);
    uint32_t *needs = spli_allocate(count, sizeof *needs);
    if (!needs)
        return false;
    memset(needs, 0xff, count * sizeof *needs);
    for (uint32_t position = (uint32_t)w->program->tasks.count; position-- > 0;) {
        const spli_task *task = &w->program->tasks.at[w->order[position]];
        const uint32_t end = task->first_use + task->use_count;
        for (uint32_t u = task->first_use; u < end; u++)
            w->next_need[u] = unit_of[u] == SPLI_NONE ? SPLI_NONE : needs[unit_of[u]];
        for (uint32_t u = task->first_use; u < end; u++)
            if (unit_of[u] != SPLI_NONE && needs[unit_of[u]] != position)
                needs[unit_of[u]] = overwrites(w, w->order[position], u) ? SPLI_NONE : position;
        if (w->units->any_is_shared)
            note_needs_of_others(w, position, needs, needs + w->units->count);
    }
    for (size_t unit = 0; unit < w->units->count; unit++) {
        const bool lives_on_host = spli_lives_on_host(&w->program->buffers.at[w->units->at[unit].buffer]);
        w->states[unit] = (unit_state){.last_use = SPLI_NONE,
                                       .lives_on_host = lives_on_host,
                                       .is_needed = lives_on_host && needs[unit] != SPLI_NONE};
    }
    free(needs);
    return true;
}

/* Explicit and fixed buffers stay as long as they are needed. */
static void settle_room(const walk *w, const spli_unit *unit, unit_state *state)
{
    state->has_home = state->may_evict = !w->program->buffers.at[unit->buffer].fixed &&
                                         (state->lives_on_host || (unit->is_scratch && w->eviction.spills));
    const bool must_be_tiled = unit->low % SPLI_ALIGNMENT + unit->bytes > w->budget_bytes && !state->may_evict;
    state->room_bytes = must_be_tiled ? w->budget_bytes / SPLI_TILED_SHARE : spli_unit_room(unit);
}

static int64_t room_if_streamed(const walk *w, uint32_t index)
{
    const spli_use *use = &w->program->uses.at[index];
    const int64_t room = spli_region_room(use);
    return use->each ? spli_min(room, w->budget_bytes / SPLI_TILED_SHARE) : room;
}

/* SPLI_NONE for a use that takes no room in this GPU's arena. */
static uint32_t counted_unit(const walk *w, uint32_t use)
{
    const uint32_t unit = w->units->unit_of[use];
    return unit == SPLI_NONE || w->fates[unit] == SPLI_RESIDES || w->units->at[unit].gpu != w->gpu ? SPLI_NONE : unit;
}

static void count_copy(const walk *w, const unit_state *state)
{
    w->tally->moved_bytes = spli_add_saturated(w->tally->moved_bytes, state->room_bytes);
}

static void write_back(const walk *w, unit_state *state)
{
    if (state->is_written && (state->lives_on_host || state->is_needed))
        count_copy(w, state);
    state->is_written = false;
}

/* A use leads to at most two evictions, and `evictions` has room for them. */
static void evict(walk *w, uint32_t unit)
{
    unit_state *state = &w->states[unit];
    w->held_bytes -= state->last_use == SPLI_NONE ? 0 : state->room_bytes;
    state->last_use = SPLI_NONE;
    write_back(w, state);
    if (state->is_needed && !state->lives_on_host)
        w->fates[unit] = SPLI_SPILLS;
    w->evictions->at[w->evictions->count++] = (spli_keyed){w->position, unit};
}

static void offer_next_task(walk *w)
{
    const spli_task *task = &w->program->tasks.at[w->own_tasks[w->offered_tasks++]];
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const uint32_t unit = counted_unit(w, u), need = w->next_need[u];
        if (unit == SPLI_NONE || w->states[unit].last_use != u)
            continue;
        if (need == SPLI_NONE || w->states[unit].may_evict)
            spli_heap_push(w->victims, &w->victim_count, (spli_keyed){-(int64_t)need, u});
        if (w->is_for_others && w->is_for_others[u])
            spli_heap_push(w->lent, &w->lent_count, (spli_keyed){need, u});
    }
}

/* The other GPUs have read it by now, so it is offered again, as one that nothing needs. */
static void take_back_lent(walk *w)
{
    const uint32_t use = spli_heap_pop(w->lent, &w->lent_count).index;
    unit_state *state = &w->states[w->units->unit_of[use]];
    if (state->last_use != use)
        return;
    state->is_needed = false;
    spli_heap_push(w->victims, &w->victim_count, (spli_keyed){-(int64_t)SPLI_NONE, use});
}

/* Stops early if all that is left belongs to the task. */
static void make_room(walk *w, int64_t streamed_bytes)
{
    while (w->held_bytes > w->room_bytes - streamed_bytes) {
        if (w->lent_count && w->lent[0].key < w->position) {
            take_back_lent(w);
            continue;
        }
        const bool spares_too_many = w->offered_tasks + w->eviction.spared_tasks < w->own_count;
        if (spares_too_many || (!w->victim_count && w->offered_tasks < w->own_count)) {
            offer_next_task(w);
            continue;
        }
        if (!w->victim_count)
            return;
        const uint32_t use = spli_heap_pop(w->victims, &w->victim_count).index;
        if (w->states[w->units->unit_of[use]].last_use == use)
            evict(w, w->units->unit_of[use]);
    }
}

/* Counts the task's units as held, and gives the room that they take together. */
static int64_t hold_units(walk *w, const spli_task *task)
{
    int64_t own_bytes = 0;
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const uint32_t unit = counted_unit(w, u);
        if (unit == SPLI_NONE)
            continue;
        const uint32_t last = w->states[unit].last_use;
        if (last == SPLI_NONE && w->states[unit].is_needed && w->states[unit].has_home)
            count_copy(w, &w->states[unit]);
        if (last == SPLI_NONE)
            w->held_bytes = spli_add_saturated(w->held_bytes, w->states[unit].room_bytes);
        if (last < task->first_use || last > u)
            own_bytes = spli_add_saturated(own_bytes, w->states[unit].room_bytes);
        w->states[unit].last_use = u;
    }
    return own_bytes;
}

/* Evicts the task's units that gain by streaming, and gives the room that their regions take. */
static int64_t evict_streamed(walk *w, const spli_task *task)
{
    int64_t bytes = 0;
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const uint32_t unit = counted_unit(w, u);
        if (unit == SPLI_NONE || !w->states[unit].may_evict)
            continue;
        if (w->eviction.rule == SPLI_KEEP_NOTHING || room_if_streamed(w, u) < w->states[unit].room_bytes) {
            evict(w, unit);
            bytes = spli_min(bytes + room_if_streamed(w, u), w->budget_bytes);
        }
    }
    return bytes;
}

static void count_task(walk *w)
{
    const spli_task *task = &w->program->tasks.at[w->order[w->position]];
    const bool streams = hold_units(w, task) > w->room_bytes || w->eviction.rule == SPLI_KEEP_NOTHING;
    make_room(w, streams ? evict_streamed(w, task) : 0);
    w->tally->overflows |= w->held_bytes > w->budget_bytes;
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const uint32_t unit = counted_unit(w, u);
        if (unit == SPLI_NONE)
            continue;
        w->states[unit].is_needed = w->next_need[u] != SPLI_NONE;
        w->states[unit].is_written |= w->program->uses.at[u].mode != SPLI_IN;
    }
    w->own_tasks[w->own_count++] = w->order[w->position++];
    if (streams)
        (void)evict_streamed(w, task);
}

static bool spread_stayers(const spli_problem *problem, uint32_t gpu, walk *w)
{
    uint8_t *stayers = spli_choose_stayers(problem, w->units, gpu, HALF_SLOTS_BESIDE_STAYERS, w->room_bytes);
    if (!stayers)
        return false;
    for (size_t unit = 0; unit < w->units->count; unit++)
        w->states[unit].may_evict &= stayers[unit] != SPLI_RESIDES;
    free(stayers);
    return true;
}

static int64_t room_in(int64_t arena_bytes, spli_eviction eviction)
{
    const int64_t budget_bytes = spli_max(0, arena_bytes);
    return budget_bytes - budget_bytes / 100 * eviction.reserve_percent;
}

static bool count_gpu(const spli_problem *problem, uint32_t gpu, int64_t arena_bytes, walk *w)
{
    w->budget_bytes = spli_max(0, arena_bytes);
    w->room_bytes = room_in(arena_bytes, w->eviction);
    w->gpu = gpu;
    w->held_bytes = 0;
    w->own_count = w->offered_tasks = w->position = w->victim_count = w->lent_count = 0;
    for (size_t unit = 0; unit < w->units->count; unit++)
        if (w->units->at[unit].gpu == gpu)
            settle_room(w, &w->units->at[unit], &w->states[unit]);
    if (w->eviction.spreads && !spread_stayers(problem, gpu, w))
        return false;
    while (w->position < w->program->tasks.count)
        if (spli_gpu_of_task(w->units, &w->program->tasks.at[w->order[w->position]]) == gpu)
            count_task(w);
        else
            w->position++;
    return true;
}

static bool count_tasks(const spli_problem *problem, const spli_residence *residence, walk *w)
{
    const size_t uses = w->program->uses.count;
    const bool shares = w->units->any_is_shared;
    w->next_need = spli_allocate(uses, sizeof *w->next_need);
    w->states = spli_allocate(w->units->count, sizeof *w->states);
    w->own_tasks = spli_allocate(w->program->tasks.count, sizeof *w->own_tasks);
    w->victims = spli_allocate(shares ? 2 * uses : uses, sizeof *w->victims);
    w->is_for_others = shares ? spli_allocate(uses, sizeof *w->is_for_others) : NULL;
    w->lent = shares ? spli_allocate(uses, sizeof *w->lent) : NULL;
    bool ok = w->next_need && w->states && w->own_tasks && w->victims && (!shares || (w->is_for_others && w->lent)) &&
              spli_reserve(w->evictions, 2 * uses) && find_next_needs(w);
    for (uint32_t gpu = 0; ok && gpu < w->units->gpus; gpu++)
        ok = count_gpu(problem, gpu, residence->arena_bytes[gpu], w);
    for (size_t unit = 0; ok && unit < w->units->count; unit++)
        write_back(w, &w->states[unit]);
    free(w->next_need);
    free(w->states);
    free(w->own_tasks);
    free(w->victims);
    free(w->is_for_others);
    free(w->lent);
    return ok && (w->units->gpus == 1 || spli_sort(w->evictions->at, w->evictions->count));
}

/* Blocks are slow to find, so an order is kept while their room stays the same. */
static bool choose_order(const walk *w, spli_inference *inference)
{
    spli_indices *order = &inference->order;
    int64_t room_bytes = INT64_MAX;
    for (uint32_t gpu = 0; gpu < w->units->gpus; gpu++)
        room_bytes = spli_min(room_bytes, room_in(inference->residence.arena_bytes[gpu], w->eviction));
    const int64_t block_bytes = w->eviction.block_percent ? room_bytes / 100 * w->eviction.block_percent : -1;
    if (order->count && inference->block_bytes == block_bytes)
        return true;
    inference->block_bytes = block_bytes;
    if (!spli_resize(order, w->program->tasks.count))
        return false;
    for (uint32_t t = 0; t < order->count; t++)
        order->at[t] = t;
    if (block_bytes < 0 || spli_order_in_blocks(w->program, w->units, block_bytes, order->at))
        return true;
    order->count = 0;
    return false;
}

bool spli_choose_evictions(const spli_problem *problem, const spli_units *units, spli_eviction eviction,
                           spli_inference *inference)
{
    inference->eviction = eviction;
    inference->has_copies = false;
    inference->tally = (spli_tally){0};
    inference->evictions.count = 0;
    if (!spli_resize(&inference->fates, units->count + 1) ||
        !spli_choose_residents(problem, units, eviction.half_slots, inference->fates.at, &inference->residence))
        return false;
    walk w = {.program = problem->program,
              .units = units,
              .eviction = eviction,
              .lends = spli_possible_route(problem, eviction.route) != SPLI_THROUGH_HOST,
              .fates = inference->fates.at,
              .tally = &inference->tally,
              .evictions = &inference->evictions};
    if (!choose_order(&w, inference))
        return false;
    w.order = inference->order.at;
    return eviction.rule == SPLI_KEEP_ALL || count_tasks(problem, &inference->residence, &w);
}

void spli_inference_free(spli_inference *inference)
{
    spli_clear(&inference->order);
    spli_clear(&inference->fates);
    spli_clear(&inference->evictions);
    spli_clear(&inference->traffic.copies);
    spli_clear(&inference->traffic.owed);
    spli_clear(&inference->traffic.overwritten);
}
