#include "plan/spread/inputs.h"

#include <string.h>

typedef struct {
    int64_t read_bytes; /* on the GPU */
    uint32_t writers, latest_writer;
} history;

static void survey(const spli_program *program, history *histories)
{
    for (uint32_t t = 0; t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        for (uint32_t u = 0; u < task->use_count && !task->empty; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            history *past = &histories[use->buffer];
            const bool by_each_tile = task->work != SPLI_NONE && spli_work_of(program, t)->items > 1 && !use->each;
            if (use->mode != SPLI_IN) {
                past->writers++;
                past->latest_writer = t;
            } else if (!spli_use_on_host(task, u)) {
                past->read_bytes = spli_add_saturated(past->read_bytes, spli_box_volume(&use->box) << by_each_tile);
            }
        }
    }
}

static bool is_common_input(const spli_program *program, uint32_t b, const history *past, const bool *is_ordered)
{
    const spli_buffer *buffer = &program->buffers.at[b];
    if (past->writers != 1 || past->read_bytes < 2 * buffer->bytes || buffer->external || buffer->fixed ||
        buffer->automatic)
        return false;
    const spli_task *task = &program->tasks.at[past->latest_writer];
    const spli_use *ends = &program->uses.at[task->first_use];
    return task->kind == SPLI_H2D && task->copy_us < 0 && !is_ordered[past->latest_writer] && ends[0].buffer == b &&
           spli_box_volume(&ends[0].box) == buffer->bytes;
}

/* The declared program is copied for the first. */
static bool make_automatic(uint32_t buffer, uint32_t upload, spli_program **copy, spli_common_inputs *inputs)
{
    if (!*copy) {
        const size_t buffers = inputs->declared->buffers.count;
        inputs->uploads = spli_allocate(buffers, sizeof *inputs->uploads);
        *copy = inputs->uploads ? spli_program_clone(inputs->declared) : NULL;
        if (!*copy)
            return false;
        memset(inputs->uploads, 0xff, buffers * sizeof *inputs->uploads);
        inputs->problem.program = *copy;
    }
    inputs->uploads[buffer] = upload;
    (*copy)->has_automatic = true;
    (*copy)->buffers.at[buffer].automatic = true;
    (*copy)->tasks.at[upload].empty = true;
    return true;
}

bool spli_find_common_inputs(const spli_problem *problem, spli_common_inputs *inputs)
{
    const spli_program *program = problem->program;
    *inputs = (spli_common_inputs){.problem = *problem, .declared = program};
    if (problem->machine->peer.gb_per_s > 0)
        return true;
    history *histories = spli_allocate_zeroed(program->buffers.count, sizeof *histories);
    bool *is_ordered = spli_allocate_zeroed(program->tasks.count, sizeof *is_ordered);
    bool ok = histories && is_ordered;
    for (size_t a = 0; ok && a < program->afters.count; a++)
        is_ordered[program->afters.at[a].earlier] = is_ordered[program->afters.at[a].later] = true;
    if (ok)
        survey(program, histories);
    spli_program *copy = NULL;
    for (uint32_t b = 0; ok && b < program->buffers.count; b++)
        if (is_common_input(program, b, &histories[b], is_ordered))
            ok = make_automatic(b, histories[b].latest_writer, &copy, inputs);
    free(histories);
    free(is_ordered);
    return ok;
}

void spli_common_inputs_free(spli_common_inputs *inputs)
{
    if (inputs->problem.program != inputs->declared)
        spli_program_release(inputs->problem.program);
    free(inputs->uploads);
}

void spli_restore_inputs(const spli_common_inputs *inputs, spl_plan *plan)
{
    if (plan->program == inputs->declared)
        return;
    for (spli_move *move = plan->moves.at; move < plan->moves.at + plan->moves.count; move++)
        if (move->inferred && inputs->uploads[move->to.buffer] != SPLI_NONE) {
            move->inferred = false;
            move->task = inputs->uploads[move->to.buffer];
        }
    for (spli_step *step = plan->steps.at; step < plan->steps.at + plan->steps.count; step++)
        if (spli_step_has_moves(step))
            step->task = plan->moves.at[step->first].task;
    spli_program_release(plan->program);
    plan->program = spli_program_retain(inputs->declared);
}
