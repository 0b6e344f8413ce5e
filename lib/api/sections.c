/* The public calls on a run's sections. */
#include "base/clock.h"
#include "base/interrupt.h"
#include "cuda/device/app_streams.h"
#include "cuda/launch/deadlock.h"
#include "cuda/launch/enter.h"
#include "cuda/launch_run.h"

static spl_status check_section(const spl_run *run, spl_task section)
{
    const spl_status status = spli_run_check(run);
    if (status != SPL_OK)
        return status;
    if (section.graph != run->program->id || section.id >= run->program->tasks.count)
        return spli_fail(SPL_INVALID, "the section was not in the graph when the run was prepared");
    if (run->program->tasks.at[section.id].kind != SPLI_SECTION)
        return spli_fail(SPL_INVALID, "%s is no section; pass what spl_section() returned",
                         spli_task_label(run->program, section.id).text);
    return SPL_OK;
}

/* Leave the scope only after a success. */
static spl_status find_launch(spl_run *run, spl_task section, spli_launch **launch, spli_scope *scope)
{
    const spl_status status = check_section(run, section);
    if (status != SPL_OK)
        return status;
    *launch = spli_sectioned_launch(run->executable);
    if (!*launch)
        return spli_fail(SPL_INVALID, "%s belongs to a run that is not under way; call spl_launch() first",
                         spli_task_label(run->program, section.id).text);
    return spli_gpu_enter(run->gpu, scope);
}

static spl_status enter(spl_run *run, spli_launch *launch, uint32_t task, CUstream stream)
{
    spli_queue *queue = run->history.queue;
    if (stream == SPL_NO_STREAM)
        return spli_fail(SPL_INVALID, "spl_enter() needs the stream on which the section's work will go");
    spl_status status = stream ? spli_check_not_captured(stream) : SPL_OK;
    if (status == SPL_OK)
        status = spli_check_stream(run->gpu, stream);
    if (status == SPL_OK)
        status = spli_frame_check(&run->frames, &launch->inputs, task);
    if (status != SPL_OK)
        return status;
    for (int64_t began_ns = 0; (status = spli_try_entering(launch, task, stream)) == SPL_TIMEOUT;) {
        began_ns = began_ns ? began_ns : spli_now_ns();
        const int64_t waited_ns = spli_now_ns() - began_ns;
        spli_pause(waited_ns);
        if (waited_ns < SPLI_LOOK_AGAIN_NS)
            continue;
        if (spli_is_interrupted())
            break;
        pthread_mutex_lock(&queue->lock);
        (void)spli_break_deadlock(queue, launch, launch);
        pthread_mutex_unlock(&queue->lock);
    }
    return status;
}

spl_status spl_enter(spl_run *run, spl_task section, spl_stream stream, const spl_frame **frame)
{
    spli_launch *launch = NULL;
    spli_scope scope;
    if (frame)
        *frame = NULL;
    spl_status status = find_launch(run, section, &launch, &scope);
    if (status != SPL_OK)
        return status;
    status = enter(run, launch, section.id, stream);
    if (status == SPL_OK && frame)
        *frame = spli_frame_fill(&run->frames, &launch->inputs, section.id, stream);
    spli_scope_leave(scope);
    return spli_gpu_note(run->gpu, status);
}

spl_status spl_leave(spl_run *run, spl_task section)
{
    spli_launch *launch = NULL;
    spli_scope scope;
    spl_status status = find_launch(run, section, &launch, &scope);
    if (status != SPL_OK)
        return status;
    status = spli_leave_section(launch, section.id);
    spli_scope_leave(scope);
    return spli_gpu_note(run->gpu, status);
}

spl_status spl_abandon(spl_run *run)
{
    spl_status status = spli_run_check(run);
    spli_launch *launch = status == SPL_OK ? spli_sectioned_launch(run->executable) : NULL;
    spli_scope scope;
    if (!launch || !spli_awaits_application(launch) || (status = spli_gpu_enter(run->gpu, &scope)) != SPL_OK)
        return status;
    spli_abandon_sections(launch, SPLI_NONE);
    spli_scope_leave(scope);
    return SPL_OK;
}

/* Those of the launch whose sections are being entered, or else those that the next one will have. */
static spl_status find_inputs(spl_run *run, spli_inputs *inputs)
{
    const spli_launch *launch = spli_sectioned_launch(run->executable);
    if (launch && spli_awaits_application(launch)) {
        *inputs = (spli_inputs){.executable = run->executable,
                                .bases = {.bindings = launch->inputs.bases.bindings,
                                          .memories = launch->inputs.bases.memories,
                                          .starts[SPLI_IN_ARENA] = launch->inputs.bases.starts[SPLI_IN_ARENA]}};
        return SPL_OK;
    }
    const spl_status status = spli_run_take_memory(run);
    if (status != SPL_OK)
        return status;
    spli_tenant_lock(&run->tenant);
    *inputs = (spli_inputs){.executable = run->executable,
                            .bases = {.bindings = run->memory.bindings, .memories = &run->executable->plan->memories}};
    spli_use_slot(inputs, &run->executable->slots[0]);
    spli_tenant_unlock(&run->tenant);
    return SPL_OK;
}

static spl_status promise_frame(spl_run *run, uint32_t task, const spl_frame **frame)
{
    spli_inputs inputs;
    const spl_status status = find_inputs(run, &inputs);
    if (status != SPL_OK)
        return status;
    run->revision.is_wanted = false;
    spli_frame_promise(&run->frames, &inputs, task);
    *frame = spli_frame_fill(&run->frames, &inputs, task, NULL);
    return SPL_OK;
}

spl_status spl_section_frame(spl_run *run, spl_task section, const spl_frame **frame)
{
    if (!frame)
        return spli_fail(SPL_INVALID, "there is no place for the frame: pass the address of an spl_frame pointer");
    *frame = NULL;
    spl_status status = check_section(run, section);
    if (status != SPL_OK || (status = spli_run_enter(run)) != SPL_OK)
        return status;
    return spli_run_leave(run, promise_frame(run, section.id, frame));
}
