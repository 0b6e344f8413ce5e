/* A layered model for the tests of kept data. A pass adds each layer's weights to the state, and both are kept. All
 * numbers are small and whole, so sums are exact. */
#ifndef TESTS_CUDA_MODEL_H
#define TESTS_CUDA_MODEL_H

#include "cuda/rig.h"

enum {
    LAYERS = 8,
    WIDTH = 256,
    LAYER_BYTES = WIDTH * sizeof(float),
    WEIGHT_BYTES = LAYERS * LAYER_BYTES,
    MODEL_BYTES = WEIGHT_BYTES + LAYER_BYTES,
    TIGHT_BYTES = 5 * LAYER_BYTES /* a budget in which a pass keeps some layers, and prefetches one */
};

typedef struct {
    float *weights, *state;
    spl_data *weight_data, *state_data;
    bool is_pinned;
    float gain[WIDTH];     /* what a pass should add */
    float expected[WIDTH]; /* after the passes that have been counted */
} model;

typedef enum {
    FORWARD,
    BACKWARD,
    THROUGH_SCRATCH /* each layer is first copied to scratch of its own, and those are added in reverse */
} pass_kind;

/* Plans with a link so slow that these small layers are worth streaming. A budget of 0 is none. */
spl_context *model_context(size_t budget_bytes);
/* Likewise for so many simulated devices, or a real one listed so many times. */
spl_context *model_context_of(int gpus, bool has_peers, size_t budget_bytes);
int64_t device_bytes_of(spl_context *context);

model *model_create(bool is_pinned);
/* Destroys the handles that are not NULL, and checks the state that they leave on the host. */
void model_destroy(model *m);
/* These three write the weights. The first says so; after the second, the host's are wrong until the third. */
void model_change_weights(model *m, int added);
void model_spoil_weights(model *m);
void model_repair_weights(model *m);

void model_add(spl_graph *graph, spl_region from, spl_region to, spl_gpu gpu); /* one layer */
/* Declares a pass that adds `weights` to `state`. */
void declare_pass(spl_graph *graph, spl_region weights, spl_region state, pass_kind kind);
spl_graph *model_graph(const model *m, pass_kind kind);
void model_count_pass(model *m);
/* These count a pass, and do not wait. */
void model_launch(model *m, spl_run *run);
spl_run *model_submit(model *m, spl_context *context, pass_kind kind);

bool model_is_home(const model *m); /* the host has the state that is expected */
void model_fetch_and_check(model *m);

#endif
