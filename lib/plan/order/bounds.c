#include "plan/order/bounds.h"

#include <math.h>

#include "plan/model/costs.h"

/* Of all the nodes of one resource. */
typedef struct {
    int64_t ns, nodes;
    double area_ns; /* each node's time by its width */
} resource_load;

/* For each node, the longest chain on one side of it. Also the shortest such chain among each resource's nodes.
 * Gives the critical path. */
static int64_t find_chains(const spli_problem *problem, const spli_dag_index *dag, const uint32_t *order,
                           bool following, int64_t *chains_ns, int64_t *shortest_ns)
{
    const spli_adjacency side = following ? dag->after : dag->before;
    int64_t longest_ns = 0;
    for (uint32_t r = 0; r < problem->hardware.resources.count; r++)
        shortest_ns[r] = SPLI_LONGEST_NS;
    for (uint32_t i = 0; i < dag->count; i++) {
        const uint32_t v = order[following ? dag->count - 1 - i : i];
        const spli_node *node = &dag->nodes[v];
        int64_t chain_ns = 0;
        for (uint32_t e = side.first[v]; e < side.first[v + 1]; e++)
            chain_ns = spli_max(chain_ns, chains_ns[side.at[e]] + dag->nodes[side.at[e]].ns);
        chains_ns[v] = spli_min(chain_ns, SPLI_LONGEST_NS);
        longest_ns = spli_max(longest_ns, chains_ns[v] + node->ns);
        shortest_ns[node->resource] = spli_min(shortest_ns[node->resource], chain_ns);
    }
    return longest_ns;
}

/* Follows the critical path, which takes `ns`, by the chains that follow each node. */
static spli_chain trace_longest_chain(const spli_problem *problem, const spli_dag_index *dag, const int64_t *tails_ns,
                                      int64_t ns)
{
    const spli_adjacency after = dag->after;
    spli_chain chain = {0};
    uint32_t v = 0;
    while (v < dag->count && tails_ns[v] + dag->nodes[v].ns != ns)
        v++;
    while (v < dag->count) {
        chain.ns = spli_add_saturated(chain.ns, dag->nodes[v].ns);
        chain.on_sms += spli_resource_of(problem, &dag->nodes[v])->kind == SPLI_SMS;
        uint32_t e = after.first[v];
        while (e < after.first[v + 1] && tails_ns[after.at[e]] + dag->nodes[after.at[e]].ns < tails_ns[v])
            e++;
        v = e < after.first[v + 1] ? after.at[e] : dag->count;
    }
    return chain;
}

/* Overlap pays only if the two directions lose less than a whole link between them. If each has 100 us of data and
 * keeps 80% of its rate, they take 125 us together; if each keeps 40%, they do better in turn, in 200 us. */
static int64_t least_for_both_ways(const spli_problem *problem, resource_load up, resource_load down)
{
    const resource_load loads[SPLI_DIRECTIONS] = {[SPLI_UP] = up, [SPLI_DOWN] = down};
    double data_ns[SPLI_DIRECTIONS], loss[SPLI_DIRECTIONS];
    for (int way = 0; way < SPLI_DIRECTIONS; way++) {
        const spli_link *link = spli_link_of(problem, (uint8_t)way);
        data_ns[way] = (double)loads[way].ns - (double)loads[way].nodes * (double)problem->latency_ns[way];
        loss[way] = fmax(0, 1 - link->duplex_gb_per_s / link->gb_per_s);
    }
    const bool overlap_pays = 1 - loss[SPLI_UP] - loss[SPLI_DOWN] > 0;
    const double in_turn_ns = data_ns[SPLI_UP] + data_ns[SPLI_DOWN];
    double least_ns = overlap_pays ? 0 : in_turn_ns;
    for (int way = 0; overlap_pays && way < SPLI_DIRECTIONS; way++) {
        /* The other direction's data can hide in this one's latencies; the rest of it shares the link. */
        const int other = way == SPLI_UP ? SPLI_DOWN : SPLI_UP;
        const double shared_ns = fmax(0, (in_turn_ns - (double)loads[way].ns) / (1 - loss[other]));
        least_ns = fmax(least_ns, (double)loads[way].ns + shared_ns * loss[way]);
    }
    return spli_whole_ns(fmax(0, least_ns - 1));
}

static int64_t busy_ns(const spli_problem *problem, const spli_resource *resource, const resource_load *load)
{
    if (resource->kind != SPLI_SMS)
        return spli_divide_up(load->ns, resource->capacity);
    /* Kernels need both a stream and room. */
    const int64_t streams = problem->streams + (int64_t)problem->queues.count;
    return spli_max(load->ns / streams, spli_whole_ns(load->area_ns / resource->capacity - 0.5));
}

/* The least that precedes, or follows, a copy in this direction on any GPU. */
static int64_t least_beside(const spli_problem *problem, int way, const int64_t *shortest_ns)
{
    const uint8_t kind = way == SPLI_UP ? SPLI_STEP_H2D : SPLI_STEP_D2H;
    int64_t ns = SPLI_LONGEST_NS;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++)
        ns = spli_min(ns, shortest_ns[problem->hardware.resource_for[gpu][kind]]);
    return ns;
}

/* No node names the rows of the host's links. They carry the data of all copies. */
static void load_host_links(const spli_problem *problem, const spli_dag_index *dag, resource_load *loads,
                            int64_t *head_ns, int64_t *tail_ns)
{
    double data_ns[SPLI_DIRECTIONS] = {0};
    for (uint32_t v = 0; v < dag->count; v++) {
        const spli_node *node = &dag->nodes[v];
        if (spli_crosses_link(node->kind))
            data_ns[node->direction] += (double)(node->ns - problem->latency_ns[node->direction]);
    }
    for (int way = 0; way < SPLI_DIRECTIONS; way++) {
        const uint8_t row = problem->hardware.host_links[way];
        const double share = spli_link_of(problem, (uint8_t)way)->gb_per_s / problem->machine->host_gb_per_s;
        loads[row].ns = spli_whole_ns(data_ns[way] * share);
        head_ns[row] = least_beside(problem, way, head_ns);
        tail_ns[row] = least_beside(problem, way, tail_ns);
    }
}

spli_bounds spli_find_bounds(const spli_problem *problem, const spli_dag_index *dag, const spli_schedule *schedule,
                             int64_t *tails_ns)
{
    const spli_resources *resources = &problem->hardware.resources;
    const uint8_t issuer = problem->hardware.issuer;
    int64_t head_ns[SPLI_MAX_RESOURCES], tail_ns[SPLI_MAX_RESOURCES];
    (void)find_chains(problem, dag, schedule->order, false, tails_ns, head_ns);
    spli_bounds bounds = {.least_ns = find_chains(problem, dag, schedule->order, true, tails_ns, tail_ns)};
    bounds.longest_chain = trace_longest_chain(problem, dag, tails_ns, bounds.least_ns);
    head_ns[issuer] = tail_ns[issuer] = 0;

    resource_load loads[SPLI_MAX_RESOURCES] = {{0}};
    int64_t issuing_ns = 0;
    for (uint32_t v = 0; v < dag->count; v++) {
        const spli_node *node = &dag->nodes[v];
        resource_load *load = &loads[node->resource];
        load->ns = spli_add_saturated(load->ns, node->ns);
        load->nodes++;
        load->area_ns += (double)node->ns * node->width;
        issuing_ns = spli_add_saturated(issuing_ns, problem->issue_ns[node->kind]);
    }
    loads[issuer].ns = issuing_ns;
    if (problem->hardware.host_links[SPLI_UP] != SPLI_NO_RESOURCE)
        load_host_links(problem, dag, loads, head_ns, tail_ns);

    for (uint32_t r = 0; r < resources->count; r++) {
        const spli_resource *resource = &resources->at[r];
        if (resource->kind == SPLI_DOWNLOAD && loads[r].nodes && loads[resource->opposite].nodes)
            bounds.least_ns =
                spli_max(bounds.least_ns, least_for_both_ways(problem, loads[resource->opposite], loads[r]));
        if (!loads[r].ns)
            continue;
        bounds.busy_ns[r] = spli_min(busy_ns(problem, resource, &loads[r]), SPLI_LONGEST_NS);
        if (bounds.busy_ns[r])
            bounds.least_ns = spli_max(bounds.least_ns, head_ns[r] + bounds.busy_ns[r] + tail_ns[r]);
    }
    return bounds;
}
