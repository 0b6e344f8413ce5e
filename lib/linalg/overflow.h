/* Keeps NaNs, infinities and overflow from cuSOLVER's LU. It reads a NaN as 0, even one that arises within its call,
 * and on a tall panel that holds an infinity it may never end. With panels on the CPU these declare and find nothing.
 */
#ifndef SPLI_LINALG_OVERFLOW_H
#define SPLI_LINALG_OVERFLOW_H

#include "linalg/factor.h"

/* Before any task writes the slab's columns. */
void spli_la_screen_slab(spli_la_job *job, spli_factoring *f);
/* For the panel that starts at this column: the task after which the handle's `first_large_column` covers it. */
spl_task spli_la_read_screen(spli_la_job *job, const spli_factoring *f, int64_t first);
/* Once that panel is factored. */
void spli_la_screen_factors(spli_la_job *job, spli_factoring *f, int64_t first);
/* Once `last_screen` has ended and the factors are down: how many columns come before the first in which cuSOLVER may
 * have lost an overflow. */
int64_t spli_la_trusted_columns(const spli_la_job *job);

#endif
