/* What the three factorisations share. */
#ifndef SPLI_LINALG_FACTOR_H
#define SPLI_LINALG_FACTOR_H

#include "linalg/tasks.h"

/* A factorisation and its right-hand sides, of which there may be none. */
typedef struct {
    spli_matrix host, host_b;
    /* For LU and QR, `device` numbers its columns as A does, though it has none before `start`. */
    spli_matrix device;
    int64_t start;         /* the columns before this one have left the GPU */
    int64_t slab;          /* so many columns, of A or of B, are on each GPU at a time; 0 if all are */
    bool is_whole;         /* one GPU has every entry of A, which for Cholesky it never does */
    bool moves_b;          /* B is too narrow to share out, so it visits the GPUs that have the factors */
    bool has_tiles;        /* `device` is an automatic buffer, which tasks use a square tile at a time */
    int64_t group;         /* for LU and QR: so many columns are updated by one task */
    spl_region infos;      /* an int for each panel, which counts from that panel's first column */
    spl_region vector;     /* the pivots, or tau */
    spl_task first_screen; /* for LU: of the slab, as it arrives */
    spl_task last_screen;  /* for LU: of the last panel that was factored */
} spli_factoring;

/* Block columns are dealt to the GPUs. The next calls go to the one that has this column. */
static inline void spli_la_deal_column(spli_la_job *job, int64_t column)
{
    spli_la_deal(job, column / job->block);
}

/* The most columns of A, or of B, that one GPU gets. */
int64_t spli_la_share_of_a(const spli_la_job *job, const spli_factoring *f);
int64_t spli_la_share_of_b(const spli_la_job *job, const spli_factoring *f);

spl_region spli_la_info_of_step(const spli_la_job *job, const spli_factoring *f);
/* The first of the panels' infos that is not 0, counted from the first column of A. */
int spli_la_first_info(const spli_la_job *job, const int *infos);

/* A block of the factors on the device. If its columns have left, it comes up again. */
spli_matrix spli_la_factors(spli_la_job *job, const spli_factoring *f, int64_t row, int64_t column, int64_t rows,
                            int64_t columns);
/* Replaces B by the X of T X = B, or of T' X = B, for that triangle of the factors. */
void spli_la_substitute(spli_la_job *job, const spli_factoring *f, spli_triangle triangle, bool transposed,
                        spli_matrix b);
/* Likewise for T X = alpha B, on automatic buffers. The side of a tile is the job's block. With `deals_rows`,
 * the GPUs take block rows in turn. */
void spli_la_substitute_by_tiles(spli_la_job *job, double complex alpha, spli_matrix t, spli_triangle triangle,
                                 spli_matrix b, bool deals_rows);

/* Replaces some columns of B, on the device, by their solutions. */
typedef void spli_la_solver(spli_la_job *job, const spli_factoring *f, spli_matrix b);
/* For each slab of B: uploads so many of its first rows, and solves. The solution goes down only once the factors are
 * down, and the job's info has turned out to be 0. */
void spli_la_solve_sides(spli_la_job *job, spli_factoring *f, int64_t rows, spli_la_solver *solver);

#endif
