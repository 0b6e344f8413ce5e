/* Calls that launch a CUDA Graph of the application's. The planner takes them for any other call. */
#ifndef SPLI_GRAPH_IMPORTED_H
#define SPLI_GRAPH_IMPORTED_H

#include "graph/program.h"

/* The first such task that uses the buffer, or SPLI_NONE. */
uint32_t spli_imported_user(const spli_program *program, uint32_t buffer);

#endif
