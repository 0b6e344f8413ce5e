#include "linalg/matrix.h"

#include "linalg/kept.h"

enum { COLUMN_ALIGNMENT = 128, SHORTEST_PADDED = 1024 }; /* bytes */

/* Grows the spans of operands that meet to their union. `owners` gets the first operand of each one's group. */
static void join_spans(spli_addresses spans[SPLI_OPERANDS], int owners[SPLI_OPERANDS])
{
    /* A second round, since the last may bridge the first two. */
    for (int round = 0; round < 2; round++)
        for (int i = 1; i < SPLI_OPERANDS; i++)
            for (int j = 0; j < i; j++) {
                spli_addresses *ours = &spans[owners[i]], *theirs = &spans[owners[j]];
                if (!spli_la_spans_meet(*ours, *theirs))
                    continue;
                *ours = *theirs = (spli_addresses){ours->low < theirs->low ? ours->low : theirs->low,
                                                   ours->high > theirs->high ? ours->high : theirs->high};
                owners[i] = owners[j] = owners[i] < owners[j] ? owners[i] : owners[j];
            }
}

static spl_region host_buffer(spli_la_job *job, spli_operand_name which, spli_addresses span,
                              const spli_kept_memory *kept)
{
    static const char *const names[SPLI_OPERANDS] = {"A", "B", "C"};
    if (kept)
        return spl_buffer(job->graph, .name = names[which], .data = kept->data);
    const uint64_t flags = (job->linalg->desc.context ? 0 : SPL_PINNED) | (job->method->is_automatic ? SPL_AUTO : 0);
    return spl_buffer(job->graph, .name = names[which], .bytes = span.high - span.low, .host = (void *)span.low,
                      .flags = flags);
}

static int do_nothing(const spl_frame *frame)
{
    (void)frame;
    return 0;
}

/* A task that reads the matrix as one range makes it stay as one, on each GPU. Each later routine finds it so,
 * whatever its tiles. */
static void hold_whole(spli_la_job *job, spli_matrix matrix, spli_addresses span)
{
    const int64_t bytes = (int64_t)(span.high - span.low);
    spl_callback_desc desc = SPL_CALLBACK(do_nothing, .name = "keep", .cost = {.us = 1});
    for (int64_t gpu = 0; gpu < job->gpus; gpu++) {
        desc.gpu = spl_on_gpu(gpu);
        spl_call(job->graph, desc, spl_in(spl_range(matrix.buffer, matrix.offset, bytes)));
    }
    job->budget_bytes -= bytes;
}

void spli_la_host_matrices(spli_la_job *job, spli_matrix matrices[SPLI_OPERANDS])
{
    const spli_kept_memory *kept[SPLI_OPERANDS];
    spli_addresses spans[SPLI_OPERANDS];
    int owners[SPLI_OPERANDS];
    for (spli_operand_name i = SPLI_A; i < SPLI_OPERANDS; i++) {
        kept[i] = spli_la_kept_for(job, i);
        spans[i] = kept[i] ? kept[i]->span : spli_la_span(job, job->operands[i]);
        owners[i] = (int)i;
    }
    if (job->linalg->desc.context)
        join_spans(spans, owners);
    for (spli_operand_name i = SPLI_A; i < SPLI_OPERANDS; i++) {
        const spli_operand operand = job->operands[i];
        const spli_addresses own = spli_la_span(job, operand), whole = spans[owners[i]];
        matrices[i] = (spli_matrix){.offset = (int64_t)(own.low - whole.low),
                                    .ld = operand.ld,
                                    .element_bytes = job->element_bytes,
                                    .rows = operand.rows,
                                    .columns = operand.columns};
        if (owners[i] != (int)i)
            matrices[i].buffer = matrices[owners[i]].buffer;
        else if (whole.low < whole.high)
            matrices[i].buffer = host_buffer(job, i, whole, kept[i]);
        if (spli_la_stays_whole(job, i))
            hold_whole(job, matrices[i], own);
    }
}

int64_t spli_la_device_ld(spli_matrix like)
{
    const int64_t rows = spli_la_as_stored(like).rows, grain = COLUMN_ALIGNMENT / like.element_bytes;
    return rows * like.element_bytes < SHORTEST_PADDED ? rows : spli_least(spli_pieces(rows, grain) * grain, INT32_MAX);
}

double spli_la_device_bytes(spli_matrix like)
{
    return (double)spli_la_device_ld(like) * (double)spli_la_as_stored(like).columns * (double)like.element_bytes;
}

static spli_matrix planned_matrix(spli_la_job *job, const char *name, spli_matrix like, uint64_t flags)
{
    like.buffer = spl_buffer(job->graph, .name = name, .bytes = (size_t)spli_la_device_bytes(like), .flags = flags);
    like.offset = 0;
    like.ld = spli_la_device_ld(like);
    return like;
}

spli_matrix spli_la_device_matrix(spli_la_job *job, const char *name, spli_matrix like)
{
    return planned_matrix(job, name, like, SPL_FIXED);
}

spli_matrix spli_la_shared_matrix(spli_la_job *job, const char *name, spli_matrix like)
{
    return planned_matrix(job, name, like, job->gpus == 1 ? SPL_FIXED : 0);
}

spli_matrix spli_la_divisible_matrix(spli_la_job *job, const char *name, spli_matrix like)
{
    return planned_matrix(job, name, like, 0);
}

spl_region spli_la_scratch_buffer(spli_la_job *job, spli_scratch which, const char *name, int64_t bytes)
{
    const void *host = NULL;
    if (job->linalg->desc.context && !(host = spli_la_scratch(job->linalg, which, (size_t)bytes)))
        job->status = SPL_NO_MEMORY;
    return spl_buffer(job->graph, .name = name, .bytes = (size_t)bytes, .host = host, .flags = SPL_PINNED);
}

spli_matrix spli_la_block(spli_matrix matrix, int64_t row, int64_t column, int64_t rows, int64_t columns)
{
    matrix.rows = spli_most(0, spli_least(rows, matrix.rows - row));
    matrix.columns = spli_most(0, spli_least(columns, matrix.columns - column));
    if (!spli_la_is_empty(matrix))
        matrix.offset +=
            (matrix.transposed ? row * matrix.ld + column : column * matrix.ld + row) * matrix.element_bytes;
    return matrix;
}

spli_matrix spli_la_transposed(spli_matrix matrix)
{
    const int64_t rows = matrix.rows;
    matrix.rows = matrix.columns;
    matrix.columns = rows;
    matrix.transposed = !matrix.transposed;
    return matrix;
}

spli_matrix spli_la_transposed_if(bool transposes, spli_matrix matrix)
{
    return transposes ? spli_la_transposed(matrix) : matrix;
}

spli_matrix spli_la_operated(spli_operation op, spli_matrix matrix)
{
    matrix.conjugated ^= op == SPLI_TRANSPOSE;
    return spli_la_transposed_if(op != SPLI_AS_IS, matrix);
}

spli_matrix spli_la_as_stored(spli_matrix matrix)
{
    matrix.conjugated = false;
    return spli_la_transposed_if(matrix.transposed, matrix);
}

bool spli_la_is_empty(spli_matrix matrix)
{
    return !matrix.rows || !matrix.columns;
}

spl_region spli_la_region(spli_matrix matrix)
{
    const spli_matrix stored = spli_la_as_stored(matrix);
    return spl_rect(stored.buffer, stored.offset, stored.rows * stored.element_bytes, stored.columns,
                    stored.ld * stored.element_bytes);
}
