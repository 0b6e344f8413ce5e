/* The GPU screens each column as it arrives, for an entry that is large or not finite. From the first such column on,
 * LAPACK factors the panels, and it keeps NaNs.
 *
 * So cuSOLVER meets overflow only where entries grow by 2^36, as those of Wilkinson's matrix do. The first value to
 * overflow is a(i, j) less some products l(i, k) u(k, j), whose factors are sound and final, with no l much above 1. So
 * U shows it, whatever became of that value. For example, with H the largest number:
 *
 *     |  1   0  0.3 H |   has a last pivot of 1.2 H.       | 1  0  0.3 H |
 *     | -1   1  0.3 H |   If that is lost, the column      |    1  0.6 H |
 *     | -1  -1  0.3 H |   above it still adds up to 0.9 H: |       0     |
 *
 * Reading U on the host would take longer than the routine. So the GPU screens each column again when it is factored,
 * and the host reads only the large ones. */
#include "linalg/overflow.h"

#include <stdatomic.h>

#include "linalg/operand.h"

/* The parts of a complex l add up to at most 2, and rounding at most doubles what a term adds to a sum. */
#define SAFETY 4

typedef enum { ON_ARRIVAL, WHEN_FACTORED, SCREENS } screen_name;

static int64_t screened_columns(const spli_la_job *job)
{
    const spli_operand a = job->operands[SPLI_A];
    const int64_t panels = spli_pieces(spli_least(a.rows, a.columns), job->block);
    return job->cpu_panels ? 0 : spli_least(panels * job->block, a.columns);
}

/* In pinned memory, which the GPU writes itself. NULL in a dry run. */
static void *result_of(const spli_la_job *job, screen_name screen, int64_t column)
{
    char *results = job->linalg->scratch[SPLI_SCREENS].at;
    return results ? results + (screen * screened_columns(job) + column) * job->element_bytes : NULL;
}

static bool is_large(const spli_la_job *job, screen_name screen, int64_t column)
{
    return !spli_is_finite(spli_load(job->type, result_of(job, screen, column), 0));
}

static spl_task declare_screen(spli_la_job *job, const spli_factoring *f, screen_name screen, int64_t first)
{
    spli_la_deal_column(job, first);
    return spli_la_screen_columns(job, spli_la_block(f->device, 0, first, SPLI_REST, job->block),
                                  result_of(job, screen, first));
}

void spli_la_screen_slab(spli_la_job *job, spli_factoring *f)
{
    const int64_t count = screened_columns(job);
    job->linalg->first_large_column = INT64_MAX;
    if (count && job->linalg->desc.context &&
        !spli_la_scratch(job->linalg, SPLI_SCREENS, (size_t)(SCREENS * count * job->element_bytes)))
        job->status = SPL_NO_MEMORY;
    for (int64_t first = f->start; first < spli_least(count, f->device.columns); first += job->block) {
        job->step = first / job->block;
        const spl_task task = declare_screen(job, f, ON_ARRIVAL, first);
        if (first == f->start)
            f->first_screen = task;
    }
}

/* Several may run at once, in any order. */
static int read_screen(const spl_frame *frame)
{
    const spli_la_job *job = frame->user;
    const int64_t first = *(const int64_t *)frame->args[0], end = spli_least(first + job->block, screened_columns(job));
    int64_t column = first, known = INT64_MAX;
    while (column < end && !is_large(job, ON_ARRIVAL, column))
        column++;
    while (column < spli_least(end, known))
        if (atomic_compare_exchange_weak(&job->linalg->first_large_column, &known, column))
            break;
    return 0;
}

/* No region shows what a screen writes. Those of a slab were declared in a row. */
spl_task spli_la_read_screen(spli_la_job *job, const spli_factoring *f, int64_t first)
{
    const spl_task screen = {f->first_screen.graph, f->first_screen.id + (uint32_t)((first - f->start) / job->block)};
    const spl_task task =
        spl_host(job->graph, SPL_CALLBACK(read_screen, .name = "read screen", .user = job, .cost = {.us = 1}),
                 spl_value(&first, sizeof first));
    spl_after(job->graph, task, screen);
    return task;
}

void spli_la_screen_factors(spli_la_job *job, spli_factoring *f, int64_t first)
{
    if (job->cpu_panels)
        return;
    const spl_task task = declare_screen(job, f, WHEN_FACTORED, first);
    if (first)
        spl_after(job->graph, task, f->last_screen);
    f->last_screen = task;
}

static bool may_have_overflowed(const spli_la_job *job, int64_t column)
{
    const spli_operand a = job->operands[SPLI_A];
    double sum = 0;
    for (int64_t row = 0; row < spli_least(column, a.rows); row++)
        sum += spli_size_of(spli_la_entry(job, a, row, column));
    return !(sum < spli_largest_number(job->type) / SAFETY) || !spli_la_is_finite(job, spli_la_column(job, a, column));
}

int64_t spli_la_trusted_columns(const spli_la_job *job)
{
    const int64_t by_cusolver =
        spli_least(screened_columns(job), job->linalg->first_large_column / job->block * job->block);
    for (int64_t column = 0; column < by_cusolver; column++)
        if (is_large(job, WHEN_FACTORED, column) && may_have_overflowed(job, column))
            return column;
    return job->operands[SPLI_A].columns;
}
