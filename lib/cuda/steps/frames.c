#include "cuda/steps/frames.h"

#include "cuda/steps/arguments.h"
#include "graph/hash.h"

spl_status spli_frames_create(const spli_program *program, spli_frames *frames)
{
    frames->of_work = spli_allocate_zeroed(program->works.count, sizeof *frames->of_work);
    if (!frames->of_work)
        return SPL_NO_MEMORY;
    size_t bytes = 0;
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++) {
        if (task->kind != SPLI_SECTION)
            continue;
        const spli_work *work = &program->works.at[task->work];
        frames->of_work[task->work].offset = bytes;
        bytes += spli_padded(work->arg_count * sizeof(void *));
        for (uint32_t a = work->first_arg; a < work->first_arg + work->arg_count; a++)
            bytes += spli_padded(program->args.at[a].size);
    }
    frames->scratch = spli_allocate(bytes, 1);
    return frames->scratch ? SPL_OK : SPL_NO_MEMORY;
}

void spli_frames_free(spli_frames *frames)
{
    free(frames->of_work);
    free(frames->scratch);
}

static spli_section_frame *frame_of(const spli_frames *frames, const spli_inputs *inputs, uint32_t task)
{
    return &frames->of_work[inputs->executable->plan->program->tasks.at[task].work];
}

static const spli_step *step_of(const spli_inputs *inputs, uint32_t task)
{
    return &inputs->executable->plan->steps.at[inputs->executable->sections.steps[task]];
}

const spl_frame *spli_frame_fill(spli_frames *frames, const spli_inputs *inputs, uint32_t task, CUstream stream)
{
    spli_section_frame *own = frame_of(frames, inputs, task);
    unsigned char *scratch = frames->scratch + own->offset;
    const size_t count = spli_write_arguments(inputs, step_of(inputs, task), scratch);
    own->frame = (spl_frame){.stream = stream,
                             .args = (void **)scratch,
                             .count = (int64_t)count,
                             .ticket = inputs->ticket,
                             .device = inputs->executable->gpu->ordinal};
    return &own->frame;
}

/* Never 0. */
static uint64_t hash_addresses(const spli_inputs *inputs, uint32_t task)
{
    const spl_plan *plan = inputs->executable->plan;
    const spli_step *step = step_of(inputs, task);
    uint64_t hash = 0;
    for (uint32_t u = 0; u < step->count - plan->program->tasks.at[task].held_uses; u++) {
        const spli_place *place = &plan->places.at[step->first + u];
        if (place->buffer == SPLI_NONE)
            continue;
        const int64_t where[] = {(intptr_t)spli_address(&inputs->bases, place), place->pitch, place->plane_pitch};
        hash = spli_hash_bytes(hash, where, sizeof where);
    }
    return hash | 1U;
}

void spli_frame_promise(spli_frames *frames, const spli_inputs *inputs, uint32_t task)
{
    frame_of(frames, inputs, task)->promise = hash_addresses(inputs, task);
    frames->has_promised = true;
}

spl_status spli_frame_check(const spli_frames *frames, const spli_inputs *inputs, uint32_t task)
{
    const uint64_t promise = frame_of(frames, inputs, task)->promise;
    if (!promise || promise == hash_addresses(inputs, task))
        return SPL_OK;
    return spli_fail(SPL_INVALID, "the regions of %s have moved since spl_section_frame() gave them; call that again",
                     spli_task_label(inputs->executable->plan->program, task).text);
}
