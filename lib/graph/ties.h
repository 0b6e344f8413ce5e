/* Tying tasks and external buffers to one of several GPUs. */
#ifndef SPLI_GRAPH_TIES_H
#define SPLI_GRAPH_TIES_H

#include "graph/program.h"

/* NULL if the descriptor's field is good, or else what is wrong with it, to follow a task's or a buffer's name. */
const char *spli_gpu_fault(spl_gpu gpu);

/* Settles where the newest task, a kernel or call, runs. `may_move` counts only if no GPU is named. */
spl_status spli_tie_task(spli_program *program, spl_gpu gpu, bool may_move);

#endif
