/* Any bytes, as a machine file. What loads must save, load again to the same, and serve for planning. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "checks.h"

static spl_machine *load(const void *data, size_t size)
{
    char path[64];
    spl_machine *machine = NULL;
    const int file = memfd_create("machine", 0);
    require(write(file, data, size) == (ssize_t)size, "write");
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    require(spl_machine_load(path, &machine) == SPL_OK || *spl_error(), "a refusal has a message");
    close(file);
    return machine;
}

static char *save(const spl_machine *machine)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    require(spl_machine_save(machine, file) == SPL_OK, "a loaded machine saves");
    fclose(file);
    return text;
}

static const spl_graph *fixture(void)
{
    static spl_graph *graph;
    if (!graph) {
        FILE *file = fopen("tests/files/v1/graph.json", "r");
        require(file && spl_graph_load(file, &graph) == SPL_OK, "the fixture loads");
        fclose(file);
    }
    return graph;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    spl_machine *machine = load(data, size);
    if (!machine)
        return 0;
    char *first = save(machine);
    spl_machine *again = load(first, strlen(first));
    require(again, "a saved machine loads");
    char *second = save(again);
    require(!strcmp(first, second), "a saved machine loads to the same");
    plan_and_print(fixture(), machine, 0);
    free(first);
    free(second);
    spl_machine_destroy(machine);
    spl_machine_destroy(again);
    return 0;
}
