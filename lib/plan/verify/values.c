/* Runs the graph twice on symbols: task by task as declared, with each loop cut as the plan cuts it, and step by step
 * as planned. Every step must see the same in both, and so must the application at the end.
 *
 * Say x goes up, and a kernel reads it. As declared, the kernel sees "bytes 0 to 1023 of what x held at the start", and
 * the digest of that is noted. As planned, those symbols may pass through the staging pool in chunks, to any address.
 * If a chunk is short, lands elsewhere or is overwritten meanwhile, the kernel's digest differs.
 *
 * With kept data the plan is that of any launch but the first. It starts with the kept bytes on the GPU, and must end
 * with their newest values there, which is how the next launch starts. So one launch proves them all. */
#include "plan/verify/values.h"

#include <inttypes.h>

#include "plan/verify/symbols.h"

_Static_assert(SPLI_ORIGIN_FIRST_STEP + SPLI_MAX_STEPS <= SPLI_ORIGIN_FIRST_STACK, "each step is an origin");

/* A step looks at its regions before it writes them, and again afterwards. The second look shows whether they share
 * bytes where, and only where, they do in their buffers. */
typedef enum { BEFORE, AFTER, LOOKS } look;

enum { MAX_COMPARED_REGIONS = 8 };

typedef enum { ALL_REGIONS, OWN_REGIONS, SHARED_REGIONS } selection;

typedef struct {
    spli_verifier *verifier;
    spli_symbols declared, planned;
    spli_area_list written;  /* the result of list_written() */
    size_t *first_seen;      /* for each step */
    uint64_t (*seen)[LOOKS]; /* the digest of each of its regions, in the declared order */
} simulation;

/* As declared, an automatic buffer has one value, and that lies on the host if it has a host side. No copy is inferred
 * here: the plan's own must bring each step what it would see there, and the host what it would have at the end. */
static spli_area in_buffer(const simulation *sim, uint32_t buffer, bool host, spli_area area)
{
    const spli_buffer *declared = &sim->verifier->program->buffers.at[buffer];
    const bool on_host = declared->automatic ? declared->host_kind != SPLI_HOST_NONE : host;
    area.offset += spli_side_start(sim->verifier, buffer, on_host);
    return area;
}

static bool lasts(const spli_buffer *buffer, bool host)
{
    return buffer->bytes && (host ? buffer->host_kind != SPLI_HOST_NONE : buffer->external);
}

static spli_area whole_side(const simulation *sim, uint32_t buffer, bool host)
{
    return in_buffer(sim, buffer, host, spli_range_area(0, sim->verifier->program->buffers.at[buffer].bytes));
}

static void set_initial_contents(simulation *sim)
{
    const spli_program *program = sim->verifier->program;
    for (uint32_t side = 0; side < 2 * program->buffers.count; side++) {
        if (!lasts(&program->buffers.at[side / 2], side % 2))
            continue;
        const spli_area all = whole_side(sim, side / 2, side % 2);
        spli_symbols_write(&sim->declared, all, all, SPLI_ORIGIN_INITIAL);
        spli_symbols_write(&sim->planned, all, all, SPLI_ORIGIN_INITIAL);
    }
}

/* One region of a step, in both memories. */
typedef struct {
    spli_area declared, planned;
    uint32_t buffer;
    uint8_t mode;
} region;

static bool select_region(const simulation *sim, const spli_step *step, uint32_t index, selection which, region *found)
{
    const spli_touch touch = spli_touch_of(sim->verifier, step, index);
    if (!spli_area_volume(&touch.area) ||
        (which != ALL_REGIONS && spli_tiles_share(step, touch.use) != (which == SHARED_REGIONS)))
        return false;
    *found = (region){in_buffer(sim, touch.use->buffer, step->kind == SPLI_STEP_HOST, touch.area),
                      spli_placed_area(sim->verifier, touch.place, touch.area), touch.use->buffer, touch.use->mode};
    return true;
}

static bool spans_meet(const spli_area *a, const spli_area *b)
{
    return a->offset < spli_area_end(b) && b->offset < spli_area_end(a);
}

/* The second look can show nothing if no two regions come near each other, in either memory. */
static bool needs_look(const simulation *sim, const spli_step *step, look when)
{
    if (when == BEFORE || step->count > MAX_COMPARED_REGIONS)
        return true;
    region regions[MAX_COMPARED_REGIONS];
    size_t count = 0;
    for (uint32_t u = 0; u < step->count; u++)
        count += select_region(sim, step, u, ALL_REGIONS, &regions[count]);
    for (const region *a = regions; a < regions + count; a++)
        for (const region *b = regions; b < a; b++)
            if (spans_meet(&a->declared, &b->declared) || spans_meet(&a->planned, &b->planned))
                return true;
    return false;
}

static bool is_looked_at(const region *r, look when)
{
    return when == AFTER || r->mode != SPLI_OUT;
}

static void write_regions(simulation *sim, spli_symbols *memory, uint32_t index, selection which)
{
    const spli_step *step = &sim->verifier->plan->steps.at[index];
    region r;
    for (uint32_t u = 0; u < step->count; u++)
        if (select_region(sim, step, u, which, &r) && r.mode != SPLI_IN)
            spli_symbols_write(memory, memory == &sim->planned ? r.planned : r.declared, r.declared,
                               SPLI_ORIGIN_FIRST_STEP + index);
}

static void note_regions(simulation *sim, uint32_t index, selection which, look when)
{
    const spli_step *step = &sim->verifier->plan->steps.at[index];
    if (!needs_look(sim, step, when))
        return;
    region r;
    for (uint32_t u = 0; u < step->count; u++)
        if (select_region(sim, step, u, which, &r) && is_looked_at(&r, when))
            sim->seen[sim->first_seen[index] + u][when] = spli_symbols_digest(&sim->declared, r.declared, r.declared);
}

static void declare_tiles(simulation *sim, uint32_t task, const spli_served *order, selection which)
{
    const spli_verifier *verifier = sim->verifier;
    for (size_t i = verifier->first_served[task]; i < verifier->first_served[task + 1]; i++) {
        const uint32_t step = order[i].step;
        if (!spli_computes(&verifier->plan->steps.at[step]))
            continue;
        note_regions(sim, step, which, BEFORE);
        write_regions(sim, &sim->declared, step, which);
        note_regions(sim, step, which, AFTER);
    }
}

static void declare_transfer(simulation *sim, const spli_task *task)
{
    spli_declared_end from, to;
    spli_declared_transfer(sim->verifier->program, task, &from, &to);
    const spli_area target = in_buffer(sim, to.buffer, to.on_host, to.area);
    if (task->kind == SPLI_FILL)
        spli_symbols_write(&sim->declared, target, target, task->fill_byte);
    else
        spli_symbols_copy(&sim->declared, target, in_buffer(sim, from.buffer, from.on_host, from.area));
}

static void run_as_declared(simulation *sim)
{
    const spli_verifier *verifier = sim->verifier;
    for (uint32_t t = 0; t < verifier->program->tasks.count && verifier->effort.status == SPL_OK; t++) {
        const spli_task *task = &verifier->program->tasks.at[t];
        if (!spli_declares_work(verifier->program, task))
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
    if (!needs_look(sim, step, when))
        return verifier->effort.status;
    region r;
    for (uint32_t u = 0; u < step->count; u++) {
        if (!select_region(sim, step, u, ALL_REGIONS, &r) || !is_looked_at(&r, when))
            continue;
        const uint64_t digest = spli_symbols_digest(&sim->planned, r.planned, r.declared);
        if (verifier->effort.status != SPL_OK)
            break;
        if (digest != sim->seen[sim->first_seen[index] + u][when])
            return spli_wrong_step(verifier, index, "%s, in its region %" PRIu32 ", of %s",
                                   when == BEFORE ? "does not read what the declared order gives it"
                                                  : "has regions that share other bytes than declared",
                                   u, spli_buffer_label(verifier->program, r.buffer).text);
    }
    return verifier->effort.status;
}

static spl_status run_step(simulation *sim, uint32_t index)
{
    const spli_verifier *verifier = sim->verifier;
    const spli_step *step = &verifier->plan->steps.at[index];
    if (spli_computes(step)) {
        const spl_status status = check_regions(sim, index, BEFORE);
        if (status != SPL_OK)
            return status;
        write_regions(sim, &sim->planned, index, ALL_REGIONS);
        return check_regions(sim, index, AFTER);
    }
    for (uint32_t m = 0; m < step->count; m++) {
        const spli_move *move = &verifier->plan->moves.at[step->first + m];
        const spli_area to = spli_placed_area(verifier, &move->to, spli_move_shape(move));
        if (step->kind == SPLI_STEP_FILL)
            spli_symbols_write(&sim->planned, to, to, verifier->program->tasks.at[move->task].fill_byte);
        else
            spli_symbols_copy(&sim->planned, to, spli_placed_area(verifier, &move->from, spli_move_shape(move)));
    }
    return verifier->effort.status;
}

static bool writes_into(spli_verifier *verifier, const spli_step *step, uint32_t index, const spli_area *area)
{
    spli_area written;
    if (spli_computes(step)) {
        const spli_touch touch = spli_touch_of(verifier, step, index);
        if (touch.use->mode == SPLI_IN || !spli_area_volume(&touch.area))
            return false;
        written = spli_placed_area(verifier, touch.place, touch.area);
    } else {
        const spli_move *move = &verifier->plan->moves.at[step->first + index];
        written = spli_placed_area(verifier, &move->to, spli_move_shape(move));
    }
    return spli_split(&verifier->forest.splitter, &written, area, SPLI_ANY_INSIDE);
}

static uint32_t first_writer(spli_verifier *verifier, const spli_area *area)
{
    for (uint32_t s = 0; s < verifier->plan->steps.count; s++)
        for (uint32_t i = 0; i < verifier->plan->steps.at[s].count; i++)
            if (writes_into(verifier, &verifier->plan->steps.at[s], i, area))
                return s;
    return SPLI_NONE;
}

/* A step that wrote bytes which no task writes, even with the values that they had; or SPLI_NONE. */
static uint32_t writer_of_a_gap(simulation *sim, const spli_area *side)
{
    spli_forest *forest = &sim->verifier->forest;
    spli_piece_search all = {.set = &sim->declared.set, .area = *side, .skipped_origin = SPLI_NONE};
    for (uint32_t node; (node = spli_pieces_next(forest, &all));) {
        const spli_piece *piece = spli_piece_of(forest, node);
        spli_piece_search written = {
            .set = &sim->planned.set, .area = piece->area, .min_stamp = 1, .skipped_origin = SPLI_NONE};
        spli_join_axes(&written.area, &written.area);
        if (!piece->stamp && spli_pieces_next(forest, &written))
            return first_writer(sim->verifier, &written.area);
    }
    return SPLI_NONE;
}

static spl_status check_final_side(simulation *sim, uint32_t buffer, bool host)
{
    const spli_verifier *verifier = sim->verifier;
    const spli_area side = whole_side(sim, buffer, host);
    const bool same = spli_symbols_digest(&sim->declared, side, side) == spli_symbols_digest(&sim->planned, side, side);
    const uint32_t writer = writer_of_a_gap(sim, &side);
    if (verifier->effort.status != SPL_OK || (same && writer == SPLI_NONE))
        return verifier->effort.status;
    const spli_label label = spli_buffer_label(verifier->program, buffer);
    if (writer != SPLI_NONE)
        return spli_wrong_step(verifier, writer, "writes bytes that no task writes, on the %s side of %s",
                               host ? "host" : "device", label.text);
    return spli_fail(SPL_INVALID, "the plan is wrong: the %s side of %s does not end as the declared order leaves it",
                     host ? "host" : "device", label.text);
}

/* The two ends of a kept entry or an owed download. */
typedef struct {
    spli_area home, on_gpu;
    uint32_t buffer;
} copies;

static copies copies_of(const simulation *sim, const spli_move *move, bool uploads)
{
    const spli_area from = spli_placed_area(sim->verifier, &move->from, spli_move_shape(move));
    const spli_area to = spli_placed_area(sim->verifier, &move->to, spli_move_shape(move));
    return (copies){uploads ? from : to, uploads ? to : from, move->to.buffer};
}

/* Lists the parts of an area that some task writes, and gives their volume. */
static int64_t list_written(simulation *sim, spli_area area)
{
    spli_forest *forest = &sim->verifier->forest;
    spli_join_axes(&area, &area);
    spli_piece_search search = {.set = &sim->declared.set, .area = area, .min_stamp = 1, .skipped_origin = SPLI_NONE};
    int64_t volume = 0;
    sim->written.count = 0;
    for (uint32_t node; (node = spli_pieces_next(forest, &search));) {
        (void)spli_split(&forest->splitter, &spli_piece_of(forest, node)->area, &area, SPLI_ALL_INSIDE);
        for (size_t i = 0; i < forest->splitter.inside.count; i++) {
            spli_append(&sim->verifier->effort, &sim->written, forest->splitter.inside.at[i]);
            volume += spli_area_volume(&forest->splitter.inside.at[i]);
        }
    }
    return volume;
}

/* What the launch before has left. Of resident bytes that launches write, the host has only older values. */
static void start_with_kept(simulation *sim)
{
    const spl_plan *plan = sim->verifier->plan;
    for (size_t k = 0; k < plan->kept.count; k++) {
        const copies entry = copies_of(sim, &plan->kept.at[k].move, true);
        if (!plan->kept.at[k].is_overwritten)
            spli_symbols_write(&sim->planned, entry.on_gpu, entry.home, SPLI_ORIGIN_INITIAL);
        if (k < sim->verifier->resident_count && list_written(sim, entry.home))
            for (size_t i = 0; i < sim->written.count; i++)
                spli_symbols_erase(&sim->planned, sim->written.at[i]);
    }
}

/* Whether an area of the plan's memory holds the final value of the bytes at `home`. */
static bool is_newest(simulation *sim, spli_area area, spli_area home)
{
    return spli_symbols_digest(&sim->planned, area, home) == spli_symbols_digest(&sim->declared, home, home);
}

/* A check that ran out of its allowance has shown nothing. */
static spl_status wrong_ending(const simulation *sim, const char *list, size_t index, uint32_t buffer, const char *what)
{
    if (sim->verifier->effort.status != SPL_OK)
        return sim->verifier->effort.status;
    return spli_fail(SPL_INVALID, "the plan is wrong: %s %zu, of %s, %s", list, index,
                     spli_buffer_label(sim->verifier->program, buffer).text, what);
}

/* Checks what the launch leaves for the next one, and then fetches what it owes the host. */
static spl_status end_with_kept(simulation *sim)
{
    const spl_plan *plan = sim->verifier->plan;
    for (size_t k = 0; k < plan->kept.count; k++) {
        const copies entry = copies_of(sim, &plan->kept.at[k].move, true);
        if (!is_newest(sim, entry.on_gpu, entry.home))
            return wrong_ending(sim, "kept entry", k, entry.buffer, "does not end with the newest values");
        if (k >= sim->verifier->resident_count && !is_newest(sim, entry.home, entry.home))
            return wrong_ending(sim, "kept entry", k, entry.buffer, "is prefetched, but ends stale on the host");
    }
    for (size_t i = 0; i < plan->owed.count; i++) {
        const copies download = copies_of(sim, &plan->owed.at[i], false);
        if (list_written(sim, download.home) < spli_area_volume(&download.home))
            return wrong_ending(sim, "owed download", i, download.buffer, "writes bytes that no task writes");
        if (!is_newest(sim, download.on_gpu, download.home))
            return wrong_ending(sim, "owed download", i, download.buffer, "does not bring the newest values");
        spli_symbols_copy(&sim->planned, download.home, download.on_gpu);
    }
    return sim->verifier->effort.status;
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
        regions += spli_computes(&plan->steps.at[s]) ? plan->steps.at[s].count : 0;
    }
    sim->seen = spli_allocate_zeroed(regions, sizeof *sim->seen);
    if (!sim->seen)
        return SPL_NO_MEMORY;
    set_initial_contents(sim);
    run_as_declared(sim);
    start_with_kept(sim);
    spl_status status = sim->verifier->effort.status;
    for (uint32_t s = 0; s < plan->steps.count && status == SPL_OK; s++)
        status = run_step(sim, s);
    if (status == SPL_OK)
        status = end_with_kept(sim);
    for (uint32_t side = 0; side < 2 * program->buffers.count && status == SPL_OK; side++)
        if (lasts(&program->buffers.at[side / 2], side % 2))
            status = check_final_side(sim, side / 2, side % 2);
    return status;
}

/* Tells through `forgot` whether the planned memory forgot anything, which it does only below `forgets_below`. */
static spl_status attempt(spli_verifier *verifier, int64_t forgets_below, bool *forgot)
{
    simulation sim = {.verifier = verifier};
    spli_forest_free(&verifier->forest);
    spli_symbols_init(&sim.declared, &verifier->forest);
    spli_symbols_init(&sim.planned, &verifier->forest);
    sim.planned.forgets_below = forgets_below;
    const spl_status status = simulate(&sim);
    *forgot = sim.planned.forgot;
    spli_symbols_free(&sim.declared);
    spli_symbols_free(&sim.planned);
    spli_clear(&sim.written);
    free(sim.first_seen);
    free(sim.seen);
    return status;
}

/* When an image takes over the arena bytes of one with another pitch, the old one survives between the new one's rows,
 * as a piece for each row that nothing will read. So the first attempt forgets such bytes. That cannot make a wrong
 * plan pass, since a read of a forgotten byte differs. It can make a right one fail, so a second attempt then keeps
 * all. */
spl_status spli_verify_values(spli_verifier *verifier)
{
    bool forgot = false;
    const spl_status status = attempt(verifier, verifier->reused_end, &forgot);
    return status == SPL_INVALID && forgot ? attempt(verifier, 0, &forgot) : status;
}
