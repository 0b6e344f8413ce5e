/* trsm, potrs and getrs: substitution by tiles, on automatic buffers. B is taken a block column at a time.
 * X T = B is solved as T' X' = B', on transposed views.
 *
 * Several GPUs take B's block columns in turn. If there are too few, they take its block rows, and so share the
 * triangle. */
#include "linalg/factor.h"
#include "linalg/operand.h"
#include "linalg/tiles.h"

enum { SWAPPED_IN_BUDGET = 4 }; /* block columns of B that the budget must hold, for the GPU to swap their rows */

typedef struct {
    spli_matrix a, b;
    int64_t width; /* of B's tiles, whose height is the job's block */
} equations;

/* False if the job is refused. */
static bool begin(spli_la_job *job, equations *e)
{
    spli_matrix host[SPLI_OPERANDS];
    spli_la_host_matrices(job, host);
    e->a = spli_la_transposed_if(job->right, spli_la_operated(job->op_a, host[SPLI_A]));
    e->b = spli_la_transposed_if(job->right, host[SPLI_B]);
    job->block = spli_la_tile_side(job, e->b.rows);
    e->width = spli_la_tile_length(job, e->b.columns, job->block);
    const double down = (double)spli_pieces(e->b.rows, job->block);
    return spli_la_allows_tiles(job, job->block, e->width) &&
           spli_la_allows_tasks(job, (down + 1) * (down + 1) * (double)spli_pieces(e->b.columns, e->width),
                                SPLI_MOST_TASKS);
}

static spli_matrix block_column(const equations *e, int64_t first)
{
    return spli_la_block(e->b, 0, first, SPLI_REST, e->width);
}

static void substitute(spli_la_job *job, const equations *e, int64_t first, double complex alpha, spli_matrix t,
                       spli_triangle triangle)
{
    const bool is_narrow = spli_pieces(e->b.columns, e->width) < job->gpus;
    spli_la_deal(job, first / e->width);
    spli_la_substitute_by_tiles(job, alpha, t, triangle, block_column(e, first), is_narrow);
}

static void declare_trsm(spli_la_job *job)
{
    equations e;
    if (!begin(job, &e))
        return;
    const spli_triangle lower = job->unit ? SPLI_UNIT_LOWER : SPLI_LOWER,
                        upper = job->unit ? SPLI_UNIT_UPPER : SPLI_UPPER;
    const double complex alpha = job->right ? conj(job->alpha) : job->alpha;
    for (int64_t first = 0; first < e.b.columns; first += e.width)
        substitute(job, &e, first, alpha, e.a, job->upper != e.a.transposed ? upper : lower);
}

static void declare_potrs(spli_la_job *job)
{
    equations e;
    if (!begin(job, &e))
        return;
    const spli_matrix l = spli_la_transposed_if(job->upper, e.a);
    for (int64_t first = 0; first < e.b.columns; first += e.width) {
        substitute(job, &e, first, 1, l, SPLI_LOWER);
        substitute(job, &e, first, 1, spli_la_transposed(l), SPLI_UPPER);
    }
}

/* A = P L U, so op(A) = op(U) op(L) P'. The scratch has the swaps for P' or P, whichever is needed. */
static void declare_getrs(spli_la_job *job)
{
    equations e;
    if (!begin(job, &e))
        return;
    const spl_region swaps = spli_la_scratch_buffer(job, SPLI_VECTOR, "swaps", e.b.rows * (int64_t)sizeof(int));
    const bool fits = SWAPPED_IN_BUDGET * spli_la_device_bytes(block_column(&e, 0)) <= (double)job->budget_bytes;
    const bool on_gpu = fits && spli_la_gpu_swaps_faster(e.width);
    void (*const swap_rows)(spli_la_job *, spli_matrix, spl_region) =
        on_gpu ? spli_la_swap_rows : spli_la_swap_rows_on_host;
    if (on_gpu)
        spl_h2d(job->graph, swaps);
    for (int64_t first = 0; first < e.b.columns; first += e.width) {
        const spli_matrix b = block_column(&e, first);
        spli_la_deal(job, first / e.width);
        if (job->op_a == SPLI_AS_IS) {
            swap_rows(job, b, swaps);
            substitute(job, &e, first, 1, e.a, SPLI_UNIT_LOWER);
            substitute(job, &e, first, 1, e.a, SPLI_UPPER);
        } else {
            substitute(job, &e, first, 1, e.a, SPLI_LOWER);
            substitute(job, &e, first, 1, e.a, SPLI_UNIT_UPPER);
            swap_rows(job, b, swaps);
        }
    }
}

/* What is not finite off the diagonal reaches X by itself. On it, it is a divisor, and may leave X finite. */
static void mark_nonfinite(const spli_la_job *job)
{
    if (!job->unit && !spli_la_is_finite(job, spli_la_diagonal(job->operands[SPLI_A])))
        spli_la_fill_from(job, job->operands[SPLI_B], 0, NAN);
}

#define SUBSTITUTION(function)                                                                                         \
    {                                                                                                                  \
        .declare = (function), .mark_nonfinite = mark_nonfinite, .only_reads = {[SPLI_A] = true}, .is_automatic = true \
    }
const spli_la_method spli_la_triangular_solve = SUBSTITUTION(declare_trsm);
const spli_la_method spli_la_solve_from_cholesky = SUBSTITUTION(declare_potrs);
const spli_la_method spli_la_solve_from_lu = SUBSTITUTION(declare_getrs);
