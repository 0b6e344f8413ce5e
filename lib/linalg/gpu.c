/* Calls, by cuBLAS and cuSOLVER. One thread at a time issues a run's calls, so the lanes need no lock. */
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "linalg/handle_pool.h"
#include "linalg/vendor.h"

enum { MEMORY_GRAIN = 1 << 22, INFO_BYTES = 256, WEIGHT_BYTE = 0x52, FIRST_WITH_DOUBLE_TENSOR_CORES = 8 };

/* Device memory that grows on demand. */
typedef struct {
    char *at;
    size_t bytes;
} memory;

typedef struct {
    spli_handles *handles;
    memory workspace; /* it starts with room for an info that nobody reads */
    memory weights;
    int64_t gpu;
} lane;

struct spli_lanes {
    bool are_open;
    int64_t count;
    lane at[]; /* the last ones are for panels, one for each GPU */
};

/* One call under way. The macros below expect it as `c`. */
typedef struct {
    spli_failure *failure;
    lane *lane;
    const spli_shape *shape;
    int ld[3];
} call;

/* Room for a number of any type. */
typedef union {
    float s;
    double d;
    float complex c;
    double complex z;
    cuDoubleComplex for_alignment;
} number;

/* The type of a status says whose it is. _Generic does not evaluate it, so the function is called once. */
#define LIBRARY_OF(status) \
    _Generic(status, cudaError_t : SPLI_RUNTIME, cublasStatus_t : SPLI_CUBLAS, cusolverStatus_t : SPLI_CUSOLVER)
#define TRY(function, ...) \
    spli_la_succeeded(c.failure, LIBRARY_OF(function(__VA_ARGS__)), #function, (int)function(__VA_ARGS__))
#define TYPED(library, name, ...)                                                                       \
    SPLI_BY_TYPE(c.shape->type, TRY(library##S##name, __VA_ARGS__), TRY(library##D##name, __VA_ARGS__), \
                 TRY(library##C##name, __VA_ARGS__), TRY(library##Z##name, __VA_ARGS__))
#define BLAS(name, ...) TYPED(cublas, name, c.lane->handles->blas, __VA_ARGS__)
#define SOLVER(name, ...) TYPED(cusolverDn, name, c.lane->handles->solver, __VA_ARGS__)
#define SCALAR(value) store(c, &(number){0}, value)

spli_lanes *spli_la_lanes_create(int64_t count)
{
    spli_lanes *lanes = calloc(1, sizeof *lanes + (size_t)(count + SPLI_LA_MOST_GPUS) * sizeof(lane));
    if (lanes)
        lanes->count = count + SPLI_LA_MOST_GPUS;
    return lanes;
}

bool spli_la_lanes_are_open(const spli_lanes *lanes)
{
    return lanes && lanes->are_open;
}

/* After a fault this runs outside any task, in the caller's capture mode, where freeing would spoil the capture of
 * another thread. */
int spli_la_lanes_close(const spl_frame *frame)
{
    spli_lanes *lanes = ((spl_linalg *)frame->user)->lanes;
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    const bool is_relaxed = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;
    for (lane *l = lanes->at; l < lanes->at + lanes->count; l++) {
        if (l->gpu != frame->gpu)
            continue;
        if (l->handles)
            spli_la_return_handles(l->handles);
        if (l->workspace.at)
            (void)cudaFree(l->workspace.at);
        if (l->weights.at)
            (void)cudaFree(l->weights.at);
        *l = (lane){0};
    }
    if (is_relaxed)
        (void)cudaThreadExchangeStreamCaptureMode(&mode);
    return 0;
}

int spli_la_ask_slowdown(const spl_frame *frame)
{
    spl_linalg *linalg = frame->user;
    const call c = {.failure = &linalg->failure};
    int device = 0, ratio = 0, major = 0;
    if (!(TRY(cudaGetDevice, &device) &&
          TRY(cudaDeviceGetAttribute, &ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, device) &&
          TRY(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, device)))
        return 1;
    /* The attribute leaves out the tensor cores, on which such cards multiply doubles as fast as floats. */
    const int slowdown = ratio <= 2 && major >= FIRST_WITH_DOUBLE_TENSOR_CORES ? 1 : ratio;
    linalg->desc.double_slowdown = fmax(linalg->desc.double_slowdown, slowdown);
    return 0;
}

int spli_la_ask_free_bytes(const spl_frame *frame)
{
    spl_linalg *linalg = frame->user;
    const call c = {.failure = &linalg->failure};
    size_t total_bytes = 0;
    linalg->gpus[frame->gpu].device = (int)frame->device;
    return !TRY(cudaMemGetInfo, &linalg->gpus[frame->gpu].free_bytes, &total_bytes);
}

static call begin_in(const spl_frame *frame, int64_t index)
{
    spl_linalg *linalg = frame->user;
    const spli_shape *s = frame->args[0];
    linalg->lanes->are_open = true;
    linalg->lanes->at[index].gpu = frame->gpu;
    return (call){&linalg->failure, &linalg->lanes->at[index], s, {spli_ld(s, 0), spli_ld(s, 1), spli_ld(s, 2)}};
}

static call begin(const spl_frame *frame)
{
    return begin_in(frame, frame->stream_index);
}

/* Each panel depends on the one before, so those of a GPU share a handle and a workspace, on any stream. */
static call begin_panel(const spl_frame *frame)
{
    return begin_in(frame, ((spl_linalg *)frame->user)->lanes->count - 1 - frame->gpu);
}

static bool is_allocated(call c, const void *at)
{
    (void)spli_la_succeeded(c.failure, SPLI_MALLOC, "malloc", at ? 0 : ENOMEM);
    return at != NULL;
}

/* The runtime has no name for a context. Each has a legacy stream of its own, whose id is never used again. */
static bool borrow_handles(call c)
{
    unsigned long long id = 0;
    return c.lane->handles || (TRY(cudaStreamGetId, cudaStreamLegacy, &id) &&
                               is_allocated(c, c.lane->handles = spli_la_borrow_handles(id)));
}

static bool open_blas(call c, spl_stream stream)
{
    if (!borrow_handles(c))
        return false;
    cublasHandle_t blas = c.lane->handles->blas;
    if (!blas && !TRY(cublasCreate, &blas))
        return false;
    c.lane->handles->blas = blas;
    return TRY(cublasSetStream, blas, stream);
}

static bool open_solver(call c, spl_stream stream)
{
    if (!borrow_handles(c))
        return false;
    spli_handles *handles = c.lane->handles;
    cusolverDnHandle_t solver = handles->solver;
    if (!solver && !TRY(cusolverDnCreate, &solver))
        return false;
    handles->solver = solver;
    return (handles->params || TRY(cusolverDnCreateParams, &handles->params)) &&
           TRY(cusolverDnSetStream, solver, stream);
}

static size_t element_bytes(call c)
{
    return (size_t)spli_element_bytes(c.shape->type);
}

static void *element(call c, void *first, int64_t index)
{
    return (char *)first + index * (int64_t)element_bytes(c);
}

/* Growing waits for the stream, which may still use the old memory. That happens only in the first calls. */
static bool grow(call c, spl_stream stream, memory *m, size_t bytes)
{
    void *old = m->at, *made = NULL;
    if (old && !TRY(cudaStreamSynchronize, stream))
        return false;
    *m = (memory){0};
    const size_t rounded = (bytes / MEMORY_GRAIN + 1) * MEMORY_GRAIN;
    if ((old && !TRY(cudaFree, old)) || !TRY(cudaMalloc, &made, rounded))
        return false;
    *m = (memory){made, rounded};
    return true;
}

static void *workspace(call c, spl_stream stream, size_t bytes)
{
    memory *m = &c.lane->workspace;
    const bool is_ready = m->bytes >= INFO_BYTES + bytes || grow(c, stream, m, INFO_BYTES + bytes);
    return is_ready ? m->at + INFO_BYTES : NULL;
}

/* Each weight is 2^37.7 as a float, and 2^294.1 as a double. An entry that is large enough to matter in a sum of 2^31
 * terms makes a product so far beyond the largest number that no other term can cancel it. */
static const void *weights(call c, spl_stream stream, int count)
{
    memory *m = &c.lane->weights;
    const size_t bytes = (size_t)count * element_bytes(c);
    if (m->bytes >= bytes)
        return m->at;
    if (grow(c, stream, m, bytes) && TRY(cudaMemsetAsync, m->at, WEIGHT_BYTE, m->bytes, stream))
        return m->at;
    m->bytes = 0;
    return NULL;
}

static const void *store(call c, number *room, double complex value)
{
    spli_store(c.shape->type, room, 0, value);
    return room;
}

static cublasOperation_t operation(call c, spli_operation op)
{
    if (op == SPLI_AS_IS)
        return CUBLAS_OP_N;
    return op == SPLI_ADJOINT && spli_is_complex(c.shape->type) ? CUBLAS_OP_C : CUBLAS_OP_T;
}

static cublasFillMode_t triangle(bool upper)
{
    return upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
}

int spli_la_gemm(const spl_frame *frame)
{
    const call c = begin(frame);
    const spli_shape *s = c.shape;
    const int b = s->b_is_a ? 0 : 1, result = b + 1; /* among the regions */
    return !(open_blas(c, frame->stream) && BLAS(gemm, operation(c, s->op_a), operation(c, s->op_b), s->m, s->n, s->k,
                                                 SCALAR(s->alpha), frame->args[1], c.ld[0], frame->args[1 + b], c.ld[b],
                                                 SCALAR(s->beta), frame->args[1 + result], c.ld[result]));
}

/* herk's factors are real, and a complex number starts with its real part. */
int spli_la_syrk(const spl_frame *frame)
{
    const call c = begin(frame);
    const spli_shape *s = c.shape;
    if (!open_blas(c, frame->stream))
        return 1;
#define ARGUMENTS                                                                                                      \
    triangle(s->upper), operation(c, s->op_a), s->n, s->k, SCALAR(s->alpha), frame->args[1], c.ld[0], SCALAR(s->beta), \
        frame->args[2], c.ld[1]
    if (!s->hermitian)
        return !BLAS(syrk, ARGUMENTS);
    return !(spli_is_single(s->type) ? TRY(cublasCherk, c.lane->handles->blas, ARGUMENTS)
                                     : TRY(cublasZherk, c.lane->handles->blas, ARGUMENTS));
#undef ARGUMENTS
}

int spli_la_add(const spl_frame *frame)
{
    const call c = begin(frame);
    const spli_shape *s = c.shape;
    return !(open_blas(c, frame->stream) &&
             BLAS(geam, operation(c, s->op_a), CUBLAS_OP_N, s->m, s->n, SCALAR(s->alpha), frame->args[1], c.ld[0],
                  SCALAR(s->beta), frame->args[2], c.ld[1], frame->args[2], c.ld[1]));
}

int spli_la_screen(const spl_frame *frame)
{
    const call c = begin(frame);
    const spli_shape *s = c.shape;
    const void *x = NULL;
    return !(open_blas(c, frame->stream) && (x = weights(c, frame->stream, s->m)) &&
             BLAS(gemv, CUBLAS_OP_T, s->m, s->n, SCALAR(1), frame->args[1], c.ld[0], x, 1, SCALAR(0), s->results, 1));
}

int spli_la_trsm(const spl_frame *frame)
{
    const call c = begin(frame);
    const spli_shape *s = c.shape;
    return !(open_blas(c, frame->stream) &&
             BLAS(trsm, s->right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT, triangle(s->upper), operation(c, s->op_a),
                  s->unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, s->m, s->n, SCALAR(s->alpha), frame->args[1],
                  c.ld[0], frame->args[2], c.ld[1]));
}

int spli_la_laswp(const spl_frame *frame)
{
    const call c = begin(frame);
    const int64_t most = INT32_MAX / c.ld[0]; /* this interface counts elements in an int */
    bool ok = open_solver(c, frame->stream);
    for (int64_t first = 0; ok && first < c.shape->n; first += most) {
        const int columns = (int)(c.shape->n - first < most ? c.shape->n - first : most);
        ok = SOLVER(laswp, columns, element(c, frame->args[1], first * c.ld[0]), c.ld[0], 1, c.shape->k, frame->args[2],
                    1);
    }
    return !ok;
}

/* LAPACK ignores the imaginary parts of a Hermitian matrix's diagonal. cuSOLVER does not promise to. */
static bool make_diagonal_real(call c, spl_stream stream, char *a)
{
    const size_t size = element_bytes(c), step = ((size_t)c.ld[0] + 1) * size;
    return !spli_is_complex(c.shape->type) ||
           TRY(cudaMemset2DAsync, a + size / 2, step, 0, size / 2, (size_t)c.shape->n, stream);
}

int spli_la_potrf(const spl_frame *frame)
{
    const call c = begin_panel(frame);
    const spli_shape *s = c.shape;
    void *a = frame->args[1], *work = NULL;
    int length = 0;
    return !(open_solver(c, frame->stream) && SOLVER(potrf_bufferSize, triangle(s->upper), s->n, a, c.ld[0], &length) &&
             (work = workspace(c, frame->stream, (size_t)length * element_bytes(c))) &&
             make_diagonal_real(c, frame->stream, a) &&
             SOLVER(potrf, triangle(s->upper), s->n, a, c.ld[0], work, length, frame->args[2]));
}

static bool copy_and_wait(call c, spl_stream stream, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                          size_t width, size_t height)
{
    return TRY(cudaMemcpy2DAsync, to, to_pitch, from, from_pitch, width, height, cudaMemcpyDefault, stream) &&
           TRY(cudaStreamSynchronize, stream);
}

/* For a panel that cuSOLVER must not see. It is rare, so it may hold up the other tasks. */
static bool getrf_by_lapack(call c, const spl_frame *frame)
{
    spli_shape packed = *c.shape;
    const size_t pitch = (size_t)packed.pitches[0], width = (size_t)packed.m * element_bytes(c),
                 height = (size_t)packed.n;
    const size_t pivot_bytes = (size_t)(packed.m < packed.n ? packed.m : packed.n) * sizeof(int);
    char *a = malloc(width * height + pivot_bytes);
    if (!is_allocated(c, a))
        return false;
    packed.pitches[0] = (int64_t)width;
    int info = 0;
    void *const *device = frame->args, *const host[] = {&packed, a, a + width * height, &info};
    const bool ok = copy_and_wait(c, frame->stream, a, width, device[1], pitch, width, height) &&
                    !spli_la_host_getrf(&(spl_frame){.args = host, .user = frame->user}) &&
                    copy_and_wait(c, frame->stream, device[1], pitch, a, width, width, height) &&
                    copy_and_wait(c, frame->stream, device[2], pivot_bytes, host[2], pivot_bytes, pivot_bytes, 1) &&
                    copy_and_wait(c, frame->stream, device[3], sizeof info, &info, sizeof info, sizeof info, 1);
    free(a);
    return ok;
}

int spli_la_getrf(const spl_frame *frame)
{
    const call c = begin_panel(frame);
    const spli_shape *s = c.shape;
    if (((spl_linalg *)frame->user)->first_large_column < s->end_column)
        return !getrf_by_lapack(c, frame);
    void *a = frame->args[1], *work = NULL;
    int length = 0;
    return !(open_solver(c, frame->stream) && SOLVER(getrf_bufferSize, s->m, s->n, a, c.ld[0], &length) &&
             (work = workspace(c, frame->stream, (size_t)length * element_bytes(c))) &&
             SOLVER(getrf, s->m, s->n, a, c.ld[0], work, frame->args[2], frame->args[3]));
}

int spli_la_geqrf(const spl_frame *frame)
{
    const call c = begin_panel(frame);
    const spli_shape *s = c.shape;
    void *a = frame->args[1], *work = NULL;
    int length = 0;
    return !(open_solver(c, frame->stream) && SOLVER(geqrf_bufferSize, s->m, s->n, a, c.ld[0], &length) &&
             (work = workspace(c, frame->stream, (size_t)length * element_bytes(c))) &&
             SOLVER(geqrf, s->m, s->n, a, c.ld[0], frame->args[2], work, length, (void *)c.lane->workspace.at));
}

int spli_la_larft(const spl_frame *frame)
{
    const call c = begin(frame);
    const spli_shape *s = c.shape;
    const cudaDataType type = SPLI_BY_TYPE(s->type, CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F);
    void *v = frame->args[1], *t = frame->args[2], *tau = frame->args[3], *work = NULL, *host_work = NULL;
    size_t bytes = 0, host_bytes = 0;
    const bool ok = open_solver(c, frame->stream) &&
                    TRY(cusolverDnXlarft_bufferSize, c.lane->handles->solver, c.lane->handles->params,
                        CUBLAS_DIRECT_FORWARD, CUBLAS_STOREV_COLUMNWISE, s->m, s->k, type, v, c.ld[0], type, tau, type,
                        t, c.ld[1], type, &bytes, &host_bytes) &&
                    (work = workspace(c, frame->stream, bytes)) &&
                    (!host_bytes || is_allocated(c, host_work = malloc(host_bytes))) &&
                    TRY(cusolverDnXlarft, c.lane->handles->solver, c.lane->handles->params, CUBLAS_DIRECT_FORWARD,
                        CUBLAS_STOREV_COLUMNWISE, s->m, s->k, type, v, c.ld[0], type, tau, type, t, c.ld[1], type, work,
                        bytes, host_work, host_bytes) &&
                    (!host_work || TRY(cudaStreamSynchronize, frame->stream));
    free(host_work);
    return !ok;
}

/* A part of larfb's C or workspace, which on the right side are stored as their conjugate transposes. */
typedef struct {
    void *at;
    int ld;
} part;

static cublasOperation_t on_its_side(call c, bool transposes)
{
    return operation(c, transposes != c.shape->right ? SPLI_ADJOINT : SPLI_AS_IS);
}

/* to = op(T) from, for the unit lower triangle of V, or the upper one of T. */
static bool apply_triangle(call c, part t, bool is_t, bool transposes, part from, part to)
{
    const spli_shape *s = c.shape;
    return BLAS(trmm, s->right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT, triangle(is_t), on_its_side(c, transposes),
                is_t ? CUBLAS_DIAG_NON_UNIT : CUBLAS_DIAG_UNIT, s->right ? s->n : s->k, s->right ? s->k : s->n,
                SCALAR(1), t.at, t.ld, from.at, from.ld, to.at, to.ld);
}

/* to += V' from, or else to -= V from, for the rows of V below its triangle. */
static bool apply_rest(call c, part v, bool transposes, part from, part to)
{
    const int n = c.shape->n, k = c.shape->k, below = c.shape->m - k;
    const int rows = transposes ? k : below, inner = transposes ? below : k;
    const void *sign = SCALAR(transposes ? 1 : -1), *one = SCALAR(1);
    const cublasOperation_t op = on_its_side(c, transposes);
    if (!below)
        return true;
    if (c.shape->right)
        return BLAS(gemm, CUBLAS_OP_N, op, n, rows, inner, sign, from.at, from.ld, v.at, v.ld, one, to.at, to.ld);
    return BLAS(gemm, op, CUBLAS_OP_N, rows, n, inner, sign, v.at, v.ld, from.at, from.ld, one, to.at, to.ld);
}

/* C -= V op(T) V' C. The top of V shares its place with R, so it is applied as a unit triangle. */
int spli_la_larfb(const spl_frame *frame)
{
    const call c = begin(frame);
    const spli_shape *s = c.shape;
    const int w_rows = s->right ? s->n : s->k, w_columns = s->right ? s->k : s->n;
    const int64_t row_step = s->right ? c.ld[2] : 1;
    const part v = {frame->args[1], c.ld[0]}, v_below = {element(c, v.at, s->k), v.ld}, t = {frame->args[2], c.ld[1]};
    const part top = {element(c, frame->args[3], s->skipped * row_step), c.ld[2]};
    const part below = {element(c, top.at, s->k * row_step), top.ld};
    const part w = {frame->args[4], w_rows}, tw = {element(c, w.at, (int64_t)s->k * s->n), w.ld};
    return !(open_blas(c, frame->stream) && apply_triangle(c, v, false, true, top, w) &&
             apply_rest(c, v_below, true, below, w) && apply_triangle(c, t, true, s->op_a != SPLI_AS_IS, w, tw) &&
             apply_rest(c, v_below, false, tw, below) && apply_triangle(c, v, false, false, tw, w) &&
             BLAS(geam, CUBLAS_OP_N, CUBLAS_OP_N, w_rows, w_columns, SCALAR(-1), w.at, w.ld, SCALAR(1), top.at, top.ld,
                  top.at, top.ld));
}
