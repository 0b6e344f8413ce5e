/* Controls the simulated driver, a stand-in for libcuda that keeps only the order that CUDA promises.
 * Among the other orders it picks by a seed. Work runs on whichever thread calls the driver, often not before a
 * wait or a poll forces it. Device pointers are host pointers. All of this is thread-safe. */
#ifndef TESTS_DRIVER_SIM_H
#define TESTS_DRIVER_SIM_H

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SIM_MAX_PARAMS = 64, SIM_POISON = 0xdb };
enum { SIM_DEVICES = 2, SIM_MAX_DEVICES = 8, SIM_ALL_DEVICES = -1 }; /* it starts with SIM_DEVICES */

const char *sim_path(void); /* of this library, for STREAMPLAN_DRIVER */

/* Picks how eager the GPU is and which ready work it prefers. Seed 0, the default, runs nothing until it must,
 * and then the newest work first. If no work is pending, nothing earlier has a say in the order from here on. */
void sim_seed(uint64_t seed);
/* Of all since sim_seed(): each call and its result, and each operation that ran, with its stream and its end. */
uint64_t sim_digest(void);
void sim_before_each_call(void (*hook)(void)); /* it runs on the caller's thread, outside the driver; NULL for none */

/* ---- Kernels. Their functions run inside the driver: of this header they may call only those that say so. */

typedef struct {
    unsigned x, y, z;
} sim_dim;

typedef struct {
    sim_dim grid, block;
    unsigned shared_bytes;
    void *const *params; /* copies made at the launch; each is aligned to 16 */
    int device;
    sim_dim cluster; /* that it really has; 1, 1, 1 for none */
    bool cooperative;
} sim_launch;

typedef struct {
    const char *name;
    void (*run)(const sim_launch *); /* the whole grid */
    size_t param_count, param_bytes[SIM_MAX_PARAMS];
    /* The rest is optional. */
    void (*entry)(void);                        /* the address that sim_get_kernel() knows it by */
    bool (*ready)(const sim_launch *);          /* false while it would spin, waiting for the host */
    int64_t (*duration_ns)(const sim_launch *); /* for timing events; default 2 us */
    int max_threads, static_shared_bytes;       /* default 1024 and 0 */
    sim_dim cluster;                            /* as by __cluster_dims__(x, y, z) */
    bool needs_cluster;                         /* as by __cluster_dims__() */
    unsigned required_threads;                  /* as by PTX's .reqntid */
    int local_bytes;                            /* of each thread */
    bool prints, allocates;                     /* it calls printf; malloc */
    int oldest_major;                           /* a device of an older compute capability has no code for it */
    const char *file;                           /* its source, for finding its PTX on a real GPU */
} sim_kernel;

/* From now on any loaded module has a function of this name. The kernel must outlive its use. */
void sim_register(const sim_kernel *kernel);
/* Registers it and gives its handle: for spl_function() on one device, or for spl_library_kernel(). */
CUfunction sim_function(const sim_kernel *kernel, int device);
CUkernel sim_library_kernel(const sim_kernel *kernel);
/* Stands in for cudaGetKernel: finds the registered kernel with this `entry`, or returns 98 as CUDA does. */
int sim_get_kernel(CUkernel *kernel, const void *entry);
/* For running work: whether the GPU can touch these bytes. If not, the context faults and the work should return. */
bool sim_reaches(const void *at, size_t bytes);
/* For running work: cudaGraphSetConditional. */
void sim_set_conditional(CUgraphConditionalHandle handle, unsigned value);

/* Enqueues C work as a library such as cuBLAS would, also under capture. `data` is copied, and `run` gets the copy. */
CUresult sim_enqueue(CUstream stream, void (*run)(void *data), const void *data, size_t bytes);

/* ---- Failures. */

/* The nth driver call from now fails, once; 1 is the next, 0 none. With a `name`, only calls of it count.
 * A call that releases still does so. One that waits does not. */
void sim_fail_call(const char *name, int64_t nth, CUresult result);
const char *sim_failed_call(void);    /* the name of the call that this failed; NULL if none yet */
void sim_refuse_waits(int64_t count); /* so many of the next queries and waits fail, and leave the work pending */
void sim_pause_failure(bool paused);  /* calls do not count meanwhile */
void sim_fault_kernel(int64_t nth, CUresult result); /* the nth kernel to run from now ruins its context */
void sim_ignore_wait(int64_t nth); /* the nth cuStreamWaitEvent from now outside a capture does nothing; -1: all */
/* sim_fail_call(), sim_refuse_waits() and sim_fault_kernel() count only on this device; default SIM_ALL_DEVICES.
 * A call is on the device of its stream, or else of its event, or else of the current context. */
void sim_fail_only_on(int device);

/* ---- What the devices are like. Set these before the library looks. */

void sim_set_driver_version(int version); /* default 13000; functions that are newer vanish */
void sim_set_memory(size_t bytes);        /* of each device; default 16 GiB */
void sim_hide_memory(size_t bytes);       /* cuMemGetInfo calls them used, as it does a Jetson's page cache */
void sim_set_attribute(CUdevice_attribute attribute, int value);

/* ---- Several devices. The settings above are for all of them. For a program that cannot call these, the variables
 * STREAMPLAN_SIM_DEVICES=4 and STREAMPLAN_SIM_PEERS=1 give the count, and a link between each two.
 *
 * Where CUDA's documents leave doubt, the simulator takes the stricter reading:
 * - An event is recorded on a stream of its own context, and timed against an event of it. Any stream may wait for it.
 * - A launch needs its function, its stream and the current context to agree. A CUkernel has a function, with
 *   attributes of its own, for each device.
 * - A kernel or fill faults on another device's memory, unless it has access: from cuCtxEnablePeerAccess for
 *   cuMemAlloc's memory, from cuMemPoolSetAccess for a pool's, and from cuMemSetAccess for a mapping.
 *   CU_POINTER_ATTRIBUTE_DEVICE_POINTER is 0 where the current context has none.
 * - Any copy may join two devices, on any stream, with or without access. But only the Peer calls take a pool's or
 *   mapped memory that the stream's device cannot reach. They need the owners' contexts, and cannot be captured.
 * - Memory that was registered without PORTABLE is pageable for other devices. Memory ends with its context.
 * - A graph may span devices, and each node runs in its own context wherever the graph is launched. An update cannot
 *   change that context, or those of a copy's ends. A while node's body, and a programmatic edge, stay in one context.
 * - A fault ruins one context, and only calls on that one report it. Work of others that waited for it goes on. */

typedef struct {
    const char *name;    /* it is copied. A field that is 0 stays as it is */
    size_t memory_bytes; /* default 16 GiB */
    int sms;             /* default 132 */
    int major, minor;    /* default 9.0. Before 9 there are no clusters, and a block has 99 KiB of shared memory */
} sim_device;

void sim_set_device_count(int count); /* 1 to SIM_MAX_DEVICES */
void sim_set_device(int device, sim_device like);
void sim_set_device_attribute(int device, CUdevice_attribute attribute, int value);
/* Whether `device` can be given access to the memory of `peer`; either may be SIM_ALL_DEVICES. By default none can,
 * and devices of different major compute capabilities never can. */
void sim_set_peer_link(int device, int peer, bool linked);
void sim_set_most_peers(int count);          /* that a device can have, in either direction; default 8 */
bool sim_peer_enabled(int device, int peer); /* by cuCtxEnablePeerAccess, until either context's last release */

/* ---- Pending work. */

void sim_run_pending(void);  /* runs all pending work that can run */
void sim_drop_pending(void); /* ends all pending work without running it */
void sim_reset(void);        /* undoes all failures, faults and settings, and forgets any misuse */

/* ---- What happened. */

typedef struct {
    int64_t device_bytes, pinned_bytes, allocations, streams, events, modules, graphs, executables, retains;
} sim_objects;

typedef struct {
    sim_objects live;
    int64_t pending;         /* copies, fills, kernels and enqueued work that have not run yet */
    int64_t buffered_prints; /* kernels whose printf has run, and which no synchronising call has brought out */
    /* These only grow. A graph's nodes count each time that they run. */
    int64_t calls, kernels, copies, fills, waits, graph_launches;
    int64_t uploaded_bytes;  /* by copies, and by the library's own kernels */
    int64_t pageable_copies; /* which may block the caller */
    int64_t late_loads;      /* kernels loaded by their first launch, which may synchronise the context */
    int64_t peer_bytes;      /* moved straight from one device to another, of which one has access to the other */
    int64_t relayed_bytes;   /* copied between two devices without access, which the driver does through the host */
    /* These are allowed but slow or doubtful, so a test may demand none. */
    int64_t remote_accesses;  /* by kernels and fills, to memory of another device */
    int64_t foreign_copies;   /* that ran on a device which holds neither end, though some device holds one */
    int64_t nonportable_uses; /* of memory that another context pinned or registered without PORTABLE */
} sim_counts;

typedef struct {
    int64_t device_bytes, streams, events, retains; /* live */
    /* These only grow. */
    int64_t peak_device_bytes;
    int64_t kernels, copies, fills;           /* that ran in its context */
    int64_t uploaded_bytes, downloaded_bytes; /* between its memory and the host's */
    int64_t sent_bytes[SIM_MAX_DEVICES];      /* from its memory to each other device's, straight or relayed */
} sim_device_counts;

sim_counts sim_count(void);
sim_device_counts sim_count_on(int device);
int64_t sim_calls_of(const char *name); /* so far, by base name such as "cuMemAlloc" */
/* The first thing done that CUDA leaves undefined, such as freeing memory that a pending copy uses; or NULL. */
const char *sim_misuse(void);

#ifdef __cplusplus
}
#endif
#endif
