/* Tasks built from plain numbers, for the tests of costs. */
#ifndef TESTS_SUPPORT_WORKS_H
#define TESTS_SUPPORT_WORKS_H

#include "graph/build.h"

/* A kernel with no given cost that is no loop. `blocks` may be -1. */
spli_work work_of_blocks(int64_t blocks, uint32_t threads);
/* Adds a task that writes a new buffer of `bytes` to a plain graph, and gives its number. */
uint32_t add_work(spl_graph *graph, spli_task_kind kind, const char *name, int64_t bytes, spli_work work);

#endif
