/* The tasks that the algorithms are made of, on matrices as they are seen, with their predicted costs.
 * One on an empty matrix declares nothing. */
#ifndef SPLI_LINALG_TASKS_H
#define SPLI_LINALG_TASKS_H

#include "linalg/matrix.h"

/* Look-ahead: bulk tasks run one after another, and urgent ones beside them on streams of higher priority. */
typedef enum { SPLI_BULK, SPLI_URGENT } spli_role;

typedef enum { SPLI_LOWER, SPLI_UNIT_LOWER, SPLI_UPPER, SPLI_UNIT_UPPER } spli_triangle;

static inline bool spli_is_upper(spli_triangle triangle)
{
    return triangle == SPLI_UPPER || triangle == SPLI_UNIT_UPPER;
}

/* `flops` counts operations on entries, whether real or complex. */
double spli_la_arithmetic_us(const spli_la_job *job, double flops);
double spli_la_upload_us(const spli_la_job *job, double bytes);

/* If only one end is a transposed view, the GPU transposes on the way. */
void spli_la_upload(spli_la_job *job, spli_matrix to, spli_matrix from);
spl_task spli_la_download(spli_la_job *job, spli_matrix to, spli_matrix from);

/* C = alpha A B + beta C */
void spli_la_multiply(spli_la_job *job, spli_role role, double complex alpha, spli_matrix a, spli_matrix b,
                      double complex beta, spli_matrix c);
/* C = alpha A A' + beta C, with the job's alpha and in its triangle. Unless it is Hermitian, A' is not conjugated. */
void spli_la_update_triangle(spli_la_job *job, spli_matrix a, double complex beta, spli_matrix c);
/* C = alpha A + beta C */
void spli_la_accumulate(spli_la_job *job, double complex alpha, spli_matrix a, double complex beta, spli_matrix c);
/* Gives each column an element in pinned memory. Unless that is a NaN or an infinity, all of the column is finite, and
 * under 2^-36 of the largest number. */
spl_task spli_la_screen_columns(spli_la_job *job, spli_matrix a, void *results);
/* Replaces B by the X of T X = B, or of T X = alpha B. */
void spli_la_solve(spli_la_job *job, spli_role role, spli_matrix t, spli_triangle triangle, spli_matrix b);
void spli_la_solve_scaled(spli_la_job *job, spli_role role, double complex alpha, spli_matrix t, spli_triangle triangle,
                          spli_matrix b);
/* Pivots count from 1 at the first row of A. */
void spli_la_swap_rows(spli_la_job *job, spli_matrix a, spl_region pivots);
void spli_la_swap_rows_on_host(spli_la_job *job, spli_matrix a, spl_region pivots);
bool spli_la_gpu_swaps_faster(int64_t columns);
/* The T with which the reflectors in V multiply to Q = I - V T V'. */
spli_matrix spli_la_join_reflectors(spli_la_job *job, spli_matrix v, spl_region tau);
/* C = Q C, or Q' C for a transposed view of T. If V has fewer rows than C, it meets the last ones. */
void spli_la_reflect(spli_la_job *job, spli_role role, spli_matrix v, spli_matrix t, spli_matrix c);

/* A panel, on the host if the job has CPU panels, else on the device. So are its other regions. */
void spli_la_cholesky_panel(spli_la_job *job, spli_matrix a, spl_region info);
spl_task spli_la_lu_panel(spli_la_job *job, spli_matrix a, spl_region pivots, spl_region info);
void spli_la_qr_panel(spli_la_job *job, spli_matrix a, spl_region tau);
/* On the host: copies the lower triangle alone. */
void spli_la_copy_triangle(spli_la_job *job, spli_matrix to, spli_matrix from);

#endif
