#include <stdio.h>
#ifdef __CUDACC__
#include <cooperative_groups.h>
#endif

#include "cuda/counters.h"
#include "support/kernel.h"

DEVICE_FUNCTION void count(census *seen)
{
    if (threadIdx.x || !REACHES(seen, sizeof *seen))
        return;
    ATOMIC_ADD(&seen->blocks, 1U);
#if !defined __CUDACC__ || __CUDA_ARCH__ >= 900
    ATOMIC_ADD(&seen->cluster_blocks, kernel_cluster_size(0));
#endif
}

KERNEL(count_plainly, (census *, seen))
{
    count(seen);
}

KERNEL(count_to_be_changed, (census *, seen))
{
    count(seen);
}

CLUSTER_KERNEL(count_in_clusters, COMPILED_CLUSTER, 1, 1, (census *, seen))
{
    count(seen);
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void __cluster_dims__() count_in_any_cluster(census *seen)
#else
KERNEL_WITH(count_in_any_cluster, (.needs_cluster = true), (census *, seen))
#endif
{
    count(seen);
}

#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
extern "C" __global__ void __block_size__((REQUIRED_THREADS, 1, 1)) count_with_required_threads(census *seen)
#elif defined __CUDACC__
extern "C" __global__ void __launch_bounds__(REQUIRED_THREADS) count_with_required_threads(census *seen)
#else
KERNEL_WITH(count_with_required_threads, (.required_threads = REQUIRED_THREADS), (census *, seen))
#endif
{
    count(seen);
}

KERNEL_WITH(count_with_locals, (.local_bytes = LOCAL_INTS * (int)sizeof(int)), (census *, seen))
{
    volatile int locals[LOCAL_INTS];
    for (int i = 0; i < LOCAL_INTS; i++)
        locals[i] = i + 1;
    if (locals[THREAD % LOCAL_INTS])
        count(seen);
}

KERNEL_WITH(count_and_print, (.prints = true), (census *, seen))
{
#ifdef __CUDACC__
    printf("a kernel says hello\n");
#endif
    count(seen);
}

KERNEL_WITH(count_with_malloc, (.allocates = true), (census *, seen))
{
#ifdef __CUDACC__
    void *volatile memory = malloc(16);
    if (!memory)
        return;
    free(memory);
#endif
    count(seen);
}

KERNEL(count_with_shared, (census *, seen))
{
    if (kernel_try_shared_memory() == TOUCHED_SHARED_BYTES)
        count(seen);
}

/* Each block gives `plus`, and the number of blocks that have reached a barrier of the whole grid: none, unless the
 * launch is cooperative. `arrivals` starts at 0. After one cooperative launch a GPU takes every grid for valid, so a
 * plain one must be told by `waits` to keep away from the barrier. */
KERNEL(meet_at_barrier, (int *, arrivals), (int *, met), (int, waits), (int, plus))
{
    int count = 0;
#ifdef __CUDACC__
    const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    if (waits && grid.is_valid()) {
        if (!threadIdx.x)
            atomicAdd(arrivals, 1);
        grid.sync();
        count = *(volatile int *)arrivals;
    }
#else
    (void)waits;
    if (kernel_at.launch->cooperative && REACHES(arrivals, sizeof *arrivals))
        count = (int)gridDim.x;
#endif
    if (!threadIdx.x && REACHES(met + blockIdx.x, sizeof *met))
        met[blockIdx.x] = count + plus;
}
