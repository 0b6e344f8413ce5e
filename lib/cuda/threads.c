#include "cuda/threads.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cuda/clock.h"

enum { SPIN_NS = 500000 };

void spli_bell_init(spli_bell *bell)
{
    pthread_mutex_init(&bell->lock, NULL);
    spli_condition_init(&bell->rung);
}

void spli_bell_destroy(spli_bell *bell)
{
    pthread_cond_destroy(&bell->rung);
    pthread_mutex_destroy(&bell->lock);
}

/* The ringer writes `rings` and reads `asleep`; the sleeper does the reverse. So one of them sees the other. */
void spli_bell_ring(spli_bell *bell)
{
    bell->rings++;
    if (!bell->asleep)
        return;
    pthread_mutex_lock(&bell->lock);
    pthread_cond_signal(&bell->rung);
    pthread_mutex_unlock(&bell->lock);
}

void spli_bell_sleep(spli_bell *bell, unsigned heard, int64_t limit_ns)
{
    const struct timespec until = spli_timespec(spli_now_ns() + limit_ns);
    int timed_out = 0;
    pthread_mutex_lock(&bell->lock);
    bell->asleep = true;
    while (bell->rings == heard && !timed_out)
        timed_out = limit_ns < 0 ? pthread_cond_wait(&bell->rung, &bell->lock)
                                 : pthread_cond_timedwait(&bell->rung, &bell->lock, &until);
    bell->asleep = false;
    pthread_mutex_unlock(&bell->lock);
}

void spli_bell_await(spli_bell *bell, unsigned heard, int cores)
{
    /* With few cores a yield gives a whole time slice away, while a sleeper is woken ahead of others. */
    const int64_t until_ns = cores > SPLI_FEW_CORES ? spli_now_ns() + SPIN_NS : 0;
    while (bell->rings == heard) {
        if (spli_now_ns() < until_ns)
            (void)sched_yield(); /* there may be more workers than cores */
        else
            spli_bell_sleep(bell, heard, -1);
    }
}

void spli_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

int spli_usable_cores(void)
{
    cpu_set_t set; /* the call fails on a host with more cores than this holds */
    return sched_getaffinity(getpid(), sizeof set, &set) ? CPU_SETSIZE : CPU_COUNT(&set);
}

spl_status spli_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, const char *name)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return spli_fail(SPL_NO_MEMORY, "cannot start a thread (%s); lower the context's .threads", strerror(error));
    cpu_set_t cores; /* the creator may be one of the application's threads, bound to one core */
    if (!sched_getaffinity(getpid(), sizeof cores, &cores))
        (void)pthread_setaffinity_np(*thread, sizeof cores, &cores);
    (void)pthread_setname_np(*thread, name);
    return SPL_OK;
}
