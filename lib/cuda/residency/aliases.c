#include "cuda/residency/aliases.h"

#include "cuda/launch/executable.h"
#include "graph/handles.h"

/* As spli_next_datum_in(), for the memory of one side. */
static spli_datum *next_datum_of(const spl_run *run, uint32_t side, size_t *cursor)
{
    const spli_buffer *buffer = &run->program->buffers.at[spli_side_buffer(side)];
    if (buffer->kept || !run->executable->memory.sides[side].used)
        return NULL;
    return spli_next_datum_in(&run->context->keeper, run->memory.addresses[side], buffer->bytes, cursor);
}

static bool has_alias(const spl_run *run)
{
    bool has_one = false;
    spli_handles_lock();
    for (uint32_t side = 0; !has_one && side < spli_side_count(run->program); side++)
        has_one = next_datum_of(run, side, &(size_t){SIZE_MAX}) != NULL;
    spli_handles_unlock();
    return has_one;
}

/* Lost data may be given a new value in this way. */
static spl_status check_side(const spl_run *run, uint32_t side)
{
    size_t cursor = SIZE_MAX;
    for (spli_datum *datum = NULL; (datum = next_datum_of(run, side, &cursor));) {
        spli_datum_review(datum);
        if (datum->is_unfetched && !datum->is_lost)
            return spli_fail(SPL_INVALID,
                             "the %s side of %s shares memory with kept data that a launch has written; "
                             "call spl_data_fetch() first, or declare the buffer with .data",
                             spli_side_name(side), spli_buffer_label(run->program, spli_side_buffer(side)).text);
        if (run->executable->memory.sides[side].written)
            spli_datum_make_stale(datum);
    }
    return SPL_OK;
}

spl_status spli_check_aliases(spl_run *run)
{
    spli_keeper *keeper = &run->context->keeper;
    const uint64_t joins = keeper->joins;
    if (joins == run->memory.unaliased_at)
        return SPL_OK;
    if (!has_alias(run)) {
        run->memory.unaliased_at = joins;
        return SPL_OK;
    }
    spl_status status = SPL_OK;
    spli_turn_begin(&keeper->lock);
    for (uint32_t side = 0; status == SPL_OK && side < spli_side_count(run->program); side++)
        status = check_side(run, side);
    spli_turn_end(&keeper->lock);
    return status;
}
