#include "cuda/memory/run_memory.h"

#include "cuda/memory/pieces.h"

spl_status spli_run_memory_init(spli_run_memory *memory, spli_gpu *gpu, const spli_program *program)
{
    const uint32_t sides = spli_side_count(program);
    *memory = (spli_run_memory){.gpu = gpu,
                                .addresses = (void **)spli_allocate(sides, sizeof(void *)),
                                .allocations = spli_allocate(sides, sizeof *memory->allocations),
                                .host_kinds = spli_allocate(program->buffers.count, sizeof *memory->host_kinds)};
    spl_status status = memory->addresses && memory->allocations && memory->host_kinds ? SPL_OK : SPL_NO_MEMORY;
    for (uint32_t side = 0; status == SPL_OK && side < sides; side++) {
        memory->addresses[side] = spli_declared_address(program, side);
        status = spli_inspect_side(gpu, program, side, memory->addresses[side], &memory->allocations[side]);
        if (!spli_is_device_side(side))
            memory->host_kinds[spli_side_buffer(side)] = memory->allocations[side].host_kind;
    }
    return status;
}

void spli_run_memory_free(spli_run_memory *memory)
{
    spli_bindings_release(&memory->bindings);
    spli_clear(&memory->watched);
    free(memory->host_kinds);
    free(memory->allocations);
    free((void *)memory->addresses);
}

/* Staging can move any memory, and the driver's own copies can move pinned memory too. */
static bool plan_can_move(uint8_t planned, uint8_t kind)
{
    return planned == kind || planned == SPLI_HOST_PAGEABLE || kind == SPLI_HOST_PINNED;
}

static bool differs(const spli_allocation *a, const spli_allocation *b)
{
    return a->id != b->id || a->read_only != b->read_only;
}

static void set_side(spli_run_memory *memory, const spli_memory_use *use, uint32_t side, void *address,
                     const spli_allocation *allocation)
{
    uint8_t *planned_kind = &memory->host_kinds[spli_side_buffer(side)];
    const bool changes_kind = !spli_is_device_side(side) && !plan_can_move(*planned_kind, allocation->host_kind);
    if (changes_kind) {
        *planned_kind = allocation->host_kind;
        memory->needs_new_plan |= use->sides[side].crosses_link;
    }
    const bool moves = address != memory->addresses[side];
    if (moves || changes_kind || differs(allocation, &memory->allocations[side]))
        spli_bindings_release(&memory->bindings);
    memory->has_moved |= moves;
    memory->unaliased_at = 0;
    memory->addresses[side] = address;
    memory->allocations[side] = *allocation;
}

/* For memory that comes after the plan. */
static spl_status inspect_for_plan(const spli_run_memory *memory, const spli_program *program, uint32_t side,
                                   const void *address, spli_allocation *allocation)
{
    const uint32_t buffer = spli_side_buffer(side);
    const uint32_t planned = program->buffers.at[buffer].gpu;
    const spl_status status = spli_inspect_side(memory->gpu, program, side, address, allocation);
    if (status != SPL_OK || spli_has_gpu(allocation->gpus, planned))
        return status;
    return spli_fail(SPL_INVALID,
                     "the new device side of %s is on %s, but the run has that buffer on %s; give memory there, or "
                     "prepare another run",
                     spli_buffer_label(program, buffer).text,
                     spli_name_gpu(&memory->gpu[spli_lowest_gpu(allocation->gpus)]).text,
                     spli_name_gpu(&memory->gpu[planned]).text);
}

spl_status spli_run_memory_rebind(spli_run_memory *memory, const spli_memory_use *use, uint32_t buffer, void *host,
                                  void *device)
{
    const spli_program *program = use->plan->program;
    spli_allocation on_host;
    spli_allocation on_device;
    spl_status status = inspect_for_plan(memory, program, spli_device_side(buffer), device, &on_device);
    if (status == SPL_OK)
        status = spli_inspect_side(memory->gpu, program, spli_host_side(buffer), host, &on_host);
    if (status == SPL_OK && host)
        set_side(memory, use, spli_host_side(buffer), host, &on_host);
    if (status == SPL_OK && device)
        set_side(memory, use, spli_device_side(buffer), device, &on_device);
    return status;
}

static spl_status inspect_all_anew(spli_run_memory *memory, const spli_memory_use *use)
{
    const spli_program *program = use->plan->program;
    for (uint32_t side = 0; side < spli_side_count(program); side++) {
        if (!use->sides[side].used)
            continue;
        spli_allocation now;
        const spl_status status = inspect_for_plan(memory, program, side, memory->addresses[side], &now);
        if (status != SPL_OK)
            return status;
        set_side(memory, use, side, memory->addresses[side], &now);
    }
    return SPL_OK;
}

spl_status spli_run_memory_check(spli_run_memory *memory, const spli_memory_use *use)
{
    for (size_t i = 0; i < memory->watched.count; i++) {
        const uint32_t side = memory->watched.at[i];
        spli_allocation now;
        const spl_status status =
            spli_inspect_side(memory->gpu, use->plan->program, side, memory->addresses[side], &now);
        if (status != SPL_OK)
            return status;
        if (differs(&now, &memory->allocations[side]))
            return inspect_all_anew(memory, use);
    }
    return SPL_OK;
}

/* Asking takes as long as gathering two small copies does. But one live allocation shows that its whole block is
 * still pinned, so of 2,000 small pinned buffers only one or two are watched. */
static bool choose_watched(spli_run_memory *memory, const spli_memory_use *use)
{
    uint64_t vouched_for = 0;
    memory->watched.count = 0;
    for (uint32_t side = 0; side < spli_side_count(use->plan->program); side++) {
        const uint64_t block = memory->allocations[side].block;
        const bool is_replayed = use->replays && use->sides[side].ties_node;
        const bool must_be_pinned = use->sides[side].crosses_link && !spli_is_device_side(side);
        if (!is_replayed && (!must_be_pinned || (block && block == vouched_for)))
            continue;
        if (!spli_push(&memory->watched, side))
            return false;
        vouched_for = block;
    }
    return true;
}

static uint32_t first_unbound_side(const spli_run_memory *memory, const spli_memory_use *use)
{
    for (uint32_t side = 0; side < spli_side_count(use->plan->program); side++)
        if (use->sides[side].used && !memory->addresses[side])
            return side;
    return SPLI_NONE;
}

bool spli_run_memory_is_complete(const spli_run_memory *memory, const spli_memory_use *use)
{
    return first_unbound_side(memory, use) == SPLI_NONE;
}

/* For a side that is read-only in some part. A region counts from its first byte to its last. */
static spl_status check_writes(const spli_run_memory *memory, const spli_program *program, uint32_t side)
{
    const uint32_t buffer = spli_side_buffer(side);
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        for (uint32_t u = 0; u < task->use_count && task->kind != SPLI_HOST && !task->empty; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            const int64_t bytes = spli_box_end(&use->box) - use->box.offset;
            if (spli_final_side_of_use(program, task, u) != side || use->mode == SPLI_IN || bytes <= 0)
                continue;
            bool read_only = false;
            const spl_status status =
                spli_is_read_only((char *)memory->addresses[side] + use->box.offset, bytes, &read_only);
            if (status != SPL_OK)
                return status;
            if (read_only)
                return spli_fail(
                    SPL_INVALID, "%s writes the %s side of %s, which is read-only to the GPU; map it for writing",
                    spli_task_label(program, t).text, spli_side_name(side), spli_buffer_label(program, buffer).text);
        }
    }
    return SPL_OK;
}

static spl_status check_sides(const spli_run_memory *memory, const spli_memory_use *use)
{
    const spli_program *program = use->plan->program;
    const uint32_t unbound = first_unbound_side(memory, use);
    if (unbound != SPLI_NONE)
        return spli_fail(SPL_INVALID, "%s has no %s address; give one with spl_rebind() before the launch",
                         spli_buffer_label(program, spli_side_buffer(unbound)).text, spli_side_name(unbound));
    spl_status status = SPL_OK;
    for (uint32_t side = 0; status == SPL_OK && side < spli_side_count(program); side++)
        if (use->sides[side].gpu_writes && memory->allocations[side].read_only)
            status = check_writes(memory, program, side);
    return status;
}

static spl_status write_table(spli_bindings *bindings, const spli_memory_use *use)
{
    const spl_plan *plan = use->plan;
    const spl_status status =
        spli_table_take(bindings->pools, (int64_t)(use->piece_count * sizeof(spli_gather_piece)), &bindings->table);
    for (size_t s = 0, filled = 0; status == SPL_OK && filled < use->piece_count; s++)
        if (plan->steps.at[s].method == SPLI_BY_GATHER)
            filled +=
                spli_cut_pieces(plan, &plan->steps.at[s], bindings, (spli_gather_piece *)bindings->table.at + filled);
    return status;
}

spl_status spli_run_memory_bind(spli_run_memory *memory, const spli_memory_use *use)
{
    spl_status status = check_sides(memory, use);
    if (status != SPL_OK)
        return status;
    memory->bindings = spli_bindings_create(&memory->gpu->pools, spli_side_count(use->plan->program), memory->addresses,
                                            memory->allocations, use->resident, use->resident_count);
    status = memory->bindings && choose_watched(memory, use) ? SPL_OK : SPL_NO_MEMORY;
    if (status == SPL_OK && use->piece_count)
        status = write_table(memory->bindings, use);
    if (status != SPL_OK)
        spli_bindings_release(&memory->bindings);
    return status;
}

int64_t spli_pageable_bytes(const spli_run_memory *memory, const spli_program *program)
{
    int64_t bytes = 0;
    for (size_t b = 0; b < program->buffers.count; b++)
        if (memory->host_kinds[b] == SPLI_HOST_PAGEABLE)
            bytes = spli_add_saturated(bytes, program->buffers.at[b].bytes);
    return bytes;
}
