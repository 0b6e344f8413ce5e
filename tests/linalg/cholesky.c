#include <math.h>

#include "linalg/trial.h"

#define MARK 1234.5

/* The triangle of `a`, with marks in the other one. */
static matrix marked(const trial *t, matrix a, char uplo)
{
    const matrix m = copy_of(t, a);
    for (int j = 0; j < m.columns; j++)
        for (int i = 0; i < j; i++)
            set_entry(m, uplo == 'L' ? i : j, uplo == 'L' ? j : i, MARK);
    return m;
}

static void assert_factor(const trial *t, char uplo, matrix a, matrix factor, int order)
{
    ck_assert_msg(are_identical(factor, marked(t, factor, uplo)), "%s: the other triangle was written", t->label);
    const matrix f = part_of(factor, uplo, order, order);
    assert_close(t, "the factor", uplo == 'L' ? product('N', f, 'C', f) : product('C', f, 'N', f),
                 part_of(a, 'A', order, order), order * norm(a));
}

static void factors(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, nrhs);
    for (const char *uplo = "LU"; *uplo; uplo++) {
        const matrix factor = marked(t, a, *uplo), x = copy_of(t, b);
        int info = -1;
        assert_ok(OURS(t, potrf, *uplo, n, AT(factor), &info));
        ck_assert_int_eq(info, 0);
        assert_factor(t, *uplo, a, factor, n);
        ck_assert_int_eq(LAPACK(t, potrs, *uplo, n, nrhs, AT(factor), AT(x)), 0);
        assert_solves(t, 'N', a, x, b);
    }
}

static void solves(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, nrhs);
    for (const char *uplo = "LU"; *uplo; uplo++) {
        const matrix factor = marked(t, a, *uplo), x = copy_of(t, b);
        int info = -1;
        assert_ok(OURS(t, posv, *uplo, n, nrhs, AT(factor), AT(x), &info));
        ck_assert_int_eq(info, 0);
        assert_factor(t, *uplo, a, factor, n);
        assert_solves(t, 'N', a, x, b);
    }
}

static const int shapes[][3] = {{0, 2}, {1, 1}, {9, 0}, {64, 3}, {75, 40}};

START_TEST(lapack_accepts_the_cholesky_factor)
{
    try_shapes(factors, shapes, COUNT(shapes));
}
END_TEST

START_TEST(posv_solves)
{
    try_shapes(solves, shapes, COUNT(shapes));
}
END_TEST

START_TEST(cholesky_works_beyond_its_budget)
{
    try_with((spl_linalg_desc){.memory_bytes = 120000}, factors, 203, 1, 0);
    try_with((spl_linalg_desc){.memory_bytes = 120000, .panels = SPL_PANELS_CPU}, factors, 203, 1, 0);
    try_with((spl_linalg_desc){.memory_bytes = 50000, .block = 20}, factors, 141, 1, 0);
    try_beyond_budget(solves, 100 * 100, (const int[][3]){{97, 50}, {20, 500}}, CASES(2, 1));
}
END_TEST

static void finds_the_minor(const trial *t, int n, int bad, int unused)
{
    (void)unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, 2);
    set_entry(a, bad - 1, bad - 1, -1);
    set_entry(a, n - 1, n - 1, -1);
    for (const char *uplo = "LU"; *uplo; uplo++) {
        const matrix factor = marked(t, a, *uplo), other = marked(t, a, *uplo), x = copy_of(t, b);
        int info = 0;
        assert_ok(OURS(t, potrf, *uplo, n, AT(factor), &info));
        ck_assert_int_eq(info, bad);
        assert_factor(t, *uplo, a, factor, bad - 1);
        assert_ok(OURS(t, posv, *uplo, n, 2, AT(other), AT(x), &info));
        ck_assert_int_eq(info, bad);
        ck_assert(are_identical(x, b));
    }
}

START_TEST(an_indefinite_matrix_gives_its_first_bad_minor_and_keeps_b)
{
    try_shapes(finds_the_minor, (const int[][3]){{50, 1}, {50, 33}, {50, 50}}, 3);
}
END_TEST

/* The NaN is in row `bad` of the lower triangle: on the diagonal, or else in the first column. */
static void finds_the_nan(const trial *t, int n, int bad, int is_on_diagonal)
{
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, 2), x = copy_of(t, b);
    set_entry(a, bad - 1, is_on_diagonal ? bad - 1 : 0, NAN);
    const matrix factor = copy_of(t, a);
    int info = 0;
    assert_ok(OURS(t, posv, 'L', n, 2, AT(factor), AT(x), &info));
    ck_assert_int_eq(info, bad);
    ck_assert(are_identical(x, b));
}

START_TEST(a_nan_counts_as_indefinite)
{
    try_shapes(finds_the_nan, (const int[][3]){{20, 1, 1}, {20, 12, 0}, {20, 20, 1}}, 3);
}
END_TEST

static void ignores_the_other_triangle(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, nrhs);
    for (const char *uplo = "lu"; *uplo; uplo++) {
        const matrix factor = copy_of(t, a), x = copy_of(t, b);
        for (int j = 0; j < n; j++)
            for (int i = 0; i < j; i++)
                set_entry(factor, *uplo == 'l' ? i : j, *uplo == 'l' ? j : i, NAN);
        for (int i = 0; i < n; i++)
            set_entry(factor, i, i, entry(a, i, i) + 1e30 * I);
        int info = -1;
        assert_ok(OURS(t, posv, *uplo, n, nrhs, AT(factor), AT(x), &info));
        ck_assert_int_eq(info, 0);
        assert_solves(t, 'N', a, x, b);
    }
}

START_TEST(the_other_triangle_and_an_imaginary_diagonal_do_no_harm)
{
    try_shapes(ignores_the_other_triangle, (const int[][3]){{40, 2}}, 1);
}
END_TEST

START_TEST(cholesky_holds_at_its_own_block_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, solves, 2777, 5, 0);
    try_with((spl_linalg_desc){.memory_bytes = 8 << 20}, factors, 2001, 2, 0);
    try_with((spl_linalg_desc){0}, finds_the_minor, 1500, 700, 0);
}
END_TEST

START_TEST(cholesky_spreads_over_gpus)
{
    try_on_gpus(solves, 0, (const int[][3]){{51, 2}, {35, 30}}, 2);
    try_on_gpus(solves, 12000, (const int[][3]){{59, 12}}, 1);
    try_on_gpus(finds_the_minor, 0, (const int[][3]){{50, 33}}, 1);
    try_large_on_gpus(solves, 1301, 300, 0);
}
END_TEST

SUITE(cholesky_spreads_over_gpus, lapack_accepts_the_cholesky_factor, posv_solves, cholesky_works_beyond_its_budget,
      an_indefinite_matrix_gives_its_first_bad_minor_and_keeps_b, a_nan_counts_as_indefinite,
      the_other_triangle_and_an_imaginary_diagonal_do_no_harm, cholesky_holds_at_its_own_block_sizes)
