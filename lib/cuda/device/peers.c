#include "cuda/device/peers.h"

static spl_status ask_all_pairs(const spli_gpu *gpus, bool *can_link)
{
    spl_status status = SPL_OK;
    int can = 1;
    for (const spli_gpu *gpu = gpus; gpu < gpus + gpus->count; gpu++)
        for (const spli_gpu *peer = gpus; status == SPL_OK && can && peer < gpus + gpus->count; peer++)
            if (peer->ordinal != gpu->ordinal)
                status = SPLI_CU(DeviceCanAccessPeer, &can, gpu->handle, peer->handle);
    *can_link = status == SPL_OK && can;
    return status;
}

/* CUDA may refuse all the same, as when a GPU has too many peers. */
static spl_status enable_peers(spli_gpu *gpu, bool *are_linked)
{
    spli_scope scope;
    spl_status status = spli_gpu_enter(gpu, &scope);
    if (status != SPL_OK)
        return status;
    const spli_gpu *gpus = spli_first_gpu(gpu);
    for (const spli_gpu *peer = gpus; *are_linked && peer < gpus + gpu->count; peer++) {
        const CUresult result =
            peer->ordinal == gpu->ordinal ? CUDA_SUCCESS : spli_cu.CtxEnablePeerAccess(peer->cuda, 0);
        *are_linked = result == CUDA_SUCCESS || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
        if (spli_cuda_is_fatal(result))
            status = spli_cuda_fail(result, "cuCtxEnablePeerAccess");
    }
    spli_scope_leave(scope);
    return status;
}

spl_status spli_link_peers(spli_gpu *gpus, bool *are_linked)
{
    spl_status status = ask_all_pairs(gpus, are_linked);
    for (spli_gpu *gpu = gpus; status == SPL_OK && *are_linked && gpu < gpus + gpus->count; gpu++)
        if (gpu->sharers < gpu->count)
            status = enable_peers(gpu, are_linked);
    return status;
}
