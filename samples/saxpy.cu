// y = 2x + y. Declared as two uploads, a kernel and a download; run as a pipeline of tiles.
#include <streamplan/streamplan.h>

__global__ void saxpy(int n, float a, const float *x, float *y)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}

int main()
{
    const int n = 1 << 24;
    float *host_x = (float *)spl_host_alloc(n * sizeof(float));
    float *host_y = (float *)spl_host_alloc(n * sizeof(float));
    if (!host_x || !host_y)
        return fprintf(stderr, "%s\n", spl_error()), 1;
    for (int i = 0; i < n; i++)
        host_x[i] = i % 1000, host_y[i] = 1;

    spl_graph *g = spl_graph_create();
    spl_region x = spl_buffer(g, .name = "x", .bytes = n * sizeof(float), .host = host_x);
    spl_region y = spl_buffer(g, .name = "y", .bytes = n * sizeof(float), .host = host_y);
    spl_h2d(g, x);
    spl_h2d(g, y);
    spl_kernel(g, SPL_KERNEL(saxpy, .block = spl_dim1(256), .loop = spl_items(n)), spl_tile_items(), spl_float(2),
               spl_in(spl_each(x, sizeof(float))), spl_inout(spl_each(y, sizeof(float))));
    spl_d2h(g, y);

    spl_context *gpu = NULL;
    spl_run *run = NULL;
    spl_status status = spl_dry_run(g, stdout); // prints the schedule, and needs no GPU
    if (status || (status = spl_context_create(NULL, 0, &gpu)) || (status = spl_submit(gpu, g, &run)) ||
        (status = spl_wait(run)))
        return fprintf(stderr, "Did not run: %s\n", spl_error()), status != SPL_NO_GPU;

    int wrong = 0;
    for (int i = 0; i < n; i++)
        wrong += host_y[i] != 2 * host_x[i] + 1;
    printf("%d of %d results are wrong.\n", wrong, n);
    spl_run_destroy(run);
    spl_context_destroy(gpu);
    spl_graph_destroy(g);
    spl_host_free(host_x);
    spl_host_free(host_y);
    return wrong != 0;
}
