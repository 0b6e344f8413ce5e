/* In whatever order the terms are taken, no value that column j passes through exceeds
 *
 *     max |a(i, j)|  +  2 * sum over k < j of  max |l(i, k)| |u(k, j)|
 *
 * The 2 covers rounding. The first value to overflow is made of entries of L and U that are sound and final, so the
 * bound shows it, whatever became of that value. For example, with H the largest number:
 *
 *     A = |  1  H |    If H + H is lost, L = |  1    |  and U = | 1  H |  look sound, but the bound is 3 H.
 *         | -1  H |                          | -1  1 |          |    0 |
 *
 * Reading A and the factors on the host would take longer than the routine. So the GPU screens each column as it
 * arrives, and again when it is factored, and the host reads only those in which an entry is large. */
#include "linalg/overflow.h"

#include "linalg/operand.h"

/* Each has an entry for each column of a panel, in pinned memory, which the GPU writes itself. */
typedef struct {
    double *largest_in_a, *largest_in_l;
    spli_operand on_arrival, when_factored;
} records;

static int64_t screened_columns(const spli_la_job *job)
{
    const spli_operand a = job->operands[SPLI_A];
    const int64_t panels = spli_pieces(spli_least(a.rows, a.columns), job->block);
    return job->cpu_panels ? 0 : spli_least(panels * job->block, a.columns);
}

/* All are NULL in a dry run, or if memory has run out. */
static records records_of(const spli_la_job *job)
{
    const int64_t count = screened_columns(job), screen_bytes = count * job->element_bytes;
    const size_t bytes = 2 * ((size_t)count * sizeof(double) + (size_t)screen_bytes);
    double *sizes = job->linalg->desc.context && count ? spli_la_scratch(job->linalg, SPLI_SCREENS, bytes) : NULL;
    if (!sizes)
        return (records){0};
    char *screens = (char *)(sizes + 2 * count);
    return (records){sizes, sizes + count, spli_la_vector(screens, count),
                     spli_la_vector(screens + screen_bytes, count)};
}

/* No region shows what a screen writes. So screens are chained, and waiting for the last one waits for all. */
static spl_task screen(spli_la_job *job, const spli_factoring *f, int64_t first, spli_operand results, spl_task last)
{
    const spl_task task = spli_la_screen_columns(job, spli_la_block(f->device, 0, first, SPLI_REST, job->block),
                                                 results.at ? spli_la_column(job, results, first).at : NULL);
    if (last.graph)
        spl_after(job->graph, task, last);
    return task;
}

static bool is_large(const spli_la_job *job, spli_operand screens, int64_t column)
{
    return !spli_is_finite(spli_la_entry(job, screens, 0, column));
}

/* Of the entries from this row down. A NaN counts as infinite. */
static double largest_in(const spli_la_job *job, int64_t first_row, int64_t column)
{
    const spli_operand a = job->operands[SPLI_A];
    double largest = 0;
    for (int64_t row = first_row; row < a.rows; row++) {
        const double size = spli_size_of(spli_la_entry(job, a, row, column));
        if (!(size <= largest))
            largest = isnan(size) ? INFINITY : size;
    }
    return largest;
}

typedef struct {
    int64_t first, end;
} column_range;

static int measure_large_columns(const spl_frame *frame)
{
    const spli_la_job *job = frame->user;
    const column_range *range = frame->args[0];
    const records r = records_of(job);
    for (int64_t column = range->first; r.largest_in_a && column < range->end; column++)
        r.largest_in_a[column] = is_large(job, r.on_arrival, column) ? largest_in(job, 0, column) : 0;
    return 0;
}

void spli_la_screen_slab(spli_la_job *job, const spli_factoring *f)
{
    const column_range range = {f->start, spli_least(screened_columns(job), f->device.columns)};
    if (range.first >= range.end)
        return;
    const records r = records_of(job);
    if (job->linalg->desc.context && !r.largest_in_a)
        job->status = SPL_NO_MEMORY;
    spl_task last = {0};
    for (int64_t first = range.first; first < range.end; first += job->block) {
        job->step = first / job->block;
        last = screen(job, f, first, r.on_arrival, last);
    }
    const spli_matrix columns = spli_la_block(f->host, 0, range.first, SPLI_REST, range.end - range.first);
    const spl_task measure =
        spl_host(job->graph, SPL_CALLBACK(measure_large_columns, .name = "measure", .user = job, .cost = {.us = 1}),
                 spl_value(&range, sizeof range), spl_in(spli_la_region(columns)));
    spl_after(job->graph, measure, last);
}

void spli_la_screen_panel(spli_la_job *job, spli_factoring *f, int64_t first)
{
    if (!job->cpu_panels)
        f->last_screen = screen(job, f, first, records_of(job).when_factored, f->last_screen);
}

static bool may_have_overflowed(const spli_la_job *job, const records *r, int64_t column)
{
    const spli_operand a = job->operands[SPLI_A];
    double bound = r->largest_in_a[column];
    for (int64_t k = 0; k < spli_least(column, a.rows); k++)
        bound += 2 * r->largest_in_l[k] * spli_size_of(spli_la_entry(job, a, k, column));
    return !(bound <= spli_largest_number(job->type));
}

int64_t spli_la_trusted_columns(const spli_la_job *job)
{
    const spli_operand a = job->operands[SPLI_A];
    const records r = records_of(job);
    for (int64_t column = 0, measured = 0; column < r.on_arrival.columns; column++) {
        if (!is_large(job, r.on_arrival, column) && !is_large(job, r.when_factored, column))
            continue;
        for (; measured < column; measured++)
            r.largest_in_l[measured] = largest_in(job, measured + 1, measured);
        if (!spli_la_is_finite(job, spli_la_column(job, a, column)) || may_have_overflowed(job, &r, column))
            return column;
    }
    return a.columns;
}
