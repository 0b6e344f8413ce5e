#include "cuda/steps/owner.h"

enum { MOST_PARAMETER_BYTES = 32764 };

static spl_status read_from_node(const CUDA_KERNEL_NODE_PARAMS *given, CUcontext *owner)
{
    CUgraph graph = NULL;
    spl_status status = SPLI_CU(GraphCreate, &graph, 0);
    if (status != SPL_OK)
        return status;
    CUgraphNode node = NULL;
    CUDA_KERNEL_NODE_PARAMS found = {0};
    const CUresult result = spli_cu.GraphAddKernelNode(&node, graph, NULL, 0, given);
    if (result == CUDA_SUCCESS)
        status = SPLI_CU(GraphKernelNodeGetParams, node, &found);
    else if (result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_INVALID_CLUSTER_SIZE)
        status = spli_cuda_check(result, "cuGraphAddKernelNode");
    (void)spli_cu.GraphDestroy(graph);
    *owner = found.ctx;
    return status;
}

spl_status spli_find_owner(CUfunction function, const spli_attributes *attributes, uint32_t parameter_count,
                           CUcontext *owner)
{
    static char zeros[MOST_PARAMETER_BYTES];
    void **parameters = (void **)spli_allocate(parameter_count, sizeof(void *));
    if (!parameters)
        return SPL_NO_MEMORY;
    for (uint32_t p = 0; p < parameter_count; p++)
        parameters[p] = zeros;
    const int *cluster = attributes->of_nodes.cluster;
    const CUDA_KERNEL_NODE_PARAMS node = {.func = function,
                                          .gridDimX = (unsigned)spli_max(1, cluster[0]),
                                          .gridDimY = (unsigned)spli_max(1, cluster[1]),
                                          .gridDimZ = (unsigned)spli_max(1, cluster[2]),
                                          .blockDimX = 1,
                                          .blockDimY = 1,
                                          .blockDimZ = 1,
                                          .kernelParams = parameters};
    spl_status status = spli_allow_cluster_of(function, node.gridDimX * node.gridDimY * node.gridDimZ);
    if (status == SPL_OK)
        status = read_from_node(&node, owner);
    free((void *)parameters);
    return status;
}
