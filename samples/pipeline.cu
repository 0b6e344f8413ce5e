// One layer of a neural network on four batches. The CPU prepares each batch, cuBLAS multiplies it by the weights,
// and a kernel adds the biases from constant memory. While one batch computes, others are prepared and copied.
#include "sample.cuh"

#include <algorithm>
#include <cublas_v2.h>
#include <vector>

constexpr int FEATURES = 512, BATCH_COLUMNS = 2048, BATCHES = 4;
constexpr int BATCH_FLOATS = FEATURES * BATCH_COLUMNS;
constexpr size_t BATCH_BYTES = BATCH_FLOATS * sizeof(float);

__constant__ float biases[FEATURES];

__global__ void activate(float *values)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = fmaxf(values[i] + biases[i % FEATURES], 0);
}

// A host task: it runs on one of the library's threads, and its arguments are the host sides of its regions.
static int read_batch(const spl_frame *frame)
{
    float *values = static_cast<float *>(frame->args[0]);
    const int batch = *static_cast<const int *>(frame->args[1]);
    for (int i = 0; i < BATCH_FLOATS; i++)
        values[i] = (i + batch) % 7 - 3;
    return 0;
}

// A call task: it enqueues work on the frame's stream. Calls that may overlap never share a stream_index.
static int multiply(const spl_frame *frame)
{
    const cublasHandle_t handle = (*static_cast<std::vector<cublasHandle_t> *>(frame->user))[frame->stream_index];
    const auto matrix = [frame](int index) { return static_cast<float *>(frame->args[index]); };
    const float one = 1, zero = 0;
    return cublasSetStream(handle, frame->stream) ||
           cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, FEATURES, BATCH_COLUMNS, FEATURES, &one, matrix(0), FEATURES,
                       matrix(1), FEATURES, &zero, matrix(2), FEATURES);
}

int main()
{
    // Small whole numbers, so that the products are exact. Matrices are in column-major order.
    Pinned<float> weights(FEATURES * FEATURES), bias(FEATURES);
    Pinned<float> inputs(BATCHES * BATCH_FLOATS), outputs(BATCHES * BATCH_FLOATS);
    for (int i = 0; i < FEATURES * FEATURES; i++)
        weights[i] = i % 5 - 2;
    for (int i = 0; i < FEATURES; i++)
        bias[i] = i % 11;

    // Without a GPU there is no address, and SPL_EXTERNAL still tells the dry run whose memory this is.
    void *constant_memory = nullptr;
    cudaGetSymbolAddress(&constant_memory, biases);
    std::vector<cublasHandle_t> handles;

    spl_graph *g = spl_graph_create();
    spl_region w = spl_buffer(g, .name = "weights", .bytes = weights.bytes, .host = weights.data);
    spl_region b = spl_buffer(g, .name = "biases", .bytes = bias.bytes, .host = bias.data, .device = constant_memory,
                              .flags = SPL_EXTERNAL);
    spl_region all_x = spl_buffer(g, .name = "inputs", .bytes = inputs.bytes, .host = inputs.data);
    spl_region all_y = spl_buffer(g, .name = "outputs", .bytes = outputs.bytes, .host = outputs.data);
    spl_h2d(g, w);
    spl_h2d(g, b);
    for (int batch = 0; batch < BATCHES; batch++) {
        spl_region x = spl_range(all_x, batch * BATCH_BYTES, BATCH_BYTES);
        spl_region y = spl_range(all_y, batch * BATCH_BYTES, BATCH_BYTES);
        spl_host(g, SPL_CALLBACK(read_batch, .name = "read batch"), spl_out(x), spl_int(batch));
        spl_h2d(g, x);
        spl_call(
            g,
            SPL_CALLBACK(multiply, .name = "sgemm", .user = &handles, .cost = {.flops = 2.0 * FEATURES * BATCH_FLOATS}),
            spl_in(w), spl_in(x), spl_out(y));
        // The biases are no parameter of the kernel, yet it must wait for them.
        spl_kernel(g, SPL_KERNEL(activate, .grid = spl_dim1(BATCH_FLOATS / 256), .block = spl_dim1(256)), spl_inout(y),
                   spl_depend(spl_in(b)));
        spl_d2h(g, y);
    }

    spl_context *gpu = open_gpu(g);
    handles.resize(spl_context_streams(gpu));
    for (cublasHandle_t &handle : handles)
        if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
            return fprintf(stderr, "cuBLAS did not start\n"), EXIT_FAILURE;
    spl_run *run;
    check(spl_submit(gpu, g, &run));
    check(spl_wait(run));
    check(spl_run_print(run, SPL_TEXT, stdout));
    spl_run_destroy(run);
    for (cublasHandle_t handle : handles)
        cublasDestroy(handle);
    spl_context_destroy(gpu);
    spl_graph_destroy(g);

    size_t wrong = 0;
    for (int column = 0; column < BATCHES * BATCH_COLUMNS; column++) {
        float sums[FEATURES];
        std::copy_n(bias.data, FEATURES, sums);
        for (int k = 0; k < FEATURES; k++)
            for (int row = 0; row < FEATURES; row++)
                sums[row] += weights[k * FEATURES + row] * inputs[column * FEATURES + k];
        for (int row = 0; row < FEATURES; row++)
            wrong += outputs[column * FEATURES + row] != std::max(sums[row], 0.0f);
    }
    return verdict(wrong, BATCHES * BATCH_FLOATS);
}
