/* What is compiled into a kernel or set on it, and what it therefore needs before it can launch. */
#ifndef SPLI_CUDA_STEPS_ATTRIBUTES_H
#define SPLI_CUDA_STEPS_ATTRIBUTES_H

#include "cuda/device/gpu.h"
#include "graph/program.h"

/* The attributes that a graph's node copies from its function. The application may set them at any time. */
typedef struct {
    int cluster[3]; /* required; all 0 for none */
    int carveout;   /* -1 for no preference */
} spli_node_attributes;

typedef struct {
    int most_threads, static_shared_bytes, local_bytes, needs_cluster;
    spli_node_attributes of_nodes;
} spli_attributes;

spl_status spli_read_attributes(CUfunction function, spli_attributes *attributes);
spl_status spli_read_node_attributes(CUfunction function, spli_node_attributes *attributes);

/* The CUDA context of a function. Gives NULL if CUDA takes no graph node of it with the task's blocks. */
spl_status spli_find_owner(CUfunction function, const spli_attributes *attributes, const spli_work *work,
                           uint32_t parameter_count, CUcontext *owner);
/* Refuses a task that CUDA would not launch, opts in to what it needs, and gives its occupancy. */
spl_status spli_admit_launch(spli_gpu *gpu, CUfunction function, const spli_attributes *attributes,
                             const spli_work *work, uint32_t parameter_count, int *blocks_per_sm);
/* Whether spli_admit_launch() would answer alike for two tasks of one kernel. */
bool spli_launch_alike(const spli_attributes *attributes, const spli_work *a, const spli_work *b);
/* Lets `function` launch with `bytes` of dynamic shared memory. */
spl_status spli_allow_shared_memory(const spli_gpu *gpu, CUfunction function, const spli_attributes *attributes,
                                    uint32_t bytes);
/* Has CUDA take now what it would take at the launch of a kernel with so much local memory. */
spl_status spli_reserve_local_memory(spli_gpu *gpu, int thread_bytes);

#endif
