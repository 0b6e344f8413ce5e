#include "plan/infer/spill.h"

#include "base/error.h"
#include "base/free_gaps.h"
#include "base/sort.h"
#include "plan/infer/resident.h"

static int64_t for_all_launches(const spli_problem *problem, int64_t area_bytes)
{
    return spli_multiply_saturated(area_bytes, spli_max(1, (int64_t)problem->options.depth));
}

int64_t spli_spill_bound(const spli_problem *problem)
{
    const size_t given = problem->options.spill_bytes;
    if (given)
        return given > INT64_MAX ? INT64_MAX : (int64_t)given;
    return spli_max(SPLI_USUAL_SPILL_BYTES, spli_shared_budget(problem));
}

bool spli_may_spill(const spli_problem *problem, int64_t area_bytes)
{
    return for_all_launches(problem, area_bytes) <= spli_spill_bound(problem);
}

spl_status spli_fail_spill(const spli_problem *problem, int64_t area_bytes)
{
    if (problem->gpus > 1 && !spli_has_peer_link(problem))
        return spli_fail(SPL_NO_MEMORY,
                         "on GPUs with no link and a budget of %lld bytes each, the graph must spill %lld bytes to "
                         "pinned host memory, over the bound of %lld bytes; raise spill_bytes, or use fewer GPUs",
                         (long long)problem->budget_bytes, (long long)for_all_launches(problem, area_bytes),
                         (long long)spli_spill_bound(problem));
    return spli_fail(SPL_NO_MEMORY,
                     "to fit the budget of %lld bytes, the graph must spill %lld bytes of scratch to pinned host "
                     "memory, over the bound of %lld bytes; raise spill_bytes or the budget, or give scratch buffers "
                     "a host side",
                     (long long)problem->budget_bytes, (long long)for_all_launches(problem, area_bytes),
                     (long long)spli_spill_bound(problem));
}

enum { RESTING_A_GPU = 4 };

typedef struct {
    int64_t at; /* in units of SPLI_ALIGNMENT */
    bool is_needed, is_held;
} home;

typedef struct {
    const spli_units *units;
    const uint8_t *fates;
    spli_inferred_copies *copies;
    spli_units passing; /* of the copies of shared units, which are its uses */
    home *homes;        /* for the units, and then for those */
    bool *is_last;      /* for each copy: its home is free after it */
    spli_gaps gaps;
    SPLI_ARRAY(spli_keyed) given_up; /* the starts of homes, each with the copy that was its last */
    size_t rested;                   /* so many of them are gaps again */
} housing;

/* SPLI_NONE unless the copy is of a shared unit. */
static uint32_t passing_unit(const housing *h, size_t index)
{
    return h->passing.unit_of ? h->passing.unit_of[index] : SPLI_NONE;
}

/* Each copy is taken as a task with one region, which is empty unless it counts. */
static bool find_passing_units(const spli_program *program, housing *h)
{
    spli_program copies = {.buffers = program->buffers};
    bool ok = spli_resize(&copies.tasks, h->copies->count) && spli_resize(&copies.uses, h->copies->count);
    for (uint32_t c = 0; ok && c < h->copies->count; c++) {
        const spli_inferred_copy *copy = &h->copies->at[c];
        const bool counts =
            spli_uses_spill_area(h->fates, copy) && copy->unit != SPLI_NONE && h->units->at[copy->unit].is_shared;
        copies.uses.at[c] = (spli_use){.box = copy->box, .buffer = counts ? h->units->at[copy->unit].buffer : 0};
        copies.tasks.at[c] =
            (spli_task){.first_use = c, .use_count = 1, .work = SPLI_NONE, .kind = SPLI_FILL, .empty = !counts};
    }
    ok = ok && spli_find_units(&copies, 1, &h->passing);
    spli_clear(&copies.tasks);
    spli_clear(&copies.uses);
    return ok;
}

/* NULL for a declared copy, whose bytes have a home just until its second half. */
static const spli_unit *tenant_of(const housing *h, size_t index)
{
    const spli_inferred_copy *copy = &h->copies->at[index];
    if (copy->unit == SPLI_NONE)
        return NULL;
    const uint32_t passing = passing_unit(h, index);
    return passing < h->passing.count ? &h->passing.at[passing] : &h->units->at[copy->unit];
}

static home *home_of(const housing *h, size_t index)
{
    const spli_inferred_copy *copy = &h->copies->at[index];
    if (copy->unit == SPLI_NONE)
        return &h->homes[h->units->count + h->passing.count];
    const uint32_t passing = passing_unit(h, index);
    return &h->homes[passing < h->passing.count ? h->units->count + passing : copy->unit];
}

static int64_t home_bytes(const housing *h, size_t index)
{
    const spli_unit *tenant = tenant_of(h, index);
    return tenant ? tenant->bytes : spli_box_volume(&h->copies->at[index].box);
}

static int64_t home_size(const housing *h, size_t index)
{
    return spli_divide_up(home_bytes(h, index), SPLI_ALIGNMENT);
}

/* Going backwards, marks the copies after which a home is free. Gives the size of all homes side by side. */
static int64_t find_last_copies(const housing *h)
{
    int64_t size = 0;
    for (size_t c = h->copies->count; c-- > 0;) {
        const spli_inferred_copy *copy = &h->copies->at[c];
        if (!spli_uses_spill_area(h->fates, copy))
            continue;
        home *own = home_of(h, c);
        h->is_last[c] = !own->is_needed;
        own->is_needed = copy->direction == SPLI_UP || spli_box_volume(&copy->box) < home_bytes(h, c);
        size = spli_min(size + (h->is_last[c] ? home_size(h, c) : 0), INT64_MAX / 4 / SPLI_ALIGNMENT);
    }
    return size;
}

static bool take_home(housing *h, size_t index, size_t resting, home *own)
{
    for (; h->rested + resting < h->given_up.count; h->rested++) {
        const spli_keyed old = h->given_up.at[h->rested];
        if (!spli_gaps_give(&h->gaps, old.key, home_size(h, old.index)))
            return false;
    }
    own->at = spli_gaps_first_fit(&h->gaps, home_size(h, index));
    if (own->at >= 0)
        return spli_gaps_take(&h->gaps, own->at, home_size(h, index));
    (void)spli_fail(SPL_NO_MEMORY, "the graph's scratch is too large to spill");
    return false;
}

static bool place_copies(housing *h, int64_t size, size_t resting, int64_t *area_bytes)
{
    *area_bytes = 0;
    h->given_up.count = h->rested = 0;
    if (!spli_gaps_reset(&h->gaps, size))
        return false;
    for (uint32_t c = 0; c < h->copies->count; c++) {
        spli_inferred_copy *copy = &h->copies->at[c];
        if (!spli_uses_spill_area(h->fates, copy))
            continue;
        home *own = home_of(h, c);
        if ((!own->is_held && !take_home(h, c, resting, own)) ||
            (h->is_last[c] && !spli_push(&h->given_up, (spli_keyed){own->at, c})))
            return false;
        own->is_held = !h->is_last[c];
        const spli_unit *tenant = tenant_of(h, c);
        copy->is_compact_in_spill = !tenant || spli_is_packed(tenant);
        copy->spill_at = own->at * SPLI_ALIGNMENT + (tenant ? copy->box.offset - tenant->low : 0);
        *area_bytes = spli_max(*area_bytes, own->at * SPLI_ALIGNMENT + home_bytes(h, c));
    }
    return true;
}

static bool house_copies(const spli_problem *problem, housing *h, int64_t *area_bytes)
{
    if (h->units->any_is_shared && !find_passing_units(problem->program, h))
        return false;
    h->homes = spli_allocate_zeroed(h->units->count + h->passing.count + 1, sizeof *h->homes);
    h->is_last = spli_allocate(h->copies->count, sizeof *h->is_last);
    if (!h->homes || !h->is_last)
        return false;
    const int64_t size = 1 + find_last_copies(h);
    const size_t resting = RESTING_A_GPU * ((size_t)h->units->gpus - 1);
    return place_copies(h, size, resting, area_bytes) &&
           (!resting || spli_may_spill(problem, *area_bytes) || place_copies(h, size, 0, area_bytes));
}

bool spli_find_homes(const spli_problem *problem, const spli_units *units, const uint8_t *fates,
                     spli_inferred_copies *copies, int64_t *area_bytes)
{
    *area_bytes = 0;
    size_t first = 0;
    while (first < copies->count && !spli_uses_spill_area(fates, &copies->at[first]))
        first++;
    housing h = {.units = units, .fates = fates, .copies = copies};
    const bool ok = first == copies->count || house_copies(problem, &h, area_bytes);
    spli_units_free(&h.passing);
    free(h.homes);
    free(h.is_last);
    spli_clear(&h.gaps.branches);
    spli_clear(&h.given_up);
    return ok;
}
