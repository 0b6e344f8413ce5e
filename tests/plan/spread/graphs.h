/* Graphs for several GPUs, in each of the ways that a user might write them. */
#ifndef TESTS_PLAN_SPREAD_GRAPHS_H
#define TESTS_PLAN_SPREAD_GRAPHS_H

#include "plan/common.h"

/* A way is any sum of these. */
enum { HAS_PEER = 1, IS_AUTOMATIC = 2, BY_CALLS = 4, WAYS = 8 };

typedef enum {
    BUFFER_A_TILE,
    PACKED_TILES, /* of one buffer, each with transfers of its own */
    WHOLE_MATRIX, /* likewise, with one transfer each way */
    MATRIX_FORMS
} matrix_form;

/* Four ideal ones, with a peer link of 8 GB/s or none. */
spl_machine four_gpus(int way);

typedef struct {
    int count, up_us, work_us, down_us;
    int common_us;    /* of an input that all read */
    int step_us;      /* so much longer each works than the one before */
    bool in_one_pair; /* of buffers, with one transfer each way */
} job_shape;
spl_graph *jobs_graph(int way, job_shape shape);

/* Each sweep has a halo of one float on each side. `more` is further keys for it, each with a comma before. */
spl_graph *sweeps_graph(int way, int items, int sweeps, int work_us, const char *more);

/* A tile takes 8.192 us to copy. */
spl_graph *cholesky_graph(int way, matrix_form form, int tiles, int work_us);
spl_graph *product_graph(int way, matrix_form form, int tiles, int work_us);

/* Each layer reads its own kept weights, and changes a state of 10 us. */
spl_graph *layers_graph(int way, int layers, int64_t layer_bytes, int work_us);

#endif
