// An ordinary loop over 32 layers, on a stream of its own, gets a memory budget of a quarter of its weights. The lines
// that this takes are marked with a +. They replace a cudaMalloc and a cudaMemcpy of all the weights.
#include "sample.cuh"

#include <vector>

constexpr size_t cells = 1 << 22, layers = 32, passes = 3, layer_bytes = cells * sizeof(unsigned);

__global__ void mix(const unsigned *weights, unsigned *state)
{
    const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    state[i] = state[i] * 3 + weights[i];
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

int main()
{
    Pinned<unsigned> weights(layers * cells);
    for (size_t i = 0; i < layers * cells; i++)
        weights[i] = unsigned(i * 2654435761U >> 9);

    spl_data *kept = spl_data_create(weights.data, weights.bytes);                                                  // +
    spl_graph *g = spl_graph_create();                                                                              // +
    spl_region w = spl_buffer(g, .name = "weights", .data = kept);                                                  // +
    spl_task uses[layers];                                                                                          // +
    for (size_t l = 0; l < layers; l++)                                                                             // +
        uses[l] = spl_section(g, SPL_SECTION(.name = "layer"), spl_in(spl_range(w, l * layer_bytes, layer_bytes))); // +
    const spl_options options = {.memory_bytes = weights.bytes / 4};                                                // +
    spl_context *gpu = open_gpu(g, options);                                                                        // +
    spl_run *run;                                                                                                   // +
    check(spl_prepare(gpu, g, &options, sizeof options, &run));                                                     // +
    check(spl_run_print(run, SPL_SUMMARY, stdout));

    cudaStream_t stream;
    unsigned *state;
    check(cudaStreamCreate(&stream));
    check(cudaMalloc(&state, layer_bytes));
    check(cudaMemsetAsync(state, 0, layer_bytes, stream));
    for (size_t pass = 0; pass < passes; pass++) {
        check(spl_launch(run, SPL_NO_STREAM, nullptr)); // +
        for (size_t l = 0; l < layers; l++) {
            const spl_frame *frame;                         // +
            check(spl_enter(run, uses[l], stream, &frame)); // +
            mix<<<cells / 256, 256, 0, stream>>>(static_cast<const unsigned *>(frame->args[0]), state);
            check(spl_leave(run, uses[l])); // +
        }
    }
    std::vector<unsigned> result(cells), expected(cells);
    check(cudaMemcpy(result.data(), state, layer_bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(state));
    check(cudaStreamDestroy(stream));

    check(spl_wait(run));
    spl_run_destroy(run);
    spl_graph_destroy(g);
    check(spl_data_destroy(kept));
    spl_context_destroy(gpu);

    for (size_t step = 0; step < passes * layers; step++)
        for (size_t i = 0; i < cells; i++)
            expected[i] = expected[i] * 3 + weights[step % layers * cells + i];
    size_t wrong = 0;
    for (size_t i = 0; i < cells; i++)
        wrong += result[i] != expected[i];
    return verdict(wrong, cells);
}
