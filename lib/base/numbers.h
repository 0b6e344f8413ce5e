/* Small integer helpers, and arithmetic that saturates where it would overflow. */
#ifndef SPLI_BASE_NUMBERS_H
#define SPLI_BASE_NUMBERS_H

#include <stdint.h>

static inline int64_t spli_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t spli_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The rest take no negative numbers. */
static inline int64_t spli_add_saturated(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static inline int64_t spli_multiply_saturated(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t spli_divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t spli_round_up(int64_t a, int64_t multiple)
{
    return spli_multiply_saturated(spli_divide_up(a, multiple), multiple);
}

static inline int64_t spli_gcd(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif
