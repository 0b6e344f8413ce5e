#include "linalg/trial.h"

static spl_status our_trsm(const trial *t, const char *letters, double complex alpha, matrix a, matrix b)
{
#define OF_TRSM(F) letters[0], letters[1], letters[2], letters[3], b.rows, b.columns, F(alpha), AT(a), AT(b)
    return OURS_WITH_FACTORS(t, trsm, OF_TRSM);
}

/* The letters are the side, the triangle, the operation and the diagonal. What they leave unread holds NaNs. */
static void check_trsm(const trial *t, const char *letters, int m, int n)
{
    const bool is_left = letters[0] == 'L', is_unit = letters[3] == 'U';
    const int order = is_left ? m : n;
    const matrix a = random_matrix(t, order, order), b = random_matrix(t, m, n), x = copy_of(t, b);
    const matrix meant = part_of(a, letters[1], order, order), expected = part_of(b, 'A', m, n);
    for (int j = 0; j < order; j++)
        for (int i = 0; i < order; i++) {
            const bool is_read = i == j ? !is_unit : (i < j) == (letters[1] == 'U');
            set_entry(a, i, j, !is_read ? NAN : i == j ? 2 + entry(a, i, j) : entry(a, i, j) / sqrt(order));
            set_entry(meant, i, j, is_read ? entry(a, i, j) : i == j);
        }
    const double complex alpha = scalar_for(t, 0.5 - 1.5 * I);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++)
            set_entry(expected, i, j, alpha * entry(b, i, j));
    assert_ok(our_trsm(t, letters, alpha, a, x));
    const matrix got = is_left ? product(letters[2], meant, 'N', x) : product('N', x, letters[2], meant);
    assert_close(t, letters, got, expected, norm(meant) * norm(x));
}

/* Takes every `stride`th of the 24 forms, from one that moves on with each call. */
static void solves(const trial *t, int m, int n, int stride)
{
    static int calls;
    for (int form = calls++ % stride; form < 24; form += stride)
        check_trsm(t, (char[]){"LR"[form % 2], "LU"[form / 2 % 2], "NTC"[form / 8], "NU"[form / 4 % 2], 0}, m, n);
}

START_TEST(trsm_solves_in_every_form)
{
    try_with((spl_linalg_desc){.block = 4}, solves, 11, 6, 1);
    try_shapes(solves, (const int[][3]){{0, 3, 23}, {3, 0, 23}, {1, 1, 7}, {37, 20, 7}}, 4);
    try_beyond_budget(solves, 75 * 75 * 2, (const int[][3]){{75, 60, 11}}, 1);
}
END_TEST

static void only_clears(const trial *t, int m, int n, int unused)
{
    (void)unused;
    const matrix b = random_matrix(t, m, n);
    set_entry(b, 1, 1, NAN);
    assert_ok(our_trsm(t, "lunn", 0, (matrix){.ld = m}, b));
    ck_assert(norm(b) == 0);
}

START_TEST(with_alpha_zero_trsm_reads_nothing)
{
    try_with((spl_linalg_desc){0}, only_clears, 3, 2, 0);
}
END_TEST

static void solves_from_cholesky(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, nrhs);
    for (const char *uplo = "LU"; *uplo; uplo++) {
        const matrix factor = copy_of(t, a), x = copy_of(t, b);
        ck_assert_int_eq(LAPACK(t, potrf, *uplo, n, AT(factor)), 0);
        const matrix before = copy_of(t, factor);
        int info = -1;
        assert_ok(OURS(t, potrs, *uplo, n, nrhs, AT(factor), AT(x), &info));
        ck_assert(info == 0 && are_identical(factor, before));
        assert_solves(t, 'N', a, x, b);
    }
}

static void solves_from_lu(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix a = random_matrix(t, n, n), lu = copy_of(t, a), b = random_matrix(t, n, nrhs);
    int *pivots = pivots_for(t, n);
    ck_assert_int_eq(LAPACK(t, getrf, n, n, AT(lu), pivots), 0);
    for (const char *trans = "NTC"; *trans; trans++) {
        const matrix x = copy_of(t, b);
        int info = -1;
        assert_ok(OURS(t, getrs, *trans, n, nrhs, AT(lu), pivots, AT(x), &info));
        ck_assert_int_eq(info, 0);
        assert_solves(t, *trans, a, x, b);
    }
}

static const int shapes[][3] = {{0, 2}, {4, 0}, {1, 1}, {37, 9}};

START_TEST(potrs_solves_from_lapacks_factor)
{
    try_shapes(solves_from_cholesky, shapes, COUNT(shapes));
    try_beyond_budget(solves_from_cholesky, 70 * 70 * 2, (const int[][3]){{70, 30}}, 1);
}
END_TEST

START_TEST(getrs_solves_from_lapacks_factors)
{
    try_shapes(solves_from_lu, shapes, COUNT(shapes));
    try_beyond_budget(solves_from_lu, 70 * 70 * 2, (const int[][3]){{70, 30}}, 1);
    /* With so many right-hand sides, the GPU swaps the rows. */
    try_with((spl_linalg_desc){0}, solves_from_lu, 12, 450, 0);
    try_with((spl_linalg_desc){.block = 400}, solves_from_lu, 12, 450, 0);
}
END_TEST

/* LAPACK's getrf never gives a pivot above its own row, but its getrs takes one. */
static void takes_any_pivots(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix lu = definite_matrix(t, n), b = random_matrix(t, n, nrhs);
    int *pivots = pivots_for(t, n), info = -1;
    for (int i = 0; i < n; i++)
        pivots[i] = (i * i + 3) % n + 1;
    for (const char *trans = "NT"; *trans; trans++) {
        const matrix x = copy_of(t, b), expected = copy_of(t, b);
        assert_ok(OURS(t, getrs, *trans, n, nrhs, AT(lu), pivots, AT(x), &info));
        ck_assert_int_eq(LAPACK(t, getrs, *trans, n, nrhs, AT(lu), pivots, AT(expected)), 0);
        assert_close(t, "the solution", x, expected, n * norm(expected));
    }
    const matrix x = copy_of(t, b);
    for (int bad = 0; bad <= n + 1; bad += n + 1) {
        pivots[2] = bad;
        ck_assert_int_eq(OURS(t, getrs, 'N', n, nrhs, AT(lu), pivots, AT(x), &info), SPL_INVALID);
        assert_contains(spl_error(), "as pivot 3, which must lie from 1 to 7");
        ck_assert(info == -6 && are_identical(x, b));
    }
}

START_TEST(getrs_takes_any_pivots_in_range_and_refuses_others)
{
    try_with((spl_linalg_desc){0}, takes_any_pivots, 7, 2, 0);
}
END_TEST

/* As a blocked Cholesky calls it. */
static void solves_within_one_matrix(const trial *t, int order, int below, int unused)
{
    (void)unused;
    const matrix whole = definite_matrix(t, order + below), before = copy_of(t, whole);
    const matrix x = block_of(whole, order, 0, below, order), l = part_of(whole, 'L', order, order);
    assert_ok(our_trsm(t, "RLCN", 1, whole, x));
    ck_assert(are_identical(top_rows(whole, order), before));
    assert_close(t, "X L'", product('N', x, 'C', l), block_of(before, order, 0, below, order), norm(l) * norm(x));
}

START_TEST(trsm_takes_operands_that_interleave)
{
    try_shapes(solves_within_one_matrix, (const int[][3]){{19, 33}}, 1);
    try_beyond_budget(solves_within_one_matrix, 90 * 90, (const int[][3]){{50, 40}}, 1);
}
END_TEST

START_TEST(substitution_holds_at_its_own_tile_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, solves, 1601, 1503, 11);
    try_with((spl_linalg_desc){0}, solves_from_cholesky, 1601, 1, 0);
    try_with((spl_linalg_desc){0}, solves_from_lu, 1601, 450, 0);
    try_with((spl_linalg_desc){.memory_bytes = 4 << 20}, solves_from_lu, 1201, 300, 0);
}
END_TEST

START_TEST(substitution_spreads_over_gpus)
{
    try_on_gpus(solves, 0, (const int[][3]){{27, 33, 7}}, 1);
    try_on_gpus(solves_from_cholesky, 5000, (const int[][3]){{43, 2}}, 1);
    try_on_gpus(solves_from_lu, 0, (const int[][3]){{43, 1}, {19, 33}}, 2);
    try_large_on_gpus(solves_from_lu, 1101, 800, 0);
}
END_TEST

SUITE(substitution_spreads_over_gpus, trsm_solves_in_every_form, with_alpha_zero_trsm_reads_nothing,
      potrs_solves_from_lapacks_factor, getrs_solves_from_lapacks_factors,
      getrs_takes_any_pivots_in_range_and_refuses_others, trsm_takes_operands_that_interleave,
      substitution_holds_at_its_own_tile_sizes)
