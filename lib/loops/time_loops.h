/* Loops that stay in C around translated nests, and keep those nests' arrays on the GPU from step to step. */
#ifndef SPLI_LOOPS_TIME_LOOPS_H
#define SPLI_LOOPS_TIME_LOOPS_H

#include "loops/region.h"
#include "loops/splice.h"

/* Siblings that a call now stands in front of. */
typedef struct {
    const node *first, *last;
    span extent;
    bool can_wait; /* its call reads no array on the host, so it can be recorded */
} translated_nest;

/* The one of which `at` is a statement, or NULL. */
const translated_nest *spli_nest_around(const translated_nest *nests, size_t count, const node *at);
/* `r` names the loop. If it can be a time loop, this edits the C and prints its part of the CUDA file. */
bool spli_make_time_loop(region *r, const translated_nest *nests, size_t count, splices *edits, text *cuda);

#endif
