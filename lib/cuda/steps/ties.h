/* Tying tasks to the GPUs that they must stay on for reasons which only the driver knows. Each reason leaves a set of
 * GPUs. Tasks that share an external or a fixed buffer form a group, which goes to the lowest GPU that all of its
 * reasons leave. With the devices {0, 1, 1}, and x allocated on device 1:
 *
 *     task   has                              leaves    so it is
 *     a      x                                {1, 2}    on GPU 2, and so is x
 *     b      x, and .gpu = 2                  {2}       on GPU 2
 *     c      a pointer into device 0          {0}       on GPU 0
 *     d      an spl_function() of device 1    {1, 2}    on GPU 1
 *     e      planned buffers only             all       left to the planner
 *     f      x, and a pointer into device 0   none      refused, with both reasons
 *
 * A pointer is any aligned 8 bytes of a value that the driver knows as an address. It may be one by chance, or be meant
 * for peer access, so it binds only a task that may move. */
#ifndef SPLI_CUDA_STEPS_TIES_H
#define SPLI_CUDA_STEPS_TIES_H

#include "cuda/memory/run_memory.h"
#include "cuda/steps/kernels.h"

/* All zero in a context of one GPU. */
typedef struct {
    const spli_program *declared; /* the run's, like the kernels */
    const spli_kernels *kernels;
    uint32_t usable;
    const spli_program *tied; /* its own: what is planned */
    spli_indices live;        /* the tasks that may move, and have an spl_value_at() that could hold a pointer */
} spli_ties;

/* For the first `usable` GPUs. With `reads_live` it looks at the values of spl_value_at(), which only a launch may.
 * Free them after a failure too. */
spl_status spli_ties_find(spli_ties *ties, const spli_program *program, const spli_run_memory *memory,
                          const spli_kernels *kernels, uint32_t usable, bool reads_live);
/* Before a launch. If such a value now points where its task may not be, it ties anew and asks for another plan.
 * External buffers stay where they are. */
spl_status spli_ties_refresh(spli_ties *ties, spli_run_memory *memory);
void spli_ties_free(spli_ties *ties);

#endif
