/* Starting a launch: its record is filled and published, and then the caller or the issuer issues it. */
#ifndef SPLI_CUDA_LAUNCH_START_H
#define SPLI_CUDA_LAUNCH_START_H

#include "cuda/graphs/build.h"
#include "cuda/launch/issuer.h"

typedef struct {
    CUstream after; /* or SPL_NO_STREAM */
    bool is_submit;
    spli_timer *timer;              /* or NULL */
    const spli_predecessor *before; /* further launches to follow */
    size_t before_count;
    const spli_plan_graph *graph; /* NULL, or what goes out for the steps. It must follow nothing unissued */
} spli_launch_request;

/* With the GPU current, an executable that has its arenas, and no failure that is yet to be reported. One thread at a
 * time for a history. Once the launch has a ticket, only a wait reports its failure. */
spl_status spli_start_launch(spli_history *history, spli_executable *executable, spli_bindings *bindings,
                             const spli_launch_request *request, int64_t *ticket);
/* The same in two parts. Nothing may come between them that could wait for the launch. */
spl_status spli_publish_launch(spli_history *history, spli_executable *executable, spli_bindings *bindings,
                               const spli_launch_request *request, spli_launch **published);
void spli_issue_published(spli_launch *launch);
/* Blocks while too many launches wait to be issued, as publishing would. */
void spli_limit_unissued(spli_history *history);

static inline spli_slot *spli_next_slot(const spli_history *history, const spli_executable *executable)
{
    return &executable->slots[(size_t)(history->last_ticket + 1) % executable->depth];
}

#endif
