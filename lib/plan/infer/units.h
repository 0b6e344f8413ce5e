/* Units: the parts of planned buffers that take room on the GPU, and leave it, as one.
 *
 * Regions that overlap will share a live range, so they cannot be evicted apart. A unit is a stretch of a buffer that
 * such regions cover. Kernels that use bytes [0, 100), [80, 200) and [200, 300) make two units, [0, 200) and
 * [200, 300). So the layers of a model may be buffers, or ranges of one buffer.
 *
 * Regions that a task reaches through one pointer keep their distance, and so are in one unit too.
 *
 * Blocks of a matrix interleave, and so are one unit. But if they may be packed and no two overlap, each is its own.
 *
 * Each GPU has its own units, made of the regions of its own tasks. Those of two GPUs may overlap (sharing.h).
 *
 * None of this depends on the budget, so it is found once for all candidates. */
#ifndef SPLI_PLAN_INFER_UNITS_H
#define SPLI_PLAN_INFER_UNITS_H

#include "plan/infer/cuboids.h"
#include "plan/model/problem.h"

typedef struct {
    int64_t low, high; /* in the buffer */
    int64_t reach;     /* the highest `high` of the buffer's units on its GPU, up to this one */
    int64_t bytes;     /* that its regions could cover: with no gaps, if it is packed */
    spli_box box;      /* those bytes */
    spli_grid grid;
    uint32_t buffer;
    uint32_t first_use, use_count;
    uint32_t
        first_twin; /* of a shared unit, if all that overlap it are the same bytes: the first of all; else SPLI_NONE */
    uint8_t gpu;
    bool is_written, is_all_written; /* on its GPU: in part; and surely in every byte */
    bool is_scratch;                 /* it may go to the spill area */
    bool is_shared, shares_writes;   /* another GPU's unit overlaps it; and one of the two is written */
    /* Of a kept buffer only: */
    bool host_reads, host_writes;
    bool may_reside;        /* see resident.h */
    spli_cuboids unwritten; /* of a shared one that may reside: what no task writes */
} spli_unit;

typedef struct {
    spli_unit *at; /* by buffer, then by GPU, and then by `low` */
    size_t count;
    uint32_t gpus;
    bool any_is_shared;
    uint32_t *first_unit; /* for each buffer's side on each GPU, and one more */
    uint32_t *unit_of;    /* for each use; SPLI_NONE unless it touches planned memory */
} spli_units;

/* For one GPU, all tasks count as its own. Several still need spli_note_sharing(). Free them even on failure. */
bool spli_find_units(const spli_program *program, uint32_t gpus, spli_units *units);
void spli_units_free(spli_units *units);

static inline uint8_t spli_gpu_of_task(const spli_units *units, const spli_task *task)
{
    return units->gpus > 1 ? task->gpu : 0;
}

static inline uint32_t spli_side_on(const spli_units *units, uint32_t buffer, uint32_t gpu)
{
    return buffer * units->gpus + gpu;
}

/* On any GPU. Its units end where the next buffer's start. */
static inline uint32_t spli_first_unit_of(const spli_units *units, uint32_t buffer)
{
    return units->first_unit[spli_side_on(units, buffer, 0)];
}

/* With the bytes before it that keep its alignment. */
static inline int64_t spli_unit_room(const spli_unit *unit)
{
    return spli_round_up(unit->low % SPLI_ALIGNMENT + unit->bytes, SPLI_ALIGNMENT);
}

/* What a region takes by itself, apart from the rest of its unit. */
static inline int64_t spli_region_room(const spli_use *use)
{
    const int64_t bytes = use->packed ? spli_box_volume(&use->box) : spli_box_span(&use->box);
    return spli_round_up(use->box.offset % SPLI_ALIGNMENT + bytes, SPLI_ALIGNMENT);
}

static inline bool spli_is_packed(const spli_unit *unit)
{
    return unit->bytes != unit->high - unit->low;
}

/* Where some of a unit's bytes lie in a home of its own that starts at `at`. Of a packed unit, they are all of it. */
spli_box spli_box_in_home(const spli_unit *unit, spli_box box, int64_t at);

/* The first unit of the side that may hold a byte at or past `offset`. */
uint32_t spli_first_unit_past(const spli_units *units, uint32_t side, int64_t offset);

/* It may say no of boxes with gaps that do. */
static inline bool spli_box_covers(const spli_box *box, const spli_box *part)
{
    if (!spli_box_is_contiguous(box))
        return !spli_compare_boxes(box, part);
    return box->offset <= part->offset && spli_box_end(part) <= spli_box_end(box);
}

/* What a use of a task touches: in a loop, that of all its items. */
static inline spli_box spli_touched_box(const spli_program *program, uint32_t task, const spli_use *use)
{
    return use->each ? spli_use_tile(use, 0, spli_work_of(program, task)->items) : use->box;
}

#endif
