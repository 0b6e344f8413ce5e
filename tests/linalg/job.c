#include <pthread.h>
#include <stdlib.h>

#include "linalg/trial.h"

enum { N = 16384, ROUTINES = 7 };

static spl_linalg *open_dry(spl_linalg_desc desc)
{
    spl_linalg *linalg = NULL;
    desc.flags = SPL_LINALG_DRY_RUN;
    assert_ok(spl_linalg_create(&desc, sizeof desc, &linalg));
    return linalg;
}

static spl_status plan(spl_linalg *l, int routine, int64_t n)
{
    switch (routine) {
    case 0:
        return spl_dgemm(l, 'N', 'N', n, n, n, 1, NULL, n, NULL, n, 1, NULL, n);
    case 1:
        return spl_dpotrf(l, 'L', n, NULL, n, NULL);
    case 2:
        return spl_dgetrf(l, n, n, NULL, n, NULL, NULL);
    case 3:
        return spl_dgeqrf(l, n, n, NULL, n, NULL, NULL);
    case 4:
        return spl_dposv(l, 'U', n, 1, NULL, n, NULL, n, NULL);
    case 5:
        return spl_dgesv(l, n, 1, NULL, n, NULL, NULL, n, NULL);
    default:
        return spl_dgels(l, 'N', n, n, 1, NULL, n, NULL, n, NULL);
    }
}

static double predicted_us(spl_linalg_desc desc, int routine, int64_t n)
{
    spl_linalg *linalg = open_dry(desc);
    assert_ok(plan(linalg, routine, n));
    const double us = spl_plan_makespan_us(spl_linalg_plan(linalg));
    spl_linalg_destroy(linalg);
    return us;
}

START_TEST(every_routine_plans_without_a_driver_and_overlaps)
{
    const int64_t calls = sim_count().calls;
    for (int routine = 0; routine < ROUTINES; routine++)
        ck_assert_double_lt(1.3 * predicted_us((spl_linalg_desc){0}, routine, N),
                            predicted_us((spl_linalg_desc){.order = SPL_ORDER_SERIAL}, routine, N));
    ck_assert_int_eq(sim_count().calls, calls);
}
END_TEST

START_TEST(several_gpus_gain_and_are_never_predicted_slower)
{
    for (int routine = 0; routine < ROUTINES; routine++) {
        ck_assert_double_lt(1.1 * predicted_us((spl_linalg_desc){.gpus = 4}, routine, N),
                            predicted_us((spl_linalg_desc){0}, routine, N));
        for (int64_t n = 300; n < 5000; n *= 4)
            ck_assert_double_le(predicted_us((spl_linalg_desc){.gpus = 3}, routine, n),
                                predicted_us((spl_linalg_desc){0}, routine, n));
    }
    spl_linalg *linalg = NULL;
    ck_assert_int_eq(spl_linalg_create(&(spl_linalg_desc){.gpus = 9}, sizeof(spl_linalg_desc), &linalg), SPL_INVALID);
}
END_TEST

/* Each GPU has room for 40% of it. */
START_TEST(a_matrix_that_fits_only_the_gpus_together_stays_on_them)
{
    const spl_linalg_desc tight = {.gpus = 4, .memory_bytes = sizeof(double) * N * N * 2 / 5, .block = 512};
    for (int routine = 1; routine < 4; routine++)
        ck_assert_double_lt(predicted_us(tight, routine, N),
                            1.03 * predicted_us((spl_linalg_desc){.gpus = 4, .block = 512}, routine, N));
}
END_TEST

/* The times are from doc/evidence/study/data-movement.tsv, to which the costs were fitted. */
START_TEST(predictions_for_the_factorisations_are_within_15_percent_of_recorded_times)
{
    static const double recorded_ms[][3] = {{2.63, 13.0, 47.0}, {7.22, 50.7, 160.5}, {11.4, 75.9, 262.9}};
    static const int sizes[] = {2048, 8192, 16384};
    for (int routine = 1; routine < 4; routine++)
        for (size_t i = 0; i < COUNT(sizes); i++)
            ck_assert_double_eq_tol(
                predicted_us((spl_linalg_desc){0}, routine, sizes[i]) / 1e3 / recorded_ms[routine - 1][i], 1, 0.15);
}
END_TEST

START_TEST(a_small_problem_takes_the_plain_path)
{
    static const char *const steps[] = {" 5 steps", " 5 steps", " 8 steps", " 4 steps"};
    for (size_t routine = 0; routine < COUNT(steps); routine++) {
        char *text = NULL;
        size_t length = 0;
        FILE *report = open_memstream(&text, &length);
        predicted_us((spl_linalg_desc){.report = report}, (int)routine, 300);
        fclose(report);
        assert_contains(text, steps[routine]);
        free(text);
    }
}
END_TEST

START_TEST(panels_go_where_they_are_predicted_to_be_faster)
{
    spl_machine *weak = NULL;
    assert_ok(spl_machine_load("gtx780", &weak));
    const spl_linalg_desc machines[] = {{0}, {.machine = weak, .double_slowdown = 24, .cpu_gflops = 60}};
    for (int cpu_wins = 0; cpu_wins < 2; cpu_wins++)
        for (int routine = 2; routine < 4; routine++) {
            double us[3];
            spl_linalg_desc desc = machines[cpu_wins];
            for (desc.panels = 0; desc.panels < 3; desc.panels++)
                us[desc.panels] = predicted_us(desc, routine, N / 2);
            ck_assert_int_eq(us[SPL_PANELS_CPU] < us[SPL_PANELS_GPU], cpu_wins);
            ck_assert_double_eq(us[SPL_PANELS_BEST], us[cpu_wins ? SPL_PANELS_CPU : SPL_PANELS_GPU]);
        }
    spl_machine_destroy(weak);
}
END_TEST

START_TEST(every_routine_keeps_to_a_quarter_of_a_matrix)
{
    const size_t budget = (size_t)N * N * 2;
    spl_linalg *linalg = open_dry((spl_linalg_desc){.memory_bytes = budget});
    for (int routine = 0; routine < ROUTINES; routine++) {
        assert_ok(plan(linalg, routine, N));
        ck_assert_uint_le(spl_plan_device_bytes(spl_linalg_plan(linalg)), budget);
    }
    spl_linalg_destroy(linalg);
}
END_TEST

/* Around the size at which the matrices begin to fit whole, the workspaces decide. */
START_TEST(a_larger_budget_never_turns_a_fit_into_a_refusal)
{
    enum { SIZE = 90, MATRIX_BYTES = SIZE * SIZE * 8, STEP = CASES(1500, 9000) };
    for (size_t budget = 50000; budget < 3 * (size_t)MATRIX_BYTES; budget += STEP)
        for (size_t block = 0; block <= 16; block += 16) {
            spl_linalg *linalg = open_dry((spl_linalg_desc){.memory_bytes = budget, .block = block});
            for (int routine = 0; routine < ROUTINES; routine++)
                assert_ok(plan(linalg, routine, SIZE));
            assert_ok(spl_dgels(linalg, 'N', SIZE / 2, SIZE, SIZE, NULL, SIZE, NULL, SIZE, NULL));
            spl_linalg_destroy(linalg);
        }
}
END_TEST

START_TEST(hopeless_settings_are_refused_before_any_work)
{
    spl_linalg *tiny = open_dry((spl_linalg_desc){.memory_bytes = 100}),
               *fine = open_dry((spl_linalg_desc){.memory_bytes = 1 << 20, .block = 1});
    for (int routine = 0; routine < ROUTINES; routine++) {
        ck_assert_int_eq(plan(tiny, routine, N), SPL_NO_MEMORY);
        assert_contains(spl_error(), "raise .memory_bytes");
        ck_assert_ptr_null(spl_linalg_plan(tiny));
        ck_assert_int_eq(plan(fine, routine, N), SPL_LIMIT);
        assert_contains(spl_error(), "raise .block");
    }
    spl_linalg_destroy(tiny);
    spl_linalg_destroy(fine);
}
END_TEST

START_TEST(a_budget_that_would_take_minutes_to_plan_is_refused)
{
    enum { SIZE = 2048 };
    spl_linalg *l = open_dry((spl_linalg_desc){.memory_bytes = SIZE * SIZE * 8 / 100});
    ck_assert_int_eq(spl_dormqr(l, 'L', 'T', SIZE, SIZE, SIZE, NULL, SIZE, NULL, NULL, SIZE, NULL), SPL_LIMIT);
    ck_assert_int_eq(spl_dorgqr(l, SIZE, SIZE, SIZE, NULL, SIZE, NULL, NULL), SPL_LIMIT);
    ck_assert_int_eq(spl_dgetrf(l, SIZE, SIZE, NULL, SIZE, NULL, NULL), SPL_LIMIT);
    ck_assert_int_eq(spl_dgeqrf(l, SIZE, SIZE, NULL, SIZE, NULL, NULL), SPL_LIMIT);
    spl_linalg_destroy(l);
}
END_TEST

/* Each is the least that it accepted. */
START_TEST(the_small_budgets_of_release_0_1_0_are_enough)
{
    static const struct {
        int routine, n;
        size_t block, bytes;
    } cases[] = {{0, 1, 0, 520},   {2, 10, 0, 1288}, {2, 20, 4, 3608}, {3, 10, 0, 1104},
                 {3, 20, 4, 4352}, {4, 4, 0, 288},   {5, 4, 0, 544},   {6, 40, 64, 26752}};
    for (size_t i = 0; i < COUNT(cases); i++)
        predicted_us((spl_linalg_desc){.memory_bytes = cases[i].bytes, .block = cases[i].block}, cases[i].routine,
                     cases[i].n);
}
END_TEST

/* Release 0.1.0 accepted each budget, and none of them leaves room for gaps between the buffers. */
START_TEST(the_tightest_budgets_of_release_0_1_0_are_enough)
{
    static const struct {
        int m, n, k; /* for LU, k is 0 */
        size_t block, panels, bytes;
    } cases[] = {{12, 12, 1, 5, 2, 712}, {1, 59, 2, 15, 2, 632},  {106, 81, 3, 31, 1, 9224}, {171, 171, 3, 0, 0, 3072},
                 {1, 4, 0, 2, 2, 260},   {12, 12, 0, 3, 2, 1328}, {45, 17, 0, 13, 2, 6212}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const int m = cases[i].m, n = cases[i].n, k = cases[i].k;
        spl_linalg *l = open_dry(
            (spl_linalg_desc){.memory_bytes = cases[i].bytes, .block = cases[i].block, .panels = cases[i].panels});
        assert_ok(k ? spl_dgemm(l, 'N', 'N', m, n, k, 1, NULL, m, NULL, k, 1, NULL, m)
                    : spl_dgetrf(l, m, n, NULL, m, NULL, NULL));
        spl_linalg_destroy(l);
    }
    predicted_us((spl_linalg_desc){.memory_bytes = 2920964}, 2, 600);
}
END_TEST

/* So it accepts whatever budget release 0.1.0 did, which asked for as much and for their alignment. */
START_TEST(gemm_needs_no_more_than_three_tiles)
{
    for (size_t block = 1; block < 20; block += 3)
        for (size_t spare = 0; spare < 800; spare += CASES(104, 400))
            predicted_us((spl_linalg_desc){.memory_bytes = 3 * block * block * 8 + spare, .block = block}, 0,
                         (int64_t)(2 * block + 1));
}
END_TEST

/* Planning takes time for each task. Tiles of 32 would make 32^3 of them, and each is predicted at over 10 us. */
START_TEST(gemm_takes_few_large_tiles_in_a_small_budget)
{
    ck_assert_double_lt(predicted_us((spl_linalg_desc){.memory_bytes = 392000}, 0, 1024), 10.0 * 32 * 32 * 32 / 8);
}
END_TEST

/* Fails each call of the driver in turn, among them those behind the vendor's functions. */
static void survives_failures(const trial *t, int n, int unused, int also_unused)
{
    (void)unused, (void)also_unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, 1), lu = copy_of(t, a), x = copy_of(t, b);
    int *pivots = pivots_for(t, n), info = 0, failures = 0;
    for (int64_t nth = 1; nth == 1 || sim_failed_call(); nth++) {
        for (int j = 0; j < n; j++) {
            set_entry(x, j, 0, entry(b, j, 0));
            for (int i = 0; i < n; i++)
                set_entry(lu, i, j, entry(a, i, j));
        }
        sim_fail_call(NULL, nth, CUDA_ERROR_OUT_OF_MEMORY);
        const spl_status status = OURS(t, gesv, n, 1, AT(lu), pivots, AT(x), &info);
        if (status == SPL_OK) {
            double complex residual = entry(b, 0, 0);
            for (int j = 0; j < n; j++)
                residual -= entry(a, 0, j) * entry(x, j, 0);
            ck_assert_double_eq_tol(cabs(residual), 0, 1e-4);
        } else {
            assert_contains(spl_error(), "gesv: ");
            if (status != SPL_CUDA && status != SPL_TASK_FAILED)
                ck_assert_msg(are_identical(lu, a) && are_identical(x, b), "a refusal changed a matrix: %s",
                              spl_error());
            failures++;
        }
    }
    sim_fail_call(NULL, 0, CUDA_SUCCESS);
    ck_assert_int_gt(failures, 10);
    assert_solves(t, 'N', a, x, b);
}

START_TEST(a_failure_is_reported_and_the_next_call_works)
{
    if (needs_simulator())
        return;
    try_with((spl_linalg_desc){.block = 4}, survives_failures, 10, 0, 0);
    ck_assert_int_eq(sim_count().live.device_bytes, 0);
    ck_assert_int_eq(sim_count().live.pinned_bytes, 0);
}
END_TEST

static void solves(const trial *t, int n, int nrhs, int unused)
{
    (void)unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, nrhs), factor = copy_of(t, a), x = copy_of(t, b);
    int info = -1;
    assert_ok(OURS(t, posv, 'L', n, nrhs, AT(factor), AT(x), &info));
    assert_solves(t, 'N', a, x, b);
    const matrix kept = copy_of(t, x);
    set_entry(factor, 0, 0, -1);
    assert_ok(OURS(t, posv, 'L', n, nrhs, AT(factor), AT(x), &info));
    ck_assert(info == 1 && are_identical(x, kept));
}

START_TEST(measuring_gives_the_same_results_and_reports_the_times)
{
    char *text = NULL;
    size_t length = 0;
    FILE *report = open_memstream(&text, &length);
    try_with((spl_linalg_desc){.block = 16, .report = report, .flags = SPL_LINALG_MEASURE}, solves, 50, 2, 0);
    fclose(report);
    assert_contains(text, "\n  measured ");
    free(text);
}
END_TEST

static void factors(const trial *t, int n, int unused, int also_unused)
{
    (void)unused, (void)also_unused;
    const matrix a = definite_matrix(t, n), b = random_matrix(t, n, 1), factor = copy_of(t, a), x = copy_of(t, b);
    int info = -1;
    void *others = gpu_alloc((size_t)4 << 20);
    assert_ok(OURS(t, potrf, 'L', n, AT(factor), &info));
    gpu_free(others);
    ck_assert_int_eq(LAPACK(t, potrs, 'L', n, 1, AT(factor), AT(x)), 0);
    assert_solves(t, 'N', a, x, b);
}

START_TEST(potrf_makes_do_with_less_than_its_budget_if_the_gpu_has_no_more)
{
    if (needs_simulator())
        return;
    sim_set_memory((size_t)16400 << 10); /* whole pages could leave so small a GPU nothing for cuBLAS's handle */
    try_with((spl_linalg_desc){.memory_bytes = 1 << 30, .block = 64, .panels = SPL_PANELS_CPU}, factors, 1300, 0, 0);
}
END_TEST

static void shares_a_context(spl_context *context, int shift)
{
    enum { SIZE = 24, CALLS = 10 };
    const spl_linalg_desc desc = {.context = context, .block = 5};
    spl_linalg *linalg = NULL;
    assert_ok(spl_linalg_create(&desc, sizeof desc, &linalg));
    for (int i = 0; i < CALLS; i++) {
        /* shift I + 1 1' maps ones to shift + SIZE. */
        double a[SIZE * SIZE], b[SIZE];
        int info = -1;
        for (int j = 0; j < SIZE * SIZE; j++)
            a[j] = j % (SIZE + 1) ? 1 : shift + 1;
        for (int j = 0; j < SIZE; j++)
            b[j] = shift + SIZE;
        assert_ok(i % 2 ? spl_dposv(linalg, 'u', SIZE, 1, a, SIZE, b, SIZE, &info)
                        : spl_dgels(linalg, 't', SIZE, SIZE, 1, a, SIZE, b, SIZE, &info));
        for (int j = 0; j < SIZE; j++)
            ck_assert_double_eq_tol(b[j], 1, 1e-12);
    }
    spl_linalg_destroy(linalg);
}

static void *second_thread(void *context)
{
    shares_a_context(context, 7);
    return NULL;
}

START_TEST(threads_with_a_handle_each_can_share_a_context)
{
    spl_context *context = gpu_context();
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, second_thread, context), 0);
    shares_a_context(context, 3);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    spl_context_destroy(context);
}
END_TEST

SUITE(several_gpus_gain_and_are_never_predicted_slower, a_matrix_that_fits_only_the_gpus_together_stays_on_them,
      predictions_for_the_factorisations_are_within_15_percent_of_recorded_times,
      threads_with_a_handle_each_can_share_a_context, every_routine_plans_without_a_driver_and_overlaps,
      a_small_problem_takes_the_plain_path, panels_go_where_they_are_predicted_to_be_faster,
      every_routine_keeps_to_a_quarter_of_a_matrix, a_larger_budget_never_turns_a_fit_into_a_refusal,
      a_budget_that_would_take_minutes_to_plan_is_refused, the_small_budgets_of_release_0_1_0_are_enough,
      the_tightest_budgets_of_release_0_1_0_are_enough, gemm_needs_no_more_than_three_tiles,
      gemm_takes_few_large_tiles_in_a_small_budget, hopeless_settings_are_refused_before_any_work,
      a_failure_is_reported_and_the_next_call_works, measuring_gives_the_same_results_and_reports_the_times,
      potrf_makes_do_with_less_than_its_budget_if_the_gpu_has_no_more)
