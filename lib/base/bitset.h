/* A set of small integers that finds its next member in a few steps: each level marks the busy words below it. */
#ifndef SPLI_BASE_BITSET_H
#define SPLI_BASE_BITSET_H

#include "base/array.h"

typedef struct {
    SPLI_ARRAY(uint64_t) words;
    uint32_t level_start[7]; /* and where the last level ends */
    uint32_t levels;
} spli_bitset;

/* Empties the set, and makes room for members below `size`. */
bool spli_bitset_reset(spli_bitset *set, uint32_t size);

static inline void spli_bitset_add(spli_bitset *set, uint32_t member)
{
    for (uint32_t level = 0; level < set->levels; level++, member /= 64) {
        uint64_t *word = &set->words.at[set->level_start[level] + member / 64];
        const uint64_t before = *word;
        *word |= (uint64_t)1 << member % 64;
        if (before)
            return;
    }
}

static inline void spli_bitset_remove(spli_bitset *set, uint32_t member)
{
    for (uint32_t level = 0; level < set->levels; level++, member /= 64)
        if ((set->words.at[set->level_start[level] + member / 64] &= ~((uint64_t)1 << member % 64)) != 0)
            return;
}

/* The least member that is at least `from`, or SPLI_NONE. */
static inline uint32_t spli_bitset_next(const spli_bitset *set, uint32_t from)
{
    for (uint32_t level = 0; level < set->levels; level++, from = from / 64 + 1) {
        const uint32_t word = set->level_start[level] + from / 64;
        if (word >= set->level_start[level + 1])
            break;
        const uint64_t rest = set->words.at[word] >> from % 64;
        if (!rest)
            continue;
        from += (uint32_t)__builtin_ctzll(rest);
        while (level--)
            from = from * 64 + (uint32_t)__builtin_ctzll(set->words.at[set->level_start[level] + from]);
        return from;
    }
    return SPLI_NONE;
}

#endif
