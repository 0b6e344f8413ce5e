/* Replay: a launch as one CUDA Graph, where issuing step by step would hold the GPU up.
 * The graph has the plan's stream orders and waits as its edges. */
#ifndef SPLI_CUDA_REPLAY_H
#define SPLI_CUDA_REPLAY_H

#include "cuda/launch.h"

typedef struct spli_replay spli_replay;

bool spli_may_use_graphs(const spli_script *script);

/* Gives NULL for a script that cannot replay, or would not gain. */
spl_status spli_replay_create(const spli_script *script, spli_replay **replay);
/* With the context's `issue_lock`. Sets launch->replayed if it has issued all steps; if not, it has issued none. */
spl_status spli_try_replay(spli_launch *launch);
/* These take NULL. Forget the graph before destroying. */
void spli_replay_forget(spl_context *context, spli_replay *replay);
void spli_replay_destroy(spli_replay *replay);

#endif
