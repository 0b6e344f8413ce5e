#include "base/free_gaps.h"

#include "base/numbers.h"

enum { LEAF = -1, MOST_DEPTH = 64 };

/* Room for it must have been reserved. */
static uint32_t new_branch(spli_gaps *gaps, spli_gap_branch branch)
{
    uint32_t at = gaps->unused;
    if (at)
        gaps->unused = gaps->branches.at[at].child[0];
    else
        at = (uint32_t)gaps->branches.count++;
    gaps->branches.at[at] = branch;
    return at;
}

static void drop_branch(spli_gaps *gaps, uint32_t at)
{
    gaps->branches.at[at].child[0] = gaps->unused;
    gaps->unused = at;
}

static bool lies_below(const spli_gap_branch *branch, int64_t end)
{
    return branch->bit != LEAF && (branch->end ^ end) >> branch->bit <= 1;
}

/* A new leaf, with a fork above it unless the trie is empty. `link` leads to where the two part. */
static void add_leaf(spli_gaps *gaps, uint32_t *link, int64_t end, int64_t size)
{
    const uint32_t other = *link;
    *link = new_branch(gaps, (spli_gap_branch){.end = end, .widest = size, .bit = LEAF});
    if (!other)
        return;
    const spli_gap_branch *beside = &gaps->branches.at[other];
    spli_gap_branch fork = {.end = spli_max(end, beside->end),
                            .widest = spli_max(size, beside->widest),
                            .bit = 63 - __builtin_clzll((uint64_t)(end ^ beside->end))};
    fork.child[end > beside->end] = *link;
    fork.child[end < beside->end] = other;
    *link = new_branch(gaps, fork);
}

/* Walks down to where the gap belongs, and then back up. A size of 0 removes it, and the fork above it. */
static bool set_gap(spli_gaps *gaps, int64_t end, int64_t size)
{
    if (!spli_reserve(&gaps->branches, 2))
        return false;
    spli_gap_branch *branches = gaps->branches.at;
    uint32_t *path[MOST_DEPTH];
    int depth = 0;
    for (path[0] = &gaps->root; lies_below(&branches[*path[depth]], end); depth++) {
        spli_gap_branch *fork = &branches[*path[depth]];
        path[depth + 1] = &fork->child[end >> fork->bit & 1];
    }
    uint32_t *link = path[depth];
    if (!*link || branches[*link].end != end) {
        if (size)
            add_leaf(gaps, link, end, size);
    } else if (size) {
        branches[*link].widest = size;
    } else {
        drop_branch(gaps, *link);
        *link = 0;
        if (depth) {
            const uint32_t fork = *path[--depth];
            *path[depth] = branches[fork].child[0] | branches[fork].child[1];
            drop_branch(gaps, fork);
        }
    }
    while (depth > 0) {
        spli_gap_branch *fork = &branches[*path[--depth]];
        fork->end = branches[fork->child[1]].end;
        fork->widest = spli_max(branches[fork->child[0]].widest, branches[fork->child[1]].widest);
    }
    return true;
}

/* Its leaf, whose `widest` is 0 if there is none. */
static spli_gap_branch first_ending_from(const spli_gaps *gaps, int64_t end)
{
    const spli_gap_branch *branches = gaps->branches.at;
    uint32_t at = branches[gaps->root].end < end ? 0 : gaps->root;
    while (branches[at].bit != LEAF)
        at = branches[at].child[branches[branches[at].child[0]].end < end];
    return branches[at];
}

bool spli_gaps_reset(spli_gaps *gaps, int64_t size)
{
    if (!spli_resize(&gaps->branches, 1))
        return false;
    gaps->branches.at[0] = (spli_gap_branch){.bit = LEAF};
    gaps->root = gaps->unused = 0;
    return set_gap(gaps, size, size);
}

int64_t spli_gaps_first_fit(const spli_gaps *gaps, int64_t size)
{
    const spli_gap_branch *branches = gaps->branches.at;
    uint32_t at = gaps->root;
    if (!at || branches[at].widest < size)
        return -1;
    while (branches[at].bit != LEAF)
        at = branches[at].child[branches[branches[at].child[0]].widest < size];
    return branches[at].end - branches[at].widest;
}

bool spli_gaps_take(spli_gaps *gaps, int64_t at, int64_t size)
{
    const spli_gap_branch found = first_ending_from(gaps, at + 1);
    return set_gap(gaps, found.end, found.widest - size);
}

bool spli_gaps_give(spli_gaps *gaps, int64_t at, int64_t size)
{
    int64_t end = at + size;
    const spli_gap_branch below = first_ending_from(gaps, at), above = first_ending_from(gaps, end);
    if (above.widest && above.end - above.widest == end) {
        end = above.end;
        size += above.widest;
    }
    if (below.widest && below.end == at) {
        size += below.widest;
        if (!set_gap(gaps, at, 0))
            return false;
    }
    return set_gap(gaps, end, size);
}
