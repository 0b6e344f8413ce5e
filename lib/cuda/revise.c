#include "cuda/revise.h"

#include <math.h>

#include "base/clock.h"
#include "cuda/launch/wait.h"
#include "cuda/replan.h"

enum {
    NOTABLE_CHANGE = 20, /* the changes must add up to this fraction of a launch */
    BRIEF_NS = 10000,    /* for a task this brief, a guess that proves right has misled no plan */
    PLAN_PRICE_NS = 100000,
    STEP_PRICE_NS = 1500,
    THOROUGH_PRICE_NS = 1000000000,
    MOST_DOUBLINGS = 7,     /* so costs that never settle spend under 1% of the time on planning */
    MOST_BUSY_LAUNCHES = 8, /* a run whose launches always overlap then waits for them, once */
    LONGEST_WAIT_NS = 50000000,
};

/* An address in planned memory reaches the application through a call or section, or through pointers into a fixed
 * buffer. It may have kept it, as in a descriptor of cuSPARSE, and a new plan would move it. No address lasts in a
 * tenant, nor in an automatic buffer that is not fixed, unless the application has asked for it. */
static bool promises_addresses(const spl_run *run)
{
    const spli_program *program = run->program;
    if (run->tenant.keeper || run->frames.has_promised)
        return run->frames.has_promised;
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++)
        for (uint32_t u = 0; u < task->use_count && task->kind != SPLI_HOST; u++) {
            const spli_buffer *buffer = &program->buffers.at[program->uses.at[task->first_use + u].buffer];
            const bool is_shown = task->kind == SPLI_CALL || task->kind == SPLI_SECTION;
            if (!buffer->external && (buffer->fixed || (is_shown && !buffer->automatic)))
                return true;
        }
    return false;
}

/* What the context now estimates for each work. NULL if memory runs out. */
static spli_cost *estimate(spl_run *run)
{
    spli_cost *costs = spli_allocate(run->program->works.count, sizeof *costs);
    if (costs)
        run->sampler.doubt =
            spli_shared_machine_estimate(&run->context->machine, run->program, run->kernels.blocks_per_sm, costs);
    run->sampler.has_taught = false;
    return costs;
}

static const spli_cost *former_estimates(const spl_run *run)
{
    return run->revision.estimates ? run->revision.estimates : run->costs;
}

/* How much of a work's time the plan had wrong, or could not rely on. */
static double change_ns(spli_cost before, spli_cost now)
{
    const int64_t longer_ns = spli_max(before.ns, now.ns);
    if (spli_is_guess(before) && !spli_is_guess(now) && longer_ns > BRIEF_NS)
        return (double)longer_ns;
    return spli_agrees((double)now.ns, (double)before.ns, SPLI_EVENT_NOISE_NS) ? 0 : fabs((double)(now.ns - before.ns));
}

static double rate_change_ns(const spl_plan *plan, spli_resource_kind kind, double before, double now)
{
    return spli_agrees(now, before, 0) ? 0 : (double)spli_busy_ns(plan, kind) * fabs(before / now - 1);
}

static void review(spl_run *run)
{
    const spl_plan *plan = run->executable->plan;
    spli_cost *costs = estimate(run);
    if (!costs)
        return;
    const spl_machine *then = &plan->machine;
    const spl_machine now = spli_shared_machine_figures(&run->context->machine);
    double changed_ns = rate_change_ns(plan, SPLI_UPLOAD, then->h2d.gb_per_s, now.h2d.gb_per_s) +
                        rate_change_ns(plan, SPLI_DOWNLOAD, then->d2h.gb_per_s, now.d2h.gb_per_s) +
                        rate_change_ns(plan, SPLI_STAGERS, then->staging_gb_per_s, now.staging_gb_per_s);
    double grown_ns = 0;
    for (size_t w = 0; w < run->program->works.count; w++) {
        changed_ns += change_ns(former_estimates(run)[w], costs[w]);
        grown_ns += (double)(costs[w].ns - former_estimates(run)[w].ns);
    }
    free(costs);
    const bool is_outdated = changed_ns * NOTABLE_CHANGE > (double)plan->makespan_ns;
    const int64_t added_ns = spli_whole_ns(fmax(0, grown_ns) / (double)spli_max(1, (int64_t)plan->streams.count));
    run->sampler.launch_ns = is_outdated ? plan->makespan_ns + added_ns : 0;
    run->revision.is_wanted = is_outdated && !promises_addresses(run);
}

/* The first revision waits for launches as long as itself, and each further one for twice as many. Plans that must be
 * kept for the application lift the limit on that, so they stay few. */
static bool is_earned(const spl_run *run)
{
    const spli_revision *revision = &run->revision;
    const int64_t price_ns = (run->options.effort == SPL_THOROUGH ? THOROUGH_PRICE_NS : PLAN_PRICE_NS) +
                             (int64_t)run->executable->plan->steps.count * STEP_PRICE_NS;
    const int64_t doublings = spli_max(spli_min(revision->tries, MOST_DOUBLINGS), (int64_t)run->shown_plans.count);
    return (double)revision->launches * (double)run->sampler.launch_ns >= ldexp((double)price_ns, (int)doublings);
}

/* SPL_TIMEOUT if launches are still under way. They may wait for something that the application has yet to do. */
static spl_status await_idle(spl_run *run, bool insists)
{
    spli_history *history = &run->history;
    pthread_mutex_lock(&history->queue->lock);
    const int64_t under_way = history->oldest ? history->last_ticket + 1 - history->oldest->inputs.ticket : 0;
    pthread_mutex_unlock(&history->queue->lock);
    if (!under_way)
        return SPL_OK;
    const int64_t wait_ns = spli_min(spli_multiply_saturated(run->sampler.launch_ns, 2 * under_way), LONGEST_WAIT_NS);
    return spli_wait(history, 0, SPLI_NONE, spli_now_ns() + (insists ? wait_ns : 0));
}

/* A task that spl_measure() found to differ from its equals keeps its own time while the estimate for them holds. */
static spl_status replan(spl_run *run)
{
    spli_sampler_collect(&run->sampler, run->costs, run->memory.host_kinds);
    spli_cost *const old_costs = run->costs;
    spli_cost *costs = estimate(run);
    if (!costs || !spli_reserve(&run->shown_plans, 1)) {
        free(costs);
        return SPL_NO_MEMORY;
    }
    spli_cost *estimates = run->revision.estimates;
    for (size_t w = 0; estimates && w < run->program->works.count; w++) {
        if (change_ns(estimates[w], costs[w]) > 0)
            estimates[w] = costs[w];
        else
            costs[w] = old_costs[w];
    }
    const spli_executable *const old = run->executable;
    run->costs = costs;
    const spl_status status = spli_run_replan(run, true);
    if (run->executable == old)
        run->costs = old_costs;
    else
        run->sampler.launch_ns = 0;
    free(run->costs == costs ? old_costs : costs);
    run->revision.is_wanted = false;
    return status;
}

static spl_status try_revising(spl_run *run, bool *is_revised)
{
    spli_revision *revision = &run->revision;
    const bool insists = ++revision->busy_launches > MOST_BUSY_LAUNCHES;
    const spl_status status = await_idle(run, insists);
    if (status == SPL_TIMEOUT && !insists)
        return SPL_OK;
    revision->tries++;
    revision->launches = revision->busy_launches = 0;
    if (status != SPL_OK)
        return status == SPL_TIMEOUT ? SPL_OK : status;
    *is_revised = true;
    return spli_only_if_fatal(replan(run)); /* the old plan is as right as it was */
}

spl_status spli_run_revise(spl_run *run, bool *is_revised)
{
    *is_revised = false;
    spl_status status = SPL_OK;
    if (run->sampler.has_taught || run->revision.is_wanted) {
        spli_error before;
        spli_error_keep(&before);
        if (run->sampler.has_taught)
            review(run);
        if (run->revision.is_wanted && is_earned(run))
            status = try_revising(run, is_revised);
        if (status == SPL_OK)
            spli_error_restore(&before);
    }
    run->revision.launches++;
    return status;
}

void spli_run_trust_costs(spl_run *run)
{
    free(run->revision.estimates);
    run->revision = (spli_revision){.estimates = estimate(run)};
    run->sampler.launch_ns = 0;
}
