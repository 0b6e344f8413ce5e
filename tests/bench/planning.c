/* What `quick` planning costs on the CPU, in time and memory a task, for graphs of many shapes, each at sizes
 * that grow tenfold. A shape under a budget counts its size in what its steps grow with: jobs, sweeps or tiles.
 * Each row is planned in a process of its own, as an application's first plan would be. Needs no GPU. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <streamplan/streamplan.h>

enum { ROUNDS = 5, PIECE = 4096, JOB_UNIT = 256 << 10, TALL_ROWS = 100000, COLUMN = 8 };

typedef struct {
    double declare_us, plan_us, bytes;
} sample;

static int do_nothing(const spl_frame *frame)
{
    (void)frame;
    return 0;
}

#define WORK(cost_us) SPL_CALLBACK(do_nothing, .cost = {.us = (double)(cost_us)})

static void chains(spl_graph *g, int64_t tasks)
{
    spl_region links[8];
    for (int64_t t = 0; t < tasks; t++) {
        if (t < 8)
            (void)spl_fill(g, links[t] = spl_buffer(g, .bytes = PIECE), 0);
        else
            (void)spl_call(g, WORK(10 + t % 7), spl_inout(links[t % 8]));
    }
}

static void jobs(spl_graph *g, int64_t tasks)
{
    for (int64_t j = 0; j < tasks / 3; j++) {
        const spl_region in = spl_buffer(g, .bytes = (size_t)(1 + j * 7 % 11) * JOB_UNIT, .flags = SPL_PINNED);
        const spl_region out = spl_buffer(g, .bytes = (size_t)(1 + j * 5 % 13) * JOB_UNIT, .flags = SPL_PINNED);
        (void)spl_h2d(g, in);
        (void)spl_call(g, WORK(5 + j * 3 % 59), spl_in(in), spl_out(out));
        (void)spl_d2h(g, out);
    }
}

static void fan_out(spl_graph *g, int64_t tasks)
{
    const spl_region source = spl_buffer(g, .bytes = PIECE), results = spl_buffer(g, .bytes = (size_t)tasks * PIECE);
    (void)spl_fill(g, source, 0);
    for (int64_t t = 1; t < tasks; t++)
        (void)spl_call(g, WORK(10 + t % 7), spl_in(source), spl_out(spl_range(results, t * PIECE, PIECE)));
}

static spl_region write_pieces(spl_graph *g, int64_t count)
{
    const spl_region all = spl_buffer(g, .bytes = (size_t)count * PIECE);
    for (int64_t t = 0; t < count; t++)
        (void)spl_call(g, WORK(10 + t % 7), spl_out(spl_range(all, t * PIECE, PIECE)));
    return all;
}

static void fan_in(spl_graph *g, int64_t tasks)
{
    const spl_region all = write_pieces(g, tasks - 1);
    (void)spl_call(g, WORK(10), spl_in(all));
}

static void many_to_many(spl_graph *g, int64_t tasks)
{
    const spl_region all = write_pieces(g, tasks / 3);
    for (int64_t t = 0; t < tasks / 3; t++)
        (void)spl_call(g, WORK(10 + t % 7), spl_in(all));
    for (int64_t t = 0; t < tasks / 3; t++)
        (void)spl_call(g, WORK(10 + t % 7), spl_inout(spl_range(all, t * PIECE, PIECE)));
}

static void prefixes(spl_graph *g, int64_t tasks)
{
    const spl_region all = spl_buffer(g, .bytes = (size_t)tasks * COLUMN);
    for (int64_t t = 0; t < tasks; t++)
        (void)spl_call(g, WORK(10), spl_in(spl_range(all, 0, t * COLUMN)), spl_out(spl_range(all, t * COLUMN, COLUMN)));
}

static void columns(spl_graph *g, int64_t tasks)
{
    const int64_t pitch = tasks / 2 * COLUMN;
    const spl_region matrix = spl_buffer(g, .bytes = (size_t)(pitch * TALL_ROWS), .flags = SPL_EXTERNAL);
    for (int64_t t = 0; t < tasks; t++)
        (void)spl_call(g, WORK(10 + t % 7), spl_inout(spl_rect(matrix, t * COLUMN % pitch, COLUMN, TALL_ROWS, pitch)));
}

/* ---- Shapes with loops or budgets */

#define LOOP(cost_us, count) SPL_CALLBACK(do_nothing, .cost = {.us = (double)(cost_us)}, .loop = spl_items(count))
#define MB ((int64_t)1000000)

static spl_region pinned(spl_graph *g, int64_t bytes)
{
    return spl_buffer(g, .bytes = (size_t)bytes, .flags = SPL_PINNED);
}

/* Declared stage by stage, so that only another order fits. */
static void stages(spl_graph *g, int64_t tasks)
{
    enum { KERNELS = 3 };
    const int64_t count = tasks / (KERNELS + 2), bytes = 100 * MB;
    const spl_region all = pinned(g, (KERNELS + 1) * count * bytes);
    for (int64_t job = 0; job < count; job++)
        (void)spl_h2d(g, spl_range(all, job * bytes, bytes));
    for (int64_t i = 0; i < KERNELS * count; i++)
        (void)spl_call(g, WORK(6000), spl_in(spl_range(all, i * bytes, bytes)),
                       spl_out(spl_range(all, (i + count) * bytes, bytes)));
    for (int64_t job = 0; job < count; job++)
        (void)spl_d2h(g, spl_range(all, (KERNELS * count + job) * bytes, bytes));
}

/* A chain of loops, each with weights of its own. */
static void layers(spl_graph *g, int64_t tasks)
{
    enum { TOKENS = 8000, TOKEN = 8000 };
    spl_region x = pinned(g, 64 * MB);
    (void)spl_h2d(g, x);
    for (int64_t layer = 1; layer < tasks / 2; layer++) {
        const spl_region weights = pinned(g, 100 * MB), y = pinned(g, 64 * MB);
        (void)spl_h2d(g, weights);
        (void)spl_call(g, LOOP(2000, TOKENS), spl_in(spl_each(x, TOKEN)), spl_in(weights), spl_out(spl_each(y, TOKEN)));
        x = y;
    }
    (void)spl_d2h(g, x);
}

static void loop_jobs(spl_graph *g, int64_t tasks)
{
    for (int64_t job = 0; job < tasks / 3; job++) {
        const spl_region x = pinned(g, 64 * MB);
        (void)spl_h2d(g, x);
        (void)spl_call(g, LOOP(1000, 16 * MB), spl_inout(spl_each(x, 4)));
        (void)spl_d2h(g, x);
    }
}

static void stencil(spl_graph *g, int64_t sweeps, int64_t rows, int64_t row_bytes)
{
    const spl_region grids[] = {pinned(g, rows * row_bytes), pinned(g, rows * row_bytes)};
    (void)spl_h2d(g, grids[0]);
    for (int64_t i = 0; i < sweeps; i++)
        (void)spl_call(g, LOOP((double)(rows * row_bytes) / 2e6, rows),
                       spl_in(spl_halo(spl_each(grids[i % 2], row_bytes), 1, 1)),
                       spl_out(spl_each(grids[!(i % 2)], row_bytes)));
    (void)spl_d2h(g, grids[sweeps % 2]);
}

static void time_loop(spl_graph *g, int64_t sweeps)
{
    stencil(g, sweeps, 32768, 128 << 10);
}

/* One sweep, with as much data as so many tiles hold under its budget. */
static void halo_tiles(spl_graph *g, int64_t tiles)
{
    stencil(g, 1, tiles * 64, PIECE);
}

static void pageable(spl_graph *g, int64_t chunks)
{
    const spl_region x = spl_buffer(g, .bytes = (size_t)chunks << 20, .flags = SPL_PAGEABLE);
    (void)spl_h2d(g, x);
    (void)spl_call(g, LOOP(chunks, x.bytes / 4), spl_inout(spl_each(x, 4)));
    (void)spl_d2h(g, x);
}

/* ---- Shapes of automatic buffers, one for every ten tasks. The budget holds a quarter of them. */

enum { TASKS_A_BUFFER = 10, A_QUARTER = -1 };
typedef enum { ON_HOST, KEPT, SCRATCH } home;

/* Planning touches no host byte, so the addresses need only be apart. The process ends before a handle would. */
static spl_region *automatic_buffers(spl_graph *g, int64_t count, home where)
{
    spl_region *all = calloc((size_t)count, sizeof *all);
    if (!all)
        _exit(EXIT_FAILURE);
    for (int64_t b = 0; b < count; b++) {
        spl_data *data = where == KEPT ? spl_data_create((const void *)(uintptr_t)((b + 1) * MB), MB) : NULL;
        all[b] = spl_buffer(g, .bytes = MB, .data = data, .flags = SPL_AUTO | (where == SCRATCH ? 0 : SPL_PINNED));
        if (where == SCRATCH)
            (void)spl_fill(g, all[b], 0);
    }
    return all;
}

static void cycle(spl_graph *g, int64_t tasks, home where)
{
    const int64_t count = tasks / TASKS_A_BUFFER;
    spl_region *all = automatic_buffers(g, count, where);
    for (int64_t t = 0; t < tasks; t++)
        (void)spl_call(g, WORK(10 + t % 7), spl_in(all[1 + t % (count - 1)]), spl_inout(all[0]));
    free(all);
}

static void three_at_random(spl_graph *g, int64_t tasks, home where)
{
    const int64_t count = tasks / TASKS_A_BUFFER;
    spl_region *all = automatic_buffers(g, count, where);
    uint64_t state = 1;
    for (int64_t t = 0; t < tasks; t++) {
        spl_region picks[3];
        for (int p = 0; p < 3; p++) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            picks[p] = all[(state >> 33) % (uint64_t)count];
        }
        (void)spl_call(g, WORK(10 + t % 7), spl_in(picks[0]), spl_in(picks[1]), spl_inout(picks[2]));
    }
    free(all);
}

static void automatic_cycle(spl_graph *g, int64_t tasks)
{
    cycle(g, tasks, ON_HOST);
}

static void kept_cycle(spl_graph *g, int64_t tasks)
{
    cycle(g, tasks, KEPT);
}

static void automatic_random(spl_graph *g, int64_t tasks)
{
    three_at_random(g, tasks, ON_HOST);
}

static void kept_random(spl_graph *g, int64_t tasks)
{
    three_at_random(g, tasks, KEPT);
}

static void scratch_random(spl_graph *g, int64_t tasks)
{
    three_at_random(g, tasks, SCRATCH);
}

/* The jobs hold over a terabyte in all. */
#define AMPLE ((int64_t)1 << 44)

static const struct {
    const char *name;
    void (*declare)(spl_graph *, int64_t tasks);
    int64_t least, most; /* sizes */
    int64_t budget_bytes;
} shapes[] = {{"chains", chains, 10000, 1000000, AMPLE},
              {"jobs", jobs, 10000, 1000000, AMPLE},
              {"fan-out", fan_out, 10000, 1000000, AMPLE},
              {"fan-in", fan_in, 10000, 1000000, AMPLE},
              {"many-to-many", many_to_many, 10000, 1000000, AMPLE},
              {"prefixes", prefixes, 10000, 1000000, AMPLE},
              {"columns", columns, 10000, 1000000, AMPLE},
              {"jobs-no-budget", jobs, 10000, 100000, 0},
              {"jobs-in-16MB", jobs, 10000, 100000, 16 * MB},
              {"stages-in-400MB", stages, 10000, 100000, 400 * MB},
              {"layers-in-1GB", layers, 10000, 100000, 1000 * MB},
              {"loop-jobs", loop_jobs, 1000, 10000, AMPLE},
              {"loop-jobs-in-32MB", loop_jobs, 1000, 10000, 32 * MB},
              {"time-loop-in-2GB", time_loop, 100, 1000, 2000 * MB},
              {"halo-tiles-in-1MB", halo_tiles, 8192, 81920, MB},
              {"pageable-in-1GB", pageable, 10000, 100000, 1000 * MB},
              {"automatic-cycle", automatic_cycle, 10000, 100000, A_QUARTER},
              {"kept-cycle", kept_cycle, 10000, 100000, A_QUARTER},
              {"automatic-random", automatic_random, 10000, 100000, A_QUARTER},
              {"kept-random", kept_random, 10000, 100000, A_QUARTER},
              {"scratch-random", scratch_random, 10000, 100000, A_QUARTER}};

/* Processor time, which other programs on the machine disturb less than wall time. */
static double now_us(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static double peak_bytes(void)
{
    struct rusage usage;
    (void)getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024;
}

static bool plan_once(size_t shape, int64_t tasks, sample *result)
{
    const int64_t given = shapes[shape].budget_bytes;
    const spl_options options = {.memory_bytes =
                                     (size_t)(given == A_QUARTER ? tasks / TASKS_A_BUFFER * MB / 4 : given)};
    const double start_us = now_us();
    spl_graph *g = spl_graph_create();
    shapes[shape].declare(g, tasks);
    const double declared_us = now_us(), declared_bytes = peak_bytes();
    spl_plan *plan;
    const bool planned = spl_plan_create(g, NULL, &options, sizeof options, &plan) == SPL_OK;
    *result = (sample){declared_us - start_us, now_us() - declared_us, peak_bytes() - declared_bytes};
    if (!planned)
        (void)fprintf(stderr, "%s\n", spl_error());
    spl_plan_destroy(plan);
    spl_graph_destroy(g);
    return planned;
}

static bool plan_in_child(size_t shape, int64_t tasks, sample *result)
{
    int ends[2];
    if (pipe(ends))
        return false;
    const pid_t child = fork();
    if (!child)
        _exit(!plan_once(shape, tasks, result) || write(ends[1], result, sizeof *result) != sizeof *result);
    (void)close(ends[1]);
    const bool got = read(ends[0], result, sizeof *result) == sizeof *result;
    (void)close(ends[0]);
    return child > 0 && waitpid(child, NULL, 0) == child && got;
}

static int by_plan_time(const void *a, const void *b)
{
    const double one = ((const sample *)a)->plan_us, other = ((const sample *)b)->plan_us;
    return (one > other) - (one < other);
}

int main(int argc, char **argv)
{
    (void)puts("# shape, size: us to declare and to plan, and bytes to plan, each over the size; time over a tenth of "
               "the size");
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        double tenth_us = 0;
        for (int64_t tasks = shapes[shape].least;
             tasks <= shapes[shape].most && (argc < 2 || !strcmp(argv[1], shapes[shape].name)); tasks *= 10) {
            sample samples[ROUNDS];
            for (int round = 0; round < ROUNDS; round++)
                if (fflush(stdout) || !plan_in_child(shape, tasks, &samples[round]))
                    return EXIT_FAILURE;
            qsort(samples, ROUNDS, sizeof *samples, by_plan_time);
            const sample median = samples[ROUNDS / 2];
            const double count = (double)tasks;
            (void)printf("%s-%lld\tstreamplan\t%.3f\n#   %.2f us, %.2f us; %.0f bytes", shapes[shape].name,
                         (long long)tasks, median.plan_us / 1e3, median.declare_us / count, median.plan_us / count,
                         median.bytes / count);
            (void)(tenth_us > 0 ? printf("; %.1fx\n", median.plan_us / tenth_us) : puts(""));
            tenth_us = median.plan_us;
        }
    }
    return EXIT_SUCCESS;
}
