/* Events: when each live range opens and closes in one list of the nodes, and so how much memory that list needs.
 *
 * A live range opens at its first node and closes after its last. Take x of 2 MB and y of 1 MB:
 *
 *     list       upload x    kernel: x -> y       download y
 *     events     open x      open y, close x      close y
 *     in use     2 MB        3 MB                 1 MB            the peak is 3 MB, at the kernel
 *
 * Each GPU has its own events, since its arena is placed by itself. */
#ifndef SPLI_PLAN_PLACE_EVENTS_H
#define SPLI_PLAN_PLACE_EVENTS_H

#include "plan/place/placement.h"

typedef struct {
    uint32_t range, node;
    bool opens;
} spli_range_event;

/* Of one GPU. */
typedef struct {
    spli_range_event *at;
    size_t count;
    uint32_t gpu;
    int64_t peak_bytes; /* in use at once */
    int64_t peak_room;  /* the same with each live range aligned, as in spli_range_room() */
    int64_t most_live;  /* live ranges at once */
} spli_range_events;

typedef struct {
    spli_range_event *at; /* two for each live range, GPU by GPU */
    spli_range_events on[SPLI_MAX_GPUS];
    spli_shortage peak; /* of the fullest GPU */
} spli_all_events;

/* Free `at` even on failure. */
bool spli_list_events(const spli_problem *problem, const spli_tiled *tiled, const spli_indices *nodes,
                      spli_all_events *events);

#endif
