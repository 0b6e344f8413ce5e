#include "cuda/steps/imports.h"

static spl_status load(CUgraph graph, spli_import *import)
{
    CUgraph clone = NULL;
    const spl_status cloned = SPLI_CU(GraphClone, &clone, graph);
    if (cloned == SPL_NO_MEMORY)
        return cloned;
    import->clone = cloned == SPL_OK ? clone : NULL;
    CUgraphExec instance = NULL;
    const spl_status status = SPLI_CU(GraphInstantiateWithFlags, &instance, graph, 0);
    if (status == SPL_OK)
        import->instance = instance;
    else if (status == SPL_CUDA && !import->clone)
        spli_error_set(status, spl_cuda_error(),
                       "%s; a graph that allocates, or has conditional nodes, can have only one instance: destroy any "
                       "other",
                       spl_error());
    return status;
}

spl_status spli_imports_load(const spli_program *program, spli_import **imports)
{
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->kind != SPLI_CALL || !program->works.at[task->work].imported)
            continue;
        if (!*imports && !(*imports = spli_allocate_zeroed(program->works.count, sizeof **imports)))
            return SPL_NO_MEMORY;
        const spl_status status = load(program->works.at[task->work].user, &(*imports)[task->work]);
        if (status != SPL_OK) {
            spli_error_set(status, spl_cuda_error(), "%s cannot run: %s", spli_task_label(program, t).text,
                           spl_error());
            return status;
        }
    }
    return SPL_OK;
}

void spli_imports_free(const spli_program *program, spli_import *imports)
{
    for (size_t w = 0; imports && w < program->works.count; w++) {
        if (imports[w].instance)
            (void)spli_cu.GraphExecDestroy(imports[w].instance);
        if (imports[w].clone)
            (void)spli_cu.GraphDestroy(imports[w].clone);
    }
    free(imports);
}
