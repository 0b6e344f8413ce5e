/* A line: the plan in which a few tasks run whole, in the declared order, on one stream. No memory is reused, so it
 * needs no dependencies. Pageable memory goes through one thread, a large copy in two halves, and those hand-overs are
 * its only waits:
 *
 *     staging    S1 S2 . . . . S3 S4
 *     compute       U1 U2 K D1 D2        U1 waits for S1, U2 for S2, S3 for D1, and S4 for D2
 *
 * The steps that touch pageable memory all stand on that thread in the declared order, so they need no others. */
#ifndef SPLI_PLAN_EMIT_LINE_H
#define SPLI_PLAN_EMIT_LINE_H

#include "plan/model/problem.h"

enum { SPLI_MOST_LINE_TASKS = 16, SPLI_MOST_LINE_BUFFERS = 32 };

typedef struct {
    const spli_problem *problem;
    spli_node nodes[SPLI_MOST_LINE_TASKS]; /* for each task. None is empty, a host task or in a queue */
    struct {
        int64_t low, high; /* the planned bytes that tasks touch */
        int64_t origin;    /* where its byte 0 would lie in the arena */
    } buffers[SPLI_MOST_LINE_BUFFERS];
    int64_t arena_bytes;
} spli_line;

static inline void spli_line_hold(spli_line *line, uint32_t buffer, int64_t low, int64_t high)
{
    line->buffers[buffer].low = spli_min(line->buffers[buffer].low, low);
    line->buffers[buffer].high = spli_max(line->buffers[buffer].high, high);
}

/* What a staged copy of so many bytes takes of the pool, and of the thread. */
static inline int64_t spli_line_slot_bytes(int64_t bytes)
{
    return spli_round_up(bytes, SPLI_ALIGNMENT);
}

static inline int64_t spli_line_staging_ns(const spli_problem *problem, int64_t bytes)
{
    return spli_whole_ns((double)bytes / problem->machine->thread_gb_per_s);
}

/* In this order: start it; set the nodes, and hold the planned bytes; place it, which gives the arena's size. */
void spli_line_start(spli_line *line, const spli_problem *problem);
int64_t spli_line_place(spli_line *line);

/* All but its way of issuing; NULL if memory runs out. For the lower bound, each task has in `sources` a bit for each
 * that it must follow in any plan. */
spl_plan *spli_line_plan(const spli_line *line, const uint32_t *sources);

#endif
