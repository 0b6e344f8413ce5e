/* Merging. A small copy takes longer to issue than to move its bytes, so copies that follow each other on a copy engine
 * become one step, which is issued as a batch, a gathering kernel or one span (model/costs.h picks the quickest).
 *
 * Take 100 uploads of 4 kB, at 5 us to issue a copy and 50 GB/s. One by one they take 500 us, for 8 us of data. If they
 * lie end to end on both sides, one span takes 13 us. But the kernel that needed only the first upload now starts after
 * 13 us rather than 5, so a copy that is far more urgent than the next is left alone. The search also keeps the
 * unmerged plan, where that is shorter.
 *
 * The pass walks a schedule, and keeps one open group for each copy engine. A group stands where its first member stood
 * if all were ready by then, as uploads usually are. Else, if nothing follows any of them, as with downloads, it stands
 * where its last stood. Either way the order stays one that the edges allow. Every move stays as it was, so no gap is
 * ever written. */
#ifndef SPLI_PLAN_EMIT_MERGE_H
#define SPLI_PLAN_EMIT_MERGE_H

#include "plan/emit/rewrite.h"

/* Whether a copy over the link is so small, or its rows so short, that another way to issue it may be quicker.
 * Where many copies serve one step, as the columns of a table do, their overheads add up and merging delays nothing. So
 * those count up to a larger size: on the h200 1 MiB, in place of 140 kB. */
bool spli_is_overhead_bound(const spli_problem *problem, const spli_dag_index *dag, uint32_t v, const spli_move *moves);

/* `dag` and `schedule` are those of the rewrite as it comes in. Appends to the plan's moves. */
bool spli_merge_copies(const spli_problem *problem, const spli_dag_index *dag, const spli_schedule *schedule,
                       spli_rewrite *rewrite, spl_plan *plan, bool *changed);

#endif
