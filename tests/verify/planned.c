/* The planner's own plans of random graphs, each damaged in every place in turn. */
#include "support/boxes.h"
#include "verify/handmade.h"

enum { BUFFERS = 3, TASKS = 12, GRAPHS = 60, MAX_STEPS = 64 };

static spl_region draw_region(uint64_t *state, const spl_region *buffers)
{
    const spli_box box = draw_box(state);
    const spl_region rect = spl_rect(buffers[draw_below(state, BUFFERS)], box.offset, box.bytes, box.rows, box.pitch);
    return box.planes > 1 ? spl_box(rect, box.planes, box.plane_pitch) : rect;
}

static spl_plan *plan_random_graph(uint64_t *state)
{
    spl_graph *g = spl_graph_create();
    spl_region buffers[BUFFERS];
    for (int b = 0; b < BUFFERS; b++) {
        buffers[b] = spl_buffer(g, .bytes = BOX_SPACE, .flags = SPL_PINNED);
        spl_h2d(g, buffers[b]);
    }
    for (int t = 0; t < TASKS; t++) {
        const spl_region a = draw_region(state, buffers);
        const spl_region b = draw_region(state, buffers);
        const int64_t kind = draw_below(state, 6);
        if (kind < 2)
            (kind ? spl_h2d : spl_d2h)(g, a);
        else if (kind == 2)
            spl_host(g, CALL(.cost.us = 20), spl_in(a), spl_inout(b));
        else
            spl_kernel(g, SPL_DESC(spl_kernel_desc, .grid = spl_dim1(1), .cost.us = 50), spl_in(a), spl_inout(b));
    }
    spl_machine *machine = NULL;
    spl_plan *plan = NULL;
    assert_ok(spl_machine_load(NULL, &machine));
    assert_ok(spl_plan_create(g, machine, NULL, 0, &plan));
    ck_assert_uint_le(plan->steps.count, MAX_STEPS);
    spl_machine_destroy(machine);
    spl_graph_destroy(g);
    return plan;
}

/* For each byte of the arena and then of the host sides, the steps that read and that write it. */
typedef struct {
    uint64_t readers, writers;
} byte_users;

static void mark(const spl_plan *plan, byte_users *users, uint32_t step, const spli_place *place, spli_box box,
                 bool writes)
{
    box.offset =
        place->at + (place->space == SPLI_IN_HOST ? plan->arena_bytes + (int64_t)place->buffer * BOX_SPACE : 0);
    box.pitch = place->pitch;
    box.plane_pitch = place->plane_pitch;
    for (int64_t i = 0; i < spli_box_volume(&box); i++) {
        byte_users *byte = &users[byte_of_box(&box, i)];
        *(writes ? &byte->writers : &byte->readers) |= UINT64_C(1) << step;
    }
}

/* For each step, the steps that it conflicts with. */
static void find_conflicts(const spl_plan *plan, uint64_t conflicts[MAX_STEPS])
{
    const size_t bytes = (size_t)plan->arena_bytes + (size_t)BUFFERS * BOX_SPACE;
    byte_users *users = calloc(bytes, sizeof *users);
    ck_assert_ptr_nonnull(users);
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        for (uint32_t i = 0; i < step->count; i++) {
            if (spli_step_has_moves(step)) {
                const spli_move *move = &plan->moves.at[step->first + i];
                const spli_box shape = {.bytes = move->bytes, .rows = move->rows, .planes = move->planes};
                mark(plan, users, s, &move->from, shape, false);
                mark(plan, users, s, &move->to, shape, true);
            } else {
                const spli_use *use = &plan->program->uses.at[plan->program->tasks.at[step->task].first_use + i];
                mark(plan, users, s, &plan->places.at[step->first + i], use->box, use->mode != SPLI_IN);
            }
        }
    }
    for (size_t at = 0; at < bytes; at++)
        for (uint32_t s = 0; s < plan->steps.count; s++)
            conflicts[s] |= users[at].writers >> s & 1   ? users[at].writers | users[at].readers
                            : users[at].readers >> s & 1 ? users[at].writers
                                                         : 0;
    free(users);
}

static bool has_race(const spl_plan *plan, const uint64_t conflicts[MAX_STEPS])
{
    uint64_t ended[MAX_STEPS] = {0};
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        for (uint32_t earlier = 0; earlier < s; earlier++) {
            bool follows = plan->steps.at[earlier].stream == step->stream;
            for (uint32_t w = 0; w < step->wait_count; w++)
                follows |= plan->waits.at[step->first_wait + w] == earlier;
            ended[s] |= follows ? ended[earlier] | UINT64_C(1) << earlier : 0;
        }
        if (conflicts[s] & ~ended[s] & ((UINT64_C(1) << s) - 1))
            return true;
    }
    return false;
}

START_TEST(without_a_wait_it_objects_exactly_when_bytes_race)
{
    uint64_t state = 1;
    int races = 0;
    for (int graph = 0; graph < GRAPHS; graph++) {
        spl_plan *plan = plan_random_graph(&state);
        uint64_t conflicts[MAX_STEPS] = {0};
        find_conflicts(plan, conflicts);
        ck_assert(!has_race(plan, conflicts));
        for (spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
            for (uint32_t w = 0; w < step->wait_count; w++) {
                uint32_t *waits = &plan->waits.at[step->first_wait];
                const uint32_t dropped = waits[w];
                waits[w] = waits[--step->wait_count];
                const bool racy = has_race(plan, conflicts);
                ck_assert_int_eq(spli_verify(plan), racy ? SPL_INVALID : SPL_OK);
                races += racy;
                waits[w] = dropped;
                step->wait_count++;
            }
        spl_plan_destroy(plan);
    }
    ck_assert_int_gt(races, GRAPHS);
}
END_TEST

START_TEST(a_shifted_region_or_download_is_found)
{
    uint64_t state = 2;
    for (int graph = 0; graph < GRAPHS; graph++) {
        spl_plan *plan = plan_random_graph(&state);
        for (size_t p = 0; p < plan->places.count; p++)
            assert_wrong_with(plan, plan->places.at[p].at, right + 256, "the plan is wrong");
        for (size_t m = 0; m < plan->moves.count; m++)
            if (plan->moves.at[m].to.space == SPLI_IN_HOST && plan->moves.at[m].task == BUFFERS + TASKS - 1)
                assert_wrong_with(plan, plan->moves.at[m].from.at, right + 1, "the plan is wrong");
        spl_plan_destroy(plan);
    }
}
END_TEST

SUITE(without_a_wait_it_objects_exactly_when_bytes_race, a_shifted_region_or_download_is_found)
