#include "base/bitset.h"

#include <string.h>

bool spli_bitset_reset(spli_bitset *set, uint32_t size)
{
    uint32_t total = 0;
    set->levels = 0;
    do {
        size = size / 64 + 1;
        set->level_start[set->levels++] = total;
        total += size;
    } while (size > 1);
    set->level_start[set->levels] = total;
    if (!spli_resize(&set->words, total))
        return false;
    memset(set->words.at, 0, total * sizeof(uint64_t));
    return true;
}
