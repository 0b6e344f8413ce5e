#include "map.h"

#include <stdlib.h>

struct map {
    spl_run *run;
    spl_region buffers[MAP_ARRAYS];
};

spl_context *map_open(int gpu)
{
    const spl_context_desc desc = {.device = (size_t)gpu};
    spl_context *context = NULL;
    return spl_context_create(&desc, sizeof desc, &context) == SPL_OK ? context : NULL;
}

static spl_region declare_buffer(spl_graph *g, const char *name, size_t count, map_array array)
{
    return spl_buffer(g, .name = name, .bytes = count * sizeof(float), .host = array.on_gpu ? NULL : array.data,
                      .device = array.on_gpu ? array.data : NULL);
}

map *map_create(spl_context *context, void *kernel, size_t count, const map_array arrays[MAP_ARRAYS])
{
    map *m = calloc(1, sizeof *m);
    if (!m)
        return NULL;
    spl_graph *g = spl_graph_create();
    const spl_region x = m->buffers[MAP_X] = declare_buffer(g, "x", count, arrays[MAP_X]);
    const spl_region y = m->buffers[MAP_Y] = declare_buffer(g, "y", count, arrays[MAP_Y]);
    const spl_region out = m->buffers[MAP_OUT] = declare_buffer(g, "out", count, arrays[MAP_OUT]);
    if (!arrays[MAP_X].on_gpu)
        spl_h2d(g, x);
    if (!arrays[MAP_Y].on_gpu)
        spl_h2d(g, y);
    const spl_kernel_desc desc = {.fn = spl_library_kernel(kernel), .name = "map", .loop = spl_items((int64_t)count)};
    spl_kernel(g, desc, spl_tile_items(), spl_in(spl_each(x, sizeof(float))), spl_in(spl_each(y, sizeof(float))),
               spl_out(spl_each(out, sizeof(float))));
    if (!arrays[MAP_OUT].on_gpu)
        spl_d2h(g, out);

    const spl_status status = spl_prepare(context, g, NULL, 0, &m->run);
    spl_graph_destroy(g);
    if (status == SPL_OK)
        return m;
    free(m);
    return NULL;
}

spl_status map_apply(map *m, const map_array arrays[MAP_ARRAYS], spl_stream stream)
{
    spl_status status = SPL_OK;
    bool all_on_gpu = true;
    for (int i = 0; status == SPL_OK && i < MAP_ARRAYS; i++) {
        const map_array array = arrays[i];
        status = spl_rebind(m->run, m->buffers[i], array.on_gpu ? NULL : array.data, array.on_gpu ? array.data : NULL);
        all_on_gpu = all_on_gpu && array.on_gpu;
    }
    if (status == SPL_OK)
        status = spl_launch(m->run, stream, NULL);
    if (status != SPL_OK)
        return status;
    /* PyTorch reuses a freed GPU tensor's memory in stream order, so joining the stream keeps that safe. Nothing
     * orders the reuse of a CPU tensor. */
    return all_on_gpu ? spl_join(m->run, stream) : spl_wait(m->run);
}

void map_destroy(map *m)
{
    if (m)
        spl_run_destroy(m->run);
    free(m);
}
