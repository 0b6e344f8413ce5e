/* Prefetching across the end of a launch: a rotation of the finished plan.
 *
 * A launch that streams kept data starts with the SMs waiting for the link, and ends with the link waiting for the SMs.
 * So its first uploads move to its end, where they fill the same room for the next launch. Take layers A to D that go
 * through slots 1 and 2:
 *
 *                 as planned             rotated
 *     upload      A1 B2 C1 D2            B2 C1 D2 A1      A1 waits for C, the last step that uses slot 1
 *     compute        A  B  C  D          A  B  C  D       A finds its bytes there
 *
 * An upload may move if it waits for nothing, nothing before it has used its room, and no task writes its buffer. A
 * chunk of pageable memory moves with the thread's copy that stages it. The uploads for the first task, the first two
 * and so on are tried, and the fastest plan is kept. Before that, bytes that the budget has to spare go to an overhang
 * (overhang.h). Several GPUs do both together, since the launch ends only when the last of them does.
 *
 * The moved uploads are steps of the launch, whose wait covers them: after it the application may write the host's
 * copy. Plans of a depth over 1 are left as they are, since their launches overlap anyway. */
#ifndef SPLI_PLAN_EMIT_PREFETCH_H
#define SPLI_PLAN_EMIT_PREFETCH_H

#include "plan/model/problem.h"

/* A quick test, for a plan with any way of issuing. Each arena may grow by what resident data leaves of the
 * budget. */
bool spli_may_prefetch(const spli_problem *problem, const spl_plan *plan);

/* Takes a plan with the times of direct issuing, and replaces it if that gains. False if memory runs out. */
bool spli_prefetch(const spli_problem *problem, spl_plan **plan);

#endif
