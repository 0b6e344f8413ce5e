#include "cuda/launch/issuer.h"

#include "base/clock.h"
#include "cuda/device/faults.h"
#include "cuda/launch/crew.h"
#include "cuda/launch/issue.h"
#include "cuda/launch/sections.h"

enum { BYTES_A_WORKER = 128 << 10, STEPS_A_PASS = 32, POLL_SPIN_NS = 2000000, CROWDED_POLL_SPIN_NS = 50000 };

/* One look at every deferred launch, oldest first. */
typedef struct {
    spli_queue *queue;
    spli_staging_pool *staging;
    uint64_t number;
    const spli_gpu *current; /* on this thread */
    bool has_deadline;       /* so it must not wait for the queue's `issue_lock` */
    bool progressed;
    bool polls;         /* something waits for the GPU, which rings no bell */
    bool lacks_staging; /* an earlier launch has yet to get its range of the pool */
    bool pool_is_out;   /* an earlier launch asked for one in vain, and comes before all but urgent ones */
    spl_status status;  /* of the launch in hand */
} pass;

static bool has_happened(pass *self, CUevent event)
{
    const CUresult result = spli_query_event(self->current, event);
    if (result == CUDA_ERROR_NOT_READY)
        self->polls = true;
    else if (result != CUDA_SUCCESS)
        self->status = spli_fail_noticed(self->current, result, "while a thread waited for the GPU");
    return result == CUDA_SUCCESS;
}

static bool has_ended(pass *self, const spli_launch *earlier)
{
    return earlier->complete || has_happened(self, earlier->end);
}

static bool gate_is_open(pass *self, spli_launch *launch)
{
    if (launch->gate_passed)
        return true;
    for (size_t b = 0; b < launch->before.count; b++)
        if (!has_ended(self, launch->before.at[b].launch))
            return false;
    for (uint32_t g = 0; g < launch->gpu->count; g++)
        if (launch->starts[g] && !has_happened(self, launch->starts[g]))
            return false;
    launch->gate_passed = true;
    return true;
}

/* Whether earlier launches leave the stream to this step. */
static bool is_next_in_line(pass *self, const spli_launch *launch, uint32_t stream)
{
    const spli_cursor *cursor = &launch->cursors.at[stream];
    const spli_lane *lane = launch->inputs.executable->streams[stream].lane;
    const spli_launch *previous = launch->previous;
    if (spli_stream_is_queue(&lane->key) && lane->head->claimed_pass == self->number)
        return false;
    if (previous && !previous->issued)
        return cursor->next != cursor->guard && previous->cursors.at[stream].next == SPLI_NONE;
    return !previous || cursor->next != cursor->guard || !lane->inbox || has_ended(self, previous);
}

static bool has_pinned_bytes(pass *self, const spli_launch *launch, const spli_step *step)
{
    bool is_pinned = false;
    self->status = spli_staging_is_ready(self->staging, launch, step, &is_pinned);
    self->polls |= !is_pinned;
    return is_pinned;
}

static bool is_ready(pass *self, spli_launch *launch, uint32_t index)
{
    const spl_plan *plan = spli_launch_plan(launch);
    const spli_step *step = &plan->steps.at[index];
    if (!spli_waits_are_reached(launch, step) || (launch->passage && spli_sections_hold_back(launch, index)))
        return false;
    if (!is_next_in_line(self, launch, step->stream) || !has_pinned_bytes(self, launch, step))
        return false;
    const spli_stream_state *its_stream = &launch->inputs.executable->streams[step->stream];
    if (!its_stream->lane->inbox)
        return true;
    for (uint32_t w = 0; w < step->wait_count; w++) {
        CUevent event = launch->slot->events[plan->waits.at[step->first_wait + w]];
        if (event && !has_happened(self, event))
            return false;
    }
    return index != its_stream->first_step || step->wait_count || gate_is_open(self, launch);
}

/* Another thread may hold it for as long as a callback takes. What cannot wait for that is left to the issuer. */
static bool lock_streams(const pass *self, const spli_launch *launch)
{
    if (!self->has_deadline) {
        spli_issue_lock(self->queue, launch->inputs.executable->urgent);
        return true;
    }
    const bool is_locked = spli_issue_try_lock(self->queue);
    if (!is_locked)
        spli_bell_ring(&self->queue->bell);
    return is_locked;
}

/* False if it is left for a later pass. */
static bool start_step(pass *self, spli_launch *launch, uint32_t index)
{
    const spli_step *step = &spli_launch_plan(launch)->steps.at[index];
    spli_inbox *inbox = launch->inputs.executable->streams[step->stream].lane->inbox;
    if (inbox) {
        spli_release_waits(launch, step);
        self->status = launch->is_light ? spli_run_on_thread(launch, index) : spli_inbox_give(inbox, launch, index);
        return true;
    }
    if (!lock_streams(self, launch))
        return false;
    const bool is_section = spli_step_is_section(spli_launch_plan(launch), step);
    self->status = is_section ? spli_skip_section(launch, index) : spli_issue_step(launch, index);
    spli_issue_unlock(self->queue);
    return true;
}

/* The earliest step at any cursor, of those from `lowest` on. */
static uint32_t next_step(const spli_launch *launch, uint32_t lowest)
{
    uint32_t earliest = SPLI_NONE;
    for (size_t t = 0; t < spli_launch_plan(launch)->streams.count; t++) {
        const uint32_t next = launch->cursors.at[t].next;
        if (next >= lowest && next < earliest)
            earliest = next;
    }
    return earliest;
}

/* In the plan's order, passing over the streams that cannot go on. */
static void start_ready_steps(pass *self, spli_launch *launch)
{
    int started = 0;
    for (uint32_t s = next_step(launch, 0); s != SPLI_NONE && started < STEPS_A_PASS; s = next_step(launch, s + 1)) {
        if (is_ready(self, launch, s) && !launch->stopped && start_step(self, launch, s)) {
            launch->cursors.at[spli_launch_plan(launch)->steps.at[s].stream].next =
                launch->inputs.executable->steps[s].next;
            self->progressed = true;
            started++;
        }
        if (self->status != SPL_OK || launch->stopped)
            return;
    }
}

/* A launch that may have to wait for an earlier one, by a queue or by overlapping it, must not take its range. */
static bool has_staging(pass *self, spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    if (launch->staging || !spli_staging_bytes(executable->plan))
        return true;
    if ((self->pool_is_out && !executable->urgent) ||
        (self->lacks_staging && (executable->has_queues || launch->previous)))
        return false;
    self->status = spli_staging_borrow(self->staging, launch);
    if (!launch->staging)
        self->polls = self->pool_is_out = true;
    return launch->staging && self->status == SPL_OK;
}

static void begin(pass *self, spli_launch *launch)
{
    if (!launch->stopped)
        self->status = spli_check_predecessors(launch);
    if (self->status != SPL_OK || launch->stopped)
        return;
    const bool is_staged = has_staging(self, launch);
    launch->lacks_staging = !is_staged;
    if (!is_staged || !lock_streams(self, launch))
        return;
    self->status = spli_issue_begin(launch);
    spli_issue_unlock(self->queue);
}

static spl_status make_current(pass *self, const spli_gpu *gpu)
{
    const spl_status status = self->current == gpu ? SPL_OK : SPLI_CU(CtxSetCurrent, gpu->cuda);
    self->current = status == SPL_OK ? gpu : NULL;
    return status;
}

static void advance(pass *self, spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    const bool may_begin = launch->begun || spli_launch_may_begin(launch);
    self->status = make_current(self, launch->gpu);
    if (self->status == SPL_OK && may_begin && !launch->begun)
        begin(self, launch);
    if (self->status == SPL_OK && launch->begun && !launch->stopped)
        start_ready_steps(self, launch);
    if (self->status != SPL_OK)
        spli_launch_fail(launch->history, launch, self->status);
    const bool has_no_more = launch->stopped || (launch->begun && next_step(launch, 0) == SPLI_NONE);
    const bool is_in_use = launch->on_threads || (launch->passage && launch->passage->open.count);
    if (may_begin && has_no_more && !is_in_use && (!launch->previous || launch->previous->issued) &&
        lock_streams(self, launch)) {
        if (launch->passage)
            spli_join_sections(launch);
        spli_launch_finish(launch);
        spli_issue_unlock(self->queue);
        self->progressed = true;
        return;
    }
    self->lacks_staging |= spli_staging_bytes(executable->plan) && !launch->staging;
    for (size_t t = 0; executable->has_queues && t < executable->plan->streams.count; t++)
        if (launch->cursors.at[t].next != SPLI_NONE)
            executable->streams[t].lane->head->claimed_pass = self->number;
}

static void pause_polling(spli_queue *queue, unsigned heard, int64_t waited_ns)
{
    const int cores = queue->cores;
    if (waited_ns < (cores > SPLI_FEW_CORES ? POLL_SPIN_NS : CROWDED_POLL_SPIN_NS))
        spli_relax(waited_ns);
    else
        spli_bell_sleep(&queue->bell, heard, spli_nap_ns(waited_ns));
}

static void go_round(pass *self)
{
    spli_queue *queue = self->queue;
    if (!queue->first_deferred)
        return;
    if (atomic_exchange(&queue->in_pass, true)) {
        self->polls = true; /* a helper has the baton, and may leave work behind */
        return;
    }
    self->number = ++queue->passes;
    for (spli_launch *launch = queue->first_deferred, *next = NULL; launch; launch = next) {
        next = launch->next_deferred;
        advance(self, launch);
    }
    queue->in_pass = false;
}

bool spli_issuer_help(spli_issuer *issuer, spli_launch *launch, bool has_deadline)
{
    spli_queue *queue = issuer->queue;
    if (!launch->is_light || queue->first_deferred != launch || queue->in_pass ||
        atomic_exchange(&queue->in_pass, true))
        return false;
    pass self = {.queue = queue, .staging = issuer->staging, .current = launch->gpu, .has_deadline = has_deadline};
    if (queue->first_deferred == launch) /* still */
        advance(&self, launch);
    queue->in_pass = false;
    return self.progressed;
}

void spli_take_baton(spli_queue *queue)
{
    for (int64_t began_ns = 0; atomic_exchange(&queue->in_pass, true);) {
        began_ns = began_ns ? began_ns : spli_now_ns();
        spli_pause(spli_now_ns() - began_ns);
    }
}

void spli_drop_baton(spli_queue *queue)
{
    queue->in_pass = false;
}

/* Queues and the staging pool go to the oldest launch first, which only a pass over all of them can see to. */
void spli_issuer_advance(spli_issuer *issuer, spli_launch *launch)
{
    spli_queue *queue = issuer->queue;
    if (launch->issued)
        return;
    const bool needs_no_issuer = launch->inputs.executable->sections.needs_no_issuer;
    pass self = {.queue = queue, .staging = issuer->staging, .current = launch->gpu};
    self.progressed = needs_no_issuer || queue->first_deferred == launch;
    while (self.progressed && !launch->issued) {
        self.progressed = false;
        self.number = ++queue->passes;
        advance(&self, launch);
    }
    if (!needs_no_issuer)
        spli_bell_ring(&queue->bell);
}

static void wake_threads(spli_issuer *issuer, size_t workers)
{
    if (workers && issuer->queue->cores > SPLI_FEW_CORES) /* else they would go back to sleep at once */
        issuer->wanted_workers = workers;
    spli_bell_ring(&issuer->queue->bell);
}

void spli_issuer_expect(spli_issuer *issuer, int64_t staged_bytes)
{
    if (staged_bytes > SPLI_MOST_ONE_OFF_LIGHT_BYTES && issuer->queue->staging_crew)
        wake_threads(issuer, (size_t)spli_min(staged_bytes / BYTES_A_WORKER, issuer->queue->cores));
}

static bool is_on_the_gpu(const spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    for (size_t t = 0; t < executable->stream_count; t++)
        if (executable->streams[t].lane->stream && launch->cursors.at[t].reached <= executable->streams[t].last_step)
            return false;
    return true;
}

void spli_issuer_hand_over(spli_issuer *issuer, spli_launch *launch)
{
    if (launch->passage) {
        spli_take_baton(issuer->queue);
        spli_issuer_advance(issuer, launch);
        spli_drop_baton(issuer->queue);
        return;
    }
    if (!launch->is_light) {
        wake_threads(issuer, launch->inputs.executable->staging_streams);
        return;
    }
    while (spli_issuer_help(issuer, launch, false)) {
    }
    if (!is_on_the_gpu(launch))
        spli_bell_ring(&issuer->queue->bell);
}

static void *issue(void *argument)
{
    spli_issuer *issuer = argument;
    spli_queue *queue = issuer->queue;
    (void)spli_swap_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    int64_t news_ns = 0; /* polls are frequent after a ring or some progress, and grow rarer */
    unsigned heard_before = 0;
    const spli_gpu *current = NULL;
    for (;;) {
        const unsigned heard = queue->bell.rings;
        if (issuer->stopping)
            return NULL;
        if (issuer->wanted_workers)
            spli_crew_rouse(queue->staging_crew, atomic_exchange(&issuer->wanted_workers, 0));
        pass self = {.queue = queue, .staging = issuer->staging, .current = current};
        go_round(&self);
        current = self.current;
        if (self.progressed || heard != heard_before)
            news_ns = spli_now_ns();
        heard_before = heard;
        if (!self.progressed && self.polls)
            pause_polling(queue, heard, spli_now_ns() - news_ns);
        else if (!self.progressed)
            spli_bell_await(&queue->bell, heard, queue->cores);
    }
}

spl_status spli_issuer_start(spli_issuer *issuer)
{
    const spl_status status =
        issuer->started ? SPL_OK : spli_thread_start(&issuer->thread, issue, issuer, "spl-issuer");
    issuer->started = status == SPL_OK;
    return status;
}

void spli_issuer_stop(spli_issuer *issuer)
{
    if (!issuer->started)
        return;
    issuer->stopping = true;
    spli_bell_ring(&issuer->queue->bell);
    pthread_join(issuer->thread, NULL);
    issuer->started = false;
}
