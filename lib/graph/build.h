/* Builds a graph from plain values, as a file gives them, through the checks that every declaration passes.
 * Each call returns the graph's first error, and raises it on the calling thread. */
#ifndef SPLI_GRAPH_BUILD_H
#define SPLI_GRAPH_BUILD_H

#include "graph/program.h"

typedef struct {
    spli_task_kind kind;
    const char *name;     /* NULL if it has none */
    const spli_use *uses; /* a copy's are `from` and `to`; modes are set for copies and fills */
    size_t use_count;
    double copy_us; /* copies and fills: -1 if not given */
    uint8_t fill_byte;
    bool is_inside; /* a section, inside work.outer */
    bool movable;   /* these two of a kernel or call */
    uint8_t gpu;

    /* Kernels, calls and host tasks. Read: items (-1: no loop), grain, queue, cost_us (-1: not given), flops, bytes,
     * sms and capturable; for a kernel also blocks (-1: unknown), block, shared_bytes, axis, cooperative and, if the
     * caller has checked one, grid. A grain, items_per_block or size that is 0 becomes 1. Its hashes are kept if set.
     */
    spli_work work;
} spli_plain_task;

/* A graph that can be planned but not run. NULL if memory runs out. */
spl_graph *spli_graph_create_plain(void);
/* Buffers and tasks are numbered from 0 in the order added. `buffer.name` is ignored; `name` may be NULL. */
spl_status spli_graph_add_buffer(spl_graph *graph, spli_buffer buffer, const char *name);
spl_status spli_graph_add_task(spl_graph *graph, const spli_plain_task *task);
spl_status spli_graph_add_after(spl_graph *graph, uint32_t later, uint32_t earlier);
/* What has been added so far. No new reference: valid until the graph changes. */
const spli_program *spli_graph_contents(const spl_graph *graph);

#endif
