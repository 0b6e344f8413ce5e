#include "graph/imported.h"

#include "base/descriptor.h"
#include "graph/graph.h"
#include "graph/refuse.h"
#include "graph/task.h"

/* Makes the newest task, a call, launch the graph that is its `user`. */
static spl_status import(spli_program *program)
{
    const spli_task *task = spli_newest_task(program);
    spli_work *work = &program->works.at[task->work];
    if (!work->user)
        return spli_refuse(program, "has a NULL CUDA Graph; give it a cudaGraph_t, as SPL_CUDA_GRAPH() does");
    for (uint32_t a = work->first_arg; a < work->first_arg + work->arg_count; a++)
        if (program->args.at[a].kind != SPLI_ARG_REGION)
            return spli_refuse(program, "is a CUDA Graph, which takes no values; give it only regions");
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        const uint32_t buffer = program->uses.at[u].buffer;
        if (!program->buffers.at[buffer].device)
            return spli_refuse(program, "is a CUDA Graph, whose addresses are fixed; declare %s with .device",
                               spli_buffer_label(program, buffer).text);
    }
    work->imported = true;
    return SPL_OK;
}

spl_task spl_cuda_graph_add(spl_graph *graph, const spl_cuda_graph_desc *desc, size_t desc_size, const spl_arg *args,
                            size_t count)
{
    if (!spli_graph_open(graph))
        return (spl_task){0};
    spl_cuda_graph_desc ours;
    const spl_status status = spli_read_descriptor(&ours, sizeof ours, desc, desc_size, "spl_cuda_graph_desc");
    if (status != SPL_OK)
        return spli_task_handle(graph, status);
    const spl_callback_desc call = {
        .name = ours.name ? ours.name : "CUDA Graph", .user = ours.graph, .cost = ours.cost, .flags = SPL_CAPTURABLE};
    const spl_task task = spl_call_add(graph, &call, sizeof call, args, count);
    return task.graph ? spli_task_handle(graph, import(graph->program)) : task;
}

uint32_t spli_imported_user(const spli_program *program, uint32_t buffer)
{
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        const bool is_imported = task->kind == SPLI_CALL && program->works.at[task->work].imported;
        for (uint32_t u = 0; is_imported && u < task->use_count; u++)
            if (program->uses.at[task->first_use + u].buffer == buffer)
                return t;
    }
    return SPLI_NONE;
}
