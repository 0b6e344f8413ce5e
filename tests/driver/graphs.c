/* Graphs and their executables. A graph keeps edges and forgets streams. */
#include "driver/state.h"

struct CUgraphNode_st {
    uint64_t graph_id;
    size_t index;
    work *job;
    node_list after; /* all are earlier */
};

struct CUgraph_st {
    int tag;
    uint64_t id;
    CUgraphNode *nodes;
    size_t count;
    work **objects; /* its user objects and conditional handles */
    size_t object_count;
};

struct CUgraphExec_st {
    int tag;
    CUgraph copy;
    operation *last_launch;
    CUgraphExec next;
};

static uint64_t graph_ids;
static CUgraphExec executables;

CUgraph graph_create(void)
{
    CUgraph graph = allocate(sizeof *graph);
    graph->tag = TAG_GRAPH;
    graph->id = ++graph_ids;
    sim.counts.live.graphs++;
    return graph;
}

size_t graph_add(CUgraph graph, work *job, const node_list *after)
{
    if ((graph->count & (graph->count - 1)) == 0)
        graph->nodes = resize(graph->nodes, (2 * graph->count + 1) * sizeof(CUgraphNode));
    CUgraphNode node = allocate(sizeof *node);
    *node = (struct CUgraphNode_st){.graph_id = graph->id, .index = graph->count, .job = job};
    node_list_merge(&node->after, after);
    graph->nodes[graph->count] = node;
    return graph->count++;
}

CUgraphNode graph_node(CUgraph graph, size_t index)
{
    return graph->nodes[index];
}

void graph_hold(CUgraph graph, work *object)
{
    graph->objects = resize(graph->objects, (graph->object_count + 1) * sizeof(work *));
    graph->objects[graph->object_count++] = object;
}

bool graph_holds(CUgraph graph, const work *object)
{
    for (size_t i = 0; i < graph->object_count; i++)
        if (graph->objects[i] == object)
            return true;
    return false;
}

static bool may_run(const struct CUgraphNode_st *node, const bool *has_run)
{
    for (size_t e = 0; e < node->after.count; e++)
        if (!has_run[node->after.at[e]])
            return false;
    return !has_run[node->index];
}

/* The newest node that is ready goes first, so that a missing edge shows. */
void graph_run_now(CUgraph graph)
{
    bool *has_run = allocate(graph->count);
    for (size_t left = graph->count; left > 0; left--) {
        size_t next = graph->count - 1;
        while (!may_run(graph->nodes[next], has_run))
            next--;
        has_run[next] = true;
        if (graph->nodes[next]->job)
            work_run(graph->nodes[next]->job);
    }
    free(has_run);
}

bool graph_stays_on(CUgraph graph, int device)
{
    for (size_t i = 0; i < graph->count; i++) {
        const work *job = graph->nodes[i]->job;
        if (!job)
            continue;
        if (job->device != device || (job->kind == WORK_CONDITIONAL && !while_node_is_valid(job)) ||
            ((job->kind == WORK_COPY || job->kind == WORK_FILL) && !transfer_is_in_reach(job)))
            return false;
    }
    return true;
}

static void share_objects(CUgraph to, const struct CUgraph_st *from)
{
    for (size_t i = 0; i < from->object_count; i++)
        graph_hold(to, work_keep(from->objects[i]));
}

bool graph_ends_in(CUgraph graph, const node_list *ends)
{
    bool *followed = allocate(graph->count);
    for (size_t i = 0; i < ends->count; i++)
        followed[ends->at[i]] = true;
    size_t left = graph->count;
    for (; left > 0 && followed[left - 1]; left--)
        for (size_t i = 0; i < graph->nodes[left - 1]->after.count; i++)
            followed[graph->nodes[left - 1]->after.at[i]] = true;
    free(followed);
    return left == 0;
}

static void free_graph(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        work_release(graph->nodes[i]->job);
        free(graph->nodes[i]->after.at);
        free(graph->nodes[i]);
    }
    for (size_t i = 0; i < graph->object_count; i++)
        work_release(graph->objects[i]);
    graph->tag = 0;
    free(graph->objects);
    free(graph->nodes);
    free(graph);
}

CUresult do_cuGraphCreate(CUgraph *graph, unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    *graph = graph_create();
    return CUDA_SUCCESS;
}

bool graph_find_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count, node_list *found)
{
    for (size_t i = 0; i < count; i++) {
        if (!nodes[i] || nodes[i]->graph_id != graph->id)
            return false;
        node_list_merge(found, &(node_list){&nodes[i]->index, 1});
    }
    return found->count == count;
}

CUresult graph_add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, work *job)
{
    node_list earlier = {NULL, 0};
    const bool valid = has_tag(graph, TAG_GRAPH) && graph_find_nodes(graph, after, count, &earlier);
    if (valid)
        *node = graph_node(graph, graph_add(graph, job, &earlier));
    else
        work_release(job);
    free(earlier.at);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* A function brings its context. A CUkernel takes the node's, or the current one. */
static int device_of_node(const CUDA_KERNEL_NODE_PARAMS *p)
{
    if (has_tag(p->func, TAG_FUNCTION))
        return p->func->device;
    return !p->func && has_tag(p->ctx, TAG_CONTEXT) ? p->ctx->device : current_context()->device;
}

static CUresult node_work(const CUDA_KERNEL_NODE_PARAMS *p, work **job)
{
    const sim_launch launch = {{p->gridDimX, p->gridDimY, p->gridDimZ},
                               {p->blockDimX, p->blockDimY, p->blockDimZ},
                               p->sharedMemBytes,
                               p->kernelParams,
                               device_of_node(p),
                               {0},
                               false};
    return kernel_work(p->func ? p->func : (CUfunction)(void *)p->kern, &launch, p->extra, job);
}

static bool is_kernel(const struct CUgraphNode_st *node)
{
    return node->job && node->job->kind == WORK_KERNEL;
}

/* It tells only kernels from the rest. */
CUresult do_cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    if (!node || !type)
        return CUDA_ERROR_INVALID_VALUE;
    *type = is_kernel(node) ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_EMPTY;
    return CUDA_SUCCESS;
}

/* Edges here lead to later nodes. A programmatic one joins two kernels of one context, and the second is taken to wait
 * for the first. */
CUresult do_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *data, size_t count)
{
    for (size_t e = 0; e < count; e++) {
        const bool is_programmatic = data && data[e].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
        if (!has_tag(graph, TAG_GRAPH) || from[e]->graph_id != graph->id || to[e]->graph_id != graph->id ||
            from[e]->index >= to[e]->index ||
            (is_programmatic && !(data[e].from_port && is_kernel(from[e]) && is_kernel(to[e]) &&
                                  from[e]->job->device == to[e]->job->device)))
            return CUDA_ERROR_INVALID_VALUE;
        node_list_merge(&to[e]->after, &(node_list){&from[e]->index, 1});
    }
    return CUDA_SUCCESS;
}

CUresult do_cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *p)
{
    work *job;
    const CUresult result = node_work(p, &job);
    return result ? result : graph_add_node(node, graph, after, count, job);
}

/* It gives only the context. */
CUresult do_cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *p)
{
    if (!node || !is_kernel(node))
        return CUDA_ERROR_INVALID_VALUE;
    *p = (CUDA_KERNEL_NODE_PARAMS){.ctx = &sim.contexts[node->job->device]};
    return CUDA_SUCCESS;
}

CUresult do_cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value)
{
    if (!node || !node->job || node->job->kind != WORK_KERNEL)
        return CUDA_ERROR_INVALID_VALUE;
    return kernel_set_attribute(node->job, id, value);
}

CUresult do_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                 const CUDA_MEMCPY3D *copy, CUcontext context)
{
    work *job;
    if (!has_tag(context, TAG_CONTEXT) || copy_work(copy, context->device, &job))
        return CUDA_ERROR_INVALID_VALUE;
    return graph_add_node(node, graph, after, count, job);
}

CUresult do_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                 const CUDA_MEMSET_NODE_PARAMS *p, CUcontext context)
{
    work *job;
    if (!has_tag(context, TAG_CONTEXT) || p->elementSize != 1 ||
        fill_work(p->dst, p->pitch, (unsigned char)p->value, p->width, p->height, &job))
        return CUDA_ERROR_INVALID_VALUE;
    if (job)
        job->device = context->device;
    return graph_add_node(node, graph, after, count, job);
}

static bool can_be_copied(const struct CUgraph_st *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i]->job && (graph->nodes[i]->job->owned || graph->nodes[i]->job->kind == WORK_CONDITIONAL))
            return false;
    return true;
}

static CUgraph copy_into(CUgraph copy, const struct CUgraph_st *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        graph_add(copy, work_keep(graph->nodes[i]->job), &graph->nodes[i]->after);
    share_objects(copy, graph);
    return copy;
}

CUresult do_cuGraphClone(CUgraph *clone, CUgraph graph)
{
    if (!clone || !has_tag(graph, TAG_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    if (!can_be_copied(graph))
        return CUDA_ERROR_NOT_SUPPORTED;
    *clone = copy_into(graph_create(), graph);
    return CUDA_SUCCESS;
}

/* The child's nodes stand between two that do nothing. */
CUresult do_cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                     CUgraph child)
{
    if (!has_tag(child, TAG_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    if (!can_be_copied(child))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (graph_add_node(node, graph, after, count, NULL))
        return CUDA_ERROR_INVALID_VALUE;
    const size_t entry = (*node)->index;
    size_t *indices = allocate((child->count + 1) * sizeof *indices);
    indices[0] = entry;
    for (size_t i = 0; i < child->count; i++) {
        const node_list *earlier = &child->nodes[i]->after;
        for (size_t e = 0; e < earlier->count; e++)
            indices[e + 1] = entry + 1 + earlier->at[e];
        graph_add(graph, work_keep(child->nodes[i]->job), &(node_list){indices, earlier->count + 1});
    }
    for (size_t i = 0; i <= child->count; i++)
        indices[i] = entry + i;
    *node = graph_node(graph, graph_add(graph, NULL, &(node_list){indices, child->count + 1}));
    free(indices);
    share_objects(graph, child);
    return CUDA_SUCCESS;
}

CUresult do_cuGraphDestroy(CUgraph graph)
{
    if (!has_tag(graph, TAG_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    free_graph(graph);
    sim.counts.live.graphs--;
    return CUDA_SUCCESS;
}

CUresult do_cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    if (!has_tag(graph, TAG_GRAPH) || (flags && flags != CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < graph->count; i++) {
        const work *job = graph->nodes[i]->job;
        if (job && job->kind == WORK_CONDITIONAL && !while_node_is_valid(job))
            return CUDA_ERROR_INVALID_VALUE;
    }
    for (CUgraphExec other = can_be_copied(graph) ? NULL : executables; other; other = other->next)
        if (other->copy->id == graph->id) /* such a graph has one instance at a time */
            return CUDA_ERROR_NOT_SUPPORTED;
    CUgraph copy = copy_into(allocate(sizeof *copy), graph);
    copy->id = graph->id;
    *executable = allocate(sizeof **executable);
    **executable = (struct CUgraphExec_st){TAG_EXECUTABLE, copy, NULL, executables};
    executables = *executable;
    sim.counts.live.executables++;
    return CUDA_SUCCESS;
}

CUresult do_cuGraphExecDestroy(CUgraphExec executable)
{
    if (!has_tag(executable, TAG_EXECUTABLE))
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphExec *link = &executables;
    while (*link != executable)
        link = &(*link)->next;
    *link = executable->next;
    free_graph(executable->copy);
    operation_release(executable->last_launch);
    executable->tag = 0;
    free(executable);
    sim.counts.live.executables--;
    return CUDA_SUCCESS;
}

CUresult do_cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    const CUresult result = has_tag(executable, TAG_EXECUTABLE) ? find_stream(&stream) : CUDA_ERROR_INVALID_VALUE;
    return result ? result : capture_refuse(stream);
}

/* At a launch's start this gives handles their defaults. At its end it holds user objects until then. */
static void append_objects(const struct CUgraph_st *graph, CUstream stream)
{
    for (size_t i = 0; i < graph->object_count; i++)
        stream_append(stream, work_keep(graph->objects[i]), NULL);
}

CUresult do_cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    CUresult result = has_tag(executable, TAG_EXECUTABLE) ? find_stream(&stream) : CUDA_ERROR_INVALID_VALUE;
    if (!result)
        result = capture_refuse(stream);
    if (result)
        return result;
    const struct CUgraph_st *graph = executable->copy;
    for (size_t i = 0; i < graph->count && !result; i++)
        if (graph->nodes[i]->job && graph->nodes[i]->job->kind == WORK_KERNEL)
            result = kernel_make_ready(graph->nodes[i]->job);
    if (result)
        return result;
    operation **launched = allocate((2 * graph->count + 1) * sizeof(operation *));
    operation **after = launched + graph->count;
    stream_append(stream, NULL, executable->last_launch);
    append_objects(graph, stream);
    for (size_t i = 0; i < graph->count; i++) {
        const struct CUgraphNode_st *node = graph->nodes[i];
        for (size_t e = 0; e < node->after.count; e++)
            after[e] = launched[node->after.at[e]];
        after[node->after.count] = stream->last;
        launched[i] =
            operation_add(work_keep(node->job), stream->device, stream->lane + i, after, node->after.count + 1);
    }
    operation_release(executable->last_launch);
    after[0] = stream->last;
    executable->last_launch = operation_add(NULL, stream->device, stream->lane, launched, graph->count + 1);
    stream_append(stream, NULL, executable->last_launch);
    append_objects(graph, stream);
    for (size_t i = 0; i < graph->count; i++)
        operation_release(launched[i]);
    free(launched);
    sim.counts.graph_launches++;
    return CUDA_SUCCESS;
}

/* The executable's own work for a node of its source graph, if that is of this kind. */
static work **work_to_update(CUgraphExec executable, CUgraphNode node, work_kind kind)
{
    if (!has_tag(executable, TAG_EXECUTABLE) || !node || node->graph_id != executable->copy->id)
        return NULL;
    work **job = &executable->copy->nodes[node->index]->job;
    return *job && (*job)->kind == kind ? job : NULL;
}

CUresult do_cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *p)
{
    work **job = work_to_update(executable, node, WORK_KERNEL);
    work *fresh;
    if (!job || device_of_node(p) != (*job)->device || node_work(p, &fresh))
        return CUDA_ERROR_INVALID_VALUE;
    kernel_inherit_attributes(fresh, *job);
    work_release(*job);
    *job = fresh;
    return CUDA_SUCCESS;
}

CUresult do_cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D *copy,
                                           CUcontext context)
{
    work **job = work_to_update(executable, node, WORK_COPY);
    work *fresh = NULL;
    if (!job || !has_tag(context, TAG_CONTEXT) || copy_work(copy, context->device, &fresh) || !fresh ||
        !copy_may_replace(fresh, *job)) {
        work_release(fresh);
        return CUDA_ERROR_INVALID_VALUE;
    }
    work_release(*job);
    *job = fresh;
    return CUDA_SUCCESS;
}
