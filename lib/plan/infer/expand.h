/* The expanded program: the declared one with its inferred copies as tasks. It is an ordinary program, so no later pass
 * knows of automatic buffers. Its plan is then given back to the declared program, whose task numbers are public:
 *
 *     declared        expanded         the plan's steps
 *                     0  h2d(x)        an inferred move, for task 0
 *     0  blur         1  blur          task 0
 *                     2  d2h(y)        an inferred move, for task 0
 *     1  host task    3  host task     task 1
 *
 * Works keep their numbers, so their costs serve both programs. So do buffers, but there may be more:
 *
 * - A planned buffer lies on the first GPU that uses it. Each further one has a stand-in for its device side, and a
 *   peer copy is a copy between two of those.
 * - An explicit buffer that counts as scratch (sharing.h) is marked automatic, so that its blocks stay apart.
 * - A resident unit is an external buffer: its own, if it is all that its GPU uses of that, or else a stand-in.
 * - Where nothing is kept, each task gets a stand-in for the device side of each automatic buffer. Live ranges of one
 *   buffer may be joined where their rows interleave, and then a task would need more room than its own.
 * - The spill area is the host side of a last buffer. */
#ifndef SPLI_PLAN_INFER_EXPAND_H
#define SPLI_PLAN_INFER_EXPAND_H

#include "plan/infer/evict.h"

typedef struct {
    spli_program program; /* it borrows from the declared one, and no plan of it may outlive it */
    spli_problem problem; /* of that program, in the budgets that the resident units leave */
    const spli_units *units;
    const spli_inference *inference;
    spli_indices task_origins, buffer_origins;
    SPLI_ARRAY(uint8_t) host_kinds; /* for each buffer */
    SPLI_ARRAY(bool) is_inferred;   /* for each task */
    spli_indices device_buffers;    /* for each unit, the buffer whose device side holds it */
    SPLI_ARRAY(int64_t) shifts;     /* for each buffer that is a resident unit: its labels less its offsets */
} spli_expansion;

/* It borrows all that it is given, and must not move. Free it even on failure. */
spl_status spli_expand(const spli_problem *problem, const spli_units *units, const spli_inference *inference,
                       spli_expansion *expansion);
void spli_expansion_free(spli_expansion *expansion);

/* Turns a plan of the expanded program into one of the declared program, with its lists of what is kept and owed.
 * Sets `plan` to NULL, and gives false, if memory runs out. */
bool spli_restore_plan(const spli_expansion *expansion, spl_plan **plan);

#endif
