/* The list scheduler: it runs a DAG forward in time on the problem's resources, and so predicts when each node starts
 * and ends, and on which stream. Every prediction of the planner comes from here. Costs O(nodes + edges).
 *
 * The input is a list of the nodes, the most urgent first. A node is ready once all before it in the DAG have ended.
 * Whenever a resource has room, it starts the first of its nodes in the list; then time jumps to the next end.
 * The two disciplines differ where that first node is not ready. Take an upload U of 4 us that kernel A needs, and a
 * kernel B that needs nothing; each kernel fills the GPU for 3 us, and the list is U, A, B:
 *
 *              strict: the SMs wait for A        greedy: they take B meanwhile
 *     link     UUUU                              UUUU
 *     SMs      ....AAABBB    10 us               BBB.AAA    7 us
 *
 * Greedy is usually shorter, but not always: a long B would hold up an urgent A.
 *
 * Beyond that, it charges what a real launch pays: one thread issues all steps, one after another; a wait for another
 * stream adds a delay; the two directions of a link slow each other; and several GPUs may share the host's links
 * (host_links.h). */
#ifndef SPLI_PLAN_ORDER_SIMULATE_H
#define SPLI_PLAN_ORDER_SIMULATE_H

#include "base/span.h"
#include "plan/model/problem.h"

enum { SPLI_NO_STREAM = UINT16_MAX };

typedef struct {
    uint32_t *order; /* all nodes as they were started: each stands after those that it follows */
    spli_span *times;
    uint16_t *streams; /* as model/resources.h numbers them, host threads too; SPLI_NO_STREAM for a join */
    uint32_t count;
    int64_t makespan_ns, issuing_ns;
} spli_schedule;

typedef enum {
    SPLI_GREEDY, /* a resource with room takes its first node that is ready */
    SPLI_STRICT  /* it waits for its next node; the list must then be an order that the edges allow */
} spli_discipline;

/* `list` has every node that is no join, once, the most urgent first. It may have joins, and must not lie in
 * `schedule`, whose arrays are reused if they have the right size. */
bool spli_simulate(const spli_problem *problem, const spli_dag_index *dag, const uint32_t *list, uint32_t listed,
                   spli_discipline discipline, spli_schedule *schedule);
bool spli_schedule_copy(const spli_schedule *schedule, spli_schedule *copy);
void spli_schedule_free(spli_schedule *schedule);

static inline bool spli_is_shorter(const spli_schedule *schedule, const spli_schedule *other)
{
    return schedule->makespan_ns < other->makespan_ns;
}

static inline void spli_swap_schedules(spli_schedule *a, spli_schedule *b)
{
    const spli_schedule held = *a;
    *a = *b;
    *b = held;
}

#endif
