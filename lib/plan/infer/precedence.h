/* An order of the tasks that gives the declared result, before any copy is inferred.
 *
 * Two tasks keep their order if spl_after() or a queue says so, or if one writes a unit that the other uses. A buffer
 * that is also used outside planned memory, as by a host task, counts as one unit with both its sides. So does one
 * of which GPUs share written bytes in unequal units. That is coarser than lib/plan/depend, which finds the exact edges
 * once the order is settled. */
#ifndef SPLI_PLAN_INFER_PRECEDENCE_H
#define SPLI_PLAN_INFER_PRECEDENCE_H

#include "plan/infer/units.h"

/* Fills `order`. Of the tasks that may come next, the one of the lowest rank does. False if memory runs out. */
bool spli_order_by_rank(const spli_program *program, const spli_units *units, const uint32_t *ranks, uint32_t *order);

#endif
