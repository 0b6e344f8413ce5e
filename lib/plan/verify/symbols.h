/* A memory that holds symbols in place of data, as a set of pieces that do not overlap. A write cuts a hole in the
 * pieces that it meets, a copy moves parts of them, and a read sums their digests. So each costs by the pieces that it
 * meets, and not by its rows or planes. */
#ifndef SPLI_PLAN_VERIFY_SYMBOLS_H
#define SPLI_PLAN_VERIFY_SYMBOLS_H

#include "plan/verify/stacks.h"

#define SPLI_MAX_ADDRESS ((int64_t)1 << 59)

/* No area may be empty. A failure is left in the forest's effort. A memory must not be moved. */
typedef struct {
    spli_forest *forest;
    spli_piece_set set;
    spli_powers powers;
    spli_stacks stacks;
    size_t least_stack; /* fewer pieces than this are not worth stacking */
    /* Below this address, a write also makes undefined what lies between its rows and has a pitch that does not fit its
     * own, and `forgot` is set. */
    int64_t forgets_below;
    bool forgot;
    spli_indices found;
    SPLI_ARRAY(spli_piece) moving, members;
    SPLI_ARRAY(struct spli_crossed_piece) crossed;
} spli_symbols;

void spli_symbols_init(spli_symbols *memory, spli_forest *forest);
void spli_symbols_free(spli_symbols *memory);
/* The two areas of each call have one shape. Here `to` comes to hold the bytes of `origin` that lie at `from`. */
void spli_symbols_write(spli_symbols *memory, spli_area to, spli_area from, uint32_t origin);
void spli_symbols_erase(spli_symbols *memory, spli_area area); /* makes it undefined */
void spli_symbols_copy(spli_symbols *memory, spli_area to, spli_area from);
/* Of the bytes in `area`, read as the positions `as`. */
uint64_t spli_symbols_digest(spli_symbols *memory, spli_area area, spli_area as);

#endif
