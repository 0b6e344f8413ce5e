/* When each step of a timed launch really worked, and what else worked meanwhile. */
#ifndef SPLI_LEARN_SPANS_H
#define SPLI_LEARN_SPANS_H

#include "learn/measurement.h"
#include "machine/devices.h"

typedef struct {
    int64_t at_ns;
    uint32_t step;
    bool ends;
} spli_span_edge;

typedef struct {
    const spl_plan *plan;
    const spli_devices *devices;
    const spli_measurement *measurement;
    const spli_step *steps; /* the measurement's, from whose first all indices here count */
    size_t count;
    spli_span *at; /* for each step */
    /* Likewise: its span is only a bound. It had company that was not timed; or it was slow to be issued, and may have
     * loaded kernels, so that the span is what the GPU did afterwards. */
    bool *disturbed;
    spli_span_edge *edges; /* in order of time */
    size_t edge_count;
    double *weights, *sums; /* for each step: what spli_spans_integrate() reads and writes */
    double *shares;         /* likewise: room for the caller to keep some sums */
} spli_spans;

/* `costs` are those with which the plan was made. Free the spans even after a failure. */
spl_status spli_spans_create(const spl_plan *plan, const spli_devices *devices, const spli_measurement *measurement,
                             const spli_cost *costs, spli_spans *spans);
void spli_spans_free(spli_spans *spans);

/* The first entry of the context's list that is the device of a step; 0 for one of the host. */
static inline uint32_t spli_device_of(const spli_spans *spans, size_t index)
{
    return spans->devices->firsts[spli_step_gpu(spans->plan, &spans->steps[index])];
}

typedef enum { SPLI_ON_ITS_DEVICE, SPLI_ON_ALL_DEVICES } spli_load_scope;

/* The load at a moment is the sum of the weights of the steps that work then.
 * Sets each step's sum to the integral of `rate(load)` over its span, in nanoseconds. */
void spli_spans_integrate(spli_spans *spans, spli_load_scope scope, double (*rate)(double load));

#endif
