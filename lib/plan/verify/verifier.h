/* What the verifier's checks share. verify.c runs them in order, and each relies on those before it. */
#ifndef SPLI_PLAN_VERIFY_VERIFIER_H
#define SPLI_PLAN_VERIFY_VERIFIER_H

#include "base/error.h"
#include "plan/plan.h"
#include "plan/verify/contract.h"
#include "plan/verify/pieces.h"

/* A pointer keeps its offset in the buffer modulo this. */
enum { SPLI_PROMISED_ALIGNMENT = 256 };

typedef struct {
    int64_t first_item;
    uint32_t step;
} spli_served;

typedef struct {
    const spl_plan *plan;
    const spli_program *program;
    spli_effort effort;
    spli_forest forest;
    uint32_t gpus; /* that the plan has memories for */

    /* All memory lies on one line of addresses: each GPU's arena, the spill area, the staging pool, each GPU's resident
     * data, then each buffer's two sides. */
    int64_t memory_starts[SPLI_MAX_MEMORIES];
    int64_t reused_end; /* of the arenas and the spill area, where images of any pitch take turns */
    int64_t *buffer_starts;
    size_t resident_count; /* so many of the plan's kept entries come first */

    /* The steps that serve task t, in the plan's order, are served[first_served[t]] up to served[first_served[t + 1]].
     * `sorted` has the same, by first item, with the steps that only copy for it last. */
    size_t *first_served;
    spli_served *served, *sorted;

    /* A step's vector clock starts at clocks[clock_of[step]]. For each other stream, it holds one more than the last
     * step that is sure to have ended. */
    uint32_t *clocks, *clock_of;
} spli_verifier;

/* Fails with "the plan is wrong: step N (its task) " and then the message. */
void spli_step_error(const spli_verifier *verifier, uint32_t step, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
#define spli_wrong_step(verifier, step, ...) (spli_step_error(verifier, step, __VA_ARGS__), SPL_INVALID)

/* The steps of `stream` below this number have ended when `step` starts. */
static inline uint32_t spli_ended_below(const spli_verifier *verifier, uint32_t step, uint32_t stream)
{
    return verifier->plan->steps.at[step].stream == stream ? step : verifier->clocks[verifier->clock_of[step] + stream];
}

static inline int64_t spli_side_start(const spli_verifier *verifier, uint32_t buffer, bool host)
{
    return verifier->buffer_starts[buffer] + (host ? verifier->program->buffers.at[buffer].bytes : 0);
}

/* An area of the given shape at a place, on the line of addresses. */
static inline spli_area spli_placed_area(const spli_verifier *verifier, const spli_place *place, spli_area shape)
{
    const uint8_t kind = verifier->plan->memories.at[place->memory].kind;
    if (kind != SPLI_HOST_BUFFERS && kind != SPLI_EXTERNAL_BUFFERS)
        shape.offset = verifier->memory_starts[place->memory] + place->at;
    else
        shape.offset = spli_side_start(verifier, place->buffer, kind == SPLI_HOST_BUFFERS) + place->at;
    shape.stride[1] = shape.count[1] > 1 ? place->pitch : 0;
    shape.stride[2] = shape.count[2] > 1 ? place->plane_pitch : 0;
    return shape;
}

static inline spli_area spli_move_shape(const spli_move *move)
{
    return (spli_area){0, {move->bytes, move->rows, move->planes}, {1, 0, 0}};
}

/* From the first to the last byte of a resident entry, on the line of addresses. */
spli_area spli_resident_span(const spli_verifier *verifier, size_t entry);
/* Likewise the allocation in which a place in the library's memory starts. For resident data that is one entry of the
 * place's buffer; if there is none, an empty range at address 0. */
spli_area spli_allocation_of(const spli_verifier *verifier, const spli_place *place);

/* Adds an area to a set. False if the set has any of its bytes already. */
bool spli_claim(spli_verifier *verifier, spli_piece_set *claimed, spli_area area);

/* Whether it is a kernel, call or host step, which has places. All others have moves. */
static inline bool spli_computes(const spli_step *step)
{
    return step->kind == SPLI_STEP_KERNEL || step->kind == SPLI_STEP_CALL || step->kind == SPLI_STEP_HOST;
}

/* One region of such a step. */
typedef struct {
    const spli_use *use;
    const spli_place *place;
    spli_area area; /* what the step touches of its buffer; may be empty */
} spli_touch;

static inline spli_touch spli_touch_of(const spli_verifier *verifier, const spli_step *step, uint32_t index)
{
    const spli_use *use = &verifier->program->uses.at[verifier->program->tasks.at[step->task].first_use + index];
    return (spli_touch){use, &verifier->plan->places.at[step->first + index],
                        spli_declared_tile(use, step->first_item, step->items)};
}

/* Whether the tiles of the step's loop may overlap on this region. */
static inline bool spli_tiles_share(const spli_step *step, const spli_use *use)
{
    return use->mode == SPLI_ACCUM && step->items;
}

#endif
