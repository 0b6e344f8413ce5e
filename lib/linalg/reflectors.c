/* Products with Q: for gels, and on automatic buffers for ormqr and orgqr. The reflectors are taken in panels, so that
 * Q = Q1 Q2 ..., and each Qi is I - V T V'. A block column of the result stays on the GPU while the panels pass by. The
 * second operand is tau.
 *
 * C op(Q) is computed as op(Q)' C', on a transposed view. */
#include "linalg/reflectors.h"

#include "linalg/tiles.h"

enum {
    WIDEST_PANEL = 512,
    PANELS_IN_BUDGET = 8,
    COLUMNS_IN_BUDGET = 3, /* of the result's block columns: one is worked on, one moves, and the panels get the rest */
};

spl_region spli_la_taus(const spli_factoring *f, int64_t first, int64_t count)
{
    const int64_t size = f->host.element_bytes;
    return spl_range(f->vector, first * size, spli_least(count * size, f->vector.bytes - first * size));
}

static int64_t panel_width(const spli_la_job *job)
{
    return spli_least(job->block, WIDEST_PANEL);
}

/* C = Qi C, or Qi' C. */
static void apply_panel(spli_la_job *job, const spli_factoring *f, int64_t i, bool transposed, spli_matrix c)
{
    const int64_t width = panel_width(job), first = i * width;
    job->step = i;
    if (f->moves_b)
        spli_la_deal_column(job, first);
    const spli_matrix v = spli_la_factors(job, f, first, first, SPLI_REST, width);
    const spli_matrix t = spli_la_join_reflectors(job, v, spli_la_taus(f, first, width));
    spli_la_reflect(job, SPLI_BULK, v, spli_la_transposed_if(transposed, t), c);
}

void spli_la_apply_reflectors(spli_la_job *job, const spli_factoring *f, bool transposed, spli_matrix c)
{
    const int64_t panels = spli_pieces(f->host.columns, panel_width(job));
    for (int64_t done = 0; done < panels; done++)
        apply_panel(job, f, transposed ? done : panels - 1 - done, transposed, c);
}

typedef struct {
    spli_factoring f;
    spli_matrix result;
    int64_t width; /* of the result's block columns: a multiple of the panels' */
} reflection;

/* False if the job is refused. */
static bool begin(spli_la_job *job, spli_operand_name result, reflection *r)
{
    spli_matrix host[SPLI_OPERANDS];
    spli_la_host_matrices(job, host);
    const spli_matrix tau = host[SPLI_B], v = spli_la_block(host[SPLI_A], 0, 0, SPLI_REST, tau.rows);
    r->f = (spli_factoring){.host = v, .device = v};
    if (tau.rows)
        r->f.vector = spl_range(tau.buffer, tau.offset, tau.rows * job->element_bytes);
    r->result = spli_la_transposed_if(job->right, host[result]);
    const int64_t m = r->result.rows, n = r->result.columns, asked = (int64_t)job->linalg->desc.block;
    const int64_t k = spli_most(1, tau.rows);
    const int64_t wanted = asked ? spli_least(asked, k) : spli_la_piece_length(job, k, m, PANELS_IN_BUDGET);
    const int64_t block = job->block = spli_least(wanted, WIDEST_PANEL);
    const int64_t rows_with_workspace = m + 2 * block;
    const int64_t width = spli_la_piece_length(job, n, rows_with_workspace, COLUMNS_IN_BUDGET);
    r->width = width == n ? n : spli_most(block, width / block * block);
    const double elements = (double)rows_with_workspace * (double)r->width + (double)(m + block) * (double)block;
    return spli_la_allows_bytes(job, elements * (double)job->element_bytes) &&
           spli_la_allows_tasks(job, (double)spli_pieces(n, r->width) * (double)(2 * spli_pieces(k, block) + 4),
                                SPLI_MOST_TASKS);
}

static void declare_ormqr(spli_la_job *job)
{
    reflection r;
    if (!begin(job, SPLI_C, &r))
        return;
    const bool transposed = (job->op_a != SPLI_AS_IS) != job->right;
    for (int64_t column = 0; column < r.result.columns; column += r.width) {
        spli_la_deal(job, column / r.width);
        spli_la_apply_reflectors(job, &r.f, transposed, spli_la_block(r.result, 0, column, SPLI_REST, r.width));
    }
}

/* Sets the matrix to the columns of the identity from `first` on. A fill sets bytes, and 1.0 has two that are not 0. */
static void fill_with_identity(spli_la_job *job, spli_matrix q, int64_t first)
{
    double complex one = 0;
    spli_store(job->type, &one, 0, 1);
    const unsigned char *bytes = (const unsigned char *)&one;
    const int64_t size = job->element_bytes;
    spl_fill(job->graph, q.buffer, 0);
    for (int64_t i = 0; i < size; i++)
        if (bytes[i])
            spl_fill(job->graph, spl_rect(q.buffer, first * size + i, 1, q.columns, (q.ld + 1) * size), bytes[i]);
}

/* Reflector j leaves the columns of the identity before j alone. So a block column of Q needs no reflector that is
 * stored to its right, and Q can replace them from the right. */
static void declare_orgqr(spli_la_job *job)
{
    reflection r;
    if (!begin(job, SPLI_A, &r))
        return;
    for (int64_t column = (r.result.columns - 1) / r.width * r.width; column >= 0; column -= r.width) {
        const spli_matrix on_host = spli_la_block(r.result, 0, column, SPLI_REST, r.width);
        const spli_matrix q = spli_la_device_matrix(job, "columns of Q", on_host);
        spli_la_deal(job, column / r.width);
        fill_with_identity(job, q, column);
        const int64_t panels = spli_pieces(spli_least(r.f.host.columns, column + r.width), job->block);
        for (int64_t i = panels - 1; i >= 0; i--)
            apply_panel(job, &r.f, i, false,
                        spli_la_block(q, 0, spli_most(0, i * job->block - column), SPLI_REST, SPLI_REST));
        spli_la_download(job, on_host, q);
    }
}

const spli_la_method spli_la_apply_q = {
    .declare = declare_ormqr, .only_reads = {[SPLI_A] = true, [SPLI_B] = true}, .is_automatic = true};
const spli_la_method spli_la_form_q = {.declare = declare_orgqr, .only_reads = {[SPLI_B] = true}, .is_automatic = true};
