/* NaNs and infinities in every operand, and overflow on the way. None may give a plausible answer. */
#include <cblas.h>
#include <math.h>

#include "linalg/trial.h"

static const double values[] = {NAN, INFINITY, -INFINITY};

/* The corners, the middle, and an entry on each side of the diagonal, in thirds and halves of the way across. */
static const int sixths[][2] = {{0, 0}, {6, 0}, {0, 6}, {6, 6}, {3, 3}, {4, 2}, {2, 4}};

typedef struct {
    int row, column;
    double value;
    bool is_diagonal; /* the rest of the matrix: a library that skips zeros would skip the value */
} fault;

#define FAULTS (2 * COUNT(values) * COUNT(sixths))
enum { FAULT_STRIDE = CASES(1, 5) }; /* 5 still meets every place, and each value in both kinds of matrix */
enum { LARGE_ENTRIES = 100000 };

/* With a large matrix the four types share every second fault. Each type meets each value, and between them they meet
 * each value in each place. */
static size_t first_fault(const trial *t, matrix m)
{
    return m.rows * m.columns < LARGE_ENTRIES ? 0 : 2 * t->type;
}

static size_t fault_stride(matrix m)
{
    return m.rows * m.columns < LARGE_ENTRIES ? FAULT_STRIDE : 8;
}

static fault nth_fault(const trial *t, size_t nth, matrix m)
{
    const int *place = sixths[nth % COUNT(sixths)];
    const size_t round = nth / COUNT(sixths);
    const fault f = {(m.rows - 1) * place[0] / 6, (m.columns - 1) * place[1] / 6, values[round / 2], round % 2};
    char detail[80];
    (void)snprintf(detail, sizeof detail, ", with %g at (%d, %d) of a %s matrix", f.value, f.row, f.column,
                   f.is_diagonal ? "diagonal" : "full");
    note_progress(t, detail);
    return f;
}

static void assign(matrix to, matrix from)
{
    for (int j = 0; j < to.columns; j++)
        memcpy(block_of(to, 0, j, 0, 0).at, block_of(from, 0, j, 0, 0).at,
               (size_t)(to.rows * spli_element_bytes(to.type)));
}

static void assign_with(fault f, matrix to, matrix from)
{
    assign(to, from);
    for (int j = 0; f.is_diagonal && j < to.columns; j++) {
        memset(block_of(to, 0, j, 0, 0).at, 0, (size_t)(to.rows * spli_element_bytes(to.type)));
        if (j < to.rows)
            set_entry(to, j, j, entry(from, j, j));
    }
    set_entry(to, f.row, f.column, f.value);
}

static matrix identity(const trial *t, int n)
{
    const matrix a = random_matrix(t, n, n);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            set_entry(a, i, j, i == j);
    return a;
}

static matrix columns(matrix m, int first, int count)
{
    return block_of(m, 0, first, m.rows, count);
}

static int count_nonfinite(matrix m)
{
    int count = 0;
    for (int j = 0; j < m.columns; j++)
        for (int i = 0; i < m.rows; i++)
            count += !spli_is_finite(entry(m, i, j));
    return count;
}

static bool is_all_nan(matrix m)
{
    for (int j = 0; j < m.columns; j++)
        for (int i = 0; i < m.rows; i++)
            if (!isnan(creal(entry(m, i, j))))
                return false;
    return true;
}

#define assert_for(t, f, condition)                                                                            \
    ck_assert_msg(condition, "%s: with %g at (%d, %d) of a %s matrix, not %s", (t)->label, (f).value, (f).row, \
                  (f).column, (f).is_diagonal ? "diagonal" : "full", #condition)

static bool are_in_range(const int *pivots, matrix a)
{
    for (int i = 0; i < a.rows && i < a.columns; i++)
        if (pivots[i] <= i || pivots[i] > a.rows)
            return false;
    return true;
}

/* ---- LU */

static void lu_shows_it(const trial *t, int m, int n, int nrhs)
{
    const matrix clean = random_matrix(t, m, n), a = copy_of(t, clean), b = random_matrix(t, n, nrhs),
                 x = copy_of(t, b);
    int *pivots = pivots_for(t, m), info = -1;
    for (size_t nth = first_fault(t, a); nth < FAULTS; nth += fault_stride(a)) {
        const fault f = nth_fault(t, nth, a);
        assign_with(f, a, clean);
        assign(x, b);
        assert_ok(nrhs ? OURS(t, gesv, n, nrhs, AT(a), pivots, AT(x), &info)
                       : OURS(t, getrf, m, n, AT(a), pivots, &info));
        assert_for(t, f, info == 0);
        assert_for(t, f, are_in_range(pivots, a));
        assert_for(t, f, count_nonfinite(columns(a, 0, f.column)) == 0);
        assert_for(t, f, count_nonfinite(columns(a, f.column, 1)) > 0);
        assert_for(t, f, is_all_nan(x));
    }
}

START_TEST(lu_keeps_a_nonfinite_entry_and_gesv_gives_nans)
{
    try_shapes(lu_shows_it, (const int[][3]){{1, 1, 1}, {40, 40, 2}, {45, 9}, {9, 45}}, 4);
    try_with((spl_linalg_desc){.memory_bytes = 11000, .block = 8}, lu_shows_it, 44, 44, 2);
    try_with((spl_linalg_desc){.block = 4}, lu_shows_it, 160, 7, 0);
}
END_TEST

static void is_singular_first(const trial *t, int n, int zero, int bad)
{
    const matrix a = random_matrix(t, n, n), b = random_matrix(t, n, 2), x = copy_of(t, b);
    for (int i = 0; i < n; i++)
        set_entry(a, i, zero - 1, 0);
    set_entry(a, n - 1, bad - 1, NAN);
    int info = -1;
    assert_ok(OURS(t, gesv, n, 2, AT(a), pivots_for(t, n), AT(x), &info));
    ck_assert_int_eq(info, zero);
    ck_assert(are_identical(x, b) && count_nonfinite(a) > 0);
}

START_TEST(a_zero_pivot_before_the_nan_is_still_reported)
{
    try_shapes(is_singular_first, (const int[][3]){{40, 3, 4}, {40, 3, 38}}, 2);
}
END_TEST

/* For each of these matrices reference LAPACK swaps no rows before `column`, has its first entry that is not finite
 * there, and no zero pivot up to there. Past an infinite pivot it may give a finite X, or a zero; both are wrong. */
static void assert_overflows_in(const trial *t, matrix a, int column)
{
    const matrix x = random_matrix(t, a.rows, 2);
    int *pivots = pivots_for(t, a.rows), info = -1, unswapped = 0;
    assert_ok(OURS(t, gesv, a.rows, 2, AT(a), pivots, AT(x), &info));
    while (unswapped < column && pivots[unswapped] == unswapped + 1)
        unswapped++;
    const int before = count_nonfinite(columns(a, 0, column)), there = count_nonfinite(columns(a, column, 1));
    ck_assert_msg(info == 0 && unswapped == column && are_in_range(pivots, a) && !before && there && is_all_nan(x),
                  "%s: info is %d, %d rows stay; not finite are %d entries before column %d, %d in it, and %d of X",
                  t->label, info, unswapped, before, column, there, count_nonfinite(x));
}

/* The identity, but for a -1 at (row, 0), and two large entries in `column` that the first step adds together. */
static void lu_overflows(const trial *t, int n, int row, int column)
{
    const matrix a = identity(t, n);
    set_entry(a, row, 0, -1);
    set_entry(a, 0, column, spli_largest_number(t->type));
    set_entry(a, row, column, spli_largest_number(t->type));
    assert_overflows_in(t, a, column);
}

/* The last two rows overflow in opposite directions, and the large entries of `column` add up to 0. */
static void lu_overflows_both_ways(const trial *t, int n, int column, int unused)
{
    (void)unused;
    const matrix a = identity(t, n);
    for (int i = 0; i < 2; i++) {
        const double large = (i ? -0.6 : 0.6) * spli_largest_number(t->type);
        set_entry(a, n - 1 - i, i, -1);
        set_entry(a, i, column, large);
        set_entry(a, n - 1 - i, column, large);
    }
    assert_overflows_in(t, a, column);
}

/* Wilkinson's matrix: each of the first steps doubles the last column. Only the last pivot overflows. With 60 steps for
 * floats, and 320 for doubles, the entries are small enough for cuSOLVER to get them. */
static void lu_grows_to_overflow(const trial *t, int n, int single_steps, int double_steps)
{
    const int steps = spli_is_single(t->type) ? single_steps : double_steps;
    const matrix a = identity(t, n);
    for (int j = 0; j <= steps; j++) {
        const int row = j < steps ? j : n - 1;
        for (int i = 0; i < j; i++)
            set_entry(a, row, i, -1);
        set_entry(a, row, n - 1, ldexp(0.75 * spli_largest_number(t->type), 1 - steps));
    }
    assert_overflows_in(t, a, n - 1);
}

START_TEST(overflow_in_lu_gives_nans)
{
    try_shapes(lu_overflows,
               (const int[][3]){{2, 1, 1}, {70, 1, 2}, {70, 1, 69}, {70, 69, 1}, {70, 69, 69}, {70, 69, 20}}, 6);
    try_shapes(lu_overflows_both_ways, (const int[][3]){{40, 20}}, 1);
    try_shapes(lu_grows_to_overflow, (const int[][3]){{70, 60, 60}}, 1);
    try_with((spl_linalg_desc){.memory_bytes = 50000, .block = 20}, lu_overflows_both_ways, 100, 78, 0);
}
END_TEST

/* The largest number is on the diagonal, as where a penalty holds an unknown at 0. */
static void lu_does_not_overflow(const trial *t, int n, int column, int unused)
{
    (void)unused;
    const matrix a = definite_matrix(t, n), x = random_matrix(t, n, 1);
    set_entry(a, column, column, spli_largest_number(t->type));
    int info = -1;
    assert_ok(OURS(t, gesv, n, 1, AT(a), pivots_for(t, n), AT(x), &info));
    ck_assert_msg(info == 0 && count_nonfinite(a) + count_nonfinite(x) == 0, "%s: info is %d", t->label, info);
}

START_TEST(the_largest_number_alone_is_no_overflow)
{
    try_with((spl_linalg_desc){0}, lu_does_not_overflow, 40, 20, 0);
}
END_TEST

/* ---- Cholesky */

static void cholesky_stops(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix clean = definite_matrix(t, n), a = copy_of(t, clean), b = random_matrix(t, n, nrhs), x = copy_of(t, b);
    for (size_t nth = first_fault(t, a); nth < 2 * FAULTS; nth += fault_stride(a)) {
        const char uplo = "LU"[nth / FAULTS];
        const fault f = nth_fault(t, nth % FAULTS, a);
        const bool is_read = uplo == 'L' ? f.row >= f.column : f.row <= f.column;
        const int minor = 1 + (f.row > f.column ? f.row : f.column);
        int info = -1;
        assign_with(f, a, clean);
        assign(x, b);
        assert_ok(nrhs ? OURS(t, posv, uplo, n, nrhs, AT(a), AT(x), &info) : OURS(t, potrf, uplo, n, AT(a), &info));
        assert_for(t, f, info == (is_read ? minor : 0));
        assert_for(t, f, is_read ? are_identical(x, b) : count_nonfinite(a) == 1 && count_nonfinite(x) == 0);
    }
}

/* The first step overflows at (row, column). The minor of order row + 1 is the first that is not definite. */
static void cholesky_overflows(const trial *t, int n, int row, int column)
{
    const double large = 0.6 * spli_largest_number(t->type);
    for (const char *uplo = "LU"; *uplo; uplo++) {
        const matrix a = identity(t, n);
        const double entries[][3] = {{row, row, 1.5 * large},
                                     {column, column, 1.5 * large},
                                     {row, 0, sqrt(large)},
                                     {column, 0, sqrt(large)},
                                     {row, column, -large}};
        for (size_t i = 0; i < COUNT(entries); i++)
            set_entry(a, (int)entries[i][*uplo == 'U'], (int)entries[i][*uplo == 'L'], entries[i][2]);
        int info = -1;
        assert_ok(OURS(t, potrf, *uplo, n, AT(a), &info));
        ck_assert_msg(info == row + 1, "%s: info is %d for %c", t->label, info, *uplo);
    }
}

START_TEST(a_minor_that_overflows_is_not_definite)
{
    try_shapes(cholesky_overflows, (const int[][3]){{3, 2, 1}, {40, 38, 20}}, 2);
}
END_TEST

START_TEST(a_minor_with_a_nonfinite_entry_is_not_definite)
{
    try_shapes(cholesky_stops, (const int[][3]){{1, 1}, {35, 2}}, 2);
    try_with((spl_linalg_desc){.memory_bytes = 20000, .block = 12}, cholesky_stops, 75, 0, 0);
}
END_TEST

/* ---- QR */

static void qr_shows_it(const trial *t, int m, int n, int unused)
{
    (void)unused;
    const int steps = m < n ? m : n;
    const matrix clean = random_matrix(t, m, n), a = copy_of(t, clean), tau = random_matrix(t, steps, 1);
    for (size_t nth = first_fault(t, a); nth < FAULTS; nth += fault_stride(a)) {
        const fault f = nth_fault(t, nth, a);
        int info = -1;
        assign_with(f, a, clean);
        assert_ok(OURS(t, geqrf, m, n, AT(a), tau.at, &info));
        const matrix column_of_r = top_rows(columns(a, f.column, 1), f.column < m ? f.column + 1 : m);
        assert_for(t, f, info == 0);
        assert_for(t, f, count_nonfinite(columns(a, 0, f.column)) == 0);
        assert_for(t, f, count_nonfinite(column_of_r) > 0);
        if (!f.is_diagonal && f.column < steps && f.column < m - 1)
            assert_for(t, f, isnan(creal(entry(tau, f.column, 0))));
    }
}

START_TEST(a_nonfinite_entry_shows_in_r_and_tau)
{
    try_shapes(qr_shows_it, (const int[][3]){{1, 1}, {7, 1}, {45, 35}, {9, 45}}, 4);
    try_with((spl_linalg_desc){.memory_bytes = 14000, .block = 8}, qr_shows_it, 50, 44, 0);
}
END_TEST

/* Two entries of `column` are so many percent of the largest number. At 80 its norm overflows, and at 50 only the
 * divisor of its reflector does. */
static void qr_overflows(const trial *t, int n, int column, int percent)
{
    const matrix a = identity(t, n), tau = random_matrix(t, n, 1);
    set_entry(a, column, column, spli_largest_number(t->type) / 100 * percent);
    set_entry(a, n - 1, column, spli_largest_number(t->type) / 100 * percent);
    int info = -1;
    assert_ok(OURS(t, geqrf, n, n, AT(a), tau.at, &info));
    ck_assert_msg(info == 0 && count_nonfinite(columns(a, 0, column)) == 0 && !spli_is_finite(entry(tau, column, 0)),
                  "%s: info is %d, and tau %g", t->label, info, creal(entry(tau, column, 0)));
}

START_TEST(overflow_in_qr_shows_in_tau)
{
    try_shapes(qr_overflows, (const int[][3]){{2, 0, 50}, {40, 20, 50}, {40, 20, 80}}, 3);
}
END_TEST

static void gels_shows_it(const trial *t, int m, int n, int is_transposed)
{
    const matrix clean = random_matrix(t, m, n), a = copy_of(t, clean);
    const matrix b = random_matrix(t, m > n ? m : n, 2), x = copy_of(t, b),
                 solution = top_rows(x, is_transposed ? m : n);
    for (size_t nth = first_fault(t, a); nth < FAULTS; nth += fault_stride(a)) {
        const fault f = nth_fault(t, nth, a);
        int info = -1;
        assign_with(f, a, clean);
        assign(x, b);
        assert_ok(OURS(t, gels, (char)(is_transposed ? ADJOINT(t) : 'N'), m, n, 2, AT(a), AT(x), &info));
        assert_for(t, f, info == 0);
        assert_for(t, f, count_nonfinite(columns(solution, 0, 1)) > 0 && count_nonfinite(columns(solution, 1, 1)) > 0);
    }
}

START_TEST(a_nonfinite_entry_of_a_reaches_each_solution_of_gels)
{
    try_shapes(gels_shows_it, (const int[][3]){{7, 1, 0}, {1, 7, 0}, {20, 10, 1}, {10, 20, 1}, {9, 9, 0}}, 5);
}
END_TEST

/* One column, or row, holds a NaN and zeros. */
static void is_not_deficient(const trial *t, int m, int n, int unused)
{
    (void)unused;
    const matrix a = random_matrix(t, m, n), x = random_matrix(t, m > n ? m : n, 2);
    for (int i = 0; i < x.rows; i++)
        set_entry(a, m > n ? i : 0, m > n ? 0 : i, i + 1 < x.rows ? 0 : NAN);
    int info = -1;
    assert_ok(OURS(t, gels, 'N', m, n, 2, AT(a), AT(x), &info));
    ck_assert_msg(info == 0 && is_all_nan(x), "%s: info is %d", t->label, info);
}

/* Each entry is finite, and the solution is not. */
static void gels_overflows(const trial *t, int m, int n, int unused)
{
    (void)unused;
    const matrix a = random_matrix(t, m, n), x = random_matrix(t, m, 1);
    for (int i = 0; i < m; i++) {
        set_entry(x, i, 0, spli_largest_number(t->type) / 2 * entry(a, i, n - 1));
        set_entry(a, i, n - 1, entry(a, i, n - 1) / 16);
    }
    int info = -1;
    assert_ok(OURS(t, gels, 'N', m, n, 1, AT(a), AT(x), &info));
    ck_assert_msg(info == 0 && count_nonfinite(top_rows(x, n)) > 0, "%s: info is %d", t->label, info);
}

START_TEST(gels_mistakes_neither_a_nan_nor_overflow_for_an_answer)
{
    try_shapes(is_not_deficient, (const int[][3]){{9, 1}, {20, 10}, {10, 20}}, 3);
    try_shapes(gels_overflows, (const int[][3]){{40, 1}, {40, 10}}, 2);
}
END_TEST

/* ---- All solvers */

enum { POSV, GESV, GELS };

static void solve(const trial *t, int solver, matrix a, matrix x, int *pivots)
{
    int info = -1;
    assert_ok(solver == POSV   ? OURS(t, posv, 'U', a.rows, x.columns, AT(a), AT(x), &info)
              : solver == GESV ? OURS(t, gesv, a.rows, x.columns, AT(a), pivots, AT(x), &info)
                               : OURS(t, gels, 'N', a.rows, a.columns, x.columns, AT(a), AT(x), &info));
    ck_assert_int_eq(info, 0);
}

static void spoils_its_own_solution(const trial *t, int n, int solver, int unused)
{
    (void)unused;
    const matrix clean = definite_matrix(t, n), a = copy_of(t, clean), b = random_matrix(t, n, 2), x = copy_of(t, b);
    int *pivots = pivots_for(t, n);
    for (size_t nth = 0; nth < COUNT(values) * COUNT(values); nth++) {
        const fault f = {(n - 1) * (int)(nth / COUNT(values)) / 2, (int)nth % 2, values[nth % COUNT(values)], false};
        assign(a, clean);
        assign_with(f, x, b);
        solve(t, solver, a, x, pivots);
        assert_for(t, f, count_nonfinite(columns(x, f.column, 1)) == n);
        assert_solves(t, 'N', clean, columns(x, !f.column, 1), columns(b, !f.column, 1));
    }
}

START_TEST(a_nonfinite_right_hand_side_spoils_its_own_solution_alone)
{
    try_shapes(spoils_its_own_solution, (const int[][3]){{35, POSV}, {35, GESV}, {35, GELS}}, 3);
}
END_TEST

/* A is scaled by 2^exponent of the way to overflow, in percent. The solution is scaled back before it is judged. */
static void solves_at_scale(const trial *t, int n, int solver, int percent)
{
    const double scale = ldexp(1, ilogb(spli_largest_number(t->type)) * percent / 100);
    const matrix clean = definite_matrix(t, n), a = copy_of(t, clean), b = random_matrix(t, n, 1), x = copy_of(t, b);
    for (int i = 0; i < n; i++) {
        set_entry(x, i, 0, scale * entry(b, i, 0));
        for (int j = 0; j < n; j++)
            set_entry(a, i, j, scale * entry(clean, i, j));
    }
    solve(t, solver, a, x, pivots_for(t, n));
    assert_solves(t, 'N', clean, x, b);
}

START_TEST(large_and_small_finite_entries_are_no_fault)
{
    try_shapes(solves_at_scale,
               (const int[][3]){{35, POSV, 95}, {35, GESV, 97}, {35, GELS, 90}, {35, GESV, -80}, {35, GELS, -80}}, 5);
}
END_TEST

/* ---- Routines on factors */

enum { TRSM, POTRS, GETRS, ORMQR, ORGQR, SYRK };

/* Each reads the lower triangle of A, some of them without its diagonal, and gives a square result. */
static void use_factors(const trial *t, int routine, matrix a, matrix tau, const int *pivots, matrix x)
{
    const int n = a.rows;
    int info = 0;
    if (routine == ORGQR)
        assign(x, a);
    assert_ok(routine == TRSM    ? OURS(t, trsm, 'L', 'L', 'N', 'N', n, n, 1, AT(a), AT(x))
              : routine == POTRS ? OURS(t, potrs, 'L', n, n, AT(a), AT(x), &info)
              : routine == GETRS ? OURS(t, getrs, 'T', n, n, AT(a), pivots, AT(x), &info)
              : routine == ORMQR ? OURS_ON_Q(t, mqr, 'R', 'N', n, n, n, AT(a), tau.at, AT(x), &info)
              : routine == ORGQR ? OURS_ON_Q(t, gqr, n, n, n, AT(x), tau.at, &info)
                                 : OURS(t, syrk, 'L', 'N', n, n, 1, AT(a), 0, AT(x)));
}

static void shows_it_if_read(const trial *t, int n, int routine, int unused)
{
    (void)unused;
    const matrix clean = definite_matrix(t, n), a = copy_of(t, clean), b = random_matrix(t, n, n), x = copy_of(t, b);
    const matrix tau = random_matrix(t, n, 1);
    int *pivots = pivots_for(t, n);
    for (int i = 0; i < n; i++)
        pivots[i] = n;
    for (size_t nth = 0; nth < FAULTS; nth += CASES(2, 5)) {
        const fault f = nth_fault(t, nth, a);
        const bool reads_diagonal = routine != ORMQR && routine != ORGQR,
                   reads_all = routine == GETRS || routine == SYRK;
        assign_with(f, a, clean);
        assign(x, b);
        use_factors(t, routine, a, tau, pivots, x);
        assert_for(t, f, (count_nonfinite(x) > 0) == (reads_all || f.row + reads_diagonal > f.column));
    }
}

START_TEST(a_nonfinite_entry_of_a_factor_shows_exactly_if_it_is_read)
{
    for (int routine = TRSM; routine <= SYRK; routine++)
        try_with((spl_linalg_desc){.block = 4}, shows_it_if_read, 7, routine, 0);
}
END_TEST

/* The first step of the substitution overflows in `row`. */
static void trsm_overflows(const trial *t, int n, int row, int unused)
{
    (void)unused;
    const matrix a = identity(t, n), x = random_matrix(t, n, 2);
    set_entry(a, row, 0, -1);
    set_entry(x, 0, 0, spli_largest_number(t->type));
    set_entry(x, row, 0, spli_largest_number(t->type));
    assert_ok(OURS(t, trsm, 'L', 'L', 'N', 'N', n, 2, 1, AT(a), AT(x)));
    ck_assert_msg(!spli_is_finite(entry(x, row, 0)) && count_nonfinite(columns(x, 1, 1)) == 0, "%s", t->label);
}

START_TEST(overflow_in_trsm_spoils_its_own_solution_alone)
{
    try_shapes(trsm_overflows, (const int[][3]){{2, 1}, {40, 38}}, 2);
}
END_TEST

/* ---- gemm */

/* Where BLAS has a NaN we may have an infinity, or the reverse, since the sums are taken in another order. */
static void assert_spreads_as_in_blas(const trial *t, fault f, const double scalars[2], const matrix operands[3],
                                      matrix expected)
{
    const matrix a = operands[0], b = operands[1], c = operands[2];
    const float alpha = (float)scalars[0], beta = (float)scalars[1];
    assign(expected, c);
    const float complex singles[] = {alpha, beta};
    const double complex doubles[] = {alpha, beta};
#define GEMM(p, alpha, beta)                                                                                         \
    cblas_##p##gemm(CblasColMajor, CblasNoTrans, CblasNoTrans, c.rows, c.columns, b.rows, alpha, AT(a), AT(b), beta, \
                    AT(expected))
    SPLI_BY_TYPE(t->type, GEMM(s, alpha, beta), GEMM(d, alpha, beta), GEMM(c, singles, singles + 1),
                 GEMM(z, doubles, doubles + 1));
    assert_ok(OURS(t, gemm, 'N', 'N', c.rows, c.columns, b.rows, alpha, AT(a), AT(b), beta, AT(c)));
    int differences = 0;
    for (int j = 0; j < c.columns; j++)
        for (int i = 0; i < c.rows; i++)
            differences += !spli_is_finite(entry(c, i, j)) != !spli_is_finite(entry(expected, i, j));
    assert_for(t, f, count_nonfinite(expected) > 0 && differences == 0);
}

static void gemm_shows_it(const trial *t, int m, int n, int k)
{
    const matrix clean[] = {random_matrix(t, m, k), random_matrix(t, k, n), random_matrix(t, m, n)};
    const matrix operands[] = {copy_of(t, clean[0]), copy_of(t, clean[1]), copy_of(t, clean[2])};
    const matrix expected = copy_of(t, clean[2]);
    for (size_t nth = 0; nth < FAULTS; nth += FAULT_STRIDE) {
        const size_t which = nth % 5; /* A, B, C, alpha, beta */
        const fault f = nth_fault(t, nth, operands[which % 3]);
        double scalars[] = {2, -1};
        for (size_t i = 0; i < 3; i++)
            assign(operands[i], clean[i]);
        if (which < 3)
            assign_with(f, operands[which], clean[which]);
        else
            scalars[which - 3] = f.value;
        assert_spreads_as_in_blas(t, f, scalars, operands, expected);
    }
}

static void scaling_shows_it(const trial *t, int m, int n, int k)
{
    const matrix a = random_matrix(t, m, k), b = random_matrix(t, k, n), c = random_matrix(t, m, n);
    set_entry(a, 0, 0, NAN);
    set_entry(b, 0, 0, INFINITY);
    set_entry(c, 1, 1, -INFINITY);
    assert_ok(OURS(t, gemm, 'N', 'N', m, n, k, 0, AT(a), AT(b), 2, AT(c)));
    ck_assert(count_nonfinite(c) == 1 && creal(entry(c, 1, 1)) == -INFINITY);
    assert_ok(OURS(t, gemm, 'N', 'N', m, n, k, 0, AT(a), AT(b), NAN, AT(c)));
    ck_assert(is_all_nan(c));
    assert_ok(OURS(t, gemm, 'N', 'N', m, n, k, 0, AT(a), AT(b), 0, AT(c)));
    ck_assert(norm(c) == 0);
}

START_TEST(gemm_spreads_nonfinite_values_as_blas_does)
{
    try_with((spl_linalg_desc){0}, gemm_shows_it, 20, 15, 25);
    try_with((spl_linalg_desc){.block = 7}, gemm_shows_it, 20, 15, 25);
    try_with((spl_linalg_desc){.memory_bytes = 12000}, gemm_shows_it, 40, 35, 45);
    try_with((spl_linalg_desc){0}, scaling_shows_it, 4, 3, 2);
}
END_TEST

/* cuSOLVER picks its kernels by size. */
START_TEST(nonfinite_entries_show_in_lu_at_larger_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, lu_shows_it, 600, 600, 1);
    try_with((spl_linalg_desc){.block = 64, .panels = SPL_PANELS_GPU}, lu_shows_it, 5000, 100, 0);
}
END_TEST

START_TEST(nonfinite_entries_show_in_cholesky_at_larger_sizes)
{
    if (!needs_real_gpu())
        try_with((spl_linalg_desc){0}, cholesky_stops, 600, 1, 0);
}
END_TEST

START_TEST(nonfinite_entries_show_in_qr_at_larger_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, gels_shows_it, 600, 300, 0);
    try_with((spl_linalg_desc){.panels = SPL_PANELS_GPU}, qr_shows_it, 5000, 100, 0);
}
END_TEST

START_TEST(overflow_shows_at_larger_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, lu_overflows, 600, 1, 599);
    try_with((spl_linalg_desc){.block = 512}, lu_overflows, 1500, 700, 1000);
    try_with((spl_linalg_desc){0}, lu_overflows_both_ways, 600, 400, 0);
    try_with((spl_linalg_desc){0}, lu_grows_to_overflow, 600, 60, 320);
    try_with((spl_linalg_desc){0}, cholesky_overflows, 600, 500, 300);
    try_with((spl_linalg_desc){0}, qr_overflows, 600, 300, 50);
    try_with((spl_linalg_desc){0}, qr_overflows, 600, 300, 80);
    try_with((spl_linalg_desc){0}, trsm_overflows, 600, 500, 0);
}
END_TEST

START_TEST(nonfinite_entries_show_on_several_gpus)
{
    try_on_gpus(lu_shows_it, 0, (const int[][3]){{35, 35, 2}}, 1);
    try_on_gpus(lu_overflows, 0, (const int[][3]){{70, 69, 20}}, 1);
}
END_TEST

SUITE(nonfinite_entries_show_on_several_gpus, the_largest_number_alone_is_no_overflow,
      a_minor_that_overflows_is_not_definite, overflow_in_qr_shows_in_tau,
      overflow_in_trsm_spoils_its_own_solution_alone, overflow_shows_at_larger_sizes,
      a_nonfinite_entry_of_a_factor_shows_exactly_if_it_is_read, lu_keeps_a_nonfinite_entry_and_gesv_gives_nans,
      a_zero_pivot_before_the_nan_is_still_reported, overflow_in_lu_gives_nans,
      a_minor_with_a_nonfinite_entry_is_not_definite, a_nonfinite_entry_shows_in_r_and_tau,
      a_nonfinite_entry_of_a_reaches_each_solution_of_gels, gels_mistakes_neither_a_nan_nor_overflow_for_an_answer,
      a_nonfinite_right_hand_side_spoils_its_own_solution_alone, large_and_small_finite_entries_are_no_fault,
      gemm_spreads_nonfinite_values_as_blas_does, nonfinite_entries_show_in_lu_at_larger_sizes,
      nonfinite_entries_show_in_cholesky_at_larger_sizes, nonfinite_entries_show_in_qr_at_larger_sizes)
