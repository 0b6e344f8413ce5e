/* Fresh graphs may use ever more of their data, as a cache that gains a row in each pass does. A replica of just each
 * size would go home and up again every time. So an entry that has outgrown its replica gets one of up to twice its
 * size, if that evicts nothing:
 *
 *     rows used      1   2   3   4   5   6 ... 10   11
 *     replica has    1   4   4   4   10  10    10   22
 *
 * These need the keeper's lock. */
#ifndef SPLI_CUDA_RESIDENCY_GROWTH_H
#define SPLI_CUDA_RESIDENCY_GROWTH_H

#include "cuda/kept/tenant.h"

/* Whether a replica that is not stale, on the entry's GPU, has the start of its range but not the end. */
bool spli_has_outgrown(const spli_datum *datum, const spli_entry *entry);
/* The part for the replica of an entry that has, after adoption. What it adds comes off `spare_bytes`. It needs the
 * reaches. */
spli_part spli_grown_part(const spli_needs *needs, const spli_kept_buffer *kept, spli_part part, int64_t *spare_bytes);

#endif
