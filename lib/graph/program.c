#include "graph/program.h"

#include <inttypes.h>
#include <string.h>

enum { LABEL_NAME_BYTES = 120 };

const spli_program *spli_program_retain(const spli_program *program)
{
    atomic_fetch_add_explicit(&((spli_program *)program)->references, 1, memory_order_relaxed);
    return program;
}

void spli_program_release(const spli_program *program)
{
    spli_program *own = (spli_program *)program;
    /* Pairs with the acquire in spli_graph_open(): a graph writes only after the last reader has let go. */
    if (!own || atomic_fetch_sub_explicit(&own->references, 1, memory_order_acq_rel) != 1)
        return;
    free(own->buffers.at);
    free(own->tasks.at);
    free(own->works.at);
    free(own->uses.at);
    free(own->args.at);
    free(own->afters.at);
    free(own->text.at);
    free(own->values.at);
    free(own);
}

spli_program *spli_program_clone(const spli_program *program)
{
    spli_program *copy = spli_allocate_zeroed(1, sizeof *copy);
    if (!copy)
        return NULL;
    atomic_init(&copy->references, 1);
    copy->id = program->id;
    copy->runnable = program->runnable;
    copy->has_automatic = program->has_automatic;
    copy->has_sections = program->has_sections;
    if (spli_copy_array(copy->buffers, program->buffers) && spli_copy_array(copy->tasks, program->tasks) &&
        spli_copy_array(copy->works, program->works) && spli_copy_array(copy->uses, program->uses) &&
        spli_copy_array(copy->args, program->args) && spli_copy_array(copy->afters, program->afters) &&
        spli_copy_array(copy->text, program->text) && spli_copy_array(copy->values, program->values))
        return copy;
    spli_program_release(copy);
    return NULL;
}

size_t spli_name_length(const char *name)
{
    return name ? strnlen(name, SPLI_MAX_NAME_BYTES + 1) : 0;
}

static spli_label named_label(const char *noun, const char *name)
{
    size_t length = strnlen(name, LABEL_NAME_BYTES);
    while (length && ((unsigned char)name[length] & 0xc0) == 0x80) /* not within a character */
        length--;
    spli_label label;
    (void)snprintf(label.text, sizeof label.text, "%s '%.*s%s'", noun, (int)length, name, name[length] ? "..." : "");
    return label;
}

spli_label spli_task_label(const spli_program *program, uint32_t task)
{
    static const char *const kinds[] = {"h2d", "d2h", "d2d", "fill", "kernel", "call", "host", "section"};
    if (program->declared) {
        task = program->task_origins[task];
        program = program->declared;
    }
    const spli_task *declared = &program->tasks.at[task];
    if (declared->name != SPLI_NONE)
        return named_label("task", program->text.at + declared->name);
    spli_label label;
    (void)snprintf(label.text, sizeof label.text, "task %" PRIu32 " (%s)", task, kinds[declared->kind]);
    return label;
}

spli_label spli_buffer_label(const spli_program *program, uint32_t buffer)
{
    buffer = program->declared ? program->buffer_origins[buffer] : buffer;
    const uint32_t name = program->buffers.at[buffer].name;
    if (name != SPLI_NONE)
        return named_label("buffer", program->text.at + name);
    spli_label label;
    (void)snprintf(label.text, sizeof label.text, "buffer %" PRIu32, buffer);
    return label;
}
