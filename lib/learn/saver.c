/* A program may be killed at any time, so the first save comes soon. Each later one waits four times as long as the one
 * before, up to ten minutes. The last comes when the context is destroyed, or else when the process exits. */
#include "learn/saver.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define FIRST_DELAY_NS ((int64_t)SPLI_NS_PER_S / 2)
#define LONGEST_DELAY_NS ((int64_t)SPLI_NS_PER_S * 600)

static struct {
    pthread_mutex_t lock;
    spli_saver *first;     /* of those that have a thread */
    atomic_int awaited;    /* by the exit handler */
    _Atomic pid_t process; /* a child of fork has none of the threads */
} running = {.lock = PTHREAD_MUTEX_INITIALIZER};

void spli_saver_init(spli_saver *saver, const spl_machine *machine, const spli_devices *devices)
{
    saver->machine = machine;
    saver->devices = devices && spli_cache_locate(devices, &saver->location) ? devices : NULL;
    saver->was_started = saver->has_news = saver->is_awaited = saver->stopping = false;
    saver->runs = false;
    pthread_mutex_init(&saver->lock, NULL);
    spli_bell_init(&saver->bell);
}

static void save(spli_saver *saver, bool was_asked)
{
    spli_error before;
    spli_error_keep(&before);
    spl_machine *copy = NULL;
    pthread_mutex_lock(&saver->lock);
    saver->has_news = false;
    if (spli_machine_copy(saver->machine, &copy) == SPL_OK && was_asked)
        spli_cache_save(saver->devices, copy);
    else if (copy)
        spli_cache_update(saver->devices, copy, &saver->location);
    pthread_mutex_unlock(&saver->lock);
    spl_machine_destroy(copy);
    spli_error_restore(&before);
}

static void answer_exit(spli_saver *saver)
{
    if (!atomic_exchange(&saver->is_awaited, false))
        return;
    if (saver->has_news)
        save(saver, false);
    running.awaited--;
}

static void *save_when_due(void *argument)
{
    spli_saver *saver = argument;
    int64_t delay_ns = FIRST_DELAY_NS;
    int64_t due_ns = 0; /* while there is nothing to save */
    for (unsigned heard = saver->bell.rings; !saver->stopping; heard = saver->bell.rings) {
        answer_exit(saver);
        const int64_t now_ns = spli_now_ns();
        if (!saver->has_news)
            due_ns = 0;
        else if (!due_ns)
            due_ns = now_ns + delay_ns;
        if (!due_ns || now_ns < due_ns) {
            spli_bell_sleep(&saver->bell, heard, due_ns ? due_ns - now_ns : -1);
            continue;
        }
        save(saver, false);
        due_ns = 0;
        delay_ns = spli_min(4 * delay_ns, LONGEST_DELAY_NS);
    }
    answer_exit(saver);
    return NULL;
}

/* The threads do the saving, and the wait is bounded: a signal handler may call exit() with the machine locked. */
static void save_at_exit(void)
{
    if (running.process != getpid() || pthread_mutex_trylock(&running.lock))
        return;
    for (spli_saver *saver = running.first; saver; saver = saver->next) {
        running.awaited++;
        saver->is_awaited = true;
        spli_bell_ring(&saver->bell);
    }
    pthread_mutex_unlock(&running.lock);
    spli_await_zero_at_exit(&running.awaited);
}

static void start_thread(spli_saver *saver)
{
    saver->runs = spli_thread_start(&saver->thread, save_when_due, saver, "spl-saver") == SPL_OK;
    if (!saver->runs)
        return;
    pthread_mutex_lock(&running.lock);
    if (!atomic_exchange(&running.process, getpid()))
        (void)atexit(save_at_exit);
    saver->next = running.first;
    running.first = saver;
    pthread_mutex_unlock(&running.lock);
}

static void end_thread(spli_saver *saver)
{
    pthread_mutex_lock(&running.lock);
    spli_saver **link = &running.first;
    while (*link != saver)
        link = &(*link)->next;
    *link = saver->next;
    pthread_mutex_unlock(&running.lock);
    saver->stopping = true;
    spli_bell_ring(&saver->bell);
    pthread_join(saver->thread, NULL);
}

void spli_saver_free(spli_saver *saver)
{
    if (saver->runs)
        end_thread(saver);
    if (saver->has_news)
        save(saver, false);
    spli_bell_destroy(&saver->bell);
    pthread_mutex_destroy(&saver->lock);
}

void spli_save_now(spli_saver *saver)
{
    if (saver->devices)
        save(saver, true);
}

/* Without a thread, the context still saves when it is destroyed. */
void spli_save_later(spli_saver *saver)
{
    if (!saver->devices || atomic_exchange(&saver->has_news, true))
        return;
    if (atomic_exchange(&saver->was_started, true))
        spli_bell_ring(&saver->bell);
    else
        start_thread(saver);
}
