#include "files/names.h"

#include <jansson.h>
#include <string.h>

#include "base/error.h"
#include "files/output.h"

const char *const spli_task_kind_names[] = {"h2d", "d2h", "d2d", "fill", "kernel", "call", "host", "section", NULL};
const char *const spli_mode_names[] = {"in", "out", "inout", "accum", NULL};
const char *const spli_axis_names[] = {"bytes", "rows", "planes", NULL};
const char *const spli_host_kind_names[] = {"none", "unknown", "pinned", "pageable", "direct", NULL};

static const size_t UNNAMED = SIZE_MAX;

/* Gives the buffer that name, unless it is taken. False when memory runs out. */
static bool offer(spli_names *names, json_t *taken, size_t buffer, char *name)
{
    spli_mend_utf8(name);
    if (json_object_get(taken, name))
        return true;
    const size_t size = strlen(name) + 1;
    if (!spli_reserve(&names->text, size) || json_object_set_new_nocheck(taken, name, json_null()))
        return false;
    memcpy(names->text.at + names->text.count, name, size);
    names->starts[buffer] = names->text.count;
    names->text.count += size;
    return true;
}

static const char *given_name(const spli_program *program, size_t buffer)
{
    const uint32_t name = program->buffers.at[buffer].name;
    return name == SPLI_NONE ? "" : program->text.at + name;
}

spl_status spli_name_buffers(const spli_program *program, spli_names *names)
{
    char name[SPLI_MAX_NAME_BYTES + 1];
    *names = (spli_names){.starts = spli_allocate(program->buffers.count, sizeof *names->starts)};
    json_t *taken = json_object();
    bool ok = taken && names->starts;
    for (size_t b = 0; ok && b < program->buffers.count; b++) {
        names->starts[b] = UNNAMED;
        (void)snprintf(name, sizeof name, "%s", given_name(program, b));
        ok = !*name || offer(names, taken, b, name);
    }
    for (size_t b = 0; ok && b < program->buffers.count; b++) {
        const char *stem = *given_name(program, b) ? given_name(program, b) : "buffer";
        for (unsigned tries = 0; ok && names->starts[b] == UNNAMED; tries++) {
            const int length = snprintf(name, sizeof name, "%.*s#%zu", SPLI_MAX_NAME_BYTES - 32, stem, b);
            if (tries)
                (void)snprintf(name + length, sizeof name - (size_t)length, ".%u", tries);
            ok = offer(names, taken, b, name);
        }
    }
    json_decref(taken);
    return ok ? SPL_OK : spli_no_memory();
}

void spli_names_free(spli_names *names)
{
    free(names->starts);
    free(names->text.at);
}
