/* How A comes to the GPU for LU and QR: whole if it fits the budget, and else in slabs of block columns.
 *
 * A slab stays while the finished panels pass by and update it. Then its own panels are factored, and go down. With
 * seven panels, and room for five:
 *
 *     slab        panels that pass     factored
 *     0           -                    0
 *     1 2 3       0                    1, 2, 3
 *     4 5 6       0, 1, 2, 3           4, 5, 6
 *
 * Two places are left for the panels that pass: one is used while the next comes up. The short slab is the first,
 * since 5 panels then pass, and 9 would if it were the last.
 *
 * Several GPUs take a slab's block columns in turn, so it is that many times as wide. Each factors and updates its own,
 * and the planner copies each finished panel to the others. */
#ifndef SPLI_LINALG_SLABS_H
#define SPLI_LINALG_SLABS_H

#include "linalg/factor.h"

typedef struct {
    int64_t usual_block;
    bool transposed; /* A' is factored */
    bool reflects;   /* its updates need workspaces, as those of QR do */
} spli_slab_needs;

/* Declares the caller's matrices, and sets the job's block and the width of a slab. False if the job is refused. */
bool spli_la_begin_slabs(spli_la_job *job, spli_slab_needs needs, spli_factoring *f);
/* Declares the next slab with its uploads, or gives false after the last. */
bool spli_la_next_slab(spli_la_job *job, spli_factoring *f);

/* Where the piece of the slab ends that starts at `column`, after the panel that starts at `panel`. One task updates
 * a piece. The next panel is a piece of its own: that is the look-ahead. */
int64_t spli_la_piece_end(const spli_la_job *job, const spli_factoring *f, int64_t panel, int64_t column);
/* Downloads the first rows of so many of the slab's columns. */
void spli_la_download_columns(spli_la_job *job, const spli_factoring *f, int64_t first, int64_t rows, int64_t columns);

#endif
