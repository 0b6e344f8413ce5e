/* Placing under a budget, where steps must wait for memory. It walks a list of the nodes. A live range takes the first
 * gap that holds it at its first node, and gives it up after its last. Edges then make each live range wait for those
 * that had its bytes before.
 *
 * Plain first fit would hand each upload the memory that the last kernel just gave up, and so overlap nothing. So
 * memory that is given up is held back, and the oldest is let go only when a live range finds no gap. Take three tiles
 * of 1 MiB, each an upload U and a kernel K, listed as U1 K1 U2 K2 U3 K3, in a budget of 2 MiB:
 *
 *                  first fit                     holding back
 *     offset 0     U1 K1 U2 K2 U3 K3             U1 K1 U3 K3
 *     offset 1                                      U2 K2
 *                  6 steps one after another     4: U2 runs beside K1, and U3 beside K2
 *
 * A kernel gains nothing from old memory where it must wait for the kernel before it anyway. So, if the recipe says so,
 * it takes over what that one has left, and the old memory stays for the uploads. Otherwise a chain of 32 kernels would
 * walk through the whole arena, and the next job's upload would wait for the last of them.
 *
 * Holding back can scatter the gaps, so less and less is held until the list fits. The last try is tight.h's.
 * Each GPU's arena is placed by itself, from the one list. So all edges point forward in that, and form no cycle. */
#ifndef SPLI_PLAN_PLACE_BUDGET_H
#define SPLI_PLAN_PLACE_BUDGET_H

#include "plan/place/placer.h"

/* Fills in the placement for the nodes in the order of its `list`. */
bool spli_place_in_budget(const spli_placer_input *input, spli_placement *placement);

#endif
