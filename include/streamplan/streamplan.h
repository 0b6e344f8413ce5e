#ifndef STREAMPLAN_H
#define STREAMPLAN_H
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#define SPL_VERSION_MAJOR 1
#define SPL_VERSION_MINOR 0
#define SPL_VERSION_PATCH 0
#ifdef __cplusplus
#include <initializer_list>
/* A T that takes any number inside braces: `.bytes = n * 4` and `.flops = 2 * n` must not fail for narrowing. */
template <class T> struct spl_number {
    T value;
    constexpr spl_number() : value() {}
    template <class U> constexpr spl_number(U v) : value((T)v) {}
    constexpr operator T() const { return value; }
};
typedef spl_number<size_t> spl_count;
typedef spl_number<double> spl_real;
#define SPL_0 = {}
#define SPL_DESC(T, ...) (T{__VA_ARGS__})
extern "C" {
#else
typedef size_t spl_count;
typedef double spl_real;
#define SPL_0
#define SPL_DESC(T, ...) ((T){__VA_ARGS__})
#endif

typedef struct spl_graph spl_graph;     /* what the application declared */
typedef struct spl_machine spl_machine; /* what things cost */
typedef struct spl_plan spl_plan;       /* what runs where and when; immutable, needs no GPU */
typedef struct spl_context spl_context; /* one GPU: streams, threads, pools, its machine */
typedef struct spl_run spl_run;         /* a plan bound to a context; needs its graph no longer; launches many times */
typedef struct CUstream_st *spl_stream; /* a cudaStream_t; 0 is the legacy default stream, as everywhere in CUDA */
#define SPL_NO_STREAM ((spl_stream)-1)

/* ---- Errors. Nothing aborts. A graph keeps its first error and planning reports it,
 * so declarations need no checks. The message names the task, the buffer and the cure. */
typedef enum { SPL_OK, SPL_INVALID, SPL_NO_MEMORY, SPL_NO_GPU, SPL_CUDA, SPL_TASK_FAILED, SPL_IO, SPL_LIMIT, SPL_TIMEOUT } spl_status;
const char *spl_error(void); /* of this thread's last failed call */
int spl_cuda_error(void);    /* its CUresult, for SPL_CUDA */
const char *spl_version(void);

/* ---- Buffers and regions. A buffer has a host side and a device side; only transfers link them. */
spl_graph *spl_graph_create(void);
spl_status spl_graph_load(FILE *, spl_graph **); /* such a graph can be planned, not run */
spl_status spl_graph_save(const spl_graph *, FILE *);
spl_status spl_graph_status(const spl_graph *);
void spl_graph_destroy(spl_graph *);
void *spl_host_alloc(size_t); /* pinned; without a GPU plain memory, which a dry run counts as pinned */
void spl_host_free(void *);

typedef struct { uint32_t graph, buffer, axis, flags; int64_t offset, bytes, rows, pitch, planes, plane_pitch, each, halo[2], spare; } spl_region;
enum {
    SPL_PINNED = 1, SPL_PAGEABLE = 2, /* has a host side; with neither, prepare asks the driver and a dry run assumes pinned */
    SPL_EXTERNAL = 4,                 /* has the application's device memory; with these three, the pointer may come by spl_rebind */
    SPL_FIXED = 8                     /* planned, but whole and at one address: for data that holds pointers into it */
};
typedef struct {
    const char *name SPL_0;
    spl_count bytes SPL_0;
    const void *host SPL_0; /* written only if a download or a host task says so; none: device scratch */
    void *device SPL_0;     /* the application's own device memory; none: planned by the library */
    uint64_t flags SPL_0;
} spl_buffer_desc;
spl_region spl_buffer_add(spl_graph *, const spl_buffer_desc *, size_t desc_size); /* the whole buffer */

spl_region spl_range(spl_region, int64_t offset, int64_t bytes);
spl_region spl_rect(spl_region, int64_t offset, int64_t row_bytes, int64_t rows, int64_t pitch);
spl_region spl_box(spl_region rect, int64_t planes, int64_t plane_pitch);
spl_region spl_each(spl_region, int64_t bytes_per_item);        /* in a loop: each item has its own part of each row */
spl_region spl_each_row(spl_region, int64_t rows_per_item);     /* ... or its own rows; likewise for planes */
spl_region spl_each_plane(spl_region, int64_t planes_per_item);
spl_region spl_halo(spl_region, int64_t before, int64_t after); /* ... and reads so many neighbours' too; `in` only */

/* ---- Arguments. One list is both the kernel's parameters and the task's dependencies. */
typedef struct { uint32_t kind, size; spl_region region; const void *at; uint64_t bits; int64_t field_offset; } spl_arg;
spl_arg spl_in(spl_region);    /* passed as a pointer to the region's first byte; in a tile, to its first own item */
spl_arg spl_out(spl_region);   /* the task reads none of it; in planned memory, bytes left unwritten become undefined */
spl_arg spl_inout(spl_region);
spl_arg spl_accum(spl_region); /* updated by atomics only, so the tiles of one loop may overlap on it */
spl_arg spl_depend(spl_arg);   /* a dependency that is no parameter */
spl_arg spl_field(spl_arg, int64_t offset); /* goes at this offset into the preceding spl_value: a pointer in a struct */
spl_arg spl_pitch(spl_region); /* the pitch as placed, in bytes, as size_t; asking lets the planner pack the rows; likewise for planes */
spl_arg spl_plane_pitch(spl_region);
spl_arg spl_int(int);
spl_arg spl_size(size_t);
spl_arg spl_float(float);
spl_arg spl_double(double);
spl_arg spl_value(const void *, size_t);    /* any value, copied when the task is added */
spl_arg spl_value_at(const void *, size_t); /* any value, copied again by each spl_launch before it returns */
spl_arg spl_tile_first(void);               /* these two as int or size_t, whichever the kernel takes */
spl_arg spl_tile_items(void);

/* ---- Tasks. The result is that of running them one by one in the order declared. */
typedef struct { uint32_t graph, id; } spl_task;
spl_task spl_h2d(spl_graph *, spl_region);
spl_task spl_d2h(spl_graph *, spl_region);
spl_task spl_upload(spl_graph *, spl_region device_to, spl_region host_from); /* between two buffers */
spl_task spl_download(spl_graph *, spl_region host_to, spl_region device_from);
spl_task spl_d2d(spl_graph *, spl_region to, spl_region from);
spl_task spl_fill(spl_graph *, spl_region, int byte);
void spl_name(spl_graph *, spl_task, const char *);
void spl_after(spl_graph *, spl_task later, spl_task earlier); /* only backwards, so no cycle can be declared */

/* Made by these functions, so that "not given" differs from zero. Zero on any axis, or zero items, is an empty task.
 * A kernel with neither a grid nor a loop is refused. C++ takes a dim3 too. */
typedef struct { int64_t given, x, y, z; } spl_dim;
spl_dim spl_dim1(int64_t x);
spl_dim spl_dim2(int64_t x, int64_t y);
spl_dim spl_dim3(int64_t x, int64_t y, int64_t z);
typedef struct { int64_t given, items; } spl_loop; /* independent items, which the planner may cut into tiles */
spl_loop spl_items(int64_t);

enum { SPL_FN_NONE, SPL_FN_RUNTIME, SPL_FN_FUNCTION, SPL_FN_KERNEL };
typedef struct { int64_t kind; const char *name; void (*entry)(void); void (*resolve)(void); } spl_fn;
spl_fn spl_function(void *cu_function); /* from NVRTC, CuPy, a cubin; likewise for a cudaKernel_t */
spl_fn spl_library_kernel(void *cu_kernel);
#define SPL_FN(f) {SPL_FN_RUNTIME, #f, (void (*)(void))(f), (void (*)(void))(cudaError_t(*)(cudaKernel_t *, const void *))cudaGetKernel}
/* Any or none; measurements replace it. */
typedef struct { spl_real us SPL_0, flops SPL_0, bytes SPL_0, sms SPL_0, spare[4] SPL_0; } spl_cost;

typedef struct {
    spl_fn fn SPL_0;
    const char *name SPL_0; /* default: the function's */
    spl_dim grid SPL_0, block SPL_0;
    spl_count shared_bytes SPL_0;
    spl_loop loop SPL_0;
    spl_count axis SPL_0;            /* the grid axis that a tile's items set: x, y or z */
    spl_count items_per_block SPL_0; /* default: the block's size on that axis */
    spl_count grain SPL_0;           /* tiles start at multiples of this; default items_per_block */
    spl_cost cost SPL_0;
    spl_dim cluster SPL_0;
} spl_kernel_desc;
spl_task spl_kernel_add(spl_graph *, const spl_kernel_desc *, size_t desc_size, const spl_arg *, size_t count);

/* A callback may run on any thread, with the context's device current. It neither throws nor waits for its own run.
 * `user` lives as long as the run. args[i] is a region's address, or points to a value.
 * stream_index, below spl_context_streams(), picks a cuBLAS handle or a workspace that no other stream shares. */
typedef struct { spl_stream stream; int64_t stream_index; void *const *args; int64_t count, first, items, ticket; void *user; } spl_frame;
typedef struct {
    int (*fn)(const spl_frame *) SPL_0; /* 0: success */
    const char *fn_name SPL_0;
    const char *name SPL_0;
    void *user SPL_0;
    spl_loop loop SPL_0;
    spl_count grain SPL_0;
    spl_cost cost SPL_0;
    spl_count queue SPL_0; /* non-zero: a queue's tasks keep their order and one thread or stream, across the context (MPI, NCCL) */
    uint64_t flags SPL_0;  /* may be captured into a CUDA Graph, and then is not called again */
} spl_callback_desc;
enum { SPL_CAPTURABLE = 1 };
/* A call enqueues on the stream (cuBLAS, CUB, <<<>>>); a host task is CPU work on the host sides. */
spl_task spl_call_add(spl_graph *, const spl_callback_desc *, size_t desc_size, const spl_arg *, size_t count);
spl_task spl_host_add(spl_graph *, const spl_callback_desc *, size_t desc_size, const spl_arg *, size_t count);

/* ---- Planning, and the dry run. */
typedef struct {
    spl_count memory_bytes SPL_0; /* device memory that the plan may use; 0: the machine's */
    spl_count streams SPL_0;      /* for kernels; 0: chosen */
    spl_count order SPL_0;        /* best, as declared, or serial */
    spl_count effort SPL_0;       /* quick (pays for itself in one run) or thorough */
    spl_count tiles SPL_0;        /* 0: chosen */
    spl_count depth SPL_0;        /* launches that may overlap, each with its own planned memory; 0 means 1 */
    uint64_t flags SPL_0;
} spl_options;
enum { SPL_ORDER_BEST, SPL_ORDER_DECLARED, SPL_ORDER_SERIAL };
enum { SPL_QUICK, SPL_THOROUGH };
enum { SPL_VERIFY = 1, SPL_NO_REPLAY = 2 };
spl_status spl_machine_load(const char *name_or_path, spl_machine **); /* NULL: the default built-in */
const char *spl_machine_builtin(size_t index);
spl_status spl_machine_save(const spl_machine *, FILE *);
void spl_machine_destroy(spl_machine *);
spl_status spl_plan_create(const spl_graph *, const spl_machine *, const spl_options *, size_t options_size, spl_plan **);
typedef enum { SPL_TEXT, SPL_SUMMARY, SPL_JSON, SPL_DOT, SPL_SVG, SPL_TRACE } spl_format;
spl_status spl_plan_print(const spl_plan *, spl_format, FILE *);
double spl_plan_makespan_us(const spl_plan *); /* likewise the bound, the serial time and the peak memory */
double spl_plan_lower_bound_us(const spl_plan *);
double spl_plan_serial_us(const spl_plan *);
size_t spl_plan_device_bytes(const spl_plan *);
void spl_plan_destroy(spl_plan *);
spl_status spl_dry_run(const spl_graph *, FILE *); /* load, plan and print, with defaults; never starts CUDA */

/* ---- Running. Launches of one run give the result of running them in order, at any depth; so do submits on one context.
 * Other runs are unordered unless chained. All steps, host ones too, follow `after`. Host memory that a launch uses
 * is the library's until a wait returns. After a failure a run can launch again, unless CUDA's context is lost. */
typedef struct {
    spl_count device SPL_0, threads SPL_0, staging_bytes SPL_0, kept_device_bytes SPL_0;
    const spl_machine *machine SPL_0; /* default: this GPU's saved one, else the nearest built-in */
    uint64_t flags SPL_0;             /* leave the cache of costs alone */
} spl_context_desc;
enum { SPL_NO_CACHE = 1 };
spl_status spl_context_create(const spl_context_desc *, size_t desc_size, spl_context **);
void spl_context_trim(spl_context *);
int64_t spl_context_streams(const spl_context *);
spl_status spl_calibrate(spl_context *, void (*progress)(double done, void *user), void *user);
const spl_machine *spl_context_machine(const spl_context *);
spl_status spl_prepare(spl_context *, const spl_graph *, const spl_options *, size_t options_size, spl_run **);
spl_status spl_launch(spl_run *, spl_stream after, int64_t *ticket); /* starts once that stream's earlier work is done */
spl_status spl_submit(spl_context *, const spl_graph *, spl_run **); /* prepare with defaults, launch after stream 0 */
spl_status spl_follow(spl_run *later, spl_run *earlier);             /* its next launch follows the other's launches so far */
spl_status spl_join(spl_run *, spl_stream); /* that stream's later work follows the run; blocks until all is issued */
spl_status spl_wait(spl_run *);             /* for every launch so far */
spl_status spl_wait_for(spl_run *, int64_t ticket, const spl_task *only, double timeout_s); /* 0 s: a poll */
spl_status spl_rebind(spl_run *, spl_region buffer, const void *host, void *device); /* from the next launch on */
spl_status spl_measure(spl_run *); /* one timed launch; teaches the context's machine and plans again */
const spl_plan *spl_run_plan(const spl_run *); /* valid until the run plans again or is destroyed */
spl_status spl_run_print(const spl_run *, spl_format, FILE *); /* the very plan that runs, beside what was measured */
void spl_run_destroy(spl_run *);   /* waits first */
void spl_context_destroy(spl_context *);

/* ---- The spelling that applications use, the same in C and C++. Descriptors may be kept in variables. */
#define SPL_KERNEL(f, ...) SPL_DESC(spl_kernel_desc, .fn = SPL_FN(f), __VA_ARGS__)
#define SPL_CALLBACK(f, ...) SPL_DESC(spl_callback_desc, .fn = f, .fn_name = #f, __VA_ARGS__)
static inline spl_region spl_buffer_of(spl_graph *g, spl_buffer_desc d) { return spl_buffer_add(g, &d, sizeof d); }
static inline spl_task spl_kernel_of(spl_graph *g, spl_kernel_desc d, const spl_arg *a, size_t n) { return spl_kernel_add(g, &d, sizeof d, a, n); }
static inline spl_task spl_call_of(spl_graph *g, spl_callback_desc d, const spl_arg *a, size_t n) { return spl_call_add(g, &d, sizeof d, a, n); }
static inline spl_task spl_host_of(spl_graph *g, spl_callback_desc d, const spl_arg *a, size_t n) { return spl_host_add(g, &d, sizeof d, a, n); }
#define spl_buffer(g, ...) spl_buffer_of(g, SPL_DESC(spl_buffer_desc, __VA_ARGS__))
#define spl_kernel(g, ...) SPL_TASK(spl_kernel_of, g, __VA_ARGS__, spl_int(0))
#define spl_call(g, ...) SPL_TASK(spl_call_of, g, __VA_ARGS__, spl_int(0))
#define spl_host(g, ...) SPL_TASK(spl_host_of, g, __VA_ARGS__, spl_int(0))
/* The list ends in one argument that is not counted, since C11 allows no empty list. */
#define SPL_TASK(add, g, desc, ...) add(g, desc, SPL_ARGS(__VA_ARGS__) - 1)
#ifdef __cplusplus
}
template <class... A> char (&spl_arity(A...))[sizeof...(A)];
#define SPL_ARGS(...) std::initializer_list<spl_arg>{__VA_ARGS__}.begin(), sizeof(spl_arity(__VA_ARGS__))
#else
#define SPL_ARGS(...) (const spl_arg[]){__VA_ARGS__}, sizeof((const spl_arg[]){__VA_ARGS__}) / sizeof(spl_arg)
#endif
#endif
