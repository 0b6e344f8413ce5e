#ifndef TESTS_GRAPH_COMMON_H
#define TESTS_GRAPH_COMMON_H

#include "graph/build.h"
#include "support/suite.h"

/* Declaring needs no code, so these tasks have none. */
#define KERNEL(...) SPL_DESC(spl_kernel_desc, .name = "k", __VA_ARGS__)
#define ONE_BLOCK KERNEL(.grid = spl_dim1(1))
#define LOOP(items) SPL_DESC(spl_callback_desc, .name = "k", .loop = spl_items(items))

/* A new graph `g`, with pinned buffers `x` and `y` of 4,096 bytes. */
#define NEW_GRAPH                                                                        \
    spl_graph *const g = spl_graph_create();                                             \
    const spl_region x = spl_buffer(g, .name = "x", .bytes = 4096, .flags = SPL_PINNED); \
    const spl_region y = spl_buffer(g, .name = "y", .bytes = 4096, .flags = SPL_PINNED); \
    (void)x, (void)y

#define assert_fails(declarations, status, message)       \
    do {                                                  \
        NEW_GRAPH;                                        \
        declarations;                                     \
        expect_status(g, status, message, #declarations); \
    } while (0)
#define assert_refused(declarations, message) assert_fails(declarations, SPL_INVALID, message)
#define assert_accepted(declarations) assert_fails(declarations, SPL_OK, "")

/* Destroys the graph. */
static inline void expect_status(spl_graph *g, spl_status expected, const char *message, const char *source)
{
    const spl_status status = spl_graph_status(g);
    ck_assert_msg(status == expected && strstr(spl_error(), message), "%.300s: status %d, \"%s\"", source, status,
                  spl_error());
    spl_graph_destroy(g);
}

static inline const spli_work *last_work(const spl_graph *g)
{
    assert_ok(spl_graph_status(g));
    const spli_program *program = spli_graph_contents(g);
    return &program->works.at[program->works.count - 1];
}

#endif
