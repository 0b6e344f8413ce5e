/* The C half of the PyTorch extension: out[i] = f(x[i], y[i]), with each array on the CPU or on the GPU.
 * It needs none of PyTorch's headers. streamplan_map.py calls it through ctypes. */
#ifndef SAMPLES_PYTORCH_MAP_H
#define SAMPLES_PYTORCH_MAP_H

#include <stdbool.h>
#include <streamplan/streamplan.h>

enum { MAP_X, MAP_Y, MAP_OUT, MAP_ARRAYS };

typedef struct {
    float *data;
    bool on_gpu;
} map_array;

typedef struct map map;

/* A context for that GPU. NULL on failure: see spl_error(). */
spl_context *map_open(int gpu);

/* Compiles a C expression of the floats x and y for a GPU such as sm_90. Gives a CUkernel that stays loaded, or NULL
 * with the cause in `log`. CUDA must have started. */
void *map_compile(const char *expression, int sm, char *log, size_t log_bytes);

/* Plans for `count` floats in arrays that lie where these do. NULL on failure: see spl_error(). */
map *map_create(spl_context *context, void *kernel, size_t count, const map_array arrays[MAP_ARRAYS]);

/* Runs as if on `stream`, on arrays of the planned size and on the planned sides. Returns at once if all are on the
 * GPU, and otherwise when the CPU's are free to use. */
spl_status map_apply(map *m, const map_array arrays[MAP_ARRAYS], spl_stream stream);

void map_destroy(map *m);

#endif
