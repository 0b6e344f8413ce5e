/* What the tests of running share. */
#ifndef TESTS_CUDA_RIG_H
#define TESTS_CUDA_RIG_H

#include "support/gpu.h"

/* to[i] = from[i] * times + plus, for all the ints of the regions. `plus` is a value, live or not. */
spl_task rig_scale(spl_graph *graph, spl_region from, spl_region to, int times, spl_arg plus);
/* A buffer on `count` ints of the host. */
spl_region rig_ints(spl_graph *graph, const int *host, size_t count);
/* Pinned ints that count up from `first`. Free them with gpu_free_pinned(). */
int *rig_pinned(size_t count, int first);
void rig_count_up(int *ints, size_t count, int first);
/* Checks that ints[i] is (first + i) * times + plus. */
void rig_expect(const int *ints, size_t count, int first, int times, int plus);

/* Prepares and verifies the graph, and destroys it. */
spl_run *rig_prepare(spl_context *context, spl_graph *graph, spl_options options);
void rig_launch_and_wait(spl_run *run);
/* Checks that spl_run_print() says `part`. */
void rig_expect_report(const spl_run *run, spl_format format, const char *part);
/* Puts the context so far in debt that it times no launch to settle a doubt. On a GPU such a launch comes at no fixed
 * time, does not replay, and may bring a new plan. */
void rig_stop_learning(spl_context *context);
/* Has the run build its graph from its second launch on, though it has not earned it. */
spl_run *rig_grant_replay(spl_run *run);
bool rig_has_replayed(const spl_run *run); /* in its last launch, at a depth of 1 */

/* On the simulated driver: while this is set, the library's background threads stop before their next driver call. */
void rig_hold_background(bool held);
void rig_await_held_background(void); /* until one has stopped there */

/* A host task that blocks until the atomic_int at `user` is set, and returns its value less one. */
int rig_hold(const spl_frame *frame);

#endif
