#include "plan/tile/partners.h"

#include <string.h>

enum {
    NEARBY_USES = 8,      /* how far a transfer looks for its partner */
    NEARBY_TASKS = 8,     /* ... and an upload for the download of its bytes */
    SLIVER = 64,          /* a region of less than this fraction of the transfer gives way to a larger one over it */
    EDGE = 4,             /* a copy of less than this fraction of a region moves only its edge */
    MOST_MISSES = 64,     /* in a row: further loops over the share that was found last */
    FURTHER_A_REGION = 4, /* or n transfers of one buffer and m loops on its slices would make n times m steps */
};

static bool sort_uses(spli_tiled_uses *uses)
{
    const size_t count = uses->count;
    spli_keyed *keys = spli_allocate(count, sizeof *keys);
    spli_tiled_use *unsorted = spli_allocate(count, sizeof *unsorted);
    bool ok = keys && unsorted;
    for (uint32_t i = 0; ok && i < count; i++) {
        unsorted[i] = uses->at[i];
        keys[i] = (spli_keyed){(int64_t)unsorted[i].side << 32 | unsorted[i].position, i};
    }
    ok = ok && spli_sort(keys, count);
    for (size_t i = 0; ok && i < count; i++)
        uses->at[i] = unsorted[keys[i].index];
    free(keys);
    free(unsorted);
    return ok;
}

/* The index of the first tiled use that does not sort before this side and position. */
static size_t lower_bound(const spli_tiled_uses *uses, uint32_t side, uint32_t position)
{
    size_t low = 0, high = uses->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const spli_tiled_use *other = &uses->at[middle];
        if (other->side < side || (other->side == side && other->position < position))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const spli_tiled_use *nearest(const spli_program *program, const spli_tiled_uses *uses, const spli_task *copy,
                                     uint32_t end, bool after)
{
    const uint32_t side = spli_side_of_use(program, copy, end);
    const uint32_t own = copy->first_use + end;
    const size_t next = lower_bound(uses, side, own);
    const size_t candidates = after ? uses->count - next : next;
    const spli_box *box = &program->uses.at[own].box, *sliver = NULL;
    const spli_tiled_use *found = NULL;
    for (size_t i = 0; i < candidates && i < NEARBY_USES; i++) {
        const spli_tiled_use *other = &uses->at[after ? next + i : next - 1 - i];
        const spli_box *region = &program->uses.at[other->use].box;
        if (other->side != side || !spli_spans_meet(region, box))
            continue;
        /* Such as a boundary that a loop of its own sets. */
        const bool is_sliver = spli_box_span(region) < spli_box_span(box) / SLIVER;
        if (!is_sliver && (!sliver || spli_spans_meet(region, sliver)))
            return other;
        if (!found) {
            found = other;
            sliver = region;
        }
    }
    return found;
}

const spli_tiled_use *spli_tiled_use_before(const spli_program *program, const spli_tiled_uses *uses,
                                            const spli_task *copy, uint32_t end)
{
    return nearest(program, uses, copy, end, false);
}

const spli_tiled_use *spli_tiled_use_after(const spli_program *program, const spli_tiled_uses *uses,
                                           const spli_task *copy, uint32_t end)
{
    return nearest(program, uses, copy, end, true);
}

const spli_tiled_use *spli_partner_of(const spli_program *program, const spli_tiled_uses *uses, uint32_t task,
                                      uint32_t *end)
{
    const spli_task *copy = &program->tasks.at[task];
    if (!uses->count || copy->empty)
        return NULL;
    const uint32_t source = 0, target = copy->use_count - 1;
    const spli_tiled_use *consumer = spli_tiled_use_after(program, uses, copy, target);
    const spli_tiled_use *producer =
        copy->kind == SPLI_FILL ? NULL : spli_tiled_use_before(program, uses, copy, source);
    if (!consumer && !producer && copy->kind == SPLI_D2D) {
        *end = source; /* a snapshot, taken before a loop runs over its source */
        return spli_tiled_use_after(program, uses, copy, source);
    }
    /* The device side comes first, since its cut decides how memory can be reused. */
    const bool follows_producer = producer && (!consumer || copy->kind == SPLI_D2H);
    *end = follows_producer ? source : target;
    return follows_producer ? producer : consumer;
}

const spli_task *spli_first_leg(const spli_program *program, const spli_task *copy)
{
    const spli_use *source = &program->uses.at[copy->first_use];
    for (int64_t back = 1; copy->kind == SPLI_H2D && back <= spli_min(NEARBY_TASKS, copy - program->tasks.at); back++) {
        const spli_task *other = copy - back;
        if (other->kind != SPLI_D2H || other->gpu == copy->gpu)
            continue;
        const spli_use *target = &program->uses.at[other->first_use + 1];
        if (target->buffer == source->buffer && spli_spans_meet(&target->box, &source->box))
            return other;
    }
    return copy;
}

bool spli_passes_only_an_edge(const spli_program *program, const spli_task *first_leg, const spli_task *copy,
                              const spli_tiled_use *partner)
{
    const spli_use *from = &program->uses.at[first_leg->first_use], *to = &program->uses.at[copy->first_use + 1];
    const bool is_peer_copy =
        copy->kind == SPLI_D2D && program->buffers.at[from->buffer].gpu != program->buffers.at[to->buffer].gpu;
    const int64_t bytes = spli_min(spli_box_volume(&from->box), spli_box_volume(&to->box));
    return (is_peer_copy || first_leg != copy) && bytes < spli_box_volume(&program->uses.at[partner->use].box) / EDGE;
}

static bool carry_through_copies(const spli_program *program, const spli_tiled_uses *uses, spli_tiled_uses *carried)
{
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->kind != SPLI_D2D)
            continue;
        uint32_t end = 0;
        const spli_tiled_use *partner = spli_partner_of(program, uses, t, &end);
        const spli_use *ends = &program->uses.at[task->first_use];
        if (!partner || memcmp(&ends[0].box, &ends[1].box, sizeof ends->box) != 0 ||
            spli_passes_only_an_edge(program, task, task, partner))
            continue;
        const uint32_t far_end = 1 - end;
        const spli_tiled_use far = {.side = spli_side_of_use(program, task, far_end),
                                    .use = partner->use,
                                    .loop = partner->loop,
                                    .position = task->first_use + far_end};
        if (!spli_push(carried, far))
            return false;
    }
    return true;
}

bool spli_index_tiled_uses(const spli_program *program, spli_tiled_uses *uses)
{
    spli_tiled_uses carried = {0};
    bool ok = sort_uses(uses) && carry_through_copies(program, uses, &carried);
    for (size_t i = 0; ok && i < carried.count; i++)
        ok = spli_push(uses, carried.at[i]);
    if (ok && carried.count)
        ok = sort_uses(uses);
    spli_clear(&carried);
    return ok;
}

static bool holds_middle_of(const spli_box *box, const spli_box *other)
{
    const int64_t middle = (other->offset + spli_box_end(other)) / 2;
    return box->offset <= middle && middle < spli_box_end(box);
}

/* Of those that start at one byte the nearest stays, which the stable sort keeps first. */
static bool sort_shares(spli_shares *shares)
{
    if (!spli_sort(shares->at, shares->count))
        return false;
    size_t kept = 1;
    for (size_t i = 1; i < shares->count; i++)
        if (shares->at[i].key != shares->at[kept - 1].key)
            shares->at[kept++] = shares->at[i];
    shares->count = kept;
    shares->at[0].key = 0;
    return true;
}

/* Walks from the partner away from the transfer, and takes each region that covers new bytes, until all are served. */
bool spli_find_shares(const spli_program *program, const spli_tiled_uses *uses, uint32_t task, uint32_t *end,
                      spli_shares *shares)
{
    const spli_task *copy = &program->tasks.at[task];
    const spli_use *ends = &program->uses.at[copy->first_use];
    const spli_tiled_use *partner = spli_partner_of(program, uses, task, end);
    shares->count = 0;
    if (!partner)
        return true;
    const int64_t first = partner - uses->at;
    if (!spli_box_is_contiguous(&ends[0].box) || !spli_box_is_contiguous(&ends[copy->use_count - 1].box))
        return spli_push(shares, (spli_keyed){0, (uint32_t)first});

    const int64_t direction = partner->position > copy->first_use ? 1 : -1;
    const spli_box *box = &ends[*end].box;
    const spli_box *last = NULL; /* the region of the share that was found last */
    int64_t unserved_bytes = spli_box_volume(box);
    int misses = 0;
    for (int64_t i = first; unserved_bytes > 0 && misses < MOST_MISSES; i += direction) {
        if (i < 0 || i >= (int64_t)uses->count || uses->at[i].side != partner->side)
            break;
        const spli_box *region = &program->uses.at[uses->at[i].use].box;
        const int64_t low = spli_max(region->offset, box->offset);
        const int64_t high = spli_min(spli_box_end(region), spli_box_end(box));
        if (last && (low >= high || holds_middle_of(last, region) || holds_middle_of(region, last))) {
            misses++;
            continue;
        }
        if (last && ++shares->further > FURTHER_A_REGION * uses->count)
            break;
        if (!spli_push(shares, (spli_keyed){low - box->offset, (uint32_t)i}))
            return false;
        unserved_bytes -= high - low;
        last = region;
        misses = 0;
    }
    return sort_shares(shares);
}
