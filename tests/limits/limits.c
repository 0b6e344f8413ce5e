/* Input past each stated limit is refused by a process that has 2 GiB of address space and 5 s of processor time.
 * Processor time, unlike the clock, does not depend on what else the machine is doing. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "graph/graph.h"
#include "support/texts.h"

#define CALL(...) SPL_DESC(spl_callback_desc, .name = "work", __VA_ARGS__)

#define CAPPED_TEST(name)                                                                  \
    static void name##_capped(void);                                                       \
    START_TEST(name)                                                                       \
    {                                                                                      \
        if (ran_in_own_process(0))                                                         \
            return;                                                                        \
        ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){2UL << 30, 2UL << 30}), 0); \
        ck_assert_int_eq(setrlimit(RLIMIT_CPU, &(struct rlimit){5, 6}), 0);                \
        name##_capped();                                                                   \
    }                                                                                      \
    END_TEST                                                                               \
    static void name##_capped(void)

static void assert_limit(spl_status status, const char *message)
{
    ck_assert_msg(status == SPL_LIMIT, "status %d: %s", status, spl_error());
    assert_contains(spl_error(), message);
}

/* Destroys the graph. */
static void assert_not_planned(spl_graph *graph, size_t tiles, const char *message)
{
    spl_machine *machine = NULL;
    spl_plan *plan = NULL;
    assert_ok(spl_machine_load(NULL, &machine));
    assert_limit(spl_plan_create(graph, machine, &(spl_options){.tiles = tiles}, sizeof(spl_options), &plan), message);
    spl_machine_destroy(machine);
    spl_graph_destroy(graph);
}

static void assert_not_loaded(FILE *file, const char *message)
{
    spl_graph *graph = NULL;
    ck_assert_ptr_nonnull(file);
    rewind(file);
    assert_limit(spl_graph_load(file, &graph), message);
    fclose(file);
}

/* A file of the head, the unit `count` times, and the tail. */
static FILE *repeating(const char *head, const char *unit, size_t count, const char *tail)
{
    FILE *file = fdopen(memfd_create("graph", 0), "w+");
    ck_assert_ptr_nonnull(file);
    char *const parts[] = {json_from(head), json_from(unit), json_from(tail)};
    for (size_t part = 0; part < 3; part++) {
        for (size_t i = 0; i < (part == 1 ? count : 1); i++)
            fputs_unlocked(parts[part], file);
        free(parts[part]);
    }
    ck_assert_int_eq(fflush(file), 0);
    return file;
}

/* As many real tasks would not fit the cap, so this graph only claims to have them. */
CAPPED_TEST(too_many_tasks)
{
    spl_graph *g = spl_graph_create();
    g->program->tasks.count = SPLI_MAX_TASKS;
    spl_call(g, CALL());
    g->program->tasks.count = 0;
    assert_not_planned(g, 0, "limit of 16777216 tasks");
}

CAPPED_TEST(too_many_tasks_in_a_file)
{
    assert_not_loaded(repeating("{'streamplan': 1, 'tasks': [", "{},", SPLI_MAX_TASKS, "{}]}"), "limit of 16777216");
}

CAPPED_TEST(too_many_buffers)
{
    spl_graph *g = spl_graph_create();
    for (int i = 0; i < SPLI_MAX_BUFFERS; i++)
        spl_buffer(g, .bytes = 1);
    assert_ok(spl_graph_status(g));
    spl_buffer(g, .bytes = 1);
    assert_not_planned(g, 0, "limit of 16777216 buffers");
}

CAPPED_TEST(too_many_buffers_in_a_file)
{
    assert_not_loaded(repeating("{'streamplan': 1, 'buffers': [", "{},", SPLI_MAX_BUFFERS, "{}]}"),
                      "limit of 16777216");
}

static spl_graph *loops(int count)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 4096 * (size_t)SPLI_MAX_TILES, .flags = SPL_EXTERNAL);
    for (int i = 0; i < count; i++)
        spl_call(g, CALL(.loop = spl_items(2 * SPLI_MAX_TILES)), spl_inout(spl_each(x, 2048)));
    return g;
}

CAPPED_TEST(too_many_tiles)
{
    assert_not_planned(loops(1), SPLI_MAX_TILES + 1, "limit of 1048576");
}

CAPPED_TEST(too_many_steps_from_tiles)
{
    assert_not_planned(loops(SPLI_MAX_STEPS / SPLI_MAX_TILES + 1), SPLI_MAX_TILES, "limit of 67108864 steps");
}

CAPPED_TEST(too_many_steps_from_staging)
{
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = SPLI_MAX_BYTES, .flags = SPL_PAGEABLE | SPL_EXTERNAL);
    for (int i = 0; i < 64; i++)
        spl_h2d(g, x);
    assert_not_planned(g, 0, "limit of 67108864 steps");
}

CAPPED_TEST(too_many_bytes)
{
    spl_graph *g = spl_graph_create();
    spl_buffer(g, .bytes = SPLI_MAX_BYTES + 1);
    assert_not_planned(g, 0, "limit of 2^48 bytes");
    assert_limit(try_graph("{'streamplan': 1, 'buffers': [{'name': 'b', 'bytes': 281474976710657}], 'tasks': []}", &g),
                 "limit of 281474976710656");
}

CAPPED_TEST(too_many_regions)
{
    static spl_arg regions[SPLI_MAX_REGIONS + 1];
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .bytes = 8, .flags = SPL_EXTERNAL);
    for (int i = 0; i <= SPLI_MAX_REGIONS; i++)
        regions[i] = spl_in(x);
    spl_call_of(g, CALL(), regions, SPLI_MAX_REGIONS + 1);
    assert_not_planned(g, 0, "limit of 65536 regions");
    const char *head = "{'streamplan': 1, 'buffers': [{'name': 'x', 'bytes': 8}], 'tasks': [{'kind': 'call', 'in': [";
    assert_not_loaded(repeating(head, "'x',", SPLI_MAX_REGIONS, "'x']}]}"), "limit of 65536 regions");
}

CAPPED_TEST(too_long_a_name)
{
    static char name[SPLI_MAX_NAME_BYTES + 2];
    memset(name, 'n', SPLI_MAX_NAME_BYTES + 1);
    spl_graph *g = spl_graph_create();
    spl_buffer(g, .name = name);
    assert_not_planned(g, 0, "limit of 4096 bytes");
    const char *head = "{'streamplan': 1, 'buffers': [], 'tasks': [{'kind': 'call', 'name': '";
    assert_not_loaded(repeating(head, "n", SPLI_MAX_NAME_BYTES + 1, "'}]}"), "limit of 4096 bytes");
    assert_not_loaded(repeating(head, name, 1 << 12, "'}]}"), "limit of 4096 bytes");
}

CAPPED_TEST(too_high_a_cost)
{
    spl_graph *g = spl_graph_create();
    spl_call(g, CALL(.cost.us = 1.1e12));
    assert_not_planned(g, 0, "10^12 us");
    assert_limit(try_graph("{'streamplan': 1, 'buffers': [], 'tasks': [{'kind': 'call', 'cost_us': 1.1e12}]}", &g),
                 "cost_us");
}

CAPPED_TEST(too_large_a_file)
{
    FILE *sparse = repeating("", "", 0, "");
    ck_assert_int_eq(ftruncate(fileno(sparse), (1 << 30) + 1), 0);
    assert_not_loaded(sparse, "limit of 1 GiB");
}

CAPPED_TEST(a_file_without_an_end)
{
    assert_not_loaded(fopen("/dev/zero", "r"), "limit of 1 GiB");
}

SUITE(too_many_tasks, too_many_tasks_in_a_file, too_many_buffers, too_many_buffers_in_a_file, too_many_tiles,
      too_many_steps_from_tiles, too_many_steps_from_staging, too_many_bytes, too_many_regions, too_long_a_name,
      too_high_a_cost, too_large_a_file, a_file_without_an_end)
