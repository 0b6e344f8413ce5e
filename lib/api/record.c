#include "api/record.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/graph_file.h"
#include "files/save.h"

static spl_status write_graph(const void *subject, FILE *file)
{
    const spl_run *run = subject;
    return spli_program_save(run->program, run->host_kinds, file);
}

/* As the plan saw it, with its budget, and with the costs that the context has learned. */
static spl_status write_machine(const void *subject, FILE *file)
{
    const spl_run *run = subject;
    spl_machine machine = run->script->plan->machine;
    pthread_mutex_lock(&run->context->machine_lock);
    machine.learned = run->context->machine->learned;
    const spl_status status = spl_machine_save(&machine, file);
    pthread_mutex_unlock(&run->context->machine_lock);
    return status;
}

static spl_status write_plan(const void *subject, FILE *file)
{
    const spl_run *run = subject;
    return spl_plan_print(run->script->plan, SPL_JSON, file);
}

spl_status spli_record_run(const spl_run *run)
{
    static const struct {
        const char *name;
        spli_writer *write;
    } files[] = {{"graph", write_graph}, {"machine", write_machine}, {"plan", write_plan}};
    static atomic_uint saved;
    const char *folder = secure_getenv("STREAMPLAN_SAVE");
    if (!folder || !*folder)
        return SPL_OK;
    const unsigned number = ++saved;
    spl_status status = SPL_OK;
    if (mkdir(folder, S_IRWXU | S_IRWXG | S_IRWXO) && errno != EEXIST)
        status = spli_fail(SPL_IO, "cannot create %s: %s", folder, strerror(errno));
    for (size_t f = 0; status == SPL_OK && f < sizeof files / sizeof *files; f++) {
        char path[PATH_MAX];
        const int length =
            snprintf(path, sizeof path, "%s/%d-%04u.%s.json", folder, (int)getpid(), number, files[f].name);
        if (length < (int)sizeof path)
            status = spli_save_file(path, files[f].write, run);
        else
            status = spli_fail(SPL_IO, "the folder's name is too long");
    }
    if (status != SPL_OK)
        spli_error_set(status, 0, "STREAMPLAN_SAVE: %s; name a folder that can be written, or unset it", spl_error());
    return status;
}
