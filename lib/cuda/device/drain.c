#include "cuda/device/drain.h"

#include "base/clock.h"
#include "cuda/device/faults.h"

enum { MOST_ROUNDS = 5000, NAP_NS = 1000000 };
static const int64_t longest_wait_after_fault_ns = 30 * (int64_t)SPLI_NS_PER_S;

static bool proves_idle(CUresult result)
{
    return result == CUDA_SUCCESS || spli_cuda_is_fatal(result);
}

/* For one of several GPUs, where CUDA's own waits would miss another's fault. */
static CUresult keep_asking(const spli_gpu *gpu, CUevent event, CUstream stream)
{
    for (const int64_t began_ns = spli_now_ns();; spli_pause(spli_now_ns() - began_ns)) {
        const CUresult result =
            spli_unless_faulted(gpu, event ? spli_cu.EventQuery(event) : spli_cu.StreamQuery(stream));
        if (result != CUDA_ERROR_NOT_READY)
            return result;
    }
}

static CUresult wait_for(const spli_gpu *gpu, CUevent event, CUstream stream)
{
    if (gpu->count > 1)
        return keep_asking(gpu, event, stream);
    return event ? spli_cu.EventSynchronize(event) : spli_cu.StreamSynchronize(stream);
}

/* NULL after the last. */
static CUstream nth_stream(spli_gpu *gpu, size_t nth)
{
    pthread_mutex_lock(&gpu->lock);
    CUstream stream = nth < gpu->streams.count ? gpu->streams.at[nth] : NULL;
    pthread_mutex_unlock(&gpu->lock);
    return stream;
}

static void outwait(spli_gpu *gpus, CUstream stream, int64_t began_ns)
{
    while (!gpus->is_stuck && !proves_idle(spli_cu.StreamQuery(stream))) {
        const int64_t waited_ns = spli_now_ns() - began_ns;
        if (waited_ns > longest_wait_after_fault_ns)
            gpus->is_stuck = true;
        spli_pause(waited_ns);
    }
}

/* `stream` may be the application's. */
static void outwait_survivors(spli_gpu *gpus, CUstream stream)
{
    const int64_t began_ns = spli_now_ns();
    outwait(gpus, stream, began_ns);
    for (spli_gpu *gpu = gpus; gpu < gpus + gpus->count; gpu++)
        for (size_t nth = 0; (stream = nth_stream(gpu, nth)); nth++)
            outwait(gpus, stream, began_ns);
}

/* The stream comes second, since it may have later work that waits for the application. */
static CUresult try_to_wait(spli_gpu *gpu, CUevent event, CUstream stream)
{
    const spli_scope scope = spli_scope_enter(gpu->cuda); /* the caller's may have failed */
    CUresult result = event ? wait_for(gpu, event, NULL) : CUDA_ERROR_NOT_READY;
    if (!proves_idle(result))
        result = wait_for(gpu, NULL, stream);
    if (gpu->count > 1 && spli_cuda_is_fatal(result))
        outwait_survivors(spli_first_gpu(gpu), stream);
    spli_scope_leave(scope);
    return result;
}

void spli_drain(spli_gpu *gpu, CUevent event, CUstream stream)
{
    CUresult result = try_to_wait(gpu, event, stream);
    for (int round = 0; !proves_idle(result) && round < MOST_ROUNDS && !gpu->is_lost; round++) {
        const struct timespec nap = spli_timespec(NAP_NS);
        (void)nanosleep(&nap, NULL);
        result = try_to_wait(gpu, event, stream);
    }
    if (result == CUDA_SUCCESS)
        return;
    spli_error before;
    spli_error_keep(&before);
    if (proves_idle(result))
        (void)spli_fail_noticed(gpu, result, "while waiting for the GPU");
    else
        (void)spli_cuda_fail(result, "CUDA refuses every wait, so work may still be under way");
    spli_gpu_lose(gpu);
    (void)spli_error_raise(&before);
}
