#include "cuda/launch_run.h"

#include "cuda/launch/enter.h"
#include "cuda/launch/executable.h"
#include "cuda/launch/wait.h"
#include "cuda/replan.h"
#include "cuda/residency/admit.h"
#include "cuda/residency/aliases.h"
#include "cuda/residency/room.h"
#include "cuda/revise.h"
#include "graph/sharing.h"

static void collect(spl_run *run)
{
    spli_sampler_collect(&run->sampler, run->costs, run->memory.host_kinds);
}

/* A thread that holds the lock is about to collect anyway, and a wait with a time-out must not block. */
void spli_run_learn_after_wait(spl_run *run)
{
    if ((!run->sampler.sample && !run->errands) || pthread_mutex_trylock(&run->call_lock))
        return;
    spli_run_end_errands(run);
    collect(run);
    pthread_mutex_unlock(&run->call_lock);
}

/* Waits for every launch, so that the plan can be replaced. */
static spl_status settle(spl_run *run)
{
    const spl_status status = spli_settle(&run->history);
    if (status == SPL_TIMEOUT)
        return status;
    collect(run);
    spli_timer_free(&run->timer);
    run->is_cut_short = false;
    return status;
}

spl_status spli_run_settle_if_cut_short(spl_run *run)
{
    return run->is_cut_short ? settle(run) : SPL_OK;
}

static spl_status replan_as_asked(spl_run *run)
{
    const spl_status status = spli_run_replan(run, false);
    if (status == SPL_OK)
        spli_run_free_shown_plans(run);
    return status;
}

static spl_status bind(spl_run *run, bool takes_arenas)
{
    spli_run_memory *memory = &run->memory;
    spl_status status = SPL_OK;
    if (memory->has_moved) {
        status = spli_check_sharing(run->program, memory->addresses);
        memory->has_moved = status != SPL_OK;
    }
    if (status == SPL_OK && memory->needs_new_plan && (status = settle(run)) == SPL_OK)
        status = replan_as_asked(run);
    if (status == SPL_OK && takes_arenas && !run->tenant.keeper)
        status = spli_take_arenas(run, run->executable);
    return status == SPL_OK && !memory->bindings ? spli_run_memory_bind(memory, &run->executable->memory) : status;
}

static spl_status catch_up(spl_run *run, bool takes_arenas)
{
    spl_status status = run->is_cut_short ? settle(run) : spli_report_failure(&run->history);
    if (status == SPL_OK)
        status = bind(run, takes_arenas);
    if (status == SPL_OK)
        status = spli_run_memory_check(&run->memory, &run->executable->memory);
    return status == SPL_OK && !run->memory.bindings ? bind(run, takes_arenas) : status;
}

static spl_status follow_live_pointers(spl_run *run)
{
    return run->ties.live.count ? spli_ties_refresh(&run->ties, &run->memory) : SPL_OK;
}

static spl_status make_ready(spl_run *run)
{
    return catch_up(run, true);
}

spl_status spli_run_come_to_rest(spl_run *run)
{
    for (size_t f = 0; f < run->history.follows.count; f++)
        if (spli_launch_await_unless_interrupted(run->history.queue, run->history.follows.at[f]) != SPL_OK)
            return SPL_TIMEOUT;
    spl_status status = settle(run);
    if (status == SPL_OK)
        status = follow_live_pointers(run);
    return status == SPL_OK ? catch_up(run, false) : status;
}

static spl_status start(spl_run *run, const spli_launch_request *request, int64_t *ticket)
{
    const spl_status status = spli_check_aliases(run);
    if (status != SPL_OK)
        return status;
    if (run->tenant.keeper)
        return spli_tenant_launch(run, request, ticket);
    return spli_start_launch(&run->history, run->executable, run->memory.bindings, request, ticket);
}

static spl_status launch(spl_run *run, const spli_launch_request *request, int64_t *ticket)
{
    /* A submit has only just inspected its memory. */
    spl_status status = request->is_submit ? bind(run, true) : follow_live_pointers(run);
    if (status == SPL_OK && !request->is_submit)
        status = make_ready(run);
    if (status != SPL_OK)
        return status;
    collect(run);
    bool is_revised = false;
    status = spli_run_revise(run, &is_revised);
    if (status == SPL_OK && is_revised)
        status = make_ready(run);
    if (status != SPL_OK)
        return status;
    spli_launch_request timed = *request;
    timed.timer = spli_sampler_choose(&run->sampler, run->executable);
    status = start(run, &timed, ticket);
    if (status != SPL_OK && timed.timer)
        spli_sampler_cancel(&run->sampler);
    return status;
}

/* A tenant holds no memory for certain. If others have taken some of the GPU's since it was planned, it makes do. */
static spl_status replan_if_room_lacked(spl_run *run, spl_status status)
{
    if (status != SPL_NO_MEMORY || !run->tenant.keeper || !run->tenant.lacked_room)
        return status;
    run->tenant.lacked_room = false;
    run->context->keeper.usable_bytes = 0;
    if (!spli_reserve(&run->shown_plans, 1))
        return SPL_NO_MEMORY;
    status = settle(run);
    return status == SPL_OK ? spli_run_replan(run, false) : status;
}

spl_status spli_run_launch(spl_run *run, const spli_launch_request *request, int64_t *ticket)
{
    if (spli_sectioned_launch(run->executable))
        spli_abandon_sections(spli_sectioned_launch(run->executable), SPLI_NONE);
    spl_status status = launch(run, request, ticket);
    if (status != SPL_OK && (status = replan_if_room_lacked(run, status)) == SPL_OK)
        status = launch(run, request, ticket);
    return status;
}

spl_status spli_run_take_memory(spl_run *run)
{
    const spl_status status = make_ready(run);
    return status == SPL_OK && run->tenant.keeper ? spli_tenant_move_in(run) : status;
}

spl_status spli_check_no_sections(const spl_run *run, const char *cure)
{
    const spli_program *program = run->program;
    for (uint32_t t = 0; program->has_sections && t < program->tasks.count; t++)
        if (program->tasks.at[t].kind == SPLI_SECTION)
            return spli_fail(SPL_INVALID, "%s is a section, which only you can enter; %s",
                             spli_task_label(program, t).text, cure);
    return SPL_OK;
}

static spl_status time_launch(spl_run *run, spli_timer *timer, int64_t *ticket)
{
    spli_lane *lane = NULL;
    spl_status status =
        spli_lane_for(&run->context->launcher.lanes, run->gpu, SPLI_JOIN_STREAM, run->executable->urgent, &lane);
    if (status == SPL_OK)
        status = spli_timer_init(run->context->timing_events, lane->stream, run->executable->plan, timer);
    if (status == SPL_OK)
        status = start(run, &(spli_launch_request){.timer = timer}, ticket);
    if (status == SPL_OK)
        status = spli_wait(&run->history, *ticket, SPLI_NONE, SPLI_NO_DEADLINE);
    return status == SPL_OK ? spli_timer_read(timer) : status;
}

/* The run takes the timer's spans over, for spl_run_print(). */
static spl_status learn(spl_run *run, spli_timer *timer, bool first_launch)
{
    const spli_measurement measurement = {timer->spans, timer->issue_ns,   run->memory.host_kinds,
                                          first_launch, timer->window.all, false};
    spl_status status =
        spli_shared_machine_learn(&run->context->machine, run->executable->plan, &measurement, run->costs);
    if (status != SPL_OK)
        return status;
    spli_run_trust_costs(run);
    spl_plan_destroy(run->measured_plan);
    free(run->measured);
    run->measured_plan = NULL;
    run->measured = timer->spans;
    timer->spans = NULL;
    status = replan_as_asked(run);
    return status == SPL_NO_MEMORY ? SPL_OK : status; /* a better plan that does not fit leaves the one that did */
}

static spl_status measure(spl_run *run)
{
    int64_t ticket = 0;
    spl_status status = settle(run); /* earlier launches would disturb the times */
    if (status == SPL_OK)
        status = follow_live_pointers(run);
    if (status == SPL_OK)
        status = make_ready(run);
    if (status == SPL_OK)
        status = spli_executable_warm_up(&run->context->launcher, run->executable);
    if (status == SPL_OK)
        status = time_launch(run, &run->timer, &ticket);
    if (status == SPL_OK)
        status = learn(run, &run->timer, ticket == 1);
    if (status == SPL_OK) /* the new plan's */
        status = spli_executable_warm_up(&run->context->launcher, run->executable);
    if (status == SPL_TIMEOUT)
        run->is_cut_short = true;
    else
        spli_timer_free(&run->timer);
    return status;
}

spl_status spli_run_measure(spl_run *run)
{
    const spl_status refusal =
        spli_check_no_sections(run, "in place of spl_measure(), let ordinary launches learn its time");
    if (refusal != SPL_OK)
        return refusal;
    spl_status status = measure(run);
    if (status != SPL_OK && (status = replan_if_room_lacked(run, status)) == SPL_OK)
        status = measure(run);
    return status;
}
