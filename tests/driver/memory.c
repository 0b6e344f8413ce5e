/* Allocations of all kinds, in one table sorted by address. Fresh memory is poisoned, and has guards on both sides. */
#include "driver/state.h"
#include "driver/watch.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

enum { GUARD_BYTES = 256, GUARD = 0xa5, POISONED_END_BYTES = 32 << 20, MOST_REUSED_BYTES = 64 << 20 };
/* A larger block is mapped by itself: a sanitizer takes seconds to free gigabytes, even untouched ones. */
enum { MOST_HEAP_BYTES = 1 << 30 };
/* Where registered memory lies for the GPU, if it cannot use the host's address. */
static const CUdeviceptr alias_offset = (CUdeviceptr)1 << 48;

static allocation *table;
static size_t table_count;
static uint64_t allocation_ids;
static allocation last_freed[ALLOCATION_KINDS]; /* the next allocation of its size gets its address, as on a GPU */

/* The first entry that ends after this address. */
UNWATCHED_FUNCTION static size_t position_of(uintptr_t at)
{
    size_t low = 0, high = table_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if ((uintptr_t)table[middle].base + table[middle].bytes <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

UNWATCHED_FUNCTION const allocation *find_allocation(const void *at, size_t bytes)
{
    const size_t i = position_of((uintptr_t)at);
    return i < table_count && (uintptr_t)table[i].base < (uintptr_t)at + bytes ? &table[i] : NULL;
}

UNWATCHED_FUNCTION bool allocation_holds(const allocation *holder, const void *at, size_t bytes, int device)
{
    if (!holder || (uintptr_t)at < (uintptr_t)holder->base)
        return false;
    for (; access_from(holder, device); holder++) {
        const char *end = holder->base + holder->bytes;
        if (bytes <= (size_t)(end - (const char *)at))
            return true;
        if (!holder->is_mapping || holder + 1 == table + table_count || holder[1].base != end)
            break;
    }
    return false;
}

UNWATCHED_FUNCTION static bool is_aliased(const allocation *entry, int device)
{
    return entry->kind == MEMORY_REGISTERED &&
           !sim.contexts[device].attributes[CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM];
}

UNWATCHED_FUNCTION bool sim_reaches(const void *at, size_t bytes)
{
    const int device = running_device();
    const allocation *holder = find_allocation(at, 1);
    /* Unlike a copy, a kernel may go on from one registration into the next. */
    while (holder && holder->kind == MEMORY_REGISTERED && !is_aliased(holder, device) && access_from(holder, device) &&
           bytes > (size_t)(holder->base + holder->bytes - (const char *)at)) {
        bytes -= (size_t)(holder->base + holder->bytes - (const char *)at);
        at = holder->base + holder->bytes;
        holder = find_allocation(at, 1);
    }
    if (!bytes)
        return true;
    if (!allocation_holds(holder, at, bytes, device) || is_aliased(holder, device)) {
        fault_running_context(CUDA_ERROR_ILLEGAL_ADDRESS);
        return false;
    }
    sim.counts.remote_accesses += holder->kind == MEMORY_DEVICE && holder->device != device;
    note_use(holder);
    return true;
}

/* Of the device's free memory. An allocation of over half a page gets whole pages, and a smaller one its share of a
 * page that is filled with its like. */
static int64_t taken_bytes(size_t bytes)
{
    const size_t page_bytes = 2 << 20;
    const size_t sharing = page_bytes / bytes;
    return (int64_t)(sharing > 1 ? page_bytes / sharing : (bytes + page_bytes - 1) / page_bytes * page_bytes);
}

static void account(const allocation *entry, int64_t sign)
{
    const int64_t bytes = sign * (int64_t)entry->bytes;
    sim.counts.live.allocations += sign;
    if (entry->kind == MEMORY_PINNED || entry->kind == MEMORY_REGISTERED) {
        sim.counts.live.pinned_bytes += bytes;
    } else {
        sim.counts.live.device_bytes += bytes;
        CUcontext owner = &sim.contexts[entry->device];
        owner->used_bytes += sign * taken_bytes(entry->bytes);
        owner->counts.device_bytes += bytes;
        if (owner->counts.device_bytes > owner->counts.peak_device_bytes)
            owner->counts.peak_device_bytes = owner->counts.device_bytes;
    }
}

allocation *add_allocation(char *base, size_t bytes, memory_kind kind, int device)
{
    const size_t i = position_of((uintptr_t)base);
    table = resize(table, (table_count + 1) * sizeof *table);
    memmove(&table[i + 1], &table[i], (table_count++ - i) * sizeof *table);
    table[i] = (allocation){.base = base, .bytes = bytes, .kind = kind, .device = device, .id = ++allocation_ids};
    for (int each = 0; each < SIM_MAX_DEVICES; each++)
        if (each == device || kind == MEMORY_PINNED || kind == MEMORY_MANAGED)
            table[i].access[each] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    account(&table[i], 1);
    return &table[i];
}

void remove_allocation(const allocation *entry)
{
    const size_t i = (size_t)(entry - table);
    account(entry, -1);
    memmove(&table[i], &table[i + 1], (--table_count - i) * sizeof *table);
}

/* The middle of a huge allocation is left alone, so that it takes no pages until it is used. */
void poison(char *base, size_t bytes)
{
    const size_t end_bytes = bytes < POISONED_END_BYTES ? bytes : POISONED_END_BYTES;
    UNWATCHED(memset(base, SIM_POISON, end_bytes));
    if (bytes > end_bytes)
        UNWATCHED(memset(base + bytes - end_bytes, SIM_POISON, end_bytes));
}

static void *take_block(size_t bytes, memory_kind kind)
{
    void *block = NULL;
    if (bytes > MOST_HEAP_BYTES) {
        block =
            mmap(NULL, GUARD_BYTES + bytes + GUARD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return block == MAP_FAILED ? NULL : block;
    }
    if (last_freed[kind].bytes != bytes)
        return posix_memalign(&block, GUARD_BYTES, GUARD_BYTES + bytes + GUARD_BYTES) ? NULL : block;
    ASAN_UNPOISON_MEMORY_REGION(last_freed[kind].base, bytes);
    block = last_freed[kind].base - GUARD_BYTES;
    last_freed[kind] = (allocation){0};
    return block;
}

static void give_block(allocation freed)
{
    if (freed.bytes <= MOST_REUSED_BYTES) {
        const allocation older = last_freed[freed.kind];
        ASAN_POISON_MEMORY_REGION(freed.base, freed.bytes);
        last_freed[freed.kind] = freed;
        freed = older;
    }
    if (freed.bytes > MOST_HEAP_BYTES)
        (void)munmap(freed.base - GUARD_BYTES, GUARD_BYTES + freed.bytes + GUARD_BYTES);
    else if (freed.base)
        free(freed.base - GUARD_BYTES);
}

static CUresult obtain(void **at, size_t bytes, memory_kind kind, int device)
{
    if (bytes > (size_t)1 << 46 || (kind != MEMORY_PINNED && taken_bytes(bytes) > room_on_device(device)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    void *block = take_block(bytes, kind);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    char *base = (char *)block + GUARD_BYTES;
    memset(block, GUARD, GUARD_BYTES);
    poison(base, bytes);
    memset(base + bytes, GUARD, GUARD_BYTES);
    (void)add_allocation(base, bytes, kind, device);
    *at = base;
    return CUDA_SUCCESS;
}

static CUresult give_back(const allocation *entry)
{
    char *base = entry->base;
    for (size_t i = 0; i < GUARD_BYTES; i++)
        if ((unsigned char)*(base - 1 - i) != GUARD || (unsigned char)base[entry->bytes + i] != GUARD)
            note_misuse("something wrote just outside an allocation");
    give_block(*entry);
    remove_allocation(entry);
    return CUDA_SUCCESS;
}

static const allocation *starting_at(const void *base)
{
    const allocation *entry = find_allocation(base, 1);
    return entry && entry->base == base ? entry : NULL;
}

CUresult allocate_on_device(CUdeviceptr *at, size_t bytes, memory_kind kind, int device)
{
    void *base = NULL;
    const CUresult result = at && bytes ? obtain(&base, bytes, kind, device) : CUDA_ERROR_INVALID_VALUE;
    if (!result)
        *at = (CUdeviceptr)base;
    return result;
}

CUresult do_cuMemAlloc(CUdeviceptr *at, size_t bytes)
{
    return allocate_on_device(at, bytes, MEMORY_DEVICE, current_context()->device);
}

CUresult do_cuMemAllocManaged(CUdeviceptr *at, size_t bytes, unsigned flags)
{
    const bool known = flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST;
    return known ? allocate_on_device(at, bytes, MEMORY_MANAGED, current_context()->device) : CUDA_ERROR_INVALID_VALUE;
}

/* Freeing may wait for the GPU but need not, so here it never does. */
CUresult do_cuMemFree(CUdeviceptr at)
{
    const allocation *entry = starting_at(pointer(at));
    if (entry && !entry->is_mapping && (entry->kind == MEMORY_DEVICE || entry->kind == MEMORY_MANAGED))
        return give_back(entry);
    return at ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult do_cuMemHostAlloc(void **at, size_t bytes, unsigned flags)
{
    if (!at || flags > (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED))
        return CUDA_ERROR_INVALID_VALUE;
    *at = NULL;
    const CUresult result = bytes ? obtain(at, bytes, MEMORY_PINNED, current_context()->device) : CUDA_SUCCESS;
    if (*at)
        ((allocation *)starting_at(*at))->is_portable = flags & CU_MEMHOSTALLOC_PORTABLE;
    return result;
}

CUresult do_cuMemFreeHost(void *at)
{
    const allocation *entry = starting_at(at);
    if (entry && entry->kind == MEMORY_PINNED)
        return give_back(entry);
    return at ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult do_cuMemHostRegister(void *at, size_t bytes, unsigned flags)
{
    if (!at || !bytes || flags >= 2 * CU_MEMHOSTREGISTER_READ_ONLY)
        return CUDA_ERROR_INVALID_VALUE;
    const allocation *known = find_allocation(at, bytes);
    if (known)
        return known->kind == MEMORY_REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : CUDA_ERROR_INVALID_VALUE;
    allocation *added = add_allocation(at, bytes, MEMORY_REGISTERED, current_context()->device);
    const CUmemAccess_flags access =
        flags & CU_MEMHOSTREGISTER_READ_ONLY ? CU_MEM_ACCESS_FLAGS_PROT_READ : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    added->is_portable = flags & CU_MEMHOSTREGISTER_PORTABLE;
    for (int each = 0; each < SIM_MAX_DEVICES; each++)
        if (each == added->device || added->is_portable)
            added->access[each] = (uint8_t)access;
    return CUDA_SUCCESS;
}

CUresult do_cuMemHostUnregister(void *at)
{
    const allocation *entry = find_allocation(at, 1);
    if (!entry)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    if (entry->kind != MEMORY_REGISTERED || entry->base != at)
        return CUDA_ERROR_INVALID_VALUE;
    remove_allocation(entry);
    return CUDA_SUCCESS;
}

/* Attributes are as the current context sees them, or without one as the owner does. */
static int viewer_of(const allocation *entry)
{
    return current_context() ? current_context()->device : entry->device;
}

static CUdeviceptr device_address(const allocation *entry, CUdeviceptr at)
{
    if (!entry || !access_from(entry, viewer_of(entry)))
        return 0;
    return is_aliased(entry, viewer_of(entry)) ? at + alias_offset : at;
}

CUresult do_cuMemHostGetDevicePointer(CUdeviceptr *on_device, void *at, unsigned flags)
{
    const allocation *entry = find_allocation(at, 1);
    if (flags || !device_address(entry, (CUdeviceptr)at) || entry->kind == MEMORY_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    *on_device = device_address(entry, (CUdeviceptr)at);
    return CUDA_SUCCESS;
}

CUresult do_cuMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    const int64_t room = room_on_device(current_context()->device) - sim.hidden_bytes;
    if (free_bytes)
        *free_bytes = room > 0 ? (size_t)room : 0;
    if (total_bytes)
        *total_bytes = (size_t)current_context()->memory_bytes;
    return CUDA_SUCCESS;
}

static CUresult read_attribute(void *to, CUpointer_attribute attribute, CUdeviceptr at, const allocation *entry)
{
    const allocation known = entry ? *entry : (allocation){.device = CU_DEVICE_INVALID};
    const bool on_host = known.kind == MEMORY_PINNED || known.kind == MEMORY_REGISTERED;
    CUdeviceptr range_start = (CUdeviceptr)known.base;
    size_t range_bytes = known.bytes;
    const bool has_range = find_reservation(at, &range_start, &range_bytes) || entry; /* mapped or not */
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)to = entry && belongs_to_context(entry) ? &sim.contexts[known.device] : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)to = !entry ? 0 : on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)to = device_address(entry, at);
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)to = entry && known.kind == MEMORY_DEVICE ? NULL : pointer(at);
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)to = known.kind == MEMORY_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)to = known.device;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: /* here no two allocations share one */
        *(unsigned long long *)to = known.id;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        if (has_range)
            *(CUdeviceptr *)to = range_start;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        if (has_range)
            *(size_t *)to = range_bytes;
        break;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        *(CUdeviceptr *)to = (CUdeviceptr)known.base;
        break;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        *(size_t *)to = known.bytes;
        break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        *(unsigned *)to = entry ? access_from(entry, viewer_of(entry)) : CU_MEM_ACCESS_FLAGS_PROT_NONE;
        break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *(unsigned *)to = entry && known.kind == MEMORY_DEVICE && belongs_to_context(entry);
        break;
    default:
        note_misuse("the simulator lacks a pointer attribute that was asked for");
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult do_cuPointerGetAttribute(void *to, CUpointer_attribute attribute, CUdeviceptr at)
{
    const allocation *entry = find_allocation(pointer(at), 1);
    if (!entry || (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && !device_address(entry, at)))
        return CUDA_ERROR_INVALID_VALUE;
    return read_attribute(to, attribute, at, entry);
}

CUresult do_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **to, CUdeviceptr at)
{
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && !result; i++)
        result = read_attribute(to[i], attributes[i], at, find_allocation(pointer(at), 1));
    return result;
}
