#include "checks.h"

void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s (the last error was: %s)\n", what, spl_error());
    abort();
}

void plan_and_print(const spl_graph *graph, const spl_machine *machine, size_t gpus)
{
    /* Few tiles and little memory keep the plans small, and so the fuzzer fast. */
    spl_options options = {.tiles = 3, .memory_bytes = 1 << 26, .gpus = gpus};
    spl_plan *plan;
    if (spl_plan_create(graph, machine, &options, sizeof options, &plan) != SPL_OK)
        return;
    FILE *sink = fopen("/dev/null", "w");
    for (int format = SPL_TEXT; format <= SPL_TRACE; format++)
        require(spl_plan_print(plan, (spl_format)format, sink) == SPL_OK, "a plan prints");
    fclose(sink);
    spl_plan_destroy(plan);
    options.flags = SPL_VERIFY;
    const spl_status status = spl_plan_create(graph, machine, &options, sizeof options, &plan);
    require(status == SPL_OK || status == SPL_LIMIT, "the verifier accepts the plan");
    spl_plan_destroy(plan);
}
