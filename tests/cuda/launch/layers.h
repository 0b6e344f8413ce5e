/* A model for the tests of sections, whose work on each layer is to copy the weights that it finds. */
#ifndef TESTS_CUDA_LAUNCH_LAYERS_H
#define TESTS_CUDA_LAUNCH_LAYERS_H

#include "cuda/rig.h"

enum { LAYERS = 8, WIDTH = 1024, LAYER_BYTES = WIDTH * sizeof(int) };

typedef struct {
    spl_context *context;
    CUstream stream;
    int *weights; /* pinned; they count up from 0 */
    int *seen;    /* on the device: what each layer's section found */
    spl_data *data;
    spl_graph *graph;
    spl_region all;
    spl_task sections[LAYERS];
    spl_run *run;
} layers;

/* Takes the context over. The graph has the weights as kept data, and no task yet. */
layers layers_create(spl_context *context);
spl_region layers_weights(const layers *model, int layer);
/* Declares a section that reads each layer, and prepares the graph with room for so many. */
layers layers_prepare(spl_context *context, int room);
/* Enqueues a copy of the layer at `address` to `seen`. */
void layers_use(const layers *model, int layer, const void *address);
/* Enters its section, uses it, and leaves. */
void layers_visit(const layers *model, int layer);
/* Checks that these layers have been seen right, and forgets that. */
void layers_expect(const layers *model, int first, int end);
void layers_destroy(layers *model);

#endif
