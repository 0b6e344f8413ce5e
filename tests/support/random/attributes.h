/* The launch attributes of a script's kernels: clusters and dynamic shared memory, as far as the GPU has them. */
#ifndef TESTS_SUPPORT_RANDOM_ATTRIBUTES_H
#define TESTS_SUPPORT_RANDOM_ATTRIBUTES_H

#include "support/random/script.h"

typedef struct {
    int cluster_blocks; /* 1 unless both the GPU and the PTX have clusters */
    int shared_bytes;
} attribute_limits;

attribute_limits attributes_find_limits(void); /* it also loads the kernels, so that no callback is the first to */
void attributes_choose(script *s, uint64_t seed, attribute_limits limits);
/* Takes back what the library has allowed the kernels, which outlives its context. No run may exist. */
void attributes_reset(void);
void attributes_reset_on(int device); /* of the simulator */

#endif
