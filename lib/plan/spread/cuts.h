/* Cuts: the program whose tasks are given out to the GPUs.
 *
 * Loops are cut first (loops.h). Then each declared transfer is cut into pieces (pieces.h) for the tasks that it
 * serves: an upload or fill for those that use its bytes first, and a download or device copy for those that wrote
 * them. A piece can be such a task itself, so that is repeated a few times:
 *
 *     declared      h2d(x)    loop: x -> y    d2d(y -> z)    d2h(z)
 *     loops         1         2               1              1            tasks, for two GPUs
 *     round 1       2         2               2              1
 *     round 2       2         2               2              2
 *
 * A halo that two portions share is uploaded for the later one. The earlier one needs it last, when it is long there.
 */
#ifndef SPLI_PLAN_SPREAD_CUTS_H
#define SPLI_PLAN_SPREAD_CUTS_H

#include "plan/infer/portions.h"
#include "plan/spread/flows.h"
#include "plan/spread/forced.h"

typedef struct {
    spli_portioned *portioned;
    spli_forced forced; /* these two of its program */
    spli_flows flows;
} spli_cuts;

/* `forced` is of the declared program, and `gpus` lists so many that share its loops. Free them even on failure. */
spl_status spli_make_cuts(const spli_problem *problem, const spli_forced *forced, spli_cut_level level,
                          const uint8_t *gpus, uint32_t count, spli_cuts *cuts);
void spli_cuts_free(spli_cuts *cuts);

#endif
