#include "cuda/launch/crew.h"

#include <string.h>

#include "base/clock.h"
#include "cuda/steps/arguments.h"
#include "cuda/steps/copies.h"
#include "cuda/steps/nvtx.h"

enum { SPIN_NS = 500000 }; /* waking a worker takes about as long as a staging copy does */

typedef struct {
    spli_launch *launch;
    uint32_t step;
} job;

struct spli_inbox {
    spli_crew *crew;
    bool urgent;
    bool is_served; /* it is among the waiting ones, or a worker is at its first job */
    spli_inbox *next_waiting;
    SPLI_ARRAY(job) jobs;
    size_t taken;
};

typedef struct {
    spli_inbox *first, *last;
} inbox_list;

struct spli_crew {
    spli_queue *queue;
    size_t most_workers;
    SPLI_ARRAY(pthread_t) workers;
    SPLI_ARRAY(spli_inbox *) inboxes;
    atomic_int unclaimed; /* waiting inboxes. A thread takes one off this before it takes the lock */
    atomic_int looking;   /* workers that are awake, or have been woken, and have no job */
    atomic_bool stopping;

    pthread_mutex_t lock; /* for the rest, and for the inboxes */
    pthread_cond_t woken;
    inbox_list normal, urgent; /* those that wait for a worker */
    int asleep, wakes;         /* workers; and those that have been woken and do not know it yet */
};

spl_status spli_run_on_thread(spli_launch *launch, uint32_t index)
{
    const spl_plan *plan = spli_launch_plan(launch);
    const spli_step *step = &plan->steps.at[index];
    spl_status status = SPL_OK;
    if (step->kind == SPLI_STEP_HOST) { /* for each task, since the one before may have changed both */
        (void)spli_swap_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
        status = SPLI_CU(CtxSetCurrent, launch->gpu->cuda);
    }
    if (status != SPL_OK)
        return status;
    if (launch->timer)
        (void)spli_timer_start(launch->timer, index, NULL);
    spli_nvtx_open(plan, step);
    if (step->kind == SPLI_STEP_HOST)
        status = spli_call_back(&launch->inputs, step);
    else
        spli_stage_moves(plan, step, &launch->inputs.bases);
    spli_nvtx_close();
    if (launch->timer)
        (void)spli_timer_end(launch->timer, index, NULL);
    if (status == SPL_OK)
        launch->cursors.at[step->stream].reached = index + 1;
    return status;
}

/* ---- With the crew's lock */

static void add_waiting(spli_crew *crew, spli_inbox *inbox)
{
    inbox_list *list = inbox->urgent ? &crew->urgent : &crew->normal;
    inbox->next_waiting = NULL;
    *(list->first ? &list->last->next_waiting : &list->first) = inbox;
    list->last = inbox;
    crew->unclaimed++;
}

static spli_inbox *take_waiting(spli_crew *crew)
{
    inbox_list *list = crew->urgent.first ? &crew->urgent : &crew->normal;
    spli_inbox *inbox = list->first;
    list->first = inbox->next_waiting;
    return inbox;
}

static job take_job(spli_inbox *inbox)
{
    const job next = inbox->jobs.at[inbox->taken++];
    if (2 * inbox->taken >= inbox->jobs.count) {
        inbox->jobs.count -= inbox->taken;
        memmove(inbox->jobs.at, inbox->jobs.at + inbox->taken, inbox->jobs.count * sizeof(job));
        inbox->taken = 0;
    }
    return next;
}

/* Lets the lock go, and has `wanted` workers looking for jobs if there are so many. */
static void unlock_and_wake(spli_crew *crew, int wanted)
{
    const int count = (int)spli_max(0, spli_min(wanted - crew->looking, crew->asleep));
    const bool all = count > 1 && count == crew->asleep;
    crew->asleep -= count;
    crew->wakes += count;
    crew->looking += count;
    pthread_mutex_unlock(&crew->lock);
    if (all)
        pthread_cond_broadcast(&crew->woken);
    for (int i = 0; !all && i < count; i++)
        pthread_cond_signal(&crew->woken);
}

/* ---- Working */

static bool claim(spli_crew *crew)
{
    int unclaimed = crew->unclaimed;
    while (unclaimed > 0 && !atomic_compare_exchange_weak(&crew->unclaimed, &unclaimed, unclaimed - 1)) {
    }
    return unclaimed > 0;
}

/* After a claim. */
static void do_job(spli_crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    spli_inbox *inbox = take_waiting(crew);
    const job given = take_job(inbox);
    crew->looking--;
    unlock_and_wake(crew, crew->unclaimed);
    spli_launch *launch = given.launch;
    const spl_status status = launch->stopped ? SPL_OK : spli_run_on_thread(launch, given.step);
    if (status != SPL_OK)
        spli_launch_fail(launch->history, launch, status);
    launch->on_threads--; /* the launch, and its run, may be gone after this */
    spli_bell_ring(&crew->queue->bell);
    pthread_mutex_lock(&crew->lock);
    inbox->is_served = inbox->taken < inbox->jobs.count;
    if (inbox->is_served)
        add_waiting(crew, inbox);
    crew->looking++;
    unlock_and_wake(crew, crew->unclaimed);
}

static void sleep_until_wanted(spli_crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    if (!crew->unclaimed) {
        crew->looking--;
        crew->asleep++;
        while (!crew->wakes && !crew->stopping)
            pthread_cond_wait(&crew->woken, &crew->lock);
        crew->wakes -= crew->wakes > 0;
    }
    pthread_mutex_unlock(&crew->lock);
}

/* With few cores a yield gives a whole time slice away, while a sleeper is woken ahead of others. */
static bool look_for_job(spli_crew *crew)
{
    const int64_t spin_ns = crew->queue->cores > SPLI_FEW_CORES ? SPIN_NS : 0;
    const int64_t began_ns = spli_now_ns();
    while (!claim(crew)) {
        const int64_t waited_ns = spli_now_ns() - began_ns;
        if (waited_ns >= spin_ns || crew->stopping)
            return false;
        if (crew->most_workers == 1) /* there may be more such crews than cores */
            (void)sched_yield();
        else
            spli_relax(waited_ns);
    }
    return true;
}

static void *serve(void *argument)
{
    spli_crew *crew = argument;
    spli_serve(crew->queue);
    crew->looking++;
    while (!crew->stopping) {
        sleep_until_wanted(crew);
        while (!crew->stopping && look_for_job(crew))
            do_job(crew);
    }
    return NULL;
}

spl_status spli_inbox_give(spli_inbox *inbox, spli_launch *launch, uint32_t step)
{
    spli_crew *crew = inbox->crew;
    pthread_mutex_lock(&crew->lock);
    const bool added = spli_push(&inbox->jobs, (job){launch, step});
    launch->on_threads += added;
    if (added && !inbox->is_served) {
        inbox->is_served = true;
        add_waiting(crew, inbox);
    }
    /* Those that wake will wake the others, so that the issuer can go on. */
    unlock_and_wake(crew, crew->unclaimed > 0);
    return added ? SPL_OK : SPL_NO_MEMORY;
}

void spli_crew_rouse(spli_crew *crew, size_t workers)
{
    pthread_mutex_lock(&crew->lock);
    unlock_and_wake(crew, (int)workers);
}

/* ---- A crew's life */

spl_status spli_crew_create(spli_queue *queue, size_t most_workers, spli_crew **crew)
{
    spli_crew *made = spli_allocate_zeroed(1, sizeof *made);
    if (!made)
        return SPL_NO_MEMORY;
    made->queue = queue;
    made->most_workers = most_workers;
    pthread_mutexattr_t attributes; /* the lock is held so briefly that trying again beats going to sleep */
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(&made->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    spli_condition_init(&made->woken);
    *crew = made;
    return SPL_OK;
}

static spl_status add_worker(spli_crew *crew)
{
    if (!spli_reserve(&crew->workers, 1))
        return SPL_NO_MEMORY;
    const spl_status status = spli_thread_start(&crew->workers.at[crew->workers.count], serve, crew, "spl-worker");
    crew->workers.count += status == SPL_OK;
    return status;
}

spl_status spli_crew_add_inbox(spli_crew *crew, bool urgent, spli_inbox **inbox)
{
    const bool needs_worker = crew->workers.count <= crew->inboxes.count && crew->workers.count < crew->most_workers;
    const spl_status status = needs_worker ? add_worker(crew) : SPL_OK;
    if (status != SPL_OK)
        return status;
    spli_inbox *made = spli_reserve(&crew->inboxes, 1) ? spli_allocate_zeroed(1, sizeof *made) : NULL;
    if (!made)
        return SPL_NO_MEMORY;
    made->crew = crew;
    made->urgent = urgent;
    *inbox = crew->inboxes.at[crew->inboxes.count++] = made;
    return SPL_OK;
}

void spli_crew_destroy(spli_crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->woken);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->workers.count; i++)
        pthread_join(crew->workers.at[i], NULL);
    for (size_t i = 0; i < crew->inboxes.count; i++) {
        spli_clear(&crew->inboxes.at[i]->jobs);
        free(crew->inboxes.at[i]);
    }
    spli_clear(&crew->inboxes);
    spli_clear(&crew->workers);
    pthread_cond_destroy(&crew->woken);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}
