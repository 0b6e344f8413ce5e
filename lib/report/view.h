/* What every format needs to describe a plan: names, lanes, and the chain of steps that sets its time. */
#ifndef SPLI_REPORT_VIEW_H
#define SPLI_REPORT_VIEW_H

#include "base/span.h"
#include "files/names.h"
#include "files/output.h"
#include "plan/plan.h"

typedef struct {
    const spl_plan *plan;
    const uint8_t *host_kinds; /* NULL: as declared */
    spli_output out;
    spli_names buffers;
    uint32_t *previous;  /* for each step, the one before it on its stream, or SPLI_NONE */
    uint32_t *last;      /* for each stream, its last step */
    bool *critical;      /* for each step */
    uint32_t *cause;     /* for each critical step, the one before it on that path, or SPLI_NONE */
    uint32_t *lanes;     /* the streams in the order in which they are shown */
    uint32_t *lane_of;   /* for each stream, its place in `lanes` */
    spli_span *measured; /* NULL, or for each step, moved so that the first starts as predicted */
    int64_t measured_ns; /* the last of their ends */
    bool colour;
} spli_view;

/* Leaves `out` and `host_kinds` to the caller. Free the view also after a failure. */
spl_status spli_view_create(spli_view *view, const spl_plan *plan, const spli_span *measured);
void spli_view_free(spli_view *view);

static inline bool spli_step_was_measured(const spli_view *view, size_t step)
{
    return view->measured && view->measured[step].end_ns >= view->measured[step].start_ns;
}

/* That one launch copies straight from GPU to GPU. */
int64_t spli_peer_bytes(const spl_plan *plan);

/* Adds to each cell the share of it that the span covers; one that takes no time still leaves a trace.
 * `scale` is in cells a nanosecond. */
void spli_shade(double *cells, size_t count, double scale, spli_span span);

/* From `ns` on, so many bytes of device memory are in use, the resident data included. */
typedef struct {
    int64_t ns, bytes;
} spli_level;

/* In order of time. For a plan that lacks its lifetimes, the whole arena from start to end. Use free(). */
spli_level *spli_memory_levels(const spl_plan *plan, uint32_t gpu, size_t *count);

#endif
