#include "support/random/attributes.h"

#include "support/gpu.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8, MOST_CLUSTER_BLOCKS = 16, DEFAULT_SHARED_BYTES = 48 << 10 };
enum { PLAIN_KERNELS = 2, KERNELS = 5 };

static const sim_kernel *const kernels[KERNELS] = {&kernel_mix_fields, &kernel_mix_params, &kernel_mix_cluster_4,
                                                   &kernel_mix_cluster_2_by_3, &kernel_mix_cluster_16};

static bool has_clusters(void)
{
    int on_device = 0, in_ptx = 0;
    assert_cuda(DeviceGetAttribute(&on_device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 0));
    if (on_device)
        assert_cuda(
            FuncGetAttribute(&in_ptx, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, gpu_function(&kernel_mix_cluster_4)));
    return in_ptx > 0;
}

static bool holds_the_largest_cluster(void)
{
    CUfunction function = gpu_function(&kernel_mix_fields);
    CUlaunchAttribute size = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                              .value.clusterDim = {MOST_CLUSTER_BLOCKS, 1, 1}};
    const CUlaunchConfig config = {MOST_CLUSTER_BLOCKS, 1, 1, 32, 1, 1, .attrs = &size, .numAttrs = 1};
    int clusters = 0;
    assert_cuda(FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    return gpu_driver()->OccupancyMaxActiveClusters(&clusters, function, &config) == CUDA_SUCCESS && clusters > 0;
}

attribute_limits attributes_find_limits(void)
{
    attribute_limits limits = {.cluster_blocks = 1};
    assert_cuda(DeviceGetAttribute(&limits.shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
    if (has_clusters())
        limits.cluster_blocks = holds_the_largest_cluster() ? MOST_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS;
    attributes_reset();
    return limits;
}

void attributes_reset(void)
{
    attributes_reset_on(0);
}

void attributes_reset_on(int device)
{
    const bool clusters = has_clusters();
    for (int i = 0; i < KERNELS; i++) {
        CUfunction function = gpu_function_on(kernels[i], device);
        assert_cuda(FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, DEFAULT_SHARED_BYTES));
        if (clusters)
            assert_cuda(FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 0));
    }
}

static int blocks_in(const launch_attributes *chosen)
{
    return chosen->cluster[0] * chosen->cluster[1] * chosen->cluster[2];
}

static void choose_cluster(dice *d, launch_attributes *chosen, int grid_axis, int compiled_in_percent)
{
    if (chance(d, compiled_in_percent)) {
        chosen->kernel = kernels[PLAIN_KERNELS + roll_among(d, 0, 0, 0, 1, 1, 2)];
        chosen->cluster[0] = (int)chosen->kernel->cluster.x;
        chosen->cluster[1] = (int)chosen->kernel->cluster.y;
        chosen->cluster[2] = (int)chosen->kernel->cluster.z;
        chosen->declares_cluster = chance(d, 10);
        return;
    }
    chosen->declares_cluster = true;
    chosen->cluster[grid_axis] = roll_among(d, 1, 2, 2, 3, 4, 8, 16);
    if (chance(d, 25))
        chosen->cluster[(grid_axis + roll(d, 1, 2)) % 3] = 2;
}

static launch_attributes choose(dice *d, const script *s, int grid_axis, attribute_limits limits)
{
    launch_attributes chosen = NO_ATTRIBUTES;
    if (chance(d, 50))
        choose_cluster(d, &chosen, grid_axis, s->is_chain ? 80 : 50);
    if (blocks_in(&chosen) > limits.cluster_blocks)
        chosen = NO_ATTRIBUTES;
    /* No GPU promises room for a cluster that is not portable, when each block needs an SM to itself. */
    if (chance(d, 30) && blocks_in(&chosen) <= PORTABLE_CLUSTER_BLOCKS) {
        const int between = roll(d, DEFAULT_SHARED_BYTES, limits.shared_bytes) / 1024 * 1024;
        chosen.shared_bytes = roll_among(d, 1024, DEFAULT_SHARED_BYTES + 1024, between, limits.shared_bytes);
    }
    return chosen;
}

/* A loop's blocks must fill whole clusters. 10 items in clusters of 4 do so with 3 items a block, and with no other. */
static bool fit_loop(mix *work, int cluster_size)
{
    for (int tried = 0; tried < work->total_items; tried++) {
        const int share = (work->items_per_block - 1 + tried) % work->total_items + 1;
        const int blocks = (work->total_items + share - 1) / share;
        if (blocks % cluster_size == 0) {
            work->items_per_block = share;
            return true;
        }
    }
    return false;
}

/* In a chain, stretches of kernels are alike, so that a bundle is made of one sort and then set to another. */
void attributes_choose(script *s, uint64_t seed, attribute_limits limits)
{
    dice d = dice_from(seed ^ 0xa77ULL << 48);
    const bool has_attributes = s->is_chain || chance(&d, 30);
    const int longest_stretch = s->is_chain ? roll_among(&d, 4, 40, 100) : 1;
    launch_attributes chosen = NO_ATTRIBUTES;
    int stretch_left = 0;
    for (script_task *task = s->tasks; has_attributes && task < s->tasks + s->task_count; task++) {
        if (task->kind != DO_KERNEL)
            continue;
        if (stretch_left == 0) {
            chosen = choose(&d, s, task->work.grid_axis, limits);
            stretch_left = roll(&d, 1, longest_stretch);
        }
        stretch_left--;
        const int cluster_size = chosen.cluster[task->work.grid_axis];
        if (task->loop && cluster_size > 1 && !fit_loop(&task->work, cluster_size))
            continue;
        task->attributes = chosen;
        task->by_fields |= chosen.kernel != NULL;
    }
}
