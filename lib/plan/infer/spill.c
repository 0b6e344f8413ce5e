#include "plan/infer/spill.h"

#include <string.h>

#include "base/error.h"
#include "base/free_gaps.h"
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
    return spli_fail(SPL_NO_MEMORY,
                     "to fit the budget of %lld bytes, the graph must spill %lld bytes of scratch to pinned host "
                     "memory, over the bound of %lld bytes; raise spill_bytes or the budget, or give scratch buffers "
                     "a host side",
                     (long long)problem->budget_bytes, (long long)for_all_launches(problem, area_bytes),
                     (long long)spli_spill_bound(problem));
}

typedef struct {
    int64_t at; /* in units of SPLI_ALIGNMENT */
    bool is_needed, is_held;
} home;

static int64_t home_size(const spli_unit *unit)
{
    return spli_divide_up(unit->bytes, SPLI_ALIGNMENT);
}

/* Going backwards, marks the copies after which a home is free. Gives the size of all homes side by side. */
static int64_t find_last_copies(const spli_units *units, const uint8_t *fates, const spli_inferred_copies *copies,
                                home *homes, bool *is_last)
{
    int64_t size = 0;
    for (size_t c = copies->count; c-- > 0;) {
        const spli_inferred_copy *copy = &copies->at[c];
        if (fates[copy->unit] != SPLI_SPILLS)
            continue;
        const spli_unit *unit = &units->at[copy->unit];
        is_last[c] = !homes[copy->unit].is_needed;
        homes[copy->unit].is_needed = copy->direction == SPLI_UP || spli_box_volume(&copy->box) < unit->bytes;
        size = spli_min(size + (is_last[c] ? home_size(unit) : 0), INT64_MAX / 4 / SPLI_ALIGNMENT);
    }
    return size;
}

static bool place_copy(const spli_unit *unit, bool is_last, home *own, spli_gaps *gaps, spli_inferred_copy *copy)
{
    if (!own->is_held) {
        own->at = spli_gaps_first_fit(gaps, home_size(unit));
        if (own->at < 0) {
            (void)spli_fail(SPL_NO_MEMORY, "the graph's scratch is too large to spill");
            return false;
        }
        if (!spli_gaps_take(gaps, own->at, home_size(unit)))
            return false;
    }
    copy->spill_at = own->at * SPLI_ALIGNMENT;
    own->is_held = !is_last;
    return !is_last || spli_gaps_give(gaps, own->at, home_size(unit));
}

bool spli_find_homes(const spli_units *units, const uint8_t *fates, spli_inferred_copies *copies, int64_t *area_bytes)
{
    *area_bytes = 0;
    if (!units->count || !memchr(fates, SPLI_SPILLS, units->count))
        return true;
    home *homes = spli_allocate_zeroed(units->count, sizeof *homes);
    bool *is_last = spli_allocate(copies->count, sizeof *is_last);
    spli_gaps gaps = {0};
    bool ok = homes && is_last && spli_gaps_reset(&gaps, 1 + find_last_copies(units, fates, copies, homes, is_last));
    for (size_t c = 0; ok && c < copies->count; c++) {
        spli_inferred_copy *copy = &copies->at[c];
        if (fates[copy->unit] != SPLI_SPILLS)
            continue;
        ok = place_copy(&units->at[copy->unit], is_last[c], &homes[copy->unit], &gaps, copy);
        *area_bytes = spli_max(*area_bytes, copy->spill_at + units->at[copy->unit].bytes);
    }
    free(homes);
    free(is_last);
    spli_clear(&gaps.branches);
    return ok;
}
