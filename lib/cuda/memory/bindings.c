#include "cuda/memory/bindings.h"

#include <string.h>

spli_bindings *spli_bindings_create(spli_pools *pools, uint32_t sides, void *const *addresses,
                                    const spli_allocation *allocations, const spli_resident *resident,
                                    uint32_t resident_count)
{
    spli_bindings *made = spli_allocate(1, sizeof *made + sides * (sizeof *addresses + sizeof *allocations) +
                                               resident_count * sizeof *resident);
    if (!made)
        return NULL;
    *made = (spli_bindings){.references = 1, .addresses = (void **)(made + 1), .pools = pools};
    made->allocations = (spli_allocation *)(made->addresses + sides);
    memcpy((void *)made->addresses, (const void *)addresses, sides * sizeof *addresses);
    memcpy(made->allocations, allocations, sides * sizeof *allocations);
    made->resident = (spli_resident *)(made->allocations + sides);
    made->resident_count = resident_count;
    if (resident_count)
        memcpy(made->resident, resident, resident_count * sizeof *resident);
    return made;
}

spli_bindings *spli_bindings_retain(spli_bindings *bindings)
{
    bindings->references++;
    return bindings;
}

void spli_bindings_release(spli_bindings **bindings)
{
    if (*bindings && !--(*bindings)->references) {
        spli_table_give((*bindings)->pools, &(*bindings)->table);
        free(*bindings);
    }
    *bindings = NULL;
}
