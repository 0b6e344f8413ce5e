#include "plan/emit/issuing.h"

#include <string.h>

#include "plan/emit/retime.h"

/* A way must save this fraction of a launch. Bundles have their graphs made for a single launch, at a price that is
 * less sure than a replay's. */
enum { REPLAY_GAIN = 100, BUNDLES_GAIN = 10 };

static spli_obstacle obstacle(const char *text)
{
    return (spli_obstacle){text, SPLI_NONE};
}

static bool has_threads_or_queues(const spl_plan *plan)
{
    for (size_t s = 0; s < plan->streams.count; s++)
        if (spli_stream_is_thread(&plan->streams.at[s]) || spli_stream_is_queue(&plan->streams.at[s]) ||
            plan->streams.at[s].kind == SPLI_STREAM_SECTIONS)
            return true;
    return false;
}

/* NULL if a CUDA Graph can hold the step. */
static const char *obstacle_in_step(const spl_plan *plan, const spli_step *step, bool captures_calls)
{
    if (step->kind == SPLI_STEP_HOST)
        return "is a host task; move it to a run of its own";
    if (step->kind == SPLI_STEP_STAGE)
        return "moves pageable memory; pin that, as spl_host_alloc() does, and prepare again";
    if (spli_step_is_section(plan, step))
        return "is a section";
    const spli_work *call = step->kind == SPLI_STEP_CALL ? spli_work_of(plan->program, step->task) : NULL;
    if (call && call->queue)
        return "is in a queue; leave .queue out, and order it by spl_after()";
    if (call && captures_calls && !call->capturable)
        return "is a call without SPL_CAPTURABLE; give it that flag, if it only enqueues work";
    return NULL;
}

/* Bundles are each one stream's, and so on one GPU. */
static spli_obstacle obstacle_on_further_gpus(const spl_plan *plan)
{
    for (size_t s = 0; spli_plan_gpu_count(plan) > 1 && s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        if (spli_step_gpu(plan, step) || step->kind == SPLI_STEP_PEER)
            return (spli_obstacle){"uses a GPU beyond the first, and the library's CUDA Graphs hold only the first's "
                                   "steps; plan for one GPU to have one",
                                   step->task};
    }
    return obstacle(NULL);
}

spli_obstacle spli_obstacle_in_steps(const spl_plan *plan, bool captures_calls)
{
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++) {
        const char *text = obstacle_in_step(plan, step, captures_calls);
        if (text)
            return (spli_obstacle){text, step->task};
    }
    return captures_calls ? obstacle_on_further_gpus(plan) : obstacle(NULL);
}

/* What rules out every CUDA Graph, for a replay or for bundles. */
static spli_obstacle obstacle_to_graphs(const spli_problem *problem, const spl_plan *plan)
{
    if (plan->options.flags & SPL_NO_REPLAY)
        return obstacle("its options have SPL_NO_REPLAY");
    if (problem->replay_wish == SPLI_REPLAY_NEVER)
        return obstacle("STREAMPLAN_REPLAY is never");
    if (!plan->steps.count)
        return obstacle("it has no steps");
    return has_threads_or_queues(plan) ? spli_obstacle_in_steps(plan, false) : obstacle(NULL);
}

static bool gains(int64_t ns, int64_t before_ns, int64_t fraction)
{
    return ns < before_ns - before_ns / fraction;
}

static int64_t busiest_stream_ns(const spl_plan *plan)
{
    int64_t loads_ns[SPLI_MAX_GPU_STREAMS] = {0};
    int64_t most_ns = 0;
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++) {
        loads_ns[step->stream] += step->end_ns - step->start_ns;
        most_ns = spli_max(most_ns, loads_ns[step->stream]);
    }
    return most_ns;
}

/* From the start of one launch to that of the next, if they are not replayed. Replays never overlap each other, but
 * other launches do at a depth over 1, until the issuing thread, an engine or a stream is busy throughout. */
static int64_t period_ns(const spl_plan *plan)
{
    if (plan->options.depth <= 1)
        return plan->first_ns;
    int64_t ns = spli_max(plan->direct_ns / (int64_t)plan->options.depth, busiest_stream_ns(plan));
    for (uint32_t r = 0; r < plan->resources.count; r++)
        ns = spli_max(ns, plan->busy_ns[r]);
    return ns;
}

static void take_times(const spli_retimed *retimed, spl_plan *plan)
{
    for (size_t s = 0; s < plan->steps.count; s++) {
        plan->steps.at[s].start_ns = retimed->times[s].start_ns;
        plan->steps.at[s].end_ns = retimed->times[s].end_ns;
    }
    plan->makespan_ns = retimed->makespan_ns;
    plan->lower_bound_ns = retimed->lower_bound_ns;
    memcpy(plan->busy_ns, retimed->busy_ns, plan->resources.count * sizeof *plan->busy_ns);
}

static bool try_bundles(const spli_problem *problem, spl_plan *plan, spli_retimed *bundled)
{
    if (!spli_time_bundled(problem, plan, bundled))
        return false;
    plan->recipe.issuing.bundled = bundled->times && gains(bundled->makespan_ns, plan->direct_ns, BUNDLES_GAIN);
    if (plan->recipe.issuing.bundled)
        plan->first_ns = bundled->makespan_ns;
    return true;
}

static bool try_replay(const spli_problem *problem, spl_plan *plan, spli_retimed *replayed)
{
    if (!spli_time_replayed(problem, plan, replayed))
        return false;
    const bool always = problem->replay_wish == SPLI_REPLAY_ALWAYS;
    const int64_t without_ns = period_ns(plan);
    if (!always && !gains(replayed->makespan_ns, without_ns, REPLAY_GAIN))
        return true;
    plan->no_replay = spli_obstacle_in_steps(plan, true);
    plan->recipe.issuing.replayed = !plan->no_replay.text;
    if (plan->no_replay.text)
        return true;
    const int64_t build_ns = spli_graph_build_ns(problem->machine, spli_graph_nodes(plan));
    plan->launches_to_earn = always ? 1 : spli_max(1, spli_divide_up(build_ns, without_ns - replayed->makespan_ns));
    return true;
}

bool spli_choose_issuing(const spli_problem *problem, spli_issuing allowed, spl_plan *plan)
{
    plan->recipe.issuing = (spli_issuing){0};
    plan->first_ns = plan->direct_ns = plan->makespan_ns;
    plan->no_replay = obstacle_to_graphs(problem, plan);
    if (plan->no_replay.text)
        return true;
    spli_retimed bundled, replayed;
    bundled.times = replayed.times = NULL;
    /* At a greater depth any member of a bundle may have to wait for the launch before. */
    const bool may_bundle = allowed.bundled && plan->options.depth <= 1;
    plan->no_replay = obstacle_on_further_gpus(plan);
    const bool may_replay = allowed.replayed && !plan->no_replay.text;
    const bool ok =
        (!may_bundle || try_bundles(problem, plan, &bundled)) && (!may_replay || try_replay(problem, plan, &replayed));
    if (!plan->recipe.issuing.replayed && !plan->no_replay.text)
        plan->no_replay =
            obstacle(plan->recipe.issuing.bundled ? "its bundles are predicted to be as fast"
                                                  : "issuing its steps one by one is predicted to be as fast");
    if (plan->recipe.issuing.replayed || plan->recipe.issuing.bundled)
        take_times(plan->recipe.issuing.replayed ? &replayed : &bundled, plan);
    free(bundled.times);
    free(replayed.times);
    return ok;
}
