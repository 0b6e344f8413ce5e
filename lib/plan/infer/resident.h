/* Choosing the resident units: the kept data that stays on the GPU from launch to launch.
 *
 * The others go through the arena in each launch, and need room there. A slot is the most that one task needs of them,
 * and a recipe says how many half slots are left. Two slots let each upload run beside the task before.
 *
 * The rest of the memory goes first to the units that would be moved most often for their size: those with many uses,
 * and those that are written. Among equals, the resident ones are spread evenly by their first use, so that the link
 * always has work. Take 9 layers and a state x of equal sizes, in room for 6:
 *
 *     x            used 9 times and written, so it is resident. A slot is then one layer, and two leave room for 3
 *     layer        1 2 3 4 5 6 7 8 9
 *     resident     R . . R . . R . .     a launch can start at once, and the link is busy until the last layer
 *
 * A few that are far larger than their equals go first, since each would make every slot as large as itself. Of 24
 * layers of 1 and a last one of 10, in room for 16, that one and 4 layers stay. If it streamed, only 6 layers would.
 *
 * Each GPU chooses among its own units, within its own budget. sharing.h says which of those that overlap may reside.
 *
 * Costs play no part in that, so one recipe always picks the same units.
 *
 * A unit that the host's side also uses may reside only if all those regions are ranges. If the host reads it, the
 * launch must also write all of it: the host's copy may be stale, and no other host byte may be written. */
#ifndef SPLI_PLAN_INFER_RESIDENT_H
#define SPLI_PLAN_INFER_RESIDENT_H

#include "plan/infer/contents.h"

enum { SPLI_TILED_SHARE = 8 }; /* the tiles of a region are taken to need this fraction of the budget */

typedef struct {
    int64_t resident_bytes[SPLI_MAX_GPUS];
    int64_t arena_bytes[SPLI_MAX_GPUS]; /* that they leave for each launch; negative if they do not fit */
    int64_t most_bytes;                 /* resident on one GPU */
    bool fits, leaves_a_slot;           /* on every GPU */
} spli_residence;

/* What all launches of a run may take together. */
int64_t spli_shared_budget(const spli_problem *problem);
/* What resident data leaves for each arena; negative if it does not fit. */
int64_t spli_arena_budget(const spli_problem *problem, int64_t resident_bytes);

/* Sets each unit's fate to SPLI_RESIDES or SPLI_AS_DECLARED; or, for shared scratch, SPLI_SPILLS. False if memory runs
 * out. */
bool spli_choose_residents(const spli_problem *problem, const spli_units *units, uint8_t half_slots, uint8_t *fates,
                           spli_residence *residence);
/* The same choice within one launch, among all units of a GPU that are used again. Gives an array with SPLI_RESIDES for
 * each that is to stay from its first use to its last; or NULL if memory runs out. */
uint8_t *spli_choose_stayers(const spli_problem *problem, const spli_units *units, uint32_t gpu, uint8_t half_slots,
                             int64_t room_bytes);

#endif
