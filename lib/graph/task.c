/* What all kinds of task share: their place in the program, their regions, names and explicit order. */
#include "graph/task.h"

#include <inttypes.h>

#include "graph/graph.h"
#include "graph/refuse.h"
#include "graph/region.h"

spl_status spli_task_begin(spl_graph *graph, spli_task_kind kind, const char *name, size_t name_length)
{
    spli_program *program = graph->program;
    if (program->tasks.count == SPLI_MAX_TASKS)
        return spli_fail(SPL_LIMIT, "the graph is over the limit of %d tasks", SPLI_MAX_TASKS);
    spli_task task = {.first_use = (uint32_t)program->uses.count,
                      .work = spli_kind_has_work(kind) ? (uint32_t)program->works.count : SPLI_NONE,
                      .copy_us = -1,
                      .kind = (uint8_t)kind,
                      .movable = !spli_kind_has_work(kind)};
    const spl_status status = spli_graph_store_name(graph, name, name_length, &task.name);
    if (status != SPL_OK)
        return status;
    return spli_push(&program->tasks, task) ? SPL_OK : SPL_NO_MEMORY;
}

spl_task spli_task_handle(spl_graph *graph, spl_status status)
{
    if (spli_graph_close(graph, status) != SPL_OK)
        return (spl_task){0};
    return (spl_task){graph->program->id, (uint32_t)graph->program->tasks.count - 1};
}

spl_status spli_task_add_use(spli_program *program, const spli_use *use)
{
    spli_task *task = spli_newest_task(program);
    if (task->use_count == SPLI_MAX_REGIONS)
        return spli_refuse_limit(program, "is over the limit of %d regions", SPLI_MAX_REGIONS);
    if (program->uses.count == SPLI_NONE)
        return spli_refuse_limit(program, "takes the graph over the limit of 2^32 regions in all");
    if (use->buffer >= program->buffers.count)
        return spli_refuse(program, "uses buffer %" PRIu32 ", which does not exist", use->buffer);
    if (!spli_push(&program->uses, *use))
        return SPL_NO_MEMORY;
    spli_box *box = &program->uses.at[program->uses.count - 1].box;
    const spl_status status = spli_settle_box(program, use->buffer, box);
    if (status != SPL_OK)
        return status;
    /* An empty array often has a NULL pointer, so an empty region needs no host side. */
    if (spli_use_on_host(task, task->use_count) && program->buffers.at[use->buffer].host_kind == SPLI_HOST_NONE &&
        spli_box_volume(box))
        return spli_refuse(program, "needs the host side of %s, which has none; give the buffer host memory (.host)",
                           spli_buffer_label(program, use->buffer).text);
    task->use_count++;
    return SPL_OK;
}

int spli_compare_uses(const void *left, const void *right)
{
    const spli_use *a = *(const spli_use *const *)left;
    const spli_use *b = *(const spli_use *const *)right;
    if (a->buffer != b->buffer)
        return a->buffer < b->buffer ? -1 : 1;
    return spli_compare_boxes(&a->box, &b->box);
}

spli_use **spli_sorted_uses(const spli_program *program)
{
    const spli_task *task = spli_newest_task(program);
    spli_use **sorted = (spli_use **)spli_allocate(task->use_count, sizeof(spli_use *));
    if (!sorted)
        return NULL;
    for (uint32_t u = 0; u < task->use_count; u++)
        sorted[u] = &program->uses.at[task->first_use + u];
    qsort((void *)sorted, task->use_count, sizeof(spli_use *), spli_compare_uses);
    return sorted;
}

static spl_status check_handle(const spli_program *program, spl_task task, const char *function)
{
    if (task.graph == program->id && task.id < program->tasks.count)
        return SPL_OK;
    return spli_fail(SPL_INVALID, "%s was given a task %s; pass what this graph's own declarations returned", function,
                     task.graph ? "of another graph" : "that no graph made");
}

void spl_name(spl_graph *graph, spl_task task, const char *name)
{
    if (!spli_graph_open(graph))
        return;
    spl_status status = check_handle(graph->program, task, "spl_name()");
    if (status == SPL_OK)
        status = spli_graph_store_name(graph, name, spli_name_length(name), &graph->program->tasks.at[task.id].name);
    (void)spli_graph_close(graph, status);
}

spl_status spli_add_after(spli_program *program, uint32_t later, uint32_t earlier)
{
    if (later >= program->tasks.count)
        return spli_fail(SPL_INVALID, "task %" PRIu32 " does not exist", later);
    if (earlier >= program->tasks.count)
        return spli_fail(SPL_INVALID, "%s cannot come after task %" PRIu32 ", which is not declared before it",
                         spli_task_label(program, later).text, earlier);
    if (earlier >= later)
        return spli_fail(SPL_INVALID,
                         "%s cannot come after %s, which is not declared before it; "
                         "declare tasks in an order in which they can run",
                         spli_task_label(program, later).text, spli_task_label(program, earlier).text);
    return spli_push(&program->afters, (spli_after){earlier, later}) ? SPL_OK : SPL_NO_MEMORY;
}

void spl_after(spl_graph *graph, spl_task later, spl_task earlier)
{
    if (!spli_graph_open(graph))
        return;
    spl_status status = check_handle(graph->program, later, "spl_after()");
    if (status == SPL_OK && check_handle(graph->program, earlier, "spl_after()") != SPL_OK)
        status = spli_fail(SPL_INVALID, "%s: %s", spli_task_label(graph->program, later.id).text, spl_error());
    if (status == SPL_OK)
        status = spli_add_after(graph->program, later.id, earlier.id);
    (void)spli_graph_close(graph, status);
}
