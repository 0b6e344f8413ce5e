#include "plan/place/placement.h"

bool spli_placement_start(const spli_tiled *tiled, spli_placement *placement)
{
    placement->shortage.need_bytes = INT64_MAX;
    placement->reuse.first_node = (uint32_t)tiled->dag.nodes.count;
    placement->at = spli_allocate(tiled->ranges.count, sizeof *placement->at);
    return placement->at != NULL;
}

void spli_placement_undo(spli_placement *placement)
{
    free(placement->at);
    spli_dag_free(&placement->reuse);
    *placement = (spli_placement){.list = placement->list, .order_name = placement->order_name};
}

int64_t spli_placed_bytes(const spli_problem *problem, const spli_placement *placement)
{
    int64_t bytes = 0;
    for (uint32_t gpu = 0; gpu < problem->gpus; gpu++)
        bytes = spli_max(bytes, placement->bytes[gpu]);
    return bytes;
}

void spli_placement_free(spli_placement *placement)
{
    spli_placement_undo(placement);
    spli_clear(&placement->list);
}
