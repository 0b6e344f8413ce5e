/* Virtual memory, and memory from a stream's pool. */
#include "driver/state.h"

#include <sys/mman.h>

enum { MOST_RESERVATIONS = 16, GRANULE_BYTES = 2 << 20 };

static struct {
    CUdeviceptr start;
    size_t bytes;
} reservations[MOST_RESERVATIONS];

bool find_reservation(CUdeviceptr at, CUdeviceptr *start, size_t *bytes)
{
    for (size_t i = 0; i < MOST_RESERVATIONS; i++) {
        if (at - reservations[i].start < reservations[i].bytes) {
            *start = reservations[i].start;
            *bytes = reservations[i].bytes;
            return true;
        }
    }
    return false;
}

CUresult do_cuMemAddressReserve(CUdeviceptr *at, size_t bytes, size_t alignment, CUdeviceptr wish,
                                unsigned long long flags)
{
    if (!bytes || bytes % GRANULE_BYTES || alignment || wish || flags)
        return CUDA_ERROR_INVALID_VALUE;
    size_t i = 0;
    while (i < MOST_RESERVATIONS && reservations[i].bytes)
        i++;
    void *start = i < MOST_RESERVATIONS ? mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (start == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    reservations[i].start = *at = (CUdeviceptr)start;
    reservations[i].bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult do_cuMemAddressFree(CUdeviceptr at, size_t bytes)
{
    for (size_t i = 0; i < MOST_RESERVATIONS && !find_allocation(pointer(at), bytes); i++) {
        if (reservations[i].start == at && reservations[i].bytes == bytes) {
            reservations[i].bytes = 0;
            return munmap(pointer(at), bytes) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

/* A handle is its size plus its device. Its memory comes with its mapping, so it can be mapped only once. */
CUresult do_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties,
                        unsigned long long flags)
{
    if (!bytes || bytes % GRANULE_BYTES || !properties || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = bytes + (size_t)properties->location.id;
    return check_device(properties->location.id);
}

CUresult do_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return handle ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult do_cuMemMap(CUdeviceptr at, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                     unsigned long long flags)
{
    CUdeviceptr start = 0;
    size_t reserved = 0;
    const int device = (int)(handle % GRANULE_BYTES);
    if (offset || flags || bytes + (size_t)device != handle || !find_reservation(at, &start, &reserved) ||
        at + bytes > start + reserved || find_allocation(pointer(at), bytes) ||
        mprotect(pointer(at), bytes, PROT_READ | PROT_WRITE))
        return CUDA_ERROR_INVALID_VALUE;
    poison(pointer(at), bytes);
    allocation *mapping = add_allocation(pointer(at), bytes, MEMORY_DEVICE, device);
    mapping->is_mapping = true;
    mapping->access[device] = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

/* Here these two take one whole mapping at a time. */
static allocation *find_mapping(CUdeviceptr at, size_t bytes)
{
    allocation *found = (allocation *)find_allocation(pointer(at), 1);
    return found && found->is_mapping && found->base == pointer(at) && found->bytes == bytes ? found : NULL;
}

CUresult do_cuMemUnmap(CUdeviceptr at, size_t bytes)
{
    const allocation *mapping = find_mapping(at, bytes);
    if (!mapping || mprotect(pointer(at), bytes, PROT_NONE))
        return CUDA_ERROR_INVALID_VALUE;
    remove_allocation(mapping);
    return CUDA_SUCCESS;
}

CUresult do_cuMemSetAccess(CUdeviceptr at, size_t bytes, const CUmemAccessDesc *access, size_t count)
{
    allocation *mapping = find_mapping(at, bytes);
    if (!mapping)
        return CUDA_ERROR_INVALID_VALUE;
    if (!valid_access(access, count, mapping->device))
        return CUDA_ERROR_INVALID_DEVICE;
    for (size_t i = 0; i < count; i++)
        mapping->access[access[i].location.id] = (uint8_t)access[i].flags;
    return CUDA_SUCCESS;
}

static void do_nothing(void *data)
{
    (void)data;
}

CUresult do_cuMemAllocAsync(CUdeviceptr *at, size_t bytes, CUstream stream)
{
    CUresult result = find_stream(&stream);
    if (!result)
        result = allocate_on_device(at, bytes, MEMORY_DEVICE, stream->device);
    if (!result)
        ((allocation *)find_allocation(pointer(*at), 1))->is_pooled = true;
    return result;
}

/* Under capture the memory lasts as long as the node that frees it, and such a graph cannot be a child. */
CUresult do_cuMemFreeAsync(CUdeviceptr at, CUstream stream)
{
    const CUresult result = find_stream(&stream);
    if (result)
        return result;
    work *job = work_create(WORK_OTHER, do_nothing, 0);
    job->owned = at;
    return stream_submit(stream, job);
}
