#include "cuda/graphs/nodes.h"

#include "cuda/steps/calls.h"
#include "cuda/steps/copies.h"
#include "cuda/steps/enqueue.h"

static spl_status move_on(spli_node_site *site, CUgraphNode added, spl_status status)
{
    site->last = added;
    site->after = &site->last;
    site->after_count = 1;
    return status;
}

static spl_status add_kernel(const spli_inputs *inputs, uint32_t step, spli_node_site *site)
{
    spli_kernel_call call;
    CUgraphNode node = NULL;
    spli_describe_kernel(inputs, step, &call);
    spl_status status = SPLI_CU(GraphAddKernelNode, &node, site->graph, site->after, site->after_count, &call.node);
    for (unsigned a = 0; status == SPL_OK && a < call.attribute_count; a++)
        status = SPLI_CU(GraphKernelNodeSetAttribute, node, call.attributes[a].id, &call.attributes[a].value);
    return move_on(site, node, status);
}

static spl_status add_import(const spli_import *import, spli_node_site *site)
{
    CUgraphNode node = NULL;
    if (!import->clone) {
        site->lasting_cause = "is a CUDA Graph that allocates, or has conditional nodes; launch it apart";
        return spli_fail(SPL_INVALID, "CUDA allows those in no part of a larger graph");
    }
    const spl_status status =
        SPLI_CU(GraphAddChildGraphNode, &node, site->graph, site->after, site->after_count, import->clone);
    return move_on(site, node, status);
}

static spl_status add_call(const spli_inputs *inputs, uint32_t step, spli_node_site *site)
{
    const spli_import *import = spli_step_import(inputs->executable, step);
    if (import)
        return add_import(import, site);
    CUgraph captured = NULL;
    CUgraphNode node = NULL;
    spl_status status = spli_capture_call(inputs, step, &captured);
    if (status != SPL_OK) {
        site->lasting_cause = "could not be captured; let it only enqueue work, or leave SPL_CAPTURABLE out";
        return status;
    }
    status = SPLI_CU(GraphAddChildGraphNode, &node, site->graph, site->after, site->after_count, captured);
    if (status != SPL_OK && spl_cuda_error() == CUDA_ERROR_NOT_SUPPORTED)
        site->lasting_cause =
            "allocates from its stream's pool, or adds conditional nodes, which CUDA allows in no part "
            "of a larger graph; give it a workspace, as by cublasSetWorkspace";
    return move_on(site, node, status);
}

static spl_status add_box(const spli_inputs *inputs, const spli_move *box, bool is_fill, spli_node_site *site)
{
    const spli_gpu *gpu = inputs->executable->gpu;
    CUgraphNode node = NULL;
    spl_status status;
    if (is_fill) {
        const CUDA_MEMSET_NODE_PARAMS fill = {.dst = (CUdeviceptr)spli_address(&inputs->bases, &box->to),
                                              .pitch = (size_t)(box->rows > 1 ? box->to.pitch : box->bytes),
                                              .value = inputs->executable->plan->program->tasks.at[box->task].fill_byte,
                                              .elementSize = 1,
                                              .width = (size_t)box->bytes,
                                              .height = (size_t)box->rows};
        status = SPLI_CU(GraphAddMemsetNode, &node, site->graph, site->after, site->after_count, &fill, gpu->cuda);
    } else {
        const CUDA_MEMCPY3D copy = spli_describe_copy(box, &inputs->bases);
        status = SPLI_CU(GraphAddMemcpyNode, &node, site->graph, site->after, site->after_count, &copy, gpu->cuda);
    }
    return move_on(site, node, status);
}

/* A move that would have to go row by row gains nothing from a graph, and is refused. */
static spl_status add_move(const spli_inputs *inputs, spli_move move, bool is_fill, spli_node_site *site,
                           CUgraphNode *settable)
{
    move = spli_simplest_move(move, is_fill);
    spli_place *host = move.to.memory == SPLI_IN_HOST ? &move.to : &move.from;
    if (site->stand_in_bytes && host->memory == SPLI_IN_HOST) {
        *host = (spli_place){.memory = SPLI_IN_STAGING};
        move.bytes = spli_min(move.bytes, site->stand_in_bytes);
    }
    if (move.rows > 1 && !spli_pitches_fit(inputs->executable->gpu, &move)) {
        site->lasting_cause = "must move row by row";
        return spli_fail(SPL_LIMIT, "its pitch is over CUDA's limit");
    }
    const int64_t planes = is_fill || !spli_planes_fit(&move) ? move.planes : 1;
    move.planes /= planes;
    spl_status status = SPL_OK;
    for (int64_t plane = 0; status == SPL_OK && plane < planes; plane++) {
        status = add_box(inputs, &move, is_fill, site);
        move.from.at += move.from.plane_pitch;
        move.to.at += move.to.plane_pitch;
    }
    *settable = is_fill || move.rows > 1 ? NULL : site->last;
    return status;
}

spl_status spli_add_step_nodes(const spli_inputs *inputs, uint32_t step, spli_node_site *site, CUgraphNode *of_moves)
{
    const spl_plan *plan = inputs->executable->plan;
    const spli_step *planned = &plan->steps.at[step];
    spli_move range;
    if (spli_goes_by_kernel(inputs, planned))
        return add_kernel(inputs, step, site);
    if (!spli_step_has_moves(planned))
        return add_call(inputs, step, site);
    if (spli_as_one_range(plan, planned, &range))
        return add_move(inputs, range, false, site, of_moves);
    spl_status status = SPL_OK;
    for (uint32_t m = 0; status == SPL_OK && m < planned->count; m++)
        status =
            add_move(inputs, plan->moves.at[planned->first + m], planned->kind == SPLI_STEP_FILL, site, &of_moves[m]);
    return status;
}
