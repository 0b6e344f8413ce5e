/* Planning a program that may have automatic buffers, or whose tasks are tied to several GPUs. Any other goes straight
 * to the search or its recipe.
 *
 *     units.h      what takes room on the GPU                                     once
 *     sharing.h    which of those overlap another GPU's                           once
 *     resident.h   which kept data stays there between launches                   for each candidate
 *     blocks.h     an order in which tasks share what is loaded                   for some
 *     evict.h      what else stays, and so (copies.h) which copies are needed     for each
 *     expand.h     an ordinary program with those copies, which is planned        for each that has other copies
 *
 * The fewest bytes are not always the fastest plan, so the candidates (candidates.h) compete on predicted times:
 *
 * 1. Keep everything. That is all there is to try, unless the budget holds it back.
 * 2. Evict, with larger and larger reserves until one fits and the next gains nothing. If blocks save bytes, use them.
 * 3. So far all kept data was resident. Do 1 and 2 again with room left for two tasks, for more, for less, and for all.
 * 4. For the best, spread what stays; spare other numbers of tasks; let scratch spill or not; try other blocks.
 * 5. If nothing has fitted, keep nothing. Each task then needs only its own regions, so this decides a refusal.
 *    Before that, the last few candidates are tried again with the slow ways to fit (choose/fit.h).
 * 6. If any has spilled, search once more with scratch that may not.
 * 7. Try the winner with another route between GPUs (peers.h). Move its first uploads of kept data to its end
 *    (emit/prefetch.h).
 * 8. If loops over large regions still move more than they must, do all that again for their portions (portions.h).
 *
 * Once there is a plan, the search ends near the lower bound, or when its allowance of tasks to plan is spent. For
 * `quick`, planning must also cost less than one launch could still gain. */
#ifndef SPLI_PLAN_INFER_INFER_H
#define SPLI_PLAN_INFER_INFER_H

#include "plan/model/problem.h"

/* With no recipe, the best that the search finds. The plan still needs spli_plan_complete(). */
spl_status spli_infer_and_plan(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan);

#endif
