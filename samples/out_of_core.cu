// Three arrays of 128 MiB pass through 24 MiB of device memory. Nothing in the graph says so: under a budget, the
// tiles take turns in a few slots. Without `memory_bytes` the budget is what the GPU has.
#include "sample.cuh"

__global__ void square(size_t count, const unsigned *in, unsigned *out)
{
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = in[i] * in[i];
}

__global__ void subtract(size_t count, const unsigned *a, const unsigned *b, unsigned *out)
{
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = a[i] - b[i];
}

int main()
{
    const size_t count = 32 << 20;
    Pinned<unsigned> input(count), output(count);
    for (size_t i = 0; i < count; i++)
        input[i] = i;

    spl_graph *g = spl_graph_create();
    spl_region x = spl_buffer(g, .name = "x", .bytes = input.bytes, .host = input.data);
    spl_region squares = spl_buffer(g, .name = "squares", .bytes = input.bytes);
    spl_region y = spl_buffer(g, .name = "y", .bytes = output.bytes, .host = output.data);
    const auto each = [](spl_region array) { return spl_each(array, sizeof(unsigned)); };
    spl_h2d(g, x);
    spl_kernel(g, SPL_KERNEL(square, .block = spl_dim1(256), .loop = spl_items(count)), spl_tile_items(),
               spl_in(each(x)), spl_out(each(squares)));
    spl_kernel(g, SPL_KERNEL(subtract, .block = spl_dim1(256), .loop = spl_items(count)), spl_tile_items(),
               spl_in(each(squares)), spl_in(each(x)), spl_out(each(y)));
    spl_d2h(g, y);
    run_once(g, {.memory_bytes = 24 << 20});

    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += output[i] != input[i] * (input[i] - 1);
    return verdict(wrong, count);
}
