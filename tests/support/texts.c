#include "support/texts.h"

#include <dirent.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

char *json_from(const char *text)
{
    char *json = strdup(text);
    ck_assert_ptr_nonnull(json);
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return json;
}

static FILE *file_with(const char *text)
{
    char *json = json_from(text);
    FILE *file = fdopen(memfd_create("text", 0), "w+");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_ge(fputs(json, file), 0);
    ck_assert_int_eq(fseek(file, 0, SEEK_SET), 0);
    free(json);
    return file;
}

spl_status try_graph(const char *text, spl_graph **graph)
{
    FILE *file = file_with(text);
    const spl_status status = spl_graph_load(file, graph);
    fclose(file);
    return status;
}

spl_status try_machine(const char *text, spl_machine **machine)
{
    char path[64];
    FILE *file = file_with(text);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    const spl_status status = spl_machine_load(path, machine);
    fclose(file);
    return status;
}

spl_graph *graph_from(const char *text)
{
    spl_graph *graph;
    assert_ok(try_graph(text, &graph));
    return graph;
}

spl_machine *machine_from(const char *text)
{
    spl_machine *machine;
    assert_ok(try_machine(text, &machine));
    return machine;
}

spl_plan *plan_from(const char *graph_text, spl_options options)
{
    spl_graph *graph = graph_from(graph_text);
    spl_machine *machine = machine_from(IDEAL_MACHINE);
    spl_plan *plan;
    assert_ok(spl_plan_create(graph, machine, &options, sizeof options, &plan));
    spl_graph_destroy(graph);
    spl_machine_destroy(machine);
    return plan;
}

static char *text_of(const spl_graph *graph, const spl_machine *machine, const spl_plan *plan, spl_format format)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    assert_ok(graph     ? spl_graph_save(graph, file)
              : machine ? spl_machine_save(machine, file)
                        : spl_plan_print(plan, format, file));
    fclose(file);
    return text;
}

char *graph_text(const spl_graph *graph)
{
    return text_of(graph, NULL, NULL, SPL_JSON);
}

char *machine_text(const spl_machine *machine)
{
    return text_of(NULL, machine, NULL, SPL_JSON);
}

char *plan_text(const spl_plan *plan, spl_format format)
{
    return text_of(NULL, NULL, plan, format);
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}

scratch_path scratch(const char *name)
{
    scratch_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", getenv("XDG_CACHE_HOME"), name);
    return path;
}

size_t scratch_entries(void)
{
    DIR *listing = opendir(scratch("").text);
    ck_assert_ptr_nonnull(listing);
    size_t count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2;
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_ge(fputs(text, file), 0);
    ck_assert_int_eq(fclose(file), 0);
}

char *read_file(const char *path)
{
    FILE *file = fopen(path, "r");
    ck_assert_msg(file, "cannot open %s", path);
    char *text = NULL;
    size_t size = 0;
    if (getdelim(&text, &size, '\0', file) < 0) {
        free(text);
        text = strdup("");
    }
    fclose(file);
    return text;
}

int run_program(const char *const *arguments, int input, int output, int errors)
{
    const int streams[] = {input, output, errors};
    posix_spawn_file_actions_t actions;
    ck_assert_int_eq(posix_spawn_file_actions_init(&actions), 0);
    for (int i = 0; i < 3; i++)
        if (streams[i] >= 0)
            ck_assert_int_eq(posix_spawn_file_actions_adddup2(&actions, streams[i], i), 0);
    pid_t child;
    int status;
    ck_assert_msg(!posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ),
                  "cannot start %s", arguments[0]);
    posix_spawn_file_actions_destroy(&actions);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
