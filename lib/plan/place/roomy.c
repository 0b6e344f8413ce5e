/* The placers for a budget with room to spare. Giving every live range its own bytes would need far more memory than
 * is ever in use, and reusing bytes at once would make steps wait for each other. So these walk a schedule, and reuse
 * memory only where that costs it no time. Live ranges that have ended wait in lists by size, oldest first. A new one
 * takes over the bytes of one
 * - whose last steps ran on its own stream, which orders them anyway; or
 * - that ended at least half of its own lifetime earlier, so that a wrong cost would hardly hold the new one up.
 * Otherwise the arena grows. Costs O(accesses).
 *
 * Take four tiles of 1 MiB. Each lives for 20 us from its upload to its kernel's end, and one starts every 10 us:
 *
 *     tile     lives      offset
 *      1       0 to 20    0
 *      2      10 to 30    1 MiB
 *      3      20 to 40    2 MiB    tile 1 has only just ended
 *      4      30 to 50    0        tile 1 ended 10 us ago
 *
 * So a pipeline of any length settles on three buffers. Each GPU has its own arena and its own lists. */
#include <stddef.h>
#include <string.h>

#include "plan/place/placer.h"

enum {
    CLASSES_A_DOUBLING = 4,
    CLASSES = 64 * CLASSES_A_DOUBLING,
    FEW = 3,                      /* classes that a live range tries, and live ranges in each */
    MOST_EDGES = 64,              /* for one reuse */
    WORTH_A_WAIT = 256 << 10,     /* a smaller live range takes memory from another stream only ... */
    COMFORTABLE_ARENA = 64 << 20, /* ... in an arena beyond this */
};

/* The steps at one end of a live range's life. */
typedef struct {
    uint16_t count;  /* at most one over MOST_EDGES */
    uint16_t stream; /* SPLI_NO_STREAM if several, or that of a copy engine */
} range_end;

typedef struct {
    int64_t room;
    spli_span life; /* so far */
    union {
        uint32_t accesses_left; /* until it ends */
        uint32_t next_ended;    /* from then on: the next in the list of its size class */
    };
    range_end closers;
} range_state;

typedef struct {
    uint32_t oldest, newest;
} size_class;

typedef struct {
    int64_t top;
    uint64_t occupied[CLASSES / 64];
    size_class classes[CLASSES]; /* only the occupied ones are set */
} arena;

typedef struct {
    const spli_problem *problem;
    const spli_tiled *tiled;
    const spli_schedule *schedule;
    spli_placement *placement;
    range_state *states;
    arena *arenas;
} allocator;

static int class_of(int64_t room)
{
    const int doublings = 63 - __builtin_clzll((uint64_t)room);
    return doublings * CLASSES_A_DOUBLING + (int)(room >> (doublings - 2) & (CLASSES_A_DOUBLING - 1));
}

static int next_occupied(const arena *a, int from)
{
    for (; from < CLASSES; from = from / 64 * 64 + 64)
        if (a->occupied[from / 64] >> from % 64)
            return from + __builtin_ctzll(a->occupied[from / 64] >> from % 64);
    return CLASSES;
}

/* An edge between two copies would keep them from being merged, so their stream does not count. */
static uint16_t ordering_stream(const allocator *r, uint32_t v)
{
    return spli_crosses_link(r->tiled->dag.nodes.at[v].kind) ? SPLI_NO_STREAM : r->schedule->streams[v];
}

static void add_to_end(range_end *end, uint16_t stream)
{
    end->stream = !end->count || stream == end->stream ? stream : SPLI_NO_STREAM;
    end->count = (uint16_t)spli_min(end->count + 1, MOST_EDGES + 1);
}

/* `v` is the first of the steps that open the live range. Sets the start of its life. */
static range_end find_openers(const allocator *r, uint32_t p, uint32_t v)
{
    const spli_live_range *range = &r->tiled->ranges.at[p];
    int64_t *start_ns = &r->states[p].life.start_ns;
    range_end openers = {range->openers == 1, ordering_stream(r, v)};
    *start_ns = r->schedule->times[v].start_ns;
    for (uint32_t i = 0; range->openers > 1 && i < range->count; i++) {
        const spli_access *access = spli_range_access(r->tiled, range, i);
        if (access->flags & SPLI_OPENS) {
            add_to_end(&openers, ordering_stream(r, access->node));
            *start_ns = spli_min(*start_ns, r->schedule->times[access->node].start_ns);
        }
    }
    return openers;
}

static bool is_free_for(const allocator *r, const arena *a, const range_state *old, const range_state *new,
                        range_end openers)
{
    const bool joins_many = old->closers.count > 1 && openers.count > 1;
    if (old->room < new->room || (joins_many && old->closers.count * openers.count > MOST_EDGES))
        return false;
    if (old->closers.stream == openers.stream && openers.stream != SPLI_NO_STREAM)
        return true;
    const int64_t margin_ns = r->problem->handover_ns + (old->life.end_ns - old->life.start_ns) / 2;
    /* A single launch pays for each wait with two driver calls, and soon gives its memory back. */
    const bool is_worth_a_wait = new->room >= WORTH_A_WAIT && !r->problem->is_one_off;
    return (is_worth_a_wait || a->top > COMFORTABLE_ARENA) && old->life.end_ns + margin_ns <= new->life.start_ns;
}

/* Puts into `nodes` the first `most` steps that access the live range with this flag, and gives how many. */
static uint32_t gather(const spli_tiled *tiled, const spli_live_range *range, unsigned flag, uint32_t most,
                       uint32_t *nodes)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < range->count && count < most; i++)
        if (spli_range_access(tiled, range, i)->flags & flag)
            nodes[count++] = spli_range_access(tiled, range, i)->node;
    return count;
}

/* An edge from each step that closes one live range to each that opens the other. */
static bool order_ranges(const allocator *r, const spli_live_range *old, const spli_live_range *new)
{
    const spli_tiled *tiled = r->tiled;
    spli_dag *reuse = &r->placement->reuse;
    if (new->openers > MOST_EDGES) { /* is_free_for() then allows only a single closer */
        uint32_t closer;
        const uint32_t count = gather(tiled, old, SPLI_CLOSES, 1, &closer);
        for (uint32_t i = 0; count && i < new->count; i++) {
            const spli_access *access = spli_range_access(tiled, new, i);
            if (access->flags & SPLI_OPENS && !spli_add_edge(reuse, SPLI_EDGE_ARENA, closer, access->node))
                return false;
        }
        return true;
    }
    uint32_t openers[MOST_EDGES];
    const uint32_t count = gather(tiled, new, SPLI_OPENS, new->openers, openers);
    for (uint32_t i = 0; i < old->count; i++) {
        const spli_access *access = spli_range_access(tiled, old, i);
        for (uint32_t n = 0; access->flags & SPLI_CLOSES && n < count; n++)
            if (!spli_add_edge(reuse, SPLI_EDGE_ARENA, access->node, openers[n]))
                return false;
    }
    return true;
}

/* The oldest of a class may be a little too small for all that come later. It must not stand in their way. */
static void pass_over_smaller(allocator *r, size_class *class, int64_t room)
{
    for (int tried = 0; tried < FEW && class->oldest != class->newest && r->states[class->oldest].room < room;
         tried++) {
        const uint32_t smaller = class->oldest;
        class->oldest = r->states[smaller].next_ended;
        r->states[class->newest].next_ended = smaller;
        r->states[smaller].next_ended = SPLI_NONE;
        class->newest = smaller;
    }
}

/* Unlinks the first of the class's few oldest that is free. One that lived long has a long margin. */
static uint32_t take_free(allocator *r, arena *a, int class_index, const range_state *new, range_end openers)
{
    size_class *class = &a->classes[class_index];
    pass_over_smaller(r, class, new->room);
    uint32_t *link = &class->oldest, before = SPLI_NONE;
    for (int tried = 0; tried < FEW && *link != SPLI_NONE; tried++) {
        const uint32_t old = *link;
        if (is_free_for(r, a, &r->states[old], new, openers)) {
            *link = r->states[old].next_ended;
            class->newest = class->newest == old ? before : class->newest;
            if (class->oldest == SPLI_NONE)
                a->occupied[class_index / 64] &= ~((uint64_t)1 << class_index % 64);
            return old;
        }
        before = old;
        link = &r->states[old].next_ended;
    }
    return SPLI_NONE;
}

static bool open_range(allocator *r, uint32_t p, uint32_t v)
{
    const spli_live_range *range = &r->tiled->ranges.at[p];
    arena *a = &r->arenas[range->gpu];
    range_state *state = &r->states[p];
    *state = (range_state){.room = spli_range_room(range), .accesses_left = range->count};
    const range_end openers = find_openers(r, p, v);
    int class_index = class_of(state->room);
    for (int tried = 0; tried < FEW && (class_index = next_occupied(a, class_index)) < CLASSES;
         tried++, class_index++) {
        const uint32_t old = take_free(r, a, class_index, state, openers);
        if (old == SPLI_NONE)
            continue;
        r->placement->at[p] = r->placement->at[old];
        state->room = r->states[old].room;
        return order_ranges(r, &r->tiled->ranges.at[old], range);
    }
    r->placement->at[p] = a->top;
    a->top = spli_min(a->top + state->room, INT64_MAX / 2);
    return true;
}

static void close_range(allocator *r, uint32_t p)
{
    arena *a = &r->arenas[r->tiled->ranges.at[p].gpu];
    const int class_index = class_of(r->states[p].room);
    size_class *class = &a->classes[class_index];
    if (a->occupied[class_index / 64] >> class_index % 64 & 1)
        r->states[class->newest].next_ended = p;
    else
        class->oldest = p;
    class->newest = p;
    r->states[p].next_ended = SPLI_NONE;
    a->occupied[class_index / 64] |= (uint64_t)1 << class_index % 64;
}

static bool visit(allocator *r, uint32_t v)
{
    const spli_tiled *tiled = r->tiled;
    const spli_access *first = tiled->accesses.at + tiled->first_access.at[v],
                      *end = tiled->accesses.at + tiled->first_access.at[v + 1];
    for (const spli_access *access = first; access < end; access++) {
        if (access->range == SPLI_NONE || r->states[access->range].room)
            continue;
        const spli_live_range *range = &tiled->ranges.at[access->range];
        if (!open_range(r, access->range, v))
            return false;
        int64_t *bytes = &r->placement->bytes[range->gpu];
        *bytes = spli_max(*bytes, r->placement->at[access->range] + spli_range_lead(range) + range->bytes);
        r->placement->fits &= *bytes <= spli_budget_on(r->problem, range->gpu);
    }
    for (const spli_access *access = first; access < end; access++) {
        if (access->range == SPLI_NONE)
            continue;
        range_state *state = &r->states[access->range];
        state->life.end_ns = spli_max(state->life.end_ns, r->schedule->times[v].end_ns);
        if (access->flags & SPLI_CLOSES)
            add_to_end(&state->closers, ordering_stream(r, v));
        if (!--state->accesses_left)
            close_range(r, access->range);
    }
    return true;
}

static bool place(const spli_placer_input *input, spli_placement *placement)
{
    const spli_tiled *tiled = input->tiled;
    const spli_schedule *schedule = &input->ordered->schedule;
    arena arenas[SPLI_MAX_GPUS];
    for (uint32_t gpu = 0; gpu < input->problem->gpus; gpu++)
        memset(&arenas[gpu], 0, offsetof(arena, classes));
    allocator r = {
        .problem = input->problem, .tiled = tiled, .schedule = schedule, .placement = placement, .arenas = arenas};
    r.states = spli_allocate_zeroed(tiled->ranges.count, sizeof *r.states);
    bool ok = r.states != NULL;
    placement->fits = true;
    for (uint32_t i = 0; ok && tiled->ranges.count && i < schedule->count && placement->fits; i++)
        if (schedule->order[i] < tiled->declared_count)
            ok = visit(&r, schedule->order[i]);
    free(r.states);
    placement->order_name = spli_ordering_name(&input->ordered->ordering);
    return ok;
}

static bool always(const spli_placings *so_far)
{
    (void)so_far;
    return true;
}

/* The declared order may hold less memory than the best, or come out ahead once copies are merged or staged. */
static bool declared_is_worth_trying(const spli_placings *so_far)
{
    return so_far->is_reordered && (!so_far->best_fits || so_far->is_rewritten);
}

const spli_placer spli_roomy = {.name = "roomy", .from_best_order = true, .is_worth_trying = always, .place = place};
const spli_placer spli_roomy_declared = {
    .name = "roomy as declared", .is_worth_trying = declared_is_worth_trying, .place = place};
