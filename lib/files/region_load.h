/* The regions of a graph file. */
#ifndef SPLI_FILES_REGION_LOAD_H
#define SPLI_FILES_REGION_LOAD_H

#include "files/fields.h"
#include "graph/program.h"

/* `buffers` maps each buffer's name to its index. `position` is -1 unless the region has that key.
 * Whether the region lies within its buffer is left to the graph. */
spl_status spli_load_region(const json_t *value, const spli_program *program, const json_t *buffers, spli_use *use,
                            int64_t *position);

#endif
