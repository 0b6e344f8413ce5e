/* Plans written out by hand, so that the verifier is tested without the planner. */
#ifndef TESTS_PLAN_VERIFY_HANDMADE_H
#define TESTS_PLAN_VERIFY_HANDMADE_H

#include "plan/verify/verify.h"
#include "support/suite.h"

/* The streams that every handmade plan has. */
enum { UP, DOWN, FIRST, SECOND, STAGER, QUEUE };
enum { QUEUE_NUMBER = 7 };

#define CALL(...) SPL_DESC(spl_callback_desc, __VA_ARGS__)
#define ARENA(...) ((spli_place){.memory = SPLI_IN_ARENA, .at = __VA_ARGS__})
#define STAGING(...) ((spli_place){.memory = SPLI_IN_STAGING, .at = __VA_ARGS__})
#define RESIDENT(region, ...) ((spli_place){.memory = SPLI_IN_RESIDENT, .buffer = (region).buffer, .at = __VA_ARGS__})
#define SPILL(region, ...) ((spli_place){.memory = SPLI_IN_SPILL, .buffer = (region).buffer, .at = __VA_ARGS__})
#define HOST(region, ...) ((spli_place){.memory = SPLI_IN_HOST, .buffer = (region).buffer, .at = __VA_ARGS__})
#define PLACES(...) ((const spli_place[]){__VA_ARGS__})

/* A plan of no steps. It takes the graph, which it destroys. */
spl_plan handmade_plan(spl_graph *graph, int64_t arena_bytes);
void handmade_free(spl_plan *plan);

/* These add a step and return its number. */
uint32_t add_copy(spl_plan *plan, spli_step_kind kind, uint32_t stream, spli_move move);
uint32_t add_tile(spl_plan *plan, uint32_t task, uint32_t stream, int64_t first, int64_t items,
                  const spli_place *places);
/* These add to the newest step. */
void add_move(spl_plan *plan, spli_move move);
void add_wait(spl_plan *plan, uint32_t step);
/* These list a kept entry and an owed download. */
void keep(spl_plan *plan, spli_place from, spli_place to, int64_t bytes);
void owe(spl_plan *plan, spli_place from, spli_place to, int64_t bytes);

static inline spli_move range_move(uint32_t task, spli_place from, spli_place to, int64_t bytes)
{
    return (spli_move){.from = from, .to = to, .bytes = bytes, .rows = 1, .planes = 1, .task = task};
}

static inline spli_move inferred(uint32_t task, spli_place from, spli_place to, int64_t bytes)
{
    spli_move move = range_move(task, from, to, bytes);
    move.inferred = true;
    return move;
}

static inline void expect_wrong(const spl_plan *plan, const char *message)
{
    ck_assert_msg(spli_verify(plan) == SPL_INVALID, "the verifier missed \"%s\"", message);
    assert_contains(spl_error(), message);
}

/* The plan is right as it stands, and wrong while `field` has `value`, which may use its `right` one. */
#define assert_wrong_with(plan, field, value, message) \
    do {                                               \
        assert_ok(spli_verify(plan));                  \
        const __typeof__(field) right = (field);       \
        (field) = (value);                             \
        expect_wrong(plan, message);                   \
        (field) = right;                               \
    } while (0)

#endif
