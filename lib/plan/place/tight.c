#include "plan/place/tight.h"

#include "base/free_gaps.h"
#include "base/random.h"
#include "base/sort.h"

enum {
    MOST_TRIES = 48,
    NEAR_MISS = 32,      /* while the best try is less than this fraction over a budget that the peak allows, */
    NEAR_MISS_TRIES = 8, /* ... there are so many times as many */
    PAIRS_IN_ALL_TRIES = 1 << 17,
    PAIRS_A_RANGE = 32, /* with no more than so many, even a large graph gets one try */
};

static int64_t end_of(const spli_live_range *range, int64_t at)
{
    return at + spli_range_lead(range) + range->bytes;
}

/* Its `bytes` become INT64_MAX if `room` is too small. */
static bool fit_first_within(const spli_tiled *tiled, const spli_range_events *events, int64_t room,
                             spli_placement *placement)
{
    spli_gaps gaps = {0};
    bool ok = spli_gaps_reset(&gaps, room / SPLI_ALIGNMENT + 1);
    placement->bytes[events->gpu] = 0;
    for (size_t i = 0; ok && i < events->count; i++) {
        const spli_live_range *range = &tiled->ranges.at[events->at[i].range];
        const int64_t units = spli_range_room(range) / SPLI_ALIGNMENT;
        int64_t *at = &placement->at[events->at[i].range];
        if (!events->at[i].opens) {
            ok = spli_gaps_give(&gaps, *at / SPLI_ALIGNMENT, units);
            continue;
        }
        const int64_t unit = spli_gaps_first_fit(&gaps, units);
        if (unit < 0) {
            placement->bytes[events->gpu] = INT64_MAX;
            break;
        }
        *at = unit * SPLI_ALIGNMENT;
        placement->bytes[events->gpu] = spli_max(placement->bytes[events->gpu], end_of(range, *at));
        ok = spli_gaps_take(&gaps, unit, units);
    }
    spli_clear(&gaps.branches);
    return ok;
}

/* The room does not sway the offsets, but each bit of it costs time. */
static bool place_by_first_fit(const spli_tiled *tiled, const spli_range_events *events, spli_placement *placement)
{
    const int64_t most_room = INT64_MAX / 2, likely_room = 2 * spli_min(events->peak_room, most_room / 2);
    if (!fit_first_within(tiled, events, likely_room, placement))
        return false;
    return placement->bytes[events->gpu] != INT64_MAX || fit_first_within(tiled, events, most_room, placement);
}

/* Of live ranges that are live together. */
static size_t count_pairs(const spli_range_events *events)
{
    size_t pairs = 0, live = 0;
    for (size_t i = 0; i < events->count; i++) {
        pairs += events->at[i].opens ? live : 0;
        live = events->at[i].opens ? live + 1 : live - 1;
    }
    return pairs;
}

typedef struct {
    const spli_tiled *tiled;
    size_t count;          /* of live ranges on this GPU */
    spli_adjacency beside; /* for each, those that are live together with it */
    spli_keyed *queue;
    spli_keyed *placed; /* those beside the one in hand that have an offset, by that offset */
    int64_t *at;        /* in this try; -1 until it is placed */
} packer;

/* Notes the pair both ways. With no `at` yet it only counts, as the first half of a counting sort. */
static void note_pair(const spli_adjacency *beside, uint32_t a, uint32_t b)
{
    if (beside->at) {
        beside->at[beside->first[a + 1]++] = b;
        beside->at[beside->first[b + 1]++] = a;
    } else {
        beside->first[a + 2]++;
        beside->first[b + 2]++;
    }
}

static void note_pairs(const spli_range_events *events, spli_adjacency beside, spli_keyed *live)
{
    size_t count = 0;
    for (size_t i = 0; i < events->count; i++) {
        const uint32_t range = events->at[i].range;
        if (events->at[i].opens) {
            for (size_t n = 0; n < count; n++)
                note_pair(&beside, range, live[n].index);
            live[count++].index = range;
            continue;
        }
        size_t n = 0;
        while (live[n].index != range)
            n++;
        live[n] = live[--count];
    }
}

static bool find_lowest_offset(packer *p, uint32_t range)
{
    size_t count = 0;
    for (uint32_t e = p->beside.first[range]; e < p->beside.first[range + 1]; e++)
        if (p->at[p->beside.at[e]] >= 0)
            p->placed[count++] = (spli_keyed){p->at[p->beside.at[e]], p->beside.at[e]};
    if (!spli_sort(p->placed, count))
        return false;
    const spli_live_range *ranges = p->tiled->ranges.at;
    int64_t at = 0;
    for (size_t n = 0; n < count && p->placed[n].key < at + spli_range_room(&ranges[range]); n++)
        at = spli_max(at, p->placed[n].key + spli_range_room(&ranges[p->placed[n].index]));
    p->at[range] = at;
    return true;
}

/* In the order of the queue's keys. It replaces the placement if it is smaller. */
static bool try_queue(packer *p, const spli_range_events *events, spli_placement *placement)
{
    if (!spli_sort(p->queue, p->count))
        return false;
    for (size_t i = 0; i < p->count; i++)
        p->at[p->queue[i].index] = -1;
    int64_t bytes = 0;
    for (size_t i = 0; i < p->count; i++) {
        const uint32_t range = p->queue[i].index;
        if (!find_lowest_offset(p, range))
            return false;
        bytes = spli_max(bytes, end_of(&p->tiled->ranges.at[range], p->at[range]));
        if (bytes > INT64_MAX / 2)
            return true;
    }
    if (bytes < placement->bytes[events->gpu]) {
        placement->bytes[events->gpu] = bytes;
        for (size_t i = 0; i < p->count; i++)
            placement->at[p->queue[i].index] = p->at[p->queue[i].index];
    }
    return true;
}

static void promote_those_above(packer *p, int64_t goal_bytes, uint64_t *seed)
{
    for (uint32_t i = 0; i < p->count; i++) {
        const uint32_t range = p->queue[i].index;
        const bool is_above = end_of(&p->tiled->ranges.at[range], p->at[range]) > goal_bytes;
        p->queue[i].key = is_above ? 2 * (int64_t)spli_random_below(seed, i + 1) : 2 * (int64_t)i + 1;
    }
}

static bool try_queues(packer *p, const spli_range_events *events, size_t tries, size_t near_miss_tries,
                       int64_t enough_bytes, spli_placement *placement)
{
    note_pairs(events, (spli_adjacency){.first = p->beside.first}, p->placed);
    for (size_t r = 2; r < p->tiled->ranges.count + 2; r++)
        p->beside.first[r] += p->beside.first[r - 1];
    note_pairs(events, p->beside, p->placed);

    for (size_t i = 0, queued = 0; i < events->count; i++) {
        const uint32_t range = events->at[i].range;
        if (events->at[i].opens)
            p->queue[queued++] = (spli_keyed){-spli_range_room(&p->tiled->ranges.at[range]), range};
    }
    uint64_t seed = 1;
    for (size_t tried = 0; tried < near_miss_tries && placement->bytes[events->gpu] > enough_bytes; tried++) {
        if (tried >= tries && placement->bytes[events->gpu] - placement->bytes[events->gpu] / NEAR_MISS > enough_bytes)
            break;
        if (!try_queue(p, events, placement))
            return false;
        promote_those_above(p, spli_min(events->peak_room, placement->bytes[events->gpu] - 1), &seed);
    }
    return true;
}

bool spli_place_tightly(const spli_tiled *tiled, const spli_range_events *events, int64_t enough_bytes,
                        spli_placement *placement)
{
    /* The highest live range need not fill its last aligned unit. Only a budget within that unit gains from this. */
    const bool may_fit = enough_bytes > events->peak_room - SPLI_ALIGNMENT;
    if (!may_fit)
        enough_bytes = events->peak_room;
    if (!place_by_first_fit(tiled, events, placement))
        return false;
    const size_t count = events->count / 2, pairs = count_pairs(events);
    const bool is_too_crowded = pairs > PAIRS_IN_ALL_TRIES + PAIRS_A_RANGE * count || pairs > INT32_MAX;
    if (placement->bytes[events->gpu] <= enough_bytes || is_too_crowded)
        return true;

    packer p = {.tiled = tiled,
                .count = count,
                .beside.first = spli_allocate_zeroed(tiled->ranges.count + 2, sizeof *p.beside.first),
                .beside.at = spli_allocate(2 * pairs, sizeof *p.beside.at),
                .queue = spli_allocate(count, sizeof *p.queue),
                .placed = spli_allocate(count, sizeof *p.placed),
                .at = spli_allocate(tiled->ranges.count, sizeof *p.at)};
    /* A sample stands for a large graph, and must not pack better than that would. */
    const size_t further = tiled->is_sample ? 0 : PAIRS_IN_ALL_TRIES / (pairs + count + 1);
    const size_t tries = (size_t)spli_min(1 + (int64_t)further, MOST_TRIES);
    const size_t near_miss_tries = may_fit && further ? NEAR_MISS_TRIES * tries : tries;
    const bool ok = p.beside.first && p.beside.at && p.queue && p.placed && p.at &&
                    try_queues(&p, events, tries, near_miss_tries, enough_bytes, placement);
    free(p.beside.first);
    free(p.beside.at);
    free(p.queue);
    free(p.placed);
    free(p.at);
    return ok;
}
