/* Matrices in a graph. An algorithm is written once, for the matrix as it sees it: the upper Cholesky factor and the
 * LQ factors are the lower and the QR factors of a transposed view. Transposing conjugates too, and is written A'. */
#ifndef SPLI_LINALG_MATRIX_H
#define SPLI_LINALG_MATRIX_H

#include "linalg/job.h"

typedef struct {
    spl_region buffer;
    int64_t offset; /* in bytes */
    int64_t ld, element_bytes;
    int64_t rows, columns; /* as seen */
    bool transposed;       /* what is seen is the conjugate transpose of what is stored */
    bool conjugated;       /* and the conjugate of that: BLAS's 'T' has both */
} spli_matrix;

/* Declares the caller's matrices. Those that interleave, as blocks of one larger matrix do, share a buffer.
 * Kept ones that stay on the GPU whole are taken off the job's budget. */
void spli_la_host_matrices(spli_la_job *job, spli_matrix matrices[SPLI_OPERANDS]);
/* Planned memory for a matrix that is seen and stored as `like` is, with its columns aligned. It is on one GPU. */
spli_matrix spli_la_device_matrix(spli_la_job *job, const char *name, spli_matrix like);
/* Likewise, for tasks on any of the job's GPUs. The planner copies it to those that need it. */
spli_matrix spli_la_shared_matrix(spli_la_job *job, const char *name, spli_matrix like);
/* Likewise, but columns that no task uses together may lie apart, and free their memory apart. */
spli_matrix spli_la_divisible_matrix(spli_la_job *job, const char *name, spli_matrix like);
int64_t spli_la_device_ld(spli_matrix like);
double spli_la_device_bytes(spli_matrix like);
/* A buffer with both sides, whose host side is the handle's. */
spl_region spli_la_scratch_buffer(spli_la_job *job, spli_scratch which, const char *name, int64_t bytes);

/* The block that starts at this row and column. It is clipped to the matrix, so SPLI_REST reaches the edge. */
spli_matrix spli_la_block(spli_matrix matrix, int64_t row, int64_t column, int64_t rows, int64_t columns);
#define SPLI_REST INT64_MAX
spli_matrix spli_la_transposed_if(bool transposes, spli_matrix matrix);
spli_matrix spli_la_transposed(spli_matrix matrix);
spli_matrix spli_la_operated(spli_operation op, spli_matrix matrix);
spli_matrix spli_la_as_stored(spli_matrix matrix);
bool spli_la_is_empty(spli_matrix matrix);
spl_region spli_la_region(spli_matrix matrix);

#endif
