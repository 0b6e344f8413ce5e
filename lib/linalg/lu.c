/* LU, right-looking. The pivots of later panels swap the rows of earlier columns, so what becomes final at each step,
 * and goes down, is a block row. Pivots count from their own panel's first row until the routine hands them out. */
#include "linalg/factor.h"

/* A large matrix gets wider panels: block rows that are short against its columns cross the link slowly. */
enum { USUAL_BLOCK = 512, LARGE = 12288 };

static spl_region pivots_of(const spli_job *job, spl_region pivots, int64_t first)
{
    const int64_t offset = first * (int64_t)sizeof(int);
    return spl_range(pivots, offset, spli_least(job->block * (int64_t)sizeof(int), pivots.bytes - offset));
}

static void factor_panel(spli_job *job, const spli_factoring *f, int64_t first, spl_region pivots)
{
    const spli_matrix panel = spli_la_block(f->device, first, first, SPLI_REST, job->block);
    const spli_matrix on_host = spli_la_block(f->host, first, first, SPLI_REST, job->block);
    if (job->cpu_panels && first)
        spli_la_download(job, on_host, panel);
    spli_la_lu_panel(job, job->cpu_panels ? on_host : panel, pivots, spli_la_info_of_step(job, f));
    if (job->cpu_panels) {
        spl_h2d(job->graph, pivots);
        spli_la_upload(job, panel, on_host);
    }
}

static void update(spli_job *job, const spli_factoring *f, int64_t first, spl_region pivots)
{
    const int64_t width = spli_least(job->block, f->device.rows - first), next = first + job->block;
    const spli_matrix diagonal = spli_la_block(f->device, first, first, width, width);
    const spli_matrix below = spli_la_block(f->device, first + width, first, SPLI_REST, width);
    for (int64_t column = next, end; column < f->device.columns; column = end) {
        end = spli_la_piece_end(job, f, first, column);
        const spli_matrix piece = spli_la_block(f->device, first, column, SPLI_REST, end - column);
        const spli_matrix top = spli_la_block(piece, 0, 0, width, SPLI_REST);
        spli_la_swap_rows(job, piece, pivots);
        spli_la_solve(job, SPLI_URGENT, diagonal, SPLI_UNIT_LOWER, top);
        spli_la_multiply(job, column == next ? SPLI_URGENT : SPLI_BULK, -1, below, top, 1,
                         spli_la_block(piece, width, 0, SPLI_REST, SPLI_REST));
    }
    spli_la_swap_rows(job, spli_la_block(f->device, first, 0, SPLI_REST, first), pivots);
}

static void solve(spli_job *job, spli_factoring *f, spl_region pivots)
{
    spli_la_upload_sides(job, f, SPLI_REST);
    for (int64_t first = 0; first < f->b.rows; first += job->block)
        spli_la_swap_rows(job, spli_la_block(f->b, first, 0, SPLI_REST, SPLI_REST), pivots_of(job, pivots, first));
    spli_la_solve(job, SPLI_BULK, f->device, SPLI_UNIT_LOWER, f->b);
    spli_la_solve(job, SPLI_BULK, f->device, SPLI_UPPER, f->b);
    spli_la_deliver_solution(job, f);
}

static void declare(spli_job *job)
{
    spli_factoring f;
    const int64_t steps = spli_least(job->operands[SPLI_A].rows, job->operands[SPLI_A].columns);
    if (!spli_la_begin_whole(job, false, steps < LARGE ? USUAL_BLOCK : 2 * USUAL_BLOCK, &f))
        return;
    const spl_region pivots = spli_la_scratch_buffer(job, SPLI_VECTOR, "pivots", steps * (int64_t)sizeof(int));
    spli_la_declare_infos(job, steps, &f);
    for (int64_t first = 0; first < steps; first += job->block) {
        job->step = first / job->block;
        factor_panel(job, &f, first, pivots_of(job, pivots, first));
        update(job, &f, first, pivots_of(job, pivots, first));
        const int64_t final_rows = first + job->block < steps ? job->block : SPLI_REST;
        spli_la_download(job, spli_la_block(f.host, first, 0, final_rows, SPLI_REST),
                         spli_la_block(f.device, first, 0, final_rows, SPLI_REST));
    }
    if (!job->cpu_panels) {
        /* A solver that finds the matrix singular stops once the infos are down. */
        const spl_task pivots_are_down = spl_d2h(job->graph, pivots);
        spl_after(job->graph, spl_d2h(job->graph, f.infos), pivots_are_down);
    }
    if (!spli_la_is_empty(f.host_b))
        solve(job, &f, pivots);
}

const spli_method spli_la_lu = {.declare = declare, .find_info = spli_la_first_info};
