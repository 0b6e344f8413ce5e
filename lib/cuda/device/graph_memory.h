/* Memory that an application's CUDA Graph owns, and that may outlive every context. A CUDA user object tells when the
 * graph, its copies and their launches are gone. Its destructor may not call CUDA, so it only lists the memory, for a
 * later call of the library to free. */
#ifndef SPLI_CUDA_DEVICE_GRAPH_MEMORY_H
#define SPLI_CUDA_DEVICE_GRAPH_MEMORY_H

#include "cuda/device/gpu.h"

/* With the GPU current. Takes both blocks out of its pools, and clears them. After a failure they are as they were. */
spl_status spli_give_to_graph(spli_gpu *gpu, CUgraph graph, spli_block *arena, spli_block *spill_area);
/* Frees the memory of the graphs that are gone, on any GPU. If there is some, it may wait for that GPU. */
void spli_free_graph_memory(void);

#endif
