/* Replay: a launch as one CUDA Graph, where issuing step by step would hold the GPU up.
 * The graph is captured from the ordinary issuing, so it has the plan's stream orders and waits as its edges. */
#ifndef SPLI_CUDA_REPLAY_H
#define SPLI_CUDA_REPLAY_H

#include "cuda/launch.h"

typedef struct spli_replay spli_replay;

bool spli_may_use_graphs(const spli_script *script);
/* The node that was captured last on the stream. Leaves `node` alone if there is no single one. */
spl_status spli_find_newest_node(CUstream stream, CUgraphNode *node);

/* Gives NULL for a script that cannot replay, or would not gain. */
spl_status spli_replay_create(const spli_script *script, spli_replay **replay);
/* With the context's `issue_lock`. Sets launch->replayed if it has issued all steps; if not, it has issued none. */
spl_status spli_try_replay(spli_launch *launch);
/* A batch call cannot be captured, so its moves become a node each. */
spl_status spli_capture_batch(const spli_launch *launch, const spli_step *step, CUstream stream);
/* These take NULL. Forget the graph before destroying. */
void spli_replay_forget(spl_context *context, spli_replay *replay);
void spli_replay_destroy(spli_replay *replay);

#endif
