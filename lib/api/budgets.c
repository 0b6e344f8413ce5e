/* Time against budget, without a GPU. */
#include "base/descriptor.h"
#include "files/save.h"
#include "graph/graph.h"
#include "report/curve.h"

typedef struct {
    const spl_graph *graph;
    const spl_machine *machine;
    const spl_options *options;
    size_t options_size;
    spl_format format;
} printing;

static spl_status write_curve(const void *subject, FILE *file)
{
    const printing *job = subject;
    return spl_budgets_print(job->graph, job->machine, job->options, job->options_size, job->format, file);
}

spl_status spl_budgets_print(const spl_graph *graph, const spl_machine *machine, const spl_options *options,
                             size_t options_size, spl_format format, FILE *file)
{
    spli_request request = {.machine = machine ? machine : spli_builtin_machine(NULL)};
    spl_status status = spli_check_curve_format(format);
    if (status == SPL_OK)
        status = spli_read_descriptor(&request.options, sizeof request.options, options, options_size, "spl_options");
    if (status == SPL_OK)
        status = spli_graph_program(graph, &request.program);
    if (status != SPL_OK)
        return status;
    spl_machine *copy = NULL;
    spli_budget_curve curve;
    status = spli_machine_hold_still(&request.machine, &copy);
    if (status == SPL_OK)
        status = spli_trace_budgets(&request, &curve);
    if (status == SPL_OK)
        status = spli_print_curve(&curve, format, file);
    spli_program_release(request.program);
    spl_machine_destroy(copy);
    return status;
}

spl_status spl_budgets_print_file(const spl_graph *graph, const spl_machine *machine, const spl_options *options,
                                  size_t options_size, spl_format format, const char *path)
{
    return spli_save_file(path, write_curve, &(printing){graph, machine, options, options_size, format});
}
