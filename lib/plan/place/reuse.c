#include "plan/place/reuse.h"

#include "base/compress.h"
#include "base/interval_labels.h"

/* For each spli_join_role, one node for all the steps that open, or close, a live range. SPLI_NONE until it is needed.
 */
typedef struct {
    uint32_t of[2];
} gates;

static unsigned flag_of(spli_join_role role)
{
    return role == SPLI_ENTRY ? SPLI_OPENS : SPLI_CLOSES;
}

/* Most gates are a single step. Finding those in the order of the live ranges, and not of the list, spares the cache.
 */
static uint32_t single_gate(const spli_tiled *tiled, const spli_live_range *range, spli_join_role role)
{
    uint32_t node = SPLI_NONE;
    for (uint32_t i = 0; i < range->count; i++) {
        const spli_access *access = spli_range_access(tiled, range, i);
        if (!(access->flags & flag_of(role)))
            continue;
        if (node != SPLI_NONE)
            return SPLI_NONE;
        node = access->node;
    }
    return node;
}

static bool find_gate(const spli_tiled *tiled, uint32_t index, spli_join_role role, spli_dag *reuse, uint32_t *gate)
{
    if (*gate != SPLI_NONE)
        return true;
    const spli_live_range *range = &tiled->ranges.at[index];
    spli_join_builder join = spli_join_of(reuse, SPLI_EDGE_ARENA, role);
    for (uint32_t i = 0; i < range->count; i++) {
        const spli_access *access = spli_range_access(tiled, range, i);
        if (access->flags & flag_of(role) && !spli_join_add(&join, access->node))
            return false;
    }
    *gate = join.node;
    return true;
}

/* Each live range follows those that last had its bytes. `ends` holds each live range's two ends, compressed. */
static bool follow_previous_owners(const spli_tiled *tiled, const spli_range_events *list, const int64_t *ends,
                                   spli_labels *owners, gates *ways, spli_dag *reuse)
{
    for (size_t i = 0; i < list->count; i++) {
        const uint32_t p = list->at[i].range;
        if (!list->at[i].opens)
            continue;
        if (!spli_labels_relabel(owners, (uint32_t)ends[2 * (size_t)p], (uint32_t)ends[2 * (size_t)p + 1], p))
            return false;
        for (size_t n = 0; n < owners->replaced.count; n++) {
            const uint32_t old = owners->replaced.at[n];
            if (old == SPLI_NONE)
                continue;
            uint32_t *from = &ways[old].of[SPLI_EXIT], *to = &ways[p].of[SPLI_ENTRY];
            if (!find_gate(tiled, old, SPLI_EXIT, reuse, from) || !find_gate(tiled, p, SPLI_ENTRY, reuse, to) ||
                !spli_add_edge(reuse, SPLI_EDGE_ARENA, *from, *to))
                return false;
        }
    }
    return true;
}

bool spli_add_reuse_edges(const spli_problem *problem, const spli_tiled *tiled, const spli_all_events *events,
                          spli_placement *placement)
{
    const size_t count = 2 * tiled->ranges.count;
    spli_coordinates ends = {spli_allocate(count, sizeof *ends.at), count, count};
    spli_labels owners = {0};
    gates *ways = spli_allocate(tiled->ranges.count, sizeof *ways);
    uint32_t cells = 0;
    bool ok = ways && ends.at;
    for (size_t p = 0; ok && p < tiled->ranges.count; p++) {
        ends.at[2 * p] = placement->at[p];
        ends.at[2 * p + 1] = placement->at[p] + spli_range_room(&tiled->ranges.at[p]);
        ways[p].of[SPLI_ENTRY] = single_gate(tiled, &tiled->ranges.at[p], SPLI_ENTRY);
        ways[p].of[SPLI_EXIT] = single_gate(tiled, &tiled->ranges.at[p], SPLI_EXIT);
    }
    ok = ok && spli_compress(&ends, &cells);
    for (uint32_t gpu = 0; ok && gpu < problem->gpus; gpu++)
        ok = spli_labels_reset(&owners, cells) &&
             follow_previous_owners(tiled, &events->on[gpu], ends.at, &owners, ways, &placement->reuse);
    free(ways);
    spli_clear(&ends);
    spli_labels_free(&owners);
    return ok;
}
