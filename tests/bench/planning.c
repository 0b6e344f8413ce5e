/* What `quick` planning costs on the CPU, in time and memory a task, for graphs of many shapes and three sizes.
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

static const struct {
    const char *name;
    void (*declare)(spl_graph *, int64_t tasks);
} shapes[] = {{"chains", chains},
              {"jobs", jobs},
              {"fan-out", fan_out},
              {"fan-in", fan_in},
              {"many-to-many", many_to_many},
              {"prefixes", prefixes},
              {"columns", columns}};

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
    /* The jobs hold over a terabyte in all; this measures planning, not fitting a budget. */
    const spl_options options = {.memory_bytes = (size_t)1 << 44};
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
    (void)puts(
        "# shape, tasks: us a task to declare and to plan; bytes a task to plan; time over a tenth of the tasks");
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        double tenth_us = 0;
        for (int64_t tasks = 10000; tasks <= 1000000 && (argc < 2 || !strcmp(argv[1], shapes[shape].name));
             tasks *= 10) {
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
