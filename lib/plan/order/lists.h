/* Lists of nodes for the list scheduler, which priorities and placers share. Each function fills `list` with all
 * nodes, in an order that the edges allow. */
#ifndef SPLI_PLAN_ORDER_LISTS_H
#define SPLI_PLAN_ORDER_LISTS_H

#include "base/sort.h"
#include "plan/model/tiled.h"

/* The nodes as declared; this one leaves out the joins that were added later. */
void spli_list_as_declared(const spli_tiled *tiled, uint32_t *list);

/* `allowed`, sorted stably by each node's key. No key may be less than that of a node before it. */
bool spli_list_by_keys(const uint32_t *allowed, uint32_t count, const int64_t *keys, uint32_t *list);

/* Holds little memory: the kernels keep the order of `wanted`, while each upload comes just before the first that
 * needs it, and each download as soon as it can. So "U1 U2 K1 K2 D1 D2" becomes "U1 K1 D1 U2 K2 D2", and the second
 * job can have the memory of the first. */
bool spli_list_on_demand(const spli_dag_index *dag, const uint32_t *wanted, uint32_t count, uint32_t *list);

/* The same, with each tile going through all the loops of its group before the next.
 * With `unread_first`, uploads whose bytes nothing reads lead the list. They hold memory only while they run, and a
 * download to the same host bytes then need not keep its tile waiting for them. */
bool spli_list_tile_by_tile(const spli_tiled *tiled, const spli_dag_index *dag, bool unread_first, uint32_t *list);

/* The same, with the nodes of each engine in their declared order. `has_one_link` makes one engine of all the
 * links of a GPU. */
bool spli_list_by_engine(const spli_problem *problem, const spli_tiled *tiled, bool has_one_link, uint32_t *list);

#endif
