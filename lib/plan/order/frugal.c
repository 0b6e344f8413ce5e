#include "plan/order/frugal.h"

#include <string.h>

#include "base/random.h"
#include "base/sort.h"

typedef enum { TO_SINKS, TO_NEWEST, BY_CHANCE } goal_rule;

typedef struct {
    uint32_t waiting;   /* for so many nodes; SPLI_NONE once it is in the list */
    uint32_t next_edge; /* in `needs` */
} node_state;

typedef struct {
    uint32_t seen;        /* of its accesses */
    uint32_t next_access; /* all before it are listed */
} range_state;

typedef struct {
    const spli_tiled *tiled;
    const spli_dag_index *dag;
    spli_keyed *by_urgency; /* all nodes */
    uint32_t *needs;        /* as dag->before.at, with each node's predecessors in that order */
    uint32_t *stack;
    uint64_t seed;

    /* One walk */
    node_state *nodes;
    range_state *ranges;
    uint32_t *opened, opened_count; /* live ranges, the newest last. Those that have closed are dropped when met */
    uint32_t *list, count;
    uint32_t next_declared; /* no node before it is a goal any more */
    int64_t live_bytes[SPLI_MAX_GPUS];
    int64_t peak_bytes; /* on any one GPU */
} walker;

static bool is_listed(const walker *w, uint32_t v)
{
    return w->nodes[v].waiting == SPLI_NONE;
}

/* A join that was added after the declared nodes has none. */
static const spli_access *accesses_of(const spli_tiled *tiled, uint32_t v, uint32_t *count)
{
    const bool has_any = v < tiled->declared_count && tiled->accesses.count;
    *count = has_any ? tiled->first_access.at[v + 1] - tiled->first_access.at[v] : 0;
    return has_any ? &tiled->accesses.at[tiled->first_access.at[v]] : NULL;
}

static bool opens_a_range(const walker *w, uint32_t v)
{
    uint32_t count;
    const spli_access *accesses = accesses_of(w->tiled, v, &count);
    for (uint32_t a = 0; a < count; a++)
        if (accesses[a].range != SPLI_NONE && !w->ranges[accesses[a].range].seen)
            return true;
    return false;
}

static void put_in_list(walker *w, uint32_t v)
{
    w->nodes[v].waiting = SPLI_NONE;
    w->list[w->count++] = v;
    uint32_t count;
    const spli_access *accesses = accesses_of(w->tiled, v, &count);
    for (uint32_t a = 0; a < count; a++) {
        const uint32_t r = accesses[a].range;
        if (r == SPLI_NONE || w->ranges[r].seen++)
            continue;
        const spli_live_range *range = &w->tiled->ranges.at[r];
        w->opened[w->opened_count++] = r;
        w->live_bytes[range->gpu] = spli_add_saturated(w->live_bytes[range->gpu], range->bytes);
        w->peak_bytes = spli_max(w->peak_bytes, w->live_bytes[range->gpu]);
    }
    for (uint32_t a = 0; a < count; a++) {
        const uint32_t r = accesses[a].range;
        if (r == SPLI_NONE || w->ranges[r].seen != w->tiled->ranges.at[r].count)
            continue;
        const spli_live_range *range = &w->tiled->ranges.at[r];
        w->ranges[r].seen++; /* the node may have further accesses to it */
        w->live_bytes[range->gpu] = spli_max(0, w->live_bytes[range->gpu] - range->bytes);
    }
}

/* Lists a node, and those that were waiting only for it and take no more memory. */
static void append(walker *w, uint32_t v)
{
    const spli_adjacency after = w->dag->after;
    put_in_list(w, v);
    for (uint32_t told = w->count - 1; told < w->count; told++)
        for (uint32_t e = after.first[w->list[told]]; e < after.first[w->list[told] + 1]; e++)
            if (!--w->nodes[after.at[e]].waiting && !opens_a_range(w, after.at[e]))
                put_in_list(w, after.at[e]);
}

static void reach(walker *w, uint32_t goal)
{
    uint32_t depth = 0;
    w->stack[depth++] = goal;
    while (depth) {
        const uint32_t v = w->stack[depth - 1];
        if (is_listed(w, v))
            depth--;
        else if (!w->nodes[v].waiting)
            append(w, v);
        else
            w->stack[depth++] = w->needs[w->nodes[v].next_edge++];
    }
}

/* The first node that has yet to use a live range, or SPLI_NONE. */
static uint32_t next_user(walker *w, uint32_t r)
{
    const spli_live_range *range = &w->tiled->ranges.at[r];
    for (uint32_t *i = &w->ranges[r].next_access; *i < range->count; ++*i) {
        const uint32_t v = w->tiled->accesses.at[w->tiled->by_space.at[range->first + *i]].node;
        if (!is_listed(w, v))
            return v;
    }
    return SPLI_NONE;
}

static uint32_t first_unlisted(const walker *w, uint32_t v)
{
    while (is_listed(w, v))
        v = v + 1 < w->dag->count ? v + 1 : 0;
    return v;
}

static uint32_t next_goal(walker *w, goal_rule rule)
{
    while (rule != TO_SINKS && w->opened_count) {
        const uint32_t i = rule == BY_CHANCE ? spli_random_below(&w->seed, w->opened_count) : w->opened_count - 1;
        const uint32_t user = next_user(w, w->opened[i]);
        if (user != SPLI_NONE)
            return user;
        w->opened[i] = w->opened[--w->opened_count];
    }
    if (rule == BY_CHANCE)
        return first_unlisted(w, spli_random_below(&w->seed, w->dag->count));
    /* An upload is never a goal while something follows it: it may have been declared long before it is needed. */
    for (;; w->next_declared++) {
        const uint32_t v = w->next_declared;
        const bool starts_a_job = rule == TO_NEWEST && spli_computes_on_gpu(w->dag->nodes[v].kind);
        if (!is_listed(w, v) && (starts_a_job || !spli_degree(w->dag->after, v)))
            return v;
    }
}

static void reset_nodes(walker *w)
{
    for (uint32_t v = 0; v < w->dag->count; v++)
        w->nodes[v] = (node_state){spli_degree(w->dag->before, v), w->dag->before.first[v]};
}

/* Gives up once the peak is over `most_bytes`. */
static void walk(walker *w, goal_rule rule, int64_t most_bytes)
{
    reset_nodes(w);
    memset(w->ranges, 0, w->tiled->ranges.count * sizeof *w->ranges);
    w->opened_count = w->count = w->next_declared = 0;
    memset(w->live_bytes, 0, sizeof w->live_bytes);
    w->peak_bytes = 0;
    while (w->count < w->dag->count && w->peak_bytes <= most_bytes)
        reach(w, next_goal(w, rule));
}

/* Each node's key becomes minus the length of the longest chain before it. */
static void rank_by_depth(walker *w)
{
    const spli_adjacency after = w->dag->after;
    uint32_t count = 0;
    reset_nodes(w);
    for (uint32_t v = 0; v < w->dag->count; v++) {
        w->by_urgency[v] = (spli_keyed){0, v};
        if (!w->nodes[v].waiting)
            w->stack[count++] = v;
    }
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t e = after.first[w->stack[i]]; e < after.first[w->stack[i] + 1]; e++) {
            int64_t *key = &w->by_urgency[after.at[e]].key;
            *key = spli_min(*key, w->by_urgency[w->stack[i]].key - 1);
            if (!--w->nodes[after.at[e]].waiting)
                w->stack[count++] = after.at[e];
        }
}

static void rank_by_chance(walker *w)
{
    for (uint32_t v = 0; v < w->dag->count; v++)
        w->by_urgency[v] = (spli_keyed){spli_random_below(&w->seed, w->dag->count), v};
}

static bool sort_needs(walker *w)
{
    const spli_adjacency after = w->dag->after;
    if (!spli_sort(w->by_urgency, w->dag->count))
        return false;
    reset_nodes(w);
    for (uint32_t i = 0; i < w->dag->count; i++) {
        const uint32_t v = w->by_urgency[i].index;
        for (uint32_t e = after.first[v]; e < after.first[v + 1]; e++)
            w->needs[w->nodes[after.at[e]].next_edge++] = v;
    }
    return true;
}

static bool take_walks(walker *w, uint32_t chance_walks, uint32_t *list)
{
    int64_t most_bytes = INT64_MAX;
    for (uint32_t i = 0; i < BY_CHANCE + chance_walks; i++) {
        const goal_rule rule = i < BY_CHANCE ? (goal_rule)i : BY_CHANCE;
        if (rule == TO_SINKS)
            rank_by_depth(w);
        if (rule == BY_CHANCE)
            rank_by_chance(w);
        if (rule != TO_NEWEST && !sort_needs(w))
            return false;
        walk(w, rule, most_bytes);
        if (w->peak_bytes <= most_bytes) {
            most_bytes = w->peak_bytes - 1;
            memcpy(list, w->list, w->count * sizeof *list);
        }
    }
    return true;
}

bool spli_list_for_memory(const spli_tiled *tiled, const spli_dag_index *dag, uint32_t chance_walks, uint32_t *list)
{
    walker w = {.tiled = tiled,
                .dag = dag,
                .by_urgency = spli_allocate(dag->count, sizeof *w.by_urgency),
                .needs = spli_allocate(dag->before.first[dag->count], sizeof *w.needs),
                .stack = spli_allocate(dag->count, sizeof *w.stack),
                .seed = 1,
                .nodes = spli_allocate(dag->count, sizeof *w.nodes),
                .ranges = spli_allocate(tiled->ranges.count, sizeof *w.ranges),
                .opened = spli_allocate(tiled->ranges.count, sizeof *w.opened),
                .list = spli_allocate(dag->count, sizeof *w.list)};
    const bool ok = w.by_urgency && w.needs && w.stack && w.nodes && w.ranges && w.opened && w.list &&
                    take_walks(&w, chance_walks, list);
    free(w.by_urgency);
    free(w.needs);
    free(w.stack);
    free(w.nodes);
    free(w.ranges);
    free(w.opened);
    free(w.list);
    return ok;
}
