/* Putting a launch on CUDA streams: its gate, each step with its waits and events, and its end.
 *
 *     the application's stream --start--+
 *     earlier launches ----------end----+--> upload stream    up x --e1--+
 *                                            compute stream              +-> kernel --e2--+
 *                                            download stream                              +-> down x --end
 *
 * Only streams whose first step waits for no other pass the gate, and the launch ends on the stream that finishes last.
 * With several GPUs it ends on the first, and each step is issued with its own current.
 * All of these need the queue's `issue_lock`, unless they say otherwise. */
#ifndef SPLI_CUDA_LAUNCH_ISSUE_H
#define SPLI_CUDA_LAUNCH_ISSUE_H

#include "cuda/launch/record.h"

/* The whole of a launch that has no steps on threads: as a replay, or step by step. It finishes the launch too. */
void spli_issue_all(spli_launch *launch);

/* The same in parts, for the issuer. */
/* Fails if a launch that it follows by spl_follow has failed. Needs no lock. */
spl_status spli_check_predecessors(const spli_launch *launch);
spl_status spli_issue_begin(spli_launch *launch);
/* May issue later steps of its stream with it, and then does nothing for those. */
spl_status spli_issue_step(spli_launch *launch, uint32_t step);
/* What goes on a stream before a step's work, and after it. */
spl_status spli_issue_waits(const spli_launch *launch, uint32_t step, CUstream stream);
spl_status spli_record_step(const spli_launch *launch, uint32_t step, CUstream stream);
/* The step has no more need of the events that it waits for. Needs no lock. */
void spli_release_waits(const spli_launch *launch, const spli_step *step);
/* Once every step is issued, or it was stopped and its threads are done: ends it, and wakes its waiters. */
void spli_launch_finish(spli_launch *launch);

#endif
