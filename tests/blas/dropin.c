/* The benchmark of libstreamplan-blas: a program that is linked to OpenBLAS alone, with and without the preload.
 * It starts itself anew for each round of each contender. Its matrices are in memory from malloc.
 *
 *   small  the whole process, with 100 calls at n = 128
 *   large  one repeated call at n = 8,192. With the preload it is the third call on the GPU, and the first one there,
 *          which starts CUDA, is streamplan-cold. In the first round nothing forces the GPU, and the case fails if its
 *          calls do not move. Later rounds force it, to save the calls on the CPU.
 *
 * A large round takes seconds. So without --rounds, a case has as many of its 7 as fit its share of a minute.
 *
 * Usage: dropin [--rounds N] [--size N] [PART...], where a part is found in the names of the cases to run. The two
 * options are for the large cases. */
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *, size_t, size_t);
void dposv_(const char *, const int *, const int *, double *, const int *, double *, const int *, int *, size_t);
void dgesv_(const int *, const int *, double *, const int *, int *, double *, const int *, int *);
void dgetrf_(const int *, const int *, double *, const int *, int *, int *);
void dgetrs_(const char *, const int *, const int *, const double *, const int *, const int *, double *, const int *,
             int *, size_t);
const char *openblas_get_config(void);
int openblas_get_num_threads(void);

enum { USUAL_ROUNDS = 7, LIMIT_MS = 52000 };
enum { SMALL_SIZE = 128, SMALL_CALLS = 100, SMALL_ROUNDS = 41, MOST_ROUNDS = 41, MOST_CALLS = 16, SAMPLES = 64 };
enum { GEMM, POSV, GESV, ROUTINES };
static const char *const routine_names[ROUTINES] = {"gemm", "posv", "gesv"};

/* What a round's process hands back. */
typedef struct {
    double ms, cold_ms, samples[SAMPLES];
    double busy_cores, ms_on_cpu; /* of OpenBLAS alone; of the preload's calls before the move */
    int calls_on_cpu;
} outcome;

typedef struct {
    int routine, n, *pivots;
    double *a, *b, *result;
    size_t result_entries;
    bool in_two_calls; /* gesv as getrf and getrs: in some releases of OpenBLAS, gesv with few columns takes one thread
                        */
} problem;

static void require(bool holds, const char *fault)
{
    if (holds)
        return;
    printf("# failed: %s\n", fault);
    exit(EXIT_FAILURE);
}

static double now_ms(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static void fill(double *at, size_t entries, uint64_t state)
{
    for (size_t i = 0; i < entries; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        at[i] = (double)(int64_t)(state >> 11) * 0x1p-52 - 1;
    }
}

static problem problem_create(int routine, int n)
{
    const size_t entries = (size_t)n * (size_t)n;
    problem p = {.routine = routine, .n = n, .result_entries = routine == GEMM ? entries : (size_t)n};
    p.pivots = malloc((size_t)n * sizeof *p.pivots);
    p.a = malloc(entries * sizeof *p.a);
    p.b = malloc(p.result_entries * sizeof *p.b);
    p.result = malloc(p.result_entries * sizeof *p.result);
    require(p.pivots && p.a && p.b && p.result, "out of memory");
    if (routine == GEMM) {
        fill(p.a, entries, 1);
        fill(p.b, entries, 2);
    }
    return p;
}

static void problem_destroy(problem p)
{
    free(p.pivots);
    free(p.a);
    free(p.b);
    free(p.result);
}

static int factor_and_solve(const problem *p)
{
    int info = 0;
    dgetrf_(&p->n, &p->n, p->a, &p->n, p->pivots, &info);
    if (!info)
        dgetrs_("N", &p->n, &(int){1}, p->a, &p->n, p->pivots, p->result, &p->n, &info, 1);
    return info;
}

/* Sets what the last call overwrote, outside the timing. gemm has beta = 1, and the solvers one right-hand side. */
static double time_call(const problem *p, double *busy_cores)
{
    const int one = 1, *n = &p->n;
    const size_t size = (size_t)p->n;
    int info = 0;
    fill(p->result, p->result_entries, 3);
    if (p->routine != GEMM)
        fill(p->a, size * size, 1);
    for (size_t i = 0; i < size && p->routine == POSV; i++)
        p->a[i * size + i] = p->n;
    const double start_ms = now_ms();
    const clock_t start = clock();
    if (p->routine == GEMM)
        dgemm_("N", "N", n, n, n, &(double){1}, p->a, n, p->b, n, &(double){1}, p->result, n, 1, 1);
    else if (p->routine == POSV)
        dposv_("L", n, &one, p->a, n, p->result, n, &info, 1);
    else if (p->in_two_calls)
        info = factor_and_solve(p);
    else
        dgesv_(n, &one, p->a, n, p->pivots, p->result, n, &info);
    const double ms = now_ms() - start_ms;
    *busy_cores = (double)(clock() - start) * 1e3 / CLOCKS_PER_SEC / ms;
    require(info == 0, "info is not 0");
    return ms;
}

/* The lines of the preload's log go to a file, of which this reads what is new. */
static void time_until_settled(const problem *p, outcome *out)
{
    const int log = memfd_create("log", 0);
    require(log >= 0 && dup2(log, STDERR_FILENO) >= 0, "no file for the log");
    off_t seen = 0;
    for (int calls = 0, on_gpu = 0; on_gpu < 3; calls++) {
        char line[1024] = "";
        out->ms = time_call(p, &out->busy_cores);
        seen += pread(log, line, sizeof line - 1, seen);
        if (!strstr(line, " on the GPU (")) {
            require(!on_gpu && calls < MOST_CALLS && strstr(line, "predicted"), *line ? line : "nothing was logged");
            out->calls_on_cpu++;
            out->ms_on_cpu += out->ms;
        } else if (++on_gpu == 1) {
            out->cold_ms = out->ms;
        }
    }
}

static int run_round(int routine, int n, int descriptor)
{
    outcome out = {0};
    problem p = problem_create(routine, n ? n : SMALL_SIZE);
    if (!n) {
        for (int call = 0; call < SMALL_CALLS; call++)
            (void)time_call(&p, &out.busy_cores);
    } else if (getenv("STREAMPLAN_BLAS_LOG")) {
        time_until_settled(&p, &out);
    } else {
        problem warm_up = problem_create(routine, (n + 2) / 3); /* for OpenBLAS's threads and buffers */
        p.in_two_calls = warm_up.in_two_calls = true;
        (void)time_call(&warm_up, &out.busy_cores);
        problem_destroy(warm_up);
        out.ms = time_call(&p, &out.busy_cores);
    }
    for (size_t i = 0; i < SAMPLES; i++)
        out.samples[i] = p.result[(p.result_entries - 1) * i / (SAMPLES - 1)];
    problem_destroy(p);
    return write(descriptor, &out, sizeof out) != sizeof out;
}

/* An n of 0 asks for the small case. */
static outcome spawn_round(int routine, int n, bool preloads, bool forces_gpu)
{
    char self[PATH_MAX] = "", preload[PATH_MAX + 32], request[64];
    int ends[2], status = 0;
    require(readlink("/proc/self/exe", self, sizeof self - 1) > 0 && pipe(ends) == 0, "cannot start a round");
    (void)snprintf(preload, sizeof preload, "%.*s/../libstreamplan-blas.so", (int)(strrchr(self, '/') - self), self);
    require(access(preload, R_OK) == 0, "libstreamplan-blas.so is not in the folder above this program");
    (void)snprintf(request, sizeof request, "%d %d %d", routine, n, ends[1]);
    (void)(preloads ? setenv("LD_PRELOAD", preload, 1) : unsetenv("LD_PRELOAD"));
    (void)(preloads && n ? setenv("STREAMPLAN_BLAS_LOG", "1", 1) : unsetenv("STREAMPLAN_BLAS_LOG"));
    (void)fflush(stdout);
    const double start_ms = now_ms();
    const pid_t child = fork();
    if (child == 0) {
        if (forces_gpu)
            (void)setenv("STREAMPLAN_BLAS", "gpu", 1);
        execl(self, self, "--round", request, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a round failed");
    const double process_ms = now_ms() - start_ms;
    outcome out;
    require(read(ends[0], &out, sizeof out) == sizeof out, "a round gave no result");
    (void)close(ends[0]);
    (void)close(ends[1]);
    if (!n)
        out.ms = process_ms;
    return out;
}

static int ascending(const void *x, const void *y)
{
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static void print_median(const char *name, const char *contender, double *ms, int rounds)
{
    qsort(ms, (size_t)rounds, sizeof *ms, ascending);
    printf("%s\t%s\t%.3f\n", name, contender, ms[rounds / 2]);
}

static void compare(const outcome *ours, const outcome *theirs)
{
    double largest = 0;
    for (int i = 0; i < SAMPLES; i++)
        largest = fmax(largest, fabs(theirs->samples[i]));
    for (int i = 0; i < SAMPLES; i++)
        require(fabs(ours->samples[i] - theirs->samples[i]) < 1e-7 * largest, "the results differ");
}

/* No round starts that is expected to end after the deadline, but for the first. */
static void run_case(const char *name, int routine, int n, int most_rounds, double deadline_ms)
{
    double our_ms[MOST_ROUNDS], cold_ms[MOST_ROUNDS], their_ms[MOST_ROUNDS], round_ms = 0, busy_cores = 0;
    int rounds = 0, calls_on_cpu = 0;
    if (!n)
        (void)spawn_round(routine, n, true, false);
    do {
        const double start_ms = now_ms();
        const outcome theirs = spawn_round(routine, n, false, false), ours = spawn_round(routine, n, true, n && rounds);
        compare(&ours, &theirs);
        their_ms[rounds] = theirs.ms;
        our_ms[rounds] = ours.ms;
        cold_ms[rounds] = ours.cold_ms;
        busy_cores += theirs.busy_cores;
        calls_on_cpu += ours.calls_on_cpu;
        round_ms = now_ms() - start_ms - ours.ms_on_cpu;
    } while (++rounds < most_rounds && now_ms() + round_ms < deadline_ms);
    print_median(name, "openblas", their_ms, rounds);
    print_median(name, "streamplan", our_ms, rounds);
    if (n) {
        print_median(name, "streamplan-cold", cold_ms, rounds);
        printf("# %s: n = %d, %d rounds; OpenBLAS kept %.1f cores busy; call %d moved to the GPU\n", name, n, rounds,
               busy_cores / rounds, calls_on_cpu + 1);
    }
}

static int number(const char *text, char **end)
{
    return (int)strtol(text, end, 10);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--round") == 0) {
        char *rest = argv[2];
        const int routine = number(rest, &rest), n = number(rest, &rest);
        return run_round(routine, n, number(rest, &rest));
    }
    const double end_ms = now_ms() + LIMIT_MS;
    bool has_limit = true;
    int rounds = USUAL_ROUNDS, size = 8192, first_part = 1, cases = 0;
    for (; first_part + 1 < argc && argv[first_part][0] == '-'; first_part += 2) {
        const bool is_size = strcmp(argv[first_part], "--size") == 0;
        require(is_size || strcmp(argv[first_part], "--rounds") == 0, "the options are --rounds and --size");
        has_limit &= is_size;
        *(is_size ? &size : &rounds) = number(argv[first_part + 1], NULL);
    }
    require(rounds >= 1 && rounds <= MOST_ROUNDS && size >= 1,
            "--rounds must lie from 1 to 41, and --size be positive");
    printf("# %s, on %d threads\n", openblas_get_config(), openblas_get_num_threads());
    for (int i = 0; i < 2 * ROUTINES; i++) {
        const bool is_large = i >= ROUTINES;
        char name[32];
        (void)snprintf(name, sizeof name, "dropin-%s-%s", is_large ? "large" : "small", routine_names[i % ROUTINES]);
        bool is_wanted = first_part == argc;
        for (int part = first_part; part < argc; part++)
            is_wanted |= strstr(name, argv[part]) != NULL;
        const double share_ms = is_large && has_limit ? (end_ms - now_ms()) / (2 * ROUTINES - i) : INFINITY;
        if (is_wanted)
            run_case(name, i % ROUTINES, is_large ? size : 0, is_large ? rounds : SMALL_ROUNDS, now_ms() + share_ms);
        cases += is_wanted;
    }
    require(cases > 0, "no case has such a name");
    return 0;
}
