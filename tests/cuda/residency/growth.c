/* Fresh graphs that use ever more of their kept data. */
#include "cuda/model.h"
#include "support/random/dice.h"

enum { ROWS = 64, ROW_INTS = 64, ROW_BYTES = ROW_INTS * sizeof(int), ALL_BYTES = ROWS * ROW_BYTES };

typedef struct {
    spl_context *context;
    spl_data *data;
    int *ints, added[ROWS];
} cache;

static cache open_cache(size_t budget_bytes)
{
    cache c = {.context = model_context(budget_bytes), .ints = rig_pinned((size_t)ROWS * ROW_INTS, 0)};
    c.data = spl_data_create(c.ints, ALL_BYTES);
    return c;
}

/* Adds 1 to `count` rows from `first` on, and to as many that lie `gap` further if that is not 0. */
static void add_to_rows(cache *c, int first, int count, int gap)
{
    spl_graph *graph = spl_graph_create();
    const spl_region all = spl_buffer(graph, .data = c->data);
    for (int start = first; start <= first + gap; start += gap ? gap : 1) {
        const spl_region rows = spl_range(all, (int64_t)start * ROW_BYTES, (int64_t)count * ROW_BYTES);
        rig_scale(graph, rows, rows, 1, spl_int(1));
        for (int row = start; row < start + count; row++)
            c->added[row]++;
    }
    spl_run *run = NULL;
    assert_ok(spl_submit(c->context, graph, &run));
    spl_run_destroy(run);
    spl_graph_destroy(graph);
}

static void close_cache(cache *c)
{
    assert_ok(spl_data_destroy(c->data));
    for (int row = 0; row < ROWS; row++)
        rig_expect(c->ints + (size_t)row * ROW_INTS, ROW_INTS, row * ROW_INTS, 1, c->added[row]);
    spl_context_destroy(c->context);
    gpu_free_pinned(c->ints);
}

START_TEST(a_range_that_grows_moves_only_when_it_has_doubled)
{
    if (needs_simulator())
        return;
    cache c = open_cache(0);
    const int64_t allocations = sim_calls_of("cuMemAlloc");
    for (int rows = 1; rows <= ROWS; rows++)
        add_to_rows(&c, 0, rows, 0);
    ck_assert_int_eq(sim_calls_of("cuMemAlloc") - allocations, 6); /* of 1, 4, 10, 22, 46 and 64 rows */
    close_cache(&c);
}
END_TEST

START_TEST(growth_keeps_to_the_budget_and_clear_of_rows_that_are_written_elsewhere)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        suite_note_seed(seed);
        dice d = dice_from(seed);
        const int budget_bytes = roll(&d, ROWS / 2, 3 * ROWS) * ROW_BYTES;
        cache c = open_cache((size_t)budget_bytes);
        for (int rows = 1; rows <= ROWS / 2; rows += roll(&d, 1, 2)) {
            add_to_rows(&c, 0, rows, chance(&d, 50) ? roll(&d, rows, ROWS / 2) : 0);
            if (chance(&d, 50))
                add_to_rows(&c, roll(&d, rows, 2 * rows - 1), 1, 0);
            ck_assert_int_le(device_bytes_of(c.context), budget_bytes);
        }
        close_cache(&c);
    }
}
END_TEST

SUITE(a_range_that_grows_moves_only_when_it_has_doubled,
      growth_keeps_to_the_budget_and_clear_of_rows_that_are_written_elsewhere)
