#include "linalg/trial.h"

/* LAPACK's first k reflectors of a random matrix. Its second column is 0, so one tau is. */
static matrix reflectors(const trial *t, int m, int n, matrix tau)
{
    const matrix a = random_matrix(t, m, n);
    for (int i = 0; i < m && n > 1; i++)
        set_entry(a, i, 1, 0);
    ck_assert_int_eq(LAPACK(t, geqrf, m, tau.rows, AT(a), tau.at), 0);
    return a;
}

/* R, and the columns past the reflectors, must not matter. */
static matrix with_nans_for_the_rest(const trial *t, matrix a, int k)
{
    const matrix copy = copy_of(t, a);
    for (int j = 0; j < a.columns; j++)
        for (int i = 0; i < (j < k ? j + 1 : a.rows); i++)
            set_entry(copy, i, j, NAN);
    return copy;
}

/* Q has this order, and C is `across` long the other way. */
static void applies(const trial *t, int order, int across, int k)
{
    const matrix tau = random_matrix(t, k, 1), a = reflectors(t, order, k, tau), v = with_nans_for_the_rest(t, a, k);
    for (int form = 0; form < 4; form++) {
        const char side = "LR"[form % 2], trans = (char)(form / 2 ? ADJOINT(t) : 'N');
        const int m = side == 'L' ? order : across, n = side == 'L' ? across : order;
        const matrix c = random_matrix(t, m, n), expected = copy_of(t, c);
        int info = -1;
        assert_ok(OURS_ON_Q(t, mqr, side, trans, m, n, k, AT(v), tau.at, AT(c), &info));
        ck_assert_int_eq(info, 0);
        ck_assert_int_eq(LAPACK_ON_Q(t, mqr, side, trans, m, n, k, AT(a), tau.at, AT(expected)), 0);
        assert_close(t, (char[]){side, trans, 0}, c, expected, order * norm(expected));
    }
}

START_TEST(ormqr_matches_lapack_on_both_sides)
{
    try_shapes(applies, (const int[][3]){{0, 3, 0}, {4, 0, 2}, {4, 3, 0}, {1, 1, 1}, {35, 9, 35}, {50, 60, 20}}, 6);
    try_beyond_budget(applies, 60 * 130, (const int[][3]){{60, 70, 20}}, 1);
}
END_TEST

static void forms(const trial *t, int m, int n, int k)
{
    const matrix tau = random_matrix(t, k, 1), expected = reflectors(t, m, n, tau);
    const matrix q = with_nans_for_the_rest(t, expected, k);
    int info = -1;
    assert_ok(OURS_ON_Q(t, gqr, m, n, k, AT(q), tau.at, &info));
    ck_assert_int_eq(info, 0);
    ck_assert_int_eq(LAPACK_ON_Q(t, gqr, m, n, k, AT(expected), tau.at), 0);
    assert_close(t, "Q", q, expected, m);
}

START_TEST(orgqr_matches_lapack)
{
    try_shapes(forms, (const int[][3]){{0, 0, 0}, {4, 0, 0}, {5, 3, 0}, {1, 1, 1}, {35, 35, 35}, {140, 50, 20}}, 6);
    try_beyond_budget(forms, 70 * 130, (const int[][3]){{70, 70, 70}, {70, 60, 25}}, 2);
}
END_TEST

START_TEST(q_holds_at_its_own_block_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, applies, 1701, 1301, 700);
    try_with((spl_linalg_desc){.memory_bytes = 4 << 20}, applies, 901, 800, 300);
    try_with((spl_linalg_desc){0}, forms, 2101, 1501, 1200);
    try_with((spl_linalg_desc){.memory_bytes = 4 << 20}, forms, 901, 901, 901);
}
END_TEST

START_TEST(q_spreads_over_gpus)
{
    try_on_gpus(applies, 16000, (const int[][3]){{30, 50, 20}}, 1);
    try_on_gpus(forms, 24000, (const int[][3]){{50, 45, 30}}, 1);
}
END_TEST

SUITE(q_spreads_over_gpus, ormqr_matches_lapack_on_both_sides, orgqr_matches_lapack, q_holds_at_its_own_block_sizes)
