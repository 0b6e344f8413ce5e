/* Runs the graph twice on symbols: task by task as declared, with each loop cut as the plan cuts it, and step by step
 * as planned. Every step must see the same in both, and so must the application at the end. */
#include <inttypes.h>

#include "plan/verify/memory.h"
#include "plan/verify/verifier.h"

/* A step looks at its regions before it writes them, and again afterwards. The second look shows whether they share
 * bytes where, and only where, they do in their buffers. */
typedef enum { BEFORE, AFTER, LOOKS } look;

typedef enum { ALL_REGIONS, OWN_REGIONS, SHARED_REGIONS } selection;

typedef struct {
    spli_verifier *verifier;
    spli_memory declared, planned;
    size_t *first_seen;      /* for each step */
    uint64_t (*seen)[LOOKS]; /* the digest of each of its regions, in the declared order */
} simulation;

static spli_box in_buffer(const simulation *sim, uint32_t buffer, bool host, spli_box box)
{
    box.offset += spli_side_start(sim->verifier, buffer, host);
    return box;
}

static bool lasts(const spli_buffer *buffer, bool host)
{
    return buffer->bytes && (host ? buffer->host_kind != SPLI_HOST_NONE : buffer->external);
}

static spli_box whole_side(const simulation *sim, uint32_t buffer, bool host)
{
    return in_buffer(sim, buffer, host, spli_flat_box(0, sim->verifier->program->buffers.at[buffer].bytes));
}

static void set_initial_contents(simulation *sim)
{
    const spli_program *program = sim->verifier->program;
    for (uint32_t side = 0; side < 2 * program->buffers.count; side++) {
        if (!lasts(&program->buffers.at[side / 2], side % 2))
            continue;
        const spli_box box = whole_side(sim, side / 2, side % 2);
        spli_memory_write(&sim->declared, box, box, SPLI_ORIGIN_INITIAL, 0);
        spli_memory_write(&sim->planned, box, box, SPLI_ORIGIN_INITIAL, 0);
    }
}

/* One region of a step, in both memories. */
typedef struct {
    spli_box declared, planned;
    uint32_t buffer;
    uint8_t mode;
} region;

static bool select_region(const simulation *sim, const spli_step *step, uint32_t index, selection which, region *found)
{
    const spli_touch touch = spli_touch_of(sim->verifier, step, index);
    if (!spli_box_volume(&touch.box) ||
        (which != ALL_REGIONS && spli_tiles_share(step, touch.use) != (which == SHARED_REGIONS)))
        return false;
    *found = (region){in_buffer(sim, touch.use->buffer, step->kind == SPLI_STEP_HOST, touch.box),
                      spli_placed_box(sim->verifier, touch.place, touch.box), touch.use->buffer, touch.use->mode};
    return true;
}

static bool is_looked_at(const spli_step *step, const region *r, look when)
{
    return when == BEFORE ? r->mode != SPLI_OUT : step->count > 1;
}

static void write_regions(simulation *sim, spli_memory *memory, uint32_t index, selection which)
{
    const spli_step *step = &sim->verifier->plan->steps.at[index];
    region r;
    for (uint32_t u = 0; u < step->count; u++)
        if (select_region(sim, step, u, which, &r) && r.mode != SPLI_IN)
            spli_memory_write(memory, memory == &sim->planned ? r.planned : r.declared, r.declared,
                              SPLI_ORIGIN_FIRST_STEP + index, index + 1);
}

static void note_regions(simulation *sim, uint32_t index, selection which, look when)
{
    const spli_step *step = &sim->verifier->plan->steps.at[index];
    region r;
    for (uint32_t u = 0; u < step->count; u++)
        if (select_region(sim, step, u, which, &r) && is_looked_at(step, &r, when))
            sim->seen[sim->first_seen[index] + u][when] = spli_memory_digest(&sim->declared, r.declared);
}

static void declare_tiles(simulation *sim, uint32_t task, const spli_served *order, selection which)
{
    const spli_verifier *verifier = sim->verifier;
    for (size_t i = verifier->first_served[task]; i < verifier->first_served[task + 1]; i++) {
        const uint32_t step = order[i].step;
        if (spli_step_has_moves(&verifier->plan->steps.at[step]))
            continue;
        note_regions(sim, step, which, BEFORE);
        write_regions(sim, &sim->declared, step, which);
        note_regions(sim, step, which, AFTER);
    }
}

/* A flat range, cut into the rows and planes of the other end. */
static spli_box folded(const spli_box *flat, const spli_box *like)
{
    return (spli_box){flat->offset, like->bytes, like->rows, like->bytes, like->planes, like->rows * like->bytes};
}

static void declare_transfer(simulation *sim, const spli_task *task)
{
    const spli_use *uses = &sim->verifier->program->uses.at[task->first_use];
    spli_box from = in_buffer(sim, uses[0].buffer, spli_use_on_host(task, 0), uses[0].box);
    if (task->kind == SPLI_FILL) {
        spli_memory_write(&sim->declared, from, from, task->fill_byte, 1);
        return;
    }
    spli_box to = in_buffer(sim, uses[1].buffer, spli_use_on_host(task, 1), uses[1].box);
    if (from.bytes > to.bytes)
        from = folded(&from, &to);
    else if (to.bytes > from.bytes)
        to = folded(&to, &from);
    spli_memory_copy(&sim->declared, to, from, 1);
}

static void run_as_declared(simulation *sim)
{
    const spli_verifier *verifier = sim->verifier;
    for (uint32_t t = 0; t < verifier->program->tasks.count && verifier->forest.status == SPL_OK; t++) {
        const spli_task *task = &verifier->program->tasks.at[t];
        if (task->empty)
            continue;
        if (task->work == SPLI_NONE) {
            declare_transfer(sim, task);
            continue;
        }
        /* Tiles accumulate in any order, so in the plan's; a loop uses those bytes in no other way. */
        declare_tiles(sim, t, verifier->sorted, OWN_REGIONS);
        declare_tiles(sim, t, verifier->served, SHARED_REGIONS);
    }
}

static spl_status check_regions(simulation *sim, uint32_t index, look when)
{
    const spli_verifier *verifier = sim->verifier;
    const spli_step *step = &verifier->plan->steps.at[index];
    region r;
    for (uint32_t u = 0; u < step->count; u++) {
        if (!select_region(sim, step, u, ALL_REGIONS, &r) || !is_looked_at(step, &r, when))
            continue;
        const uint64_t digest = spli_memory_digest(&sim->planned, r.planned);
        if (verifier->forest.status != SPL_OK)
            break;
        if (digest != sim->seen[sim->first_seen[index] + u][when])
            return spli_wrong_step(verifier, index, "%s, in its region %" PRIu32 ", of %s",
                                   when == BEFORE ? "does not read what the declared order gives it"
                                                  : "has regions that share other bytes than declared",
                                   u, spli_buffer_label(verifier->program, r.buffer).text);
    }
    return verifier->forest.status;
}

static spl_status run_step(simulation *sim, uint32_t index)
{
    const spli_verifier *verifier = sim->verifier;
    const spli_step *step = &verifier->plan->steps.at[index];
    if (!spli_step_has_moves(step)) {
        const spl_status status = check_regions(sim, index, BEFORE);
        if (status != SPL_OK)
            return status;
        write_regions(sim, &sim->planned, index, ALL_REGIONS);
        return check_regions(sim, index, AFTER);
    }
    for (uint32_t m = 0; m < step->count; m++) {
        const spli_move *move = &verifier->plan->moves.at[step->first + m];
        const spli_box to = spli_placed_box(verifier, &move->to, spli_move_shape(move));
        if (step->kind == SPLI_STEP_FILL)
            spli_memory_write(&sim->planned, to, to, verifier->program->tasks.at[move->task].fill_byte, index + 1);
        else
            spli_memory_copy(&sim->planned, to, spli_placed_box(verifier, &move->from, spli_move_shape(move)),
                             index + 1);
    }
    return verifier->forest.status;
}

/* A step that wrote bytes which no task writes, even with the values that they had; or SPLI_NONE. */
static uint32_t writer_of_a_gap(simulation *sim, const spli_box *side)
{
    spli_forest *forest = &sim->verifier->forest;
    spli_piece_search all = {.set = &sim->declared.set, .area = spli_plane_area(side, 0), .skipped_origin = SPLI_NONE};
    for (uint32_t node; (node = spli_pieces_next(forest, &all));) {
        const spli_piece *piece = spli_piece_of(forest, node);
        spli_piece_search written = {
            .set = &sim->planned.set, .area = piece->area, .min_stamp = 1, .skipped_origin = SPLI_NONE};
        const uint32_t found = piece->stamp ? 0 : spli_pieces_next(forest, &written);
        if (found)
            return spli_piece_of(forest, found)->stamp - 1;
    }
    return SPLI_NONE;
}

static spl_status check_final_side(simulation *sim, uint32_t buffer, bool host)
{
    const spli_verifier *verifier = sim->verifier;
    const spli_box side = whole_side(sim, buffer, host);
    const bool same = spli_memory_digest(&sim->declared, side) == spli_memory_digest(&sim->planned, side);
    const uint32_t writer = writer_of_a_gap(sim, &side);
    if (verifier->forest.status != SPL_OK || (same && writer == SPLI_NONE))
        return verifier->forest.status;
    const spli_label label = spli_buffer_label(verifier->program, buffer);
    if (writer != SPLI_NONE)
        return spli_wrong_step(verifier, writer, "writes bytes that no task writes, on the %s side of %s",
                               host ? "host" : "device", label.text);
    return spli_fail(SPL_INVALID, "the plan is wrong: the %s side of %s does not end as the declared order leaves it",
                     host ? "host" : "device", label.text);
}

static spl_status simulate(simulation *sim)
{
    const spl_plan *plan = sim->verifier->plan;
    const spli_program *program = sim->verifier->program;
    sim->first_seen = spli_allocate(plan->steps.count, sizeof *sim->first_seen);
    if (!sim->first_seen)
        return SPL_NO_MEMORY;
    size_t regions = 0;
    for (size_t s = 0; s < plan->steps.count; s++) {
        sim->first_seen[s] = regions;
        regions += spli_step_has_moves(&plan->steps.at[s]) ? 0 : plan->steps.at[s].count;
    }
    sim->seen = spli_allocate_zeroed(regions, sizeof *sim->seen);
    if (!sim->seen)
        return SPL_NO_MEMORY;
    set_initial_contents(sim);
    run_as_declared(sim);
    spl_status status = sim->verifier->forest.status;
    for (uint32_t s = 0; s < plan->steps.count && status == SPL_OK; s++)
        status = run_step(sim, s);
    for (uint32_t side = 0; side < 2 * program->buffers.count && status == SPL_OK; side++)
        if (lasts(&program->buffers.at[side / 2], side % 2))
            status = check_final_side(sim, side / 2, side % 2);
    return status;
}

spl_status spli_verify_values(spli_verifier *verifier)
{
    simulation sim = {.verifier = verifier};
    spli_memory_init(&sim.declared, &verifier->forest);
    spli_memory_init(&sim.planned, &verifier->forest);
    const spl_status status = simulate(&sim);
    spli_memory_free(&sim.declared);
    spli_memory_free(&sim.planned);
    free(sim.first_seen);
    free(sim.seen);
    return status;
}
