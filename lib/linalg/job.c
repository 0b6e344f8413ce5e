#include "linalg/job.h"

#include <math.h>

#include "linalg/vendor.h"

enum { STREAMS = 6 }; /* with the two for copies, as many as CUDA has work queues by default */
#define LARGEST_BUDGET 0x1p48
#define USABLE_SHARE 0.9       /* of the GPU's memory: CUDA and the vendor's libraries need the rest */
#define SHORTEST_SPREAD_US 2e3 /* a shorter routine would lose more by planning again than it could gain */
#define SPREAD_SHARE 0.95      /* of the time on one GPU, which several must beat */

/* A graph that is ready to go: a run, or in a dry run a plan. */
typedef struct {
    spl_run *run;
    spl_plan *plan;
} candidate;

bool spli_la_allows_tasks(spli_la_job *job, double tasks, int most)
{
    if (tasks > most)
        job->status = spli_la_fail(SPL_LIMIT,
                                   "this would take %.0f tasks, and the limit is %d; raise .block or "
                                   ".memory_bytes",
                                   tasks, most);
    return job->status == SPL_OK;
}

bool spli_la_allows_bytes(spli_la_job *job, double bytes)
{
    if (bytes > (double)job->budget_bytes)
        job->status = spli_la_fail(SPL_NO_MEMORY,
                                   "this needs at least %.0f bytes on the GPU, and the budget is %lld; "
                                   "raise .memory_bytes",
                                   bytes, (long long)job->budget_bytes);
    return job->status == SPL_OK;
}

static void discard(candidate *c)
{
    spl_run_destroy(c->run);
    spl_plan_destroy(c->plan);
    *c = (candidate){0};
}

static double predicted_us(const candidate *c)
{
    return spl_plan_makespan_us(c->run ? spl_run_plan(c->run) : c->plan);
}

static spl_status declare_and_plan(spli_la_job *job, candidate *c)
{
    const spl_linalg_desc *desc = &job->linalg->desc;
    const spl_options options = {
        .memory_bytes = (size_t)job->budget_bytes, .streams = STREAMS, .order = desc->order, .gpus = (size_t)job->gpus};
    job->graph = spl_graph_create();
    job->status = SPL_OK;
    job->cpu_panels_us = job->bulk_us = 0;
    job->gpu = 0;
    job->method->declare(job);
    job->budget_bytes = (int64_t)options.memory_bytes; /* kept matrices took their share of it */
    spl_status status = job->status;
    if (status == SPL_OK)
        status = desc->context ? spl_prepare(desc->context, job->graph, &options, sizeof options, &c->run)
                               : spl_plan_create(job->graph, desc->machine, &options, sizeof options, &c->plan);
    spl_graph_destroy(job->graph);
    return status;
}

/* On the fullest of the job's GPUs. A device that is listed several times has a share for each. */
static double least_free_bytes(const spli_la_job *job)
{
    const spl_linalg *linalg = job->linalg;
    double least = LARGEST_BUDGET;
    for (int64_t gpu = 0; gpu < job->gpus; gpu++) {
        int sharers = 0;
        for (int64_t other = 0; other < job->gpus; other++)
            sharers += linalg->gpus[other].device == linalg->gpus[gpu].device;
        least = fmin(least, (double)linalg->gpus[gpu].free_bytes / sharers);
    }
    return least;
}

/* The first guess at the budget may count memory that others hold. Preparing runs nothing, so it can be tried again. */
static spl_status make_candidate(spli_la_job *job, bool cpu_panels, candidate *c)
{
    discard(c);
    job->cpu_panels = cpu_panels;
    const spl_status status = declare_and_plan(job, c);
    spl_context *context = job->linalg->desc.context;
    if (status != SPL_NO_MEMORY || job->status != SPL_OK || !context)
        return status;
    spl_context_trim(context);
    if (spli_la_run_on_devices(job->linalg, SPL_CALLBACK(spli_la_ask_free_bytes)) != SPL_OK)
        return status;
    job->budget_bytes = spli_least(job->budget_bytes, (int64_t)(USABLE_SHARE * least_free_bytes(job)));
    return declare_and_plan(job, c);
}

static spl_status choose_panels(spli_la_job *job, candidate *c)
{
    const size_t panels = job->linalg->desc.panels;
    const spl_status status = make_candidate(job, panels == SPL_PANELS_CPU, c);
    if (status != SPL_OK || panels != SPL_PANELS_BEST)
        return status;
    /* Panels follow one another, so their sum mostly settles it without a second plan. */
    const double gpu_us = predicted_us(c);
    if (!job->weighs_cpu_panels || job->cpu_panels_us >= gpu_us)
        return SPL_OK;
    if (make_candidate(job, true, c) == SPL_OK && predicted_us(c) < gpu_us)
        return SPL_OK;
    return make_candidate(job, false, c);
}

static spl_status execute(spli_la_job *job, spl_run *run)
{
    spl_status status;
    if (job->linalg->desc.flags & SPL_LINALG_MEASURE)
        status = spli_la_late_failure(spl_measure(run));
    else if ((status = spl_launch(run, NULL, NULL)) == SPL_OK)
        status = spli_la_late_failure(spl_wait(run));
    if (status != SPL_OK)
        (void)spl_wait(run);
    if (spli_la_explain(&job->linalg->failure, status))
        return status;
    if (status != SPL_OK && !(status == SPL_TASK_FAILED && job->stopped_by_info))
        return status;
    job->info = job->method->find_info ? job->method->find_info(job) : 0;
    if (job->method->mark_nonfinite)
        job->method->mark_nonfinite(job);
    return SPL_OK;
}

static bool is_too_tight(spl_status status)
{
    return status == SPL_NO_MEMORY || status == SPL_LIMIT;
}

static spl_status fit_on(spli_la_job *job, const spli_la_method *method, int64_t gpus, candidate *c)
{
    const spl_linalg *linalg = job->linalg;
    double budget = USABLE_SHARE * spl_machine_figure(spli_la_machine(linalg), SPL_FIGURE_MEMORY_BYTES);
    if (linalg->desc.memory_bytes)
        budget = (double)linalg->desc.memory_bytes;
    job->budget_bytes = (int64_t)fmin(budget, LARGEST_BUDGET);
    job->method = method;
    job->gpus = gpus;
    job->streams_kept = false;
    spl_status status = choose_panels(job, c);
    if (is_too_tight(status) && linalg->kept) {
        job->streams_kept = true;
        status = choose_panels(job, c);
    }
    if (is_too_tight(status) && method->last_resort && gpus == 1) {
        job->method = method->last_resort;
        status = choose_panels(job, c);
    }
    return status;
}

/* All GPUs if they beat one, or else half as many, and so on. Each count has a graph of its own. */
static spl_status choose_gpus(spli_la_job *job, candidate *c)
{
    const spli_la_method *method = job->method;
    const int64_t most = (int64_t)job->linalg->desc.gpus;
    const spl_status status = fit_on(job, method, 1, c);
    const double alone_us = status == SPL_OK ? predicted_us(c) : HUGE_VAL;
    if (most == 1 || alone_us < SHORTEST_SPREAD_US || (status != SPL_OK && !is_too_tight(status)))
        return status;
    for (int64_t gpus = most; gpus > 1; gpus = spli_pieces(gpus, 2)) {
        const spl_status spread = fit_on(job, method, gpus, c);
        if (spread == SPL_OK ? predicted_us(c) < SPREAD_SHARE * alone_us : !is_too_tight(spread))
            return spread;
    }
    return fit_on(job, method, 1, c);
}

spl_status spli_la_run(spli_la_job *job)
{
    spl_linalg *linalg = job->linalg;
    const spl_linalg_desc *desc = &linalg->desc;
    candidate c = {0};
    spl_status status = choose_gpus(job, &c);
    if (status == SPL_OK && c.run)
        status = execute(job, c.run);
    if (status == SPL_OK && desc->report)
        (void)(c.run ? spl_run_print(c.run, (spl_format)desc->format, desc->report)
                     : spl_plan_print(c.plan, (spl_format)desc->format, desc->report));
    if (status == SPL_OK) {
        linalg->plan = c.plan;
        c.plan = NULL;
    }
    discard(&c);
    return status == SPL_OK ? status : spli_la_fail(status, "%s: %s", job->routine, spl_error());
}
