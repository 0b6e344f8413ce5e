/* Finds NaNs, infinities and overflow in an LU whose panels cuSOLVER factors. It reads a NaN as 0, and overflow within
 * its call can leave a NaN, so its factors alone do not tell. With panels on the CPU these declare and find nothing. */
#ifndef SPLI_LINALG_OVERFLOW_H
#define SPLI_LINALG_OVERFLOW_H

#include "linalg/factor.h"

/* Before any task writes the slab's columns, on the device or on the host. */
void spli_la_screen_slab(spli_la_job *job, const spli_factoring *f);
/* Once the panel that starts at this column is factored. */
void spli_la_screen_panel(spli_la_job *job, spli_factoring *f, int64_t first);
/* Once `last_screen` has ended and the factors are down: how many columns come before the first that held a NaN or an
 * infinity, or may have overflowed. */
int64_t spli_la_trusted_columns(const spli_la_job *job);

#endif
