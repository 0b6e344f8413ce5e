#include "cuda/kept/tenant.h"

#include "cuda/launch/executable.h"
#include "cuda/run.h"

static spl_status join_data(spl_run *run)
{
    const spli_program *program = run->program;
    bool *is_written = spli_allocate_zeroed(program->buffers.count, sizeof *is_written);
    if (!is_written)
        return SPL_NO_MEMORY;
    for (const spli_task *task = program->tasks.at; task < program->tasks.at + program->tasks.count; task++)
        for (uint32_t u = task->first_use; u < task->first_use + task->use_count; u++)
            is_written[program->uses.at[u].buffer] |= spli_use_writes(task, &program->uses.at[u]);
    spl_status status = SPL_OK;
    for (uint32_t b = 0; status == SPL_OK && b < program->buffers.count; b++) {
        spli_kept_buffer kept = {.buffer = b, .writes = is_written[b]};
        if (!program->buffers.at[b].kept)
            continue;
        status = spli_reserve(&run->tenant.buffers, 1)
                     ? spli_datum_join(run->context, program, b, kept.writes, &kept.datum)
                     : SPL_NO_MEMORY;
        if (status == SPL_OK)
            run->tenant.buffers.at[run->tenant.buffers.count++] = kept;
    }
    free(is_written);
    return status;
}

static bool has_kept_data(const spli_program *program)
{
    for (size_t b = 0; program->has_automatic && b < program->buffers.count; b++)
        if (program->buffers.at[b].kept)
            return true;
    return false;
}

spl_status spli_tenant_enter(spl_run *run)
{
    spli_keeper *keeper = &run->context->keeper;
    const bool has_data = has_kept_data(run->program);
    if (run->role == SPLI_ERRAND || (!has_data && !keeper->budget_bytes))
        return SPL_OK;
    spli_keeper_lock(run->context);
    run->tenant.is_tenant = true;
    run->tenant.used_at = ++keeper->clock;
    run->tenant.next = keeper->tenants;
    if (keeper->tenants)
        keeper->tenants->tenant.previous = run;
    keeper->tenants = run;
    keeper->users++;
    const spl_status status = has_data ? join_data(run) : SPL_OK;
    spli_keeper_unlock(run->context);
    return status;
}

void spli_tenant_leave(spl_run *run)
{
    spli_keeper *keeper = &run->context->keeper;
    spli_tenant *tenant = &run->tenant;
    if (!tenant->is_tenant)
        return;
    spli_tenant_end_errands(run);
    spli_keeper_lock(run->context);
    if (run->executable)
        spli_executable_give_arenas(run->executable);
    *(tenant->previous ? &tenant->previous->tenant.next : &keeper->tenants) = tenant->next;
    if (tenant->next)
        tenant->next->tenant.previous = tenant->previous;
    keeper->users--;
    for (size_t b = 0; b < tenant->buffers.count; b++)
        spli_datum_release(tenant->buffers.at[b].datum);
    spli_keeper_unlock(run->context);
    spli_needs_free(&tenant->needs);
    spli_clear(&tenant->buffers);
    spli_clear(&tenant->before);
    spli_clear(&tenant->chosen);
}

void spli_tenant_end_errands(spl_run *run)
{
    spl_run *errand = run->tenant.errands;
    if (!errand)
        return;
    pthread_mutex_lock(&run->history.queue->lock);
    const int64_t oldest_ticket = run->history.oldest ? run->history.oldest->inputs.ticket : INT64_MAX;
    pthread_mutex_unlock(&run->history.queue->lock);
    spl_run *last_needed = NULL;
    for (; errand && errand->tenant.served_ticket >= oldest_ticket; errand = errand->tenant.older_errand)
        last_needed = errand;
    if (last_needed)
        last_needed->tenant.older_errand = NULL;
    else
        run->tenant.errands = NULL;
    while (errand) {
        spl_run *older = errand->tenant.older_errand;
        spli_run_destroy(errand);
        errand = older;
    }
}

void spli_tenant_lock(const spl_run *run)
{
    if (run->tenant.is_tenant)
        spli_keeper_lock(run->context);
}

void spli_tenant_unlock(const spl_run *run)
{
    if (run->tenant.is_tenant)
        spli_keeper_unlock(run->context);
}
