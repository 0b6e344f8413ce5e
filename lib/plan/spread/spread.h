/* Planning a program for several GPUs. */
#ifndef SPLI_PLAN_SPREAD_SPREAD_H
#define SPLI_PLAN_SPREAD_SPREAD_H

#include "plan/model/problem.h"

/* With no recipe, the best that the search finds. The plan still needs spli_plan_complete(). */
spl_status spli_spread_and_plan(const spli_problem *problem, const spli_recipe *recipe, spl_plan **plan);

#endif
