/* One trial: a random script under random options, launched a few times, against the serial interpreter. */
#ifndef TESTS_SUPPORT_RANDOM_TRIAL_H
#define TESTS_SUPPORT_RANDOM_TRIAL_H

#include "support/random/world.h"

/* For the world's GPUs. The seed picks its machine, threads and staging pool. No other run may exist: see
 * attributes_reset(). */
spl_status trial_context(const world *w, uint64_t seed, spl_context **context);

/* NULL, or what went wrong. `variation` picks the options and the launches. A `log` gets the graph, the plan and
 * each thing that it does. Any thread that has device 0 current may call it, with a world of its own. */
const char *trial_run(world *w, spl_context *context, uint64_t graph_seed, uint64_t variation, FILE *log);

#endif
