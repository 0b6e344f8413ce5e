/* The command line of `streamplan`, as a request. */
#ifndef STREAMPLAN_CLI_ARGUMENTS_H
#define STREAMPLAN_CLI_ARGUMENTS_H

#include <stdbool.h>

#include <streamplan/streamplan.h>

enum { CLI_MOST_DEVICES = 8 };

typedef enum { CLI_PLAN, CLI_MACHINES, CLI_CALIBRATE, CLI_HELP, CLI_VERSION } cli_action;

typedef struct {
    cli_action action;
    const char *graph;   /* "-" is standard input */
    const char *machine; /* NULL: the default, or for CLI_MACHINES all of them */
    const char *output;  /* NULL: standard output */
    spl_format format;
    spl_options options;
    bool budgets; /* time against budget, in place of one plan */
    int devices[CLI_MOST_DEVICES];
    size_t device_count;
} cli_request;

/* False for a wrong call, which it has then explained on standard error. */
bool cli_read_arguments(int count, char **arguments, cli_request *request);

#endif
