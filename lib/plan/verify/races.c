/* No two unordered steps touch a byte that one of them writes. Each stream has a history of all its reads and one of
 * all its writes. An access searches them for a piece that overlaps it and is newer than its step's clock, so the
 * first find is a race, and what the clock covers is never visited.
 *
 * Say step 9 writes x, and its clock says that the steps of the download stream below 6 have ended. It looks in that
 * stream's histories for a piece of step 6 or later that meets x. If step 7 read x, the two race. */
#include "plan/verify/races.h"

#include <inttypes.h>

typedef struct {
    spli_piece_set sets[2]; /* reads, writes */
    uint32_t newest;        /* stamp */
} history;

typedef struct {
    spli_verifier *verifier;
    history *histories; /* for each stream */
    uint32_t step;
} racer;

typedef struct {
    bool writes;
    uint32_t sharing_loop; /* or SPLI_NONE */
    const spli_place *place;
} access_kind;

static spl_status report(const racer *r, uint32_t other, const spli_place *place)
{
    static const char *const spaces[] = {[SPLI_ARENA] = "the arena",
                                         [SPLI_STAGING_POOL] = "the staging pool",
                                         [SPLI_HOST_BUFFERS] = "the host side",
                                         [SPLI_EXTERNAL_BUFFERS] = "the device side",
                                         [SPLI_SPILL_AREA] = "the spill area",
                                         [SPLI_RESIDENT_DATA] = "the resident data"};
    const spli_verifier *verifier = r->verifier;
    const spli_program *program = verifier->program;
    const spli_memory *row = &verifier->plan->memories.at[place->memory];
    char memory[64];
    (void)snprintf(memory, sizeof memory, row->gpu ? "%s on GPU %d" : "%s", spaces[row->kind], row->gpu);
    const spli_label buffer =
        place->buffer < program->buffers.count ? spli_buffer_label(program, place->buffer) : (spli_label){"a buffer"};
    if (other == r->step)
        return spli_wrong_step(verifier, r->step,
                               "has moves that depend on each other, for %s at byte %" PRId64 " of %s", buffer.text,
                               place->at, memory);
    return spli_wrong_step(verifier, r->step, "races with step %" PRIu32 " of %s, for %s at byte %" PRId64 " of %s",
                           other, spli_task_label(program, verifier->plan->steps.at[other].task).text, buffer.text,
                           place->at, memory);
}

static spl_status touch_area(const racer *r, spli_area shape, access_kind kind)
{
    spli_area area = spli_placed_area(r->verifier, kind.place, shape);
    spli_join_axes(&area, &area);
    spli_forest *forest = &r->verifier->forest;
    const spli_step *step = &r->verifier->plan->steps.at[r->step];
    const size_t streams = r->verifier->plan->streams.count;
    for (uint32_t stream = 0; stream < streams; stream++) {
        /* A task's own regions may overlap, but the moves of one step run in no order. */
        const uint32_t min_stamp = spli_ended_below(r->verifier, r->step, stream) + 1;
        if (r->histories[stream].newest < min_stamp || (stream == step->stream && spli_computes(step)))
            continue;
        for (int writes = !kind.writes; writes < 2; writes++) {
            spli_piece_search search = {.set = &r->histories[stream].sets[writes],
                                        .area = area,
                                        .min_stamp = min_stamp,
                                        .skipped_origin = kind.sharing_loop};
            const uint32_t node = spli_pieces_next(forest, &search);
            if (node)
                return report(r, spli_piece_of(forest, node)->stamp - 1, kind.place);
        }
    }
    history *own = &r->histories[step->stream];
    own->newest = r->step + 1;
    spli_pieces_add(forest, &own->sets[kind.writes],
                    &(spli_piece){.area = area, .origin = kind.sharing_loop, .stamp = own->newest});
    (void)spli_spend(&r->verifier->effort, (int64_t)streams / 4);
    return r->verifier->effort.status;
}

static spl_status run_move(const racer *r, const spli_step *step, const spli_move *move)
{
    const spl_status status = touch_area(r, spli_move_shape(move), (access_kind){true, SPLI_NONE, &move->to});
    if (status != SPL_OK || step->kind == SPLI_STEP_FILL)
        return status;
    return touch_area(r, spli_move_shape(move), (access_kind){false, SPLI_NONE, &move->from});
}

static spl_status run_region(const racer *r, const spli_step *step, uint32_t index)
{
    const spli_touch touch = spli_touch_of(r->verifier, step, index);
    if (!spli_area_volume(&touch.area))
        return SPL_OK;
    const uint32_t loop = spli_tiles_share(step, touch.use) ? step->task : SPLI_NONE;
    return touch_area(r, touch.area, (access_kind){touch.use->mode != SPLI_IN, loop, touch.place});
}

spl_status spli_verify_races(spli_verifier *verifier)
{
    const spl_plan *plan = verifier->plan;
    racer r = {verifier, spli_allocate_zeroed(plan->streams.count, sizeof(history)), 0};
    spl_status status = r.histories ? SPL_OK : SPL_NO_MEMORY;
    for (; r.step < plan->steps.count && status == SPL_OK; r.step++) {
        const spli_step *step = &plan->steps.at[r.step];
        for (uint32_t i = 0; i < step->count && status == SPL_OK; i++)
            status =
                spli_computes(step) ? run_region(&r, step, i) : run_move(&r, step, &plan->moves.at[step->first + i]);
    }
    free(r.histories);
    return status;
}
