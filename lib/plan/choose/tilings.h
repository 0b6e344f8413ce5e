/* One search, for one budget and one --order. It proposes recipes (recipe.h), has each evaluated (evaluate.h), and
 * keeps the plan that is predicted to be the shortest. rules.h says when it stops.
 *
 *     settle whether the graph fits (fit.h)
 *     for each tiling: one that fits; uncut; a few counts around the ideal; for a small plan, larger counts;
 *                      if memory is short, ever smaller tiles, and with halos also larger ones
 *         choose an ordering, with no regard to memory (order/search.h)
 *         for each placer that is worth trying (place/placer.h)
 *             strictly, and greedily if steps wait for memory
 *                 with small copies merged, and without
 *
 * Take samples/smooth.json: 64 MB up, a loop of 0.9 ms, and 64 MB down. The costs suggest 29 tiles (tile/pipeline.h).
 *
 *     tiles            1     29    18, tapered   20     40     14     57
 *     predicted, ms   3.22  1.404     1.451     1.412  1.411  1.439  1.436
 *
 * `thorough` tries all of these. `quick` may spend a 25th of the serial 3.2 ms on counts, and the 87 nodes of 29 tiles
 * use that up. In a budget of 16 MB it starts from the few tiles that are known to fit, and then asks for tiles of
 * which 1, 2, 4 and 8 fit at once. That gives 29 tiles, 29 again, 32 and 64. The last gains nothing, so it stops there.
 */
#ifndef SPLI_PLAN_CHOOSE_TILINGS_H
#define SPLI_PLAN_CHOOSE_TILINGS_H

#include "plan/choose/rules.h"

/* `found->best` is the caller's to free, even on failure. It is NULL if the graph does not fit. A caller that has a
 * plan already may set `most_nodes` below INT64_MAX, which cuts the search short. */
spl_status spli_search_tilings(const spli_problem *problem, const spli_loops *loops, spli_evaluator *evaluator,
                               int64_t most_nodes, spli_findings *found);

/* The same for a caller that wants a plan only if it is about as fast as the one in hand. It does not settle whether
 * the graph fits, tries only the tilings that may reach the goal, and ends with the first that does. If no loop can be
 * cut, the refusal has the least need that was seen. */
spl_status spli_search_for_goal(const spli_problem *problem, const spli_loops *loops, spli_evaluator *evaluator,
                                int64_t most_nodes, spli_goal *goal, spli_findings *found);

#endif
