#include "cuda/launch/layers.h"

static void forget_seen(const layers *model)
{
    assert_cuda(MemsetD8Async((CUdeviceptr)model->seen, 0xff, (size_t)LAYERS * LAYER_BYTES, model->stream));
    assert_cuda(StreamSynchronize(model->stream));
}

layers layers_create(spl_context *context)
{
    layers model = {.context = context,
                    .weights = rig_pinned((size_t)LAYERS * WIDTH, 0),
                    .seen = gpu_alloc((size_t)LAYERS * LAYER_BYTES),
                    .graph = spl_graph_create()};
    assert_cuda(StreamCreateWithPriority(&model.stream, CU_STREAM_NON_BLOCKING, 0));
    model.data = spl_data_create(model.weights, (int64_t)LAYERS * LAYER_BYTES);
    model.all = spl_buffer(model.graph, .name = "weights", .data = model.data);
    forget_seen(&model);
    return model;
}

spl_region layers_weights(const layers *model, int layer)
{
    return spl_range(model->all, (int64_t)layer * LAYER_BYTES, LAYER_BYTES);
}

layers layers_prepare(spl_context *context, int room)
{
    layers model = layers_create(context);
    for (int l = 0; l < LAYERS; l++) {
        char name[] = "layer 0";
        name[6] = (char)('0' + l);
        model.sections[l] = spl_section(model.graph, SPL_SECTION(.name = name), spl_in(layers_weights(&model, l)));
    }
    model.run = rig_prepare(context, model.graph, (spl_options){.memory_bytes = (size_t)room * LAYER_BYTES});
    return model;
}

void layers_use(const layers *model, int layer, const void *address)
{
    assert_cuda(MemcpyAsync((CUdeviceptr)(model->seen + (size_t)layer * WIDTH), (CUdeviceptr)address, LAYER_BYTES,
                            model->stream));
}

void layers_visit(const layers *model, int layer)
{
    const spl_frame *frame = NULL;
    assert_ok(spl_enter(model->run, model->sections[layer], model->stream, &frame));
    layers_use(model, layer, frame->args[0]);
    assert_ok(spl_leave(model->run, model->sections[layer]));
}

void layers_expect(const layers *model, int first, int end)
{
    static int seen[LAYERS * WIDTH];
    assert_cuda(StreamSynchronize(model->stream));
    gpu_copy(seen, model->seen, sizeof seen);
    rig_expect(seen + (size_t)first * WIDTH, (size_t)(end - first) * WIDTH, first * WIDTH, 1, 0);
    forget_seen(model);
}

void layers_destroy(layers *model)
{
    spl_run_destroy(model->run);
    assert_ok(spl_data_destroy(model->data));
    spl_context_destroy(model->context);
    assert_cuda(StreamDestroy(model->stream));
    gpu_free(model->seen);
    gpu_free_pinned(model->weights);
}
