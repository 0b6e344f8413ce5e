/* gemm, on automatic buffers. C is cut into tiles, and the inner dimension into slices. The planner adds the copies,
 * and under a budget it also reorders the tiles so that they share what has come up.
 *
 * If all fits, the declared order hides the transfers. Within a slice the tiles are taken in growing squares, which
 * gives the most work for what has come up so far. The first slice is thin, and the old C is added last, so that the
 * GPU soon has more work than the link can bring.
 *
 * Several GPUs form a grid, which repeats over the tiles of C. With 2 by 3, each needs half of A and a third of B:
 *
 *     0 2 4 0 2 4
 *     1 3 5 1 3 5
 *     0 2 4 0 2 4
 *     1 3 5 1 3 5
 */
#include <stdlib.h>

#include "linalg/tasks.h"
#include "linalg/tiles.h"

enum {
    SMALL_BYTES = 1 << 23,
    TILES_A_SIDE = 4, /* tiles that are short against the matrix's columns cross the link slowly */
    BLOCK_COLUMNS = 16,
    GRAIN = 256,
    DEEP_SLICES = 8,
    THIN_SHARE = 4,
    LARGEST_PASSING_TILE = 8192,
    SMALLEST_TILE = 16,
    LEAST_TILES = 12, /* that a budget should hold, or else they get smaller */
    /* Below this side, planning and launching a product take longer than its copies. So few large tiles do best. */
    BRIEF_TILE = 256,
    LEAST_BRIEF_TILES = 6,
    BRIEF_GRAIN = 8,
    ALIGNMENT_BYTES = 512, /* what placing a tile may add to it */
};
#define USABLE_SHARE 0.85 /* of the budget: the rest goes to gaps */

/* All sizes count elements. */
typedef struct {
    spli_matrix a, b, c;
    int64_t height, width; /* of a tile */
    int64_t slice;
    int64_t grid_rows, grid_columns; /* of GPUs */
    bool fits;
    spli_matrix *sums; /* for each tile, if its old value is added last */
} product;

static int64_t share_of(int64_t length, int64_t pieces)
{
    return spli_pieces(length, pieces * GRAIN) * GRAIN;
}

static double bytes_of(spli_matrix matrix, int64_t rows, int64_t columns)
{
    const spli_matrix block = spli_la_block(matrix, 0, 0, rows, columns);
    return (double)block.rows * (double)block.columns * (double)block.element_bytes;
}

static void cut_for_overlap(const spli_la_job *job, product *p, double bytes)
{
    const int64_t m = p->c.rows, n = p->c.columns, k = p->a.columns, asked = (int64_t)job->linalg->desc.block;
    const double flops = 2 * (double)m * (double)n * (double)k;
    p->height = asked ? asked : share_of(m, spli_la_fair_count(TILES_A_SIDE, p->grid_rows));
    p->width = asked ? asked : share_of(n, spli_la_fair_count(TILES_A_SIDE, p->grid_columns));
    p->slice = k;
    if (!asked && bytes <= SMALL_BYTES) {
        p->height = m;
        p->width = n;
    } else if (k > 2 * spli_most(m, n)) { /* A and B are most of the traffic, so the slices make the pipeline */
        p->slice = share_of(k, DEEP_SLICES);
        p->height = asked ? asked : spli_pieces(m, p->grid_rows);
    } else if (asked || spli_la_arithmetic_us(job, flops) > spli_la_upload_us(job, bytes)) {
        const int64_t grain = asked ? asked : GRAIN;
        p->slice = spli_pieces(k - k / THIN_SHARE, grain) * grain;
    } else if (m <= 2 * n) { /* the link sets the pace, and moves whole columns fastest */
        p->height = spli_pieces(m, p->grid_rows);
        p->width = share_of(n, spli_la_fair_count(BLOCK_COLUMNS, p->grid_columns));
    }
}

static void cut_for_budget(const spli_la_job *job, product *p)
{
    const int64_t asked = (int64_t)job->linalg->desc.block;
    int64_t tile = asked ? asked : LARGEST_PASSING_TILE;
    const int64_t elements = job->budget_bytes / job->element_bytes;
    while (!asked && tile >= BRIEF_TILE && LEAST_TILES * tile * tile > elements)
        tile /= 2;
    if (!asked && tile < BRIEF_TILE)
        tile =
            spli_most(SMALLEST_TILE, (int64_t)sqrt((double)elements / LEAST_BRIEF_TILES) / BRIEF_GRAIN * BRIEF_GRAIN);
    p->height = p->width = p->slice = tile;
}

/* That one GPU needs, if the grid has so many rows. */
static double share_bytes(const spli_la_job *job, const product *p, int64_t grid_rows)
{
    const double of_a = spli_la_device_bytes(p->a) / (double)grid_rows;
    return of_a + (spli_la_device_bytes(p->b) * (double)grid_rows + spli_la_device_bytes(p->c)) / (double)job->gpus;
}

static void choose_grid(const spli_la_job *job, product *p)
{
    p->grid_rows = 1;
    for (int64_t rows = 2; rows <= job->gpus; rows++)
        if (job->gpus % rows == 0 && share_bytes(job, p, rows) < share_bytes(job, p, p->grid_rows))
            p->grid_rows = rows;
    p->grid_columns = job->gpus / p->grid_rows;
}

static void choose_cuts(const spli_la_job *job, product *p)
{
    choose_grid(job, p);
    const double bytes = share_bytes(job, p, p->grid_rows);
    cut_for_overlap(job, p, bytes);
    const double tiles = (double)spli_pieces(p->c.rows, p->height) * (double)spli_pieces(p->c.columns, p->width);
    p->fits = bytes + bytes_of(p->c, p->height, p->width) + tiles * ALIGNMENT_BYTES <=
              USABLE_SHARE * (double)job->budget_bytes;
    if (!p->fits)
        cut_for_budget(job, p);
}

/* The slices go from the last to the first. So the one that is short, and whose columns may be misaligned, leads. */
static void multiply_tile(spli_la_job *job, const product *p, int64_t slice, int64_t i, int64_t j)
{
    const int64_t row = i * p->height, column = j * p->width, inner = slice * p->slice;
    const spli_matrix a = spli_la_block(p->a, row, inner, p->height, p->slice);
    const spli_matrix b = spli_la_block(p->b, inner, column, p->slice, p->width);
    const spli_matrix c = spli_la_block(p->c, row, column, p->height, p->width);
    const bool is_first = inner + p->slice >= p->a.columns;
    spli_la_deal(job, j * p->grid_rows + i % p->grid_rows);
    if (!p->sums) {
        spli_la_multiply(job, SPLI_BULK, job->alpha, a, b, is_first ? job->beta : 1, c);
        return;
    }
    spli_matrix *sum = &p->sums[j * spli_pieces(p->c.rows, p->height) + i];
    if (is_first)
        *sum = spli_la_device_matrix(job, "tile of A B", c);
    spli_la_multiply(job, SPLI_BULK, job->alpha, a, b, !is_first, *sum);
    if (slice == 0)
        spli_la_accumulate(job, 1, *sum, job->beta, c);
}

static void multiply_slice(spli_la_job *job, const product *p, int64_t slice)
{
    const int64_t down = spli_pieces(p->c.rows, p->height), across = spli_pieces(p->c.columns, p->width);
    for (int64_t edge = 0; edge < spli_most(down, across); edge++) {
        for (int64_t j = 0; edge < down && j < spli_least(edge, across); j++)
            multiply_tile(job, p, slice, edge, j);
        for (int64_t i = 0; edge < across && i < spli_least(edge + 1, down); i++)
            multiply_tile(job, p, slice, i, edge);
    }
}

static product product_of(spli_la_job *job)
{
    spli_matrix host[SPLI_OPERANDS];
    spli_la_host_matrices(job, host);
    return (product){.a = spli_la_operated(job->op_a, host[SPLI_A]),
                     .b = spli_la_operated(job->op_b, host[SPLI_B]),
                     .c = host[SPLI_C]};
}

/* Of the three tiles of one task. */
static double least_bytes(const product *p)
{
    return bytes_of(p->a, p->height, p->slice) + bytes_of(p->b, p->slice, p->width) +
           bytes_of(p->c, p->height, p->width);
}

static bool is_allowed(spli_la_job *job, const product *p)
{
    const double tiles = (double)spli_pieces(p->c.rows, p->height) * (double)spli_pieces(p->c.columns, p->width);
    /* Each product may take two uploads. */
    return spli_la_allows_bytes(job, least_bytes(p)) &&
           spli_la_allows_tasks(job, tiles * (double)(3 * spli_pieces(p->a.columns, p->slice) + 4),
                                SPLI_MOST_TASKS_0_1);
}

static void declare(spli_la_job *job)
{
    product p = product_of(job);
    choose_cuts(job, &p);
    if (!is_allowed(job, &p))
        return;
    const int64_t tiles = spli_pieces(p.c.rows, p.height) * spli_pieces(p.c.columns, p.width);
    const int64_t slices = spli_pieces(p.a.columns, p.slice);
    if (p.fits && slices > 1 && job->beta != 0 && !(p.sums = calloc((size_t)tiles, sizeof *p.sums))) {
        job->status = spli_la_fail(SPL_NO_MEMORY, "out of host memory");
        return;
    }
    for (job->step = 0; job->step < slices; job->step++)
        multiply_slice(job, &p, slices - 1 - job->step);
    free(p.sums);
}

/* A tile like this one, with no padding, at `offset` in the room. That moves past it. */
static spli_matrix packed(spli_matrix like, spl_region room, int64_t *offset)
{
    like.buffer = room;
    like.offset = *offset;
    like.ld = spli_la_as_stored(like).rows;
    *offset += like.rows * like.columns * like.element_bytes;
    return like;
}

static void multiply_in_room(spli_la_job *job, const product *p, spl_region room, int64_t row, int64_t column)
{
    int64_t past_sum = 0;
    const spli_matrix c = spli_la_block(p->c, row, column, p->height, p->width), sum = packed(c, room, &past_sum);
    if (job->beta != 0)
        spli_la_upload(job, sum, c);
    for (int64_t inner = 0; inner < p->a.columns; inner += p->slice) {
        int64_t offset = past_sum;
        const spli_matrix a = spli_la_block(p->a, row, inner, p->height, p->slice), left = packed(a, room, &offset);
        const spli_matrix b = spli_la_block(p->b, inner, column, p->slice, p->width), right = packed(b, room, &offset);
        job->step = inner / p->slice;
        spli_la_upload(job, left, a);
        spli_la_upload(job, right, b);
        spli_la_multiply(job, SPLI_BULK, job->alpha, left, right, inner ? 1 : job->beta, sum);
    }
    spli_la_download(job, c, sum);
}

/* The planner aligns each tile, and may leave gaps. Here three lie side by side in one buffer, so any budget that holds
 * them will do. The slices are as deep as it allows. Nothing overlaps. */
static void declare_packed(spli_la_job *job)
{
    product p = product_of(job);
    cut_for_budget(job, &p);
    const double spare_bytes = (double)job->budget_bytes - bytes_of(p.c, p.height, p.width);
    p.slice = spli_most(p.slice, (int64_t)(spare_bytes / (bytes_of(p.a, p.height, 1) + bytes_of(p.b, 1, p.width))));
    if (!is_allowed(job, &p))
        return;
    const spl_region room =
        spl_buffer(job->graph, .name = "tiles", .bytes = (size_t)least_bytes(&p), .flags = SPL_FIXED);
    for (int64_t column = 0; column < p.c.columns; column += p.width)
        for (int64_t row = 0; row < p.c.rows; row += p.height)
            multiply_in_room(job, &p, room, row, column);
}

static const spli_la_method packed_product = {.declare = declare_packed,
                                              .only_reads = {[SPLI_A] = true, [SPLI_B] = true}};

const spli_la_method spli_la_product = {.declare = declare,
                                        .only_reads = {[SPLI_A] = true, [SPLI_B] = true},
                                        .last_resort = &packed_product,
                                        .is_automatic = true};
