#include "plan/infer/resident.h"

#include <string.h>

#include "base/sort.h"

enum { MOST_ROUNDS = 4, STREAMED_SHARE = 4, OUTLIER_SHARE = 8 };

typedef struct {
    const spli_problem *problem;
    const spli_units *units;
    uint32_t gpu;
    bool for_one_launch;
    spli_keyed *ranked; /* the units that may be chosen: the most gainful first, and equals by their first use */
    size_t count;
    uint32_t *counted_for; /* for each unit, the task in whose slot it was last counted */
    uint8_t *fates;
    int64_t taken_bytes;
    size_t taken_count;
} chooser;

static int64_t depth_of(const spli_problem *problem)
{
    return spli_max(1, (int64_t)problem->options.depth);
}

int64_t spli_shared_budget(const spli_problem *problem)
{
    return spli_min(spli_multiply_saturated(problem->budget_bytes, depth_of(problem)), INT64_MAX / 4);
}

int64_t spli_arena_budget(const spli_problem *problem, int64_t resident_bytes)
{
    if (!resident_bytes)
        return problem->budget_bytes;
    const int64_t left_bytes = spli_shared_budget(problem) - resident_bytes;
    return left_bytes < 0 ? -1 : left_bytes / depth_of(problem) / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
}

static bool may_be_chosen(const chooser *c, const spli_unit *unit)
{
    if (unit->gpu != c->gpu)
        return false;
    if (!c->for_one_launch)
        return unit->may_reside;
    return unit->use_count > 1 && spli_lives_on_host(&c->problem->program->buffers.at[unit->buffer]);
}

static bool rank(chooser *c)
{
    c->ranked = spli_allocate(c->units->count, sizeof *c->ranked);
    c->counted_for = spli_allocate(c->units->count, sizeof *c->counted_for);
    if (!c->ranked || !c->counted_for)
        return false;
    for (uint32_t u = 0; u < c->units->count; u++)
        if (may_be_chosen(c, &c->units->at[u]))
            c->ranked[c->count++] = (spli_keyed){c->units->at[u].first_use, u};
    if (!spli_sort(c->ranked, c->count))
        return false;
    for (size_t i = 0; i < c->count; i++) {
        const spli_unit *unit = &c->units->at[c->ranked[i].index];
        c->ranked[i].key = 2 * (int64_t)UINT32_MAX - (int64_t)unit->use_count * (1 + unit->is_written);
    }
    return spli_sort(c->ranked, c->count);
}

static int64_t room_at(const chooser *c, size_t i)
{
    return spli_unit_room(&c->units->at[c->ranked[i].index]);
}

static void take_if_it_fits(chooser *c, size_t i, int64_t most_bytes)
{
    uint8_t *fate = &c->fates[c->ranked[i].index];
    if (*fate == SPLI_RESIDES || room_at(c, i) > most_bytes - c->taken_bytes)
        return;
    *fate = SPLI_RESIDES;
    c->taken_bytes += room_at(c, i);
    c->taken_count++;
}

/* The largest room among equals that is no outlier's. Outliers are few, and lie an octave or more above the rest. */
static int64_t usual_room(const chooser *c, size_t first, size_t end)
{
    int64_t limit = INT64_MAX;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        int64_t largest = 0;
        size_t outliers = 0;
        for (size_t i = first; i < end; i++)
            largest = room_at(c, i) <= limit ? spli_max(largest, room_at(c, i)) : largest;
        for (size_t i = first; i < end; i++)
            outliers += room_at(c, i) > largest / 2;
        if (outliers * OUTLIER_SHARE > end - first)
            break;
        limit = largest / 2;
    }
    return limit;
}

static int64_t room_if_left(const chooser *c, size_t i)
{
    return c->fates[c->ranked[i].index] == SPLI_RESIDES ? 0 : room_at(c, i);
}

/* As a line is drawn on a grid: a unit is taken whenever those taken so far are not ahead of their share. */
static void spread(chooser *c, size_t first, size_t end, int64_t most_bytes)
{
    const int64_t before_bytes = c->taken_bytes, free_bytes = most_bytes - before_bytes;
    int64_t all_bytes = 0, least_bytes = INT64_MAX;
    for (size_t i = first; i < end; i++) {
        all_bytes = spli_add_saturated(all_bytes, room_if_left(c, i));
        least_bytes = spli_min(least_bytes, room_at(c, i));
    }
    const double usable_bytes = (double)(free_bytes - free_bytes % least_bytes);
    double passed_bytes = 0;
    for (size_t i = first; i < end && all_bytes > free_bytes; i++) {
        passed_bytes += (double)room_if_left(c, i);
        if ((double)(c->taken_bytes - before_bytes) + 0.5 < passed_bytes * usable_bytes / (double)all_bytes)
            take_if_it_fits(c, i, most_bytes);
    }
    for (size_t i = first; i < end; i++)
        take_if_it_fits(c, i, most_bytes);
}

static void take_up_to(chooser *c, int64_t most_bytes)
{
    for (size_t i = 0; i < c->count; i++)
        c->fates[c->ranked[i].index] = SPLI_AS_DECLARED;
    c->taken_bytes = 0;
    c->taken_count = 0;
    for (size_t first = 0, end = 0; first < c->count && most_bytes > 0; first = end) {
        while (end < c->count && c->ranked[end].key == c->ranked[first].key)
            end++;
        const int64_t usual_bytes = usual_room(c, first, end);
        for (size_t i = first; i < end; i++)
            if (room_at(c, i) > usual_bytes)
                take_if_it_fits(c, i, most_bytes);
        spread(c, first, end, most_bytes);
    }
}

/* A unit that takes much of the budget can be streamed, and a task then needs only its own region of that. */
static int64_t room_in_slot(const chooser *c, const spli_use *use, const spli_unit *unit)
{
    const spli_buffer *buffer = &c->problem->program->buffers.at[unit->buffer];
    const int64_t room_bytes = spli_unit_room(unit);
    const bool may_stream = spli_lives_on_host(buffer) && !buffer->fixed && !use->depend;
    const bool is_streamed = may_stream && room_bytes > c->problem->budget_bytes / STREAMED_SHARE;
    return is_streamed ? spli_min(room_bytes, spli_region_room(use)) : room_bytes;
}

static int64_t slot_bytes(const chooser *c)
{
    const spli_program *program = c->problem->program;
    const int64_t tiles_bytes = c->problem->budget_bytes / SPLI_TILED_SHARE / 2;
    int64_t most_bytes = 0;
    memset(c->counted_for, 0xff, c->units->count * sizeof *c->counted_for);
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (spli_gpu_of_task(c->units, task) != c->gpu)
            continue;
        int64_t whole_bytes = 0, tiled_bytes = 0;
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
            const uint32_t unit = c->units->unit_of[u];
            if (unit == SPLI_NONE || c->fates[unit] == SPLI_RESIDES || c->counted_for[unit] == t ||
                c->units->at[unit].gpu != c->gpu)
                continue;
            c->counted_for[unit] = t;
            int64_t *bytes = program->uses.at[u].each ? &tiled_bytes : &whole_bytes;
            *bytes = spli_add_saturated(*bytes, room_in_slot(c, &program->uses.at[u], &c->units->at[unit]));
        }
        most_bytes = spli_max(most_bytes, spli_add_saturated(whole_bytes, spli_min(tiled_bytes, tiles_bytes)));
    }
    return most_bytes;
}

/* The slot depends on the choice, and the choice on the slot. Starting from none, it only grows. */
static int64_t leave_slots(chooser *c, uint8_t half_slots, int64_t budget_bytes, int64_t arenas)
{
    int64_t slot = 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const int64_t arena_bytes = spli_round_up(spli_multiply_saturated(slot, half_slots) / 2, SPLI_ALIGNMENT);
        take_up_to(c, budget_bytes - spli_multiply_saturated(arena_bytes, arenas));
        const int64_t needed = slot_bytes(c);
        if (needed <= slot)
            return needed;
        slot = needed;
    }
    return slot;
}

static bool choose_on_gpu(chooser *c, uint8_t half_slots, spli_residence *residence)
{
    const spli_problem *problem = c->problem;
    const bool ok = rank(c);
    int64_t slot = 0;
    if (ok && half_slots != SPLI_ALL_RESIDENT && half_slots != SPLI_NONE_RESIDENT) {
        slot = leave_slots(c, half_slots, spli_shared_budget(problem), depth_of(problem));
    } else if (ok) {
        take_up_to(c, half_slots == SPLI_ALL_RESIDENT ? INT64_MAX / 2 : 0);
        slot = c->taken_count ? slot_bytes(c) : 0;
    }
    const int64_t arena_bytes = spli_arena_budget(problem, c->taken_bytes);
    residence->resident_bytes[c->gpu] = c->taken_bytes;
    residence->arena_bytes[c->gpu] = arena_bytes;
    residence->most_bytes = spli_max(residence->most_bytes, c->taken_bytes);
    residence->fits &= arena_bytes >= 0;
    residence->leaves_a_slot &= arena_bytes >= slot;
    free(c->ranked);
    free(c->counted_for);
    return ok;
}

bool spli_choose_residents(const spli_problem *problem, const spli_units *units, uint8_t half_slots, uint8_t *fates,
                           spli_residence *residence)
{
    *residence = (spli_residence){.fits = true, .leaves_a_slot = true};
    for (size_t u = 0; u < units->count; u++)
        fates[u] = units->at[u].is_shared && units->at[u].is_scratch ? SPLI_SPILLS : SPLI_AS_DECLARED;
    bool ok = true;
    for (uint32_t gpu = 0; ok && gpu < units->gpus; gpu++)
        ok = choose_on_gpu(&(chooser){.problem = problem, .units = units, .gpu = gpu, .fates = fates}, half_slots,
                           residence);
    return ok;
}

uint8_t *spli_choose_stayers(const spli_problem *problem, const spli_units *units, uint32_t gpu, uint8_t half_slots,
                             int64_t room_bytes)
{
    chooser c = {.problem = problem,
                 .units = units,
                 .gpu = gpu,
                 .for_one_launch = true,
                 .fates = spli_allocate_zeroed(units->count, 1)};
    const bool ok = c.fates && rank(&c);
    if (ok)
        (void)leave_slots(&c, half_slots, room_bytes, 1);
    else
        free(c.fates);
    free(c.ranked);
    free(c.counted_for);
    return ok ? c.fates : NULL;
}
