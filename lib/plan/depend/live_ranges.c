#include "plan/depend/live_ranges.h"

#include <string.h>

#include "base/sets.h"
#include "graph/overlap.h"
#include "plan/depend/pack.h"

/* One space. Accesses go by their index in `list`. */
typedef struct {
    spli_tiled *tiled;
    uint32_t *list;
    uint32_t count;
    const spli_cells *cells;
    spli_range_finder *finder;
    bool is_automatic;
} space;

static spli_access *access_of(const space *s, uint32_t i)
{
    return &s->tiled->accesses.at[s->list[i]];
}

/* Where cells are only spans, an access with gaps may leave old bytes in them. It is then tied to all that it meets. */
static bool follow_access(const space *s, uint32_t i)
{
    spli_range_finder *finder = s->finder;
    const spli_access *access = access_of(s, i);
    const bool exact = !s->cells->by_spans || spli_box_is_contiguous(access->box);
    const bool reads = access->flags & SPLI_READS;
    const spli_indices *replaced = &finder->last_access.replaced;
    bool saw_written = false, saw_unwritten = false;
    uint32_t generation = 0;
    for (uint32_t k = s->cells->first.at[i]; k < s->cells->first.at[i + 1]; k++) {
        const spli_interval cells = s->cells->intervals.at[k];
        if (!spli_labels_relabel(&finder->last_access, cells.low, cells.high, i))
            return false;
        for (size_t n = 0; n < replaced->count; n++) {
            const uint32_t earlier = replaced->at[n];
            saw_unwritten |= earlier == SPLI_NONE;
            if (earlier == SPLI_NONE || earlier == i)
                continue;
            saw_written = true;
            generation = (uint32_t)spli_max(generation, finder->generations.at[earlier] + !reads);
            if (reads || !exact)
                spli_sets_join(finder->parents.at, i, earlier);
        }
    }
    finder->generations.at[i] = generation;
    const bool surely_unwritten = exact ? saw_unwritten : !saw_written;
    if (reads && surely_unwritten && !(access->flags & SPLI_CARRIES) && s->list[i] < finder->unwritten_read)
        finder->unwritten_read = s->list[i];
    return true;
}

/* Blocks of an automatic matrix are evicted one by one, so a kernel that takes their pitches must not tie them. */
static bool are_packed_blocks(const space *s, uint32_t low, uint32_t high)
{
    enum { MOST_COMPARED = 8 };
    bool apart = s->is_automatic && high - low <= MOST_COMPARED;
    for (uint32_t i = low; apart && i < high; i++) {
        apart = !(access_of(s, i)->flags & (SPLI_KEEPS_PITCH | SPLI_TIED));
        for (uint32_t j = low; apart && j < i; j++)
            apart = !spli_boxes_overlap(access_of(s, i)->box, access_of(s, j)->box);
    }
    return apart;
}

/* A kernel's regions keep their distance where they overlap, and where one is reached through another. */
static bool join_within_node(const space *s, uint32_t low, uint32_t high)
{
    spli_range_finder *finder = s->finder;
    if (spli_has_moves(s->tiled->dag.nodes.at[access_of(s, low)->node].kind) || are_packed_blocks(s, low, high))
        return true;
    if (!spli_resize(&finder->by_offset, high - low))
        return false;
    spli_keyed *keys = finder->by_offset.at;
    bool tied = false;
    for (uint32_t i = low; i < high; i++) {
        keys[i - low] = (spli_keyed){access_of(s, i)->box->offset, i};
        tied |= (access_of(s, i)->flags & SPLI_TIED) != 0;
    }
    if (!spli_sort(keys, high - low))
        return false;
    int64_t reach = 0;
    for (uint32_t n = 0; n < high - low; n++) {
        spli_access *access = access_of(s, keys[n].index);
        if (n && (tied || access->box->offset < reach))
            spli_sets_join(finder->parents.at, keys[n - 1].index, keys[n].index);
        if (n && tied)
            access->flags |= SPLI_KEEPS_PITCH;
        reach = spli_max(reach, spli_box_end(access->box));
    }
    return true;
}

/* Of accesses `low` up to `high`, follows those that read, or those that do not. */
static bool follow_accesses(const space *s, uint32_t low, uint32_t high, bool reading)
{
    for (uint32_t i = low; i < high; i++) {
        const bool reads = access_of(s, i)->flags & SPLI_READS;
        if (reads == reading && !follow_access(s, i))
            return false;
    }
    return true;
}

static bool follow_data(const space *s)
{
    for (uint32_t low = 0, high = 0; low < s->count; low = high) {
        while (high < s->count && access_of(s, high)->node == access_of(s, low)->node)
            high++;
        /* A node reads before it writes. */
        if (!follow_accesses(s, low, high, true) || !follow_accesses(s, low, high, false))
            return false;
        if (high - low > 1 && !join_within_node(s, low, high))
            return false;
    }
    return true;
}

/* A counting sort, which fills `sets`, `sorted` and `members`. A set's root is its first access. */
static bool sort_by_set(const space *s)
{
    spli_range_finder *finder = s->finder;
    if (!spli_resize(&finder->set_of, s->count) || !spli_resize(&finder->sorted, s->count) ||
        !spli_resize(&finder->members, s->count))
        return false;
    uint32_t *set_of = finder->set_of.at;
    finder->sets.count = 0;
    for (uint32_t i = 0; i < s->count; i++) {
        const uint32_t root = spli_set_of(finder->parents.at, i);
        set_of[i] = root == i ? (uint32_t)finder->sets.count : set_of[root];
        if (root == i && !spli_push(&finder->sets, (spli_interval){0, 0}))
            return false;
        finder->sets.at[set_of[i]].high++;
    }
    uint32_t next = 0;
    for (uint32_t set = 0; set < finder->sets.count; set++) {
        const uint32_t size = finder->sets.at[set].high;
        finder->sets.at[set] = (spli_interval){next, next};
        next += size;
    }
    for (uint32_t i = 0; i < s->count; i++) {
        const uint32_t at = finder->sets.at[set_of[i]].high++;
        finder->sorted.at[at] = i;
        finder->members.at[at] = s->list[i];
    }
    return true;
}

/* Where the space's accesses start in `by_space`. */
static uint32_t start_of(const space *s)
{
    return (uint32_t)(s->list - s->tiled->by_space.at);
}

static bool add_range(const space *s, const spli_buffer *buffer, uint32_t set)
{
    spli_tiled *tiled = s->tiled;
    const spli_interval own = s->finder->sets.at[set];
    const uint32_t *members = s->finder->members.at + own.low;
    spli_live_range range = {
        .first = start_of(s) + own.low, .count = own.high - own.low, .packing = SPLI_NONE, .gpu = buffer->gpu};
    int64_t low = INT64_MAX, high = 0;
    bool has_gaps = false;
    for (uint32_t n = 0; n < range.count; n++) {
        spli_access *access = &tiled->accesses.at[members[n]];
        access->range = (uint32_t)tiled->ranges.count;
        low = spli_min(low, access->box->offset);
        high = spli_max(high, spli_box_end(access->box));
        has_gaps |= !spli_box_is_contiguous(access->box);
    }
    range.low = buffer->fixed ? 0 : low;
    range.bytes = buffer->fixed ? buffer->bytes : high - low;
    if (has_gaps && !buffer->fixed && !spli_pack(tiled, members, &range))
        return false;
    if (has_gaps && range.packing == SPLI_NONE && !spli_push(&s->finder->with_gaps, (spli_keyed){low, set}))
        return false;
    return spli_push(&tiled->ranges, range);
}

static bool add_ranges(const space *s, const spli_buffer *buffer)
{
    if (!sort_by_set(s))
        return false;
    s->finder->with_gaps.count = 0;
    for (uint32_t set = 0; set < s->finder->sets.count; set++)
        if (!add_range(s, buffer, set))
            return false;
    return true;
}

static uint32_t first_access_of(const spli_range_finder *finder, uint32_t set)
{
    return finder->sorted.at[finder->sets.at[set].low];
}

/* Column blocks that keep their pitch would each take the room of the whole matrix. Those of one generation do not
 * overwrite each other, and so share it. `ranges` has one for each set. */
static bool join_interleaved(const space *s, const spli_live_range *ranges, bool *joined)
{
    spli_range_finder *finder = s->finder;
    spli_keyed *keys = finder->with_gaps.at;
    const size_t count = finder->with_gaps.count;
    /* Two stable sorts order them by generation, and within one by offset. */
    if (!spli_sort(keys, count))
        return false;
    for (size_t n = 0; n < count; n++)
        keys[n].key = finder->generations.at[first_access_of(finder, keys[n].index)];
    if (!spli_sort(keys, count))
        return false;
    int64_t reach = 0;
    for (size_t n = 0; n < count; n++) {
        const spli_live_range *range = &ranges[keys[n].index];
        if (n && keys[n].key == keys[n - 1].key && range->low < reach) {
            spli_sets_join(finder->parents.at, first_access_of(finder, keys[n].index),
                           first_access_of(finder, keys[n - 1].index));
            *joined = true;
        } else {
            reach = 0;
        }
        reach = spli_max(reach, range->low + range->bytes);
    }
    return true;
}

/* The usual case: every node uses all of the same bytes, once, and the first only writes them. */
static bool is_simple(const space *s)
{
    const spli_access *first = access_of(s, 0);
    if (s->cells->count != 1 || s->cells->by_spans || !spli_box_is_contiguous(first->box) || first->flags & SPLI_READS)
        return false;
    for (uint32_t i = 1; i < s->count; i++)
        if (access_of(s, i)->node == access_of(s, i - 1)->node)
            return false;
    return true;
}

/* Each access that does not read then starts a live range. */
static bool add_simple_ranges(const space *s, const spli_buffer *buffer)
{
    spli_tiled *tiled = s->tiled;
    const spli_box *box = access_of(s, 0)->box;
    spli_live_range range = {
        .low = box->offset, .bytes = spli_box_volume(box), .packing = SPLI_NONE, .gpu = buffer->gpu};
    for (uint32_t i = 0; i < s->count; i++) {
        spli_access *access = access_of(s, i);
        range.first = start_of(s) + i;
        if (!(access->flags & SPLI_READS) && !spli_push(&tiled->ranges, range))
            return false;
        access->range = (uint32_t)tiled->ranges.count - 1;
        tiled->ranges.at[access->range].count++;
    }
    return true;
}

bool spli_find_live_ranges(const spli_problem *problem, spli_tiled *tiled, uint32_t first, uint32_t count,
                           const spli_cells *cells, spli_range_finder *finder)
{
    uint32_t *list = tiled->by_space.at + first;
    const spli_buffer *buffer = &problem->program->buffers.at[spli_side_buffer(tiled->accesses.at[*list].side)];
    const space s = {tiled, list, count, cells, finder, buffer->automatic};
    unsigned flags = 0;
    for (uint32_t i = 0; i < count; i++)
        flags |= access_of(&s, i)->flags;
    /* Bands will reorder a buffer's tiles in place, and then carry bytes between live ranges that overlap. */
    const bool is_one_range = buffer->fixed || finder->whole_buffers || flags & SPLI_PER_TILE;
    const bool may_interleave = !(flags & SPLI_CARRIES);
    if (!is_one_range && is_simple(&s))
        return add_simple_ranges(&s, buffer);

    if (!spli_resize(&finder->parents, count) || !spli_resize(&finder->generations, count) ||
        !spli_labels_reset(&finder->last_access, cells->count))
        return false;
    spli_sets_reset(finder->parents.at, count);
    if (!follow_data(&s))
        return false;
    if (is_one_range)
        memset(finder->parents.at, 0, count * sizeof *finder->parents.at);

    bool joined = false;
    const size_t ranges_before = tiled->ranges.count, packings_before = tiled->packings.count;
    if (!add_ranges(&s, buffer) || (may_interleave && !join_interleaved(&s, tiled->ranges.at + ranges_before, &joined)))
        return false;
    if (joined) {
        tiled->ranges.count = ranges_before;
        tiled->packings.count = packings_before;
        if (!add_ranges(&s, buffer))
            return false;
    }
    memcpy(s.list, finder->members.at, count * sizeof *s.list);
    return true;
}

void spli_range_finder_free(spli_range_finder *finder)
{
    spli_labels_free(&finder->last_access);
    spli_clear(&finder->parents);
    spli_clear(&finder->generations);
    spli_clear(&finder->sets);
    spli_clear(&finder->set_of);
    spli_clear(&finder->sorted);
    spli_clear(&finder->members);
    spli_clear(&finder->by_offset);
    spli_clear(&finder->with_gaps);
}
