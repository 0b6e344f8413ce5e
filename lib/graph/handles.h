/* The process's handles of kept data. An `spl_data *` is no address but a name: a row of one table, and the count of
 * handles that had been made by then. So graphs, plans and caches may hold one for as long as they like without keeping
 * anything alive, and one that was destroyed is told from every later one. */
#ifndef SPLI_GRAPH_HANDLES_H
#define SPLI_GRAPH_HANDLES_H

#include <streamplan/streamplan.h>

#include "base/array.h"

typedef struct {
    const spl_data *name; /* NULL while the row is free */
    void *host;
    int64_t bytes;
    struct spli_datum *datum; /* what the context that it has joined knows of it; else NULL */
    bool is_lost;             /* as the last context left it */
    uint32_t next_free;
} spli_handle;

/* All that follows needs the lock. A thread that holds it takes no other. */
void spli_handles_lock(void);
void spli_handles_unlock(void);

/* NULL if there is none of that name. The pointer lasts until the lock is let go. */
spli_handle *spli_handle_find(const spl_data *name);
void spli_handle_remove(spli_handle *handle);

/* Lets the lock go until a handle has left its context; and says that one has. */
void spli_handles_await_leaving(void);
void spli_handles_announce_leaving(void);

#endif
