/* The monotonic clock, and a way to poll that is quick at first and cheap later. */
#ifndef SPLI_BASE_CLOCK_H
#define SPLI_BASE_CLOCK_H

#include <sched.h>
#include <time.h>

#include "base/numbers.h"

enum { SPLI_NS_PER_S = 1000000000, SPLI_FEW_CORES = 4, SPLI_SHORT_SPIN_NS = 200000 };

static inline int64_t spli_now_ns(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SPLI_NS_PER_S + now.tv_nsec;
}

static inline struct timespec spli_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / SPLI_NS_PER_S, .tv_nsec = ns % SPLI_NS_PER_S};
}

/* How long to sleep between two polls, so that sleeping adds well under 1% to the time already waited. */
static inline int64_t spli_nap_ns(int64_t waited_ns)
{
    return spli_min(waited_ns / 256, 1000000);
}

/* One turn of a spin. A long one offers its core to others, since the machine may have more threads than cores. */
static inline void spli_relax(int64_t waited_ns)
{
    if (waited_ns >= SPLI_SHORT_SPIN_NS) {
        (void)sched_yield();
        return;
    }
    for (int i = 0; i < 8; i++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
    }
}

/* Between two polls for what is usually brief: spins at first, and then sleeps. */
static inline void spli_pause(int64_t waited_ns)
{
    const struct timespec nap = spli_timespec(spli_nap_ns(waited_ns));
    if (waited_ns < SPLI_SHORT_SPIN_NS)
        spli_relax(waited_ns);
    else
        (void)nanosleep(&nap, NULL);
}

#endif
