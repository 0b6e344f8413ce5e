/* The streamplan command. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/terminal.h"

enum { EXIT_WRONG_CALL = 2 };

static const char help[] = "Usage: streamplan plan GRAPH [OPTION...]   schedule a graph file; needs no GPU\n"
                           "       streamplan machines [NAME]          list the built-in machines, or print one\n"
                           "       streamplan calibrate [--device N]   measure GPUs, and print them as a machine\n"
                           "\n"
                           "GRAPH is a JSON file, as spl_graph_save() writes it, or - for standard input.\n"
                           "\n"
                           "Options of plan:\n"
                           "  --machine NAME|FILE  what things cost: a built-in machine or a machine file\n"
                           "  --format FORMAT      text (default), summary, json, dot, svg or trace\n"
                           "  --order ORDER        best (default), declared or serial\n"
                           "  --effort EFFORT      quick (default) or thorough\n"
                           "  --memory SIZE        the most device memory to use, such as 500MB or 8GiB\n"
                           "  --budgets            show time against budget, up to --memory: text, json or svg\n"
                           "  --spill SIZE         the most pinned host memory for scratch that does not fit\n"
                           "  --depth N            how many launches may overlap; they share both of those\n"
                           "  --gpus N             plan for N such GPUs, each with that memory\n"
                           "  --streams N          the most streams for kernels\n"
                           "  --tiles N            cut each loop into N tiles (default: chosen by cost)\n"
                           "  --verify             check the plan with the independent verifier\n"
                           "\n"
                           "Other options:\n"
                           "  --device N[,N...]    the GPU to calibrate, or several\n"
                           "  -o, --output FILE    write to FILE, which is replaced only on success\n"
                           "  -h, --help           show this text\n"
                           "  --version            show the version\n"
                           "\n"
                           "Examples:\n"
                           "  streamplan plan graph.json\n"
                           "  streamplan plan graph.json --machine a100 --memory 8GiB --format summary\n"
                           "  streamplan plan graph.json --format svg -o plan.svg\n"
                           "  streamplan plan graph.json --budgets\n"
                           "  streamplan calibrate -o server.json                  # on the GPU server\n"
                           "  streamplan plan graph.json --machine server.json     # anywhere\n"
                           "\n"
                           "Exit status: 0 on success, 1 if the work failed, 2 for a wrong call.\n";

/* Each of these says what went wrong, and gives false. */
static bool succeeded(spl_status status)
{
    if (status != SPL_OK)
        cli_complain("%s", spl_error());
    return status == SPL_OK;
}

static bool succeeded_on(const char *file_name, spl_status status)
{
    if (status != SPL_OK)
        cli_complain("%s: %s", file_name, spl_error());
    return status == SPL_OK;
}

static bool flush_output(void)
{
    if (!fflush(stdout) && !ferror(stdout))
        return true;
    cli_complain("standard output: cannot write: %s", strerror(errno));
    return false;
}

static const char *input_name(const char *path)
{
    return strcmp(path, "-") ? path : "standard input";
}

static bool load_graph(const char *path, spl_graph **graph)
{
    FILE *file = strcmp(path, "-") ? fopen(path, "r") : stdin;
    if (!file) {
        cli_complain("%s: cannot open: %s", path, strerror(errno));
        return false;
    }
    const spl_status status = spl_graph_load(file, graph);
    if (file != stdin)
        (void)fclose(file);
    return succeeded_on(input_name(path), status);
}

static bool load_machine(const char *name, spl_machine **machine)
{
    return succeeded(spl_machine_load(name && !strcmp(name, "-") ? "/dev/stdin" : name, machine));
}

static bool save_machine(const spl_machine *machine, const char *path)
{
    return path ? succeeded(spl_machine_save_file(machine, path))
                : succeeded_on("standard output", spl_machine_save(machine, stdout));
}

static bool print_plan(const cli_request *request, const spl_graph *graph, const spl_machine *machine)
{
    spl_plan *plan = NULL;
    bool ok = succeeded_on(input_name(request->graph),
                           spl_plan_create(graph, machine, &request->options, sizeof request->options, &plan));
    if (ok && request->output)
        ok = succeeded(spl_plan_print_file(plan, request->format, request->output));
    else if (ok)
        ok = succeeded_on("standard output", spl_plan_print(plan, request->format, stdout));
    spl_plan_destroy(plan);
    return ok;
}

static bool print_budgets(const cli_request *request, const spl_graph *graph, const spl_machine *machine)
{
    const spl_options *options = &request->options;
    const spl_status status =
        request->output
            ? spl_budgets_print_file(graph, machine, options, sizeof *options, request->format, request->output)
            : spl_budgets_print(graph, machine, options, sizeof *options, request->format, stdout);
    if (status != SPL_IO)
        return succeeded_on(input_name(request->graph), status);
    return request->output ? succeeded(status) : succeeded_on("standard output", status);
}

static bool plan_graph(const cli_request *request)
{
    spl_machine *machine = NULL;
    spl_graph *graph = NULL;
    /* The graph is a file already, often in that very folder, which would grow with each look at it. */
    (void)unsetenv("STREAMPLAN_SAVE");
    const bool ok = load_machine(request->machine, &machine) && load_graph(request->graph, &graph) &&
                    (request->budgets ? print_budgets : print_plan)(request, graph, machine);
    spl_graph_destroy(graph);
    spl_machine_destroy(machine);
    return ok;
}

static bool list_machines(void)
{
    for (size_t i = 0; spl_machine_builtin(i); i++) {
        spl_machine *machine;
        if (!load_machine(spl_machine_builtin(i), &machine))
            return false;
        (void)printf("%-8s %s%s\n", spl_machine_name(machine), i ? "" : "(default) ", spl_machine_source(machine));
        spl_machine_destroy(machine);
    }
    return flush_output();
}

static bool print_machine(const cli_request *request)
{
    spl_machine *machine = NULL;
    const bool ok = load_machine(request->machine, &machine) && save_machine(machine, request->output);
    spl_machine_destroy(machine);
    return ok;
}

static bool calibrate(const cli_request *request)
{
    const spl_context_desc desc = {.devices = request->device_count ? request->devices : NULL,
                                   .device_count = request->device_count};
    spl_context *context;
    if (!succeeded(spl_context_create(&desc, sizeof desc, &context)))
        return false;
    const spl_status status = spl_calibrate(context, cli_show_progress, NULL);
    cli_show_progress(1, NULL);
    const bool ok = succeeded(status) && save_machine(spl_context_machine(context), request->output);
    spl_context_destroy(context);
    return ok;
}

static bool perform(const cli_request *request)
{
    switch (request->action) {
    case CLI_PLAN:
        return plan_graph(request);
    case CLI_MACHINES:
        return request->machine ? print_machine(request) : list_machines();
    case CLI_CALIBRATE:
        return calibrate(request);
    case CLI_HELP:
        (void)fputs(help, stdout);
        break;
    case CLI_VERSION:
        (void)printf("streamplan %s\n", spl_version());
        break;
    }
    return flush_output();
}

int main(int count, char **arguments)
{
    /* A closed pipe or a full quota is then a failed write, which is reported and cleaned up like any other. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    cli_request request;
    if (!cli_read_arguments(count, arguments, &request)) {
        (void)fputs("Run 'streamplan --help' for the commands, their options and examples.\n", stderr);
        return EXIT_WRONG_CALL;
    }
    return perform(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}
