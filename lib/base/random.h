/* A small seeded generator, so that searches give the same answer everywhere. */
#ifndef SPLI_BASE_RANDOM_H
#define SPLI_BASE_RANDOM_H

#include <stdint.h>

/* Below `bound`. The high bits of a linear congruential sequence are good enough to steer a search. */
static inline uint32_t spli_random_below(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * bound >> 32);
}

#endif
