// Streams 32 batches from std::vector memory through device memory for three of them. The library stages the copies
// through its own pinned slots, and refilling one device buffer overlaps with the kernel that reads the batch before.
#include "sample.cuh"

#include <vector>

constexpr int BATCHES = 32, ROWS = 4096, ROW_LENGTH = 256;
constexpr size_t BATCH_BYTES = ROWS * ROW_LENGTH * sizeof(int), SUMS_BYTES = ROWS * sizeof(int);

// One warp a row.
__global__ void sum_rows(const int *rows, int *sums)
{
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    int sum = 0;
    for (int i = threadIdx.x; i < ROW_LENGTH; i += warpSize)
        sum += rows[row * ROW_LENGTH + i];
    for (int distance = warpSize / 2; distance; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x == 0)
        sums[row] = sum;
}

int main()
{
    std::vector<std::vector<int>> batches(BATCHES, std::vector<int>(ROWS * ROW_LENGTH));
    std::vector<int> sums(BATCHES * ROWS);
    for (int batch = 0; batch < BATCHES; batch++)
        for (int i = 0; i < ROWS * ROW_LENGTH; i++)
            batches[batch][i] = i % 1009 + batch;

    spl_graph *g = spl_graph_create();
    spl_region current = spl_buffer(g, .name = "current batch", .bytes = BATCH_BYTES);
    spl_region all_sums =
        spl_buffer(g, .name = "sums", .bytes = BATCHES * SUMS_BYTES, .host = sums.data(), .flags = SPL_PAGEABLE);
    for (int batch = 0; batch < BATCHES; batch++) {
        // A run finds out by itself that memory is pageable; the flag is for the dry run.
        spl_region source = spl_buffer(g, .bytes = BATCH_BYTES, .host = batches[batch].data(), .flags = SPL_PAGEABLE);
        spl_region batch_sums = spl_range(all_sums, batch * SUMS_BYTES, SUMS_BYTES);
        spl_upload(g, current, source);
        spl_kernel(g, SPL_KERNEL(sum_rows, .grid = spl_dim1(ROWS / 8), .block = spl_dim2(32, 8)), spl_in(current),
                   spl_out(batch_sums));
        spl_d2h(g, batch_sums);
    }
    run_once(g, {.memory_bytes = 3 * (BATCH_BYTES + SUMS_BYTES)});

    size_t wrong = 0;
    for (int row = 0; row < BATCHES * ROWS; row++) {
        int sum = 0;
        for (int i = 0; i < ROW_LENGTH; i++)
            sum += batches[row / ROWS][row % ROWS * ROW_LENGTH + i];
        wrong += sums[row] != sum;
    }
    return verdict(wrong, sums.size());
}
