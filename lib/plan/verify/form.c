/* Each step by itself: its indices exist, and what it touches lies in bounds and on the right side of the link. */
#include "plan/verify/form.h"

#include <inttypes.h>

#include "plan/verify/symbols.h"

/* A run finds a memory by its row, and the checks by its kind and GPU. Gives how many GPUs the table is for; 0 if it is
 * not as plan.h describes it. */
static uint32_t count_gpus(const spli_memories *memories)
{
    enum { FIRST_ROWS = 6, ROWS_A_GPU = 3 };
    static const uint8_t first[FIRST_ROWS] = {
        SPLI_ARENA, SPLI_STAGING_POOL, SPLI_HOST_BUFFERS, SPLI_EXTERNAL_BUFFERS, SPLI_SPILL_AREA, SPLI_RESIDENT_DATA};
    static const uint8_t further[ROWS_A_GPU] = {SPLI_ARENA, SPLI_EXTERNAL_BUFFERS, SPLI_RESIDENT_DATA};
    if (memories->count < FIRST_ROWS || memories->count > SPLI_MAX_MEMORIES || memories->count % ROWS_A_GPU)
        return 0;
    uint32_t gpu = 0;
    for (uint32_t m = 0; m < memories->count; m++) {
        gpu += m >= FIRST_ROWS && m % ROWS_A_GPU == 0;
        if (memories->at[m].gpu != gpu || memories->at[m].kind != (gpu ? further[m % ROWS_A_GPU] : first[m]))
            return 0;
    }
    return gpu + 1;
}

/* Launches that overlap each have their arenas and their spill area, and share the resident data. */
static spl_status check_memory(const spl_plan *plan, const spli_memory *memory)
{
    const spl_options *options = &plan->options;
    const spli_memory *resident = memory;
    while (memory->kind == SPLI_ARENA && resident->kind != SPLI_RESIDENT_DATA)
        resident++;
    if (memory->bytes < 0 || resident->bytes < 0)
        return spli_fail(SPL_INVALID, "the plan is wrong: one of its memories has a negative size");
    const int64_t of_all = spli_multiply_saturated(memory->bytes, spli_max(1, (int64_t)options->depth));
    if (memory->kind == SPLI_ARENA && options->memory_bytes &&
        (uint64_t)spli_add_saturated(of_all, resident->bytes) > options->memory_bytes)
        return spli_fail(SPL_INVALID, "the plan is wrong: its arenas%s exceed the memory budget on GPU %d",
                         resident->bytes ? " and resident data" : "", memory->gpu);
    if (memory->kind == SPLI_SPILL_AREA && options->spill_bytes && (uint64_t)of_all > options->spill_bytes)
        return spli_fail(SPL_INVALID, "the plan is wrong: it spills more than its bound");
    if (memory->kind == SPLI_STAGING_POOL && memory->bytes > plan->machine.staging_bytes)
        return spli_fail(SPL_INVALID, "the plan is wrong: it stages more at once than the pool holds");
    return SPL_OK;
}

/* Puts the memories of one kind on the line of addresses from `start`, and gives where they end. */
static int64_t lay_out_memories(spli_verifier *verifier, spli_memory_kind kind, int64_t start)
{
    const spli_memories *memories = &verifier->plan->memories;
    for (uint32_t m = 0; m < memories->count; m++)
        if (memories->at[m].kind == kind) {
            verifier->memory_starts[m] = start;
            start = spli_add_saturated(start, memories->at[m].bytes);
        }
    return start;
}

static spl_status lay_out(spli_verifier *verifier)
{
    const spl_plan *plan = verifier->plan;
    const spli_program *program = verifier->program;
    verifier->gpus = count_gpus(&plan->memories);
    if (!verifier->gpus)
        return spli_fail(SPL_INVALID, "the plan is wrong: its table of memories lacks a row, or has one out of place");
    for (uint32_t m = 0; m < plan->memories.count; m++) {
        const spl_status status = check_memory(plan, &plan->memories.at[m]);
        if (status != SPL_OK)
            return status;
    }
    verifier->buffer_starts = spli_allocate(program->buffers.count, sizeof *verifier->buffer_starts);
    if (!verifier->buffer_starts)
        return SPL_NO_MEMORY;
    int64_t end = lay_out_memories(verifier, SPLI_ARENA, 0);
    end = verifier->reused_end = lay_out_memories(verifier, SPLI_SPILL_AREA, end);
    end = lay_out_memories(verifier, SPLI_STAGING_POOL, end);
    end = lay_out_memories(verifier, SPLI_RESIDENT_DATA, end);
    for (size_t b = 0; b < program->buffers.count; b++) {
        verifier->buffer_starts[b] = end;
        end = spli_add_saturated(end, 2 * program->buffers.at[b].bytes);
    }
    if (end > SPLI_MAX_ADDRESS || plan->steps.count > SPLI_MAX_STEPS)
        return spli_fail(SPL_LIMIT, "the plan has too many bytes or steps to verify; plan without verifying");
    return SPL_OK;
}

static bool holds_buffers(const spli_memory *memory)
{
    return memory->kind == SPLI_HOST_BUFFERS || memory->kind == SPLI_EXTERNAL_BUFFERS;
}

/* 0 for a side that does not exist. */
static int64_t space_bytes(const spli_verifier *verifier, const spli_place *place)
{
    const spli_memory *memory = &verifier->plan->memories.at[place->memory];
    if (!holds_buffers(memory))
        return memory->bytes;
    if (place->buffer >= verifier->program->buffers.count)
        return 0;
    const spli_buffer *buffer = &verifier->program->buffers.at[place->buffer];
    if (memory->kind == SPLI_HOST_BUFFERS)
        return buffer->host_kind != SPLI_HOST_NONE ? buffer->bytes : 0;
    return buffer->external ? buffer->bytes : 0;
}

/* With one GPU, only eviction sends bytes there. With several, so does a copy between two that have no link. */
static bool may_spill(const spli_verifier *verifier, uint32_t buffer)
{
    return buffer < verifier->program->buffers.count &&
           (verifier->program->buffers.at[buffer].automatic || verifier->gpus > 1);
}

/* What is wrong with an area at a place, as words that follow its owner's name; NULL if nothing is. */
static const char *fault_of(const spli_verifier *verifier, const spli_place *place, spli_area shape, bool on_host)
{
    static const char *const overruns[] = {[SPLI_ARENA] = "reaches outside the arena",
                                           [SPLI_STAGING_POOL] = "reaches outside the staging pool",
                                           [SPLI_HOST_BUFFERS] = "reaches outside a host side",
                                           [SPLI_EXTERNAL_BUFFERS] = "reaches outside an external buffer",
                                           [SPLI_SPILL_AREA] = "reaches outside the spill area",
                                           [SPLI_RESIDENT_DATA] = "reaches outside the resident data"};
    if (place->memory >= verifier->plan->memories.count)
        return "works in a memory that the plan lacks";
    const uint8_t kind = verifier->plan->memories.at[place->memory].kind;
    if ((kind == SPLI_HOST_BUFFERS || kind == SPLI_STAGING_POOL || kind == SPLI_SPILL_AREA) != on_host)
        return "works on the wrong side of the link";
    if (kind == SPLI_SPILL_AREA && !may_spill(verifier, place->buffer))
        return "spills a buffer that is not automatic";
    int64_t span = shape.count[0];
    const int64_t counts[] = {shape.count[1], shape.count[2]};
    const int64_t strides[] = {place->pitch, place->plane_pitch};
    for (int axis = 0; axis < 2; axis++) {
        if (counts[axis] == 1)
            continue;
        if (strides[axis] < span)
            return "has rows or planes that overlap";
        span = spli_add_saturated(span, spli_multiply_saturated(counts[axis] - 1, strides[axis]));
    }
    return place->at < 0 || spli_add_saturated(place->at, span) > space_bytes(verifier, place) ? overruns[kind] : NULL;
}

static spl_status check_place(const spli_verifier *verifier, uint32_t step, const spli_place *place, spli_area shape,
                              bool on_host)
{
    const char *fault = fault_of(verifier, place, shape, on_host);
    return fault ? spli_wrong_step(verifier, step, "%s, at byte %" PRId64, fault, place->at) : SPL_OK;
}

static bool has_work(const spli_program *program, uint32_t task)
{
    return task < program->tasks.count && spli_declares_work(program, &program->tasks.at[task]);
}

static bool follows_directly(const spl_plan *plan, const spli_place *place, const spli_place *before, int64_t bytes)
{
    const bool in_buffer = holds_buffers(&plan->memories.at[place->memory]);
    return place->memory == before->memory && (!in_buffer || place->buffer == before->buffer) &&
           place->at - before->at == bytes;
}

/* The other checks follow a step's moves. But a span is issued as one copy from the first move's places, which is the
 * same only if all are ranges that continue each other. */
static spl_status check_method(const spli_verifier *verifier, uint32_t index)
{
    const spli_step *step = &verifier->plan->steps.at[index];
    const spli_move *moves = &verifier->plan->moves.at[step->first];
    for (uint32_t m = 0; m < step->count && step->method == SPLI_BY_SPAN; m++) {
        const spli_move *move = &moves[m];
        const bool continues = !m || (follows_directly(verifier->plan, &move->from, &move[-1].from, move[-1].bytes) &&
                                      follows_directly(verifier->plan, &move->to, &move[-1].to, move[-1].bytes));
        if (move->rows > 1 || move->planes > 1 || !continues)
            return spli_wrong_step(verifier, index, "is issued as one span, but its moves are not one");
    }
    return SPL_OK;
}

static bool is_within_automatic(const spli_verifier *verifier, const spli_move *move)
{
    const uint32_t buffer = move->to.buffer;
    return buffer < verifier->program->buffers.count && move->from.buffer == buffer &&
           verifier->program->buffers.at[buffer].automatic;
}

static bool is_the_librarys(const spl_plan *plan, const spli_place *place)
{
    return place->memory < plan->memories.count && !holds_buffers(&plan->memories.at[place->memory]);
}

/* An inferred move serves no task, so it need follow none. Hence it must be one that no task could have asked for:
 * within an automatic buffer, or of a planned device side on its way between GPUs, which the application cannot see. */
static bool only_moves_a_value(const spli_verifier *verifier, const spli_move *move)
{
    const spl_plan *plan = verifier->plan;
    return is_within_automatic(verifier, move) ||
           (verifier->gpus > 1 && move->from.buffer == move->to.buffer && is_the_librarys(plan, &move->from) &&
            is_the_librarys(plan, &move->to));
}

static spl_status check_moves(const spli_verifier *verifier, uint32_t index)
{
    const spli_step *step = &verifier->plan->steps.at[index];
    if (!step->count || (size_t)step->first + step->count > verifier->plan->moves.count)
        return spli_wrong_step(verifier, index, "has no moves, or some that do not exist");
    spl_status status = SPL_OK;
    for (uint32_t m = 0; m < step->count && status == SPL_OK; m++) {
        const spli_move *move = &verifier->plan->moves.at[step->first + m];
        if (!has_work(verifier->program, move->task) || move->bytes < 1 || move->rows < 1 || move->planes < 1)
            return spli_wrong_step(verifier, index, "has a move that is empty, or serves a task that is");
        if (step->kind == SPLI_STEP_FILL && verifier->program->tasks.at[move->task].kind != SPLI_FILL)
            return spli_wrong_step(verifier, index, "fills for a task that is no fill");
        if (move->inferred && !only_moves_a_value(verifier, move))
            return spli_wrong_step(verifier, index,
                                   "has an inferred move that is not within one automatic buffer, "
                                   "nor takes a planned one to another GPU");
        const bool stages = step->kind == SPLI_STEP_STAGE;
        status = check_place(verifier, index, &move->to, spli_move_shape(move), stages || step->kind == SPLI_STEP_D2H);
        if (status == SPL_OK && step->kind != SPLI_STEP_FILL)
            status =
                check_place(verifier, index, &move->from, spli_move_shape(move), stages || step->kind == SPLI_STEP_H2D);
    }
    return status == SPL_OK ? check_method(verifier, index) : status;
}

static spl_status check_computation(const spli_verifier *verifier, uint32_t index)
{
    const spli_step *step = &verifier->plan->steps.at[index];
    const spli_task *task = &verifier->program->tasks.at[step->task];
    if (!(step->kind == SPLI_STEP_KERNEL && task->kind == SPLI_KERNEL) &&
        !(step->kind == SPLI_STEP_CALL && (task->kind == SPLI_CALL || task->kind == SPLI_SECTION)) &&
        !(step->kind == SPLI_STEP_HOST && task->kind == SPLI_HOST))
        return spli_wrong_step(verifier, index, "is of another kind than its task");
    const int64_t items = verifier->program->works.at[task->work].items;
    if (items < 0 ? step->first_item || step->items
                  : step->first_item < 0 || step->items < 1 || step->items > items - step->first_item)
        return spli_wrong_step(verifier, index, "has no items, or some that its task lacks");
    if (step->count != task->use_count ||
        (step->count && (size_t)step->first + step->count > verifier->plan->places.count))
        return spli_wrong_step(verifier, index, "needs one place for each region of its task");
    spl_status status = SPL_OK;
    for (uint32_t u = 0; u < step->count && status == SPL_OK; u++) {
        const spli_touch touch = spli_touch_of(verifier, step, u);
        if (!spli_area_volume(&touch.area))
            continue;
        /* A run passes NULL for a place of no buffer. */
        if (touch.place->buffer == SPLI_NONE)
            return spli_wrong_step(verifier, index, "has a region that is not empty, yet lies nowhere");
        status = check_place(verifier, index, touch.place, touch.area, task->kind == SPLI_HOST);
    }
    return status;
}

/* A queue's tasks run on that queue's own stream or thread, and nothing else does. So do sections. */
static bool suits_stream(const spli_verifier *verifier, const spli_step *step, const spli_stream *stream)
{
    const uint32_t work = verifier->program->tasks.at[step->task].work;
    const uint64_t queue = spli_computes(step) && work != SPLI_NONE ? verifier->program->works.at[work].queue : 0;
    if (queue && verifier->program->tasks.at[step->task].kind == SPLI_SECTION)
        return stream->kind == SPLI_STREAM_SECTIONS && stream->index == queue;
    if (queue)
        return stream->kind == (step->kind == SPLI_STEP_HOST ? SPLI_STREAM_HOST_QUEUE : SPLI_STREAM_CALL_QUEUE) &&
               stream->index == queue;
    if (step->kind == SPLI_STEP_HOST || step->kind == SPLI_STEP_STAGE)
        return stream->kind == SPLI_STREAM_HOST || stream->kind == SPLI_STREAM_STAGING;
    if (step->kind == SPLI_STEP_PEER)
        return stream->kind == SPLI_STREAM_PEER || stream->kind == SPLI_STREAM_COPY;
    return stream->kind == SPLI_STREAM_H2D || stream->kind == SPLI_STREAM_D2H || stream->kind == SPLI_STREAM_COPY ||
           stream->kind == SPLI_STREAM_COMPUTE;
}

static spl_status check_step(const spli_verifier *verifier, uint32_t index)
{
    const spl_plan *plan = verifier->plan;
    const spli_step *step = &plan->steps.at[index];
    if (!has_work(verifier->program, step->task))
        return spli_wrong_step(verifier, index, "serves a task that is empty or does not exist");
    const bool crosses_link = step->kind == SPLI_STEP_H2D || step->kind == SPLI_STEP_D2H;
    const bool merges = step->method == SPLI_BY_BATCH || step->method == SPLI_BY_GATHER || step->method == SPLI_BY_SPAN;
    const bool suits_method = step->method == SPLI_BY_COPY || (crosses_link && merges);
    if (step->kind >= SPLI_STEP_KINDS || !suits_method)
        return spli_wrong_step(verifier, index, "is of no known kind, or has a method that its kind lacks");
    if (step->stream >= plan->streams.count || !suits_stream(verifier, step, &plan->streams.at[step->stream]))
        return spli_wrong_step(verifier, index, "is on a stream that cannot run it");
    if (step->wait_count && (size_t)step->first_wait + step->wait_count > plan->waits.count)
        return spli_wrong_step(verifier, index, "has waits that do not exist");
    for (uint32_t w = 0; w < step->wait_count; w++)
        if (plan->waits.at[step->first_wait + w] >= index)
            return spli_wrong_step(verifier, index, "waits for step %" PRIu32 ", which is not issued before it",
                                   plan->waits.at[step->first_wait + w]);
    return spli_computes(step) ? check_computation(verifier, index) : check_moves(verifier, index);
}

/* A kept entry or an owed download: a move of no step, between a buffer's host side and the GPU. */
static spl_status check_listed(const spli_verifier *verifier, const char *list, size_t index, const spli_move *move,
                               bool uploads)
{
    const spli_place *home = uploads ? &move->from : &move->to, *on_gpu = uploads ? &move->to : &move->from;
    const char *fault = NULL;
    if (move->bytes < 1 || move->rows < 1 || move->planes < 1)
        fault = "is empty";
    else if (home->memory != SPLI_IN_HOST || !is_within_automatic(verifier, move))
        fault = "does not join one automatic buffer's host side to the GPU";
    if (!fault)
        fault = fault_of(verifier, home, spli_move_shape(move), true);
    if (!fault)
        fault = fault_of(verifier, on_gpu, spli_move_shape(move), false);
    return fault ? spli_fail(SPL_INVALID, "the plan is wrong: %s %zu %s", list, index, fault) : SPL_OK;
}

spl_status spli_verify_form(spli_verifier *verifier)
{
    const spl_plan *plan = verifier->plan;
    spl_status status = lay_out(verifier);
    for (size_t k = 0; k < plan->kept.count && status == SPL_OK; k++)
        status = check_listed(verifier, "kept entry", k, &plan->kept.at[k].move, true);
    for (size_t i = 0; i < plan->owed.count && status == SPL_OK; i++)
        status = check_listed(verifier, "owed download", i, &plan->owed.at[i], false);
    for (uint32_t s = 0; s < plan->steps.count && status == SPL_OK; s++)
        status = check_step(verifier, s);
    return status;
}
