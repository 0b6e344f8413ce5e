/* A tiled program: the tasks cut into nodes, with what each one touches and the order that this imposes.
 * It holds all that follows from one choice of tiles, and nothing that depends on a choice of order. */
#ifndef SPLI_PLAN_MODEL_TILED_H
#define SPLI_PLAN_MODEL_TILED_H

#include "graph/sides.h"
#include "plan/model/problem.h"

enum {
    SPLI_READS = 1,
    SPLI_WRITES = 2,
    SPLI_KEEPS_PITCH = 4, /* of a kernel or call that did not ask for the pitch */
    SPLI_TIED = 8,        /* keeps its distance from its node's other accesses to the buffer */
    SPLI_OPENS = 16,      /* nothing in its live range precedes it */
    SPLI_CLOSES = 32,     /* nothing in its live range is known to follow it */
    SPLI_PER_TILE = 64,   /* of a skewed tile or slice, to bytes of its own, until it is in a band (tile/bands.h) */
    SPLI_CARRIES = 128,   /* of a copy between bands, which may take unwritten bytes along */
};

typedef struct {
    const spli_box *box; /* NULL if it touches nothing */
    uint32_t node;
    uint32_t side;  /* as in graph/sides.h */
    uint32_t range; /* SPLI_NONE in the application's memory. Until live ranges are found, see `spaces` */
    uint8_t flags;
} spli_access;

/* Planned device bytes that must lie together. */
typedef struct {
    int64_t low, bytes;    /* its first byte's offset in the buffer, and how much room it takes */
    uint32_t first, count; /* its accesses, in `by_space` */
    uint32_t packing;      /* SPLI_NONE if it keeps its pitches */
    uint32_t openers;      /* how many of its accesses open it */
    uint8_t gpu;
} spli_live_range;

/* The pitches that a packed live range was declared with, and those that it gets. */
typedef struct {
    int64_t pitch, plane_pitch, packed_pitch, packed_plane_pitch;
} spli_packing;

typedef struct {
    int64_t first_item, items;
    uint32_t leader;   /* the first loop of those that are cut alike */
    uint32_t progress; /* how far through its loop it ends, of 2^31; or its band, if it is skewed */
} spli_tile;
typedef SPLI_ARRAY(spli_tile) spli_tiles;
typedef SPLI_ARRAY(spli_box *) spli_box_blocks;

typedef struct {
    spli_dag dag;
    uint32_t declared_count;          /* nodes below this stand in declared order; the rest are joins */
    spli_indices first_access;        /* for each of those, and one more */
    SPLI_ARRAY(spli_access) accesses; /* a move has `from` and then `to`; a kernel one for each use */
    spli_indices
        by_space; /* the accesses, grouped by space (dependencies.c) and live range, in declared order within */
    SPLI_ARRAY(spli_live_range) ranges;
    SPLI_ARRAY(spli_packing) packings;
    spli_tiles tiles;
    spli_box_blocks box_blocks;
    uint32_t place_count, move_count;
    uint32_t spaces; /* beyond the buffers' sides. An access to one has its number as `range` */
    bool is_sample;  /* later tiles are left out, so it may read what nothing wrote */
} spli_tiled;

/* Adds a node, with the accesses that were added since the last. Also fails at the limits. */
bool spli_add_declared_node(spli_tiled *tiled, spli_node node);
/* Why building it has failed: the limits, or else memory. */
spl_status spli_failure_of(const spli_tiled *tiled);
spl_status spli_fail_step_limit(void);

/* A key that is equal for the tiles that go through their loops together, and sorts them as they should run. A node
 * that is no tile comes after those that its task leads. */
static inline int64_t spli_band_of(const spli_tiled *tiled, const spli_node *node)
{
    const spli_tile whole = {.leader = node->task, .progress = INT32_MAX};
    const spli_tile *own = node->tile == SPLI_NONE ? &whole : &tiled->tiles.at[node->tile];
    return (int64_t)own->leader << 31 | own->progress;
}

static inline uint32_t spli_leader_of_band(int64_t band)
{
    return (uint32_t)(band >> 31);
}

void spli_tiled_free(spli_tiled *tiled);

#endif
