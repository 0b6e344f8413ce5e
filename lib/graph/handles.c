#include "graph/handles.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/error.h"
#include "graph/program.h"

enum { ROW_BITS = 24, MOST_HANDLES = 1 << ROW_BITS };
_Static_assert(sizeof(uintptr_t) == 8, "a name needs 40 bits for its count");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_left = PTHREAD_COND_INITIALIZER;
static SPLI_ARRAY(spli_handle) table;
static uint32_t first_free = SPLI_NONE;
static size_t living;
static uintptr_t made;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

/* Else a child could inherit the lock from a thread that it does not have. */
static void guard_forks(void)
{
    (void)pthread_atfork(take_lock, spli_handles_unlock, spli_handles_unlock);
}

void spli_handles_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    take_lock();
}

void spli_handles_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

spli_handle *spli_handle_find(const spl_data *name)
{
    const size_t row = (uintptr_t)name % MOST_HANDLES;
    return name && row < table.count && table.at[row].name == name ? &table.at[row] : NULL;
}

void spli_handle_remove(spli_handle *handle)
{
    *handle = (spli_handle){.next_free = first_free};
    first_free = (uint32_t)(handle - table.at);
    if (--living)
        return;
    spli_clear(&table);
    first_free = SPLI_NONE;
}

void spli_handles_await_leaving(void)
{
    pthread_cond_wait(&has_left, &lock);
}

void spli_handles_announce_leaving(void)
{
    pthread_cond_broadcast(&has_left);
}

static spl_status add_handle(void *host, int64_t bytes, spl_data **name)
{
    if (living == MOST_HANDLES)
        return spli_fail(SPL_LIMIT, "there are %d handles of kept data already; destroy some", MOST_HANDLES);
    if (first_free == SPLI_NONE) {
        if (!spli_push(&table, (spli_handle){.next_free = SPLI_NONE}))
            return SPL_NO_MEMORY;
        first_free = (uint32_t)table.count - 1;
    }
    spli_handle *handle = &table.at[first_free];
    *name = (spl_data *)(++made << (unsigned)ROW_BITS | first_free); /* NOLINT(performance-no-int-to-ptr) */
    first_free = handle->next_free;
    *handle = (spli_handle){.name = *name, .host = host, .bytes = bytes};
    living++;
    return SPL_OK;
}

static spl_status check_memory(const void *host, int64_t bytes)
{
    if (bytes < 0)
        return spli_fail(SPL_INVALID, "spl_data_create() got a negative size; check the arithmetic behind its bytes");
    if (bytes > SPLI_MAX_BYTES)
        return spli_fail(SPL_LIMIT, "the data is over the limit of 2^48 bytes");
    if (!host && bytes)
        return spli_fail(SPL_INVALID, "spl_data_create() got NULL for its %" PRId64 " bytes of host memory", bytes);
    if ((uintptr_t)host > UINTPTR_MAX - (uintptr_t)bytes)
        return spli_fail(SPL_INVALID, "the data runs past the end of the address space; check its pointer");
    return SPL_OK;
}

spl_data *spl_data_create(const void *host, int64_t bytes)
{
    spl_data *name = NULL;
    if (check_memory(host, bytes) != SPL_OK)
        return NULL;
    spli_handles_lock();
    (void)add_handle((void *)host, bytes, &name);
    spli_handles_unlock();
    return name;
}
