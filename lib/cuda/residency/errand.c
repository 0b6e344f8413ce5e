#include "cuda/residency/errand.h"

#include "cuda/launch/executable.h"
#include "cuda/launch/wait.h"
#include "cuda/plan_run.h"
#include "graph/graph.h"

static spl_region region_of(spl_region buffer, const spli_box *box)
{
    if (box->rows == 1 && box->planes == 1)
        return spl_range(buffer, box->offset, box->bytes);
    const spl_region rect =
        spl_rect(buffer, box->offset, box->bytes, box->rows, box->rows > 1 ? box->pitch : box->bytes);
    return box->planes > 1 ? spl_box(rect, box->planes, box->plane_pitch) : rect;
}

void spli_errand_add(spli_errand *errand, spli_direction direction, spli_datum *datum, uint32_t gpu, spli_block block,
                     const spli_part *part)
{
    if (!errand->gpus)
        errand->graph = spl_graph_create();
    errand->gpus = gpu < errand->gpus ? errand->gpus : gpu + 1;
    spl_graph *graph = errand->graph;
    if (!graph || graph->error.status != SPL_OK)
        return;
    if (datum->in_errand.graph != graph->program->id)
        datum->in_errand = spl_buffer(graph, .name = "kept data", .bytes = (size_t)datum->bytes, .host = datum->host);
    if (errand->block != block.at)
        errand->of_block = spl_buffer(graph, .name = "its copy", .bytes = (size_t)block.bytes, .device = block.at,
                                      .gpu = spl_on_gpu(gpu));
    errand->block = block.at;
    const spl_region host = region_of(datum->in_errand, &part->host);
    const spl_region device = region_of(errand->of_block, &part->device);
    if (direction == SPLI_UP)
        spl_name(graph, spl_upload(graph, device, host), "upload kept data");
    else
        spl_name(graph, spl_download(graph, host, device), "fetch kept data");
}

/* Copies between given addresses need no arena. */
static spl_status plan_and_start(spl_run *run, const spli_launch_request *request)
{
    spl_plan *plan = NULL;
    int64_t ticket = 0;
    spl_status status = spli_plan_run(run, run->gpu->device.memory_bytes, NULL, &plan);
    if (status == SPL_OK)
        status = spli_executable_create(&run->context->launcher, run->gpu, plan, &run->kernels, &run->layout,
                                        &run->executable);
    if (status != SPL_OK || (status = spli_run_memory_bind(&run->memory, &run->executable->memory)) != SPL_OK)
        return status;
    return spli_start_launch(&run->history, run->executable, run->memory.bindings, request, &ticket);
}

spl_status spli_errand_start(spl_context *context, spli_errand *errand, const spli_launch_request *request, bool urgent,
                             spl_run **run)
{
    const spl_options options = {.flags = SPL_NO_REPLAY, .priority = urgent, .gpus = errand->gpus};
    spli_gpu *gpu = &context->gpus[0];
    *run = NULL;
    spl_status status = gpu->is_lost ? spli_error_raise(&gpu->lost)
                                     : spli_run_create(context, errand->graph, &options, SPLI_ERRAND, run);
    spl_graph_destroy(errand->graph);
    *errand = (spli_errand){0};
    if (!*run)
        return spli_gpu_note(gpu, status);
    status = plan_and_start(*run, request);
    if (status == SPL_OK) {
        (*run)->history.newest->epoch = context->keeper.lock.epoch;
    } else {
        spli_run_destroy(*run);
        *run = NULL;
    }
    return spli_gpu_note(gpu, status);
}

spl_status spli_errand_finish(spl_run *run)
{
    const spl_status status = spli_wait_out(&run->history);
    spli_run_destroy(run);
    return status;
}
