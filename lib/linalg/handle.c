#include "linalg/handle.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "linalg/kept.h"
#include "linalg/vendor.h"

enum { LARGEST_DESCRIPTOR = 4096, USUAL_CPU_GFLOPS = 30 };

static bool is_rate(double value)
{
    return isfinite(value) && value >= 0;
}

static spl_status read_desc(spl_linalg_desc *ours, const spl_linalg_desc *theirs, size_t size)
{
    if (!theirs)
        return SPL_OK;
    if (!size || size % sizeof(uint64_t) || size > LARGEST_DESCRIPTOR)
        return spli_la_fail(SPL_INVALID, "%zu is not the size of an spl_linalg_desc; pass sizeof *desc", size);
    memcpy(ours, theirs, size < sizeof *ours ? size : sizeof *ours);
    bool is_newer = ours->flags & ~(uint64_t)(SPL_LINALG_DRY_RUN | SPL_LINALG_MEASURE);
    for (size_t i = sizeof *ours; i < size; i++)
        is_newer |= ((const unsigned char *)theirs)[i] != 0;
    const char *fault = is_newer                          ? "sets a field or flag that this version does not know"
                        : ours->context && ours->machine  ? "has both .context and .machine; a context has its own"
                        : ours->panels > SPL_PANELS_CPU   ? "has a .panels that is no spl_panels"
                        : ours->order > SPL_ORDER_SERIAL  ? "has an .order that is no spl_order"
                        : ours->format > SPL_TRACE        ? "has a .format that is no spl_format"
                        : ours->block > INT32_MAX         ? "has a .block over 2^31 - 1"
                        : ours->gpus > SPLI_LA_MOST_GPUS  ? "has a .gpus over 8"
                        : !is_rate(ours->cpu_gflops)      ? "has a .cpu_gflops that is negative or not finite"
                        : !is_rate(ours->double_slowdown) ? "has a .double_slowdown that is negative or not finite"
                                                          : NULL;
    return fault ? spli_la_fail(SPL_INVALID, "this spl_linalg_desc %s", fault) : SPL_OK;
}

spl_status spli_la_late_failure(spl_status status)
{
    if (status == SPL_OK || status == SPL_CUDA || status == SPL_TASK_FAILED)
        return status;
    return spli_la_fail(SPL_TASK_FAILED, "%s", spl_error());
}

spl_status spli_la_run_once(spl_context *context, const spl_graph *graph, spl_stream after)
{
    spl_run *run = NULL;
    spl_status status = spl_prepare(context, graph, NULL, 0, &run);
    if (status == SPL_OK && (status = spl_launch(run, after, NULL)) == SPL_OK)
        status = spli_la_late_failure(spl_wait(run));
    spl_run_destroy(run);
    return status;
}

/* A host task has the first GPU current, and needs no stream. */
static spl_status run_on_device(spl_linalg *linalg, int64_t gpu, spl_callback_desc callback)
{
    spl_graph *graph = spl_graph_create();
    callback.user = linalg;
    if (gpu)
        callback.gpu = spl_on_gpu(gpu);
    (gpu ? spl_call_add : spl_host_add)(graph, &callback, sizeof callback, NULL, 0);
    const spl_status status = spli_la_run_once(linalg->desc.context, graph, SPL_NO_STREAM);
    (void)spli_la_explain(&linalg->failure, status);
    spl_graph_destroy(graph);
    return status;
}

spl_status spli_la_run_on_devices(spl_linalg *linalg, spl_callback_desc callback)
{
    spl_status status = SPL_OK;
    for (size_t gpu = 0; status == SPL_OK && gpu < linalg->desc.gpus; gpu++)
        status = run_on_device(linalg, (int64_t)gpu, callback);
    return status;
}

static size_t count_gpus(const spl_linalg *linalg)
{
    return (size_t)spl_machine_figure(spli_la_machine(linalg), SPL_FIGURE_GPUS);
}

static spl_status open_gpu(spl_linalg *linalg)
{
    spl_linalg_desc *desc = &linalg->desc;
    if (!desc->context) {
        const spl_context_desc own = {.machine = desc->machine};
        const spl_status status = spl_context_create(&own, sizeof own, &linalg->own_context);
        if (status != SPL_OK)
            return status;
        desc->context = linalg->own_context;
    }
    if (!desc->gpus || desc->gpus > count_gpus(linalg))
        desc->gpus = count_gpus(linalg);
    linalg->lanes = spli_la_lanes_create(spl_context_streams(desc->context));
    if (!linalg->lanes)
        return spli_la_fail(SPL_NO_MEMORY, "out of host memory");
    if (desc->double_slowdown > 0)
        return SPL_OK;
    return spli_la_run_on_devices(linalg, SPL_CALLBACK(spli_la_ask_slowdown));
}

static spl_status open_dry_run(spl_linalg *linalg)
{
    spl_linalg_desc *desc = &linalg->desc;
    if (desc->context)
        desc->machine = spl_context_machine(desc->context);
    desc->context = NULL;
    if (desc->double_slowdown == 0)
        desc->double_slowdown = 1;
    const spl_status status = desc->machine ? SPL_OK : spl_machine_load(NULL, &linalg->own_machine);
    if (!desc->machine)
        desc->machine = linalg->own_machine;
    if (!desc->gpus)
        desc->gpus = count_gpus(linalg);
    return status;
}

spl_status spl_linalg_create(const spl_linalg_desc *desc, size_t desc_size, spl_linalg **linalg)
{
    if (!linalg)
        return spli_la_fail(SPL_INVALID, "spl_linalg_create() needs a place for its result, and got NULL");
    spl_linalg *made = *linalg = calloc(1, sizeof *made);
    if (!made)
        return spli_la_fail(SPL_NO_MEMORY, "out of host memory");
    spl_status status = read_desc(&made->desc, desc, desc_size);
    if (made->desc.cpu_gflops == 0)
        made->desc.cpu_gflops = USUAL_CPU_GFLOPS;
    if (status == SPL_OK)
        status = made->desc.flags & SPL_LINALG_DRY_RUN ? open_dry_run(made) : open_gpu(made);
    if (status != SPL_OK) {
        spl_linalg_destroy(made);
        *linalg = NULL;
    }
    return status;
}

void spl_linalg_destroy(spl_linalg *linalg)
{
    if (!linalg)
        return;
    spli_la_release_all(linalg);
    /* After a fault no task runs, and the handles' host memory must still go. */
    if (spli_la_lanes_are_open(linalg->lanes) &&
        spli_la_run_on_devices(linalg, SPL_CALLBACK(spli_la_lanes_close)) != SPL_OK)
        for (size_t gpu = 0; gpu < linalg->desc.gpus; gpu++)
            (void)spli_la_lanes_close(&(spl_frame){.user = linalg, .gpu = (int64_t)gpu});
    free(linalg->lanes);
    for (int which = 0; which < SPLI_SCRATCHES; which++)
        spl_host_free(linalg->scratch[which].at);
    spl_plan_destroy(linalg->plan);
    spl_machine_destroy(linalg->own_machine);
    spl_context_destroy(linalg->own_context);
    free(linalg);
}

const spl_plan *spl_linalg_plan(const spl_linalg *linalg)
{
    return linalg ? linalg->plan : NULL;
}

const spl_machine *spli_la_machine(const spl_linalg *linalg)
{
    return linalg->desc.context ? spl_context_machine(linalg->desc.context) : linalg->desc.machine;
}

void *spli_la_scratch(spl_linalg *linalg, spli_scratch which, size_t bytes)
{
    if (linalg->scratch[which].bytes < bytes) {
        spl_host_free(linalg->scratch[which].at);
        linalg->scratch[which].at = spl_host_alloc(bytes);
        linalg->scratch[which].bytes = linalg->scratch[which].at ? bytes : 0;
    }
    return linalg->scratch[which].at;
}
