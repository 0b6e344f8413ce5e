/* Sets of ranges and rectangles on one line of addresses, searched by overlap. A set is two treaps ordered by address,
 * one of ranges and one of rectangles. Each subtree knows its span, its columns and its newest step, so that a search
 * passes over other column blocks and older steps without a visit. */
#ifndef SPLI_PLAN_VERIFY_PIECES_H
#define SPLI_PLAN_VERIFY_PIECES_H

#include <streamplan/streamplan.h>

#include "base/array.h"
#include "graph/box.h"

#define SPLI_DIGEST_PRIME ((UINT64_C(1) << 61) - 1)

typedef struct {
    int64_t offset, bytes, rows, pitch; /* never empty; one row has a pitch of 0 */
} spli_area;

typedef struct {
    spli_area area;
    int64_t from, from_pitch; /* in a memory: which bytes of their origin these are */
    uint64_t digest;          /* in a memory */
    uint32_t origin;          /* in a memory; in a history, the loop whose tiles may share it, or SPLI_NONE */
    uint32_t stamp;           /* one more than the step that put it there */
} spli_piece;

typedef struct {
    uint32_t roots[2]; /* all zero is an empty set */
} spli_piece_set;

/* Holds the nodes of all sets, and counts the work done on them. Once `status` is set, searches find nothing. */
typedef struct {
    SPLI_ARRAY(struct spli_piece_node) nodes;
    uint32_t free_node;
    size_t max_nodes;
    int64_t work_left;
    spl_status status;
} spli_forest;

/* Set the first five fields, and leave the rest zero. The set must not change during a search. */
typedef struct {
    const spli_piece_set *set;
    spli_area area;
    uint32_t min_stamp;
    uint32_t skipped_origin; /* or SPLI_NONE */
    bool sums;               /* for a range: pieces wholly inside it may go into `sum` and not be returned */
    uint64_t sum;
    uint32_t tree, node;
    int64_t pitch, column; /* where the area starts, modulo the pitch last met */
} spli_piece_search;

/* Takes from the allowance of work. False once that is spent, or after any failure. */
bool spli_forest_spend(spli_forest *forest, int64_t work);
void spli_pieces_add(spli_forest *forest, spli_piece_set *set, const spli_piece *piece);
void spli_pieces_remove(spli_forest *forest, spli_piece_set *set, uint32_t index);
/* The next node whose piece has a byte in the area, or 0. */
uint32_t spli_pieces_next(spli_forest *forest, spli_piece_search *search);
const spli_piece *spli_piece_of(const spli_forest *forest, uint32_t index); /* valid until a piece is added */

static inline int64_t spli_area_end(const spli_area *area)
{
    return area->offset + (area->rows - 1) * area->pitch + area->bytes;
}

/* The same bytes; as a range, if they have no gap. */
static inline spli_area spli_area_joined(spli_area area)
{
    return area.rows == 1 || area.pitch == area.bytes ? (spli_area){area.offset, area.bytes * area.rows, 1, 0} : area;
}

/* Turns two boxes of one shape, which may be the same, into rectangles if the planes of both continue their rows. */
void spli_join_planes(spli_box *a, spli_box *b);

static inline spli_area spli_plane_area(const spli_box *box, int64_t plane)
{
    return (spli_area){box->offset + plane * box->plane_pitch, box->bytes, box->rows, box->rows > 1 ? box->pitch : 0};
}

static inline uint64_t spli_digest_add(uint64_t a, uint64_t b)
{
    return a + b >= SPLI_DIGEST_PRIME ? a + b - SPLI_DIGEST_PRIME : a + b;
}

/* Numbers that look random, the same in every run. */
static inline uint64_t spli_scramble(uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15U;
    number = (number ^ number >> 31) * 0xd6e8feb86659fd93U;
    return number ^ number >> 32;
}

#endif
