/* How many tiles would be fastest, by the costs alone?
 *
 * Cutting a loop lets one tile upload while another computes and a third downloads. More tiles overlap better, but each
 * adds a fixed overhead. If the slowest stage takes L in all, the other stages take R, and each tile adds c to the
 * slowest, then n tiles take about L + R/n + nc. That is least at n = sqrt(R/c).
 *
 * Take 64 MB up (1.16 ms), a kernel of 0.9 ms, and 64 MB down, over a link whose latency is 2.5 us. R is 2.06 ms and
 * c is 2.5 us, so the ideal is 28.7 tiles. counts.h says what becomes of that number.
 *
 * A group that spans GPUs has the stages of each, and the peer links between them. And one thread issues for all GPUs,
 * so where four each run a group, it keeps up with only a quarter as many tiles of each. */
#ifndef SPLI_PLAN_TILE_PIPELINE_H
#define SPLI_PLAN_TILE_PIPELINE_H

#include "plan/model/problem.h"

enum { SPLI_MOST_CHOSEN_TILES = 512 }; /* past this, filling and draining are under half a percent */

/* A stage for each kind of resource of one GPU; the host's count for the first. All zero is an empty pipeline. */
typedef struct {
    double ns[SPLI_RESOURCE_KINDS];          /* of its tasks, uncut */
    double overhead_ns[SPLI_RESOURCE_KINDS]; /* that one more tile adds */
    double issue_ns;                         /* to issue one tile of every task */
} spli_pipeline;

typedef struct {
    double tiles;      /* 0 where there is nothing to overlap */
    double longest_ns; /* L */
} spli_ideal_count;

/* Both take a group's pipelines, one for each GPU. `share` is the fraction of the task that belongs to the group. */
void spli_pipeline_add(const spli_problem *problem, spli_pipeline *pipelines, uint32_t task, double share);
/* So many groups like it are issued at once. */
spli_ideal_count spli_ideal_count_of(const spli_problem *problem, const spli_pipeline *pipelines, double groups);

#endif
