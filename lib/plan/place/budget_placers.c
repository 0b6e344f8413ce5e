/* The placers for a budget that the roomy placement passes. Each lists the nodes in an order of its own, since the
 * order decides how much memory is in use at once, and fits that list into the budget (budget.h). */
#include "plan/order/frugal.h"
#include "plan/order/lists.h"
#include "plan/place/budget.h"

enum {
    MOST_CHANCE_WALKS = 256,
    NODES_IN_CHANCE_WALKS = 1 << 14,
};

static bool may_reorder(const spli_placings *so_far)
{
    return so_far->order == SPL_ORDER_BEST;
}

/* Where the declared order is asked for, it gives way to memory if the graph has loops and nothing else fits. */
static bool may_reorder_to_fit(const spli_placings *so_far)
{
    const bool gives_way = so_far->order == SPL_ORDER_DECLARED && so_far->has_loops && so_far->last_resort;
    return !so_far->any_fits && (may_reorder(so_far) || gives_way);
}

static bool overflows(const spli_placings *so_far)
{
    return !so_far->best_fits || !so_far->declared_fits;
}

static bool overflows_in_any_order(const spli_placings *so_far)
{
    return overflows(so_far) && may_reorder(so_far);
}

/* The declared order is tried as every --order tries it, so that `best` is never worse. */
static bool declared_is_worth_trying(const spli_placings *so_far)
{
    return !so_far->declared_fits;
}

static bool list_declared(const spli_placer_input *input, spli_placement *placement)
{
    if (!spli_resize(&placement->list, input->tiled->declared_count))
        return false;
    spli_list_as_declared(input->tiled, placement->list.at);
    placement->order_name = "declared";
    return true;
}

/* Where the declared order is asked for, its tiles go one by one only if it does not fit otherwise. */
static bool tile_by_tile_is_worth_trying(const spli_placings *so_far)
{
    return overflows(so_far) && (may_reorder(so_far) || (so_far->is_cut && !so_far->any_fits));
}

static bool list_tile_by_tile(const spli_placer_input *input, spli_placement *placement)
{
    placement->order_name = input->tiled->tiles.count ? "tile by tile" : "on demand";
    return spli_resize(&placement->list, input->dag->count) &&
           spli_list_tile_by_tile(input->tiled, input->dag, false, placement->list.at);
}

/* Keeps the kernels in the best order, and moves the copies close to them. */
static bool list_on_demand(const spli_placer_input *input, spli_placement *placement)
{
    const spli_ordered *ordered = input->ordered;
    placement->order_name = ordered->ordering.count ? spli_ordering_name(&ordered->ordering) : "on demand";
    return spli_resize(&placement->list, input->dag->count) &&
           spli_list_on_demand(input->dag, ordered->schedule.order, input->dag->count, placement->list.at);
}

static bool for_memory_is_worth_trying(const spli_placings *so_far)
{
    return overflows_in_any_order(so_far) || may_reorder_to_fit(so_far);
}

static bool list_for_memory(const spli_placer_input *input, spli_placement *placement)
{
    placement->order_name = "for memory";
    return spli_resize(&placement->list, input->dag->count) &&
           spli_list_for_memory(input->tiled, input->dag, 0, placement->list.at);
}

/* The declared order binds each engine alone, so an upload that was declared early may still come late. */
static bool by_engine_is_worth_trying(const spli_placings *so_far)
{
    return so_far->last_resort && !so_far->any_fits && so_far->order != SPL_ORDER_SERIAL;
}

static bool list_by_engine(const spli_placer_input *input, spli_placement *placement)
{
    const bool keeps_order = input->problem->options.order == SPL_ORDER_DECLARED;
    const bool has_one_link = keeps_order && input->problem->machine->copy_engines < 2;
    placement->order_name = "declared";
    return spli_resize(&placement->list, input->dag->count) &&
           spli_list_by_engine(input->problem, input->tiled, has_one_link, placement->list.at);
}

static uint32_t chance_walks_for(size_t nodes)
{
    return (uint32_t)spli_min(MOST_CHANCE_WALKS, (int64_t)(NODES_IN_CHANCE_WALKS / (nodes + 1)));
}

static bool by_chance_is_worth_trying(const spli_placings *so_far)
{
    return so_far->last_resort && may_reorder_to_fit(so_far) && chance_walks_for(so_far->nodes) > 0;
}

static bool list_by_chance(const spli_placer_input *input, spli_placement *placement)
{
    placement->order_name = "for memory";
    return spli_resize(&placement->list, input->dag->count) &&
           spli_list_for_memory(input->tiled, input->dag, chance_walks_for(input->dag->count), placement->list.at);
}

static bool tiles_fit_no_other_way(const spli_placings *so_far)
{
    return so_far->last_resort && so_far->is_cut && may_reorder_to_fit(so_far);
}

static bool list_unread_first(const spli_placer_input *input, spli_placement *placement)
{
    placement->order_name = "tile by tile";
    return spli_resize(&placement->list, input->dag->count) &&
           spli_list_tile_by_tile(input->tiled, input->dag, true, placement->list.at);
}

/* Keeps the kernels in the declared order, and moves the copies close to them. */
static bool list_loop_by_loop(const spli_placer_input *input, spli_placement *placement)
{
    const uint32_t count = input->tiled->declared_count;
    uint32_t *declared = spli_allocate(count, sizeof *declared);
    if (declared)
        spli_list_as_declared(input->tiled, declared);
    placement->order_name = "on demand";
    const bool ok = declared && spli_resize(&placement->list, input->dag->count) &&
                    spli_list_on_demand(input->dag, declared, count, placement->list.at);
    free(declared);
    return ok;
}

const spli_placer spli_budget_declared = {.name = "in budget as declared",
                                          .is_worth_trying = declared_is_worth_trying,
                                          .list = list_declared,
                                          .place = spli_place_in_budget};
const spli_placer spli_budget_tile_by_tile = {.name = "in budget tile by tile",
                                              .is_worth_trying = tile_by_tile_is_worth_trying,
                                              .list = list_tile_by_tile,
                                              .place = spli_place_in_budget};
const spli_placer spli_budget_on_demand = {.name = "in budget on demand",
                                           .from_best_order = true,
                                           .is_worth_trying = overflows_in_any_order,
                                           .list = list_on_demand,
                                           .place = spli_place_in_budget};
const spli_placer spli_budget_for_memory = {.name = "in budget for memory",
                                            .is_worth_trying = for_memory_is_worth_trying,
                                            .list = list_for_memory,
                                            .place = spli_place_in_budget};
const spli_placer spli_budget_by_engine = {.name = "in budget engine by engine",
                                           .is_worth_trying = by_engine_is_worth_trying,
                                           .list = list_by_engine,
                                           .place = spli_place_in_budget};
const spli_placer spli_budget_by_chance = {.name = "in budget after a search",
                                           .is_worth_trying = by_chance_is_worth_trying,
                                           .list = list_by_chance,
                                           .place = spli_place_in_budget};
const spli_placer spli_budget_unread_first = {.name = "in budget unread uploads first",
                                              .is_worth_trying = tiles_fit_no_other_way,
                                              .list = list_unread_first,
                                              .place = spli_place_in_budget};
const spli_placer spli_budget_loop_by_loop = {.name = "in budget loop by loop",
                                              .is_worth_trying = tiles_fit_no_other_way,
                                              .list = list_loop_by_loop,
                                              .place = spli_place_in_budget};
