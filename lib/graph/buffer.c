#include "graph/buffer.h"

#include "base/descriptor.h"
#include "graph/graph.h"
#include "graph/handles.h"
#include "graph/ties.h"

static spl_status refuse(const spli_program *program, spl_status status, const char *reason)
{
    return spli_fail(status, "%s %s", spli_buffer_label(program, (uint32_t)program->buffers.count - 1).text, reason);
}

spl_status spli_add_buffer(spl_graph *graph, spli_buffer buffer, const char *name)
{
    spli_program *program = graph->program;
    if (program->buffers.count == SPLI_MAX_BUFFERS)
        return spli_fail(SPL_LIMIT, "the graph is over the limit of %d buffers", SPLI_MAX_BUFFERS);
    const spl_status status = spli_graph_store_name(graph, name, spli_name_length(name), &buffer.name);
    if (status != SPL_OK)
        return status;
    buffer.fixed = buffer.fixed && !buffer.external; /* the application's memory never moves anyway */
    if (!spli_push(&program->buffers, buffer))
        return SPL_NO_MEMORY;
    program->has_automatic |= buffer.automatic;
    if (buffer.automatic && buffer.external)
        return refuse(
            program, SPL_INVALID,
            "is both automatic and external; the planner moves only memory that it plans, so give one of the two");
    if (buffer.names_gpu && !buffer.external)
        return refuse(program, SPL_INVALID,
                      "names a GPU, but the planner places planned memory; tie its tasks instead");
    if (buffer.kept && !spli_lives_on_host(&buffer))
        return refuse(program, SPL_INVALID, "is to be kept, so it must be automatic and have a host side");
    if (buffer.bytes < 0)
        return refuse(program, SPL_INVALID, "has a negative size; check the arithmetic behind its bytes");
    if (buffer.bytes > SPLI_MAX_BYTES)
        return refuse(program, SPL_LIMIT, "is over the limit of 2^48 bytes");
    const uintptr_t highest = UINTPTR_MAX - (uintptr_t)buffer.bytes;
    if ((uintptr_t)buffer.host > highest || (uintptr_t)buffer.device > highest)
        return refuse(program, SPL_INVALID, "runs past the end of the address space; check its pointers");
    return SPL_OK;
}

static spli_host_kind host_kind_of(const spl_buffer_desc *desc)
{
    if (desc->flags & SPL_PINNED)
        return SPLI_HOST_PINNED;
    if (desc->flags & SPL_PAGEABLE)
        return SPLI_HOST_PAGEABLE;
    return desc->host || desc->data ? SPLI_HOST_UNKNOWN : SPLI_HOST_NONE;
}

/* Fills in what a handle implies. Gives NULL, or what is wrong with the descriptor. */
static const char *take_from_handle(spl_buffer_desc *desc)
{
    spli_handles_lock();
    const spli_handle *found = spli_handle_find(desc->data);
    const spli_handle handle = found ? *found : (spli_handle){0};
    spli_handles_unlock();
    desc->flags |= SPL_AUTO;
    if (!handle.name)
        return "has .data that has been destroyed, or that spl_data_create() did not give";
    if ((desc->bytes && (int64_t)desc->bytes != handle.bytes) || (desc->host && desc->host != handle.host))
        return "has other .bytes or .host than its .data; leave them out, and use spl_range() for a part";
    if (desc->flags & SPL_FIXED)
        return "has .data and is SPL_FIXED, but kept data may move between launches; use device memory of your own";
    desc->bytes = (size_t)handle.bytes;
    desc->host = handle.host;
    return NULL;
}

static spl_status declare_buffer(spl_graph *graph, const spl_buffer_desc *given, size_t given_size)
{
    spl_buffer_desc desc;
    spl_status status = spli_read_descriptor(&desc, sizeof desc, given, given_size, "spl_buffer_desc");
    if (status != SPL_OK)
        return status;
    const char *fault = desc.data ? take_from_handle(&desc) : NULL;
    fault = fault ? fault : spli_gpu_fault(desc.gpu);
    const spli_buffer buffer = {.bytes = (int64_t)desc.bytes,
                                .host = (void *)desc.host,
                                .device = desc.device,
                                .data = desc.data,
                                .host_kind = (uint8_t)host_kind_of(&desc),
                                .external = desc.device || (desc.flags & SPL_EXTERNAL),
                                .fixed = desc.flags & SPL_FIXED,
                                .automatic = desc.flags & SPL_AUTO,
                                .kept = desc.data != NULL,
                                .names_gpu = !fault && desc.gpu.given,
                                .gpu = (uint8_t)desc.gpu.index};
    status = spli_add_buffer(graph, buffer, desc.name);
    if (status != SPL_OK)
        return status;
    if (fault)
        return refuse(graph->program, SPL_INVALID, fault);
    if (desc.flags & ~(uint64_t)(SPL_PINNED | SPL_PAGEABLE | SPL_EXTERNAL | SPL_FIXED | SPL_AUTO))
        return refuse(graph->program, SPL_INVALID, "has a flag that this version of streamplan does not know");
    if ((desc.flags & SPL_PINNED) && (desc.flags & SPL_PAGEABLE))
        return refuse(graph->program, SPL_INVALID, "is both SPL_PINNED and SPL_PAGEABLE; give one, or neither");
    return SPL_OK;
}

spl_region spl_buffer_add(spl_graph *graph, const spl_buffer_desc *desc, size_t desc_size)
{
    if (!spli_graph_open(graph) || spli_graph_close(graph, declare_buffer(graph, desc, desc_size)) != SPL_OK)
        return (spl_region){0};
    const spli_program *program = graph->program;
    const uint32_t buffer = (uint32_t)program->buffers.count - 1;
    return (spl_region){
        .graph = program->id, .buffer = buffer, .bytes = program->buffers.at[buffer].bytes, .rows = 1, .planes = 1};
}
