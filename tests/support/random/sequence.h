/* One sequence: several graphs, each a part of one random script, share kept data under a tight budget. They are
 * launched, submitted, measured and destroyed at random, among fetches, changes, trims and failures, and every byte
 * that the application may look at must be the serial interpreter's. */
#ifndef TESTS_SUPPORT_RANDOM_SEQUENCE_H
#define TESTS_SUPPORT_RANDOM_SEQUENCE_H

#include "support/random/world.h"

/* How often sequences have met what they are for. */
typedef struct {
    int launches, with_resident, with_owed, with_prefetched, with_spill, replays, losses, spread;
} sequence_counts;

typedef struct {
    int steps;
    /* NULL; or the caller makes one call fail, which this names once it has happened. Nothing then asserts. */
    const char *(*outside_failure)(void);
    FILE *log; /* or NULL */
    sequence_counts reached;
} sequence_settings;

/* NULL, or what went wrong. It makes and destroys its own contexts. The world must have `has_automatic`. */
const char *sequence_run(world *w, uint64_t seed, sequence_settings *settings);

#endif
