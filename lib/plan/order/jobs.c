#include "plan/order/jobs.h"

#include "base/sets.h"
#include "plan/order/lists.h"

enum { MOST_NEIGHBOURS = 3 };

/* Whether `v` has many neighbours on one side, not counting copies that lead nowhere else: those are its own. */
static bool has_many(const spli_dag_index *dag, spli_adjacency side, uint32_t v)
{
    if (spli_degree(side, v) <= MOST_NEIGHBOURS)
        return false;
    uint32_t others = 0;
    for (uint32_t e = side.first[v]; e < side.first[v + 1]; e++) {
        const uint32_t neighbour = side.at[e];
        const bool is_own_copy = !spli_crosses_link(dag->nodes[v].kind) &&
                                 spli_crosses_link(dag->nodes[neighbour].kind) && !spli_degree(side, neighbour);
        others += !is_own_copy;
    }
    return others > MOST_NEIGHBOURS;
}

static void add_time(const spli_problem *problem, const spli_node *node, spli_job *job)
{
    spli_stage stage = SPLI_COMPUTE_STAGE;
    if (spli_crosses_link(node->kind))
        stage = node->direction == SPLI_UP ? SPLI_UPLOAD_STAGE : SPLI_DOWNLOAD_STAGE;
    else if (node->kind == SPLI_STEP_PEER)
        stage = SPLI_DOWNLOAD_STAGE;
    const double share = node->width / (double)spli_resource_of(problem, node)->capacity;
    job->ns[stage] += (int64_t)((double)node->ns * share);
}

/* `parent` is room for a union-find of the nodes, in which a set's root is its first node. */
static bool group_nodes(const spli_problem *problem, const spli_dag_index *dag, uint32_t *parent, spli_jobs *jobs)
{
    uint32_t *job_of = jobs->job_of;
    for (uint32_t v = 0; v < dag->count; v++) {
        const bool serves_many = has_many(dag, dag->before, v) || has_many(dag, dag->after, v);
        parent[v] = v;
        job_of[v] = serves_many ? SPLI_NONE : 0;
    }
    for (uint32_t v = 0; v < dag->count; v++)
        for (uint32_t e = dag->after.first[v]; job_of[v] != SPLI_NONE && e < dag->after.first[v + 1]; e++)
            if (job_of[dag->after.at[e]] != SPLI_NONE)
                spli_sets_join(parent, v, dag->after.at[e]);
    for (uint32_t v = 0; v < dag->count; v++) {
        if (job_of[v] == SPLI_NONE)
            continue;
        const uint32_t root = spli_set_of(parent, v);
        job_of[v] = root == v ? (uint32_t)jobs->jobs.count : job_of[root];
        if (root == v && !spli_push(&jobs->jobs, (spli_job){{0}}))
            return false;
        add_time(problem, &dag->nodes[v], &jobs->jobs.at[job_of[v]]);
    }
    return true;
}

bool spli_find_jobs(const spli_problem *problem, const spli_dag_index *dag, spli_jobs *jobs)
{
    if (jobs->job_of)
        return true;
    jobs->job_of = spli_allocate(dag->count, sizeof *jobs->job_of);
    uint32_t *parent = spli_allocate(dag->count, sizeof *parent);
    const bool ok = parent && jobs->job_of && group_nodes(problem, dag, parent, jobs);
    free(parent);
    return ok;
}

void spli_jobs_free(spli_jobs *jobs)
{
    free(jobs->job_of);
    spli_clear(&jobs->jobs);
}

bool spli_list_by_jobs(const spli_dag_index *dag, const spli_jobs *jobs, const uint32_t *job_order,
                       const uint32_t *allowed, uint32_t *list)
{
    const uint32_t count = (uint32_t)jobs->jobs.count;
    uint32_t *ranks = spli_allocate(count, sizeof *ranks);
    int64_t *keys = spli_allocate(dag->count, sizeof *keys);
    for (uint32_t rank = 0; ranks && rank < count; rank++)
        ranks[job_order[rank]] = rank;
    /* A node's key is the rank of the first job that needs it. */
    for (uint32_t i = dag->count; ranks && keys && i--;) {
        const uint32_t v = allowed[i];
        keys[v] = jobs->job_of[v] == SPLI_NONE ? count : ranks[jobs->job_of[v]];
        for (uint32_t e = dag->after.first[v]; e < dag->after.first[v + 1]; e++)
            keys[v] = spli_min(keys[v], keys[dag->after.at[e]]);
    }
    const bool ok = ranks && keys && spli_list_by_keys(allowed, dag->count, keys, list);
    free(ranks);
    free(keys);
    return ok;
}
