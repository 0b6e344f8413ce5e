// Part of <streamplan/loops.cuh>: calls of the CUDA runtime that the program's own use of CUDA does not feel.
#pragma once

#include <cuda_runtime.h>

namespace spl_loops
{

// True if the call succeeds. In the default mode, allocating or freeing would spoil another thread's stream capture.
template <class Call> bool call_quietly(Call call)
{
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    const bool is_relaxed = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;
    const bool succeeded = call() == cudaSuccess;
    if (is_relaxed)
        cudaThreadExchangeStreamCaptureMode(&mode);
    if (!succeeded)
        cudaGetLastError(); // or the program would take it for its own
    return succeeded;
}

} // namespace spl_loops
