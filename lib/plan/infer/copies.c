#include "plan/infer/copies.h"

#include <string.h>

#include "plan/infer/spill.h"

enum { FREE_COPIES = 1 << 18, COPIES_A_USE = 8 };

/* Where every task reads a little of what every other wrote, as in a transposition, the copies between GPUs grow with
 * the square of the tasks. A rival (spread/rivals.h) is not worth that. */
static bool are_too_many(const spli_problem *problem, size_t copies)
{
    return problem->is_tentative && copies > FREE_COPIES + COPIES_A_USE * problem->program->uses.count;
}

static bool follow_contents(const spli_problem *problem, const spli_units *units, spli_inference *inference)
{
    const spli_evictions *evictions = &inference->evictions;
    spli_contents contents;
    bool ok = spli_contents_start(problem, units, inference->fates.at, inference->eviction.route, &inference->traffic,
                                  &contents);
    size_t next = 0;
    for (uint32_t position = 0; ok && position <= inference->order.count; position++) {
        for (; next < evictions->count && evictions->at[next].key == position; next++)
            spli_contents_evict(&contents, evictions->at[next].index);
        ok = position < inference->order.count ? spli_contents_follow(&contents, inference->order.at[position])
                                               : spli_contents_finish(&contents);
        ok = ok && !are_too_many(problem, inference->traffic.copies.count);
    }
    spli_contents_free(&contents);
    return ok;
}

static bool sort_copies(const spli_indices *order, spli_inferred_copies *copies)
{
    if (copies->count < 2)
        return true;
    uint32_t *positions = spli_allocate(order->count, sizeof *positions);
    spli_keyed *keys = spli_allocate(copies->count, sizeof *keys);
    spli_inferred_copy *unsorted = spli_duplicate(copies->at, copies->count, sizeof *copies->at);
    bool ok = positions && keys && unsorted;
    for (uint32_t p = 0; ok && p < order->count; p++)
        positions[order->at[p]] = p;
    for (uint32_t c = 0; ok && c < copies->count; c++)
        keys[c] = (spli_keyed){2 * (int64_t)positions[unsorted[c].task] + unsorted[c].follows_task, c};
    ok = ok && spli_sort(keys, copies->count);
    for (size_t c = 0; ok && c < copies->count; c++)
        copies->at[c] = unsorted[keys[c].index];
    free(positions);
    free(keys);
    free(unsorted);
    return ok;
}

/* What one task writes of a unit, and what of that is downloaded. */
typedef struct {
    uint32_t task;
    uint32_t use; /* SPLI_NONE if several of its regions write the unit */
    int64_t downloaded_bytes;
    bool is_listed;
} writing;

static bool downloads_result(const spli_inferred_copy *copy)
{
    return copy->follows_task && copy->direction == SPLI_DOWN;
}

/* Takes the copies of one task. */
static void count_writings(const spli_program *program, const spli_units *units, const spli_inferred_copy *first,
                           const spli_inferred_copy *end, writing *of_units)
{
    const spli_task *task = &program->tasks.at[first->task];
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
        if (units->unit_of[u] == SPLI_NONE || program->uses.at[u].mode == SPLI_IN)
            continue;
        writing *own = &of_units[units->unit_of[u]];
        *own = (writing){.task = first->task, .use = own->task == first->task ? SPLI_NONE : u};
    }
    for (const spli_inferred_copy *copy = first; copy < end; copy++)
        if (downloads_result(copy)) {
            int64_t *bytes = &of_units[copy->unit].downloaded_bytes;
            *bytes = spli_add_saturated(*bytes, spli_box_volume(&copy->box));
        }
}

/* No byte that a task wrote is downloaded twice, so pieces that are as large as its region are all of it. The first
 * then stands for them all. False for the others. */
static bool join_download(const spli_program *program, writing *own, spli_inferred_copy *copy)
{
    if (own->use == SPLI_NONE)
        return true;
    const spli_box whole = spli_touched_box(program, copy->task, &program->uses.at[own->use]);
    if (own->downloaded_bytes != spli_box_volume(&whole) || own->downloaded_bytes == spli_box_volume(&copy->box))
        return true;
    const bool is_first = !own->is_listed;
    own->is_listed = true;
    copy->box = whole;
    return is_first;
}

static bool join_downloads(const spli_program *program, const spli_units *units, spli_inferred_copies *copies)
{
    writing *of_units = spli_allocate(units->count, sizeof *of_units);
    if (!of_units)
        return false;
    memset(of_units, 0xff, units->count * sizeof *of_units);
    size_t kept = 0;
    for (size_t next = 0, end = 0; next < copies->count;) {
        while (end < copies->count && copies->at[end].task == copies->at[next].task)
            end++;
        count_writings(program, units, copies->at + next, copies->at + end, of_units);
        for (; next < end; next++) {
            spli_inferred_copy copy = copies->at[next];
            if (!downloads_result(&copy) || join_download(program, &of_units[copy.unit], &copy))
                copies->at[kept++] = copy;
        }
    }
    copies->count = kept;
    free(of_units);
    return true;
}

bool spli_infer_copies(const spli_problem *problem, const spli_units *units, spli_inference *inference)
{
    spli_inferred_copies *copies = &inference->traffic.copies;
    if (!inference->has_copies)
        inference->has_copies = follow_contents(problem, units, inference) && sort_copies(&inference->order, copies) &&
                                join_downloads(problem->program, units, copies) &&
                                spli_find_homes(problem, units, inference->fates.at, copies, &inference->spill_bytes);
    return inference->has_copies;
}
