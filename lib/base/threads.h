/* Starting the library's threads, and waking them quickly. */
#ifndef SPLI_BASE_THREADS_H
#define SPLI_BASE_THREADS_H

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include <streamplan/streamplan.h>

#include "base/cores.h"

/* One thread listens, and any may ring. Waking a sleeper takes about as long as a staging chunk needs on the link,
 * so the listener spins for a while first. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t rung;
    atomic_uint rings;
    atomic_bool asleep;
} spli_bell;

void spli_bell_init(spli_bell *bell);
void spli_bell_destroy(spli_bell *bell);
void spli_bell_ring(spli_bell *bell);
/* Returns once `rings` differs from `heard`, or after `limit_ns` unless that is negative. */
void spli_bell_sleep(spli_bell *bell, unsigned heard, int64_t limit_ns);
/* Spins, then sleeps, until `rings` differs from `heard`. */
void spli_bell_await(spli_bell *bell, unsigned heard, int cores);

/* On the monotonic clock. */
void spli_condition_init(pthread_cond_t *condition);
/* The thread takes no asynchronous signals outside spli_call_as(), and may run wherever the process may. */
spl_status spli_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, const char *name);
pid_t spli_thread_id(void);
bool spli_thread_has_ended(pid_t id);
/* For an exit handler: gives other threads two seconds to finish the work that `count` counts. */
void spli_await_zero_at_exit(const atomic_int *count);

/* What a callback would find if the thread that launched it ran it too. */
typedef struct {
    sigset_t blocked;
    fenv_t arithmetic; /* rounding, traps and flushing to zero */
} spli_caller;

void spli_note_caller(spli_caller *caller);
/* On a thread of the application's this only calls, and does not read `caller`. */
int spli_call_as(const spli_caller *caller, int (*callback)(const spl_frame *), const spl_frame *frame);

#endif
