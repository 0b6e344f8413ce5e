/* A run's own copies of the application's CUDA Graphs that are its tasks. These need the GPU current. */
#ifndef SPLI_CUDA_STEPS_IMPORTS_H
#define SPLI_CUDA_STEPS_IMPORTS_H

#include "cuda/device/driver.h"
#include "graph/program.h"

typedef struct {
    CUgraphExec instance; /* for a launch that issues its steps */
    CUgraph clone;        /* for a child node. NULL if it allocates or has conditional nodes, and so can be none */
} spli_import;

/* Gives an item for each work, or NULL if none is imported. Free them after a failure too. */
spl_status spli_imports_load(const spli_program *program, spli_import **imports);
void spli_imports_free(const spli_program *program, spli_import *imports);

#endif
