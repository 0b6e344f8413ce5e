#include "cuda/steps/attributes.h"

#include <inttypes.h>
#include <string.h>

#include "graph/hash.h"

enum { OCCUPANCY_BITS = 8, PORTABLE_CLUSTER_BLOCKS = 8, MOST_PARAMETER_BYTES = 32764 };

/* The size of stacks belongs to the CUDA context, which all of the library's contexts share. It only grows. */
static pthread_mutex_t limit_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    int *value;
    CUfunction_attribute attribute;
} wanted;

static spl_status read_all(CUfunction function, const wanted *list, size_t count)
{
    spl_status status = SPL_OK;
    for (size_t i = 0; status == SPL_OK && i < count; i++)
        status = SPLI_CU(FuncGetAttribute, list[i].value, list[i].attribute, function);
    return status;
}

spl_status spli_read_node_attributes(CUfunction function, spli_node_attributes *attributes)
{
    *attributes = (spli_node_attributes){0};
    const wanted always[] = {{&attributes->cluster[0], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH},
                             {&attributes->carveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT}};
    const wanted of_clusters[] = {{&attributes->cluster[1], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT},
                                  {&attributes->cluster[2], CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH}};
    const spl_status status = read_all(function, always, 2);
    return status == SPL_OK && attributes->cluster[0] ? read_all(function, of_clusters, 2) : status;
}

spl_status spli_read_attributes(CUfunction function, spli_attributes *attributes)
{
    const wanted list[] = {{&attributes->most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
                           {&attributes->static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES},
                           {&attributes->local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES},
                           {&attributes->needs_cluster, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET}};
    const spl_status status = read_all(function, list, sizeof list / sizeof *list);
    return status == SPL_OK ? spli_read_node_attributes(function, &attributes->of_nodes) : status;
}

/* What cuFuncSetAttribute has set, cudaFuncSetAttribute can no longer change. So the limit goes straight to the most
 * that the GPU allows, where it cannot stand in the way of the application's own launches. */
spl_status spli_allow_shared_memory(const spli_gpu *gpu, CUfunction function, const spli_attributes *attributes,
                                    uint32_t bytes)
{
    const int most = gpu->device.shared_bytes_per_block - attributes->static_shared_bytes;
    if ((int64_t)bytes > most)
        return spli_fail(SPL_INVALID,
                         "it asks for %" PRIu32 " bytes of shared memory, and this GPU leaves its kernel %d; "
                         "lower .shared_bytes",
                         bytes, most);
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0;
    const spl_status status = SPLI_CU(FuncGetAttribute, &allowed, limit, function);
    return status == SPL_OK && allowed < (int)bytes ? SPLI_CU(FuncSetAttribute, function, limit, most) : status;
}

/* The task's cluster, or else its kernel's. False if neither has one. */
static bool cluster_of(const spli_attributes *attributes, const spli_work *work, unsigned cluster[3])
{
    for (int axis = 0; axis < 3; axis++)
        cluster[axis] = work->cluster[0] ? work->cluster[axis] : (unsigned)attributes->of_nodes.cluster[axis];
    return cluster[0] && cluster[1] && cluster[2];
}

static int64_t blocks_along(const spli_work *work, int axis)
{
    const bool is_cut = work->items >= 0 && axis == work->axis;
    return is_cut ? spli_divide_up(work->items, work->items_per_block) : work->grid[axis];
}

static spl_status check_cluster_size(const spli_gpu *gpu, const spli_attributes *attributes, const spli_work *work)
{
    const int *required = attributes->of_nodes.cluster;
    if (work->cluster[0] && !gpu->device.has_clusters)
        return spli_fail(SPL_INVALID, "this GPU has no clusters; leave .cluster out");
    if (!work->cluster[0] && !required[0] && attributes->needs_cluster)
        return spli_fail(SPL_INVALID, "its kernel is compiled for clusters of any size; give .cluster");
    if (required[0] && (!required[1] || !required[2]))
        return spli_fail(SPL_INVALID, "its kernel has a required cluster width, but no height or depth; set all three");
    for (int axis = 0; work->cluster[0] && required[0] && axis < 3; axis++)
        if ((int64_t)work->cluster[axis] != required[axis])
            return spli_fail(SPL_INVALID, "its kernel requires clusters of %d by %d by %d blocks; leave .cluster out",
                             required[0], required[1], required[2]);
    return SPL_OK;
}

static spl_status allow_cluster_size(CUfunction function, unsigned blocks)
{
    if (blocks <= PORTABLE_CLUSTER_BLOCKS)
        return SPL_OK;
    return SPLI_CU(FuncSetAttribute, function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

/* `most_blocks` gets how many blocks the GPU holds at once in such clusters. */
static spl_status allow_cluster(CUfunction function, const spli_work *work, const unsigned cluster[3],
                                int64_t *most_blocks)
{
    const unsigned blocks = cluster[0] * cluster[1] * cluster[2];
    spl_status status = allow_cluster_size(function, blocks);
    CUlaunchAttribute size = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                              .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    const CUlaunchConfig one = {cluster[0],     cluster[1],         cluster[2], work->block[0], work->block[1],
                                work->block[2], work->shared_bytes, NULL,       &size,          1};
    int resident = 0;
    if (status == SPL_OK)
        status = SPLI_CU(OccupancyMaxActiveClusters, &resident, function, &one);
    *most_blocks = (int64_t)resident * blocks;
    if (status == SPL_OK ? !resident : spl_cuda_error() == CUDA_ERROR_INVALID_CLUSTER_SIZE)
        return spli_fail(SPL_INVALID,
                         "this GPU has no room for clusters of %u blocks with its threads and shared memory; "
                         "make the cluster smaller",
                         blocks);
    return status;
}

/* CUDA checks a graph's node as it does a launch, for half a microsecond. `taken` is NULL, or gets the node back. */
static spl_status try_as_node(CUDA_KERNEL_NODE_PARAMS *launch, uint32_t parameter_count, CUDA_KERNEL_NODE_PARAMS *taken)
{
    static char zeros[MOST_PARAMETER_BYTES] = {0}; /* only read */
    launch->kernelParams = (void **)spli_allocate(parameter_count, sizeof(void *));
    if (!launch->kernelParams)
        return SPL_NO_MEMORY;
    for (uint32_t p = 0; p < parameter_count; p++)
        launch->kernelParams[p] = zeros;
    CUgraph graph = NULL;
    CUgraphNode node = NULL;
    spl_status status = SPLI_CU(GraphCreate, &graph, 0);
    if (status == SPL_OK) {
        status = SPLI_CU(GraphAddKernelNode, &node, graph, NULL, 0, launch);
        if (status == SPL_OK && taken)
            status = SPLI_CU(GraphKernelNodeGetParams, node, taken);
        (void)spli_cu.GraphDestroy(graph);
    }
    free((void *)launch->kernelParams);
    return status;
}

static bool is_bad_shape(int refusal)
{
    return refusal == CUDA_ERROR_INVALID_CLUSTER_SIZE || refusal == CUDA_ERROR_INVALID_VALUE;
}

/* One cluster of the task's blocks, or one block. */
static CUDA_KERNEL_NODE_PARAMS least_launch(CUfunction function, const spli_work *work, const unsigned cluster[3])
{
    return (CUDA_KERNEL_NODE_PARAMS){.func = function,
                                     .gridDimX = (unsigned)spli_max(1, cluster[0]),
                                     .gridDimY = (unsigned)spli_max(1, cluster[1]),
                                     .gridDimZ = (unsigned)spli_max(1, cluster[2]),
                                     .blockDimX = work->block[0],
                                     .blockDimY = work->block[1],
                                     .blockDimZ = work->block[2]};
}

/* No call says so, and only a launch refuses another context's function. But a node is given the one to run in. */
spl_status spli_find_owner(CUfunction function, const spli_attributes *attributes, const spli_work *work,
                           uint32_t parameter_count, CUcontext *owner)
{
    unsigned cluster[3];
    (void)cluster_of(attributes, work, cluster);
    CUDA_KERNEL_NODE_PARAMS launch = least_launch(function, work, cluster);
    CUDA_KERNEL_NODE_PARAMS taken = {0};
    spl_status status = allow_cluster_size(function, cluster[0] * cluster[1] * cluster[2]);
    if (status == SPL_OK)
        status = try_as_node(&launch, parameter_count, &taken);
    *owner = taken.ctx;
    const int refusal = status == SPL_CUDA ? spl_cuda_error() : CUDA_SUCCESS;
    return is_bad_shape(refusal) || refusal == CUDA_ERROR_NOT_SUPPORTED ? SPL_OK : status;
}

/* No attribute tells of a block size that is compiled in, or whether the grid then counts blocks or clusters. So CUDA
 * is asked, with a small grid that has the same remainders as the task's. */
static spl_status check_with_cuda(CUfunction function, const spli_work *work, const unsigned cluster[3],
                                  uint32_t parameter_count)
{
    CUDA_KERNEL_NODE_PARAMS launch = least_launch(function, work, cluster);
    unsigned *const grid[] = {&launch.gridDimX, &launch.gridDimY, &launch.gridDimZ};
    int ragged = -1;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t remainder = blocks_along(work, axis) % *grid[axis];
        *grid[axis] += (unsigned)remainder;
        ragged = remainder ? axis : ragged;
    }
    launch.sharedMemBytes = work->shared_bytes;
    const spl_status status = try_as_node(&launch, parameter_count, NULL);
    const int refusal = status == SPL_CUDA ? spl_cuda_error() : CUDA_SUCCESS;
    if (refusal == CUDA_ERROR_INVALID_CLUSTER_SIZE && ragged >= 0)
        return spli_fail(SPL_INVALID,
                         "it has %" PRId64 " blocks along %c, and its kernel requires clusters of %u; "
                         "make that a multiple",
                         blocks_along(work, ragged), "xyz"[ragged], cluster[ragged]);
    if (is_bad_shape(refusal))
        return spli_fail(SPL_INVALID,
                         "CUDA refuses its kernel with blocks of %" PRIu32 " by %" PRIu32 " by %" PRIu32 " threads; "
                         "give the .block that it is compiled for (%s)",
                         work->block[0], work->block[1], work->block[2], spl_error());
    return refusal == CUDA_ERROR_NOT_SUPPORTED ? SPL_OK : status; /* as a node, which a launch need not be */
}

static uint64_t hash_of_launch(CUfunction function, const spli_attributes *attributes, const spli_work *work)
{
    const uint64_t hash = spli_hash_bytes((uintptr_t)function, attributes, sizeof *attributes);
    const uint32_t launch[] = {work->block[0], work->block[1], work->block[2], work->shared_bytes};
    return spli_hash_bytes(hash, launch, sizeof launch);
}

/* A ring, and no hash table: what is remembered must not depend on where functions happen to lie. */
static bool recall_launch(const spli_gpu *gpu, uint64_t hash, int *blocks_per_sm)
{
    for (size_t i = 0; i < SPLI_ADMITTED_LAUNCHES; i++) {
        const uint64_t known = atomic_load_explicit(&gpu->admitted[i], memory_order_relaxed);
        if (known >> OCCUPANCY_BITS == hash >> OCCUPANCY_BITS) {
            *blocks_per_sm = (uint8_t)known;
            return true;
        }
    }
    return false;
}

/* Asking CUDA costs a small request as much as its planning, so the GPU remembers launches without clusters that it
 * has passed: each as a hash, with the occupancy in its low bits. To mistake one for another, as when a new module gets
 * an old one's address, only skews a cost, or leaves the refusal to the launch. */
static spl_status ask_once(spli_gpu *gpu, CUfunction function, const spli_attributes *attributes, const spli_work *work,
                           uint32_t parameter_count, int *blocks_per_sm)
{
    const uint64_t hash = hash_of_launch(function, attributes, work);
    unsigned cluster[3];
    const bool has_cluster = cluster_of(attributes, work, cluster);
    if (!has_cluster && recall_launch(gpu, hash, blocks_per_sm))
        return SPL_OK;
    spl_status status = check_with_cuda(function, work, cluster, parameter_count);
    if (status == SPL_OK)
        status = SPLI_CU(OccupancyMaxActiveBlocksPerMultiprocessor, blocks_per_sm, function,
                         (int)(work->block[0] * work->block[1] * work->block[2]), work->shared_bytes);
    if (status == SPL_OK && !has_cluster && *blocks_per_sm <= UINT8_MAX)
        gpu->admitted[gpu->admissions++ % SPLI_ADMITTED_LAUNCHES] =
            hash >> OCCUPANCY_BITS << OCCUPANCY_BITS | (uint64_t)*blocks_per_sm;
    return status;
}

/* CUDA starts a cooperative grid only once all of it has room, so no neighbour can strand a part of it. */
static spl_status check_cooperative(const spli_gpu *gpu, const spli_work *work, int64_t most_blocks)
{
    if (!gpu->device.cooperates)
        return spli_fail(SPL_INVALID, "this GPU cannot launch cooperative kernels; leave SPL_COOPERATIVE out");
    if (work->blocks > most_blocks)
        return spli_fail(SPL_INVALID,
                         "it is cooperative and has %" PRId64 " blocks, but this GPU holds only %" PRId64
                         " of them at once; give it fewer, or less shared memory",
                         work->blocks, most_blocks);
    return SPL_OK;
}

spl_status spli_admit_launch(spli_gpu *gpu, CUfunction function, const spli_attributes *attributes,
                             const spli_work *work, uint32_t parameter_count, int *blocks_per_sm)
{
    const uint32_t threads = work->block[0] * work->block[1] * work->block[2];
    if ((int64_t)threads > attributes->most_threads)
        return spli_fail(SPL_INVALID, "its blocks have %" PRIu32 " threads, and its kernel allows %d; shrink .block",
                         threads, attributes->most_threads);
    unsigned cluster[3];
    spl_status status = check_cluster_size(gpu, attributes, work);
    if (status == SPL_OK && work->shared_bytes)
        status = spli_allow_shared_memory(gpu, function, attributes, work->shared_bytes);
    int64_t most_blocks = INT64_MAX;
    if (cluster_of(attributes, work, cluster) && status == SPL_OK)
        status = allow_cluster(function, work, cluster, &most_blocks);
    if (status == SPL_OK)
        status = ask_once(gpu, function, attributes, work, parameter_count, blocks_per_sm);
    if (status == SPL_OK && work->cooperative)
        status = check_cooperative(gpu, work, spli_min(most_blocks, (int64_t)*blocks_per_sm * gpu->device.sms));
    return status;
}

bool spli_launch_alike(const spli_attributes *attributes, const spli_work *a, const spli_work *b)
{
    for (int axis = 0; axis < 3; axis++) {
        const int unit = attributes->of_nodes.cluster[axis];
        if (a->block[axis] != b->block[axis] || a->cluster[axis] != b->cluster[axis] ||
            (unit && blocks_along(a, axis) % unit != blocks_along(b, axis) % unit))
            return false;
    }
    return a->shared_bytes == b->shared_bytes && a->cooperative == b->cooperative &&
           (!a->cooperative || a->blocks == b->blocks);
}

/* Every thread that the GPU can hold gets a stack of the largest size so far: 3 KiB takes 0.8 GB on an H100. A launch
 * raises this limit by itself, when the plan would have taken the room. */
spl_status spli_reserve_local_memory(spli_gpu *gpu, int thread_bytes)
{
    size_t stack_bytes = 0;
    pthread_mutex_lock(&limit_lock);
    spl_status status = SPLI_CU(CtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE);
    if (status == SPL_OK && stack_bytes < (size_t)thread_bytes) {
        status = SPLI_CU(CtxSetLimit, CU_LIMIT_STACK_SIZE, (size_t)thread_bytes);
        if (status == SPL_NO_MEMORY) {
            spli_arenas_trim(&gpu->pools);
            status = SPLI_CU(CtxSetLimit, CU_LIMIT_STACK_SIZE, (size_t)thread_bytes);
        }
    }
    pthread_mutex_unlock(&limit_lock);
    if (status == SPL_NO_MEMORY)
        spli_error_set(status, spl_cuda_error(),
                       "the GPU has no room for its kernel's %d bytes of local memory in each of %d threads; "
                       "free some device memory, or make the kernel's arrays smaller",
                       thread_bytes, gpu->device.sms * gpu->device.threads_per_sm);
    return status;
}
