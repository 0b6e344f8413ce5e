#include "plan/choose/saving.h"

enum {
    FACTOR = 4,
    ROOM_FOR_A_GUESS = 8,
    NOTABLE_SHARE = 200, /* a smaller fraction of the GPU's memory is not worth any time */
    NOTABLE_SHARE_BY_GUESS = 32,
    TOLERANCE = 50,       /* a plan in less memory may take longer by this fraction */
    FIRST_TOLERANCE = 20, /* or by this one until it is replayed, if it then does as well */
    FEW_BYTES = SPLI_SMALL_ARENA_BYTES / FACTOR,
    FEW_NODES = 1 << 12,  /* each further search may plan so many, or twice as many as the first */
    MOST_NODES = 1 << 20, /* in all further searches */
};

/* About the most that one task needs whole. Regions of one buffer may overlap, so of a run of them only one counts.
 * A task whose cost is a guess counts several times, so that uploads can go on if it is slow (caution.h). */
static int64_t largest_task_bytes(const spli_problem *problem)
{
    const spli_program *program = problem->program;
    int64_t largest = 0;
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++) {
        const spli_use *uses = task->use_count ? &program->uses.at[task->first_use] : NULL;
        int64_t bytes = 0;
        for (uint32_t u = 0; spli_kind_has_work(task->kind) && task->kind != SPLI_HOST && u < task->use_count; u++) {
            const bool is_repeated = u && uses[u].buffer == uses[u - 1].buffer;
            if (!uses[u].each && !is_repeated && !program->buffers.at[uses[u].buffer].external)
                bytes = spli_add_saturated(bytes, spli_box_volume(&uses[u].box));
        }
        const bool is_guessed = bytes && problem->costs[task->work].source == SPLI_COST_ASSUMED;
        largest = spli_max(largest, spli_multiply_saturated(bytes, is_guessed ? ROOM_FOR_A_GUESS : 1));
    }
    return largest;
}

/* Where a cost is a guess, so is the time that saving loses: the tiles of a narrow kernel may each last as long as all.
 */
static bool has_guesses(const spli_problem *problem)
{
    for (size_t w = 0; w < problem->program->works.count; w++)
        if (spli_is_guess(problem->costs[w]))
            return true;
    return false;
}

/* Kernels that run far ahead can keep the issuing thread from the copies. Less memory holds them back. */
static bool may_gain_time(const spli_problem *problem, const spli_findings *found)
{
    const spl_plan *best = found->best;
    const int64_t gap_ns = best->makespan_ns - best->lower_bound_ns;
    return !found->overflowed && gap_ns > best->makespan_ns / TOLERANCE &&
           gap_ns < best->busy_ns[problem->hardware.issuer];
}

bool spli_may_save(const spli_problem *problem, const spli_findings *found)
{
    const int64_t bytes = spli_arena_bytes(found->best);
    /* The serial plan is the yardstick, and takes the time that other plans report for it. */
    if (bytes <= SPLI_SMALL_ARENA_BYTES || problem->options.order == SPL_ORDER_SERIAL)
        return false;
    if (problem->options.memory_bytes)
        return may_gain_time(problem, found);
    return bytes > problem->machine->memory_bytes / (has_guesses(problem) ? NOTABLE_SHARE_BY_GUESS : NOTABLE_SHARE);
}

spli_saving spli_start_saving(const spli_problem *problem, const spli_findings *found)
{
    const spl_plan *best = found->best;
    const int64_t most_ns = best->direct_ns + best->direct_ns / FIRST_TOLERANCE;
    const int64_t ordered_ns = spli_max(best->direct_ns, found->unbounded_ns);
    const spli_goal goal = {.enough_ns = best->direct_ns + best->direct_ns / TOLERANCE / 2,
                            .most_ns = most_ns,
                            /* Copies are merged only once they are placed. */
                            .most_ordered_ns =
                                best->recipe.merged ? INT64_MAX : ordered_ns + ordered_ns / FIRST_TOLERANCE,
                            .merges = best->recipe.merged || problem->has_pageable,
                            .tries_uncut = found->uncut_ns <= most_ns,
                            .tiling = best->recipe.tiling};
    return (spli_saving){.goal = goal,
                         .too_few_bytes = spli_max(FEW_BYTES, largest_task_bytes(problem)),
                         .most_nodes = spli_max(FEW_NODES, 2 * found->all_nodes),
                         .spare_nodes = MOST_NODES};
}

bool spli_next_saving(const spli_problem *problem, const spli_findings *found, spli_saving *saving)
{
    const int64_t most_bytes = spli_arena_bytes(found->best) / FACTOR;
    if (most_bytes <= saving->too_few_bytes || saving->spare_nodes < found->all_nodes)
        return false;
    const int64_t bytes = spli_min(FACTOR * saving->too_few_bytes, most_bytes);
    saving->memory_share = (float)((double)bytes / (double)spli_planned_bytes(problem->program));
    saving->too_few_bytes = bytes;
    return true;
}

static bool is_within(int64_t ns, int64_t best_ns, int64_t fraction)
{
    return ns <= best_ns + best_ns / fraction;
}

/* Plans in less memory have more steps, whose price a replay takes away. */
bool spli_saving_wins(const spli_problem *problem, const spl_plan *in_less, const spl_plan *best)
{
    if (problem->options.memory_bytes)
        return in_less->makespan_ns < best->makespan_ns && in_less->first_ns <= best->first_ns;
    if (is_within(in_less->direct_ns, best->direct_ns, TOLERANCE))
        return true;
    return is_within(in_less->makespan_ns, best->makespan_ns, TOLERANCE) &&
           is_within(in_less->first_ns, best->first_ns, FIRST_TOLERANCE);
}

void spli_note_saving(const spli_findings *found, spli_saving *saving)
{
    saving->spare_nodes -= found->all_nodes;
    saving->too_few_bytes = spli_max(saving->too_few_bytes, found->refusal.shortage.need_bytes);
}
