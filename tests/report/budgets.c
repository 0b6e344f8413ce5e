#include "plans.h"

/* Two passes over three layers of 1 MB. */
#define LAYER(offset) \
    "{'kind': 'kernel', 'cost_us': 100, 'in': [{'buffer': 'w', 'offset': " #offset ", 'bytes': 1024000}]}"
#define PASS LAYER(0) "," LAYER(1024000) "," LAYER(2048000)
#define LAYERS                                                                                                        \
    "{'streamplan': 1, 'buffers': [{'name': 'w', 'bytes': 3072000, 'host': 'pinned', 'auto': true}], 'tasks': [" PASS \
    "," PASS "]}"

static spl_status try_budgets(const char *graph_text, spl_options options, spl_format format, char **text)
{
    spl_graph *graph = graph_from(graph_text);
    spl_machine *machine = machine_from(IDEAL_MACHINE);
    size_t size;
    FILE *file = open_memstream(text, &size);
    const spl_status status = spl_budgets_print(graph, machine, &options, sizeof options, format, file);
    fclose(file);
    spl_machine_destroy(machine);
    spl_graph_destroy(graph);
    return status;
}

static char *budgets_of(const char *graph_text, spl_options options, spl_format format)
{
    char *text;
    assert_ok(try_budgets(graph_text, options, format, &text));
    return text;
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static const json_t *point_of(const json_t *curve, size_t index)
{
    return json_array_get(json_object_get(curve, "budgets"), index);
}

static size_t count_of(const json_t *curve)
{
    return json_array_size(json_object_get(curve, "budgets"));
}

START_TEST(a_staircase_has_a_point_at_each_corner)
{
    json_t *curve = parsed(budgets_of(LAYERS, (spl_options){.order = SPL_ORDER_DECLARED}, SPL_JSON));
    ck_assert_uint_eq(count_of(curve), 3);
    for (size_t i = 0; i < 3; i++) {
        const double needed = 1024000 * (double)(i + 1);
        ck_assert_double_eq(number(point_of(curve, i), "used_bytes"), needed);
        ck_assert_double_le(number(point_of(curve, i), "memory_bytes"), needed * 1.07);
    }
    ck_assert(json_is_true(json_object_get(curve, "starts_at_least")));
    ck_assert_double_eq(number(curve, "enough_bytes"), number(point_of(curve, 2), "memory_bytes"));
    json_decref(curve);
}
END_TEST

START_TEST(each_point_is_the_plan_for_its_budget)
{
    const char *const graphs[] = {LAYERS, SCALE_GRAPH, MAP_GRAPH("pinned")};
    for (size_t g = 0; g < 3; g++) {
        const spl_options given = {.depth = g == 1 ? 2 : 1, .tiles = 16};
        json_t *curve = parsed(budgets_of(graphs[g], given, SPL_JSON));
        ck_assert_uint_gt(count_of(curve), 0);
        for (size_t i = 0; i < count_of(curve); i++) {
            spl_options options = given;
            options.memory_bytes = (size_t)number(point_of(curve, i), "memory_bytes");
            ck_assert(!i || (double)options.memory_bytes > number(point_of(curve, i - 1), "memory_bytes"));
            spl_plan *plan = plan_from(graphs[g], options);
            ck_assert_double_eq(spl_plan_makespan_us(plan), number(point_of(curve, i), "makespan_us"));
            ck_assert_double_eq((double)(spl_plan_device_bytes(plan) * given.depth),
                                number(point_of(curve, i), "used_bytes"));
            spl_plan_destroy(plan);
        }
        char *text;
        spl_options less = given;
        less.memory_bytes = (size_t)(number(point_of(curve, 0), "used_bytes") * 0.98);
        ck_assert_int_eq(try_budgets(graphs[g], less, SPL_JSON, &text), SPL_NO_MEMORY);
        ck_assert_str_eq(text, "");
        free(text);
        json_decref(curve);
    }
}
END_TEST

START_TEST(a_given_budget_is_the_largest)
{
    char *text = budgets_of(LAYERS, (spl_options){.memory_bytes = 2500000}, SPL_TEXT);
    assert_contains(text, "More than 2.05 MB gains under 1%, within the budget that was given.");
    free(text);
}
END_TEST

START_TEST(a_graph_without_memory_has_one_point_in_each_format)
{
    const char *graph = "{'streamplan': 1, 'buffers': [], 'tasks': []}";
    char *text = budgets_of(graph, (spl_options){0}, SPL_SVG);
    assert_contains(text, "The graph needs no planned memory.");
    assert_lacks(text, "nan");
    free(text);
    json_t *curve = parsed(budgets_of(graph, (spl_options){0}, SPL_JSON));
    ck_assert_uint_eq(count_of(curve), 1);
    json_decref(curve);
    ck_assert_int_eq(try_budgets(graph, (spl_options){0}, SPL_DOT, &text), SPL_INVALID);
    assert_contains(spl_error(), "use SPL_TEXT, SPL_JSON or SPL_SVG");
    free(text);
}
END_TEST

START_TEST(times_that_lie_far_apart_are_drawn_by_their_logarithm)
{
    const char *kept = "{'streamplan': 1, 'buffers': [{'name': 'a', 'bytes': 1e6, 'host': 'pinned', 'auto': true, "
                       "'keep': true}], 'tasks': [{'kind': 'kernel', 'cost_us': 10, 'in': ['a']}]}";
    char *text = budgets_of(kept, (spl_options){0}, SPL_SVG);
    assert_contains(text, "time of a launch (logarithmic)");
    assert_contains(text, ">200 us<");
    assert_lacks(text, "nan");
    free(text);
    text = budgets_of(LAYERS, (spl_options){0}, SPL_SVG);
    assert_lacks(text, "time of a launch (logarithmic)");
    free(text);
}
END_TEST

SUITE(times_that_lie_far_apart_are_drawn_by_their_logarithm, a_staircase_has_a_point_at_each_corner,
      each_point_is_the_plan_for_its_budget, a_given_budget_is_the_largest,
      a_graph_without_memory_has_one_point_in_each_format)
