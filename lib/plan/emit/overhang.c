#include "plan/emit/overhang.h"

#include "plan/emit/extents.h"
#include "plan/model/costs.h"

enum { MOST_TRIES = 8 }; /* each walks through the plan */

/* A task may reach fixed buffers and tied regions by their distance from others. */
static bool has_rigid_regions(const spli_program *program)
{
    for (size_t u = 0; u < program->uses.count; u++)
        if (program->uses.at[u].depend || program->buffers.at[program->uses.at[u].buffer].fixed)
            return true;
    return false;
}

/* Whether the step's nth place holds some of the upload's bytes. A copy does not say which bytes it reads. */
static bool may_read(const spl_plan *plan, const spli_step *step, uint32_t nth, const spli_move *upload)
{
    const spli_place *place = spli_nth_place(plan, step, nth);
    if (place->buffer != upload->from.buffer || place->memory != upload->to.memory)
        return false;
    if (spli_step_has_moves(step))
        return place == &plan->moves.at[step->first + nth / 2].from;
    const spli_box box = spli_nth_box(plan, step, nth);
    return spli_extents_meet((spli_extent){box.offset, spli_box_end(&box)}, spli_extent_of_end(upload, &upload->from));
}

static bool is_in_the_way(const spl_plan *plan, const spli_step *step, uint32_t nth, const spli_move *upload)
{
    const spli_extent room = spli_extent_of_end(upload, &upload->to),
                      own = spli_nth_extent(plan, step, nth, upload->to.memory);
    const bool has_moves = spli_step_has_moves(step);
    if (own.low < room.high && room.high < own.high + (has_moves && step->method == SPLI_BY_SPAN))
        return true;
    const spli_move *move = has_moves ? &plan->moves.at[step->first + nth / 2] : upload;
    if (move != upload && spli_share_source(plan, move, upload))
        return true;
    return may_read(plan, step, nth, upload) && (has_moves || own.low < room.low || own.high > room.high);
}

static bool may_overhang(const spl_plan *plan, const spli_move *upload)
{
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        for (uint32_t nth = 0; nth < spli_place_count(step); nth++)
            if (is_in_the_way(plan, step, nth, upload))
                return false;
    return spli_is_only_read(plan->program, upload->from.buffer);
}

/* Of the uploads that end below `limit`, the one that ends highest; or SPLI_NONE. */
static uint32_t highest_upload(const spl_plan *plan, uint32_t gpu, int64_t spare_bytes, int64_t *limit)
{
    uint32_t found = SPLI_NONE;
    int64_t highest = 0;
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        if (step->kind != SPLI_STEP_H2D || step->count != 1 || step->method != SPLI_BY_COPY ||
            spli_step_gpu(plan, step) != gpu)
            continue;
        const spli_move *move = &plan->moves.at[step->first];
        const int64_t end = move->to.at + move->bytes;
        const bool is_long_range = move->rows == 1 && move->planes == 1 && move->bytes > spare_bytes;
        if (is_long_range && spli_uploads_kept_data(plan, move) && highest < end && end < *limit) {
            highest = end;
            found = s;
        }
    }
    *limit = highest;
    return found;
}

uint32_t spli_find_overhang(const spl_plan *plan, uint32_t gpu, int64_t spare_bytes)
{
    if (has_rigid_regions(plan->program))
        return SPLI_NONE;
    int64_t limit = INT64_MAX;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        const uint32_t found = highest_upload(plan, gpu, spare_bytes, &limit);
        if (found == SPLI_NONE || may_overhang(plan, &plan->moves.at[plan->steps.at[found].first]))
            return found;
    }
    return SPLI_NONE;
}

static void shift_places(const spli_move *upload, int64_t bytes, spl_plan *plan)
{
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        for (uint32_t nth = 0; nth < spli_place_count(step); nth++) {
            spli_place *place = spli_nth_place(plan, step, nth);
            const bool is_above = place->buffer != SPLI_NONE && place->memory == upload->to.memory &&
                                  place->at >= upload->to.at + upload->bytes;
            place->at += is_above || may_read(plan, step, nth, upload) ? bytes : 0;
        }
}

void spli_add_overhang(const spli_problem *problem, uint32_t upload, int64_t spare_bytes, spl_plan *plan)
{
    spli_step *step = &plan->steps.at[upload];
    spli_move *head = &plan->moves.at[step->first];
    shift_places(head, spare_bytes, plan);
    plan->memories.at[head->to.memory].bytes += spare_bytes;
    head->to.at += spare_bytes;
    head->bytes -= spare_bytes;

    spli_move tail = *head;
    tail.from.at += head->bytes;
    tail.to.at += head->bytes;
    tail.bytes = spare_bytes;
    plan->kept.at[plan->kept.count++] = (spli_kept){.move = tail};

    const spli_hardware *hardware = &problem->hardware;
    const int64_t saved_ns = (int64_t)((double)spare_bytes / spli_link_of(problem, SPLI_UP)->gb_per_s);
    step->end_ns -= saved_ns;
    plan->busy_ns[hardware->resource_for[spli_step_gpu(plan, step)][SPLI_STEP_H2D]] -= saved_ns;
    if (hardware->host_links[SPLI_UP] != SPLI_NO_RESOURCE)
        plan->busy_ns[hardware->host_links[SPLI_UP]] -=
            (int64_t)((double)spare_bytes / problem->machine->host_gb_per_s);
}
