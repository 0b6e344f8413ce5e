#include "linalg/trial.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "machine/machine.h"
#include "support/random/scheduler.h"

enum { THRESHOLD = 30, MOST_MATRICES = 256, PADDING_BYTE = 0xff /* a NaN in both precisions */ };

static struct {
    matrix matrix;
    bool pinned;
} made[MOST_MATRICES];
static size_t made_count;
static uint64_t dice = 1;
static double worst_ratio;
static const trial exact = {.type = SPLI_COMPLEX_DOUBLE};

static size_t size_of(matrix m)
{
    return (size_t)spli_element_bytes(m.type);
}

static char *address(matrix m, int row, int column)
{
    return (char *)m.at + ((size_t)column * (size_t)m.ld + (size_t)row) * size_of(m);
}

static matrix new_matrix(const trial *t, int rows, int columns)
{
    matrix m = {NULL, rows, columns, (rows ? rows : 1) + t->padding, t->type};
    const size_t bytes = (size_t)m.ld * (size_t)columns * size_of(m) + 1;
    m.at = t->pinned ? spl_host_alloc(bytes) : malloc(bytes);
    ck_assert(m.at && made_count < MOST_MATRICES);
    memset(m.at, PADDING_BYTE, bytes);
    made[made_count].matrix = m;
    made[made_count++].pinned = t->pinned;
    return m;
}

static void free_matrices(const trial *t)
{
    while (made_count) {
        const matrix m = made[--made_count].matrix;
        bool is_intact = *(unsigned char *)address(m, 0, m.columns) == PADDING_BYTE;
        for (int column = 0; column < m.columns; column++)
            for (const char *byte = address(m, m.rows, column); byte < address(m, m.ld, column); byte++)
                is_intact &= (unsigned char)*byte == PADDING_BYTE;
        (made[made_count].pinned ? spl_host_free : free)(m.at);
        ck_assert_msg(is_intact, "%s: padding was written", t->label);
    }
}

double complex entry(matrix m, int row, int column)
{
    return spli_load(m.type, address(m, row, column), 0);
}

void set_entry(matrix m, int row, int column, double complex value)
{
    spli_store(m.type, address(m, row, column), 0, value);
}

double complex scalar_for(const trial *t, double complex value)
{
    return spli_is_complex(t->type) ? value : creal(value);
}

static double random_part(void)
{
    dice = dice * 6364136223846793005U + 1442695040888963407U;
    return (double)(dice >> 11) * 0x1p-52 - 1;
}

matrix random_matrix(const trial *t, int rows, int columns)
{
    const matrix m = new_matrix(t, rows, columns);
    for (int column = 0; column < columns; column++)
        for (int row = 0; row < rows; row++) {
            const double real = random_part();
            set_entry(m, row, column, spli_is_complex(t->type) ? sqrt(0.5) * spli_complex(real, random_part()) : real);
        }
    return m;
}

/* The spectrum of the random part ends near 1.2 sqrt(n), so the entries off the diagonal matter. */
matrix definite_matrix(const trial *t, int n)
{
    const matrix m = random_matrix(t, n, n);
    for (int column = 0; column < n; column++) {
        set_entry(m, column, column, 2 * sqrt(n) + 1);
        for (int row = 0; row < column; row++)
            set_entry(m, row, column, conj(entry(m, column, row)));
    }
    return m;
}

matrix copy_of(const trial *t, matrix m)
{
    const matrix copy = new_matrix(t, m.rows, m.columns);
    for (int column = 0; column < m.columns; column++)
        for (int row = 0; row < m.rows; row++)
            set_entry(copy, row, column, entry(m, row, column));
    return copy;
}

int *pivots_for(const trial *t, int count)
{
    return new_matrix(&(trial){.type = SPLI_FLOAT, .pinned = t->pinned}, count, 1).at;
}

matrix block_of(matrix m, int row, int column, int rows, int columns)
{
    return (matrix){address(m, row, column), rows, columns, m.ld, m.type};
}

matrix top_rows(matrix m, int rows)
{
    m.rows = rows;
    return m;
}

bool are_identical(matrix a, matrix b)
{
    for (int column = 0; column < a.columns; column++)
        if (memcmp(address(a, 0, column), address(b, 0, column), (size_t)a.rows * size_of(a)))
            return false;
    return true;
}

matrix part_of(matrix m, char keep, int rows, int columns)
{
    const matrix part = new_matrix(&exact, rows, columns);
    for (int column = 0; column < columns; column++)
        for (int row = 0; row < rows; row++) {
            const bool is_kept = keep == 'A' || (keep == 'U' ? row <= column : row >= column);
            set_entry(part, row, column, keep == '1' && row == column ? 1 : is_kept ? entry(m, row, column) : 0);
        }
    return part;
}

static enum CBLAS_TRANSPOSE operation(char letter)
{
    return letter == 'N' ? CblasNoTrans : letter == 'T' ? CblasTrans : CblasConjTrans;
}

matrix product(char transa, matrix a, char transb, matrix b)
{
    const bool turns_a = transa != 'N', turns_b = transb != 'N';
    a = part_of(a, 'A', a.rows, a.columns);
    b = part_of(b, 'A', b.rows, b.columns);
    const matrix c = new_matrix(&exact, turns_a ? a.columns : a.rows, turns_b ? b.rows : b.columns);
    const double complex one = 1, zero = 0;
    cblas_zgemm(CblasColMajor, operation(transa), operation(transb), c.rows, c.columns, turns_a ? a.rows : a.columns,
                &one, AT(a), AT(b), &zero, AT(c));
    return c;
}

static double distance(matrix a, const matrix *b)
{
    double largest = 0;
    for (int column = 0; column < a.columns; column++) {
        double sum = 0;
        for (int row = 0; row < a.rows; row++)
            sum += spli_size_of(entry(a, row, column) - (b ? entry(*b, row, column) : 0));
        largest = isnan(sum) ? INFINITY : fmax(largest, sum);
    }
    return largest;
}

double norm(matrix m)
{
    return distance(m, NULL);
}

void assert_close(const trial *t, const char *what, matrix got, matrix expected, double scale)
{
    const double error = distance(expected, &got), epsilon = (spli_is_single(t->type) ? FLT_EPSILON : DBL_EPSILON) / 2;
    const double ratio = error == 0 ? 0 : error / (scale * epsilon);
    worst_ratio = fmax(worst_ratio, ratio);
    ck_assert_msg(ratio < THRESHOLD, "%s: %s has a scaled residual of %g", t->label, what, ratio);
}

void assert_solves(const trial *t, char trans, matrix a, matrix x, matrix b)
{
    assert_close(t, "the solution", product(trans, a, 'N', x), b, fmax(a.rows, a.columns) * norm(a) * norm(x));
}

static char progress[256];

static void print_progress(int number)
{
    (void)!write(STDERR_FILENO, progress, strlen(progress));
    _exit(128 + number);
}

void note_progress(const trial *t, const char *detail)
{
    if (!gpu_is_real())
        return;
    (void)snprintf(progress, sizeof progress, "%s was stopped at %s%s\n", suite_test_name(), t->label, detail);
    (void)signal(SIGTERM, print_progress);
}

/* Unless `tries_all_types`, a shape gets one real and one complex type, of different precisions, which change
 * with the variant. */
static void try_all(spl_linalg_desc desc, unsigned variant, bool tries_all_types, shaped_test *test,
                    const int (*shapes)[3], size_t count)
{
    static const char *const names[] = {"floats", "doubles", "complex floats", "complex doubles"};
    trial t = {0};
    spl_linalg *usual = NULL, *roomier = NULL;
    assert_ok(spl_linalg_create(&desc, sizeof desc, &usual));
    desc.memory_bytes *= 2;
    if (desc.memory_bytes)
        assert_ok(spl_linalg_create(&desc, sizeof desc, &roomier));
    for (unsigned i = 0; i < COUNT(names) * count; i++) {
        const unsigned nth = i / COUNT(names), turn = variant + nth + i % 2;
        const int *shape = shapes[nth];
        t.type = (spli_type)(i % COUNT(names));
        const bool has_turn = (spli_is_single(t.type) == spli_is_complex(t.type)) == (variant / 2 + variant + nth) % 2;
        if (!tries_all_types && !has_turn)
            continue;
        t.linalg = roomier && t.type == SPLI_COMPLEX_DOUBLE ? roomier : usual;
        t.pinned = turn % 2;
        t.padding = turn % 3 ? 3 : 0;
        (void)snprintf(t.label, sizeof t.label, "%d, %d, %d in %s %s, block %zu, panels %zu", shape[0], shape[1],
                       shape[2], t.pinned ? "pinned" : "pageable", names[t.type], desc.block, desc.panels);
        sim_seed(variant * count + i);
        note_progress(&t, "");
        test(&t, shape[0], shape[1], shape[2]);
        free_matrices(&t);
    }
    spl_linalg_destroy(usual);
    spl_linalg_destroy(roomier);
}

static void print_worst(void)
{
    if (gpu_is_real())
        printf("%s: the worst scaled residual is %.2f\n", suite_test_name(), worst_ratio);
    (void)fflush(stdout);
    worst_ratio = 0;
}

void try_shapes(shaped_test *test, const int (*shapes)[3], size_t count)
{
    static const size_t blocks[] = {0, 7, 32};
    (void)gpu_driver();
    scheduler_begin(count);
    spl_context *context = gpu_context();
    for (unsigned variant = 0; variant < 2 * COUNT(blocks); variant++) {
        const size_t panels = variant % 2 ? SPL_PANELS_CPU : SPL_PANELS_BEST;
        try_all((spl_linalg_desc){.context = context, .block = blocks[variant / 2], .panels = panels}, variant,
                gpu_is_real(), test, shapes, count);
    }
    spl_context_destroy(context);
    scheduler_end();
    print_worst();
}

void try_beyond_budget(shaped_test *test, int doubles, const int (*shapes)[3], size_t count)
{
    (void)gpu_driver();
    scheduler_begin(count);
    spl_context *context = gpu_context();
    spl_linalg_desc desc = {.context = context, .memory_bytes = (size_t)doubles * sizeof(double) / 3};
    try_all(desc, 0, gpu_is_real(), test, shapes, count);
    desc.block = 7;
    desc.panels = SPL_PANELS_CPU;
    try_all(desc, 1, gpu_is_real(), test, shapes, count);
    spl_context_destroy(context);
    scheduler_end();
    print_worst();
}

spl_context *slow_context(int gpus, bool has_peers, size_t memory_bytes)
{
    (void)gpu_driver();
    sim_set_device_count(4);
    int devices[SIM_MAX_DEVICES] = {0};
    for (int i = 0; i < gpus && !gpu_is_real(); i++)
        devices[i] = i;
    sim_set_peer_link(SIM_ALL_DEVICES, SIM_ALL_DEVICES, has_peers);
    spl_machine slow = *spli_builtin_machine(NULL);
    slow.gflops = 1e-4;
    slow.peer.gb_per_s *= has_peers;
    const spl_context_desc desc = {.machine = &slow,
                                   .memory_bytes = memory_bytes,
                                   .flags = SPL_NO_CACHE,
                                   .devices = devices,
                                   .device_count = (size_t)gpus};
    spl_context *context = NULL;
    assert_ok(spl_context_create(&desc, sizeof desc, &context));
    return context;
}

static shaped_test *spread_test;
static FILE *reports;

static void run_and_find_spreading(const trial *t, int m, int n, int k)
{
    rewind(reports);
    spread_test(t, m, n, k);
    const long end = ftell(reports);
    rewind(reports);
    bool has_spread = false;
    for (char line[256]; ftell(reports) < end && fgets(line, sizeof line, reports);)
        has_spread |= strstr(line, "  GPUs ") == line && !strstr(line, " 1 of ");
    ck_assert_msg(has_spread || spli_is_single(t->type), "%s: one GPU did all", t->label);
}

void try_on_gpus(shaped_test *test, size_t memory_bytes, const int (*shapes)[3], size_t count)
{
    static const struct {
        int gpus;
        bool has_peers;
        size_t panels;
    } settings[] = {{3, false, SPL_PANELS_GPU}, {4, true, SPL_PANELS_GPU}, {2, true, SPL_PANELS_CPU}};
    (void)gpu_driver();
    spread_test = test;
    ck_assert((reports = tmpfile()));
    scheduler_begin(count);
    for (unsigned i = 0; i < COUNT(settings); i++) {
        const spl_linalg_desc desc = {.context = slow_context(settings[i].gpus, settings[i].has_peers, 0),
                                      .memory_bytes = memory_bytes,
                                      .block = 8,
                                      .panels = settings[i].panels,
                                      .double_slowdown = 1000,
                                      .report = reports,
                                      .format = SPL_SUMMARY};
        try_all(desc, i, gpu_is_real(), run_and_find_spreading, shapes, count);
        spl_context_destroy(desc.context);
    }
    scheduler_end();
    (void)fclose(reports);
    ck_assert(gpu_is_real() || sim_count().live.device_bytes == 0);
    print_worst();
}

void try_large_on_gpus(shaped_test *test, int m, int n, int k)
{
    if (!gpu_is_real())
        return;
    const spl_linalg_desc desc = {
        .context = slow_context(3, true, 0), .block = 256, .panels = SPL_PANELS_GPU, .double_slowdown = 1000};
    try_with(desc, test, m, n, k);
    spl_context_destroy(desc.context);
}

void try_with(spl_linalg_desc desc, shaped_test *test, int m, int n, int k)
{
    static unsigned variant;
    (void)gpu_driver();
    try_all(desc, variant++, true, test, (const int[][3]){{m, n, k}}, 1);
    print_worst();
}
