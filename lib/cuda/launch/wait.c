/* Waits poll, because a blocking event wakes its thread tens of microseconds late and knows no time-out.
 * They spin for a bounded while and then sleep between polls. The wait for a launch that is known to be brief is left
 * to CUDA, which spins too: that brings out what kernels have printed, and saves a microsecond. */
#include "cuda/launch/wait.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "cuda/device/app_streams.h"
#include "cuda/device/drain.h"
#include "cuda/device/faults.h"
#include "cuda/launch/deadlock.h"
#include "cuda/launch/enter.h"

enum { SPIN_NS = 20000000 };

typedef struct {
    spli_history *history;
    spli_launch *launch;
    int64_t began_ns, deadline_ns;
    bool is_interruptible;
    bool has_flushed; /* what kernels have printed */
} waiter;

static bool has_limit(const waiter *self)
{
    return self->deadline_ns != SPLI_NO_DEADLINE || self->is_interruptible;
}

static bool must_give_up(const waiter *self, int64_t now_ns)
{
    return now_ns >= self->deadline_ns || (self->is_interruptible && spli_is_interrupted());
}

/* False if it must give up. */
static bool pause_waiting(const waiter *self, int64_t spin_ns)
{
    const int cores = self->history->queue->cores;
    const int64_t now_ns = spli_now_ns();
    if (must_give_up(self, now_ns))
        return false;
    if (now_ns - self->began_ns < (cores > SPLI_FEW_CORES ? spin_ns : SPLI_SHORT_SPIN_NS)) {
        spli_relax(now_ns - self->began_ns);
    } else {
        const struct timespec nap =
            spli_timespec(spli_min(spli_nap_ns(now_ns - self->began_ns), self->deadline_ns - now_ns));
        (void)nanosleep(&nap, NULL);
    }
    return true;
}

/* Host tasks need this thread's core, and so does staging if there are few. */
static int64_t issue_spin_ns(const waiter *self)
{
    if (self->history->queue->cores <= SPLI_FEW_CORES)
        return self->launch->is_light ? SPLI_SHORT_SPIN_NS : 0;
    return self->launch->only_stages ? SPIN_NS : SPLI_SHORT_SPIN_NS;
}

/* After a time-out the application can still go through the sections. */
static void abandon_unless_timed(const waiter *self, uint32_t task)
{
    if (self->launch->passage && self->deadline_ns == SPLI_NO_DEADLINE)
        spli_abandon_sections(self->launch, task);
}

/* It may return before the launch is issued. */
static void sleep_for_issue(spli_queue *queue, const spli_launch *launch, int64_t deadline_ns)
{
    pthread_mutex_lock(&queue->lock);
    if (!launch->issued && deadline_ns == SPLI_NO_DEADLINE)
        spli_await_change(queue, launch);
    else if (!launch->issued)
        spli_sleep_until_change(queue, deadline_ns);
    pthread_mutex_unlock(&queue->lock);
}

static bool await_issue(const waiter *self)
{
    spli_queue *queue = self->history->queue;
    const int64_t spin_ns = issue_spin_ns(self);
    abandon_unless_timed(self, SPLI_NONE);
    while (!self->launch->issued && spli_now_ns() - self->began_ns < spin_ns)
        if (!spli_issuer_help(self->history->issuer, self->launch, has_limit(self)) && !pause_waiting(self, spin_ns))
            return false;
    if (self->launch->issued)
        return true;
    spli_bell_ring(&queue->bell);
    while (!self->launch->issued && !must_give_up(self, spli_now_ns()))
        sleep_for_issue(queue, self->launch, self->deadline_ns);
    return self->launch->issued;
}

static void fail(const waiter *self, CUresult result)
{
    spli_launch_fail(self->history, self->launch,
                     spli_fail_noticed(self->launch->gpu, result, "while waiting for the run"));
}

static bool await_end(waiter *self)
{
    const bool lets_cuda_wait = self->launch->is_brief && !has_limit(self);
    if (!await_issue(self))
        return false;
    while (!self->launch->complete) {
        const CUresult result = lets_cuda_wait ? spli_cu.EventSynchronize(self->launch->end)
                                               : spli_query_event(self->launch->gpu, self->launch->end);
        self->has_flushed = lets_cuda_wait && result == CUDA_SUCCESS;
        if (result == CUDA_SUCCESS)
            break;
        if (result != CUDA_ERROR_NOT_READY) {
            fail(self, result);
            spli_drain(self->launch->gpu, self->launch->end, self->launch->end_stream);
            break;
        }
        if (!pause_waiting(self, SPIN_NS))
            return false;
    }
    return true;
}

typedef enum { TASK_ENDED, TASK_UNDER_WAY, TASK_UNKNOWN } task_state;

/* With the queue's `lock`, without which the launch could become complete, and its executable go. */
static task_state look_at_task(const waiter *self, uint32_t task, CUresult *error)
{
    const spli_launch *launch = self->launch;
    if (launch->complete || launch->stopped)
        return TASK_UNKNOWN;
    const spli_executable *executable = launch->inputs.executable;
    if (executable->marks.first_ending[task] == SPLI_NONE)
        return TASK_UNKNOWN;
    for (uint32_t e = executable->marks.first_ending[task]; e != SPLI_NONE; e = executable->marks.endings.at[e].next) {
        const uint32_t step = executable->marks.endings.at[e].step;
        const uint32_t mark = executable->steps[step].mark;
        const bool issued = launch->issued;
        if (launch->cursors.at[executable->plan->steps.at[step].stream].reached <= step)
            return issued ? TASK_UNKNOWN : TASK_UNDER_WAY; /* a replay reaches no single step */
        if (!spli_step_stream(executable, step))
            continue;
        if (mark >= launch->marks.count)
            return TASK_UNKNOWN;
        const CUresult result = spli_query_event(launch->gpu, launch->marks.at[mark].event);
        if (result == CUDA_ERROR_NOT_READY)
            return TASK_UNDER_WAY;
        if ((*error = result) != CUDA_SUCCESS)
            return TASK_UNKNOWN;
    }
    return TASK_ENDED;
}

static task_state await_task(const waiter *self, uint32_t task)
{
    abandon_unless_timed(self, task);
    if (!self->launch->issued)
        spli_bell_ring(&self->history->queue->bell);
    for (;;) {
        CUresult error = CUDA_SUCCESS;
        pthread_mutex_lock(&self->history->queue->lock);
        const task_state state = look_at_task(self, task, &error);
        if (state == TASK_UNDER_WAY && self->deadline_ns == SPLI_NO_DEADLINE &&
            spli_now_ns() - self->began_ns > SPLI_LOOK_AGAIN_NS)
            (void)spli_break_deadlock(self->history->queue, self->launch, self->launch);
        pthread_mutex_unlock(&self->history->queue->lock);
        if (error != CUDA_SUCCESS)
            fail(self, error);
        if (state != TASK_UNDER_WAY || !pause_waiting(self, SPLI_SHORT_SPIN_NS))
            return state;
    }
}

static spli_launch *find_launch(const spli_history *history, int64_t ticket)
{
    if (!history->oldest || ticket < history->oldest->inputs.ticket)
        return NULL;
    spli_launch *launch = ticket == history->newest->inputs.ticket ? history->newest : history->oldest;
    while (launch->inputs.ticket != ticket)
        launch = launch->next;
    return launch;
}

/* With the queue's `lock`, which it lets go while it waits. */
static spl_status await_ticket(waiter self, int64_t ticket, uint32_t task)
{
    spli_history *history = self.history;
    self.launch = spli_launch_retain(find_launch(history, ticket));
    if (!self.launch)
        return SPL_OK;
    pthread_mutex_unlock(&history->queue->lock);
    self.began_ns = spli_now_ns();
    const task_state state = task == SPLI_NONE ? TASK_UNKNOWN : await_task(&self, task);
    const bool ended = state == TASK_UNKNOWN && await_end(&self);
    pthread_mutex_lock(&history->queue->lock);
    if (ended)
        spli_retire_launches(history, ticket);
    if (self.has_flushed && !history->oldest)
        history->flushes_prints = NULL;
    const bool has_sections_left = spli_awaits_application(self.launch);
    spli_launch_release(history->queue, &self.launch);
    if (ended || state == TASK_ENDED)
        return SPL_OK;
    return spli_fail(SPL_TIMEOUT, "launch %" PRId64 " is still under way; %s", ticket,
                     has_sections_left ? "go through its sections, or call spl_abandon()" : "wait again");
}

static bool has_failed(const spli_history *history, int64_t ticket)
{
    return history->failure.status != SPL_OK && history->first_failed <= ticket && ticket <= history->last_failed;
}

static waiter interruptible(spli_history *history, int64_t deadline_ns)
{
    return (waiter){.history = history, .deadline_ns = deadline_ns, .is_interruptible = spli_has_interrupt()};
}

static spl_status wait_as(waiter self, int64_t ticket, uint32_t task)
{
    spli_history *history = self.history;
    spl_status status = SPL_OK;
    pthread_mutex_lock(&history->queue->lock);
    ticket = ticket ? ticket : history->last_ticket;
    if (ticket < 0 || ticket > history->last_ticket)
        status = spli_fail(SPL_INVALID,
                           "the run has given no ticket %" PRId64 "; pass one from spl_launch(), or 0 "
                           "for the newest",
                           ticket);
    else
        status = await_ticket(self, ticket, task);
    if (status == SPL_OK && has_failed(history, ticket))
        status = await_ticket(self, spli_min(history->last_failed, history->last_ticket), SPLI_NONE);
    if (status == SPL_OK && has_failed(history, ticket)) {
        history->failure_reported = true;
        status = spli_error_raise(&history->failure);
    }
    const spli_gpu *printing = status == SPL_TIMEOUT ? NULL : history->flushes_prints;
    if (!history->oldest)
        history->flushes_prints = NULL;
    pthread_mutex_unlock(&history->queue->lock);
    /* What kernels have printed comes out at any synchronising call, and a query is none. */
    for (const spli_gpu *gpu = printing; gpu && gpu < printing + printing->count; gpu++)
        if (!spli_gpu_is_repeated(gpu))
            (void)spli_cu.StreamSynchronize(gpu->idle_stream);
    return status;
}

spl_status spli_wait(spli_history *history, int64_t ticket, uint32_t task, int64_t deadline_ns)
{
    return wait_as(interruptible(history, deadline_ns), ticket, task);
}

spl_status spli_wait_out(spli_history *history)
{
    return wait_as((waiter){.history = history, .deadline_ns = SPLI_NO_DEADLINE}, 0, SPLI_NONE);
}

spl_status spli_report_failure(spli_history *history)
{
    pthread_mutex_lock(&history->queue->lock);
    const bool unreported = has_failed(history, history->last_ticket) && !history->failure_reported;
    pthread_mutex_unlock(&history->queue->lock);
    return unreported ? spli_wait(history, 0, SPLI_NONE, SPLI_NO_DEADLINE) : SPL_OK;
}

spl_status spli_settle(spli_history *history)
{
    pthread_mutex_lock(&history->queue->lock);
    const spl_status status = await_ticket(interruptible(history, SPLI_NO_DEADLINE), history->last_ticket, SPLI_NONE);
    pthread_mutex_unlock(&history->queue->lock);
    return status == SPL_OK ? spli_report_failure(history) : status;
}

spl_status spli_join(spli_history *history, CUstream stream)
{
    spli_queue *queue = history->queue;
    spl_status status = SPL_OK;
    pthread_mutex_lock(&queue->lock);
    const int64_t ticket = history->last_ticket;
    waiter self = interruptible(history, SPLI_NO_DEADLINE);
    self.launch = spli_launch_retain(history->newest);
    pthread_mutex_unlock(&queue->lock);
    self.began_ns = spli_now_ns();
    if (self.launch && !await_issue(&self))
        status = SPL_TIMEOUT;
    else if (self.launch && !self.launch->complete)
        status = spli_make_stream_wait(self.launch->gpu, stream, self.launch->end);
    pthread_mutex_lock(&queue->lock);
    const bool failed = status != SPL_TIMEOUT && has_failed(history, ticket);
    spli_launch_release(queue, &self.launch);
    pthread_mutex_unlock(&queue->lock);
    return failed ? spli_wait(history, ticket, SPLI_NONE, SPLI_NO_DEADLINE) : status;
}

void spli_launch_await(spli_queue *queue, const spli_launch *launch)
{
    if (!launch)
        return;
    pthread_mutex_lock(&queue->lock);
    if (!launch->issued) /* a light one may have been left to its wait */
        spli_bell_ring(&queue->bell);
    while (!launch->issued)
        spli_await_change(queue, launch);
    pthread_mutex_unlock(&queue->lock);
    if (!launch->complete)
        spli_drain(launch->gpu, launch->end, launch->end_stream);
}

spl_status spli_launch_await_unless_interrupted(spli_queue *queue, const spli_launch *launch)
{
    const int64_t began_ns = spli_now_ns();
    if (spli_has_interrupt() && !launch->issued)
        spli_bell_ring(&queue->bell);
    while (spli_has_interrupt() && spli_launch_is_under_way(launch)) {
        if (spli_is_interrupted())
            return SPL_TIMEOUT;
        if (launch->issued)
            spli_pause(spli_now_ns() - began_ns);
        else
            sleep_for_issue(queue, launch, SPLI_NO_DEADLINE);
    }
    spli_launch_await(queue, launch);
    return SPL_OK;
}
