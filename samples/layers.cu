// A model of 32 layers, with 512 MiB of weights, makes three passes in 128 MiB of device memory. The source has no
// transfer: the weights and the state are kept data, so the planner decides what goes up when, and what stays on the
// GPU for the next pass.
#include "sample.cuh"

#include <vector>

constexpr size_t width = 2048, layers = 32, passes = 3;

// One block for each row. Whole numbers give the same sum in any order.
__global__ void multiply(const unsigned *matrix, const unsigned *in, unsigned *out)
{
    __shared__ unsigned total;
    if (threadIdx.x == 0)
        total = 1;
    __syncthreads();
    unsigned sum = 0;
    for (size_t column = threadIdx.x; column < width; column += blockDim.x)
        sum += matrix[blockIdx.x * width + column] * in[column];
    atomicAdd(&total, sum);
    __syncthreads();
    if (threadIdx.x == 0)
        out[blockIdx.x] = total ^ (total >> 15);
}

static std::vector<unsigned> multiply_on_host(const unsigned *matrix, const std::vector<unsigned> &in)
{
    std::vector<unsigned> out(width);
    for (size_t row = 0; row < width; row++) {
        unsigned total = 1;
        for (size_t column = 0; column < width; column++)
            total += matrix[row * width + column] * in[column];
        out[row] = total ^ (total >> 15);
    }
    return out;
}

int main()
{
    Pinned<unsigned> weights(layers * width * width), state(width);
    for (size_t i = 0; i < layers * width * width; i++)
        weights[i] = unsigned(i * 2654435761U >> 9);
    for (size_t i = 0; i < width; i++)
        state[i] = i;
    std::vector<unsigned> expected(state.data, state.data + width);

    spl_data *kept_weights = spl_data_create(weights.data, weights.bytes);
    spl_data *kept_state = spl_data_create(state.data, state.bytes);
    check(kept_weights && kept_state ? SPL_OK : SPL_NO_MEMORY);

    spl_graph *g = spl_graph_create();
    spl_region w = spl_buffer(g, .name = "weights", .data = kept_weights);
    spl_region x = spl_buffer(g, .name = "x", .data = kept_state);
    spl_region y = spl_buffer(g, .name = "y", .bytes = state.bytes, .flags = SPL_AUTO);
    const size_t layer_bytes = weights.bytes / layers;
    for (size_t layer = 0; layer < layers; layer++)
        spl_kernel(g, SPL_KERNEL(multiply, .grid = spl_dim1(width), .block = spl_dim1(256)),
                   spl_in(spl_range(w, layer * layer_bytes, layer_bytes)), spl_in(layer % 2 ? y : x),
                   spl_out(layer % 2 ? x : y));

    const spl_options options = {.memory_bytes = weights.bytes / 4};
    spl_context *gpu = open_gpu(g, options);
    spl_run *run;
    check(spl_prepare(gpu, g, &options, sizeof options, &run));
    check(spl_run_print(run, SPL_SUMMARY, stdout));
    for (size_t pass = 0; pass < passes; pass++)
        check(spl_launch(run, SPL_NO_STREAM, nullptr));
    check(spl_wait(run));
    check(spl_data_fetch(kept_state)); // until now the host's copy may be stale

    spl_run_destroy(run);
    spl_graph_destroy(g);
    check(spl_data_destroy(kept_weights));
    check(spl_data_destroy(kept_state));
    spl_context_destroy(gpu);

    for (size_t step = 0; step < passes * layers; step++)
        expected = multiply_on_host(&weights[step % layers * width * width], expected);
    size_t wrong = 0;
    for (size_t i = 0; i < width; i++)
        wrong += state[i] != expected[i];
    return verdict(wrong, width);
}
