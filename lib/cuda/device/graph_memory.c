#include "cuda/device/graph_memory.h"

typedef struct graph_memory {
    CUdevice device;
    CUcontext cuda; /* retained */
    void *arena, *spill_area;
    struct graph_memory *next;
} graph_memory;

static graph_memory *_Atomic abandoned;

/* On a thread of CUDA's. */
static void abandon(void *argument)
{
    graph_memory *memory = argument;
    memory->next = abandoned;
    while (!atomic_compare_exchange_weak(&abandoned, &memory->next, memory)) {
    }
}

static void free_memory(graph_memory *memory)
{
    const spli_scope scope = spli_scope_enter(memory->cuda);
    if (memory->arena)
        (void)spli_cu.MemFree((CUdeviceptr)memory->arena);
    if (memory->spill_area)
        (void)spli_cu.MemFreeHost(memory->spill_area);
    spli_scope_leave(scope);
    spli_primary_release(memory->device);
    free(memory);
}

void spli_free_graph_memory(void)
{
    for (graph_memory *memory = abandoned ? atomic_exchange(&abandoned, NULL) : NULL; memory;) {
        graph_memory *next = memory->next;
        free_memory(memory);
        memory = next;
    }
}

spl_status spli_give_to_graph(spli_gpu *gpu, CUgraph graph, spli_block *arena, spli_block *spill_area)
{
    graph_memory *memory = spli_allocate_zeroed(1, sizeof *memory);
    spl_status status = memory ? spli_primary_retain(gpu->handle, &memory->cuda) : SPL_NO_MEMORY;
    if (status != SPL_OK) {
        free(memory);
        return status;
    }
    memory->device = gpu->handle;
    CUuserObject object = NULL;
    status = SPLI_CU(UserObjectCreate, &object, memory, abandon, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status != SPL_OK) {
        free_memory(memory);
        return status;
    }
    status = SPLI_CU(GraphRetainUserObject, graph, object, 1, 0);
    if (status == SPL_OK) {
        memory->arena = arena->at;
        memory->spill_area = spill_area->at;
        spli_pools_disown(&gpu->pools, *arena, *spill_area);
        *arena = *spill_area = (spli_block){0};
    }
    (void)spli_cu.UserObjectRelease(object, 1);
    return status;
}
