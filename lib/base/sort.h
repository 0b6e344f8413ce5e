/* Stable sorting by integer keys, in linear time. */
#ifndef SPLI_BASE_SORT_H
#define SPLI_BASE_SORT_H

#include "base/array.h"

typedef struct {
    int64_t key;
    uint32_t index;
} spli_keyed;

/* False when memory runs out. */
bool spli_sort(spli_keyed *items, size_t count);

#endif
