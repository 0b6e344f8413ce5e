#include "plan/spread/forced.h"

#include <string.h>

#include "base/error.h"
#include "base/sets.h"

/* The buffer whose device side a use touches, or NULL. `use` counts from the task's first. */
static const spli_buffer *device_buffer_of(const spli_program *program, const spli_task *task, uint32_t use)
{
    const spli_use *region = &program->uses.at[task->first_use + use];
    const bool touches = !task->empty && !spli_use_on_host(task, use) && spli_box_volume(&region->box);
    return touches ? &program->buffers.at[region->buffer] : NULL;
}

static spl_status fail_tie(const spli_program *program, uint32_t t, uint32_t buffer)
{
    const spli_task *task = &program->tasks.at[t];
    const char *cure = "tie it to that GPU, or let it use a planned copy of the buffer";
    if (task->kind == SPLI_SECTION || spli_work_of(program, t)->imported)
        cure = "it cannot move, so let it use a planned copy of the buffer";
    return spli_fail(SPL_INVALID, "%s runs on GPU %d, but uses the external %s, which is on GPU %d; %s",
                     spli_task_label(program, t).text, task->gpu, spli_buffer_label(program, buffer).text,
                     program->buffers.at[buffer].gpu, cure);
}

static spl_status fail_externals(const spli_program *program, uint32_t t, uint32_t one, uint32_t other)
{
    return spli_fail(SPL_INVALID,
                     "%s uses the external %s on GPU %d and the external %s on GPU %d; copy one of them to a planned "
                     "buffer with spl_d2d(), and let it use that",
                     spli_task_label(program, t).text, spli_buffer_label(program, one).text,
                     program->buffers.at[one].gpu, spli_buffer_label(program, other).text,
                     program->buffers.at[other].gpu);
}

/* By its tie and its external buffers. */
static spl_status settle_task(const spli_program *program, uint32_t t, uint8_t *gpu)
{
    const spli_task *task = &program->tasks.at[t];
    const bool is_tied = task->work != SPLI_NONE && !task->movable;
    uint32_t decider = SPLI_NONE;
    *gpu = is_tied ? task->gpu : SPLI_ANY_GPU;
    if (task->empty || task->kind == SPLI_HOST)
        *gpu = 0;
    for (uint32_t u = task->kind == SPLI_D2D; u < task->use_count; u++) {
        const spli_buffer *buffer = device_buffer_of(program, task, u);
        const uint32_t index = program->uses.at[task->first_use + u].buffer;
        if (!buffer || !buffer->external || buffer->gpu == *gpu)
            continue;
        if (*gpu != SPLI_ANY_GPU)
            return is_tied ? fail_tie(program, t, index) : fail_externals(program, t, decider, index);
        *gpu = buffer->gpu;
        decider = index;
    }
    return SPL_OK;
}

typedef struct {
    const spli_program *program;
    spli_forced *forced;
    uint32_t *parents;     /* of the teams, as disjoint sets of tasks */
    uint32_t *anchors;     /* for each team's root, the member that is forced by itself; or any */
    uint32_t *first_users; /* for each fixed buffer */
} teams;

static spl_status join_team(const teams *all, uint32_t t, uint32_t buffer)
{
    const uint8_t *gpus = all->forced->gpus;
    if (all->first_users[buffer] == SPLI_NONE)
        all->first_users[buffer] = t;
    const uint32_t own = all->anchors[spli_set_of(all->parents, t)];
    const uint32_t other = all->anchors[spli_set_of(all->parents, all->first_users[buffer])];
    if (gpus[own] != SPLI_ANY_GPU && gpus[other] != SPLI_ANY_GPU && gpus[own] != gpus[other])
        return spli_fail(SPL_INVALID,
                         "%s must run on GPU %d, but uses the fixed %s, which %s keeps on GPU %d; put them on one GPU, "
                         "or leave out SPL_FIXED",
                         spli_task_label(all->program, t).text, gpus[own], spli_buffer_label(all->program, buffer).text,
                         spli_task_label(all->program, other).text, gpus[other]);
    spli_sets_join(all->parents, t, all->first_users[buffer]);
    all->anchors[spli_set_of(all->parents, t)] = gpus[other] != SPLI_ANY_GPU ? other : own;
    all->forced->teams[t] = t;
    return SPL_OK;
}

/* Whether it is a device copy that must run where its target is, wherever its source lies. */
static bool reads_from_afar(const spli_program *program, const spli_task *task)
{
    const spli_buffer *target = task->kind == SPLI_D2D ? device_buffer_of(program, task, 1) : NULL;
    return target && (target->external || target->fixed);
}

static spl_status form_teams(const teams *all)
{
    const spli_program *program = all->program;
    spli_sets_reset(all->parents, program->tasks.count);
    spli_sets_reset(all->anchors, program->tasks.count);
    memset(all->first_users, 0xff, program->buffers.count * sizeof *all->first_users);
    spl_status status = SPL_OK;
    for (uint32_t t = 0; status == SPL_OK && t < program->tasks.count; t++) {
        const spli_task *task = &program->tasks.at[t];
        all->forced->teams[t] = SPLI_NONE;
        const uint32_t first = reads_from_afar(program, task) ? 1 : 0; /* a copy's source is its first use */
        for (uint32_t u = first; status == SPL_OK && u < task->use_count; u++) {
            const spli_buffer *buffer = device_buffer_of(program, task, u);
            if (buffer && buffer->fixed && !buffer->external)
                status = join_team(all, t, program->uses.at[task->first_use + u].buffer);
        }
    }
    for (uint32_t t = 0; status == SPL_OK && t < program->tasks.count; t++)
        if (all->forced->teams[t] != SPLI_NONE) {
            all->forced->teams[t] = spli_set_of(all->parents, t);
            all->forced->gpus[t] = all->forced->gpus[all->anchors[all->forced->teams[t]]];
        }
    return status;
}

spl_status spli_find_forced(const spli_program *program, spli_forced *forced)
{
    const size_t tasks = program->tasks.count;
    *forced = (spli_forced){spli_allocate(tasks, sizeof *forced->gpus), spli_allocate(tasks, sizeof *forced->teams), 1};
    const teams all = {.program = program,
                       .forced = forced,
                       .parents = spli_allocate(tasks, sizeof *all.parents),
                       .anchors = spli_allocate(tasks, sizeof *all.anchors),
                       .first_users = spli_allocate(program->buffers.count, sizeof *all.first_users)};
    spl_status status =
        forced->gpus && forced->teams && all.parents && all.anchors && all.first_users ? SPL_OK : SPL_NO_MEMORY;
    for (uint32_t t = 0; status == SPL_OK && t < tasks; t++) {
        status = settle_task(program, t, &forced->gpus[t]);
        forced->least_gpus = (uint32_t)spli_max(forced->least_gpus, program->tasks.at[t].gpu + 1);
    }
    for (size_t b = 0; b < program->buffers.count; b++)
        forced->least_gpus = (uint32_t)spli_max(forced->least_gpus, program->buffers.at[b].gpu + 1);
    if (status == SPL_OK)
        status = form_teams(&all);
    free(all.parents);
    free(all.anchors);
    free(all.first_users);
    return status;
}

void spli_forced_free(spli_forced *forced)
{
    free(forced->gpus);
    free(forced->teams);
}
