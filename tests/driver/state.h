/* What the simulated driver's files share. Everything here needs the lock, which each driver call holds. */
#ifndef TESTS_DRIVER_STATE_H
#define TESTS_DRIVER_STATE_H

#include "driver/calls.h"
#include "driver/sim.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

#define DECLARE(name, version, needs, ...) CUresult do_cu##name(__VA_ARGS__);
SIM_CALLS(DECLARE)
#undef DECLARE

/* Every handle starts with its tag, so that one of the wrong kind is refused. */
enum {
    TAG_CONTEXT = 0x51a7c0,
    TAG_STREAM,
    TAG_EVENT,
    TAG_MODULE,
    TAG_LIBRARY,
    TAG_FUNCTION,
    TAG_KERNEL,
    TAG_GRAPH,
    TAG_EXECUTABLE,
    TAG_POOL
};

enum { NO_DEVICE = -1 };

/* A device and its primary context, which is its only one. */
struct CUctx_st {
    int tag, device;
    char name[64];
    int attributes[CU_DEVICE_ATTRIBUTE_MAX];
    int64_t memory_bytes, used_bytes;
    sim_device_counts counts;
    size_t stack_bytes, heap_bytes; /* the limits: of each thread, and for malloc in kernels */
    int64_t kernel_bytes;           /* what those take, beyond what a new context has */
    bool has_heap;
    CUresult fault;
};

typedef struct {
    pthread_mutex_t lock;
    struct CUctx_st contexts[SIM_MAX_DEVICES];
    bool initialised;
    int driver_version, device_count, failing_device;
    int64_t hidden_bytes;
    sim_counts counts;
    int64_t kernels_until_fault, waits_until_ignored, waits_to_refuse;
    CUresult planned_fault;
    const char *misuse;
} sim_state;

extern sim_state sim;

void lock(void);
void unlock(void);
void *allocate(size_t bytes); /* zeroed; ends the test if memory runs out */
void *resize(void *items, size_t bytes);
void note_misuse(const char *what);
bool has_tag(const void *handle, int tag);
CUcontext current_context(void); /* NULL for none */
void reset_devices(void);
CUresult check_device(CUdevice device);
int64_t room_on_device(int device);
CUresult make_room_for(const sim_kernel *code, int device); /* its threads' stacks and its heap, as its launch does */

static inline int device_attribute(int device, CUdevice_attribute attribute)
{
    return sim.contexts[device].attributes[attribute];
}

/* Whether `chosen`, which may be SIM_ALL_DEVICES, takes in this device. */
static inline bool is_chosen(int device, int chosen)
{
    return chosen == SIM_ALL_DEVICES || chosen == device;
}

/* ---- Work is what a stream or a graph node does. Once submitted it never changes. */

typedef enum { WORK_KERNEL, WORK_COPY, WORK_FILL, WORK_CONDITIONAL, WORK_OTHER } work_kind;

typedef struct {
    int64_t references, duration_ns;
    work_kind kind;
    int device; /* whose context runs it; NO_DEVICE for that of the stream that it is given to */
    void (*run)(void *data);
    bool (*ready)(const void *data); /* NULL: always */
    void (*drop)(void *data);        /* NULL, or called as it is freed */
    CUdeviceptr owned;               /* device memory that is freed with it, or 0 */
    _Alignas(16) char data[];
} work;

work *work_create(work_kind kind, void (*run)(void *), size_t data_bytes);
work *work_keep(work *kept);
void work_release(work *released);
void work_run(work *job); /* from within running work, as a part of it */
void fault_running_context(CUresult result);
int running_device(void);

/* ---- An operation is work, or a mere marker, that waits for earlier operations. NULL is one that has ended. */

typedef struct operation operation;

/* Takes over the reference to `job`. Operations of one `lane` share the seed's favour. */
operation *operation_add(work *job, int device, uint64_t lane, operation *const *after, size_t count);
operation *operation_keep(operation *kept);
void operation_release(operation *released);
void operation_finish(operation *target); /* may drop the lock meanwhile */
bool operation_poll(operation *target);
bool operation_pending(const operation *op);
int64_t operation_end_ns(const operation *ended);
void run_eagerly(void);
void drop_faulted_work(void);
void trace(uint64_t value); /* adds it to sim_digest() */
void before_call(void);     /* without the lock */

/* ---- Streams. */

typedef struct {
    size_t *at, count;
} node_list;

typedef struct capture capture;

struct CUstream_st {
    int tag, device, priority;
    bool blocking;
    uint64_t lane;
    operation *last;
    capture *capture;
    node_list frontier; /* under capture: the nodes that its next one follows */
    struct CUstream_st *next;
};

struct CUevent_st {
    int tag, device;
    bool timing;
    operation *record;
    uint64_t capture_id; /* 0 unless last recorded under capture */
    node_list frontier;
};

CUstream first_stream(void);
CUresult find_stream(CUstream *stream); /* checks the handle, and replaces a default stream's by the stream */
bool is_legacy(CUstream stream);
CUcontext context_of(CUstream stream, CUevent event); /* of the first that is a valid handle, or else the current one */
/* Takes over the reference to `job`, which may be NULL; so may `also_after`. */
void stream_append(CUstream stream, work *job, operation *also_after);
CUresult stream_submit(CUstream stream, work *job); /* the same, or a graph node under capture */

/* ---- Graphs and capture. */

CUgraph graph_create(void);
size_t graph_add(CUgraph graph, work *job, const node_list *after);
CUgraphNode graph_node(CUgraph graph, size_t index);
/* Adds their indices to `found`. False if one is of another graph, or is named twice. */
bool graph_find_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count, node_list *found);
void graph_hold(CUgraph graph, work *object); /* takes the reference over: see user_objects.c */
bool graph_holds(CUgraph graph, const work *object);
/* Takes the job over. */
CUresult graph_add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, work *job);
bool graph_stays_on(CUgraph graph, int device); /* all of its nodes run there, and reach their memory from there */
bool while_node_is_valid(const work *node);
void graph_run_now(CUgraph graph); /* from within running work */
bool graph_ends_in(CUgraph graph, const node_list *ends);
void node_list_merge(node_list *into, const node_list *from);

CUresult capture_add(CUstream stream, work *job);
CUresult capture_record(CUevent event, CUstream stream);
CUresult capture_wait(CUstream stream, CUevent event);
CUresult capture_refuse(CUstream stream);     /* spoils its capture, if any */
CUresult capture_refuse_event(CUevent event); /* likewise */
CUresult capture_refuse_legacy(int device);   /* the legacy stream would wait for a blocking one under capture */
CUresult capture_refuse_unsafe_call(void);
void capture_spoil_own(void); /* those that this thread began */

/* ---- Memory. */

typedef enum { MEMORY_DEVICE, MEMORY_PINNED, MEMORY_REGISTERED, MEMORY_MANAGED, ALLOCATION_KINDS } memory_kind;

typedef struct {
    char *base;
    size_t bytes;
    memory_kind kind;
    int device;
    uint64_t id;
    uint8_t access[SIM_MAX_DEVICES]; /* CUmemAccess_flags, apart from what peers and pools give: see access_from() */
    bool is_mapping;                 /* of virtual memory, within a reservation */
    bool is_pooled, is_portable;
} allocation;

static inline void *pointer(CUdeviceptr at)
{
    return (void *)(uintptr_t)at; /* NOLINT(performance-no-int-to-ptr): CUDA keeps addresses as integers */
}

/* Valid until memory is next allocated or freed. */
const allocation *find_allocation(const void *at, size_t bytes); /* one that has any of these bytes, or NULL */
/* With the mappings after it, as far as this device reaches them. */
bool allocation_holds(const allocation *holder, const void *at, size_t bytes, int device);
allocation *add_allocation(char *base, size_t bytes, memory_kind kind, int device);
CUresult allocate_on_device(CUdeviceptr *at, size_t bytes, memory_kind kind, int device);
void remove_allocation(const allocation *entry);
void poison(char *base, size_t bytes);
bool find_reservation(CUdeviceptr at, CUdeviceptr *start, size_t *bytes);

/* ---- What one device reaches of another's. */

void reset_peers(void);
void forget_peers_of(int device);
bool valid_access(const CUmemAccessDesc *access, size_t count, int owner);
CUmemAccess_flags access_from(const allocation *entry, int device);
void note_use(const allocation *entry);                          /* by running work */
void count_move(const void *to, const void *from, size_t bytes); /* likewise */

static inline bool belongs_to_context(const allocation *entry)
{
    return !entry->is_mapping && !entry->is_pooled;
}

/* ---- Functions. */

struct CUfunc_st {
    int tag, device;
    bool loaded;
    const sim_kernel *code;
    int attributes[CU_FUNC_ATTRIBUTE_MAX];
    bool overridden[CU_FUNC_ATTRIBUTE_MAX]; /* by cuFuncSetAttribute */
};

/* Launches and occupancy take a CUkernel too. NULL for neither, and for a function of another device. */
CUfunction launchable(CUfunction function, int device);
bool has_code(CUfunction function); /* for its device */
bool block_fits(CUfunction function, unsigned threads, size_t dynamic_bytes);
int blocks_per_sm(CUfunction function, int threads, size_t dynamic_bytes);
sim_dim asked_cluster(const CUlaunchConfig *config); /* all zero for none */
/* Checks the cluster that a launch asks for, and replaces none by the function's own. */
CUresult settle_cluster(CUfunction function, sim_dim grid, sim_dim *cluster);

static inline size_t round_up(size_t bytes, size_t multiple)
{
    return (bytes + multiple - 1) / multiple * multiple;
}

/* ---- The work of graph nodes. */

/* `launch` names the device that the function must belong to. A cluster of 0 there leaves that to the function. */
CUresult kernel_work(CUfunction function, const sim_launch *launch, void **extra, work **made);
CUresult kernel_set_attribute(work *kernel, CUlaunchAttributeID id, const CUlaunchAttributeValue *value);
void kernel_inherit_attributes(work *kernel, const work *replaced);
CUresult kernel_make_ready(const work *kernel); /* what a launch checks and reserves, and a node does not */
CUresult fill_work(CUdeviceptr to, size_t pitch, unsigned char byte, size_t bytes, size_t rows, work **made);
bool copy_may_replace(const work *copy, const work *replaced);
bool transfer_is_in_reach(const work *copy_or_fill);                    /* of the device that runs it */
CUresult copy_work(const CUDA_MEMCPY3D *copy, int device, work **made); /* NULL for an empty one */

#pragma GCC visibility pop
#endif
