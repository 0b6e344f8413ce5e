/* User objects. One is work that does nothing, and so is held by graphs, their copies and their launches as any other.
 * Its destructor runs inside the driver, so one that calls CUDA, as none may, hangs its test. */
#include "driver/state.h"

typedef struct {
    CUhostFn destroy;
    void *argument;
} destructor;

static void do_nothing(void *data)
{
    (void)data;
}

static void destroy_object(void *data)
{
    const destructor *its = data;
    its->destroy(its->argument);
}

CUresult do_cuUserObjectCreate(CUuserObject *object, void *argument, CUhostFn destroy, unsigned references,
                               unsigned flags)
{
    if (!object || !destroy || !references || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
        return CUDA_ERROR_INVALID_VALUE;
    work *made = work_create(WORK_OTHER, do_nothing, sizeof(destructor));
    made->references = references;
    made->duration_ns = 0;
    made->drop = destroy_object;
    *(destructor *)made->data = (destructor){destroy, argument};
    *object = (CUuserObject)(void *)made;
    return CUDA_SUCCESS;
}

CUresult do_cuUserObjectRelease(CUuserObject object, unsigned count)
{
    if (!object || !count)
        return CUDA_ERROR_INVALID_VALUE;
    while (count--)
        work_release((work *)(void *)object);
    return CUDA_SUCCESS;
}

CUresult do_cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    if (!has_tag(graph, TAG_GRAPH) || !object || !count || flags > CU_GRAPH_USER_OBJECT_MOVE)
        return CUDA_ERROR_INVALID_VALUE;
    work *held = (work *)(void *)object;
    while (count--)
        graph_hold(graph, flags ? held : work_keep(held));
    return CUDA_SUCCESS;
}
