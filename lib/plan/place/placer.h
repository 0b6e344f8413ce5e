/* Placers: the strategies that give the live ranges their addresses. The search tries each that is worth it.
 *
 * To add one, define its spli_placer in a file of this folder, and give it a line in the table below. */
#ifndef SPLI_PLAN_PLACE_PLACER_H
#define SPLI_PLAN_PLACE_PLACER_H

#include "plan/order/search.h"
#include "plan/place/placement.h"

typedef struct {
    const spli_problem *problem;
    const spli_tiled *tiled;
    const spli_dag_index *dag;
    const spli_ordered *ordered; /* with no regard to memory */
    bool takes_over;             /* as in the recipe */
} spli_placer_input;

/* What the search knows of a tiling, from the placers before this one. */
typedef struct {
    size_t order; /* an SPL_ORDER_ */
    size_t nodes;
    bool last_resort;   /* no other tiling is known to fit */
    bool has_loops;     /* even if they are whole */
    bool is_cut;        /* some task is cut into tiles */
    bool is_reordered;  /* the best order is not the declared one */
    bool best_fits;     /* that order fits the budget with no wait for memory */
    bool declared_fits; /* the declared order does, or was not worth trying */
    bool any_fits;
    bool is_rewritten; /* merging or staging applies, which may favour another order */
} spli_placings;

typedef struct {
    const char *name;
    bool from_best_order; /* else it is given the declared order */
    bool (*is_worth_trying)(const spli_placings *so_far);
    /* These fill in a placement, and must depend on nothing but their arguments. `list` sets its `list` and
     * `order_name`, and is NULL where `place` needs no list. `place` comes after spli_placement_start(). */
    bool (*list)(const spli_placer_input *input, spli_placement *placement);
    bool (*place)(const spli_placer_input *input, spli_placement *placement);
} spli_placer;

/* Whether its list follows from the graph alone, and needs no `ordered`. Only these decide what fits (choose/fit.h). */
static inline bool spli_ignores_costs(const spli_placer *placer)
{
    return placer->list && !placer->from_best_order;
}

/* In the order in which they are tried. */
#define SPLI_PLACERS(ROW)         \
    ROW(spli_roomy)               \
    ROW(spli_roomy_declared)      \
    ROW(spli_budget_declared)     \
    ROW(spli_budget_tile_by_tile) \
    ROW(spli_budget_on_demand)    \
    ROW(spli_budget_for_memory)   \
    ROW(spli_budget_by_engine)    \
    ROW(spli_budget_by_chance)    \
    ROW(spli_budget_unread_first) \
    ROW(spli_budget_loop_by_loop)

#define SPLI_DECLARE_PLACER(name) extern const spli_placer name;
SPLI_PLACERS(SPLI_DECLARE_PLACER)

#define SPLI_NUMBER_PLACER(name) name##_row,
enum { SPLI_PLACERS(SPLI_NUMBER_PLACER) SPLI_PLACER_COUNT };

/* The table's row of this number, or NULL past its end. */
const spli_placer *spli_placer_at(uint32_t index);

#endif
