/* With 16 GB free, a plan gets at most 15.5: the margin is for what CUDA and its libraries take at a launch. An
 * explicit budget of 20 GB is still tried, since "free" leaves out the page cache on a GPU that shares the host's
 * memory. Only if its arena cannot be had does the budget shrink to 15.5. */
#include "cuda/replan.h"

#include "cuda/launch/executable.h"
#include "cuda/plan_run.h"
#include "cuda/residency/room.h"
#include "report/save_plan.h"

enum { DEFAULT_HEAP_BYTES = 8 << 20, MOST_TASKS_UNASKED = 1024, MOST_SHRINKS = 4 };

typedef struct {
    const spli_gpu *gpu;
    bool holds_some;    /* arenas, on any GPU */
    int64_t free_bytes; /* as CUDA says, with the run's own arenas unless it holds on to them */
    int64_t held_bytes; /* what a plan may have in the arenas that the run holds on to */
    int64_t kept_bytes; /* the context's other arenas and its kept data, which can be freed */
    int64_t margin_bytes;
    int64_t heap_bytes;    /* for malloc in kernels, where the application has enlarged it. It may be taken already */
    int64_t settled_bytes; /* 0, or what a tenant takes to be usable */
} device_room;

static int64_t usable_bytes(const device_room *room)
{
    if (room->settled_bytes)
        return room->settled_bytes;
    return spli_max(spli_max(1, room->held_bytes), room->free_bytes + room->kept_bytes - room->margin_bytes);
}

/* What the run's arenas on a GPU would let a plan have there. */
static int64_t held_bytes_on(const spl_run *run, uint32_t gpu)
{
    const size_t depth = run->executable && !run->tenant.keeper ? run->executable->depth : 0;
    int64_t least = depth ? INT64_MAX : 0;
    for (size_t d = 0; d < depth; d++)
        least = spli_min(least, run->executable->slots[d].arenas[gpu].bytes);
    return least * (int64_t)depth;
}

static spl_status find_heap(const spli_gpu *gpu, int64_t *heap_bytes)
{
    size_t bytes = 0;
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    status = SPLI_CU(CtxGetLimit, &bytes, CU_LIMIT_MALLOC_HEAP_SIZE);
    spli_depart(gpu->visited);
    *heap_bytes = bytes > DEFAULT_HEAP_BYTES ? (int64_t)bytes : 0;
    return status;
}

static spl_status find_room_on(const spl_run *run, spli_gpu *gpu, bool holds_arenas, device_room *room)
{
    const bool has_keeper = run->context->keeper.users > 0;
    *room = (device_room){.gpu = gpu, .held_bytes = holds_arenas ? held_bytes_on(run, gpu->index) : 0};
    if (has_keeper)
        spli_fair_acquire(&run->context->keeper.lock);
    spl_status status = spli_gpu_free_memory(gpu, &room->free_bytes, &room->kept_bytes);
    if (has_keeper) {
        room->kept_bytes += spli_reclaimable_bytes(run->context, gpu->index);
        spli_fair_release(&run->context->keeper.lock);
    }
    if (status == SPL_OK && run->program->works.count)
        status = find_heap(gpu, &room->heap_bytes);
    const size_t depth = run->executable && !run->tenant.keeper && !holds_arenas ? run->executable->depth : 0;
    for (size_t d = 0; d < depth; d++)
        room->free_bytes += spli_footprint(run->executable->slots[d].arenas[gpu->index].bytes);
    room->margin_bytes = spli_margin_of(room->free_bytes + room->kept_bytes);
    return status;
}

/* A plan has one budget for all its GPUs, so this gives the room of the one that has least. */
static spl_status find_room(const spl_run *run, bool holds_arenas, device_room *room)
{
    spl_status status = find_room_on(run, run->gpu, holds_arenas, room);
    bool holds_some = room->held_bytes > 0;
    for (uint32_t g = 1; status == SPL_OK && g < run->gpu_count; g++) {
        device_room other;
        status = find_room_on(run, &run->gpu[g], holds_arenas, &other);
        holds_some |= other.held_bytes > 0;
        if (usable_bytes(&other) - other.heap_bytes < usable_bytes(room) - room->heap_bytes)
            *room = other;
    }
    room->holds_some = holds_some;
    return status;
}

static int64_t arenas_bytes_on(const spl_plan *plan, uint32_t gpu)
{
    return spli_arena_bytes_on(plan, gpu) * spli_max(1, (int64_t)plan->options.depth) +
           plan->memories.at[spli_resident_row(gpu)].bytes;
}

/* On the GPU that needs most. */
static int64_t arenas_bytes(const spl_plan *plan)
{
    int64_t bytes = 0;
    for (uint32_t g = 0; g < spli_plan_gpu_count(plan); g++)
        bytes = spli_max(bytes, arenas_bytes_on(plan, g));
    return bytes;
}

static bool fits_held_arenas(const spl_run *run, const spl_plan *plan)
{
    for (uint32_t g = 0; g < spli_plan_gpu_count(plan); g++)
        if (arenas_bytes_on(plan, g) > held_bytes_on(run, g))
            return false;
    return true;
}

static bool arenas_are_kept(const spl_run *run, const spl_plan *plan)
{
    for (uint32_t g = 0; g < spli_plan_gpu_count(plan); g++)
        if (spli_arena_bytes_on(plan, g) && !spli_arena_is_kept(&run->gpu[g].pools, spli_arena_bytes_on(plan, g)))
            return false;
    return true;
}

/* The first kernel that calls malloc takes the heap, and from then on CUDA refuses to set its size. */
static bool heap_is_yet_to_come(const device_room *room)
{
    if (!room->heap_bytes || spli_visit(room->gpu->visited) != SPL_OK)
        return false;
    const CUresult result = spli_cu.CtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, (size_t)room->heap_bytes);
    spli_depart(room->gpu->visited);
    return result == CUDA_SUCCESS;
}

/* A plan counts bytes, and CUDA pages. Half the margin may go to the difference. Beyond that, the budget shrinks in
 * proportion: with 1 GB to use, resident buffers of 1.25 MiB take 2 each, so the second try gets 0.625 GB. */
static spl_status plan_in_pages(const spl_run *run, int64_t bytes, int64_t held_bytes, const char *note,
                                spl_plan **plan)
{
    const spl_status status = spli_plan_run(run, bytes, note, plan);
    for (int shrinks = 0; status == SPL_OK && shrinks < MOST_SHRINKS; shrinks++) {
        const int64_t footprint = spli_plan_footprint(*plan);
        if (footprint <= bytes + spli_margin_of(bytes) / 2 || arenas_bytes(*plan) <= held_bytes)
            break;
        const double budget_bytes = (double)arenas_bytes(*plan) * (double)bytes / (double)footprint;
        spl_plan *smaller = NULL;
        if (spli_plan_run(run, spli_max(1, (int64_t)budget_bytes), note, &smaller) != SPL_OK)
            break; /* the rest of the margin may yet hold the larger */
        spl_plan_destroy(*plan);
        *plan = smaller;
    }
    return status;
}

static spl_status plan_in_free_memory(const spl_run *run, const device_room *room, spl_plan **plan)
{
    const char *note =
        run->options.memory_bytes
            ? "The GPU had no room for .memory_bytes, so the budget is what CUDA calls free, less a margin"
            : "The budget is what CUDA calls free, less a margin; set .memory_bytes to try more";
    const spl_status status = plan_in_pages(run, usable_bytes(room), room->held_bytes, note, plan);
    const int64_t beside_heap = usable_bytes(room) - room->heap_bytes;
    spl_plan *smaller = NULL;
    if (status == SPL_OK && beside_heap > 0 && arenas_bytes(*plan) > beside_heap && heap_is_yet_to_come(room) &&
        plan_in_pages(run, beside_heap, room->held_bytes, NULL, &smaller) == SPL_OK) {
        spl_plan_destroy(*plan);
        *plan = smaller;
    }
    return status;
}

/* Takes the plan over. Old arenas that the run does not hold on to go first, since the new ones may need their room; a
 * launch takes them again if it lacks them. */
static spl_status adopt(spl_run *run, spl_plan *plan, const device_room *room)
{
    spli_launcher *launcher = &run->context->launcher;
    const bool fits_held = room->holds_some && fits_held_arenas(run, plan);
    const bool is_tight =
        !fits_held && room->free_bytes - spli_plan_footprint(plan) < room->margin_bytes + room->heap_bytes;
    spli_executable *executable = NULL;
    spl_status status = spli_executable_create(launcher, run->gpu, plan, &run->kernels, &run->layout, &executable);
    if (status != SPL_OK)
        return status;
    spli_needs needs = {0};
    if (run->tenant.buffers.count)
        status = spli_needs_find(plan, &needs);
    executable->memory.resident = needs.addresses;
    executable->memory.resident_count = needs.resident_count;
    run->tenant.launched_at = 0;
    spli_tenant_lock(&run->tenant);
    if (fits_held)
        spli_executable_pass_arenas(run->executable, executable);
    else if (run->executable && !room->holds_some)
        spli_executable_give_arenas(run->executable);
    if (status == SPL_OK)
        status = spli_take_arenas(run, executable);
    if (status == SPL_OK) {
        spli_executable *old = run->executable;
        run->executable = executable;
        executable = old;
        const spli_needs old_needs = run->tenant.needs;
        run->tenant.needs = needs;
        needs = old_needs;
        if (old)
            spli_run_inherit_plan(run, old);
        spli_bindings_release(&run->memory.bindings);
        run->memory.needs_new_plan = false;
    }
    spli_executable_destroy(launcher, executable);
    for (uint32_t g = 0; status == SPL_OK && is_tight && g < run->gpu_count; g++)
        spli_arenas_trim(&run->gpu[g].pools); /* the margin must be free, not kept */
    spli_tenant_unlock(&run->tenant);
    spli_needs_free(&needs);
    return status;
}

/* For an explicit budget over the usable memory. */
static spl_status try_budget(spl_run *run, const device_room *room)
{
    spl_plan *wished = NULL;
    spl_status status =
        spli_plan_run(run, run->gpu->device.memory_bytes, "The budget is all of the GPU's memory", &wished);
    if (status != SPL_OK)
        return status;
    const int64_t bytes = spli_plan_footprint(wished);
    const bool takes_margin = bytes > usable_bytes(room) && bytes <= room->free_bytes + room->kept_bytes;
    if (!takes_margin) {
        status = adopt(run, wished, room);
        if (status != SPL_NO_MEMORY || bytes <= usable_bytes(room))
            return status;
        wished = NULL;
    }
    spl_plan *smaller = NULL;
    status = plan_in_free_memory(run, room, &smaller);
    if (status == SPL_NO_MEMORY && wished) /* only the margin can make it fit */
        return adopt(run, wished, room);
    spl_plan_destroy(wished);
    return status == SPL_OK ? adopt(run, smaller, room) : status;
}

static spl_status save(const spl_run *run)
{
    const spl_plan *plan = run->executable->plan;
    spl_machine *machine = NULL;
    spl_status status = spli_shared_machine_copy(&run->context->machine, &plan->machine, &machine);
    if (status == SPL_OK)
        status = spli_save_run_plan(plan, machine, run->costs, run->memory.host_kinds);
    spl_machine_destroy(machine);
    return status;
}

/* Asking what is free costs a small graph as much as its planning. It is needless if an arena that the context keeps
 * serves a plan which the last answer did not hold back. False if that is not so. */
static bool plan_without_asking(spl_run *run)
{
    const int64_t ample_bytes = run->gpu->ample_bytes;
    spl_plan *plan = NULL;
    if (!ample_bytes || run->executable || run->program->tasks.count > MOST_TASKS_UNASKED || run->options.depth > 1 ||
        run->options.memory_bytes > (size_t)ample_bytes || spli_plan_run(run, ample_bytes, NULL, &plan) != SPL_OK)
        return false;
    const bool is_held_back = plan->unbounded_ns && !run->options.memory_bytes;
    if (!is_held_back && arenas_are_kept(run, plan))
        return adopt(run, plan, &(device_room){.free_bytes = INT64_MAX}) == SPL_OK;
    spl_plan_destroy(plan);
    return false;
}

static spl_status ask_and_plan(spl_run *run, bool holds_arenas)
{
    device_room room = {0};
    spl_plan *plan = NULL;
    spl_status status = find_room(run, holds_arenas, &room);
    if (status == SPL_OK && run->options.memory_bytes > (size_t)usable_bytes(&room))
        status = try_budget(run, &room);
    else if (status == SPL_OK && (status = plan_in_free_memory(run, &room, &plan)) == SPL_OK)
        status = adopt(run, plan, &room);
    const bool was_ample = status == SPL_OK && (!run->executable->plan->unbounded_ns || run->options.memory_bytes);
    if (!was_ample || run->gpu_count == run->gpu->count) /* else the GPUs that it leaves out may have less */
        run->gpu->ample_bytes = was_ample ? usable_bytes(&room) : 0;
    return status;
}

/* Likewise for a tenant, if the last answer allowed the whole of its budget, or held no plan back. */
static bool plan_tenant_without_asking(spl_run *run)
{
    const spli_keeper *keeper = &run->context->keeper;
    const int64_t known_bytes = keeper->usable_bytes;
    const bool is_bounded = (keeper->budget_bytes && keeper->budget_bytes <= known_bytes) ||
                            (run->options.memory_bytes && run->options.memory_bytes <= (size_t)known_bytes);
    spl_plan *plan = NULL;
    if (!known_bytes || (!is_bounded && !keeper->is_ample) || spli_plan_run(run, known_bytes, NULL, &plan) != SPL_OK)
        return false;
    if ((is_bounded || !plan->unbounded_ns) && spli_plan_footprint(plan) <= known_bytes)
        return adopt(run, plan, &(device_room){.free_bytes = INT64_MAX}) == SPL_OK;
    spl_plan_destroy(plan);
    return false;
}

/* All that the tenants hold counts as free, so the answer is the same whatever is resident, but for what CUDA takes now
 * and then. That is ignored within half the margin: another budget would mean another plan, with other replicas. */
static spl_status ask_and_plan_tenant(spl_run *run)
{
    spli_keeper *keeper = &run->context->keeper;
    device_room room = {0};
    spl_plan *plan = NULL;
    spl_status status = find_room(run, false, &room);
    if (status != SPL_OK)
        return status;
    const int64_t known_bytes = keeper->usable_bytes;
    const bool is_near = known_bytes && llabs(known_bytes - usable_bytes(&room)) <= room.margin_bytes / 2;
    keeper->usable_bytes = room.settled_bytes = is_near ? known_bytes : usable_bytes(&room);
    if ((status = plan_in_free_memory(run, &room, &plan)) != SPL_OK)
        return status;
    keeper->is_ample = !plan->unbounded_ns;
    return adopt(run, plan, &(device_room){.free_bytes = INT64_MAX});
}

static spl_status find_plan(spl_run *run, bool holds_arenas)
{
    if (run->tenant.keeper)
        return plan_tenant_without_asking(run) ? SPL_OK : ask_and_plan_tenant(run);
    return plan_without_asking(run) ? SPL_OK : ask_and_plan(run, holds_arenas);
}

spl_status spli_run_replan(spl_run *run, bool holds_arenas)
{
    spl_status status = find_plan(run, holds_arenas);
    if (status == SPL_OK && spli_run_memory_is_complete(&run->memory, &run->executable->memory))
        status = spli_run_memory_bind(&run->memory, &run->executable->memory);
    return status == SPL_OK && spli_saves_plans() ? save(run) : status;
}
