/* The outlook: what the assignment knows of a program's tasks before it places any. It serves all rules.
 *
 * A task's rank is the longest chain of work from its start to the end. Its drain is the way home of its results,
 * declared or automatic. But a result that others read too can go home later, so it does not count. With times:
 *
 *     h2d (2) -> A (5) -> B (3) -> d2h (1)        ranks 11, 9, 4 and 1;  B drains for 1
 *                     \-> C (2)                   rank 2 */
#ifndef SPLI_PLAN_SPREAD_OUTLOOK_H
#define SPLI_PLAN_SPREAD_OUTLOOK_H

#include "plan/spread/cuts.h"

typedef struct {
    double ns;
    double load_ns; /* for which it would hold all of its resource */
    double drain_ns;
    int64_t made_bytes; /* the planned memory that it writes without reading it */
    uint32_t drained;   /* of a download: the task whose result it takes; else SPLI_NONE */
    uint32_t served;    /* of another transfer: the first task that takes much of it; else SPLI_NONE */
} spli_task_outlook;

typedef struct {
    const spli_cuts *cuts;
    spli_task_outlook *tasks;
    uint32_t *by_rank;  /* the tasks, the highest first, which keeps their flows in order */
    int64_t kept_bytes; /* that the tasks use */
    int64_t peak_bytes; /* on one GPU, in the declared order and with nothing evicted */
} spli_outlook;

/* False if memory runs out. Free it even then. */
bool spli_find_outlook(const spli_cuts *cuts, spli_outlook *outlook);
void spli_outlook_free(spli_outlook *outlook);

/* Fills `teams` with a number for each task, which is equal for those that should share a GPU. */
void spli_form_teams(const spli_cuts *cuts, spli_team_rule rule, uint32_t *teams);

/* Else it is only a halo or the like. */
static inline bool spli_takes_much(const spli_data_flow *flow, const spli_value *value)
{
    return flow->bytes >= value->most_bytes / 2;
}

/* Whether its room on a GPU is never given up. */
static inline bool spli_value_lasts(const spli_program *program, const spli_value *value)
{
    return program->buffers.at[value->buffer].kept && !value->is_overwritten;
}

/* What it takes of a budget, on each GPU that has it. */
static inline int64_t spli_value_room(const spli_program *program, const spli_value *value)
{
    const spli_buffer *buffer = &program->buffers.at[value->buffer];
    return buffer->external || (value->on_host && !buffer->automatic) ? 0 : value->bytes;
}

#endif
