#include "cuda/steps/kernels.h"

#include <inttypes.h>
#include <string.h>

static spl_status find_function(const spl_fn *fn, CUfunction *function)
{
    void *handle = NULL;
    memcpy((void *)&handle, (const void *)&fn->entry, sizeof handle);
    if (fn->kind == SPL_FN_FUNCTION) {
        *function = handle;
        return SPL_OK;
    }
    CUkernel kernel = handle;
    if (fn->kind == SPL_FN_RUNTIME) {
        const int error = ((int (*)(CUkernel *, const void *))fn->resolve)(&kernel, handle);
        if (error) {
            spli_error_set(SPL_CUDA, error,
                           "cudaGetKernel gives error %d; name a __global__ function that was compiled for this GPU",
                           error);
            return SPL_CUDA;
        }
    }
    return SPLI_CU(KernelGetFunction, function, kernel);
}

/* The driver has no count of parameters: it refuses the index after the last. compute-sanitizer reports that as an
 * error, so the compiler's count is used where there is one. */
static spl_status read_parameters(spli_kernels *kernels, spli_kernel *kernel)
{
    kernel->first_parameter = (uint32_t)kernels->parameter_bytes.count;
    const uint32_t most = kernel->fn.parameters ? (uint32_t)kernel->fn.parameters : UINT32_MAX;
    for (; kernel->parameter_count < most; kernel->parameter_count++) {
        size_t offset = 0;
        size_t bytes = 0;
        const CUresult result = spli_cu.FuncGetParamInfo(kernel->function, kernel->parameter_count, &offset, &bytes);
        if (result != CUDA_SUCCESS)
            return result == CUDA_ERROR_INVALID_VALUE ? SPL_OK : spli_cuda_check(result, "cuFuncGetParamInfo");
        if (!spli_push(&kernels->parameter_bytes, (uint32_t)bytes))
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

static spl_status check_is_on(const spli_gpu *gpu, const spli_work *work, const spli_kernel *kernel)
{
    CUcontext owner = NULL;
    const spl_status status =
        spli_find_owner(kernel->function, &kernel->attributes, work, kernel->parameter_count, &owner);
    if (status == SPL_OK && owner && owner != gpu->cuda)
        return spli_fail(SPL_INVALID, "its function belongs to no GPU of the context; load its module on one of them");
    return status;
}

static spl_status load_kernel(spli_kernels *kernels, const spli_gpu *gpu, const spli_work *work, spli_kernel *kernel)
{
    kernel->parameter_count = 0;
    spl_status status = find_function(&kernel->fn, &kernel->function);
    if (status == SPL_OK)
        status = SPLI_CU(FuncLoad, kernel->function);
    if (status == SPL_OK)
        status = spli_read_attributes(kernel->function, &kernel->attributes);
    if (status == SPL_OK)
        status = read_parameters(kernels, kernel);
    if (status == SPL_OK && kernel->fn.kind == SPL_FN_FUNCTION && kernels->able)
        status = check_is_on(gpu, work, kernel);
    kernel->is_absent = status != SPL_OK;
    if (kernel->is_absent)
        kernel->function = NULL;
    return status;
}

static spl_status add_kernel(spli_kernels *kernels, const spl_fn *fn)
{
    if (!spli_reserve(&kernels->distinct, kernels->gpus->count))
        return SPL_NO_MEMORY;
    for (uint32_t g = 0; g < kernels->gpus->count; g++)
        kernels->distinct.at[kernels->distinct.count++] = (spli_kernel){.fn = *fn, .admitted = SPLI_NONE};
    return SPL_OK;
}

/* `slots` is a hash table of kernel numbers plus one, with room to spare. */
static spl_status find_kernel(spli_kernels *kernels, const spl_fn *fn, uint32_t *slots, size_t mask, uint32_t *index)
{
    size_t slot = (size_t)(((uintptr_t)fn->entry * UINT64_C(0x9e3779b97f4a7c15)) >> 32U) & mask;
    for (; slots[slot]; slot = (slot + 1) & mask) {
        *index = slots[slot] - 1;
        const spl_fn *known = &kernels->distinct.at[*index].fn;
        if (known->entry == fn->entry && known->kind == fn->kind && known->resolve == fn->resolve)
            return SPL_OK;
    }
    *index = (uint32_t)kernels->distinct.count;
    slots[slot] = *index + 1;
    return add_kernel(kernels, fn);
}

static spl_status check_arguments(const spli_program *program, const spli_work *work, const spli_kernels *kernels,
                                  const spli_kernel *kernel)
{
    uint32_t count = 0;
    for (uint32_t a = 0; a < work->arg_count; a++)
        count += program->args.at[work->first_arg + a].field_offset == SPLI_NONE;
    if (count != kernel->parameter_count)
        return spli_fail(SPL_INVALID,
                         "it has %" PRIu32 " arguments, but its kernel takes %" PRIu32 " parameters; "
                         "give one for each, and wrap further dependencies in spl_depend()",
                         count, kernel->parameter_count);
    for (uint32_t a = 0, parameter = 0; a < work->arg_count; a++) {
        const spli_arg *arg = &program->args.at[work->first_arg + a];
        if (arg->field_offset != SPLI_NONE)
            continue;
        const uint32_t bytes = kernels->parameter_bytes.at[kernel->first_parameter + parameter++];
        if (!arg->size && bytes != sizeof(int) && bytes != sizeof(size_t))
            return spli_fail(SPL_INVALID,
                             "its kernel's parameter %" PRIu32 " has %" PRIu32 " bytes; "
                             "spl_tile_first() and spl_tile_items() need an int or a size_t",
                             parameter, bytes);
        if (arg->size && arg->size != bytes)
            return spli_fail(SPL_INVALID,
                             "its kernel's parameter %" PRIu32 " has %" PRIu32 " bytes, but the argument has %" PRIu32
                             "; pass the type that the kernel declares, as with spl_int() or spl_size()",
                             parameter, bytes, arg->size);
    }
    return SPL_OK;
}

/* Most tasks repeat the launch of the one before. */
static spl_status admit(spli_gpu *gpu, const spli_program *program, uint32_t index, spli_kernel *kernel)
{
    const spli_work *work = &program->works.at[index];
    const bool is_first = kernel->admitted == SPLI_NONE;
    if (!is_first && spli_launch_alike(&kernel->attributes, work, &program->works.at[kernel->admitted]))
        return SPL_OK;
    spl_status status = spli_admit_launch(gpu, kernel->function, &kernel->attributes, work, kernel->parameter_count,
                                          &kernel->blocks_per_sm);
    if (status == SPL_OK && is_first && kernel->attributes.local_bytes)
        status = spli_reserve_local_memory(gpu, kernel->attributes.local_bytes);
    kernel->admitted = status == SPL_OK ? index : SPLI_NONE;
    return status;
}

static spl_status load_on(spli_kernels *kernels, const spli_program *program, const spli_task *task, uint32_t index)
{
    spli_gpu *gpu = &kernels->gpus[index];
    spli_kernel *kernel = &kernels->distinct.at[kernels->of_work[task->work] + index];
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    const spli_work *work = &program->works.at[task->work];
    status = kernel->function ? SPL_OK : load_kernel(kernels, gpu, work, kernel);
    if (status == SPL_OK)
        status = check_arguments(program, work, kernels, kernel);
    if (status == SPL_OK && !task->empty)
        status = admit(gpu, program, task->work, kernel);
    if (status == SPL_OK && !kernels->blocks_per_sm[task->work])
        kernels->blocks_per_sm[task->work] = kernel->blocks_per_sm;
    spli_depart(gpu->visited);
    return status;
}

/* Tiles are cut for one size of clusters, and the application may have set another on each GPU. */
static bool has_clusters_of(const spli_kernel *kernel, const spli_kernel *other)
{
    const int *cluster = kernel->attributes.of_nodes.cluster;
    return !memcmp(cluster, other->attributes.of_nodes.cluster, sizeof kernel->attributes.of_nodes.cluster);
}

/* Whether the failure says that this GPU cannot run the kernel, and not that something has gone wrong. */
static bool is_unsuited(spl_status status)
{
    enum { NO_SUCH_DEVICE_FUNCTION = 98 }; /* the runtime's, from cudaGetKernel */
    static const int refusals[] = {NO_SUCH_DEVICE_FUNCTION,
                                   CUDA_ERROR_INVALID_IMAGE,
                                   CUDA_ERROR_INVALID_CONTEXT,
                                   CUDA_ERROR_NO_BINARY_FOR_GPU,
                                   CUDA_ERROR_INVALID_PTX,
                                   CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                                   CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                                   CUDA_ERROR_JIT_COMPILATION_DISABLED,
                                   CUDA_ERROR_INVALID_SOURCE,
                                   CUDA_ERROR_INVALID_HANDLE,
                                   CUDA_ERROR_NOT_FOUND,
                                   CUDA_ERROR_NOT_SUPPORTED};
    for (size_t i = 0; status == SPL_CUDA && i < sizeof refusals / sizeof *refusals; i++)
        if (spl_cuda_error() == refusals[i])
            return true;
    return status == SPL_INVALID;
}

/* Adds to `able`. `refusal` gets the first error, but rather one from a GPU that has the kernel. */
static spl_status try_gpus(spli_kernels *kernels, const spli_program *program, const spli_task *task, spli_gpu_set gpus,
                           spli_error *refusal)
{
    const spli_kernel *on = spli_work_kernel(kernels, task->work, 0);
    spli_gpu_set *able = &kernels->able[task->work];
    for (uint32_t g = 0; g < kernels->gpus->count; g++) {
        if (!spli_has_gpu(gpus, g) || (*able && on[g].is_absent))
            continue;
        const spl_status status = load_on(kernels, program, task, g);
        if (status == SPL_OK && (!*able || has_clusters_of(&on[g], &on[spli_lowest_gpu(*able)])))
            *able |= spli_only_gpu(g);
        if (status != SPL_OK && !is_unsuited(status))
            return status;
        if (status != SPL_OK &&
            (refusal->status == SPL_OK || (on[g].function && !on[spli_lowest_gpu(gpus)].function))) {
            spli_error_set(status, spl_cuda_error(), "%s (tried%s)", spl_error(),
                           spli_on_which_gpu(&kernels->gpus[g]).text);
            spli_error_keep(refusal);
        }
    }
    return SPL_OK;
}

/* A task on a GPU that does not exist is the planner's to refuse. */
static spl_status load_on_several(spli_kernels *kernels, const spli_program *program, const spli_task *task,
                                  uint32_t usable)
{
    if (task->gpu >= kernels->gpus->count)
        return SPL_OK;
    const spli_gpu_set wanted = task->movable ? spli_gpus_below(usable) : spli_only_gpu(task->gpu);
    const spli_kernel *first = spli_work_kernel(kernels, task->work, spli_lowest_gpu(wanted));
    spli_error refusal;
    refusal.status = SPL_OK;
    spl_status status = try_gpus(kernels, program, task, wanted, &refusal);
    if (status == SPL_OK && !kernels->able[task->work] && first->fn.kind == SPL_FN_FUNCTION && first->is_absent)
        status = try_gpus(kernels, program, task, (spli_gpu_set)~wanted, &refusal);
    return status != SPL_OK || kernels->able[task->work] ? status : spli_error_raise(&refusal);
}

static spl_status load_task(spli_kernels *kernels, const spli_program *program, const spli_task *task, uint32_t usable,
                            uint32_t *slots, size_t mask)
{
    const spli_work *work = &program->works.at[task->work];
    if (work->fn.kind == SPL_FN_NONE || !work->fn.entry)
        return spli_fail(SPL_INVALID, "it has no kernel; give .fn, as SPL_KERNEL() does");
    const spl_status status = find_kernel(kernels, &work->fn, slots, mask, &kernels->of_work[task->work]);
    if (status != SPL_OK)
        return status;
    return kernels->able ? load_on_several(kernels, program, task, usable) : load_on(kernels, program, task, 0);
}

spl_status spli_kernels_load(spli_gpu *gpus, uint32_t usable, const spli_program *program, spli_kernels *kernels)
{
    size_t slot_count = 2;
    while (slot_count < 2 * program->works.count)
        slot_count *= 2;
    uint32_t *slots = spli_allocate_zeroed(slot_count, sizeof *slots);
    kernels->gpus = gpus;
    kernels->of_work = spli_allocate(program->works.count, sizeof *kernels->of_work);
    kernels->blocks_per_sm = spli_allocate_zeroed(program->works.count, sizeof *kernels->blocks_per_sm);
    spl_status status = slots && kernels->of_work && kernels->blocks_per_sm ? SPL_OK : SPL_NO_MEMORY;
    if (gpus->count > 1 && !(kernels->able = spli_allocate_zeroed(program->works.count, sizeof *kernels->able)))
        status = SPL_NO_MEMORY;
    for (uint32_t t = 0; status == SPL_OK && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->work != SPLI_NONE)
            kernels->of_work[task->work] = SPLI_NONE;
        if (task->kind == SPLI_KERNEL)
            status = load_task(kernels, program, task, usable, slots, slot_count - 1);
        else if (task->work != SPLI_NONE && task->kind != SPLI_SECTION && !program->works.at[task->work].imported &&
                 !program->works.at[task->work].callback)
            status = spli_fail(SPL_INVALID, "it has no callback; give .fn, as SPL_CALLBACK() does");
        if (status != SPL_OK)
            spli_error_set(status, spl_cuda_error(), "%s cannot run: %s", spli_task_label(program, t).text,
                           spl_error());
    }
    free(slots);
    return status;
}

spl_status spli_keep_clusters_whole(const spli_kernels *kernels, const spli_program **program)
{
    spli_program *copy = NULL;
    for (size_t w = 0; w < (*program)->works.count; w++) {
        const spli_work *work = &(*program)->works.at[w];
        if (kernels->of_work[w] == SPLI_NONE || work->items < 0)
            continue;
        const uint32_t gpu = kernels->able && kernels->able[w] ? spli_lowest_gpu(kernels->able[w]) : 0;
        const int blocks = spli_work_kernel(kernels, (uint32_t)w, gpu)->attributes.of_nodes.cluster[work->axis];
        const int64_t unit = spli_multiply_saturated(work->items_per_block, blocks);
        if (blocks <= 1 || work->grain % unit == 0)
            continue;
        if (!copy && !(copy = spli_program_clone(*program)))
            return SPL_NO_MEMORY;
        copy->works.at[w].grain = spli_multiply_saturated(work->grain / spli_gcd(work->grain, unit), unit);
    }
    if (copy) {
        spli_program_release(*program);
        *program = copy;
    }
    return SPL_OK;
}

spl_status spli_kernels_refresh(spli_kernels *kernels)
{
    for (size_t k = 0; k < kernels->distinct.count; k++) {
        spli_kernel *kernel = &kernels->distinct.at[k];
        if (!kernel->function)
            continue;
        CUcontext visited = kernels->gpus[k % kernels->gpus->count].visited;
        spli_node_attributes now;
        spl_status status = spli_visit(visited);
        if (status != SPL_OK)
            return status;
        status = spli_read_node_attributes(kernel->function, &now);
        spli_depart(visited);
        if (status != SPL_OK)
            return status;
        kernels->changes += memcmp(&now, &kernel->attributes.of_nodes, sizeof now) != 0;
        kernel->attributes.of_nodes = now;
    }
    return SPL_OK;
}

void spli_kernels_free(spli_kernels *kernels)
{
    spli_clear(&kernels->distinct);
    spli_clear(&kernels->parameter_bytes);
    free(kernels->of_work);
    free(kernels->able);
    free(kernels->blocks_per_sm);
}

bool spli_step_grid(const spli_work *work, const spli_step *step, unsigned grid[3])
{
    memcpy(grid, work->grid, sizeof work->grid);
    if (work->items < 0)
        return true;
    const int64_t blocks = spli_divide_up(step->items, work->items_per_block);
    grid[work->axis] = (unsigned)blocks;
    return blocks <= (work->axis ? UINT16_MAX : INT32_MAX);
}

spl_status spli_check_tile(const spl_plan *plan, const spli_kernels *kernels, const spli_step *step)
{
    const spli_program *program = plan->program;
    const uint32_t index = program->tasks.at[step->task].work;
    const spli_work *work = &program->works.at[index];
    unsigned grid[3];
    if (!spli_step_grid(work, step, grid))
        return spli_fail(SPL_INVALID,
                         "a tile of %s has %" PRId64 " items, more than CUDA's grid holds on that axis; "
                         "raise .items_per_block, use axis 0, or ask for more .tiles",
                         spli_task_label(program, step->task).text, step->items);
    if (work->items <= INT32_MAX)
        return SPL_OK;
    const spli_kernel *kernel = spli_work_kernel(kernels, index, spli_step_gpu(plan, step));
    const uint32_t *bytes = &kernels->parameter_bytes.at[kernel->first_parameter];
    for (uint32_t a = 0; a < work->arg_count; a++) {
        const spli_arg *arg = &program->args.at[work->first_arg + a];
        if (arg->field_offset != SPLI_NONE || *bytes++ != sizeof(int) || arg->size)
            continue;
        /* A kernel adds its thread's number to the first item, so the last item must fit too. */
        const bool is_first = arg->kind == SPLI_ARG_TILE_FIRST;
        if ((is_first ? step->first_item + step->items - 1 : step->items) > INT32_MAX)
            return spli_fail(SPL_INVALID,
                             "%s has %" PRId64
                             " items, so %s does not fit its kernel's int; make that parameter a size_t",
                             spli_task_label(program, step->task).text, work->items,
                             is_first ? "spl_tile_first()" : "spl_tile_items()");
    }
    return SPL_OK;
}
