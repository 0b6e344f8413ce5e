#include "plan/tile/carries.h"

#include "base/compress.h"
#include "base/interval_labels.h"
#include "plan/tile/frame.h"
#include "plan/tile/slices.h"

enum {
    OPEN_CARRIES = 8,       /* that may still grow: a buffer may hold several arrays */
    SHARE_OF_A_TILE = 4,    /* a carry takes in further sweeps up to this fraction, since it ties their memory */
    GAP_OVER_NEEDED = 4,    /* it takes along bytes that nothing needs, up to so many times the others ... */
    HARMLESS_BYTES = 16384, /* ... or this many */
};

/* On the axis along which the tiles move. */
typedef struct {
    int64_t low, high;
} stretch;

/* Bytes that one visit left, and that a visit of another band is the next to touch. */
typedef struct {
    stretch at;
    uint32_t from, to;
    bool is_needed; /* else they are overwritten */
} handover;

typedef struct {
    stretch needed, with_gaps;
    uint32_t from, to;       /* the last visit that it must follow, and the first that it must precede */
    uint32_t last_of_gaps;   /* likewise, if it came to include them */
    uint32_t writes, copies; /* as the finder counted them when it last grew */
} open_carry;

/* For the visits to one buffer within one chain. */
typedef struct {
    const spli_program *program;
    const spli_tiled *tiled;
    spli_carries *carries;
    const spli_visit *visits;
    uint32_t count;

    spli_frame frame;
    spli_axis axis;
    spli_extents hull;
    int64_t largest_tile; /* on the axis */
    int64_t section;      /* the hull's bytes for one step on the axis */

    SPLI_ARRAY(stretch) stretches; /* for each visit */
    spli_coordinates cells;        /* the ends of those, compressed */
    spli_coordinates cell_starts;
    spli_labels last_visit;
    SPLI_ARRAY(handover) handovers; /* to the visit in hand */

    open_carry open[OPEN_CARRIES];
    uint32_t open_count;
    uint32_t writes, copies; /* so far: visits that only write, and those that cross the link or overwrite a download */
    bool was_downloaded;     /* since the last write */
} finder;

static const spli_access *access_of(const finder *f, uint32_t visit)
{
    return &f->tiled->accesses.at[f->visits[visit].access];
}

static const spli_node *node_of(const finder *f, uint32_t visit)
{
    return &f->tiled->dag.nodes.at[access_of(f, visit)->node];
}

static int64_t length_of(stretch s)
{
    return s.high - s.low;
}

static stretch both(stretch a, stretch b)
{
    return (stretch){spli_min(a.low, b.low), spli_max(a.high, b.high)};
}

/* ---- The frame */

/* The region with `each` of which the visit is a tile, or NULL. */
static const spli_use *tiled_use_of(const finder *f, uint32_t visit)
{
    const spli_access *access = access_of(f, visit);
    const spli_node *node = node_of(f, visit);
    if (!(access->flags & SPLI_PER_TILE) || spli_has_moves(node->kind))
        return NULL;
    const uint32_t index = f->visits[visit].access - f->tiled->first_access.at[access->node];
    return &f->program->uses.at[f->program->tasks.at[node->task].first_use + index];
}

static int64_t period_of(const spli_use *use)
{
    return spli_pattern_period(&(spli_pattern){.use = use});
}

/* Fills in `stretches` and what follows from them, if all visits fit. */
static bool fits_frame(finder *f, spli_frame frame, spli_axis axis)
{
    f->largest_tile = 0;
    for (uint32_t v = 0; v < f->count; v++) {
        spli_extents own;
        if (!spli_extents_in(&frame, access_of(f, v)->box, &own))
            return false;
        for (int a = SPLI_AXIS_BYTES; a <= SPLI_AXIS_PLANES; a++) {
            f->hull.low[a] = v ? spli_min(f->hull.low[a], own.low[a]) : own.low[a];
            f->hull.high[a] = v ? spli_max(f->hull.high[a], own.high[a]) : own.high[a];
        }
        f->stretches.at[v] = (stretch){own.low[axis], own.high[axis]};
        if (access_of(f, v)->flags & SPLI_PER_TILE)
            f->largest_tile = spli_max(f->largest_tile, length_of(f->stretches.at[v]));
    }
    f->frame = frame;
    f->axis = axis;
    const spli_box hull = spli_box_in(&frame, &f->hull);
    f->section = spli_box_volume(&hull) / spli_box_extent(&hull, axis);
    return true;
}

/* The matrix starts where the buffer does, or else somewhere within it. */
static bool fits_pitches(finder *f, int64_t pitch, int64_t plane_pitch, spli_axis axis)
{
    int64_t lowest = INT64_MAX;
    for (uint32_t v = 0; v < f->count; v++)
        lowest = spli_min(lowest, access_of(f, v)->box->offset);
    return fits_frame(f, (spli_frame){0, pitch, plane_pitch}, axis) ||
           fits_frame(f, (spli_frame){lowest, pitch, plane_pitch}, axis);
}

/* False if carries would not help: the loops go different ways, or every tile takes the room of all. */
static bool choose_frame(finder *f)
{
    const spli_use *first = NULL;
    bool keeps_pitch = false, has_gaps = false;
    for (uint32_t v = 0; v < f->count; v++) {
        const spli_use *use = tiled_use_of(f, v);
        if (use && first && period_of(use) != period_of(first))
            return false;
        first = first ? first : use;
        keeps_pitch |= (access_of(f, v)->flags & SPLI_KEEPS_PITCH) != 0;
        has_gaps |= !spli_box_is_contiguous(access_of(f, v)->box);
    }
    if (!first)
        return !has_gaps && fits_frame(f, (spli_frame){0}, SPLI_AXIS_BYTES);
    const int64_t period = period_of(first);
    if (period && keeps_pitch)
        return false;
    const bool may_pack = has_gaps && !keeps_pitch && first->box.pitch;
    if (may_pack && fits_pitches(f, first->box.pitch, first->box.plane_pitch, (spli_axis)first->axis))
        return true;
    return fits_pitches(f, period, 0, SPLI_AXIS_BYTES);
}

/* ---- From handovers to carries */

static bool close_oldest(finder *f)
{
    const open_carry *oldest = &f->open[0];
    spli_extents extents = f->hull;
    extents.low[f->axis] = oldest->needed.low;
    extents.high[f->axis] = oldest->needed.high;
    const spli_carry carry = {.box = spli_box_in(&f->frame, &extents),
                              .access = f->visits[oldest->to].access,
                              .after = f->visits[oldest->from].position,
                              .before = f->visits[oldest->to].position};
    f->open_count--;
    for (uint32_t i = 0; i < f->open_count; i++)
        f->open[i] = f->open[i + 1];
    return spli_push(f->carries, carry);
}

static bool adjoins(const finder *f, const open_carry *carry, const handover *h)
{
    const spli_visit *visits = f->visits;
    return (h->at.high == carry->with_gaps.low || h->at.low == carry->with_gaps.high) &&
           visits[h->from].band == visits[carry->from].band && visits[h->to].band == visits[carry->to].band &&
           visits[h->from].position < visits[carry->to].position;
}

/* Sweeps that share a carry share their memory, so one would wait for a transfer of the other's bytes. A sweep whose
 * result is downloaded therefore shares with neither the one before nor the one after. */
static bool is_worth_growing(const finder *f, const open_carry *carry, stretch more)
{
    const int64_t gap = length_of(both(carry->needed, more)) - length_of(carry->needed) - length_of(more);
    const bool is_small = length_of(carry->needed) < f->largest_tile / SHARE_OF_A_TILE;
    if (gap > spli_max(GAP_OVER_NEEDED * length_of(more), HARMLESS_BYTES / f->section))
        return false;
    return carry->writes == f->writes || (is_small && carry->copies == f->copies);
}

static bool hand_over(finder *f, const handover *h)
{
    for (uint32_t i = f->open_count; i--;) {
        open_carry *carry = &f->open[i];
        if (!adjoins(f, carry, h) || (h->is_needed && !is_worth_growing(f, carry, h->at)))
            continue;
        carry->with_gaps = both(carry->with_gaps, h->at);
        carry->last_of_gaps = (uint32_t)spli_max(carry->last_of_gaps, h->from);
        if (h->is_needed) {
            carry->needed = both(carry->needed, h->at);
            carry->from = carry->last_of_gaps;
            carry->writes = f->writes;
            carry->copies = f->copies;
        }
        return true;
    }
    if (!h->is_needed)
        return true;
    if (f->open_count == OPEN_CARRIES && !close_oldest(f))
        return false;
    f->open[f->open_count++] = (open_carry){h->at, h->at, h->from, h->to, h->from, f->writes, f->copies};
    return true;
}

/* ---- From visits to handovers */

/* What all tiles share, or what is larger than a tile, is best left where it is. */
static bool may_move(const finder *f, uint32_t visit)
{
    if (access_of(f, visit)->flags & SPLI_PER_TILE)
        return true;
    return node_of(f, visit)->tile == SPLI_NONE && length_of(f->stretches.at[visit]) <= f->largest_tile;
}

static bool follow_visit(finder *f, uint32_t v)
{
    const spli_access *access = access_of(f, v);
    const bool reads = access->flags & SPLI_READS;
    const bool leaves_gaps = spli_box_volume(access->box) < length_of(f->stretches.at[v]) * f->section;
    const uint32_t low = (uint32_t)f->cells.at[2 * (size_t)v], high = (uint32_t)f->cells.at[2 * (size_t)v + 1];
    f->writes += !reads;
    f->copies += !reads && f->was_downloaded;
    f->was_downloaded = (reads && f->was_downloaded) || node_of(f, v)->kind == SPLI_STEP_D2H;
    f->handovers.count = 0;
    for (uint32_t cell = low, end; may_move(f, v) && cell < high; cell = end) {
        const uint32_t from = spli_label_at(&f->last_visit, cell, &end);
        end = (uint32_t)spli_min(end, high);
        if (from == SPLI_NONE || f->visits[from].band == f->visits[v].band || !may_move(f, from))
            continue;
        const handover h = {{f->cell_starts.at[cell], f->cell_starts.at[end]}, from, v, reads || leaves_gaps};
        if (!spli_push(&f->handovers, h))
            return false;
    }
    /* Tiles drift downwards, so the highest continues what earlier sweeps carry. */
    for (size_t i = f->handovers.count; i--;)
        if (!hand_over(f, &f->handovers.at[i]))
            return false;
    f->copies += spli_takes_copy_engine(node_of(f, v)->kind);
    return spli_labels_relabel(&f->last_visit, low, high, v);
}

static bool find_cells(finder *f)
{
    if (!spli_resize(&f->cells, 2 * (size_t)f->count))
        return false;
    for (size_t v = 0; v < f->count; v++) {
        f->cells.at[2 * v] = f->stretches.at[v].low;
        f->cells.at[2 * v + 1] = f->stretches.at[v].high;
    }
    uint32_t largest = 0;
    if (!spli_compress(&f->cells, &largest) || !spli_resize(&f->cell_starts, (size_t)largest + 1))
        return false;
    for (size_t v = 0; v < f->count; v++) {
        f->cell_starts.at[f->cells.at[2 * v]] = f->stretches.at[v].low;
        f->cell_starts.at[f->cells.at[2 * v + 1]] = f->stretches.at[v].high;
    }
    return spli_labels_reset(&f->last_visit, largest);
}

static bool follow_chain(finder *f)
{
    if (!spli_resize(&f->stretches, f->count))
        return false;
    if (!choose_frame(f))
        return true;
    bool ok = find_cells(f);
    for (uint32_t v = 0; ok && v < f->count; v++)
        ok = follow_visit(f, v);
    while (ok && f->open_count)
        ok = close_oldest(f);
    return ok;
}

/* Tiles that accumulate count as readers, between two joins, so a carry would not wait for them. */
static bool may_have_carries(const finder *f)
{
    bool is_tiled = false;
    for (uint32_t v = 0; v < f->count; v++) {
        if (node_of(f, v)->kind == SPLI_JOIN)
            return false;
        is_tiled |= (access_of(f, v)->flags & SPLI_PER_TILE) != 0;
    }
    return is_tiled && !f->program->buffers.at[spli_side_buffer(access_of(f, 0)->side)].fixed;
}

bool spli_find_carries(const spli_program *program, const spli_tiled *tiled, const spli_visit *visits, uint32_t count,
                       spli_carries *carries)
{
    finder f = {.program = program, .tiled = tiled, .carries = carries, .visits = visits, .count = count};
    if (!may_have_carries(&f))
        return true;
    bool ok = true;
    for (uint32_t first = 0, end = 0; ok && first < count; first = end) {
        while (end < count && visits[end].chain == visits[first].chain)
            end++;
        f.visits = visits + first;
        f.count = end - first;
        ok = follow_chain(&f);
    }
    spli_clear(&f.stretches);
    spli_clear(&f.cells);
    spli_clear(&f.cell_starts);
    spli_clear(&f.handovers);
    spli_labels_free(&f.last_visit);
    return ok;
}
