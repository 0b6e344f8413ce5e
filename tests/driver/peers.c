/* What one device reaches of another's memory, and the bytes that pass between them. */
#include "driver/state.h"
#include "driver/watch.h"

enum { MOST_PEERS_WITHOUT_SWITCH = 8 };

struct CUmemPoolHandle_st {
    int tag, device;
    uint8_t access[SIM_MAX_DEVICES];
};

/* Each is [device][peer], for the device's access to the peer's memory. */
static bool linked[SIM_MAX_DEVICES][SIM_MAX_DEVICES], enabled[SIM_MAX_DEVICES][SIM_MAX_DEVICES];
static struct CUmemPoolHandle_st pools[SIM_MAX_DEVICES];
static int most_peers;

void reset_peers(void)
{
    const char *all = getenv("STREAMPLAN_SIM_PEERS");
    most_peers = MOST_PEERS_WITHOUT_SWITCH;
    for (int device = 0; device < SIM_MAX_DEVICES; device++) {
        pools[device] = (struct CUmemPoolHandle_st){.tag = TAG_POOL, .device = device};
        forget_peers_of(device);
        for (int peer = 0; peer < SIM_MAX_DEVICES; peer++)
            linked[device][peer] = all && strcmp(all, "1") == 0;
    }
}

void forget_peers_of(int device)
{
    for (int peer = 0; peer < SIM_MAX_DEVICES; peer++)
        enabled[device][peer] = enabled[peer][device] = false;
}

void sim_set_peer_link(int device, int peer, bool is_linked)
{
    lock();
    for (int from = 0; from < SIM_MAX_DEVICES; from++)
        for (int to = 0; to < SIM_MAX_DEVICES; to++)
            if (is_chosen(from, device) && is_chosen(to, peer))
                linked[from][to] = is_linked;
    unlock();
}

void sim_set_most_peers(int count)
{
    lock();
    most_peers = count;
    unlock();
}

bool sim_peer_enabled(int device, int peer)
{
    lock();
    const bool is_enabled = !check_device(device) && !check_device(peer) && enabled[device][peer];
    unlock();
    return is_enabled;
}

static bool can_link(int device, int peer)
{
    const CUdevice_attribute major = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    return device != peer && linked[device][peer] && device_attribute(device, major) == device_attribute(peer, major);
}

CUresult do_cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    if (check_device(device) || check_device(peer))
        return CUDA_ERROR_INVALID_DEVICE;
    *can = can_link(device, peer);
    return CUDA_SUCCESS;
}

static bool are_peers(int a, int b)
{
    return enabled[a][b] || enabled[b][a];
}

static bool has_room_for_peer(int device)
{
    int count = 0;
    for (int peer = 0; peer < SIM_MAX_DEVICES; peer++)
        count += are_peers(device, peer);
    return count < most_peers;
}

CUresult do_cuCtxEnablePeerAccess(CUcontext context, unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (!has_tag(context, TAG_CONTEXT) || !context->counts.retains || context == current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    const int device = current_context()->device, peer = context->device;
    if (!can_link(device, peer))
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (enabled[device][peer])
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    if (!are_peers(device, peer) && !(has_room_for_peer(device) && has_room_for_peer(peer)))
        return CUDA_ERROR_TOO_MANY_PEERS;
    enabled[device][peer] = true;
    return CUDA_SUCCESS;
}

CUresult do_cuCtxDisablePeerAccess(CUcontext context)
{
    if (!has_tag(context, TAG_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!enabled[current_context()->device][context->device])
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    enabled[current_context()->device][context->device] = false;
    return CUDA_SUCCESS;
}

bool valid_access(const CUmemAccessDesc *access, size_t count, int owner)
{
    for (size_t i = 0; i < count; i++) {
        const int device = access[i].location.id;
        if (access[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE || check_device(device) ||
            (access[i].flags && device != owner && !can_link(device, owner)))
            return false;
    }
    return true;
}

CUresult do_cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    if (!check_device(device))
        *pool = &pools[device];
    return check_device(device);
}

CUresult do_cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    if (!has_tag(pool, TAG_POOL))
        return CUDA_ERROR_INVALID_VALUE;
    if (!valid_access(access, count, pool->device))
        return CUDA_ERROR_INVALID_DEVICE;
    for (size_t i = 0; i < count; i++)
        pool->access[access[i].location.id] = (uint8_t)access[i].flags;
    return CUDA_SUCCESS;
}

UNWATCHED_FUNCTION CUmemAccess_flags access_from(const allocation *entry, int device)
{
    if (entry->kind != MEMORY_DEVICE || entry->device == device || entry->is_mapping)
        return (CUmemAccess_flags)entry->access[device];
    if (entry->is_pooled)
        return (CUmemAccess_flags)pools[entry->device].access[device];
    return enabled[device][entry->device] ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

UNWATCHED_FUNCTION void note_use(const allocation *entry)
{
    if (entry->device == running_device())
        return;
    if (belongs_to_context(entry) && !sim.contexts[entry->device].counts.retains)
        note_misuse("memory was used after the last release of the context that owns it");
    if (entry->kind == MEMORY_PINNED || entry->kind == MEMORY_REGISTERED)
        sim.counts.nonportable_uses += !entry->is_portable;
}

static const allocation *on_device(const void *at)
{
    const allocation *holder = find_allocation(at, 1);
    return holder && holder->kind == MEMORY_DEVICE ? holder : NULL;
}

void count_move(const void *to, const void *from, size_t bytes)
{
    const allocation *target = on_device(to), *source = on_device(from);
    if (target && !source) {
        sim.counts.uploaded_bytes += (int64_t)bytes;
        sim.contexts[target->device].counts.uploaded_bytes += (int64_t)bytes;
    } else if (source && !target) {
        sim.contexts[source->device].counts.downloaded_bytes += (int64_t)bytes;
    } else if (source && source->device != target->device) {
        sim.contexts[source->device].counts.sent_bytes[target->device] += (int64_t)bytes;
        if (access_from(target, source->device) || access_from(source, target->device))
            sim.counts.peer_bytes += (int64_t)bytes;
        else
            sim.counts.relayed_bytes += (int64_t)bytes;
    }
}
