/* The copies that a choice of evictions needs, in the order of their tasks.
 *
 * contents.h downloads only what someone asks for, and so in pieces. In a stencil, a block's neighbours ask for its
 * rim:
 *
 *     1 1 1 1      four later tasks need 1 to 4, and the launch's end needs 5
 *     2 5 5 3
 *     4 4 4 4
 *
 * All five stand right after the task that wrote the block. Where they add up to its region, they become one. */
#ifndef SPLI_PLAN_INFER_COPIES_H
#define SPLI_PLAN_INFER_COPIES_H

#include "plan/infer/evict.h"

/* Completes an inference whose evictions are chosen. That costs several times as much as choosing them, so candidates
 * are compared by their tallies first. False if memory runs out, or a tentative problem needs too many. */
bool spli_infer_copies(const spli_problem *problem, const spli_units *units, spli_inference *inference);

#endif
