/* LU, right-looking within a slab. The pivots of later panels swap the rows of earlier columns. So if all of A is on
 * the GPU, what becomes final at each step, and goes down, is a block row. In slabs, block columns go down without
 * those swaps, which is how later slabs need them, and a last pass makes up for it.
 *
 * Pivots count from their own panel's first row until the routine hands them out. */
#include <math.h>

#include "linalg/operand.h"
#include "linalg/overflow.h"
#include "linalg/slabs.h"

/* A large matrix gets wider panels: block rows that are short against its columns cross the link slowly. */
enum { USUAL_BLOCK = 512, LARGE = 12288 };
/* Swaps take long however few the columns, so the last pass has several pieces under way at once. */
enum { PIECES_UNDER_WAY = 4 };

static spl_region pivots_of(const spli_la_job *job, spl_region pivots, int64_t first)
{
    const int64_t offset = first * (int64_t)sizeof(int);
    return spl_range(pivots, offset, spli_least(job->block * (int64_t)sizeof(int), pivots.bytes - offset));
}

static void factor_panel(spli_la_job *job, const spli_factoring *f, int64_t first, spl_region pivots)
{
    const spli_matrix panel = spli_la_block(f->device, first, first, SPLI_REST, job->block);
    const spli_matrix on_host = spli_la_block(f->host, first, first, SPLI_REST, job->block);
    const spl_region info = spli_la_info_of_step(job, f);
    spli_la_deal_column(job, first);
    if (!job->cpu_panels) {
        const spl_task screened = spli_la_read_screen(job, f, first);
        spl_after(job->graph, spli_la_lu_panel(job, panel, pivots, info), screened);
        return;
    }
    if (first)
        spli_la_download(job, on_host, panel);
    spli_la_lu_panel(job, on_host, pivots, info);
    spl_h2d(job->graph, pivots);
    spli_la_upload(job, panel, on_host);
}

static void update(spli_la_job *job, const spli_factoring *f, int64_t first, spl_region pivots)
{
    const int64_t width = spli_least(job->block, f->device.rows - first), next = first + job->block;
    const spli_matrix panel = spli_la_factors(job, f, first, first, SPLI_REST, width);
    const spli_matrix diagonal = spli_la_block(panel, 0, 0, width, width);
    const spli_matrix below = spli_la_block(panel, width, 0, SPLI_REST, width);
    for (int64_t column = spli_most(next, f->start), end; column < f->device.columns; column = end) {
        end = spli_la_piece_end(job, f, first, column);
        const spli_matrix piece = spli_la_block(f->device, first, column, SPLI_REST, end - column);
        const spli_matrix top = spli_la_block(piece, 0, 0, width, SPLI_REST);
        spli_la_deal_column(job, column);
        spli_la_swap_rows(job, piece, pivots);
        spli_la_solve(job, SPLI_URGENT, diagonal, SPLI_UNIT_LOWER, top);
        spli_la_multiply(job, column == next ? SPLI_URGENT : SPLI_BULK, -1, below, top, 1,
                         spli_la_block(piece, width, 0, SPLI_REST, SPLI_REST));
        if (f->slab && next >= f->device.rows)
            spli_la_download_columns(job, f, column, SPLI_REST, end - column);
    }
}

static void finish_block_row(spli_la_job *job, const spli_factoring *f, int64_t first, spl_region pivots)
{
    const int64_t rows = first + job->block < spli_least(f->host.rows, f->host.columns) ? job->block : SPLI_REST;
    const int64_t width = job->gpus == 1 ? f->device.columns : job->block;
    for (int64_t column = 0; column < f->device.columns; column += width) {
        spli_la_deal_column(job, column);
        spli_la_swap_rows(job, spli_la_block(f->device, first, column, SPLI_REST, spli_least(width, first - column)),
                          pivots);
        spli_la_download(job, spli_la_block(f->host, first, column, rows, width),
                         spli_la_block(f->device, first, column, rows, width));
    }
}

static void factor_slab(spli_la_job *job, spli_factoring *f)
{
    for (int64_t first = 0; first < spli_least(f->device.rows, f->device.columns); first += job->block) {
        const spl_region pivots = pivots_of(job, f->vector, first);
        job->step = first / job->block;
        if (first >= f->start)
            factor_panel(job, f, first, pivots);
        if (first >= f->start && f->slab)
            spli_la_download_columns(job, f, first, SPLI_REST, job->block);
        if (first >= f->start)
            spli_la_screen_factors(job, f, first);
        update(job, f, first, pivots);
        if (!f->slab)
            finish_block_row(job, f, first, pivots);
    }
}

/* The last pass: L comes up in pieces of about equal bytes, and each panel of it gets the swaps of those after it. */
static void swap_earlier_columns(spli_la_job *job, const spli_factoring *f)
{
    const int64_t block = job->block, m = f->host.rows, steps = spli_least(m, f->host.columns);
    const int64_t last = (steps - 1) / block * block;
    for (int64_t column = 0, pieces = 0, width; column < last; column += width) {
        spli_la_deal(job, pieces++);
        const int64_t top = column + block;
        const int64_t panels = (f->slab / block + 1) * m / (m - top) / PIECES_UNDER_WAY;
        width = spli_least(spli_most(1, panels), (last - column) / block) * block;
        const spli_matrix piece = spli_la_factors(job, f, top, column, SPLI_REST, width);
        for (int64_t first = top; first < steps; first += block) {
            job->step = first / block;
            spli_la_swap_rows(job, spli_la_block(piece, first - top, 0, SPLI_REST, first - column),
                              pivots_of(job, f->vector, first));
        }
        spli_la_download(job, spli_la_block(f->host, top, column, SPLI_REST, width), piece);
    }
}

static void solve(spli_la_job *job, const spli_factoring *f, spli_matrix b)
{
    for (int64_t first = 0; first < b.rows; first += job->block)
        spli_la_swap_rows(job, spli_la_block(b, first, 0, SPLI_REST, SPLI_REST), pivots_of(job, f->vector, first));
    spli_la_substitute(job, f, SPLI_UNIT_LOWER, false, b);
    spli_la_substitute(job, f, SPLI_UPPER, false, b);
}

static void declare(spli_la_job *job)
{
    spli_factoring f;
    const int64_t steps = spli_least(job->operands[SPLI_A].rows, job->operands[SPLI_A].columns);
    if (!spli_la_begin_slabs(job, (spli_slab_needs){.usual_block = steps < LARGE ? USUAL_BLOCK : 2 * USUAL_BLOCK}, &f))
        return;
    f.vector = spli_la_scratch_buffer(job, SPLI_VECTOR, "pivots", steps * (int64_t)sizeof(int));
    f.infos = spli_la_scratch_buffer(job, SPLI_INFOS, "info", spli_pieces(steps, job->block) * (int64_t)sizeof(int));
    while (spli_la_next_slab(job, &f)) {
        spli_la_screen_slab(job, &f);
        factor_slab(job, &f);
    }
    if (!job->cpu_panels) {
        /* A solver that finds the matrix singular stops once the infos are down. */
        const spl_task pivots_are_down = spl_d2h(job->graph, f.vector), infos_are_down = spl_d2h(job->graph, f.infos);
        spl_after(job->graph, infos_are_down, pivots_are_down);
        spl_after(job->graph, infos_are_down, f.last_screen);
    }
    if (f.slab)
        swap_earlier_columns(job, &f);
    if (!spli_la_is_empty(f.host_b))
        spli_la_solve_sides(job, &f, SPLI_REST, solve);
}

void spli_la_hand_out_pivots(const spli_la_job *job, int *ipiv)
{
    const spli_operand a = job->operands[SPLI_A];
    const int *pivots = job->linalg->scratch[SPLI_VECTOR].at;
    for (int64_t i = 0; i < spli_least(a.rows, a.columns); i++)
        ipiv[i] = pivots[i] + (int)(i - i % job->block);
}

static int raw_info(const spli_la_job *job)
{
    return spli_la_first_info(job, job->linalg->scratch[SPLI_INFOS].at);
}

/* How many columns were factored before a NaN or an infinity was met. LAPACK and cuBLAS keep NaNs, so for their
 * columns two signs tell, in O(m + n):
 * - One in a column of U spreads down the column, so its pivot is not finite either,
 * - or is 0, if only NaNs were left below it. So the column of the first zero pivot is read as well.
 */
static int64_t finite_columns(const spli_la_job *job)
{
    const spli_operand a = job->operands[SPLI_A], diagonal = spli_la_diagonal(a);
    const int64_t finite_pivots = spli_la_finite_columns(job, diagonal);
    int64_t count = spli_la_trusted_columns(job);
    if (finite_pivots < diagonal.columns)
        count = spli_least(count, finite_pivots);
    const int info = raw_info(job);
    if (info && !spli_la_is_finite(job, spli_la_column(job, a, info - 1)))
        count = spli_least(count, info - 1);
    return count;
}

/* A zero that stands for a NaN does not make the matrix singular. */
static int first_zero_pivot(const spli_la_job *job)
{
    const int info = raw_info(job);
    return info && info <= finite_columns(job) ? info : 0;
}

static void mark_nonfinite(const spli_la_job *job)
{
    const int64_t finite = finite_columns(job);
    spli_la_fill_from(job, job->operands[SPLI_A], finite, NAN);
    if (finite < job->operands[SPLI_A].columns && !job->info)
        spli_la_fill_from(job, job->operands[SPLI_B], 0, NAN);
}

const spli_la_method spli_la_lu = {.declare = declare, .find_info = first_zero_pivot, .mark_nonfinite = mark_nonfinite};
