#include "base/threads.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

enum { SPIN_NS = 500000, LEAST_STACK_BYTES = 8 << 20, EXIT_NAP_NS = 500000, MOST_EXIT_NAPS = 4000 };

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
    const int64_t spin_ns = cores > SPLI_FEW_CORES ? SPIN_NS : 0;
    const int64_t began_ns = spli_now_ns();
    while (bell->rings == heard) {
        const int64_t waited_ns = spli_now_ns() - began_ns;
        if (waited_ns < spin_ns)
            spli_relax(waited_ns);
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

typedef struct {
    void *(*body)(void *);
    void *argument;
} thread_start;

/* False within a callback, which may itself launch on another context and so be the caller. */
static _Thread_local bool is_our_thread;

static void *begin_thread(void *given)
{
    const thread_start start = *(const thread_start *)given;
    free(given);
    is_our_thread = true;
    (void)fesetenv(FE_DFL_ENV); /* the creator's may trap, or round another way */
    return start.body(start.argument);
}

/* A new thread has its creator's signal mask from its first instruction, so the creator takes on the thread's. */
static int create_without_signals(pthread_t *thread, const pthread_attr_t *attributes, thread_start *start)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int error = pthread_create(thread, attributes, begin_thread, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

spl_status spli_thread_start(pthread_t *thread, void *(*body)(void *), void *argument, const char *name)
{
    thread_start *start = spli_allocate(1, sizeof *start);
    if (!start)
        return SPL_NO_MEMORY;
    *start = (thread_start){body, argument};
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    pthread_attr_init(&attributes);
    /* The default follows `ulimit -s`, save that "unlimited" gives only 2 MiB. */
    if (!pthread_attr_getstacksize(&attributes, &stack_bytes) && stack_bytes < LEAST_STACK_BYTES)
        (void)pthread_attr_setstacksize(&attributes, LEAST_STACK_BYTES);
    const int error = create_without_signals(thread, &attributes, start);
    pthread_attr_destroy(&attributes);
    if (error) {
        free(start);
        return spli_fail(SPL_NO_MEMORY, "cannot start a thread (%s); lower the context's .threads", strerror(error));
    }
    spli_cores cores; /* the creator may be one of the application's threads, bound to one core */
    if (spli_process_cores(&cores))
        (void)pthread_setaffinity_np(*thread, sizeof cores, cores.sets);
    (void)pthread_setname_np(*thread, name);
    return SPL_OK;
}

pid_t spli_thread_id(void)
{
    static _Thread_local pid_t id; /* to ask costs a system call */
    if (!id)
        id = gettid();
    return id;
}

bool spli_thread_has_ended(pid_t id)
{
    return tgkill(getpid(), id, 0) && errno == ESRCH; /* signal 0 only asks */
}

void spli_await_zero_at_exit(const atomic_int *count)
{
    const struct timespec nap = spli_timespec(EXIT_NAP_NS);
    for (int naps = 0; *count && naps < MOST_EXIT_NAPS; naps++)
        (void)nanosleep(&nap, NULL);
}

void spli_note_caller(spli_caller *caller)
{
    pthread_sigmask(SIG_SETMASK, NULL, &caller->blocked);
    (void)fegetenv(&caller->arithmetic);
}

/* A program inherits the signal mask of the thread that starts it, and system(), popen() and posix_spawn() run no fork
 * handlers. So the mask must be right for as long as the callback runs. The caller's is: it lets through only signals
 * that the application already takes on a thread of its own, and none that it blocks for sigwait() or a signalfd. */
int spli_call_as(const spli_caller *caller, int (*callback)(const spl_frame *), const spl_frame *frame)
{
    if (!is_our_thread)
        return callback(frame);
    sigset_t ours;
    (void)fesetenv(&caller->arithmetic);
    pthread_sigmask(SIG_SETMASK, &caller->blocked, &ours);
    is_our_thread = false;
    const int result = callback(frame);
    is_our_thread = true;
    pthread_sigmask(SIG_SETMASK, &ours, NULL);
    (void)fesetenv(FE_DFL_ENV);
    return result;
}
