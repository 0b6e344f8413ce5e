#include "base/sort.h"

#include <string.h>

#include "base/numbers.h"

enum { FEW = 48, MANY = 4096, WIDEST_DIGIT = 11 };

static void insertion_sort(spli_keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const spli_keyed item = items[i];
        size_t at = i;
        for (; at && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static void sort_by_digit(const spli_keyed *from, spli_keyed *to, size_t count, uint64_t least, int shift, int bits)
{
    size_t starts[(1 << WIDEST_DIGIT) + 1];
    const size_t mask = ((size_t)1 << bits) - 1;
    memset(starts, 0, (mask + 2) * sizeof *starts);
    for (size_t i = 0; i < count; i++)
        starts[(((uint64_t)from[i].key - least) >> shift & mask) + 1]++;
    for (size_t digit = 0; digit < mask; digit++)
        starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++)
        to[starts[((uint64_t)from[i].key - least) >> shift & mask]++] = from[i];
}

bool spli_sort(spli_keyed *items, size_t count)
{
    if (count <= FEW) {
        insertion_sort(items, count);
        return true;
    }
    int64_t least = items[0].key;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        least = spli_min(least, items[i].key);
        sorted &= items[i - 1].key <= items[i].key;
    }
    if (sorted)
        return true;
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= (uint64_t)items[i].key - (uint64_t)least;
    spli_keyed *spare = spli_allocate(count, sizeof *spare);
    if (!spare)
        return false;
    spli_keyed *from = items, *to = spare;
    const int bits = count < MANY ? 8 : WIDEST_DIGIT;
    for (int shift = __builtin_ctzll(varying); shift < 64 && varying >> shift; shift += bits) {
        sort_by_digit(from, to, count, (uint64_t)least, shift, bits);
        spli_keyed *filled = to;
        to = from;
        from = filled;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
    free(spare);
    return true;
}
