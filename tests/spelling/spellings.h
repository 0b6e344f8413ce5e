/* The ordinary ways to spell a graph. This text must compile, without a warning, as C and as CUDA C++. */
#ifndef TESTS_SPELLING_SPELLINGS_H
#define TESTS_SPELLING_SPELLINGS_H

#include <assert.h>
#include <stdbool.h>

#include <streamplan/streamplan.h>

/* These travel by value or lie inside a descriptor, so they can never change. */
static_assert(sizeof(spl_region) == 96 && sizeof(spl_arg) == 128 && sizeof(spl_task) == 8, "handles");
static_assert(sizeof(spl_dim) == 32 && sizeof(spl_dim_field) == 32 && sizeof(spl_loop) == 16, "sizes");
static_assert(sizeof(spl_fn) == 32 && sizeof(spl_cost) == 64 && sizeof(spl_status) == 4 && sizeof(spl_gpu) == 16,
              "others");

/* A descriptor may grow, but its fields stay put. Tail padding would be read as a later field. */
#define ENDS_WITH(type, field, offset, bytes) \
    static_assert(offsetof(type, field) == (offset) && sizeof(type) == (offset) + (bytes), #type)
static_assert(offsetof(spl_buffer_desc, flags) == 32, "the last field of release 0.1.0");
ENDS_WITH(spl_buffer_desc, gpu, 48, sizeof(spl_gpu));
static_assert(offsetof(spl_kernel_desc, cluster) == 216, "the last field of release 0.1.0");
ENDS_WITH(spl_kernel_desc, gpu, 224 + sizeof(spl_dim), sizeof(spl_gpu));
static_assert(offsetof(spl_callback_desc, flags) == 128, "the last field of release 0.1.0");
ENDS_WITH(spl_callback_desc, gpu, 136, sizeof(spl_gpu));
static_assert(offsetof(spl_options, flags) == 48, "the last field of release 0.1.0");
ENDS_WITH(spl_options, gpus, 72, sizeof(size_t));
static_assert(offsetof(spl_context_desc, flags) == 40, "the last field of release 0.1.0");
ENDS_WITH(spl_context_desc, device_count, 72, sizeof(size_t));
ENDS_WITH(spl_section_desc, inside, 72, sizeof(spl_task));
static_assert(offsetof(spl_frame, user) == 56, "the last field of release 0.1.0");
ENDS_WITH(spl_frame, device, 72, sizeof(int64_t));

static int do_nothing(const spl_frame *frame)
{
    return frame->count < 0;
}

/* Needs the kernels scale(int, float, float *) and idle(). `evaluations` counts to 2. */
static spl_task declare_in_every_spelling(spl_graph *g, float *host, int n, long long wide, int *evaluations)
{
    const unsigned short narrow = 64;
    const spl_region x = spl_buffer(g, .name = "x", .bytes = n * sizeof *host, .host = host);
    spl_buffer(g, .bytes = n);
    spl_buffer(g, .bytes = wide, .flags = SPL_PINNED | SPL_FIXED);
    spl_buffer(g, .bytes = narrow);
    spl_h2d(g, x);
    spl_kernel(g, SPL_KERNEL(scale, .block = spl_dim1(narrow), .loop = spl_items(n), .cost = {.flops = 2 * n}),
               spl_tile_items(), spl_float(2), spl_inout(spl_each(x, sizeof *host)));
    spl_kernel(g, SPL_KERNEL(idle, .grid = spl_dim2(wide, ++*evaluations)));

    spl_kernel_desc kept = SPL_KERNEL(idle, .name = "kept", .shared_bytes = n);
    kept.fn = SPL_FN(scale);
    kept.grid = spl_dim1(n);
    kept.shared_bytes += 8;
    spl_kernel(g, kept, spl_int(++*evaluations), spl_float(1), spl_inout(x));

    const spl_task outer = spl_section(g, SPL_SECTION(.name = "outer"));
    spl_section(g, SPL_SECTION(.name = "inner", .inside = outer), spl_in(x), spl_int(1));
    spl_call(g, SPL_CALLBACK(do_nothing));
    spl_host(g, SPL_CALLBACK(do_nothing, .name = "look", .user = host, .queue = 1), spl_in(x));
    return spl_d2h(g, x);
}

typedef enum { RED, GREEN } colour;
typedef struct {
    const float *x;
    int n;
    const unsigned short first;
    struct {
        signed char tiny;
        bool flag;
    } inner;
    double sizes[2];
    colour tint;
    float pair[2];
} view;

#define MEMBER_IS(member, type) \
    static_assert(SPL_MEMBER_TYPE(SPL_MEMBER_OF(view, member)) == SPL_MEMBER_##type, #member)
/* NOLINTBEGIN(misc-redundant-expression) */
MEMBER_IS(x, OTHER);
MEMBER_IS(n, SIGNED);
MEMBER_IS(first, UNSIGNED);
MEMBER_IS(inner.tiny, SIGNED);
MEMBER_IS(inner.flag, BOOL);
MEMBER_IS(sizes[1], FLOATING);
MEMBER_IS(tint, UNSIGNED);
MEMBER_IS(pair, OTHER);
MEMBER_IS(inner, OTHER);
/* NOLINTEND(misc-redundant-expression) */

/* `evaluations` counts to 1. */
static void declare_fields(spl_graph *g, int *evaluations)
{
    const view v = {NULL, 0, 0, {0, false}, {0, 0}, RED, {0, 0}};
    const spl_region x = spl_buffer(g, .bytes = 400);
    spl_call(g, SPL_CALLBACK(do_nothing, .loop = spl_items(100)), spl_value(&v, sizeof v),
             SPL_FIELD(view, x, spl_out(spl_each(x, 4))), SPL_FIELD(view, n, spl_tile_items()),
             SPL_FIELD(view, first, spl_tile_first()), SPL_FIELD(view, inner.tiny, spl_int(++*evaluations)),
             SPL_FIELD(view, inner.flag, spl_int(1)), SPL_FIELD(view, sizes[1], spl_float(2)),
             SPL_FIELD(view, tint, spl_int(GREEN)), SPL_FIELD(view, pair, spl_value(v.pair, sizeof v.pair)));
}

#endif
