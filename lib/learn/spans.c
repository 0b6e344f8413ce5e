/* Turns the times of events into spans of work, from which tasks.c and rates.c draw the costs.
 * An event before a step fires at once if its stream is idle, so that the step's time then includes the host's. */
#include "learn/spans.h"

#include "learn/company.h"

enum {
    QUEUED_NS = 8000,      /* a step that starts this soon after its predecessors may have been issued long before */
    MOST_ISSUE_NS = 10000, /* a launch or copy that takes the host longer was blocked behind the GPU's own work */
    LOADING_NS = 100000    /* a first call that takes the host longer may have loaded kernels */
};

static int by_time(const void *left, const void *right)
{
    const spli_span_edge *a = left;
    const spli_span_edge *b = right;
    return (a->at_ns > b->at_ns) - (a->at_ns < b->at_ns);
}

static int64_t end_of_waits(const spli_spans *spans, const spli_step *step, int64_t end_ns)
{
    const spl_plan *plan = spans->plan;
    const spli_measurement *measurement = spans->measurement;
    for (uint32_t w = 0; w < step->wait_count; w++) {
        const uint32_t earlier = plan->waits.at[step->first_wait + w];
        const bool on_other_clock =
            measurement->is_sample && spli_stream_is_thread(&plan->streams.at[plan->steps.at[earlier].stream]);
        if (on_other_clock || !spli_range_has(measurement->steps, earlier))
            continue;
        const spli_span span = spans->at[earlier - measurement->steps.first];
        if (spli_is_timed(span))
            end_ns = spli_max(end_ns, span.end_ns);
    }
    return end_ns;
}

/* Every submit is its run's first launch, so in a sample a call is new only while its cost is a guess. And a kernel
 * that was slow to launch there can wait for another sample. */
static bool may_load(const spli_spans *spans, const spli_cost *costs, const spli_step *step)
{
    if (!spans->measurement->is_sample)
        return step->kind == SPLI_STEP_CALL && spans->measurement->first_launch;
    if (step->kind != SPLI_STEP_CALL)
        return step->kind == SPLI_STEP_KERNEL;
    return spans->measurement->first_launch && spli_is_guess(costs[spans->plan->program->tasks.at[step->task].work]);
}

/* Moves a GPU step's start to when the host had issued it. `host_ns` follows the earliest that the issuing thread
 * can have got so far: a step that found its stream idle shows exactly where it was. */
static void skip_issuing(spli_spans *spans, size_t index, bool is_new, int64_t ready_ns, int64_t *host_ns)
{
    spli_span *span = &spans->at[index];
    const int64_t issue_ns = spans->measurement->issue_ns ? spli_max(0, spans->measurement->issue_ns[index]) : 0;
    if (span->start_ns - QUEUED_NS > ready_ns || *host_ns > span->start_ns || *host_ns == INT64_MIN)
        *host_ns = span->start_ns;
    *host_ns += issue_ns;

    int64_t delay_ns = spli_max(0, *host_ns - span->start_ns);
    spans->disturbed[index] = is_new && (!spans->measurement->issue_ns || issue_ns > LOADING_NS);
    if (!spans->disturbed[index])
        delay_ns = spli_min(delay_ns, MOST_ISSUE_NS);
    else if (!spans->measurement->issue_ns)
        delay_ns = span->end_ns - span->start_ns;
    span->start_ns = spli_min(span->start_ns + delay_ns, span->end_ns);
}

spl_status spli_spans_create(const spl_plan *plan, const spli_devices *devices, const spli_measurement *measurement,
                             const spli_cost *costs, spli_spans *spans)
{
    const size_t steps = measurement->steps.count;
    *spans = (spli_spans){.plan = plan,
                          .devices = devices,
                          .measurement = measurement,
                          .at = spli_allocate(steps, sizeof *spans->at),
                          .steps = plan->steps.at + measurement->steps.first,
                          .count = steps,
                          .disturbed = spli_allocate_zeroed(steps, sizeof *spans->disturbed),
                          .edges = spli_allocate(2 * steps, sizeof *spans->edges),
                          .weights = spli_allocate(steps, sizeof *spans->weights),
                          .sums = spli_allocate(steps, sizeof *spans->sums),
                          .shares = spli_allocate(steps, sizeof *spans->shares)};
    int64_t *stream_end_ns = spli_allocate(plan->streams.count, sizeof *stream_end_ns);
    if (!spans->at || !spans->disturbed || !spans->edges || !spans->weights || !spans->sums || !spans->shares ||
        !stream_end_ns) {
        free(stream_end_ns);
        return SPL_NO_MEMORY;
    }
    for (size_t s = 0; s < plan->streams.count; s++)
        stream_end_ns[s] = INT64_MIN;

    int64_t host_ns = INT64_MIN;
    for (size_t i = 0; i < steps; i++) {
        const spli_step *step = &spans->steps[i];
        spli_span *span = &spans->at[i];
        *span = measurement->spans[i];
        if (!spli_is_timed(*span))
            continue;
        if (!spli_stream_is_thread(&plan->streams.at[step->stream]))
            skip_issuing(spans, i, may_load(spans, costs, step), end_of_waits(spans, step, stream_end_ns[step->stream]),
                         &host_ns);
        stream_end_ns[step->stream] = span->end_ns;
        spans->edges[spans->edge_count++] = (spli_span_edge){span->start_ns, (uint32_t)i, false};
        spans->edges[spans->edge_count++] = (spli_span_edge){span->end_ns, (uint32_t)i, true};
    }
    free(stream_end_ns);
    qsort(spans->edges, spans->edge_count, sizeof *spans->edges, by_time);
    return measurement->is_sample ? spli_find_unseen_company(plan, devices, measurement, spans->disturbed) : SPL_OK;
}

void spli_spans_free(spli_spans *spans)
{
    free(spans->at);
    free(spans->disturbed);
    free(spans->edges);
    free(spans->weights);
    free(spans->sums);
    free(spans->shares);
}

void spli_spans_integrate(spli_spans *spans, spli_load_scope scope, double (*rate)(double load))
{
    for (size_t i = 0; i < spans->count; i++)
        spans->sums[i] = 0;
    struct {
        double load, integral;
        const spli_span_edge *last;
    } sweeps[SPLI_MAX_GPUS] = {0};
    for (const spli_span_edge *edge = spans->edges; edge < spans->edges + spans->edge_count; edge++) {
        const uint32_t d = scope == SPLI_ON_ITS_DEVICE ? spli_device_of(spans, edge->step) : 0;
        if (sweeps[d].last)
            sweeps[d].integral += rate(sweeps[d].load) * (double)(edge->at_ns - sweeps[d].last->at_ns);
        spans->sums[edge->step] += edge->ends ? sweeps[d].integral : -sweeps[d].integral;
        sweeps[d].load += edge->ends ? -spans->weights[edge->step] : spans->weights[edge->step];
        sweeps[d].last = edge;
    }
}
