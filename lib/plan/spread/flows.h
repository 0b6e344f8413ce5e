/* Flows: which task reads what another wrote, and about how many bytes. They guide the choice of GPUs and of cuts, and
 * no result depends on them: the passes find the exact dependencies later.
 *
 * A value is what one region of one task writes. Bytes that no task has written become a value of their first reader's.
 * Each cell of a buffer (depend/cells.h) is labelled with its newest value, and a read gets a flow from each that it
 * meets. With an automatic buffer x of 1000 bytes:
 *
 *     task 0 reads [0, 600)        600 bytes of a, a first value
 *     task 1 writes [0, 500)       makes b
 *     task 2 reads [400, 1000)     100 bytes of b, 100 of a, and 400 of c, a first value */
#ifndef SPLI_PLAN_SPREAD_FLOWS_H
#define SPLI_PLAN_SPREAD_FLOWS_H

#include "plan/model/problem.h"

typedef struct {
    spli_box box;
    int64_t bytes;
    int64_t most_bytes; /* that one task takes of it */
    uint32_t writer;    /* SPLI_NONE if it is there when a launch starts */
    uint32_t buffer;
    uint32_t readers;
    bool on_host; /* where it is made */
    bool is_overwritten;
} spli_value;

typedef struct {
    int64_t bytes;
    uint32_t from, to; /* tasks; `from` is the value's writer */
    uint32_t value;    /* SPLI_NONE for spl_after() or a queue */
    uint32_t use;      /* the later task's, in the program's uses */
    bool reads;        /* else it overwrites a transfer's value, which nothing has read */
} spli_data_flow;

typedef struct {
    SPLI_ARRAY(spli_value) values;    /* those of one buffer stand in the order in which they are made */
    SPLI_ARRAY(spli_data_flow) flows; /* by `to` */
    bool is_by_spans;                 /* some regions were taken to cover their gaps, so a flow may be false */
    uint32_t *first;                  /* for each task, and one more: in `flows` */
} spli_flows;

/* False if memory runs out. Free them even then. */
bool spli_find_flows(const spli_problem *problem, spli_flows *flows);
void spli_flows_free(spli_flows *flows);

#endif
