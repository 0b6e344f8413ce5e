/* Steps that repeat one another: a task's tiles, its staging copies, or its halo copies. */
#ifndef SPLI_REPORT_GROUPS_H
#define SPLI_REPORT_GROUPS_H

#include "report/view.h"

typedef struct {
    uint32_t first, last, count; /* steps */
    uint32_t awaited;            /* the step that the latest of them to wait for any waited for last, or SPLI_NONE */
    int64_t bytes, busy_ns, end_ns;
    int64_t compared_ns, measured_ns; /* predicted and measured, over those that were measured */
    bool many_streams;
} spli_group;

typedef struct {
    SPLI_ARRAY(spli_group) groups; /* in the order of their first steps */
    uint32_t *group_of;            /* for each step */
} spli_grouping;

spl_status spli_group_steps(const spli_view *view, spli_grouping *grouping); /* free it also after a failure */
void spli_grouping_free(spli_grouping *grouping);

#endif
