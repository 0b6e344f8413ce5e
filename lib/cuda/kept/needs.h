/* What a plan needs of its kept data, sorted so that each launch can check it quickly. */
#ifndef SPLI_CUDA_KEPT_NEEDS_H
#define SPLI_CUDA_KEPT_NEEDS_H

#include "cuda/kept/keeper.h"

/* One of the plan's `kept`. */
typedef struct {
    spli_part part; /* in a block of its own if it is resident, else in the arena */
    uint32_t gpu;
    uint32_t next; /* resident entry of its buffer, on any GPU */
    uint32_t first_owed, owed_count;
    spli_replica *replica; /* that the last admission chose; it may be gone once the clock has moved */
    int64_t shift;         /* from its own device offsets to those of that replica */
    bool has_outgrown;     /* its replica, and so lacks one: see residency/growth.h */
    uint64_t serial;       /* of the replica that the run is bound to */
} spli_entry;

/* Bytes of a kept buffer, from the first of some box to its last. */
typedef enum {
    SPLI_USED,    /* by a task or an entry */
    SPLI_WRITTEN, /* by a task */
    SPLI_ON_HOST, /* a launch uses the host's copy */
    SPLI_REACH_KINDS
} spli_reach_kind;

typedef struct {
    uint32_t key; /* of the buffer and the kind */
    int64_t start, end;
} spli_reach;

typedef struct {
    const spl_plan *plan;
    spli_entry *entries;
    uint32_t resident_count;
    uint32_t *first_entries;  /* of each buffer, of those that are resident */
    spli_part *owed;          /* by entry, and in that one's block */
    spli_resident *addresses; /* of the resident entries, for bindings */
    bool has_reaches;
    SPLI_ARRAY(spli_reach) reaches;
} spli_needs;

/* Free it after a failure too. */
spl_status spli_needs_find(const spl_plan *plan, spli_needs *needs);
void spli_needs_free(spli_needs *needs);
/* What the plan takes of the GPU on which it takes most, as spli_footprint() counts. */
int64_t spli_plan_footprint(const spl_plan *plan);

/* Only data that other plans use too raises this question, so the answers are worked out on demand, by the first
 * function. The second may say yes where boxes only interleave. */
spl_status spli_needs_find_reaches(spli_needs *needs);
bool spli_needs_reach(const spli_needs *needs, uint32_t buffer, spli_reach_kind kind, const spli_box *box);

#endif
