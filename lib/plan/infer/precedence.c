#include "plan/infer/precedence.h"

#include <string.h>

#include "base/heap.h"

/* In a list of tasks. */
typedef struct {
    uint32_t task, next;
} entry;

/* Of a unit, or of a whole buffer. */
typedef struct {
    uint32_t writer, readers; /* the last; and the list of those since */
} history;

typedef struct {
    const spli_program *program;
    SPLI_ARRAY(entry) entries;
    uint32_t *followers; /* for each task, a list */
    uint32_t *awaited;   /* for each task: in how many lists of followers it stands */
} precedence;

static inline bool prepend(precedence *p, uint32_t *list, uint32_t task)
{
    if (p->entries.count == SPLI_NONE || !spli_push(&p->entries, (entry){task, *list}))
        return false;
    *list = (uint32_t)p->entries.count - 1;
    return true;
}

static inline bool add_edge(precedence *p, uint32_t earlier, uint32_t later)
{
    if (earlier == SPLI_NONE || earlier == later)
        return true;
    p->awaited[later]++;
    return prepend(p, &p->followers[earlier], later);
}

static bool follow_use(precedence *p, history *past, uint32_t task, bool writes)
{
    if (!add_edge(p, past->writer, task))
        return false;
    if (!writes)
        return prepend(p, &past->readers, task);
    for (uint32_t r = past->readers; r < p->entries.count; r = p->entries.at[r].next)
        if (!add_edge(p, p->entries.at[r].task, task))
            return false;
    *past = (history){task, SPLI_NONE};
    return true;
}

/* Units of several GPUs that are the same bytes have the first one's history. SPLI_NONE if they overlap otherwise. */
static uint32_t history_of(const spli_units *units, uint32_t unit)
{
    return units->any_is_shared && unit != SPLI_NONE && units->at[unit].shares_writes ? units->at[unit].first_twin
                                                                                      : unit;
}

static bool add_hazards(precedence *p, const spli_units *units)
{
    const spli_program *program = p->program;
    const size_t buffers = program->buffers.count;
    bool *is_whole = spli_allocate_zeroed(buffers, sizeof *is_whole);
    history *histories = spli_allocate(buffers + units->count, sizeof *histories);
    bool ok = is_whole && histories;
    if (ok)
        memset(histories, 0xff, (buffers + units->count) * sizeof *histories);
    for (uint32_t t = 0; ok && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count && !task->empty; u++)
            is_whole[program->uses.at[u].buffer] |= history_of(units, units->unit_of[u]) == SPLI_NONE;
    }
    for (uint32_t t = 0; ok && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        for (uint32_t u = task->first_use; ok && u < task->first_use + task->use_count && !task->empty; u++) {
            const spli_use *use = &program->uses.at[u];
            history *past =
                &histories[is_whole[use->buffer] ? use->buffer : buffers + history_of(units, units->unit_of[u])];
            ok = follow_use(p, past, t, use->mode != SPLI_IN);
        }
    }
    free(is_whole);
    free(histories);
    return ok;
}

/* All tasks that are in any queue keep their order. */
static bool add_declared_edges(precedence *p)
{
    const spli_program *program = p->program;
    for (size_t a = 0; a < program->afters.count; a++)
        if (!add_edge(p, program->afters.at[a].earlier, program->afters.at[a].later))
            return false;
    for (uint32_t t = 0, last = SPLI_NONE; t < program->tasks.count; t++) {
        const spli_work *work = spli_work_of(program, t);
        if (!work || !work->queue)
            continue;
        if (!add_edge(p, last, t))
            return false;
        last = t;
    }
    return true;
}

static void list_tasks(precedence *p, const uint32_t *ranks, spli_keyed *ready, uint32_t *order)
{
    uint32_t ready_count = 0;
    for (uint32_t t = 0; t < p->program->tasks.count; t++)
        if (!p->awaited[t])
            spli_heap_push(ready, &ready_count, (spli_keyed){ranks[t], t});
    while (ready_count) {
        const uint32_t task = *order++ = spli_heap_pop(ready, &ready_count).index;
        for (uint32_t f = p->followers[task]; f < p->entries.count; f = p->entries.at[f].next) {
            const uint32_t later = p->entries.at[f].task;
            if (!--p->awaited[later])
                spli_heap_push(ready, &ready_count, (spli_keyed){ranks[later], later});
        }
    }
}

bool spli_order_by_rank(const spli_program *program, const spli_units *units, const uint32_t *ranks, uint32_t *order)
{
    const size_t tasks = program->tasks.count;
    precedence p = {.program = program,
                    .followers = spli_allocate(tasks, sizeof(uint32_t)),
                    .awaited = spli_allocate_zeroed(tasks, sizeof(uint32_t))};
    spli_keyed *ready = spli_allocate(tasks, sizeof *ready);
    bool ok = p.followers && p.awaited && ready && spli_reserve(&p.entries, 1);
    if (ok)
        memset(p.followers, 0xff, tasks * sizeof *p.followers);
    ok = ok && add_hazards(&p, units) && add_declared_edges(&p);
    if (ok)
        list_tasks(&p, ranks, ready, order);
    free(ready);
    free(p.followers);
    free(p.awaited);
    spli_clear(&p.entries);
    return ok;
}
