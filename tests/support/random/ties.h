/* Scripts for several GPUs: the devices that a context lists, and what ties tasks and buffers to them. */
#ifndef TESTS_SUPPORT_RANDOM_TIES_H
#define TESTS_SUPPORT_RANDOM_TIES_H

#include "support/random/script.h"

/* With a count of 0, the context names no list. */
typedef struct {
    int count;
    int devices[SCRIPT_GPUS]; /* as CUDA numbers them. The first is 0, and any may stand twice */
} gpu_list;

/* Gives 2 to 4 GPUs. The simulator gets links between all, some or none of its devices, with none enabled yet. A real
 * GPU is listed so many times. No context may exist. */
gpu_list ties_choose_gpus(uint64_t seed);

/* Ties some tasks and all external buffers, and no task to two GPUs. The script computes the same as before. */
void ties_choose(script *s, uint64_t seed, const gpu_list *gpus);
/* Ties its kernels anew. That shows only in graphs that are declared afterwards. */
void ties_move_kernels(script *s, uint64_t seed, const gpu_list *gpus);

#endif
