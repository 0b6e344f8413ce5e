/* The list of kept data, and the steps' use of resident data. values.c follows what these bytes hold.
 *
 * Resident entries lie side by side in the plan's numbering only. With one at 0 to 1023 and the next at 1024, a copy of
 * 2048 bytes at 0 gives the right symbols, yet on a GPU it runs past the end of the first allocation. */
#include "plan/verify/kept.h"

#include <inttypes.h>

static spl_status wrong_entry(const spli_verifier *verifier, size_t index, const char *what)
{
    const uint32_t buffer = verifier->plan->kept.at[index].move.from.buffer;
    return spli_fail(SPL_INVALID, "the plan is wrong: kept entry %zu, of %s, %s", index,
                     spli_buffer_label(verifier->program, buffer).text, what);
}

static uint8_t kind_at(const spli_verifier *verifier, const spli_place *place)
{
    return verifier->plan->memories.at[place->memory].kind;
}

static spli_area area_at(const spli_verifier *verifier, const spli_move *move, const spli_place *place)
{
    return spli_placed_area(verifier, place, spli_move_shape(move));
}

static spl_status check_resident(const spli_verifier *verifier, size_t index)
{
    const spli_move *move = &verifier->plan->kept.at[index].move;
    const spli_area home = area_at(verifier, move, &move->from), own = area_at(verifier, move, &move->to);
    if (index != verifier->resident_count)
        return wrong_entry(verifier, index, "is resident, but listed after a prefetched one");
    if (index) {
        const spli_area before = spli_resident_span(verifier, index - 1);
        if (own.offset < spli_area_end(&before))
            return wrong_entry(verifier, index, "starts before the resident one before it ends");
    }
    const bool is_packed = home.stride[1] != own.stride[1] || home.stride[2] != own.stride[2];
    if (!is_packed && (move->to.at - move->from.at) % SPLI_PROMISED_ALIGNMENT)
        return wrong_entry(verifier, index, "has another alignment than on the host");
    return SPL_OK;
}

/* `claims` has a set for each GPU. */
static spl_status check_entry(spli_verifier *verifier, spli_piece_set *claims, size_t index)
{
    const spli_move *move = &verifier->plan->kept.at[index].move;
    const uint8_t kind = kind_at(verifier, &move->to);
    spli_piece_set *claimed = &claims[verifier->plan->memories.at[move->to.memory].gpu];
    if (!verifier->program->buffers.at[move->from.buffer].kept)
        return wrong_entry(verifier, index, "is of a buffer that may not stay on the GPU");
    if (kind != SPLI_RESIDENT_DATA && kind != SPLI_ARENA)
        return wrong_entry(verifier, index, "is neither resident nor in an arena");
    if (!spli_claim(verifier, claimed, area_at(verifier, move, &move->from)))
        return wrong_entry(verifier, index, "shares bytes of its buffer with another");
    if (!spli_claim(verifier, claimed, area_at(verifier, move, &move->to)))
        return wrong_entry(verifier, index, "shares bytes of memory with another");
    const spl_status status = kind == SPLI_RESIDENT_DATA ? check_resident(verifier, index) : SPL_OK;
    verifier->resident_count += kind == SPLI_RESIDENT_DATA;
    return status == SPL_OK ? verifier->effort.status : status;
}

/* Whether one resident entry, of the place's own buffer, spans all of an area. */
static bool lies_in_one_entry(const spli_verifier *verifier, const spli_place *place, spli_area shape)
{
    const spli_area area = spli_placed_area(verifier, place, shape);
    const spli_area allocation = spli_allocation_of(verifier, place);
    return spli_area_end(&area) <= spli_area_end(&allocation);
}

/* Launches that overlap share resident data, and nothing orders those that only read a buffer. */
static spl_status check_access(const spli_verifier *verifier, const bool *is_written, uint32_t step,
                               const spli_place *place, spli_area shape, bool writes)
{
    if (!spli_area_volume(&shape) || kind_at(verifier, place) != SPLI_RESIDENT_DATA)
        return SPL_OK;
    if (!lies_in_one_entry(verifier, place, shape))
        return spli_wrong_step(verifier, step, "reaches outside its buffer's resident entry, from byte %" PRId64,
                               place->at);
    if (writes && !is_written[place->buffer])
        return spli_wrong_step(verifier, step, "writes resident bytes of %s, which the graph only reads",
                               spli_buffer_label(verifier->program, place->buffer).text);
    return SPL_OK;
}

static spl_status check_move(const spli_verifier *verifier, const bool *is_written, uint32_t index, uint32_t nth)
{
    const spli_step *step = &verifier->plan->steps.at[index];
    const spli_move *move = &verifier->plan->moves.at[step->first + nth];
    const spli_move *start = step->method == SPLI_BY_SPAN ? move - nth : move;
    spli_area shape = spli_move_shape(move);
    shape.count[0] += move->to.at - start->to.at; /* a span is one copy, from its first move's places */
    const spl_status status = check_access(verifier, is_written, index, &start->to, shape, true);
    if (status != SPL_OK || step->kind == SPLI_STEP_FILL)
        return status;
    return check_access(verifier, is_written, index, &start->from, shape, false);
}

static spl_status check_region(const spli_verifier *verifier, const bool *is_written, uint32_t index, uint32_t nth)
{
    const spli_touch touch = spli_touch_of(verifier, &verifier->plan->steps.at[index], nth);
    return check_access(verifier, is_written, index, touch.place, touch.area, touch.use->mode != SPLI_IN);
}

static spl_status check_steps(const spli_verifier *verifier)
{
    const spl_plan *plan = verifier->plan;
    const spli_program *program = verifier->program;
    bool *is_written = spli_allocate_zeroed(program->buffers.count, sizeof *is_written);
    if (!is_written)
        return SPL_NO_MEMORY;
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++)
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++)
            if (program->uses.at[u].mode != SPLI_IN && spli_declares_work(program, task))
                is_written[program->uses.at[u].buffer] = true;
    spl_status status = SPL_OK;
    for (uint32_t s = 0; s < plan->steps.count && status == SPL_OK; s++)
        for (uint32_t i = 0; i < plan->steps.at[s].count && status == SPL_OK; i++)
            status = (spli_computes(&plan->steps.at[s]) ? check_region : check_move)(verifier, is_written, s, i);
    free(is_written);
    return status;
}

spl_status spli_verify_kept(spli_verifier *verifier)
{
    const spl_plan *plan = verifier->plan;
    spli_piece_set claims[SPLI_MAX_GPUS] = {{{0}}};
    spl_status status = SPL_OK;
    for (size_t k = 0; k < plan->kept.count && status == SPL_OK; k++)
        status = check_entry(verifier, claims, k);
    for (size_t i = 0; i < plan->owed.count && status == SPL_OK; i++) {
        const spli_move *move = &plan->owed.at[i];
        if (kind_at(verifier, &move->from) != SPLI_RESIDENT_DATA ||
            !lies_in_one_entry(verifier, &move->from, spli_move_shape(move)))
            return spli_fail(SPL_INVALID, "the plan is wrong: owed download %zu is not out of one resident entry", i);
    }
    bool has_resident = false;
    for (uint32_t m = 0; m < plan->memories.count; m++)
        has_resident |= plan->memories.at[m].kind == SPLI_RESIDENT_DATA && plan->memories.at[m].bytes;
    return status == SPL_OK && has_resident ? check_steps(verifier) : status;
}
