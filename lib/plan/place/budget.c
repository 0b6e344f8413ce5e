#include "plan/place/budget.h"

#include "base/free_gaps.h"
#include "plan/place/reuse.h"
#include "plan/place/tight.h"

enum { FEW = 8 }; /* live ranges that a kernel may take over from, and edges that are looked through */

/* One try on one GPU. `gaps` counts in units of SPLI_ALIGNMENT. */
typedef struct {
    const spli_placer_input *input;
    const spli_range_events *events;
    spli_placement *placement;
    int64_t budget_bytes;
    spli_gaps gaps;
    int64_t *rooms; /* that each live range has, which may be more than it needs; 0 once it is let go or taken over */
    int64_t held_bytes, most_held_bytes;
    size_t oldest_held;                    /* in `events`: live ranges that closed before this are let go */
    spli_range_event left_by_kernels[FEW]; /* a ring of the latest */
    size_t left_count;
} fitter;

static bool runs_on_sms(const fitter *f, uint32_t v)
{
    return spli_resource_of(f->input->problem, &f->input->dag->nodes[v])->kind == SPLI_SMS;
}

static void hold_back(fitter *f, spli_range_event closing)
{
    f->held_bytes += f->rooms[closing.range];
    const spli_tiled *tiled = f->input->tiled;
    const spli_live_range *range = &tiled->ranges.at[closing.range];
    for (uint32_t i = 0; i < range->count; i++) {
        const spli_access *access = spli_range_access(tiled, range, i);
        if (access->flags & SPLI_CLOSES && !runs_on_sms(f, access->node))
            return;
    }
    f->left_by_kernels[f->left_count++ % FEW] = closing;
}

/* Whether one step on the SMs could not have run beside another in any case. */
static bool must_take_turns(const fitter *f, uint32_t earlier, uint32_t later)
{
    const spli_dag_index *dag = f->input->dag;
    if ((int64_t)dag->nodes[earlier].width + dag->nodes[later].width > f->input->problem->slots)
        return true;
    for (uint32_t i = 0; i < FEW && i < spli_degree(dag->before, later); i++)
        if (dag->before.at[dag->before.first[later] + i] == earlier)
            return true;
    return false;
}

/* The smallest live range that is held back, and whose bytes this one can have at no cost in time; or SPLI_NONE. */
static uint32_t find_to_take_over(const fitter *f, spli_range_event opening)
{
    const spli_live_range *range = &f->input->tiled->ranges.at[opening.range];
    uint32_t found = SPLI_NONE;
    for (size_t i = 0; i < FEW && i < f->left_count && runs_on_sms(f, opening.node); i++) {
        const spli_range_event left = f->left_by_kernels[(f->left_count - 1 - i) % FEW];
        const int64_t room = f->rooms[left.range];
        const bool is_better = room >= spli_range_room(range) && (found == SPLI_NONE || room < f->rooms[found]);
        if (is_better && must_take_turns(f, left.node, opening.node))
            found = left.range;
    }
    return found;
}

static bool let_oldest_go(fitter *f)
{
    const spli_range_event *events = f->events->at;
    while (events[f->oldest_held].opens || !f->rooms[events[f->oldest_held].range])
        f->oldest_held++;
    const uint32_t range = events[f->oldest_held].range;
    const int64_t room = f->rooms[range];
    f->held_bytes -= room;
    f->rooms[range] = 0;
    return spli_gaps_give(&f->gaps, f->placement->at[range] / SPLI_ALIGNMENT, room / SPLI_ALIGNMENT);
}

/* False if that would pass the budget. */
static bool put_at(fitter *f, uint32_t index, int64_t at, int64_t room)
{
    const spli_live_range *range = &f->input->tiled->ranges.at[index];
    const int64_t end = at + spli_range_lead(range) + range->bytes;
    if (end > f->budget_bytes)
        return false;
    f->placement->at[index] = at;
    f->placement->bytes[range->gpu] = spli_max(f->placement->bytes[range->gpu], end);
    f->rooms[index] = room;
    return true;
}

/* Clears the placement's `fits` if there is no gap even with nothing held back. */
static bool find_room(fitter *f, spli_range_event opening)
{
    const uint32_t old = find_to_take_over(f, opening);
    f->placement->may_take_over |= old != SPLI_NONE;
    if (old != SPLI_NONE && f->input->takes_over && put_at(f, opening.range, f->placement->at[old], f->rooms[old])) {
        f->held_bytes -= f->rooms[old];
        f->rooms[old] = 0;
        return true;
    }
    const int64_t room = spli_range_room(&f->input->tiled->ranges.at[opening.range]), units = room / SPLI_ALIGNMENT;
    for (;;) {
        const int64_t unit = f->held_bytes > f->most_held_bytes ? -1 : spli_gaps_first_fit(&f->gaps, units);
        if (unit >= 0 && put_at(f, opening.range, unit * SPLI_ALIGNMENT, room))
            return spli_gaps_take(&f->gaps, unit, units);
        if (!f->held_bytes) {
            f->placement->fits = false;
            return true;
        }
        if (!let_oldest_go(f))
            return false;
    }
}

static bool try_to_fit(fitter *f, int64_t most_held_bytes)
{
    f->most_held_bytes = most_held_bytes;
    f->held_bytes = 0;
    f->oldest_held = f->left_count = 0;
    f->placement->bytes[f->events->gpu] = 0;
    f->placement->fits = true;
    if (!spli_gaps_reset(&f->gaps, spli_divide_up(f->budget_bytes, SPLI_ALIGNMENT)))
        return false;
    for (size_t i = 0; i < f->events->count && f->placement->fits; i++) {
        const spli_range_event next = f->events->at[i];
        if (!next.opens)
            hold_back(f, next);
        else if (!find_room(f, next))
            return false;
    }
    return true;
}

static bool fit(const spli_placer_input *input, const spli_range_events *events, spli_placement *placement)
{
    const int64_t budget_bytes = spli_budget_on(input->problem, events->gpu),
                  spare_bytes = budget_bytes - events->peak_bytes;
    const int64_t most_held[] = {budget_bytes, spare_bytes, spare_bytes / 2, spare_bytes / 4};
    fitter f = {.input = input, .events = events, .placement = placement, .budget_bytes = budget_bytes};
    placement->fits = false;
    f.rooms = spli_allocate(input->tiled->ranges.count, sizeof *f.rooms);
    bool ok = f.rooms != NULL;
    for (size_t i = 0; ok && !placement->fits && i < sizeof most_held / sizeof *most_held; i++)
        ok = try_to_fit(&f, most_held[i]);
    free(f.rooms);
    spli_clear(&f.gaps.branches);
    if (ok && !placement->fits) {
        ok = spli_place_tightly(input->tiled, events, budget_bytes, placement);
        placement->fits = placement->bytes[events->gpu] <= budget_bytes;
    }
    return ok;
}

bool spli_place_in_budget(const spli_placer_input *input, spli_placement *placement)
{
    const spli_problem *problem = input->problem;
    spli_all_events events;
    bool ok = spli_list_events(problem, input->tiled, &placement->list, &events);
    placement->shortage = events.peak;
    placement->fits = ok && events.peak.need_bytes <= problem->budget_bytes;
    for (uint32_t gpu = 0; ok && placement->fits && gpu < problem->gpus; gpu++)
        ok = fit(input, &events.on[gpu], placement);
    if (ok && placement->fits)
        ok = spli_add_reuse_edges(problem, input->tiled, &events, placement);
    free(events.at);
    return ok;
}
