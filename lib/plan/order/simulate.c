#include "plan/order/simulate.h"

#include <math.h>
#include <string.h>

#include "base/bitset.h"
#include "base/heap.h"
#include "plan/model/costs.h"
#include "plan/order/host_links.h"

enum {
    BACKFILL_CANDIDATES = 8,
    BRIEF_NS = 20000, /* a narrow kernel this brief stays on the stream of the wide one before it */
    BYTES_A_NODE = sizeof(spli_span) + sizeof(uint32_t) + sizeof(uint16_t),
};
_Static_assert(SPLI_MAX_RESOURCES <= 64, "`changed` has a bit for each resource");

typedef struct {
    uint32_t waiting; /* for so many nodes */
    uint32_t rank;    /* its position in the list */
    union {
        uint32_t released_by; /* of a step: the one whose end made it ready, or SPLI_NONE */
        uint32_t next_join;   /* of a join: the next of those that have yet to pass an end on */
    };
    uint16_t previous_stream; /* of the last step of its own resource that it follows */
    uint8_t resource;
} node_state;

typedef struct {
    uint32_t first, count;
    uint32_t next; /* whose turn it is, from 0 */
} stream_pool;

typedef struct {
    spli_resource row;
    spli_bitset ready;  /* ranks */
    uint32_t cursor;    /* the strict discipline has started all its nodes of lower rank */
    uint32_t unstarted; /* so many of its nodes */
    uint32_t latest;    /* the node that it started last */
    int64_t held;       /* of its capacity */
    int64_t end_ns;     /* of all that it has started */
    /* The streams that its nodes may choose among: only stagers have a second pool, for downloads. */
    stream_pool pools[SPLI_DIRECTIONS];
    bool has_wide;
} resource_state;

typedef struct {
    const spli_problem *problem;
    const spli_dag_index *dag;
    const uint32_t *list;
    uint32_t listed;
    bool strict, serial, shares_host;
    spli_schedule *out;
    uint32_t started;
    int64_t now_ns;

    node_state *states;
    resource_state *resources;
    uint32_t resource_count;
    uint64_t changed;    /* a bit for each resource that may be able to start something */
    spli_keyed *running; /* a heap of nodes, by their ends */
    uint32_t running_count;
    bool *stream_busy;
} simulator;

static bool is_wide(const resource_state *sms, const spli_node *node)
{
    return node->width > sms->row.capacity / 2;
}

static bool has_room(const resource_state *resource, const spli_node *node)
{
    return resource->held + node->width <= resource->row.capacity;
}

/* ---- Starting and ending a node */

static void record_start(simulator *s, uint32_t v, uint16_t stream, spli_span period)
{
    s->out->order[s->started++] = v;
    s->out->streams[v] = stream;
    s->out->times[v] = period;
}

static void make_ready(simulator *s, const node_state *state)
{
    spli_bitset_add(&s->resources[state->resource].ready, state->rank);
    s->changed |= UINT64_C(1) << state->resource;
}

/* Tells the nodes after `v` that `step` has ended. Joins pass that on at once. */
static void release_after(simulator *s, uint32_t v, uint32_t step)
{
    const spli_adjacency after = s->dag->after;
    const uint8_t resource = step == SPLI_NONE ? SPLI_NO_RESOURCE : s->states[step].resource;
    const uint16_t stream = step == SPLI_NONE ? SPLI_NO_STREAM : s->out->streams[step];
    for (uint32_t joins = SPLI_NONE;;) {
        for (uint32_t e = after.first[v]; e < after.first[v + 1]; e++) {
            node_state *state = &s->states[after.at[e]];
            if (state->resource == resource)
                state->previous_stream = stream;
            if (--state->waiting)
                continue;
            if (state->resource == SPLI_NO_RESOURCE) {
                state->next_join = joins;
                joins = after.at[e];
            } else {
                state->released_by = step;
                make_ready(s, state);
            }
        }
        if (joins == SPLI_NONE)
            return;
        v = joins;
        joins = s->states[v].next_join;
        record_start(s, v, SPLI_NO_STREAM, (spli_span){s->now_ns, s->now_ns});
    }
}

/* While both directions move data each is slower, until the first of them ends. If each drops from 50 to 40 GB/s, and
 * they have 8 and 20 us to go, the first takes 10 us. Both lose 2 us by that, and end after 10 and 22. */
static void share_link(simulator *s, uint32_t a, uint32_t b)
{
    const spli_node *nodes[] = {&s->dag->nodes[a], &s->dag->nodes[b]};
    spli_span *times[] = {&s->out->times[a], &s->out->times[b]};
    int64_t from_ns = 0;
    for (int i = 0; i < 2; i++)
        from_ns = spli_max(from_ns, times[i]->start_ns + s->problem->latency_ns[nodes[i]->direction]);
    double slowdowns[2], shared_ns = HUGE_VAL;
    for (int i = 0; i < 2; i++) {
        const spli_link *link = spli_link_of(s->problem, nodes[i]->direction);
        slowdowns[i] = link->gb_per_s > link->duplex_gb_per_s ? link->gb_per_s / link->duplex_gb_per_s : 1;
        const double rest_ns = (double)(times[i]->end_ns - from_ns) * slowdowns[i];
        shared_ns = rest_ns < shared_ns ? rest_ns : shared_ns;
    }
    for (int i = 0; i < 2 && shared_ns > 0; i++) {
        const int64_t lost_ns = spli_whole_ns(shared_ns - shared_ns / slowdowns[i]);
        times[i]->end_ns = spli_min(times[i]->end_ns + lost_ns, SPLI_LONGEST_NS);
    }
}

/* In place of that, where the host's links also hold copies back. `v` has just started. */
static void share_host(simulator *s, uint32_t v)
{
    uint32_t copies[SPLI_MAX_FLOWS], count = 0;
    for (const resource_state *resource = s->resources; resource < s->resources + s->resource_count; resource++)
        if (resource->held && spli_crosses_link(s->dag->nodes[resource->latest].kind))
            copies[count++] = resource->latest;
    copies[count++] = v;
    spli_flow flows[SPLI_MAX_FLOWS];
    for (uint32_t i = 0; i < count; i++) {
        const spli_node *node = &s->dag->nodes[copies[i]];
        flows[i] = (spli_flow){s->out->times[copies[i]], (uint8_t)spli_gpu_of(s->problem, node), node->direction};
        flows[i].data.start_ns += s->problem->latency_ns[node->direction];
    }
    spli_share_host_links(s->problem, flows, count);
    for (uint32_t i = 0; i < count; i++)
        s->out->times[copies[i]].end_ns = flows[i].data.end_ns;
}

/* Charges the issuing thread for the node, and gives when it can begin on this stream. */
static int64_t issue(simulator *s, uint32_t v, uint16_t stream)
{
    const spli_problem *problem = s->problem;
    const uint8_t kind = s->dag->nodes[v].kind;
    const uint32_t earlier = s->states[v].released_by;
    const bool on_thread = spli_runs_on_thread(kind);
    int64_t start_ns = s->now_ns, issue_ns = problem->issue_ns[kind];
    if (earlier != SPLI_NONE && s->out->streams[earlier] != stream) {
        const bool after_thread = spli_runs_on_thread(s->dag->nodes[earlier].kind);
        const int64_t delay_ns = after_thread || on_thread ? problem->handover_ns : problem->wait_ns;
        start_ns = spli_max(start_ns, s->out->times[earlier].end_ns + delay_ns);
        issue_ns += after_thread ? 0 : problem->event_ns;
    }
    s->out->issuing_ns = spli_min(s->out->issuing_ns + issue_ns, SPLI_LONGEST_NS);
    return on_thread ? start_ns : spli_max(start_ns, s->out->issuing_ns);
}

static void start(simulator *s, resource_state *resource, uint32_t v, uint16_t stream)
{
    const spli_node *node = &s->dag->nodes[v];
    const int64_t start_ns = issue(s, v, stream);
    record_start(s, v, stream, (spli_span){start_ns, spli_min(start_ns + node->ns, SPLI_LONGEST_NS)});
    const resource_state *opposite = &s->resources[resource->row.opposite];
    if (s->shares_host && spli_crosses_link(node->kind))
        share_host(s, v);
    else if (opposite->held)
        share_link(s, v, opposite->latest);

    const int64_t end_ns = s->out->times[v].end_ns;
    s->stream_busy[stream] = true;
    resource->held += node->width;
    resource->latest = v;
    resource->unstarted--;
    resource->end_ns = spli_max(resource->end_ns, end_ns);
    spli_bitset_remove(&resource->ready, s->states[v].rank);
    spli_heap_push(s->running, &s->running_count, (spli_keyed){end_ns, v});
}

static void retire(simulator *s, uint32_t v)
{
    const spli_node *node = &s->dag->nodes[v];
    s->stream_busy[s->out->streams[v]] = false;
    s->resources[node->resource].held -= node->width;
    s->changed |= UINT64_C(1) << node->resource;
    for (uint32_t r = 0; s->serial && r < s->resource_count; r++)
        s->changed |= (uint64_t)(s->resources[r].unstarted > 0) << r;
    release_after(s, v, v);
}

/* ---- Choosing a stream. These give SPLI_NO_STREAM if the node must wait for one. */

static uint16_t if_free(const simulator *s, uint32_t stream)
{
    return s->stream_busy[stream] ? SPLI_NO_STREAM : (uint16_t)stream;
}

static uint16_t queue_stream(const simulator *s, const spli_node *node)
{
    const spli_problem *problem = s->problem;
    const uint32_t on_earlier_gpus = spli_gpu_of(problem, node) * (uint32_t)problem->queues.count;
    return if_free(s, problem->hardware.first_queue_stream + on_earlier_gpus + node->queue - 1U);
}

/* Staying on the stream of the step before saves a wait. Otherwise streams may take turns, so that steps which last
 * longer than predicted still overlap. */
static uint16_t pick_stream(simulator *s, stream_pool *pool, uint32_t v, bool takes_turns)
{
    const uint16_t previous = s->states[v].previous_stream;
    if (previous >= pool->first && previous < pool->first + pool->count && !s->stream_busy[previous])
        return previous;
    for (uint32_t tried = 0, i = takes_turns ? pool->next : 0; tried < pool->count; tried++) {
        const uint32_t stream = pool->first + i;
        i = i + 1 < pool->count ? i + 1 : 0;
        if (s->stream_busy[stream])
            continue;
        if (takes_turns)
            pool->next = i;
        return (uint16_t)stream;
    }
    return SPLI_NO_STREAM;
}

/* Wide kernels cannot overlap each other, so they share the first stream. Narrow ones spread over the others. */
static uint16_t compute_stream(simulator *s, resource_state *sms, uint32_t v)
{
    const spli_node *node = &s->dag->nodes[v];
    if (node->queue)
        return queue_stream(s, node);
    const uint16_t wide = sms->row.first_stream;
    if (s->serial) /* nothing overlaps, so a change of stream would only cost a wait */
        return if_free(s, sms->has_wide || !sms->pools->count ? wide : sms->pools->first);
    const bool stays = s->states[v].previous_stream == wide && node->ns <= BRIEF_NS && !s->stream_busy[wide];
    if (is_wide(sms, node) || stays)
        return if_free(s, wide);
    /* Tiles keep to the first free stream, since they are many and alike. */
    const uint16_t narrow = pick_stream(s, sms->pools, v, node->tile == SPLI_NONE);
    const bool may_borrow = sms->pools->count < s->problem->streams;
    return narrow == SPLI_NO_STREAM && may_borrow ? if_free(s, wide) : narrow;
}

static uint16_t stream_for(simulator *s, resource_state *resource, uint32_t v)
{
    const spli_node *node = &s->dag->nodes[v];
    switch (resource->row.kind) {
    case SPLI_SMS:
        return compute_stream(s, resource, v);
    case SPLI_HOST_THREADS:
        return node->queue ? queue_stream(s, node) : pick_stream(s, resource->pools, v, true);
    case SPLI_STAGERS:
        return pick_stream(s, &resource->pools[node->direction], v, true);
    default:
        return resource->row.first_stream;
    }
}

/* ---- Choosing a node */

/* In the serial order a node starts only when nothing runs, and no resource has an earlier one. */
static bool is_next_of_all(const simulator *s, uint32_t rank)
{
    for (uint32_t r = 0; r < s->resource_count; r++)
        if (spli_bitset_next(&s->resources[r].ready, 0) < rank)
            return false;
    return !s->running_count;
}

/* Of the node that resource `r` should start next, or SPLI_NONE. */
static uint32_t next_rank(simulator *s, uint32_t r)
{
    resource_state *resource = &s->resources[r];
    /* Staging is no declared task, so no order binds it. */
    if (!s->strict || resource->row.kind == SPLI_STAGERS)
        return spli_bitset_next(&resource->ready, 0);
    if (!resource->unstarted)
        return SPLI_NONE;
    uint32_t rank = resource->cursor;
    while (s->states[s->list[rank]].resource != r)
        rank++;
    resource->cursor = rank;
    return s->states[s->list[rank]].waiting ? SPLI_NONE : rank;
}

/* Kernels that fit beside those that run may pass one that does not, if they end no later than those. */
static void backfill(simulator *s, resource_state *sms, uint32_t rank)
{
    for (int tried = 0; tried < BACKFILL_CANDIDATES && sms->held < sms->row.capacity; tried++) {
        rank = spli_bitset_next(&sms->ready, rank + 1);
        if (rank == SPLI_NONE)
            return;
        const uint32_t v = s->list[rank];
        const spli_node *node = &s->dag->nodes[v];
        if (s->now_ns + node->ns > sms->end_ns || !has_room(sms, node))
            continue;
        const uint16_t stream = compute_stream(s, sms, v);
        if (stream != SPLI_NO_STREAM)
            start(s, sms, v, stream);
    }
}

/* Starts all that resource `r` can start now. Only on the SMs can a node have no width. */
static void feed(simulator *s, uint32_t r)
{
    resource_state *resource = &s->resources[r];
    const bool is_sms = resource->row.kind == SPLI_SMS;
    while (is_sms || resource->held < resource->row.capacity) {
        const uint32_t rank = next_rank(s, r);
        if (rank == SPLI_NONE || (s->serial && !is_next_of_all(s, rank)))
            return;
        const uint32_t v = s->list[rank];
        if (!has_room(resource, &s->dag->nodes[v])) {
            if (!s->strict)
                backfill(s, resource, rank);
            return;
        }
        const uint16_t stream = stream_for(s, resource, v);
        if (stream == SPLI_NO_STREAM)
            return;
        start(s, resource, v, stream);
        resource->cursor = rank + 1;
    }
}

/* ---- The simulation */

static void release_sources(simulator *s)
{
    for (uint32_t v = 0; v < s->dag->count; v++) {
        if (spli_degree(s->dag->before, v))
            continue;
        if (s->states[v].resource != SPLI_NO_RESOURCE) {
            make_ready(s, &s->states[v]);
            continue;
        }
        record_start(s, v, SPLI_NO_STREAM, (spli_span){0, 0});
        release_after(s, v, SPLI_NONE);
    }
}

/* Moves on to the next end, and retires all that end then. */
static void advance(simulator *s)
{
    do {
        const spli_keyed next = spli_heap_pop(s->running, &s->running_count);
        const int64_t end_ns = s->out->times[next.index].end_ns;
        if (end_ns > next.key) { /* a copy that others have slowed since */
            spli_heap_push(s->running, &s->running_count, (spli_keyed){end_ns, next.index});
            continue;
        }
        s->now_ns = end_ns;
        retire(s, next.index);
    } while (s->running_count && s->running[0].key <= s->now_ns);
}

static void run_to_the_end(simulator *s)
{
    s->out->issuing_ns = 0;
    release_sources(s);
    for (;;) {
        for (; s->changed; s->changed &= s->changed - 1)
            feed(s, (uint32_t)__builtin_ctzll(s->changed));
        if (!s->running_count)
            break;
        advance(s);
    }
    s->out->makespan_ns = s->now_ns;
}

static void fill_pools(const spli_problem *problem, resource_state *resource)
{
    const uint32_t first = resource->row.first_stream, threads = resource->row.capacity;
    if (resource->row.kind == SPLI_SMS) {
        const bool uses_wide_stream = resource->has_wide || problem->streams == 1;
        resource->pools[0] = (stream_pool){.first = first + 1, .count = problem->streams - uses_wide_stream};
        return;
    }
    for (uint32_t pool = 0; pool * threads < resource->row.streams; pool++)
        resource->pools[pool] = (stream_pool){.first = first + pool * threads, .count = threads};
}

static bool set_up(simulator *s)
{
    const spli_dag_index *dag = s->dag;
    for (uint32_t v = 0; v < dag->count; v++) {
        const spli_node *node = &dag->nodes[v];
        resource_state *resource = &s->resources[node->resource];
        s->states[v] = (node_state){.waiting = spli_degree(dag->before, v),
                                    .released_by = SPLI_NONE,
                                    .previous_stream = SPLI_NO_STREAM,
                                    .resource = node->resource};
        resource->unstarted++;
        resource->has_wide |= is_wide(resource, node);
    }
    s->resources[SPLI_NO_RESOURCE].unstarted = 0;
    for (uint32_t rank = 0; rank < s->listed; rank++)
        s->states[s->list[rank]].rank = rank;
    for (uint32_t r = 0; r < s->resource_count; r++) {
        resource_state *resource = &s->resources[r];
        if (!resource->unstarted)
            continue;
        fill_pools(s->problem, resource);
        if (!spli_bitset_reset(&resource->ready, s->listed))
            return false;
    }
    return true;
}

/* All the simulator's arrays lie in one block, which starts with `resources`. */
static bool allocate_state(simulator *s)
{
    const spli_hardware *hardware = &s->problem->hardware;
    const size_t streams = spli_stream_count(s->problem);
    const size_t bytes = hardware->resources.count * sizeof *s->resources + streams * sizeof *s->running +
                         s->dag->count * sizeof *s->states + streams * sizeof *s->stream_busy;
    s->resources = spli_allocate(bytes, 1);
    if (!s->resources)
        return false;
    s->resource_count = hardware->resources.count;
    s->running = (spli_keyed *)(s->resources + s->resource_count);
    s->states = (node_state *)(s->running + streams);
    s->stream_busy = (bool *)(s->states + s->dag->count);
    memset(s->stream_busy, 0, streams * sizeof *s->stream_busy);
    for (uint32_t r = 0; r < s->resource_count; r++)
        s->resources[r] = (resource_state){.row = hardware->resources.at[r]};
    return true;
}

static bool make_room(spli_schedule *schedule, uint32_t count)
{
    if (schedule->times && schedule->count == count)
        return true;
    spli_schedule_free(schedule);
    schedule->times = spli_allocate(count, BYTES_A_NODE);
    if (!schedule->times)
        return false;
    schedule->order = (uint32_t *)(schedule->times + count);
    schedule->streams = (uint16_t *)(schedule->order + count);
    schedule->count = count;
    return true;
}

bool spli_simulate(const spli_problem *problem, const spli_dag_index *dag, const uint32_t *list, uint32_t listed,
                   spli_discipline discipline, spli_schedule *schedule)
{
    simulator s = {.problem = problem,
                   .dag = dag,
                   .list = list,
                   .listed = listed,
                   .strict = discipline == SPLI_STRICT,
                   .serial = problem->options.order == SPL_ORDER_SERIAL,
                   .shares_host = problem->hardware.host_links[SPLI_UP] != SPLI_NO_RESOURCE,
                   .out = schedule};
    const bool ok = allocate_state(&s) && make_room(schedule, dag->count) && set_up(&s);
    if (ok)
        run_to_the_end(&s);
    for (uint32_t r = 0; r < s.resource_count; r++)
        free(s.resources[r].ready.words.at);
    free(s.resources);
    return ok;
}

bool spli_schedule_copy(const spli_schedule *schedule, spli_schedule *copy)
{
    if (!make_room(copy, schedule->count))
        return false;
    memcpy(copy->times, schedule->times, (size_t)schedule->count * BYTES_A_NODE);
    copy->makespan_ns = schedule->makespan_ns;
    copy->issuing_ns = schedule->issuing_ns;
    return true;
}

void spli_schedule_free(spli_schedule *schedule)
{
    free(schedule->times);
    *schedule = (spli_schedule){0};
}
