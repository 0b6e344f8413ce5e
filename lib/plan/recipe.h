/* A recipe: every choice that the planner makes for a graph. The plan follows from the problem and the recipe alone
 * (choose/evaluate.h), and the search (choose/search.c) only proposes recipes and keeps the best.
 *
 * A recipe holds no size, address or node's number, so it also suits a graph of equal structure and other sizes.
 * All zero is the plainest one: loops whole, tasks in the declared order, steps issued one by one. */
#ifndef SPLI_PLAN_RECIPE_H
#define SPLI_PLAN_RECIPE_H

#include <stdbool.h>
#include <stdint.h>

/* How finely loops are cut. Each group of loops gets the larger of the counts that follow from it. */
typedef struct {
    double scale;            /* times the count that the costs suggest; 0: uncut */
    int64_t tiles_in_budget; /* so many tiles of each group fit in the budget; 0: any size */
    int64_t pieces;          /* whatever the budget: the widest group gets so many, others as many for their size */
    bool every_group;        /* one that takes no planned memory gets all the `pieces`, and not just one */
    bool whole_transfers;    /* only loops are cut */
    bool own_slices;         /* each tile has its own slice of a transfer, however small */
    bool tapered;            /* the first and last tiles are smaller, so that the pipeline fills and drains sooner */
    bool skewed;             /* each tile goes through all its loops in memory of its own, and halos are copied */
    bool private_copies;     /* in place of skew: each tile reads a copy of its region and halo */
    uint32_t sampled_tiles; /* only so many of each loop are built, to see what they need (choose/fit.h). 0 in a plan */
} spli_tiling;

static inline bool spli_cuts_for_memory(const spli_tiling *tiling)
{
    return tiling->tiles_in_budget || tiling->pieces;
}

enum { SPLI_MAX_PRIORITIES = 8 };

/* The priorities that improve the declared order's schedule, one after another. Each starts from the schedule so far,
 * if only to break its ties, so all of them count and not just the last. */
typedef struct {
    uint32_t count;
    struct {
        uint32_t priority; /* in the table of order/priority.h */
        uint32_t rounds;   /* of one that iterates */
    } at[SPLI_MAX_PRIORITIES];
} spli_ordering;

/* How the runtime issues a launch. With neither way, it issues the steps directly, one by one. */
typedef struct {
    bool replayed; /* as one CUDA Graph, once that is built */
    bool bundled;  /* in a launch that is not replayed, kernels go out several at a time */
} spli_issuing;

typedef enum { SPLI_KEEP_ALL, SPLI_EVICT_FARTHEST, SPLI_KEEP_NOTHING } spli_eviction_rule;

enum { SPLI_ALL_RESIDENT = 0, SPLI_NONE_RESIDENT = UINT8_MAX };

/* Which bytes that another GPU has come over the peer link (infer/peers.h). */
typedef enum { SPLI_PEERS_IF_HOST_LACKS, SPLI_PEERS_FIRST, SPLI_THROUGH_HOST } spli_peer_route;

/* What stays on the GPU of the automatic buffers (infer/evict.h). */
typedef struct {
    uint8_t rule;
    uint8_t spared_tasks;    /* what the last so many tasks used is evicted last */
    uint8_t reserve_percent; /* of the budget, which is not counted on */
    uint8_t block_percent;   /* of the room, for what a block of tasks writes (infer/blocks.h); 0: the declared order */
    uint8_t half_slots;      /* of arena that resident data leaves (infer/resident.h); or one of the two above */
    bool spreads;            /* evenly spread units are never evicted (infer/evict.h) */
    bool spills;             /* scratch may be evicted too (infer/spill.h) */
    uint8_t route;           /* an spli_peer_route */
} spli_eviction;

typedef enum { SPLI_CUT_NOTHING, SPLI_CUT_TRANSFERS, SPLI_CUT_LONG_LOOPS, SPLI_CUT_ALL_LOOPS } spli_cut_level;
typedef enum { SPLI_EACH_TASK, SPLI_EACH_CHAIN, SPLI_EACH_JOB, SPLI_EACH_STAGE, SPLI_EACH_LAYER } spli_team_rule;

/* How tasks get their GPUs (spread/spread.h). All zero: one GPU takes all that is not forced elsewhere. */
typedef struct {
    uint8_t further_gpus;  /* beyond the first, that free tasks may go to */
    uint8_t cuts;          /* an spli_cut_level, which includes those before it */
    uint8_t teams;         /* an spli_team_rule: what goes to a GPU as one */
    uint8_t thrift;        /* a task would rather end later by so many quarters of a copy's time than need that copy */
    uint8_t slack_percent; /* if memory is short: of what an even share leaves of a budget, so much may be used */
} spli_spreading;

/* In the order of the passes that read them. A flag that would change nothing is false in a plan's recipe. */
typedef struct {
    spli_spreading spreading;
    uint32_t
        portions; /* loops over large automatic regions are first cut into so many tasks (infer/portions.h); or 0 */
    spli_eviction eviction;
    /* It keeps to this share of the planned buffers' bytes, though the budget is larger (choose/saving.h); or 0. */
    float memory_share;
    spli_tiling tiling;
    bool one_stream;    /* the shortcut (choose/shortcut.h), in place of the passes, if it suits the graph */
    bool whole_buffers; /* a buffer is one live range, however often it is overwritten */
    spli_ordering ordering;
    uint8_t placer;        /* in the table of place/placer.h */
    bool takes_over;       /* under a budget, a kernel writes where the kernel before it has read */
    bool greedy_in_budget; /* steps may pass one that waits for memory */
    bool merged;           /* small copies go together */
    bool greedy_staging;   /* steps may pass one that waits for its staging */
    bool prefetches;       /* a launch leaves kept data in the arena for the next (emit/prefetch.h) */
    spli_issuing issuing;
} spli_recipe;

#endif
