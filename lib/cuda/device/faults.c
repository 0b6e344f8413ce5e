#include "cuda/device/faults.h"

#include <stdio.h>

static bool is_error(CUresult result)
{
    return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
}

/* NULL if none gives an error. A fault comes before any other. */
static const spli_gpu *find_failing(const spli_gpu *gpu, CUresult *error)
{
    const spli_gpu *gpus = gpu - gpu->index;
    const spli_gpu *found = NULL;
    for (const spli_gpu *each = gpus; gpu->count > 1 && each < gpus + gpu->count; each++) {
        const CUresult result = spli_gpu_is_repeated(each) ? CUDA_SUCCESS : spli_cu.StreamQuery(each->idle_stream);
        if (!is_error(result))
            continue;
        found = each;
        *error = result;
        if (spli_cuda_is_fatal(result))
            break;
    }
    return found;
}

CUresult spli_unless_faulted(const spli_gpu *gpu, CUresult result)
{
    if (!is_error(result))
        (void)find_failing(gpu, &result);
    return result;
}

spl_status spli_fail_noticed(const spli_gpu *gpu, CUresult result, const char *when)
{
    CUresult error = CUDA_SUCCESS;
    const spli_gpu *failing = find_failing(gpu, &error);
    char doing[SPLI_MESSAGE_BYTES / 4];
    (void)snprintf(doing, sizeof doing, "noticed%s %s", failing ? spli_on_which_gpu(failing).text : "", when);
    return spli_cuda_fail(result, doing);
}
