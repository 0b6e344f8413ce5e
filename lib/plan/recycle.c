/* Placing while there is room. Parts that are done wait in lists by size, oldest first. A new part takes one over
 * if it follows on the same stream anyway, or starts so much later that a wrong cost would hardly hold it up.
 * Otherwise the arena grows. Costs O(accesses). */
#include "plan/place.h"

enum {
    CLASSES_A_DOUBLING = 4,
    CLASSES = 64 * CLASSES_A_DOUBLING,
    CLASSES_TRIED = 3,
    MOST_EDGES = 64,              /* for one reuse */
    WORTH_A_WAIT = 256 << 10,     /* a smaller part takes memory from another stream only ... */
    COMFORTABLE_ARENA = 64 << 20, /* ... in an arena beyond this */
};

typedef struct {
    int64_t room;
    uint32_t left; /* accesses; then the next part in its list */
} part_state;

/* The steps at one end of a part's life. */
typedef struct {
    spli_period period; /* of the whole life */
    uint32_t count;
    uint16_t lane; /* SPLI_NO_LANE if several */
} part_end;

typedef struct {
    uint32_t oldest, newest;
    part_end oldest_end;
} size_class;

typedef struct {
    const spli_problem *problem;
    spli_draft *draft;
    const spli_schedule *schedule;
    spli_placement *placement;
    part_state *states;
    int64_t top;
    uint64_t occupied[CLASSES / 64];
    size_class classes[CLASSES];
} recycler;

static int class_of(int64_t room)
{
    const int doublings = 63 - __builtin_clzll((uint64_t)room);
    return doublings * CLASSES_A_DOUBLING + (int)(room >> (doublings - 2) & (CLASSES_A_DOUBLING - 1));
}

static int next_occupied(const recycler *r, int from)
{
    for (; from < CLASSES; from = from / 64 * 64 + 64)
        if (r->occupied[from / 64] >> from % 64)
            return from + __builtin_ctzll(r->occupied[from / 64] >> from % 64);
    return CLASSES;
}

static part_end find_end(const recycler *r, uint32_t p, unsigned flag)
{
    const spli_part *part = &r->draft->parts.at[p];
    part_end end = {.period = {INT64_MAX, 0}};
    for (uint32_t i = 0; i < part->count; i++) {
        const spli_access *access = spli_part_access(r->draft, part, i);
        const spli_period time = r->schedule->times[access->node];
        end.period =
            (spli_period){spli_min(end.period.start_ns, time.start_ns), spli_max(end.period.end_ns, time.end_ns)};
        if (access->flags & flag) {
            const uint16_t lane = r->schedule->lanes[access->node];
            end.lane = !end.count++ || lane == end.lane ? lane : SPLI_NO_LANE;
        }
    }
    return end;
}

static bool is_free_for(const recycler *r, const part_end *old, const part_end *new, int64_t room)
{
    if ((uint64_t)old->count * new->count > MOST_EDGES && old->count > 1 && new->count > 1)
        return false;
    if (old->lane == new->lane && old->lane != SPLI_NO_LANE)
        return true;
    const int64_t margin_ns = r->problem->handover_ns + (old->period.end_ns - old->period.start_ns) / 2;
    return (room >= WORTH_A_WAIT || r->top > COMFORTABLE_ARENA) &&
           old->period.end_ns + margin_ns <= new->period.start_ns;
}

static bool order_parts(spli_draft *draft, const spli_part *old, const spli_part *new)
{
    uint32_t few[MOST_EDGES], count = 0;
    for (int turn = 0; turn < 2; turn++) {
        /* One side always has few steps: gather those, then pass the other side once. */
        const spli_part *gathered = turn ? new : old, *passed = turn ? old : new;
        const unsigned gathered_flag = turn ? SPLI_OPENS : SPLI_CLOSES, passed_flag = turn ? SPLI_CLOSES : SPLI_OPENS;
        count = 0;
        for (uint32_t i = 0; i < gathered->count && count <= MOST_EDGES; i++)
            if (spli_part_access(draft, gathered, i)->flags & gathered_flag && count++ < MOST_EDGES)
                few[count - 1] = spli_part_access(draft, gathered, i)->node;
        if (count > MOST_EDGES)
            continue;
        for (uint32_t i = 0; i < passed->count; i++) {
            const spli_access *access = spli_part_access(draft, passed, i);
            for (uint32_t n = 0; access->flags & passed_flag && n < count; n++)
                if (!spli_add_edge(&draft->net.chosen, turn ? access->node : few[n], turn ? few[n] : access->node))
                    return false;
        }
        break;
    }
    return true;
}

static bool open_part(recycler *r, uint32_t p)
{
    const spli_part *part = &r->draft->parts.at[p];
    const int64_t room = spli_part_room(part);
    part_end start = {0};
    int index = class_of(room);
    for (int tried = 0; tried < CLASSES_TRIED && (index = next_occupied(r, index)) < CLASSES; tried++, index++) {
        size_class *class = &r->classes[index];
        const uint32_t old = class->oldest;
        if (r->states[old].room < room)
            continue;
        if (!start.count)
            start = find_end(r, p, SPLI_OPENS);
        if (!class->oldest_end.count)
            class->oldest_end = find_end(r, old, SPLI_CLOSES);
        if (!is_free_for(r, &class->oldest_end, &start, room))
            continue;
        class->oldest = r->states[old].left;
        class->oldest_end.count = 0;
        if (class->oldest == SPLI_NONE)
            r->occupied[index / 64] &= ~((uint64_t)1 << index % 64);
        r->placement->at[p] = r->placement->at[old];
        r->states[p].room = r->states[old].room;
        return order_parts(r->draft, &r->draft->parts.at[old], part);
    }
    r->placement->at[p] = r->top;
    r->states[p].room = room;
    r->top = spli_min(r->top + room, INT64_MAX / 2);
    return true;
}

static void close_part(recycler *r, uint32_t p)
{
    const int index = class_of(r->states[p].room);
    size_class *class = &r->classes[index];
    if (r->occupied[index / 64] >> index % 64 & 1)
        r->states[class->newest].left = p;
    else
        class->oldest = p;
    class->newest = p;
    r->states[p].left = SPLI_NONE;
    r->occupied[index / 64] |= (uint64_t)1 << index % 64;
}

static bool visit(recycler *r, uint32_t v)
{
    const spli_draft *draft = r->draft;
    const spli_access *first = draft->accesses.at + draft->first_access.at[v],
                      *end = draft->accesses.at + draft->first_access.at[v + 1];
    for (const spli_access *access = first; access < end; access++) {
        if (access->part == SPLI_NONE || r->states[access->part].room)
            continue;
        const spli_part *part = &draft->parts.at[access->part];
        r->states[access->part].left = part->count;
        if (!open_part(r, access->part))
            return false;
        r->placement->bytes =
            spli_max(r->placement->bytes, r->placement->at[access->part] + spli_part_lead(part) + part->bytes);
    }
    for (const spli_access *access = first; access < end; access++)
        if (access->part != SPLI_NONE && !--r->states[access->part].left)
            close_part(r, access->part);
    return true;
}

bool spli_place_freely(const spli_problem *problem, spli_draft *draft, const spli_schedule *schedule,
                       spli_placement *placement)
{
    recycler r = {.problem = problem, .draft = draft, .schedule = schedule, .placement = placement};
    r.states = spli_allocate_zeroed(draft->parts.count, sizeof *r.states);
    placement->bytes = 0;
    bool ok = r.states != NULL;
    for (uint32_t i = 0; ok && draft->parts.count && i < schedule->count; i++)
        ok = schedule->order[i] >= draft->declared_count || visit(&r, schedule->order[i]);
    free(r.states);
    return ok;
}
