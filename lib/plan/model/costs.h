/* How long a step holds its resource. */
#ifndef SPLI_PLAN_MODEL_COSTS_H
#define SPLI_PLAN_MODEL_COSTS_H

#include "plan/model/problem.h"

/* `direction` is an spli_direction. */
static inline const spli_link *spli_link_of(const spli_problem *problem, uint8_t direction)
{
    return &problem->links[direction];
}

/* Whether the task is a copy that goes over the peer link. */
static inline bool spli_is_peer_copy(const spli_problem *problem, const spli_task *task)
{
    if (task->kind != SPLI_D2D || problem->machine->peer.gb_per_s <= 0)
        return false;
    const spli_program *program = problem->program;
    const spli_use *ends = &program->uses.at[task->first_use];
    return program->buffers.at[ends[0].buffer].gpu != program->buffers.at[ends[1].buffer].gpu;
}

static inline uint8_t spli_node_kind_of(const spli_problem *problem, const spli_task *task)
{
    return spli_is_peer_copy(problem, task) ? SPLI_STEP_PEER : spli_step_kind_of(task);
}

/* What a step of this kind takes beyond its bytes or its work. */
int64_t spli_overhead_ns(const spli_problem *problem, uint8_t kind);
/* Of a copy from one GPU to another, on a machine with a peer link. */
int64_t spli_peer_ns(const spli_problem *problem, int64_t bytes);

/* What the host side of an h2d or d2h task is, as an spli_host_kind. */
uint8_t spli_host_kind_of(const spli_problem *problem, uint32_t task);

static inline bool spli_is_staged(const spli_problem *problem, const spli_node *node)
{
    return problem->has_pageable && spli_crosses_link(node->kind) &&
           spli_host_kind_of(problem, node->task) == SPLI_HOST_PAGEABLE;
}

/* Whether nothing is known of its time: it may be a hundred times what it is priced at. */
static inline bool spli_is_guessed(const spli_problem *problem, const spli_node *node)
{
    const uint32_t work = node->kind == SPLI_JOIN ? SPLI_NONE : problem->program->tasks.at[node->task].work;
    return work != SPLI_NONE && problem->costs[work].source == SPLI_COST_ASSUMED;
}

/* The thread slots that a fill, or a copy within the device, holds. */
uint32_t spli_copy_width(const spli_problem *problem, int64_t bytes);

/* Set `resource`, `ns`, `width` and a copy's `direction` from the node's kind and task. A fill has its box at both
 * ends. */
void spli_price_copy(const spli_problem *problem, spli_node *node, const spli_box *from, const spli_box *to);
void spli_price_work(const spli_problem *problem, spli_node *node, int64_t items);
spli_node spli_whole_node(const spli_problem *problem, uint32_t task);

/* Sets `method` and `ns` of a copy between pinned memory and the device to the quickest way to issue these moves.
 * A gathering kernel would first wait `sms_busy_ns` for room. */
void spli_choose_method(const spli_problem *problem, spli_node *node, const spli_move *moves, int64_t sms_busy_ns);
/* Turns a copy over the link into the host thread's copy of so many bytes that serves it. */
void spli_price_staging(const spli_problem *problem, spli_node *node, int64_t bytes);

#endif
