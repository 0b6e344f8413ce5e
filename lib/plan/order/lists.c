#include "plan/order/lists.h"

#include <string.h>

void spli_list_as_declared(const spli_tiled *tiled, uint32_t *list)
{
    for (uint32_t v = 0; v < tiled->declared_count; v++)
        list[v] = v;
}

static bool sort_into(spli_keyed *keyed, uint32_t count, uint32_t *list)
{
    const bool ok = keyed && spli_sort(keyed, count);
    for (uint32_t i = 0; ok && i < count; i++)
        list[i] = keyed[i].index;
    free(keyed);
    return ok;
}

bool spli_list_by_keys(const uint32_t *allowed, uint32_t count, const int64_t *keys, uint32_t *list)
{
    spli_keyed *keyed = spli_allocate(count, sizeof *keyed);
    for (uint32_t i = 0; keyed && i < count; i++)
        keyed[i] = (spli_keyed){keys[allowed[i]], allowed[i]};
    return sort_into(keyed, count, list);
}

typedef struct {
    const spli_dag_index *dag;
    uint32_t *waiting; /* for so many nodes; SPLI_NONE once it is in the list */
    uint32_t *next_edge, *stack, *list;
    uint32_t count;
} walk;

/* Appends a node, and the downloads and joins that were waiting only for it. */
static void append(walk *w, uint32_t v)
{
    const spli_adjacency after = w->dag->after;
    w->waiting[v] = SPLI_NONE;
    w->list[w->count++] = v;
    for (uint32_t told = w->count - 1; told < w->count; told++)
        for (uint32_t e = after.first[w->list[told]]; e < after.first[w->list[told] + 1]; e++) {
            const uint32_t next = after.at[e];
            const uint8_t kind = w->dag->nodes[next].kind;
            if (!--w->waiting[next] && (kind == SPLI_STEP_D2H || kind == SPLI_JOIN)) {
                w->waiting[next] = SPLI_NONE;
                w->list[w->count++] = next;
            }
        }
}

/* Appends `root`, after all that it needs, by a depth-first walk up its edges. */
static void pull(walk *w, uint32_t root)
{
    uint32_t depth = 0;
    w->stack[depth++] = root;
    while (depth) {
        const uint32_t v = w->stack[depth - 1];
        if (w->waiting[v] == SPLI_NONE)
            depth--;
        else if (!w->waiting[v])
            append(w, v);
        else
            w->stack[depth++] = w->dag->before.at[w->dag->before.first[v] + w->next_edge[v]++];
    }
}

/* The first `urgent` of the wanted nodes do not wait for a demand. */
static bool list_wanted(const spli_dag_index *dag, const uint32_t *wanted, uint32_t count, uint32_t urgent,
                        uint32_t *list)
{
    uint32_t *block = spli_allocate_zeroed(3 * (size_t)dag->count, sizeof *block);
    if (!block)
        return false;
    walk w = {dag, block, block + dag->count, block + 2 * (size_t)dag->count, list, 0};
    for (uint32_t v = 0; v < dag->count; v++)
        w.waiting[v] = spli_degree(dag->before, v);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t v = wanted[i];
        const uint8_t kind = dag->nodes[v].kind;
        const bool only_feeds = kind != SPLI_STEP_D2H && (spli_has_moves(kind) || kind == SPLI_JOIN);
        if (i < urgent || !only_feeds || !spli_degree(dag->after, v))
            pull(&w, v);
    }
    for (uint32_t v = 0; w.count < dag->count; v++)
        pull(&w, v);
    free(block);
    return true;
}

bool spli_list_on_demand(const spli_dag_index *dag, const uint32_t *wanted, uint32_t count, uint32_t *list)
{
    return list_wanted(dag, wanted, count, 0, list);
}

/* One that waits for something does not count, since that would move up with it. */
static bool is_unread_upload(const spli_tiled *tiled, const spli_dag_index *dag, uint32_t v)
{
    if (dag->nodes[v].kind != SPLI_STEP_H2D || spli_degree(dag->before, v))
        return false;
    const uint32_t range = tiled->accesses.at[tiled->first_access.at[v] + 1].range;
    return range != SPLI_NONE && tiled->ranges.at[range].count == 1;
}

bool spli_list_tile_by_tile(const spli_tiled *tiled, const spli_dag_index *dag, bool unread_first, uint32_t *list)
{
    const uint32_t count = tiled->declared_count;
    uint32_t *wanted = spli_allocate(count, sizeof *wanted);
    spli_keyed *keyed = spli_allocate(count, sizeof *keyed);
    uint32_t urgent = 0;
    for (uint32_t v = 0; keyed && v < count; v++) {
        const bool is_urgent = unread_first && is_unread_upload(tiled, dag, v);
        keyed[v] = (spli_keyed){is_urgent ? 0 : 1 + spli_band_of(tiled, &dag->nodes[v]), v};
        urgent += is_urgent;
    }
    const bool ok =
        sort_into(keyed, wanted ? count : 0, wanted) && wanted && list_wanted(dag, wanted, count, urgent, list);
    free(wanted);
    return ok;
}

/* The first of the kinds of steps that share its engine. */
static uint8_t engine_of(uint8_t kind, bool has_one_link)
{
    if (spli_takes_copy_engine(kind))
        return has_one_link ? SPLI_STEP_H2D : kind;
    return spli_runs_on_thread(kind) ? SPLI_STEP_HOST : SPLI_STEP_KERNEL;
}

bool spli_list_by_engine(const spli_problem *problem, const spli_tiled *tiled, bool has_one_link, uint32_t *list)
{
    spli_dag turns = {.first_node = (uint32_t)tiled->dag.nodes.count};
    spli_dag_index dag = {0};
    uint32_t latest[SPLI_MAX_GPUS][SPLI_STEP_KINDS], *wanted = spli_allocate(tiled->declared_count, sizeof *wanted);
    memset(latest, 0xff, sizeof latest);
    bool ok = wanted != NULL;
    for (uint32_t v = 0; ok && v < tiled->declared_count; v++) {
        wanted[v] = v;
        const spli_node *node = &tiled->dag.nodes.at[v];
        if (node->kind == SPLI_JOIN)
            continue;
        uint32_t *before = &latest[spli_gpu_of(problem, node)][engine_of(node->kind, has_one_link)];
        ok = *before == SPLI_NONE || spli_add_edge(&turns, SPLI_EDGE_SERIAL, *before, v);
        *before = v;
    }
    ok = ok && spli_dag_index_build(&tiled->dag, &turns, SPLI_ALL_EDGES, &dag) &&
         spli_list_on_demand(&dag, wanted, tiled->declared_count, list);
    free(wanted);
    spli_dag_index_free(&dag);
    spli_dag_free(&turns);
    return ok;
}
