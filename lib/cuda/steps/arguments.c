#include "cuda/steps/arguments.h"

#include <string.h>

#include "graph/member.h"

/* A place starts with the halo; the task gets its tile's first own item. */
static void *region_pointer(const spli_inputs *inputs, const spli_step *step, uint32_t index)
{
    const spl_plan *plan = inputs->executable->plan;
    const spli_place *place = &plan->places.at[step->first + index];
    if (place->buffer == SPLI_NONE)
        return NULL;
    char *start = spli_address(&inputs->bases, place);
    const spli_use *use = &plan->program->uses.at[plan->program->tasks.at[step->task].first_use + index];
    if (!use->each || !use->halo[0])
        return start;
    const spli_box placed = {.pitch = place->pitch, .plane_pitch = place->plane_pitch};
    const int64_t own = spli_min(spli_box_extent(&use->box, (spli_axis)use->axis),
                                 spli_multiply_saturated(step->first_item, use->each));
    return start + (own - spli_use_tile_low(use, step->first_item)) * spli_box_stride(&placed, (spli_axis)use->axis);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an int parameter reads the start of an int64_t");

/* The declaration and the plan have checked that a member holds it. */
static void write_count(const spli_arg *arg, int64_t count, unsigned char *to)
{
    if (arg->member_type == SPL_MEMBER_OTHER)
        memcpy(to, &count, sizeof count);
    else
        spli_member_store((spli_member){(spl_member_type)arg->member_type, arg->size}, (long double)count, to);
}

static void write_argument(const spli_inputs *inputs, const spli_step *step, uint32_t index, unsigned char *to)
{
    const spl_plan *plan = inputs->executable->plan;
    const spli_arg *arg = &plan->program->args.at[index];
    const void *pointer = NULL;
    switch (arg->kind) {
    case SPLI_ARG_REGION:
        pointer = region_pointer(inputs, step, arg->index);
        memcpy(to, (const void *)&pointer, sizeof pointer);
        break;
    case SPLI_ARG_PITCH:
        write_count(arg, plan->places.at[step->first + arg->index].pitch, to);
        break;
    case SPLI_ARG_PLANE_PITCH:
        write_count(arg, plan->places.at[step->first + arg->index].plane_pitch, to);
        break;
    case SPLI_ARG_VALUE:
        memcpy(to, &plan->program->values.at[arg->index], arg->size);
        break;
    case SPLI_ARG_VALUE_AT:
        memcpy(to, inputs->live + inputs->executable->layout->live_offsets[index], arg->size);
        break;
    default:
        write_count(arg, arg->kind == SPLI_ARG_TILE_FIRST ? step->first_item : step->items, to);
    }
}

size_t spli_write_arguments(const spli_inputs *inputs, const spli_step *step, unsigned char *scratch)
{
    const spli_program *program = inputs->executable->plan->program;
    const spli_work *work = spli_work_of(program, step->task);
    unsigned char *parameter = scratch;
    unsigned char *unused = scratch + spli_padded(work->arg_count * sizeof(void *));
    void **pointers = (void **)scratch;
    size_t count = 0;
    for (uint32_t a = work->first_arg; a < work->first_arg + work->arg_count; a++) {
        const spli_arg *arg = &program->args.at[a];
        if (arg->field_offset != SPLI_NONE) {
            write_argument(inputs, step, a, parameter + arg->field_offset);
        } else if (arg->kind == SPLI_ARG_REGION && step->kind != SPLI_STEP_KERNEL) {
            pointers[count++] = region_pointer(inputs, step, arg->index);
        } else {
            pointers[count++] = parameter = unused;
            unused += spli_padded(arg->size);
            write_argument(inputs, step, a, parameter);
        }
    }
    return count;
}

size_t spli_build_arguments(const spli_inputs *inputs, const spli_step *step, void ***array)
{
    unsigned char *scratch = inputs->executable->scratch + step->stream * inputs->executable->layout->scratch_bytes;
    *array = (void **)scratch;
    return spli_write_arguments(inputs, step, scratch);
}

spl_status spli_call_back(const spli_inputs *inputs, const spli_step *step)
{
    const spli_program *program = inputs->executable->plan->program;
    const spli_work *work = spli_work_of(program, step->task);
    const spli_lane *lane = inputs->executable->streams[step->stream].lane;
    const spli_gpu *gpu = spli_gpu_for_step(inputs->executable, step);
    void **array = NULL;
    const size_t count = spli_build_arguments(inputs, step, &array);
    const spl_frame frame = {.stream = lane->stream,
                             .stream_index = lane->stream_index,
                             .args = array,
                             .count = (int64_t)count,
                             .first = step->first_item,
                             .items = step->items,
                             .ticket = inputs->ticket,
                             .user = work->user,
                             .gpu = gpu->index,
                             .device = gpu->ordinal};
    const int result = spli_call_as(&inputs->caller, work->callback, &frame);
    if (result)
        return spli_fail(SPL_TASK_FAILED, "%s failed%s: its callback returned %d",
                         spli_task_label(program, step->task).text, lane->gpu ? spli_on_which_gpu(gpu).text : "",
                         result);
    return SPL_OK;
}
