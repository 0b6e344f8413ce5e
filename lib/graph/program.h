/* A program: everything that was declared in a graph, validated, in flat arrays.
 * Plans and runs share it by reference. A graph that is changed while its program is shared copies it first. */
#ifndef SPLI_GRAPH_PROGRAM_H
#define SPLI_GRAPH_PROGRAM_H

#include <stdatomic.h>

#include <streamplan/streamplan.h>

#include "base/array.h"
#include "base/numbers.h"
#include "graph/box.h"

#define SPLI_MAX_TASKS (1 << 24)
#define SPLI_MAX_BUFFERS (1 << 24)
#define SPLI_MAX_STEPS (1 << 26)
#define SPLI_MAX_TILES (1 << 20)
#define SPLI_MAX_BYTES ((int64_t)1 << 48)
#define SPLI_MAX_REGIONS 65536
#define SPLI_MAX_NAME_BYTES 4096
#define SPLI_MAX_COST_US 1e12

enum { SPLI_MAX_GPUS = 8 };

typedef enum {
    SPLI_HOST_NONE,
    SPLI_HOST_UNKNOWN, /* prepare asks the driver; a dry run assumes pinned */
    SPLI_HOST_PINNED,
    SPLI_HOST_PAGEABLE,
    SPLI_HOST_DIRECT /* never declared: memory that only the driver's own copies may move, such as managed memory */
} spli_host_kind;

typedef struct {
    int64_t bytes;
    void *host, *device;  /* NULL in a loaded graph, and where spl_rebind is to give them */
    const spl_data *data; /* of one that is kept, unless the graph was loaded. Only a name: see handles.h */
    uint32_t name;        /* in `text`; SPLI_NONE if it has none */
    uint8_t host_kind;
    bool external : 1, fixed : 1, automatic : 1;
    bool kept : 1;      /* it lives on the host, and may stay on the GPU between launches */
    bool names_gpu : 1; /* else prepare asks the driver where an external one lies */
    uint8_t gpu;        /* of an external device side; and of a planned one in an expanded program */
} spli_buffer;

/* Whether it has one value, which the host has before and after a launch. Scratch has none that lasts. */
static inline bool spli_lives_on_host(const spli_buffer *buffer)
{
    return buffer->automatic && buffer->host_kind != SPLI_HOST_NONE;
}

typedef enum { SPLI_IN, SPLI_OUT, SPLI_INOUT, SPLI_ACCUM } spli_mode;

/* One region of one task. Its side of the buffer follows from the task: see spli_use_on_host(). */
typedef struct {
    spli_box box;
    int64_t each, halo[2]; /* each: units of `axis` an item, or 0 where every tile has the whole region */
    uint32_t buffer;
    uint8_t mode, axis;
    bool packed; /* the task asks for every pitch that the box has, so the planner may change them */
    bool depend; /* no parameter: reached through another region's pointer, or not at all */
} spli_use;

typedef enum {
    SPLI_ARG_REGION,
    SPLI_ARG_PITCH,
    SPLI_ARG_PLANE_PITCH,
    SPLI_ARG_VALUE,
    SPLI_ARG_VALUE_AT,
    SPLI_ARG_TILE_FIRST,
    SPLI_ARG_TILE_ITEMS
} spli_arg_kind;

/* A parameter, or a field within the nearest earlier parameter, which is then a VALUE or VALUE_AT. */
typedef struct {
    const void *at;        /* VALUE_AT */
    uint32_t index;        /* REGION and the pitches: the use, from the task's first. VALUE: the offset in `values` */
    uint32_t size;         /* 0 for TILE_FIRST and TILE_ITEMS as parameters, which take the kernel's size */
    uint32_t field_offset; /* SPLI_NONE for a parameter */
    uint8_t kind;
    uint8_t member_type; /* of a pitch or a tile's number in SPL_FIELD(), which is converted; else SPL_MEMBER_OTHER */
} spli_arg;

typedef enum {
    SPLI_H2D,
    SPLI_D2H,
    SPLI_D2D,
    SPLI_FILL,
    SPLI_KERNEL,
    SPLI_CALL,
    SPLI_HOST,
    SPLI_SECTION
} spli_task_kind;

/* To the planner a section is a call, and all of a graph's stand in this queue, which keeps their order. */
#define SPLI_SECTION_QUEUE UINT64_MAX

/* What a kernel, call or host task has beyond its regions. Defaults are filled in. */
typedef struct {
    int64_t items;           /* -1 if it is no loop */
    int64_t grain;           /* at least 1; a multiple of items_per_block unless the kernel takes spl_tile_items */
    int64_t items_per_block; /* kernels only */
    int64_t blocks;          /* of the whole task, saturated; -1 if unknown, as for a call: it then fills the GPU */
    uint64_t queue;
    uint64_t family, shape, identity;  /* hashes: of the code; with its sizes; and with its by-value arguments too */
    double cost_us, flops, bytes, sms; /* 0 if not given, save for cost_us, which is then -1 */
    uint32_t block[3], shared_bytes;
    uint32_t grid[3], cluster[3]; /* in a loop, grid[axis] comes from each tile's items; cluster is 0 if not given */
    uint32_t first_arg, arg_count;
    uint32_t outer; /* of a section that has `held_uses`: the task that it is directly inside */
    uint8_t axis;
    bool capturable, cooperative;
    bool imported; /* a call that has no callback: `user` is the application's CUDA Graph */
    spl_fn fn;     /* fn.name is NULL: the task has the name */
    int (*callback)(const spl_frame *);
    void *user;
} spli_work;

/* Whether a kernel's launch needs more than its grid, block and shared memory. */
static inline bool spli_has_launch_attributes(const spli_work *work)
{
    return work->cluster[0] || work->cooperative;
}

/* A copy has two uses, `from` (in) and then `to` (out), of equal shape or with one a flat range. A fill has one. */
typedef struct {
    uint32_t name; /* in `text`; SPLI_NONE if it has none */
    uint32_t first_use, use_count;
    uint32_t work;  /* SPLI_NONE for a copy or fill */
    double copy_us; /* a copy's or fill's "cost_us" from a file; else -1 */
    uint8_t kind, fill_byte;
    uint8_t gpu;      /* where it runs, unless the planner moves it; 0 for a host task */
    bool movable : 1; /* the planner may choose its GPU. It always may for a copy or fill */
    bool empty : 1;   /* no bytes, blocks or items, or an automatic buffer's copy to itself: it only passes order on */
    uint32_t held_uses; /* of a section: so many of its last uses are those of the sections that it is inside */
} spli_task;

typedef struct {
    uint32_t earlier, later;
} spli_after;

typedef struct spli_program {
    atomic_uint references;
    uint32_t id;   /* as in the graph's handles */
    bool runnable; /* false for a loaded graph */
    bool has_automatic, has_sections;
    SPLI_ARRAY(spli_buffer) buffers;
    SPLI_ARRAY(spli_task) tasks;
    SPLI_ARRAY(spli_work) works;
    SPLI_ARRAY(spli_use) uses;
    SPLI_ARRAY(spli_arg) args;
    SPLI_ARRAY(spli_after) afters; /* in any order, and perhaps repeated */
    SPLI_ARRAY(char) text;
    SPLI_ARRAY(unsigned char) values; /* each starts at a multiple of 16, or of its size if that is less */

    /* Only while the planner works on a program that it has expanded (plan/infer/expand.h); else NULL. */
    const struct spli_program *declared;
    const uint32_t *task_origins;   /* for each task, the declared one that it is, or that it copies for */
    const uint32_t *buffer_origins; /* for each buffer, the declared one that it is, or that it stands in for */
} spli_program;

const spli_program *spli_program_retain(const spli_program *program);
void spli_program_release(const spli_program *program);        /* takes NULL */
spli_program *spli_program_clone(const spli_program *program); /* NULL if memory runs out */

size_t spli_name_length(const char *name); /* takes NULL, and stops just past the limit */

/* For messages: "task 'blur'" or "task 3 (h2d)"; "buffer 'x'" or "buffer 2". Long names are shortened. */
typedef struct {
    char text[160];
} spli_label;
spli_label spli_task_label(const spli_program *program, uint32_t task);
spli_label spli_buffer_label(const spli_program *program, uint32_t buffer);

/* Whether tasks of this kind have an spli_work. The others are copies and fills. */
static inline bool spli_kind_has_work(spli_task_kind kind)
{
    return kind == SPLI_KERNEL || kind == SPLI_CALL || kind == SPLI_HOST || kind == SPLI_SECTION;
}

static inline bool spli_reads_and_writes(spli_mode mode)
{
    return mode == SPLI_INOUT || mode == SPLI_ACCUM;
}

static inline bool spli_use_writes(const spli_task *task, const spli_use *use)
{
    return !task->empty && use->mode != SPLI_IN && spli_box_volume(&use->box);
}

/* While a graph is declared, this is the task in hand. */
static inline spli_task *spli_newest_task(const spli_program *program)
{
    return &program->tasks.at[program->tasks.count - 1];
}

/* NULL for a copy or fill. */
static inline const spli_work *spli_work_of(const spli_program *program, uint32_t task)
{
    const uint32_t work = program->tasks.at[task].work;
    return work == SPLI_NONE ? NULL : &program->works.at[work];
}

static inline bool spli_use_on_host(const spli_task *task, uint32_t use)
{
    return task->kind == SPLI_HOST || (task->kind == SPLI_H2D && use == 0) || (task->kind == SPLI_D2H && use == 1);
}

/* Where along its axis the tile that starts at item `first` starts to touch a use that has `each`. */
static inline int64_t spli_use_tile_low(const spli_use *use, int64_t first)
{
    return spli_min(spli_box_extent(&use->box, (spli_axis)use->axis),
                    spli_multiply_saturated(spli_max(0, first - use->halo[0]), use->each));
}

/* What a tile touches, its halo included. */
static inline spli_box spli_use_tile(const spli_use *use, int64_t first, int64_t items)
{
    if (!use->each)
        return use->box;
    const int64_t end = spli_multiply_saturated(spli_add_saturated(first + items, use->halo[1]), use->each);
    return spli_box_slice(use->box, (spli_axis)use->axis, spli_use_tile_low(use, first),
                          spli_min(end, spli_box_extent(&use->box, (spli_axis)use->axis)));
}

#endif
