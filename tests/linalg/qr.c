#include <math.h>

#include "linalg/trial.h"

/* With a column of zeros, whose tau is 0, if `zero` is one's number. */
static void factors(const trial *t, int m, int n, int zero)
{
    const int steps = m < n ? m : n;
    const matrix a = random_matrix(t, m, n), tau = random_matrix(t, steps, 1);
    for (int i = 0; zero && i < m; i++)
        set_entry(a, i, zero - 1, 0);
    const matrix qr = copy_of(t, a);
    int info = -1;
    assert_ok(OURS(t, geqrf, m, n, AT(qr), tau.at, &info));
    ck_assert_int_eq(info, 0);
    const matrix r = part_of(qr, 'U', steps, n), q = copy_of(t, part_of(qr, 'A', m, steps));
    ck_assert_int_eq(LAPACK_ON_Q(t, gqr, m, steps, steps, AT(q), tau.at), 0);
    assert_close(t, "Q R", product('N', q, 'N', r), a, m * norm(a));
    assert_close(t, "Q' Q", product('C', q, 'N', q), part_of(r, '1', steps, steps), m);
}

START_TEST(lapack_accepts_the_qr_factors)
{
    static const int shapes[][3] = {{0, 0},     {0, 4},    {4, 0},    {1, 1},   {1, 40},     {40, 1},
                                    {101, 101}, {150, 45}, {45, 150}, {32, 70}, {64, 64, 10}};
    try_shapes(factors, shapes, COUNT(shapes));
}
END_TEST

/* The solutions are unique, and so are the factors, so LAPACK's own are the reference. */
static void solves(const trial *t, int m, int n, int nrhs)
{
    const int longer = m > n ? m : n;
    const matrix a = random_matrix(t, m, n), b = random_matrix(t, longer, nrhs);
    for (int i = 0; i < m && i < n; i++) /* well conditioned, and each reflector's sign is clear */
        set_entry(a, i, i, 3 * sqrt(longer));
    for (const char *trans = (char[]){'N', ADJOINT(t), 0}; *trans; trans++) {
        const matrix ours = copy_of(t, a), x = copy_of(t, b), theirs = copy_of(t, a), expected = copy_of(t, b);
        int info = -1;
        assert_ok(OURS(t, gels, *trans, m, n, nrhs, AT(ours), AT(x), &info));
        ck_assert_int_eq(info, 0);
        ck_assert_int_eq(LAPACK(t, gels, *trans, m, n, nrhs, AT(theirs), AT(expected)), 0);
        assert_close(t, "the factors", ours, theirs, longer * norm(theirs));
        assert_close(t, "the solution and residual", x, expected, longer * norm(expected));
        const int unknowns = *trans == 'N' ? n : m;
        assert_close(t, "the solution", x, top_rows(expected, unknowns), longer * norm(top_rows(expected, unknowns)));
    }
}

START_TEST(gels_matches_lapack_for_tall_wide_and_transposed)
{
    static const int shapes[][3] = {{0, 4, 2}, {4, 0, 2},   {5, 3, 0},   {1, 1, 1},
                                    {1, 9, 2}, {40, 40, 3}, {90, 37, 5}, {37, 90, 5}};
    try_shapes(solves, shapes, COUNT(shapes));
}
END_TEST

/* Clears column or row `zero`, whichever costs rank, or all of them for 0. */
static void finds_the_rank(const trial *t, int m, int n, int zero)
{
    const matrix a = random_matrix(t, m, n), b = random_matrix(t, m > n ? m : n, 2), x = copy_of(t, b);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++)
            if (!zero || (m >= n ? j : i) == zero - 1)
                set_entry(a, i, j, 0);
    int info = -1;
    assert_ok(OURS(t, gels, 'N', m, n, 2, AT(a), AT(x), &info));
    ck_assert_int_eq(info, zero);
    ck_assert(zero ? are_identical(x, b) : norm(x) == 0);
}

START_TEST(a_deficient_rank_gives_info_and_keeps_b_but_a_zero_matrix_gives_zero)
{
    try_shapes(finds_the_rank, (const int[][3]){{60, 40, 1}, {60, 40, 35}, {40, 60, 35}, {9, 5, 0}}, 4);
}
END_TEST

START_TEST(qr_works_beyond_its_budget)
{
    try_beyond_budget(factors, 100 * 100, (const int[][3]){{101, 101, 60}, {45, 221}}, CASES(2, 1));
    try_beyond_budget(solves, 100 * 100, (const int[][3]){{70, 110, 3}, {120, 65, 30}}, CASES(2, 1));
    try_beyond_budget(finds_the_rank, 100 * 100, (const int[][3]){{110, 70, 50}}, CASES(1, 0));
}
END_TEST

START_TEST(qr_holds_at_its_own_block_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, factors, 11003, 1101, 0);
    try_with((spl_linalg_desc){.block = 512}, factors, 1601, 2203, 700);
    try_with((spl_linalg_desc){0}, solves, 2001, 1100, 3);
    try_with((spl_linalg_desc){.block = 512}, solves, 1100, 2001, 3);
    try_with((spl_linalg_desc){.memory_bytes = 8 << 20}, factors, 1601, 2203, 700);
    try_with((spl_linalg_desc){.memory_bytes = 6 << 20}, solves, 1100, 2001, 300);
}
END_TEST

START_TEST(qr_spreads_over_gpus)
{
    try_on_gpus(factors, 0, (const int[][3]){{29, 60}}, 1);
    try_on_gpus(solves, 0, (const int[][3]){{51, 35, 2}, {35, 43, 20}}, 2);
    try_on_gpus(solves, 28000, (const int[][3]){{75, 67, 3}}, 1);
    try_large_on_gpus(solves, 1301, 900, 3);
}
END_TEST

SUITE(qr_spreads_over_gpus, qr_works_beyond_its_budget, lapack_accepts_the_qr_factors,
      gels_matches_lapack_for_tall_wide_and_transposed,
      a_deficient_rank_gives_info_and_keeps_b_but_a_zero_matrix_gives_zero, qr_holds_at_its_own_block_sizes)
