/* Stand-ins for cuBLAS, cuSOLVER and the CUDA runtime. They put OpenBLAS work on the simulated driver's streams. */
#ifndef TESTS_LINALG_STANDINS_H
#define TESTS_LINALG_STANDINS_H

#include "linalg/number.h"
#include "support/gpu.h"

/* A column-major matrix on the device. */
typedef struct {
    const void *at;
    int rows, columns, ld;
} standin_matrix;

typedef struct standin_call standin_call;
struct standin_call {
    void (*run)(const standin_call *);
    spli_type type;
    spli_operation op_a, op_b;
    bool right, upper, unit;
    double complex alpha, beta;
    standin_matrix a, b, c, work;
    void *vector, *info;
    size_t vector_bytes;
};

/* Both libraries' handles. */
typedef struct {
    CUstream stream;
    unsigned long long context_id; /* each device has its own */
} standin_handle;

/* The nth call from now of any of the three libraries fails, once; 1 is the next, 0 none. One that frees or waits still
 * does so. */
void standin_fail_call(int64_t nth);
const char *standin_failed_call(void); /* the symbol of the call that this failed; NULL if none yet */
bool standin_fails(const char *call);
/* In a stand-in: the status of its work, unless it is the one to fail. */
#define UNLESS_FAILING(status) (standin_fails(__func__) ? STANDIN_FAILURE : (unsigned)(status))
/* CUBLAS_STATUS_NOT_INITIALIZED, CUSOLVER_STATUS_NOT_INITIALIZED and cudaErrorInvalidValue */
#define STANDIN_FAILURE 1U

/* For the handles, as cudaDeviceReset(): those made so far stop working. */
void standin_reset_device(void);
int64_t standin_handles_made(void);

/* These give 0, or a status that both libraries use for a failure. */
unsigned standin_create(void *handle);
unsigned standin_destroy(void *handle);
unsigned standin_set_stream(void *handle, CUstream stream);
/* Refuses what the vendor refuses, and a handle or memory that is not the current device's, even with peer access.
 * The work checks that the GPU reaches its memory, and spoils its workspace. */
unsigned standin_enqueue(void *handle, standin_call call);

double complex standin_get(const standin_call *call, standin_matrix m, int row, int column);
void standin_set(const standin_call *call, standin_matrix m, int row, int column, double complex value);

/* For a real type, an infinity must not meet the zero of an imaginary part. */
double complex standin_times(const standin_call *call, double complex x, double complex y);

/* cuSOLVER's factorisations, with what they make of a NaN. */
void standin_getrf(const standin_call *call);
void standin_geqrf(const standin_call *call);

#define FOR_ALL_TYPES(DEFINE)      \
    DEFINE(S, float, SPLI_FLOAT)   \
    DEFINE(D, double, SPLI_DOUBLE) \
    DEFINE(C, cuComplex, SPLI_COMPLEX_FLOAT) DEFINE(Z, cuDoubleComplex, SPLI_COMPLEX_DOUBLE)
#define STORED(matrix) (void *)(matrix).at, (matrix).ld

#endif
