/* Random numbers that are the same everywhere. Keep two rolls out of one expression, whose order C leaves open. */
#ifndef TESTS_SUPPORT_RANDOM_DICE_H
#define TESTS_SUPPORT_RANDOM_DICE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} dice;

static inline uint64_t roll_bits(dice *d)
{
    uint64_t x = ++d->state * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 31) * 0xd6e8feb86659fd93U;
    x = (x ^ x >> 29) * 0xd6e8feb86659fd93U;
    return x ^ x >> 32;
}

static inline dice dice_from(uint64_t seed)
{
    return (dice){roll_bits(&(dice){seed})};
}

/* Both ends included. */
static inline int roll(dice *d, int low, int high)
{
    return low + (int)(roll_bits(d) % (uint64_t)(high - low + 1));
}

static inline bool chance(dice *d, int percent)
{
    return roll(d, 0, 99) < percent;
}

#define roll_among(d, ...) \
    ((const int[]){__VA_ARGS__}[roll(d, 0, (int)(sizeof((const int[]){__VA_ARGS__}) / sizeof(int)) - 1)])

#endif
