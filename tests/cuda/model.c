#include "cuda/model.h"

#include "cuda/context.h"
#include "support/texts.h"

enum { LAYER_US = 150, SPOILER = 1000 };

static spl_context *open_context(const int *devices, int count, bool has_peers, size_t budget_bytes)
{
    spl_machine *machine = machine_from("{'streamplan': 1, 'h2d': {'gb_per_s': 0.0025, 'duplex_gb_per_s': 0.0025},"
                                        " 'd2h': {'gb_per_s': 0.0025, 'duplex_gb_per_s': 0.0025}}");
    machine->peer = (spli_peer_link){.gb_per_s = has_peers};
    const spl_context_desc desc = {.threads = 2,
                                   .staging_bytes = 64 << 10,
                                   .machine = machine,
                                   .flags = SPL_NO_CACHE,
                                   .memory_bytes = budget_bytes,
                                   .devices = devices,
                                   .device_count = (size_t)count};
    spl_context *context = NULL;
    assert_ok(spl_context_create(&desc, sizeof desc, &context));
    spl_machine_destroy(machine);
    return context;
}

spl_context *model_context(size_t budget_bytes)
{
    (void)gpu_driver();
    return open_context(NULL, 0, false, budget_bytes);
}

spl_context *model_context_of(int gpus, bool has_peers, size_t budget_bytes)
{
    int devices[SPLI_MAX_GPUS] = {0};
    (void)gpu_driver();
    for (int g = 0; g < gpus && !gpu_is_real(); g++)
        devices[g] = g;
    sim_set_device_count(gpus);
    sim_set_peer_link(SIM_ALL_DEVICES, SIM_ALL_DEVICES, has_peers);
    spl_context *context = open_context(devices, gpus, has_peers, budget_bytes);
    rig_stop_learning(context);
    return context;
}

int64_t device_bytes_of(spl_context *context)
{
    spli_pools *pools = &context->gpus[0].pools;
    pthread_mutex_lock(&pools->lock);
    const int64_t bytes = pools->device_bytes;
    pthread_mutex_unlock(&pools->lock);
    return bytes;
}

model *model_create(bool is_pinned)
{
    model *m = calloc(1, sizeof *m);
    ck_assert_ptr_nonnull(m);
    m->is_pinned = is_pinned;
    m->weights = is_pinned ? spl_host_alloc(MODEL_BYTES) : malloc(MODEL_BYTES);
    ck_assert_ptr_nonnull(m->weights);
    m->state = m->weights + (size_t)LAYERS * WIDTH;
    for (int i = 0; i < LAYERS * WIDTH; i++)
        m->gain[i % WIDTH] += m->weights[i] = (float)(1 + i % 97);
    for (int i = 0; i < WIDTH; i++)
        m->expected[i] = m->state[i] = (float)i;
    m->weight_data = spl_data_create(m->weights, WEIGHT_BYTES);
    m->state_data = spl_data_create(m->state, LAYER_BYTES);
    ck_assert(m->weight_data && m->state_data);
    return m;
}

void model_destroy(model *m)
{
    assert_ok(spl_data_destroy(m->weight_data));
    assert_ok(spl_data_destroy(m->state_data));
    ck_assert(model_is_home(m));
    (m->is_pinned ? spl_host_free : free)(m->weights);
    free(m);
}

static void add_to_weights(model *m, int added)
{
    assert_ok(spl_data_fetch(m->weight_data));
    for (int i = 0; i < LAYERS * WIDTH; i++)
        m->weights[i] += (float)added;
}

void model_change_weights(model *m, int added)
{
    add_to_weights(m, added);
    assert_ok(spl_data_changed(m->weight_data));
    for (int i = 0; i < WIDTH; i++)
        m->gain[i] += (float)(LAYERS * added);
}

void model_spoil_weights(model *m)
{
    add_to_weights(m, SPOILER);
}

void model_repair_weights(model *m)
{
    add_to_weights(m, -SPOILER);
}

void model_add(spl_graph *graph, spl_region from, spl_region to, spl_gpu gpu)
{
    const spl_kernel_desc desc = {.fn = spl_library_kernel(gpu_library_kernel(&kernel_saxpy)),
                                  .grid = spl_dim1(WIDTH / 256),
                                  .block = spl_dim1(256),
                                  .cost.us = LAYER_US,
                                  .gpu = gpu};
    spl_kernel(graph, desc, spl_size(WIDTH), spl_float(1), spl_in(from), spl_inout(to));
}

/* Clearing it reads the one before, so the last cannot be added until all of them exist. */
static spl_region copy_to_scratch(spl_graph *graph, spl_region layer, spl_region before)
{
    const spl_region scratch = spl_buffer(graph, .bytes = LAYER_BYTES, .flags = SPL_AUTO);
    const spl_kernel_desc desc = {
        .fn = gpu_fn(&kernel_scale), .grid = spl_dim1(WIDTH / 256), .block = spl_dim1(256), .cost.us = LAYER_US};
    spl_kernel(graph, desc, spl_size(WIDTH), spl_int(0), spl_int(0), spl_in(before), spl_out(scratch));
    model_add(graph, layer, scratch, (spl_gpu){0});
    return scratch;
}

void declare_pass(spl_graph *graph, spl_region weights, spl_region state, pass_kind kind)
{
    spl_region terms[LAYERS];
    for (int l = 0; l < LAYERS; l++) {
        const spl_region layer = spl_range(weights, (int64_t)l * LAYER_BYTES, LAYER_BYTES);
        terms[l] = kind == THROUGH_SCRATCH ? copy_to_scratch(graph, layer, l ? terms[l - 1] : layer) : layer;
    }
    for (int l = 0; l < LAYERS; l++)
        model_add(graph, terms[kind == FORWARD ? l : LAYERS - 1 - l], state, (spl_gpu){0});
}

spl_graph *model_graph(const model *m, pass_kind kind)
{
    spl_graph *graph = spl_graph_create();
    const spl_region weights = spl_buffer(graph, .name = "weights", .data = m->weight_data);
    declare_pass(graph, weights, spl_buffer(graph, .name = "state", .data = m->state_data), kind);
    return graph;
}

void model_count_pass(model *m)
{
    for (int i = 0; i < WIDTH; i++)
        m->expected[i] += m->gain[i];
}

void model_launch(model *m, spl_run *run)
{
    assert_ok(spl_launch(run, SPL_NO_STREAM, NULL));
    model_count_pass(m);
}

spl_run *model_submit(model *m, spl_context *context, pass_kind kind)
{
    spl_graph *graph = model_graph(m, kind);
    spl_run *run = NULL;
    assert_ok(spl_submit(context, graph, &run));
    spl_graph_destroy(graph);
    model_count_pass(m);
    return run;
}

bool model_is_home(const model *m)
{
    for (int i = 0; i < WIDTH; i++)
        if (m->state[i] != m->expected[i])
            return false;
    return true;
}

void model_fetch_and_check(model *m)
{
    assert_ok(spl_data_fetch(m->state_data));
    ck_assert_msg(model_is_home(m), "the state starts with %g, and should with %g", m->state[0], m->expected[0]);
}
