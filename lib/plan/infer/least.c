#include "plan/infer/least.h"

#include "plan/infer/resident.h"

typedef struct {
    uint32_t last_reader;
    bool is_unclear; /* some task uses it in part, or in tiles, or from the host */
    bool is_held;    /* in the walk that looks for the fullest task */
    /* Of its value just after that task: */
    bool is_used_before, is_read_after;
    /* In the walks from that task. Its value is no longer that one; and it leads to, or follows from, that task. */
    bool is_other, is_linked;
} unit_facts;

typedef struct {
    const spli_program *program;
    const spli_units *units;
    unit_facts *facts;
} survey;

/* NULL unless the use tells who must follow whom. */
static unit_facts *facts_of(const survey *s, uint32_t use)
{
    const uint32_t unit = s->units->unit_of[use];
    return unit == SPLI_NONE || s->facts[unit].is_unclear ? NULL : &s->facts[unit];
}

static void note_use(const survey *s, uint32_t task, uint32_t index)
{
    const spli_use *use = &s->program->uses.at[index];
    const spli_work *work = spli_work_of(s->program, task);
    const uint32_t unit = s->units->unit_of[index];
    if (unit == SPLI_NONE) { /* a buffer's units are marked all at once, so its last one tells */
        const uint32_t first = spli_first_unit_of(s->units, use->buffer),
                       end = spli_first_unit_of(s->units, use->buffer + 1);
        for (uint32_t u = first; u < end && s->facts[end - 1].last_reader != SPLI_NONE; u++)
            s->facts[u] = (unit_facts){.last_reader = SPLI_NONE, .is_unclear = true};
        return;
    }
    unit_facts *facts = &s->facts[unit];
    facts->is_unclear |=
        !work || work->items >= 0 || use->mode == SPLI_ACCUM || spli_box_volume(&use->box) != s->units->at[unit].bytes;
    if (!facts->is_unclear && use->mode != SPLI_OUT)
        facts->last_reader = task;
}

/* Kept data is left out, since its bound already counts on the whole budget. */
static int64_t counted_bytes(const survey *s, const unit_facts *facts)
{
    const spli_unit *unit = &s->units->at[facts - s->facts];
    const spli_buffer *buffer = &s->program->buffers.at[unit->buffer];
    return buffer->automatic && !buffer->kept ? unit->bytes : 0;
}

static uint32_t fullest_task(const survey *s)
{
    int64_t held_bytes = 0, most_bytes = 0;
    uint32_t fullest = 0;
    for (uint32_t t = 0; t < s->program->tasks.count; t++) {
        const spli_task *task = &s->program->tasks.at[t];
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++) {
            unit_facts *facts = facts_of(s, u);
            if (!facts || facts->is_held == (t < facts->last_reader))
                continue;
            facts->is_held = !facts->is_held;
            held_bytes = facts->is_held ? spli_add_saturated(held_bytes, counted_bytes(s, facts))
                                        : spli_max(0, held_bytes - counted_bytes(s, facts));
        }
        fullest = held_bytes > most_bytes ? t : fullest;
        most_bytes = spli_max(most_bytes, held_bytes);
    }
    return fullest;
}

/* Whether the task has a linked unit in any mode but this one. */
static bool has_link(const survey *s, const spli_task *task, spli_mode left_out)
{
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++)
        if (facts_of(s, u) && facts_of(s, u)->is_linked && s->program->uses.at[u].mode != left_out)
            return true;
    return false;
}

static void note_writes(const survey *s, const spli_task *task, bool is_linked, bool is_other)
{
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++)
        if (facts_of(s, u) && s->program->uses.at[u].mode != SPLI_IN) {
            facts_of(s, u)->is_linked = is_linked;
            facts_of(s, u)->is_other = is_other;
        }
}

static void follow_ancestors(const survey *s, uint32_t middle)
{
    for (uint32_t t = middle + 1; t-- > 0;) {
        const spli_task *task = &s->program->tasks.at[t];
        const uint32_t end = task->first_use + task->use_count;
        const bool is_ancestor = t == middle || has_link(s, task, SPLI_IN);
        for (uint32_t u = task->first_use; is_ancestor && u < end; u++)
            if (facts_of(s, u))
                facts_of(s, u)->is_used_before |= !facts_of(s, u)->is_other;
        note_writes(s, task, false, true);
        for (uint32_t u = task->first_use; is_ancestor && u < end; u++)
            if (facts_of(s, u) && s->program->uses.at[u].mode != SPLI_OUT)
                facts_of(s, u)->is_linked = true;
    }
}

static void follow_descendants(const survey *s, uint32_t middle)
{
    for (size_t unit = 0; unit < s->units->count; unit++)
        s->facts[unit].is_linked = s->facts[unit].is_other = false;
    note_writes(s, &s->program->tasks.at[middle], true, false);
    for (uint32_t t = middle + 1; t < s->program->tasks.count; t++) {
        const spli_task *task = &s->program->tasks.at[t];
        const bool is_descendant = has_link(s, task, SPLI_OUT);
        for (uint32_t u = task->first_use; is_descendant && u < task->first_use + task->use_count; u++)
            if (facts_of(s, u) && s->program->uses.at[u].mode != SPLI_OUT)
                facts_of(s, u)->is_read_after |= !facts_of(s, u)->is_other;
        note_writes(s, task, is_descendant, true);
    }
}

/* Of the values that must last: all of them for SPLI_UP, and those of scratch for SPLI_DOWN. */
static void count_lasting(const survey *s, int64_t *bytes)
{
    for (uint32_t t = 0; t < s->program->tasks.count; t++) {
        const spli_task *task = &s->program->tasks.at[t];
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count && !task->empty; u++)
            note_use(s, t, u);
    }
    const uint32_t middle = fullest_task(s);
    follow_ancestors(s, middle);
    follow_descendants(s, middle);
    for (size_t unit = 0; unit < s->units->count; unit++) {
        const unit_facts *facts = &s->facts[unit];
        const int64_t own_bytes = facts->is_used_before && facts->is_read_after ? counted_bytes(s, facts) : 0;
        bytes[SPLI_UP] = spli_add_saturated(bytes[SPLI_UP], own_bytes);
        if (!spli_lives_on_host(&s->program->buffers.at[s->units->at[unit].buffer]))
            bytes[SPLI_DOWN] = spli_add_saturated(bytes[SPLI_DOWN], own_bytes);
    }
}

static void add_declared_copies(const spli_program *program, int64_t *least_bytes)
{
    for (size_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->empty || !spli_crosses_link(spli_step_kind_of(task)))
            continue;
        int64_t *bytes = &least_bytes[spli_direction_of(spli_step_kind_of(task))];
        *bytes = spli_add_saturated(*bytes, spli_box_volume(&program->uses.at[task->first_use].box));
    }
}

bool spli_count_least_bytes(const spli_problem *problem, const spli_units *units, const spli_exact_bytes *exact,
                            int64_t *least_bytes)
{
    int64_t lasting_bytes[SPLI_DIRECTIONS] = {0};
    if (units->count && spli_planned_bytes(problem->program) > problem->budget_bytes) {
        const survey s = {problem->program, units, spli_allocate_zeroed(units->count, sizeof *s.facts)};
        if (!s.facts)
            return false;
        count_lasting(&s, lasting_bytes);
        free(s.facts);
    }
    for (int way = 0; way < SPLI_DIRECTIONS; way++) {
        const int64_t kept_bytes = spli_max(0, exact->kept[way] - spli_shared_budget(problem));
        const int64_t reloaded_bytes = spli_max(0, lasting_bytes[way] - problem->budget_bytes);
        least_bytes[way] = spli_add_saturated(exact->others[way], spli_add_saturated(kept_bytes, reloaded_bytes));
    }
    add_declared_copies(problem->program, least_bytes);
    return true;
}
