/* Solves a dense system with libstreamplan-linalg. Without a GPU it prints the plan for a large one instead. */
#include <math.h>
#include <stdlib.h>
#include <streamplan/linalg.h>

enum { N = 8192 };

static spl_status print_plan(void)
{
    const spl_linalg_desc desc = {.report = stdout, .format = SPL_SUMMARY, .flags = SPL_LINALG_DRY_RUN};
    spl_linalg *linalg = NULL;
    spl_status status = spl_linalg_create(&desc, sizeof desc, &linalg);
    if (status == SPL_OK)
        status = spl_dposv(linalg, 'L', N, 1, NULL, N, NULL, N, NULL);
    spl_linalg_destroy(linalg);
    return status;
}

/* Each entry of b is the sum of its row of A, so the solution is all ones. */
static spl_status solve(spl_linalg *linalg, double *a, double *b)
{
    if (!a || !b)
        return spl_set_error(SPL_NO_MEMORY, "out of memory");
    for (int column = 0; column < N; column++)
        for (int row = 0; row < N; row++)
            b[row] += a[(size_t)column * N + (size_t)row] = 1.0 / (1 + abs(row - column));
    int info = 0;
    const spl_status status = spl_dposv(linalg, 'L', N, 1, a, N, b, N, &info);
    if (status != SPL_OK)
        return status;
    double error = 0;
    for (int row = 0; row < N; row++)
        error = fabs(b[row] - 1) <= error ? error : fabs(b[row] - 1);
    printf("%d equations: info %d, largest error %.1e\n", N, info, error);
    return !info && error < 1e-9 ? SPL_OK : spl_set_error(SPL_INVALID, "the solution is wrong");
}

int main(void)
{
    double *a = calloc((size_t)N * N, sizeof *a), *b = calloc(N, sizeof *b);
    spl_linalg *linalg = NULL;
    spl_status status = spl_linalg_create(NULL, 0, &linalg);
    if (status == SPL_OK)
        status = solve(linalg, a, b);
    else if (status == SPL_NO_GPU)
        status = print_plan();
    if (status != SPL_OK)
        fprintf(stderr, "%s\n", spl_error());
    spl_linalg_destroy(linalg);
    free(a);
    free(b);
    return status != SPL_OK;
}
