/* A binary heap in the caller's array: the least key first, and among equal keys the least index. */
#ifndef SPLI_BASE_HEAP_H
#define SPLI_BASE_HEAP_H

#include "base/sort.h"

static inline bool spli_keyed_before(spli_keyed a, spli_keyed b)
{
    return a.key < b.key || (a.key == b.key && a.index < b.index);
}

static inline void spli_heap_push(spli_keyed *heap, uint32_t *count, spli_keyed item)
{
    uint32_t at = (*count)++;
    for (; at && spli_keyed_before(item, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

static inline spli_keyed spli_heap_pop(spli_keyed *heap, uint32_t *count)
{
    const spli_keyed least = heap[0], last = heap[--*count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < *count; at = child, child = 2 * at + 1) {
        child += child + 1 < *count && spli_keyed_before(heap[child + 1], heap[child]);
        if (!spli_keyed_before(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return least;
}

#endif
