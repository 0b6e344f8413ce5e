#include "cuda/kept/needs.h"

#include "plan/model/problem.h"

/* A pitch is 0 where there is no such axis, so that equal boxes compare equal. */
static spli_box box_at(const spli_move *move, const spli_place *place, int64_t offset)
{
    return (spli_box){.offset = offset,
                      .bytes = move->bytes,
                      .rows = move->rows,
                      .pitch = move->rows > 1 ? place->pitch : 0,
                      .planes = move->planes,
                      .plane_pitch = move->planes > 1 ? place->plane_pitch : 0};
}

static bool is_resident(const spl_plan *plan, const spli_move *move)
{
    return spli_memory_of(plan, &move->to)->kind == SPLI_RESIDENT_DATA;
}

/* A resident entry starts as far into its block as keeps the alignment that the plan gave it. */
static spli_part part_of(const spl_plan *plan, const spli_move *move)
{
    const int64_t offset = is_resident(plan, move) ? move->to.at % SPLI_ALIGNMENT : move->to.at;
    return (spli_part){box_at(move, &move->from, move->from.at), box_at(move, &move->to, offset)};
}

static spli_entry *entry_at(const spli_needs *needs, int64_t label)
{
    return &needs->entries[spli_resident_at(needs->addresses, needs->resident_count, label) - needs->addresses];
}

static void sort_owed(spli_needs *needs)
{
    const spl_plan *plan = needs->plan;
    for (size_t o = 0; o < plan->owed.count; o++)
        entry_at(needs, spli_resident_label(&plan->owed.at[o].from))->owed_count++;
    for (uint32_t e = 0, first = 0; e < needs->resident_count; e++) {
        needs->entries[e].first_owed = first;
        first += needs->entries[e].owed_count;
        needs->entries[e].owed_count = 0;
    }
    for (size_t o = 0; o < plan->owed.count; o++) {
        const spli_move *move = &plan->owed.at[o];
        spli_entry *entry = entry_at(needs, spli_resident_label(&move->from));
        const int64_t within = spli_resident_label(&move->from) - needs->addresses[entry - needs->entries].label;
        needs->owed[entry->first_owed + entry->owed_count++] = (spli_part){
            box_at(move, &move->to, move->to.at), box_at(move, &move->from, entry->part.device.offset + within)};
    }
}

spl_status spli_needs_find(const spl_plan *plan, spli_needs *needs)
{
    const size_t buffers = plan->program->buffers.count;
    *needs = (spli_needs){.plan = plan,
                          .entries = spli_allocate(plan->kept.count, sizeof *needs->entries),
                          .first_entries = spli_allocate(buffers, sizeof *needs->first_entries),
                          .owed = spli_allocate(plan->owed.count, sizeof *needs->owed),
                          .addresses = spli_allocate(plan->kept.count, sizeof *needs->addresses)};
    if (!needs->entries || !needs->first_entries || !needs->owed || !needs->addresses)
        return SPL_NO_MEMORY;
    for (size_t b = 0; b < buffers; b++)
        needs->first_entries[b] = SPLI_NONE;
    for (uint32_t e = (uint32_t)plan->kept.count; e-- > 0;) {
        const spli_move *move = &plan->kept.at[e].move;
        needs->entries[e] = (spli_entry){.part = part_of(plan, move),
                                         .gpu = spli_memory_of(plan, &move->to)->gpu,
                                         .next = needs->first_entries[move->from.buffer]};
        if (!is_resident(plan, move))
            continue;
        needs->first_entries[move->from.buffer] = e;
        needs->addresses[e] = (spli_resident){.label = spli_resident_label(&move->to)};
        needs->resident_count++;
    }
    sort_owed(needs);
    return SPL_OK;
}

void spli_needs_free(spli_needs *needs)
{
    free(needs->entries);
    free(needs->first_entries);
    free(needs->owed);
    free(needs->addresses);
    spli_clear(&needs->reaches);
    *needs = (spli_needs){0};
}

static int64_t footprint_on(const spl_plan *plan, uint32_t gpu)
{
    int64_t bytes = spli_footprint(spli_arena_bytes_on(plan, gpu)) * spli_max(1, (int64_t)plan->options.depth);
    for (size_t e = 0; e < plan->kept.count; e++) {
        const spli_part part = part_of(plan, &plan->kept.at[e].move);
        if (plan->kept.at[e].move.to.memory == spli_resident_row(gpu))
            bytes += spli_footprint(spli_box_end(&part.device));
    }
    return bytes;
}

int64_t spli_plan_footprint(const spl_plan *plan)
{
    int64_t bytes = 0;
    for (uint32_t g = 0; g < spli_plan_gpu_count(plan); g++)
        bytes = spli_max(bytes, footprint_on(plan, g));
    return bytes;
}

static uint32_t key_of(uint32_t buffer, spli_reach_kind kind)
{
    return buffer * SPLI_REACH_KINDS + kind;
}

static bool add_reach(spli_needs *needs, uint32_t buffer, spli_reach_kind kind, spli_box box)
{
    return !needs->plan->program->buffers.at[buffer].kept || !spli_box_volume(&box) ||
           spli_push(&needs->reaches, (spli_reach){key_of(buffer, kind), box.offset, spli_box_end(&box)});
}

static bool add_reaches_of_task(spli_needs *needs, uint32_t index)
{
    const spli_program *program = needs->plan->program;
    const spli_task *task = &program->tasks.at[index];
    const spli_work *work = spli_work_of(program, index);
    bool has_room = true;
    for (uint32_t u = 0; has_room && u < task->use_count && !task->empty; u++) {
        const spli_use *use = &program->uses.at[task->first_use + u];
        const spli_box box = spli_use_tile(use, 0, work ? work->items : -1);
        has_room = add_reach(needs, use->buffer, SPLI_USED, box) &&
                   (use->mode == SPLI_IN || add_reach(needs, use->buffer, SPLI_WRITTEN, box)) &&
                   (task->kind != SPLI_HOST || add_reach(needs, use->buffer, SPLI_ON_HOST, box));
    }
    return has_room;
}

static bool add_host_end(spli_needs *needs, const spli_move *move, const spli_place *place)
{
    const spli_box box = box_at(move, place, place->at);
    return place->memory != SPLI_IN_HOST ||
           (add_reach(needs, place->buffer, SPLI_ON_HOST, box) && add_reach(needs, place->buffer, SPLI_USED, box));
}

static bool add_all_reaches(spli_needs *needs)
{
    const spl_plan *plan = needs->plan;
    bool has_room = true;
    for (uint32_t t = 0; has_room && t < plan->program->tasks.count; t++)
        has_room = add_reaches_of_task(needs, t);
    for (const spli_move *move = plan->moves.at; has_room && move < plan->moves.at + plan->moves.count; move++)
        has_room = add_host_end(needs, move, &move->from) && add_host_end(needs, move, &move->to);
    for (size_t e = 0; has_room && e < plan->kept.count; e++) {
        const spli_move *move = &plan->kept.at[e].move;
        has_room = e < needs->resident_count
                       ? add_reach(needs, move->from.buffer, SPLI_USED, needs->entries[e].part.host)
                       : add_host_end(needs, move, &move->from);
    }
    return has_room;
}

static int by_key_and_start(const void *left, const void *right)
{
    const spli_reach *a = left;
    const spli_reach *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

spl_status spli_needs_find_reaches(spli_needs *needs)
{
    if (needs->has_reaches)
        return SPL_OK;
    needs->reaches.count = 0;
    if (!spli_reserve(&needs->reaches, 1) || !add_all_reaches(needs))
        return SPL_NO_MEMORY;
    spli_reach *reaches = needs->reaches.at;
    qsort(reaches, needs->reaches.count, sizeof *reaches, by_key_and_start);
    size_t merged = 0;
    for (size_t r = 0; r < needs->reaches.count; r++) {
        if (merged && reaches[merged - 1].key == reaches[r].key && reaches[merged - 1].end >= reaches[r].start)
            reaches[merged - 1].end = spli_max(reaches[merged - 1].end, reaches[r].end);
        else
            reaches[merged++] = reaches[r];
    }
    needs->reaches.count = merged;
    needs->has_reaches = true;
    return SPL_OK;
}

bool spli_needs_reach(const spli_needs *needs, uint32_t buffer, spli_reach_kind kind, const spli_box *box)
{
    const spli_reach past = {.key = key_of(buffer, kind), .start = spli_box_end(box)};
    size_t low = 0;
    for (size_t high = needs->reaches.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (by_key_and_start(&needs->reaches.at[middle], &past) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && needs->reaches.at[low - 1].key == past.key && needs->reaches.at[low - 1].end > box->offset;
}
