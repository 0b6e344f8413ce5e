#include "plan/emit/merge.h"

#include "plan/model/costs.h"
#include "plan/model/moves.h"
#include "plan/order/bounds.h"

enum {
    MOST_MEMBERS = 4096,
    MOST_BYTES = 4 << 20,
    MOST_TRAILING_BYTES = 256 << 10, /* a group that waits for its last member lengthens the end of the plan */
    TRAILING_OVERHEADS = 8,          /* ... and takes only members that come this close behind each other */
    MANY_COPIES = 16,                /* where so many serve one step, */
    OVERHEADS_OF_MANY = 32,          /* ... each is small if its data takes less than so many overheads, */
    FEWEST_OF_MANY = 4,              /* ... and so many of them can form a group */
};

typedef struct {
    spli_indices members;
    int64_t bytes;
    int64_t sms_busy_ns; /* how long a gathering kernel would wait for room */
    bool ready_together; /* all were ready when the first started */
    bool trailing;       /* nothing follows any of them */
} group;

typedef struct {
    int64_t unsent_ns[SPLI_DIRECTIONS]; /* what the small copies that are still to come need of the link, once merged */
    int64_t wide_end_ns;                /* of the latest kernel that fills the SMs */
} gpu_state;

typedef struct {
    const spli_problem *problem;
    const spli_dag_index *dag;
    const spli_schedule *schedule;
    spli_rewrite *rewrite;
    spl_plan *plan;
    uint32_t *positions, *leaders;
    int64_t *tails_ns;
    gpu_state gpus[SPLI_MAX_GPUS];
    group groups[SPLI_MAX_RESOURCES]; /* the open one of each copy engine */
    bool changed;
} merger;

static gpu_state *gpu_of(merger *m, const spli_node *node)
{
    return &m->gpus[spli_gpu_of(m->problem, node)];
}

static int64_t overhead_ns(const spli_problem *problem, const spli_node *node)
{
    return spli_max(problem->latency_ns[node->direction], problem->issue_ns[node->kind]);
}

static int64_t data_ns(const spli_problem *problem, const spli_node *node, const spli_move *move)
{
    return spli_whole_ns((double)spli_move_volume(move) / spli_link_of(problem, node->direction)->gb_per_s);
}

static bool is_one_of_many(const spli_dag_index *dag, uint32_t v)
{
    const bool up = dag->nodes[v].direction == SPLI_UP;
    const spli_adjacency served = up ? dag->after : dag->before, serving = up ? dag->before : dag->after;
    return spli_degree(served, v) && spli_degree(serving, served.at[served.first[v]]) >= MANY_COPIES;
}

bool spli_is_overhead_bound(const spli_problem *problem, const spli_dag_index *dag, uint32_t v, const spli_move *moves)
{
    const spli_node *node = &dag->nodes[v];
    if (!spli_crosses_link(node->kind))
        return false;
    const int64_t ns = data_ns(problem, node, &moves[node->first]);
    const bool short_rows = moves[node->first].rows > 1 && node->ns > problem->latency_ns[node->direction] + 2 * ns;
    const int64_t fixed_ns = overhead_ns(problem, node);
    const bool is_medium =
        ns / OVERHEADS_OF_MANY < fixed_ns && spli_move_volume(&moves[node->first]) <= MOST_BYTES / FEWEST_OF_MANY;
    const bool is_small = ns < fixed_ns || (is_medium && is_one_of_many(dag, v));
    return (is_small || short_rows) && problem->program->tasks.at[node->task].copy_us < 0 &&
           spli_host_kind_of(problem, node->task) != SPLI_HOST_DIRECT;
}

static bool was_ready_for(const merger *m, uint32_t v, uint32_t first)
{
    const spli_adjacency before = m->dag->before;
    for (uint32_t e = before.first[v]; e < before.first[v + 1]; e++)
        if (m->positions[before.at[e]] >= m->positions[first] ||
            m->schedule->times[before.at[e]].end_ns > m->schedule->times[first].start_ns)
            return false;
    return true;
}

static bool is_last(const merger *m, uint32_t v)
{
    return !spli_degree(m->dag->after, v);
}

static bool try_to_join(merger *m, group *g, uint32_t v, int64_t bytes)
{
    const spli_problem *problem = m->problem;
    const spli_node *nodes = m->dag->nodes, *node = &nodes[v];
    const uint32_t first = g->members.at[0], last = g->members.at[g->members.count - 1];
    const uint8_t host_kind = spli_host_kind_of(problem, node->task);
    const int64_t most_bytes =
        host_kind == SPLI_HOST_PAGEABLE ? spli_min(MOST_BYTES / 16, problem->machine->staging_bytes / 16) : MOST_BYTES;
    if (node->kind != nodes[first].kind || host_kind != spli_host_kind_of(problem, nodes[first].task) ||
        g->members.count == MOST_MEMBERS || g->bytes + bytes > most_bytes)
        return false;
    /* If the first is more urgent than all the waiting could make this one, merging would only delay it. */
    if (m->tails_ns[first] > m->tails_ns[v] + gpu_of(m, node)->unsent_ns[node->direction] + overhead_ns(problem, node))
        return false;
    const int64_t pause_ns = m->schedule->times[v].start_ns - m->schedule->times[last].end_ns;
    const bool ready_together = g->ready_together && was_ready_for(m, v, first);
    const bool trailing = g->trailing && is_last(m, v) && g->bytes + bytes <= MOST_TRAILING_BYTES &&
                          pause_ns <= TRAILING_OVERHEADS * overhead_ns(problem, node);
    if (!ready_together && !trailing)
        return false;
    g->ready_together = ready_together;
    g->trailing = trailing;
    return true;
}

/* A gathering kernel cannot reach the spill area. */
static bool any_spills(const spli_problem *problem, const spli_move *moves, size_t count)
{
    const size_t area = problem->program->buffers.count - 1;
    for (size_t i = 0; problem->spills && i < count; i++)
        if (moves[i].from.buffer == area || moves[i].to.buffer == area)
            return true;
    return false;
}

/* Puts one node in the place of the members, unless copies one by one are as quick. */
static bool close_group(merger *m, group *g)
{
    const size_t count = g->members.count;
    if (!count)
        return true;
    g->members.count = 0;
    spli_node *nodes = m->rewrite->dag.nodes.at;
    const uint32_t leader = g->members.at[g->ready_together ? 0 : count - 1];
    spli_node merged = nodes[g->members.at[0]];
    if (count > 1) {
        if (!spli_reserve(&m->plan->moves, count))
            return false;
        merged.first = (uint32_t)m->plan->moves.count;
        merged.count = (uint32_t)count;
        for (size_t i = 0; i < count; i++)
            m->plan->moves.at[merged.first + i] = m->plan->moves.at[nodes[g->members.at[i]].first];
    }
    if (spli_host_kind_of(m->problem, merged.task) == SPLI_HOST_PINNED) {
        const spli_move *moves = &m->plan->moves.at[merged.first];
        const int64_t sms_busy_ns = any_spills(m->problem, moves, count) ? SPLI_LONGEST_NS : g->sms_busy_ns;
        spli_choose_method(m->problem, &merged, moves, sms_busy_ns);
        if (merged.method == SPLI_BY_COPY)
            return true;
    } else if (count == 1) {
        return true;
    }
    m->plan->moves.count += count > 1 ? count : 0;
    for (size_t i = 0; i < count; i++) {
        m->leaders[g->members.at[i]] = leader;
        nodes[g->members.at[i]] = spli_join_node();
    }
    nodes[leader] = merged;
    m->changed = true;
    return true;
}

static bool visit(merger *m, uint32_t v)
{
    const spli_problem *problem = m->problem;
    const spli_node *node = &m->dag->nodes[v];
    const spli_resource *resource = spli_resource_of(problem, node);
    if (resource->kind == SPLI_SMS && node->width == resource->capacity)
        gpu_of(m, node)->wide_end_ns = m->schedule->times[v].end_ns;
    if (!spli_is_copy_engine(resource))
        return true;
    group *g = &m->groups[node->resource];
    if (!spli_is_overhead_bound(problem, m->dag, v, m->plan->moves.at))
        return close_group(m, g);
    const int64_t bytes = spli_move_volume(&m->plan->moves.at[node->first]);
    const int64_t ns = data_ns(problem, node, &m->plan->moves.at[node->first]);
    if (!g->members.count || !try_to_join(m, g, v, bytes)) {
        if (!close_group(m, g))
            return false;
        g->bytes = 0;
        g->sms_busy_ns = spli_max(0, gpu_of(m, node)->wide_end_ns - m->schedule->times[v].start_ns);
        g->ready_together = true;
        g->trailing = is_last(m, v);
    }
    g->bytes += bytes;
    gpu_of(m, node)->unsent_ns[node->direction] -= ns;
    return spli_push(&g->members, v);
}

static void redirect(spli_edges *edges, const uint32_t *leaders)
{
    for (size_t e = 0; e < edges->count; e++)
        edges->at[e] = (spli_edge){leaders[edges->at[e].from], leaders[edges->at[e].to]};
}

static bool merge_all(merger *m)
{
    const spli_schedule *schedule = m->schedule;
    (void)spli_find_bounds(m->problem, m->dag, schedule, m->tails_ns);
    for (uint32_t i = 0; i < schedule->count; i++) {
        const spli_node *node = &m->dag->nodes[i];
        m->positions[schedule->order[i]] = m->leaders[i] = i;
        if (spli_is_overhead_bound(m->problem, m->dag, i, m->plan->moves.at))
            gpu_of(m, node)->unsent_ns[node->direction] += data_ns(m->problem, node, &m->plan->moves.at[node->first]);
    }
    for (uint32_t i = 0; i < schedule->count; i++)
        if (!visit(m, schedule->order[i]))
            return false;
    for (uint32_t r = 0; r < m->problem->hardware.resources.count; r++)
        if (!close_group(m, &m->groups[r]))
            return false;
    for (int kind = 0; kind < SPLI_EDGE_KINDS; kind++)
        redirect(&m->rewrite->dag.edges[kind], m->leaders);
    return true;
}

bool spli_merge_copies(const spli_problem *problem, const spli_dag_index *dag, const spli_schedule *schedule,
                       spli_rewrite *rewrite, spl_plan *plan, bool *changed)
{
    merger m = {.problem = problem, .dag = dag, .schedule = schedule, .rewrite = rewrite, .plan = plan};
    m.positions = spli_allocate(dag->count, sizeof *m.positions);
    m.leaders = rewrite->leaders = spli_allocate(dag->count, sizeof *m.leaders);
    m.tails_ns = spli_allocate(dag->count, sizeof *m.tails_ns);
    const bool ok = m.positions && m.leaders && m.tails_ns && merge_all(&m);
    *changed = m.changed;
    free(m.positions);
    free(m.tails_ns);
    for (uint32_t r = 0; r < problem->hardware.resources.count; r++)
        free(m.groups[r].members.at);
    return ok;
}
