#include "plan/verify/memory.h"

#include "base/numbers.h"

enum { X, Y, WORK_PER_PIECE = 16 };

/* Added to every position, so that none is negative. */
#define BIAS (2 * SPLI_MAX_ADDRESS)

__extension__ typedef unsigned __int128 wide;

static uint64_t multiply(uint64_t a, uint64_t b)
{
    const wide product = (wide)a * b;
    return spli_digest_add((uint64_t)product & SPLI_DIGEST_PRIME, (uint64_t)(product >> 61));
}

void spli_memory_init(spli_memory *memory, spli_forest *forest)
{
    static const uint64_t primitive_roots[2] = {0x1f02618837730edfU, 0x173a2f3c6c0fd4f5U};
    *memory = (spli_memory){.forest = forest};
    for (int variable = X; variable <= Y; variable++) {
        uint64_t unit = primitive_roots[variable];
        for (int place = 0; place < 16; place++) {
            uint64_t next = 1;
            for (int digit = 0; digit < 16; digit++) {
                memory->powers[variable][place][digit] = next;
                next = multiply(next, unit);
            }
            unit = next;
        }
    }
}

void spli_memory_free(spli_memory *memory)
{
    spli_clear(&memory->inside);
    spli_clear(&memory->outside);
    spli_clear(&memory->moving);
    spli_clear(&memory->found);
}

static uint64_t power(const spli_memory *memory, int variable, int64_t exponent)
{
    uint64_t result = 1;
    for (int place = 0; exponent; place++, exponent /= 16)
        if (exponent % 16)
            result = multiply(result, memory->powers[variable][place][exponent % 16]);
    return result;
}

/* 1 + ratio + ... , of `count` terms. */
static uint64_t geometric_sum(uint64_t ratio, int64_t count)
{
    uint64_t sum = 0;
    for (uint64_t block = 1; count; count /= 2) {
        if (count % 2)
            sum = spli_digest_add(multiply(sum, ratio), block);
        block = multiply(block, spli_digest_add(ratio, 1));
        ratio = multiply(ratio, ratio);
    }
    return sum;
}

static bool is_constant(const spli_piece *piece)
{
    return piece->origin < SPLI_ORIGIN_INITIAL;
}

static uint64_t term(const spli_memory *memory, const spli_piece *piece, int64_t position, int64_t byte)
{
    return multiply(power(memory, X, position), is_constant(piece) ? 1 : power(memory, Y, byte));
}

/* A row's sum is left multiplied by its ratio less one, which is the same for all rows of one origin. */
static uint64_t digest_at(const spli_memory *memory, const spli_piece *piece, int64_t position, int64_t row_stride)
{
    const spli_area *area = &piece->area;
    uint64_t digest =
        multiply(spli_scramble(piece->origin) % SPLI_DIGEST_PRIME, term(memory, piece, position, piece->from));
    digest = multiply(digest, term(memory, piece, area->bytes, area->bytes) - 1);
    if (area->rows == 1)
        return digest;
    return multiply(digest, geometric_sum(term(memory, piece, row_stride, piece->from_pitch), area->rows));
}

static spli_piece part_of(const spli_piece *piece, int64_t row, int64_t rows, int64_t column, int64_t bytes)
{
    spli_piece part = *piece;
    const int64_t pitch = piece->area.pitch;
    part.area = (spli_area){piece->area.offset + row * pitch + column, bytes, rows, rows > 1 ? pitch : 0};
    part.from += row * piece->from_pitch + column;
    return part;
}

static void emit(spli_memory *memory, spli_piece_list *list, spli_piece piece)
{
    if (spli_forest_spend(memory->forest, WORK_PER_PIECE) && !spli_push(list, piece))
        memory->forest->status = SPL_NO_MEMORY;
}

/* The bytes of a piece from address `low` up to `high`: the rest of a row, whole rows, and the start of a row. */
static int cut(const spli_piece *piece, int64_t low, int64_t high, spli_piece parts[3])
{
    const spli_area *area = &piece->area;
    const int64_t pitch = area->pitch ? area->pitch : area->bytes;
    int64_t at = spli_max(low, area->offset) - area->offset;
    const int64_t end = spli_min(high, spli_area_end(area)) - area->offset;
    int count = 0;
    while (at < end) {
        const int64_t column = at % pitch;
        const int64_t rows = !column && end - at >= area->bytes ? (end - at - area->bytes) / pitch + 1 : 1;
        if (column < area->bytes)
            parts[count++] = part_of(piece, at / pitch, rows, column, spli_min(area->bytes - column, end - at));
        at += rows * pitch - column;
    }
    return count;
}

static void emit_cut(spli_memory *memory, spli_piece_list *list, const spli_piece *piece, int64_t low, int64_t high)
{
    spli_piece parts[3];
    const int count = cut(piece, low, high, parts);
    for (int i = 0; i < count; i++)
        emit(memory, list, parts[i]);
}

/* These three sort a piece that lies between the ends of a rectangle into its rows and the gaps between them.
 * The first takes a piece of the rectangle's pitch, or a row no longer than that. */
static void sort_columns(spli_memory *memory, const spli_piece *piece, const spli_area *rect)
{
    for (int64_t done = 0; done < piece->area.bytes;) {
        const int64_t column = (piece->area.offset + done - rect->offset) % rect->pitch;
        const bool inside = column < rect->bytes;
        const int64_t bytes = spli_min(piece->area.bytes - done, (inside ? rect->bytes : rect->pitch) - column);
        emit(memory, inside ? &memory->inside : &memory->outside, part_of(piece, 0, piece->area.rows, done, bytes));
        done += bytes;
    }
}

static void sort_range(spli_memory *memory, const spli_piece *range, const spli_area *rect)
{
    const int64_t rows = range->area.bytes / rect->pitch;
    if (rows) {
        spli_piece folded = *range;
        folded.area = (spli_area){range->area.offset, rect->pitch, rows, rect->pitch};
        folded.from_pitch = rect->pitch;
        sort_columns(memory, &folded, rect);
    }
    const spli_piece rest = part_of(range, 0, 1, rows * rect->pitch, range->area.bytes % rect->pitch);
    sort_columns(memory, &rest, rect);
}

static void sort_piece(spli_memory *memory, const spli_piece *piece, const spli_area *rect)
{
    if (piece->area.pitch == rect->pitch) {
        sort_columns(memory, piece, rect);
        return;
    }
    for (int64_t row = 0; row < piece->area.rows && memory->forest->status == SPL_OK; row++) {
        const spli_piece range = part_of(piece, row, 1, 0, piece->area.bytes);
        sort_range(memory, &range, rect);
        if (memory->inside.count + memory->outside.count > memory->forest->max_nodes)
            (void)spli_forest_spend(memory->forest, memory->forest->work_left + 1);
    }
}

/* Replaces memory->inside with the parts of a piece that lie in `area`, and memory->outside with those that lie in
 * its gaps. If `area` is a rectangle, each part has its pitch or is one row. */
static void clip(spli_memory *memory, const spli_piece *piece, const spli_area *area)
{
    memory->inside.count = memory->outside.count = 0;
    spli_piece parts[3];
    const int count = cut(piece, area->offset, spli_area_end(area), parts);
    for (int i = 0; i < count; i++) {
        if (!area->pitch)
            emit(memory, &memory->inside, parts[i]);
        else
            sort_piece(memory, &parts[i], area);
    }
}

static void add(spli_memory *memory, spli_piece piece)
{
    if (is_constant(&piece) || piece.from_pitch == piece.area.bytes)
        piece.area = spli_area_joined(piece.area);
    piece.digest = digest_at(memory, &piece, piece.area.offset, piece.area.pitch);
    spli_pieces_add(memory->forest, &memory->set, &piece);
}

static spli_piece_search search_for(const spli_memory *memory, spli_area area)
{
    return (spli_piece_search){.set = &memory->set, .area = area, .skipped_origin = SPLI_NONE};
}

static void erase(spli_memory *memory, spli_area area)
{
    spli_forest *forest = memory->forest;
    area = spli_area_joined(area);
    spli_piece_search search = search_for(memory, area);
    memory->found.count = 0;
    for (uint32_t node; (node = spli_pieces_next(forest, &search));)
        if (!spli_push(&memory->found, node))
            forest->status = SPL_NO_MEMORY;
    for (size_t i = 0; i < memory->found.count && forest->status == SPL_OK; i++) {
        const spli_piece piece = *spli_piece_of(forest, memory->found.at[i]);
        spli_pieces_remove(forest, &memory->set, memory->found.at[i]);
        clip(memory, &piece, &area);
        emit_cut(memory, &memory->outside, &piece, 0, area.offset);
        emit_cut(memory, &memory->outside, &piece, spli_area_end(&area), INT64_MAX);
        for (size_t k = 0; k < memory->outside.count; k++)
            add(memory, memory->outside.at[k]);
    }
}

void spli_memory_write(spli_memory *memory, spli_box to, spli_box from, uint32_t origin, uint32_t stamp)
{
    spli_join_planes(&to, &from);
    for (int64_t plane = 0; plane < to.planes && spli_forest_spend(memory->forest, WORK_PER_PIECE); plane++) {
        const spli_area source = spli_plane_area(&from, plane);
        const spli_piece piece = {spli_plane_area(&to, plane), source.offset, source.pitch, 0, origin, stamp};
        erase(memory, piece.area);
        add(memory, piece);
    }
}

/* Where a part of `from` comes to lie when `from` is moved to `to`, which has its shape. */
static spli_area moved(spli_area part, const spli_area *from, const spli_area *to)
{
    const int64_t distance = part.offset - from->offset;
    if (!from->pitch)
        return (spli_area){to->offset + distance, part.bytes, part.rows, part.pitch};
    return (spli_area){to->offset + distance / from->pitch * to->pitch + distance % from->pitch, part.bytes, part.rows,
                       part.rows > 1 ? to->pitch : 0};
}

static void copy_area(spli_memory *memory, spli_area to, spli_area from, uint32_t stamp)
{
    if (to.pitch == to.bytes && from.pitch == from.bytes) {
        to = spli_area_joined(to);
        from = spli_area_joined(from);
    }
    spli_piece_search search = search_for(memory, from);
    memory->moving.count = 0;
    for (uint32_t node; (node = spli_pieces_next(memory->forest, &search));) {
        clip(memory, spli_piece_of(memory->forest, node), &from);
        for (size_t i = 0; i < memory->inside.count; i++)
            emit(memory, &memory->moving, memory->inside.at[i]);
    }
    erase(memory, to);
    for (size_t i = 0; i < memory->moving.count; i++) {
        spli_piece piece = memory->moving.at[i];
        piece.area = moved(piece.area, &from, &to);
        piece.stamp = stamp;
        add(memory, piece);
    }
}

void spli_memory_copy(spli_memory *memory, spli_box to, spli_box from, uint32_t stamp)
{
    spli_join_planes(&to, &from);
    for (int64_t plane = 0; plane < to.planes && spli_forest_spend(memory->forest, WORK_PER_PIECE); plane++)
        copy_area(memory, spli_plane_area(&to, plane), spli_plane_area(&from, plane), stamp);
}

/* With the area's first byte at `position`, and its rows end to end. A range's pieces have their digests at their
 * addresses, so whole subtrees of them are summed at once, and the sum is shifted. */
static uint64_t digest_area(spli_memory *memory, spli_area area, int64_t position)
{
    const spli_area packed = {area.offset, area.bytes, area.rows, area.bytes};
    spli_piece_search search = search_for(memory, area);
    search.sums = area.rows == 1;
    uint64_t digest = 0;
    for (uint32_t node; (node = spli_pieces_next(memory->forest, &search));) {
        clip(memory, spli_piece_of(memory->forest, node), &area);
        for (size_t i = 0; i < memory->inside.count; i++) {
            const spli_area at = moved(memory->inside.at[i].area, &area, &packed);
            digest = spli_digest_add(digest, digest_at(memory, &memory->inside.at[i], at.offset, at.pitch));
        }
    }
    return multiply(spli_digest_add(digest, search.sum), power(memory, X, BIAS + position - area.offset));
}

uint64_t spli_memory_digest(spli_memory *memory, spli_box box)
{
    spli_join_planes(&box, &box);
    uint64_t digest = 0;
    for (int64_t plane = 0; plane < box.planes && spli_forest_spend(memory->forest, WORK_PER_PIECE); plane++) {
        const spli_area area = spli_area_joined(spli_plane_area(&box, plane));
        digest = spli_digest_add(digest, digest_area(memory, area, plane * box.rows * box.bytes));
    }
    return digest;
}
