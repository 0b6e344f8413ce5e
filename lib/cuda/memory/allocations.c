#include "cuda/memory/allocations.h"

#include <inttypes.h>

typedef struct {
    unsigned type, managed, access, from_mem_alloc;
    int device;
    unsigned long long id, block;
    CUdeviceptr on_device;
    CUdeviceptr start, mapping_start; /* of the allocation, or of the reservation for virtual memory; of its pages */
    size_t bytes, mapping_bytes;
} pointer_facts;

/* The plural call, unlike the singular, succeeds with zeros on ordinary memory. */
static spl_status ask(CUdeviceptr address, pointer_facts *f)
{
    *f = (pointer_facts){0};
    enum { COUNT = 12 };
    const struct {
        CUpointer_attribute attribute;
        void *value;
    } wanted[COUNT] = {{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, &f->type},
                       {CU_POINTER_ATTRIBUTE_IS_MANAGED, &f->managed},
                       {CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, &f->access},
                       {CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, &f->from_mem_alloc},
                       {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, &f->device},
                       {CU_POINTER_ATTRIBUTE_BUFFER_ID, &f->id},
                       {CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, &f->block},
                       {CU_POINTER_ATTRIBUTE_DEVICE_POINTER, &f->on_device},
                       {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, &f->start},
                       {CU_POINTER_ATTRIBUTE_RANGE_SIZE, &f->bytes},
                       {CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, &f->mapping_start},
                       {CU_POINTER_ATTRIBUTE_MAPPING_SIZE, &f->mapping_bytes}};
    CUpointer_attribute attributes[COUNT];
    void *values[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        attributes[i] = wanted[i].attribute;
        values[i] = wanted[i].value;
    }
    return SPLI_CU(PointerGetAttributes, COUNT, attributes, values, address);
}

static bool is_within(CUdeviceptr address, CUdeviceptr start, size_t bytes)
{
    return address - start < bytes;
}

/* How much of a side is memory that CUDA knows. */
typedef enum { NOT_ALL, ONE_ALLOCATION, SEVERAL_MAPPINGS } coverage;

/* Virtual memory is a reservation with mappings in it, and perhaps holes; the driver's range is the reservation. So a
 * side that outlasts its first mapping is followed from each to the next:
 *
 *     reserved  |----------------------------------------|
 *     mapped    [ id 7 ][ id 9 ]          [ id 12 ]
 *     side         ^--------^   SEVERAL_MAPPINGS
 *     side         ^------------------------^   NOT_ALL, though both of its ends are mapped
 */
static spl_status follow_mappings(pointer_facts facts, CUdeviceptr last, spli_allocation *allocation, coverage *covered)
{
    *covered = NOT_ALL;
    while (!is_within(last, facts.mapping_start, facts.mapping_bytes) || !is_within(last, facts.start, facts.bytes)) {
        const CUdeviceptr next = facts.mapping_start + facts.mapping_bytes;
        if (facts.from_mem_alloc || next > facts.start + facts.bytes || next > last || !facts.mapping_bytes)
            return SPL_OK; /* whatever comes next is another's */
        const spl_status status = ask(next, &facts);
        if (status != SPL_OK || !facts.type || facts.on_device != next)
            return status;
        allocation->id = allocation->id * UINT64_C(0x9e3779b97f4a7c15) + facts.id;
        allocation->read_only |= facts.access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
    }
    *covered = SEVERAL_MAPPINGS;
    return SPL_OK;
}

static spl_status survey(const pointer_facts *first, CUdeviceptr last, spli_allocation *allocation, coverage *covered)
{
    *covered = first->type ? ONE_ALLOCATION : NOT_ALL;
    if (!first->type)
        return SPL_OK;
    *allocation = (spli_allocation){.id = first->id,
                                    .block = first->block,
                                    .device = first->device,
                                    .type = (uint8_t)first->type,
                                    .managed = first->managed,
                                    .read_only = first->access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ};
    const bool in_range = is_within(last, first->start, first->bytes);
    if (!first->bytes || (in_range && is_within(last, first->mapping_start, first->mapping_bytes)))
        return SPL_OK;
    pointer_facts end = {0};
    const spl_status status = in_range ? ask(last, &end) : SPL_OK;
    if (status != SPL_OK || (end.type && end.id == first->id)) /* as a pool's allocation, which has many mappings */
        return status;
    return follow_mappings(*first, last, allocation, covered);
}

static spl_status refuse(const spli_program *program, uint32_t side, const char *fault)
{
    return spli_fail(SPL_INVALID, "the %s side of %s %s", spli_side_name(side),
                     spli_buffer_label(program, spli_side_buffer(side)).text, fault);
}

static spl_status refuse_overrun(const spli_program *program, uint32_t side)
{
    const uint32_t buffer = spli_side_buffer(side);
    return spli_fail(SPL_INVALID, "%s has %" PRId64 " bytes, which run past the end of its %s memory",
                     spli_buffer_label(program, buffer).text, program->buffers.at[buffer].bytes,
                     spli_is_device_side(side) ? "device" : "managed");
}

static spl_status check_host(const spli_gpu *gpu, const spli_program *program, uint32_t side,
                             const pointer_facts *facts, coverage covered)
{
    if (facts->managed && !gpu->device.concurrent_managed)
        return refuse(program, side,
                      "is managed memory, which the CPU may not touch while this GPU works; give it as .device");
    if (!facts->managed && facts->type == CU_MEMORYTYPE_DEVICE)
        return refuse(program, side, "is device memory; give it as .device");
    return facts->managed && covered == NOT_ALL ? refuse_overrun(program, side) : SPL_OK;
}

static bool is_on_host(const pointer_facts *facts)
{
    return facts->type ? facts->type == CU_MEMORYTYPE_HOST : !facts->bytes;
}

static spl_status check_device(const spli_gpu *gpu, const spli_program *program, uint32_t side, CUdeviceptr address,
                               const pointer_facts *facts, coverage covered)
{
    const bool is_hosts = is_on_host(facts);
    if (is_hosts && gpu->device.pageable_access)
        return SPL_OK;
    if (!facts->type)
        return refuse(program, side, "is no memory that the GPU can reach; give it as .host");
    if (is_hosts && facts->on_device != address)
        return refuse(
            program, side,
            "is host memory that the GPU sees at another address; give the one from cudaHostGetDevicePointer");
    if (!facts->managed && !facts->on_device)
        return spli_fail(SPL_INVALID,
                         "the device side of %s is on GPU %d, out of reach of the context's GPU %d; "
                         "enable peer access, or call cuMemSetAccess",
                         spli_buffer_label(program, spli_side_buffer(side)).text, facts->device, gpu->ordinal);
    return covered == NOT_ALL ? refuse_overrun(program, side) : SPL_OK;
}

static uint8_t host_kind_of(const spli_buffer *buffer, CUdeviceptr address, const pointer_facts *facts,
                            coverage covered)
{
    if (buffer->host_kind == SPLI_HOST_PAGEABLE || covered != ONE_ALLOCATION)
        return SPLI_HOST_PAGEABLE;
    return facts->managed || facts->on_device != address ? SPLI_HOST_DIRECT : SPLI_HOST_PINNED;
}

/* With that GPU current. */
static spl_status inspect(const spli_gpu *gpu, const spli_program *program, uint32_t side, CUdeviceptr start,
                          spli_allocation *allocation)
{
    const spli_buffer *buffer = &program->buffers.at[spli_side_buffer(side)];
    pointer_facts facts;
    coverage covered = NOT_ALL;
    spl_status status = ask(start, &facts);
    if (status == SPL_OK)
        status = survey(&facts, start + (uint64_t)buffer->bytes - 1, allocation, &covered);
    if (status != SPL_OK)
        return status;
    if (spli_is_device_side(side))
        return check_device(gpu, program, side, start, &facts, covered);
    const bool is_anothers = gpu->count > 1 && !facts.on_device; /* pinned for another GPU alone */
    allocation->host_kind = is_anothers ? SPLI_HOST_PAGEABLE : host_kind_of(buffer, start, &facts, covered);
    return check_host(gpu, program, side, &facts, covered);
}

static spl_status inspect_from(const spli_gpu *gpu, const spli_program *program, uint32_t side, CUdeviceptr start,
                               spli_allocation *allocation)
{
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    status = inspect(gpu, program, side, start, allocation);
    spli_depart(gpu->visited);
    return status;
}

static spl_status inspect_host_side(const spli_gpu *gpus, const spli_program *program, uint32_t side, CUdeviceptr start,
                                    spli_allocation *allocation)
{
    spl_status status = inspect(gpus, program, side, start, allocation);
    for (const spli_gpu *gpu = gpus + 1; status == SPL_OK && gpu < gpus + gpus->count; gpu++) {
        spli_allocation there = {0};
        if (spli_gpu_is_repeated(gpu) || (status = inspect_from(gpu, program, side, start, &there)) != SPL_OK)
            continue;
        if (allocation->host_kind == SPLI_HOST_PINNED || there.host_kind == SPLI_HOST_PAGEABLE)
            allocation->host_kind = there.host_kind;
        allocation->read_only |= there.read_only;
    }
    return status;
}

spl_status spli_inspect_side(const spli_gpu *gpu, const spli_program *program, uint32_t side, const void *address,
                             spli_allocation *allocation)
{
    const spli_buffer *buffer = &program->buffers.at[spli_side_buffer(side)];
    const CUdeviceptr start = (CUdeviceptr)address;
    spli_gpu_set gpus = SPLI_ANY_GPU;
    spl_status status = SPL_OK;
    *allocation = (spli_allocation){0};
    if (!address || !buffer->bytes)
        allocation->host_kind = buffer->host_kind == SPLI_HOST_UNKNOWN ? SPLI_HOST_PINNED : buffer->host_kind;
    else if (gpu->count == 1)
        status = inspect(gpu, program, side, start, allocation);
    else if (!spli_is_device_side(side))
        status = inspect_host_side(gpu, program, side, start, allocation);
    else if ((status = spli_find_gpus_of(gpu, start, &gpus)) == SPL_OK)
        status = inspect_from(&gpu[spli_lowest_gpu(gpus)], program, side, start, allocation);
    allocation->gpus = gpus;
    return status;
}

static spl_status ask_from(const spli_gpu *gpu, CUdeviceptr address, pointer_facts *facts)
{
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    status = ask(address, facts);
    spli_depart(gpu->visited);
    return status;
}

/* CUDA does not promise to answer for another device's memory, and some drivers have not. So a failure counts only if
 * no GPU owns the address. */
spl_status spli_find_gpus_of(const spli_gpu *gpus, CUdeviceptr address, spli_gpu_set *found)
{
    spli_gpu_set reaching = 0;
    spl_status failure = SPL_OK;
    for (const spli_gpu *gpu = gpus; gpu < gpus + gpus->count && spli_only_if_fatal(failure) == SPL_OK; gpu++) {
        if (spli_gpu_is_repeated(gpu))
            continue;
        pointer_facts facts;
        const spl_status status = ask_from(gpu, address, &facts);
        if (status != SPL_OK) {
            failure = status;
        } else if (facts.type == CU_MEMORYTYPE_DEVICE && !facts.managed && facts.device == gpu->ordinal) {
            reaching = gpu->twins;
            failure = SPL_OK;
            break;
        } else if (facts.managed || facts.on_device == address ||
                   (facts.type && is_on_host(&facts) && gpu->device.pageable_access)) {
            reaching |= gpu->twins;
        }
    }
    *found = !reaching || reaching == spli_gpus_below(gpus->count) ? SPLI_ANY_GPU : reaching;
    return failure;
}

spl_status spli_check_arena(const spli_gpu *gpu, spli_block arena)
{
    pointer_facts facts;
    spli_allocation allocation = {0};
    coverage covered = NOT_ALL;
    spl_status status = ask((CUdeviceptr)arena.at, &facts);
    if (status == SPL_OK)
        status = survey(&facts, (CUdeviceptr)arena.at + (uint64_t)arena.bytes - 1, &allocation, &covered);
    if (status != SPL_OK)
        return status;
    if (facts.type != CU_MEMORYTYPE_DEVICE || facts.device != gpu->ordinal || allocation.read_only)
        return spli_fail(SPL_INVALID, "the context's .arena is no writable memory of GPU %d; allocate it there",
                         gpu->ordinal);
    if (covered == NOT_ALL)
        return spli_fail(SPL_INVALID, "the context's .memory_bytes run past the end of its .arena");
    return SPL_OK;
}

spl_status spli_is_read_only(const void *address, int64_t bytes, bool *read_only)
{
    pointer_facts facts;
    spli_allocation allocation = {0};
    coverage covered = NOT_ALL;
    spl_status status = ask((CUdeviceptr)address, &facts);
    if (status == SPL_OK)
        status = survey(&facts, (CUdeviceptr)address + (uint64_t)bytes - 1, &allocation, &covered);
    *read_only = allocation.read_only;
    return status;
}
