/* Bringing kept data home: when the application asks, and before a replica is freed. These need the keeper's lock and
 * the first GPU current, and may step aside (kept/lock.h). */
#ifndef SPLI_CUDA_RESIDENCY_HOME_H
#define SPLI_CUDA_RESIDENCY_HOME_H

#include "cuda/kept/keeper.h"

/* Downloads what is dirty in these, and waits for that. After a failure it is still dirty, or lost. */
spl_status spli_bring_home(spl_context *context, spli_replica *const *replicas, size_t count);
/* Brings them home and frees them. A failure frees none. */
spl_status spli_evict(spl_context *context, spli_replica *const *replicas, size_t count);
/* As far as it can. */
spl_status spli_evict_all(spli_keeper *keeper);
/* Brings all data home and sets the handles free. Every run must be gone, so it needs no lock. */
void spli_dismiss_data(spli_keeper *keeper);

/* The public calls, for data that has joined. The caller needs a reference, since a fetch lets the lock go. */
spl_status spli_datum_fetch(spli_datum *datum);
spl_status spli_datum_change(spli_datum *datum);
spl_status spli_datum_destroy(spli_datum *datum);

#endif
