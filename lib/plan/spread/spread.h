/* Planning a program for several GPUs. With one, it goes straight to infer/infer.h.
 *
 *     forced.h     what the planner may not choose                                   once
 *     bound.h      the least time on any GPUs                                        once
 *     inputs.h     uploads that several GPUs make for themselves                     once
 *     cuts.h       loops in portions and transfers in pieces, with their flows.h     for each level of cutting
 *     assign.h     a GPU for each task, and a rough time                             for each rule
 *     rivals.h     the plan of that tied program, given back to the declared one     for the promising ones
 *
 * 1. One GPU takes all that is not forced elsewhere. If that is close to the bound for all GPUs, it is the plan.
 * 2. Cut the long loops, and the transfers. If memory is short, share it out, and if kept data still streams, pack it
 *    (layers.h). Then try the rules, by their rough times.
 * 3. Likewise with all loops cut, with only the transfers, and with nothing.
 * 4. For loops that lack memory, try stages. That comes before 2 if the data is more than all GPUs can hold.
 * 5. Try the fastest on half as many GPUs, unless their load alone would lose.
 * 6. For `thorough`, plan the winner again with that effort. So far, only the first step had it.
 *
 * Once there is a plan, the search ends near the lower bound, or when its allowance of tasks to plan is spent. If none
 * fits, the refusal is that of the first step. */
#ifndef SPLI_PLAN_SPREAD_SPREAD_H
#define SPLI_PLAN_SPREAD_SPREAD_H

#include "plan/model/problem.h"

/* With no recipe, the best that the search finds. The plan still needs spli_plan_complete(). */
spl_status spli_spread_and_plan(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan);

#endif
