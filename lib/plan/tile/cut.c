#include "plan/tile/cut.h"

#include <string.h>

#include "plan/model/costs.h"
#include "plan/tile/declared_order.h"
#include "plan/tile/private.h"
#include "plan/tile/skew.h"
#include "plan/tile/slices.h"

enum { BOXES_A_BLOCK = 1024 };

typedef struct {
    const spli_problem *problem;
    const spli_loops *loops;
    const spli_tiling *tiling;
    spli_tiled *tiled;
    size_t spare_boxes;
    const spli_box *latest_box;
    spli_skew skew;        /* all zero unless the tiling is skewed */
    spli_shares shares;    /* of the copy in hand */
    spli_pattern *written; /* only with private copies: the slices in which each device side was last written */
    uint32_t next_loop;
} cutter;

static spli_cut cut_of(const cutter *c, uint32_t loop)
{
    return c->skew.cuts ? c->skew.cuts[loop] : spli_cut_of(c->problem, c->loops, c->tiling, loop);
}

/* Accesses point to their boxes, so these lie in blocks that never move. A tile's regions are often alike, and then
 * share one. NULL if memory runs out. */
static const spli_box *keep_box(cutter *c, spli_box box)
{
    if (c->latest_box && !memcmp(c->latest_box, &box, sizeof box))
        return c->latest_box;
    if (!c->spare_boxes) {
        spli_box *block = spli_allocate(BOXES_A_BLOCK, sizeof *block);
        if (!block || !spli_push(&c->tiled->box_blocks, block)) {
            free(block);
            return NULL;
        }
        c->spare_boxes = BOXES_A_BLOCK;
    }
    spli_box *newest = c->tiled->box_blocks.at[c->tiled->box_blocks.count - 1];
    spli_box *kept = &newest[BOXES_A_BLOCK - c->spare_boxes];
    c->spare_boxes--;
    *kept = box;
    return c->latest_box = kept;
}

/* The access belongs to the node that is added next. Fails for a NULL box, as keep_box() may give. */
static bool add_access(cutter *c, const spli_box *box, uint32_t side, unsigned flags)
{
    if (!box)
        return false;
    const bool is_empty = !box->bytes || !box->rows || !box->planes;
    const spli_access access = {.box = is_empty ? NULL : box,
                                .node = (uint32_t)c->tiled->dag.nodes.count,
                                .side = side,
                                .range = SPLI_NONE,
                                .flags = (uint8_t)flags};
    return spli_push(&c->tiled->accesses, access);
}

/* How many of a loop's tiles are built: all, unless the tiling is only a sample. */
static uint32_t tiles_to_build(const cutter *c, const spli_cut *cut)
{
    const int64_t sampled = c->tiling->sampled_tiles;
    return sampled ? (uint32_t)spli_min(cut->tiles, spli_max(0, sampled - cut->first_band)) : cut->tiles;
}

/* Makes the node that is added next belong to this tile of the loop. */
static bool add_tile(cutter *c, spli_node *node, const spli_cut *cut, uint32_t tile)
{
    const int64_t first = spli_cut_at(cut, tile);
    const int64_t end = spli_cut_at(cut, tile + 1);
    const uint32_t progress =
        cut->starts ? cut->first_band + tile : (uint32_t)((double)end / (double)cut->items * INT32_MAX);
    const spli_tile added = {.first_item = first, .items = end - first, .leader = cut->leader, .progress = progress};
    node->tile = (uint32_t)c->tiled->tiles.count;
    return spli_push(&c->tiled->tiles, added);
}

/* ---- Copies and fills */

static bool add_copy_ends(cutter *c, const spli_task *task, const spli_box *from, const spli_box *to, unsigned flags)
{
    const spli_program *program = c->problem->program;
    if (task->kind != SPLI_FILL && !add_access(c, from, spli_side_of_use(program, task, 0), flags | SPLI_READS))
        return false;
    return add_access(c, to, spli_side_of_use(program, task, task->use_count - 1), flags | SPLI_WRITES);
}

/* How one share of a copy is sliced. */
typedef struct {
    uint32_t task;
    uint32_t end; /* the one that meets the loop */
    spli_pattern pattern;
    spli_axis axis;
} slicing;

/* Adds, as one node, the slices of `ends` that tiles `low` up to `high` need. The shapes of the ends match. */
static bool add_slice(cutter *c, const slicing *s, const spli_box *ends, uint32_t low, uint32_t high)
{
    const spli_task *task = &c->problem->program->tasks.at[s->task];
    const int64_t start = spli_slice_at(&s->pattern, &ends[s->end], s->axis, low);
    const int64_t stop = spli_slice_at(&s->pattern, &ends[s->end], s->axis, high);
    if (start == stop)
        return true;
    const spli_box *from = keep_box(c, spli_box_slice(ends[0], s->axis, start, stop));
    const spli_box *to = keep_box(c, spli_box_slice(ends[1], s->axis, start, stop));
    if (!from || !to || !add_copy_ends(c, task, from, to, c->skew.cuts ? SPLI_PER_TILE : 0))
        return false;
    spli_node node = {.task = s->task, .count = 1, .kind = spli_node_kind_of(c->problem, task)};
    spli_price_copy(c->problem, &node, from, to);
    return add_tile(c, &node, &s->pattern.cut, high - 1) && spli_add_declared_node(c->tiled, node);
}

/* Adds a node for every `step` tiles that meet the ends. */
static bool add_slices(cutter *c, const slicing *s, const spli_box *ends, uint32_t step)
{
    const spli_box *box = &ends[s->end];
    const int64_t extent = spli_box_extent(box, s->axis);
    uint32_t low = spli_first_slice(&s->pattern, box, s->axis);
    const uint32_t built = tiles_to_build(c, &s->pattern.cut);
    for (; low < built && spli_slice_at(&s->pattern, box, s->axis, low) < extent; low += step)
        if (!add_slice(c, s, ends, low, (uint32_t)spli_min(s->pattern.cut.tiles, low + step)))
            return false;
    return true;
}

/* Unless tiles must be small, so many share a slice as make it worth its overhead. */
static uint32_t tiles_a_slice(const cutter *c, const spli_node *whole, uint32_t tiles)
{
    const spli_problem *problem = c->problem;
    if (spli_slices_each_tile(problem, c->tiling))
        return 1;
    const int64_t overhead_ns = spli_overhead_ns(problem, whole->kind);
    /* Between two GPUs, each tile that waits for the next to share its slice lengthens the whole pipeline. */
    if (whole->kind == SPLI_STEP_PEER && whole->ns / 4 >= overhead_ns)
        return 1;
    const int64_t slices = overhead_ns ? spli_max(1, whole->ns / (2 * overhead_ns)) : tiles;
    return (uint32_t)spli_divide_up(tiles, slices);
}

/* A halo arrives with its tile. But not where it is copied and the next loop changes the same bytes in place: that
 * loop's tiles, which have no halo, would tie the slices together. */
static int64_t shift_for(const cutter *c, uint32_t t, const spli_tiled_use *partner)
{
    const spli_program *program = c->problem->program;
    const bool feeds_partner = partner->position > program->tasks.at[t].first_use;
    const spli_tiled_use *next = partner + 1;
    const bool has_next = next < c->loops->uses.at + c->loops->uses.count && next->side == partner->side;
    const bool would_tie = c->written && has_next && program->uses.at[next->use].mode == SPLI_INOUT;
    return feeds_partner && !would_tie ? program->uses.at[partner->use].halo[1] : 0;
}

static bool add_whole_copy(cutter *c, uint32_t t)
{
    const spli_task *task = &c->problem->program->tasks.at[t];
    const spli_use *ends = &c->problem->program->uses.at[task->first_use];
    spli_node whole = spli_whole_node(c->problem, t);
    whole.count = 1;
    return add_copy_ends(c, task, &ends[0].box, &ends[task->use_count - 1].box, 0) &&
           spli_add_declared_node(c->tiled, whole);
}

/* Cuts the bytes of a copy from `first` up to `last`, which are all of them unless it is flat. */
static bool cut_share(cutter *c, uint32_t t, const spli_tiled_use *partner, uint32_t end, int64_t first, int64_t last)
{
    const spli_program *program = c->problem->program;
    const spli_task *task = &program->tasks.at[t];
    const spli_use *from = &program->uses.at[task->first_use], *to = from + task->use_count - 1;
    const bool is_all = last - first == spli_box_volume(&to->box);
    spli_box ends[2] = {from->box, to->box};
    spli_match_shapes(&ends[0], &ends[1]);
    for (int i = 0; i < 2 && !is_all; i++)
        ends[i] = spli_box_slice(ends[i], SPLI_AXIS_BYTES, first, last);

    const spli_cut cut = cut_of(c, partner->loop);
    slicing s = {.task = t, .end = end, .pattern = {&program->uses.at[partner->use], cut, shift_for(c, t, partner)}};
    spli_box shapes[2][2];
    const int shape_count = spli_fold(&s.pattern, ends, shapes);
    const bool can_slice = spli_slice_axis(&s.pattern, &shapes[0][end], &s.axis);

    spli_node share = spli_whole_node(c->problem, t);
    share.ns = spli_whole_ns((double)share.ns * (double)(last - first) / (double)spli_box_volume(&to->box));
    const uint32_t step = can_slice ? tiles_a_slice(c, &share, cut.tiles) : cut.tiles;
    if (step >= cut.tiles) {
        s.axis = SPLI_AXIS_BYTES;
        return is_all ? add_whole_copy(c, t) : add_slice(c, &s, ends, 0, cut.tiles);
    }
    const bool writes_in_slices = task->kind != SPLI_D2H && from + end == to;
    if (c->written && writes_in_slices && !c->written[to->buffer].use)
        c->written[to->buffer] = s.pattern;
    for (int i = 0; i < shape_count; i++)
        if (!add_slices(c, &s, shapes[i], step))
            return false;
    return true;
}

static bool cut_copy(cutter *c, uint32_t t)
{
    const spli_program *program = c->problem->program;
    const spli_task *task = &program->tasks.at[t];
    const spli_use *to = &program->uses.at[task->first_use + task->use_count - 1];
    if (c->written && task->kind != SPLI_D2H)
        c->written[to->buffer] = (spli_pattern){0};
    uint32_t end = 0;
    if (!spli_find_shares(program, &c->loops->uses, t, &end, &c->shares))
        return false;
    const uint32_t count = (uint32_t)c->shares.count;
    if (!count || c->tiling->whole_transfers)
        return add_whole_copy(c, t);
    const spli_node whole = spli_whole_node(c->problem, t);
    const bool may_cut = c->tiling->scale > 0 || spli_cuts_for_memory(c->tiling) || c->problem->options.tiles > 1;
    const uint32_t step = may_cut ? tiles_a_slice(c, &whole, count) : count;
    for (uint32_t i = 0; i < count; i += step) {
        const spli_keyed *share = &c->shares.at[i];
        const int64_t last = i + step < count ? share[step].key : spli_box_volume(&to->box);
        if (!cut_share(c, t, &c->loops->uses.at[share->index], end, share->key, last))
            return false;
    }
    return true;
}

/* ---- Private copies. Those of a buffer lie in the space of its number. */

static void make_last_access_private(const cutter *c)
{
    spli_access *access = &c->tiled->accesses.at[c->tiled->accesses.count - 1];
    access->range = spli_side_buffer(access->side);
}

/* With a move for each slice in which the box was written. */
static bool add_private_copy(cutter *c, spli_node node, uint32_t buffer, const spli_box *box, spli_axis axis)
{
    const spli_pattern *pattern = &c->written[buffer];
    node.kind = SPLI_STEP_D2D;
    node.count = 0;
    uint32_t tile = spli_first_slice(pattern, box, axis);
    for (int64_t low = 0, high; low < spli_box_extent(box, axis); low = high) {
        high = spli_slice_at(pattern, box, axis, ++tile);
        if (high == low)
            continue;
        const spli_box *slice = keep_box(c, spli_box_slice(*box, axis, low, high));
        if (!add_access(c, slice, spli_device_side(buffer), SPLI_READS) ||
            !add_access(c, slice, spli_device_side(buffer), SPLI_WRITES))
            return false;
        make_last_access_private(c);
        node.count++;
    }
    spli_price_copy(c->problem, &node, box, box);
    return spli_add_declared_node(c->tiled, node);
}

/* `copied` gets a bit for each use that the tile is to read from a copy. */
static bool add_private_copies(cutter *c, spli_node node, uint64_t *copied)
{
    const spli_program *program = c->problem->program;
    const spli_task *task = &program->tasks.at[node.task];
    for (uint32_t u = 0; u < task->use_count; u++) {
        const spli_use *use = &program->uses.at[task->first_use + u];
        const spli_pattern *pattern = &c->written[use->buffer];
        spli_box box;
        spli_axis axis;
        const uint64_t uses =
            pattern->use ? spli_private_uses(program, task, u, &c->tiled->tiles.at[node.tile], &box) : 0;
        if (!uses || !spli_box_volume(&box) || !spli_slice_axis(pattern, &box, &axis))
            continue;
        const int64_t first_end = spli_slice_at(pattern, &box, axis, spli_first_slice(pattern, &box, axis) + 1);
        if (!use->halo[0] && !use->halo[1] && first_end == spli_box_extent(&box, axis))
            continue;
        if (!add_private_copy(c, node, use->buffer, &box, axis))
            return false;
        *copied |= uses;
    }
    return true;
}

static void note_writes(const cutter *c, const spli_task *task, const spli_cut *cut)
{
    for (uint32_t u = 0; task->kind != SPLI_HOST && u < task->use_count; u++) {
        const spli_use *use = &c->problem->program->uses.at[task->first_use + u];
        if (use->mode != SPLI_IN)
            c->written[use->buffer] = (spli_pattern){use->each && cut->tiles > 1 ? use : NULL, *cut, 0};
    }
}

/* ---- Kernels, calls and host tasks */

static unsigned flags_of(const spli_use *use, bool is_cut)
{
    const bool is_fenced = use->mode == SPLI_ACCUM && is_cut; /* see add_accum_fence() */
    const bool reads = use->mode != SPLI_OUT;
    const bool writes = use->mode != SPLI_IN && !is_fenced;
    return (reads ? SPLI_READS : 0) | (writes ? SPLI_WRITES : 0) | (use->packed ? 0 : SPLI_KEEPS_PITCH) |
           (use->depend ? SPLI_TIED : 0);
}

/* Tiles accumulate as if they only read, between two joins that write: so only they can overlap. */
static bool add_accum_fence(cutter *c, uint32_t t, int64_t items)
{
    const spli_task *task = &c->problem->program->tasks.at[t];
    const size_t before = c->tiled->accesses.count;
    for (uint32_t u = 0; u < task->use_count; u++) {
        const spli_use *use = &c->problem->program->uses.at[task->first_use + u];
        if (use->mode != SPLI_ACCUM)
            continue;
        const spli_box *box = keep_box(c, spli_use_tile(use, 0, items));
        if (!add_access(c, box, spli_side_of_use(c->problem->program, task, u), SPLI_READS | SPLI_WRITES))
            return false;
    }
    const bool accumulates = c->tiled->accesses.count > before;
    return !accumulates ||
           spli_add_declared_node(c->tiled, (spli_node){.task = t, .tile = SPLI_NONE, .kind = SPLI_JOIN});
}

static bool add_work(cutter *c, spli_node node, int64_t first, int64_t items)
{
    const spli_program *program = c->problem->program;
    const spli_task *task = &program->tasks.at[node.task];
    const bool is_cut = node.tile != SPLI_NONE;
    uint64_t copied = 0;
    if (c->written && is_cut && !add_private_copies(c, node, &copied))
        return false;
    for (uint32_t u = 0; u < task->use_count; u++, copied >>= 1) {
        const spli_use *use = &program->uses.at[task->first_use + u];
        const spli_box *box = use->each ? keep_box(c, spli_use_tile(use, first, items)) : &use->box;
        const unsigned flags = flags_of(use, is_cut) | (c->skew.cuts && is_cut && use->each ? SPLI_PER_TILE : 0);
        if (!add_access(c, box, spli_side_of_use(program, task, u), flags))
            return false;
        if (copied & 1)
            make_last_access_private(c);
    }
    node.count = task->use_count;
    spli_price_work(c->problem, &node, items);
    return spli_add_declared_node(c->tiled, node);
}

static bool add_tiles(cutter *c, spli_node node, const spli_cut *cut)
{
    if (!add_accum_fence(c, node.task, cut->items))
        return false;
    for (uint32_t tile = 0; tile < tiles_to_build(c, cut); tile++) {
        if (cut->starts && cut->starts[tile] == cut->starts[tile + 1])
            continue;
        if (!add_tile(c, &node, cut, tile))
            return false;
        const spli_tile added = c->tiled->tiles.at[node.tile];
        if (!add_work(c, node, added.first_item, added.items))
            return false;
    }
    return add_accum_fence(c, node.task, cut->items);
}

static bool cut_work(cutter *c, uint32_t t)
{
    const spli_task *task = &c->problem->program->tasks.at[t];
    const spli_node node = {
        .task = t, .tile = SPLI_NONE, .kind = spli_step_kind_of(task), .queue = spli_queue_of(c->problem, t)};
    const uint32_t loop = c->next_loop;
    spli_cut cut = {.tiles = 1};
    if (loop < c->loops->loops.count && c->loops->loops.at[loop].task == t) {
        cut = cut_of(c, loop);
        c->next_loop++;
    }
    const bool ok = cut.tiles == 1 ? add_work(c, node, 0, cut.items) : add_tiles(c, node, &cut);
    if (c->written)
        note_writes(c, task, &cut);
    return ok;
}

/* ---- All tasks */

static bool cut_task(cutter *c, uint32_t t)
{
    const spli_task *task = &c->problem->program->tasks.at[t];
    if (task->empty)
        return spli_add_declared_node(c->tiled, spli_whole_node(c->problem, t));
    return spli_kind_has_work(task->kind) ? cut_work(c, t) : cut_copy(c, t);
}

static bool cut_all(cutter *c)
{
    const spli_program *program = c->problem->program;
    spli_tiled *tiled = c->tiled;
    if (!spli_reserve(&tiled->dag.nodes, program->tasks.count + program->tasks.count / 8) ||
        !spli_reserve(&tiled->accesses, program->uses.count) ||
        !spli_reserve(&tiled->first_access, program->tasks.count + 1) || !spli_push(&tiled->first_access, 0))
        return false;
    for (uint32_t t = 0; t < program->tasks.count; t++)
        if (!cut_task(c, t))
            return false;
    return spli_add_declared_edges(c->problem, &tiled->dag);
}

/* Counts before anything is built, so that a plan past the limits is refused at once. */
static bool is_surely_too_large(const cutter *c)
{
    const spli_program *program = c->problem->program;
    double steps = 0, regions = 0;
    for (uint32_t loop = 0; loop < c->loops->loops.count; loop++) {
        const double tiles = spli_cut_of(c->problem, c->loops, c->tiling, loop).tiles;
        steps += tiles;
        regions += tiles * program->tasks.at[c->loops->loops.at[loop].task].use_count;
    }
    const bool slice_a_tile = spli_slices_each_tile(c->problem, c->tiling);
    for (uint32_t t = 0, end; slice_a_tile && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        const spli_tiled_use *partner =
            spli_kind_has_work(task->kind) ? NULL : spli_partner_of(program, &c->loops->uses, t, &end);
        if (!partner)
            continue;
        const spli_use *use = &program->uses.at[partner->use];
        const spli_box *box = &program->uses.at[task->first_use + end].box;
        if (spli_box_is_contiguous(box) && box->offset <= use->box.offset &&
            spli_box_end(box) >= spli_box_end(&use->box))
            steps += spli_cut_of(c->problem, c->loops, c->tiling, partner->loop).tiles;
    }
    return steps > SPLI_MAX_STEPS || regions > INT32_MAX;
}

spl_status spli_cut_tasks(const spli_problem *problem, const spli_loops *loops, const spli_tiling *tiling,
                          spli_tiled *tiled)
{
    cutter c = {.problem = problem, .loops = loops, .tiling = tiling, .tiled = tiled};
    *tiled = (spli_tiled){.is_sample = tiling->sampled_tiles > 0};
    if (is_surely_too_large(&c))
        return spli_fail_step_limit();
    if (tiling->private_copies) {
        tiled->spaces = (uint32_t)problem->program->buffers.count;
        c.written = spli_allocate_zeroed(tiled->spaces, sizeof *c.written);
        if (!c.written)
            return SPL_NO_MEMORY;
    }
    const bool ok = (!tiling->skewed || spli_find_skew(problem, loops, tiling, &c.skew)) && cut_all(&c);
    free(c.written);
    spli_skew_free(&c.skew);
    spli_clear(&c.shares);
    return ok ? SPL_OK : spli_failure_of(tiled);
}
