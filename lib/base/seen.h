/* The hashes of what a search has tried, so that it leaves out repeats. It remembers only the first few. */
#ifndef SPLI_BASE_SEEN_H
#define SPLI_BASE_SEEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SPLI_MOST_SEEN = 64 };

typedef struct {
    uint64_t at[SPLI_MOST_SEEN];
    size_t count;
} spli_seen;

/* From now on it has been. */
static inline bool spli_was_seen(spli_seen *seen, uint64_t hash)
{
    for (size_t i = 0; i < seen->count; i++)
        if (seen->at[i] == hash)
            return true;
    if (seen->count < SPLI_MOST_SEEN)
        seen->at[seen->count++] = hash;
    return false;
}

#endif
