/* A plan, and perhaps what was measured when it ran, in any of the formats. */
#ifndef SPLI_REPORT_REPORT_H
#define SPLI_REPORT_REPORT_H

#include "plan/plan.h"

/* When a step ran, from any origin that all steps share. An end before the start: the step was not measured. */
typedef struct {
    int64_t start_ns, end_ns;
} spli_span;

/* `measured` is NULL, or has one span for each step. Flushes the file. */
spl_status spli_report(const spl_plan *plan, const spli_span *measured, spl_format format, FILE *file);

#endif
