/* Dependencies are found one space of addresses at a time. Each side of a buffer is a space, but a program
 * in bands (tile/bands.h) or with private copies (tile/private.h) names its own for planned memory. For each space:
 *
 * 1. Cells (cells.h) turn the boxes of its accesses into intervals.
 * 2. If it is planned memory, it is split into live ranges (live_ranges.h), which need not share addresses.
 * 3. Hazards (hazards.h) add the edges within each live range. Between live ranges there are none: the placement adds
 *    those, where it gives one the memory of another. */
#include "plan/depend/dependencies.h"

#include "base/error.h"
#include "plan/depend/hazards.h"
#include "plan/depend/live_ranges.h"

/* How much the exact treatment of mixed pitches and of crossing bands may cost, in intervals. */
enum { ALLOWANCE = 1 << 21 };

typedef struct {
    spli_cells cells;
    spli_range_finder finder;
    spli_hazards *hazards;
} tools;

/* A side's space has the side's number. The program's own spaces follow those. */
static uint32_t space_of(const spli_program *program, const spli_access *access)
{
    return access->range == SPLI_NONE ? access->side : spli_side_count(program) + access->range;
}

/* A counting sort into `by_space`. Gives where each space ends there. */
static uint32_t *group_by_space(const spli_program *program, spli_tiled *tiled)
{
    const size_t spaces = (size_t)spli_side_count(program) + tiled->spaces;
    uint32_t *ends = spli_allocate_zeroed(spaces + 1, sizeof *ends);
    if (!ends || !spli_resize(&tiled->by_space, tiled->accesses.count)) {
        free(ends);
        return NULL;
    }
    const spli_access *accesses = tiled->accesses.at;
    for (size_t a = 0; a < tiled->accesses.count; a++)
        ends[space_of(program, &accesses[a]) + 1] += accesses[a].box != NULL;
    for (size_t space = 0; space < spaces; space++)
        ends[space + 1] += ends[space];
    for (uint32_t a = 0; a < tiled->accesses.count; a++)
        if (accesses[a].box)
            tiled->by_space.at[ends[space_of(program, &accesses[a])]++] = a;
    return ends;
}

static bool any_writes(const spli_tiled *tiled, const uint32_t *list, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (tiled->accesses.at[list[i]].flags & SPLI_WRITES)
            return true;
    return false;
}

/* The space's accesses are by_space[first] and on. */
static bool follow_space(const spli_problem *problem, spli_tiled *tiled, uint32_t first, uint32_t count, tools *t)
{
    const uint32_t *list = tiled->by_space.at + first;
    const uint32_t side = tiled->accesses.at[list[0]].side;
    const bool planned = spli_is_device_side(side) && !problem->program->buffers.at[spli_side_buffer(side)].external;
    if (!planned && (count == 1 || !any_writes(tiled, list, count)))
        return true;
    if (!spli_find_cells(tiled->accesses.at, list, count, &t->cells))
        return false;
    const size_t first_range = tiled->ranges.count;
    if (planned && !spli_find_live_ranges(problem, tiled, first, count, &t->cells, &t->finder))
        return false;
    if (tiled->ranges.count - first_range <= 1)
        return spli_find_hazards(t->hazards, list, count, &t->cells);
    for (size_t p = first_range; p < tiled->ranges.count; p++) {
        const spli_live_range *range = &tiled->ranges.at[p];
        list = tiled->by_space.at + range->first;
        if (!spli_find_cells(tiled->accesses.at, list, range->count, &t->cells) ||
            !spli_find_hazards(t->hazards, list, range->count, &t->cells))
            return false;
    }
    return true;
}

static bool follow_if_used(const spli_problem *problem, spli_tiled *tiled, uint32_t space, const uint32_t *ends,
                           tools *t)
{
    const uint32_t first = space ? ends[space - 1] : 0;
    return ends[space] == first || follow_space(problem, tiled, first, ends[space] - first, t);
}

static bool follow_spaces(const spli_problem *problem, spli_tiled *tiled, const uint32_t *ends, tools *t)
{
    const spli_program *program = problem->program;
    bool ok = true;
    for (uint32_t buffer = 0; ok && buffer < program->buffers.count; buffer++)
        ok = follow_if_used(problem, tiled, spli_host_side(buffer), ends, t);
    for (uint32_t buffer = 0; ok && buffer < program->buffers.count; buffer++)
        ok = follow_if_used(problem, tiled, spli_device_side(buffer), ends, t);
    for (uint32_t space = 0; ok && space < tiled->spaces; space++)
        ok = follow_if_used(problem, tiled, spli_side_count(program) + space, ends, t);
    return ok;
}

static spl_status fail_unwritten(const spli_problem *problem, const spli_tiled *tiled, const spli_access *access)
{
    return spli_fail(
        SPL_INVALID,
        "%s reads device bytes of %s that no task wrote (unwritten memory, between offsets %lld and %lld); "
        "write them first with spl_h2d() or spl_fill()",
        spli_task_label(problem->program, tiled->dag.nodes.at[access->node].task).text,
        spli_buffer_label(problem->program, spli_side_buffer(access->side)).text, (long long)access->box->offset,
        (long long)spli_box_end(access->box));
}

spl_status spli_find_dependencies(const spli_problem *problem, bool whole_buffers, spli_tiled *tiled)
{
    tools t = {.cells.allowance = ALLOWANCE,
               .finder = {.whole_buffers = whole_buffers, .unwritten_read = SPLI_NONE},
               .hazards = spli_hazards_create(problem, tiled)};
    uint32_t *ends = group_by_space(problem->program, tiled);
    bool ok = t.hazards && ends && spli_reserve(&tiled->dag.edges[SPLI_EDGE_DEVICE], tiled->accesses.count) &&
              spli_reserve(&tiled->ranges, problem->program->buffers.count);
    ok = ok && follow_spaces(problem, tiled, ends, &t);
    free(ends);
    spli_hazards_destroy(t.hazards);
    spli_range_finder_free(&t.finder);
    spli_cells_free(&t.cells);
    if (!ok)
        return SPL_NO_MEMORY;
    if (t.finder.unwritten_read != SPLI_NONE && !tiled->is_sample)
        return fail_unwritten(problem, tiled, &tiled->accesses.at[t.finder.unwritten_read]);
    if (spli_count_edges(&tiled->dag, SPLI_ALL_EDGES) > INT32_MAX)
        return spli_fail(SPL_LIMIT, "the plan would pass the limit of %d dependencies", INT32_MAX);
    return SPL_OK;
}
