/* The measured costs that a machine remembers: a bounded table, which forgets its older half when it is full. */
#ifndef SPLI_MACHINE_LEARNED_H
#define SPLI_MACHINE_LEARNED_H

#include "machine/machine.h"

enum { SPLI_MAX_LEARNED = 4096 };

/* The numbers are not negative, and `ns` is at most SPLI_MAX_COST_US microseconds. */
typedef struct {
    uint64_t identity, family; /* as in spli_work */
    int64_t ns, width;         /* as in spli_cost */
    int64_t blocks;            /* 0 if it has none, or they are unknown */
    int64_t size;              /* spli_task_size(), by which it scales to the rest of its family */
} spli_measured;

size_t spli_learned_count(const spl_machine *machine);
/* Oldest first. Adding them in this order to a machine that has none gives the same estimates. */
const spli_measured *spli_learned_at(const spl_machine *machine, size_t index);
/* Replaces one of equal identity. SPL_INVALID for a number out of range. */
spl_status spli_learned_add(spl_machine *machine, const spli_measured *measured);

/* These give NULL if there is none. What they give lasts until the next addition. */
const spli_measured *spli_learned_find(const spl_machine *machine, uint64_t identity);
const spli_measured *spli_learned_nearest(const spl_machine *machine, uint64_t family, int64_t size);

/* Gives `copy` a table of its own, whatever it pointed to. Release a table with free(). */
spl_status spli_learned_copy(const spl_machine *machine, spl_machine *copy);

#endif
