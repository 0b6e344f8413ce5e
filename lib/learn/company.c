/* A step's time alone follows from its span only if all that worked beside it is known. In a window of a long plan,
 * that holds from when the last stream has reached its timed steps until the first has run out of them:
 *
 *     stream 1   ....[ a ][ b ][ c ]........       . not timed
 *     stream 2   .......[ d ][  e  ][ f ]...
 *                       |----------|               b, c, d and e count; a and f do not
 *
 * Of a stream with no timed step nothing was seen, so there the plan's predicted times decide. */
#include "learn/company.h"

/* The links count as one, since they may share the host's side. Each device has its SMs. */
enum { LINKS, HOST_MEMORY, NOT_SHARED, FIRST_SMS, RESOURCES = FIRST_SMS + SPLI_MAX_GPUS };

typedef struct {
    uint32_t first_step; /* of those that were timed; SPLI_NONE if none was */
    spli_span timed;
} stream_sample;

static uint32_t resource_of(const spl_plan *plan, const spli_devices *devices, const spli_step *step)
{
    if (step->kind == SPLI_STEP_H2D || step->kind == SPLI_STEP_D2H)
        return LINKS;
    if (step->kind == SPLI_STEP_STAGE)
        return HOST_MEMORY;
    return spli_computes_on_gpu(step->kind) ? FIRST_SMS + (uint32_t)devices->firsts[spli_step_gpu(plan, step)]
                                            : NOT_SHARED;
}

static bool was_timed(const spli_measurement *measurement, uint32_t step)
{
    return spli_range_has(measurement->steps, step) &&
           spli_is_timed(measurement->spans[step - measurement->steps.first]);
}

static bool lies_within(spli_span inner, spli_span outer)
{
    return outer.start_ns <= inner.start_ns && inner.end_ns <= outer.end_ns;
}

static void sample_streams(const spl_plan *plan, const spli_measurement *measurement, stream_sample *streams)
{
    for (size_t t = 0; t < plan->streams.count; t++)
        streams[t].first_step = SPLI_NONE;
    for (uint32_t i = 0; i < measurement->steps.count; i++) {
        const uint32_t step = measurement->steps.first + i;
        stream_sample *stream = &streams[plan->steps.at[step].stream];
        if (!was_timed(measurement, step))
            continue;
        if (stream->first_step == SPLI_NONE)
            *stream = (stream_sample){step, measurement->spans[i]};
        stream->timed.end_ns = measurement->spans[i].end_ns;
    }
}

spl_status spli_find_unseen_company(const spl_plan *plan, const spli_devices *devices,
                                    const spli_measurement *measurement, bool *disturbed)
{
    stream_sample *streams = spli_allocate(plan->streams.count, sizeof *streams);
    if (!streams)
        return SPL_NO_MEMORY;
    sample_streams(plan, measurement, streams);

    spli_span seen[RESOURCES];
    spli_span predicted[RESOURCES];
    for (int r = 0; r < RESOURCES; r++)
        seen[r] = predicted[r] = (spli_span){INT64_MIN, INT64_MAX};
    const uint32_t middle = measurement->steps.first + measurement->steps.count / 2;
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        const stream_sample *stream = &streams[step->stream];
        const uint32_t r = resource_of(plan, devices, step);
        if (was_timed(measurement, s) || r == NOT_SHARED)
            continue;
        if (stream->first_step == SPLI_NONE && s < middle)
            predicted[r].start_ns = spli_max(predicted[r].start_ns, step->end_ns);
        else if (stream->first_step == SPLI_NONE)
            predicted[r].end_ns = spli_min(predicted[r].end_ns, step->start_ns);
        else if (s < stream->first_step)
            seen[r].start_ns = spli_max(seen[r].start_ns, stream->timed.start_ns);
        else
            seen[r].end_ns = spli_min(seen[r].end_ns, stream->timed.end_ns);
    }
    for (uint32_t i = 0; i < measurement->steps.count; i++) {
        const spli_step *step = &plan->steps.at[measurement->steps.first + i];
        const uint32_t r = resource_of(plan, devices, step);
        disturbed[i] |= !lies_within(measurement->spans[i], seen[r]) ||
                        !lies_within((spli_span){step->start_ns, step->end_ns}, predicted[r]);
    }
    free(streams);
    return SPL_OK;
}
