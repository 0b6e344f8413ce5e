/* A plan is a closed program: every step, wait and address. Reports, the verifier and the run read only this. */
#ifndef SPLI_PLAN_PLAN_H
#define SPLI_PLAN_PLAN_H

#include "graph/program.h"
#include "machine/estimate.h"
#include "plan/recipe.h"

enum { SPLI_MAX_MEMORIES = 3 * SPLI_MAX_GPUS + 3 };

typedef enum {
    SPLI_ARENA,            /* the library's memory on a GPU, which holds the planned buffers */
    SPLI_STAGING_POOL,     /* the library's pinned memory */
    SPLI_HOST_BUFFERS,     /* the application's: each buffer's host side, counted from its own start */
    SPLI_EXTERNAL_BUFFERS, /* likewise, the device sides that the application has on a GPU */
    SPLI_SPILL_AREA,       /* pinned memory of the library's, for evicted scratch */
    SPLI_RESIDENT_DATA     /* the library's memory on a GPU, for kept data that a launch never evicts: see spli_kept */
} spli_memory_kind;

typedef struct {
    int64_t bytes; /* that the plan needs of it; 0 for the application's */
    uint8_t kind;
    uint8_t gpu; /* 0 for the host's */
} spli_memory;

/* The table that places index. Every plan has these six rows, for the host and the first GPU. Each further GPU adds
 * three, for its arena, its external buffers and its resident data: the second GPU's arena is row 6. */
enum { SPLI_IN_ARENA, SPLI_IN_STAGING, SPLI_IN_HOST, SPLI_IN_EXTERNAL, SPLI_IN_SPILL, SPLI_IN_RESIDENT };
typedef struct {
    uint32_t count;
    spli_memory at[SPLI_MAX_MEMORIES];
} spli_memories;

/* These give the row of a GPU's memory. */
static inline uint8_t spli_arena_row(uint32_t gpu)
{
    return (uint8_t)(gpu ? 3 * gpu + 3 : SPLI_IN_ARENA);
}

static inline uint8_t spli_external_row(uint32_t gpu)
{
    return (uint8_t)(gpu ? 3 * gpu + 4 : SPLI_IN_EXTERNAL);
}

static inline uint8_t spli_resident_row(uint32_t gpu)
{
    return (uint8_t)(3 * gpu + SPLI_IN_RESIDENT);
}

typedef struct {
    int64_t at, pitch, plane_pitch; /* a pitch is set wherever the region or move has that axis */
    uint32_t buffer;                /* whose bytes these are; SPLI_NONE for an empty region, which lies nowhere */
    uint8_t memory;                 /* its row in the plan's table */
} spli_place;

/* Never empty. A fill's has no `from`. The moves of one step do not depend on each other. */
typedef struct {
    spli_place from, to;
    int64_t bytes, rows, planes;
    uint32_t task;
    bool inferred; /* of an automatic buffer. It is no part of `task`, which only reads or wrote its bytes */
} spli_move;

/* Bytes of kept data that are on the GPU when a launch starts, and have their newest values there when it ends.
 * Two share a byte of a buffer only on different GPUs. `move` is the upload that would
 * put them there, and it ends in one of two memories:
 *
 * - SPLI_RESIDENT_DATA: they are resident, and stay where they are. Each is an allocation of its own, which belongs to
 * the data and serves other plans too. So `to.at` is only a label, and no place or move reaches from one into the next.
 *   It equals `from.at` modulo SPLI_ALIGNMENT, unless the bytes are packed. The host's copy may be stale.
 * - SPLI_ARENA: they are prefetched. If the launch uses their room for other things, it uploads them again before it
 *   ends. The host has them too, so the arena may be given up at any time between launches. */
typedef struct {
    spli_move move;
    bool is_overwritten; /* a launch writes all of it before it reads any, so it need not be uploaded first */
} spli_kept;

typedef enum {
    SPLI_STEP_H2D,
    SPLI_STEP_D2H,
    SPLI_STEP_D2D, /* also a halo's copy, whose task is the one that gives or takes its bytes */
    SPLI_STEP_FILL,
    SPLI_STEP_KERNEL,
    SPLI_STEP_CALL, /* also a section */
    SPLI_STEP_HOST,
    SPLI_STEP_STAGE, /* a host thread's copy between pageable memory and the staging pool, either way */
    SPLI_STEP_PEER   /* a copy from one GPU to another, on a stream of the first */
} spli_step_kind;
enum { SPLI_STEP_KINDS = SPLI_STEP_PEER + 1 };

/* Of the link between the host and a GPU. */
typedef enum { SPLI_UP, SPLI_DOWN, SPLI_DIRECTIONS } spli_direction;

/* How the moves of an h2d or d2h step are issued. Copies one by one may stand in for any of the others.
 * SPAN: they are ranges that follow each other without a gap on both sides, so one copy moves them all. */
typedef enum { SPLI_BY_COPY, SPLI_BY_BATCH, SPLI_BY_GATHER, SPLI_BY_SPAN } spli_method;

typedef struct {
    int64_t start_ns, end_ns;
    int64_t first_item, items; /* of a loop, whole or cut; else 0 */
    uint32_t task;             /* for a step with moves, that of the first */
    uint32_t first, count;     /* its `places`, one for each use of the task in their order; or its `moves` */
    uint32_t first_wait;       /* in `waits`: earlier steps of other streams, at most one for each stream */
    uint32_t stream;
    uint16_t wait_count;
    uint8_t kind, method;
} spli_step;

typedef enum {
    SPLI_STREAM_H2D,
    SPLI_STREAM_D2H,
    SPLI_STREAM_COPY,    /* both directions, on a machine with one copy engine */
    SPLI_STREAM_PEER,    /* copies out of its GPU to the others; with one copy engine they are on SPLI_STREAM_COPY */
    SPLI_STREAM_COMPUTE, /* index 0 takes what fills the GPU; the others deserve a higher CUDA priority */
    SPLI_STREAM_CALL_QUEUE,
    SPLI_STREAM_SECTIONS, /* stands for whichever streams the application enters them on */
    SPLI_STREAM_HOST,
    SPLI_STREAM_HOST_QUEUE,
    SPLI_STREAM_STAGING /* each direction has its own threads, so indices reach twice staging_threads */
} spli_stream_kind;

typedef struct {
    uint64_t index; /* among its kind on its GPU, perhaps with gaps; for a queue, the queue's number */
    uint8_t kind;
    uint8_t gpu; /* that its steps are on; 0 for the host's threads */
} spli_stream;

typedef enum {
    SPLI_IDLE,      /* what a node holds that takes no time */
    SPLI_UPLOAD,    /* a copy engine. On a GPU that has only one, it also downloads */
    SPLI_DOWNLOAD,  /* the second copy engine */
    SPLI_PEER_LINK, /* out of a GPU to the others */
    SPLI_SMS,
    SPLI_HOST_THREADS,
    SPLI_STAGERS,     /* the threads that copy between pageable memory and the staging pool */
    SPLI_ISSUER,      /* the thread that issues steps to the GPUs */
    SPLI_HOST_UPLINK, /* what the uploads of all GPUs share, where that is less than their links together */
    SPLI_HOST_DOWNLINK,
    SPLI_RESOURCE_KINDS
} spli_resource_kind;

/* Each GPU has up to four resources, and all share up to six. */
enum { SPLI_MAX_RESOURCES = 4 * SPLI_MAX_GPUS + 6 };

/* Something that steps compete for. */
typedef struct {
    uint32_t capacity;              /* thread slots of the SMs, threads of the host, or 1 */
    uint16_t first_stream, streams; /* its streams or threads, as a schedule numbers them */
    uint8_t kind;
    uint8_t gpu;      /* 0 for the host's */
    uint8_t opposite; /* of a copy engine: the other one on its link, which slows it; else SPLI_NO_RESOURCE */
} spli_resource;

/* The first row of every table of resources is an SPLI_IDLE one. */
enum { SPLI_NO_RESOURCE = 0 };

typedef struct {
    uint32_t count;
    spli_resource at[SPLI_MAX_RESOURCES];
} spli_resources;

/* What STREAMPLAN_REPLAY asks for. */
typedef enum { SPLI_REPLAY_IF_IT_PAYS, SPLI_REPLAY_ALWAYS, SPLI_REPLAY_NEVER } spli_replay_wish;

/* Why launches are not replayed: a sentence, or what follows a task's name. `text` is static, and NULL if they are. */
typedef struct {
    const char *text;
    uint32_t task; /* or SPLI_NONE */
} spli_obstacle;

/* Why a loop has the tiles that it has. */
typedef enum {
    SPLI_TILES_ASKED,   /* options.tiles */
    SPLI_TILES_FASTEST, /* of the counts that were tried; 1 where cutting loses */
    SPLI_TILES_BUDGET,  /* so many take turns in the memory */
    SPLI_TILES_GRAIN,   /* its items are too few for its grain */
    SPLI_TILES_QUEUE,   /* a queue's tasks are never cut */
    SPLI_TILES_NO_GAIN, /* it has no region with `each` that a transfer or a loop of another engine shares */
    SPLI_TILES_SERIAL,  /* the serial order overlaps nothing */
    SPLI_TILES_GRID,    /* fewer would need a larger grid than CUDA allows */
    SPLI_TILES_CLIPPED, /* so many are left of a larger program's (clip.h) */
    SPLI_TILES_GPUS,    /* several GPUs share them (spread/loops.h) */
    SPLI_TILES_PORTIONS /* the regions of some stay on the GPU (infer/portions.h) */
} spli_tile_reason;
enum { SPLI_TILE_REASONS = SPLI_TILES_PORTIONS + 1 };

typedef struct {
    uint32_t task, tiles;
    uint8_t reason;
    bool tapered; /* its first and last tiles are smaller */
} spli_loop_note;

/* Steps that each need the one before. */
typedef struct {
    int64_t ns;     /* if issued directly, without the issuing */
    int64_t on_sms; /* how many of them run there */
} spli_chain;

enum { SPLI_BUNDLE_KERNELS = 16 };
/* Up to so many staged bytes, waking other threads costs more than they save, so whoever advances such a light launch
 * also does its staging. A submit's arrays are fresh in its caller's caches, which makes that hold for longer. */
enum { SPLI_MOST_LIGHT_BYTES = 256 << 10, SPLI_MOST_ONE_OFF_LIGHT_BYTES = 2 << 20 };

struct spl_plan {
    const spli_program *program;
    spl_machine machine; /* without its learned costs, and with the GPUs that were planned for */
    spl_options options;
    spli_recipe recipe; /* the choices that made it */

    SPLI_ARRAY(spli_step) steps;     /* in an order in which they can be issued. None is empty or only joins others */
    SPLI_ARRAY(spli_stream) streams; /* each has a step */
    SPLI_ARRAY(spli_place) places;   /* where the first byte that a step touches lies, its halo included */
    SPLI_ARRAY(spli_move) moves;
    spli_indices waits;
    SPLI_ARRAY(spli_kept) kept; /* first the resident ones, by GPU and then `to.at`; then the prefetched */
    SPLI_ARRAY(spli_move)
    owed; /* the downloads that would bring home what a launch writes of those, and leaves there */
    spli_memories memories;
    int64_t launches_to_earn; /* if it is replayed: so many go before the building of its CUDA Graph pays */
    bool is_one_block;        /* its arrays lie behind it, and cannot grow */

    /* The rest is only reported. Times are those of the recipe's way of issuing, and of a replay if it has both. */
    int64_t makespan_ns, lower_bound_ns;
    int64_t first_ns;             /* of a launch that is not replayed */
    int64_t direct_ns, serial_ns; /* with steps issued one by one, as they are by spl_measure() */
    spli_chain longest_chain;
    spli_resources resources;
    int64_t busy_ns[SPLI_MAX_RESOURCES]; /* for each of those, its load over its capacity */
    spli_obstacle no_replay;
    int64_t budget_bytes;
    int64_t least_bytes[SPLI_DIRECTIONS]; /* that any plan moves; only with automatic buffers */
    int64_t uncut_ns;                     /* predicted with every loop whole, and direct issuing; 0 if not tried */
    int64_t one_gpu_ns;   /* predicted on one GPU alone; 0 if that is this plan, or was not tried, or does not fit */
    int64_t unbounded_ns; /* predicted without the budget; 0 where the budget held nothing back */
    int64_t pinned_ns;    /* predicted with `pin_buffer` pinned; 0 unless that gains over 10% */
    uint32_t pin_buffer;  /* SPLI_NONE: all pageable buffers together */
    uint32_t tasks_by_cost_source[SPLI_COST_SOURCES];
    uint32_t buffers_assumed_pinned;
    const char *order_name; /* the priority that won; static text */
    SPLI_ARRAY(spli_loop_note) loops;
    SPLI_ARRAY(struct spli_lifetime) lifetimes; /* only with `explain` */
};

/* Arena bytes that are in use from the start of one step to the end of another. */
typedef struct spli_lifetime {
    int64_t bytes, start_ns, end_ns;
    uint8_t gpu;
} spli_lifetime;

/* Writes the rows for so many GPUs, with no bytes yet. */
void spli_list_memories(uint32_t gpus, spli_memories *memories);
/* Of the longest arena. */
int64_t spli_arena_bytes(const spl_plan *plan);
/* On the GPU that has most. Launches that overlap share these, while each has its own arena. */
int64_t spli_resident_bytes(const spl_plan *plan);

/* How many GPUs its table of memories is for. That may be fewer than `machine.gpus`, and some may have no step. */
static inline uint32_t spli_plan_gpu_count(const spl_plan *plan)
{
    return plan->memories.count / 3 - 1;
}

static inline uint32_t spli_step_gpu(const spl_plan *plan, const spli_step *step)
{
    return plan->streams.at[step->stream].gpu;
}

static inline int64_t spli_staging_bytes(const spl_plan *plan)
{
    return plan->memories.at[SPLI_IN_STAGING].bytes;
}

static inline int64_t spli_spill_bytes(const spl_plan *plan)
{
    return plan->memories.at[SPLI_IN_SPILL].bytes;
}

static inline const spli_memory *spli_memory_of(const spl_plan *plan, const spli_place *place)
{
    return &plan->memories.at[place->memory];
}

/* Whether it is the library's. Else each buffer in it is an allocation of the application's. */
static inline bool spli_is_owned(const spli_memory *memory)
{
    return memory->kind != SPLI_HOST_BUFFERS && memory->kind != SPLI_EXTERNAL_BUFFERS;
}

/* So many items of each array. */
typedef struct {
    size_t steps, streams, places, moves, waits, kept, owed, loops, lifetimes;
} spli_plan_room;

/* An empty plan, in one block with its arrays. NULL if memory runs out. */
spl_plan *spli_plan_with_room(const spli_plan_room *room);
/* The same plan for an equal program, which it retains. NULL if memory runs out. */
spl_plan *spli_plan_copy(const spl_plan *plan, const spli_program *program);
/* The memory that a copy holds, without its program. */
int64_t spli_plan_bytes(const spl_plan *plan);

int64_t spli_step_bytes(const spl_plan *plan, const spli_step *step);     /* that it copies or fills */
int64_t spli_moved_bytes(const spl_plan *plan, spli_direction direction); /* over the link, in one launch */

/* The load of the busiest resource of this kind, over its capacity. */
int64_t spli_busy_ns(const spl_plan *plan, spli_resource_kind kind);

static inline uint8_t spli_step_kind_of(const spli_task *task)
{
    static const uint8_t kinds[] = {
        [SPLI_H2D] = SPLI_STEP_H2D,   [SPLI_D2H] = SPLI_STEP_D2H,       [SPLI_D2D] = SPLI_STEP_D2D,
        [SPLI_FILL] = SPLI_STEP_FILL, [SPLI_KERNEL] = SPLI_STEP_KERNEL, [SPLI_CALL] = SPLI_STEP_CALL,
        [SPLI_HOST] = SPLI_STEP_HOST, [SPLI_SECTION] = SPLI_STEP_CALL};
    return kinds[task->kind];
}

/* These take the kind of a step or of a node. */
static inline bool spli_crosses_link(uint8_t kind)
{
    return kind == SPLI_STEP_H2D || kind == SPLI_STEP_D2H;
}

/* Over the host's link or the peer link. */
static inline bool spli_takes_copy_engine(uint8_t kind)
{
    return spli_crosses_link(kind) || kind == SPLI_STEP_PEER;
}

static inline bool spli_has_moves(uint8_t kind)
{
    return spli_crosses_link(kind) || kind == SPLI_STEP_D2D || kind == SPLI_STEP_FILL || kind == SPLI_STEP_STAGE ||
           kind == SPLI_STEP_PEER;
}

static inline bool spli_computes_on_gpu(uint8_t kind)
{
    return kind == SPLI_STEP_KERNEL || kind == SPLI_STEP_CALL;
}

static inline bool spli_runs_on_thread(uint8_t kind)
{
    return kind == SPLI_STEP_HOST || kind == SPLI_STEP_STAGE;
}

/* Of a kind that crosses the link. */
static inline spli_direction spli_direction_of(uint8_t kind)
{
    return kind == SPLI_STEP_H2D ? SPLI_UP : SPLI_DOWN;
}

static inline bool spli_step_has_moves(const spli_step *step)
{
    return spli_has_moves(step->kind);
}

/* The task that a step's nth move, or the step itself if it has none, is a part of; or SPLI_NONE. */
static inline uint32_t spli_task_served(const spl_plan *plan, const spli_step *step, uint32_t nth)
{
    if (!spli_step_has_moves(step))
        return step->task;
    const spli_move *move = &plan->moves.at[step->first + nth];
    return move->inferred ? SPLI_NONE : move->task;
}

static inline bool spli_step_is_section(const spl_plan *plan, const spli_step *step)
{
    return plan->streams.at[step->stream].kind == SPLI_STREAM_SECTIONS;
}

static inline bool spli_step_is_copy(const spli_step *step)
{
    return spli_crosses_link(step->kind) || step->kind == SPLI_STEP_D2D || step->kind == SPLI_STEP_PEER;
}

static inline bool spli_is_copy_engine(const spli_resource *resource)
{
    return resource->kind == SPLI_UPLOAD || resource->kind == SPLI_DOWNLOAD;
}

static inline bool spli_stream_is_link(const spli_stream *stream)
{
    return stream->kind == SPLI_STREAM_H2D || stream->kind == SPLI_STREAM_D2H || stream->kind == SPLI_STREAM_COPY;
}

static inline bool spli_stream_is_queue(const spli_stream *stream)
{
    return stream->kind == SPLI_STREAM_CALL_QUEUE || stream->kind == SPLI_STREAM_HOST_QUEUE;
}

static inline bool spli_stream_is_thread(const spli_stream *stream)
{
    return stream->kind == SPLI_STREAM_HOST || stream->kind == SPLI_STREAM_HOST_QUEUE ||
           stream->kind == SPLI_STREAM_STAGING;
}

#endif
