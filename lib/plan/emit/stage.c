#include "plan/emit/stage.h"

#include <math.h>

#include "base/error.h"
#include "plan/model/costs.h"
#include "plan/model/moves.h"

enum {
    LARGEST_CHUNK = 2 << 20,
    SMALLEST_CHUNK = 256 << 10,
    CHUNK_PRICE_BYTES = 16 << 10, /* a thread stages so many while a chunk is handed on */
    LAPS = 4,
    CHUNKS_IN_RING = 4, /* for each thread: with fewer, a thread that wakes late leaves the link idle */
    VECTOR_BYTES = 16,
};

typedef struct {
    int64_t end;   /* counted over all laps of the ring */
    int64_t start; /* likewise */
    uint32_t last_user;
} slot;

typedef struct {
    int64_t base, bytes, chunk_bytes;
    int64_t total_bytes, moves;
    int64_t next; /* over all laps */
    SPLI_ARRAY(slot) slots;
    size_t oldest;
} ring;

typedef struct {
    const spli_problem *problem;
    spli_dag *dag;
    spl_plan *plan;
    spli_indices list;
    ring rings[SPLI_MAX_GPUS][SPLI_DIRECTIONS];
    SPLI_ARRAY(spli_move) chunk; /* the moves gathered for the next chunk */
    SPLI_ARRAY(int64_t) offsets; /* theirs in it */
    int64_t chunk_end;
    spli_node copy; /* the node that is being staged */
} stager;

static ring *ring_of(stager *s, const spli_node *copy)
{
    return &s->rings[spli_gpu_of(s->problem, copy)][copy->direction];
}

/* Gives the chunk its place, and makes `first_user` wait for the chunks that were there. */
static bool take_slot(stager *s, ring *r, uint32_t first_user, uint32_t last_user, int64_t *at)
{
    const int64_t bytes = spli_round_up(s->chunk_end, VECTOR_BYTES);
    /* A slot also owns the gap before it, so that whoever takes that gap next follows its earlier users. */
    const int64_t start = r->slots.count ? r->slots.at[r->slots.count - 1].end : 0;
    if (r->next % r->bytes + bytes > r->bytes)
        r->next = spli_round_up(r->next, r->bytes);
    const slot taken = {r->next + bytes, start, last_user};
    *at = r->base + r->next % r->bytes;
    r->next = spli_round_up(taken.end, bytes >= SMALLEST_CHUNK ? SPLI_ALIGNMENT : VECTOR_BYTES);
    spli_memory *pool = &s->plan->memories.at[SPLI_IN_STAGING];
    pool->bytes = spli_max(pool->bytes, *at + bytes);
    for (size_t i = r->oldest; i < r->slots.count && r->slots.at[i].start + r->bytes < taken.end; i++) {
        if (!spli_add_edge(s->dag, SPLI_EDGE_RING, r->slots.at[i].last_user, first_user))
            return false;
        r->oldest += r->slots.at[i].end + r->bytes <= taken.end;
    }
    return spli_push(&r->slots, taken);
}

/* Adds the two nodes of the chunk that has been gathered, in the order in which they run. */
static bool flush_chunk(stager *s)
{
    const uint32_t count = (uint32_t)s->chunk.count, first = (uint32_t)s->dag->nodes.count, second = first + 1;
    const bool up = s->copy.direction == SPLI_UP;
    int64_t at, bytes = 0;
    if (!count)
        return true;
    if (!take_slot(s, ring_of(s, &s->copy), first, second, &at) || !spli_reserve(&s->plan->moves, 2 * (size_t)count))
        return false;
    spli_node link = s->copy, host = s->copy;
    host.task = link.task = s->chunk.at[0].task;
    host.count = link.count = count;
    host.first = (uint32_t)s->plan->moves.count;
    link.first = host.first + count;
    s->plan->moves.count += 2 * (size_t)count;
    spli_move *moves = s->plan->moves.at;
    for (uint32_t i = 0; i < count; i++) {
        spli_split_move(s->chunk.at[i], up, at + s->offsets.at[i], &moves[host.first + i], &moves[link.first + i]);
        bytes += spli_move_volume(&s->chunk.at[i]);
    }
    spli_choose_method(s->problem, &link, &moves[link.first], 0);
    spli_price_staging(s->problem, &host, bytes);
    s->chunk.count = s->offsets.count = 0;
    s->chunk_end = 0;
    if (!spli_push(&s->dag->nodes, up ? host : link) || !spli_push(&s->dag->nodes, up ? link : host))
        return false;
    if (!spli_push(&s->list, first) || !spli_push(&s->list, second))
        return false;
    return spli_add_edge(s->dag, SPLI_EDGE_CHUNK, first, second);
}

/* A piece of a merged copy lies in its chunk as aligned as on the device, which a gathering kernel needs. */
static bool add_piece(stager *s, spli_move piece)
{
    const int64_t device_at = (s->copy.direction == SPLI_UP ? piece.to : piece.from).at;
    const int64_t bytes = spli_move_volume(&piece);
    int64_t offset = s->chunk_end + ((device_at - s->chunk_end) & (VECTOR_BYTES - 1));
    if (s->copy.count == 1 || offset + bytes > ring_of(s, &s->copy)->chunk_bytes + VECTOR_BYTES) {
        if (!flush_chunk(s))
            return false;
        offset = device_at % VECTOR_BYTES;
    }
    s->chunk_end = offset + bytes;
    return spli_push(&s->chunk, piece) && spli_push(&s->offsets, offset);
}

/* As few equal shares of `extent` as keep each within `most`. */
static int64_t share_of(int64_t extent, int64_t most)
{
    return spli_divide_up(extent, spli_divide_up(extent, spli_max(most, 1)));
}

static spli_move first_piece(spli_move move, int64_t most_bytes)
{
    move.planes = share_of(move.planes, most_bytes / (move.bytes * move.rows));
    move.rows = share_of(move.rows, most_bytes / move.bytes);
    move.bytes =
        spli_min(spli_round_up(share_of(move.bytes, most_bytes), SPLI_ALIGNMENT), spli_min(most_bytes, move.bytes));
    return move;
}

static bool add_pieces(stager *s, const spli_move move)
{
    const spli_move first = first_piece(move, ring_of(s, &s->copy)->chunk_bytes);
    const int64_t bytes = first.bytes, rows = first.rows, planes = first.planes;
    for (int64_t z = 0; z < move.planes; z += planes)
        for (int64_t y = 0; y < move.rows; y += rows)
            for (int64_t x = 0; x < move.bytes; x += bytes) {
                spli_move piece = move;
                piece.from.at += z * move.from.plane_pitch + y * move.from.pitch + x;
                piece.to.at += z * move.to.plane_pitch + y * move.to.pitch + x;
                piece.bytes = spli_min(bytes, move.bytes - x);
                piece.rows = spli_min(rows, move.rows - y);
                piece.planes = spli_min(planes, move.planes - z);
                spli_fuse_move_rows(&piece);
                if (!add_piece(s, piece))
                    return false;
            }
    return true;
}

/* One node for every second one from `first` up to `end`. */
static bool add_gate(spli_dag *dag, uint32_t first, uint32_t end, spli_join_role role, uint32_t *gate)
{
    spli_join_builder join = spli_join_of(dag, SPLI_EDGE_CHUNK, role);
    for (uint32_t v = first; v < end; v += 2)
        if (!spli_join_add(&join, v))
            return false;
    *gate = join.node;
    return true;
}

static bool stage_node(stager *s, uint32_t v, spli_gates *gates)
{
    const uint32_t first = (uint32_t)s->dag->nodes.count;
    s->copy = s->dag->nodes.at[v];
    s->dag->nodes.at[v] = spli_join_node();
    for (uint32_t i = 0; i < s->copy.count; i++)
        if (!add_pieces(s, s->plan->moves.at[s->copy.first + i]))
            return false;
    if (!flush_chunk(s))
        return false;
    const uint32_t end = (uint32_t)s->dag->nodes.count;
    const bool up = s->copy.direction == SPLI_UP;
    const uint32_t first_at[SPLI_LINK_ENDS] = {
        [SPLI_HOST_END] = up ? first : first + 1, [SPLI_DEVICE_END] = up ? first + 1 : first};
    for (int at = 0; at < SPLI_LINK_ENDS; at++)
        if (!add_gate(s->dag, first_at[at], end, SPLI_ENTRY, &gates->entry[at]) ||
            !add_gate(s->dag, first_at[at], end, SPLI_EXIT, &gates->exit[at]))
            return false;
    return true;
}

static int64_t rings_for(const spli_staged_bytes *staged, int direction)
{
    return spli_max(1, __builtin_popcount(staged->gpus[direction]));
}

static int64_t pool_for_a_ring(const spl_machine *machine, const spli_staged_bytes *staged, int direction)
{
    const int64_t ways = staged->of[SPLI_UP] && staged->of[SPLI_DOWN] ? 2 : 1;
    const int64_t bytes = spli_ordinary_staging_bytes(machine->staging_bytes) / ways / rings_for(staged, direction);
    return bytes / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
}

/* The rings of one direction share the threads. */
static int64_t threads_for_a_ring(const spl_machine *machine, const spli_staged_bytes *staged, int direction)
{
    return spli_divide_up(machine->staging_threads, rings_for(staged, direction));
}

/* The link waits for the first chunk, and each chunk has its price. The sum is least at the geometric mean: 512 KiB for
 * a total of 16 MiB, and 1 MiB for 64. */
static int64_t chunk_bytes_for(const spl_machine *machine, const spli_staged_bytes *staged, int direction)
{
    const int64_t pool = pool_for_a_ring(machine, staged, direction);
    const double best = fmin(sqrt((double)staged->of[direction] * CHUNK_PRICE_BYTES), LARGEST_CHUNK);
    const int64_t wanted = spli_round_up(spli_max((int64_t)best, SMALLEST_CHUNK), SPLI_ALIGNMENT);
    /* A ring should hold a chunk for each thread, one on the link and one to spare. */
    const int64_t most = pool / (threads_for_a_ring(machine, staged, direction) + 2) / SPLI_ALIGNMENT * SPLI_ALIGNMENT;
    const int64_t least = pool / 4 < SPLI_ALIGNMENT ? VECTOR_BYTES : SPLI_ALIGNMENT;
    return spli_min(wanted, spli_max(most, least));
}

static void add_staged(spli_staged_bytes *staged, uint32_t gpu, spli_direction direction, int64_t bytes)
{
    staged->of[direction] = spli_add_saturated(staged->of[direction], bytes);
    staged->gpus[direction] |= (uint8_t)(1U << gpu);
}

static spli_staged_bytes count_staged_bytes(stager *s)
{
    spli_staged_bytes staged = {0};
    for (size_t v = 0; v < s->dag->nodes.count; v++) {
        const spli_node *node = &s->dag->nodes.at[v];
        for (uint32_t i = 0; spli_is_staged(s->problem, node) && i < node->count; i++) {
            const int64_t bytes = spli_move_volume(&s->plan->moves.at[node->first + i]);
            ring *r = ring_of(s, node);
            r->total_bytes = spli_add_saturated(r->total_bytes, bytes);
            r->moves++;
            add_staged(&staged, spli_gpu_of(s->problem, node), node->direction, bytes);
        }
    }
    return staged;
}

static void size_ring(const spl_machine *machine, const spli_staged_bytes *staged, int direction, ring *r)
{
    const int64_t pool = pool_for_a_ring(machine, staged, direction);
    const int64_t threads = threads_for_a_ring(machine, staged, direction);
    r->chunk_bytes = chunk_bytes_for(machine, staged, direction);
    /* All the threads may serve one ring, while the other GPUs have nothing to copy. */
    const int64_t busy = machine->staging_threads * CHUNKS_IN_RING * (r->chunk_bytes + SPLI_ALIGNMENT);
    /* Pinning a byte takes longer than staging it, so a large transfer goes round its ring a few times. */
    const int64_t thrifty = spli_max((threads + 2) * (LARGEST_CHUNK + SPLI_ALIGNMENT),
                                     spli_round_up(r->total_bytes / LAPS, SPLI_ALIGNMENT));
    const int64_t one_lap = 2 * spli_min(r->total_bytes, pool) + r->moves * 2 * VECTOR_BYTES;
    r->bytes = spli_min(spli_min(pool, thrifty), spli_min(busy, spli_round_up(one_lap, SPLI_ALIGNMENT)));
}

/* Gives about how many steps staging adds. */
static int64_t size_rings(stager *s, const spli_staged_bytes *staged)
{
    int64_t steps = 0, base = 0;
    for (int way = 0; way < SPLI_DIRECTIONS; way++)
        for (uint32_t gpu = 0; gpu < s->problem->gpus; gpu++) {
            ring *r = &s->rings[gpu][way];
            size_ring(s->problem->machine, staged, way, r);
            r->base = base;
            base += r->bytes;
            steps = spli_add_saturated(steps, r->total_bytes / r->chunk_bytes * 2);
        }
    return steps;
}

spli_staged_bytes spli_declared_staging(const spli_problem *problem)
{
    const spli_program *program = problem->program;
    spli_staged_bytes staged = {0};
    for (uint32_t t = 0; problem->has_pageable && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        const uint8_t kind = spli_step_kind_of(task);
        if (task->empty || !spli_crosses_link(kind) || spli_host_kind_of(problem, t) != SPLI_HOST_PAGEABLE)
            continue;
        add_staged(&staged, task->gpu, spli_direction_of(kind),
                   spli_box_volume(&program->uses.at[task->first_use].box));
    }
    return staged;
}

int64_t spli_count_chunks(const spli_problem *problem)
{
    const spli_staged_bytes staged = spli_declared_staging(problem);
    int64_t chunks = 0;
    for (int way = 0; way < SPLI_DIRECTIONS; way++)
        chunks += staged.of[way] / chunk_bytes_for(problem->machine, &staged, way);
    return chunks;
}

spli_move spli_first_chunk(const spl_machine *machine, const spli_staged_bytes *staged, uint8_t direction,
                           const spli_move *move, int64_t *chunks)
{
    spli_move first = first_piece(*move, chunk_bytes_for(machine, staged, direction));
    *chunks = spli_divide_up(move->bytes, first.bytes) * spli_divide_up(move->rows, first.rows) *
              spli_divide_up(move->planes, first.planes);
    spli_fuse_move_rows(&first);
    return first;
}

static void redirect(spli_edges *edges, const spli_gates *gates, spli_link_end end)
{
    for (size_t e = 0; e < edges->count; e++)
        edges->at[e] = (spli_edge){gates[edges->at[e].from].exit[end], gates[edges->at[e].to].entry[end]};
}

/* spl_after() is about the whole of a copy: its edges leave where the bytes arrive, and enter where they set out. */
static void redirect_declared(spli_edges *edges, const spli_gates *gates)
{
    for (size_t e = 0; e < edges->count; e++) {
        const spli_gates *from = &gates[edges->at[e].from], *to = &gates[edges->at[e].to];
        const spli_link_end arrival = from->starts_on_host ? SPLI_DEVICE_END : SPLI_HOST_END;
        const spli_link_end departure = to->starts_on_host ? SPLI_HOST_END : SPLI_DEVICE_END;
        edges->at[e] = (spli_edge){from->exit[arrival], to->entry[departure]};
    }
}

static bool stage_all(stager *s, spli_rewrite *rewrite)
{
    spli_dag *dag = s->dag;
    spli_gates *gates = rewrite->gates = spli_allocate(dag->nodes.count, sizeof *gates);
    if (!gates)
        return false;
    for (uint32_t v = 0; v < dag->nodes.count; v++)
        gates[v] = (spli_gates){{v, v}, {v, v}, dag->nodes.at[v].kind == SPLI_STEP_H2D};
    for (size_t i = 0; i < rewrite->list.count; i++) {
        const uint32_t v = rewrite->list.at[i];
        const bool ok =
            spli_is_staged(s->problem, &dag->nodes.at[v]) ? stage_node(s, v, &gates[v]) : spli_push(&s->list, v);
        if (!ok)
            return false;
    }
    redirect_declared(&dag->edges[SPLI_EDGE_DECLARED], gates);
    redirect(&dag->edges[SPLI_EDGE_HOST], gates, SPLI_HOST_END);
    redirect(&dag->edges[SPLI_EDGE_DEVICE], gates, SPLI_DEVICE_END);
    redirect(&dag->edges[SPLI_EDGE_ARENA], gates, SPLI_DEVICE_END);
    return true;
}

spl_status spli_stage_copies(const spli_problem *problem, spli_rewrite *rewrite, spl_plan *plan)
{
    stager s = {.problem = problem, .dag = &rewrite->dag, .plan = plan};
    const spli_staged_bytes staged = count_staged_bytes(&s);
    if (!staged.of[SPLI_UP] && !staged.of[SPLI_DOWN])
        return SPL_OK;
    const int64_t least_bytes =
        spli_max(rings_for(&staged, SPLI_UP), rings_for(&staged, SPLI_DOWN)) * 2 * SPLI_ALIGNMENT;
    if (problem->machine->staging_bytes < least_bytes)
        return spli_fail(SPL_INVALID,
                         "a staging pool of %lld bytes is too small for pageable memory; give it at least %lld",
                         (long long)problem->machine->staging_bytes, (long long)least_bytes);
    const int64_t steps = size_rings(&s, &staged);
    if (steps > SPLI_MAX_STEPS - (int64_t)rewrite->dag.nodes.count)
        return spli_fail(SPL_LIMIT,
                         "staging the pageable memory would pass the limit of %d steps; pin it, or enlarge the pool",
                         SPLI_MAX_STEPS);
    const bool ok = stage_all(&s, rewrite);
    spli_clear(&rewrite->list);
    rewrite->list = s.list;
    spli_clear(&s.chunk);
    spli_clear(&s.offsets);
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++) {
        spli_clear(&s.rings[gpu][SPLI_UP].slots);
        spli_clear(&s.rings[gpu][SPLI_DOWN].slots);
    }
    return ok ? SPL_OK : SPL_NO_MEMORY;
}

uint32_t *spli_list_unstaging_last(const spli_rewrite *rewrite)
{
    uint32_t *list = spli_allocate(rewrite->list.count, sizeof *list), count = 0;
    for (int unstaging = 0; list && unstaging < 2; unstaging++)
        for (size_t i = 0; i < rewrite->list.count; i++) {
            const spli_node *node = &rewrite->dag.nodes.at[rewrite->list.at[i]];
            if ((node->kind == SPLI_STEP_STAGE && node->direction == SPLI_DOWN) == unstaging)
                list[count++] = rewrite->list.at[i];
        }
    return list;
}
