/* Kept loops that only repeat translated nests, and that go on without the calls once the GPU is seen not to pay. */
#ifndef SPLI_LOOPS_REPETITIONS_H
#define SPLI_LOOPS_REPETITIONS_H

#include "loops/time_loops.h"

/* A function that does nothing but run translated nests. */
typedef struct {
    const node *tree;
    bool is_copied;
} nest_function;

typedef LIST(nest_function *) nest_functions;

/* Adds `function` to `list` if it is one. */
void spli_note_nest_function(const source *file, const node *tree, const translated_nest *nests, size_t count,
                             nest_functions *list);
/* `r` names the loop. If it is a repetition, this edits the C and prints its part of the CUDA file. */
bool spli_make_repetition(region *r, const translated_nest *nests, size_t count, const nest_functions *callees,
                          splices *edits, text *cuda);

#endif
