/** @file
 * Dense linear algebra on matrices in host memory, with the transfers hidden behind the arithmetic.
 * It is a library of its own: link what `pkg-config --libs streamplan-linalg` gives. */
#ifndef STREAMPLAN_LINALG_H
#define STREAMPLAN_LINALG_H

#include <streamplan/streamplan.h>

#ifdef __cplusplus
#include <complex>
typedef std::complex<float> spl_complex_float;
typedef std::complex<double> spl_complex_double;
#else
/** The entries of the routines `spl_c...`. In C++ it is `std::complex<float>`. */
typedef float _Complex spl_complex_float;
/** The entries of the routines `spl_z...`. In C++ it is `std::complex<double>`. */
typedef double _Complex spl_complex_double;
#endif

SPL_BEGIN_C

/** @defgroup spl_linalg Linear algebra
 * The routines take the arguments of their namesakes in BLAS and LAPACK, without the workspaces, and give the same
 * results. Matrices are column-major, in host memory, pinned or not. Letters may be of either case. Each size lies
 * from 0 to 2^31 - 1. Neither the padding of a matrix nor its other triangle is written. Matrices may be blocks
 * of one larger matrix, but one that is written must share no entry with another argument. They may be larger than the
 * budget.
 *
 * Each routine has four forms: `spl_s...` for floats, `spl_d...` for doubles, and `spl_c...` and `spl_z...` for their
 * complex numbers. A' is the conjugate transpose of A. op(A) is A for 'N', its transpose for 'T', and A' for 'C'.
 *
 * A routine starts after the work of the legacy default stream, and blocks until its results are in host memory.
 * It returns:
 * - ::SPL_OK, also for a singular or indefinite matrix. Then `*info` is positive, as in LAPACK, and the right-hand
 *   sides are as they were.
 * - ::SPL_INVALID for a bad argument, which spl_error() names. `*info` is minus its position in LAPACK's routine.
 * - ::SPL_NO_MEMORY if the budget is too small for a few columns or tiles, or ::SPL_LIMIT if it would take too many
 * tasks. As after a bad argument, no matrix has changed.
 * - ::SPL_CUDA or ::SPL_TASK_FAILED if the run fails once it has begun, even for want of memory. The outputs are then
 *   undefined. If cuBLAS, cuSOLVER or the CUDA runtime failed, spl_error() names the call and its error.
 *
 * A NaN or an infinity, in an entry that is read or from overflow, is no error. It shows in the results, or in `*info`.
 * @{ */

/** Settings, vendor handles and workspaces. One thread at a time may use it. */
typedef struct spl_linalg spl_linalg;

/** Values of spl_linalg_desc::panels. */
enum spl_panels {
    SPL_PANELS_BEST = 0, /**< Where the whole routine is predicted to end sooner. */
    SPL_PANELS_GPU = 1,  /**< By cuSOLVER. */
    SPL_PANELS_CPU = 2   /**< By LAPACK, as host tasks, at the price of more transfers. */
};

/** Flags for spl_linalg_desc::flags. */
enum spl_linalg_flags {
    /** Routines only plan, as for pinned memory, and need no GPU. They touch no array, so those may be NULL. */
    SPL_LINALG_DRY_RUN = 1,
    /** Routines run through spl_measure(): the report has measured times, and the context learns the costs. */
    SPL_LINALG_MEASURE = 2
};

/** Describes an ::spl_linalg. What its pointers point to must outlive that. */
typedef struct spl_linalg_desc {
    spl_context *context SPL_DEFAULT; /**< Its GPUs do the work. Default: one of its own, on device 0. */
    /** Without `context`, the machine to plan for. Default: the GPU's, or in a dry run the default built-in. */
    const spl_machine *machine SPL_DEFAULT;
    /** The most device memory for matrices; cuBLAS and cuSOLVER take some more. Default: what the GPU has free. */
    spl_count memory_bytes SPL_DEFAULT;
    spl_count block SPL_DEFAULT;  /**< The width of a panel, or the side of a tile. Default: chosen. */
    spl_count panels SPL_DEFAULT; /**< An ::spl_panels: where panels are factored. */
    spl_count order SPL_DEFAULT;  /**< An ::spl_order. */
    /** For predictions: how many times slower the GPU multiplies doubles than floats. Default: asked of the GPU, or 1
     * in a dry run. */
    spl_real double_slowdown SPL_DEFAULT;
    spl_real cpu_gflops SPL_DEFAULT; /**< For predictions: LAPACK's rate on a panel of doubles. Default: 30. */
    /** Where each routine prints its plan. A failed write fails no routine: ask `ferror()`. Default: nowhere. */
    FILE *report SPL_DEFAULT;
    spl_count format SPL_DEFAULT; /**< The ::spl_format of that report. */
    uint64_t flags SPL_DEFAULT;   /**< Of ::spl_linalg_flags. */
    /** The most [GPUs](@ref spl_gpus) to use, as in spl_options::gpus. Each has `memory_bytes`. Default: all of the
     * context's, or in a dry run the machine's. */
    spl_count gpus SPL_DEFAULT;
} spl_linalg_desc;

/** Makes what the routines need. Keep it for many calls: the first ones load kernels and allocate memory.
 * @param desc         NULL for the defaults.
 * @param desc_size    `sizeof *desc`.
 * @param[out] linalg  Yours, to free with spl_linalg_destroy().
 * @return ::SPL_OK; ::SPL_INVALID; or as spl_context_create(). */
spl_status spl_linalg_create(const spl_linalg_desc *desc, size_t desc_size, spl_linalg **linalg);

/** Frees @p linalg, which may be NULL. It may wait for the GPU. The handles of cuBLAS and cuSOLVER stay, for the next
 * ::spl_linalg, since destroying them would spoil the stream captures of other threads. */
void spl_linalg_destroy(spl_linalg *linalg);

/** In a dry run, the plan of the last routine, which lasts until the next. NULL if that failed or had nothing for the
 * GPU to do, and outside a dry run. */
const spl_plan *spl_linalg_plan(const spl_linalg *linalg);

/** Lets the matrices within the @p bytes bytes at @p memory stay on the GPU. The first routine that only reads one
 * uploads it, and later ones find it there, as far as the budget allows. A routine that writes any of the memory leaves
 * its results on the host as always, and the next reader uploads anew. If you write it, call spl_linalg_changed().
 * It must live until spl_linalg_release() or spl_linalg_destroy().
 * @return ::SPL_OK; ::SPL_INVALID, also in a dry run, or if some of the memory is kept already; ::SPL_NO_MEMORY. */
spl_status spl_linalg_keep(spl_linalg *linalg, const void *memory, size_t bytes);

/** Says that you have written to the kept memory that starts at @p memory, so that the GPU's copy is stale.
 * @return ::SPL_OK; ::SPL_INVALID. */
spl_status spl_linalg_changed(spl_linalg *linalg, const void *memory);

/** Ends spl_linalg_keep() for the memory that starts at @p memory, and frees the GPU's copy.
 * @return ::SPL_OK; ::SPL_INVALID. */
spl_status spl_linalg_release(spl_linalg *linalg, const void *memory);

/** C = alpha op(A) op(B) + beta C. C is m by n. With beta = 0 it is not read, nor are A and B with alpha = 0. */
spl_status spl_dgemm(spl_linalg *linalg, char transa, char transb, int64_t m, int64_t n, int64_t k, double alpha,
                     const double *a, int64_t lda, const double *b, int64_t ldb, double beta, double *c, int64_t ldc);

/** C = alpha A A^T + beta C for 'N', or alpha A^T A + beta C for 'T', in the triangle of C that @p uplo names. C is
 * n by n, and k is A's other size. A^T is not conjugated, and only real matrices may have 'C' for 'T'. */
spl_status spl_dsyrk(spl_linalg *linalg, char uplo, char trans, int64_t n, int64_t k, double alpha, const double *a,
                     int64_t lda, double beta, double *c, int64_t ldc);

/** As spl_zsyrk(), with A' for A^T and 'C' for 'T'. The imaginary parts of C's diagonal are taken as 0, and set to 0.
 */
spl_status spl_zherk(spl_linalg *linalg, char uplo, char trans, int64_t n, int64_t k, double alpha,
                     const spl_complex_double *a, int64_t lda, double beta, spl_complex_double *c, int64_t ldc);

/** Replaces the m by n matrix B by the X of op(A) X = alpha B for the side 'L', or of X op(A) = alpha B for 'R'.
 * A is the triangle that @p uplo names. With a @p diag of 'U' its diagonal is taken as ones. With 'N' it is read, and
 * if it is not finite, all of X is NaN. With alpha = 0, X is 0 and nothing is read. */
spl_status spl_dtrsm(spl_linalg *linalg, char side, char uplo, char transa, char diag, int64_t m, int64_t n,
                     double alpha, const double *a, int64_t lda, double *b, int64_t ldb);

/** Cholesky: A = L L' in the lower triangle for 'L', or U' U in the upper one for 'U'.
 * `*info` = i > 0 says that the leading minor of order i is not positive definite. The triangle then holds the factor
 * of the minor before that, and the rest of it is undefined. A minor that holds a NaN or an infinity is not positive
 * definite. */
spl_status spl_dpotrf(spl_linalg *linalg, char uplo, int64_t n, double *a, int64_t lda, int *info);

/** LU with partial pivoting: A = P L U. @p ipiv gets min(m, n) rows, counted from 1. `*info` = i > 0 says that
 * U(i, i) is exactly zero; the factors are complete all the same. From a column with a NaN or an infinity on, the
 * factors are not finite, or of no use. */
spl_status spl_dgetrf(spl_linalg *linalg, int64_t m, int64_t n, double *a, int64_t lda, int *ipiv, int *info);

/** QR: R is left in the upper triangle, and Q as min(m, n) Householder reflectors below it and in @p tau. */
spl_status spl_dgeqrf(spl_linalg *linalg, int64_t m, int64_t n, double *a, int64_t lda, double *tau, int *info);

/** Replaces B by the X of A X = B, from the factor that spl_dpotrf() left in @p a. */
spl_status spl_dpotrs(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, const double *a, int64_t lda, double *b,
                      int64_t ldb, int *info);

/** Replaces B by the X of op(A) X = B, from the factors and pivots of spl_dgetrf(). A pivot that does not lie from 1
 * to n is a bad argument. */
spl_status spl_dgetrs(spl_linalg *linalg, char trans, int64_t n, int64_t nrhs, const double *a, int64_t lda,
                      const int *ipiv, double *b, int64_t ldb, int *info);

/** Replaces the m by n matrix C by op(Q) C for the side 'L', or by C op(Q) for 'R'. Q is the product of the first k
 * reflectors that spl_dgeqrf() left in @p a and @p tau. @p trans is 'N' or 'T', or for complex numbers 'N' or 'C'. */
spl_status spl_dormqr(spl_linalg *linalg, char side, char trans, int64_t m, int64_t n, int64_t k, const double *a,
                      int64_t lda, const double *tau, double *c, int64_t ldc, int *info);

/** Replaces the m by n matrix A by the first n columns of Q, the product of the first k reflectors that spl_dgeqrf()
 * left in @p a and @p tau. It needs m >= n >= k. */
spl_status spl_dorgqr(spl_linalg *linalg, int64_t m, int64_t n, int64_t k, double *a, int64_t lda, const double *tau,
                      int *info);

/** Factors A as spl_dpotrf() does, and replaces B by the X of A X = B. */
spl_status spl_dposv(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, double *a, int64_t lda, double *b,
                     int64_t ldb, int *info);

/** Factors A as spl_dgetrf() does, and replaces B by the X of A X = B. If A is not finite, and `*info` is 0, all of X
 * is NaN. */
spl_status spl_dgesv(spl_linalg *linalg, int64_t n, int64_t nrhs, double *a, int64_t lda, int *ipiv, double *b,
                     int64_t ldb, int *info);

/** Solves op(A) X = B, for an m by n matrix of full rank: by least squares, or for the least norm. @p trans is 'N' or
 * 'T', or for complex numbers 'N' or 'C'. B has room for max(m, n) rows, and X replaces its first ones. A gets its QR
 * factors, or for m < n its LQ factors. `*info` = i > 0 says that entry i of the triangular factor's diagonal is
 * exactly zero. Like LAPACK, this rescales an A or a B that is close to overflow or underflow, gives X = 0 for A = 0,
 * and does not factor A if nrhs = 0. */
spl_status spl_dgels(spl_linalg *linalg, char trans, int64_t m, int64_t n, int64_t nrhs, double *a, int64_t lda,
                     double *b, int64_t ldb, int *info);

/** spl_dgemm() for floats. */
spl_status spl_sgemm(spl_linalg *linalg, char transa, char transb, int64_t m, int64_t n, int64_t k, float alpha,
                     const float *a, int64_t lda, const float *b, int64_t ldb, float beta, float *c, int64_t ldc);

/** spl_dsyrk() for floats. */
spl_status spl_ssyrk(spl_linalg *linalg, char uplo, char trans, int64_t n, int64_t k, float alpha, const float *a,
                     int64_t lda, float beta, float *c, int64_t ldc);

/** spl_dtrsm() for floats. */
spl_status spl_strsm(spl_linalg *linalg, char side, char uplo, char transa, char diag, int64_t m, int64_t n,
                     float alpha, const float *a, int64_t lda, float *b, int64_t ldb);

/** spl_dpotrf() for floats. */
spl_status spl_spotrf(spl_linalg *linalg, char uplo, int64_t n, float *a, int64_t lda, int *info);

/** spl_dgetrf() for floats. */
spl_status spl_sgetrf(spl_linalg *linalg, int64_t m, int64_t n, float *a, int64_t lda, int *ipiv, int *info);

/** spl_dgeqrf() for floats. */
spl_status spl_sgeqrf(spl_linalg *linalg, int64_t m, int64_t n, float *a, int64_t lda, float *tau, int *info);

/** spl_dpotrs() for floats. */
spl_status spl_spotrs(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, const float *a, int64_t lda, float *b,
                      int64_t ldb, int *info);

/** spl_dgetrs() for floats. */
spl_status spl_sgetrs(spl_linalg *linalg, char trans, int64_t n, int64_t nrhs, const float *a, int64_t lda,
                      const int *ipiv, float *b, int64_t ldb, int *info);

/** spl_dormqr() for floats. */
spl_status spl_sormqr(spl_linalg *linalg, char side, char trans, int64_t m, int64_t n, int64_t k, const float *a,
                      int64_t lda, const float *tau, float *c, int64_t ldc, int *info);

/** spl_dorgqr() for floats. */
spl_status spl_sorgqr(spl_linalg *linalg, int64_t m, int64_t n, int64_t k, float *a, int64_t lda, const float *tau,
                      int *info);

/** spl_dposv() for floats. */
spl_status spl_sposv(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, float *a, int64_t lda, float *b,
                     int64_t ldb, int *info);

/** spl_dgesv() for floats. */
spl_status spl_sgesv(spl_linalg *linalg, int64_t n, int64_t nrhs, float *a, int64_t lda, int *ipiv, float *b,
                     int64_t ldb, int *info);

/** spl_dgels() for floats. */
spl_status spl_sgels(spl_linalg *linalg, char trans, int64_t m, int64_t n, int64_t nrhs, float *a, int64_t lda,
                     float *b, int64_t ldb, int *info);

/** spl_dgemm() for complex floats. */
spl_status spl_cgemm(spl_linalg *linalg, char transa, char transb, int64_t m, int64_t n, int64_t k,
                     spl_complex_float alpha, const spl_complex_float *a, int64_t lda, const spl_complex_float *b,
                     int64_t ldb, spl_complex_float beta, spl_complex_float *c, int64_t ldc);

/** spl_dsyrk() for complex floats. */
spl_status spl_csyrk(spl_linalg *linalg, char uplo, char trans, int64_t n, int64_t k, spl_complex_float alpha,
                     const spl_complex_float *a, int64_t lda, spl_complex_float beta, spl_complex_float *c,
                     int64_t ldc);

/** spl_zherk() for complex floats. */
spl_status spl_cherk(spl_linalg *linalg, char uplo, char trans, int64_t n, int64_t k, float alpha,
                     const spl_complex_float *a, int64_t lda, float beta, spl_complex_float *c, int64_t ldc);

/** spl_dtrsm() for complex floats. */
spl_status spl_ctrsm(spl_linalg *linalg, char side, char uplo, char transa, char diag, int64_t m, int64_t n,
                     spl_complex_float alpha, const spl_complex_float *a, int64_t lda, spl_complex_float *b,
                     int64_t ldb);

/** spl_dpotrf() for complex floats. */
spl_status spl_cpotrf(spl_linalg *linalg, char uplo, int64_t n, spl_complex_float *a, int64_t lda, int *info);

/** spl_dgetrf() for complex floats. */
spl_status spl_cgetrf(spl_linalg *linalg, int64_t m, int64_t n, spl_complex_float *a, int64_t lda, int *ipiv,
                      int *info);

/** spl_dgeqrf() for complex floats. */
spl_status spl_cgeqrf(spl_linalg *linalg, int64_t m, int64_t n, spl_complex_float *a, int64_t lda,
                      spl_complex_float *tau, int *info);

/** spl_dpotrs() for complex floats. */
spl_status spl_cpotrs(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, const spl_complex_float *a, int64_t lda,
                      spl_complex_float *b, int64_t ldb, int *info);

/** spl_dgetrs() for complex floats. */
spl_status spl_cgetrs(spl_linalg *linalg, char trans, int64_t n, int64_t nrhs, const spl_complex_float *a, int64_t lda,
                      const int *ipiv, spl_complex_float *b, int64_t ldb, int *info);

/** spl_dormqr() for complex floats. */
spl_status spl_cunmqr(spl_linalg *linalg, char side, char trans, int64_t m, int64_t n, int64_t k,
                      const spl_complex_float *a, int64_t lda, const spl_complex_float *tau, spl_complex_float *c,
                      int64_t ldc, int *info);

/** spl_dorgqr() for complex floats. */
spl_status spl_cungqr(spl_linalg *linalg, int64_t m, int64_t n, int64_t k, spl_complex_float *a, int64_t lda,
                      const spl_complex_float *tau, int *info);

/** spl_dposv() for complex floats. */
spl_status spl_cposv(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, spl_complex_float *a, int64_t lda,
                     spl_complex_float *b, int64_t ldb, int *info);

/** spl_dgesv() for complex floats. */
spl_status spl_cgesv(spl_linalg *linalg, int64_t n, int64_t nrhs, spl_complex_float *a, int64_t lda, int *ipiv,
                     spl_complex_float *b, int64_t ldb, int *info);

/** spl_dgels() for complex floats. */
spl_status spl_cgels(spl_linalg *linalg, char trans, int64_t m, int64_t n, int64_t nrhs, spl_complex_float *a,
                     int64_t lda, spl_complex_float *b, int64_t ldb, int *info);

/** spl_dgemm() for complex doubles. */
spl_status spl_zgemm(spl_linalg *linalg, char transa, char transb, int64_t m, int64_t n, int64_t k,
                     spl_complex_double alpha, const spl_complex_double *a, int64_t lda, const spl_complex_double *b,
                     int64_t ldb, spl_complex_double beta, spl_complex_double *c, int64_t ldc);

/** spl_dsyrk() for complex doubles. */
spl_status spl_zsyrk(spl_linalg *linalg, char uplo, char trans, int64_t n, int64_t k, spl_complex_double alpha,
                     const spl_complex_double *a, int64_t lda, spl_complex_double beta, spl_complex_double *c,
                     int64_t ldc);

/** spl_dtrsm() for complex doubles. */
spl_status spl_ztrsm(spl_linalg *linalg, char side, char uplo, char transa, char diag, int64_t m, int64_t n,
                     spl_complex_double alpha, const spl_complex_double *a, int64_t lda, spl_complex_double *b,
                     int64_t ldb);

/** spl_dpotrf() for complex doubles. */
spl_status spl_zpotrf(spl_linalg *linalg, char uplo, int64_t n, spl_complex_double *a, int64_t lda, int *info);

/** spl_dgetrf() for complex doubles. */
spl_status spl_zgetrf(spl_linalg *linalg, int64_t m, int64_t n, spl_complex_double *a, int64_t lda, int *ipiv,
                      int *info);

/** spl_dgeqrf() for complex doubles. */
spl_status spl_zgeqrf(spl_linalg *linalg, int64_t m, int64_t n, spl_complex_double *a, int64_t lda,
                      spl_complex_double *tau, int *info);

/** spl_dpotrs() for complex doubles. */
spl_status spl_zpotrs(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, const spl_complex_double *a, int64_t lda,
                      spl_complex_double *b, int64_t ldb, int *info);

/** spl_dgetrs() for complex doubles. */
spl_status spl_zgetrs(spl_linalg *linalg, char trans, int64_t n, int64_t nrhs, const spl_complex_double *a, int64_t lda,
                      const int *ipiv, spl_complex_double *b, int64_t ldb, int *info);

/** spl_dormqr() for complex doubles. */
spl_status spl_zunmqr(spl_linalg *linalg, char side, char trans, int64_t m, int64_t n, int64_t k,
                      const spl_complex_double *a, int64_t lda, const spl_complex_double *tau, spl_complex_double *c,
                      int64_t ldc, int *info);

/** spl_dorgqr() for complex doubles. */
spl_status spl_zungqr(spl_linalg *linalg, int64_t m, int64_t n, int64_t k, spl_complex_double *a, int64_t lda,
                      const spl_complex_double *tau, int *info);

/** spl_dposv() for complex doubles. */
spl_status spl_zposv(spl_linalg *linalg, char uplo, int64_t n, int64_t nrhs, spl_complex_double *a, int64_t lda,
                     spl_complex_double *b, int64_t ldb, int *info);

/** spl_dgesv() for complex doubles. */
spl_status spl_zgesv(spl_linalg *linalg, int64_t n, int64_t nrhs, spl_complex_double *a, int64_t lda, int *ipiv,
                     spl_complex_double *b, int64_t ldb, int *info);

/** spl_dgels() for complex doubles. */
spl_status spl_zgels(spl_linalg *linalg, char trans, int64_t m, int64_t n, int64_t nrhs, spl_complex_double *a,
                     int64_t lda, spl_complex_double *b, int64_t ldb, int *info);
/** @} */

SPL_END_C

#endif
