#include "cuda/steps/calls.h"

#include "cuda/steps/arguments.h"

/* The callback may leave another device current, in which later events would be made and later calls run. */
static spl_status call_back(const spli_inputs *inputs, uint32_t step)
{
    const spli_step *planned = &inputs->executable->plan->steps.at[step];
    const spl_status status = spli_call_back(inputs, planned);
    const CUresult restored = spli_cu.CtxSetCurrent(spli_gpu_for_step(inputs->executable, planned)->cuda);
    return status == SPL_OK ? spli_cuda_check(restored, "cuCtxSetCurrent") : status;
}

const spli_import *spli_step_import(const spli_executable *executable, uint32_t step)
{
    const spli_program *program = executable->plan->program;
    const uint32_t work = program->tasks.at[executable->plan->steps.at[step].task].work;
    return program->works.at[work].imported ? &executable->kernels->imports[work] : NULL;
}

spl_status spli_issue_call(const spli_inputs *inputs, uint32_t step, CUstream stream)
{
    const spli_import *import = spli_step_import(inputs->executable, step);
    if (import)
        return SPLI_CU(GraphLaunch, import->instance, stream);
    CUgraph captured = inputs->executable->captures ? inputs->executable->captures[step] : NULL;
    if (!captured)
        return call_back(inputs, step);
    CUgraphExec instance = NULL;
    spl_status status = SPLI_CU(GraphInstantiateWithFlags, &instance, captured, 0);
    if (status != SPL_OK) /* a second call is better than none */
        return spli_only_if_fatal(status) == SPL_OK ? call_back(inputs, step) : status;
    status = SPLI_CU(GraphLaunch, instance, stream);
    (void)spli_cu.GraphExecDestroy(instance); /* CUDA frees it once it ends */
    return status;
}

spl_status spli_capture_call(const spli_inputs *inputs, uint32_t step, CUgraph *graph)
{
    spli_executable *executable = inputs->executable;
    if (!executable->captures &&
        !(executable->captures = (CUgraph *)spli_allocate_zeroed(executable->plan->steps.count, sizeof(CUgraph))))
        return SPL_NO_MEMORY;
    CUstream stream = spli_step_stream(executable, step);
    /* In thread-local mode, a callback that does what no graph can repeat, such as cudaMalloc, spoils the captures of
     * this thread alone. That must not be the application's. */
    const CUstreamCaptureMode wanted =
        inputs->is_recorded ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    spl_status status = SPLI_CU(StreamBeginCapture, stream, wanted);
    if (status != SPL_OK)
        return status;
    const CUstreamCaptureMode mode = spli_swap_capture_mode(wanted);
    status = call_back(inputs, step);
    (void)spli_swap_capture_mode(mode);
    *graph = NULL;
    const CUresult ended = spli_cu.StreamEndCapture(stream, graph);
    if (ended != CUDA_SUCCESS)
        status = spli_cuda_fail(ended, "cuStreamEndCapture");
    if (status == SPL_OK)
        executable->captures[step] = *graph;
    else if (*graph)
        (void)spli_cu.GraphDestroy(*graph);
    return status;
}

void spli_discard_captures(spli_executable *executable)
{
    for (size_t s = 0; executable->captures && s < executable->plan->steps.count; s++)
        if (executable->captures[s])
            (void)spli_cu.GraphDestroy(executable->captures[s]);
    free((void *)executable->captures);
    executable->captures = NULL;
}
