// CUDASTF as a peer. It takes a minute to compile, so the benchmarks reach it through these plain types.
// Each function gives the forms to choose from: none unless built with `make bench CCCL=DIR`.
#pragma once

#include "harness.cuh"

// An upload, a kernel and a download, on memory that is already allocated.
struct Transfer {
    float *host, *device;
    size_t count;
};
struct PeerJob {
    Transfer in, out;
    std::function<void(const float *in, float *out, cudaStream_t)> launch;
};

// Kernels that each follow the one before them in their chain.
struct PeerChains {
    int chains, kernels;
    std::function<int(int kernel)> chain_of;
    std::function<void(int kernel, cudaStream_t)> launch;
    bool repeated; // whether the work comes again, so that CUDASTF may keep a CUDA Graph of it
};

#if WITH_CUDASTF
std::vector<Form> cudastf_forms(const std::vector<PeerJob> &jobs);
std::vector<Form> cudastf_forms(const PeerChains &work);
#else
template <class Workload> std::vector<Form> cudastf_forms(const Workload &)
{
    return {};
}
#endif
