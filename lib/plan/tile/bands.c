#include "plan/tile/bands.h"

#include "base/sort.h"
#include "plan/model/costs.h"
#include "plan/tile/carries.h"
#include "plan/tile/declared_order.h"

/* What stands at one position, in this order. */
enum { RESTORES, NODE, SAVES, SLOTS };

typedef struct {
    const spli_problem *problem;
    const spli_tiled *old;
    spli_keyed *sequence;    /* the nodes, by the band in which they run */
    uint32_t *kernels_below; /* for each position, and one more */
    spli_carries carries;
    spli_tiled new;
} arranger;

/* ---- The order */

/* A node that nothing else needs runs in its own band. Others have come into that of the first that needs them. */
static int64_t band_to_run_in(const spli_tiled *tiled, const spli_dag_index *dag, const int64_t *bands, uint32_t v)
{
    const spli_node *node = &dag->nodes[v];
    const bool only_feeds = node->kind == SPLI_STEP_H2D || node->kind == SPLI_STEP_PEER ||
                            node->kind == SPLI_STEP_FILL || node->kind == SPLI_JOIN;
    if (v >= tiled->declared_count || (only_feeds && node->tile == SPLI_NONE && spli_degree(dag->after, v)))
        return bands[v];
    return spli_min(bands[v], spli_band_of(tiled, node));
}

/* Visits each node after all that follow it. */
static void pull_into_bands(const spli_tiled *tiled, const spli_dag_index *dag, uint32_t *waiting, uint32_t *stack,
                            int64_t *bands)
{
    uint32_t depth = 0;
    for (uint32_t v = 0; v < dag->count; v++) {
        bands[v] = INT64_MAX;
        waiting[v] = spli_degree(dag->after, v);
        if (!waiting[v])
            stack[depth++] = v;
    }
    while (depth) {
        const uint32_t v = stack[--depth];
        bands[v] = band_to_run_in(tiled, dag, bands, v);
        for (uint32_t e = dag->before.first[v]; e < dag->before.first[v + 1]; e++) {
            const uint32_t earlier = dag->before.at[e];
            bands[earlier] = spli_min(bands[earlier], bands[v]);
            if (!--waiting[earlier])
                stack[depth++] = earlier;
        }
    }
}

/* The sort is stable, so within a band the declared order stays. */
static bool sort_nodes(arranger *a)
{
    const spli_tiled *old = a->old;
    const size_t count = old->dag.nodes.count;
    spli_dag_index dag = {0};
    uint32_t *block = spli_allocate(2 * count, sizeof *block);
    int64_t *bands = spli_allocate(count, sizeof *bands);
    const bool ok = block && bands && spli_dag_index_build(&old->dag, NULL, SPLI_ALL_EDGES, &dag);
    if (ok)
        pull_into_bands(old, &dag, block, block + count, bands);
    for (uint32_t v = 0; ok && v < old->declared_count; v++)
        a->sequence[v] = (spli_keyed){bands[v], v};
    spli_dag_index_free(&dag);
    free(block);
    free(bands);
    return ok && spli_sort(a->sequence, old->declared_count);
}

static const spli_node *node_at(const arranger *a, uint32_t position)
{
    return &a->old->dag.nodes.at[a->sequence[position].index];
}

static void count_kernels(const arranger *a)
{
    a->kernels_below[0] = 0;
    for (uint32_t p = 0; p < a->old->declared_count; p++)
        a->kernels_below[p + 1] = a->kernels_below[p] + spli_computes_on_gpu(node_at(a, p)->kind);
}

/* ---- Carries */

/* `next` is, for each live range, where its next visit goes. A tile counts for its own band even if it has moved up. */
static void list_visits(const arranger *a, uint32_t *next, spli_visit *visits)
{
    const spli_tiled *old = a->old;
    for (uint32_t p = 0; p < old->declared_count; p++) {
        const spli_keyed at = a->sequence[p];
        const int64_t band = node_at(a, p)->tile == SPLI_NONE ? at.key : spli_band_of(old, node_at(a, p));
        for (uint32_t i = old->first_access.at[at.index]; i < old->first_access.at[at.index + 1]; i++)
            if (old->accesses.at[i].range != SPLI_NONE)
                visits[next[old->accesses.at[i].range]++] = (spli_visit){band, i, p, spli_leader_of_band(at.key)};
    }
}

static bool find_carries(arranger *a)
{
    const spli_tiled *old = a->old;
    uint32_t *next = spli_allocate(old->ranges.count, sizeof *next);
    spli_visit *visits = spli_allocate(old->accesses.count, sizeof *visits);
    bool ok = next && visits;
    for (size_t r = 0; ok && r < old->ranges.count; r++)
        next[r] = old->ranges.at[r].first;
    if (ok)
        list_visits(a, next, visits);
    for (const spli_live_range *r = old->ranges.at; ok && r < old->ranges.at + old->ranges.count; r++)
        ok = spli_find_carries(a->problem->program, old, visits + r->first, r->count, &a->carries);
    free(next);
    free(visits);
    return ok;
}

static bool is_direct(const arranger *a, const spli_carry *carry)
{
    return a->kernels_below[carry->before] == a->kernels_below[carry->after + 1];
}

/* ---- The new program. Each old live range becomes a space, and so do the saved bytes of each carry. */

static bool add_access(arranger *a, spli_access access)
{
    access.node = (uint32_t)a->new.dag.nodes.count;
    access.flags &= (uint8_t) ~(SPLI_OPENS | SPLI_CLOSES | SPLI_PER_TILE);
    return spli_push(&a->new.accesses, access);
}

static bool add_old_node(arranger *a, uint32_t v)
{
    for (uint32_t i = a->old->first_access.at[v]; i < a->old->first_access.at[v + 1]; i++)
        if (!add_access(a, a->old->accesses.at[i]))
            return false;
    return spli_add_declared_node(&a->new, a->old->dag.nodes.at[v]);
}

/* It belongs to the task of the node beside it, and so keeps whatever order is asked of that. */
static bool add_copy(arranger *a, const spli_box *boxes, uint32_t index, bool saves)
{
    const spli_carry *carry = &a->carries.at[index];
    const spli_access *like = &a->old->accesses.at[carry->access];
    const uint32_t saved = is_direct(a, carry) ? like->range : (uint32_t)a->old->ranges.count + index;
    const spli_access from = {.box = &boxes[index],
                              .side = like->side,
                              .range = saves ? like->range : saved,
                              .flags = SPLI_READS | SPLI_CARRIES};
    spli_access to = from;
    to.range = saves ? saved : like->range;
    to.flags = SPLI_WRITES | SPLI_CARRIES;

    const spli_node *beside = node_at(a, saves ? carry->after : carry->before);
    spli_node node = {.task = spli_leader_of_band(a->sequence[carry->before].key),
                      .tile = beside->tile,
                      .count = 1,
                      .kind = SPLI_STEP_D2D};
    spli_price_copy(a->problem, &node, &carry->box, &carry->box);
    /* Neither task need be on the GPU of the bytes. */
    node.resource = a->problem->hardware.resource_for[a->old->ranges.at[like->range].gpu][SPLI_STEP_D2D];
    node.task = beside->task;
    return add_access(a, from) && add_access(a, to) && spli_add_declared_node(&a->new, node);
}

/* Accesses point to their boxes. NULL if memory runs out. */
static const spli_box *keep_boxes(arranger *a)
{
    spli_box *boxes = spli_allocate(a->carries.count, sizeof *boxes);
    if (!boxes || !spli_push(&a->new.box_blocks, boxes)) {
        free(boxes);
        return NULL;
    }
    for (size_t i = 0; i < a->carries.count; i++)
        boxes[i] = a->carries.at[i].box;
    return boxes;
}

static bool add_nodes(arranger *a)
{
    const spli_box *boxes = keep_boxes(a);
    spli_keyed *copies = spli_allocate(2 * a->carries.count, sizeof *copies);
    size_t count = 0;
    for (uint32_t i = 0; copies && i < a->carries.count; i++) {
        const spli_carry *carry = &a->carries.at[i];
        copies[count++] = (spli_keyed){(int64_t)carry->before * SLOTS + RESTORES, i};
        if (!is_direct(a, carry))
            copies[count++] = (spli_keyed){(int64_t)carry->after * SLOTS + SAVES, i};
    }
    const size_t nodes = a->old->declared_count + count;
    bool ok = boxes && copies && spli_sort(copies, count) && spli_reserve(&a->new.dag.nodes, nodes + nodes / 8) &&
              spli_reserve(&a->new.accesses, a->old->accesses.count + 2 * count) &&
              spli_reserve(&a->new.first_access, nodes + 1) && spli_push(&a->new.first_access, 0);
    const spli_keyed *copy = copies;
    for (int64_t slot = 0; ok && slot < (int64_t)a->old->declared_count * SLOTS; slot++) {
        for (; ok && copy < copies + count && copy->key == slot; copy++)
            ok = add_copy(a, boxes, copy->index, slot % SLOTS == SAVES);
        if (ok && slot % SLOTS == NODE)
            ok = add_old_node(a, a->sequence[slot / SLOTS].index);
    }
    free(copies);
    return ok;
}

spl_status spli_arrange_in_bands(const spli_problem *problem, spli_tiled *tiled)
{
    arranger a = {.problem = problem,
                  .old = tiled,
                  .sequence = spli_allocate(tiled->declared_count, sizeof *a.sequence),
                  .kernels_below = spli_allocate((size_t)tiled->declared_count + 1, sizeof *a.kernels_below)};
    bool ok = a.sequence && a.kernels_below && sort_nodes(&a) && find_carries(&a);
    a.new.box_blocks = tiled->box_blocks;
    tiled->box_blocks = (spli_box_blocks){0};
    if (ok)
        count_kernels(&a);
    ok = ok && add_nodes(&a) && spli_add_declared_edges(problem, &a.new.dag);
    const spl_status status = ok ? SPL_OK : spli_failure_of(&a.new);
    a.new.spaces = (uint32_t)(tiled->ranges.count + a.carries.count);
    a.new.is_sample = tiled->is_sample;
    a.new.tiles = tiled->tiles;
    tiled->tiles = (spli_tiles){0};
    spli_tiled_free(tiled);
    *tiled = a.new;
    free(a.sequence);
    free(a.kernels_below);
    spli_clear(&a.carries);
    return status;
}

void spli_drop_idle_carries(spli_tiled *tiled)
{
    tiled->move_count = 0;
    for (uint32_t v = 0; v < tiled->declared_count; v++) {
        spli_node *node = &tiled->dag.nodes.at[v];
        if (!spli_has_moves(node->kind))
            continue;
        const spli_access *ends = &tiled->accesses.at[tiled->first_access.at[v]];
        if (ends->flags & SPLI_CARRIES && ends[0].range == ends[1].range) {
            *node = (spli_node){.task = node->task, .tile = node->tile, .kind = SPLI_JOIN};
            continue;
        }
        node->first = tiled->move_count;
        tiled->move_count += node->count;
    }
}
