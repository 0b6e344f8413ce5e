#include "plan/spread/flows.h"

#include "base/interval_labels.h"
#include "base/sort.h"
#include "plan/depend/cells.h"
#include "plan/infer/units.h"
#include "plan/tile/frame.h"

enum {
    ALLOWANCE = 1 << 20, /* of cells and of runs, beyond those that each access has free */
    FREE_RUNS = 16,
};

typedef struct {
    const spli_program *program;
    spli_flows *found;
    spli_box *boxes;                  /* for each use */
    SPLI_ARRAY(spli_access) accesses; /* `node` is the task, `range` the use, and `side` the memory */
    spli_cells cells;
    spli_labels labels;
    SPLI_ARRAY(spli_keyed) met; /* the values that the read in hand meets, keyed so that the newest comes first */
    spli_indices latest_flows;  /* for each value, or SPLI_NONE */
    int64_t spare_runs;
} finder;

/* Exact for ranges, and for boxes of equal pitches. Else each is taken to fill its span evenly. */
static int64_t shared_bytes(const spli_box *a, const spli_box *b)
{
    const spli_frame frame = {0, spli_max(a->pitch, b->pitch), spli_max(a->plane_pitch, b->plane_pitch)};
    spli_extents one, other;
    if (spli_extents_in(&frame, a, &one) && spli_extents_in(&frame, b, &other)) {
        int64_t bytes = 1;
        for (int axis = 0; axis < SPLI_AXES; axis++)
            bytes *= spli_max(0, spli_min(one.high[axis], other.high[axis]) - spli_max(one.low[axis], other.low[axis]));
        return bytes;
    }
    const int64_t span = spli_min(spli_box_end(a), spli_box_end(b)) - spli_max(a->offset, b->offset);
    return (int64_t)((double)span * ((double)spli_box_volume(a) / (double)spli_box_span(a)) *
                     ((double)spli_box_volume(b) / (double)spli_box_span(b)));
}

static bool add_value(finder *f, const spli_access *access, bool is_first)
{
    const spli_task *task = &f->program->tasks.at[access->node];
    const uint32_t buffer = f->program->uses.at[access->range].buffer;
    const bool starts_on_host = is_first && f->program->buffers.at[buffer].automatic;
    const spli_value value = {.box = *access->box,
                              .bytes = spli_box_volume(access->box),
                              .writer = is_first ? SPLI_NONE : access->node,
                              .buffer = buffer,
                              .on_host = starts_on_host || spli_use_on_host(task, access->range - task->first_use)};
    return spli_push(&f->found->values, value) && spli_push(&f->latest_flows, SPLI_NONE);
}

/* A task has one flow from a value, however many of its regions meet it. */
static bool add_flow(finder *f, const spli_access *access, uint32_t index, int64_t bytes)
{
    spli_value *value = &f->found->values.at[index];
    uint32_t *latest = &f->latest_flows.at[index];
    if (*latest == SPLI_NONE || f->found->flows.at[*latest].to != access->node) {
        const spli_data_flow flow = {0, value->writer, access->node, index, access->range, access->flags & SPLI_READS};
        if (!spli_push(&f->found->flows, flow))
            return false;
        *latest = (uint32_t)f->found->flows.count - 1;
        value->readers += flow.reads;
    }
    spli_data_flow *flow = &f->found->flows.at[*latest];
    flow->bytes = spli_min(value->bytes, flow->bytes + spli_max(1, bytes));
    value->most_bytes = spli_max(value->most_bytes, flow->bytes);
    return true;
}

/* Cells with no value get the one that is added next. */
static bool meet_values(finder *f, spli_interval interval, bool *meets_none)
{
    for (uint32_t cell = interval.low, end = 0, runs = 0; cell < interval.high; cell = end) {
        if (++runs > FREE_RUNS && f->spare_runs-- <= 0)
            return true;
        const uint32_t value = spli_label_at(&f->labels, cell, &end);
        end = (uint32_t)spli_min(end, interval.high);
        const uint32_t next = (uint32_t)f->found->values.count;
        *meets_none |= value == SPLI_NONE;
        if (value == SPLI_NONE && !spli_labels_relabel(&f->labels, cell, end, next))
            return false;
        if (value < next && !spli_push(&f->met, (spli_keyed){next - value, value}))
            return false;
    }
    return true;
}

/* Newer values hide parts of older ones, so those get only the bytes that are left. */
static bool follow_read(finder *f, const spli_access *access, uint32_t nth)
{
    bool ok = true, meets_none = false;
    f->met.count = 0;
    for (uint32_t i = f->cells.first.at[nth]; ok && i < f->cells.first.at[nth + 1]; i++)
        ok = meet_values(f, f->cells.intervals.at[i], &meets_none);
    ok = ok && (f->met.count < 2 || spli_sort(f->met.at, f->met.count));
    int64_t left = spli_box_volume(access->box);
    for (size_t i = 0; ok && i < f->met.count; i++) {
        const spli_value *value = &f->found->values.at[f->met.at[i].index];
        if (i && f->met.at[i].index == f->met.at[i - 1].index)
            continue;
        const int64_t bytes = spli_min(spli_min(left, value->bytes), shared_bytes(&value->box, access->box));
        left -= bytes;
        ok = add_flow(f, access, f->met.at[i].index, bytes);
    }
    if (!ok || !meets_none)
        return ok;
    const uint32_t first = (uint32_t)f->found->values.count;
    if (!add_value(f, access, true))
        return false;
    f->found->values.at[first].bytes = spli_max(1, left);
    return add_flow(f, access, first, left);
}

static bool overwrite(finder *f, const spli_access *access, uint32_t index)
{
    spli_value *old = &f->found->values.at[index];
    const bool is_of_transfer = old->writer != SPLI_NONE && f->program->tasks.at[old->writer].work == SPLI_NONE;
    old->is_overwritten = true;
    return !is_of_transfer || old->readers || add_flow(f, access, index, shared_bytes(&old->box, access->box));
}

static bool follow_write(finder *f, const spli_access *access, uint32_t nth)
{
    const uint32_t value = (uint32_t)f->found->values.count;
    bool ok = add_value(f, access, false);
    for (uint32_t i = f->cells.first.at[nth]; ok && i < f->cells.first.at[nth + 1]; i++) {
        ok = spli_labels_relabel(&f->labels, f->cells.intervals.at[i].low, f->cells.intervals.at[i].high, value);
        for (size_t r = 0; ok && r < f->labels.replaced.count; r++)
            ok = f->labels.replaced.at[r] >= value || overwrite(f, access, f->labels.replaced.at[r]);
    }
    return ok;
}

static bool follow_memory(finder *f, const uint32_t *list, uint32_t count)
{
    bool ok = spli_find_cells(f->accesses.at, list, count, &f->cells) && spli_labels_reset(&f->labels, f->cells.count);
    f->found->is_by_spans |= f->cells.by_spans;
    for (uint32_t i = 0; ok && i < count; i++) {
        const spli_access *access = &f->accesses.at[list[i]];
        ok = access->flags & SPLI_READS ? follow_read(f, access, i) : follow_write(f, access, i);
    }
    return ok;
}

/* Both sides of an automatic buffer are one memory. */
static bool add_accesses(finder *f, uint32_t t, uint8_t flag)
{
    const spli_program *program = f->program;
    const spli_task *task = &program->tasks.at[t];
    for (uint32_t u = task->first_use; u < task->first_use + task->use_count && !task->empty; u++) {
        const spli_use *use = &program->uses.at[u];
        f->boxes[u] = spli_touched_box(program, t, use);
        if (use->mode == (flag == SPLI_READS ? SPLI_OUT : SPLI_IN) || !spli_box_volume(&f->boxes[u]))
            continue;
        const uint32_t side = spli_final_side_of_use(program, task, u - task->first_use);
        if (!spli_push(&f->accesses, (spli_access){&f->boxes[u], t, side, u, flag}))
            return false;
    }
    return true;
}

static bool follow_memories(finder *f)
{
    const size_t count = f->accesses.count;
    spli_keyed *keys = spli_allocate(count, sizeof *keys);
    uint32_t *list = spli_allocate(count, sizeof *list);
    bool ok = keys && list;
    for (uint32_t a = 0; ok && a < count; a++)
        keys[a] = (spli_keyed){f->accesses.at[a].side, a};
    ok = ok && spli_sort(keys, count);
    for (uint32_t a = 0, first = 0; ok && a < count; a++) {
        list[a] = keys[a].index;
        if (a + 1 < count && keys[a + 1].key == keys[a].key)
            continue;
        ok = follow_memory(f, list + first, a + 1 - first);
        first = a + 1;
    }
    free(keys);
    free(list);
    return ok;
}

static bool add_order(spli_flows *flows, uint32_t from, uint32_t to)
{
    return spli_push(&flows->flows, (spli_data_flow){.from = from, .to = to, .value = SPLI_NONE});
}

static bool add_declared_order(const spli_problem *problem, spli_flows *flows)
{
    const spli_program *program = problem->program;
    uint32_t *ends = spli_allocate_zeroed(problem->queues.count + 1, sizeof *ends); /* 1 + each queue's latest task */
    bool ok = ends != NULL;
    for (uint32_t t = 0; ok && problem->queues.count && t < program->tasks.count; t++) {
        const uint16_t queue = spli_queue_of(problem, t);
        ok = !queue || !ends[queue] || add_order(flows, ends[queue] - 1, t);
        ends[queue] = t + 1;
    }
    for (size_t a = 0; ok && a < program->afters.count; a++)
        ok = add_order(flows, program->afters.at[a].earlier, program->afters.at[a].later);
    free(ends);
    return ok;
}

/* A counting sort. */
static bool sort_by_reader(size_t tasks, spli_flows *flows)
{
    const size_t count = flows->flows.count;
    uint32_t *first = flows->first = spli_allocate_zeroed(tasks + 2, sizeof *first);
    spli_data_flow *sorted = first ? spli_allocate(count, sizeof *sorted) : NULL;
    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        first[flows->flows.at[i].to + 2]++;
    for (size_t t = 0; t < tasks; t++)
        first[t + 2] += first[t + 1];
    for (size_t i = 0; i < count; i++)
        sorted[first[flows->flows.at[i].to + 1]++] = flows->flows.at[i];
    free(flows->flows.at);
    flows->flows.at = sorted;
    flows->flows.capacity = count;
    return true;
}

bool spli_find_flows(const spli_problem *problem, spli_flows *flows)
{
    const spli_program *program = problem->program;
    *flows = (spli_flows){0};
    finder f = {.program = program,
                .found = flows,
                .boxes = spli_allocate(program->uses.count, sizeof *f.boxes),
                .cells.allowance = ALLOWANCE,
                .spare_runs = ALLOWANCE + (int64_t)program->uses.count};
    bool ok = f.boxes != NULL;
    for (uint32_t t = 0; ok && t < program->tasks.count; t++)
        ok = add_accesses(&f, t, SPLI_READS) && add_accesses(&f, t, SPLI_WRITES);
    ok = ok && follow_memories(&f) && add_declared_order(problem, flows) && sort_by_reader(program->tasks.count, flows);
    free(f.boxes);
    spli_clear(&f.accesses);
    spli_cells_free(&f.cells);
    spli_labels_free(&f.labels);
    spli_clear(&f.met);
    spli_clear(&f.latest_flows);
    return ok;
}

void spli_flows_free(spli_flows *flows)
{
    spli_clear(&flows->values);
    spli_clear(&flows->flows);
    free(flows->first);
    flows->first = NULL;
}
