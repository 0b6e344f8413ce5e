#include "linalg/factor.h"

int64_t spli_la_share_of_a(const spli_la_job *job, const spli_factoring *f)
{
    return spli_pieces(f->host.columns, job->gpus * job->block) * job->block;
}

int64_t spli_la_share_of_b(const spli_la_job *job, const spli_factoring *f)
{
    const int64_t columns = f->host_b.columns;
    return columns <= job->block ? columns : spli_pieces(columns, job->gpus);
}

spl_region spli_la_info_of_step(const spli_la_job *job, const spli_factoring *f)
{
    return spl_range(f->infos, job->step * (int64_t)sizeof(int), sizeof(int));
}

int spli_la_first_info(const spli_la_job *job, const int *infos)
{
    const spli_operand *a = &job->operands[SPLI_A];
    for (int64_t step = 0; step * job->block < spli_least(a->rows, a->columns); step++)
        if (infos[step])
            return (int)(step * job->block) + infos[step];
    return 0;
}

spli_matrix spli_la_factors(spli_la_job *job, const spli_factoring *f, int64_t row, int64_t column, int64_t rows,
                            int64_t columns)
{
    if (column >= f->start)
        return spli_la_block(f->device, row, column, rows, columns);
    const spli_matrix finished = spli_la_block(f->host, row, column, rows, columns);
    spli_matrix like = finished;
    like.transposed = f->device.transposed;
    const spli_matrix passing = spli_la_shared_matrix(job, "earlier panel", like);
    spli_la_upload(job, passing, finished);
    job->bulk_us = 0; /* only the last panel to pass has its updates beside one that is factored */
    return passing;
}

/* A block column of T is a diagonal block D, and a part P below or above it. The rows of B beside them are `own` and
 * `others`. For T, own = D \ own and then others -= P own. For T', own -= P' others and then own = D' \ own.
 * P may be taken in tiles, the nearest first. For a lower triangle of 3 by 3 tiles:
 *
 *     B1 = T11 \ alpha B1     B2 = alpha B2 - T21 B1     B3 = alpha B3 - T31 B1
 *     B2 = T22 \ B2           B3 = B3 - T32 B2
 *     B3 = T33 \ B3
 */
static void substitute(spli_la_job *job, const spli_factoring *f, double complex alpha, spli_triangle triangle,
                       bool transposed, spli_matrix b)
{
    const int64_t n = b.rows, block = f->is_whole ? n : job->block, panels = spli_pieces(n, block);
    const bool is_upper = spli_is_upper(triangle), is_forward = is_upper == transposed;
    for (int64_t i = 0; i < panels; i++) {
        job->step = is_forward ? i : panels - 1 - i;
        const int64_t first = job->step * block, width = spli_least(block, n - first), top = is_upper ? 0 : first;
        const int64_t part_rows = is_upper ? first : n - first - width, height = f->has_tiles ? block : part_rows;
        const double complex factor = i ? 1 : alpha;
        const spli_matrix panel = spli_la_factors(job, f, top, first, part_rows + width, width);
        const spli_matrix diagonal = spli_la_block(panel, first - top, 0, width, width);
        const spli_matrix own = spli_la_block(b, first, 0, width, SPLI_REST);
        if (f->moves_b)
            spli_la_deal_column(job, first);
        if (!transposed)
            spli_la_solve_scaled(job, f->has_tiles ? SPLI_BULK : SPLI_URGENT, factor, diagonal, triangle, own);
        for (int64_t done = 0; done < part_rows; done += height) {
            const int64_t row = is_upper ? first - done - height : first + width + done;
            const spli_matrix part = spli_la_block(panel, row - top, 0, height, width);
            const spli_matrix others = spli_la_block(b, row, 0, height, SPLI_REST);
            if (f->moves_b && f->has_tiles)
                spli_la_deal_column(job, row);
            if (transposed)
                spli_la_multiply(job, SPLI_BULK, -1, spli_la_transposed(part), others, 1, own);
            else
                spli_la_multiply(job, SPLI_BULK, -1, part, own, factor, others);
        }
        if (transposed)
            spli_la_solve(job, SPLI_BULK, spli_la_transposed(diagonal), is_upper ? SPLI_LOWER : SPLI_UPPER, own);
    }
}

void spli_la_substitute(spli_la_job *job, const spli_factoring *f, spli_triangle triangle, bool transposed,
                        spli_matrix b)
{
    substitute(job, f, 1, triangle, transposed, b);
}

void spli_la_substitute_by_tiles(spli_la_job *job, double complex alpha, spli_matrix t, spli_triangle triangle,
                                 spli_matrix b, bool deals_rows)
{
    substitute(job, &(spli_factoring){.device = t, .has_tiles = true, .moves_b = deals_rows}, alpha, triangle, false,
               b);
}

/* Failing is how a task keeps those after it from running. */
static int check_info(const spl_frame *frame)
{
    spli_la_job *job = frame->user;
    job->stopped_by_info = job->method->find_info(job) != 0;
    return job->stopped_by_info;
}

static spl_task declare_check(spli_la_job *job, const spli_factoring *f)
{
    const spl_callback_desc desc = SPL_CALLBACK(check_info, .name = "check info", .user = job, .cost = {.us = 1});
    const spl_arg factors = spl_in(spli_la_region(f->host));
    return f->infos.graph ? spl_host(job->graph, desc, factors, spl_in(f->infos)) : spl_host(job->graph, desc, factors);
}

void spli_la_solve_sides(spli_la_job *job, spli_factoring *f, int64_t rows, spli_la_solver *solver)
{
    const int64_t share = spli_la_share_of_b(job, f), width = f->slab ? spli_least(f->slab, share) : share;
    f->moves_b = !f->slab && width == f->host_b.columns;
    const spl_task check = declare_check(job, f);
    for (int64_t first = 0; first < f->host_b.columns; first += width) {
        const spli_matrix on_host = spli_la_block(f->host_b, 0, first, SPLI_REST, width);
        const spli_matrix b = spli_la_shared_matrix(job, "solution", on_host);
        spli_la_deal(job, first / width);
        spli_la_upload(job, spli_la_block(b, 0, 0, rows, SPLI_REST), spli_la_block(on_host, 0, 0, rows, SPLI_REST));
        solver(job, f, b);
        spl_after(job->graph, spli_la_download(job, on_host, b), check);
    }
}
