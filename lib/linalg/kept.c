#include "linalg/kept.h"

#include <stdlib.h>

#define WHOLE_SHARE 0.75 /* of the budget: the rest is for the matrices that pass through */

static spl_status check_call(const spl_linalg *linalg, const char *function, const void *memory)
{
    const char *fault = !linalg                 ? "linalg is NULL; make one with spl_linalg_create()"
                        : !linalg->desc.context ? "a dry run keeps nothing"
                        : !memory               ? "memory is NULL"
                                                : NULL;
    return fault ? spli_la_fail(SPL_INVALID, "%s: %s", function, fault) : SPL_OK;
}

/* The link that leads to it, or NULL after a refusal. */
static spli_kept_memory **find(spl_linalg *linalg, const char *function, const void *memory)
{
    if (check_call(linalg, function, memory) != SPL_OK)
        return NULL;
    for (spli_kept_memory **link = &linalg->kept; *link; link = &(*link)->next)
        if ((*link)->span.low == (uintptr_t)memory)
            return link;
    (void)spli_la_fail(SPL_INVALID, "%s: no kept memory starts at %p; pass what spl_linalg_keep() was given", function,
                       memory);
    return NULL;
}

spl_status spl_linalg_keep(spl_linalg *linalg, const void *memory, size_t bytes)
{
    if (check_call(linalg, __func__, memory) != SPL_OK)
        return SPL_INVALID;
    if (!bytes || (double)bytes > SPLI_LARGEST_MATRIX_BYTES)
        return spli_la_fail(SPL_INVALID, "%s: bytes is %zu, and must lie from 1 to 2^48", __func__, bytes);
    const spli_addresses span = {(uintptr_t)memory, (uintptr_t)memory + bytes};
    for (const spli_kept_memory *other = linalg->kept; other; other = other->next)
        if (spli_la_spans_meet(span, other->span))
            return spli_la_fail(SPL_INVALID, "%s: some of this memory is kept already, from %p; release that first",
                                __func__, (void *)other->span.low);
    spli_kept_memory *kept = malloc(sizeof *kept);
    spl_data *data = kept ? spl_data_create(memory, (int64_t)bytes) : NULL;
    if (!data) {
        free(kept);
        return spli_la_fail(SPL_NO_MEMORY, "%s: out of host memory", __func__);
    }
    *kept = (spli_kept_memory){span, data, linalg->kept};
    linalg->kept = kept;
    return SPL_OK;
}

spl_status spl_linalg_changed(spl_linalg *linalg, const void *memory)
{
    spli_kept_memory **link = find(linalg, __func__, memory);
    return link ? spl_data_changed((*link)->data) : SPL_INVALID;
}

/* The GPU has nothing that the host lacks, so a fault of the GPU loses nothing. */
static void release(spli_kept_memory **link)
{
    spli_kept_memory *kept = *link;
    *link = kept->next;
    (void)spl_data_destroy(kept->data);
    free(kept);
}

spl_status spl_linalg_release(spl_linalg *linalg, const void *memory)
{
    spli_kept_memory **link = find(linalg, __func__, memory);
    if (!link)
        return SPL_INVALID;
    release(link);
    return SPL_OK;
}

void spli_la_release_all(spl_linalg *linalg)
{
    while (linalg->kept)
        release(&linalg->kept);
}

void spli_la_outdate(spl_linalg *linalg, spli_addresses written)
{
    for (const spli_kept_memory *kept = linalg->kept; kept; kept = kept->next)
        if (spli_la_spans_meet(written, kept->span))
            (void)spl_data_changed(kept->data);
}

/* The GPU needs entries to be aligned to their whole size, and its copy starts at such an address. */
static bool serves(const spli_kept_memory *kept, const spli_la_job *job, spli_operand_name which)
{
    const spli_addresses span = spli_la_span(job, job->operands[which]);
    return job->method->is_automatic && job->method->only_reads[which] && kept->span.low <= span.low &&
           span.high <= kept->span.high && (span.low - kept->span.low) % (uintptr_t)job->element_bytes == 0;
}

/* Operands that meet the kept memory share its buffer, so it must serve them all. */
const spli_kept_memory *spli_la_kept_for(const spli_la_job *job, spli_operand_name which)
{
    const spli_kept_memory *kept = job->linalg->kept;
    while (kept && !spli_la_spans_meet(kept->span, spli_la_span(job, job->operands[which])))
        kept = kept->next;
    for (spli_operand_name other = SPLI_A; kept && other < SPLI_OPERANDS; other++)
        if (spli_la_spans_meet(kept->span, spli_la_span(job, job->operands[other])) && !serves(kept, job, other))
            return NULL;
    return kept;
}

bool spli_la_stays_whole(const spli_la_job *job, spli_operand_name which)
{
    const spli_addresses span = spli_la_span(job, job->operands[which]);
    return !job->streams_kept && spli_la_kept_for(job, which) &&
           (double)(span.high - span.low) <= WHOLE_SHARE * (double)job->budget_bytes;
}
