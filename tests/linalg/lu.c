#include <math.h>

#include "linalg/trial.h"

static void assert_factors(const trial *t, matrix a, matrix factors, const int *pivots)
{
    const int m = a.rows, n = a.columns, steps = m < n ? m : n;
    for (int i = 0; i < steps; i++)
        ck_assert_msg(pivots[i] > i && pivots[i] <= m, "%s: pivot %d is %d", t->label, i + 1, pivots[i]);
    const matrix l = part_of(factors, '1', m, steps), swapped = part_of(a, 'A', m, n);
    double largest = 0;
    for (int j = 0; j < steps; j++)
        for (int i = j; i < m; i++)
            largest = fmax(largest, cabs(entry(l, i, j)));
    ck_assert_msg(largest < (spli_is_complex(t->type) ? M_SQRT2 : 1) * 1.000001,
                  "%s: an entry of L is %g, so a pivot was not the largest", t->label, largest);
    LAPACKE_zlaswp_work(LAPACK_COL_MAJOR, n, AT(swapped), 1, steps, pivots, 1);
    assert_close(t, "L U", product('N', l, 'N', part_of(factors, 'U', steps, n)), swapped, n * norm(a));
}

static void factors(const trial *t, int m, int n, int nrhs)
{
    const matrix a = random_matrix(t, m, n), lu = copy_of(t, a), b = random_matrix(t, n, nrhs), x = copy_of(t, b);
    int *pivots = pivots_for(t, m < n ? m : n), info = -1;
    assert_ok(OURS(t, getrf, m, n, AT(lu), pivots, &info));
    ck_assert_int_eq(info, 0);
    assert_factors(t, a, lu, pivots);
    if (m == n) {
        ck_assert_int_eq(LAPACK(t, getrs, 'T', n, nrhs, AT(lu), pivots, AT(x)), 0);
        assert_solves(t, 'T', a, x, b);
    }
}

START_TEST(lapack_accepts_the_lu_factors)
{
    static const int shapes[][3] = {{0, 0, 1},   {0, 4},        {4, 0},    {1, 1, 1}, {1, 40}, {40, 1},
                                    {64, 64, 2}, {101, 101, 2}, {150, 45}, {45, 150}, {32, 70}};
    try_shapes(factors, shapes, COUNT(shapes));
}
END_TEST

/* With a column of zeros, if `zero` is one's number. */
static void solves(const trial *t, int n, int nrhs, int zero)
{
    const matrix a = random_matrix(t, n, n), b = random_matrix(t, n, nrhs), x = copy_of(t, b);
    for (int i = 0; zero && i < n; i++) {
        set_entry(a, i, zero - 1, 0);
        set_entry(a, i, n - 1, 0);
    }
    const matrix lu = copy_of(t, a);
    int *pivots = pivots_for(t, n), info = -1;
    assert_ok(OURS(t, gesv, n, nrhs, AT(lu), pivots, AT(x), &info));
    ck_assert_int_eq(info, zero);
    assert_factors(t, a, lu, pivots);
    if (zero)
        ck_assert(are_identical(x, b));
    else
        assert_solves(t, 'N', a, x, b);
}

START_TEST(gesv_solves)
{
    try_shapes(solves, (const int[][3]){{0, 1}, {1, 1}, {9, 0}, {75, 40}}, 4);
}
END_TEST

START_TEST(a_singular_matrix_gives_its_first_zero_pivot_with_whole_factors_and_keeps_b)
{
    try_shapes(solves, (const int[][3]){{50, 2, 1}, {50, 2, 34}, {50, 2, 50}}, 3);
}
END_TEST

START_TEST(lu_works_beyond_its_budget)
{
    try_beyond_budget(factors, 100 * 100, (const int[][3]){{101, 101, 1}, {150, 67}, {45, 221}}, CASES(3, 1));
    try_beyond_budget(solves, 100 * 100, (const int[][3]){{97, 50}, {97, 2, 60}, {20, 500}}, CASES(3, 1));
}
END_TEST

START_TEST(lu_holds_at_its_own_block_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, factors, 11003, 1301, 0);
    try_with((spl_linalg_desc){0}, factors, 1301, 11003, 0);
    try_with((spl_linalg_desc){.block = 512}, solves, 2777, 5, 0);
    try_with((spl_linalg_desc){.block = 512}, solves, 1500, 5, 700);
    try_with((spl_linalg_desc){.memory_bytes = 12 << 20}, solves, 2503, 700, 0);
    try_with((spl_linalg_desc){.memory_bytes = 12 << 20}, factors, 1301, 4003, 0);
}
END_TEST

START_TEST(lu_spreads_over_gpus)
{
    try_on_gpus(factors, 0, (const int[][3]){{60, 37}, {29, 60}}, 2);
    try_on_gpus(solves, 0, (const int[][3]){{51, 2}, {43, 30}, {50, 2, 34}}, 3);
    try_on_gpus(solves, 24000, (const int[][3]){{75, 40}}, 1);
    try_large_on_gpus(solves, 1301, 300, 0);
}
END_TEST

SUITE(lu_spreads_over_gpus, lu_works_beyond_its_budget, lapack_accepts_the_lu_factors, gesv_solves,
      a_singular_matrix_gives_its_first_zero_pivot_with_whole_factors_and_keeps_b, lu_holds_at_its_own_block_sizes)
