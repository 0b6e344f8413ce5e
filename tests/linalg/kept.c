#include "linalg/trial.h"

static size_t bytes_of(matrix m)
{
    return (size_t)m.ld * (size_t)m.columns * (size_t)spli_element_bytes(m.type);
}

static int64_t uploaded_bytes(void)
{
    return gpu_is_real() ? 0 : sim_count().uploaded_bytes;
}

/* Since `before`, at most this share of the matrix has gone up. Only the simulated driver counts. */
static void assert_uploaded(const trial *t, int64_t before, double share, matrix m)
{
    const int64_t bytes = uploaded_bytes() - before;
    ck_assert_msg((double)bytes <= share * (double)bytes_of(m), "%s: %lld bytes went up", t->label, (long long)bytes);
}

static void check_getrs(const trial *t, char trans, matrix a, matrix lu, const int *pivots)
{
    const matrix b = random_matrix(t, a.rows, 1), x = copy_of(t, b);
    int info = -1;
    assert_ok(OURS(t, getrs, trans, a.rows, 1, AT(lu), pivots, AT(x), &info));
    assert_solves(t, trans, a, x, b);
}

static void assign(matrix to, matrix from)
{
    memcpy(to.at, from.at, bytes_of(to));
}

/* The second matrix is factored in the memory of the first, whose copy on the GPU must not be used again. */
static void solves_many_times(const trial *t, int n, int percent_uploaded, int unused)
{
    (void)unused;
    const matrix lu = random_matrix(t, n, n);
    int *pivots = pivots_for(t, n), info = -1;
    assert_ok(spl_linalg_keep(t->linalg, lu.at, bytes_of(lu)));
    for (int round = 0; round < 2; round++) {
        const matrix a = random_matrix(t, n, n);
        assign(lu, a);
        assert_ok(OURS(t, getrf, n, n, AT(lu), pivots, &info));
        check_getrs(t, 'N', a, lu, pivots);
        const int64_t before = uploaded_bytes();
        check_getrs(t, 'N', a, lu, pivots);
        assert_uploaded(t, before, percent_uploaded / 100.0, lu);
        check_getrs(t, 'C', a, lu, pivots);
    }
    assert_ok(spl_linalg_release(t->linalg, lu.at));
}

START_TEST(a_kept_factor_goes_up_once)
{
    try_with((spl_linalg_desc){0}, solves_many_times, 50, 5, 0);
    try_with((spl_linalg_desc){.block = 16}, solves_many_times, 50, 5, 0);
    ck_assert(gpu_is_real() || sim_count().live.device_bytes == 0);
}
END_TEST

START_TEST(some_of_a_kept_factor_stays_if_it_exceeds_the_budget)
{
    try_with((spl_linalg_desc){.memory_bytes = 40000}, solves_many_times, 90, 95, 0);
}
END_TEST

static void check_gemm(const trial *t, matrix a, matrix b)
{
    const matrix c = random_matrix(t, a.rows, b.columns), expected = product('N', a, 'N', b);
    assert_ok(OURS(t, gemm, 'N', 'N', c.rows, c.columns, b.rows, 1, AT(a), AT(b), 0, AT(c)));
    assert_close(t, "the product", c, expected, norm(a) * norm(b));
}

static void serves_every_reader(const trial *t, int n, int unused, int also_unused)
{
    (void)unused, (void)also_unused;
    const matrix a = definite_matrix(t, n), x = random_matrix(t, n, 1), tau = random_matrix(t, 2, 1);
    const matrix c = random_matrix(t, n, n);
    int info = -1;
    assert_ok(spl_linalg_keep(t->linalg, a.at, bytes_of(a)));
    check_gemm(t, a, x);
    const int64_t before = uploaded_bytes();
    check_gemm(t, a, a);
    check_gemm(t, block_of(a, 3, 5, 20, 30), block_of(a, 1, 2, 30, 9));
    assert_ok(OURS(t, syrk, 'U', 'T', n, n, 1, AT(a), 0, AT(c)));
    assert_ok(OURS(t, trsm, 'L', 'U', 'T', 'N', n, 1, 1, AT(a), AT(x)));
    assert_ok(OURS(t, potrs, 'L', n, 1, AT(a), AT(x), &info));
    assert_ok(OURS_ON_Q(t, mqr, 'L', 'N', n, 1, 2, AT(a), tau.at, AT(x), &info));
    assert_uploaded(t, before, 0.1, a);
    assert_ok(spl_linalg_release(t->linalg, a.at));
}

START_TEST(routines_share_one_copy_whatever_their_tiles)
{
    try_with((spl_linalg_desc){0}, serves_every_reader, 50, 0, 0);
    try_with((spl_linalg_desc){.block = 16}, serves_every_reader, 50, 0, 0);
}
END_TEST

/* The context has room for one of the two matrices. */
static void take_turns(const trial *given, int n, int unused, int also_unused)
{
    (void)unused, (void)also_unused;
    const matrix kept[] = {random_matrix(given, n, n), random_matrix(given, n, n)}, x = random_matrix(given, n, 1);
    const spl_context_desc budget = {.memory_bytes = bytes_of(kept[0]) * 3 / 2};
    spl_linalg_desc desc = {.memory_bytes = budget.memory_bytes};
    trial t = *given;
    assert_ok(spl_context_create(&budget, sizeof budget, &desc.context));
    assert_ok(spl_linalg_create(&desc, sizeof desc, &t.linalg));
    for (int turn = 0; turn < 4; turn++) {
        const matrix a = kept[turn % 2];
        if (turn < 2)
            assert_ok(spl_linalg_keep(t.linalg, a.at, bytes_of(a)));
        int64_t before = uploaded_bytes();
        check_gemm(&t, a, x);
        ck_assert(gpu_is_real() || uploaded_bytes() - before > (int64_t)bytes_of(a) / 3);
        before = uploaded_bytes();
        check_gemm(&t, a, x);
        assert_uploaded(&t, before, 0.1, a);
    }
    spl_linalg_destroy(t.linalg);
    spl_context_destroy(desc.context);
}

START_TEST(kept_matrices_take_turns_in_a_contexts_budget)
{
    try_with((spl_linalg_desc){0}, take_turns, 80, 0, 0);
}
END_TEST

/* The left half of the matrix is kept. After each way to write it, a product must see the new entries. */
static void sees_each_change(const trial *t, int n, int unused, int also_unused)
{
    (void)unused, (void)also_unused;
    const matrix whole = random_matrix(t, n, 2 * n), a = block_of(whole, 0, 0, n, n), x = random_matrix(t, n, n);
    const matrix straddling = block_of(whole, 0, n / 2, n, n), other = definite_matrix(t, n);
    int info = -1;
    assert_ok(spl_linalg_keep(t->linalg, a.at, bytes_of(a)));
    check_gemm(t, a, x);
    set_entry(a, 1, 2, 7);
    assert_ok(spl_linalg_changed(t->linalg, a.at));
    check_gemm(t, a, x);
    check_gemm(t, a, straddling);
    assert_ok(OURS(t, gemm, 'N', 'N', n, n, n, 1, AT(x), AT(x), 1, AT(straddling)));
    check_gemm(t, a, x);
    assert_ok(OURS(t, trsm, 'L', 'L', 'N', 'U', n, 1, 1, AT(block_of(whole, 0, 1, n, n)), AT(a)));
    check_gemm(t, a, x);
    assert_ok(OURS(t, gemm, 'N', 'N', n, n, n, 0, AT(x), AT(x), 2, AT(a)));
    check_gemm(t, a, x);
    assert_ok(OURS(t, geqrf, n, n, AT(other), a.at, &info));
    check_gemm(t, a, x);
    assert_ok(OURS(t, gels, 'N', 0, n, n, NULL, 1, AT(a), &info));
    check_gemm(t, a, x);
    assert_ok(spl_linalg_release(t->linalg, a.at));
    set_entry(a, 1, 2, -7);
    check_gemm(t, a, x);
}

START_TEST(the_gpus_copy_never_outlives_a_write)
{
    try_with((spl_linalg_desc){.block = 5}, sees_each_change, 8, 0, 0);
}
END_TEST

START_TEST(misuse_is_named_and_destroying_releases)
{
    double a[8] = {2}, c = 0;
    spl_linalg *l = NULL, *dry = NULL;
    (void)gpu_driver();
    assert_ok(spl_linalg_create(NULL, 0, &l));
    assert_ok(spl_linalg_create(&(spl_linalg_desc){.flags = SPL_LINALG_DRY_RUN}, sizeof(spl_linalg_desc), &dry));
    ck_assert_int_eq(spl_linalg_keep(NULL, a, sizeof a), SPL_INVALID);
    ck_assert_int_eq(spl_linalg_keep(dry, a, sizeof a), SPL_INVALID);
    ck_assert_int_eq(spl_linalg_keep(l, NULL, sizeof a), SPL_INVALID);
    ck_assert_int_eq(spl_linalg_keep(l, a, 0), SPL_INVALID);
    ck_assert_int_eq(spl_linalg_keep(l, a, SIZE_MAX), SPL_INVALID);
    assert_ok(spl_linalg_keep(l, a, sizeof a / 2));
    ck_assert_int_eq(spl_linalg_keep(l, a + 3, sizeof a / 2), SPL_INVALID);
    assert_contains(spl_error(), "kept already");
    assert_ok(spl_linalg_keep(l, a + 4, sizeof a / 2));
    ck_assert_int_eq(spl_linalg_changed(l, a + 1), SPL_INVALID);
    ck_assert_int_eq(spl_linalg_release(l, a + 1), SPL_INVALID);
    assert_contains(spl_error(), "spl_linalg_release: no kept memory starts at");
    assert_ok(spl_dgemm(l, 'N', 'N', 1, 1, 1, 1, a, 1, a, 1, 0, &c, 1));
    ck_assert_double_eq(c, 4);
    spl_linalg_destroy(l);
    spl_linalg_destroy(dry);
    ck_assert(gpu_is_real() || sim_count().live.device_bytes == 0);
}
END_TEST

static void solves_doubles_many_times(const trial *t, int n, int percent_uploaded, int unused)
{
    if (t->type == SPLI_DOUBLE)
        solves_many_times(t, n, percent_uploaded, unused);
}

START_TEST(kept_factors_stay_on_several_gpus)
{
    try_on_gpus(solves_many_times, 0, (const int[][3]){{50, 15}}, 1);
    /* No GPU has room for the factor, and trying one alone must not push its share out. */
    enum { BUDGET = 32000 };
    const spl_linalg_desc desc = {.context = slow_context(4, true, BUDGET), .memory_bytes = BUDGET, .block = 16};
    try_with(desc, solves_doubles_many_times, 96, 10, 0);
    spl_context_destroy(desc.context);
}
END_TEST

SUITE(kept_factors_stay_on_several_gpus, kept_matrices_take_turns_in_a_contexts_budget, a_kept_factor_goes_up_once,
      some_of_a_kept_factor_stays_if_it_exceeds_the_budget, routines_share_one_copy_whatever_their_tiles,
      the_gpus_copy_never_outlives_a_write, misuse_is_named_and_destroying_releases)
