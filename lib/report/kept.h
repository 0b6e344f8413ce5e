/* What kept data costs outside a plan's steps, and how kept and spilled bytes divide among the buffers. */
#ifndef SPLI_REPORT_KEPT_H
#define SPLI_REPORT_KEPT_H

#include "report/view.h"

/* Copies that are made one after another. */
typedef struct {
    int64_t bytes, ns;
} spli_copy_total;

/* `host_kinds` has an spli_host_kind for each buffer; NULL: as declared. */
spli_copy_total spli_load_of(const spl_plan *plan, const uint8_t *host_kinds);  /* before a first launch */
spli_copy_total spli_fetch_of(const spl_plan *plan, const uint8_t *host_kinds); /* of all that a launch owes the host */
/* Of a launch that finds nothing on the GPU, and is not replayed. */
int64_t spli_cold_launch_ns(const spl_plan *plan, const uint8_t *host_kinds);

/* A table of the kept buffers, and one of the spilled ones, if there are any. */
spl_status spli_print_kept(spli_view *view);

#endif
