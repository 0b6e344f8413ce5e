#include "cudastf.cuh"

#include <cuda/experimental/stf.cuh>

namespace stf = cuda::experimental::stf;

// Streams and cached graphs outlive each context, so that the timing leaves their creation out.
static stf::async_resources_handle &resources()
{
    static auto *const handle = new stf::async_resources_handle;
    return *handle;
}

// CUDASTF tries calls that may fail, such as updating a cached graph. The harness must not take those for its own.
template <class Context> static void finish(Context &context)
{
    context.finalize();
    cudaGetLastError();
}

// CUDASTF allocates and copies. A job's output starts down when its logical data goes out of scope.
static void jobs_with_data(const std::vector<PeerJob> &jobs)
{
    stf::stream_ctx context(resources());
    for (const PeerJob &job : jobs) {
        auto in = context.logical_data(job.in.host, job.in.count);
        auto out = context.logical_data(job.out.host, job.out.count);
        context.task(in.read(), out.write())->*[&](cudaStream_t on, auto from, auto to) {
            job.launch(from.data_handle(), to.data_handle(), on);
        };
    }
    finish(context);
}

// CUDASTF only orders, and nothing is allocated.
template <class Context> static void jobs_with_tokens(const std::vector<PeerJob> &jobs)
{
    Context context(resources());
    for (const PeerJob &job : jobs) {
        auto token = context.token();
        context.task(token.write())->*[&](cudaStream_t on) {
            upload(job.in.device, job.in.host, job.in.count * sizeof(float), on);
        };
        context.task(token.rw())->*[&](cudaStream_t on) { job.launch(job.in.device, job.out.device, on); };
        context.task(token.rw())->*[&](cudaStream_t on) {
            download(job.out.host, job.out.device, job.out.count * sizeof(float), on);
        };
    }
    finish(context);
}

template <class Context> static void chains_with_tokens(const PeerChains &work)
{
    Context context(resources());
    std::vector<decltype(context.token())> tokens;
    for (int chain = 0; chain < work.chains; chain++)
        tokens.push_back(context.token());
    std::vector<bool> begun(work.chains);
    for (int kernel = 0; kernel < work.kernels; kernel++) {
        const int chain = work.chain_of(kernel);
        const auto launch = [&](cudaStream_t on) { work.launch(kernel, on); };
        context.task(begun[chain] ? tokens[chain].rw() : tokens[chain].write())->*launch;
        begun[chain] = true;
    }
    finish(context);
}

std::vector<Form> cudastf_forms(const std::vector<PeerJob> &jobs)
{
    if (settings.no_cudastf)
        return {};
    return {{"streams and logical data", [jobs] { jobs_with_data(jobs); }},
            {"streams and tokens", [jobs] { jobs_with_tokens<stf::stream_ctx>(jobs); }},
            {"graph and tokens", [jobs] { jobs_with_tokens<stf::graph_ctx>(jobs); }}};
}

std::vector<Form> cudastf_forms(const PeerChains &work)
{
    if (settings.no_cudastf)
        return {};
    std::vector<Form> forms = {{"streams", [work] { chains_with_tokens<stf::stream_ctx>(work); }}};
    if (work.repeated)
        forms.push_back({"graph", [work] { chains_with_tokens<stf::graph_ctx>(work); }});
    return forms;
}
