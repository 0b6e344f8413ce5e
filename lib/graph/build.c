#include "graph/build.h"

#include <inttypes.h>

#include "graph/buffer.h"
#include "graph/graph.h"
#include "graph/hash.h"
#include "graph/refuse.h"
#include "graph/task.h"
#include "graph/transfer.h"
#include "graph/work.h"

spl_graph *spli_graph_create_plain(void)
{
    spl_graph *graph = spl_graph_create();
    if (graph)
        graph->program->runnable = false;
    return graph;
}

const spli_program *spli_graph_contents(const spl_graph *graph)
{
    return graph->program;
}

spl_status spli_graph_add_buffer(spl_graph *graph, spli_buffer buffer, const char *name)
{
    if (!spli_graph_open(graph))
        return spl_graph_status(graph);
    return spli_graph_close(graph, spli_add_buffer(graph, buffer, name));
}

static spl_status settle_plain_kernel(const spli_program *program, spli_work *work)
{
    const bool has_grid = work->grid[0] != 0;
    /* Without a grid, the blocks lie along x; a loop's are those of all its tiles, which no launch's limit binds. */
    if (work->blocks < -1 || (work->blocks > INT32_MAX && work->items < 0 && !has_grid))
        return spli_refuse(program, "has %" PRId64 " blocks; CUDA allows 0 to %d", work->blocks, INT32_MAX);
    if (work->axis > 2)
        return spli_refuse(program, "has an axis other than 0, 1 or 2");
    if (!has_grid)
        work->grid[0] = (uint32_t)spli_min(spli_max(work->blocks, 1), INT32_MAX);
    for (int axis = 0; axis < 3; axis++) {
        work->block[axis] = work->block[axis] ? work->block[axis] : 1;
        work->grid[axis] = work->grid[axis] ? work->grid[axis] : 1;
    }
    work->items_per_block = spli_max(1, work->items_per_block);
    if (work->cooperative)
        work->grain = spli_max(work->grain, work->items);
    return spli_check_block(program, work->block[0], work->block[1], work->block[2], work->shared_bytes);
}

static spl_status finish_plain_work(spli_program *program, const spli_plain_task *task)
{
    if (task->work.items < -1 || task->work.grain < 0)
        return spli_refuse(program, "has a negative number of items, or a negative grain");
    if (!spli_push(&program->works, task->work))
        return SPL_NO_MEMORY;
    spli_work *work = &program->works.at[program->works.count - 1];
    work->grain = spli_max(1, work->grain);
    work->first_arg = (uint32_t)program->args.count;
    work->arg_count = 0;
    spli_newest_task(program)->gpu = task->gpu;
    spli_newest_task(program)->movable = task->movable;
    if (task->kind != SPLI_KERNEL)
        work->blocks = -1;
    const spl_status status = task->kind == SPLI_KERNEL ? settle_plain_kernel(program, work) : SPL_OK;
    return status != SPL_OK ? status : spli_task_finish_work(program, work, spli_hash_code(NULL, task->name));
}

static spl_status finish_plain_transfer(spli_program *program, const spli_plain_task *task)
{
    if (!(task->copy_us >= 0) && task->copy_us != -1)
        return spli_refuse(program, "has a negative cost; leave out what is unknown");
    if (task->copy_us > SPLI_MAX_COST_US)
        return spli_refuse_limit(program, "has a cost over the limit of 10^12 us");
    spli_newest_task(program)->copy_us = task->copy_us;
    spli_newest_task(program)->fill_byte = task->fill_byte;
    return spli_task_finish_transfer(program);
}

spl_status spli_graph_add_task(spl_graph *graph, const spli_plain_task *task)
{
    if (!spli_graph_open(graph))
        return spl_graph_status(graph);
    spli_program *program = graph->program;
    spl_status status = spli_task_begin(graph, task->kind, task->name, spli_name_length(task->name));
    for (size_t u = 0; u < task->use_count && status == SPL_OK; u++)
        status = spli_task_add_use(program, &task->uses[u]);
    if (status == SPL_OK)
        status =
            spli_kind_has_work(task->kind) ? finish_plain_work(program, task) : finish_plain_transfer(program, task);
    if (status == SPL_OK && task->is_inside)
        status = spli_hold_regions_of(program, task->work.outer);
    return spli_graph_close(graph, status);
}

spl_status spli_graph_add_after(spl_graph *graph, uint32_t later, uint32_t earlier)
{
    if (!spli_graph_open(graph))
        return spl_graph_status(graph);
    return spli_graph_close(graph, spli_add_after(graph->program, later, earlier));
}
