#include <math.h>

#include "linalg/trial.h"

static void check_gemm(const trial *t, const char *trans, double complex alpha, matrix a, matrix b, double complex beta,
                       matrix c)
{
    const int k = trans[0] == 'N' ? a.columns : a.rows;
    const matrix expected = product(trans[0], a, trans[1], b);
    const double scale = sqrt(k + 1) * (norm(expected) + (beta == 0 ? 0 : norm(c)));
    for (int j = 0; j < c.columns; j++)
        for (int i = 0; i < c.rows; i++)
            set_entry(expected, i, j, alpha * entry(expected, i, j) + (beta == 0 ? 0 : beta * entry(c, i, j)));
#define OF_GEMM(F) trans[0], trans[1], c.rows, c.columns, k, F(alpha), AT(a), AT(b), F(beta), AT(c)
    assert_ok(OURS_WITH_FACTORS(t, gemm, OF_GEMM));
    assert_close(t, trans, c, expected, scale);
}

static void fill_with_nans(matrix m)
{
    for (int j = 0; j < m.columns; j++)
        for (int i = 0; i < m.rows; i++)
            set_entry(m, i, j, NAN);
}

static void multiplies(const trial *t, int m, int n, int k)
{
    static const char *const transposes[] = {"NN", "TN", "NC", "CT"};
    static const double complex betas[] = {1, 0, -0.5 + 0.25 * I, 0};
    for (size_t i = 0; i < COUNT(transposes); i++) {
        const char *trans = transposes[i];
        const matrix a = trans[0] == 'N' ? random_matrix(t, m, k) : random_matrix(t, k, m);
        const matrix b = trans[1] == 'N' ? random_matrix(t, k, n) : random_matrix(t, n, k);
        const matrix c = random_matrix(t, m, n);
        if (betas[i] == 0)
            fill_with_nans(c);
        check_gemm(t, trans, scalar_for(t, 1.5 - 0.5 * I), a, b, scalar_for(t, betas[i]), c);
    }
}

START_TEST(gemm_matches_blas_on_ragged_and_empty_shapes)
{
    static const int shapes[][3] = {{0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {37, 29, 45}, {5, 3, 300}, {140, 9, 4}};
    try_shapes(multiplies, shapes, COUNT(shapes));
}
END_TEST

static void multiplies_once(const trial *t, int m, int n, int k)
{
    check_gemm(t, "NN", 1, random_matrix(t, m, k), random_matrix(t, k, n), 2, random_matrix(t, m, n));
}

START_TEST(gemm_is_right_under_each_cut_that_it_chooses)
{
    try_with((spl_linalg_desc){0}, multiplies_once, 1030, 1050, 3);
    try_with((spl_linalg_desc){0}, multiplies_once, 4000, 270, 3);
    try_with((spl_linalg_desc){0}, multiplies_once, 3, 270, 4000);
    try_with((spl_linalg_desc){.double_slowdown = 1000}, multiplies_once, 800, 850, 300);
}
END_TEST

START_TEST(gemm_works_beyond_its_budget)
{
    try_with((spl_linalg_desc){.memory_bytes = 100000}, multiplies, 150, 131, 170);
    try_with((spl_linalg_desc){.memory_bytes = 40000, .block = 30}, multiplies, 100, 131, 70);
    try_with((spl_linalg_desc){.memory_bytes = 600, .block = 5}, multiplies, 12, 11, 13); /* three tiles of doubles */
}
END_TEST

static void multiplies_blocks_of_one_matrix(const trial *t, int m, int n, int k)
{
    const matrix whole = random_matrix(t, k + m, k + n), before = copy_of(t, whole);
    check_gemm(t, "NN", -1, block_of(whole, k, 0, m, k), block_of(whole, 0, k, k, n), 1, block_of(whole, k, k, m, n));
    ck_assert(are_identical(top_rows(whole, k), top_rows(before, k)));
    check_gemm(t, "NT", 1, whole, whole, 0, random_matrix(t, k + m, k + m));
}

/* A tile of A is both factors of a task, and the columns that it lies in exceed the budget. */
static void multiplies_by_its_transpose(const trial *t, int m, int k, int unused)
{
    (void)unused;
    const matrix a = top_rows(random_matrix(t, m, k), k);
    check_gemm(t, "NC", 1, a, a, 0, random_matrix(t, k, k));
}

START_TEST(gemm_takes_operands_that_interleave_or_coincide)
{
    try_shapes(multiplies_blocks_of_one_matrix, (const int[][3]){{33, 40, 19}}, 1);
    try_with((spl_linalg_desc){.memory_bytes = 25000}, multiplies_blocks_of_one_matrix, 53, 60, 39);
    try_with((spl_linalg_desc){.memory_bytes = 14000}, multiplies_by_its_transpose, 130, 20, 0);
}
END_TEST

static void only_scales(const trial *t, int m, int n, int k)
{
    const matrix c = random_matrix(t, m, n);
    const double complex corner = entry(c, m - 1, n - 1);
    assert_ok(OURS(t, gemm, 'n', 't', m, n, k, 0, NULL, m, NULL, n, 2, AT(c)));
    ck_assert(entry(c, m - 1, n - 1) == 2 * corner);
}

START_TEST(with_alpha_zero_a_and_b_are_not_read)
{
    try_with((spl_linalg_desc){0}, only_scales, 5, 4, 3);
}
END_TEST

START_TEST(gemm_matches_blas_at_its_own_tile_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, multiplies, 2101, 1903, 1250);
    try_with((spl_linalg_desc){.double_slowdown = 64}, multiplies, 1101, 903, 1250);
    try_with((spl_linalg_desc){.memory_bytes = 8 << 20}, multiplies, 1101, 1203, 1250);
}
END_TEST

START_TEST(gemm_spreads_over_gpus)
{
    try_on_gpus(multiplies_once, 0, (const int[][3]){{27, 37, 20}, {37, 9, 20}}, 2);
    try_on_gpus(multiplies_blocks_of_one_matrix, 6000, (const int[][3]){{19, 27, 12}}, 1);
    try_large_on_gpus(multiplies_once, 1301, 1103, 700);
}
END_TEST

SUITE(gemm_spreads_over_gpus, gemm_matches_blas_on_ragged_and_empty_shapes,
      gemm_is_right_under_each_cut_that_it_chooses, gemm_works_beyond_its_budget,
      gemm_takes_operands_that_interleave_or_coincide, with_alpha_zero_a_and_b_are_not_read,
      gemm_matches_blas_at_its_own_tile_sizes)
