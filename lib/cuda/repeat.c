#include "cuda/repeat.h"

#include <stdio.h>

#include "base/interrupt.h"
#include "cuda/device/app_streams.h"
#include "cuda/device/drain.h"
#include "cuda/graphs/replay.h"
#include "cuda/graphs/while_graph.h"
#include "cuda/launch/wait.h"
#include "cuda/launch_run.h"
#include "cuda/residency/aliases.h"
#include "cuda/residency/room.h"
#include "graph/sides.h"

enum { SENTENCE_BYTES = 2 * SPLI_MESSAGE_BYTES };

typedef struct {
    CUstream after;
    uint32_t side; /* of the flag */
    const int32_t *flag;
    int64_t most, passes;
} repetition;

/* A region counts from its first byte to its last. */
static bool is_written(const spli_program *program, uint32_t side, int64_t offset)
{
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++) {
        for (uint32_t u = 0; u < task->use_count; u++) {
            const spli_use *use = &program->uses.at[task->first_use + u];
            if (spli_final_side_of_use(program, task, u) == side && spli_use_writes(task, use) &&
                use->box.offset < offset + (int64_t)sizeof(int32_t) && offset < spli_box_end(&use->box))
                return true;
        }
    }
    return false;
}

static spl_status find_flag(const spl_run *run, const spl_region *region, repetition *loop)
{
    const spli_program *program = run->program;
    if (region->graph != program->id || region->buffer >= program->buffers.count)
        return spli_fail(SPL_INVALID, "the flag's buffer was not in the graph when the run was prepared");
    const spli_buffer *buffer = &program->buffers.at[region->buffer];
    const spli_label name = spli_buffer_label(program, region->buffer);
    if (region->flags || region->bytes != sizeof(int32_t) || region->rows != 1 || region->planes != 1 ||
        region->offset < 0 || region->offset > buffer->bytes - region->bytes)
        return spli_fail(SPL_INVALID, "the flag must be 4 bytes within %s; pass an spl_range() of one int", name.text);
    if (buffer->kept)
        return spli_fail(SPL_INVALID, "the flag is in %s, which is kept data; give it a buffer with .device",
                         name.text);
    const bool is_on_device = buffer->external && is_written(program, spli_device_side(region->buffer), region->offset);
    loop->side = is_on_device ? spli_device_side(region->buffer) : spli_host_side(region->buffer);
    if (!is_written(program, loop->side, region->offset))
        return spli_fail(SPL_INVALID,
                         "no task writes the flag in memory that outlasts a pass; give %s a .device, or download it",
                         name.text);
    const char *start = run->memory.addresses[loop->side];
    if (!start)
        return spli_fail(SPL_INVALID, "%s has no %s address; give one with spl_rebind()", name.text,
                         spli_side_name(loop->side));
    if (((uintptr_t)start + (uintptr_t)region->offset) % sizeof(int32_t))
        return spli_fail(SPL_INVALID, "the flag in %s is not aligned; put it at a multiple of 4 bytes", name.text);
    loop->flag = (const int32_t *)(start + region->offset);
    return SPL_OK;
}

static spl_status check_may_loop_on_gpu(const spl_run *run, const repetition *loop)
{
    const char *cause = NULL;
    if (loop->most == 1)
        cause = "one pass needs no loop";
    else if (run->options.flags & SPL_NO_REPLAY)
        cause = "its options have SPL_NO_REPLAY";
    else if (spli_read_replay_wish() == SPLI_REPLAY_NEVER)
        cause = "STREAMPLAN_REPLAY is never";
    else if (run->tenant.keeper)
        cause = "it has kept data, or its context has a budget";
    if (cause)
        return spli_fail(SPL_INVALID, "%s", cause);
    const spl_status status = spli_check_steps_can_be_nodes(run->executable->plan);
    if (status == SPL_OK && !spli_is_device_side(loop->side) &&
        run->memory.allocations[loop->side].host_kind != SPLI_HOST_PINNED)
        return spli_fail(SPL_INVALID, "the flag is in host memory that is not pinned");
    return status;
}

/* From now on the run watches the allocations that nodes are tied to. */
static spl_status make_ready(spl_run *run)
{
    if (!run->executable->memory.replays)
        spli_bindings_release(&run->memory.bindings);
    run->executable->memory.replays = true;
    const spl_status status = spli_run_come_to_rest(run);
    return status == SPL_OK ? spli_take_arenas(run, run->executable) : status;
}

static spl_status prepare_graph(const spl_run *run, const repetition *loop)
{
    spli_executable *executable = run->executable;
    CUfunction test = NULL;
    CUfunction gather = NULL;
    spl_status status = spli_gpu_while_test(run->gpu, &test);
    if (status == SPL_OK && executable->memory.piece_count)
        status = spli_gpu_gather(run->gpu, &gather);
    spli_inputs inputs;
    if (status == SPL_OK)
        status = spli_run_inputs(run, executable->slots[0].arenas[0], executable->slots[0].spill_area, &inputs);
    if (status != SPL_OK)
        return status;
    spli_issue_lock(run->history.queue, executable->urgent);
    status = spli_while_graph_prepare(&inputs, loop->flag, test);
    spli_issue_unlock(run->history.queue);
    free(inputs.live);
    return status;
}

static spl_status loop_on_gpu(spl_run *run, repetition *loop)
{
    const spli_while_graph *built = run->executable->while_graph;
    const spli_launch_request request = {.after = loop->after, .graph = &built->graph};
    int64_t *left = built->on_host.at;
    int64_t ticket = 0;
    *left = loop->most;
    spl_status status = spli_check_aliases(run);
    if (status == SPL_OK)
        status = spli_start_launch(&run->history, run->executable, run->memory.bindings, &request, &ticket);
    if (status == SPL_OK && (status = spli_wait(&run->history, ticket, SPLI_NONE, SPLI_NO_DEADLINE)) == SPL_OK)
        loop->passes = loop->most - *left;
    return status;
}

/* For a flag on the device. The context's streams will not do, since other runs' work may be on them. */
typedef struct {
    CUstream stream;
    spli_block copy;
} flag_reader;

/* With the flag's GPU current. */
static spl_status download_flag(spli_gpu *gpu, const repetition *loop, flag_reader *reader, bool *is_set)
{
    spl_status status = reader->copy.at ? SPL_OK : spli_table_take(&gpu->pools, sizeof *loop->flag, &reader->copy);
    if (status == SPL_OK && !reader->stream)
        status = SPLI_CU(StreamCreateWithPriority, &reader->stream, CU_STREAM_NON_BLOCKING, 0);
    if (status == SPL_OK)
        status = SPLI_CU(MemcpyAsync, (CUdeviceptr)reader->copy.at, (CUdeviceptr)loop->flag, sizeof *loop->flag,
                         reader->stream);
    if (status != SPL_OK)
        return status;
    if ((status = SPLI_CU(StreamSynchronize, reader->stream)) != SPL_OK)
        spli_drain(gpu, NULL, reader->stream);
    *is_set = *(const int32_t *)reader->copy.at != 0;
    return status;
}

static spl_status read_flag(spli_gpu *gpu, const repetition *loop, flag_reader *reader, bool *is_set)
{
    if (!spli_is_device_side(loop->side)) {
        *is_set = *loop->flag != 0;
        return SPL_OK;
    }
    spl_status status = spli_visit(gpu->visited);
    if (status != SPL_OK)
        return status;
    status = download_flag(gpu, loop, reader, is_set);
    spli_depart(gpu->visited);
    return status;
}

static spl_status loop_on_host(spl_run *run, repetition *loop)
{
    const spli_buffer *flag = &run->executable->plan->program->buffers.at[spli_side_buffer(loop->side)];
    spli_gpu *gpu = &run->gpu[flag->gpu];
    flag_reader reader = {0};
    spl_status status = SPL_OK;
    for (bool is_set = true; status == SPL_OK && is_set;) {
        int64_t ticket = 0;
        const spli_launch_request request = {.after = loop->passes ? SPL_NO_STREAM : loop->after};
        if ((status = spli_run_launch(run, &request, &ticket)) == SPL_OK)
            status = spli_wait(&run->history, ticket, SPLI_NONE, SPLI_NO_DEADLINE);
        spli_run_end_errands(run);
        if (status != SPL_OK || ++loop->passes == loop->most)
            break;
        status = read_flag(gpu, loop, &reader, &is_set);
        if (status == SPL_OK && is_set && spli_is_interrupted())
            status = SPL_TIMEOUT;
    }
    if (reader.stream)
        (void)spli_cu.StreamDestroy(reader.stream);
    spli_table_give(&gpu->pools, &reader.copy);
    return status;
}

/* The host's loop is always right, so of the reasons against the GPU's only a lost context is a failure. */
static spl_status choose_and_loop(spl_run *run, repetition *loop)
{
    spl_status obstacle = check_may_loop_on_gpu(run, loop);
    const spl_status status = obstacle == SPL_OK ? make_ready(run) : SPL_OK;
    if (status != SPL_OK)
        return status;
    if (obstacle == SPL_OK && (obstacle = check_may_loop_on_gpu(run, loop)) == SPL_OK) /* it may have a new plan */
        obstacle = prepare_graph(run, loop);
    if (obstacle == SPL_OK) {
        (void)snprintf(run->how_it_repeated, SENTENCE_BYTES, "Its last spl_repeat() looped on the GPU.");
        return loop_on_gpu(run, loop);
    }
    (void)snprintf(run->how_it_repeated, SENTENCE_BYTES, "Its last spl_repeat() looped on the host: %s.", spl_error());
    return spli_only_if_fatal(obstacle) == SPL_OK ? loop_on_host(run, loop) : obstacle;
}

spl_status spli_run_repeat(spl_run *run, CUstream after, const spl_region *flag, int64_t most, int64_t *passes)
{
    repetition loop = {.after = after, .most = most};
    if (most < 1)
        return spli_fail(SPL_INVALID, "spl_repeat() makes at least one pass; give a count of 1 or more");
    spl_status status = spli_check_no_sections(run, "make it a call, or loop over spl_launch() yourself");
    if (status == SPL_OK)
        status = find_flag(run, flag, &loop);
    if (status == SPL_OK && after != SPL_NO_STREAM)
        status = spli_check_not_captured(after);
    if (status != SPL_OK)
        return status;
    if (!run->how_it_repeated && !(run->how_it_repeated = spli_allocate_zeroed(SENTENCE_BYTES, 1)))
        return SPL_NO_MEMORY;
    status = choose_and_loop(run, &loop);
    run->is_cut_short |= status == SPL_TIMEOUT;
    *passes = loop.passes;
    return status;
}
