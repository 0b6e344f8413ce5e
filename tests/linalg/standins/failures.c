/* Tests that make the vendor's calls and handles fail, which only the stand-ins can. */
#include <cublas_v2.h>

#include "linalg/standins/standins.h"
#include "linalg/trial.h"

static char failed_calls[4096]; /* each name once, between spaces */

static void assert_names_the_failure(void)
{
    const char *symbol = standin_failed_call(), *version = strstr(symbol, "_v2");
    const int length = (int)(version ? (size_t)(version - symbol) : strlen(symbol));
    const char *error = "cudaErrorInvalidValue";
    if (strstr(symbol, "cublas"))
        error = "CUBLAS_STATUS_NOT_INITIALIZED";
    else if (strstr(symbol, "cusolver"))
        error = "CUSOLVER_STATUS_NOT_INITIALIZED";
    char text[128];
    (void)snprintf(text, sizeof text, "%.*s failed with %s (1)", length, symbol, error);
    assert_contains(spl_error(), text);
    ck_assert_msg(!strstr(spl_error(), "callback"), "%s", spl_error());
    (void)snprintf(text, sizeof text, " %.*s ", length, symbol);
    const size_t used = strlen(failed_calls);
    if (!strstr(failed_calls, text))
        (void)snprintf(failed_calls + used, sizeof failed_calls - used, "%s", text);
}

enum { POSV, GESV, GELS, SOLVERS };

/* Solves with (n + 1) I + 1 1', which maps ones to 2 n + 1. gels gets a column of zeros as well, and so transposes. */
static spl_status solve(const trial *t, int solver, matrix a, matrix b, int *pivots)
{
    const int n = a.rows;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= n; j++)
            set_entry(a, i, j, i == j ? n + 2 : j < n);
        set_entry(b, i, 0, 2 * n + 1);
    }
    int info = 0;
    const spl_status status = solver == POSV   ? OURS(t, posv, 'L', n, 1, AT(a), AT(b), &info)
                              : solver == GESV ? OURS(t, gesv, n, 1, AT(a), pivots, AT(b), &info)
                                               : OURS(t, gels, 'N', n, n + 1, 1, AT(a), AT(b), &info);
    for (int i = 0; i < n && status == SPL_OK; i++)
        ck_assert_double_eq_tol(cabs(entry(b, i, 0) - 1), 0, 1e-4);
    return status;
}

/* Each attempt has a new spl_linalg after a reset, so that the calls that make handles and workspaces have their turn.
 */
static void fails_each_call(const trial *given, int n, int block, int solver)
{
    static const spli_type besides_doubles[] = {
        [POSV] = SPLI_COMPLEX_FLOAT, [GESV] = SPLI_FLOAT, [GELS] = SPLI_COMPLEX_DOUBLE};
    if (given->type != SPLI_DOUBLE && given->type != besides_doubles[solver])
        return;
    const matrix a = random_matrix(given, n, n + 1), b = random_matrix(given, n + 1, 1);
    int *pivots = pivots_for(given, n);
    const spl_linalg_desc desc = {.context = gpu_context(), .block = (size_t)block, .double_slowdown = 1};
    trial t = *given;
    for (int64_t nth = 1, has_failed = true; has_failed; nth++) {
        standin_reset_device();
        assert_ok(spl_linalg_create(&desc, sizeof desc, &t.linalg));
        standin_fail_call(nth);
        const spl_status status = solve(&t, solver, a, b, pivots);
        has_failed = standin_failed_call() != NULL;
        ck_assert_int_eq(status, has_failed ? SPL_TASK_FAILED : SPL_OK);
        if (has_failed)
            assert_names_the_failure();
        standin_fail_call(0);
        assert_ok(solve(&t, solver, a, b, pivots));
        spl_linalg_destroy(t.linalg);
    }
    spl_context_destroy(desc.context);
}

/* A small matrix, and then one that needs a larger workspace. */
static void fails_while_growing(const trial *given, int n, int unused, int also_unused)
{
    (void)unused, (void)also_unused;
    if (given->type != SPLI_DOUBLE)
        return;
    const matrix small = random_matrix(given, 1, 2), a = random_matrix(given, n, n + 1);
    const matrix b = random_matrix(given, n + 1, 1);
    trial t = *given;
    for (int64_t nth = 1, has_failed = true; has_failed; nth++) {
        assert_ok(spl_linalg_create(NULL, 0, &t.linalg));
        assert_ok(solve(&t, POSV, small, b, NULL));
        standin_fail_call(nth);
        const spl_status status = solve(&t, POSV, a, b, NULL);
        has_failed = standin_failed_call() != NULL;
        ck_assert_int_eq(status, has_failed ? SPL_TASK_FAILED : SPL_OK);
        if (has_failed)
            assert_names_the_failure();
        standin_fail_call(0);
        spl_linalg_destroy(t.linalg);
    }
}

START_TEST(a_failed_call_of_a_cuda_library_is_named_with_its_error)
{
    for (int solver = 0; solver < SOLVERS; solver++)
        try_with((spl_linalg_desc){0}, fails_each_call, 5, 3, solver);
    try_with((spl_linalg_desc){0}, fails_while_growing, 130, 0, 0);
    ck_assert_int_eq(sim_count().live.device_bytes, 0);

    static const char *const calls[] = {"cublasCreate",
                                        "cublasSetStream",
                                        "cublasSgemm",
                                        "cublasDgemm",
                                        "cublasDgemv",
                                        "cublasDgeam",
                                        "cublasDtrsm",
                                        "cublasDtrmm",
                                        "cusolverDnCreate",
                                        "cusolverDnCreateParams",
                                        "cusolverDnSetStream",
                                        "cusolverDnDlaswp",
                                        "cusolverDnDpotrf_bufferSize",
                                        "cusolverDnDpotrf",
                                        "cusolverDnDgetrf_bufferSize",
                                        "cusolverDnSgetrf",
                                        "cusolverDnDgetrf",
                                        "cusolverDnDgeqrf_bufferSize",
                                        "cusolverDnDgeqrf",
                                        "cusolverDnXlarft_bufferSize",
                                        "cusolverDnXlarft",
                                        "cudaMalloc",
                                        "cudaFree",
                                        "cudaMemsetAsync",
                                        "cudaMemset2DAsync",
                                        "cublasCgemm",
                                        "cusolverDnZgeqrf",
                                        "cudaStreamGetId",
                                        "cudaStreamSynchronize"};
    for (size_t i = 0; i < COUNT(calls); i++) {
        char word[64];
        (void)snprintf(word, sizeof word, " %s ", calls[i]);
        assert_contains(failed_calls, word);
    }
}
END_TEST

START_TEST(a_failed_question_about_the_gpu_is_named_with_its_error)
{
    (void)gpu_driver();
    spl_linalg *linalg = NULL;
    for (int64_t nth = 1; nth <= 3; nth++) {
        standin_fail_call(nth);
        ck_assert_int_eq(spl_linalg_create(NULL, 0, &linalg), SPL_TASK_FAILED);
        assert_names_the_failure();
    }

    /* A matrix that fits the budget, but not the GPU, makes the routine ask how much is free. */
    enum { N = 2048 };
    static double a[N * N];
    int info = 0;
    sim_set_memory(sizeof a / 2);
    assert_ok(spl_linalg_create(&(spl_linalg_desc){.memory_bytes = 1 << 30}, sizeof(spl_linalg_desc), &linalg));
    standin_fail_call(1);
    ck_assert_int_eq(spl_dpotrf(linalg, 'L', N, a, N, &info), SPL_NO_MEMORY);
    assert_names_the_failure();
    assert_contains(spl_error(), "spl_dpotrf: cudaMemGetInfo");
    spl_linalg_destroy(linalg);
}
END_TEST

START_TEST(handles_are_made_once_for_each_cuda_context)
{
    (void)gpu_driver();
    for (int round = 0; round < 4; round++) {
        if (round % 2 == 0)
            standin_reset_device();
        spl_linalg *linalg = NULL;
        double a = 2, c = 0;
        assert_ok(spl_linalg_create(NULL, 0, &linalg));
        const int64_t made = standin_handles_made();
        assert_ok(spl_dgemm(linalg, 'N', 'N', 1, 1, 1, 1, &a, 1, &a, 1, 0, &c, 1));
        ck_assert_double_eq(c, 4);
        ck_assert_int_eq(standin_handles_made() - made, round % 2 == 0);
        spl_linalg_destroy(linalg);
    }
}
END_TEST

static cublasStatus_t square(cublasHandle_t handle, double *x)
{
    const double one = 1;
    return cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x, 1, x, 1, &one, x + 1, 1);
}

/* The tests on several GPUs rest on this. */
START_TEST(the_standins_refuse_what_belongs_to_another_device)
{
    cublasHandle_t handles[2];
    CUstream streams[2];
    double *memory[2];
    (void)gpu_driver();
    for (int device = 0; device < 2; device++) {
        gpu_enter(device);
        ck_assert_int_eq(cublasCreate(&handles[device]), 0);
        assert_cuda(StreamCreateWithPriority(&streams[device], CU_STREAM_NON_BLOCKING, 0));
        ck_assert_int_eq(cublasSetStream(handles[device], streams[device]), 0);
        memory[device] = gpu_alloc(2 * sizeof(double));
        gpu_leave();
    }
    ck_assert_int_ne(cublasSetStream(handles[0], streams[1]), 0);
    ck_assert_int_ne(square(handles[1], memory[0]), 0);
    ck_assert_int_ne(square(handles[0], memory[1]), 0);
    ck_assert_int_eq(square(handles[0], memory[0]), 0);
    for (int device = 0; device < 2; device++) {
        assert_cuda(StreamSynchronize(streams[device]));
        assert_cuda(StreamDestroy(streams[device]));
        gpu_free(memory[device]);
        ck_assert_int_eq(cublasDestroy(handles[device]), 0);
    }
}
END_TEST

SUITE(the_standins_refuse_what_belongs_to_another_device, handles_are_made_once_for_each_cuda_context,
      a_failed_call_of_a_cuda_library_is_named_with_its_error, a_failed_question_about_the_gpu_is_named_with_its_error)
