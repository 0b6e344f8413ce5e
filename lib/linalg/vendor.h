/* The callbacks: all the code that calls cuBLAS, cuSOLVER or LAPACK. Each serves all four types.
 * `user` is the spl_linalg, whose `failure` gets the call that fails.
 * A task's first argument is an spli_shape, and its regions follow in the order given here. */
#ifndef SPLI_LINALG_VENDOR_H
#define SPLI_LINALG_VENDOR_H

#include "linalg/handle.h"
#include "linalg/number.h"

/* Sizes and sides are those of the matrices as they are stored. */
typedef struct {
    double complex alpha, beta;
    int64_t pitches[3]; /* in bytes, of the first regions where the planner has put them, if they are matrices */
    void *results;      /* for screen: an element for each column, in pinned memory */
    int m, n, k;
    int end_column; /* for getrf: of the panel, in A */
    int skipped;    /* for larfb: the rows of C, or on the right its columns, before those that the reflectors reach */
    spli_type type;
    spli_operation op_a, op_b;
    bool upper, unit, right, hermitian, b_is_a;
} spli_shape;

static inline int spli_ld(const spli_shape *shape, int region)
{
    return (int)(shape->pitches[region] / spli_element_bytes(shape->type));
}

/* ---- Calls. Each stream index has a lane: two handles and some device memory, made at their first use, on
 * that stream's GPU. */

spli_lanes *spli_la_lanes_create(int64_t count); /* free() it once it is closed */
bool spli_la_lanes_are_open(const spli_lanes *lanes);
int spli_la_lanes_close(const spl_frame *frame);    /* those of the frame's GPU */
int spli_la_ask_slowdown(const spl_frame *frame);   /* into desc.double_slowdown, if it is the worst so far */
int spli_la_ask_free_bytes(const spl_frame *frame); /* into gpus */

int spli_la_gemm(const spl_frame *frame);   /* A, B unless `b_is_a`, C */
int spli_la_syrk(const spl_frame *frame);   /* A, C; herk if `hermitian` */
int spli_la_add(const spl_frame *frame);    /* A, C: C = alpha op(A) + beta C */
int spli_la_screen(const spl_frame *frame); /* A; writes `results` */
int spli_la_trsm(const spl_frame *frame);   /* the triangle, B */
int spli_la_laswp(const spl_frame *frame);  /* A, k pivots */
int spli_la_potrf(const spl_frame *frame);  /* A, info */
int spli_la_getrf(const spl_frame *frame);  /* A, pivots, info */
int spli_la_geqrf(const spl_frame *frame);  /* A, tau */
int spli_la_larft(const spl_frame *frame);  /* V, T, tau */
int spli_la_larfb(const spl_frame *frame);  /* V, T, C, and a workspace of 2 k n; its shape is as seen, op_a gives Q',
                                               and `right` says that C' is stored */

/* ---- Host tasks */

int spli_la_host_potrf(const spl_frame *frame);    /* A, info */
int spli_la_host_getrf(const spl_frame *frame);    /* A, pivots, info */
int spli_la_host_geqrf(const spl_frame *frame);    /* A, tau; LQ with an op_a */
int spli_la_host_laswp(const spl_frame *frame);    /* A, k pivots */
int spli_la_host_triangle(const spl_frame *frame); /* copies one triangle: from, to */

#endif
