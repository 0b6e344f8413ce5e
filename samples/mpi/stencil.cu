// Heat diffusion on a grid that wraps around, with its rows split among MPI ranks: `stencil [SIZE [ROUNDS [BUDGET]]]`.
// A rank's share need not fit its BUDGET of device bytes: the buffers are automatic, and no transfer is declared.
// In a round, neighbours trade 16 rows, and then each tile takes 16 steps while it is on the GPU.
// This is also valid C, which is how the tests run it without a GPU.
#include <streamplan/streamplan.h>

#include <inttypes.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { MPI_QUEUE = 1, UPWARD = 0, DOWNWARD = 1 };
enum { GHOSTS = 16 }; // rows on each side, and so the steps of a round; even

// A rank's rows lie between ghosts: copies of its neighbours' edges. Each step spoils the outermost good ghost on each
// side, so the ranks trade anew after as many steps as there are ghosts.
typedef struct {
    int width, first, rows;
    int above, below; // ranks
} slab;

static void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "%s\n", otherwise);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

static void check(spl_status status)
{
    require(status == SPL_OK, spl_error());
}

static __host__ __device__ float relaxed(const float *up, const float *row, const float *down, int x, int width)
{
    return (up[x] + down[x] + row[x ? x - 1 : width - 1] + row[x + 1 < width ? x + 1 : 0]) / 4;
}

// A tile of rows that starts at row `first` of `height`. The outermost rows stand in for their missing neighbours.
__global__ void relax(int first, int height, int width, const float *from, float *to)
{
    const int x = (int)(blockIdx.x * blockDim.x + threadIdx.x), y = first + (int)blockIdx.y;
    const size_t at = (size_t)blockIdx.y * (size_t)width;
    const float *row = from + at;
    if (x < width)
        to[at + (size_t)x] = relaxed(y > 0 ? row - width : row, row, y + 1 < height ? row + width : row, x, width);
}

// Its arguments are the top edge, the bottom edge, and the ghosts above and below.
static int exchange(const spl_frame *frame)
{
    const slab *s = (const slab *)frame->user;
    const int cells = GHOSTS * s->width;
    return MPI_Sendrecv(frame->args[0], cells, MPI_FLOAT, s->above, UPWARD, frame->args[3], cells, MPI_FLOAT, s->below,
                        UPWARD, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ||
           MPI_Sendrecv(frame->args[1], cells, MPI_FLOAT, s->below, DOWNWARD, frame->args[2], cells, MPI_FLOAT,
                        s->above, DOWNWARD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static spl_region edge_at(const slab *s, spl_region field, int row)
{
    const int64_t row_bytes = s->width * (int64_t)sizeof(float);
    return spl_range(field, row * row_bytes, GHOSTS * row_bytes);
}

// Ranks plan apart, and may order their work differently. The queue keeps every rank's exchanges in the order
// declared and on one thread, so that sends meet their receives.
static void declare_exchange(spl_graph *g, slab *s, spl_region field)
{
    spl_host(g, SPL_CALLBACK(exchange, .user = s, .cost = {.us = 100}, .queue = MPI_QUEUE),
             spl_in(edge_at(s, field, GHOSTS)), spl_in(edge_at(s, field, s->rows)), spl_out(edge_at(s, field, 0)),
             spl_out(edge_at(s, field, GHOSTS + s->rows)));
}

static void declare_step(spl_graph *g, const slab *s, spl_region from, spl_region to)
{
    const int height = s->rows + 2 * GHOSTS;
    const int64_t row_bytes = s->width * (int64_t)sizeof(float);
    spl_kernel(g,
               SPL_KERNEL(relax, .grid = spl_dim2((s->width + 255) / 256, height), .block = spl_dim1(256),
                          .loop = spl_items(height), .axis = 1),
               spl_tile_first(), spl_int(height), spl_int(s->width), spl_in(spl_halo(spl_each(from, row_bytes), 1, 1)),
               spl_out(spl_each(to, row_bytes)));
}

// One round, which starts and ends in `host`. The odd steps' grid is scratch, so it need not leave the GPU.
static spl_graph *declare(slab *s, float *host, size_t bytes)
{
    spl_graph *g = spl_graph_create();
    const spl_region even = spl_buffer(g, .name = "even", .bytes = bytes, .host = host, .flags = SPL_AUTO);
    const spl_region odd = spl_buffer(g, .name = "odd", .bytes = bytes, .flags = SPL_AUTO);
    declare_exchange(g, s, even);
    for (int step = 0; step < GHOSTS; step += 2) {
        declare_step(g, s, even, odd);
        declare_step(g, s, odd, even);
    }
    return g;
}

// The ranks of a computer share out its GPUs. NULL where there is none.
static spl_context *open_gpu(void)
{
    MPI_Comm computer;
    int local_rank, gpus;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &computer);
    MPI_Comm_rank(computer, &local_rank);
    MPI_Comm_free(&computer);
    if (cudaGetDeviceCount(&gpus) != cudaSuccess)
        return NULL;
    const spl_context_desc desc = {.device = (size_t)(local_rank % gpus)};
    spl_context *gpu;
    check(spl_context_create(&desc, sizeof desc, &gpu));
    return gpu;
}

static void fill(float *cells, int width, int first, int rows)
{
    for (size_t i = 0; i < (size_t)rows * (size_t)width; i++)
        cells[i] = (float)((uint32_t)((size_t)first * (size_t)width + i) * 2654435761U >> 20);
}

// The rank's rows as the CPU computes them, with no exchange: it starts `steps` rows further out on each side.
static size_t count_wrong(const slab *s, const float *result, int steps)
{
    const size_t width = (size_t)s->width, rows = (size_t)s->rows + 2 * (size_t)steps;
    float *from = (float *)calloc(rows * width, sizeof *from), *to = (float *)calloc(rows * width, sizeof *to);
    require(from && to, "out of memory");
    for (int y = 0; y < (int)rows; y++)
        fill(from + (size_t)y * width, s->width, (s->first + y + s->width - steps % s->width) % s->width, 1);
    for (int step = 0; step < steps; step++) {
        for (size_t at = width; at < (rows - 1) * width; at += width)
            for (int x = 0; x < s->width; x++)
                to[at + (size_t)x] = relaxed(from + at - width, from + at, from + at + width, x, s->width);
        float *const older = from;
        from = to;
        to = older;
    }
    size_t wrong = 0;
    for (size_t i = 0; i < (size_t)s->rows * width; i++)
        wrong += result[i] != from[(size_t)steps * width + i];
    free(from);
    free(to);
    return wrong;
}

// Weighs each cell's bits by its place in the whole grid, so that any split of the rows gives the same sum.
static uint64_t checksum(const slab *s, const float *result)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < (size_t)s->rows * (size_t)s->width; i++) {
        uint32_t bits;
        memcpy(&bits, &result[i], sizeof bits);
        sum += bits * (2 * ((size_t)s->first * (size_t)s->width + i) + 1);
    }
    return sum;
}

static int run_and_report(spl_context *gpu, const spl_graph *g, const spl_options *options, const slab *s,
                          const float *result, int rounds)
{
    spl_run *run;
    check(spl_prepare(gpu, g, options, sizeof *options, &run));
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < rounds; round++)
        check(spl_launch(run, SPL_NO_STREAM, NULL));
    check(spl_wait(run)); // until here, MPI is the queue's
    uint64_t totals[2] = {count_wrong(s, result, rounds * GHOSTS), checksum(s, result)};
    MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (s->first == 0) {
        check(spl_run_print(run, SPL_SUMMARY, stdout));
        printf("\n%" PRIu64 " of %d x %d results are wrong. Checksum %016" PRIx64 ".\n", totals[0], s->width, s->width,
               totals[1]);
    }
    spl_run_destroy(run);
    return totals[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void print_dry_run(const spl_graph *g, const spl_options *options)
{
    spl_plan *plan;
    check(spl_plan_create(g, NULL, options, sizeof *options, &plan));
    check(spl_plan_print(plan, SPL_SUMMARY, stdout));
    printf("\nThis was the first rank's dry run for the default machine. Running it takes a GPU for each rank.\n");
    spl_plan_destroy(plan);
}

int main(int argc, char **argv)
{
    int threading, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &threading);
    require(threading >= MPI_THREAD_SERIALIZED, "this MPI cannot be called from a second thread");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const long size = argc > 1 ? strtol(argv[1], NULL, 10) : 8192, rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 2;
    const long budget = argc > 3 ? strtol(argv[3], NULL, 10) : 32L << 20;
    require(size >= (long)GHOSTS * ranks && size <= 65000 && rounds >= 1 && rounds <= 1000 && budget >= 1,
            "usage: stencil [SIZE [ROUNDS [BUDGET]]], with a SIZE from 16 rows a rank to 65000, 1 to 1000 ROUNDS, "
            "and a BUDGET in bytes");
    const spl_options options = {.memory_bytes = (size_t)budget};

    const int first = (int)(size * rank / ranks), end = (int)(size * (rank + 1) / ranks);
    slab s = {(int)size, first, end - first, (rank + ranks - 1) % ranks, (rank + 1) % ranks};
    spl_context *gpu = open_gpu();
    const size_t bytes = (size_t)(s.rows + 2 * GHOSTS) * (size_t)size * sizeof(float);
    float *const host = (float *)spl_host_alloc(bytes);
    require(host != NULL, spl_error());
    float *const own_rows = host + GHOSTS * size;
    fill(own_rows, s.width, s.first, s.rows);
    spl_graph *g = declare(&s, host, bytes);

    if (rank == 0)
        printf("The first rank's share is %zu bytes, and its budget %ld.\n\n",
               (size_t)s.rows * (size_t)size * sizeof(float), budget);
    int result = EXIT_SUCCESS, all_have_gpus = gpu != NULL;
    MPI_Allreduce(MPI_IN_PLACE, &all_have_gpus, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (all_have_gpus) {
        result = run_and_report(gpu, g, &options, &s, own_rows, (int)rounds);
    } else if (rank == 0) {
        print_dry_run(g, &options);
    }
    spl_graph_destroy(g);
    spl_context_destroy(gpu);
    spl_host_free(host);
    MPI_Finalize();
    return result;
}
