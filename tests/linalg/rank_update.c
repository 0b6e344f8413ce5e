#include "linalg/trial.h"

typedef struct {
    char uplo;
    bool turns, is_hermitian;
    double complex alpha, beta;
} form;

static char letter_of(form f)
{
    return f.is_hermitian ? 'C' : 'T';
}

static spl_status update(const trial *t, form f, int k, matrix a, matrix c)
{
#define OF_SYRK(F) f.uplo, f.turns ? letter_of(f) : 'N', c.rows, k, F(f.alpha), AT(a), F(f.beta), AT(c)
    if (!f.is_hermitian)
        return OURS_WITH_FACTORS(t, syrk, OF_SYRK);
    return spli_is_single(t->type) ? spl_cherk(t->linalg, OF_SYRK(AS_FLOAT)) : spl_zherk(t->linalg, OF_SYRK(creal));
}

static void check_update(const trial *t, form f, int n, int k)
{
    const matrix a = f.turns ? random_matrix(t, k, n) : random_matrix(t, n, k), c = random_matrix(t, n, n);
    const matrix expected = f.turns ? product(letter_of(f), a, 'N', a) : product('N', a, letter_of(f), a);
    const double scale = sqrt(k + 1) * (norm(expected) + norm(c));
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            const double complex sum = f.alpha * entry(expected, i, j) + f.beta * entry(c, i, j);
            set_entry(expected, i, j, f.is_hermitian && i == j ? creal(sum) : sum);
            if (f.beta == 0 && (f.uplo == 'L' ? i >= j : i <= j))
                set_entry(c, i, j, NAN);
        }
    const matrix before = copy_of(t, c);
    assert_ok(update(t, f, k, a, c));
    assert_close(t, "the triangle", part_of(c, f.uplo, n, n), part_of(expected, f.uplo, n, n), scale);
    int faults = 0;
    for (int j = 0; j < n; j++) {
        faults += f.is_hermitian && cimag(entry(c, j, j)) != 0;
        for (int i = 0; i < n; i++)
            faults += (f.uplo == 'L' ? i < j : i > j) && entry(c, i, j) != entry(before, i, j);
    }
    ck_assert_msg(!faults, "%s: the other triangle has changed, or the diagonal is not real", t->label);
}

static void updates(const trial *t, int n, int k, int unused)
{
    (void)unused;
    static unsigned calls;
    calls++;
    for (unsigned nth = 0; nth < (spli_is_complex(t->type) ? 8 : 4); nth++) {
        form f = {"LU"[nth % 2], nth / 2 % 2, nth / 4, 1.5 - 0.5 * I, (nth + calls) % 3 ? -0.5 + 2 * I : 0};
        f.alpha = f.is_hermitian ? creal(f.alpha) : scalar_for(t, f.alpha);
        f.beta = f.is_hermitian ? creal(f.beta) : scalar_for(t, f.beta);
        check_update(t, f, n, k);
    }
}

START_TEST(syrk_and_herk_match_blas_and_leave_the_other_triangle)
{
    try_shapes(updates, (const int[][3]){{0, 3}, {5, 0}, {1, 1}, {37, 16}}, 4);
    try_with((spl_linalg_desc){0}, updates, 270, 2, 0); /* its diagonal tile goes down in two strips */
}
END_TEST

START_TEST(syrk_and_herk_work_beyond_their_budget)
{
    try_beyond_budget(updates, 50 * 50 * 3, (const int[][3]){{50, 35}}, 1);
}
END_TEST

START_TEST(syrk_and_herk_hold_at_their_own_tile_sizes)
{
    if (needs_real_gpu())
        return;
    try_with((spl_linalg_desc){0}, updates, 1501, 130, 0);
    try_with((spl_linalg_desc){0}, updates, 65, 40001, 0);
    try_with((spl_linalg_desc){.memory_bytes = 2 << 20}, updates, 601, 700, 0);
}
END_TEST

START_TEST(syrk_and_herk_spread_over_gpus)
{
    try_on_gpus(updates, 0, (const int[][3]){{27, 11}}, 1);
}
END_TEST

SUITE(syrk_and_herk_spread_over_gpus, syrk_and_herk_match_blas_and_leave_the_other_triangle,
      syrk_and_herk_work_beyond_their_budget, syrk_and_herk_hold_at_their_own_tile_sizes)
