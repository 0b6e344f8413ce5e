#include "report/save_plan.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "files/graph_save.h"
#include "files/save.h"
#include "machine/estimate.h"
#include "report/report.h"

typedef struct {
    const spl_plan *plan;
    const spli_program *program; /* with `machine`, it gives the costs that the plan had */
    const spl_machine *machine;
    const uint8_t *host_kinds; /* NULL: as declared */
    char stem[32];             /* of the files' names */
} record;

static spl_status write_graph(const void *subject, FILE *file)
{
    const record *saved = subject;
    return spli_program_save(saved->program, saved->host_kinds, file);
}

static spl_status write_machine(const void *subject, FILE *file)
{
    return spl_machine_save(((const record *)subject)->machine, file);
}

static spl_status write_plan(const void *subject, FILE *file)
{
    const record *saved = subject;
    return spli_report(saved->plan, saved->host_kinds, NULL, SPL_JSON, file);
}

static spl_status write_command(const void *subject, FILE *file)
{
    static const char *const orders[] = {"", " --order declared", " --order serial"};
    const record *saved = subject;
    const spl_options *options = &saved->plan->options;
    (void)fprintf(file, "streamplan plan %s.graph.json --machine %s.machine.json%s%s", saved->stem, saved->stem,
                  orders[options->order], options->effort == SPL_THOROUGH ? " --effort thorough" : "");
    if (options->memory_bytes)
        (void)fprintf(file, " --memory %zu", options->memory_bytes);
    if (options->spill_bytes)
        (void)fprintf(file, " --spill %zu", options->spill_bytes);
    if (options->depth > 1)
        (void)fprintf(file, " --depth %zu", options->depth);
    if (options->streams)
        (void)fprintf(file, " --streams %zu", options->streams);
    if (options->tiles)
        (void)fprintf(file, " --tiles %zu", options->tiles);
    if (options->gpus)
        (void)fprintf(file, " --gpus %zu", options->gpus);
    if (fputc('\n', file) == EOF || fflush(file) || ferror(file))
        return spli_fail(SPL_IO, "cannot write: %s", strerror(errno));
    return SPL_OK;
}

static spl_status write_files(const char *folder, const record *saved)
{
    static const struct {
        const char *ending;
        spli_writer *write;
    } files[] = {{"graph.json", write_graph},
                 {"machine.json", write_machine},
                 {"plan.json", write_plan},
                 {"command.txt", write_command}};
    if (mkdir(folder, S_IRWXU | S_IRWXG | S_IRWXO) && errno != EEXIST)
        return spli_fail(SPL_IO, "cannot create %s: %s", folder, strerror(errno));
    spl_status status = SPL_OK;
    for (size_t f = 0; status == SPL_OK && f < sizeof files / sizeof *files; f++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s.%s", folder, saved->stem, files[f].ending) >= (int)sizeof path)
            return spli_fail(SPL_IO, "the folder's name is too long");
        status = spli_save_file(path, files[f].write, saved);
    }
    return status;
}

static spl_status save(const char *folder, record saved)
{
    static atomic_uint count;
    (void)snprintf(saved.stem, sizeof saved.stem, "%d-%04u", (int)getpid(), ++count);
    const spl_status status = write_files(folder, &saved);
    if (status == SPL_IO)
        spli_error_set(status, 0, "STREAMPLAN_SAVE: %s; name a folder that can be written, or unset it", spl_error());
    return status;
}

static const char *folder_to_save_in(void)
{
    const char *folder = secure_getenv("STREAMPLAN_SAVE");
    return folder && *folder ? folder : NULL;
}

bool spli_saves_plans(void)
{
    return folder_to_save_in() != NULL;
}

spl_status spli_save_plan(const spl_plan *plan, const spl_machine *machine)
{
    const char *folder = folder_to_save_in();
    return folder ? save(folder, (record){.plan = plan, .program = plan->program, .machine = machine}) : SPL_OK;
}

static bool is_estimated_as(const spl_machine *machine, const spli_program *program, uint32_t task, spli_cost cost)
{
    const spli_cost estimate = spli_estimate(machine, program, task, 0);
    return estimate.ns == cost.ns && estimate.width == cost.width;
}

/* A run knows what no machine does: a kernel's occupancy, and the time of a task that differs from its equals.
 * The task then states that as its own cost. */
static void state_cost(const spli_cost *costs, const spl_machine *machine, spli_program *program, uint32_t task)
{
    const uint32_t index = program->tasks.at[task].work;
    if (index == SPLI_NONE || is_estimated_as(machine, program, task, costs[index]))
        return;
    const spli_cost cost = costs[index];
    spli_work *work = &program->works.at[index];
    work->sms = (double)cost.width / (double)machine->threads_per_sm;
    if (is_estimated_as(machine, program, task, cost))
        return;
    work->cost_us = (double)cost.ns / 1000;
    work->identity = ~work->identity; /* or the machine's cost for its equals would win */
}

/* The copy shares all but its works with the original. The caller frees those. */
static spl_status copy_with_own_works(const spli_program *program, spli_program *copy)
{
    *copy = (spli_program){.buffers = program->buffers,
                           .tasks = program->tasks,
                           .works = program->works,
                           .uses = program->uses,
                           .args = program->args,
                           .afters = program->afters,
                           .text = program->text,
                           .values = program->values};
    copy->works.at = spli_allocate(program->works.count, sizeof(spli_work));
    if (!copy->works.at)
        return SPL_NO_MEMORY;
    for (size_t w = 0; w < program->works.count; w++)
        copy->works.at[w] = program->works.at[w];
    return SPL_OK;
}

spl_status spli_save_run_plan(const spl_plan *plan, const spl_machine *machine, const spli_cost *costs,
                              const uint8_t *host_kinds)
{
    const char *folder = folder_to_save_in();
    if (!folder)
        return SPL_OK;
    spli_program program;
    spl_status status = copy_with_own_works(plan->program, &program);
    if (status == SPL_OK) {
        for (uint32_t t = 0; t < program.tasks.count; t++)
            state_cost(costs, machine, &program, t);
        status =
            save(folder, (record){.plan = plan, .program = &program, .machine = machine, .host_kinds = host_kinds});
    }
    free(program.works.at);
    return status;
}
