#include "plan/place/events.h"

/* What is in use on one GPU. */
typedef struct {
    int64_t bytes, room, count;
    uint32_t peak_node;
} usage;

typedef struct {
    const spli_tiled *tiled;
    spli_all_events *events;
    uint32_t *seen; /* for each open live range, how many of its accesses have passed */
    usage live[SPLI_MAX_GPUS];
} lister;

static void open_range(lister *l, uint32_t index, uint32_t v)
{
    const spli_live_range *range = &l->tiled->ranges.at[index];
    spli_range_events *events = &l->events->on[range->gpu];
    usage *live = &l->live[range->gpu];
    events->at[events->count++] = (spli_range_event){index, v, true};
    live->count++;
    live->bytes = spli_add_saturated(live->bytes, range->bytes);
    live->room = spli_add_saturated(live->room, spli_range_room(range));
    if (live->bytes > events->peak_bytes) {
        events->peak_bytes = live->bytes;
        live->peak_node = v;
    }
    events->peak_room = spli_max(events->peak_room, live->room);
    events->most_live = spli_max(events->most_live, live->count);
}

static void close_range(lister *l, uint32_t index, uint32_t v)
{
    const spli_live_range *range = &l->tiled->ranges.at[index];
    spli_range_events *events = &l->events->on[range->gpu];
    usage *live = &l->live[range->gpu];
    l->seen[index] = 0;
    events->at[events->count++] = (spli_range_event){index, v, false};
    live->count--;
    live->bytes = spli_max(0, live->bytes - range->bytes);
    live->room = spli_max(0, live->room - spli_range_room(range));
}

static void visit(const spli_problem *problem, lister *l, uint32_t v)
{
    const spli_tiled *tiled = l->tiled;
    const uint32_t first = tiled->first_access.at[v], end = tiled->first_access.at[v + 1];
    for (uint32_t a = first; a < end; a++) {
        const uint32_t range = tiled->accesses.at[a].range;
        if (range != SPLI_NONE && !l->seen[range]++)
            open_range(l, range, v);
    }
    /* Of the nodes at the peak, the last is the one that the memory was gathered for. */
    const spli_node *node = &tiled->dag.nodes.at[v];
    if (spli_computes_on_gpu(node->kind)) {
        const uint32_t gpu = spli_gpu_of(problem, node);
        if (l->live[gpu].bytes == l->events->on[gpu].peak_bytes)
            l->live[gpu].peak_node = v;
    }
    for (uint32_t a = first; a < end; a++) {
        const uint32_t range = tiled->accesses.at[a].range;
        if (range != SPLI_NONE && l->seen[range] == tiled->ranges.at[range].count)
            close_range(l, range, v);
    }
}

static int64_t own_bytes(const spli_tiled *tiled, uint32_t v, uint32_t gpu, uint32_t *marks)
{
    int64_t bytes = 0;
    for (uint32_t a = tiled->first_access.at[v]; a < tiled->first_access.at[v + 1]; a++) {
        const uint32_t range = tiled->accesses.at[a].range;
        if (range != SPLI_NONE && tiled->ranges.at[range].gpu == gpu && !marks[range]++)
            bytes = spli_add_saturated(bytes, tiled->ranges.at[range].bytes);
    }
    return bytes;
}

static spli_shortage find_peak(const spli_problem *problem, const lister *l)
{
    spli_shortage peak = {0};
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++) {
        const int64_t bytes = l->events->on[gpu].peak_bytes;
        const int64_t need_bytes = spli_add_saturated(bytes, spli_budget_lack(problem, gpu));
        if (bytes && need_bytes > peak.need_bytes)
            peak = (spli_shortage){.need_bytes = need_bytes, .gpu = gpu};
    }
    if (peak.need_bytes) {
        const uint32_t v = l->live[peak.gpu].peak_node;
        peak.own_bytes = own_bytes(l->tiled, v, peak.gpu, l->seen);
        peak.task = l->tiled->dag.nodes.at[v].task;
    }
    return peak;
}

static void divide_among_gpus(const spli_problem *problem, const spli_tiled *tiled, spli_all_events *events)
{
    size_t ranges[SPLI_MAX_GPUS] = {0}, before = 0;
    for (size_t r = 0; problem->gpus > 1 && r < tiled->ranges.count; r++)
        ranges[tiled->ranges.at[r].gpu]++;
    for (uint32_t gpu = 0; gpu < problem->gpus; before += ranges[gpu++])
        events->on[gpu] = (spli_range_events){.at = events->at + 2 * before, .gpu = gpu};
}

bool spli_list_events(const spli_problem *problem, const spli_tiled *tiled, const spli_indices *nodes,
                      spli_all_events *events)
{
    events->at = spli_allocate(2 * tiled->ranges.count, sizeof *events->at);
    events->peak = (spli_shortage){0};
    lister l = {.tiled = tiled, .events = events, .seen = spli_allocate_zeroed(tiled->ranges.count, sizeof *l.seen)};
    if (!l.seen || !events->at) {
        free(l.seen);
        return false;
    }
    divide_among_gpus(problem, tiled, events);
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->at[i] < tiled->declared_count)
            visit(problem, &l, nodes->at[i]);
    events->peak = find_peak(problem, &l);
    free(l.seen);
    return true;
}
