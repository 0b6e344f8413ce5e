#include "plan/verify/symbols.h"

#include "base/numbers.h"

enum { LEAST_STACK = 32, WORK_PER_SORTED = 16 };

/* A piece that lies partly inside the area in hand, spelled with that area's strides too. */
typedef struct spli_crossed_piece {
    int64_t line; /* the same for pieces that may stack along the axis in hand */
    uint32_t node;
    spli_piece piece;
} crossed_piece;

void spli_symbols_init(spli_symbols *memory, spli_forest *forest)
{
    *memory = (spli_symbols){.forest = forest,
                             .stacks = {.splitter.effort = forest->splitter.effort, .powers = &memory->powers},
                             .least_stack = LEAST_STACK};
    spli_powers_init(&memory->powers);
}

void spli_symbols_free(spli_symbols *memory)
{
    spli_stacks_free(&memory->stacks);
    spli_clear(&memory->found);
    spli_clear(&memory->moving);
    spli_clear(&memory->members);
    spli_clear(&memory->crossed);
}

static spli_effort *effort_of(const spli_symbols *memory)
{
    return memory->forest->splitter.effort;
}

static bool is_fine(const spli_symbols *memory)
{
    return effort_of(memory)->status == SPL_OK;
}

/* With as few axes as its origin allows. */
static spli_piece simplified(spli_piece piece)
{
    spli_area from = spli_origin_is_constant(piece.origin) ? piece.area : spli_piece_source(&piece);
    (spli_origin_is_stack(piece.origin) ? spli_drop_axes : spli_join_axes)(&piece.area, &from);
    return spli_make_piece(&piece.area, &from, piece.origin, piece.stamp);
}

static void add(spli_symbols *memory, spli_piece piece)
{
    piece = simplified(piece);
    const spli_area from = spli_piece_source(&piece);
    piece.digest = spli_stacks_digest(&memory->stacks, piece.origin, &from, &piece.area);
    spli_pieces_add(memory->forest, &memory->set, &piece);
}

/* A stack's pieces are left out, and so are those that have no one shape in the strides of both. */
static void list_crossed(spli_symbols *memory, const spli_area *area)
{
    spli_splitter *splitter = &memory->forest->splitter;
    memory->crossed.count = 0;
    for (size_t i = 0; i < memory->found.count; i++) {
        const spli_piece *piece = spli_piece_of(memory->forest, memory->found.at[i]);
        spli_area folded = piece->area;
        if (!spli_origin_is_stack(piece->origin) && spli_split(splitter, &piece->area, area, SPLI_INSIDE_AND_OUTSIDE) &&
            splitter->outside.count && spli_area_refold(&folded, area))
            spli_append(effort_of(memory), &memory->crossed,
                        (crossed_piece){0, memory->found.at[i], spli_piece_part(piece, &folded)});
    }
}

static int by_line_and_offset(const void *left, const void *right)
{
    const crossed_piece *a = left;
    const crossed_piece *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->piece.area.offset > b->piece.area.offset) - (a->piece.area.offset < b->piece.area.offset);
}

static void replace_by_stack(spli_symbols *memory, const crossed_piece *run, size_t count,
                             const spli_stack_shape *shape)
{
    memory->members.count = 0;
    for (size_t i = 0; i < count; i++) {
        spli_append(effort_of(memory), &memory->members, run[i].piece);
        spli_pieces_remove(memory->forest, &memory->set, run[i].node);
    }
    if (is_fine(memory))
        add(memory, spli_stack_up(&memory->stacks, memory->members.at, count, shape));
}

/* Stacks each long run of crossed pieces along the axis, and leaves the others in the list. */
static void stack_along(spli_symbols *memory, int axis)
{
    crossed_piece *crossed = memory->crossed.at;
    const size_t count = memory->crossed.count;
    if (count < memory->least_stack || !spli_spend(effort_of(memory), WORK_PER_SORTED * (int64_t)count))
        return;
    for (size_t i = 0; i < count; i++) {
        const spli_area *area = &crossed[i].piece.area;
        crossed[i].line = area->stride[axis] ? area->offset % area->stride[axis] : 0;
    }
    qsort(crossed, count, sizeof *crossed, by_line_and_offset);
    memory->crossed.count = 0;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        spli_stack_shape shape = spli_stack_start(&crossed[first].piece, axis);
        while (end < count && spli_stack_extend(&shape, &crossed[end].piece))
            end++;
        if (end - first >= memory->least_stack)
            replace_by_stack(memory, &crossed[first], end - first, &shape);
        else
            for (size_t i = first; i < end; i++)
                crossed[memory->crossed.count++] = crossed[i];
    }
}

static uint64_t search(spli_symbols *memory, const spli_area *area, bool sums)
{
    spli_piece_search all = {.set = &memory->set, .area = *area, .skipped_origin = SPLI_NONE, .sums = sums};
    spli_join_axes(&all.area, &all.area);
    memory->found.count = 0;
    for (uint32_t node; (node = spli_pieces_next(memory->forest, &all));)
        spli_append(effort_of(memory), &memory->found, node);
    return all.sum;
}

/* Lists the pieces that meet the area in `found`, after stacking those that it crosses, if they are many. With `sums`,
 * it may leave out pieces that lie wholly inside, and gives the sum of their digests. */
static uint64_t find(spli_symbols *memory, const spli_area *area, bool sums)
{
    const uint64_t sum = search(memory, area, sums);
    if (memory->found.count < memory->least_stack)
        return sum;
    list_crossed(memory, area);
    const size_t crossed = memory->crossed.count;
    for (int axis = SPLI_AREA_AXES - 1; axis >= 0; axis--)
        stack_along(memory, axis);
    return memory->crossed.count < crossed ? search(memory, area, sums) : sum;
}

void spli_symbols_erase(spli_symbols *memory, spli_area area)
{
    spli_splitter *splitter = &memory->forest->splitter;
    spli_join_axes(&area, &area);
    const spli_area span = spli_range_area(area.offset, spli_area_span(&area, SPLI_AREA_AXES));
    (void)find(memory, &area, false);
    for (size_t i = 0; i < memory->found.count && is_fine(memory); i++) {
        const spli_piece piece = *spli_piece_of(memory->forest, memory->found.at[i]);
        spli_pieces_remove(memory->forest, &memory->set, memory->found.at[i]);
        const bool forgets = area.offset < memory->forgets_below && !spli_areas_fit(&piece.area, &area);
        memory->forgot |= forgets;
        (void)spli_split(splitter, &piece.area, forgets ? &span : &area, SPLI_INSIDE_AND_OUTSIDE);
        for (size_t k = 0; k < splitter->outside.count; k++)
            add(memory, spli_piece_part(&piece, &splitter->outside.at[k]));
    }
}

void spli_symbols_write(spli_symbols *memory, spli_area to, spli_area from, uint32_t origin)
{
    spli_symbols_erase(memory, to);
    add(memory, spli_make_piece(&to, &from, origin, origin != SPLI_ORIGIN_INITIAL));
}

/* Takes the range that holds the byte at `address` into `range`, if the one continues the other. */
static void absorb_neighbour(spli_symbols *memory, spli_piece *range, int64_t address)
{
    const spli_piece_set ranges = {{memory->set.roots[0]}};
    spli_piece_search next = {.set = &ranges, .area = spli_range_area(address, 1), .skipped_origin = SPLI_NONE};
    const uint32_t node = spli_pieces_next(memory->forest, &next);
    if (!node)
        return;
    const spli_piece *other = spli_piece_of(memory->forest, node);
    if (other->origin != range->origin || other->stamp != range->stamp ||
        other->from - other->area.offset != range->from - range->area.offset)
        return;
    range->from = spli_min(range->from, other->from);
    range->area =
        spli_range_area(spli_min(range->area.offset, other->area.offset), range->area.count[0] + other->area.count[0]);
    spli_pieces_remove(memory->forest, &memory->set, node);
}

/* A range that travels in slices or chunks arrives as one piece, since their ends need not be those of its rows. */
static void add_copied(spli_symbols *memory, spli_piece piece, const spli_area *to)
{
    piece = simplified(piece);
    if (!spli_area_rank(&piece.area) && !spli_origin_is_stack(piece.origin)) {
        if (piece.area.offset == to->offset)
            absorb_neighbour(memory, &piece, to->offset - 1);
        if (spli_area_end(&piece.area) == spli_area_end(to))
            absorb_neighbour(memory, &piece, spli_area_end(to));
    }
    add(memory, piece);
}

void spli_symbols_copy(spli_symbols *memory, spli_area to, spli_area from)
{
    spli_splitter *splitter = &memory->forest->splitter;
    spli_join_axes(&to, &from);
    (void)find(memory, &from, false);
    memory->moving.count = 0;
    for (size_t i = 0; i < memory->found.count && is_fine(memory); i++) {
        const spli_piece *piece = spli_piece_of(memory->forest, memory->found.at[i]);
        (void)spli_split(splitter, &piece->area, &from, SPLI_ALL_INSIDE);
        for (size_t k = 0; k < splitter->inside.count; k++) {
            spli_piece part = spli_piece_part(piece, &splitter->inside.at[k]);
            part.area = spli_area_moved(&part.area, &from, &to);
            part.stamp = 1;
            spli_append(effort_of(memory), &memory->moving, part);
        }
    }
    spli_symbols_erase(memory, to);
    for (size_t i = 0; i < memory->moving.count && is_fine(memory); i++)
        add_copied(memory, memory->moving.at[i], &to);
}

/* Pieces know their digests as read at their addresses. Where the positions have the same strides, whole subtrees of
 * those are summed at once, and the sum is shifted. */
uint64_t spli_symbols_digest(spli_symbols *memory, spli_area area, spli_area as)
{
    spli_splitter *splitter = &memory->forest->splitter;
    spli_join_axes(&area, &as);
    const uint64_t sum = find(memory, &area, area.stride[1] == as.stride[1] && area.stride[2] == as.stride[2]);
    uint64_t digest = spli_digest_shifted(&memory->powers, sum, 0, as.offset - area.offset);
    for (size_t i = 0; i < memory->found.count && is_fine(memory); i++) {
        const spli_piece *piece = spli_piece_of(memory->forest, memory->found.at[i]);
        (void)spli_split(splitter, &piece->area, &area, SPLI_ALL_INSIDE);
        for (size_t k = 0; k < splitter->inside.count; k++) {
            const spli_piece part = spli_piece_part(piece, &splitter->inside.at[k]);
            const spli_area from = spli_piece_source(&part);
            const spli_area positions = spli_area_moved(&part.area, &area, &as);
            digest = spli_digest_add(digest, spli_stacks_digest(&memory->stacks, part.origin, &from, &positions));
        }
    }
    return digest;
}
