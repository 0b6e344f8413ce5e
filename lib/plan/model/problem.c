#include "plan/model/problem.h"

#include <math.h>

#include "base/error.h"

enum { MOST_USEFUL_STREAMS = SPLI_MAX_COMPUTE_STREAMS - 1 };

static spl_status check_options(const spl_options *options)
{
    if (options->order > SPL_ORDER_SERIAL)
        return spli_fail(SPL_INVALID, "order %zu is unknown; use SPL_ORDER_BEST, _DECLARED or _SERIAL", options->order);
    if (options->effort > SPL_THOROUGH)
        return spli_fail(SPL_INVALID, "effort %zu is unknown; use SPL_QUICK or SPL_THOROUGH", options->effort);
    if (options->priority > 1)
        return spli_fail(SPL_INVALID, "priority %zu is unknown; use 0 for normal, or 1 for urgent", options->priority);
    if (options->tiles > SPLI_MAX_TILES)
        return spli_fail(SPL_LIMIT, "%zu tiles are over the limit of %d a loop", options->tiles, SPLI_MAX_TILES);
    if (options->gpus > SPLI_MAX_GPUS)
        return spli_fail(SPL_LIMIT, "%zu GPUs are over the limit of %d", options->gpus, SPLI_MAX_GPUS);
    if (options->flags & ~(uint64_t)(SPL_VERIFY | SPL_NO_REPLAY))
        return spli_fail(SPL_INVALID, "the options have an unknown flag; use SPL_VERIFY and SPL_NO_REPLAY");
    if (options->memory_bytes > INT64_MAX || options->streams > INT64_MAX || options->depth > INT64_MAX)
        return spli_fail(SPL_INVALID, "memory_bytes, streams or depth is negative; use 0 for the default");
    return SPL_OK;
}

static spli_link bounded_link(spli_link link, double host_gb_per_s)
{
    if (host_gb_per_s > 0) {
        link.gb_per_s = fmin(link.gb_per_s, host_gb_per_s);
        link.duplex_gb_per_s = fmin(link.duplex_gb_per_s, host_gb_per_s);
    }
    return link;
}

static void convert_times(spli_problem *problem)
{
    const spl_machine *machine = problem->machine;
    const spli_overheads *overheads = &machine->overheads;
    for (int kind = 0; kind < SPLI_STEP_KINDS; kind++) {
        if (spli_runs_on_thread((uint8_t)kind))
            continue;
        const double issue_us = spli_has_moves((uint8_t)kind) ? overheads->copy_issue_us : overheads->launch_us;
        problem->issue_ns[kind] = spli_us_to_ns(issue_us);
    }
    problem->links[SPLI_UP] = bounded_link(machine->h2d, machine->host_gb_per_s);
    problem->links[SPLI_DOWN] = bounded_link(machine->d2h, machine->host_gb_per_s);
    problem->latency_ns[SPLI_UP] = spli_us_to_ns(machine->h2d.latency_us);
    problem->latency_ns[SPLI_DOWN] = spli_us_to_ns(machine->d2h.latency_us);
    problem->event_ns = spli_us_to_ns(overheads->event_us);
    problem->gap_ns = spli_us_to_ns(overheads->kernel_gap_us);
    problem->wait_ns = spli_us_to_ns(overheads->wait_us);
    problem->handover_ns = spli_us_to_ns(overheads->handover_us);
}

/* Its index is 0 for a task that is in no queue. */
static spli_stream queue_stream(const spli_program *program, uint32_t task)
{
    const spli_work *work = spli_work_of(program, task);
    const bool on_host = program->tasks.at[task].kind == SPLI_HOST;
    if (program->tasks.at[task].kind == SPLI_SECTION)
        return (spli_stream){.index = SPLI_SECTION_QUEUE, .kind = SPLI_STREAM_SECTIONS};
    return (spli_stream){.index = work ? work->queue : 0,
                         .kind = on_host ? SPLI_STREAM_HOST_QUEUE : SPLI_STREAM_CALL_QUEUE};
}

uint16_t spli_queue_of(const spli_problem *problem, uint32_t task)
{
    const spli_stream wanted = queue_stream(problem->program, task);
    for (size_t i = 0; wanted.index && i < problem->queues.count; i++)
        if (problem->queues.at[i].index == wanted.index && problem->queues.at[i].kind == wanted.kind)
            return (uint16_t)(i + 1);
    return 0;
}

static spl_status fail_missing_gpu(const spli_problem *problem, spli_label who, uint32_t gpu)
{
    return spli_fail(SPL_INVALID,
                     "%s is on GPU %u, but there %s only %u, counted from 0; name another, or list more GPUs", who.text,
                     gpu, problem->gpus == 1 ? "is" : "are", problem->gpus);
}

/* Finds the queues, and estimates the costs if `costs` is given. */
static spl_status survey_tasks(spli_problem *problem, spli_cost *costs)
{
    const spli_program *program = problem->program;
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        if (task->work == SPLI_NONE)
            continue;
        if (task->gpu >= problem->gpus)
            return fail_missing_gpu(problem, spli_task_label(program, t), task->gpu);
        if (costs)
            costs[task->work] = spli_estimate(problem->machine, program, t, 0);
        problem->has_loops |= spli_work_of(program, t)->items > 0;
        const spli_stream queue = queue_stream(program, t);
        if (!queue.index || spli_queue_of(problem, t))
            continue;
        if (problem->queues.count == SPLI_MAX_QUEUES)
            return spli_fail(SPL_LIMIT, "%s opens a queue beyond the limit of %d a graph; order tasks with spl_after()",
                             spli_task_label(program, t).text, SPLI_MAX_QUEUES);
        if (!spli_push(&problem->queues, queue))
            return SPL_NO_MEMORY;
    }
    return SPL_OK;
}

int64_t spli_budget_of(const spli_request *request)
{
    const spl_options *options = &request->options;
    const int64_t memory = options->memory_bytes ? (int64_t)options->memory_bytes : request->machine->memory_bytes;
    return spli_min(memory / spli_max(1, (int64_t)options->depth), INT64_MAX / 4);
}

void spli_set_budgets(spli_problem *problem, const int64_t *bytes)
{
    problem->budget_bytes = 1;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++) {
        problem->own_budget_bytes[gpu] = spli_max(1, bytes[gpu]);
        problem->budget_bytes = spli_max(problem->budget_bytes, bytes[gpu]);
    }
}

int64_t spli_fullest_bytes(const spli_problem *problem, const int64_t *bytes)
{
    int64_t fullest = 0;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++)
        if (bytes[gpu])
            fullest = spli_max(fullest, spli_add_saturated(bytes[gpu], spli_budget_lack(problem, gpu)));
    return fullest;
}

/* Adds them to each GPU's `bytes`, and gives the most. */
static int64_t add_planned_bytes(const spli_program *program, int64_t *bytes)
{
    int64_t most = 0;
    for (size_t b = 0; b < program->buffers.count; b++) {
        const spli_buffer *buffer = &program->buffers.at[b];
        if (buffer->external)
            continue;
        bytes[buffer->gpu] = spli_add_saturated(bytes[buffer->gpu], spli_round_up(buffer->bytes, SPLI_ALIGNMENT));
        most = spli_max(most, bytes[buffer->gpu]);
    }
    return most;
}

int64_t spli_planned_bytes(const spli_program *program)
{
    int64_t bytes[SPLI_MAX_GPUS] = {0};
    return add_planned_bytes(program, bytes);
}

int64_t spli_fullest_planned_bytes(const spli_problem *problem)
{
    int64_t bytes[SPLI_MAX_GPUS] = {0};
    (void)add_planned_bytes(problem->program, bytes);
    return spli_fullest_bytes(problem, bytes);
}

spli_problem spli_with_memory_share(const spli_problem *problem, double share)
{
    spli_problem copy = *problem;
    const double bytes = share > 0 ? share * (double)spli_planned_bytes(problem->program) : 0;
    if (bytes >= 1 && bytes < (double)problem->budget_bytes)
        copy.budget_bytes = (int64_t)bytes;
    return copy;
}

spli_problem spli_with_gpus(const spli_problem *problem, uint32_t gpus)
{
    spli_problem copy = *problem;
    copy.gpus = gpus;
    spli_describe_hardware(copy.machine, gpus, copy.slots, copy.streams, &copy.hardware);
    return copy;
}

spl_status spli_problem_create(const spli_request *request, spli_problem *problem)
{
    const spli_program *program = request->program;
    const spl_machine *machine = request->machine;
    const spl_options *options = &request->options;
    *problem = (spli_problem){.program = program,
                              .machine = machine,
                              .options = *options,
                              .is_one_off = request->is_one_off,
                              .recurs = request->recurs,
                              .explain = request->explain,
                              .replay_wish = request->replay_wish,
                              .budget_note = request->budget_note};
    const spl_status status = check_options(options);
    if (status != SPL_OK)
        return status;
    problem->budget_bytes = spli_budget_of(request);
    const int64_t streams = options->order == SPL_ORDER_SERIAL ? 1 : (int64_t)options->streams;
    problem->streams = (uint32_t)(streams ? spli_min(streams, MOST_USEFUL_STREAMS) : MOST_USEFUL_STREAMS);
    problem->slots = (uint32_t)spli_min(spli_multiply_saturated(machine->sms, machine->threads_per_sm), INT32_MAX);
    problem->gpus = spli_gpus_of(request);
    spli_describe_hardware(machine, problem->gpus, problem->slots, problem->streams, &problem->hardware);
    convert_times(problem);

    uint8_t *kinds = problem->owned_host_kinds = spli_allocate(program->buffers.count, sizeof *kinds);
    spli_cost *costs = problem->owned_costs =
        request->costs ? NULL : spli_allocate(program->works.count, sizeof *costs);
    problem->host_kinds = kinds;
    problem->costs = request->costs ? request->costs : costs;
    if (!kinds || !problem->costs)
        return SPL_NO_MEMORY;
    for (uint32_t b = 0; b < program->buffers.count; b++) {
        if (program->buffers.at[b].gpu >= problem->gpus)
            return fail_missing_gpu(problem, spli_buffer_label(program, b), program->buffers.at[b].gpu);
        const uint8_t kind = request->host_kinds ? request->host_kinds[b] : program->buffers.at[b].host_kind;
        kinds[b] = kind == SPLI_HOST_UNKNOWN ? SPLI_HOST_PINNED : kind;
        problem->has_pageable |= kind == SPLI_HOST_PAGEABLE;
    }
    return survey_tasks(problem, costs);
}

void spli_problem_free(spli_problem *problem)
{
    free(problem->owned_host_kinds);
    free(problem->owned_costs);
    spli_clear(&problem->queues);
}
