#include "linalg/tiles.h"

enum {
    SMALL_BYTES = 1 << 23, /* a smaller matrix has too little transfer to hide */
    PIECES = 4,            /* more would be short against the matrix's columns, and cross the link slowly */
    GRAIN = 32,
    TILES_IN_BUDGET = 8, /* the three of a task, the three of the next, and some that are used again */
    SMALLEST_TILE = 8,
    MOST_ELEMENTS = 1 << 30, /* cuSOLVER counts them in an int */
};

static int64_t most_elements(const spli_la_job *job, int64_t count)
{
    return spli_least(job->budget_bytes / job->element_bytes / count, MOST_ELEMENTS);
}

int64_t spli_la_fair_count(int64_t least, int64_t gpus)
{
    return spli_pieces(least, gpus) * gpus;
}

static int64_t cut(const spli_la_job *job, int64_t length, int64_t across, int64_t pieces, int64_t longest)
{
    const bool is_small = (double)length * (double)across * (double)job->element_bytes <= SMALL_BYTES;
    const int64_t wanted = is_small ? length : spli_least(length, spli_pieces(length, pieces * GRAIN) * GRAIN);
    if (wanted <= longest)
        return wanted;
    return longest < (int64_t)PIECES * GRAIN ? longest : longest / GRAIN * GRAIN;
}

int64_t spli_la_piece_length(const spli_la_job *job, int64_t length, int64_t across, int64_t count)
{
    return cut(job, length, across, spli_la_fair_count(PIECES, job->gpus),
               spli_most(1, most_elements(job, count) / across));
}

int64_t spli_la_tile_side(const spli_la_job *job, int64_t order)
{
    const int64_t asked = (int64_t)job->linalg->desc.block;
    const int64_t longest = (int64_t)sqrt((double)most_elements(job, TILES_IN_BUDGET));
    /* A triangle's rows are unequal, so each GPU gets at least two. */
    const int64_t pieces = spli_la_fair_count(spli_most(PIECES, 2 * job->gpus), job->gpus);
    return asked ? spli_least(asked, order) : cut(job, order, order, pieces, spli_most(longest, SMALLEST_TILE));
}

int64_t spli_la_tile_length(const spli_la_job *job, int64_t length, int64_t side)
{
    const int64_t asked = (int64_t)job->linalg->desc.block;
    return asked ? spli_least(asked, length) : spli_la_piece_length(job, length, side, TILES_IN_BUDGET);
}

bool spli_la_allows_tiles(spli_la_job *job, int64_t side, int64_t length)
{
    return spli_la_allows_bytes(job, (double)side * (double)(side + 2 * length) * (double)job->element_bytes);
}
