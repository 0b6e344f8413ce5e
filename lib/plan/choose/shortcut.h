/* The shortcut: a small graph with nothing to gain skips the search and the passes. Its tasks run whole and as
 * declared, on one stream of the first GPU, so they need no waits. Each buffer has bytes of its own in the arena.
 *
 * Overlap has a price: the events between streams, and the time to plan it. That is taken to be two launches with their
 * events: 8 us on the h200. Of the time that tiles could hide, so few reach about half.
 * Take an upload, a brief loop and a download:
 *
 *     each way     in a line     the longest stage     tiles would gain
 *     64 KiB        10 us          4 us                  3 us      the shortcut
 *     1 MiB         46            21                    12         the search
 *
 * Two things rule it out whatever the gain. A kernel whose cost is a guess may be long, so no other may stand
 * needlessly before or behind it. And a graph that takes as long as 400 launches keeps a stream for each engine, on
 * which other runs can overlap it. */
#ifndef SPLI_PLAN_CHOOSE_SHORTCUT_H
#define SPLI_PLAN_CHOOSE_SHORTCUT_H

#include "plan/model/problem.h"

/* Gives SPL_OK and a NULL plan if the graph needs the search, which is also where a wrong one is refused. */
spl_status spli_plan_shortcut(const spli_problem *problem, spl_plan **plan);

#endif
