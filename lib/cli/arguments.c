#include "cli/arguments.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/terminal.h"

enum {
    OPERAND = 1,
    MACHINE = 256,
    FORMAT,
    ORDER,
    EFFORT,
    MEMORY,
    SPILL,
    BUDGETS,
    DEPTH,
    GPUS,
    STREAMS,
    TILES,
    VERIFY,
    DEVICE,
    VERSION
};

static const char *const commands[] = {"plan", "machines", "calibrate", "help", NULL};
static const char *const formats[] = {"text", "summary", "json", "dot", "svg", "trace", NULL};
static const char *const orders[] = {"best", "declared", "serial", NULL};
static const char *const efforts[] = {"quick", "thorough", NULL};

static const struct option options[] = {{"machine", required_argument, NULL, MACHINE},
                                        {"format", required_argument, NULL, FORMAT},
                                        {"order", required_argument, NULL, ORDER},
                                        {"effort", required_argument, NULL, EFFORT},
                                        {"memory", required_argument, NULL, MEMORY},
                                        {"spill", required_argument, NULL, SPILL},
                                        {"budgets", no_argument, NULL, BUDGETS},
                                        {"depth", required_argument, NULL, DEPTH},
                                        {"streams", required_argument, NULL, STREAMS},
                                        {"tiles", required_argument, NULL, TILES},
                                        {"verify", no_argument, NULL, VERIFY},
                                        {"device", required_argument, NULL, DEVICE},
                                        {"output", required_argument, NULL, 'o'},
                                        {"help", no_argument, NULL, 'h'},
                                        {"version", no_argument, NULL, VERSION},
                                        {"gpus", required_argument, NULL, GPUS},
                                        {0}};

static bool read_choice(const char *what, const char *word, const char *const *words, size_t *index)
{
    char list[128] = "";
    for (size_t i = 0; words[i]; i++) {
        if (!strcmp(word, words[i])) {
            *index = i;
            return true;
        }
        const size_t length = strlen(list);
        (void)snprintf(list + length, sizeof list - length, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
    }
    cli_complain("%s must be %s, not '%s'", what, list, word);
    return false;
}

/* A decimal number such as 12, 1.5 or 4e6, and what follows it. Negative if there is none. */
static long double leading_number(const char *text, const char **rest)
{
    char *end;
    const long double number = strtold(text, &end);
    *rest = end;
    return end > text && end <= text + strspn(text, "0123456789.eE+") ? number : -1;
}

static bool read_count(const char *option, const char *text, size_t least, size_t *count)
{
    const char *rest;
    const long double number = leading_number(text, &rest);
    if (*rest || number < least || number >= 0x1p63L || number != (size_t)number) {
        cli_complain("%s must be a whole number from %zu up, not '%s'", option, least, text);
        return false;
    }
    *count = (size_t)number;
    return true;
}

static bool read_size(const char *option, const char *text, size_t *bytes)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},      {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                 {"TB", 1e12}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    const char *unit;
    const long double number = leading_number(text, &unit);
    unit += *unit == ' ';
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        const long double size = number * units[i].bytes + 0.01L; /* 4.1 kB is 4100, however 4.1 was rounded */
        if (!strcasecmp(unit, units[i].name) && size >= 1 && size < 0x1p63L) {
            *bytes = (size_t)size;
            return true;
        }
    }
    cli_complain("%s must be a size above zero, such as 4096, 500MB (powers of 1000) or 8GiB (of 1024), not '%s'",
                 option, text);
    return false;
}

/* Such as "0" or "0,1,2". */
static bool read_devices(const char *text, cli_request *request)
{
    const char *rest = text;
    for (request->device_count = 0; request->device_count < CLI_MOST_DEVICES; rest++) {
        const long double number = leading_number(rest, &rest);
        if (number < 0 || number > INT_MAX || number != (int)number || (*rest && *rest != ','))
            break;
        request->devices[request->device_count++] = (int)number;
        if (!*rest)
            return true;
    }
    cli_complain("--device must be a whole number from 0 up, or up to %d of them such as 0,1, not '%s'",
                 CLI_MOST_DEVICES, text);
    return false;
}

static bool read_option(int code, const char *value, cli_request *request)
{
    size_t format = request->format;
    bool ok = true;
    switch (code) {
    case MACHINE:
        request->machine = value;
        break;
    case FORMAT:
        ok = read_choice("--format", value, formats, &format);
        request->format = (spl_format)format;
        break;
    case ORDER:
        return read_choice("--order", value, orders, &request->options.order);
    case EFFORT:
        return read_choice("--effort", value, efforts, &request->options.effort);
    case MEMORY:
        return read_size("--memory", value, &request->options.memory_bytes);
    case SPILL:
        return read_size("--spill", value, &request->options.spill_bytes);
    case BUDGETS:
        request->budgets = true;
        break;
    case DEPTH:
        return read_count("--depth", value, 1, &request->options.depth);
    case GPUS:
        return read_count("--gpus", value, 1, &request->options.gpus);
    case STREAMS:
        return read_count("--streams", value, 1, &request->options.streams);
    case TILES:
        return read_count("--tiles", value, 1, &request->options.tiles);
    case DEVICE:
        return read_devices(value, request);
    case VERIFY:
        request->options.flags |= SPL_VERIFY;
        break;
    case 'o':
        request->output = strcmp(value, "-") ? value : NULL;
        break;
    }
    return ok;
}

/* What was given beside the options' values. */
typedef struct {
    const char *operands[3];
    size_t operand_count;
    const char *plan_option, *calibrate_option; /* the last that only this command takes */
} call;

static void add_operand(call *given, const char *operand)
{
    if (given->operand_count < sizeof given->operands / sizeof *given->operands)
        given->operands[given->operand_count++] = operand;
}

static bool read_command(const call *given, cli_request *request)
{
    size_t action;
    if (!given->operand_count) {
        cli_complain("a command is missing: plan, machines or calibrate");
        return false;
    }
    if (!read_choice("the command", given->operands[0], commands, &action))
        return false;
    request->action = (cli_action)action;
    const char *foreign = action != CLI_PLAN ? given->plan_option : NULL;
    if (action != CLI_CALIBRATE && given->calibrate_option)
        foreign = given->calibrate_option;
    const size_t most_operands = action == CLI_CALIBRATE ? 1 : 2;
    if (action == CLI_PLAN)
        request->graph = given->operands[1];
    else
        request->machine = given->operands[1];

    if (foreign)
        cli_complain("%s does not take --%s", commands[action], foreign);
    else if (given->operand_count > most_operands)
        cli_complain("'%s' is one argument too many for %s", given->operands[most_operands], commands[action]);
    else if (action == CLI_PLAN && !request->graph)
        cli_complain("plan needs a graph file, or - for standard input");
    else if (action == CLI_PLAN && request->machine && !strcmp(request->machine, "-") && !strcmp(request->graph, "-"))
        cli_complain("the graph and the machine cannot both come from standard input");
    else if (request->budgets && (request->format == SPL_DOT || request->format == SPL_TRACE))
        cli_complain("with --budgets, --format must be text, json or svg, not '%s'", formats[request->format]);
    else if (action == CLI_MACHINES && request->output && !request->machine)
        cli_complain("machines takes -o only with the name of the machine to save");
    else
        return true;
    return false;
}

bool cli_read_arguments(int count, char **arguments, cli_request *request)
{
    call given = {0};
    *request = (cli_request){.format = SPL_TEXT};
    for (;;) {
        const char *word = arguments[optind];
        int index = 0;
        const int code = getopt_long(count, arguments, "-:o:h", options, &index);
        if (code == -1)
            break;
        if (code == 'h' || code == VERSION) {
            request->action = code == 'h' ? CLI_HELP : CLI_VERSION;
            return true;
        }
        if (code == '?' || code == ':') {
            cli_complain(code == '?' ? "unknown option '%s'" : "%s needs a value", word);
            return false;
        }
        if (code == OPERAND)
            add_operand(&given, optarg);
        else if (!read_option(code, optarg, request))
            return false;
        else if (code != 'o')
            *(code == DEVICE ? &given.calibrate_option : &given.plan_option) = options[index].name;
    }
    while (optind < count)
        add_operand(&given, arguments[optind++]);
    return read_command(&given, request);
}
