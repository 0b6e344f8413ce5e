#include "cuda/steps/quanta.h"

#include "cuda/device/drain.h"

/* A change of streams idles the link for a few microseconds. */
enum {
    QUANTUM_NS = 1000000,
    QUANTUM_BESIDE_URGENT_NS = 300000,
    QUANTUM_GRAIN_BYTES = 64 << 10,
    MOST_BYTES_UNASKED = 4 << 20
};

void spli_renew_quantum(spli_lane *lane)
{
    if (lane->bytes_in_quantum > MOST_BYTES_UNASKED && spli_cu.StreamQuery(lane->stream) == CUDA_SUCCESS)
        lane->bytes_in_quantum = 0;
}

spli_route spli_route_begin(spli_lane *lane, const spl_machine *machine, const spli_step *step)
{
    spli_route route = {lane, lane->stream, INT64_MAX};
    if (step->kind == SPLI_STEP_H2D || step->kind == SPLI_STEP_D2H) {
        const spli_link *link = step->kind == SPLI_STEP_H2D ? &machine->h2d : &machine->d2h;
        const double ns = lane->gpu->has_urgent_lanes ? QUANTUM_BESIDE_URGENT_NS : QUANTUM_NS;
        route.quantum_bytes = spli_round_up((int64_t)(link->gb_per_s * ns) + 1, QUANTUM_GRAIN_BYTES);
    }
    return route;
}

static spl_status change_stream(spli_route *route)
{
    spli_lane *lane = route->lane;
    spl_status status = lane->twin ? SPL_OK : spli_gpu_create_stream(lane->gpu, lane->priority, &lane->twin);
    CUstream other = route->stream == lane->stream ? lane->twin : lane->stream;
    if (status == SPL_OK)
        status = spli_chain_streams(&lane->gpu->pools, route->stream, other);
    if (status != SPL_OK)
        return status;
    route->stream = other;
    lane->bytes_in_quantum = 0;
    return SPL_OK;
}

spl_status spli_route_admit(spli_route *route, int64_t bytes)
{
    if (route->quantum_bytes == INT64_MAX)
        return SPL_OK;
    const spl_status status =
        route->lane->bytes_in_quantum + bytes > route->quantum_bytes ? change_stream(route) : SPL_OK;
    route->lane->bytes_in_quantum += bytes;
    return status;
}

spl_status spli_route_end(spli_route *route, spl_status status)
{
    if (route->stream == route->lane->stream)
        return status;
    spli_error failure;
    spli_error_keep(&failure);
    const spl_status back = change_stream(route);
    if (back != SPL_OK) /* no wait for the launch would cover the twin */
        spli_drain(route->lane->gpu, NULL, route->lane->twin);
    return status == SPL_OK ? back : spli_error_raise(&failure);
}
