/* Common inputs, on a machine with no peer link.
 *
 * Say weights go up once, and the jobs of all GPUs read them. From the GPU that has them they would come down again,
 * and then go up to the others. But the host has had them all along:
 *
 *     GPU 0    up  down                 GPU 0    up
 *     GPU 1              up       ->    GPU 1    up
 *
 * So a buffer is planned as an automatic one if a single upload writes all of it, nothing else writes either side, and
 * it is read more than once. The uploads that are then inferred are given back to the declared one. */
#ifndef SPLI_PLAN_SPREAD_INPUTS_H
#define SPLI_PLAN_SPREAD_INPUTS_H

#include "plan/model/problem.h"

typedef struct {
    spli_problem problem; /* of that program, or the declared one if it has no such buffer */
    const spli_program *declared;
    uint32_t *uploads; /* for each buffer: that task, or SPLI_NONE. NULL if there is none at all */
} spli_common_inputs;

/* It borrows the problem. False if memory runs out. Free them even then. */
bool spli_find_common_inputs(const spli_problem *problem, spli_common_inputs *inputs);
void spli_common_inputs_free(spli_common_inputs *inputs);

/* A plan of the declared program stays as it is. */
void spli_restore_inputs(const spli_common_inputs *inputs, spl_plan *plan);

#endif
