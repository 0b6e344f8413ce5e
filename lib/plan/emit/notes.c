#include "plan/emit/notes.h"

/* Skew can add a tile to a loop, or take some away. */
static bool count_skewed_tiles(const spli_problem *problem, spl_plan *plan)
{
    uint32_t *tiles = spli_allocate_zeroed(problem->program->tasks.count, sizeof *tiles);
    if (!tiles)
        return false;
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        tiles[step->task] += !spli_step_has_moves(step);
    for (spli_loop_note *note = plan->loops.at; note < plan->loops.at + plan->loops.count; note++)
        note->tiles = tiles[note->task];
    free(tiles);
    return true;
}

bool spli_note_loops(const spli_problem *problem, const spli_loops *loops, spl_plan *plan)
{
    if (!spli_resize(&plan->loops, loops->loops.count))
        return false;
    for (uint32_t loop = 0; loop < loops->loops.count; loop++) {
        const spli_cut cut = spli_cut_of(problem, loops, &plan->recipe.tiling, loop);
        plan->loops.at[loop] = (spli_loop_note){loops->loops.at[loop].task, cut.tiles, cut.reason, cut.tapered};
    }
    return !plan->recipe.tiling.skewed || count_skewed_tiles(problem, plan);
}

bool spli_note_lifetimes(const spli_tiled *tiled, const spli_rewrite *rewrite, const spli_schedule *schedule,
                         spl_plan *plan)
{
    if (!spli_resize(&plan->lifetimes, tiled->ranges.count))
        return false;
    for (size_t r = 0; r < tiled->ranges.count; r++) {
        const spli_live_range *range = &tiled->ranges.at[r];
        spli_lifetime life = {.bytes = range->bytes, .start_ns = INT64_MAX, .gpu = range->gpu};
        for (uint32_t i = 0; i < range->count; i++) {
            const spli_span time = spli_device_span(rewrite, schedule, spli_range_access(tiled, range, i)->node);
            life.start_ns = spli_min(life.start_ns, time.start_ns);
            life.end_ns = spli_max(life.end_ns, time.end_ns);
        }
        plan->lifetimes.at[r] = life;
    }
    return true;
}
