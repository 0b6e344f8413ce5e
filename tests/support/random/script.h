/* A script is a random, valid program as plain data. The library and the serial interpreter both run it. */
#ifndef TESTS_SUPPORT_RANDOM_SCRIPT_H
#define TESTS_SUPPORT_RANDOM_SCRIPT_H

#include "support/random/dice.h"
#include "support/random/mix.h"

enum { SCRIPT_BUFFERS = 8, SCRIPT_TASKS = 640, SCRIPT_BUFFER_BYTES = 1 << 19, SCRIPT_GPUS = 4 };

typedef enum {
    IN_PINNED,
    IN_PAGEABLE,
    IN_REGISTERED,
    IN_MANAGED,
    IN_DEVICE,                          /* of device 0; the further devices follow */
    IN_MARKS = IN_DEVICE + SCRIPT_GPUS, /* pinned too, but it holds mix.marks and no buffer */
    MEMORY_KINDS,
    NOWHERE
} memory_kind;

typedef struct {
    int buffer, offset;
    int extent[3], stride[3]; /* bytes, rows, planes. A stride of 0: the shape lacks that axis */
} shape;

typedef struct {
    int bytes;
    memory_kind host, device; /* planned memory is NOWHERE */
    bool fixed, automatic, declares_kind, names_gpu;
    int gpu;        /* of an external or fixed one, as a place in the context's list */
    shape layout;   /* how the program mostly sees it */
    int axis, each; /* of the layout, for one item of the script's usual loop */
} script_buffer;

typedef enum { DO_H2D, DO_D2H, DO_D2D, DO_FILL, DO_KERNEL, DO_CALL, DO_HOST } task_kind;

typedef struct {
    const sim_kernel *kernel; /* one whose cluster is compiled in, or NULL */
    int cluster[3], shared_bytes;
    bool declares_cluster;
} launch_attributes;

#define NO_ATTRIBUTES ((launch_attributes){.cluster = {1, 1, 1}})

/* How a kernel or call comes to its GPU. The first is how programs for one GPU have it: a CUfunction of device 0, and a
 * call that says nothing. */
typedef enum { ON_FIRST_GPU, MOVABLE, TIED_BY_NAME, TIED_BY_FUNCTION } tie_kind;

typedef struct {
    task_kind kind;
    shape shapes[MIX_OPERANDS];          /* a copy's are `to`, then `from` */
    mix work;                            /* without its addresses */
    int after, witnesses[MIX_WITNESSES]; /* earlier tasks, or -1 */
    int queue, threads, cost_us, cost_sms;
    launch_attributes attributes;
    tie_kind tie;
    int gpu, device; /* unless it is movable: its place in the context's list, and CUDA's number */
    bool asks_pitch[MIX_OPERANDS];
    bool loop, live, by_fields, capturable, gives_grain;
} script_task;

typedef struct {
    script_buffer buffers[SCRIPT_BUFFERS];
    script_task tasks[SCRIPT_TASKS];
    int buffer_count, task_count, items;
    bool is_chain;     /* of hundreds of brief kernels, which go out in bundles */
    bool is_time_loop; /* of sweeps with halos, whose tiles a budget skews */
} script;

void script_make(script *made, uint64_t seed); /* with no launch attributes or ties yet: see attributes.h and ties.h */

/* A layered model of automatic buffers, which prefetches or spills in half its size. */
void script_make_model(script *made, uint64_t seed);

/* Makes most of its planned buffers automatic. That changes what it computes, and leaves it valid. */
void script_make_automatic(script *s, uint64_t seed);

/* ---- Shapes. */

static inline int shape_volume(const shape *s)
{
    return s->extent[0] * s->extent[1] * s->extent[2];
}

/* The offset of a row, counted through all planes. */
static inline int shape_row(const shape *s, int row)
{
    return s->offset + row / s->extent[1] * s->stride[2] + row % s->extent[1] * s->stride[1];
}

static inline int shape_rows(const shape *s)
{
    return s->extent[0] ? s->extent[1] * s->extent[2] : 0;
}

void shape_lay_out(dice *d, script_buffer *buffer, int index, int items, int widest);
shape shape_whole(const script *s, int buffer);
shape shape_any(dice *d, const script *s, int buffer);
shape shape_small(dice *d, const script *s, int buffer, int most_bytes);
/* Finds room for these extents. With `flat`, as one range. */
bool shape_fit(dice *d, const script *s, int buffer, const int extent[3], bool flat, shape *found);
bool shapes_meet(const shape *a, const shape *b);

#endif
