#include "plan/emit/streams.h"

#include <string.h>

/* Past clocks are kept in a ring of this many entries. One that is lost costs a needless wait at worst. */
enum { CLOCK_ENTRIES = 1 << 20 };

typedef union {
    uint32_t step;     /* of a node that becomes one */
    uint32_t frontier; /* of a join: where its list starts in `frontiers` */
} node_result;

/* Steps are counted from 1 here, so that 0 is "none yet". */
typedef struct {
    spl_plan *plan;
    const spli_dag_index *dag;
    uint32_t streams;
    node_result *results;
    spli_indices frontiers; /* lists of steps, each ending in 0 */
    uint32_t *clocks;       /* streams by streams */
    uint32_t *past;         /* the ring */
    uint32_t past_capacity, past_count;
    uint32_t *past_of_step, *past_of_stream; /* which past clock held when it ran, from 1 */
    uint32_t *needed;                        /* for each stream */
    uint32_t *touched, touched_count;
} mapper;

static spli_stream_kind stream_kind_of(const spli_resource *resource)
{
    switch (resource->kind) {
    case SPLI_UPLOAD:
        return resource->opposite == SPLI_NO_RESOURCE ? SPLI_STREAM_COPY : SPLI_STREAM_H2D;
    case SPLI_DOWNLOAD:
        return SPLI_STREAM_D2H;
    case SPLI_PEER_LINK:
        return SPLI_STREAM_PEER;
    case SPLI_HOST_THREADS:
        return SPLI_STREAM_HOST;
    case SPLI_STAGERS:
        return SPLI_STREAM_STAGING;
    default:
        return SPLI_STREAM_COMPUTE;
    }
}

static spli_stream describe_stream(const spli_problem *problem, uint32_t stream)
{
    const spli_hardware *hardware = &problem->hardware;
    if (stream >= hardware->first_queue_stream) {
        const size_t nth = stream - hardware->first_queue_stream;
        spli_stream queue = problem->queues.at[nth % problem->queues.count];
        queue.gpu = (uint8_t)(nth / problem->queues.count);
        return queue;
    }
    const spli_resource *resource = hardware->resources.at;
    while (stream >= resource->first_stream + (uint32_t)resource->streams)
        resource++;
    return (spli_stream){
        .index = stream - resource->first_stream, .kind = (uint8_t)stream_kind_of(resource), .gpu = resource->gpu};
}

/* The plan keeps only the streams that are used. `numbers` takes each of the schedule's to the plan's. */
static bool number_streams(const spli_problem *problem, const spli_schedule *schedule, uint16_t *numbers,
                           spl_plan *plan)
{
    size_t steps = 0;
    for (uint32_t v = 0; v < schedule->count; v++)
        if (schedule->streams[v] != SPLI_NO_STREAM) {
            numbers[schedule->streams[v]] = 1;
            steps++;
        }
    for (uint32_t stream = 0; stream < spli_stream_count(problem); stream++) {
        if (!numbers[stream])
            continue;
        numbers[stream] = (uint16_t)plan->streams.count;
        if (!spli_push(&plan->streams, describe_stream(problem, stream)))
            return false;
    }
    return spli_reserve(&plan->steps, steps) && spli_reserve(&plan->waits, plan->streams.count > 1 ? steps : 0);
}

static void need(mapper *m, uint32_t step)
{
    const uint32_t stream = m->plan->steps.at[step - 1].stream;
    if (!m->needed[stream])
        m->touched[m->touched_count++] = stream;
    m->needed[stream] = step > m->needed[stream] ? step : m->needed[stream];
}

/* Leaves in `touched` the latest step of each stream that `v` follows, the latest first. */
static void gather(mapper *m, const spli_schedule *schedule, uint32_t v)
{
    m->touched_count = 0;
    for (uint32_t e = m->dag->before.first[v]; e < m->dag->before.first[v + 1]; e++) {
        const uint32_t earlier = m->dag->before.at[e];
        if (schedule->streams[earlier] != SPLI_NO_STREAM)
            need(m, m->results[earlier].step);
        else
            for (const uint32_t *step = &m->frontiers.at[m->results[earlier].frontier]; *step; step++)
                need(m, *step);
    }
    for (uint32_t i = 0; i < m->touched_count; i++) {
        const uint32_t step = m->needed[m->touched[i]];
        m->needed[m->touched[i]] = 0;
        uint32_t at = i;
        for (; at && m->touched[at - 1] < step; at--)
            m->touched[at] = m->touched[at - 1];
        m->touched[at] = step;
    }
}

static bool keep_frontier(mapper *m, uint32_t join)
{
    if (!spli_reserve(&m->frontiers, (size_t)m->touched_count + 1))
        return false;
    m->results[join].frontier = (uint32_t)m->frontiers.count;
    for (uint32_t i = 0; i < m->touched_count; i++)
        m->frontiers.at[m->frontiers.count++] = m->touched[i];
    m->frontiers.at[m->frontiers.count++] = 0;
    return true;
}

static uint32_t *past_clock(const mapper *m, uint32_t number)
{
    return m->past + (size_t)((number - 1) & (m->past_capacity - 1)) * m->streams;
}

static bool add_waits(mapper *m, spli_step *step)
{
    uint32_t *clock = m->clocks + (size_t)step->stream * m->streams;
    for (uint32_t i = 0; i < m->touched_count; i++) {
        const uint32_t earlier = m->touched[i], stream = m->plan->steps.at[earlier - 1].stream;
        if (stream == step->stream || earlier <= clock[stream])
            continue;
        if (!spli_push(&m->plan->waits, earlier - 1))
            return false;
        step->wait_count++;
        clock[stream] = earlier;
        const uint32_t number = m->past_of_step[earlier - 1];
        if (!number || m->past_count - number >= m->past_capacity)
            continue;
        const uint32_t *known = past_clock(m, number);
        for (uint32_t other = 0; other < m->streams; other++)
            clock[other] = known[other] > clock[other] ? known[other] : clock[other];
    }
    if (step->wait_count) {
        m->past_of_stream[step->stream] = ++m->past_count;
        memcpy(past_clock(m, m->past_count), clock, m->streams * sizeof *clock);
    }
    m->past_of_step[m->plan->steps.count] = m->past_of_stream[step->stream];
    return true;
}

static spli_step describe_step(const spli_problem *problem, const spli_tiled *tiled, const spli_node *node)
{
    spli_step step = {.task = node->task, .first = node->first, .count = node->count, .kind = node->kind};
    if (spli_crosses_link(node->kind))
        step.method = node->method;
    if (spli_step_has_moves(&step))
        return step;
    if (node->tile != SPLI_NONE) {
        step.first_item = tiled->tiles.at[node->tile].first_item;
        step.items = tiled->tiles.at[node->tile].items;
    } else if (problem->has_loops) {
        step.items = spli_max(0, spli_work_of(problem->program, node->task)->items);
    }
    return step;
}

static bool make_room(mapper *m)
{
    const size_t streams = m->streams, nodes = m->dag->count;
    m->past_capacity = 1;
    while (m->past_capacity < nodes && m->past_capacity * streams < CLOCK_ENTRIES)
        m->past_capacity *= 2;
    m->results = spli_allocate(nodes, sizeof *m->results);
    m->past_of_step = spli_allocate(nodes + m->past_capacity * streams, sizeof(uint32_t));
    m->clocks = spli_allocate_zeroed(streams * (streams + 3), sizeof(uint32_t));
    if (!m->results || !m->past_of_step || !m->clocks)
        return false;
    m->past = m->past_of_step + nodes;
    m->past_of_stream = m->clocks + streams * streams;
    m->needed = m->past_of_stream + streams;
    m->touched = m->needed + streams;
    return true;
}

bool spli_assign_streams(const spli_problem *problem, const spli_tiled *tiled, const spli_dag_index *dag,
                         const spli_schedule *schedule, spl_plan *plan)
{
    uint16_t *numbers = spli_allocate_zeroed(spli_stream_count(problem), sizeof *numbers);
    mapper m = {.plan = plan, .dag = dag};
    bool ok = numbers && number_streams(problem, schedule, numbers, plan);
    m.streams = (uint32_t)plan->streams.count;
    ok = ok && make_room(&m);
    for (uint32_t i = 0; ok && i < schedule->count; i++) {
        const uint32_t v = schedule->order[i];
        gather(&m, schedule, v);
        if (schedule->streams[v] == SPLI_NO_STREAM) {
            ok = keep_frontier(&m, v);
            continue;
        }
        spli_step *step = &plan->steps.at[plan->steps.count];
        *step = describe_step(problem, tiled, &dag->nodes[v]);
        step->start_ns = schedule->times[v].start_ns;
        step->end_ns = schedule->times[v].end_ns;
        step->stream = numbers[schedule->streams[v]];
        step->first_wait = (uint32_t)plan->waits.count;
        ok = add_waits(&m, step);
        m.results[v].step = (uint32_t)++plan->steps.count;
    }
    free(numbers);
    free(m.results);
    free(m.past_of_step);
    free(m.clocks);
    spli_clear(&m.frontiers);
    return ok;
}
