/* What a graph may be added to or copied, and how long it holds a user object. */
#include <stdatomic.h>
#include <unistd.h>

#include "conformance/expect.h"

static CUgraph graph_that_stores(CUstream stream, int *cell)
{
    CUgraph graph = NULL;
    accepted(StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    expect_equal(store(stream, cell, 1), CUDA_SUCCESS);
    accepted(StreamEndCapture(stream, &graph));
    return graph;
}

START_TEST(a_node_added_to_a_capture_can_become_its_end)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    int *cell = new_ints(1);
    CUgraph child = graph_that_stores(stream, cell), graph = NULL;
    CUgraphNode node = NULL;
    CUstreamCaptureStatus status;
    accepted(StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    accepted(StreamGetCaptureInfo(stream, &status, NULL, &graph, NULL, NULL, NULL));
    accepted(GraphAddChildGraphNode(&node, graph, NULL, 0, child));
    accepted(StreamUpdateCaptureDependencies(stream, &node, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    accepted(StreamEndCapture(stream, &graph));
    expect(StreamUpdateCaptureDependencies(stream, &node, 1, 0), CUDA_ERROR_ILLEGAL_STATE);
    accepted(GraphDestroy(graph));
    accepted(GraphDestroy(child));
    accepted(StreamDestroy(stream));
    gpu_free_pinned(cell);
    expect_all_held();
}
END_TEST

static void note_end(void *has_ended)
{
    *(atomic_bool *)has_ended = true;
}

START_TEST(a_user_object_lasts_as_long_as_any_copy_of_its_graph)
{
    static atomic_bool has_ended;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    int *cell = new_ints(1);
    CUgraph graph = graph_that_stores(stream, cell), clone = NULL;
    CUgraphExec instance = NULL;
    CUuserObject object = NULL;
    refused(UserObjectCreate(&object, &has_ended, note_end, 1, 0));
    accepted(UserObjectCreate(&object, &has_ended, note_end, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    accepted(GraphRetainUserObject(graph, object, 1, 0));
    accepted(UserObjectRelease(object, 1));
    accepted(GraphClone(&clone, graph));
    accepted(GraphDestroy(graph));
    accepted(GraphInstantiateWithFlags(&instance, clone, 0));
    accepted(GraphDestroy(clone));
    (void)usleep(10000);
    expect_equal(has_ended, false);
    accepted(GraphExecDestroy(instance));
    for (int tries = 0; tries < 2000 && !has_ended; tries++)
        (void)usleep(1000);
    expect_equal(has_ended, true);
    accepted(StreamDestroy(stream));
    gpu_free_pinned(cell);
    expect_all_held();
}
END_TEST

START_TEST(a_graph_with_a_conditional_node_has_no_copy_and_one_instance)
{
    CUgraph graph = NULL, other = NULL, clone = NULL;
    CUgraphNode node = NULL;
    CUgraphExec instance = NULL, second = NULL;
    CUgraphNodeParams params;
    memset(&params, 0, sizeof params);
    params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    CUDA_CONDITIONAL_NODE_PARAMS *loop = &params.conditional;
    loop->type = CU_GRAPH_COND_TYPE_WHILE;
    accepted(CtxGetCurrent(&loop->ctx));
    accepted(GraphCreate(&graph, 0));
    accepted(GraphCreate(&other, 0));
    accepted(GraphConditionalHandleCreate(&loop->handle, graph, loop->ctx, 0, CU_GRAPH_COND_ASSIGN_DEFAULT));
    refused(GraphAddNode(&node, graph, NULL, 0, &params));
    loop->size = 1;
    accepted(GraphAddNode(&node, graph, NULL, 0, &params));
    refused(GraphClone(&clone, graph));
    refused(GraphAddChildGraphNode(&node, other, NULL, 0, graph));
    accepted(GraphInstantiateWithFlags(&instance, graph, 0));
    refused(GraphInstantiateWithFlags(&second, graph, 0));
    accepted(GraphExecDestroy(instance));
    accepted(GraphDestroy(other));
    accepted(GraphDestroy(graph));
    expect_all_held();
}
END_TEST

SUITE(a_node_added_to_a_capture_can_become_its_end, a_user_object_lasts_as_long_as_any_copy_of_its_graph,
      a_graph_with_a_conditional_node_has_no_copy_and_one_instance)
