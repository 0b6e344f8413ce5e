#include "cuda/run.h"

#include "cuda/kept/leftovers.h"
#include "cuda/launch/executable.h"
#include "cuda/launch/wait.h"
#include "graph/graph.h"

static spl_status fill_run(spl_run *run, const spl_graph *graph)
{
    spl_status status = spli_graph_program(graph, &run->program);
    if (status == SPL_OK && !run->program->runnable)
        return spli_fail(SPL_INVALID, "a graph from a file has no memory or code, so it can be planned but not run");
    if (status == SPL_OK && run->role != SPLI_ERRAND) /* first, since a destroyed handle's memory may be gone */
        status = spli_tenant_enter(&run->tenant, &run->context->keeper, run->program, &run->executable);
    if (status == SPL_OK && run->role == SPLI_SUBMITTED && run->tenant.buffers.count)
        run->tenant.recurs = spli_graph_recurs(run->tenant.keeper, run->program);
    if (status == SPL_OK)
        status = spli_run_memory_init(&run->memory, run->gpu, run->program);
    if (status == SPL_OK)
        status = spli_kernels_load(run->gpu, run->gpu_count, run->program, &run->kernels);
    if (status == SPL_OK)
        status = spli_keep_clusters_whole(&run->kernels, &run->program);
    if (status == SPL_OK && run->gpu->count > 1)
        status = spli_ties_find(&run->ties, run->program, &run->memory, &run->kernels, run->gpu_count,
                                run->role == SPLI_SUBMITTED);
    if (status == SPL_OK)
        status = spli_imports_load(run->program, &run->kernels.imports);
    if (status == SPL_OK)
        status = spli_layout_arguments(run->program, &run->layout);
    if (status == SPL_OK && run->program->has_sections)
        status = spli_frames_create(run->program, &run->frames);
    if (status != SPL_OK)
        return status;
    run->costs = spli_allocate(run->program->works.count, sizeof *run->costs);
    if (!run->costs)
        return SPL_NO_MEMORY;
    run->sampler.doubt =
        spli_shared_machine_estimate(&run->context->machine, run->program, run->kernels.blocks_per_sm, run->costs);
    return SPL_OK;
}

spl_status spli_run_create(spl_context *context, const spl_graph *graph, const spl_options *options, spli_run_role role,
                           spl_run **run)
{
    spl_run *made = spli_allocate_zeroed(1, sizeof *made);
    if (!made)
        return SPL_NO_MEMORY;
    made->role = role;
    made->context = context;
    made->gpu = &context->gpus[0];
    made->gpu_count =
        options->gpus && options->gpus < context->gpu_count ? (uint32_t)options->gpus : context->gpu_count;
    made->options = *options;
    made->history.queue = &context->launcher.queue;
    made->history.issuer = &context->launcher.issuer;
    made->sampler =
        (spli_sampler){.machine = &context->machine, .events = context->timing_events, .history = &made->history};
    pthread_mutex_init(&made->call_lock, NULL);
    const spl_status status = fill_run(made, graph);
    if (status == SPL_OK)
        *run = made;
    else
        spli_run_destroy(made);
    return status;
}

static void destroy(spl_run *run)
{
    spl_context *context = run->context;
    spli_error before; /* an application may well destroy the run first and print the error second */
    spli_error_keep(&before);
    const spli_scope scope = spli_scope_enter(run->gpu->cuda);
    (void)spli_wait_out(&run->history);
    spli_timer_free(&run->timer);
    spli_sampler_collect(&run->sampler, run->costs, run->memory.host_kinds);
    spli_tenant_leave(&run->tenant);
    spli_history_free(&run->history);
    spli_executable_destroy(&context->launcher, run->executable);
    spli_run_memory_free(&run->memory);
    spli_imports_free(run->program, run->kernels.imports);
    spli_scope_leave(scope);
    spl_plan_destroy(run->measured_plan);
    spli_run_free_shown_plans(run);
    free(run->revision.estimates);
    spli_frames_free(&run->frames);
    spli_layout_free(&run->layout);
    spli_ties_free(&run->ties);
    spli_kernels_free(&run->kernels);
    spli_program_release(run->program);
    pthread_mutex_destroy(&run->call_lock);
    free(run->how_it_repeated);
    free(run->measured);
    free(run->costs);
    free(run);
    (void)spli_error_raise(&before);
}

static void destroy_errands(spl_run *errand)
{
    while (errand) {
        spl_run *older = errand->older_errand;
        destroy(errand);
        errand = older;
    }
}

void spli_run_end_errands(spl_run *run)
{
    spl_run *errand = run->errands;
    if (!errand)
        return;
    pthread_mutex_lock(&run->history.queue->lock);
    const int64_t oldest_ticket = run->history.oldest ? run->history.oldest->inputs.ticket : INT64_MAX;
    pthread_mutex_unlock(&run->history.queue->lock);
    spl_run *last_needed = NULL;
    for (; errand && errand->served_ticket >= oldest_ticket; errand = errand->older_errand)
        last_needed = errand;
    if (last_needed)
        last_needed->older_errand = NULL;
    else
        run->errands = NULL;
    destroy_errands(errand);
}

void spli_run_destroy(spl_run *run)
{
    spl_run *errand = run->errands;
    destroy(run); /* first, since its launches take their failures from them */
    destroy_errands(errand);
}

void spli_run_inherit_plan(spl_run *run, spli_executable *replaced)
{
    if (run->measured && !run->measured_plan)
        run->measured_plan = replaced->plan;
    else if (replaced->is_shown && run->shown_plans.count < run->shown_plans.capacity)
        run->shown_plans.at[run->shown_plans.count++] = replaced->plan;
    else
        return;
    replaced->plan = NULL;
}

void spli_run_free_shown_plans(spl_run *run)
{
    for (size_t p = 0; p < run->shown_plans.count; p++)
        spl_plan_destroy(run->shown_plans.at[p]);
    spli_clear(&run->shown_plans);
}

spl_status spli_run_inputs(const spl_run *run, spli_block arena, spli_block spill_area, spli_inputs *inputs)
{
    *inputs = (spli_inputs){.executable = run->executable,
                            .bases = {.bindings = run->memory.bindings,
                                      .memories = &run->executable->plan->memories,
                                      .starts[SPLI_IN_ARENA] = arena.at,
                                      .starts[SPLI_IN_SPILL] = spill_area.at},
                            .live = spli_allocate(run->layout.live_bytes, 1)};
    if (!inputs->live)
        return SPL_NO_MEMORY;
    spli_read_live_values(run->program, &run->layout, inputs->live);
    return SPL_OK;
}

spl_status spli_run_check(const spl_run *run)
{
    if (!run)
        return spli_fail(SPL_INVALID, "the run is NULL; check what spl_prepare() or spl_submit() returned");
    return spli_context_check(run->context);
}

spl_status spli_run_enter(spl_run *run)
{
    spli_scope scope;
    spl_status status = spli_run_check(run);
    if (status != SPL_OK || (status = spli_gpu_enter(run->gpu, &scope)) != SPL_OK)
        return status;
    pthread_mutex_lock(&run->call_lock);
    run->scope = scope;
    return SPL_OK;
}

spl_status spli_run_leave(spl_run *run, spl_status status)
{
    spli_scope_leave(run->scope);
    pthread_mutex_unlock(&run->call_lock);
    return spli_gpu_note(run->gpu, status);
}
