#include "cuda/calibrate/memcpy_rate.h"

#include "base/clock.h"
#include "base/streaming.h"
#include "base/threads.h"
#include "machine/machine.h"

enum { MOST_SLOT_BYTES = 4 << 20 };

typedef struct {
    pthread_t thread;
    char *slot;
    const char *from;
    size_t slot_bytes, bytes;
} share;

static void *copy_share(void *argument)
{
    const share *own = argument;
    for (size_t done = 0; done < own->bytes; done += own->slot_bytes)
        spli_stream_bytes(own->slot, own->from + done,
                          own->bytes - done < own->slot_bytes ? own->bytes - done : own->slot_bytes);
    return NULL;
}

spl_status spli_time_memcpy(char *pinned, size_t pinned_bytes, const char *pageable, size_t pageable_bytes,
                            int64_t threads, int64_t *ns)
{
    share shares[SPLI_MAX_STAGING_THREADS];
    const size_t count = (size_t)spli_min(spli_max(threads, 1), SPLI_MAX_STAGING_THREADS);
    const size_t slot_bytes = (size_t)spli_min((int64_t)(pinned_bytes / count), MOST_SLOT_BYTES);
    const size_t bytes = pageable_bytes / count;
    const int64_t start_ns = spli_now_ns();
    size_t started = 0;
    for (; started < count; started++) {
        share *own = &shares[started];
        *own = (share){.from = pageable + started * bytes, .slot_bytes = slot_bytes, .bytes = bytes};
        own->slot = pinned + started * slot_bytes;
        if (spli_thread_start(&own->thread, copy_share, own, "spl-calibrate") != SPL_OK)
            break;
    }
    for (size_t i = 0; i < started; i++)
        (void)pthread_join(shares[i].thread, NULL);
    *ns = spli_now_ns() - start_ns;
    return started == count ? SPL_OK : SPL_NO_MEMORY;
}
