/* Portions: keeping a part of a region that a loop goes through.
 *
 * All that a loop touches of a region is one unit, which stays on the GPU whole or not at all. So here a loop over a
 * large region is cut beforehand, and each portion is a task of its own, with its own units. Take a solver whose loop
 * reads a kept matrix of 8 GB, with room for 7:
 *
 *     as declared    A (8 GB)                       8 GB go up in each launch
 *     in portions    A1 A2 A3 A4 A5 A6 A7 A8        A4 and A8 and one more take turns in 2 GB, and five stay: 3 GB
 *
 * Real portions are much smaller, so that little room is lost. They give an ordinary program, whose plan is then given
 * back to the declared one: the step of a portion becomes a tile of its loop.
 *
 * Portions that share a halo overlap, so they are still one unit. And they are not cut again, nor skewed. So this is
 * only a rival to the plan of the loops as declared.
 *
 * Several GPUs share a loop in portions too (spread/loops.h), and a transfer likewise. Such a portion stays a loop. Its
 * regions start with its halo, which therefore counts as lying ahead. With a halo of 1 on each side:
 *
 *     as declared          items 100 to 200 read x[99, 201), and item i reads x[i - 1, i + 2)
 *     as their portion     items 0 to 100 of the region r = x[99, 201), and item i reads r[i, i + 3) */
#ifndef SPLI_PLAN_INFER_PORTIONS_H
#define SPLI_PLAN_INFER_PORTIONS_H

#include "plan/model/problem.h"

typedef struct {
    uint32_t task;             /* as declared */
    int64_t first_item, items; /* both 0 unless it is cut from a loop */
} spli_portion;

typedef struct {
    spli_program program; /* it borrows from the declared one, and no plan of it may outlive it */
    spli_problem problem; /* of that program */
    const spli_problem *declared;
    SPLI_ARRAY(spli_portion) portions; /* for each task */
    SPLI_ARRAY(spli_cost) costs;       /* for each work */
    spli_indices asked_tiles;          /* likewise */
    uint8_t reason;                    /* an spli_tile_reason */
} spli_portioned;

/* How many portions suit the loops over large regions, if they may add so many tasks in all. 0 if none would gain. */
uint32_t spli_count_portions(const spli_problem *problem, int64_t most_tasks);

/* It borrows the problem, and must not move. False if memory runs out. Free it even then. */
bool spli_cut_portions(const spli_problem *problem, uint32_t count, spli_portioned *portioned);
void spli_portioned_free(spli_portioned *portioned);

/* For other cuts: start likewise, add each declared task or its portions in their order, and finish. */
bool spli_start_portions(const spli_problem *problem, spli_tile_reason reason, spli_portioned *portioned);
/* A portion stays a loop, which gets `tiles` if the options ask for a count. With no items it is the whole task. */
bool spli_add_portion(spli_portioned *portioned, spli_portion portion, uint32_t tiles);
/* Of a copy or fill: a box for each of its uses. */
bool spli_add_transfer_portion(spli_portioned *portioned, uint32_t task, const spli_box *ends);
/* Ends the task that was added last with an empty one. Else its portions keep their order if others must follow it. */
bool spli_add_end_of_portions(spli_portioned *portioned);
bool spli_finish_portions(spli_portioned *portioned);

/* Turns a plan of the portions into one of the declared program. Sets it to NULL, and gives false, if memory runs out.
 */
bool spli_join_portions(const spli_portioned *portioned, spl_plan **plan);

#endif
