/* The free gaps of an arena, for first fit: which is the lowest gap of at least this size?
 *
 * A list of gaps would be searched from its start each time. Here they are the leaves of a binary trie, keyed by where
 * they end, since taking from the start of a gap leaves its end alone. Each branch knows the widest gap below it. A
 * search goes left wherever that is wide enough. The trie forks only at bits in which some ends differ, so an operation
 * takes a step or two among few gaps, and at most one for each bit of an address among many.
 *
 * With the gaps [0, 1), [2, 5) and [6, 7), which end at 001, 101 and 111 in binary:
 *
 *              first bit: 3
 *            0 /          \ 1
 *          [0, 1)     second bit: 3             A size of 2 goes right and then left,
 *                     0 /      \ 1              and finds the gap that ends at 5.
 *                   [2, 5)    [6, 7) */
#ifndef SPLI_BASE_FREE_GAPS_H
#define SPLI_BASE_FREE_GAPS_H

#include "base/array.h"

typedef struct {
    int64_t end, widest; /* the highest and the largest of the gaps below it */
    uint32_t child[2];
    int bit; /* at which it forks; -1 for a leaf */
} spli_gap_branch;

typedef struct {
    SPLI_ARRAY(spli_gap_branch) branches; /* the first stands for no branch */
    uint32_t root;
    uint32_t unused; /* the head of a list of spare branches, linked by child[0]; 0: none */
} spli_gaps;

/* One gap, from 0 up to `size`. */
bool spli_gaps_reset(spli_gaps *gaps, int64_t size);
/* Where the lowest gap of at least `size` starts, or -1. */
int64_t spli_gaps_first_fit(const spli_gaps *gaps, int64_t size);
/* Takes `size` from the start of the gap that starts at `at`. */
bool spli_gaps_take(spli_gaps *gaps, int64_t at, int64_t size);
/* Frees what was taken, and joins it with the gaps on either side. */
bool spli_gaps_give(spli_gaps *gaps, int64_t at, int64_t size);

#endif
