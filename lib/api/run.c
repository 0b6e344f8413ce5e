/* The public calls that launch a run, wait for it and change it. */
#include <math.h>

#include "api/prepare.h"
#include "cuda/clock.h"
#include "cuda/wait.h"

static const double longest_timeout_s = 1e9;

static spl_status check_run(const spl_run *run)
{
    if (!run)
        return spli_fail(SPL_INVALID, "the run is NULL; check what spl_prepare() or spl_submit() returned");
    return spli_context_check(run->context);
}

spl_status spli_run_enter(spl_run *run)
{
    const spl_status status = run ? spli_context_enter(run->context) : check_run(run);
    if (status == SPL_OK)
        pthread_mutex_lock(&run->call_lock);
    return status;
}

spl_status spli_run_leave(spl_run *run, spl_status status)
{
    pthread_mutex_unlock(&run->call_lock);
    spli_context_leave();
    return spli_context_note(run->context, status);
}

static spl_status launch(spl_run *run, const spli_launch_request *request, int64_t *ticket)
{
    int64_t unwanted = 0;
    ticket = ticket ? ticket : &unwanted;
    *ticket = 0;
    spl_status status = spli_run_enter(run);
    if (status != SPL_OK)
        return status;
    status = spli_run_make_ready(run);
    return spli_run_leave(run, status == SPL_OK ? spli_launch_run(run, request, ticket) : status);
}

spl_status spl_launch(spl_run *run, spl_stream after, int64_t *ticket)
{
    return launch(run, &(spli_launch_request){.after = after}, ticket);
}

spl_status spl_submit(spl_context *context, const spl_graph *graph, spl_run **run)
{
    spl_status status = spl_prepare(context, graph, NULL, 0, run);
    if (status == SPL_OK && (status = launch(*run, &(spli_launch_request){.is_submit = true}, NULL)) != SPL_OK) {
        spl_run_destroy(*run);
        *run = NULL;
    }
    return status;
}

/* A run's newest launch stands for all of its launches. */
static spl_status follow(spl_run *later, const spl_run *earlier)
{
    if (later->context != earlier->context)
        return spli_fail(SPL_INVALID, "spl_follow() needs two runs of one context; chain others by spl_join() on a "
                                      "stream that spl_launch() then follows");
    if (!spli_reserve(&later->follows, 1))
        return SPL_NO_MEMORY;
    pthread_mutex_lock(&later->context->lock);
    if (earlier->newest)
        later->follows.at[later->follows.count++] = spli_launch_retain(earlier->newest);
    pthread_mutex_unlock(&later->context->lock);
    return SPL_OK;
}

spl_status spl_follow(spl_run *later, spl_run *earlier)
{
    spl_status status = check_run(earlier);
    if (status != SPL_OK || (status = spli_run_enter(later)) != SPL_OK)
        return status;
    return spli_run_leave(later, follow(later, earlier));
}

spl_status spl_join(spl_run *run, spl_stream stream)
{
    spl_status status = check_run(run);
    if (status == SPL_OK && stream == SPL_NO_STREAM)
        return spli_fail(SPL_INVALID, "spl_join() needs a stream; to block this thread, use spl_wait()");
    if (status != SPL_OK || (status = spli_context_enter(run->context)) != SPL_OK)
        return status;
    status = spli_join(run, stream);
    spli_context_leave();
    return spli_context_note(run->context, status);
}

spl_status spl_wait_for(spl_run *run, int64_t ticket, const spl_task *only, double timeout_s)
{
    spl_status status = check_run(run);
    if (status != SPL_OK)
        return status;
    if (!(timeout_s >= 0))
        return spli_fail(SPL_INVALID,
                         "the time-out is negative or no number; give 0 to poll, or INFINITY for no limit");
    if (only && (only->graph != run->program->id || only->id >= run->program->tasks.count))
        return spli_fail(SPL_INVALID, "the task to wait for was not in the graph when the run was prepared");
    if (only)
        run->watches_tasks = true;
    const int64_t deadline_ns =
        timeout_s < longest_timeout_s ? spli_now_ns() + (int64_t)(timeout_s * SPLI_NS_PER_S) : SPLI_NO_DEADLINE;
    const bool entered = spli_context_enter_anyway(run->context);
    status = spli_wait(run, ticket, only ? only->id : SPLI_NONE, deadline_ns);
    if (entered)
        spli_context_leave();
    return status;
}

spl_status spl_wait(spl_run *run)
{
    return spl_wait_for(run, 0, NULL, INFINITY);
}

static spl_status check_rebind(const spl_run *run, const spl_region *region, const void *host, const void *device)
{
    const spli_program *program = run->program;
    if (region->graph != program->id || region->buffer >= program->buffers.count)
        return spli_fail(SPL_INVALID, "the buffer to rebind was not in the graph when the run was prepared");
    const spli_buffer *buffer = &program->buffers.at[region->buffer];
    if (region->flags || region->offset || region->bytes != buffer->bytes || region->rows != 1 || region->planes != 1)
        return spli_fail(SPL_INVALID, "spl_rebind() got a part of %s; pass what spl_buffer() returned",
                         spli_buffer_label(program, region->buffer).text);
    if (host && buffer->host_kind == SPLI_HOST_NONE)
        return spli_fail(SPL_INVALID,
                         "%s has no host side to rebind; declare it with .host, SPL_PINNED or SPL_PAGEABLE",
                         spli_buffer_label(program, region->buffer).text);
    if (device && !buffer->external)
        return spli_fail(SPL_INVALID,
                         "the device side of %s is planned by the library; to rebind it, declare it with "
                         ".device or SPL_EXTERNAL",
                         spli_buffer_label(program, region->buffer).text);
    return spli_check_device(run->context, program, region->buffer, device);
}

/* Staging can move any memory, and the driver's own copies can move pinned memory too. */
static bool plan_can_move(uint8_t planned, uint8_t kind)
{
    return planned == kind || planned == SPLI_HOST_PAGEABLE || kind == SPLI_HOST_PINNED;
}

static spl_status rebind(spl_run *run, const spl_region *region, const void *host, void *device)
{
    const uint32_t buffer = region->buffer;
    uint8_t kind = SPLI_HOST_NONE;
    spl_status status = check_rebind(run, region, host, device);
    if (status != SPL_OK || (status = spli_classify_host(run->context, run->program, buffer, host, &kind)) != SPL_OK)
        return status;
    if (host && !plan_can_move(run->host_kinds[buffer], kind)) {
        run->host_kinds[buffer] = kind;
        run->needs_new_plan |= run->script->sides[spli_side_of(buffer, SPLI_IN_HOST)].moved;
    }
    if ((host && host != run->host[buffer]) || (device && device != run->device[buffer])) {
        run->host[buffer] = host ? spli_pointer((CUdeviceptr)host) : run->host[buffer];
        run->device[buffer] = device ? device : run->device[buffer];
        run->was_rebound = true;
        spli_bindings_release(run->context, &run->bindings);
    }
    return SPL_OK;
}

spl_status spl_rebind(spl_run *run, spl_region buffer, const void *host, void *device)
{
    const spl_status status = spli_run_enter(run);
    return status == SPL_OK ? spli_run_leave(run, rebind(run, &buffer, host, device)) : status;
}

const spl_plan *spl_run_plan(const spl_run *run)
{
    return run ? run->script->plan : NULL;
}

/* Whether the steps of the two match one by one, so that times measured under one describe the other. */
static bool have_equal_steps(const spl_plan *a, const spl_plan *b)
{
    if (a->steps.count != b->steps.count)
        return false;
    for (size_t s = 0; s < a->steps.count; s++) {
        const spli_step *x = &a->steps.at[s];
        const spli_step *y = &b->steps.at[s];
        if (x->kind != y->kind || x->task != y->task || x->stream != y->stream || x->count != y->count ||
            x->first_item != y->first_item || x->items != y->items ||
            (spli_step_has_moves(x) && a->moves.at[x->first].bytes != b->moves.at[y->first].bytes))
            return false;
    }
    return true;
}

spl_status spl_run_print(const spl_run *run, spl_format format, FILE *file)
{
    if (!run)
        return check_run(run);
    const spl_plan *now = run->script->plan;
    const spl_plan *then = run->measured_plan ? run->measured_plan : now;
    if (!run->measured || !file || ((format == SPL_JSON || format == SPL_DOT) && !have_equal_steps(then, now)))
        return spl_plan_print(now, format, file);
    if (format == SPL_JSON || format == SPL_DOT)
        return spli_report(now, run->measured, format, file);
    const spl_status status = spli_report(then, run->measured, format, file);
    if (status != SPL_OK || then == now || (format != SPL_TEXT && format != SPL_SUMMARY))
        return status;
    (void)fputs("\nPlanned again with the measured costs, the run now follows this plan:\n\n", file);
    return spl_plan_print(now, format, file); /* which reports a failed write */
}
