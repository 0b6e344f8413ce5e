#include "cuda/steps/enqueue.h"

#include "cuda/device/gather.h"
#include "cuda/steps/arguments.h"
#include "cuda/steps/brief_copies.h"
#include "cuda/steps/calls.h"
#include "cuda/steps/copies.h"

/* Enough loads in flight to fill the link, while half of each SM's threads stay free for other kernels. */
enum { GATHER_BLOCKS_AN_SM = 8 };

static void describe_own_kernel(CUfunction kernel, int64_t blocks, unsigned threads, spli_kernel_call *call)
{
    for (size_t p = 0; p < sizeof call->own_values / sizeof *call->own_values; p++)
        call->own_parameters[p] = &call->own_values[p];
    call->attribute_count = 0;
    call->node = (CUDA_KERNEL_NODE_PARAMS){.func = kernel,
                                           .gridDimX = (unsigned)blocks,
                                           .gridDimY = 1,
                                           .gridDimZ = 1,
                                           .blockDimX = threads,
                                           .blockDimY = 1,
                                           .blockDimZ = 1,
                                           .kernelParams = call->own_parameters};
}

static void describe_gather(const spli_inputs *inputs, uint32_t step, spli_kernel_call *call)
{
    const spli_step_state *state = &inputs->executable->steps[step];
    const spli_gpu *gpu = spli_gpu_for_step(inputs->executable, &inputs->executable->plan->steps.at[step]);
    call->own_values[0] = (uintptr_t)((const spli_gather_piece *)inputs->bases.bindings->table.at + state->first_piece);
    call->own_values[1] = state->piece_count;
    call->own_values[2] = (uintptr_t)inputs->bases.starts[spli_arena_row(gpu->index)];
    call->own_values[3] = (uintptr_t)inputs->bases.starts[SPLI_IN_STAGING];
    const int64_t rounds = spli_divide_up(state->piece_count, (int64_t)gpu->device.sms * GATHER_BLOCKS_AN_SM);
    describe_own_kernel(gpu->gather, spli_divide_up(state->piece_count, rounds), SPLI_GATHER_THREADS, call);
}

static void describe_brief_copy(const spli_inputs *inputs, const spli_move *range, spli_kernel_call *call)
{
    call->own_values[0] = (uintptr_t)spli_address(&inputs->bases, &range->to);
    call->own_values[1] = (uintptr_t)spli_address(&inputs->bases, &range->from);
    call->own_values[2] = (uint64_t)range->bytes;
    const int64_t blocks = spli_divide_up(range->bytes, (int64_t)SPLI_COPY_THREADS * SPLI_COPY_THREAD_BYTES);
    describe_own_kernel(inputs->executable->copy_kernel, blocks, SPLI_COPY_THREADS, call);
}

static void describe_attributes(const spli_work *work, spli_kernel_call *call)
{
    const uint32_t *cluster = work->cluster;
    call->attribute_count = 0;
    if (cluster[0])
        call->attributes[call->attribute_count++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    if (work->cooperative)
        call->attributes[call->attribute_count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
}

bool spli_goes_by_kernel(const spli_inputs *inputs, const spli_step *step)
{
    spli_move range;
    return step->kind == SPLI_STEP_KERNEL ||
           (step->method == SPLI_BY_GATHER && spli_gpu_for_step(inputs->executable, step)->gather &&
            !inputs->is_recorded) ||
           spli_is_brief_copy(inputs, step, &range);
}

void spli_describe_kernel(const spli_inputs *inputs, uint32_t step, spli_kernel_call *call)
{
    const spli_step *planned = &inputs->executable->plan->steps.at[step];
    spli_move range;
    if (spli_is_brief_copy(inputs, planned, &range)) {
        describe_brief_copy(inputs, &range, call);
        return;
    }
    if (planned->kind != SPLI_STEP_KERNEL) {
        describe_gather(inputs, step, call);
        return;
    }
    const spli_executable *executable = inputs->executable;
    const uint32_t index = executable->plan->program->tasks.at[planned->task].work;
    const spli_work *work = &executable->plan->program->works.at[index];
    const spli_kernel *kernel = spli_work_kernel(executable->kernels, index, spli_step_gpu(executable->plan, planned));
    unsigned grid[3];
    (void)spli_step_grid(work, planned, grid);
    call->node = (CUDA_KERNEL_NODE_PARAMS){.func = kernel->function,
                                           .gridDimX = grid[0],
                                           .gridDimY = grid[1],
                                           .gridDimZ = grid[2],
                                           .blockDimX = work->block[0],
                                           .blockDimY = work->block[1],
                                           .blockDimZ = work->block[2],
                                           .sharedMemBytes = work->shared_bytes};
    describe_attributes(work, call);
    (void)spli_build_arguments(inputs, planned, &call->node.kernelParams);
}

static spl_status send_kernel(spli_kernel_call *call, CUstream stream)
{
    const CUDA_KERNEL_NODE_PARAMS *k = &call->node;
    if (!call->attribute_count)
        return SPLI_CU(LaunchKernel, k->func, k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX, k->blockDimY,
                       k->blockDimZ, k->sharedMemBytes, stream, k->kernelParams, NULL);
    const CUlaunchConfig config = {k->gridDimX,      k->gridDimY,          k->gridDimZ,       k->blockDimX,
                                   k->blockDimY,     k->blockDimZ,         k->sharedMemBytes, stream,
                                   call->attributes, call->attribute_count};
    return SPLI_CU(LaunchKernelEx, &config, k->func, k->kernelParams, NULL);
}

static spl_status launch_kernel(const spli_inputs *inputs, uint32_t step, CUstream stream)
{
    spli_kernel_call call;
    spli_describe_kernel(inputs, step, &call);
    spl_status status = send_kernel(&call, stream);
    if (status != SPL_CUDA || spl_cuda_error() != CUDA_ERROR_INVALID_VALUE || !call.node.sharedMemBytes)
        return status;
    /* The application may have lowered the kernel's limit since, for a launch of its own. */
    const spli_executable *executable = inputs->executable;
    const spli_step *planned = &executable->plan->steps.at[step];
    const spli_gpu *gpu = spli_gpu_for_step(executable, planned);
    const spli_kernel *kernel =
        spli_work_kernel(executable->kernels, executable->plan->program->tasks.at[planned->task].work, gpu->index);
    status = spli_allow_shared_memory(gpu, kernel->function, &kernel->attributes, call.node.sharedMemBytes);
    return status == SPL_OK ? send_kernel(&call, stream) : status;
}

spl_status spli_enqueue_step(const spli_inputs *inputs, uint32_t step, spli_lane *lane)
{
    const spl_plan *plan = inputs->executable->plan;
    const spli_step *planned = &plan->steps.at[step];
    if (spli_goes_by_kernel(inputs, planned))
        return launch_kernel(inputs, step, lane->stream);
    if (planned->kind == SPLI_STEP_CALL)
        return spli_issue_call(inputs, step, lane->stream);
    if ((planned->method == SPLI_BY_BATCH || planned->method == SPLI_BY_GATHER) && spli_cu.MemcpyBatchAsync)
        return spli_issue_batch(plan, planned, &inputs->bases, lane);
    return spli_issue_moves(plan, planned, &inputs->bases, lane);
}
