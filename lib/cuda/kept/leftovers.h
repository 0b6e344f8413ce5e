/* Prefetching from one submit to the next. Prefetched bytes lie in the run's arenas, which go back to the pools with
 * the run. So the keeper notes what they are, and each arena gets a stamp by which its next taker knows them.
 *
 * For a graph that comes only once, prefetching is a loss. So a submit does it only directly after an equal one:
 *
 *     submit of   plan           finds its first bytes
 *     A           plain          -
 *     A           prefetches     no: an errand uploads them
 *     A           prefetches     yes, and so on
 *     B           plain          -
 *
 * Where the bytes get lost on the way, as when the pool may not keep the arena, the next 16 submits do without. */
#ifndef SPLI_CUDA_KEPT_LEFTOVERS_H
#define SPLI_CUDA_KEPT_LEFTOVERS_H

#include "cuda/kept/tenant.h"

/* Whether a submit of the program should prefetch. It takes the keeper's lock; the other two need it. */
bool spli_graph_recurs(spli_keeper *keeper, const spli_program *program);
/* Since when a newly taken arena of that GPU has had the tenant's prefetched entries, by the keeper's clock; or 0. It
 * spends the arena's stamp. */
uint64_t spli_claim_leftovers(const spli_tenant *tenant, uint32_t gpu, spli_block *arena);
/* After each launch of a tenant. */
void spli_note_leftovers(const spli_tenant *tenant, const spli_slot *slot, bool is_submit);

#endif
