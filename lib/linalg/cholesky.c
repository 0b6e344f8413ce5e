/* Cholesky, left-looking: a block column takes the updates of those before it when it has arrived, and goes down
 * when it is factored. Only one triangle travels.
 *
 * Columns are held in slabs that fit the budget; usually there is one. The columns of earlier slabs come up again,
 * a panel at a time, to update a later one.
 *
 * Several GPUs take the block columns in turn. To look left, each would have to keep all finished panels. So they look
 * right: a panel updates all later columns at once, and the copies of it that the planner makes can go.
 *
 * Updates run over whole diagonal blocks, since one gemm is faster than a syrk and a gemm. That spoils the device's
 * copy of the other triangle, so those blocks go down through scratch memory. */
#include "linalg/factor.h"
#include "linalg/operand.h"

enum {
    SMALL = 1024,  /* up to this size the CPU's panels are not considered */
    LARGE = 24576, /* from here on, blocks are twice as wide */
    USUAL_BLOCK = 512,
    NARROWEST = 8,
    DEPTH = 8,          /* panels in one update: more are more efficient, and keep urgent tasks waiting longer */
    SLOTS = 3,          /* of scratch memory, for diagonal blocks */
    PASSING_PANELS = 2, /* one is used while the next comes up */
    LEAST_PANELS = 7,   /* that a budget should hold, or else they get narrower */
    ALIGNMENT_BYTES = 1024,
};

typedef struct {
    spli_factoring f; /* its device matrix is the slab, from its first diagonal entry down */
    spl_region slots;
    int64_t start; /* the slab's first column */
} cholesky;

/* Block columns that GPUs share out must lie apart in memory. So the upper triangle is transposed on its way. */
static spli_matrix as_on_device(const spli_la_job *job, spli_matrix a)
{
    a.transposed &= job->gpus == 1;
    return a;
}

static spli_matrix slot_for(const spli_la_job *job, const cholesky *c, spli_matrix diagonal)
{
    diagonal.buffer = c->slots;
    diagonal.offset = job->step % SLOTS * job->block * job->block * job->element_bytes;
    diagonal.ld = diagonal.rows;
    return diagonal;
}

/* Subtracts from the slab's block column at `first` what the finished columns `done` add to it. */
static void update(spli_la_job *job, spli_role role, spli_matrix slab, int64_t first, spli_matrix done)
{
    const spli_matrix target = spli_la_block(slab, first, first, SPLI_REST, job->block);
    const spli_matrix rows = spli_la_block(done, first, 0, SPLI_REST, SPLI_REST);
    spli_la_deal_column(job, first);
    spli_la_multiply(job, role, -1, rows, spli_la_transposed(spli_la_block(rows, 0, 0, target.columns, SPLI_REST)), 1,
                     target);
}

static void factor_panel(spli_la_job *job, const cholesky *c, int64_t first)
{
    const spli_matrix panel = spli_la_block(c->f.device, first, first, SPLI_REST, job->block);
    const int64_t width = panel.columns, corner = c->start + first;
    const spli_matrix diagonal = spli_la_block(panel, 0, 0, width, width);
    const spli_matrix on_host = spli_la_block(c->f.host, corner, corner, width, width),
                      slot = slot_for(job, c, on_host);
    const spli_matrix below = spli_la_block(panel, width, 0, SPLI_REST, width);
    spli_la_deal_column(job, first);
    if (job->cpu_panels) {
        spli_la_download(job, slot, diagonal);
        spli_la_cholesky_panel(job, slot, spli_la_info_of_step(job, &c->f));
        spli_la_upload(job, diagonal, slot);
    } else {
        spli_la_cholesky_panel(job, diagonal, spli_la_info_of_step(job, &c->f));
        spli_la_download(job, slot, diagonal);
    }
    spli_la_copy_triangle(job, on_host, slot);
    spli_la_solve(job, SPLI_URGENT, diagonal, SPLI_LOWER, spli_la_transposed(below));
    spli_la_download(job, spli_la_block(c->f.host, corner + width, corner, SPLI_REST, width), below);
}

static void look_left(spli_la_job *job, spli_matrix slab, int64_t first)
{
    /* All but the last of the panels before it can be applied while that one is factored. */
    const int64_t last = first - job->block, depth = DEPTH * job->block;
    for (int64_t column = 0; column < last; column += depth)
        update(job, SPLI_BULK, slab, first,
               spli_la_block(slab, 0, column, SPLI_REST, spli_least(depth, last - column)));
    if (first)
        update(job, SPLI_URGENT, slab, first, spli_la_block(slab, 0, last, SPLI_REST, job->block));
}

static void look_right(spli_la_job *job, spli_matrix slab, int64_t first)
{
    const int64_t next = first + job->block;
    for (int64_t column = next; column < slab.columns; column += job->block)
        update(job, column == next ? SPLI_URGENT : SPLI_BULK, slab, column,
               spli_la_block(slab, 0, first, SPLI_REST, job->block));
}

static void factor_slab(spli_la_job *job, cholesky *c, int64_t columns)
{
    const int64_t block = job->block;
    const spli_matrix on_host = spli_la_block(c->f.host, c->start, c->start, SPLI_REST, columns);
    const spli_matrix slab = c->f.device = spli_la_shared_matrix(job, "factor", as_on_device(job, on_host));
    for (int64_t first = 0; first < slab.columns; first += block) {
        spli_la_deal_column(job, first);
        spli_la_upload(job, spli_la_block(slab, first, first, SPLI_REST, block),
                       spli_la_block(on_host, first, first, SPLI_REST, block));
    }
    for (int64_t column = 0; column < c->start; column += block) {
        job->step = column / block;
        const spli_matrix finished = spli_la_block(c->f.host, c->start, column, SPLI_REST, block);
        const spli_matrix passing = spli_la_shared_matrix(job, "earlier panel", finished);
        spli_la_upload(job, passing, finished);
        for (int64_t first = 0; first < slab.columns; first += block)
            update(job, SPLI_BULK, slab, first, passing);
    }
    job->bulk_us = 0; /* those updates end before the slab's panels */
    for (int64_t first = 0; first < slab.columns; first += block) {
        job->step = (c->start + first) / block;
        if (job->gpus == 1)
            look_left(job, slab, first);
        factor_panel(job, c, first);
        if (job->gpus > 1)
            look_right(job, slab, first);
    }
    /* Nothing outlasts its slab on the device, so the next one finds the memory in one piece. */
    const int64_t size = sizeof(int);
    if (!job->cpu_panels)
        spl_d2h(job->graph, spl_range(c->f.infos, c->start / block * size, spli_pieces(slab.columns, block) * size));
}

/* What a slab of so many panels takes, from this row down. */
static double slab_bytes(const spli_la_job *job, spli_matrix a, int64_t row, int64_t panels)
{
    return spli_la_device_bytes(spli_la_block(as_on_device(job, a), row, 0, SPLI_REST, panels * job->block)) +
           (double)panels * sizeof(int) + ALIGNMENT_BYTES;
}

static int64_t slab_columns(const spli_la_job *job, spli_matrix a, int64_t start)
{
    const double room =
        (double)job->budget_bytes - (start || job->gpus > 1 ? PASSING_PANELS * slab_bytes(job, a, start, 1) : 0);
    int64_t panels = 1;
    while (start + panels * job->block < a.columns && slab_bytes(job, a, start, panels + 1) <= room)
        panels++;
    return panels * job->block * job->gpus;
}

/* On each GPU. Where there are several, the panels of the others pass by. */
static bool fits_whole(const spli_la_job *job, const spli_factoring *f)
{
    const double passing = job->gpus == 1 ? 0 : PASSING_PANELS * slab_bytes(job, f->host, 0, 1);
    const double b_bytes = spli_la_device_bytes(spli_la_block(f->host_b, 0, 0, SPLI_REST, spli_la_share_of_b(job, f)));
    return slab_bytes(job, f->host, 0, spli_la_share_of_a(job, f) / job->block) + passing + b_bytes <=
           (double)job->budget_bytes;
}

/* Where the allowance for alignment leaves no room for a slab, the matrices may still fit whole, and the planner
 * decides. False if the job is refused. */
static bool choose_slab(spli_la_job *job, spli_factoring *f)
{
    const spli_matrix a = f->host;
    const int64_t whole_block = job->block;
    const double budget = (double)job->budget_bytes, b_bytes = spli_la_device_bytes(f->host_b);
    if (fits_whole(job, f))
        return true;
    while (!job->linalg->desc.block && job->block >= 2 * (int64_t)NARROWEST &&
           LEAST_PANELS * slab_bytes(job, a, 0, 1) > budget)
        job->block /= 2;
    if (job->gpus > 1 && fits_whole(job, f))
        return true;
    const double panel_bytes = slab_bytes(job, a, 0, 1);
    const double least_bytes = (job->block < a.columns || f->host_b.columns ? 2 : 1) * panel_bytes;
    if (least_bytes > budget && spli_la_device_bytes(a) + b_bytes <= budget) {
        job->block = whole_block;
        return true;
    }
    f->slab = spli_most(1, (int64_t)(budget / panel_bytes) - PASSING_PANELS) * job->block;
    return spli_la_allows_bytes(job, least_bytes);
}

static bool begin(spli_la_job *job, cholesky *c)
{
    spli_matrix host[SPLI_OPERANDS];
    spli_la_host_matrices(job, host);
    *c = (cholesky){.f = {.host = spli_la_transposed_if(job->upper, host[SPLI_A]), .host_b = host[SPLI_B]}};
    const spli_matrix a = c->f.host;
    const int64_t n = a.columns, asked = (int64_t)job->linalg->desc.block;
    const int64_t usual = n < LARGE ? USUAL_BLOCK : 2 * USUAL_BLOCK;
    job->block = spli_least(asked ? asked : usual, spli_least(n, spli_most(1, INT32_MAX / 2 / n)));
    job->weighs_cpu_panels = n > SMALL;

    if (!choose_slab(job, &c->f))
        return false;
    const double panels = (double)spli_pieces(n, job->block);
    const double sides = c->f.slab ? (double)spli_pieces(c->f.host_b.columns, c->f.slab) : 0;
    if (!spli_la_allows_tasks(job, panels * (panels + 6 * sides),
                              sides > 0 || job->gpus > 1 ? SPLI_MOST_TASKS : SPLI_MOST_TASKS_0_1))
        return false;
    const int64_t slots = spli_least(SLOTS, (int64_t)panels);
    c->slots = spli_la_scratch_buffer(job, SPLI_DIAGONAL_BLOCKS, "diagonal blocks",
                                      slots * job->block * job->block * job->element_bytes);
    c->f.infos = spli_la_scratch_buffer(job, SPLI_INFOS, "info", (int64_t)panels * (int64_t)sizeof(int));
    return true;
}

static void solve(spli_la_job *job, const spli_factoring *f, spli_matrix b)
{
    spli_la_substitute(job, f, SPLI_LOWER, false, b);
    spli_la_substitute(job, f, SPLI_LOWER, true, b);
}

static void declare(spli_la_job *job)
{
    cholesky c;
    if (!begin(job, &c))
        return;
    for (; c.start < c.f.host.columns; c.start += c.f.device.columns)
        factor_slab(job, &c, c.f.slab ? slab_columns(job, c.f.host, c.start) : SPLI_REST);
    c.f.start = c.f.slab ? c.start : 0;
    if (!spli_la_is_empty(c.f.host_b))
        spli_la_solve_sides(job, &c.f, SPLI_REST, solve);
}

/* A NaN or an infinity anywhere in a row of the triangle ends up in that row's diagonal entry, where cuSOLVER and
 * OpenBLAS may let it pass. The rows below an infinite one would be divided by it, and look sound. */
static int first_bad_minor(const spli_la_job *job)
{
    const int info = spli_la_first_info(job, job->linalg->scratch[SPLI_INFOS].at);
    spli_operand diagonal = spli_la_diagonal(job->operands[SPLI_A]);
    if (info)
        diagonal.columns = info - 1;
    const int64_t finite = spli_la_finite_columns(job, diagonal);
    return finite < diagonal.columns ? (int)finite + 1 : info;
}

const spli_la_method spli_la_cholesky = {.declare = declare, .find_info = first_bad_minor};
