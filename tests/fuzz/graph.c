/* Any bytes, as a graph file. What loads must save, load again to the same, and plan or be refused. */
#include <string.h>

#include "checks.h"

static spl_graph *load(const void *data, size_t size)
{
    spl_graph *graph = NULL;
    FILE *file = fmemopen((void *)data, size, "r");
    require(file, "fmemopen");
    require(spl_graph_load(file, &graph) == SPL_OK || *spl_error(), "a refusal has a message");
    fclose(file);
    return graph;
}

static char *save(const spl_graph *graph)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    require(spl_graph_save(graph, file) == SPL_OK, "a loaded graph saves");
    fclose(file);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spl_graph *graph = load(data, size);
    if (!graph)
        return 0;
    char *first = save(graph);
    spl_graph *again = load(first, strlen(first));
    require(again, "a saved graph loads");
    char *second = save(again);
    require(!strcmp(first, second), "a saved graph loads to the same");
    spl_machine *machine;
    /* The L4 has no peer link. Most graphs that name no GPU get one, which is quicker. */
    const bool has_gpus = strstr(first, "\"gpu\"") || size % 8 == 0;
    require(spl_machine_load(has_gpus && size % 3 == 0 ? "l4" : NULL, &machine) == SPL_OK, "the machine loads");
    plan_and_print(graph, machine, has_gpus ? 3 : 1);
    spl_machine_destroy(machine);
    free(first);
    free(second);
    spl_graph_destroy(graph);
    spl_graph_destroy(again);
    return 0;
}
