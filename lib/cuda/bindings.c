#include "cuda/bindings.h"

#include <inttypes.h>
#include <string.h>

#include "cuda/pieces.h"
#include "cuda/pools.h"
#include "cuda/run.h"

typedef struct {
    unsigned type, managed;
    int device;
    CUdeviceptr start, on_device;
    size_t bytes;
} pointer_facts;

/* The plural call, unlike the singular, succeeds with zeros on ordinary memory. */
static spl_status ask(const void *pointer, pointer_facts *facts)
{
    *facts = (pointer_facts){0};
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&facts->type, &facts->managed, &facts->device, &facts->start, &facts->on_device, &facts->bytes};
    return SPLI_CU(PointerGetAttributes, sizeof attributes / sizeof *attributes, attributes, values,
                   (CUdeviceptr)pointer);
}

static bool covers(const pointer_facts *facts, const void *pointer, int64_t bytes)
{
    const uint64_t offset = (CUdeviceptr)pointer - facts->start;
    return offset < facts->bytes && (uint64_t)bytes <= facts->bytes - offset;
}

spl_status spli_classify_host(const spl_context *context, const spli_program *program, uint32_t buffer,
                              const void *host, uint8_t *kind)
{
    const spli_buffer *declared = &program->buffers.at[buffer];
    *kind = declared->host_kind == SPLI_HOST_UNKNOWN ? SPLI_HOST_PINNED : declared->host_kind;
    if (!host || !declared->bytes)
        return SPL_OK;
    pointer_facts facts;
    const spl_status status = ask(host, &facts);
    if (status != SPL_OK)
        return status;
    if (facts.managed && !context->device.concurrent_managed)
        return spli_fail(SPL_INVALID,
                         "the host side of %s is managed memory, which the CPU may not touch while this GPU works; "
                         "give it as .device",
                         spli_buffer_label(program, buffer).text);
    if (!facts.managed && facts.type == CU_MEMORYTYPE_DEVICE)
        return spli_fail(SPL_INVALID, "the host side of %s is device memory; give it as .device",
                         spli_buffer_label(program, buffer).text);
    if (*kind == SPLI_HOST_PAGEABLE)
        return SPL_OK;
    if (!facts.managed && (facts.type != CU_MEMORYTYPE_HOST || !covers(&facts, host, declared->bytes)))
        *kind = SPLI_HOST_PAGEABLE;
    else if (facts.managed || facts.on_device != (CUdeviceptr)host)
        *kind = SPLI_HOST_DIRECT;
    return SPL_OK;
}

spl_status spli_check_device(const spl_context *context, const spli_program *program, uint32_t buffer,
                             const void *device)
{
    const int64_t bytes = program->buffers.at[buffer].bytes;
    if (!device || !bytes)
        return SPL_OK;
    pointer_facts facts;
    spl_status status = ask(device, &facts);
    if (status != SPL_OK || (!facts.type && context->device.pageable_access))
        return status;
    if (!facts.type)
        return spli_fail(SPL_INVALID, "the device side of %s is no memory that the GPU can reach; give it as .host",
                         spli_buffer_label(program, buffer).text);
    if (facts.type == CU_MEMORYTYPE_DEVICE && !facts.managed && facts.device != context->ordinal && !facts.on_device)
        return spli_fail(SPL_INVALID, "the device side of %s is on GPU %d, out of reach of the context's GPU %d",
                         spli_buffer_label(program, buffer).text, facts.device, context->ordinal);
    if (!facts.bytes || covers(&facts, device, bytes))
        return SPL_OK;
    status = ask((const char *)device + bytes - 1, &facts); /* virtual memory may span several allocations */
    if (status == SPL_OK && !facts.type)
        return spli_fail(SPL_INVALID, "%s has %" PRId64 " bytes, which run past the end of its device memory",
                         spli_buffer_label(program, buffer).text, bytes);
    return status;
}

static size_t first_unbound_side(const spl_run *run)
{
    for (size_t side = 0; side < 2 * run->program->buffers.count; side++)
        if (run->script->sides[side].used && !(side % 2 ? run->device : run->host)[side / 2])
            return side;
    return SIZE_MAX;
}

bool spli_has_addresses(const spl_run *run)
{
    return first_unbound_side(run) == SIZE_MAX;
}

spl_status spli_bind(spl_run *run)
{
    const size_t count = run->program->buffers.count;
    const size_t unbound = first_unbound_side(run);
    if (unbound != SIZE_MAX)
        return spli_fail(SPL_INVALID, "%s has no %s address; give one with spl_rebind() before the launch",
                         spli_buffer_label(run->program, (uint32_t)(unbound / 2)).text,
                         unbound % 2 ? "device" : "host");
    spli_bindings *made = spli_allocate(1, sizeof *made + 2 * count * sizeof(void *));
    if (!made)
        return SPL_NO_MEMORY;
    void **addresses = (void **)(made + 1);
    *made = (spli_bindings){.references = 1, .host = addresses, .device = addresses + count};
    memcpy((void *)made->host, (const void *)run->host, count * sizeof(void *));
    memcpy((void *)made->device, (const void *)run->device, count * sizeof(void *));
    const size_t pieces = run->script->piece_count;
    const spl_status status =
        pieces ? spli_table_take(run->context, (int64_t)(pieces * sizeof(spli_piece)), &made->table) : SPL_OK;
    if (status != SPL_OK) {
        free(made);
        return status;
    }
    const spl_plan *plan = run->script->plan;
    for (size_t s = 0, filled = 0; filled < pieces; s++)
        if (plan->steps.at[s].method == SPLI_BY_GATHER)
            filled += spli_cut_pieces(plan, &plan->steps.at[s], made, (spli_piece *)made->table.at + filled);
    run->bindings = made;
    return SPL_OK;
}

spli_bindings *spli_bindings_retain(spli_bindings *bindings)
{
    bindings->references++;
    return bindings;
}

void spli_bindings_release(spl_context *context, spli_bindings **bindings)
{
    if (*bindings && !--(*bindings)->references) {
        spli_table_give(context, &(*bindings)->table);
        free(*bindings);
    }
    *bindings = NULL;
}
