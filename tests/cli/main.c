/* Runs the built command, as a shell would. */
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/texts.h"

enum { MOST_ARGUMENTS = 24, MOST_TEXT = 3500 };

typedef struct {
    int status;
    char output[MOST_TEXT], errors[MOST_TEXT];
} outcome;

static void take_text(int descriptor, char *text)
{
    const ssize_t length = pread(descriptor, text, MOST_TEXT - 1, 0);
    ck_assert_int_ge(length, 0);
    text[length] = '\0';
    close(descriptor);
}

/* SCALE_GRAPH is on standard input. Standard output goes to `output`, or is kept if that is -1. */
static outcome run_to(int output, const char *const *words)
{
    char self[PATH_MAX] = {0};
    char command[PATH_MAX + 32];
    ck_assert_int_gt(readlink("/proc/self/exe", self, sizeof self - 1), 0);
    snprintf(command, sizeof command, "%s/../streamplan", dirname(self));
    const char *arguments[MOST_ARGUMENTS] = {command};
    for (size_t i = 0; words[i]; i++)
        arguments[i + 1] = words[i];

    const int streams[] = {memfd_create("input", 0), memfd_create("output", 0), memfd_create("errors", 0)};
    char *graph = json_from(SCALE_GRAPH);
    ck_assert_int_gt(pwrite(streams[0], graph, strlen(graph), 0), 0);
    free(graph);
    outcome result = {.status = run_program(arguments, streams[0], output < 0 ? streams[1] : output, streams[2])};
    close(streams[0]);
    take_text(streams[1], result.output);
    take_text(streams[2], result.errors);
    return result;
}

#define streamplan(...) run_to(-1, (const char *[]){__VA_ARGS__, NULL})

static void assert_prints(outcome result, const char *part)
{
    ck_assert_msg(!result.status && !*result.errors, "exit %d: %s", result.status, result.errors);
    assert_contains(result.output, part);
}

static void assert_fails(outcome result, int status, const char *part)
{
    ck_assert_int_eq(result.status, status);
    assert_contains(result.errors, part);
    ck_assert_str_eq(result.output, "");
}

START_TEST(help_version_and_machines_need_no_input)
{
    assert_prints(streamplan("--help"), "Examples:");
    assert_prints(streamplan("plan", "-h"), "Examples:");
    assert_prints(streamplan("help"), "Examples:");
    assert_prints(streamplan("--version"), spl_version());
    assert_prints(streamplan("machines"), "h200     (default) ");
    assert_prints(streamplan("machines", "a100"), "\"sms\": 108");
}
END_TEST

START_TEST(options_reach_the_planner)
{
    char *ideal = json_from(IDEAL_MACHINE);
    const scratch_path machine = scratch("ideal.json");
    write_file(machine.text, ideal);
    free(ideal);
    assert_prints(streamplan("plan", "-"), "Plan for h200");
    assert_prints(streamplan("--format=json", "plan", "--machine", machine.text, "--verify", "--", "-"),
                  "\"makespan_us\": 4084,");
    assert_prints(streamplan("plan", "tests/files/v1/graph.json", "--machine", "tests/files/v1/machine.json", "--tiles",
                             "4", "--order", "declared", "--effort", "thorough", "--streams", "2"),
                  "in 4 tiles");
    assert_prints(streamplan("plan", "-", "--format", "svg"), "<svg");
}
END_TEST

START_TEST(sizes_take_units)
{
    assert_prints(streamplan("plan", "-", "--memory", "8GiB"), "a budget of 8.59 GB");
    assert_prints(streamplan("plan", "-", "--memory", "1.5 gb"), "a budget of 1.5 GB");
    assert_prints(streamplan("plan", "-", "--memory", "9e6"), "a budget of 9 MB");
    const char *const wrong[] = {"8G", "0", "-1", "", "1e30", "0x100", "inf", "1,5GB"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_fails(streamplan("plan", "-", "--memory", wrong[i]), 2, "--memory must be a size");
}
END_TEST

START_TEST(a_wrong_call_exits_with_2)
{
    assert_fails(run_to(-1, (const char *[]){NULL}), 2, "a command is missing");
    assert_fails(streamplan("graph.json"), 2, "must be plan, machines, calibrate or help");
    assert_fails(streamplan("plan"), 2, "needs a graph file");
    assert_fails(streamplan("plan", "a", "b"), 2, "'b' is one argument too many");
    assert_fails(streamplan("plan", "-", "--fromat", "json"), 2, "unknown option '--fromat'");
    assert_fails(streamplan("plan", "-", "--format"), 2, "--format needs a value");
    assert_fails(streamplan("plan", "-", "--format", "\033[2J"), 2, "svg or trace, not '?[2J'");
    assert_fails(streamplan("plan", "-", "--format", "\x9b\xef\xbf\xbfé"), 2, "not '?\?\?\?é'");
    assert_fails(streamplan("plan", "-", "--tiles", "0"), 2, "from 1 up");
    assert_fails(streamplan("plan", "-", "--streams", "1.5"), 2, "whole number");
    assert_fails(streamplan("plan", "-", "--machine", "-"), 2, "cannot both");
    assert_fails(streamplan("plan", "-", "--device", "0"), 2, "plan does not take --device");
    assert_fails(streamplan("calibrate", "--device", "0,,1"), 2, "such as 0,1, not '0,,1'");
    assert_fails(streamplan("calibrate", "--device", "0,0,0,0,0,0,0,0,0"), 2, "up to 8 of them");
    assert_fails(streamplan("calibrate", "--tiles", "2"), 2, "calibrate does not take --tiles");
}
END_TEST

START_TEST(a_bad_file_or_an_impossible_plan_exits_with_1)
{
    const scratch_path graph = scratch("graph.json");
    assert_fails(streamplan("plan", graph.text), 1, "graph.json: cannot open");
    write_file(graph.text, "{\n  oops");
    assert_fails(streamplan("plan", graph.text), 1, "graph.json: line 2, column 6");
    assert_fails(streamplan("plan", "-", "--machine", "h20"), 1, "did you mean 'h200'?");
    assert_fails(streamplan("plan", "-", "--memory", "5MB"), 1, "task 'scale'");
}
END_TEST

START_TEST(output_replaces_a_file_only_on_success)
{
    const scratch_path path = scratch("plan.json");
    assert_prints(streamplan("plan", "-", "--format", "json", "-o", path.text), "");
    assert_fails(streamplan("plan", "-", "--memory", "1", "-o", path.text), 1, "standard input: ");
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    char *before = read_file(path.text);
    assert_contains(before, "\"steps\"");

    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, usual.rlim_max}), 0);
    const outcome cut =
        streamplan("plan", "tests/files/v1/graph.json", "--format", "json", "--tiles", "128", "-o", path.text);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_fails(cut, 1, "plan.json: cannot write: File too large");
    char *after = read_file(path.text);
    ck_assert_str_eq(after, before);
    ck_assert_uint_eq(scratch_entries(), 1);
    assert_prints(streamplan("plan", "-", "-o", "/dev/stdout"), "Plan for");
    free(before);
    free(after);
}
END_TEST

START_TEST(a_closed_pipe_is_an_error)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    close(ends[0]);
    assert_fails(run_to(ends[1], (const char *[]){"plan", "-", NULL}), 1, "standard output: cannot write: Broken pipe");
    assert_fails(run_to(ends[1], (const char *[]){"machines", NULL}), 1, "Broken pipe");
    close(ends[1]);
}
END_TEST

static bool has_colour_on_a_terminal(void)
{
    char text[MOST_TEXT] = {0};
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(master >= 0 && !grantpt(master) && !unlockpt(master));
    const int terminal = open(ptsname(master), O_WRONLY | O_NOCTTY);
    ck_assert_int_eq(run_to(terminal, (const char *[]){"plan", "-", "--format", "summary", NULL}).status, 0);
    ck_assert_int_gt(read(master, text, sizeof text - 1), 0);
    close(terminal);
    close(master);
    return strchr(text, '\033');
}

START_TEST(only_a_terminal_gets_colour)
{
    ck_assert(!setenv("TERM", "xterm", 1) && !unsetenv("NO_COLOR"));
    const outcome piped = streamplan("plan", "-");
    assert_lacks(piped.output, "\033");
    ck_assert(has_colour_on_a_terminal());
    ck_assert_int_eq(setenv("NO_COLOR", "1", 1), 0);
    ck_assert(!has_colour_on_a_terminal());
}
END_TEST

START_TEST(calibrate_writes_a_machine_that_plan_takes)
{
    const scratch_path machine = scratch("gpu.json");
    assert_prints(streamplan("calibrate", "-o", machine.text), "");
    assert_prints(streamplan("plan", "-", "--machine", machine.text), "measured");
    assert_fails(streamplan("calibrate", "--device", "999"), 1, "999");
}
END_TEST

/* Runs the one command that the current folder holds, with STREAMPLAN_SAVE still set, and empties the folder. */
static void assert_saved_command_gives_saved_plan(const char *expected_options)
{
    glob_t saved;
    ck_assert_int_eq(glob("*", 0, NULL, &saved), 0);
    ck_assert_uint_eq(saved.gl_pathc, 4);
    char *command = read_file(saved.gl_pathv[0]);
    char *plan = read_file(saved.gl_pathv[3]);
    assert_contains(command, expected_options);

    const char *words[MOST_ARGUMENTS] = {"--format=json", "--output=again"};
    size_t count = 2;
    char *rest = NULL;
    ck_assert_str_eq(strtok_r(command, " ", &rest), "streamplan");
    while ((words[count] = strtok_r(NULL, " \n", &rest)))
        count++;
    assert_prints(run_to(-1, words), "");
    char *again = read_file("again");
    ck_assert(!strcmp(again, plan));
    ck_assert_int_eq(unlink("again"), 0);

    for (size_t f = 0; f < saved.gl_pathc; f++)
        ck_assert_int_eq(unlink(saved.gl_pathv[f]), 0);
    globfree(&saved);
    ck_assert_int_eq(glob("*", 0, NULL, &saved), GLOB_NOMATCH);
    free(again);
    free(plan);
    free(command);
}

START_TEST(a_dry_run_saves_a_command_that_gives_the_same_plan_and_saves_nothing)
{
    spl_graph *graph = graph_from(SCALE_GRAPH);
    spl_graph *measured_graph = NULL;
    spl_machine *measured = NULL;
    FILE *file = fopen("tests/files/v1/graph.json", "re");
    assert_ok(spl_graph_load(file, &measured_graph));
    ck_assert_int_eq(fclose(file), 0);
    assert_ok(spl_machine_load("tests/files/v1/machine.json", &measured));
    const scratch_path folder = scratch("saved");
    ck_assert_int_eq(setenv("STREAMPLAN_SAVE", folder.text, 1), 0);

    file = fopen("/dev/null", "we");
    assert_ok(spl_dry_run(graph, file));
    ck_assert_int_eq(fclose(file), 0);
    const int start = open(".", O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(chdir(folder.text), 0);
    assert_saved_command_gives_saved_plan(".machine.json\n");

    const spl_options options = {.memory_bytes = 1 << 30, .streams = 2, .tiles = 4, .depth = 2, .spill_bytes = 4096};
    spl_plan *plan = NULL;
    assert_ok(spl_plan_create(measured_graph, measured, &options, sizeof options, &plan));
    assert_saved_command_gives_saved_plan(" --memory 1073741824 --spill 4096 --depth 2 --streams 2 --tiles 4\n");
    spl_plan_destroy(plan);
    ck_assert(!fchdir(start) && !close(start) && !rmdir(folder.text));

    ck_assert_int_eq(setenv("STREAMPLAN_SAVE", "/dev/null/folder", 1), 0);
    ck_assert_int_eq(spl_plan_create(graph, NULL, NULL, 0, &plan), SPL_IO);
    ck_assert_int_eq(unsetenv("STREAMPLAN_SAVE"), 0);
    assert_contains(spl_error(), "STREAMPLAN_SAVE: cannot create /dev/null/folder");
    ck_assert_ptr_null(plan);
    spl_machine_destroy(measured);
    spl_graph_destroy(measured_graph);
    spl_graph_destroy(graph);
}
END_TEST

START_TEST(a_saved_command_gives_the_same_kept_and_spilled_data)
{
    const char *const paths[] = {"samples/kept.json", "samples/training.json"};
    const scratch_path folder = scratch("saved");
    ck_assert_int_eq(setenv("STREAMPLAN_SAVE", folder.text, 1), 0);
    const int start = open(".", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < 2; i++) {
        char *text = read_file(paths[i]);
        spl_graph *graph = graph_from(text);
        const spl_options options = {.memory_bytes = 700000000, .depth = 2, .spill_bytes = 600000000};
        spl_plan *plan = NULL;
        assert_ok(spl_plan_create(graph, NULL, &options, sizeof options, &plan));
        char *summary = plan_text(plan, SPL_SUMMARY);
        assert_contains(summary, i ? "\nSpilled" : "for 2 launches, of a budget of 700 MB");
        assert_contains(summary, i ? "scratch may spill" : "in this budget");
        ck_assert_int_eq(chdir(folder.text), 0);
        assert_saved_command_gives_saved_plan(" --memory 700000000 --spill 600000000 --depth 2\n");
        ck_assert_int_eq(fchdir(start), 0);
        spl_plan_destroy(plan);
        spl_graph_destroy(graph);
        free(summary);
        free(text);
    }
    ck_assert(!unsetenv("STREAMPLAN_SAVE") && !close(start) && !rmdir(folder.text));
}
END_TEST

START_TEST(budgets_gives_a_table_json_or_a_picture)
{
    const scratch_path picture = scratch("budgets.svg");
    assert_prints(streamplan("plan", "samples/layers.json", "--budgets"),
                  "The least budget that fits is about 101 MB.");
    assert_prints(streamplan("plan", "-", "--budgets", "--format", "json"), "\"memory_bytes\": 8000000,");
    assert_prints(streamplan("plan", "-", "--budgets", "--format", "svg", "-o", picture.text), "");
    ck_assert_int_eq(access(picture.text, R_OK), 0);
    assert_fails(streamplan("plan", "-", "--budgets", "--format", "dot"), 2, "must be text, json or svg, not 'dot'");
    assert_fails(streamplan("plan", "-", "--budgets", "--memory", "1kB"), 1, "standard input: task 'scale' needs");
    assert_fails(streamplan("plan", "-", "--budgets", "-o", "/dev/null/x"), 1, "streamplan: /dev/null/x");
    assert_fails(streamplan("machines", "--budgets"), 2, "machines does not take --budgets");
}
END_TEST

START_TEST(overlapping_launches_share_the_budget)
{
    assert_prints(streamplan("plan", "-", "--depth", "2", "--memory", "16MB", "--spill", "1GB"), "a budget of 8 MB");
    assert_fails(streamplan("plan", "-", "--depth", "3", "--memory", "16MB"), 1, "needs");
    assert_fails(streamplan("plan", "-", "--spill", "much"), 2, "--spill must be a size above zero");
}
END_TEST

SUITE(a_saved_command_gives_the_same_kept_and_spilled_data, budgets_gives_a_table_json_or_a_picture,
      overlapping_launches_share_the_budget, help_version_and_machines_need_no_input, options_reach_the_planner,
      sizes_take_units, a_wrong_call_exits_with_2, a_bad_file_or_an_impossible_plan_exits_with_1,
      output_replaces_a_file_only_on_success, a_closed_pipe_is_an_error, only_a_terminal_gets_colour,
      calibrate_writes_a_machine_that_plan_takes, a_dry_run_saves_a_command_that_gives_the_same_plan_and_saves_nothing)
