/* What the tests share: matrices of any type, the settings to try them under, and LAPACK's way to judge. */
#ifndef TESTS_LINALG_TRIAL_H
#define TESTS_LINALG_TRIAL_H

#include <lapacke.h>
#include <streamplan/linalg.h>

#include "linalg/number.h"
#include "support/gpu.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    spl_linalg *linalg;
    spli_type type;
    bool pinned;
    int padding;
    char label[96];
} trial;

typedef struct {
    void *at;
    int rows, columns, ld;
    spli_type type;
} matrix;

/* The routine, or LAPACK's, for the trial's type. Those on Q are named without their "or" or "un". */
#define TYPED(t, prefix, real_name, complex_name, ...)                                            \
    SPLI_BY_TYPE((t)->type, prefix##s##real_name(__VA_ARGS__), prefix##d##real_name(__VA_ARGS__), \
                 prefix##c##complex_name(__VA_ARGS__), prefix##z##complex_name(__VA_ARGS__))
#define OURS(t, name, ...) TYPED(t, spl_, name, name, (t)->linalg, __VA_ARGS__)
#define LAPACK(t, name, ...) TYPED(t, LAPACKE_, name, name, LAPACK_COL_MAJOR, __VA_ARGS__)
#define OURS_ON_Q(t, name, ...) TYPED(t, spl_, or ##name, un##name, (t)->linalg, __VA_ARGS__)
#define LAPACK_ON_Q(t, name, ...) TYPED(t, LAPACKE_, or ##name, un##name, LAPACK_COL_MAJOR, __VA_ARGS__)
/* Their letter for the conjugate transpose. */
#define ADJOINT(t) ("TC"[spli_is_complex((t)->type)])
/* For routines with factors: ARGUMENTS is given the macro that converts one to the type. */
#define AS_FLOAT(x) (float)creal(x)
#define AS_COMPLEX_FLOAT(x) (float complex)(x)
#define OURS_WITH_FACTORS(t, name, ARGUMENTS)                                                                          \
    SPLI_BY_TYPE((t)->type, spl_s##name((t)->linalg, ARGUMENTS(AS_FLOAT)), spl_d##name((t)->linalg, ARGUMENTS(creal)), \
                 spl_c##name((t)->linalg, ARGUMENTS(AS_COMPLEX_FLOAT)), spl_z##name((t)->linalg, ARGUMENTS()))
#define AT(m) (m).at, (m).ld

/* Calls `test` with each shape of three numbers, under each setting: all types, pinned and ordinary memory,
 * with and without padding, GPU and CPU panels, and the plain path and small blocks. */
typedef void shaped_test(const trial *t, int m, int n, int k);
void try_shapes(shaped_test *test, const int (*shapes)[3], size_t count);
/* With each shape in a budget of about a third of so many doubles, on GPU and CPU panels, with chosen and given blocks.
 */
void try_beyond_budget(shaped_test *test, int doubles, const int (*shapes)[3], size_t count);
/* With each shape on 2, 3 and 4 GPUs, with and without peer access, in small blocks and on GPU and CPU panels. Those
 * in double precision must spread over several. A real GPU is listed that many times. `memory_bytes` may be 0. */
void try_on_gpus(shaped_test *test, size_t memory_bytes, const int (*shapes)[3], size_t count);
/* Only on a real GPU: one large shape on three, in blocks of 256. */
void try_large_on_gpus(shaped_test *test, int m, int n, int k);
/* Such a context, whose arithmetic is so slow that even small matrices are worth spreading. */
spl_context *slow_context(int gpus, bool has_peers, size_t memory_bytes);
/* With one descriptor, for all types. Here and above, complex doubles get twice the budget. */
void try_with(spl_linalg_desc desc, shaped_test *test, int m, int n, int k);

/* If SIGTERM ends a run on a real GPU, as a time limit does, it prints the trial's label and this. */
void note_progress(const trial *t, const char *detail);

/* A real type takes it without its imaginary part. */
double complex scalar_for(const trial *t, double complex value);

/* Matrices last until their test of one shape returns. Then it fails if their padding was written. */
matrix random_matrix(const trial *t, int rows, int columns);
matrix definite_matrix(const trial *t, int n);
matrix copy_of(const trial *t, matrix m);
int *pivots_for(const trial *t, int count);
double complex entry(matrix m, int row, int column);
void set_entry(matrix m, int row, int column, double complex value);
matrix block_of(matrix m, int row, int column, int rows, int columns);
matrix top_rows(matrix m, int rows);
bool are_identical(matrix a, matrix b);

/* These give complex doubles. `keep` is 'A' for all, 'L' or 'U' for a triangle, or '1' for the lower one with a unit
 * diagonal.
 */
matrix part_of(matrix m, char keep, int rows, int columns);
matrix product(char transa, matrix a, char transb, matrix b);
double norm(matrix m);

/* Asserts that |got - expected| / (scale eps) is under LAPACK's threshold of 30, in the 1-norm. */
void assert_close(const trial *t, const char *what, matrix got, matrix expected, double scale);
/* Asserts the same of the residual of op(A) X = B. */
void assert_solves(const trial *t, char trans, matrix a, matrix x, matrix b);

#endif
