/* Stand-ins for cuBLAS, cuSOLVER and the CUDA runtime. They put OpenBLAS work on the simulated driver's streams. */
#ifndef TESTS_LINALG_STANDINS_H
#define TESTS_LINALG_STANDINS_H

#include "support/gpu.h"

/* A column-major matrix on the device. */
typedef struct {
    const void *at;
    int rows, columns, ld;
} standin_matrix;

typedef struct standin_call standin_call;
struct standin_call {
    void (*run)(const standin_call *);
    bool single, right, upper, unit, transpose_a, transpose_b;
    double alpha, beta;
    standin_matrix a, b, c, work;
    void *vector, *info;
};

/* Both libraries' handles. */
typedef struct {
    CUstream stream;
} standin_handle;

/* These give 0, or a status that both libraries use for a failure. */
unsigned standin_create(void *handle);
unsigned standin_destroy(void *handle);
unsigned standin_set_stream(void *handle, CUstream stream);
/* Refuses what the vendor refuses. The work checks that the GPU reaches its memory, and spoils its workspace. */
unsigned standin_enqueue(void *handle, standin_call call);

#define AT(matrix) (void *)(matrix).at, (matrix).ld

#endif
