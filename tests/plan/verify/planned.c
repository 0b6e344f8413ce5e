/* The planner's own plans of random graphs, each damaged in every place in turn. */
#include "plan/verify/handmade.h"
#include "support/boxes.h"

enum { BUFFERS = 3, TASKS = 12, GRAPHS = 60, ITEMS = 16, MAX_STEPS = 128 };

__extension__ typedef unsigned __int128 step_set;
#define ONLY(step) ((step_set)1 << (step))

static spl_region draw_region(uint64_t *state, const spl_region *buffers)
{
    const spli_box box = draw_box(state);
    const spl_region rect = spl_rect(buffers[draw_below(state, BUFFERS)], box.offset, box.bytes, box.rows, box.pitch);
    return box.planes > 1 ? spl_box(rect, box.planes, box.plane_pitch) : rect;
}

static spl_gpu draw_gpu(uint64_t *state, int64_t gpus)
{
    return gpus > 1 && draw_below(state, 4) ? spl_on_gpu(draw_below(state, gpus)) : (spl_gpu){0};
}

static spl_plan *plan_random_graph(uint64_t *state, int64_t gpus)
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
            spl_kernel(g, SPL_DESC(spl_kernel_desc, .grid = spl_dim1(1), .cost.us = 50, .gpu = draw_gpu(state, gpus)),
                       spl_in(a), spl_inout(b));
    }
    spl_machine *machine = NULL;
    spl_plan *plan = NULL;
    assert_ok(spl_machine_load(NULL, &machine));
    machine->gpus = gpus;
    if (gpus > 1 && draw_below(state, 2))
        machine->peer.gb_per_s = 0;
    assert_ok(spl_plan_create(g, machine, NULL, 0, &plan));
    spl_machine_destroy(machine);
    spl_graph_destroy(g);
    return plan;
}

/* Upload, two loops, download and a host task, twice over the same buffers. It is cut into tiles, staged through a
 * small pool, and given the least of some budgets that it fits. */
static spl_plan *plan_random_pipeline(uint64_t *state)
{
    spl_graph *g = spl_graph_create();
    spl_region buffers[BUFFERS], items[BUFFERS];
    const bool by_columns = !draw_below(state, 4);
    for (int b = 0; b < BUFFERS; b++) {
        buffers[b] = spl_buffer(g, .bytes = BOX_SPACE, .flags = draw_below(state, 3) ? SPL_PAGEABLE : SPL_PINNED);
        items[b] = by_columns ? spl_each(spl_rect(buffers[b], 0, BOX_SPACE / 4, 4, BOX_SPACE / 4), 16)
                              : spl_each(buffers[b], BOX_SPACE / ITEMS);
    }
    for (int64_t rounds = 1 + draw_below(state, 2); rounds > 0; rounds--) {
        spl_h2d(g, buffers[0]);
        for (int b = 1; b < BUFFERS; b++) {
            const int64_t halo = !draw_below(state, 4);
            spl_call(g, CALL(.loop = spl_items(ITEMS), .cost.us = (double)(10 << draw_below(state, 6))),
                     spl_in(spl_halo(items[b - 1], halo, halo)), spl_out(items[b]));
        }
        spl_d2h(g, buffers[BUFFERS - 1]);
        spl_host(g, CALL(.cost.us = 20), spl_inout(draw_region(state, buffers)));
    }
    spl_machine *machine = NULL;
    assert_ok(spl_machine_load(NULL, &machine));
    machine->staging_bytes = BOX_SPACE << draw_below(state, 3);
    spl_options options = {.tiles = 2 + (size_t)draw_below(state, 3), .memory_bytes = 256};
    const size_t more_bytes = (size_t)256 << draw_below(state, 4);
    spl_plan *plan = NULL;
    spl_status status;
    while ((status = spl_plan_create(g, machine, &options, sizeof options, &plan)) == SPL_NO_MEMORY &&
           options.memory_bytes < 4 * BUFFERS * BOX_SPACE)
        options.memory_bytes += more_bytes;
    assert_ok(status);
    spl_machine_destroy(machine);
    spl_graph_destroy(g);
    return plan;
}

/* For each byte of the library's memories and the host sides, the steps that read and that write it. */
typedef struct {
    step_set readers, writers;
} byte_users;

static int64_t bytes_before(const spl_plan *plan, uint32_t row)
{
    int64_t bytes = row > SPLI_IN_HOST ? BUFFERS * BOX_SPACE : 0;
    for (uint32_t m = 0; m < row; m++)
        bytes += plan->memories.at[m].bytes;
    return bytes;
}

static void mark(const spl_plan *plan, byte_users *users, uint32_t step, const spli_place *place, spli_box box,
                 bool writes)
{
    box.offset = place->at + bytes_before(plan, place->memory);
    if (place->memory == SPLI_IN_HOST)
        box.offset += (int64_t)place->buffer * BOX_SPACE;
    box.pitch = place->pitch;
    box.plane_pitch = place->plane_pitch;
    for (int64_t i = 0; i < spli_box_volume(&box); i++) {
        byte_users *byte = &users[byte_of_box(&box, i)];
        *(writes ? &byte->writers : &byte->readers) |= ONLY(step);
    }
}

/* For each step, the steps that it conflicts with. */
static void find_conflicts(const spl_plan *plan, step_set conflicts[MAX_STEPS])
{
    const size_t bytes = (size_t)bytes_before(plan, plan->memories.count);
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
                mark(plan, users, s, &plan->places.at[step->first + i],
                     spli_use_tile(use, step->first_item, step->items), use->mode != SPLI_IN);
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

static bool has_race(const spl_plan *plan, const step_set conflicts[MAX_STEPS])
{
    step_set ended[MAX_STEPS] = {0};
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        for (uint32_t earlier = 0; earlier < s; earlier++) {
            bool follows = plan->steps.at[earlier].stream == step->stream;
            for (uint32_t w = 0; w < step->wait_count; w++)
                follows |= plan->waits.at[step->first_wait + w] == earlier;
            ended[s] |= follows ? ended[earlier] | ONLY(earlier) : 0;
        }
        if (conflicts[s] & ~ended[s] & (ONLY(s) - 1))
            return true;
    }
    return false;
}

/* Deletes each wait in turn, and gives how many of them the plan cannot do without. */
static int delete_each_wait(spl_plan *plan)
{
    step_set conflicts[MAX_STEPS] = {0};
    int races = 0;
    ck_assert_uint_le(plan->steps.count, MAX_STEPS);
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
    return races;
}

START_TEST(without_a_wait_it_objects_exactly_when_bytes_race)
{
    uint64_t state = 1;
    int races = 0;
    for (int graph = 0; graph < GRAPHS; graph++) {
        spl_plan *plan = plan_random_graph(&state, 1);
        races += delete_each_wait(plan);
        spl_plan_destroy(plan);
    }
    ck_assert_int_gt(races, GRAPHS);
}
END_TEST

START_TEST(likewise_with_tiles_staging_and_budgets)
{
    uint64_t state = 3;
    int races = 0, with_all_three = 0;
    for (int graph = 0; graph < GRAPHS; graph++) {
        spl_plan *plan = plan_random_pipeline(&state);
        bool tiled = false;
        for (size_t s = 0; s < plan->steps.count; s++)
            tiled |= plan->steps.at[s].first_item > 0;
        if (plan->steps.count <= MAX_STEPS) {
            with_all_three += tiled && spli_staging_bytes(plan) && spli_arena_bytes(plan) < BUFFERS * BOX_SPACE;
            races += delete_each_wait(plan);
        }
        spl_plan_destroy(plan);
    }
    printf("the verifier found %d deleted waits in plans with tiles, staging or budgets\n", races);
    ck_assert_int_gt(with_all_three, GRAPHS / 2);
    ck_assert_int_gt(races, 10 * GRAPHS);
}
END_TEST

START_TEST(likewise_on_several_gpus)
{
    uint64_t state = 4;
    int races = 0;
    for (int graph = 0; graph < GRAPHS / 2; graph++) {
        spl_plan *plan = plan_random_graph(&state, 2 + graph % 3);
        races += plan->steps.count <= MAX_STEPS && spl_plan_gpus(plan) > 1 ? delete_each_wait(plan) : 0;
        spl_plan_destroy(plan);
    }
    printf("the verifier found %d deleted waits in plans for several GPUs\n", races);
    ck_assert_int_gt(races, 2 * GRAPHS);
}
END_TEST

/* With its last byte left out, a copy brings less than its reader needs, unless the planner has rounded it up. */
static bool is_found_if_short(spl_plan *plan, spli_move *move)
{
    move->bytes--;
    const bool is_found = spli_verify(plan) == SPL_INVALID;
    move->bytes++;
    return is_found;
}

START_TEST(a_step_on_another_gpu_or_a_short_copy_between_gpus_is_found)
{
    uint64_t state = 5;
    int copies = 0, found = 0;
    for (int graph = 0; graph < GRAPHS / 2; graph++) {
        spl_plan *plan = plan_random_graph(&state, 2 + graph % 3);
        for (spli_stream *stream = plan->streams.at; stream < plan->streams.at + plan->streams.count; stream++)
            if (!spli_stream_is_thread(stream))
                assert_wrong_with(plan, stream->gpu, (uint8_t)!right, "GPU");
        for (spli_move *move = plan->moves.at; move < plan->moves.at + plan->moves.count; move++) {
            const bool arrives = move->inferred && move->to.memory != SPLI_IN_SPILL;
            copies += arrives;
            found += arrives && is_found_if_short(plan, move);
        }
        spl_plan_destroy(plan);
    }
    printf("the verifier found %d of %d copies between GPUs that were cut short\n", found, copies);
    ck_assert_int_gt(copies, GRAPHS);
    ck_assert_int_gt(found, copies * 3 / 4);
}
END_TEST

START_TEST(a_shifted_region_or_download_is_found)
{
    uint64_t state = 2;
    for (int graph = 0; graph < GRAPHS; graph++) {
        spl_plan *plan = plan_random_graph(&state, 1);
        for (size_t p = 0; p < plan->places.count; p++)
            assert_wrong_with(plan, plan->places.at[p].at, right + 256, "the plan is wrong");
        for (size_t m = 0; m < plan->moves.count; m++)
            if (plan->moves.at[m].to.memory == SPLI_IN_HOST && plan->moves.at[m].task == BUFFERS + TASKS - 1)
                assert_wrong_with(plan, plan->moves.at[m].from.at, right + 1, "the plan is wrong");
        spl_plan_destroy(plan);
    }
}
END_TEST

SUITE(without_a_wait_it_objects_exactly_when_bytes_race, likewise_with_tiles_staging_and_budgets,
      likewise_on_several_gpus, a_step_on_another_gpu_or_a_short_copy_between_gpus_is_found,
      a_shifted_region_or_download_is_found)
