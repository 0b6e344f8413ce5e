#include "cuda/launch/executable.h"

#include "cuda/graphs/bundles.h"
#include "cuda/graphs/replay.h"
#include "cuda/graphs/while_graph.h"
#include "cuda/launch/marks.h"
#include "cuda/launch/overlap.h"
#include "cuda/launch/sections.h"
#include "cuda/memory/pieces.h"
#include "plan/model/moves.h"

enum { MOST_EVENTS_MADE_EARLY = 1024, MOST_LIGHT_STEPS = 16 };

/* A gathering kernel's table serves every slot, and so cannot point into the spill area of one. */
static bool can_gather(const spl_plan *plan, const spli_step *step)
{
    for (uint32_t m = step->first; spli_spill_bytes(plan) && m < step->first + step->count; m++)
        if (plan->moves.at[m].from.memory == SPLI_IN_SPILL || plan->moves.at[m].to.memory == SPLI_IN_SPILL)
            return false;
    return true;
}

static spl_status link_steps(spli_executable *executable)
{
    const spl_plan *plan = executable->plan;
    for (size_t t = 0; t < plan->streams.count; t++)
        executable->streams[t].first_step = SPLI_NONE;
    for (uint32_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        spli_stream_state *its_stream = &executable->streams[step->stream];
        spli_step_state *state = &executable->steps[s];
        *state = (spli_step_state){
            .next = SPLI_NONE, .mark = SPLI_NONE, .first_piece = (uint32_t)executable->memory.piece_count};
        if (its_stream->first_step == SPLI_NONE)
            its_stream->first_step = s;
        else
            executable->steps[its_stream->last_step].next = s;
        its_stream->last_step = s;
        its_stream->has_calls |= step->kind == SPLI_STEP_CALL;
        executable->has_kernels |= step->kind == SPLI_STEP_KERNEL || step->kind == SPLI_STEP_CALL;
        for (uint32_t w = 0; w < step->wait_count; w++)
            executable->steps[plan->waits.at[step->first_wait + w]].waiters++;
        if (step->method == SPLI_BY_GATHER && !can_gather(plan, step))
            plan->steps.at[s].method = SPLI_BY_BATCH;
        if (step->method == SPLI_BY_GATHER) {
            executable->gathering_gpus |= spli_only_gpu(spli_step_gpu(plan, step));
            executable->memory.piece_count += spli_cut_pieces(plan, step, NULL, NULL);
            state->piece_count = (uint32_t)(executable->memory.piece_count - state->first_piece);
        }
        if (executable->memory.piece_count >= SPLI_NONE)
            return spli_fail(SPL_LIMIT, "the plan gathers over 2^32 pieces; split the graph");
        const spl_status status =
            step->kind == SPLI_STEP_KERNEL ? spli_check_tile(plan, executable->kernels, step) : SPL_OK;
        if (status != SPL_OK)
            return status;
    }
    return SPL_OK;
}

static void weigh_staging(spli_executable *executable)
{
    const spl_plan *plan = executable->plan;
    if (!spli_staging_bytes(plan))
        return;
    for (size_t t = 0; t < plan->streams.count; t++)
        executable->staging_streams += plan->streams.at[t].kind == SPLI_STREAM_STAGING;
    int64_t staged_bytes = 0;
    for (const spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++) {
        if (step->kind == SPLI_STEP_CALL || step->kind == SPLI_STEP_HOST)
            return;
        for (uint32_t m = 0; step->kind == SPLI_STEP_STAGE && m < step->count; m++)
            staged_bytes += spli_move_volume(&plan->moves.at[step->first + m]);
    }
    executable->only_stages = true;
    executable->is_light =
        plan->steps.count <= MOST_LIGHT_STEPS && (plan->recipe.one_stream || staged_bytes <= SPLI_MOST_LIGHT_BYTES);
}

/* A launch ends on the first GPU's stream that is predicted to finish last, which spares it one hop between streams.
 * Every plan numbers its host threads from 0, so they are turned, to keep one run's slow task out of another's way. */
static spl_status find_lanes(spli_launcher *launcher, spli_executable *executable)
{
    const spl_plan *plan = executable->plan;
    const uint64_t threads = (uint64_t)spli_max(1, plan->machine.host_threads);
    const uint64_t shift = plan->recipe.one_stream ? 0 : spli_quietest_host_thread(&launcher->lanes, threads);
    spli_stream_state *latest = NULL;
    for (size_t t = 0; t < plan->streams.count; t++) {
        const spli_stream *stream = &plan->streams.at[t];
        spli_stream_state *its_stream = &executable->streams[t];
        const uint64_t index = stream->kind == SPLI_STREAM_HOST ? (stream->index + shift) % threads : stream->index;
        const spl_status status =
            spli_lane_for(&launcher->lanes, &executable->gpu[stream->gpu],
                          (spli_stream){index, stream->kind, stream->gpu}, executable->urgent, &its_stream->lane);
        if (status != SPL_OK)
            return status;
        its_stream->lane->users++;
        const bool is_thread = spli_stream_is_thread(stream);
        executable->has_threads |= is_thread || stream->kind == SPLI_STREAM_SECTIONS;
        executable->busy_gpus |= is_thread ? 0 : spli_only_gpu(stream->gpu);
        executable->has_queues |= spli_stream_is_queue(stream);
        its_stream->forks = !is_thread && !plan->steps.at[its_stream->first_step].wait_count;
        its_stream->joins = stream->kind == SPLI_STREAM_SECTIONS || /* an outer one is left after the last */
                            (!is_thread && !executable->steps[its_stream->last_step].waiters);
        if (its_stream->joins && !stream->gpu &&
            (!latest || plan->steps.at[its_stream->last_step].end_ns > plan->steps.at[latest->last_step].end_ns))
            latest = its_stream;
    }
    if (executable->has_threads || !latest)
        return spli_lane_for(&launcher->lanes, executable->gpu, SPLI_JOIN_STREAM, executable->urgent,
                             &executable->final);
    executable->final = latest->lane;
    latest->joins = false;
    return SPL_OK;
}

/* The most events that a launch holds at once, if it is issued in the plan's order. */
static size_t count_events(const spli_executable *executable)
{
    const spl_plan *plan = executable->plan;
    uint32_t *waiting = executable->slots[0].waiting;
    size_t held = 0;
    size_t most = 0;
    for (size_t s = 0; s < plan->steps.count; s++) {
        const spli_step *step = &plan->steps.at[s];
        for (uint32_t w = 0; w < step->wait_count; w++)
            held -= !--waiting[plan->waits.at[step->first_wait + w]];
        waiting[s] = executable->steps[s].waiters;
        held += waiting[s] > 0;
        most = held > most ? held : most;
    }
    const size_t for_fork_join_and_end = 3;
    return (size_t)spli_min((int64_t)(most + executable->marks.few + for_fork_join_and_end), MOST_EVENTS_MADE_EARLY);
}

/* Launches that write kept data run in order, so one slot serves them. So it must for replays of a plan that
 * prefetches, since they all run in the first slot's arena; and for sections, whose addresses last. */
static size_t depth_of(const spl_plan *plan)
{
    const spli_program *program = plan->program;
    const bool prefetches =
        plan->kept.count && spli_memory_of(plan, &plan->kept.at[plan->kept.count - 1].move.to)->kind == SPLI_ARENA;
    if (plan->options.depth <= 1 || program->has_sections || (prefetches && plan->recipe.issuing.replayed))
        return 1;
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++)
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++)
            if (program->buffers.at[program->uses.at[u].buffer].kept && spli_use_writes(task, &program->uses.at[u]))
                return 1;
    return plan->options.depth;
}

static spl_status allocate(spli_executable *executable)
{
    const spl_plan *plan = executable->plan;
    const size_t depth = depth_of(plan);
    executable->streams = spli_allocate_zeroed(plan->streams.count, sizeof *executable->streams);
    executable->steps = spli_allocate(plan->steps.count, sizeof *executable->steps);
    executable->memory.sides = spli_find_side_uses(plan);
    executable->scratch = spli_allocate(plan->streams.count, executable->layout->scratch_bytes);
    executable->slots = spli_allocate_zeroed(depth, sizeof *executable->slots);
    if (!executable->streams || !executable->steps || !executable->memory.sides || !executable->scratch ||
        !executable->slots)
        return SPL_NO_MEMORY;
    executable->depth = depth;
    executable->stream_count = plan->streams.count;
    for (spli_slot *slot = executable->slots; slot < executable->slots + depth; slot++) {
        slot->events = (CUevent *)spli_allocate_zeroed(plan->steps.count, sizeof(CUevent));
        slot->waiting = spli_allocate_zeroed(plan->steps.count, sizeof *slot->waiting);
        if (!slot->events || !slot->waiting)
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

static spl_status take_resources(spli_launcher *launcher, spli_executable *executable)
{
    const spl_plan *plan = executable->plan;
    const size_t events = count_events(executable);
    CUstream idle = NULL; /* for bringing out what kernels print */
    spl_status status = executable->has_kernels ? spli_gpu_idle_stream(executable->gpu, &idle) : SPL_OK;
    for (uint32_t g = 0; status == SPL_OK && g < executable->gpu_count; g++)
        if (!g || spli_has_gpu(executable->busy_gpus, g))
            status = spli_events_reserve(&executable->gpu[g].pools, events);
    if (status == SPL_OK && executable->has_threads) {
        pthread_mutex_lock(&launcher->queue.lock);
        status = spli_issuer_start(&launcher->issuer);
        pthread_mutex_unlock(&launcher->queue.lock);
    }
    if (status == SPL_OK && spli_staging_bytes(plan)) {
        status = spli_staging_reserve(&launcher->staging, executable->gpu, spli_staging_bytes(plan),
                                      (int64_t)executable->depth);
        executable->reserves_staging = status == SPL_OK;
    }
    return status;
}

spl_status spli_executable_create(spli_launcher *launcher, spli_gpu *gpu, spl_plan *plan, spli_kernels *kernels,
                                  const spli_layout *layout, spli_executable **executable)
{
    spli_executable *made = spli_allocate_zeroed(1, sizeof *made);
    if (!made) {
        spl_plan_destroy(plan);
        return SPL_NO_MEMORY;
    }
    *made = (spli_executable){.plan = plan,
                              .gpu = gpu,
                              .gpu_count = spli_plan_gpu_count(plan),
                              .kernels = kernels,
                              .layout = layout,
                              .memory.plan = plan,
                              .urgent = plan->options.priority};
    weigh_staging(made);
    spl_status status = allocate(made);
    if (status == SPL_OK)
        status = link_steps(made);
    if (status == SPL_OK)
        status = find_lanes(launcher, made);
    if (status == SPL_OK && plan->program->has_sections)
        status = spli_find_sections(made);
    if (status == SPL_OK)
        status = spli_find_marks(made);
    if (status == SPL_OK)
        status = spli_find_guards(made);
    if (status == SPL_OK)
        status = spli_replay_create(made);
    if (status == SPL_OK)
        status = spli_bundles_create(made, &made->bundles);
    if (status == SPL_OK)
        status = take_resources(launcher, made);
    if (status == SPL_OK)
        *executable = made;
    else
        spli_executable_destroy(launcher, made);
    return status;
}

static spl_status take_arena(const spli_executable *executable, spli_gpu *gpu, int64_t slack_bytes, spli_block *arena)
{
    const spl_plan *plan = executable->plan;
    const int64_t share = spli_max(0, slack_bytes) / (int64_t)executable->depth;
    const spl_status status =
        spli_arena_take(&gpu->pools, spli_arena_bytes_on(plan, gpu->index), share, plan->budget_bytes, arena);
    if (status != SPL_OK && gpu->count > 1)
        spli_error_set(status, spl_cuda_error(), "on %s: %s", spli_name_gpu(gpu).text, spl_error());
    return status;
}

spl_status spli_executable_take_arenas_on(spli_executable *executable, uint32_t gpu, int64_t slack_bytes)
{
    spl_status status = SPL_OK;
    for (size_t d = 0; status == SPL_OK && d < executable->depth; d++)
        if (!executable->slots[d].arenas[gpu].at && spli_arena_bytes_on(executable->plan, gpu))
            status = take_arena(executable, &executable->gpu[gpu], slack_bytes, &executable->slots[d].arenas[gpu]);
    return status;
}

spl_status spli_executable_take_arenas(spli_executable *executable, int64_t slack_bytes)
{
    const spl_plan *plan = executable->plan;
    spl_status status = SPL_OK;
    for (uint32_t g = 0; status == SPL_OK && g < executable->gpu_count; g++)
        status = spli_executable_take_arenas_on(executable, g, slack_bytes);
    for (spli_slot *slot = executable->slots; slot < executable->slots + executable->depth; slot++)
        if (status == SPL_OK && spli_spill_bytes(plan) && !slot->spill_area.at)
            status = spli_spill_area_take(&executable->gpu->pools, spli_spill_bytes(plan), &slot->spill_area);
    return status;
}

spl_status spli_executable_warm_up(spli_launcher *launcher, spli_executable *executable)
{
    CUfunction gather = NULL;
    if (executable->reserves_staging)
        spli_pinned_space_await(launcher->staging.space, spli_staging_bytes(executable->plan));
    spli_replay_grant(executable->replay);
    spl_status status = SPL_OK;
    for (uint32_t g = 0; status == SPL_OK && g < executable->gpu_count; g++)
        if (spli_has_gpu(executable->gathering_gpus, g))
            status = spli_gpu_gather(&executable->gpu[g], &gather);
    return status;
}

void spli_executable_pass_arenas(spli_executable *from, spli_executable *to)
{
    for (size_t d = 0; d < from->depth && d < to->depth; d++) {
        for (uint32_t g = 0; g < from->gpu_count && g < to->gpu_count; g++) {
            to->slots[d].arenas[g] = from->slots[d].arenas[g];
            from->slots[d].arenas[g] = (spli_block){0};
        }
    }
    spli_executable_give_arenas(from);
}

uint64_t spli_intact_since(const spli_slot *slot)
{
    return slot->prefetched_at && !slot->last->stopped ? slot->prefetched_at : 0;
}

void spli_executable_give_arenas(spli_executable *executable)
{
    spli_replay_forget(executable->replay);
    spli_while_graph_forget(executable);
    for (spli_slot *slot = executable->slots; slot < executable->slots + executable->depth; slot++) {
        for (uint32_t g = 0; g < executable->gpu_count; g++)
            spli_arena_give_stamped(&executable->gpu[g].pools, &slot->arenas[g], spli_intact_since(slot));
        spli_spill_area_give(&executable->gpu->pools, &slot->spill_area);
        slot->prefetched_at = 0;
    }
}

void spli_executable_destroy(spli_launcher *launcher, spli_executable *executable)
{
    if (!executable)
        return;
    spli_executable_give_arenas(executable);
    if (executable->reserves_staging)
        spli_staging_unreserve(&launcher->staging);
    for (size_t d = 0; d < executable->depth; d++) {
        pthread_mutex_lock(&launcher->queue.lock);
        spli_launch_release(&launcher->queue, &executable->slots[d].last);
        pthread_mutex_unlock(&launcher->queue.lock);
        free((void *)executable->slots[d].events);
        free(executable->slots[d].waiting);
    }
    for (size_t t = 0; t < executable->stream_count && executable->streams[t].lane; t++)
        executable->streams[t].lane->users--;
    spli_replay_destroy(executable->replay);
    spli_bundles_destroy(executable->bundles);
    spli_marks_free(&executable->marks);
    spl_plan_destroy(executable->plan);
    free(executable->sections.steps);
    free(executable->sections.is_followed);
    free(executable->slots);
    free(executable->scratch);
    free(executable->memory.sides);
    free(executable->steps);
    free(executable->streams);
    free(executable);
}
