#include "cuda/launch/issuer.h"

#include "base/clock.h"
#include "cuda/launch/crew.h"
#include "cuda/launch/issue.h"
#include "cuda/launch/sections.h"

enum { BYTES_A_WORKER = 128 << 10, STEPS_A_TURN = 32, POLL_SPIN_NS = 2000000, CROWDED_POLL_SPIN_NS = 50000 };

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

static bool has_happened(pass *turn, CUevent event)
{
    const CUresult result = spli_cu.EventQuery(event);
    if (result == CUDA_ERROR_NOT_READY)
        turn->polls = true;
    else if (result != CUDA_SUCCESS)
        turn->status = spli_cuda_fail(result, "noticed while a thread waited for the GPU");
    return result == CUDA_SUCCESS;
}

static bool has_ended(pass *turn, const spli_launch *earlier)
{
    return earlier->complete || has_happened(turn, earlier->end);
}

static bool gate_is_open(pass *turn, spli_launch *launch)
{
    if (launch->gate_passed)
        return true;
    for (size_t b = 0; b < launch->before.count; b++)
        if (!has_ended(turn, launch->before.at[b].launch))
            return false;
    launch->gate_passed = !launch->start || has_happened(turn, launch->start);
    return launch->gate_passed;
}

/* Whether earlier launches leave the stream to this step. */
static bool has_its_turn(pass *turn, const spli_launch *launch, uint32_t stream)
{
    const spli_cursor *cursor = &launch->cursors.at[stream];
    const spli_lane *lane = launch->inputs.executable->streams[stream].lane;
    const spli_launch *previous = launch->previous;
    if (spli_stream_is_queue(&lane->key) && lane->claimed_pass == turn->number)
        return false;
    if (previous && !previous->issued)
        return cursor->next != cursor->guard && previous->cursors.at[stream].next == SPLI_NONE;
    return !previous || cursor->next != cursor->guard || !lane->inbox || has_ended(turn, previous);
}

static bool has_pinned_bytes(pass *turn, const spli_launch *launch, const spli_step *step)
{
    bool is_pinned = false;
    turn->status = spli_staging_is_ready(turn->staging, launch, step, &is_pinned);
    turn->polls |= !is_pinned;
    return is_pinned;
}

static bool is_ready(pass *turn, spli_launch *launch, uint32_t index)
{
    const spl_plan *plan = spli_launch_plan(launch);
    const spli_step *step = &plan->steps.at[index];
    if (!spli_waits_are_reached(launch, step) || (launch->passage && spli_sections_hold_back(launch, index)))
        return false;
    if (!has_its_turn(turn, launch, step->stream) || !has_pinned_bytes(turn, launch, step))
        return false;
    const spli_stream_state *its_stream = &launch->inputs.executable->streams[step->stream];
    if (!its_stream->lane->inbox)
        return true;
    for (uint32_t w = 0; w < step->wait_count; w++) {
        CUevent event = launch->slot->events[plan->waits.at[step->first_wait + w]];
        if (event && !has_happened(turn, event))
            return false;
    }
    return index != its_stream->first_step || step->wait_count || gate_is_open(turn, launch);
}

/* Another thread may hold it for as long as a callback takes. What cannot wait for that is left to the issuer. */
static bool lock_streams(const pass *turn, const spli_launch *launch)
{
    if (!turn->has_deadline) {
        spli_issue_lock(turn->queue, launch->inputs.executable->urgent);
        return true;
    }
    const bool is_locked = spli_issue_try_lock(turn->queue);
    if (!is_locked)
        spli_bell_ring(&turn->queue->bell);
    return is_locked;
}

/* False if it is left for a later pass. */
static bool start_step(pass *turn, spli_launch *launch, uint32_t index)
{
    const spli_step *step = &spli_launch_plan(launch)->steps.at[index];
    spli_inbox *inbox = launch->inputs.executable->streams[step->stream].lane->inbox;
    if (inbox) {
        spli_release_waits(launch, step);
        turn->status = launch->is_light ? spli_run_on_thread(launch, index) : spli_inbox_give(inbox, launch, index);
        return true;
    }
    if (!lock_streams(turn, launch))
        return false;
    const bool is_section = spli_step_is_section(spli_launch_plan(launch), step);
    turn->status = is_section ? spli_skip_section(launch, index) : spli_issue_step(launch, index);
    spli_issue_unlock(turn->queue);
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
static void start_ready_steps(pass *turn, spli_launch *launch)
{
    int started = 0;
    for (uint32_t s = next_step(launch, 0); s != SPLI_NONE && started < STEPS_A_TURN; s = next_step(launch, s + 1)) {
        if (is_ready(turn, launch, s) && !launch->stopped && start_step(turn, launch, s)) {
            launch->cursors.at[spli_launch_plan(launch)->steps.at[s].stream].next =
                launch->inputs.executable->steps[s].next;
            turn->progressed = true;
            started++;
        }
        if (turn->status != SPL_OK || launch->stopped)
            return;
    }
}

/* A launch that may have to wait for an earlier one, by a queue or by overlapping it, must not take its range. */
static bool has_staging(pass *turn, spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    if (launch->staging || !spli_staging_bytes(executable->plan))
        return true;
    if ((turn->pool_is_out && !executable->urgent) ||
        (turn->lacks_staging && (executable->has_queues || launch->previous)))
        return false;
    turn->status = spli_staging_borrow(turn->staging, launch);
    if (!launch->staging)
        turn->polls = turn->pool_is_out = true;
    return launch->staging && turn->status == SPL_OK;
}

static void begin(pass *turn, spli_launch *launch)
{
    if (!launch->stopped)
        turn->status = spli_check_predecessors(launch);
    if (turn->status != SPL_OK || launch->stopped)
        return;
    const bool is_staged = has_staging(turn, launch);
    launch->lacks_staging = !is_staged;
    if (!is_staged || !lock_streams(turn, launch))
        return;
    turn->status = spli_issue_begin(launch);
    spli_issue_unlock(turn->queue);
}

static spl_status make_current(pass *turn, const spli_gpu *gpu)
{
    const spl_status status = turn->current == gpu ? SPL_OK : SPLI_CU(CtxSetCurrent, gpu->cuda);
    turn->current = status == SPL_OK ? gpu : NULL;
    return status;
}

static void advance(pass *turn, spli_launch *launch)
{
    const spli_executable *executable = launch->inputs.executable;
    const bool may_begin = launch->begun || spli_launch_may_begin(launch);
    turn->status = make_current(turn, launch->gpu);
    if (turn->status == SPL_OK && may_begin && !launch->begun)
        begin(turn, launch);
    if (turn->status == SPL_OK && launch->begun && !launch->stopped)
        start_ready_steps(turn, launch);
    if (turn->status != SPL_OK)
        spli_launch_fail(launch->history, launch, turn->status);
    const bool has_no_more = launch->stopped || (launch->begun && next_step(launch, 0) == SPLI_NONE);
    const bool is_in_use = launch->on_threads || (launch->passage && launch->passage->open.count);
    if (may_begin && has_no_more && !is_in_use && (!launch->previous || launch->previous->issued) &&
        lock_streams(turn, launch)) {
        if (launch->passage)
            spli_join_sections(launch);
        spli_launch_finish(launch);
        spli_issue_unlock(turn->queue);
        turn->progressed = true;
        return;
    }
    turn->lacks_staging |= spli_staging_bytes(executable->plan) && !launch->staging;
    for (size_t t = 0; executable->has_queues && t < executable->plan->streams.count; t++)
        if (launch->cursors.at[t].next != SPLI_NONE)
            executable->streams[t].lane->claimed_pass = turn->number;
}

static void pause_polling(spli_queue *queue, unsigned heard, int64_t waited_ns)
{
    const int cores = queue->cores;
    if (waited_ns < (cores > SPLI_FEW_CORES ? POLL_SPIN_NS : CROWDED_POLL_SPIN_NS))
        spli_relax(waited_ns);
    else
        spli_bell_sleep(&queue->bell, heard, spli_nap_ns(waited_ns));
}

static void go_round(pass *turn)
{
    spli_queue *queue = turn->queue;
    if (!queue->first_deferred)
        return;
    if (atomic_exchange(&queue->in_pass, true)) {
        turn->polls = true; /* a helper has the turn, and may leave work behind */
        return;
    }
    turn->number = ++queue->passes;
    for (spli_launch *launch = queue->first_deferred, *next = NULL; launch; launch = next) {
        next = launch->next_deferred;
        advance(turn, launch);
    }
    queue->in_pass = false;
}

bool spli_issuer_help(spli_issuer *issuer, spli_launch *launch, bool has_deadline)
{
    spli_queue *queue = issuer->queue;
    if (!launch->is_light || queue->first_deferred != launch || queue->in_pass ||
        atomic_exchange(&queue->in_pass, true))
        return false;
    pass turn = {.queue = queue, .staging = issuer->staging, .current = launch->gpu, .has_deadline = has_deadline};
    if (queue->first_deferred == launch) /* still */
        advance(&turn, launch);
    queue->in_pass = false;
    return turn.progressed;
}

void spli_take_turn(spli_queue *queue)
{
    for (int64_t began_ns = 0; atomic_exchange(&queue->in_pass, true);) {
        began_ns = began_ns ? began_ns : spli_now_ns();
        spli_pause(spli_now_ns() - began_ns);
    }
}

void spli_end_turn(spli_queue *queue)
{
    queue->in_pass = false;
}

/* Queues and the staging pool go to the oldest launch first, which only a pass over all of them can see to. */
void spli_issuer_advance(spli_issuer *issuer, spli_launch *launch)
{
    spli_queue *queue = issuer->queue;
    if (launch->issued)
        return;
    const bool needs_no_turn = launch->inputs.executable->sections.needs_no_turn;
    pass turn = {.queue = queue, .staging = issuer->staging, .current = launch->gpu};
    turn.progressed = needs_no_turn || queue->first_deferred == launch;
    while (turn.progressed && !launch->issued) {
        turn.progressed = false;
        turn.number = ++queue->passes;
        advance(&turn, launch);
    }
    if (!needs_no_turn)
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
        spli_take_turn(issuer->queue);
        spli_issuer_advance(issuer, launch);
        spli_end_turn(issuer->queue);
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
        pass turn = {.queue = queue, .staging = issuer->staging, .current = current};
        go_round(&turn);
        current = turn.current;
        if (turn.progressed || heard != heard_before)
            news_ns = spli_now_ns();
        heard_before = heard;
        if (!turn.progressed && turn.polls)
            pause_polling(queue, heard, spli_now_ns() - news_ns);
        else if (!turn.progressed)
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
