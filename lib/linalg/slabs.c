#include "linalg/slabs.h"

enum {
    GROUPS = 4,      /* updates need not wait for the last column, and are still wide enough to be efficient */
    SLAB_GROUPS = 3, /* the swaps and solves of one run beside the product of another */
    SMALL = 1024,    /* up to this size even the CPU's panels are not considered */
    CPU_BLOCK = 128,
    LEAST_PANELS = 7,     /* that a budget should hold, or else they get narrower */
    PADDING_BYTES = 4096, /* what aligning a task's regions may take */
};
/* One panel is used while the next comes up. With no more room than that, gaps in the arena make them take turns. */
#define PASSING_PANELS 2.5
/* What cutting into panels adds to the critical path: swaps, solves and the next panel's update. */
#define BLOCKING_COLUMN_US 1.0

/* Without blocks there is one upload, one call and one download. That wins while there is little transfer to hide. */
static int64_t block_for_speed(const spli_la_job *job, spli_matrix a, int64_t usual_block)
{
    const int64_t longer = spli_most(a.rows, a.columns);
    const double column_transfers_us = 2 * spli_la_upload_us(job, (double)(longer * job->element_bytes));
    if (longer <= SMALL || (!job->cpu_panels && column_transfers_us < BLOCKING_COLUMN_US))
        return a.columns;
    return job->cpu_panels ? CPU_BLOCK : usual_block;
}

static spli_matrix upright(spli_matrix a)
{
    a.transposed = false;
    return a;
}

static double columns_bytes(const spli_factoring *f, int64_t columns)
{
    return spli_la_device_bytes(spli_la_block(upright(f->host), 0, 0, SPLI_REST, columns));
}

/* On each GPU. Where there are several, the panels of the others pass by. */
static double whole_bytes(const spli_la_job *job, const spli_factoring *f)
{
    const double passing = job->gpus == 1 ? 0 : PASSING_PANELS * columns_bytes(f, job->block);
    return columns_bytes(f, spli_la_share_of_a(job, f)) + passing +
           spli_la_device_bytes(spli_la_block(f->host_b, 0, 0, SPLI_REST, spli_la_share_of_b(job, f)));
}

/* The most that must fit beside the matrices, if one task updates so many columns: the pivots or tau, the workspaces of
 * a reflection, and the place where a panel is transposed. */
static double spare_bytes(const spli_la_job *job, const spli_factoring *f, spli_slab_needs needs, int64_t columns)
{
    const double size = (double)job->element_bytes, steps = (double)spli_least(f->host.rows, f->host.columns);
    const double width = (double)spli_least(job->block, f->host.rows);
    const bool updates = job->block < f->host.columns || !spli_la_is_empty(f->host_b);
    double bytes = PADDING_BYTES + (steps + (double)job->block) * (size + 2 * sizeof(int));
    if (needs.reflects && updates)
        bytes += 2 * width * (width + (double)columns) * size;
    if (needs.transposed)
        bytes += spli_la_device_bytes(spli_la_block(f->host, 0, 0, SPLI_REST, job->block));
    return bytes;
}

static bool fits_whole(const spli_la_job *job, const spli_factoring *f, spli_slab_needs needs)
{
    const double spare = spare_bytes(job, f, needs, spli_most(f->group, spli_la_share_of_b(job, f)));
    return whole_bytes(job, f) + spare <= (double)job->budget_bytes;
}

/* What a slab of so many panels takes, with so many more that pass. B has slabs as wide. */
static double slab_bytes(const spli_la_job *job, const spli_factoring *f, spli_slab_needs needs, int64_t panels,
                         double passing)
{
    return ((double)panels + passing) * columns_bytes(f, job->block) + spare_bytes(job, f, needs, panels * job->block);
}

/* Neighbouring block columns lie on different GPUs, if there are several. */
static int64_t group_width(const spli_la_job *job, int64_t panels, int64_t groups)
{
    return (job->gpus == 1 ? spli_pieces(panels, groups) : 1) * job->block;
}

/* The spare bytes are generous. So where they leave no room for a slab, the matrices may still fit whole, and the
 * planner decides. False if the job is refused. */
static bool choose_slab(spli_la_job *job, spli_factoring *f, spli_slab_needs needs)
{
    const double budget = (double)job->budget_bytes;
    const int64_t whole_block = job->block;
    if (!job->linalg->desc.block) {
        job->block = spli_least(job->block, needs.usual_block);
        while (job->block > 1 && slab_bytes(job, f, needs, LEAST_PANELS, 0) > budget)
            job->block /= 2;
    }
    const double least_bytes = slab_bytes(job, f, needs, 1, 1);
    if (least_bytes > budget) {
        job->block = whole_block;
        return spli_la_allows_bytes(job, whole_bytes(job, f) <= budget ? whole_bytes(job, f) : least_bytes);
    }
    if (job->gpus > 1) { /* narrower panels need less room to pass */
        f->group = job->block;
        if (fits_whole(job, f, needs))
            return true;
    }
    const int64_t most = spli_pieces(spli_most(f->host.columns, f->host_b.columns), job->block);
    int64_t panels = 1;
    while (panels < most && slab_bytes(job, f, needs, panels + 1, PASSING_PANELS) <= budget)
        panels++;
    f->slab = panels * job->block;
    f->group = group_width(job, panels, SLAB_GROUPS);
    return true;
}

/* At most, and roughly: each panel meets each group of each slab, of A and of B. */
static double count_tasks(const spli_la_job *job, const spli_factoring *f)
{
    const double panels = (double)spli_pieces(f->host.columns, job->block);
    const double steps = (double)spli_pieces(spli_least(f->host.rows, f->host.columns), job->block);
    const double slabs = f->slab ? (double)spli_pieces(f->host.columns + f->host_b.columns, f->slab) : 1;
    return panels + steps * 4 * (job->gpus == 1 ? slabs * GROUPS : slabs + panels);
}

bool spli_la_begin_slabs(spli_la_job *job, spli_slab_needs needs, spli_factoring *f)
{
    spli_matrix host[SPLI_OPERANDS];
    spli_la_host_matrices(job, host);
    *f = (spli_factoring){.host = spli_la_transposed_if(needs.transposed, host[SPLI_A]), .host_b = host[SPLI_B]};
    const int64_t n = f->host.columns, asked = (int64_t)job->linalg->desc.block;
    /* cuSOLVER counts a panel's elements in an int. */
    const int64_t widest = spli_least(n, INT32_MAX / spli_la_device_ld(upright(f->host)));
    job->block = spli_least(asked ? asked : block_for_speed(job, f->host, needs.usual_block), widest);
    job->weighs_cpu_panels = spli_most(f->host.rows, n) > SMALL;
    f->group = group_width(job, spli_pieces(n, job->block), GROUPS);
    if (!fits_whole(job, f, needs) && !choose_slab(job, f, needs))
        return false;
    f->is_whole = !f->slab && job->gpus == 1;
    return spli_la_allows_tasks(job, count_tasks(job, f), !f->is_whole ? SPLI_MOST_TASKS : SPLI_MOST_TASKS_0_1);
}

static int64_t slab_end(const spli_la_job *job, const spli_factoring *f)
{
    const int64_t n = f->host.columns, width = f->slab * job->gpus;
    if (!f->slab)
        return n;
    const int64_t first_slab = (spli_pieces(n, job->block) * job->block - 1) % width + 1;
    return spli_least(n, f->start ? f->start + width : first_slab);
}

bool spli_la_next_slab(spli_la_job *job, spli_factoring *f)
{
    if (f->slab)
        f->start = f->device.columns;
    if (f->device.columns == f->host.columns)
        return false;
    const int64_t end = slab_end(job, f);
    const spli_matrix columns = spli_la_block(upright(f->host), 0, f->start, SPLI_REST, end - f->start);
    f->device =
        f->slab ? spli_la_divisible_matrix(job, "slab", columns) : spli_la_shared_matrix(job, "factors", columns);
    f->device.offset -= f->start * f->device.ld * job->element_bytes;
    f->device.columns = end;
    /* The CPU finds its first panel where it is. */
    for (int64_t column = job->cpu_panels && !f->start ? job->block : f->start; column < end; column += job->block) {
        spli_la_deal_column(job, column);
        spli_la_upload(job, spli_la_block(f->device, 0, column, SPLI_REST, job->block),
                       spli_la_block(f->host, 0, column, SPLI_REST, job->block));
    }
    return true;
}

int64_t spli_la_piece_end(const spli_la_job *job, const spli_factoring *f, int64_t panel, int64_t column)
{
    if (column == panel + job->block)
        return column + job->block;
    return f->start + ((column - f->start) / f->group + 1) * f->group;
}

void spli_la_download_columns(spli_la_job *job, const spli_factoring *f, int64_t first, int64_t rows, int64_t columns)
{
    const spli_matrix from = spli_la_block(f->device, 0, first, rows, columns);
    spli_la_download(job, spli_la_block(f->host, 0, first, rows, from.columns), from);
}
