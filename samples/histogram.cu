// Counts the values of 32 million bytes. Every tile adds to the same bins, which spl_accum() allows: it promises
// that they are updated by atomics only. So counting starts when the first tile is up.
#include "sample.cuh"

constexpr int BINS = 256, ITEMS_PER_BLOCK = 16384;

__global__ void count_values(int count, const unsigned char *values, unsigned *bins)
{
    __shared__ unsigned own[BINS];
    own[threadIdx.x] = 0;
    __syncthreads();
    const int first = blockIdx.x * ITEMS_PER_BLOCK, end = min(first + ITEMS_PER_BLOCK, count);
    for (int i = first + threadIdx.x; i < end; i += blockDim.x)
        atomicAdd(&own[values[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

int main()
{
    const int count = 32000000;
    Pinned<unsigned char> values(count);
    Pinned<unsigned> bins(BINS);
    unsigned expected[BINS] = {};
    for (int i = 0; i < count; i++) {
        values[i] = i % 131 + i % 113;
        expected[values[i]]++;
    }

    spl_graph *g = spl_graph_create();
    spl_region in = spl_buffer(g, .name = "values", .bytes = values.bytes, .host = values.data);
    spl_region totals = spl_buffer(g, .name = "bins", .bytes = bins.bytes, .host = bins.data);
    spl_fill(g, totals, 0);
    spl_h2d(g, in);
    spl_kernel(g,
               SPL_KERNEL(count_values, .block = spl_dim1(BINS), .loop = spl_items(count),
                          .items_per_block = ITEMS_PER_BLOCK, .cost = {.us = 200}),
               spl_tile_items(), spl_in(spl_each(in, 1)), spl_accum(totals));
    spl_d2h(g, totals);
    run_once(g);

    size_t wrong = 0;
    for (int bin = 0; bin < BINS; bin++)
        wrong += bins[bin] != expected[bin];
    return verdict(wrong, BINS);
}
