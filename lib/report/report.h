/* A plan, and perhaps what was measured when it ran, in any of the formats. */
#ifndef SPLI_REPORT_REPORT_H
#define SPLI_REPORT_REPORT_H

#include "base/span.h"
#include "plan/plan.h"

/* `host_kinds` is NULL, or what a run has found each buffer's host side to be. `measured` is NULL, or has one span for
 * each step, all from one origin. Flushes the file. */
spl_status spli_report(const spl_plan *plan, const uint8_t *host_kinds, const spli_span *measured, spl_format format,
                       FILE *file);

#endif
