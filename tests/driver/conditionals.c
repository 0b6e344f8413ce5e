/* While nodes. A handle is work that its graph holds, and that sets its default. All passes of a node are one
 * operation. graphs.c refuses to copy a graph that has one, or to give it a second instance. */
#include "cuda/device/while_test.h"
#include "driver/state.h"

typedef struct {
    unsigned value, default_value;
    int device;
    bool has_default, has_node;
} condition;

typedef struct {
    work *handle;
    CUgraph body;
} while_node;

static void assign_default(void *data)
{
    condition *its = data;
    if (its->has_default)
        its->value = its->default_value;
}

CUresult do_cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                           unsigned default_value, unsigned flags)
{
    if (!handle || !has_tag(graph, TAG_GRAPH) || !has_tag(context, TAG_CONTEXT) || flags > CU_GRAPH_COND_ASSIGN_DEFAULT)
        return CUDA_ERROR_INVALID_VALUE;
    work *made = work_create(WORK_OTHER, assign_default, sizeof(condition));
    made->duration_ns = 0;
    *(condition *)made->data =
        (condition){.default_value = default_value, .device = context->device, .has_default = flags != 0};
    graph_hold(graph, made);
    *handle = (uintptr_t)made;
    return CUDA_SUCCESS;
}

void sim_set_conditional(CUgraphConditionalHandle handle, unsigned value)
{
    condition *its = (condition *)((work *)pointer(handle))->data;
    if (its->device != running_device())
        note_misuse("a conditional handle was set from another context than its own");
    its->value = value;
}

static void run_passes(void *data)
{
    const while_node *node = data;
    while (((const condition *)node->handle->data)->value && !sim.contexts[running_device()].fault)
        graph_run_now(node->body);
}

bool while_node_is_valid(const work *node)
{
    return graph_stays_on(((const while_node *)node->data)->body, node->device);
}

static void drop_node(void *data)
{
    const while_node *node = data;
    (void)do_cuGraphDestroy(node->body);
    work_release(node->handle);
}

/* Only while nodes are added in this way here. A handle serves one node, of its own graph. */
CUresult do_cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                           CUgraphNodeParams *params)
{
    CUDA_CONDITIONAL_NODE_PARAMS *p = &params->conditional;
    if (params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL || p->type != CU_GRAPH_COND_TYPE_WHILE)
        return CUDA_ERROR_NOT_SUPPORTED;
    work *handle = pointer(p->handle);
    if (p->size != 1 || !has_tag(p->ctx, TAG_CONTEXT) || !has_tag(graph, TAG_GRAPH) || !graph_holds(graph, handle) ||
        ((const condition *)handle->data)->has_node || ((const condition *)handle->data)->device != p->ctx->device)
        return CUDA_ERROR_INVALID_VALUE;
    work *job = work_create(WORK_CONDITIONAL, run_passes, sizeof(while_node));
    while_node *made = (while_node *)job->data;
    *made = (while_node){work_keep(handle), graph_create()};
    job->drop = drop_node;
    job->device = p->ctx->device;
    const CUresult result = graph_add_node(node, graph, after, count, job);
    if (!result) {
        ((condition *)handle->data)->has_node = true;
        p->phGraph_out = &made->body;
    }
    return result;
}

/* The library's kernel, in C. */
static void test_flag(const sim_launch *launch)
{
    const int32_t *flag = *(const int32_t *const *)launch->params[1];
    int64_t *left = *(int64_t *const *)launch->params[2];
    if (sim_reaches(flag, sizeof *flag) && sim_reaches(left, sizeof *left) && (--*left <= 0 || !*flag))
        sim_set_conditional(*(const CUgraphConditionalHandle *)launch->params[0], 0);
}

__attribute__((constructor)) static void register_kernel(void)
{
    static const sim_kernel kernel = {
        .name = SPLI_WHILE_TEST_NAME, .run = test_flag, .param_count = 3, .param_bytes = {8, 8, 8}};
    sim_register(&kernel);
}
