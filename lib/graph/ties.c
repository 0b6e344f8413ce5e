#include "graph/ties.h"

#include "graph/refuse.h"

/* No likely index: C takes `.gpu = 1` for the first field, which must not mean the first GPU. */
#define GIVEN INT64_C(0x73706c5f677075)

spl_gpu spl_on_gpu(int64_t index)
{
    return (spl_gpu){GIVEN, index};
}

const char *spli_gpu_fault(spl_gpu gpu)
{
    if (gpu.given != GIVEN && (gpu.given || gpu.index))
        return "has a GPU that spl_on_gpu() did not make; write .gpu = spl_on_gpu(i)";
    if (gpu.index < 0 || gpu.index >= SPLI_MAX_GPUS)
        return "names a GPU outside 0 to 7; give its place in the context's list of devices";
    return NULL;
}

spl_status spli_tie_task(spli_program *program, spl_gpu gpu, bool may_move)
{
    const char *fault = spli_gpu_fault(gpu);
    if (fault)
        return spli_refuse(program, "%s", fault);
    spli_task *task = spli_newest_task(program);
    task->gpu = (uint8_t)gpu.index;
    task->movable = may_move && !gpu.given;
    return SPL_OK;
}
