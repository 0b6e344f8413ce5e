/* QR, right-looking within a slab: a block column is final, and goes down, as soon as its panel is factored.
 * Least squares factors whichever of A and A' is tall, which for A' leaves the LQ factors of A. */
#include <math.h>

#include "linalg/operand.h"
#include "linalg/reflectors.h"
#include "linalg/slabs.h"

enum { USUAL_BLOCK = 512 };

static void factor_panel(spli_la_job *job, const spli_factoring *f, int64_t first, spl_region tau)
{
    const spli_matrix panel = spli_la_block(f->device, first, first, SPLI_REST, job->block);
    spli_la_deal_column(job, first);
    if (!job->cpu_panels) {
        spli_la_qr_panel(job, panel, tau);
        spli_la_download_columns(job, f, first, SPLI_REST, job->block);
        return;
    }
    const spli_matrix on_host = spli_la_block(f->host, first, first, SPLI_REST, job->block);
    if (first)
        spli_la_download(job, on_host, panel);
    spli_la_qr_panel(job, on_host, tau);
    spl_h2d(job->graph, tau);
    spli_la_upload(job, panel, on_host);
    spli_la_download_columns(job, f, first, first, job->block);
}

static void update(spli_la_job *job, const spli_factoring *f, int64_t first, spl_region tau)
{
    const int64_t next = first + job->block;
    const spli_matrix v =
        spli_la_factors(job, f, first, first, SPLI_REST, spli_least(job->block, f->host.rows - first));
    spli_la_deal_column(job, first);
    const spli_matrix t = spli_la_transposed(spli_la_join_reflectors(job, v, tau));
    for (int64_t column = spli_most(next, f->start), end; column < f->device.columns; column = end) {
        end = spli_la_piece_end(job, f, first, column);
        spli_la_deal_column(job, column);
        spli_la_reflect(job, column == next ? SPLI_URGENT : SPLI_BULK, v, t,
                        spli_la_block(f->device, first, column, SPLI_REST, end - column));
        if (next >= f->device.rows)
            spli_la_download_columns(job, f, column, SPLI_REST, end - column);
    }
}

/* False if the job is refused. */
static bool factor(spli_la_job *job, bool transposed, spli_factoring *f)
{
    const spli_slab_needs needs = {.usual_block = USUAL_BLOCK, .transposed = transposed, .reflects = true};
    if (!spli_la_begin_slabs(job, needs, f))
        return false;
    const int64_t steps = spli_least(f->host.rows, f->host.columns);
    f->vector = spli_la_scratch_buffer(job, SPLI_VECTOR, "tau", steps * job->element_bytes);
    while (spli_la_next_slab(job, f))
        for (int64_t first = 0; first < spli_least(steps, f->device.columns); first += job->block) {
            job->step = first / job->block;
            if (first >= f->start)
                factor_panel(job, f, first, spli_la_taus(f, first, job->block));
            if (first + job->block < f->device.columns)
                update(job, f, first, spli_la_taus(f, first, job->block));
        }
    return true;
}

static void declare_qr(spli_la_job *job)
{
    spli_factoring f;
    if (factor(job, false, &f) && !job->cpu_panels)
        spl_d2h(job->graph, f.vector);
}

static void solve_for_least_squares(spli_la_job *job, const spli_factoring *f, spli_matrix b)
{
    spli_la_apply_reflectors(job, f, true, b);
    spli_la_substitute(job, f, SPLI_UPPER, false, spli_la_block(b, 0, 0, f->host.columns, SPLI_REST));
}

static void solve_for_least_norm(spli_la_job *job, const spli_factoring *f, spli_matrix b)
{
    const int64_t n = f->host.columns;
    if (b.rows > n)
        spl_fill(job->graph, spli_la_region(spli_la_block(b, n, 0, SPLI_REST, SPLI_REST)), 0);
    spli_la_substitute(job, f, SPLI_UPPER, true, spli_la_block(b, 0, 0, n, SPLI_REST));
    spli_la_apply_reflectors(job, f, false, b);
}

static void declare_least_squares(spli_la_job *job)
{
    const bool is_wide = job->operands[SPLI_A].rows < job->operands[SPLI_A].columns;
    spli_factoring f;
    if (!factor(job, is_wide, &f))
        return;
    if (is_wide == (job->op_a != SPLI_AS_IS))
        spli_la_solve_sides(job, &f, SPLI_REST, solve_for_least_squares);
    else
        spli_la_solve_sides(job, &f, f.host.columns, solve_for_least_norm);
}

/* A reflector is divided by tau times its entry of R's diagonal. If that overflows, the quotients are zeros. */
static int64_t sound_reflectors(const spli_la_job *job, spli_operand tau)
{
    const double limit = (1 - 4 * FLT_EPSILON) * spli_largest_number(job->type);
    for (int64_t i = 0; i < tau.columns; i++)
        if (!(cabs(spli_la_entry(job, tau, 0, i)) * cabs(spli_la_entry(job, job->operands[SPLI_A], i, i)) < limit))
            return i;
    return job->operands[SPLI_A].columns;
}

/* cuSOLVER leaves a NaN below the diagonal out of the column's norm, so tau and that column of R look sound. The
 * reflector carries it into all of each later column. So the diagonal tells whether there is any to
 * look for, unless there is no later column. */
static void mark_nonfinite_factors(const spli_la_job *job)
{
    const spli_operand a = job->operands[SPLI_A];
    const spli_operand tau = spli_la_vector(job->linalg->scratch[SPLI_VECTOR].at, spli_least(a.rows, a.columns));
    const int64_t sound = sound_reflectors(job, tau);
    if (sound == a.columns && (a.columns > 1 || spli_la_is_finite(job, a)))
        return;
    const int64_t finite = spli_least(sound, spli_la_finite_columns(job, a));
    spli_la_fill_from(job, a, finite, NAN);
    spli_la_fill_from(job, tau, finite, NAN);
}

/* How many entries of the triangular factor's diagonal come before the first that is 0 or not finite. */
static int64_t sound_steps(const spli_la_job *job)
{
    const spli_operand diagonal = spli_la_diagonal(job->operands[SPLI_A]);
    for (int64_t i = 0; i < diagonal.columns; i++) {
        const double complex entry = spli_la_entry(job, diagonal, 0, i);
        if (entry == 0 || !spli_is_finite(entry))
            return i;
    }
    return diagonal.columns;
}

/* A zero whose reflector holds a NaN says nothing of the rank. */
static int first_zero_on_diagonal(const spli_la_job *job)
{
    const spli_operand a = job->operands[SPLI_A];
    const int64_t step = sound_steps(job);
    if (step == spli_least(a.rows, a.columns))
        return 0;
    const spli_operand line = a.rows < a.columns ? spli_la_row(job, a, step) : spli_la_column(job, a, step);
    return spli_la_is_finite(job, line) ? (int)step + 1 : 0;
}

/* What is not finite off the diagonal reaches X by itself. On it, it is a divisor, and may leave X finite. */
static void mark_nonfinite_solution(const spli_la_job *job)
{
    const spli_operand a = job->operands[SPLI_A];
    if (!job->info && sound_steps(job) < spli_least(a.rows, a.columns))
        spli_la_fill_from(job, job->operands[SPLI_B], 0, NAN);
}

const spli_la_method spli_la_qr = {.declare = declare_qr, .mark_nonfinite = mark_nonfinite_factors};
const spli_la_method spli_la_least_squares = {
    .declare = declare_least_squares, .find_info = first_zero_on_diagonal, .mark_nonfinite = mark_nonfinite_solution};
