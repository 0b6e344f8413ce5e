/* Replay: a launch as one CUDA Graph, where issuing step by step would hold the GPU up.
 * The graph has the plan's stream orders and waits as its edges. It is built once the plan says that it has been
 * earned (plan/emit/issuing.h); a large one in the background, while they go on.
 *
 * A graph serves a later launch only if all of this is as it was, which each launch checks:
 * - The plan, its arena and its pieces of kept data. An executable forgets its graph when one of those goes.
 * - The launch attributes of its kernels. Else it is built again.
 * - Each spl_value_at value. Else its kernel's node is set anew; a call's cannot be, so the graph is built again.
 * - The address of each side, and the allocation behind it, since a node that copies or fills is tied to that and not
 *   to the number. Else the node is set anew, if it is a kernel or a flat copy, and the memory is of the same kind. */
#ifndef SPLI_CUDA_GRAPHS_REPLAY_H
#define SPLI_CUDA_GRAPHS_REPLAY_H

#include "cuda/graphs/build.h"

typedef struct spli_replay spli_replay;

/* What STREAMPLAN_REPLAY says now. */
spli_replay_wish spli_read_replay_wish(void);

/* Sets executable->replay, if the plan's recipe says to replay. */
spl_status spli_replay_create(spli_executable *executable);
/* Whether STREAMPLAN_REPLAY asked for it. */
bool spli_replays_always(const spli_replay *replay);
/* Says in a sentence whether its next launches replay, and if not, why. `of_launches` is NULL, or
 * what in the way that it is launched keeps it from replaying. */
void spli_describe_replay(const spli_executable *executable, const char *of_launches, char *text, size_t capacity);
/* Builds or updates the graph for a launch, and gives it; or gives NULL, and the launch must issue its steps itself.
 * Needs the queue's `issue_lock`. */
spl_status spli_replay_prepare(const spli_inputs *inputs, const spli_plan_graph **graph);
/* These take NULL, and need that no launch is being issued. Granting has the graph built without being earned, from the
 * run's second launch on. Forgetting stops a build that is under way; do it before destroying. */
void spli_replay_grant(spli_replay *replay);
void spli_replay_forget(spli_replay *replay);
void spli_replay_destroy(spli_replay *replay);

#endif
