#include "base/descriptor.h"

#include <string.h>

#include "base/error.h"

enum { LARGEST_DESCRIPTOR = 4096 };

spl_status spli_read_descriptor(void *ours, size_t our_size, const void *theirs, size_t their_size, const char *type)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return SPL_OK;
    if (!their_size || their_size % sizeof(uint64_t) || their_size > LARGEST_DESCRIPTOR)
        return spli_fail(SPL_INVALID, "%zu is not the size of an %s; pass sizeof(%s)", their_size, type, type);
    for (size_t i = our_size; i < their_size; i++)
        if (((const unsigned char *)theirs)[i])
            return spli_fail(SPL_INVALID, "this %s sets a field from a newer streamplan; update the library", type);
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return SPL_OK;
}
