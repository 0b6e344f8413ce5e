/** @file
 * Transfers, kernels, calls and host tasks. */
#ifndef STREAMPLAN_TASKS_H
#define STREAMPLAN_TASKS_H

#include <streamplan/arguments.h>

SPL_BEGIN_C

/** @defgroup spl_tasks Tasks and transfers
 * Each declaration adds one task to a graph and returns its handle. A failure stays in the graph: see
 * @ref spl_graphs. A task with no bytes, blocks or items does nothing, but still passes on the order of spl_after().
 *
 * The two ends of a copy have the same shape, or one of them is a flat range with as many bytes as the other.
 * @{ */

/** Names a task in its own graph, and in the runs made from it. A plain value. */
typedef struct spl_task {
    uint32_t graph; /**< Tells graphs apart; 0 if the declaration failed. */
    uint32_t id;    /**< Counted from 0 in the order declared, as in messages and reports. */
} spl_task;

/** Copies @p region from its buffer's host side to its device side. */
spl_task spl_h2d(spl_graph *graph, spl_region region);

/** Copies @p region from its buffer's device side to its host side. */
spl_task spl_d2h(spl_graph *graph, spl_region region);

/** Copies the host side of one region to the device side of another. */
spl_task spl_upload(spl_graph *graph, spl_region device_to, spl_region host_from);

/** Copies the device side of one region to the host side of another. */
spl_task spl_download(spl_graph *graph, spl_region host_to, spl_region device_from);

/** Copies within the device. The two regions must have no byte in common. */
spl_task spl_d2d(spl_graph *graph, spl_region to, spl_region from);

/** Sets every byte of the device side of @p region to @p byte, which lies from -128 to 255. */
spl_task spl_fill(spl_graph *graph, spl_region region, int byte);

/** Gives @p task a name for messages and reports, in place of any that it had. The text is copied. */
void spl_name(spl_graph *graph, spl_task task, const char *name);

/** Makes all of @p later start after all of @p earlier has ended, for a dependency that no region shows.
 * @p earlier must have been declared first, so no cycle can arise. */
void spl_after(spl_graph *graph, spl_task later, spl_task earlier);
/** @} */

/** @defgroup spl_kernels Kernels and loops
 * A kernel has a grid, or a loop over independent items. The planner may cut a loop into tiles, with the transfers
 * that feed and drain it, and the result is that of running the tiles in order. A loop whose result would depend on
 * the cut is refused: one that writes what its halo reads, or what another item has through spl_each().
 * @{ */

/** The size of a grid, block or cluster. Make it with spl_dim1() or its kin, so that a size of zero differs from
 * none. Zero along any axis makes the task empty. */
typedef struct spl_dim {
    int64_t given; /**< The library's; 0 if there is no size. */
    int64_t x;     /**< Along x. */
    int64_t y;     /**< Along y. */
    int64_t z;     /**< Along z. */
} spl_dim;

/** @p x by 1 by 1. */
spl_dim spl_dim1(int64_t x);

/** @p x by @p y by 1. */
spl_dim spl_dim2(int64_t x, int64_t y);

/** @p x by @p y by @p z. */
spl_dim spl_dim3(int64_t x, int64_t y, int64_t z);

#ifdef __cplusplus
SPL_END_C
struct spl_dim_field : spl_dim {
    constexpr spl_dim_field() : spl_dim() {}
    constexpr spl_dim_field(const spl_dim &dim) : spl_dim(dim) {}
    template <class Dim3, class = decltype(sizeof(Dim3::z))>
    spl_dim_field(const Dim3 &dim) : spl_dim(spl_dim3(dim.x, dim.y, dim.z))
    {
    }
    template <class Integer, class = decltype(Integer() % 2), class = void>
    spl_dim_field(Integer size) : spl_dim(spl_dim1(static_cast<int64_t>(size)))
    {
    }
};
SPL_BEGIN_C
#else
/** An ::spl_dim in a descriptor. In C++ it also takes a `dim3` or an integer, as `<<<>>>` does. */
typedef spl_dim spl_dim_field;
#endif

/** The items of a loop. Make it with spl_items(), so that a loop of no items differs from no loop. */
typedef struct spl_loop {
    int64_t given; /**< The library's; 0 if there is no loop. */
    int64_t items; /**< How many. */
} spl_loop;

/** A loop of @p items items, from 0 to 2^48. */
spl_loop spl_items(int64_t items);

/** What an ::spl_fn holds. */
enum spl_fn_kind {
    SPL_FN_NONE = 0,     /**< Nothing: the kernel can be planned, but not run. */
    SPL_FN_RUNTIME = 1,  /**< A `__global__` function, from SPL_FN(). */
    SPL_FN_FUNCTION = 2, /**< A `CUfunction`, from spl_function(). */
    SPL_FN_KERNEL = 3    /**< A `CUkernel`, from spl_library_kernel(). */
};

/** A kernel's code. Its module must stay loaded for as long as a run that uses it lives. */
typedef struct spl_fn {
    int32_t kind;          /**< An ::spl_fn_kind. */
    int32_t parameters;    /**< How many it takes, where the compiler can tell; 0 to ask the driver. */
    const char *name;      /**< As the source spells it, or NULL. */
    void (*entry)(void);   /**< The function's address, or the driver's handle. */
    void (*resolve)(void); /**< For ::SPL_FN_RUNTIME, the application's `cudaGetKernel`. */
} spl_fn;

/** @cond */
#ifdef __cplusplus
extern "C++" {
template <class... P> constexpr int32_t spl_parameters(void (*)(P...))
{
    return (int32_t)sizeof...(P);
}

constexpr int32_t spl_parameters(const void *)
{
    return 0;
}
}
#define SPL_PARAMETERS(f) spl_parameters(f)
#else
#define SPL_PARAMETERS(f) 0
#endif
/** @endcond */

/** The `__global__` function @p f. Its address means something only to the CUDA runtime that the application links,
 * so this also takes that runtime's `cudaGetKernel`, which spl_prepare() calls. */
#define SPL_FN(f)                                                                \
    SPL_DESC(spl_fn, SPL_FN_RUNTIME, SPL_PARAMETERS(f), #f, (void (*)(void))(f), \
             (void (*)(void))(cudaError_t(*)(cudaKernel_t *, const void *))cudaGetKernel)

/** A `CUfunction` of the device's primary context, as NVRTC's modules and CuPy give. Name the task too: learned costs
 * are found by name. Keep its module loaded until the runs that use it are destroyed. */
spl_fn spl_function(void *cu_function);

/** As spl_function(), for a `CUkernel` or `cudaKernel_t`. */
spl_fn spl_library_kernel(void *cu_kernel);

/** What a task is expected to cost; for a loop, all of it. Give any of the fields, or none. They guide the plan and
 * never change the result, and spl_measure() replaces them. */
typedef struct spl_cost {
    spl_real us SPL_DEFAULT;       /**< Its time alone on the machine, in microseconds; up to 10^12. */
    spl_real flops SPL_DEFAULT;    /**< Its floating-point operations. */
    spl_real bytes SPL_DEFAULT;    /**< The memory traffic that it causes. */
    spl_real sms SPL_DEFAULT;      /**< How many SMs it keeps busy. */
    spl_real spare[4] SPL_DEFAULT; /**< For later releases; leave at zero. */
} spl_cost;

/** Flags for spl_kernel_desc::flags. */
enum spl_kernel_flags {
    /** Launches it as `cudaLaunchCooperativeKernel` does: its blocks all run at once, so they may wait for each other.
     * spl_prepare() checks that the GPU holds so many. A loop is never cut. */
    SPL_COOPERATIVE = 2
};

/** Describes a kernel launch. It needs `grid`, `loop`, or both. */
typedef struct spl_kernel_desc {
    spl_fn fn SPL_DEFAULT;              /**< The code; SPL_KERNEL() sets it. */
    const char *name SPL_DEFAULT;       /**< Default: the function's. */
    spl_dim_field grid SPL_DEFAULT;     /**< In blocks. A loop replaces its size along `axis`. */
    spl_dim_field block SPL_DEFAULT;    /**< In threads. Default: 256 by 1 by 1. */
    spl_count shared_bytes SPL_DEFAULT; /**< Dynamic shared memory of a block. Over 48 KiB needs no opt-in from you. */
    /** Its items. Each tile is a launch of its own, in which `blockIdx` counts from 0. */
    spl_loop loop SPL_DEFAULT;
    spl_count axis SPL_DEFAULT;            /**< The grid's axis that a tile's items set: 0 x, 1 y, 2 z. */
    spl_count items_per_block SPL_DEFAULT; /**< Default: the block's size along `axis`. */
    /** Tiles start at multiples of this many items. Default: `items_per_block`. It is raised to whole clusters, and to
     * whole blocks unless the kernel takes spl_tile_items(). */
    spl_count grain SPL_DEFAULT;
    spl_cost cost SPL_DEFAULT;         /**< Default: learned, or else estimated from the bytes of its regions. */
    spl_dim_field cluster SPL_DEFAULT; /**< In blocks; the grid must be a multiple of it. Default: the kernel's own. */
    uint64_t flags SPL_DEFAULT;        /**< Of ::spl_kernel_flags. */
    /** Ties it to one of [several GPUs](@ref spl_gpus), as a kernel must be that uses device memory which it does not
     * declare, such as a `__constant__`. Default: the planner's choice. */
    spl_gpu gpu SPL_DEFAULT;
} spl_kernel_desc;

/** An ::spl_kernel_desc for the `__global__` function @p f, and further fields:
 * `SPL_KERNEL(blur, .grid = spl_dim2(w / 16, h / 16), .block = spl_dim2(16, 16))`.
 * Put a template with several arguments in parentheses. */
#define SPL_KERNEL(f, ...) SPL_DESC(spl_kernel_desc, .fn = SPL_FN(f), __VA_ARGS__)

/** Declares a kernel with the @p count arguments at @p args, which are copied. @p desc_size is `sizeof *desc`.
 * spl_kernel() is the short spelling. */
spl_task spl_kernel_add(spl_graph *graph, const spl_kernel_desc *desc, size_t desc_size, const spl_arg *args,
                        size_t count);
/** @} */

/** @defgroup spl_callbacks Calls and host tasks
 * A call is a function that puts GPU work on the stream that it is given: cuBLAS, CUB, or `<<<>>>`. It gets the
 * device sides of its regions, and need not wait for its work. Kernels inside a call are beyond spl_prepare(), so
 * CUDA may load them, and synchronise, during the first launch.
 *
 * A host task is a function that does CPU work on the host sides of its regions. It is done when it returns.
 *
 * Either may run on any thread, with the context's device current, once for each launch and tile. It must not throw.
 * If it prepares, launches, changes or waits for a run of its own context, it gets ::SPL_INVALID. It must not destroy
 * one.
 * @{ */

/** A `cudaStream_t` or `CUstream`. 0 always means the legacy default stream: code that is built for per-thread default
 * streams passes `cudaStreamPerThread`. */
typedef struct CUstream_st *spl_stream;

/** What a callback is given. It lasts until the callback returns. Later releases may append fields. */
typedef struct spl_frame {
    spl_stream stream; /**< For a call, where its work must go; NULL for a host task. */
    /** For a call, a number below spl_context_streams(). Calls that may overlap on the GPU never share one, even
     * across runs, so it can pick a cuBLAS handle or a workspace. */
    int64_t stream_index;
    void *const *args; /**< For each parameter: a region's address, or a pointer to the value, aligned to 16. */
    int64_t count;     /**< How many parameters there are. */
    int64_t first;     /**< In a loop, the tile's first item. */
    int64_t items;     /**< In a loop, how many items the tile has. */
    int64_t ticket;    /**< The launch, as spl_launch() numbered it. */
    void *user;        /**< From the descriptor. */
    int64_t gpu;       /**< For a call, the GPU that it is on, as a place in the context's list; 0 for a host task. */
    int64_t device;    /**< That GPU as CUDA numbers it. It is current. */
} spl_frame;

/** Flags for spl_callback_desc::flags. */
enum spl_callback_flags {
    /** A replay may capture the call's work into a CUDA Graph, and then repeat that work without calling again.
     * Without this flag, or in a queue, a call is never captured. */
    SPL_CAPTURABLE = 1,
    /** The planner may put the call, or its tiles, on any of [several GPUs](@ref spl_gpus). It must then pick its
     * handles by spl_frame::stream_index or spl_frame::gpu. */
    SPL_MOVABLE = 4
};

/** Describes a call or a host task. */
typedef struct spl_callback_desc {
    /** The function as the source spells it, under which its cost is learned; SPL_CALLBACK() sets it. */
    const char *fn_name SPL_DEFAULT;
    /** Returns 0 for success. Anything else ends the launch with ::SPL_TASK_FAILED, and what depends on the task does
     * not run. With NULL the task can be planned, but not run. */
    int (*fn)(const spl_frame *frame) SPL_DEFAULT;
    const char *name SPL_DEFAULT; /**< Default: the function's. */
    void *user SPL_DEFAULT;       /**< Handed to `fn`. What it points to must live as long as the run. */
    spl_loop loop SPL_DEFAULT;    /**< Its items, if the planner may cut it into tiles. */
    spl_count grain SPL_DEFAULT;  /**< Tiles start at multiples of this many items. Default: 1. */
    spl_cost cost SPL_DEFAULT;    /**< Default: learned, or else estimated from the bytes of its regions. */
    /** Tasks with the same number here, other than 0, are never cut, keep their order, and use one stream or thread
     * across the context, as MPI and NCCL need. A context has up to 32 queues of calls, and 1,024 of host tasks. */
    spl_count queue SPL_DEFAULT;
    uint64_t flags SPL_DEFAULT; /**< Of ::spl_callback_flags. */
    spl_gpu gpu SPL_DEFAULT;    /**< Where a call runs. Default: the first GPU, unless it is ::SPL_MOVABLE. */
} spl_callback_desc;

/** An ::spl_callback_desc for a function, and any further fields: `SPL_CALLBACK(multiply, .user = handles)`.
 * In C++ the function may be a lambda that captures nothing. */
#define SPL_CALLBACK(...) SPL_DESC(spl_callback_desc, .fn_name = SPL_TEXT_OF_FIRST(__VA_ARGS__, 0), .fn = __VA_ARGS__)

/** Declares a call with the @p count arguments at @p args, which are copied. @p desc_size is `sizeof *desc`.
 * spl_call() is the short spelling. */
spl_task spl_call_add(spl_graph *graph, const spl_callback_desc *desc, size_t desc_size, const spl_arg *args,
                      size_t count);

/** As spl_call_add(), for a host task. spl_host() is the short spelling. */
spl_task spl_host_add(spl_graph *graph, const spl_callback_desc *desc, size_t desc_size, const spl_arg *args,
                      size_t count);
/** @} */

/** @defgroup spl_spellings Short spellings
 * After the graph comes a descriptor, and then any number of arguments. Each is evaluated once.
 * @{ */

/** spl_kernel_add() with the descriptor by value. */
static inline spl_task spl_kernel_of(spl_graph *graph, spl_kernel_desc desc, const spl_arg *args, size_t count)
{
    return spl_kernel_add(graph, &desc, sizeof desc, args, count);
}

/** spl_call_add() with the descriptor by value. */
static inline spl_task spl_call_of(spl_graph *graph, spl_callback_desc desc, const spl_arg *args, size_t count)
{
    return spl_call_add(graph, &desc, sizeof desc, args, count);
}

/** spl_host_add() with the descriptor by value. */
static inline spl_task spl_host_of(spl_graph *graph, spl_callback_desc desc, const spl_arg *args, size_t count)
{
    return spl_host_add(graph, &desc, sizeof desc, args, count);
}

SPL_END_C

/** @cond */
#define SPL_TEXT_OF_FIRST(first, ...) #first
/* Each list ends in an argument that is not counted, because an array cannot be empty. */
#ifdef __cplusplus
template <class... Args> spl_task spl_kernel(spl_graph *graph, const spl_kernel_desc &desc, const Args &...args)
{
    const spl_arg list[] = {args..., spl_arg()};
    return spl_kernel_add(graph, &desc, sizeof desc, list, sizeof...(args));
}

template <class... Args> spl_task spl_call(spl_graph *graph, const spl_callback_desc &desc, const Args &...args)
{
    const spl_arg list[] = {args..., spl_arg()};
    return spl_call_add(graph, &desc, sizeof desc, list, sizeof...(args));
}

template <class... Args> spl_task spl_host(spl_graph *graph, const spl_callback_desc &desc, const Args &...args)
{
    const spl_arg list[] = {args..., spl_arg()};
    return spl_host_add(graph, &desc, sizeof desc, list, sizeof...(args));
}
#endif
#define SPL_ADD_TASK(add, graph, desc, ...) \
    add(graph, desc, (const spl_arg[]){__VA_ARGS__}, sizeof((const spl_arg[]){__VA_ARGS__}) / sizeof(spl_arg) - 1)
/** @endcond */

#ifndef __cplusplus
/** Declares a kernel: `spl_kernel(g, SPL_KERNEL(scale, .grid = spl_dim1(4)), spl_float(2), spl_inout(x))`. */
#define spl_kernel(graph, ...) SPL_ADD_TASK(spl_kernel_of, graph, __VA_ARGS__, {0})
/** Declares a call: `spl_call(g, SPL_CALLBACK(multiply), spl_in(a), spl_in(b), spl_out(c))`. */
#define spl_call(graph, ...) SPL_ADD_TASK(spl_call_of, graph, __VA_ARGS__, {0})
/** Declares a host task: `spl_host(g, SPL_CALLBACK(write_frame, .user = file), spl_in(frame))`. */
#define spl_host(graph, ...) SPL_ADD_TASK(spl_host_of, graph, __VA_ARGS__, {0})
#endif
/** @} */

#endif
