/* A memory that holds symbols in place of data: each byte is "byte n of origin o", or a fill's constant.
 *
 * Contents are compared by digest: the sum, modulo a prime, of r(o) y^n x^p over the bytes, where p is a byte's
 * position in what is read. The sum has a closed form for a rectangle, and does not depend on how the bytes are cut
 * into pieces, so a read costs by its pieces and not by its rows. Equal contents always have equal digests; unequal
 * ones have by a chance of about 2^-61. */
#ifndef SPLI_PLAN_VERIFY_MEMORY_H
#define SPLI_PLAN_VERIFY_MEMORY_H

#include "plan/verify/pieces.h"

/* Origins below 256 are a fill's byte. */
enum { SPLI_ORIGIN_INITIAL = 256, SPLI_ORIGIN_FIRST_STEP };

#define SPLI_MAX_ADDRESS ((int64_t)1 << 59)

typedef SPLI_ARRAY(spli_piece) spli_piece_list;

/* No box may be empty. A failure is left in the forest. */
typedef struct {
    spli_forest *forest;
    spli_piece_set set;
    uint64_t powers[2][16][16]; /* of x and of y, by hexadecimal digit of the exponent */
    spli_piece_list inside, outside, moving;
    spli_indices found;
} spli_memory;

void spli_memory_init(spli_memory *memory, spli_forest *forest);
void spli_memory_free(spli_memory *memory);
/* `to` comes to hold the bytes of `origin` that lie at `from`, which has the same shape. */
void spli_memory_write(spli_memory *memory, spli_box to, spli_box from, uint32_t origin, uint32_t stamp);
void spli_memory_copy(spli_memory *memory, spli_box to, spli_box from, uint32_t stamp);
uint64_t spli_memory_digest(spli_memory *memory, spli_box box);

#endif
