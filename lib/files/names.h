/* What files and plans call buffers and kinds of task. */
#ifndef SPLI_FILES_NAMES_H
#define SPLI_FILES_NAMES_H

#include "graph/program.h"

/* Each ends with NULL, and is indexed by the enumeration of the same name. */
extern const char *const spli_task_kind_names[];
extern const char *const spli_mode_names[];
extern const char *const spli_axis_names[];
extern const char *const spli_host_kind_names[];

/* A different name for every buffer. Of those that share a name the first keeps it; the others, and buffers without
 * one, get their index: "x#3", "buffer#4". */
typedef struct {
    size_t *starts;
    SPLI_ARRAY(char) text;
} spli_names;

spl_status spli_name_buffers(const spli_program *program, spli_names *names); /* free them also after a failure */
void spli_names_free(spli_names *names);

static inline const char *spli_name(const spli_names *names, uint32_t buffer)
{
    return names->text.at + names->starts[buffer];
}

#endif
