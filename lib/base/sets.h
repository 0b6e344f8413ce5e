/* Disjoint sets over an array of parents. A set's root is its least member. */
#ifndef SPLI_BASE_SETS_H
#define SPLI_BASE_SETS_H

#include <stddef.h>
#include <stdint.h>

static inline void spli_sets_reset(uint32_t *parent, size_t count)
{
    for (uint32_t i = 0; i < count; i++)
        parent[i] = i;
}

static inline uint32_t spli_set_of(uint32_t *parent, uint32_t member)
{
    while (parent[member] != member)
        member = parent[member] = parent[parent[member]];
    return member;
}

static inline void spli_sets_join(uint32_t *parent, uint32_t a, uint32_t b)
{
    a = spli_set_of(parent, a);
    b = spli_set_of(parent, b);
    parent[a > b ? a : b] = a > b ? b : a;
}

#endif
