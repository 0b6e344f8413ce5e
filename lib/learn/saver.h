/* Keeping the cache up to date with a context's machine, on a thread of its own, so that no launch waits for a file. */
#ifndef SPLI_LEARN_SAVER_H
#define SPLI_LEARN_SAVER_H

#include "base/threads.h"
#include "learn/cache.h"

typedef struct spli_saver {
    const spl_machine *machine;
    const spli_devices *devices; /* NULL if nothing is saved */
    spli_cache_location location;
    pthread_mutex_t lock; /* held while saving, so that an older machine never overwrites a newer one */
    spli_bell bell;
    pthread_t thread;
    atomic_bool was_started, has_news, is_awaited, stopping;
    bool runs;
    struct spli_saver *next; /* in the process, of those whose thread runs */
} spli_saver;

/* It starts no thread yet, and must not move afterwards. The machine and the devices must outlive it. */
void spli_saver_init(spli_saver *saver, const spl_machine *machine, const spli_devices *devices);
/* Saves what is not yet saved. */
void spli_saver_free(spli_saver *saver);

/* Neither may be called with the machine's lock, and neither fails. */
/* After spl_measure() or spl_calibrate(). */
void spli_save_now(spli_saver *saver);
/* After an ordinary launch has changed the machine. */
void spli_save_later(spli_saver *saver);

#endif
