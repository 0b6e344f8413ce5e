#include "cuda/launch/start.h"

#include "base/clock.h"
#include "cuda/device/app_streams.h"
#include "cuda/launch/deadlock.h"
#include "cuda/launch/issue.h"
#include "cuda/launch/overlap.h"
#include "cuda/launch/sections.h"

enum { MOST_UNISSUED = 256 };

static const spli_error followed_failed = {
    .status = SPL_TASK_FAILED,
    .message =
        "the launch did not start, because a run that it follows failed; spl_wait() on that run gives the cause"};

static void await_few_unissued(spli_history *history)
{
    while (history->unissued >= MOST_UNISSUED) {
        spli_launch *first = history->oldest;
        while (first->issued)
            first = first->next;
        (void)spli_launch_retain(first);
        spli_await_change(history->queue, first);
        spli_launch_release(history->queue, &first);
    }
}

void spli_limit_unissued(spli_history *history)
{
    pthread_mutex_lock(&history->queue->lock);
    await_few_unissued(history);
    pthread_mutex_unlock(&history->queue->lock);
}

/* Forgets the launches that have ended, so that launching without waiting needs no more and more memory. */
static void make_room(spli_history *history)
{
    await_few_unissued(history);
    while (history->oldest != history->newest && spli_launch_has_ended(history->oldest))
        spli_retire_launches(history, history->oldest->inputs.ticket);
}

static spli_launch *take_record(spli_history *history, spli_executable *executable, spli_bindings *bindings)
{
    spli_queue *queue = history->queue;
    pthread_mutex_lock(&queue->lock);
    make_room(history);
    spli_launch *launch = queue->spare_launches;
    if (launch)
        queue->spare_launches = launch->next;
    const int64_t ticket = history->last_ticket + 1;
    pthread_mutex_unlock(&queue->lock);
    if (!launch && !(launch = spli_allocate_zeroed(1, sizeof *launch)))
        return NULL;
    spli_slot *slot = spli_next_slot(history, executable);
    const spli_launch kept = *launch; /* for its arrays */
    *launch = (spli_launch){
        .references = 1,
        .gpu = executable->gpu,
        .inputs = {.executable = executable,
                   .bases = {.bindings = spli_bindings_retain(bindings), .memories = &executable->plan->memories},
                   .ticket = ticket},
        .only_stages = executable->only_stages,
        .is_light = executable->is_light,
        .end_stream = executable->final->stream,
        .marks = {kept.marks.at, 0, kept.marks.capacity},
        .cursors = {kept.cursors.at, 0, kept.cursors.capacity},
        .history = history,
        .slot = slot,
        .before = {kept.before.at, 0, kept.before.capacity},
        .live = {kept.live.at, 0, kept.live.capacity}};
    spli_use_slot(&launch->inputs, slot);
    return launch;
}

/* All that can fail without anything having started. */
static spl_status fill_record(spli_launch *launch, const spli_launch_request *request)
{
    spli_history *history = launch->history;
    const spli_executable *executable = launch->inputs.executable;
    const size_t streams = executable->plan->streams.count;
    const size_t marks = history->marks_tasks ? executable->marks.all : executable->marks.few;
    const size_t own_and_submitted = 3;
    if (!spli_reserve(&launch->marks, marks) || !spli_reserve(&launch->cursors, streams) ||
        !spli_reserve(&launch->before, history->follows.count + request->before_count + own_and_submitted) ||
        !spli_reserve(&launch->live, executable->layout->live_bytes))
        return SPL_NO_MEMORY;
    while (launch->marks.count < marks)
        launch->marks.at[launch->marks.count++] = (spli_mark){0};
    for (size_t t = 0; t < streams; t++)
        launch->cursors.at[t] = (spli_cursor){.next = executable->streams[t].first_step};
    spli_place_guards(launch);
    launch->inputs.live = launch->live.at;
    spli_read_live_values(executable->plan->program, executable->layout, launch->inputs.live);
    launch->timer = request->timer;
    launch->graph = request->graph;
    spl_status status = spli_event_take(&launch->gpu->pools, &launch->end);
    if (status == SPL_OK && executable->sections.steps)
        status = spli_passage_create(launch);
    if (status != SPL_OK || request->after == SPL_NO_STREAM)
        return status;
    return spli_events_after(launch->gpu, request->after, launch->starts);
}

static void add_predecessor(spli_launch *launch, spli_predecessor added)
{
    const spli_launch *earlier = added.launch;
    if (!earlier || (earlier->issued && earlier->complete && !(added.cause && earlier->stopped)))
        return;
    for (size_t b = 0; !added.cause && b < launch->before.count; b++)
        if (launch->before.at[b].launch == earlier)
            return;
    (void)spli_launch_retain(added.launch);
    launch->before.at[launch->before.count++] = added;
}

static bool needs_issuer(const spli_launch *launch, const spli_launch_request *request)
{
    const spli_history *history = launch->history;
    const spli_queue *queue = history->queue;
    for (size_t f = 0; f < history->follows.count; f++)
        if (!history->follows.at[f]->issued)
            return true;
    for (size_t b = 0; b < request->before_count; b++)
        if (!request->before[b].launch->issued)
            return true;
    return launch->inputs.executable->has_threads || history->unissued ||
           (launch->inputs.executable->has_queues && queue->first_deferred) ||
           (request->is_submit && queue->last_submit && !queue->last_submit->issued);
}

/* With the queue's `lock`. From here on others can see the launch. */
static void publish(spli_launch *launch, const spli_launch_request *request)
{
    spli_history *history = launch->history;
    spli_queue *queue = history->queue;
    for (size_t b = 0; b < request->before_count; b++)
        add_predecessor(launch, request->before[b]);
    add_predecessor(launch, (spli_predecessor){.launch = launch->slot->last});
    for (size_t f = 0; f < history->follows.count; f++)
        add_predecessor(launch, (spli_predecessor){.launch = history->follows.at[f], .cause = &followed_failed});
    spli_history_forget_follows(history);
    if (request->is_submit) {
        add_predecessor(launch, (spli_predecessor){.launch = queue->last_submit});
        spli_launch_release(queue, &queue->last_submit);
        queue->last_submit = spli_launch_retain(launch);
    }
    if (history->newest != launch->slot->last)
        launch->previous = spli_launch_retain(history->newest);
    if (launch->previous && launch->previous->replayed) /* it is on none of the streams that order overlapping ones */
        add_predecessor(launch, (spli_predecessor){.launch = launch->previous});
    const spl_plan *plan = spli_launch_plan(launch);
    launch->is_brief = plan->makespan_ns < SPLI_SHORT_SPIN_NS && !plan->tasks_by_cost_source[SPLI_COST_ASSUMED] &&
                       launch->gpu->count == 1 && !launch->graph && !launch->starts[0] && !launch->before.count &&
                       !launch->previous;
    spli_launch_release(queue, &launch->slot->last);
    launch->slot->last = spli_launch_retain(launch);
    *(history->newest ? &history->newest->next : &history->oldest) = launch;
    history->newest = launch;
    if (history->last_failed == INT64_MAX && history->failure_reported)
        history->last_failed = history->last_ticket;
    launch->stopped = history->last_failed == INT64_MAX; /* an earlier launch failed a moment ago */
    history->last_ticket = launch->inputs.ticket;
    history->unissued++;
}

spl_status spli_publish_launch(spli_history *history, spli_executable *executable, spli_bindings *bindings,
                               const spli_launch_request *request, spli_launch **published)
{
    spli_queue *queue = history->queue;
    spli_launch *launch = take_record(history, executable, bindings);
    if (!launch)
        return SPL_NO_MEMORY;
    spl_status status = fill_record(launch, request);
    pthread_mutex_lock(&queue->lock);
    const bool deferred = needs_issuer(launch, request);
    if (status == SPL_OK && deferred)
        status = spli_issuer_start(history->issuer);
    if (status == SPL_OK) {
        publish(launch, request);
        history->was_deferred = deferred;
        history->flushes_prints = executable->has_kernels ? executable->gpu : NULL;
        if (deferred) {
            if (!launch->only_stages)
                spli_note_caller(&launch->inputs.caller);
            spli_defer(queue, launch);
        }
    } else {
        spli_launch_release(queue, &launch);
    }
    pthread_mutex_unlock(&queue->lock);
    *published = launch;
    return status;
}

void spli_issue_published(spli_launch *launch)
{
    spli_history *history = launch->history;
    if (history->was_deferred) {
        spli_issuer_hand_over(history->issuer, launch);
        return;
    }
    spli_issue_lock(history->queue, launch->inputs.executable->urgent);
    spli_issue_all(launch);
    spli_issue_unlock(history->queue);
}

spl_status spli_start_launch(spli_history *history, spli_executable *executable, spli_bindings *bindings,
                             const spli_launch_request *request, int64_t *ticket)
{
    spli_launch *launch = NULL;
    const spl_status status = spli_publish_launch(history, executable, bindings, request, &launch);
    if (status != SPL_OK)
        return status;
    *ticket = launch->inputs.ticket;
    spli_issue_published(launch);
    return SPL_OK;
}
