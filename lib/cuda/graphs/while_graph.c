#include "cuda/graphs/while_graph.h"

#include <string.h>

#include "cuda/device/while_test.h"

static spl_status add_count_copy(const spli_gpu *gpu, CUgraph graph, void *to, const void *from, CUgraphNode *last)
{
    const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .srcDevice = (CUdeviceptr)from,
                                .srcPitch = sizeof(int64_t),
                                .srcHeight = 1,
                                .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .dstDevice = (CUdeviceptr)to,
                                .dstPitch = sizeof(int64_t),
                                .dstHeight = 1,
                                .WidthInBytes = sizeof(int64_t),
                                .Height = 1,
                                .Depth = 1};
    CUgraphNode before = *last;
    return SPLI_CU(GraphAddMemcpyNode, last, graph, before ? &before : NULL, before != NULL, &copy, gpu->cuda);
}

static spl_status add_test(const spli_gpu *gpu, CUgraph body, const CUgraphNode *tails, size_t count,
                           const CUDA_KERNEL_NODE_PARAMS *test)
{
    CUgraphNode node = NULL;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    spl_status status = SPL_OK;
    if (count == 1 && gpu->device.major >= SPLI_EARLY_TEST_MAJOR)
        status = SPLI_CU(GraphNodeGetType, tails[0], &type);
    const bool starts_early = type == CU_GRAPH_NODE_TYPE_KERNEL;
    if (status == SPL_OK)
        status = SPLI_CU(GraphAddKernelNode, &node, body, tails, starts_early ? 0 : count, test);
    const CUgraphEdgeData early = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER,
                                   .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    return status == SPL_OK && starts_early ? SPLI_CU(GraphAddDependencies, body, tails, &node, &early, 1) : status;
}

static spl_status fill_body(const spli_inputs *inputs, spli_while_graph *made, CUfunction test,
                            CUDA_CONDITIONAL_NODE_PARAMS *loop)
{
    const size_t streams = inputs->executable->stream_count;
    CUgraphNode *tails = (CUgraphNode *)spli_allocate(streams, sizeof(CUgraphNode));
    if (!tails)
        return SPL_NO_MEMORY;
    void *parameters[] = {&loop->handle, (void *)&made->flag, (void *)&made->on_device.at};
    const CUDA_KERNEL_NODE_PARAMS one_thread = {.func = test,
                                                .gridDimX = 1,
                                                .gridDimY = 1,
                                                .gridDimZ = 1,
                                                .blockDimX = 1,
                                                .blockDimY = 1,
                                                .blockDimZ = 1,
                                                .kernelParams = parameters};
    CUgraph body = loop->phGraph_out[0];
    spl_status status = spli_add_plan_nodes(inputs, body, tails);
    if (status == SPL_OK)
        status = add_test(inputs->executable->gpu, body, tails, streams, &one_thread);
    free((void *)tails);
    return status;
}

static spl_status add_loop(const spli_inputs *inputs, spli_while_graph *made, CUfunction test, CUgraphNode *last)
{
    CUgraph graph = made->graph.parts->graph;
    CUgraphNodeParams node; /* its reserved bytes must be zero */
    memset(&node, 0, sizeof node);
    node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUDA_CONDITIONAL_NODE_PARAMS *loop = &node.conditional;
    loop->type = CU_GRAPH_COND_TYPE_WHILE;
    loop->size = 1;
    loop->ctx = inputs->executable->gpu->cuda;
    CUgraphNode before = *last;
    spl_status status =
        SPLI_CU(GraphConditionalHandleCreate, &loop->handle, graph, loop->ctx, 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
    if (status == SPL_OK)
        status = SPLI_CU(GraphAddNode, last, graph, &before, 1, &node);
    return status == SPL_OK ? fill_body(inputs, made, test, loop) : status;
}

static spl_status build(const spli_inputs *inputs, spli_while_graph *made, CUfunction test)
{
    const spli_gpu *gpu = inputs->executable->gpu;
    spli_graph_part *only = made->graph.parts;
    CUgraphNode last = NULL;
    spl_status status = SPLI_CU(GraphCreate, &only->graph, 0);
    if (status == SPL_OK)
        status = add_count_copy(gpu, only->graph, made->on_device.at, made->on_host.at, &last);
    if (status == SPL_OK)
        status = add_loop(inputs, made, test, &last);
    if (status == SPL_OK)
        status = add_count_copy(gpu, only->graph, made->on_host.at, made->on_device.at, &last);
    return status == SPL_OK ? SPLI_CU(GraphInstantiateWithFlags, &only->instance, only->graph, 0) : status;
}

static spl_status allocate(const spli_inputs *inputs, spli_while_graph *made)
{
    spli_executable *executable = inputs->executable;
    spli_plan_graph *graph = &made->graph;
    graph->bindings = spli_bindings_retain(inputs->bases.bindings);
    graph->live = spli_allocate(executable->layout->live_bytes, 1);
    graph->parts = spli_allocate_zeroed(1, sizeof *graph->parts);
    if (!graph->live || !graph->parts || !spli_push(&graph->part_ends, (uint32_t)executable->plan->steps.count))
        return SPL_NO_MEMORY;
    memcpy(graph->live, inputs->live, executable->layout->live_bytes);
    const spl_status status = spli_table_take(&executable->gpu->pools, sizeof(int64_t), &made->on_host);
    return status == SPL_OK ? spli_arena_take(&executable->gpu->pools, sizeof(int64_t), 0, 0, &made->on_device)
                            : status;
}

static bool serves(const spli_while_graph *known, const spli_inputs *inputs, const int32_t *flag)
{
    return known && known->flag == flag && known->graph.bindings == inputs->bases.bindings &&
           known->kernel_changes == inputs->executable->kernels->changes &&
           !memcmp(known->graph.live, inputs->live, inputs->executable->layout->live_bytes);
}

spl_status spli_while_graph_prepare(const spli_inputs *inputs, const int32_t *flag, CUfunction test)
{
    spli_executable *executable = inputs->executable;
    spl_status status = spli_kernels_refresh(executable->kernels);
    if (status != SPL_OK)
        return status;
    if (serves(executable->while_graph, inputs, flag))
        return executable->while_graph->graph.is_built ? SPL_OK : spli_error_raise(&executable->while_graph->refusal);
    spli_while_graph_forget(executable);
    spli_while_graph *made = executable->while_graph = spli_allocate_zeroed(1, sizeof *made);
    if (!made)
        return SPL_NO_MEMORY;
    made->flag = flag;
    made->kernel_changes = executable->kernels->changes;
    const spl_status allocated = allocate(inputs, made);
    status = allocated == SPL_OK ? build(inputs, made, test) : allocated;
    made->graph.is_built = status == SPL_OK;
    if (allocated != SPL_OK || status == SPL_NO_MEMORY) /* which may pass */
        spli_while_graph_forget(executable);
    else if (status != SPL_OK)
        spli_error_keep(&made->refusal);
    return status;
}

void spli_while_graph_forget(spli_executable *executable)
{
    spli_while_graph *known = executable->while_graph;
    if (!known)
        return;
    spli_plan_graph_free(&known->graph);
    spli_table_give(&executable->gpu->pools, &known->on_host);
    spli_arena_give(&executable->gpu->pools, &known->on_device);
    free(known);
    executable->while_graph = NULL;
}
