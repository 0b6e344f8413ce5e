#include "plans.h"

char *printed(const char *graph_text, spl_options options, spl_format format)
{
    spl_plan *plan = plan_from(graph_text, options);
    char *text = plan_text(plan, format);
    spl_plan_destroy(plan);
    return text;
}

char *printed_with_measurement(spl_format format)
{
    const spli_span measured[] = {{1000000000, 1004000000}, {1004000000, 1004580000}, {0, -1}};
    spl_plan *plan = plan_from(SCALE_GRAPH, (spl_options){0});
    ck_assert_uint_eq(plan->steps.count, 3);
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    assert_ok(spli_report(plan, NULL, measured, format, file));
    fclose(file);
    spl_plan_destroy(plan);
    return text;
}

char *printed_with_name(const char *name, spl_format format)
{
    spl_machine *machine = machine_from(IDEAL_MACHINE);
    snprintf(machine->name, sizeof machine->name, "%s", name);
    snprintf(machine->source, sizeof machine->source, "%s", name);
    spl_graph *g = spl_graph_create();
    const spl_region x = spl_buffer(g, .name = name, .bytes = 1000, .flags = SPL_PINNED);
    spl_h2d(g, x);
    spl_kernel(g, ((spl_kernel_desc){.name = name, .grid = spl_dim1(1), .cost = {.us = 9}}), spl_in(x));
    spl_plan *plan;
    assert_ok(spl_plan_create(g, machine, NULL, 0, &plan));
    char *text = plan_text(plan, format);
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
    spl_machine_destroy(machine);
    return text;
}

json_t *parsed(char *text)
{
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(root, "line %d: %s", error.line, error.text);
    free(text);
    return root;
}
