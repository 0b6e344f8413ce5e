/* syrk and herk, by tiles on automatic buffers. With Ai for block row i of op(A), tile (i, j) of C gains Ai Aj', a
 * slice of A's columns at a time. Off the diagonal that is a gemm.
 *
 * An automatic tile comes home whole, so one on the diagonal is summed in memory of its own. Of that, only a triangle
 * goes down: in strips, whose diagonal blocks pass through scratch memory. */
#include "linalg/tasks.h"
#include "linalg/tiles.h"

enum { STRIP = 256, SLOTS = 4 };

typedef struct {
    spli_matrix a, c;
    int64_t depth;    /* of a slice */
    int64_t strip;    /* its width */
    spl_region slots; /* of scratch memory, which diagonal blocks take in turn */
    int64_t slots_taken;
    double loads[SPLI_LA_MOST_GPUS]; /* the entries of C that each has been given */
} update;

/* Tiles on the diagonal are half the work, so taking turns would be unfair. */
static void give_to_idlest(spli_la_job *job, update *u, spli_matrix tile, double share)
{
    job->gpu = 0;
    for (int64_t gpu = 1; gpu < job->gpus; gpu++)
        if (u->loads[gpu] < u->loads[job->gpu])
            job->gpu = gpu;
    u->loads[job->gpu] += share * (double)tile.rows * (double)tile.columns;
}

static spli_matrix slice_of(const spli_la_job *job, const update *u, int64_t row, int64_t first)
{
    return spli_la_block(u->a, row, first, job->block, u->depth);
}

static void download_lower_triangle(spli_la_job *job, update *u, spli_matrix to, spli_matrix from)
{
    for (int64_t first = 0; first < to.columns; first += u->strip) {
        const spli_matrix diagonal = spli_la_block(from, first, first, u->strip, u->strip);
        spli_matrix slot = diagonal;
        slot.buffer = u->slots;
        slot.offset = u->slots_taken++ % SLOTS * u->strip * u->strip * job->element_bytes;
        slot.ld = slot.rows;
        spli_la_download(job, slot, diagonal);
        spli_la_copy_triangle(job, spli_la_block(to, first, first, u->strip, u->strip), slot);
        spli_la_download(job, spli_la_block(to, first + u->strip, first, SPLI_REST, u->strip),
                         spli_la_block(from, first + u->strip, first, SPLI_REST, u->strip));
    }
}

static void update_diagonal_tile(spli_la_job *job, update *u, int64_t corner)
{
    const spli_matrix tile = spli_la_block(u->c, corner, corner, job->block, job->block);
    const spli_matrix sum = spli_la_device_matrix(job, "diagonal tile", tile);
    give_to_idlest(job, u, tile, 0.5);
    if (job->beta != 0)
        spli_la_upload(job, sum, tile);
    for (int64_t first = 0; first < u->a.columns; first += u->depth)
        spli_la_update_triangle(job, slice_of(job, u, corner, first), first ? 1 : job->beta, sum);
    download_lower_triangle(job, u, spli_la_transposed_if(job->upper, tile), spli_la_transposed_if(job->upper, sum));
}

static void update_tile(spli_la_job *job, update *u, int64_t row, int64_t column)
{
    const spli_operation turn = job->hermitian ? SPLI_ADJOINT : SPLI_TRANSPOSE;
    const spli_matrix tile = spli_la_block(u->c, row, column, job->block, job->block);
    give_to_idlest(job, u, tile, 1);
    for (int64_t first = 0; first < u->a.columns; first += u->depth)
        spli_la_multiply(job, SPLI_BULK, job->alpha, slice_of(job, u, row, first),
                         spli_la_operated(turn, slice_of(job, u, column, first)), first ? 1 : job->beta, tile);
}

static void declare(spli_la_job *job)
{
    spli_matrix host[SPLI_OPERANDS];
    spli_la_host_matrices(job, host);
    update u = {.a = spli_la_operated(job->op_a, host[SPLI_A]), .c = host[SPLI_C]};
    const int64_t side = job->block = spli_la_tile_side(job, u.c.rows);
    u.depth = spli_la_tile_length(job, u.a.columns, side);
    u.strip = spli_least(side, STRIP);
    const double down = (double)spli_pieces(u.c.rows, side);
    if (!spli_la_allows_tiles(job, side, u.depth) ||
        !spli_la_allows_tasks(job, down * (down + 1) / 2 * (double)spli_pieces(u.a.columns, u.depth), SPLI_MOST_TASKS))
        return;
    u.slots = spli_la_scratch_buffer(job, SPLI_DIAGONAL_BLOCKS, "diagonal blocks",
                                     SLOTS * u.strip * u.strip * job->element_bytes);
    /* Growing triangles give the most work for the block rows of A that have come up so far. */
    for (int64_t edge = 0; edge < u.c.rows; edge += side) {
        job->step = edge / side;
        update_diagonal_tile(job, &u, edge);
        for (int64_t earlier = 0; earlier < edge; earlier += side)
            update_tile(job, &u, job->upper ? earlier : edge, job->upper ? edge : earlier);
    }
}

const spli_la_method spli_la_rank_update = {.declare = declare, .only_reads = {[SPLI_A] = true}, .is_automatic = true};
