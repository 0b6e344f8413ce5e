/* Host and device addresses lie in one address space, as they do under CUDA's unified addressing, so one sweep
 * over both also finds managed memory that is one buffer's host side and another's device side. */
#include "graph/sharing.h"

#include "base/error.h"
#include "graph/sides.h"

typedef struct {
    uintptr_t start, end;
    uint32_t side;
    bool written;
} span;

typedef SPLI_ARRAY(span) spans;

typedef struct {
    const spli_program *program;
    void *const *of_sides; /* NULL: as declared */
} addresses;

/* The span that reaches furthest, and the furthest of any other side. */
typedef struct {
    span first, second;
} furthest;

static uintptr_t address_of(const addresses *all, uint32_t side)
{
    return (uintptr_t)(all->of_sides ? all->of_sides[side] : spli_declared_address(all->program, side));
}

static int by_start(const void *left, const void *right)
{
    const span *a = left;
    const span *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->side > b->side) - (a->side < b->side);
}

static bool are_ascending_and_apart(const spans *list)
{
    for (size_t i = 1; i < list->count; i++)
        if (list->at[i].start < list->at[i - 1].end)
            return false;
    return true;
}

static bool add_sides(const addresses *all, spans *list)
{
    for (uint32_t side = 0; side < spli_side_count(all->program); side++) {
        const uintptr_t start = address_of(all, side);
        const uintptr_t bytes = (uintptr_t)all->program->buffers.at[spli_side_buffer(side)].bytes;
        if (start && bytes && !spli_push(list, (span){start, start + bytes, side, false}))
            return false;
    }
    return true;
}

static bool add_writes(const addresses *all, spans *list)
{
    const spli_program *program = all->program;
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        const spli_work *work = spli_work_of(program, t);
        const int64_t items = work ? work->items : -1;
        for (uint32_t u = 0; u < task->use_count && !task->empty; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            const uint32_t side = spli_final_side_of_use(program, task, u);
            const uintptr_t base = address_of(all, side);
            const spli_box box = spli_use_tile(use, 0, items);
            const span write = {base + (uintptr_t)box.offset, base + (uintptr_t)spli_box_end(&box), side, true};
            if (base && use->mode != SPLI_IN && write.start < write.end && !spli_push(list, write))
                return false;
        }
    }
    return true;
}

static void extend(furthest *reach, const span *next)
{
    if (next->end > reach->first.end) {
        if (next->side != reach->first.side)
            reach->second = reach->first;
        reach->first = *next;
    } else if (next->side != reach->first.side && next->end > reach->second.end) {
        reach->second = *next;
    }
}

static spl_status refuse(const spli_program *program, uint32_t written, uint32_t other)
{
    return spli_fail(SPL_INVALID,
                     "the %s side of %s is written, and shares memory with the %s side of %s; "
                     "declare that memory as one buffer, and use spl_range() or spl_rect() for its parts",
                     spli_side_name(written), spli_buffer_label(program, spli_side_buffer(written)).text,
                     spli_side_name(other), spli_buffer_label(program, spli_side_buffer(other)).text);
}

static spl_status sweep(const spli_program *program, const spans *list)
{
    furthest reach[2] = {0}; /* of whole sides, and of writes */
    for (size_t i = 0; i < list->count; i++) {
        const span *next = &list->at[i];
        const furthest *rivals = &reach[!next->written];
        const span *rival = rivals->first.side == next->side ? &rivals->second : &rivals->first;
        if (rival->end > next->start)
            return next->written ? refuse(program, next->side, rival->side) : refuse(program, rival->side, next->side);
        extend(&reach[next->written], next);
    }
    return SPL_OK;
}

/* Two buffers of one handle start at one address, so in a sorted list only sides that start there lie between them. */
static spl_status check_handles(const spli_program *program, const spans *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const uint32_t buffer = spli_side_buffer(list->at[i].side);
        const spl_data *data = program->buffers.at[buffer].data;
        for (size_t j = i + 1; data && j < list->count && list->at[j].start == list->at[i].start; j++) {
            const uint32_t other = spli_side_buffer(list->at[j].side);
            if (program->buffers.at[other].data == data)
                return spli_fail(SPL_INVALID,
                                 "%s and %s have the same .data; declare it once, and use that region twice",
                                 spli_buffer_label(program, buffer).text, spli_buffer_label(program, other).text);
        }
    }
    return SPL_OK;
}

static spl_status check(const addresses *all, spans *list)
{
    if (!add_sides(all, list))
        return SPL_NO_MEMORY;
    if (list->count < 2 || are_ascending_and_apart(list))
        return SPL_OK;
    qsort(list->at, list->count, sizeof *list->at, by_start);
    if (are_ascending_and_apart(list))
        return SPL_OK;
    const spl_status status = check_handles(all->program, list);
    if (status != SPL_OK)
        return status;
    if (!add_writes(all, list))
        return SPL_NO_MEMORY;
    qsort(list->at, list->count, sizeof *list->at, by_start);
    return sweep(all->program, list);
}

spl_status spli_check_sharing(const spli_program *program, void *const *of_sides)
{
    spans list = {0};
    const spl_status status = check(&(addresses){program, of_sides}, &list);
    spli_clear(&list);
    return status;
}
